use std::time::Duration;

use kafka_sim::TransactionState::*;
use kafka_sim::raw_transactions::{self, Identity, RawProducer, Versions};
use kafka_sim::{BadAnswer, Cluster, Config, TransactionState};
use kafka_wire::messages::ApiVersionsRequest;
use kafka_wire::{ApiKey, ErrorCode};

use crate::client::{START, call, cluster, cluster_with};

const ID: &str = "tx";
const GROUP: &str = "g";
const TIMEOUT_MS: i32 = 60_000;
const MS: Duration = Duration::from_millis(1);
const NO_MEMBER: (&str, i32) = ("", -1);

type Producer = RawProducer<'static>;

fn start(cluster: &mut Cluster, is_new: bool) -> Result<Producer, ErrorCode> {
    let (topic, identity) = (("t", cluster.topic_id("t").unwrap()), Identity::NONE);
    let versions = if is_new { Versions::New } else { Versions::Old };
    Producer { transactional_id: ID, topic, group: GROUP, identity, versions }
        .init(cluster, TIMEOUT_MS)
}

fn write(cluster: &mut Cluster, producer: Producer, partition: i32, value: &str) {
    if !producer.versions.are_new() {
        producer.add(cluster, &[partition]).unwrap();
    }
    producer.produce(cluster, partition, 0, value).unwrap();
}

fn send_offset(cluster: &mut Cluster, producer: Producer, offset: i64) {
    if !producer.versions.are_new() {
        producer.add_offsets(cluster).unwrap();
    }
    producer.commit_offset(cluster, NO_MEMBER, 0, offset).unwrap();
}

fn state(cluster: &Cluster) -> TransactionState {
    cluster.transaction(ID).unwrap().state
}

/// Lets time pass until nothing waits for it, and returns that time.
fn finish(cluster: &mut Cluster) -> Duration {
    let mut now = START;
    while let Some(time) = cluster.poll_timeout() {
        now = time;
        cluster.handle_timeout(now);
    }
    now
}

/// The committed values of a partition of `t`, joined.
fn committed(cluster: &Cluster, partition: i32) -> String {
    let records = cluster.log("t", partition).unwrap().committed_records().unwrap();
    String::from_utf8(records.into_iter().flat_map(|it| it.value.unwrap()).collect()).unwrap()
}

/// Plays a story under each protocol, with two partitions of `t` and a producer that has started.
fn under_both(config: Config<'_>, story: impl Fn(&mut Cluster, Producer)) {
    for is_new in [false, true] {
        let mut cluster = cluster(config.with_transaction_version(if is_new { 2 } else { 0 }));
        cluster.grow_topic(START, "t", 2).unwrap();
        let producer = start(&mut cluster, is_new).unwrap();
        story(&mut cluster, producer);
    }
}

#[test]
fn the_protocol_is_announced_as_a_finalized_feature() {
    under_both(Config::new(), |cluster, producer| {
        let request = ApiVersionsRequest::new().with_client_software_name("a");
        let reply = call(cluster, 0, &request.with_client_software_version("1"), 3);
        let features = reply.finalized_features().iter().filter(|it| it.name() != "share.version");
        let features = Vec::from_iter(features.map(|it| (it.name(), it.max_version_level())));
        assert_eq!(
            features,
            Vec::from_iter(producer.versions.are_new().then_some(("transaction.version", 2)))
        );
    });
    let refusal = Cluster::new(Config::new().with_transaction_version(3), 1).unwrap_err();
    assert_eq!(refusal.to_string(), "`transaction.version` must be 0, 1 or 2");
}

#[test]
fn markers_arrive_one_at_a_time_after_the_reply() {
    under_both(Config::new(), |cluster, producer| {
        write(cluster, producer, 0, "a");
        write(cluster, producer, 1, "b");
        let next = producer.end(cluster, true).unwrap();
        assert_eq!(next.identity.epoch, producer.versions.are_new().into());
        for (time, expected) in [(START, ["", ""]), (MS, ["a", ""]), (2 * MS, ["a", "b"])] {
            cluster.handle_timeout(time);
            assert_eq!([committed(cluster, 0), committed(cluster, 1)], expected);
            assert_eq!(next.add(cluster, &[0]), Err(ErrorCode::CONCURRENT_TRANSACTIONS));
        }
        assert_eq!((finish(cluster), state(cluster)), (3 * MS, CompleteCommit));
        assert_eq!(producer.end(cluster, true), Ok(next));
        assert_eq!(producer.end(cluster, false), Err(ErrorCode::INVALID_TXN_STATE));
        assert_eq!(cluster.log("t", 0).unwrap().end(), 2);
    });
}

#[test]
fn offsets_are_unstable_until_their_marker_even_if_the_group_moves() {
    under_both(Config::new(), |cluster, mut producer| {
        for (offset, commits, expected) in [(5, true, 5), (9, false, 5), (7, true, 7)] {
            send_offset(cluster, producer, offset);
            cluster.move_coordinator(START, GROUP, 1).unwrap();
            producer = producer.end(cluster, commits).unwrap();
            assert_eq!(producer.committed(cluster, true), Err(ErrorCode::UNSTABLE_OFFSET_COMMIT));
            finish(cluster);
            assert_eq!(producer.committed(cluster, true), Ok(expected));
            cluster.move_coordinator(START, GROUP, 2).unwrap();
            assert_eq!(producer.committed(cluster, true), Ok(expected));
        }
        producer.add_offsets(cluster).unwrap();
        assert_eq!(
            producer.commit_offset(cluster, ("gone", 3), 0, 8),
            Err(ErrorCode::UNKNOWN_MEMBER_ID)
        );
    });
}

#[test]
fn a_successor_aborts_the_open_transaction_and_fences_its_producer() {
    under_both(Config::new(), |cluster, old| {
        write(cluster, old, 0, "a");
        assert_eq!(start(cluster, old.versions.are_new()), Err(ErrorCode::CONCURRENT_TRANSACTIONS));
        finish(cluster);
        let new = start(cluster, old.versions.are_new()).unwrap();
        assert_eq!((new.identity.id, new.identity.epoch), (old.identity.id, 2));
        assert_eq!(old.produce(cluster, 0, 1, "b"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        assert_eq!(old.produce(cluster, 1, 0, "b"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        assert_eq!(old.end(cluster, true), Err(ErrorCode::PRODUCER_FENCED));
        assert_eq!(old.init(cluster, TIMEOUT_MS), Err(ErrorCode::PRODUCER_FENCED));
        write(cluster, new, 0, "c");
        let new = new.end(cluster, true).unwrap();
        finish(cluster);
        assert_eq!(committed(cluster, 0), "c");

        // As in Kafka, the fenced producer can still abort its successor's transaction.
        write(cluster, new, 1, "d");
        assert_eq!(old.init(cluster, TIMEOUT_MS), Err(ErrorCode::CONCURRENT_TRANSACTIONS));
        assert_eq!(state(cluster), PrepareAbort);
    });
}

#[test]
fn a_late_end_ends_the_next_transaction_only_in_the_old_protocol() {
    under_both(Config::new(), |cluster, first| {
        write(cluster, first, 0, "a");
        let second = first.end(cluster, true).unwrap();
        finish(cluster);
        write(cluster, second, 1, "b");
        let late = first.end(cluster, true).map(drop);
        let expected = match first.versions.are_new() {
            true => (Err(ErrorCode::PRODUCER_FENCED), Ongoing),
            false => (Ok(()), PrepareCommit),
        };
        assert_eq!((late, state(cluster)), expected);
    });
}

#[test]
fn a_transaction_times_out_at_the_next_check_and_its_id_expires_later() {
    under_both(Config::new(), |cluster, producer| {
        cluster.handle_timeout(MS);
        write(cluster, producer, 0, "a");
        cluster.append(MS, "t", 0, ["plain"]).unwrap();
        assert_eq!(committed(cluster, 0), "");
        let ended = finish(cluster);
        assert_eq!(ended, Duration::from_secs(70) + 2 * MS);
        assert_eq!((state(cluster), &*committed(cluster, 0)), (CompleteAbort, "plain"));
        assert_eq!(producer.produce(cluster, 0, 1, "b"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        let expected = match producer.versions.are_new() {
            true => ErrorCode::INVALID_TXN_STATE,
            false => ErrorCode::PRODUCER_FENCED,
        };
        assert_eq!(producer.end(cluster, true), Err(expected));

        let expiry = ended + Duration::from_hours(7 * 24);
        cluster.handle_timeout(expiry - MS);
        assert!(cluster.transaction(ID).is_some());
        cluster.handle_timeout(expiry);
        assert_eq!(producer.add(cluster, &[0]), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
        assert_ne!(producer.init(cluster, TIMEOUT_MS).unwrap().identity.id, producer.identity.id);
    });
}

#[test]
fn a_new_coordinator_finishes_the_markers() {
    under_both(Config::new().with_load_delay(50 * MS), |cluster, producer| {
        let node = cluster.transaction_coordinator_node(ID).unwrap();
        (0..2).for_each(|partition| write(cluster, producer, partition, "a"));
        producer.end(cluster, true).unwrap();
        cluster.stop_node(MS, node).unwrap();
        assert_eq!(producer.end(cluster, true), Err(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS));
        assert_eq!(committed(cluster, 1), "");
        finish(cluster);
        assert_eq!((state(cluster), &*committed(cluster, 1)), (CompleteCommit, "a"));
        // The first partition had its marker already, and got another.
        assert_eq!([0, 1].map(|it| cluster.log("t", it).unwrap().end()), [3, 2]);
    });
}

#[test]
fn the_last_epoch_is_followed_by_a_new_producer_id() {
    under_both(Config::new(), |cluster, first| {
        cluster.set_producer_epoch(START, ID, i16::MAX - 2).unwrap();
        let last = start(cluster, first.versions.are_new()).unwrap();
        write(cluster, last, 0, "a");
        let mut next = last.end(cluster, true).unwrap();
        finish(cluster);
        assert_eq!(last.end(cluster, true), Ok(next));
        if !last.versions.are_new() {
            next = last.init(cluster, TIMEOUT_MS).unwrap();
        }
        assert_eq!((next.identity.id, next.identity.epoch), (first.identity.id + 1, 0));
        assert_eq!(last.init(cluster, TIMEOUT_MS), Ok(next));
        assert_eq!(committed(cluster, 0), "a");
    });
}

#[test]
fn the_next_transactions_first_batch_waits_for_the_markers_but_not_for_long() {
    for (delay, expected) in [(10, Ok(())), (60, Err(ErrorCode::CONCURRENT_TRANSACTIONS))] {
        let cluster = &mut cluster(Config::new().with_marker_delay(delay * MS));
        let first = start(cluster, true).unwrap();
        write(cluster, first, 0, "a");
        let second = first.end(cluster, true).unwrap();
        assert_eq!(second.produce(cluster, 0, 0, "b").map(drop), expected);
        assert_eq!(cluster.request_count(ApiKey::PRODUCE), 2);
        match expected {
            Ok(()) => assert_eq!(cluster.transaction(ID).unwrap().started, Some(2 * delay * MS)),
            Err(_) => assert_eq!(cluster.poll_timeout(), Some(2 * delay * MS)),
        }
    }
}

#[test]
fn a_late_copy_of_a_batch_blocks_the_next_transaction_in_the_same_epoch() {
    let cluster = &mut cluster(Config::new());
    let producer = start(cluster, false).unwrap();
    write(cluster, producer, 0, "a");
    producer.end(cluster, true).unwrap();
    finish(cluster);
    assert_eq!(producer.produce(cluster, 0, 0, "a"), Err(ErrorCode::TRANSACTION_ABORTABLE));
    producer.add(cluster, &[0]).unwrap();
    assert_eq!(producer.produce(cluster, 0, 1, "b"), Err(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER));
}

#[test]
fn a_coordinator_that_moves_forgets_the_previous_epoch() {
    under_both(Config::new(), |cluster, first| {
        let second = first.init(cluster, TIMEOUT_MS).unwrap();
        assert_eq!(first.init(cluster, TIMEOUT_MS).unwrap().identity, second.identity);
        cluster.move_transaction_coordinator(START, ID, 2).unwrap();
        assert_eq!(first.init(cluster, TIMEOUT_MS).unwrap_err(), ErrorCode::PRODUCER_FENCED);
    });
}

#[test]
fn the_offsets_topic_is_compacted_around_an_open_transaction() {
    under_both(Config::new(), |cluster, mut producer| {
        for (offset, commits) in [(1, true), (2, false)] {
            send_offset(cluster, producer, offset);
            producer = producer.end(cluster, commits).unwrap();
            finish(cluster);
        }
        send_offset(cluster, producer, 3);
        // Each commit of this group, which shares the partition, takes 30 kB.
        let shard = |group: &str| cluster.coordinator(GROUP).unwrap().partition_of(group);
        let other = ["a", "b", "c", "d"].map(|end| "x".repeat(30_000) + end);
        let other = other.into_iter().find(|it| shard(it) == shard(GROUP)).unwrap();
        let shard = shard(GROUP);
        (0..150).for_each(|offset| cluster.set_committed(START, &other, "t", 0, offset).unwrap());
        assert!(cluster.log("__consumer_offsets", shard).unwrap().start() > 0);

        cluster.move_coordinator(START, GROUP, 1).unwrap();
        assert_eq!(producer.committed(cluster, false), Ok(1));
        assert_eq!(producer.committed(cluster, true), Err(ErrorCode::UNSTABLE_OFFSET_COMMIT));
        producer.end(cluster, true).unwrap();
        finish(cluster);
        assert_eq!(producer.committed(cluster, true), Ok(3));
    });
}

#[test]
fn transactional_ids_and_their_partitions_are_limited_but_markers_are_not() {
    let limits = [("sim.max.transactions.bytes", "1000"), ("sim.max.log.bytes", "1500")];
    let cluster = &mut cluster_with(&limits);
    cluster.grow_topic(START, "t", 2).unwrap();
    let producer = start(cluster, false).unwrap();
    let another = Producer { transactional_id: "another", ..producer };
    assert_eq!(another.init(cluster, TIMEOUT_MS).unwrap_err(), ErrorCode::POLICY_VIOLATION);
    write(cluster, producer, 0, "a");
    assert_eq!(producer.add(cluster, &[0]), Ok(()));
    assert_eq!(producer.add(cluster, &[1]), Err(ErrorCode::POLICY_VIOLATION));
    assert_eq!(producer.produce(cluster, 0, 1, "b"), Err(ErrorCode::POLICY_VIOLATION));
    producer.end(cluster, true).unwrap();
    finish(cluster);
    assert_eq!((&*committed(cluster, 0), producer.add(cluster, &[1])), ("a", Ok(())));
}

#[test]
fn a_transaction_ends_though_its_topic_was_deleted() {
    under_both(Config::new(), |cluster, producer| {
        write(cluster, producer, 0, "a");
        cluster.delete_topic(START, "t").unwrap();
        producer.end(cluster, true).unwrap();
        finish(cluster);
        assert_eq!(state(cluster), CompleteCommit);
    });
}

#[test]
fn each_request_to_a_coordinator_can_be_given_a_bad_answer() {
    type Send = fn(Producer, &mut Cluster) -> Result<(), ErrorCode>;
    let requests: [(ApiKey, Send); 5] = [
        (ApiKey::INIT_PRODUCER_ID, |it, via| it.init(via, TIMEOUT_MS).map(drop)),
        (ApiKey::ADD_PARTITIONS_TO_TXN, |it, via| it.add(via, &[0])),
        (ApiKey::ADD_OFFSETS_TO_TXN, |it, via| it.add_offsets(via)),
        (ApiKey::TXN_OFFSET_COMMIT, |it, via| it.commit_offset(via, NO_MEMBER, 0, 1)),
        (ApiKey::END_TXN, |it, via| it.end(via, false).map(drop)),
    ];
    under_both(Config::new(), |cluster, producer| {
        let code = ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED;
        for (api, send) in requests {
            cluster.set_bad_answer(api, Some(BadAnswer::Error(code)));
            assert_eq!((send(producer, cluster), state(cluster)), (Err(code), Empty));
        }
    });
}

#[test]
fn random_requests_and_faults_agree_with_the_model() {
    for seed in 0..200 {
        raw_transactions::run(seed).unwrap_or_else(|violation| panic!("seed {seed}: {violation}"));
    }
}
