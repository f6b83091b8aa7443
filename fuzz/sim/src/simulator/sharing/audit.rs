//! The laws that hold between the log, the brokers' locks, and what the members do. Each panics if it is
//! broken.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_consumer::share::{AckType, Outcome};

use super::account::{Account, Effect};
use super::locks::{End, Lock, Locks};
use super::settings::{Kind, Settings};
use super::{Place, Request};
use crate::Delivery;
use crate::simulator::context::{Context, Part};
use crate::simulator::exchange::Exchange;
use crate::simulator::ledger::RecordId;
use crate::simulator::network::Network;
use crate::simulator::producer::id_in;
use crate::simulator::setup::GROUP;
use crate::simulator::timeline::Timeline;

/// After so long, a member may release a record that its application has not got to.
const LONGEST_WAIT: Duration = Duration::from_secs(10);

pub(super) struct Audit {
    pub settings: Settings,
    pub timeline: Timeline,
    /// By the member's number.
    pub accounts: Vec<Account>,
    /// The records that an application should get.
    records: BTreeMap<Place, RecordId>,
    /// How many of the ledger's entries have been looked at for those.
    entries_read: usize,
    locks: Locks,
    /// The records whose acceptance a member has called confirmed.
    confirmed: BTreeSet<Place>,
}

impl Audit {
    pub fn new(settings: Settings, timeline: Timeline) -> Self {
        let (accounts, records, entries_read, locks, confirmed) = Default::default();
        Self { settings, timeline, accounts, records, entries_read, locks, confirmed }
    }

    pub fn is_on(&self) -> bool {
        self.settings.kind != Kind::Damaged
    }

    /// Follows anything that may have changed the brokers' state, such as the arrival of `request`.
    pub fn observe(&mut self, cx: &mut Context, network: &Network, request: Option<&Request>) {
        if !self.is_on() {
            return;
        }
        for (id, entry) in cx.ledger.entries.iter().enumerate().skip(self.entries_read) {
            let record = ((entry.written.part, entry.written.offset), id);
            self.records.extend(entry.written.is_visible.then_some(record));
        }
        self.entries_read = cx.ledger.entries.len();
        if let Some(Request { member, number, acks, .. }) = request {
            for &(place, _) in acks.iter().filter(|((part, offset), _)| *offset < start(cx, *part))
            {
                self.accounts[*member].note_effect(*number, place, Effect::Ignored);
            }
        }
        for (place, lock) in self.locks.update(cx, request) {
            let Lock { member, delivery_count, end, .. } = lock;
            let text = format_args!("{place:?} of m{member}, delivery {delivery_count}: {end:?}");
            self.timeline.note(cx.now, text);
            let account = &mut self.accounts[member];
            let name = match (end, request) {
                (None, _) => {
                    self.check_new_lock(cx, network, place, member);
                    "granted"
                }
                (Some(End::Acknowledged(_)), Some(request)) => {
                    account.note_effect(request.number, place, Effect::Stored);
                    "acknowledged"
                }
                _ => {
                    let is_expired = end == Some(End::Expired);
                    let has_cause = match is_expired {
                        true => account.has_overflowed && !lock.is_delivered,
                        false => account.is_closing,
                    };
                    assert!(
                        has_cause || self.settings.kind != Kind::FaultFree,
                        "with no fault, m{member}'s lock on {place:?} ended as {end:?}"
                    );
                    if is_expired { "expired" } else { "dropped" }
                }
            };
            cx.tally.add("a share group's locks", name, 1);
        }
    }

    fn check_new_lock(&self, cx: &Context, network: &Network, place: Place, member: usize) {
        assert!(!self.confirmed.contains(&place), "{place:?} came after its confirmed acceptance");
        let leader = cx.log(place.0).and_then(|log| log.leader());
        let pipes = network.pipes.iter().filter(|pipe| Some(pipe.node) == leader);
        let mut requests = pipes.filter_map(|pipe| match &pipe.exchange {
            Exchange::Share(request) if request.member == member => Some(request),
            _ => None,
        });
        assert!(
            requests.any(|it| !it.paused.contains(&place.0)),
            "m{member} acquired {place:?} with a fetch that it sent while that was paused"
        );

        let account = &self.accounts[member];
        let is_exact = account.habits.is_exact(&self.settings);
        // Otherwise the member may have given up locks that the broker still shows.
        if is_exact && self.settings.kind == Kind::FaultFree && !account.has_turned_away {
            let held = self.locks.held.iter().filter(|&(place, lock)| {
                lock.member == member
                    && cx.now < lock.since + LONGEST_WAIT
                    && self.records.contains_key(place)
                    && account.verdict(*place).is_none()
            });
            let (held, limit) = (held.count(), account.habits.max_in_flight as usize);
            assert!(
                held <= limit || account.is_closing,
                "m{member} holds {held} records of {limit}"
            );
        }
    }

    pub fn check_request(&mut self, cx: &mut Context, request: &Request) {
        let Request { member, epoch, max_records, acks, .. } = request;
        let text = format_args!("m{member} sends epoch {epoch} for {max_records:?} with {acks:?}");
        self.timeline.note(cx.now, text);
        self.locks.note_sender(request);
        let account = &mut self.accounts[*member];
        let most = account.habits.max_poll_records.min(account.habits.max_in_flight) as i32;
        assert!(
            max_records.is_none_or(|it| (1..=most).contains(&it)),
            "m{member} asks for {max_records:?} records, and its limit is {most}"
        );
        assert!(*epoch != 0 || acks.is_empty(), "m{member} acknowledges as it opens a session");
        for &(place, ack_type) in acks {
            let has_waited = |lock: &Lock| cx.now >= lock.since + LONGEST_WAIT;
            let is_right = match (ack_type, account.verdict(place)) {
                // A record that is given back keeps its lock for the delay.
                (AckType::Renew, verdict) => verdict.is_none_or(|it| it == AckType::Release),
                (_, Some(verdict)) => verdict == ack_type,
                (AckType::Gap, None) => !self.records.contains_key(&place),
                (AckType::Reject, None) => account.has_skipped_batch,
                (AckType::Release, None) => {
                    self.settings.kind != Kind::FaultFree
                        || account.is_closing
                        || account.has_turned_away
                        || self.locks.held.get(&place).is_some_and(has_waited)
                }
                _ => false,
            };
            assert!(is_right, "m{member} sends {ack_type:?} for {place:?}, and has no cause to");
            match ack_type {
                AckType::Renew => cx.tally.add("a share group's locks", "renewals", 1),
                _ => account.note_sent(request.number, place, ack_type),
            }
        }
    }

    pub fn check_delivery(&mut self, cx: &mut Context, member: usize, record: &Delivery) {
        let place = (Part::of(&record.topic, record.partition), record.offset);
        let id = self.records.get(&place).copied();
        assert!(id.is_some() && id == id_in(&record.value), "{place:?} is not the log's record");
        let count = record.receipt.attempt() as i16 + 1;
        // A member cannot know at once that a connection has ended or a leader has changed.
        let lock = self.locks.of(place).find(|lock| {
            (lock.member, lock.delivery_count, lock.is_delivered) == (member, count, false)
                && matches!(lock.end, None | Some(End::Dropped))
        });
        let lock = lock.unwrap_or_else(|| panic!("m{member} got {place:?}, and has no lock on it"));
        lock.is_delivered = true;
        let name = if lock.end.is_none() { "with a lock" } else { "after a fault took the lock" };
        cx.tally.add("a share group's deliveries", name, 1);
    }

    pub fn check_outcome(
        &mut self,
        cx: &mut Context,
        member: usize,
        (place, ack_type): (Place, AckType),
        outcome: Outcome,
    ) {
        let effect = self.accounts[member].note_outcome(place, ack_type, outcome);
        let name = match (outcome, effect) {
            (Outcome::Confirmed, Effect::Ignored) => "confirmed, though finished before",
            (Outcome::Confirmed, _) => "confirmed",
            (Outcome::Failed(_), _) => "failed",
            (Outcome::Unknown, Effect::Stored) => "unknown, and stored",
            (Outcome::Unknown, _) => "unknown, and not stored",
        };
        cx.tally.add("a share group's acknowledgements", name, 1);
        if (ack_type, outcome) == (AckType::Accept, Outcome::Confirmed) {
            self.confirmed.insert(place);
        }
        assert!(
            outcome == Outcome::Confirmed || self.settings.kind != Kind::FaultFree,
            "with no fault, m{member}'s {ack_type:?} of {place:?} ended as {outcome:?}"
        );
    }

    /// The brokers have nothing more to deliver, so each record must have had a reason to end.
    pub fn check_records_ended(&mut self, cx: &mut Context) {
        for &place in self.records.keys() {
            let last = self.locks.of(place).next().map(|it| (it.end, it.delivery_count));
            let name = match last {
                Some((Some(End::Acknowledged(AckType::Accept)), _)) => "accepted",
                Some((Some(End::Acknowledged(AckType::Reject)), _)) => "rejected",
                Some((_, count)) if count >= self.settings.delivery_limit => {
                    "at the delivery limit"
                }
                _ => panic!("{place:?} is lost: its last lock was {last:?}"),
            };
            cx.tally.add("a share group's records", name, 1);
        }
    }
}

/// The group's start offset in a partition.
pub(super) fn start(cx: &Context, part: Part) -> i64 {
    cx.cluster.share_partition(GROUP, part.topic(), part.index()).map_or(0, |it| it.start())
}
