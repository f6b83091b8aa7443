//! Records, batches and buffers that are too large, and the end of the producer.

use kafka_producer::{Cause, Compression, Failure, Fixed, Machine, Obstacle, Record, SendError};
use kafka_wire::ErrorCode;

use crate::rig::{Fault, Rig, config, ms};

#[test]
fn a_record_that_is_too_large_is_refused_alone_with_its_size_and_the_setting() {
    for (config, words) in [
        (config().with_max_request_size(2000), "up to 5097 bytes, and max.request.size is 2000"),
        (config().with_buffer_memory(3000), "up to 5097 bytes, and buffer.memory is 3000"),
    ] {
        let mut rig = Rig::new(config);
        rig.send(1, 10);
        let error = rig.try_send(&Record::new("t", &[0; 5000]), "").unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        rig.send(1, 10);
        rig.assert_all_written();
    }
}

#[test]
fn p08_splitting_ends_and_only_the_record_that_is_too_large_fails() {
    let mut rig = Rig::new(config().with_batch_size(80_000).with_linger(ms(10_000)));
    rig.max_batch_bytes = 10_000;
    rig.send(300, 100);
    rig.send(1, 12_000);
    rig.send(3000, 100);
    rig.finish();
    rig.check_log(&["t"]);
    let failed =
        rig.outcomes().into_iter().enumerate().filter_map(|(at, it)| Some((at, it.err()?)));
    let failed = Vec::from_iter(failed);
    assert!(
        matches!(failed[..], [(300, Failure::NotWritten(Cause::TooLarge { .. }))]),
        "{failed:?}"
    );
    let refused = rig.sent.iter().filter(|it| it.header.size() > 10_000).count();
    assert!(refused <= 5, "later batches start from the size that was learned: {refused}");
}

#[test]
fn fixed_storage_splits_and_compresses_with_every_slot_in_use() {
    for codec in [Compression::None, Compression::Lz4, Compression::Snappy] {
        let brokers = kafka_sim::Config::new().with_topics(&[("t", 8)]);
        let mut rig = Rig::<Fixed<1, 8, 2, 1>>::on(brokers, config().with_compression(codec), 1);
        rig.max_batch_bytes = 170;
        rig.send(200, 30);
        rig.assert_all_written();
    }
}

#[test]
fn fixed_storage_takes_turns_with_its_topics_and_links_and_names_what_is_too_small() {
    let topics = [("t", 3), ("u", 3), ("wide", 9)];
    let brokers = kafka_sim::Config::new().with_nodes(3).with_topics(&topics);
    let mut rig = Rig::<Fixed<1, 8, 2>>::on(brokers, config(), 1);
    for number in 0..24 {
        let value = rig.value(1);
        let record =
            Record::new(["t", "u"][number / 4 % 2], &value).with_partition(number as i32 % 3);
        rig.send_record(&record, &value).unwrap();
    }
    rig.finish();
    rig.check_log(&["t", "u"]);
    assert!(rig.outcomes().iter().all(Result::is_ok));
    let long = "n".repeat(65);
    for (record, words) in [
        (Record::new("wide", ""), "raise PARTITIONS of `Fixed` to 9"),
        (Record::new(&long, ""), "raise NAME_BYTES of `Fixed` to 65"),
        (Record::new("t", &[0; 1000]), "BATCH_BYTES is 1024"),
    ] {
        let error = rig.send_record(&record, "").unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}

#[test]
fn p13_a_full_buffer_ends_the_linger() {
    let mut rig = Rig::new(config().with_linger(ms(100_000)).with_buffer_memory(4000));
    rig.send(1000, 100);
    assert!(rig.now < ms(1000), "{:?}", rig.now);
    rig.assert_all_written();
}

#[test]
fn the_memory_of_batches_stays_within_its_limit() {
    let mut rig = Rig::new(config().with_buffer_memory(1 << 20));
    rig.send(1, 1);
    let (mut rng, value, mut refusals) = (fastrand::Rng::with_seed(1), [0; 40_000], 0);
    let held = allocation_counter::measure(|| {
        while refusals < 1000 {
            let record = Record::new("t", &value[..rng.usize(..40_000) >> rng.u8(..8)]);
            refusals += usize::from(rig.producer.send(rig.now, &record) == Err(SendError::Full));
        }
    });
    // The rest is the table of batches.
    assert!((1_000_000..1_100_000).contains(&held.bytes_max), "{held:?}");
}

#[test]
fn a_close_sends_what_is_left_and_at_its_deadline_says_what_it_knows() {
    let mut rig = Rig::new(config().with_linger(ms(100_000)));
    rig.send(2, 1);
    rig.producer.close(rig.now, ms(1000));
    assert_eq!(rig.try_send(&Record::new("t", ""), ""), Err(SendError::Closed));
    rig.run_for(ms(100));
    assert!(rig.producer.is_stopped() && rig.outcomes().iter().all(Result::is_ok));

    let mut rig = Rig::new(config().with_batch_size(0));
    rig.faults.push_back(Fault::Hang);
    rig.send(2, 1);
    rig.producer.close(rig.now, ms(1000));
    rig.run_for(ms(1001));
    let (sent, unsent) = (Cause::Closed(Obstacle::NoReply), Cause::Closed(Obstacle::Backlog));
    assert_eq!(rig.outcomes(), [Err(Failure::Unknown(sent)), Err(Failure::NotWritten(unsent))]);
    assert!(rig.producer.is_stopped());
}

#[test]
fn a_record_that_can_never_be_right_is_refused() {
    let mut rig = Rig::new(config());
    let error = rig.send_record(&Record::new("t", "").with_partition(1), "").unwrap_err();
    assert_eq!(error.to_string(), "there is no partition 1, as the topic has 1");
    let error = rig.send_record(&Record::new("t", "").with_timestamp(-2), "");
    assert_eq!(error, Err(SendError::NegativeTimestamp(-2)));
    let error = rig.send_record(&Record::new("", ""), "");
    assert_eq!(error, Err(SendError::TopicRefused(ErrorCode::INVALID_TOPIC_EXCEPTION)));
}
