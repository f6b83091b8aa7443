//! One partition as one share group sees it: the start offset, and the state of each record from
//! there to the end of the last batch that was fetched from.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use kafka_wire::ErrorCode;

use super::config::GroupSettings;

/// The most memory that a share partition takes beside its records, with its places in the indexes.
const OVERHEAD: usize = 600;

/// Where a record of a share partition stands.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ShareRecordState {
    /// It waits to be delivered.
    Available,
    /// A member holds its lock.
    Acquired {
        /// The member's id.
        member: Arc<str>,
        /// When the lock ends.
        until: Duration,
    },
    /// It was accepted.
    Acknowledged,
    /// It was rejected, was a gap, was aborted, or has reached the delivery limit.
    Archived,
}

use ShareRecordState::{Acknowledged, Acquired, Archived, Available};

impl ShareRecordState {
    pub(super) fn is_finished(&self) -> bool {
        matches!(self, Acknowledged | Archived)
    }

    fn is_held_by(&self, id: &str) -> bool {
        matches!(self, Acquired { member, .. } if **member == *id)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum AckType {
    Gap,
    Accept,
    Release,
    Reject,
    Renew,
}

#[derive(Clone, Debug)]
pub(crate) struct Acknowledgement {
    pub(crate) offsets: Range<i64>,
    pub(crate) ack_type: AckType,
}

/// Neighbouring records that are alike. A batch's header can claim billions of offsets, so they are
/// not kept one by one.
#[derive(Clone, Debug)]
pub(super) struct Run {
    pub(super) offsets: Range<i64>,
    pub(super) state: ShareRecordState,
    pub(super) delivery_count: i16,
}

impl Run {
    fn release(&mut self, settings: &GroupSettings) {
        let is_spent = self.delivery_count >= settings.delivery_limit;
        self.state = if is_spent { Archived } else { Available };
    }
}

#[derive(Debug)]
pub(super) struct SharePartition {
    /// The first offset that is not finished.
    pub(super) start: i64,
    /// They follow each other from `start` on, with no holes.
    pub(super) runs: Vec<Run>,
    /// Kafka stores nothing, not even the start offset, until a record's first lock has ended.
    pub(super) is_stored: bool,
    /// Whether the present leader has been asked for its records.
    pub(super) is_loaded: bool,
}

impl SharePartition {
    pub(super) fn new(start: i64, is_stored: bool) -> Self {
        Self { start, runs: Vec::new(), is_stored, is_loaded: false }
    }

    /// The end of the last batch that was fetched from.
    pub(super) fn end(&self) -> i64 {
        self.runs.last().map_or(self.start, |run| run.offsets.end)
    }

    /// Acknowledgements cannot be refused, and can give each offset a run of its own.
    pub(super) fn memory(&self) -> usize {
        let offsets = (self.end() - self.start).min(u32::MAX.into()) as usize;
        OVERHEAD + offsets * size_of::<Run>()
    }

    pub(super) fn next_expiry(&self) -> Option<Duration> {
        let ends = self.runs.iter().filter_map(|run| match run.state {
            Acquired { until, .. } => Some(until),
            _ => None,
        });
        ends.min()
    }

    /// Applies all of the acknowledgements, or none.
    pub(super) fn acknowledge(
        &mut self,
        now: Duration,
        member: &str,
        acknowledgements: &[Acknowledgement],
        settings: &GroupSettings,
    ) -> Result<(), ErrorCode> {
        // What lies below the start offset succeeds, whoever finished it and however.
        let start = self.start;
        let above = acknowledgements.iter().filter(|it| it.offsets.end > start);
        let above = above.map(|it| (it.offsets.start.max(start)..it.offsets.end, it.ack_type));
        let mut previous_end = start;
        for (offsets, ack_type) in above.clone() {
            if offsets.end > self.end() && !self.runs.is_empty() {
                return Err(ErrorCode::INVALID_REQUEST);
            }
            let is_held = offsets.start >= previous_end
                && offsets.end <= self.end()
                && self.runs_within(&offsets).all(|run| run.state.is_held_by(member));
            if !is_held || ack_type == AckType::Renew && !settings.can_renew {
                return Err(ErrorCode::INVALID_RECORD_STATE);
            }
            previous_end = offsets.end;
        }
        for (offsets, ack_type) in above {
            self.is_stored |= ack_type != AckType::Renew;
            for run in self.isolate(&offsets) {
                match (ack_type, &mut run.state) {
                    (AckType::Accept, state) => *state = Acknowledged,
                    (AckType::Gap | AckType::Reject, state) => *state = Archived,
                    (AckType::Renew, Acquired { until, .. }) => *until = settings.lock_end(now),
                    (AckType::Release | AckType::Renew, _) => run.release(settings),
                }
            }
        }
        self.tidy();
        Ok(())
    }

    pub(super) fn release_member(&mut self, member: &str, settings: &GroupSettings) {
        self.release_if(settings, |state| state.is_held_by(member));
    }

    pub(super) fn release_expired(&mut self, now: Duration, settings: &GroupSettings) {
        self.release_if(settings, |state| matches!(state, Acquired { until, .. } if *until <= now));
    }

    fn release_if(&mut self, settings: &GroupSettings, is_due: impl Fn(&ShareRecordState) -> bool) {
        for run in self.runs.iter_mut().filter(|run| is_due(&run.state)) {
            run.release(settings);
            self.is_stored = true;
        }
        self.tidy();
    }

    /// What a leader would load. Acquisitions are not stored, so the last one is not counted.
    pub(super) fn into_stored(mut self) -> Option<Self> {
        for run in self.runs.iter_mut().filter(|run| matches!(run.state, Acquired { .. })) {
            (run.state, run.delivery_count) = (Available, run.delivery_count - 1);
        }
        self.runs.pop_if(|run| run.state == Available && run.delivery_count == 0);
        self.tidy();
        self.is_loaded = false;
        self.is_stored.then_some(self)
    }

    /// Moves the start offset up to `offset`, and never back.
    pub(super) fn skip_to(&mut self, offset: i64) {
        if offset > self.start {
            let below = self.split_at(offset);
            self.runs.drain(..below);
            self.start = offset;
            self.tidy();
        }
    }

    /// The log has lost its records from `end` on. Those that take their offsets are new.
    pub(super) fn truncate(&mut self, end: i64) {
        let below = self.split_at(end);
        self.runs.truncate(below);
        self.start = self.start.min(end);
    }

    /// Gives these offsets a state and a count.
    pub(super) fn set(&mut self, run: Run) {
        let (first, after) = (self.split_at(run.offsets.start), self.split_at(run.offsets.end));
        self.runs.splice(first..after, [run]);
    }

    /// Joins neighbours that are alike, and moves the start offset past what is finished.
    pub(super) fn tidy(&mut self) {
        self.runs.dedup_by(|next, run| {
            let is_alike = next.state == run.state && next.delivery_count == run.delivery_count;
            if is_alike {
                run.offsets.end = next.offsets.end;
            }
            is_alike
        });
        let finished = self.runs.iter().take_while(|run| run.state.is_finished()).count();
        self.start =
            self.runs.drain(..finished).next_back().map_or(self.start, |it| it.offsets.end);
        self.runs.shrink_to(2 * self.runs.len());
    }

    pub(super) fn runs_within(&self, offsets: &Range<i64>) -> impl Iterator<Item = &Run> {
        let first = self.runs.partition_point(|run| run.offsets.end <= offsets.start);
        self.runs[first..].iter().take_while(|run| run.offsets.start < offsets.end)
    }

    /// The runs of exactly these offsets.
    fn isolate(&mut self, offsets: &Range<i64>) -> &mut [Run] {
        let (first, after) = (self.split_at(offsets.start), self.split_at(offsets.end));
        &mut self.runs[first..after]
    }

    /// Makes sure that no run crosses `offset`, and returns how many lie below it.
    fn split_at(&mut self, offset: i64) -> usize {
        let index = self.runs.partition_point(|run| run.offsets.end <= offset);
        let Some(run) = self.runs.get_mut(index).filter(|run| run.offsets.start < offset) else {
            return index;
        };
        let upper = Run { offsets: offset..run.offsets.end, ..run.clone() };
        run.offsets.end = offset;
        self.runs.insert(index + 1, upper);
        index + 1
    }
}
