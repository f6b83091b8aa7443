//! Which records of a partition a ShareFetch gets.
//!
//! A fetch that finds too little waits and acquires nothing. So a [`Plan`] is made first, which
//! changes nothing, and is carried out only if the fetch is answered.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use kafka_wire::messages::share_fetch_response::AcquiredRecords;
use kafka_wire::records::BatchHeader;

use super::config::GroupSettings;
use super::partition::{Run, SharePartition, ShareRecordState};
use crate::Log;

/// What a request may still be given.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub(crate) records: i64,
    pub(crate) bytes: usize,
    /// Whether `records` is a hard limit (KIP-1206), and not rounded up to the end of a batch.
    pub(crate) is_exact: bool,
    /// After this many offsets, a range in the reply ends with its batch.
    pub(crate) batch_size: i64,
    /// The first batch of a reply is sent even if it is larger than `bytes`.
    pub(crate) is_untouched: bool,
}

#[derive(Debug, Default)]
pub(crate) struct Plan {
    /// The offsets in order, each with the delivery count that it is to get.
    steps: Vec<(Range<i64>, Step)>,
    /// The size of the batches from the first that has an acquired offset to the last.
    pub(crate) bytes: usize,
    /// The end of the last batch that a step is in.
    end: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    /// With this delivery count.
    Acquire(i16),
    /// The offsets are of an aborted transaction.
    Archive,
}

impl Plan {
    pub(super) fn new(
        partition: &SharePartition,
        log: &Log,
        settings: &GroupSettings,
        budget: &mut Budget,
    ) -> Self {
        let mut plan = Self::default();
        let mut available =
            partition.runs.iter().filter(|it| it.state == ShareRecordState::Available);
        let from = available.next().map_or(partition.end(), |run| run.offsets.start);
        let log_end = if settings.read_committed { log.stable_end() } else { log.end() };
        // The limit on locks bounds the span from the start offset, finished records included.
        // Once it is reached, only the records within that span can be acquired.
        let room = settings.max_locks - (partition.end() - partition.start);
        let end = if room > 0 { log_end } else { log_end.min(partition.end()) };
        let withheld = if room > 0 { budget.records.saturating_sub(room).max(0) } else { 0 };
        budget.records -= withheld;
        // The bytes of batches that are sent only if a later one is.
        let mut between = 0;

        for header in log.batches_from(from).map(|batch| *batch.header()) {
            let offsets = header.base_offset().max(from)..header.next_offset();
            let size = between + header.size();
            let fits = size <= budget.bytes || budget.is_untouched;
            if offsets.start >= end || budget.records <= 0 || !fits {
                break;
            }
            let records_before = budget.records;
            let may_go_on = if settings.read_committed && is_aborted(log, &header) {
                let unheld = acquirable(partition, offsets);
                plan.steps.extend(unheld.map(|(offsets, _)| (offsets, Step::Archive)));
                true
            } else {
                let mut found = acquirable(partition, offsets);
                found.all(|(offsets, count)| plan.take(offsets, count, &header, settings, budget))
            };
            if budget.records < records_before {
                (plan.bytes, between) = (plan.bytes + size, 0);
                (budget.bytes, budget.is_untouched) = (budget.bytes.saturating_sub(size), false);
            } else if plan.bytes > 0 {
                between = size;
            }
            if plan.steps.last().is_some_and(|(last, _)| last.end > header.base_offset()) {
                plan.end = header.next_offset();
            }
            if !may_go_on {
                break;
            }
        }
        budget.records += withheld;
        plan
    }

    /// Takes some of these offsets, which have been delivered `count` times. Returns whether
    /// more may follow.
    fn take(
        &mut self,
        offsets: Range<i64>,
        count: i16,
        batch: &BatchHeader,
        settings: &GroupSettings,
        budget: &mut Budget,
    ) -> bool {
        let limit = redelivery_limit(count, batch, settings);
        if limit.is_some() && self.acquired().next().is_some() {
            return false;
        }
        let most = if budget.is_exact { budget.records } else { i64::MAX };
        let len = (offsets.end - offsets.start).min(most).min(limit.unwrap_or(i64::MAX));
        budget.records -= len;
        let (taken, step) = (offsets.start..offsets.start + len, Step::Acquire(count + 1));
        match self.steps.last_mut() {
            Some((last, last_step))
                if (last.end, *last_step) == (taken.start, step)
                    && (budget.is_exact || last.end - last.start < budget.batch_size) =>
            {
                last.end = taken.end;
            }
            _ => self.steps.push((taken, step)),
        }
        limit.is_none() && (budget.records > 0 || !budget.is_exact)
    }

    pub(crate) fn acquired(&self) -> impl Iterator<Item = AcquiredRecords<'static>> {
        self.steps.iter().filter_map(|(offsets, step)| match *step {
            Step::Acquire(count) => Some(
                AcquiredRecords::new()
                    .with_first_offset(offsets.start)
                    .with_last_offset(offsets.end - 1)
                    .with_delivery_count(count),
            ),
            Step::Archive => None,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    pub(super) fn carry_out(
        &self,
        partition: &mut SharePartition,
        member: &Arc<str>,
        until: Duration,
    ) {
        // As on Kafka, all of a batch counts towards the limit on locks, however little is taken.
        if self.end > partition.end() {
            let (offsets, state) = (partition.end()..self.end, ShareRecordState::Available);
            partition.runs.push(Run { offsets, state, delivery_count: 0 });
        }
        for (offsets, step) in self.steps.iter().cloned() {
            let (state, delivery_count) = match step {
                Step::Acquire(count) => {
                    (ShareRecordState::Acquired { member: member.clone(), until }, count)
                }
                Step::Archive => (ShareRecordState::Archived, 0),
            };
            partition.set(Run { offsets, state, delivery_count });
        }
        partition.tidy();
    }
}

/// Moves the start offset past aborted batches, of which there can be more than the limit on locks.
pub(super) fn skip_aborted(partition: &mut SharePartition, log: &Log) {
    if partition.runs.is_empty() {
        let headers = log.batches_from(partition.start).map(|batch| *batch.header());
        let last = headers.take_while(|header| is_aborted(log, header)).last();
        partition.skip_to(last.map_or(0, |header| header.next_offset()));
    }
}

/// A transaction's marker is not aborted data: the client gets it, and acknowledges it as a gap.
fn is_aborted(log: &Log, batch: &BatchHeader) -> bool {
    batch.is_transactional()
        && !batch.is_control()
        && (log.aborted_within(batch.base_offset(), batch.next_offset()))
            .any(|aborted| aborted.producer_id == batch.producer_id())
}

/// Those of `offsets` that are available, and then those that the partition has yet to take in,
/// each with its delivery count.
fn acquirable(
    partition: &SharePartition,
    offsets: Range<i64>,
) -> impl Iterator<Item = (Range<i64>, i16)> + use<> {
    let runs = partition.runs_within(&offsets).filter(|it| it.state == ShareRecordState::Available);
    let mut found = Vec::from_iter(runs.map(|run| {
        let within = run.offsets.start.max(offsets.start)..run.offsets.end.min(offsets.end);
        (within, run.delivery_count)
    }));
    found.push((partition.end().max(offsets.start)..offsets.end, 0));
    found.into_iter().filter(|(offsets, _)| !offsets.is_empty())
}

/// From half of the delivery limit on, records come in ever smaller numbers and without others,
/// and the last attempt comes alone. So one that crashes its consumers takes no others with it.
fn redelivery_limit(count: i16, batch: &BatchHeader, settings: &GroupSettings) -> Option<i64> {
    let threshold = ((settings.delivery_limit + 1) / 2).max(2);
    let batch_len = batch.next_offset() - batch.base_offset();
    (count >= threshold).then(|| match count + 1 >= settings.delivery_limit {
        true => 1,
        false => (batch_len >> (count - threshold + 1)).max(1),
    })
}
