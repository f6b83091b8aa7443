//! A member and a tracker that a rebalancer joins, with no consumer around them.

use kafka_group::Heap;
use kafka_group::member::{CloseMode, Reason};
use kafka_group::rebalancer::{Rebalancer, Step, blocking_record};
use kafka_offsets::tracker::{
    self, AckMode, Answer, Destination, Event, Position, Receipt, RequestKind, Target, Tracker,
};

use crate::rig::{EAGER, Rig, secs};

const REBALANCE_IN_PROGRESS: i16 = 27;
const UNKNOWN_MEMBER_ID: i16 = 25;

/// The tracker has room for one partition.
struct Pair {
    rig: Rig<Heap>,
    tracker: Tracker<kafka_offsets::Fixed<1, 1>>,
    rebalancer: Rebalancer<Heap>,
}

impl Pair {
    /// The coordinator has just granted `partitions` in generation 1.
    fn granted(partitions: &str) -> Self {
        let config = tracker::Config::new().with_ack_mode(AckMode::Explicit);
        let (mut rig, mut rebalancer) = (Rig::new(EAGER), Rebalancer::new());
        rebalancer.follow_member();
        rig.send();
        rig.admit(1, partitions);
        Self { rig, tracker: Tracker::new(config, 1).unwrap(), rebalancer }
    }

    /// It owns `t0`, whose records 0 and 1 are with the application.
    fn working() -> (Self, [Receipt; 2]) {
        let mut pair = Self::granted("t0");
        assert!(matches!(pair.steps()[..], [Step::Assigned(Reason::Subscribed)]));
        pair.tracker.seek("t", 0, Target::offset(0)).unwrap();
        pair.take_events();
        pair.answer_commit();
        let token = pair.tracker.partition("t", 0).unwrap().reading();
        let receipts = [0, 1].map(|at| pair.tracker.deliver(token, Position::at(at)).unwrap());
        (pair, receipts)
    }

    fn poll(&mut self) -> Result<Option<Step>, tracker::Error> {
        self.rig.member.handle_timeout(self.rig.now);
        self.tracker.handle_timeout(self.rig.now);
        self.rebalancer.poll(self.rig.now, &mut self.rig.member, &mut self.tracker)
    }

    fn steps(&mut self) -> Vec<Step> {
        std::iter::from_fn(|| self.poll().unwrap()).collect()
    }

    fn take_events(&mut self) {
        while self.rebalancer.poll_event(&self.rig.member, &mut self.tracker).is_some() {}
    }

    /// Accepts the commit that is due, if one is, and gives its offset.
    fn answer_commit(&mut self) -> Option<i64> {
        let request = self.tracker.poll_request(self.rig.now, Destination::Coordinator)?;
        let (ticket, position) = (request.ticket(), request.entries().next().unwrap().position());
        assert_eq!(ticket.kind(), RequestKind::Commit);
        self.tracker.handle_reply(self.rig.now, ticket, [Answer::new("t", 0)]);
        Some(position.offset())
    }

    fn heartbeat_fails(&mut self, code: i16) {
        self.rig.wake();
        self.rig.send();
        self.rig.error(code);
    }

    fn generation(&self) -> Option<i32> {
        self.rebalancer.group_metadata(&self.rig.member).map(|identity| identity.generation)
    }
}

#[test]
fn a_hand_over_keeps_time_back_for_the_last_commit_and_only_then_rejoins() {
    let (mut pair, [first, _]) = Pair::working();
    pair.heartbeat_fails(REBALANCE_IN_PROGRESS);
    assert!(matches!(pair.steps()[..], [Step::Revoking(Reason::GroupRebalancing)]));
    pair.take_events();
    pair.tracker.ack(first);
    let (start, deadline) = (pair.rig.now, pair.rig.member.revocation_deadline().unwrap());

    let mut slow_at = None;
    while pair.rig.now < deadline - secs(5) {
        assert_eq!(blocking_record(&pair.tracker).unwrap().1, 1);
        pair.rig.now += secs(1);
        pair.rig.member.progress(pair.rig.now);
        if let Some(request) = pair.rig.try_send() {
            assert!(request.starts_with("heartbeat"), "{request}");
            pair.rig.error(REBALANCE_IN_PROGRESS);
        }
        if let [Step::SlowHandOver] = pair.steps()[..] {
            assert_eq!(slow_at.replace(pair.rig.now), None);
        }
    }
    assert_eq!(slow_at, Some(start + secs(5)));
    assert_eq!(pair.rig.owned(), "t0");
    assert_eq!(pair.answer_commit(), Some(1));
    pair.steps();
    assert!(pair.rig.send().starts_with("join"));
}

#[test]
fn the_application_keeps_its_generation_and_its_room_until_it_hears_of_a_loss() {
    let (mut pair, _) = Pair::working();
    pair.heartbeat_fails(UNKNOWN_MEMBER_ID);
    assert!(matches!(pair.steps()[..], [Step::Lost(Reason::Evicted { .. })]));
    pair.rig.send();
    pair.rig.admit(2, "t1");
    pair.steps();
    assert!(pair.tracker.partitions().is_empty());
    assert_eq!(pair.generation(), Some(1));

    let event = pair.rebalancer.poll_event(&pair.rig.member, &mut pair.tracker);
    assert!(matches!(event, Some(Event::Lost(_))));
    pair.take_events();
    assert!(matches!(pair.steps()[..], [Step::Assigned(_)]));
    assert!(pair.tracker.partition("t", 1).is_some());
    assert_eq!(pair.generation(), Some(2));
}

#[test]
fn a_loss_keeps_its_reason_through_a_later_rebalance() {
    let (mut pair, _) = Pair::working();
    pair.heartbeat_fails(UNKNOWN_MEMBER_ID);
    pair.steps();
    pair.rig.send();
    pair.rig.admit(2, "t0");
    pair.steps();
    pair.heartbeat_fails(REBALANCE_IN_PROGRESS);
    assert!(matches!(pair.steps()[..], [Step::Revoking(Reason::GroupRebalancing)]));

    let event = pair.rebalancer.poll_event(&pair.rig.member, &mut pair.tracker);
    assert!(matches!(event, Some(Event::Lost(_))));
    assert!(matches!(pair.rebalancer.lost_for(), Reason::Evicted { .. }));
    // If the later hand-over ends in a loss too, that has its own reason.
    pair.rebalancer.poll_event(&pair.rig.member, &mut pair.tracker);
    assert!(matches!(pair.rebalancer.lost_for(), Reason::GroupRebalancing));
}

#[test]
fn an_assignment_that_can_never_fit_is_an_error() {
    let mut pair = Pair::granted("t0 t1");
    pair.steps();
    pair.take_events();
    assert!(matches!(pair.poll(), Err(tracker::Error::Full { .. })));
}

#[test]
fn a_partition_that_the_host_refuses_is_kept_out_of_the_tracker() {
    let Pair { mut rig, mut tracker, mut rebalancer } = Pair::granted("t0");
    let refusal = tracker::Error::NotAssigned;
    let step = rebalancer.poll_with(rig.now, &mut rig.member, &mut tracker, &mut |_| Err(refusal));
    assert_eq!(step.unwrap_err(), refusal);
    assert!(tracker.partitions().is_empty());
}

#[test]
fn a_close_commits_what_is_acked_before_it_leaves() {
    let (mut pair, [first, _]) = Pair::working();
    pair.tracker.ack(first);
    let Pair { rig, tracker, rebalancer } = &mut pair;
    rebalancer.close(rig.now, CloseMode::Default, secs(5), &mut rig.member, tracker);
    assert!(matches!(pair.steps()[..], [Step::Revoking(Reason::Closing)]));
    pair.rig.sends_nothing();
    assert_eq!(pair.answer_commit(), Some(1));
    pair.steps();
    assert!(pair.rig.send().starts_with("leave"));
    pair.rig.ok();
    assert!(matches!(pair.steps()[..], [Step::Closed]));
}

#[test]
fn a_drain_closes_after_the_last_ack_or_in_time_for_the_commit() {
    for (acks, closes_after, committed) in [(2, 1, 2), (1, 3, 1)] {
        let (mut pair, receipts) = Pair::working();
        let start = pair.rig.now;
        pair.rebalancer.drain_and_close(start, CloseMode::Default, secs(4), &mut pair.tracker);
        assert!(pair.steps().is_empty());
        receipts[..acks].iter().for_each(|&receipt| _ = pair.tracker.ack(receipt));
        let steps = loop {
            pair.rig.now += secs(1);
            let steps = pair.steps();
            if !steps.is_empty() {
                break steps;
            }
        };
        assert!(matches!(steps[..], [.., Step::Revoking(Reason::Closing)]), "{steps:?}");
        assert_eq!(matches!(steps[0], Step::SlowHandOver), acks == 1);
        assert_eq!(pair.rig.now - start, secs(closes_after));
        assert_eq!(pair.answer_commit(), Some(committed));

        pair.rig.now = start + secs(4);
        assert!(matches!(pair.steps()[..], [.., Step::Closed]));
    }
}
