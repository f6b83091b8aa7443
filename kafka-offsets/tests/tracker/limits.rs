//! Full tables and bad settings give typed errors, and change nothing.

use std::time::Duration;

use kafka_offsets::{
    Fixed, Storage,
    tracker::{Config, ConfigError, Error, Position, Scope, Tracker},
};

use crate::rig::{Rig, explicit, in_order};

stories!(
    a_full_partition_table_refuses_and_recovers,
    late_work_gives_way_to_an_assignment,
    rows_are_reused
);

/// The table that was full, and its capacity.
fn full(result: Result<(), Error>) -> (&'static str, usize) {
    match result {
        Err(Error::Full { table, capacity, .. }) => (table, capacity),
        other => panic!("{other:?}"),
    }
}

fn a_full_partition_table_refuses_and_recovers<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order().with_max_partitions(1), 4);
    assert_eq!(full(rig.assign("t", 1)), ("PARTITIONS", 1));
    assert_eq!((rig.next(0), rig.events()), (Some(4), vec![]));
    rig.lose(0);
    assert_eq!(full(rig.assign("t", 1)), ("PARTITIONS", 1), "the loss is still to be reported");
    assert_eq!(rig.events(), ["lost 0"]);
    assert_eq!(rig.assign_from(1, 0), ["assigned 1"]);
}

fn late_work_gives_way_to_an_assignment<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(explicit().with_max_partitions(1), 0);
    let late = rig.take(0, 0..1)[0];
    rig.lose(0);
    rig.events();
    rig.assign_from(1, 0);
    rig.take(1, 0..1);
    rig.ack(late);
    assert_eq!(rig.processed(1), Some(0), "the receipt is not for the row's new partition");
}

fn rows_are_reused<S: Storage>() {
    let mut rig = Rig::<S>::new(in_order());
    for round in 0..100 {
        let topic = format!("topic-{round}");
        rig.assign(&topic, round).unwrap();
        rig.events();
        assert_eq!(rig.partition(&topic, round).unwrap().reading().index(), 0);
        rig.lose_all(Duration::ZERO);
        rig.events();
    }
}

#[test]
fn each_fixed_capacity_is_named() {
    let mut rig = Rig::<Fixed<1, 2, 3, 1, 2, 2>>::reading_from(explicit(), 0);
    assert_eq!(full(rig.assign("long", 0)), ("NAME_BYTES", 3));
    assert_eq!(full(rig.assign("u", 0)), ("TOPICS", 1));
    rig.set_commit_metadata("t", 0, "ab").unwrap();
    assert_eq!(full(rig.set_commit_metadata("t", 0, "abc")), ("METADATA_BYTES", 2));
    rig.pause(Scope::Partition("t", 7)).unwrap();
    assert_eq!(full(rig.pause(Scope::Partition("t", 0))), ("PAUSES", 1));
    assert!(!rig.is_paused("t", 0));

    let out = [rig.take(0, 0..1)[0], rig.take(0, 100..101)[0]];
    let token = rig.token(0);
    assert_eq!(rig.deliver(token, Position::at(200)), None, "both ack blocks are in use");
    rig.ack(out[1]);
    assert!(rig.deliver(token, Position::at(200)).is_some());
}

#[test]
fn a_setting_of_zero_is_named() {
    let error = Tracker::<Fixed>::new(Config::new().with_auto_commit_interval(Duration::ZERO), 0)
        .unwrap_err();
    assert!(matches!(error, ConfigError::Invalid { .. }));
    assert_eq!(error.to_string(), "auto.commit.interval.ms must be at least 1");
}

#[test]
fn settings_cannot_be_swapped_under_a_partition() {
    use kafka_offsets::tracker::{Config, ConfigError, Tracker};

    let mut tracker = Tracker::<kafka_offsets::Fixed>::new(Config::new(), 0).unwrap();
    assert_eq!(tracker.configure(Config::new(), 0), Ok(()));
    tracker.assign("t", 0).unwrap();
    assert_eq!(tracker.configure(Config::new(), 0), Err(ConfigError::AlreadyConfigured));
}
