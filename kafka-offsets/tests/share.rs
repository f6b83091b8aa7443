//! A share group's acquired records alone, with no heap, and the test in the broker's place.

use std::ops::RangeInclusive;
use std::time::Duration;

use kafka_offsets::Fixed;
use kafka_offsets::share::{
    AckType, Acquisitions, Cause, Config, EventKind, Lock, Outcome, Urgency,
};
use kafka_offsets::tracker::{self, Acked, Receipt};

use AckType::{Accept, Renew};

const START: Duration = Duration::ZERO;
const LOCK: Duration = Duration::from_secs(30);
const HALFWAY: Duration = Duration::from_secs(15);
const INVALID_RECORD_STATE: i16 = 121;

/// The offsets 0 to 9 of the partition 0 are out.
fn ten_out() -> (Acquisitions<Fixed>, Receipt) {
    let mut held = Acquisitions::new(Config::new(tracker::Config::new()), 1);
    let acquisition = held.acquire(START, 0, Lock::new(START, LOCK), [(0..=9, 1)]).unwrap();
    let first = held.deliver(START, acquisition, 10).unwrap();
    (held, first)
}

fn send(held: &mut Acquisitions<Fixed>) -> Vec<(RangeInclusive<i64>, AckType)> {
    let batches = held.batches(0, true).collect();
    held.mark_sent(0, true);
    batches
}

fn answer(held: &mut Acquisitions<Fixed>, code: i16) -> Vec<(RangeInclusive<i64>, EventKind)> {
    held.handle_answer(0, Some(code), Lock::new(HALFWAY, LOCK));
    let events = std::iter::from_fn(|| held.poll_event());
    events.map(|it| (it.first_offset..=it.last_offset, it.kind)).collect()
}

const fn accepted(outcome: Outcome) -> EventKind {
    EventKind::Acknowledged(Accept, outcome)
}

#[test]
fn s06_a_reply_confirms_only_what_its_request_carried() {
    let (mut held, first) = ten_out();
    held.acknowledge_run(START, first.until(5), Accept);
    assert_eq!(send(&mut held), [(0..=4, Accept)]);
    held.acknowledge(START, first.at(5), Accept);
    assert_eq!(answer(&mut held, 0), [(0..=4, accepted(Outcome::Confirmed))]);
    assert_eq!(send(&mut held), [(5..=5, Accept)]);
}

#[test]
fn s11_no_renewal_replaces_or_follows_a_verdict() {
    let (mut held, first) = ten_out();
    held.acknowledge(START, first, Accept);
    held.handle_timeout(HALFWAY);
    held.acknowledge(HALFWAY, first.at(9), Accept);
    assert_eq!(send(&mut held), [(0..=0, Accept), (1..=8, Renew), (9..=9, Accept)]);
    held.acknowledge(HALFWAY, first.at(1), Accept);
    answer(&mut held, 0);
    held.handle_timeout(LOCK);
    assert_eq!(send(&mut held), [(1..=1, Accept), (2..=8, Renew)]);
}

#[test]
fn acknowledgements_that_one_offset_has_undone_go_again_one_by_one() {
    let (mut held, first) = ten_out();
    for offset in [1, 3] {
        held.acknowledge(START, first.at(offset), Accept);
    }
    let commit = held.commit();
    assert_eq!(send(&mut held).len(), 2);
    assert_eq!(answer(&mut held, INVALID_RECORD_STATE), []);
    assert!(held.due().eq([(0, Some(Urgency::Alone))]));

    assert_eq!(send(&mut held), [(1..=1, Accept)]);
    let refused = answer(&mut held, INVALID_RECORD_STATE);
    assert!(matches!(refused[..], [(_, EventKind::Acknowledged(Accept, Outcome::Failed(_)))]));
    assert!(!held.is_complete(commit));
    assert_eq!(send(&mut held), [(3..=3, Accept)]);
    assert_eq!(answer(&mut held, 0), [(3..=3, accepted(Outcome::Confirmed))]);
    assert_eq!(held.poll_commits().unwrap().failure.unwrap().offset, 1);
}

#[test]
fn a_lost_session_tells_sent_from_unsent_and_unfinished() {
    let (mut held, first) = ten_out();
    held.acknowledge(START, first, Accept);
    send(&mut held);
    held.acknowledge(START, first.at(1), Accept);
    held.lose(0, Cause::SessionEnded);
    let expected = [
        (0..=0, accepted(Outcome::Unknown)),
        (1..=1, accepted(Outcome::Failed(Cause::SessionEnded))),
        (2..=9, EventKind::LockLost(Cause::SessionEnded)),
    ];
    assert_eq!(answer(&mut held, 0), expected, "a late answer changes nothing");
    assert_eq!(held.acknowledge(START, first.at(2), Accept), Acked::Stale);
}

#[test]
fn ranges_that_no_broker_gives_or_that_do_not_fit_change_nothing() {
    let (mut held, _) = ten_out();
    let (before, lock) = (format!("{held:?}"), Lock::new(START, LOCK));
    for (first, last) in [(-1, 0), (21, 20), (20, i64::MAX), (20, 1 << 40)] {
        let refused = held.acquire(START, 0, lock, [(10..=10, 1), (first..=last, 1)]);
        assert!(matches!(refused, Err(tracker::Error::Invalid { .. })));
    }
    let refused = held.acquire(START, 0, lock, (10..40).map(|it| (2 * it..=2 * it, 1)));
    assert!(matches!(refused, Err(tracker::Error::Full { table: "ACQUIRED", .. })));
    assert_eq!(format!("{held:?}"), before);
}

/// How many records are fetched ahead once ten have been handled at this pace. One round trip moves
/// the estimate halfway from 0.
fn wanted_ahead(handler_ms: u64, round_trip_ms: u64) -> u32 {
    let (mut held, first) = ten_out();
    held.note_round_trip(Duration::from_millis(round_trip_ms));
    for offset in 0..10 {
        let now = Duration::from_millis(handler_ms) * (offset + 1);
        held.acknowledge(now, first.at(offset.into()), Accept);
    }
    held.wanted(1)
}

#[test]
fn what_is_fetched_ahead_outlasts_the_round_trips_and_has_a_limit() {
    assert_eq!(wanted_ahead(50, 0), 1, "100 ms of work, less the record in hand");
    assert_eq!(wanted_ahead(50, 100), 5, "and four times 50 ms more");
    assert_eq!(wanted_ahead(50, 60_000), 11, "a round trip counts as 250 ms at most");
    assert_eq!(wanted_ahead(200, 100), 0, "a slow handler has none waiting");
}
