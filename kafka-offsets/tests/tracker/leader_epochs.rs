//! Our leader epoch is higher than the leader's, so the other brokers are asked.

use kafka_offsets::{
    Storage,
    tracker::{Config, Destination, Position, RequestKind, ResetPolicy, Target},
};

use crate::rig::{COORDINATOR, LEADER, Rig, in_order};

stories!(
    a_leader_that_is_cut_off_moves_nothing,
    an_epoch_that_metadata_takes_back_is_dropped,
    a_committed_epoch_that_never_was_is_dropped_and_its_offset_kept,
    nothing_is_dropped_while_one_broker_knows_the_epoch,
    brokers_that_do_not_answer_are_waited_for_longer,
    the_newest_leader_that_any_broker_names_is_taken,
    a_leader_that_knows_no_epochs_is_read_on,
    a_reset_to_a_lower_offset_needs_the_other_brokers,
    a_newer_leader_calls_the_reset_off,
    a_reset_to_a_higher_offset_needs_nobody_else,
    a_partition_that_is_queued_later_has_a_check_of_its_own,
    without_topic_ids_records_of_an_unknown_epoch_mean_another_topic,
    a_seek_or_a_loss_ends_the_asking,
);

impl<S: Storage> Rig<S> {
    /// Has just learnt its committed position, and that node 1 of three leads in `epoch`.
    fn resuming(config: Config, committed: Position, epoch: i32) -> Self {
        let mut rig = Self::new(config);
        rig.assign("t", 0).unwrap();
        rig.handle_topic("t", [1; 16]);
        rig.metadata_from(1, (1, epoch));
        rig.events();
        rig.answer(COORDINATOR, RequestKind::FetchCommitted, committed);
        rig.wait(0);
        rig
    }

    /// Metadata from `broker` names this leader and epoch.
    fn metadata_from(&mut self, broker: i32, (node, epoch): (i32, i32)) {
        self.handle_leader("t", 0, node, epoch);
        self.handle_metadata_refreshed();
        self.handle_metadata_source(Some(broker), 3);
        self.wait(0);
    }

    fn metadata_from_all(&mut self, leader: (i32, i32)) {
        (1..=3).for_each(|broker| self.metadata_from(broker, leader));
    }
}

fn a_leader_that_is_cut_off_moves_nothing<S: Storage>() {
    let mut rig = Rig::<S>::resuming(in_order(), Position::new(200, 1), 0);
    assert!(rig.send(LEADER).is_none() && rig.view(0).fetchable().is_none());
    // Our metadata may merely be old, so the same broker is asked first.
    assert!(rig.wants_metadata() && !rig.wants_another_broker());
    rig.metadata_from(1, (1, 0));
    assert!(rig.wants_another_broker());
    rig.metadata_from(2, (2, 1));
    assert!(!rig.wants_metadata() && !rig.wants_another_broker());
    let view = rig.view(0);
    assert_eq!((view.leader(), view.fetchable()), (Some(2), Some(Position::new(200, 1))));
    assert!(rig.events().is_empty() && rig.poll_timeout().is_none());
}

fn an_epoch_that_metadata_takes_back_is_dropped<S: Storage>() {
    let mut rig = Rig::<S>::resuming(in_order(), Position::new(4, 0), 5);
    let sent = rig.expect(LEADER, RequestKind::Validate);
    // UNKNOWN_LEADER_EPOCH
    rig.reply(&sent, 75, Position::at(-1));
    assert!(rig.wants_metadata());
    rig.metadata_from(1, (1, 0));
    rig.metadata_from_all((1, 0));
    rig.wait(4);
    assert_eq!((rig.view(0).leader_epoch(), rig.events()), (5, vec![]));
    rig.wait(1);
    assert_eq!(rig.events(), ["0 EpochDropped { epoch: 5, leader_epoch: 0 }"]);
    // The position's own epoch is sound, so it stays.
    assert_eq!(rig.view(0).fetchable(), Some(Position::new(4, 0)));
    assert!(!rig.wants_metadata());
}

fn a_committed_epoch_that_never_was_is_dropped_and_its_offset_kept<S: Storage>() {
    let mut rig = Rig::<S>::resuming(in_order(), Position::new(4, 50), 0);
    rig.metadata_from_all((1, 0));
    assert_eq!(rig.poll_timeout().map(|at| at.as_secs()), Some(5));
    rig.wait(5);
    assert_eq!(rig.events(), ["0 EpochDropped { epoch: 50, leader_epoch: 0 }"]);
    let (view, kept) = (rig.view(0), Some(Position::at(4)));
    assert_eq!((view.fetchable(), view.processed()), (kept, kept));
}

fn nothing_is_dropped_while_one_broker_knows_the_epoch<S: Storage>() {
    let mut rig = Rig::<S>::resuming(in_order(), Position::new(4, 5), 5);
    for _ in 0..50 {
        for (broker, epoch) in [(1, 0), (1, 0), (2, 0), (3, 5)] {
            rig.metadata_from(broker, (1, epoch));
            rig.wait(2);
        }
    }
    assert_eq!((rig.view(0).fetchable(), rig.events()), (Some(Position::new(4, 5)), vec![]));
}

fn brokers_that_do_not_answer_are_waited_for_longer<S: Storage>() {
    let mut rig = Rig::<S>::resuming(in_order(), Position::new(4, 50), 0);
    for _ in 0..29 {
        rig.metadata_from(1, (1, 0));
        rig.wait(1);
    }
    assert!(rig.wants_another_broker() && rig.events().is_empty());
    rig.wait(1);
    assert_eq!(rig.view(0).fetchable(), Some(Position::at(4)));

    // Time alone, with no answer at all, drops nothing.
    let mut rig = Rig::<S>::resuming(in_order(), Position::new(4, 50), 0);
    rig.wait(1000);
    assert!(rig.wants_metadata() && rig.view(0).fetchable().is_none());
}

fn the_newest_leader_that_any_broker_names_is_taken<S: Storage>() {
    let mut rig = Rig::<S>::resuming(in_order(), Position::at(4), 9);
    for (broker, leader) in [(1, (1, 0)), (1, (1, 0)), (2, (2, 3)), (3, (1, 0))] {
        rig.metadata_from(broker, leader);
    }
    rig.wait(5);
    assert_eq!((rig.view(0).leader(), rig.view(0).leader_epoch()), (Some(2), 3));
}

fn a_leader_that_knows_no_epochs_is_read_on<S: Storage>() {
    let mut rig = Rig::<S>::resuming(in_order(), Position::new(4, 1), 2);
    rig.answer(LEADER, RequestKind::Validate, Position::at(-1));
    rig.wait(0);
    rig.metadata_from_all((1, 2));
    rig.wait(5);
    assert_eq!(rig.events(), ["0 EpochDropped { epoch: 1, leader_epoch: 2 }"]);
    assert_eq!(rig.view(0).fetchable(), Some(Position::at(4)));
}

/// Stands at 200 with no epoch, and node 1 says that its log ends at `end`.
fn called_out_of_range<S: Storage>(end: i64) -> Rig<S> {
    let config = in_order().with_reset_policy(ResetPolicy::Latest);
    let mut rig = Rig::<S>::resuming(config, Position::at(200), 0);
    let token = rig.token(0);
    rig.handle_out_of_range(token);
    rig.list_offsets(end);
    rig.wait(0);
    rig
}

fn a_reset_to_a_lower_offset_needs_the_other_brokers<S: Storage>() {
    let mut rig = called_out_of_range::<S>(100);
    for _ in 0..10 {
        rig.metadata_from(1, (1, 0));
        rig.wait(60);
    }
    assert!(rig.events().is_empty() && rig.wants_another_broker());
    rig.commit();
    assert_eq!(rig.answer_commit(0), [(0, 200)]);
    rig.events();
    rig.metadata_from(2, (1, 0));
    assert_eq!(rig.events(), ["0 OutOfRange { offset: 200, resumed_at: Some(100) }"]);

    // When all answer, it takes no longer than that.
    let mut rig = called_out_of_range::<S>(100);
    rig.metadata_from_all((1, 0));
    assert_eq!((rig.events().len(), rig.next(0)), (1, Some(100)));
}

fn a_newer_leader_calls_the_reset_off<S: Storage>() {
    let mut rig = called_out_of_range::<S>(100);
    rig.metadata_from(1, (1, 0));
    rig.metadata_from(2, (2, 1));
    assert_eq!((rig.view(0).fetchable(), rig.events()), (Some(Position::at(200)), vec![]));
    assert!(rig.send(Destination::Broker(2)).is_none() && !rig.wants_metadata());
}

fn a_reset_to_a_higher_offset_needs_nobody_else<S: Storage>() {
    let mut rig = called_out_of_range::<S>(300);
    assert_eq!(rig.events(), ["0 OutOfRange { offset: 200, resumed_at: Some(300) }"]);
}

fn a_partition_that_is_queued_later_has_a_check_of_its_own<S: Storage>() {
    let mut rig = Rig::<S>::resuming(in_order(), Position::new(4, 50), 0);
    rig.metadata_from_all((1, 0));
    rig.assign_from(1, 0);
    rig.seek("t", 1, Target::Position(Position::new(7, 1))).unwrap();
    rig.handle_leader("t", 1, 1, 0);
    rig.wait(5);
    assert_eq!(rig.events(), ["0 EpochDropped { epoch: 50, leader_epoch: 0 }"]);
    assert!(rig.view(1).fetchable().is_none() && rig.wants_metadata());
}

fn without_topic_ids_records_of_an_unknown_epoch_mean_another_topic<S: Storage>() {
    let mut rig = Rig::<S>::reading_from(in_order(), 0);
    rig.metadata_from(1, (1, 3));
    let token = rig.token(0);
    rig.deliver(token, Position::new(8, 3)).unwrap();
    rig.ack_held();
    rig.metadata_from(1, (1, 0));
    rig.metadata_from_all((1, 0));
    rig.wait(5);
    rig.list_offsets(0);
    assert_eq!(rig.events(), ["0 OutOfRange { offset: 9, resumed_at: Some(0) }"]);
}

fn a_seek_or_a_loss_ends_the_asking<S: Storage>() {
    for is_lost in [false, true] {
        let mut rig = Rig::<S>::resuming(in_order(), Position::new(4, 50), 0);
        rig.metadata_from(1, (1, 0));
        if is_lost {
            rig.lose(0)
        } else {
            rig.seek("t", 0, Target::offset(2)).unwrap()
        }
        rig.wait(0);
        assert!(!rig.wants_metadata() && !rig.wants_another_broker());
    }
}
