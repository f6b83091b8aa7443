//! Which acknowledgements go to the broker when, and what its answers mean.

use core::ops::RangeInclusive;

use super::{
    acquisitions::{Acquisitions, give_up},
    outcome::{AckType, Cause, EventKind, Outcome},
    range::{Acquired, Lock, Renewal, State},
    table::Fate,
};
use crate::{Storage, code, tracker::CommitId};

/// How soon acknowledgements must be sent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Urgency {
    /// With the next fetch.
    WithFetch,
    /// Now, with a fetch if one is due.
    Now,
    /// Now, and in a request that does not wait at the broker. A commit waits, or there are renewals.
    Alone,
}

impl<S: Storage> Acquisitions<S> {
    /// The index of each partition of which anything is held, in order, with the urgency of what it has
    /// to send.
    pub fn due(&self) -> impl Iterator<Item = (usize, Option<Urgency>)> + Clone {
        let urgency = |range: &Acquired| match range.state {
            State::Decided { .. } if range.commit.is_some() => Some(Urgency::Alone),
            State::Decided { is_due: true, .. } => Some(Urgency::Now),
            State::Decided { is_due: false, .. } => Some(Urgency::WithFetch),
            _ => (range.renewal == Renewal::Due).then_some(Urgency::Alone),
        };
        let partitions = self.table.all().chunk_by(|a, b| a.index == b.index);
        partitions.map(move |it| (it[0].index as usize, it.iter().filter_map(urgency).max()))
    }

    /// The acknowledgement batches for a partition's next request, in order. Only a ShareAcknowledge of
    /// version 2 should go `with_renewals`.
    pub fn batches(
        &self,
        index: usize,
        with_renewals: bool,
    ) -> impl Iterator<Item = (RangeInclusive<i64>, AckType)> + Clone {
        let choose = self.chooser(index, with_renewals);
        let ranges = self.table.all()[self.table.partition(index)].iter();
        ranges.filter_map(move |range| Some((range.first..=range.end - 1, choose(range)?)))
    }

    /// Those [`batches`](Self::batches) have been written.
    pub fn mark_sent(&mut self, index: usize, with_renewals: bool) {
        let choose = self.chooser(index, with_renewals);
        self.table.update(self.table.partition(index), |range| {
            match choose(range) {
                Some(AckType::Renew) => range.renewal = Renewal::InFlight,
                Some(ack_type) => range.state = State::Sent(ack_type),
                None => {}
            }
            Fate::Stays
        });
    }

    /// Takes the error code for what was sent for a partition, or `None` if the reply left it out. `lock`
    /// is that of the records which were renewed.
    pub fn handle_answer(&mut self, index: usize, code: Option<i16>, lock: Lock) {
        let outcome = code.map_or(Outcome::Unknown, outcome_of);
        self.table.update(self.table.partition(index), |range| {
            let was_renewal = range.renewal == Renewal::InFlight;
            let sent = if let State::Sent(ack_type) = range.state { Some(ack_type) } else { None };
            if was_renewal {
                range.renewal = Renewal::NotDue;
            }
            match (sent, code) {
                // One offset has undone them all, and the broker does not say which.
                (Some(ack_type), Some(code::INVALID_RECORD_STATE)) if !range.goes_alone => {
                    (range.state, range.goes_alone) =
                        (State::Decided { ack_type, is_due: true }, true);
                }
                (Some(ack_type), _) => {
                    return self.reports.end(range, EventKind::Acknowledged(ack_type, outcome));
                }
                _ if outcome == Outcome::Failed(Cause::LeaderChanged) => {
                    return give_up(range, Cause::LeaderChanged, &mut self.reports);
                }
                _ if !was_renewal => {}
                (None, Some(code::NONE)) => (range.lock, range.goes_alone) = (lock, false),
                (None, Some(code::INVALID_RECORD_STATE)) => {
                    // If it is refused alone, the lock is lost or the group allows no renewal. In the
                    // second case a verdict still counts, so our clock decides.
                    range.lock.can_renew = !range.goes_alone;
                    range.goes_alone = true;
                }
                // The next tick tries again.
                (None, _) => {}
            }
            Fate::Stays
        });
        self.settle();
    }

    /// Has all verdicts so far sent at once. The commit ends when each has an outcome, and
    /// [`poll_commits`](Self::poll_commits) reports it exactly once.
    pub fn commit(&mut self) -> CommitId {
        let commit = self.reports.start_commit();
        self.table.update(self.table.everywhere(), |range| {
            if range.has_verdict() {
                range.commit.get_or_insert(commit);
            }
            Fate::Stays
        });
        self.settle();
        CommitId(commit)
    }

    /// Whether a commit has ended, well or not.
    pub fn is_complete(&self, commit: CommitId) -> bool {
        self.reports.has_ended(commit)
    }

    /// Gives what each range says in the next request. One that must go alone has it to itself.
    fn chooser(
        &self,
        index: usize,
        with_renewals: bool,
    ) -> impl Fn(&Acquired) -> Option<AckType> + Clone + use<S> {
        let mut ranges = self.table.all()[self.table.partition(index)].iter();
        let alone = ranges.find(|range| range.goes_alone && range.unsent(with_renewals).is_some());
        let alone = alone.map(|range| range.first);
        move |range| {
            range.unsent(with_renewals).filter(|_| alone.is_none_or(|it| it == range.first))
        }
    }
}

/// Only a code that the broker gives before it has changed anything proves a failure. After any other,
/// as when its write to the share coordinator timed out, the acknowledgement may have been stored.
fn outcome_of(code: i16) -> Outcome {
    match code {
        code::NONE => Outcome::Confirmed,
        code::UNKNOWN_TOPIC_OR_PARTITION
        | code::NOT_LEADER_OR_FOLLOWER
        | code::FENCED_LEADER_EPOCH
        | code::UNKNOWN_TOPIC_ID => Outcome::Failed(Cause::LeaderChanged),
        code::SHARE_SESSION_NOT_FOUND | code::INVALID_SHARE_SESSION_EPOCH => {
            Outcome::Failed(Cause::SessionEnded)
        }
        code::TOPIC_AUTHORIZATION_FAILED
        | code::GROUP_AUTHORIZATION_FAILED
        | code::UNSUPPORTED_VERSION
        | code::INVALID_REQUEST
        | code::INVALID_RECORD_STATE => Outcome::Failed(Cause::Refused { code }),
        _ => Outcome::Unknown,
    }
}
