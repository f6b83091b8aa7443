//! What depends on a request's version, and the stored bytes.

use kafka_group::coordinator::*;
use kafka_group::wire::coordinator::{
    ReadError, read_record, read_request, write_record, write_reply,
};
use kafka_wire::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_wire::messages::{self, JoinGroupRequest, JoinGroupResponse};
use kafka_wire::{List, Message};

use crate::host::*;

fn send<'a, R: kafka_wire::Request<'a>>(host: &mut Host, request: R, version: i16) -> u64 {
    let mut body = Vec::new();
    request.encode_to_vec(version, &mut body).unwrap();
    host.send(read_request(R::KEY, version, &body, "app", "/127.0.0.1").unwrap())
}

fn receive(host: &mut Host, token: u64, version: i16) -> Vec<u8> {
    changed(Vec::new(), |body| write_reply(&host.reply(token), version, body).unwrap())
}

fn wire_join(host: &mut Host, member_id: &str, instance_id: Option<&str>, version: i16) -> u64 {
    let protocols = [JoinGroupRequestProtocol::new().with_name("range")];
    let request = JoinGroupRequest::new()
        .with_group_id(GROUP)
        .with_member_id(member_id)
        .with_group_instance_id(instance_id)
        .with_session_timeout_ms(10_000)
        .with_rebalance_timeout_ms(30_000)
        .with_protocol_type("consumer")
        .with_protocols(List::of(&protocols));
    send(host, request, version)
}

#[test]
fn an_old_leader_assigns_to_a_static_member() {
    let mut host = Host::new();
    let first = wire_join(&mut host, "", None, 2);
    let leader = dynamic(&host.joined(first).member_id);
    assert!(leader.member_id.starts_with("app-"));
    let newcomer = wire_join(&mut host, "", Some("s"), 5);
    let rejoin = wire_join(&mut host, &leader.member_id, None, 2);
    let body = receive(&mut host, rejoin, 2);
    let listed = JoinGroupResponse::decode(&body, 2).unwrap().members();
    let member_id = host.joined(newcomer).member_id;
    assert_eq!(
        listed.iter().map(|m| m.member_id()).collect::<Vec<_>>(),
        [&leader.member_id, &member_id]
    );
    host.sync_now(&leader, 2).unwrap();
    assert_eq!(host.classic().state, GroupState::Stable);
}

#[test]
fn members_of_the_first_version_have_a_session_to_rejoin_in() {
    let mut host = Host::new();
    let first = wire_join(&mut host, "", None, 0);
    let leader = host.joined(first).member_id;
    wire_join(&mut host, "", None, 0);
    host.wait(9999);
    let rejoin = wire_join(&mut host, &leader, None, 0);
    assert_eq!(host.joined(rejoin).members.len(), 2);
    assert!(host.classic().members.iter().all(|member| member.rebalance_timeout_ms == 10_000));
}

#[test]
fn errors_take_the_form_that_each_version_knows() {
    let mut host = Host::new();
    for (version, protocol) in [(4, Some("")), (6, Some("")), (7, None)] {
        let token = wire_join(&mut host, "", None, version);
        let body = receive(&mut host, token, version);
        let response = JoinGroupResponse::decode(&body, version).unwrap();
        assert_eq!((response.error_code(), response.protocol_name()), (ID_REQUIRED, protocol));
    }
    for (version, error) in [(5, 0), (6, NOT_FOUND)] {
        let request = messages::DescribeGroupsRequest::new().with_groups(List::of(&["none"]));
        let token = send(&mut host, request, version);
        let body = receive(&mut host, token, version);
        let response = messages::DescribeGroupsResponse::decode(&body, version).unwrap();
        let group = response.groups().first().unwrap();
        assert_eq!((group.error_code(), group.group_state()), (error, "Dead"));
    }
    let request = messages::LeaveGroupRequest::new().with_group_id(GROUP).with_member_id("x");
    let token = send(&mut host, request, 0);
    assert_eq!(receive(&mut host, token, 0), UNKNOWN_MEMBER.to_be_bytes());
}

#[test]
fn foreign_and_malformed_input_is_told_apart() {
    let read = |key, version| read_request(kafka_wire::ApiKey::new(key), version, &[0], "", "");
    let refusal = |key, version| match read(key, version) {
        Err(ReadError::Unsupported { api_key, version, .. }) => (api_key.code(), version),
        other => panic!("{other:?}"),
    };
    assert_eq!([refusal(1, 0), refusal(11, 10)], [(1, 0), (11, 10)]);
    assert!(matches!(read(11, 9), Err(ReadError::Malformed(_))));
    assert_eq!(read_record(&[0x7f, 0], None), Ok(None));
    assert!(matches!(read_record(&[0, 2, 0], None), Err(ReadError::Malformed(_))));
}

#[test]
fn stored_bytes_stay_as_they_are() {
    let mut state = ClassicState::default();
    (state.protocol_type, state.generation) = ("c".into(), 7);
    let epoch = changed(GroupEpoch::default(), |epoch| epoch.epoch = 7);
    let classic =
        b"\0\x03\0\x01c\0\0\0\x07\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\0\0\0\0";
    for (entry, key, value) in [
        (Entry::Classic(Some(state)), &b"\0\x02\0\x01g"[..], Some(&classic[..])),
        (Entry::Epoch(Some(epoch)), b"\0\x03\0\x01g", Some(b"\0\0\0\0\0\x07\0")),
        (Entry::Current("m".into(), None), b"\0\x08\0\x01g\0\x01m", None),
    ] {
        let record = Record::new(GROUP, entry);
        let (mut written_key, mut written) = (Vec::new(), Vec::new());
        let has_value = write_record(&record, &mut written_key, &mut written).unwrap();
        assert_eq!((&written_key[..], has_value.then_some(&written[..])), (key, value));
        assert_eq!(read_record(key, value), Ok(Some(record)));
    }
}

#[test]
fn every_kind_of_record_survives_its_bytes() {
    let mut host = Host::new();
    host.coordinator.set_matcher(Box::new(crate::model::Prefixes));
    let [x, _] = host.form_pair([Some("x"), None]);
    let w = Identity::new("w", Some("w"));
    host.told(changed(enter(&w), |r| (r.regex, r.rack) = (Some("u*".into()), Some("r".into()))));
    host.join_now(changed(join(&x), |r| r.protocols[0].metadata = subscription(&["t"], &[0])));
    host.told(plain(&w, -1));
    let mut kinds = std::collections::BTreeSet::new();
    for record in &host.log {
        let (mut key, mut value) = (Vec::new(), Vec::new());
        let has_value = write_record(record, &mut key, &mut value).unwrap();
        assert_eq!(read_record(&key, has_value.then_some(&value)).unwrap().as_ref(), Some(record));
        kinds.insert((key[1], has_value));
    }
    assert_eq!(kinds.len(), 15, "seven types with and without a value, and one tombstone");
}
