//! The store behind real requests, in every version.

use kafka_offsets::log::{Marker, Offset, Producer};
use kafka_offsets::wire::server::{self, APIS};
use kafka_wire::messages::offset_commit_request::*;
use kafka_wire::messages::offset_delete_request::*;
use kafka_wire::messages::offset_fetch_request::*;
use kafka_wire::messages::txn_offset_commit_request::*;
use kafka_wire::messages::*;
use kafka_wire::{ApiKey, List, Message};

use crate::host::{GROUP, Host, ORDERS, commit};

fn versions(key: ApiKey) -> impl Iterator<Item = i16> {
    0..=APIS.iter().find(|api| api.0 == key).unwrap().2
}

fn encode<'a>(message: impl Message<'a>, version: i16) -> Vec<u8> {
    let mut bytes = Vec::new();
    message.encode_to_vec(version, &mut bytes).unwrap();
    bytes
}

#[test]
fn a_commit_keeps_what_its_version_can_say() {
    for version in versions(ApiKey::OFFSET_COMMIT) {
        let row = OffsetCommitRequestPartition::new()
            .with_committed_offset(5)
            .with_committed_leader_epoch(2)
            .with_commit_timestamp(if version == 1 { 77 } else { -1 })
            .with_committed_metadata(None);
        let rows = [row, row.with_partition_index(9)];
        let topic = OffsetCommitRequestTopic::new().with_name("orders").with_topic_id(ORDERS);
        let topics = [topic.with_partitions(List::of(&rows))];
        let request = OffsetCommitRequest::new().with_group_id(GROUP).with_retention_time_ms(50);
        let bytes = encode(request.with_topics(List::of(&topics)), version);

        let mut host = Host::new();
        host.send(server::read_commit(&Message::decode(&bytes, version).unwrap(), version));
        host.flush();
        let plain = Offset::new(5).with_commit_time(1000);
        let expected = match version {
            1 => plain.with_topic_id(ORDERS).with_commit_time(77),
            2..=4 => plain.with_expire_time(1050),
            0 | 5 => plain.with_topic_id(ORDERS),
            _ => plain.with_topic_id(ORDERS).with_leader_epoch(2),
        };
        assert_eq!(host.value("orders", 0), Some(expected), "v{version}");

        let mut out = Vec::new();
        server::write_commit_reply(&host.store.poll_reply().unwrap().1, version, &mut out).unwrap();
        let topic = OffsetCommitResponse::decode(&out, version).unwrap().topics().first().unwrap();
        assert!(topic.name() == "orders" || topic.topic_id() == ORDERS);
        let errors = topic.partitions().iter().map(|p| (p.partition_index(), p.error_code()));
        assert_eq!(errors.collect::<Vec<_>>(), [(0, 0), (9, 3)]);
    }
}

#[test]
fn a_transactional_commit_waits_for_its_producers_marker() {
    for version in versions(ApiKey::TXN_OFFSET_COMMIT) {
        let rows = [TxnOffsetCommitRequestPartition::new().with_committed_offset(5)];
        let topic = TxnOffsetCommitRequestTopic::new().with_name("orders").with_topic_id(ORDERS);
        let topics = [topic.with_partitions(List::of(&rows))];
        let request = TxnOffsetCommitRequest::new().with_group_id(GROUP).with_producer_id(7);
        let bytes = encode(request.with_topics(List::of(&topics)), version);
        let send = |host: &mut Host| {
            host.send(server::read_txn_commit(&Message::decode(&bytes, version).unwrap(), version));
            host.flush();
            let (reply, mut out) = (host.store.poll_reply().unwrap().1, Vec::new());
            server::write_txn_commit_reply(&reply, version, &mut out).unwrap();
            let response = TxnOffsetCommitResponse::decode(&out, version).unwrap();
            response.topics().first().unwrap().partitions().first().unwrap().error_code()
        };

        let mut host = Host::loading();
        assert_eq!(send(&mut host), if version < 2 { 15 } else { 14 });
        host.store.finish_load(0);
        assert_eq!(send(&mut host), 0);
        assert_eq!(host.offset("orders", 0), None);
        host.end_transaction(Producer::new(7, 0), Marker::Commit);
        assert_eq!(host.offset("orders", 0), Some(5));
    }
}

#[test]
fn a_refused_deletion_lists_no_partitions() {
    let rows = [OffsetDeleteRequestPartition::new()];
    let topics =
        [OffsetDeleteRequestTopic::new().with_name("orders").with_partitions(List::of(&rows))];
    let request = OffsetDeleteRequest::new().with_group_id(GROUP).with_topics(List::of(&topics));
    let mut host = Host::new();
    host.commit(commit("orders", &[(0, 5)]));
    for (verdict, expected) in [(Err(69), (69, 0, Some(5))), (Ok(()), (0, 1, None))] {
        host.store.handle_delete(0, server::read_deletion(&request), verdict, |_| false);
        host.flush();
        let mut out = Vec::new();
        server::write_deletion_reply(&host.store.poll_reply().unwrap().1, 0, &mut out).unwrap();
        let response = OffsetDeleteResponse::decode(&out, 0).unwrap();
        let offset = host.offset("orders", 0);
        assert_eq!((response.error_code(), response.topics().len(), offset), expected);
    }
}

/// The group's error, and each partition's offset and error.
fn fetch(
    host: &Host,
    version: i16,
    partitions: Option<&[i32]>,
    verdict: Result<(), i16>,
) -> (i16, Vec<(i64, i16)>) {
    let indexes = List::of(partitions.unwrap_or_default());
    let one = [OffsetFetchRequestTopic::new().with_name("orders").with_partition_indexes(indexes)];
    let many = OffsetFetchRequestTopics::new().with_name("orders").with_topic_id(ORDERS);
    let many = [many.with_partition_indexes(indexes)];
    let group = OffsetFetchRequestGroup::new().with_group_id(GROUP);
    let groups = [group.with_topics(partitions.map(|_| List::of(&many)))];
    let request = OffsetFetchRequest::new().with_require_stable(version >= 7);
    let request = match version {
        ..8 => request.with_group_id(GROUP).with_topics(partitions.map(|_| List::of(&one))),
        _ => request.with_groups(List::of(&groups)),
    };
    let (bytes, mut out) = (encode(request, version), Vec::new());
    let request = Message::decode(&bytes, version).unwrap();
    server::write_fetch_reply(&host.store, &request, version, |_, _, _| verdict, &mut out).unwrap();
    let response = OffsetFetchResponse::decode(&out, version).unwrap();
    match response.groups().first() {
        Some(group) => {
            let rows = group.topics().iter().flat_map(|topic| topic.partitions());
            (group.error_code(), rows.map(|p| (p.committed_offset(), p.error_code())).collect())
        }
        None => {
            let rows = response.topics().iter().flat_map(|topic| topic.partitions());
            (response.error_code(), rows.map(|p| (p.committed_offset(), p.error_code())).collect())
        }
    }
}

#[test]
fn a_fetch_tells_no_offset_from_an_error_in_every_version() {
    let mut host = Host::new();
    host.commit(commit("orders", &[(0, 5), (1, 6)]));
    host.commit(commit("orders", &[(1, 7)]).with_producer(Producer::new(1, 0)));
    for version in versions(ApiKey::OFFSET_FETCH) {
        let pending = if version >= 7 { (-1, 88) } else { (6, 0) };
        let listed = fetch(&host, version, Some(&[0, 1, 2]), Ok(()));
        assert_eq!(listed, (0, vec![(5, 0), pending, (-1, 0)]), "v{version}");

        let refused = fetch(&host, version, Some(&[0]), Err(25));
        if version < 2 {
            assert_eq!(refused, (0, vec![(-1, 25)]));
        } else {
            assert_eq!(refused, (25, vec![]));
            assert_eq!(fetch(&host, version, None, Ok(())), (0, vec![(5, 0), pending]));
            assert_eq!(fetch(&Host::loading(), version, None, Err(25)), (14, vec![]));
        }
    }
}

#[test]
fn what_a_fetch_names_twice_is_answered_once() {
    use kafka_wire::messages::offset_fetch_request::{
        OffsetFetchRequestGroup, OffsetFetchRequestTopics,
    };

    let topic = OffsetFetchRequestTopics::new().with_name("orders");
    let topics = [topic.with_partition_indexes(List::of(&[0, 1, 0])); 2];
    let groups = [OffsetFetchRequestGroup::new()
        .with_group_id(GROUP)
        .with_topics(Some(List::of(&topics))); 2];
    let (request, mut body) =
        (OffsetFetchRequest::new().with_groups(List::of(&groups)), Vec::new());
    server::write_fetch_reply(&Host::new().store, &request, 8, |_, _, _| Ok(()), &mut body)
        .unwrap();
    let groups = OffsetFetchResponse::decode(&body, 8).unwrap().groups();
    let rows = groups.iter().flat_map(|group| group.topics()).flat_map(|topic| topic.partitions());
    assert_eq!(
        (groups.len(), Vec::from_iter(rows.map(|row| row.partition_index()))),
        (1, vec![0, 1])
    );
}
