//! The rules across partitions: sharing the workers, retries, draining and timeouts.

use std::{
    collections::{BTreeMap, BTreeSet},
    mem,
    ops::Range,
    time::Duration,
    vec,
    vec::Vec,
};

use super::queue::{Job, Queue};
use crate::runner::settings::Settings;

/// A record that has been queued for between one and two of these is compacted.
const COMPACTION_INTERVAL: Duration = Duration::from_secs(1);
/// A longer gap between two calls of `advance` means that the process was frozen.
const LONGEST_STEP: Duration = Duration::from_secs(1);

/// How a worker's turn with a record ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::runner) enum Outcome {
    /// It has been acked, or needs no ack because its partition was lost or sought.
    Done,
    /// The handler failed at this time, and is to be tried again.
    Retry(Duration),
    /// It cannot be handled, so the run ends.
    Fatal,
}

#[derive(Debug)]
pub(in crate::runner) struct Scheduler<R> {
    settings: Settings,
    now: Duration,
    /// The time that has passed while the process was not frozen. Handlers are timed by it.
    time_awake: Duration,
    partitions: Vec<Partition<R>>,
    workers: Vec<Worker>,
    /// How many of them are [`Worker::Running`].
    running: usize,
    /// No handler can time out before `time_awake` reaches this.
    next_timeout: Duration,
    /// The partitions that have a record ready, in the order in which they get a worker.
    turns: BTreeSet<Turn>,
    next_turn: u64,
    /// The records that wait for a retry, by when it is due and by sequence number.
    retries: BTreeMap<(Duration, u64), Job<R>>,
    /// When each drain gives up, with its partition.
    drain_deadlines: BTreeSet<(Duration, usize)>,
    given_back: Vec<R>,
    next_sequence: u64,
    /// How many records are queued or wait for a retry.
    waiting: usize,
    is_stopping: bool,
    /// When to compact next, and the sequence numbers of the records to compact then.
    compaction: (Duration, Range<u64>),
}

#[derive(Debug)]
struct Partition<R> {
    queue: Queue<R>,
    state: State,
    running: usize,
    /// Its entry in `turns`.
    turn: Option<Turn>,
    /// Records with a lower sequence number are of a former assignment.
    assigned_from: u64,
    highest_started: u64,
}

#[derive(Debug, Clone, Copy)]
enum State {
    Open,
    /// It finishes the records below a sequence number and gives back the rest, so that the commit
    /// covers every record that was handled.
    Draining {
        below: u64,
        until: Duration,
    },
}

/// The partition with the fewest workers goes first, so a slow one cannot collect them all. Among
/// equals, it is the one that has waited longest.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    running: usize,
    number: u64,
    partition: usize,
}

#[derive(Debug, Clone, Copy)]
enum Worker {
    Idle,
    Running {
        partition: usize,
        sequence: u64,
        since: Duration,
    },
    /// Its handler has outlasted the timeout, and is no longer waited for.
    TimedOut,
}

impl<R> Scheduler<R> {
    pub fn new(settings: Settings, now: Duration) -> Self {
        Self {
            settings,
            now,
            time_awake: Duration::ZERO,
            partitions: Vec::new(),
            workers: vec![Worker::Idle; settings.concurrency],
            running: 0,
            next_timeout: settings.handler_timeout,
            turns: BTreeSet::new(),
            next_turn: 0,
            retries: BTreeMap::new(),
            drain_deadlines: BTreeSet::new(),
            given_back: Vec::new(),
            next_sequence: 0,
            waiting: 0,
            is_stopping: false,
            compaction: (now, 0..0),
        }
    }

    /// Gives the index by which a new partition is known from now on.
    pub fn add_partition(&mut self) -> usize {
        self.partitions.push(Partition {
            queue: Queue::new(),
            state: State::Open,
            running: 0,
            turn: None,
            assigned_from: 0,
            highest_started: 0,
        });
        self.partitions.len() - 1
    }

    /// Takes a record. Those of a partition that have the same `key` run one at a time, in order.
    pub fn push(&mut self, partition: usize, key: Option<u64>, record: R) {
        let row = &mut self.partitions[partition];
        if self.is_stopping || matches!(row.state, State::Draining { .. }) {
            return self.given_back.push(record);
        }
        row.queue.push(Job { record, failures: 0, partition, key, sequence: self.next_sequence });
        self.next_sequence += 1;
        self.waiting += 1;
        self.update_turn(partition);
    }

    /// Gives an idle worker its next record, which it must pass to [`finish`](Self::finish).
    pub fn start(&mut self, worker: usize) -> Option<Job<R>> {
        let partition = self.turns.pop_first()?.partition;
        let row = &mut self.partitions[partition];
        row.turn = None;
        let job = row.queue.pop()?;
        row.running += 1;
        row.highest_started = row.highest_started.max(job.sequence);
        self.waiting -= 1;
        self.running += 1;
        self.workers[worker] =
            Worker::Running { partition, sequence: job.sequence, since: self.time_awake };
        self.update_turn(partition);
        Some(job)
    }

    pub fn finish(&mut self, worker: usize, mut job: Job<R>, outcome: Outcome) {
        let partition = job.partition;
        if let Worker::Running { .. } = mem::replace(&mut self.workers[worker], Worker::Idle) {
            self.running -= 1;
        }
        let row = &mut self.partitions[partition];
        row.running -= 1;
        let is_ours = job.sequence >= row.assigned_from;
        match outcome {
            Outcome::Retry(failed_at) if is_ours => {
                job.failures = job.failures.saturating_add(1);
                let due = failed_at.saturating_add(self.settings.backoff_after(job.failures));
                match row.state {
                    State::Draining { below, until } if job.sequence >= below || due >= until => {
                        self.give_up(job);
                    }
                    _ => {
                        self.waiting += 1;
                        self.retries.insert((due, job.sequence), job);
                    }
                }
            }
            Outcome::Fatal => {
                self.stop();
                self.give_up(job);
            }
            Outcome::Done | Outcome::Retry(_) => row.queue.release(job.key),
        }
        self.update_turn(partition);
    }

    /// Starts to drain a partition for a hand-over.
    pub fn revoke(&mut self, partition: usize) {
        let row = &mut self.partitions[partition];
        if matches!(row.state, State::Draining { .. }) {
            return;
        }
        let until = self.now.saturating_add(self.settings.drain_timeout);
        row.state = State::Draining { below: u64::MAX, until };
        self.drain_deadlines.insert((until, partition));
        let too_late = self.retries.range((until, 0)..).map(|(_, job)| job);
        let too_late = too_late.filter(|job| job.partition == partition).map(|job| job.sequence);
        let below = too_late.fold(row.highest_started, u64::min);
        self.give_back_from(partition, below);
    }

    /// Drops the waiting records of a partition that was lost, or that is assigned anew. One that
    /// still runs keeps its key busy.
    pub fn reset(&mut self, partition: usize) {
        self.remove_from(partition, 0);
        let row = &mut self.partitions[partition];
        row.assigned_from = self.next_sequence;
        if let State::Draining { until, .. } = mem::replace(&mut row.state, State::Open) {
            self.drain_deadlines.remove(&(until, partition));
        }
    }

    /// Drains every partition, and takes no more records.
    pub fn stop(&mut self) {
        if !mem::replace(&mut self.is_stopping, true) {
            (0..self.partitions.len()).for_each(|partition| self.revoke(partition));
        }
    }

    /// Stops without draining, because nothing can be committed any more.
    pub fn abort(&mut self) {
        self.is_stopping = true;
        (0..self.partitions.len()).for_each(|partition| self.reset(partition));
    }

    /// Lets time pass. If a handler has outlasted its timeout, this stops and gives its worker.
    pub fn advance(&mut self, now: Duration) -> Option<usize> {
        self.time_awake += now.saturating_sub(self.now).min(LONGEST_STEP);
        self.now = now;
        while let Some(&(until, partition)) = self.drain_deadlines.first()
            && until <= now
        {
            self.drain_deadlines.pop_first();
            self.give_back_from(partition, 0);
        }
        while let Some(retry) = self.retries.first_entry().filter(|retry| retry.key().0 <= now) {
            let job = retry.remove();
            let partition = job.partition;
            self.partitions[partition].queue.make_ready(job);
            self.update_turn(partition);
        }
        self.time_out_handler()
    }

    /// Calls `compact` once for each record that has been queued for long. The few records of a slow
    /// key could otherwise keep so many fetch buffers alive that the limit on bytes stops all keys.
    pub fn compact_old_records(&mut self, mut compact: impl FnMut(&mut R)) {
        let (due, old) = self.compaction.clone();
        if self.now < due {
            return;
        }
        self.compaction =
            (self.now.saturating_add(COMPACTION_INTERVAL), old.end..self.next_sequence);
        for row in &mut self.partitions {
            row.queue.for_each(|job| {
                if old.contains(&job.sequence) {
                    compact(&mut job.record);
                }
            });
        }
    }

    /// The records that will not be handled here, and that a hand-over must not wait for.
    pub fn take_given_back(&mut self) -> Vec<R> {
        mem::take(&mut self.given_back)
    }

    pub fn has_ready(&self) -> bool {
        !self.turns.is_empty()
    }

    /// How many records it can hold with none queued: one for each worker, and those that wait for a retry.
    #[cfg(feature = "share")]
    pub fn places(&self) -> usize {
        self.workers.len() + self.retries.len()
    }

    pub fn next_retry(&self) -> Option<Duration> {
        self.retries.first_key_value().map(|(&(due, _), _)| due)
    }

    pub fn is_stopping(&self) -> bool {
        self.is_stopping
    }

    /// Whether no record waits, and no handler is waited for.
    pub fn is_idle(&self) -> bool {
        self.waiting == 0 && self.running == 0
    }

    pub fn has_timed_out(&self, worker: usize) -> bool {
        matches!(self.workers[worker], Worker::TimedOut)
    }

    fn time_out_handler(&mut self) -> Option<usize> {
        if self.time_awake < self.next_timeout {
            return None;
        }
        let running = self.workers.iter().enumerate().filter_map(|(index, worker)| match *worker {
            Worker::Running { partition, sequence, since } => {
                Some((since, index, partition, sequence))
            }
            Worker::Idle | Worker::TimedOut => None,
        });
        let oldest = running.min();
        let since = oldest.map_or(self.time_awake, |(since, ..)| since);
        self.next_timeout = since.saturating_add(self.settings.handler_timeout);
        let (_, worker, partition, sequence) =
            oldest.filter(|_| self.time_awake >= self.next_timeout)?;
        self.workers[worker] = Worker::TimedOut;
        self.running -= 1;
        self.stop();
        self.give_back_from(partition, sequence);
        Some(worker)
    }

    /// Gives back a record that was started. The commit cannot pass it, so the later records of its
    /// partition go back too, and none of its key can overtake it.
    fn give_up(&mut self, job: Job<R>) {
        self.give_back_from(job.partition, job.sequence);
        let row = &mut self.partitions[job.partition];
        row.queue.release(job.key);
        if job.sequence >= row.assigned_from {
            self.given_back.push(job.record);
        }
    }

    fn give_back_from(&mut self, partition: usize, sequence: u64) {
        if let State::Draining { below, .. } = &mut self.partitions[partition].state
            && sequence < *below
        {
            *below = sequence;
            let removed = self.remove_from(partition, sequence);
            self.given_back.extend(removed.into_iter().map(|job| job.record));
        }
    }

    /// Takes out a partition's waiting records from this sequence number on, oldest first.
    fn remove_from(&mut self, partition: usize, sequence: u64) -> Vec<Job<R>> {
        let queue = &mut self.partitions[partition].queue;
        let mut removed = queue.split_off(sequence);
        let is_removed = |job: &Job<R>| job.partition == partition && job.sequence >= sequence;
        for (_, job) in self.retries.extract_if(.., |_, job| is_removed(job)) {
            queue.release(job.key);
            removed.push(job);
        }
        removed.sort_unstable_by_key(|job| job.sequence);
        self.waiting -= removed.len();
        self.update_turn(partition);
        removed
    }

    fn update_turn(&mut self, partition: usize) {
        let row = &mut self.partitions[partition];
        let number = row.turn.map_or(self.next_turn, |turn| turn.number);
        let turn =
            row.queue.has_ready().then_some(Turn { running: row.running, number, partition });
        if turn != row.turn {
            mem::replace(&mut row.turn, turn).inspect(|old| _ = self.turns.remove(old));
            self.turns.extend(turn);
            self.next_turn += 1;
        }
    }
}
