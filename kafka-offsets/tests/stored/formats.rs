//! The partition of a group, and the printed forms of a record.

use std::num::NonZeroU32;

use kafka_offsets::log::{Format, Offset, Record, partition_for};

#[test]
fn a_groups_partition_follows_javas_string_hash() {
    let of_50 = |group| partition_for(group, NonZeroU32::new(50).unwrap());
    assert_eq!(of_50("consumer"), 22, "a negative hash is negated, not masked");
    assert_eq!(of_50("test-group"), 12);
    assert_eq!(of_50("polygenelubricants"), 0, "the hash is i32::MIN");
    assert_eq!(of_50("g😀"), 32, "UTF-16 units are hashed");
}

fn print(value: Option<Offset<'_>>, format: Format) -> String {
    Record::new("consumer", "test", 0, value).display(format).to_string()
}

#[test]
fn an_offset_with_an_expiry_in_each_form() {
    let value = Some(Offset::new(332).with_commit_time(96).with_expire_time(97));
    assert_eq!(
        print(value, Format::LegacyText),
        "[consumer,test,0]::[OffsetMetadata[332,NO_METADATA],CommitTime 96,ExpirationTime 97]\n"
    );
    assert_eq!(
        print(value, Format::Text),
        "[consumer,test,0]::OffsetAndMetadata(offset=332, leaderEpoch=Optional.empty, metadata=, \
         commitTimestamp=96, expireTimestamp=Some(97))\n"
    );
    assert_eq!(
        print(value, Format::Json),
        concat!(
            r#"{"key":{"type":1,"data":{"group":"consumer","topic":"test","partition":0}},"#,
            r#""value":{"version":1,"data":{"offset":332,"metadata":"","commitTimestamp":96,"#,
            r#""expireTimestamp":97}}}"#
        )
    );
}

#[test]
fn a_tombstone_in_each_form() {
    assert_eq!(print(None, Format::LegacyText), "[consumer,test,0]::NULL\n");
    assert_eq!(print(None, Format::Text), "[consumer,test,0]::NULL\n");
    assert!(print(None, Format::Json).ends_with(r#""partition":0}},"value":null}"#));
}

#[test]
fn json_escapes_metadata_and_spells_the_topic_id_in_base64() {
    let id = 0xaf85931b_86664bbd_b94a1bcc_e3a79bf1_u128.to_be_bytes();
    let value = Offset::new(1).with_metadata("\"\\\n\u{1b}é").with_topic_id(id);
    let expected =
        r#""metadata":"\"\\\n\u001Bé","commitTimestamp":-1,"topicId":"r4WTG4ZmS725ShvM46eb8Q"}}}"#;
    let json = print(Some(value), Format::Json);
    assert!(json.ends_with(expected), "{json}");
}
