//! The machine's transactions when requests fail, under both protocols.

use std::time::Duration;

use kafka_producer::transaction::{Offset, Reason, Remedy, TransactionError};
use kafka_producer::{Cause, Config, Heap, Machine, Producer, Storage};
use kafka_sim::simulator::visible::{check_nothing_is_open, committed_records};
use kafka_wire::{ApiKey, ErrorCode};

use crate::rig::transactions::Protocol;
use crate::rig::{Fault, Rig, config, ms};

pub const TOPICS: [(&str, i32); 4] = [("t", 1), ("u", 1), ("v", 1), ("in", 2)];

pub fn transactional() -> Config<'static> {
    config().with_transactional_id("id")
}

pub fn rig_on<S: Storage>(protocol: Protocol, config: Config<'_>) -> Rig<S> {
    let brokers = kafka_sim::Config::new().with_nodes(2).with_topics(&TOPICS);
    Rig::on(brokers.with_properties(protocol.properties()), config, 1)
}

/// A rig under each protocol, whose open transaction has been given the record 0.
pub fn rigs(config: Config<'_>) -> [Rig; 2] {
    Protocol::BOTH.map(|protocol| {
        let mut rig = rig_on::<Heap>(protocol, config);
        rig.begin().unwrap();
        rig.send(1, 1);
        rig
    })
}

/// The numbers of the committed records in a topic, once the markers are written.
pub fn visible<S: Storage>(rig: &mut Rig<S>, topic: &str) -> Vec<usize> {
    rig.run_for(ms(100));
    committed_records(&rig.cluster, topic)[0].iter().map(|it| it.1.parse().unwrap()).collect()
}

pub fn verdict(result: Result<(), TransactionError>) -> (Remedy, Reason, bool) {
    let error = result.unwrap_err();
    (error.remedy, error.reason, error.may_be_committed)
}

pub fn commit_one<S: Storage>(rig: &mut Rig<S>) {
    rig.begin().unwrap();
    rig.send(1, 1);
    rig.commit().unwrap();
}

fn epoch(rig: &Rig) -> i16 {
    rig.cluster.transaction("id").unwrap().producer_epoch
}

fn inits(rig: &Rig, instance: usize) -> usize {
    rig.asked
        .iter()
        .filter(|it| (it.instance, it.api) == (instance, ApiKey::INIT_PRODUCER_ID))
        .count()
}

#[test]
fn p15_a_failed_record_fails_the_commit_and_the_epoch_rises_only_after_the_abort() {
    let gap = ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER;
    for fault in [Fault::Hang, Fault::Refuse(gap)] {
        for mut rig in rigs(transactional().with_delivery_timeout(ms(1000))) {
            rig.finish();
            rig.faults.push_back(fault);
            rig.send(1, 1);
            let (Remedy::Abort, Reason::Record(failure), false) = verdict(rig.commit()) else {
                panic!("{fault:?} does not fail the commit")
            };
            match fault {
                Fault::Hang => assert!(matches!(failure.cause(), Cause::TimedOut(_))),
                _ => assert_eq!(failure.cause(), Cause::Refused(gap)),
            }
            rig.run_for(ms(40_000));
            assert_eq!((epoch(&rig), rig.cluster.request_count(ApiKey::END_TXN)), (0, 0));

            rig.abort().unwrap();
            commit_one(&mut rig);
            assert_eq!(rig.sent.last().unwrap().numbers(), (1, 0, 1));
            assert_eq!(visible(&mut rig, "t"), [2]);
        }
    }
}

#[test]
fn p16_a_late_copy_of_end_txn_does_not_end_the_next_transaction() {
    for mut rig in rigs(transactional()) {
        rig.coordinator_faults.push((ApiKey::END_TXN, Fault::Straggle(ms(5000))));
        rig.commit().unwrap();
        rig.begin().unwrap();
        rig.send(1, 1);
        rig.finish();
        assert_eq!(rig.cluster.request_count(ApiKey::END_TXN), 1);
        rig.await_stragglers();
        assert_eq!(rig.cluster.request_count(ApiKey::END_TXN), 2);
        rig.abort().unwrap();
        assert_eq!(visible(&mut rig, "t"), [0]);
    }
}

#[test]
fn p17_a_commit_whose_reply_is_lost_is_repeated_with_no_second_marker() {
    for fault in [Fault::LoseReply, Fault::WriteThen(ErrorCode::UNKNOWN_SERVER_ERROR)] {
        for mut rig in rigs(transactional()) {
            rig.coordinator_faults.push((ApiKey::END_TXN, fault));
            rig.commit().unwrap();
            assert_eq!(visible(&mut rig, "t"), [0]);
            assert_eq!(rig.cluster.log("t", 0).unwrap().end(), 2);
            commit_one(&mut rig);
            assert_eq!(rig.sent.last().unwrap().numbers(), (1, 0, 1));
        }
    }
}

#[test]
fn p17_a_commit_in_doubt_says_so_until_it_is_settled() {
    for (fault, seen) in [(Fault::LoseReply, &[0][..]), (Fault::LoseRequest, &[])] {
        for mut rig in rigs(transactional()) {
            rig.coordinator_faults.extend([fault, Fault::Hang].map(|it| (ApiKey::END_TXN, it)));
            let (remedy, _, is_in_doubt) =
                verdict(rig.call(ms(5000), Producer::commit_transaction));
            assert_eq!((remedy, is_in_doubt), (Remedy::Retry, true));
            assert!(matches!(verdict(rig.abort()), (Remedy::Stop, Reason::Misuse(_), true)));

            rig.producer.close(rig.now, ms(1000));
            let error = rig.commit().unwrap_err();
            assert_eq!(verdict(Err(error)), (Remedy::Stop, Reason::Closed, true));
            assert!(error.to_string().starts_with("it is unknown whether"), "{error}");
            assert_eq!(visible(&mut rig, "t"), seen);
        }
    }
}

#[test]
fn p18_a_successor_waits_for_the_abort_and_its_predecessor_gives_up() {
    for mut rig in rigs(transactional()) {
        rig.finish();
        rig.start_successor(transactional());
        rig.begin().unwrap();
        assert!(inits(&rig, 1) > 1, "the coordinator was busy at first");
        rig.send(1, 1);
        rig.finish();

        rig.swap();
        for result in [rig.commit(), rig.abort(), rig.begin()] {
            assert_eq!(verdict(result), (Remedy::Stop, Reason::Fenced, false));
        }
        rig.run_for(ms(10_000));
        assert_eq!(inits(&rig, 0), 1);

        rig.swap();
        rig.commit().unwrap();
        assert_eq!(visible(&mut rig, "t"), [1]);
    }
}

#[test]
fn p19_the_feature_chooses_the_protocol_though_the_new_versions_are_on_offer() {
    use ApiKey as Key;
    let old = [
        (Key::ADD_PARTITIONS_TO_TXN, 3),
        (Key::ADD_OFFSETS_TO_TXN, 4),
        (Key::TXN_OFFSET_COMMIT, 4),
        (Key::END_TXN, 4),
    ];
    let new = [(Key::TXN_OFFSET_COMMIT, 5), (Key::END_TXN, 5)];
    for (mut rig, expected) in rigs(transactional()).into_iter().zip([&old[..], &new]) {
        rig.send_offsets("g", &[Offset::new("in", 0, 7)]).unwrap();
        rig.commit().unwrap();
        assert_eq!(Vec::from_iter(rig.asked[1..].iter().map(|it| (it.api, it.version))), expected);
        assert_eq!(visible(&mut rig, "t"), [0]);
    }
}

#[test]
fn p22_a_transaction_with_only_offsets_commits_them() {
    for protocol in Protocol::BOTH {
        let mut rig = rig_on::<Heap>(protocol, transactional());
        for (next, commits) in [(5, true), (9, false)] {
            rig.begin().unwrap();
            rig.send_offsets("g", &[Offset::new("in", 1, next)]).unwrap();
            rig.run_for(ms(100));
            if commits { rig.commit() } else { rig.abort() }.unwrap();
            rig.run_for(ms(100));
            assert_eq!(rig.cluster.committed("g", "in", 1), Some(5));
            check_nothing_is_open(&rig.cluster, &[]);
        }
    }
}

#[test]
fn p22_a_write_after_the_timeout_is_refused_and_readers_move_on() {
    let config = transactional().with_transaction_timeout(ms(2000));
    for (mut rig, protocol) in rigs(config).into_iter().zip(Protocol::BOTH) {
        rig.run_for(ms(5000));
        check_nothing_is_open(&rig.cluster, &["t"]);
        rig.send(1, 1);
        assert_eq!(verdict(rig.commit()), (Remedy::Abort, Reason::TimedOut, false));
        assert_eq!(rig.cluster.log("t", 0).unwrap().end(), 2, "a record and a marker");
        if protocol == Protocol::Kip890 {
            rig.abort().unwrap();
        } else {
            assert_eq!(verdict(rig.abort()), (Remedy::StartAfresh, Reason::TimedOut, false));
            rig.start_successor(config);
        }
        commit_one(&mut rig);
        assert_eq!(visible(&mut rig, "t"), [2]);
    }
}

#[test]
fn a_commit_may_be_stored_though_the_coordinator_says_that_it_is_loading() {
    for mut rig in rigs(transactional()) {
        let loading = Fault::WriteThen(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS);
        rig.coordinator_faults.push((ApiKey::END_TXN, loading));
        rig.finish();
        assert!(rig.call(ms(20), Producer::commit_transaction).is_err());
        rig.kill();
        assert_eq!(verdict(rig.commit()), (Remedy::Stop, Reason::Closed, true));
        assert_eq!(visible(&mut rig, "t"), [0]);
    }
}

#[test]
fn a_late_copy_of_offsets_cannot_replace_newer_ones() {
    for mut rig in rigs(transactional()) {
        rig.coordinator_faults.push((ApiKey::TXN_OFFSET_COMMIT, Fault::Straggle(ms(5000))));
        rig.send_offsets("g", &[Offset::new("in", 0, 5)]).unwrap();
        let newer = [Offset::new("in", 0, 9)];
        let refused = verdict(rig.send_offsets("g", &newer));
        assert_eq!(refused, (Remedy::Abort, Reason::OffsetsInDoubt, false));
        assert!(refused.1.is_passing());

        rig.abort().unwrap();
        rig.begin().unwrap();
        rig.send_offsets("g", &newer).unwrap();
        rig.await_stragglers();
        rig.commit().unwrap();
        rig.run_for(ms(100));
        assert_eq!(rig.cluster.committed("g", "in", 0), Some(9));
    }
}

#[test]
fn a_new_epoch_that_is_lost_as_the_coordinator_moves_is_not_blamed_on_a_successor() {
    for fault in [Fault::LoseReply, Fault::WriteThen(ErrorCode::COORDINATOR_LOAD_IN_PROGRESS)] {
        let [mut rig, _] = rigs(transactional());
        rig.finish();
        rig.coordinator_faults.extend([(ApiKey::INIT_PRODUCER_ID, fault); 2]);
        rig.abort().unwrap();
        rig.run_until(rig.now + ms(1000), |rig| epoch(rig) == 1);
        let other = 1 - rig.cluster.transaction_coordinator_node("id").unwrap();
        rig.cluster.move_transaction_coordinator(rig.now, "id", other).unwrap();
        assert_eq!(rig.begin().unwrap_err().remedy, Remedy::StartAfresh);
    }
}

#[test]
fn an_abort_that_no_broker_hears_of_asks_for_no_epoch() {
    let [mut rig, _] = rigs(transactional().with_metadata_max_idle(ms(5000)));
    rig.commit().unwrap();
    // The topic is now idle, and can be forgotten only under a new epoch.
    rig.run_for(ms(11_000));
    rig.start_successor(transactional());
    rig.begin().unwrap();
    rig.send(1, 1);
    rig.finish();

    rig.swap();
    rig.begin().unwrap();
    rig.send(1, 1);
    rig.abort().unwrap();
    rig.run_for(ms(1000));
    rig.swap();
    rig.commit().unwrap();
    assert_eq!(visible(&mut rig, "t"), [0, 1]);
}

#[test]
fn a_close_with_no_time_limit_ends_though_the_coordinator_is_gone() {
    for commits in [false, true] {
        for mut rig in rigs(transactional()) {
            rig.finish();
            (0..2).for_each(|node| rig.cluster.stop_node(rig.now, node).unwrap());
            assert!(!commits || rig.call(ms(1000), Producer::commit_transaction).is_err());
            rig.producer.close(rig.now, Duration::MAX);
            rig.run_for(ms(180_001));
            assert!(rig.producer.is_stopped());
            assert_eq!(verdict(rig.producer.check_transaction(rig.now)).1, Reason::Closed);
        }
    }
}
