//! Order and outcomes through refusals, lost replies and new epochs.

use kafka_producer::{Acks, Cause, Config, Failure, Heap, Obstacle, Record};
use kafka_wire::{ApiKey, ErrorCode};

use crate::rig::{Fault, Rig, config, ms};

/// Each record is a batch.
fn single() -> Config<'static> {
    config().with_batch_size(0)
}

/// A producer whose first batch has landed.
fn warm(config: Config<'_>) -> Rig {
    let mut rig = Rig::new(config);
    rig.send(1, 1);
    rig.finish();
    rig.sent.clear();
    rig
}

fn numbers(rig: &Rig) -> Vec<(i16, i32, u32)> {
    rig.sent.iter().map(|it| it.numbers()).collect()
}

#[test]
fn p01_the_first_batch_is_not_overtaken() {
    let mut rig = Rig::new(single());
    rig.faults.push_back(Fault::Refuse(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    rig.send(2, 1);
    rig.assert_all_written();
    assert_eq!(numbers(&rig), [(0, 0, 1), (0, 0, 1), (0, 1, 1)]);
}

#[test]
fn five_requests_are_in_flight_once_a_batch_has_landed_and_one_after_a_long_rest() {
    let mut rig = warm(single());
    rig.send(20, 1);
    rig.assert_all_written();
    assert_eq!(rig.most_in_flight, 5);

    rig.run_for(ms(60_000));
    rig.sent.clear();
    rig.send(2, 1);
    rig.assert_all_written();
    assert!(rig.sent[1].at > rig.sent[0].at, "its leader may have forgotten the producer");
}

#[test]
fn p02_batches_behind_an_error_are_sent_again_unchanged() {
    let mut rig = warm(single());
    rig.faults.push_back(Fault::Refuse(ErrorCode::NOT_ENOUGH_REPLICAS));
    rig.send(5, 1);
    rig.assert_all_written();
    let once = (1..=5).map(|sequence| (0, sequence, 1));
    assert_eq!(numbers(&rig), Vec::from_iter(once.clone().chain(once)));
}

#[test]
fn p03_a_retry_holds_the_same_records_and_reports_the_first_offsets() {
    let mut rig = warm(config());
    rig.faults.push_back(Fault::LoseReply);
    rig.send(3, 1);
    rig.run_for(ms(10));
    rig.send(2, 1);
    rig.assert_all_written();
    assert_eq!(numbers(&rig), [(0, 1, 3), (0, 1, 3), (0, 4, 2)]);
}

#[test]
fn p04_a_batch_that_is_given_up_but_written_is_unknown_and_its_numbers_are_not_used_again() {
    let mut rig = warm(single().with_delivery_timeout(ms(2000)));
    rig.faults.push_back(Fault::WriteThen(ErrorCode::REQUEST_TIMED_OUT));
    rig.faults.extend([Fault::Refuse(ErrorCode::NOT_LEADER_OR_FOLLOWER); 100]);
    rig.send(1, 1);
    rig.finish();
    let cause = Cause::TimedOut(Obstacle::Answer(ErrorCode::NOT_LEADER_OR_FOLLOWER));
    assert_eq!(rig.outcomes()[1], Err(Failure::Unknown(cause)));

    rig.faults.clear();
    rig.send(1, 1);
    rig.finish();
    rig.check_log(&["t"]);
    assert_eq!(
        (rig.outcomes()[2].unwrap().offset, numbers(&rig).pop()),
        (Some(2), Some((1, 0, 1)))
    );
}

#[test]
fn a_refusal_after_a_lost_reply_does_not_say_that_nothing_was_written() {
    let mut rig = warm(single());
    let code = ErrorCode::TOPIC_AUTHORIZATION_FAILED;
    rig.faults.extend([Fault::LoseReply, Fault::Refuse(code)]);
    rig.send(1, 1);
    rig.finish();
    assert_eq!(rig.outcomes()[1], Err(Failure::Unknown(Cause::Refused(code))));
}

#[test]
fn a_refused_batch_fails_alone_and_those_behind_it_take_its_numbers() {
    let mut rig = warm(single());
    rig.faults.push_back(Fault::Refuse(ErrorCode::INVALID_RECORD));
    rig.send(3, 1);
    rig.finish();
    rig.check_log(&["t"]);
    let offsets = rig.outcomes().into_iter().map(|it| it.map(|written| written.offset.unwrap()));
    let refused = Err(Failure::NotWritten(Cause::Refused(ErrorCode::INVALID_RECORD)));
    assert_eq!(Vec::from_iter(offsets), [Ok(0), refused, Ok(1), Ok(2)]);
}

#[test]
fn p06_an_idle_partition_starts_at_zero_in_the_new_epoch_and_the_last_epoch_brings_a_new_id() {
    for (first_epoch, next_epoch, has_same_id) in [(0, 1, true), (i16::MAX, 0, false)] {
        let brokers = kafka_sim::Config::new().with_topics(&[("t", 2)]);
        let mut rig = Rig::<Heap>::on(brokers, single(), 1);
        rig.identities.push_back(Ok(first_epoch));
        let lost = Fault::Refuse(ErrorCode::UNKNOWN_PRODUCER_ID);
        rig.faults.extend([Fault::None, Fault::None, lost]);
        for partition in [0, 1, 0, 1] {
            let value = rig.value(1);
            rig.send_record(&Record::new("t", &value).with_partition(partition), &value).unwrap();
            rig.assert_all_written();
        }
        assert_eq!(numbers(&rig)[3..], [(next_epoch, 0, 1); 2]);
        assert_eq!(rig.sent[4].header.producer_id() == 1000, has_same_id);
    }
}

#[test]
fn p07_a_batch_that_expires_on_the_socket_keeps_its_bytes() {
    let brokers = kafka_sim::Config::new().with_topics(&[("t", 1), ("other", 1)]);
    let config = config().with_delivery_timeout(ms(1000)).with_buffer_memory(5000);
    let mut rig = Rig::<Heap>::on(brokers, config, 1);
    rig.producer.partition_count(rig.now, "other").unwrap_err();
    rig.send(1, 4000);
    rig.finish();
    rig.latency.insert(0, ms(1500));
    rig.send(1, 4000);
    rig.finish();
    assert_eq!(rig.outcomes()[1], Err(Failure::Unknown(Cause::TimedOut(Obstacle::NoReply))));

    // There is memory for one such batch only, so this takes the buffer of the last.
    let value = rig.value(4000);
    rig.try_send(&Record::new("other", &value), &value).unwrap();
    rig.run_for(ms(5000));
    rig.check_log(&["t", "other"]);
    assert_eq!(["t", "other"].map(|topic| rig.cluster.log(topic, 0).unwrap().end()), [2, 1]);
}

#[test]
fn p09_a_success_without_an_offset_gives_none() {
    let mut rig = Rig::new(config());
    rig.faults.push_back(Fault::NoOffset);
    rig.send(3, 1);
    rig.assert_all_written();
    assert!(rig.outcomes().iter().all(|outcome| outcome.unwrap().offset.is_none()));
}

#[test]
fn p10_with_no_acks_neither_silence_nor_a_reply_stalls_and_a_lost_record_is_not_called_written() {
    let mut rig = Rig::new(single().with_acks(Acks::None));
    rig.faults.extend([Fault::None, Fault::AnswerAnyway, Fault::AnswerAnyway]);
    rig.send(20, 3000);
    rig.assert_all_written();
    assert_eq!(rig.cluster.request_count(ApiKey::INIT_PRODUCER_ID), 0);

    rig.faults.push_back(Fault::LoseRequest);
    rig.send(1, 1);
    rig.finish();
    assert_eq!(rig.outcomes()[20], Err(Failure::Unknown(Cause::OutOfRetries(Obstacle::NoReply))));
}

#[test]
fn p14_a_refused_producer_id_names_the_permission_and_is_asked_for_again() {
    let mut rig = Rig::new(config());
    rig.identities.push_back(Err(ErrorCode::CLUSTER_AUTHORIZATION_FAILED));
    rig.send(1, 1);
    rig.finish();
    let failure = rig.outcomes()[0].unwrap_err();
    assert!(
        matches!(failure, Failure::NotWritten(_))
            && failure.to_string().contains("IdempotentWrite")
    );
    rig.send(1, 1);
    rig.finish();
    assert_eq!(rig.outcomes()[1].unwrap().offset, Some(0));
}

#[test]
fn without_idempotence_a_retry_does_not_overtake() {
    let mut rig = warm(single().with_idempotence(false));
    rig.faults.push_back(Fault::Refuse(ErrorCode::NOT_ENOUGH_REPLICAS));
    rig.send(5, 1);
    rig.assert_all_written();
    assert!(rig.sent.iter().all(|it| it.header.producer_id() == -1));
}

#[test]
fn retries_end_where_the_setting_says() {
    let mut rig = warm(single().with_retries(2));
    let code = ErrorCode::NOT_ENOUGH_REPLICAS;
    rig.faults.extend([Fault::Refuse(code); 9]);
    rig.send(1, 1);
    rig.finish();
    assert_eq!(
        rig.outcomes()[1],
        Err(Failure::NotWritten(Cause::OutOfRetries(Obstacle::Answer(code))))
    );
    assert_eq!(rig.sent.len(), 3);
}

#[test]
fn a_broker_that_throttles_is_sent_nothing_meanwhile() {
    let mut rig = warm(single());
    rig.faults.push_back(Fault::Throttle(700));
    for _ in 0..2 {
        rig.send(1, 1);
        rig.assert_all_written();
    }
    assert_eq!(rig.sent[1].at - rig.sent[0].at, ms(701));
}

#[test]
fn a_topic_that_was_forgotten_comes_back_under_a_new_epoch() {
    let mut rig = warm(single());
    rig.run_for(ms(700_000));
    rig.send(1, 1);
    rig.assert_all_written();
    assert_eq!(numbers(&rig), [(1, 0, 1)]);
}

#[test]
fn a_broker_without_idempotence_is_named_with_the_way_out() {
    let brokers = kafka_sim::Config::new().with_topics(&[("t", 1)]);
    let mut rig =
        Rig::<Heap>::on(brokers.with_max_versions(&[(ApiKey::INIT_PRODUCER_ID, -1)]), config(), 1);
    rig.send(1, 1);
    rig.finish();
    assert_eq!(rig.outcomes(), [Err(Failure::NotWritten(Cause::NoIdempotence))]);
    assert!(Cause::NoIdempotence.to_string().contains("enable.idempotence=false"));
}

#[test]
fn numbers_are_not_used_again_once_a_leader_that_forgot_us_has_taken_later_ones() {
    let mut rig = Rig::new(single());
    rig.send(1, 1);
    rig.finish();
    rig.cluster.delete_topic(rig.now, "t").unwrap();
    rig.cluster.create_topic(rig.now, "t", 1).unwrap();
    let [busy, invalid] = [ErrorCode::NOT_ENOUGH_REPLICAS, ErrorCode::INVALID_RECORD];
    rig.faults.extend([Fault::Refuse(busy), Fault::None, Fault::Refuse(invalid)]);
    for _ in 0..2 {
        rig.send(2, 1);
        rig.finish();
    }
    rig.accepted.remove(0);
    assert!(rig.outcomes().iter().map(Result::is_ok).eq([false, true, true, true]));
    rig.check_log(&["t"]);
}
