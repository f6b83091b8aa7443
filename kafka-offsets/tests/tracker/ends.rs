//! The end of a log: the event for it, and a seek that counts back from it.

use kafka_offsets::{
    Storage,
    tracker::{Config, Position, Target},
};

use crate::rig::{LEADER, Rig, in_order};

stories!(
    the_end_is_reported_once_each_time_that_delivery_reaches_it,
    the_end_is_reported_only_when_asked_for,
    an_open_transaction_ends_what_can_be_read,
    a_seek_reports_the_end_again_but_not_one_that_is_out_of_date,
    records_that_were_not_taken_come_before_the_end,
    a_new_assignment_waits_to_hear_of_the_end,
    the_last_records_start_no_earlier_than_the_log,
);

const NOTHING: [&str; 0] = [];

fn watching() -> Config {
    in_order().with_partition_eof(true)
}

impl<S: Storage> Rig<S> {
    fn log_ends_at(&mut self, offset: i64) {
        let token = self.token(0);
        self.handle_log_end(token, offset);
    }
}

fn the_end_is_reported_once_each_time_that_delivery_reaches_it<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(watching(), 0);
    assert_eq!(rig.events(), NOTHING);
    rig.log_ends_at(0);
    assert_eq!(rig.events(), ["0 ends at 0"]);
    rig.log_ends_at(0);
    assert!(!rig.has_news());

    rig.log_ends_at(3);
    rig.take(0, 0..2);
    assert_eq!(rig.events(), NOTHING);
    rig.take(0, 2..3);
    assert_eq!(rig.events(), ["0 ends at 3"]);

    // The last offset is a transaction's marker.
    rig.log_ends_at(5);
    rig.take(0, 3..4);
    let token = rig.token(0);
    rig.skip_to(token, Position::at(5));
    assert_eq!(rig.events(), ["0 ends at 5"]);
}

fn the_end_is_reported_only_when_asked_for<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.log_ends_at(1);
    rig.take(0, 0..1);
    assert_eq!(rig.events(), NOTHING);
}

fn an_open_transaction_ends_what_can_be_read<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(watching(), 0);
    let token = rig.token(0);
    rig.log_ends_at(9);
    rig.handle_stable_end(token, 2);
    rig.take(0, 0..2);
    assert_eq!(rig.events(), ["0 ends at 2"]);
    rig.log_ends_at(12);
    assert_eq!(rig.events(), NOTHING);

    rig.seek("t", 0, Target::End).unwrap();
    rig.list_offsets(2);
    assert_eq!(rig.events(), ["0 ends at 2"]);
}

fn a_seek_reports_the_end_again_but_not_one_that_is_out_of_date<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(watching(), 5);
    rig.log_ends_at(5);
    rig.seek("t", 0, Target::offset(4)).unwrap();
    assert_eq!(rig.events(), NOTHING);
    rig.take(0, 4..5);
    assert_eq!(rig.events(), ["0 ends at 5"]);
    rig.seek("t", 0, Target::offset(5)).unwrap();
    assert_eq!(rig.events(), ["0 ends at 5"]);
    rig.seek("t", 0, Target::offset(8)).unwrap();
    assert_eq!(rig.events(), NOTHING);
}

fn records_that_were_not_taken_come_before_the_end<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(watching(), 0);
    let token = rig.token(0);
    rig.log_ends_at(3);
    let run = rig.deliver_run(token, Position::at(0), 3).unwrap();
    rig.end_run(token, Position::at(2), run.first().until(2));
    assert_eq!(rig.events(), NOTHING);
    rig.take(0, 2..3);
    assert_eq!(rig.events(), ["0 ends at 3"]);
}

fn a_new_assignment_waits_to_hear_of_the_end<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(watching(), 5);
    rig.log_ends_at(5);
    rig.lose(0);
    assert_eq!(rig.assign_from(0, 5), ["lost 0", "assigned 0"]);
    assert_eq!(rig.events(), NOTHING);
    rig.log_ends_at(5);
    assert_eq!(rig.events(), ["0 ends at 5"]);
}

fn the_last_records_start_no_earlier_than_the_log<S: Storage>() {
    for (count, first) in [(10, 90), (60, 40), (61, 40), (u64::MAX, 40)] {
        let mut rig = Rig::<S>::reading_from(in_order(), 70);
        rig.seek("t", 0, Target::Last(count)).unwrap();
        assert_eq!((rig.list_offsets(100), rig.next(0)), (-1, None));
        assert_eq!((rig.list_offsets(40), rig.next(0)), (-2, Some(first)));
    }
    let mut rig = Rig::<S>::reading_from(in_order(), 70);
    rig.seek("t", 0, Target::Last(0)).unwrap();
    assert_eq!((rig.list_offsets(100), rig.next(0)), (-1, Some(100)));
    assert!(rig.send(LEADER).is_none());
}
