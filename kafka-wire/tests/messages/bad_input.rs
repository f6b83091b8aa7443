//! What a faulty peer sends is refused with what, where and why.

use kafka_wire::DecodeErrorKind::*;
use kafka_wire::messages::*;
use kafka_wire::{ApiKey, Message};

use crate::{full_or_terse, hex};

#[test]
fn an_error_names_the_message_version_innermost_field_and_byte() {
    // One topic, whose name is not UTF-8.
    let error = MetadataRequest::decode(&hex("00000001 0002 c328"), 1).unwrap_err();
    assert_eq!(
        error.to_string(),
        full_or_terse(
            "cannot read MetadataRequest v1, field MetadataRequestTopic.name, at byte 4: \
             a string is not UTF-8",
            "cannot read MetadataRequest v1, at byte 4: a string is not UTF-8"
        )
    );
    assert_eq!(error.field().unwrap().name(), full_or_terse("name", ""));
    assert!(!error.is_incompatibility());
}

#[test]
fn a_count_beyond_the_input_is_refused_at_once() {
    for (body, version) in [("7fffffff", 1), ("ffffffff0f 00 00", 9)] {
        assert_eq!(MetadataRequest::decode(&hex(body), version).unwrap_err().kind(), Truncated);
    }
    let numbers = hex("0000 00000001 0000 7fffffff 00000000");
    assert_eq!(OffsetFetchRequest::decode(&numbers, 1).unwrap_err().kind(), Truncated);
}

#[test]
fn a_varint_must_fit_32_bits() {
    for body in ["ffffffff1f", "8080808080 00"] {
        assert_eq!(MetadataRequest::decode(&hex(body), 9).unwrap_err().kind(), VarintTooLong);
    }
}

#[test]
fn a_compact_string_has_the_same_limit_as_any_other() {
    let string = |length: &str, size| [hex(length), vec![b'a'; size], hex("01 00")].concat();
    assert!(ApiVersionsRequest::decode(&string("808002", 32767), 3).is_ok());
    let error = ApiVersionsRequest::decode(&string("818002", 32768), 3).unwrap_err();
    assert_eq!(error.kind(), StringTooLong);
}

#[test]
fn null_is_read_only_in_versions_that_allow_it() {
    let null = hex("ffffffff");
    assert_eq!(MetadataRequest::decode(&null, 1).unwrap().topics(), None);
    assert_eq!(MetadataRequest::decode(&null, 0).unwrap_err().kind(), UnexpectedNull);
}

#[test]
fn tagged_fields_must_ascend() {
    for tags in ["02 0500 0400", "02 0500 0500"] {
        let body = hex(&format!("00000000 0000 {tags}"));
        assert_eq!(HeartbeatResponse::decode(&body, 4).unwrap_err().kind(), TagOutOfOrder);
    }
}

#[test]
fn a_known_tagged_field_is_checked_like_any_other() {
    let decode = |tags: &str, version| {
        let body = hex(&format!("00000000 0000 00000000 01 {tags}"));
        FetchResponse::decode(&body, version).map(drop).map_err(|error| error.kind())
    };
    assert_eq!(decode("01 00 01 01", 16), Ok(()));
    assert_eq!(decode("01 00 01 01", 15), Err(TagNotInVersion));
    assert_eq!(decode("01 00 02 0100", 16), Err(TrailingBytes));
    assert_eq!(decode("01 00 01 02", 16), Err(Truncated));
}

#[test]
fn a_tagged_field_deep_in_a_list_is_checked_before_anything_is_lent() {
    let partition =
        "00000000 0000 0000000000000000 0000000000000000 0000000000000000 00 ffffffff 00";
    let body = hex(&format!("00000000 0000 00000000 02 0274 02 {partition} 01 01 02 0000 00 00"));
    let error = FetchResponse::decode(&body, 12).unwrap_err();
    let field = error.field().unwrap();
    assert_eq!(field.to_string(), full_or_terse("LeaderIdAndEpoch.leader_id", "."));
}

#[test]
fn a_newer_peer_is_told_apart_from_a_faulty_one() {
    for version in [-1, HeartbeatResponse::VERSIONS.max() + 1] {
        let error = HeartbeatResponse::decode(&[], version).unwrap_err();
        assert_eq!((error.kind(), error.is_incompatibility()), (UnsupportedVersion, true));
    }
    let error = AnyRequest::decode(&[], ApiKey::new(1000), 0).unwrap_err();
    assert_eq!((error.kind(), error.is_incompatibility()), (UnsupportedApi, true));
}

#[test]
fn debug_output_escapes_text_and_hides_bytes() {
    let login = SaslAuthenticateRequest::new().with_auth_bytes(b"\0alice\0secret");
    let name = full_or_terse("auth_bytes", "");
    assert_eq!(format!("{login:?}"), format!("SaslAuthenticateRequest {{ {name}: <13 bytes> }}"));
    let handshake = SaslHandshakeRequest::new().with_mechanism("\x1b[2J");
    let (name, value) = (full_or_terse("mechanism", ""), r#""\u{1b}[2J""#);
    assert_eq!(format!("{handshake:?}"), format!("SaslHandshakeRequest {{ {name}: {value} }}"));
}

#[test]
fn elements_of_like_and_unlike_sizes_are_all_checked() {
    use kafka_wire::messages::metadata_response::*;
    use kafka_wire::{List, Message, UnknownTags};

    // Runs of one size, the same size split otherwise, a tagged field, and a count of two bytes.
    let nodes = [7; 130];
    let partition = |(replicas, isr)| {
        MetadataResponsePartition::new()
            .with_replica_nodes(List::of(&nodes[..replicas]))
            .with_isr_nodes(List::of(&nodes[..isr]))
    };
    let tagged =
        partition((3, 2)).with_unknown_tags(UnknownTags::decode(&[1, 9, 2, 0, 0]).unwrap());
    for odd in [partition((0, 0)), partition((126, 0)), partition((127, 0)), tagged] {
        let mut partitions =
            [(3, 3), (3, 3), (4, 2), (3, 2), (3, 3), (3, 3), (3, 3)].map(partition);
        partitions[5] = odd;
        let topics = [MetadataResponseTopic::new().with_partitions(List::of(&partitions)); 2];
        let response = MetadataResponse::new().with_topics(List::of(&topics));
        let mut buffer = [0; 2_000];
        let size = response.encode(12, &mut buffer).unwrap();
        let body = &mut buffer[..size];
        assert_eq!(MetadataResponse::decode(body, 12).unwrap(), response);
        assert!((0..size).all(|cut| MetadataResponse::decode(&body[..cut], 12).is_err()));

        // The last partition's `offline_replicas` becomes null, which leaves its size as it was.
        assert_eq!(std::mem::replace(&mut body[size - 8], 0), 1);
        let error = MetadataResponse::decode(body, 12).unwrap_err();
        assert_eq!(error.kind(), kafka_wire::DecodeErrorKind::UnexpectedNull);
    }
}
