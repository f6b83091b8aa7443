//! The coordinator and the offset store on one log.

use std::time::Duration;

use kafka_group::coordinator::{
    self, Committer, Config, ConsumerHeartbeatRequest, Coordinator, GroupsRequest, Identity,
    Request,
};
use kafka_group::service::{GroupService, Reply, Write};
use kafka_offsets::log::{self, Marker, Offset, Producer};
use kafka_offsets::store::{self, Commit, Deletion, Stability, Store, Topic};

const NOW: Duration = Duration::ZERO;
const WEEK_MS: i64 = 7 * 24 * 3_600_000;
const NOT_COORDINATOR: i16 = 16;
const UNKNOWN_MEMBER_ID: i16 = 25;

fn unloaded(partitions: i32) -> GroupService {
    let coordinator = Coordinator::new(Config::new().with_partitions(partitions), 1).unwrap();
    let store = Store::new(store::Config::new().with_partitions(partitions)).unwrap();
    let mut service = GroupService::new(coordinator, store).unwrap();
    service.set_topic("t", [1; 16], 2);
    service
}

fn loaded(partitions: i32) -> GroupService {
    let mut service = unloaded(partitions);
    for partition in 0..partitions {
        service.load(partition);
        service.finish_load(NOW, partition);
    }
    service
}

/// Joins as the KIP-848 member `m` at epoch 0, or leaves at -1.
fn heartbeat(service: &mut GroupService, group: &str, epoch: i32) {
    let mut request = ConsumerHeartbeatRequest::new(group, Identity::new("m", None), epoch);
    request.topics = Some(vec!["t".into()]);
    request.owned = Some(vec![]);
    request.rebalance_timeout_ms = Some(30_000);
    service.handle_request(NOW, 1, Request::ConsumerHeartbeat(request));
}

fn offsets(group: &str, topic: &str) -> Commit {
    let mut commit = Commit::new(group);
    commit.add(Topic::Name(topic), [(0, Offset::new(42))]);
    commit
}

/// Commits as the member `m` in its first epoch, or as no member.
fn commit(service: &mut GroupService, group: &str, member: &str) -> Result<(), i16> {
    let epoch = if member.is_empty() { -1 } else { 2 };
    service.handle_commit(
        NOW,
        0,
        2,
        &Committer::new(group, epoch, member, None),
        offsets(group, "t"),
    )
}

fn committed(service: &GroupService, group: &str) -> Option<i64> {
    let offsets = service.fetch(group, None, -1, Stability::Any).unwrap();
    offsets.get(Topic::Name("t"), 0).unwrap().map(|offset| offset.offset())
}

/// Makes every write durable, and says what each was.
fn flush(service: &mut GroupService) -> Vec<&'static str> {
    let mut kinds = Vec::new();
    while let Some(write) = service.poll_write() {
        kinds.push(match &write {
            Write::Group(write) if write.deleted_group().is_some() => "no group",
            Write::Group(_) => "group",
            Write::Offsets(write) if write.marker().is_some() => "marker",
            Write::Offsets(write) if write.records().all(|it| it.value().is_none()) => "no offsets",
            Write::Offsets(_) => "offsets",
        });
        let (id, partition) = (write.id(), write.partition());
        service.handle_appended(id, 0);
        service.handle_durable(partition, 0);
    }
    kinds
}

/// The error code of each reply.
fn errors(service: &mut GroupService) -> Vec<i16> {
    let replies = std::iter::from_fn(|| service.poll_reply());
    let errors = replies.map(|(_, reply)| match reply {
        Reply::Group(coordinator::Reply::ConsumerHeartbeat(reply)) => reply.error,
        Reply::Offsets(reply) => reply.topics()[0].partitions().next().unwrap().1,
        other => panic!("unexpected {other:?}"),
    });
    errors.collect()
}

#[test]
fn machines_with_different_partition_counts_are_refused() {
    let coordinator = Coordinator::new(Config::new().with_partitions(1), 1).unwrap();
    let error = GroupService::new(coordinator, Store::new(store::Config::new()).unwrap());
    assert_eq!(
        error.unwrap_err().to_string(),
        "the coordinator's `partitions` must be the same as the offset store's"
    );
}

#[test]
fn writes_keep_their_order_however_late_they_are_polled() {
    let mut service = loaded(1);
    heartbeat(&mut service, "g", 0);
    commit(&mut service, "g", "m").unwrap();
    heartbeat(&mut service, "g", -1);
    service.handle_request(NOW, 3, Request::Delete(GroupsRequest::new(["g"])));
    assert_eq!(commit(&mut service, "g", ""), Ok(()));
    assert!(service.poll_reply().is_none());
    let order = ["group", "offsets", "group", "no offsets", "no group", "offsets"];
    assert_eq!((flush(&mut service), committed(&service, "g")), (order.into(), Some(42)));
}

#[test]
fn the_group_decides_who_commits_reads_and_deletes() {
    let mut service = loaded(1);
    heartbeat(&mut service, "g", 0);
    commit(&mut service, "g", "m").unwrap();
    flush(&mut service);
    assert_eq!(errors(&mut service), [0, 0]);

    assert_eq!(commit(&mut service, "g", "stranger"), Err(UNKNOWN_MEMBER_ID));
    assert_eq!(service.fetch("g", Some("x"), 2, Stability::Any).err(), Some(UNKNOWN_MEMBER_ID));
    for group in ["g", "unknown"] {
        let mut deletion = Deletion::new(group);
        deletion.add(Topic::Name("t"), [0]);
        service.handle_delete(3, deletion);
    }
    // Then GROUP_SUBSCRIBED_TO_TOPIC and GROUP_ID_NOT_FOUND.
    assert_eq!(errors(&mut service), [UNKNOWN_MEMBER_ID, 86, 69]);
    assert_eq!((flush(&mut service), committed(&service, "g")), (vec![], Some(42)));
}

#[test]
fn a_commit_that_stores_nothing_creates_no_group() {
    let mut service = loaded(1);
    let committer = Committer::new("g", -1, "", None);
    service.handle_commit(NOW, 0, 1, &committer, offsets("g", "missing")).unwrap();
    service.refuse_commit(2, offsets("g", "t"), 30);
    assert_eq!(errors(&mut service), [3, 30]);
    assert_eq!((flush(&mut service), service.coordinator().groups(0).count()), (vec![], 0));
}

#[test]
fn a_partition_that_fails_or_moves_loses_its_writes_and_no_others() {
    let endings: [fn(&mut GroupService); 3] =
        [|it| it.handle_write_failed(NOW, 0, NOT_COORDINATOR), |it| it.unload(0), |it| it.load(0)];
    for end in endings {
        let mut service = loaded(2);
        assert_eq!(["a", "b"].map(|group| service.coordinator().partition_of(group)), [1, 0]);
        for group in ["a", "b"] {
            heartbeat(&mut service, group, 0);
            commit(&mut service, group, "m").unwrap();
        }
        end(&mut service);
        assert_eq!(errors(&mut service), [NOT_COORDINATOR; 2]);
        assert_eq!(flush(&mut service), ["group", "offsets"]);
        assert_eq!((errors(&mut service), committed(&service, "a")), (vec![0, 0], Some(42)));
    }
}

#[test]
fn a_group_expires_with_its_offsets_once_its_members_have_gone() {
    let mut service = loaded(1);
    heartbeat(&mut service, "g", 0);
    commit(&mut service, "g", "m").unwrap();
    flush(&mut service);
    service.expire(WEEK_MS, 0);
    assert!(flush(&mut service).is_empty(), "the topic is subscribed to");

    service.handle_timeout(service.poll_timeout().unwrap());
    service.expire(WEEK_MS - 1, 0);
    assert_eq!(flush(&mut service), ["group"]);
    service.expire(WEEK_MS, 0);
    assert_eq!(flush(&mut service).last_chunk(), Some(&["no offsets", "no group"]));
    assert_eq!((committed(&service, "g"), service.coordinator().groups(0).count()), (None, 0));
}

#[test]
fn a_group_that_only_stores_offsets_exists_after_a_load() {
    let mut service = unloaded(1);
    service.load(0);
    assert!(service.replay_offset(0, None, &log::Record::new("g", "t", 0, Some(Offset::new(42)))));
    service.finish_load(NOW, 0);
    assert!(service.coordinator().groups(0).eq(["g"]));
    service.delete_topic("t");
    assert_eq!(flush(&mut service), ["no offsets"]);
}

#[test]
fn a_transactional_commit_shows_after_its_marker() {
    let (mut service, producer) = (loaded(1), Producer::new(7, 0));
    let committer = Committer::new("g", -1, "", None).with_transactional(true);
    service
        .handle_commit(NOW, 0, 1, &committer, offsets("g", "t").with_producer(producer))
        .unwrap();
    assert_eq!((flush(&mut service), committed(&service, "g")), (vec!["offsets"], None));
    service.handle_marker(2, 0, producer, Marker::Commit);
    assert_eq!((flush(&mut service), committed(&service, "g")), (vec!["marker"], Some(42)));
}

#[cfg(feature = "wire")]
#[test]
fn the_bytes_of_the_writes_rebuild_groups_and_offsets() {
    use kafka_group::wire::service::{replay, write_records};

    let (mut service, mut restarted) = (loaded(1), unloaded(1));
    heartbeat(&mut service, "g", 0);
    commit(&mut service, "g", "m").unwrap();
    commit(&mut service, "deleted", "").unwrap();
    service.handle_request(NOW, 3, Request::Delete(GroupsRequest::new(["deleted"])));
    restarted.load(0);
    while let Some(write) = service.poll_write() {
        let append = |key: &[u8], value: Option<&[u8]>| {
            assert_eq!(replay(&mut restarted, 1, None, key, value), Ok(false));
            assert_eq!(replay(&mut restarted, 0, None, key, value), Ok(true));
            Ok::<_, kafka_wire::EncodeError>(())
        };
        write_records(&write, &mut Vec::new(), &mut Vec::new(), append).unwrap();
    }
    restarted.finish_load(NOW, 0);
    let describe = |it: &GroupService| it.coordinator().describe_consumer("g").unwrap();
    assert_eq!(describe(&restarted), describe(&service));
    assert!(restarted.coordinator().groups(0).eq(["g"]));
    assert_eq!(committed(&restarted, "g"), Some(42));
}

#[test]
fn a_commit_that_the_store_has_no_room_for_creates_no_group() {
    let coordinator = Coordinator::new(Config::new().with_partitions(1), 1).unwrap();
    let store = Store::new(store::Config::new().with_partitions(1).with_max_bytes(1)).unwrap();
    let mut service = GroupService::new(coordinator, store).unwrap();
    service.set_topic("t", [1; 16], 2);
    service.load(0);
    service.finish_load(NOW, 0);
    assert_eq!(commit(&mut service, "g", ""), Err(44));
    assert_eq!((flush(&mut service), errors(&mut service)), (vec![], vec![44]));
    assert_eq!(service.coordinator().groups(0).count(), 0);
}

#[test]
fn static_restarts_between_two_polls_share_one_write() {
    use crate::host::{Host, join};
    let mut host = Host::new();
    host.form_pair([Some("a"), Some("b")]);
    let mut service = unloaded(1);
    service.load(0);
    host.log.into_iter().for_each(|record| assert!(service.replay_group(0, record)));
    service.finish_load(NOW, 0);
    for instance in ["a", "b", "a"] {
        service.handle_request(NOW, 1, Request::Join(join(&Identity::new("", Some(instance)))));
        commit(&mut service, "other", "").unwrap();
    }
    assert!(service.poll_reply().is_none());
    assert_eq!(flush(&mut service), ["offsets", "offsets", "offsets", "group"]);
    assert_eq!(std::iter::from_fn(|| service.poll_reply()).count(), 6);
}
