use std::time::Duration;

use kafka_sim::TransactionState::*;
use kafka_sim::{Cluster, Config};
use kafka_wire::ErrorCode;
use kafka_wire::messages::ApiVersionsRequest;

use crate::client::{START, call, cluster};
use crate::transactional::*;

const MS: Duration = Duration::from_millis(1);
const NO_MEMBER: (&str, i32) = ("", -1);

/// Plays a story under each protocol, with two partitions of `t` and a producer that has started.
fn under_both(config: Config<'_>, story: impl Fn(&mut Cluster, Producer)) {
    for is_new in [false, true] {
        let mut cluster = cluster(config.with_transaction_version(if is_new { 2 } else { 0 }));
        cluster.grow_topic(START, "t", 2).unwrap();
        let producer = Producer::start(&mut cluster, is_new).unwrap();
        story(&mut cluster, producer);
    }
}

#[test]
fn the_protocol_is_announced_as_a_finalized_feature() {
    under_both(Config::new(), |cluster, producer| {
        let request = ApiVersionsRequest::new().with_client_software_name("a");
        let reply = call(cluster, 0, &request.with_client_software_version("1"), 3);
        let features = reply.finalized_features().iter();
        let features = Vec::from_iter(features.map(|it| (it.name(), it.max_version_level())));
        assert_eq!(features, Vec::from_iter(producer.is_new.then_some(("transaction.version", 2))));
    });
    let refusal = Cluster::new(Config::new().with_transaction_version(3), 1).unwrap_err();
    assert_eq!(refusal.to_string(), "`transaction.version` must be 0, 1 or 2");
}

#[test]
fn markers_arrive_one_at_a_time_after_the_reply() {
    under_both(Config::new(), |cluster, producer| {
        producer.write(cluster, 0, 0, "a");
        producer.write(cluster, 1, 0, "b");
        let next = producer.end(cluster, true).unwrap();
        assert_eq!(next.epoch, producer.is_new.into());
        for (time, expected) in [(START, ["", ""]), (MS, ["a", ""]), (2 * MS, ["a", "b"])] {
            cluster.handle_timeout(time);
            assert_eq!([committed(cluster, 0), committed(cluster, 1)], expected);
            assert_eq!(next.add(cluster, 0), Err(ErrorCode::CONCURRENT_TRANSACTIONS));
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
            producer.send_offset(cluster, NO_MEMBER, offset).unwrap();
            cluster.move_coordinator(START, GROUP, 1).unwrap();
            producer = producer.end(cluster, commits).unwrap();
            assert_eq!(stable_offset(cluster), Err(ErrorCode::UNSTABLE_OFFSET_COMMIT));
            finish(cluster);
            assert_eq!(stable_offset(cluster), Ok(expected));
            cluster.move_coordinator(START, GROUP, 2).unwrap();
            assert_eq!(stable_offset(cluster), Ok(expected));
        }
        assert_eq!(
            producer.send_offset(cluster, ("gone", 3), 8),
            Err(ErrorCode::UNKNOWN_MEMBER_ID)
        );
    });
}

#[test]
fn a_successor_aborts_the_open_transaction_and_fences_its_producer() {
    under_both(Config::new(), |cluster, old| {
        old.write(cluster, 0, 0, "a");
        assert_eq!(Producer::start(cluster, old.is_new), Err(ErrorCode::CONCURRENT_TRANSACTIONS));
        finish(cluster);
        let new = Producer::start(cluster, old.is_new).unwrap();
        assert_eq!((new.id, new.epoch), (old.id, 2));
        assert_eq!(old.produce(cluster, 0, 1, "b"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        assert_eq!(old.produce(cluster, 1, 0, "b"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        assert_eq!(old.end(cluster, true), Err(ErrorCode::PRODUCER_FENCED));
        assert_eq!(old.init(cluster), Err(ErrorCode::PRODUCER_FENCED));
        new.write(cluster, 0, 0, "c");
        let new = new.end(cluster, true).unwrap();
        finish(cluster);
        assert_eq!(committed(cluster, 0), "c");

        // As in Kafka, the fenced producer can still abort its successor's transaction.
        new.write(cluster, 1, 0, "d");
        assert_eq!(old.init(cluster), Err(ErrorCode::CONCURRENT_TRANSACTIONS));
        assert_eq!(state(cluster), PrepareAbort);
    });
}

#[test]
fn a_late_end_ends_the_next_transaction_only_in_the_old_protocol() {
    under_both(Config::new(), |cluster, first| {
        first.write(cluster, 0, 0, "a");
        let second = first.end(cluster, true).unwrap();
        finish(cluster);
        second.write(cluster, 1, 0, "b");
        let late = first.end(cluster, true).map(drop);
        let expected = match first.is_new {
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
        producer.write(cluster, 0, 0, "a");
        cluster.append(MS, "t", 0, ["plain"]).unwrap();
        assert_eq!(committed(cluster, 0), "");
        let ended = finish(cluster);
        assert_eq!(ended, TIMEOUT + Duration::from_secs(10) + 2 * MS);
        assert_eq!((state(cluster), &*committed(cluster, 0)), (CompleteAbort, "plain"));
        assert_eq!(producer.produce(cluster, 0, 1, "b"), Err(ErrorCode::INVALID_PRODUCER_EPOCH));
        let expected = match producer.is_new {
            true => ErrorCode::INVALID_TXN_STATE,
            false => ErrorCode::PRODUCER_FENCED,
        };
        assert_eq!(producer.end(cluster, true), Err(expected));

        let expiry = ended + Duration::from_hours(7 * 24);
        cluster.handle_timeout(expiry - MS);
        assert!(cluster.transaction(ID).is_some());
        cluster.handle_timeout(expiry);
        assert_eq!(producer.add(cluster, 0), Err(ErrorCode::INVALID_PRODUCER_ID_MAPPING));
        assert_ne!(producer.init(cluster).unwrap().id, producer.id);
    });
}

#[test]
fn a_new_coordinator_finishes_the_markers() {
    under_both(Config::new().with_load_delay(50 * MS), |cluster, producer| {
        let node = cluster.transaction_coordinator_node(ID).unwrap();
        (0..2).for_each(|partition| producer.write(cluster, partition, 0, "a"));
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
        let last = Producer::start(cluster, first.is_new).unwrap();
        last.write(cluster, 0, 0, "a");
        let mut next = last.end(cluster, true).unwrap();
        finish(cluster);
        assert_eq!(last.end(cluster, true), Ok(next));
        if !last.is_new {
            next = last.init(cluster).unwrap();
        }
        assert_eq!((next.id, next.epoch), (first.id + 1, 0));
        assert_eq!(last.init(cluster), Ok(next));
        assert_eq!(committed(cluster, 0), "a");
    });
}

#[test]
fn the_next_transactions_first_batch_waits_for_the_markers_but_not_for_long() {
    for (delay, expected) in [(10, Ok(())), (60, Err(ErrorCode::CONCURRENT_TRANSACTIONS))] {
        let cluster = &mut cluster(Config::new().with_marker_delay(delay * MS));
        let first = Producer::start(cluster, true).unwrap();
        first.write(cluster, 0, 0, "a");
        let second = first.end(cluster, true).unwrap();
        let connection = second.send(cluster, 0, 0, "b");
        let mut now = START;
        while cluster.is_waiting(connection) {
            now = cluster.poll_timeout().unwrap();
            cluster.handle_timeout(now);
        }
        assert_eq!(now, (2 * delay).min(100) * MS);
        assert_eq!(second.sent(cluster, connection), Some(expected));
        assert_eq!(cluster.request_count(kafka_wire::ApiKey::PRODUCE), 2);
    }
}
