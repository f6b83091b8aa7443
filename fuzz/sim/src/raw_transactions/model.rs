//! What must be true of transactions, given the requests that the broker has accepted.
//!
//! The model does not predict error codes, which real Kafka judges. It knows which transaction each
//! write belongs to and how that must end, and holds the broker's state and readers to that.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Fetched, Identity};
use crate::{TransactionState, TransactionSummary};

/// Says what was violated.
pub(super) type Check = Result<(), String>;

macro_rules! require {
    ($condition:expr, $($text:tt)+) => {
        if !$condition {
            return Err(format!($($text)+));
        }
    };
}
pub(super) use require;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Outcome {
    Open,
    Committed,
    Aborted,
}

#[derive(Debug)]
struct Transaction {
    identity: Identity,
    started: Duration,
    timeout: Duration,
    outcome: Outcome,
}

/// What the step just played may have done to a transactional id.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cause {
    Nothing,
    /// It added a partition, or under the new protocol tried to write.
    Addition(Identity),
    /// It was an `InitProducerId`.
    Init,
    /// It was an `EndTxn` that succeeded.
    End {
        by: Identity,
        commits: bool,
        next: Identity,
        is_new: bool,
    },
}

#[derive(Debug, Default)]
struct Id {
    /// Its producer, while the broker knows the id.
    identity: Option<Identity>,
    /// The index of its latest transaction.
    latest: Option<usize>,
}

#[derive(Debug, Default)]
pub(super) struct Model {
    ids: BTreeMap<&'static str, Id>,
    transactions: Vec<Transaction>,
    /// The transaction of each record, by partition and offset.
    records: BTreeMap<(i32, i64), usize>,
    /// The offset of each record, by partition, producer and sequence.
    sequences: BTreeMap<(i32, Identity, i32), i64>,
    /// The group's offsets in the order of their writing, each with its transaction.
    offsets: Vec<(i64, usize)>,
    stable_ends: BTreeMap<i32, i64>,
}

impl Model {
    /// The producer of the id's open transaction.
    pub(super) fn open_by(&self, id: &str) -> Option<Identity> {
        let latest = &self.transactions[self.ids.get(id)?.latest?];
        (latest.outcome == Outcome::Open).then_some(latest.identity)
    }

    /// When the id's open transaction has had its time.
    pub(super) fn deadline(&self, id: &str) -> Option<Duration> {
        let latest = &self.transactions[self.ids.get(id)?.latest?];
        (latest.outcome == Outcome::Open).then_some(latest.started + latest.timeout)
    }

    pub(super) fn next_sequence(&self, partition: i32, by: Identity) -> i32 {
        let mut used = self.sequences.range((partition, by, 0)..=(partition, by, i32::MAX));
        used.next_back().map_or(0, |(&(.., sequence), _)| sequence + 1)
    }

    /// Checks that the id's state follows from the one before, from `cause` and from the time.
    pub(super) fn observe(
        &mut self,
        now: Duration,
        id: &'static str,
        cause: Cause,
        summary: Option<&TransactionSummary>,
    ) -> Check {
        let (open_by, deadline) = (self.open_by(id), self.deadline(id));
        let (known, state) = (self.ids.entry(id).or_default(), summary.map(|it| it.state));
        let (before, after) = (known.identity, summary.map(identity_of));
        require!(after.is_none() || after >= before, "{id} went back from {before:?} to {after:?}");
        known.identity = after;
        let latest = known.latest.map(|index| &mut self.transactions[index]);

        match (latest.filter(|it| it.outcome == Outcome::Open), cause) {
            (Some(open), Cause::End { by, commits, next, is_new }) => {
                require!(by == open.identity, "{by:?} ended the transaction of {open_by:?}");
                require!(!is_new || next > by, "the next transaction shares the epoch of {by:?}");
                open.outcome = if commits { Outcome::Committed } else { Outcome::Aborted };
            }
            (Some(open), _) if state == Some(TransactionState::Ongoing) => {
                require!(after == open_by, "the transaction of {open_by:?} went to {after:?}");
                let started = summary.and_then(|it| it.started);
                require!(started == Some(open.started), "{id} moved its start to {started:?}");
            }
            (Some(open), _) => {
                let is_due = matches!(cause, Cause::Init) || Some(now) > deadline;
                require!(is_due, "the transaction of {open_by:?} ended for no reason");
                require!(after != open_by, "{open_by:?} was not fenced when it was aborted");
                open.outcome = Outcome::Aborted;
            }
            // Under the new protocol a producer may abort though nothing is open.
            (None, Cause::End { by, commits: false, is_new: true, .. }) if Some(by) == before => {
                self.begin(id, by, now, Duration::ZERO, Outcome::Aborted);
            }
            (None, Cause::End { by, commits, .. }) => {
                let repeats = known.latest.is_some_and(|index| {
                    (self.transactions[index].outcome == Outcome::Committed) == commits
                });
                require!(
                    repeats,
                    "{by:?} was told of an outcome that its transaction did not have"
                );
            }
            (None, _) => {
                if let Some(summary) = summary.filter(|it| it.state == TransactionState::Ongoing) {
                    let is_asked = matches!(cause, Cause::Addition(by) if Some(by) == after);
                    require!(is_asked, "a transaction of {after:?} was opened by {cause:?}");
                    self.begin(id, identity_of(summary), now, summary.timeout, Outcome::Open);
                }
            }
        }
        self.check_outcome(id, state)
    }

    /// Takes note of a record that the broker accepted at `offset`, in a log that ended at `end`.
    pub(super) fn record(
        &mut self,
        (id, summary): (&str, Option<&TransactionSummary>),
        (topic, partition): (&str, i32),
        (by, sequence): (Identity, i32),
        (offset, end): (i64, i64),
    ) -> Check {
        if let Some(&first) = self.sequences.get(&(partition, by, sequence)) {
            require!(offset == first, "the record at {first} was written again at {offset}");
            return Ok(());
        }
        require!(offset >= end, "a new record of {by:?} was taken for the one at {offset}");
        let transaction =
            self.transaction_of(id, summary, by, |it| *it == (topic.into(), partition))?;
        self.sequences.insert((partition, by, sequence), offset);
        self.records.insert((partition, offset), transaction);
        Ok(())
    }

    /// Takes note of an offset that the broker accepted for the group.
    pub(super) fn offset(
        &mut self,
        (id, summary): (&str, Option<&TransactionSummary>),
        by: Identity,
        offset: i64,
    ) -> Check {
        let transaction = self.transaction_of(id, summary, by, |it| it.0.starts_with("__"))?;
        self.offsets.push((offset, transaction));
        Ok(())
    }

    /// Checks a reply to a Fetch from `from`, as a consumer would read it.
    pub(super) fn check_fetch(&mut self, partition: i32, from: i64, fetched: &Fetched) -> Check {
        self.check_stable_end(partition, fetched.stable_end)?;
        let (mut seen, mut aborting) = (Vec::new(), BTreeSet::new());
        let mut listed =
            BTreeSet::from_iter(fetched.aborted.iter().map(|&(id, first)| (first, id)));
        for batch in &fetched.batches {
            require!(batch.offset < fetched.stable_end, "{} is not stable yet", batch.offset);
            while listed.first().is_some_and(|&(first, _)| first <= batch.offset) {
                aborting.extend(listed.pop_first().map(|(_, id)| id));
            }
            match batch.marker {
                Some(_) => _ = aborting.remove(&batch.identity.id),
                None if aborting.contains(&batch.identity.id) => {}
                None => seen.push(batch.offset),
            }
        }
        let end = fetched.batches.last().map_or(fetched.stable_end.max(from), |it| it.offset + 1);
        self.check_committed(partition, from, end, &seen)
    }

    /// Checks that `seen` are the offsets of the committed records from `from` to before `end`.
    pub(super) fn check_committed(
        &self,
        partition: i32,
        from: i64,
        end: i64,
        seen: &[i64],
    ) -> Check {
        let records = self.records.range((partition, from)..(partition, end));
        let committed =
            records.filter(|&(_, &it)| self.transactions[it].outcome == Outcome::Committed);
        let committed = Vec::from_iter(committed.map(|(&(_, offset), _)| offset));
        require!(seen == committed, "partition {partition} shows {seen:?}, not {committed:?}");
        Ok(())
    }

    pub(super) fn check_stable_end(&mut self, partition: i32, stable_end: i64) -> Check {
        let before = self.stable_ends.insert(partition, stable_end).unwrap_or(0);
        require!(stable_end >= before, "the last stable offset fell from {before} to {stable_end}");
        for (&(_, offset), &it) in self.records.range((partition, before)..(partition, stable_end))
        {
            let is_open = self.transactions[it].outcome == Outcome::Open;
            require!(
                !is_open,
                "{offset} of partition {partition} is stable in an open transaction"
            );
        }
        Ok(())
    }

    /// Checks an offset that the group's coordinator calls stable.
    pub(super) fn check_stable_offset(&self, offset: i64) -> Check {
        let mut written =
            self.offsets.iter().map(|&(offset, it)| (offset, self.transactions[it].outcome));
        let is_open = written.clone().any(|(_, outcome)| outcome == Outcome::Open);
        require!(!is_open, "offset {offset} is called stable while a transaction holds another");
        let expected = written.rfind(|&(_, it)| it == Outcome::Committed).map_or(-1, |it| it.0);
        require!(offset == expected, "the group's offset is {offset}, not {expected}");
        Ok(())
    }

    fn begin(
        &mut self,
        id: &'static str,
        identity: Identity,
        started: Duration,
        timeout: Duration,
        outcome: Outcome,
    ) {
        self.ids.entry(id).or_default().latest = Some(self.transactions.len());
        self.transactions.push(Transaction { identity, started, timeout, outcome });
    }

    fn check_outcome(&self, id: &str, state: Option<TransactionState>) -> Check {
        use TransactionState::*;
        let stored = match state {
            Some(Ongoing) => Outcome::Open,
            Some(PrepareCommit | CompleteCommit) => Outcome::Committed,
            Some(PrepareAbort | CompleteAbort) => Outcome::Aborted,
            Some(Empty) | None => return Ok(()),
        };
        let expected = self.ids[id].latest.map(|index| self.transactions[index].outcome);
        require!(Some(stored) == expected, "{id} is in {state:?}, but should be {expected:?}");
        Ok(())
    }

    /// The transaction of a write, which must be its producer's and still owe the partition a marker.
    fn transaction_of(
        &self,
        id: &str,
        summary: Option<&TransactionSummary>,
        by: Identity,
        is_partition: impl Fn(&(String, i32)) -> bool,
    ) -> Result<usize, String> {
        let is_awaited = summary.is_some_and(|it| it.partitions.iter().any(is_partition));
        let latest = self.ids.get(id).and_then(|it| it.latest);
        let own = latest.filter(|&index| is_awaited && self.transactions[index].identity == by);
        own.ok_or_else(|| {
            format!("a write of {by:?} was taken outside its transaction: {summary:?}")
        })
    }
}

pub(super) fn identity_of(summary: &TransactionSummary) -> Identity {
    Identity { id: summary.producer_id, epoch: summary.producer_epoch }
}
