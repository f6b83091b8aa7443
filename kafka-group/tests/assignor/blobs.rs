use kafka_group::assignor::{
    self, Assignment, Assignor, CooperativeSticky, Range, Sticky, StickyUserData, Subscription,
    SubscriptionWriter, WriteError,
};

use crate::model::{Case, Joined, MemberCase, TopicCase, written};

const OWNED: [(&str, i32); 2] = [("t", 1), ("t", 258)];
const OWNED_BYTES: &[u8] = b"\0\0\0\x01\0\x01t\0\0\0\x02\0\0\0\x01\0\0\x01\x02";

/// The fields that each version appends to the one before.
const FIELDS: [&[u8]; 4] =
    [b"\0\0\0\x02\0\x01t\0\x02uv\0\0\0\x01!", OWNED_BYTES, b"\0\0\0\x07", b"\0\x02eu"];

fn subscription(version: i16) -> Vec<u8> {
    [&version.to_be_bytes()[..], &FIELDS[..=version.min(3) as usize].concat()].concat()
}

#[test]
fn each_subscription_version_has_its_own_fields() {
    let writer = SubscriptionWriter::new()
        .with_generation(7)
        .with_rack(Some("eu"))
        .with_user_data(Some(b"!"));
    for version in 0..=3 {
        let blob = written(|out| writer.with_version(version).write(["t", "uv"], OWNED, out));
        assert_eq!(blob, subscription(version));
        let read = Subscription::parse(&blob).unwrap();
        assert_eq!((read.version(), read.user_data()), (version, Some(&b"!"[..])));
        assert!(read.topics().eq(["t", "uv"]));
        assert!(read.owned().eq(OWNED.into_iter().filter(|_| version >= 1)));
        assert_eq!(read.generation(), if version >= 2 { 7 } else { -1 });
        assert_eq!(read.rack(), (version >= 3).then_some("eu"));
    }
}

#[test]
fn a_newer_version_is_read_as_the_latest() {
    let blob = [&subscription(9)[..], b"new field"].concat();
    let read = Subscription::parse(&blob).unwrap();
    assert_eq!((read.version(), read.generation(), read.rack()), (9, 7, Some("eu")));
    let blob = [b"\0\x09", OWNED_BYTES, b"\xff\xff\xff\xff", b"new field"].concat();
    assert!(Assignment::parse(&blob).unwrap().partitions().eq(OWNED));
}

#[test]
fn an_assignment_round_trips_and_may_have_no_bytes() {
    let blob = written(|out| Assignment::write(2, OWNED, Some(b""), out));
    assert_eq!(blob, [b"\0\x02", OWNED_BYTES, b"\0\0\0\0"].concat());
    let read = Assignment::parse(&blob).unwrap();
    assert_eq!((read.version(), read.user_data()), (2, Some(&[][..])));
    assert!(read.partitions().eq(OWNED));
    assert_eq!(Assignment::parse(&[]).unwrap().partitions().next(), None);
}

#[test]
fn damage_is_reported_with_field_and_position() {
    let whole = subscription(3);
    assert!((0..whole.len()).all(|len| Subscription::parse(&whole[..len]).is_err()));
    for (blob, field, position) in [
        (&b"\xff\xff\0\0\0\0\xff\xff\xff\xff"[..], "version", 0),
        (b"\0\0\xff\xff\xff\xff", "topic count", 2),
        (b"\0\0\x7f\xff\xff\xff\0\x01t", "topic name", 9),
        (b"\0\0\0\0\0\x01\0\x01\xff", "topic name", 6),
        (b"\0\0\0\0\0\0\0\0\0\x02!", "user data", 6),
        (b"\0\x01\0\0\0\0\0\0\0\0\0\0\0\x01\0\x01t\x7f\xff\xff\xff", "partition list", 17),
    ] {
        let error = Subscription::parse(blob).unwrap_err();
        assert_eq!((error.field(), error.position()), (field, position));
    }
}

#[test]
fn what_the_format_cannot_hold_is_refused() {
    let (writer, out) = (SubscriptionWriter::new(), &mut vec![0; 40_000]);
    assert_eq!(writer.write([&*"t".repeat(32_768)], [], out), Err(WriteError::TooLong));
    assert_eq!(writer.with_version(4).write([], [], out), Err(WriteError::UnsupportedVersion(4)));
}

#[test]
fn assignors_write_the_user_data_that_java_does() {
    let user_data = |assignor: &dyn Assignor, generation, previous: &[(&'static str, i32)]| {
        let writer = SubscriptionWriter::new().with_generation(generation);
        let blob = written(|out| writer.write_for(assignor, [], [], previous.iter().copied(), out));
        Subscription::parse(&blob).unwrap().user_data().map(<[u8]>::to_vec)
    };
    assert_eq!(user_data(&Range, 7, &OWNED), None);
    assert_eq!(user_data(&Sticky, -1, &[]), None);
    assert_eq!(user_data(&Sticky, 7, &OWNED).unwrap(), [OWNED_BYTES, FIELDS[2]].concat());
    assert_eq!(user_data(&CooperativeSticky, 7, &OWNED).unwrap(), FIELDS[2]);
}

#[test]
fn sticky_user_data_may_lack_the_generation() {
    let data = StickyUserData::parse(OWNED_BYTES).unwrap();
    assert_eq!(data.generation(), -1);
    assert!(data.partitions().eq(OWNED));
}

/// Leads two members that sent these bytes, on a topic `t` of two partitions.
fn lead(subscriptions: [Vec<u8>; 2]) -> ([Vec<u8>; 2], Option<usize>) {
    let case = Case {
        topics: vec![TopicCase { name: "t".into(), replicas: vec![0; 2] }],
        members: ["a", "b"].map(|id| MemberCase { id: id.into(), ..MemberCase::default() }).into(),
    };
    let joined = Joined { case: &case, subscriptions: subscriptions.into() };
    let mut scratch = [0; 512];
    let mut assignments = assignor::assign(&CooperativeSticky, &joined, &mut scratch).unwrap();
    let blobs = written(|out| assignments.write(out));
    let unreadable = assignments.unreadable().map(|(member, _)| member);
    ([0, 1].map(|member| blobs[assignments.span(member)].to_vec()), unreadable)
}

fn assignment(version: i16, partitions: &[i32]) -> Vec<u8> {
    written(|out| Assignment::write(version, partitions.iter().map(|&p| ("t", p)), None, out))
}

#[test]
fn an_old_subscription_has_its_generation_in_any_clients_user_data() {
    let claim = |writer: SubscriptionWriter<'_>| written(|out| writer.write(["t"], OWNED, out));
    let rival = claim(SubscriptionWriter::new().with_generation(6));
    for (data, wins) in [
        (FIELDS[2].to_vec(), true),
        ([OWNED_BYTES, FIELDS[2]].concat(), true),
        (OWNED_BYTES.to_vec(), false),
        (b"junk data".to_vec(), false),
    ] {
        let old = claim(SubscriptionWriter::new().with_version(1).with_user_data(Some(&data)));
        let expected = [assignment(1, &[wins.into()]), assignment(3, &[(!wins).into()])];
        assert_eq!(lead([old, rival.clone()]), (expected, None));
    }
}

#[test]
fn an_unreadable_member_is_named_and_the_rest_go_on() {
    let expected = [assignment(0, &[]), assignment(0, &[0, 1])];
    assert_eq!(lead([b"\0".to_vec(), subscription(0)]), (expected, Some(0)));
    let expected = [assignment(3, &[0, 1]), assignment(0, &[])];
    assert_eq!(lead([subscription(9), subscription(3)[..20].to_vec()]), (expected, Some(1)));
}
