//! The end of a partition, stored acks, and what a seek or a drain does to a whole consumer.

use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::{self, AckMode, ResetPolicy, Target};
use kafka_consumer::{Config, Heap};
use kafka_sim::Client;

use crate::rig::{ALONE, GROUP, Rig, secs};

const EXPLICIT: tracker::Config = tracker::Config::new().with_ack_mode(AckMode::Explicit);

fn end_at(offset: i64) -> String {
    format!("PartitionEof {{ topic: \"t\", partition: 0, offset: {offset} }}")
}

/// It has been given 100 records, and has acked all but those at `unfinished`.
fn working(config: Config<'_>, unfinished: &[i64]) -> Rig<Heap> {
    let mut rig = Rig::assigned(config, 1);
    (0..10).for_each(|_| rig.append(0, 10));
    let mut count = 0;
    while count < 100 {
        assert!(rig.now < secs(10), "only {count} records came");
        if let Some(record) = rig.client.poll_record(rig.now) {
            if !unfinished.contains(&record.offset) {
                rig.client.ack(rig.now, record.receipt);
            }
            count += 1;
        } else if rig.client.poll_event(rig.now).is_none() {
            rig.work(crate::rig::TICK);
        }
    }
    rig
}

#[test]
fn the_end_is_reported_for_an_empty_partition_after_records_and_after_a_seek() {
    let offsets = tracker::Config::new().with_partition_eof(true);
    let mut rig = Rig::<Heap>::assigned(ALONE.with_offsets(offsets), 1);
    assert_eq!(rig.offsets(), []);
    rig.append(0, 5);
    assert_eq!(rig.offsets(), [0, 1, 2, 3, 4]);
    rig.client.seek("t", 0, Target::Last(2)).unwrap();
    assert_eq!(rig.offsets(), [3, 4]);
    rig.client.seek("t", 0, Target::offset(5)).unwrap();
    assert_eq!(rig.offsets(), []);
    assert_eq!(rig.events[1..], [0, 5, 5, 5].map(end_at));
}

#[test]
fn after_a_crash_only_unfinished_records_come_again() {
    let config = ALONE.with_group(GROUP).with_offsets(EXPLICIT.with_commit_acks(true));
    let mut rig = working(config, &[3, 40, 99]);
    rig.work(secs(6));
    assert_eq!(rig.committed(0), Some(3));
    rig.client = Client::new(&config, 2).unwrap();
    rig.client.assign("t", 0).unwrap();
    rig.append(0, 1);
    assert_eq!(rig.offsets(), [3, 40, 99, 100]);
}

#[test]
fn a_seek_drops_the_reports_of_a_stall() {
    let offsets = tracker::Config::new().with_reset_policy(ResetPolicy::None);
    let mut rig = Rig::<Heap>::assigned(ALONE.with_group(GROUP).with_offsets(offsets), 2);
    rig.append(0, 2);
    rig.client.poll_event(rig.now).unwrap();
    rig.work(secs(40));
    rig.client.seek("t", 0, Target::Start).unwrap();
    assert_eq!(rig.offsets(), [0, 1]);
    assert!(rig.events.iter().any(|event| event.contains("no offset is committed")));
    assert!(rig.events.iter().all(|event| event.contains("t-1")), "{:?}", rig.events);
}

#[test]
fn a_drain_that_runs_out_of_time_names_the_record_and_still_commits() {
    let mut rig = working(ALONE.with_group(GROUP).with_offsets(EXPLICIT), &[70]);
    rig.client.drain_and_close(rig.now, CloseMode::Default, secs(4));
    rig.append(0, 1);
    rig.work(secs(2));
    assert!(!rig.client.is_stopped());
    rig.work(secs(2));
    assert!(rig.client.is_stopped());
    assert_eq!((rig.committed(0), rig.offsets()), (Some(70), vec![]));
    rig.heard("the ack of the record at offset 70");
}
