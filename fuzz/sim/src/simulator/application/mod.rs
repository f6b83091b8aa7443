//! An application on a consumer. It keeps its own account of what it may be given, and checks
//! every event, record and commit against that.

mod commits;
mod cursor;
mod events;
mod position;
mod problems;
mod seeks;
mod waits;

use std::time::Duration;

use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::{CommitId, CommitPolicy, Position, Receipt, Scope};
use kafka_consumer::{Consumer, Storage};

use self::commits::Commits;
use self::cursor::Cursor;
pub(super) use self::events::view_of;
use self::position::Notices;
pub(super) use self::position::Snapshot;
pub(super) use self::seeks::Seek;
use self::waits::Waits;
use super::Check;
use super::context::{Context, Part, check, note, verify};
use super::ledger::{OwnershipId, RecordId, Written};
use super::producer::id_in;
use super::setup::Profile;
use crate::Delivery;
use crate::host::Host;

const COMMIT_INTERVAL: Duration = Duration::from_millis(1500);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

/// What the application knows of one partition.
#[derive(Debug, Default)]
struct PartitionState {
    is_owned: bool,
    is_paused: bool,
    /// The latest, which may have ended.
    ownership: Option<Ownership>,
    cursor: Cursor,
    notices: Notices,
    commits: Commits,
}

#[derive(Clone, Copy, Debug)]
struct Ownership {
    id: OwnershipId,
    generation: Option<i32>,
}

#[derive(Debug)]
struct Work {
    id: RecordId,
    part: Part,
    ownership: OwnershipId,
    /// The [`Cursor::run`] in which it was delivered.
    run: u32,
    receipt: Receipt,
    position: Position,
    done_at: Duration,
}

/// What the thread that polls is doing, apart from records.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Activity {
    Polling,
    HandlingAssigned {
        until: Duration,
        /// The program then ends.
        fails: bool,
    },
    /// Commits are manual, and it finishes its work and commits before it polls again.
    HandingOver {
        parts: Vec<Part>,
        since: Duration,
    },
    /// It has had the consumer's last event.
    Ended,
}

#[derive(Debug)]
pub(super) struct Application {
    member: usize,
    profile: Profile,
    started_at: Duration,
    /// How far the process's clock has jumped ahead since.
    clock_jumps: Duration,
    partitions: [PartitionState; Part::COUNT],
    work: Vec<Work>,
    waits: Waits,
    activity: Activity,
    is_closing: bool,
    commit_at: Duration,
    /// Its commits that no report has covered yet.
    unreported_commits: Vec<CommitId>,
    /// Since when every report has had a commit that was refused or timed out.
    commits_fail_since: Option<Duration>,
    /// What `group_metadata` gave while the application still had all that it takes for its own.
    generation_shown: Option<i32>,
}

impl Application {
    pub fn new(member: usize, profile: Profile, started_at: Duration) -> Self {
        Self {
            member,
            profile,
            started_at,
            clock_jumps: Duration::ZERO,
            partitions: Default::default(),
            work: Vec::new(),
            waits: Waits::default(),
            activity: Activity::Polling,
            is_closing: false,
            commit_at: Duration::ZERO,
            unreported_commits: Vec::new(),
            commits_fail_since: None,
            generation_shown: None,
        }
    }

    pub fn next_time(&self) -> Option<Duration> {
        let own = match self.activity {
            Activity::HandlingAssigned { until, .. } => Some(until),
            _ => self.commits_itself().then_some(self.commit_at),
        };
        self.work.iter().map(|work| work.done_at).chain(own).min()
    }

    pub fn is_busy(&self) -> bool {
        !self.work.is_empty() || matches!(self.activity, Activity::HandlingAssigned { .. })
    }

    pub fn has_ended(&self) -> bool {
        self.activity == Activity::Ended
    }

    pub fn owns(&self, part: Part) -> bool {
        self.partitions[part.0].is_owned
    }

    pub fn awaits_commit_report(&self) -> bool {
        !self.unreported_commits.is_empty()
    }

    pub fn awaits_end_of_wait(&self, cx: &Context) -> bool {
        self.waits.is_any_open(cx)
    }

    pub fn note_freeze(&mut self, until: Duration) {
        self.waits.frozen_until = until;
    }

    pub fn note_clock_jump(&mut self, cx: &mut Context, by: Duration) {
        self.clock_jumps += by;
        for work in self.work.iter().filter(|work| !self.owns(work.part)) {
            cx.ledger.allow_repeats(work.ownership, "work outlasted the hand-over");
        }
    }

    /// Finishes the work that is due, and takes events and records while it has a free worker.
    /// Gives the number of records.
    pub fn turn<S: Storage>(
        &mut self,
        cx: &mut Context,
        host: &mut Host<S>,
        now: Duration,
    ) -> Check<u64> {
        self.check_group_metadata(cx, &host.consumer)?;
        let mut taken = 0;
        loop {
            self.finish_work(cx, &mut host.consumer, now);
            if !self.finish_activity(cx, &mut host.consumer, now) {
                return Ok(taken);
            }
            if self.commits_itself() && cx.now >= self.commit_at {
                self.commit(cx, &mut host.consumer, now);
            }
            if let Some(record) = host.poll_record(now) {
                self.start_work(cx, &record)?;
                taken += 1;
            } else if !self.poll_event(cx, &mut host.consumer, now)?
                && host.consumer.poll_batch(now).is_none()
                && !host.consumer.has_news()
            {
                self.check_group_metadata(cx, &host.consumer)?;
                return Ok(taken);
            }
        }
    }

    pub fn pause<S: Storage>(
        &mut self,
        consumer: &mut Consumer<S>,
        scope: Scope<'_>,
        paused: bool,
    ) {
        let done = if paused { consumer.pause(scope) } else { consumer.resume(scope) };
        done.expect("there is room to pause every partition");
        let covers = |part: &Part| match scope {
            Scope::Topic(topic) => part.topic() == topic,
            Scope::Partition(topic, index) => *part == Part::of(topic, index),
            _ => true,
        };
        Part::all().filter(covers).for_each(|part| self.partitions[part.0].is_paused = paused);
    }

    pub fn close<S: Storage>(&mut self, to: &mut Consumer<S>, now: Duration, mode: CloseMode) {
        self.is_closing = true;
        if matches!(self.activity, Activity::HandlingAssigned { .. }) {
            self.activity = Activity::Polling;
        }
        to.close(now, mode, CLOSE_TIMEOUT);
    }

    /// The process has died, or is about to close with work unfinished.
    pub fn abandon(&mut self, cx: &mut Context) {
        self.work.clear();
        // Of one that was given up, the commit may have failed with the report still to come.
        for part in Part::all() {
            self.allow_repeats(cx, part, "a process ended with work uncommitted");
        }
    }

    /// In in-order mode a commit would ack the record in hand.
    fn commits_itself(&self) -> bool {
        self.profile.commits != CommitPolicy::Automatic
            && self.work.len() < self.profile.workers
            && self.activity == Activity::Polling
    }

    /// Says whether it is free to poll.
    fn finish_activity<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        now: Duration,
    ) -> bool {
        match self.activity {
            Activity::Polling => {}
            Activity::HandlingAssigned { until, fails } if until <= cx.now => {
                if fails {
                    note!(cx, "m{}'s handler of Assigned fails", self.member);
                    cx.tally.add("application", "handler of Assigned failed", 1);
                    self.abandon(cx);
                    self.close(consumer, now, CloseMode::Default);
                }
                self.activity = Activity::Polling;
            }
            Activity::HandingOver { .. } if self.work.is_empty() => {
                self.finish_hand_over(cx, consumer, now);
            }
            _ => return false,
        }
        self.work.len() < self.profile.workers
    }

    fn finish_work<S: Storage>(&mut self, cx: &mut Context, to: &mut Consumer<S>, now: Duration) {
        for work in self.work.extract_if(.., |work| work.done_at <= cx.now) {
            cx.ledger.entries[work.id].is_processed = true;
            // One that is kept for a while may outlive its topic, or the end of its log.
            if work.id % 32 == 0 || cx.stored_positions[work.part.0].is_none() {
                cx.stored_positions[work.part.0] = Some((work.id, work.position));
            }
            if self.profile.workers > 1 {
                to.ack(now, work.receipt);
            }
        }
    }

    fn start_work(&mut self, cx: &mut Context, record: &Delivery) -> Check {
        let (member, offset) = (self.member, record.offset);
        let part = Part::of(&record.topic, record.partition);
        let what = |flaw: &str| format!("m{member} was given {part:?}@{offset} {flaw}");
        let id = id_in(&record.value).ok_or_else(|| what("damaged"))?;
        let written @ Written { is_visible, is_slow, .. } = cx.ledger.entries[id].written;
        check!((written.part, written.offset) == (part, offset), "{}", what("from another place"));
        check!(is_visible, "{}", what("of an aborted transaction"));
        let is_undecided = cx.transactions[part.0].is_some_and(|open| id >= open.first_record);
        let is_early = is_undecided && cx.setup.read_committed;
        verify!(cx, Committed, !is_early, "{}", what("while a transaction was open"));

        self.waits.note_progress(part);
        let state = &mut self.partitions[part.0];
        check!(!state.is_paused, "{}", what("while paused"));
        verify!(cx, Owned, state.is_owned, "{}", what("without owning the partition"));
        let ownership = state.ownership.expect("it is owned");
        let is_granted = record.receipt.generation() == ownership.generation;
        verify!(cx, Generation, is_granted, "{}", what("with another generation"));
        self.check_order(cx, part, id).map_err(|flaw| what(&flaw))?;
        self.check_start_is_committed(cx, part).map_err(|flaw| what(&flaw))?;

        let time = match cx.noise.below(12) {
            _ if is_slow => cx.setup.timings().max_poll + cx.noise.millis(500..=2500),
            0 if cx.setup.has_delays => cx.noise.millis(1..=400),
            _ => Duration::ZERO,
        };
        if !time.is_zero() {
            note!(cx, "m{member} takes {part:?}@{offset} for {time:?}");
        }
        cx.ledger.deliver(id, ownership.id, &mut cx.tally);
        let (run, &Delivery { receipt, position, .. }) =
            (self.partitions[part.0].cursor.run, record);
        let done_at = cx.now + time;
        self.work.push(Work { id, part, ownership: ownership.id, run, receipt, position, done_at });
        Ok(())
    }

    fn allow_repeats(&self, cx: &mut Context, part: Part, reason: &'static str) {
        if let Some(ownership) = self.partitions[part.0].ownership {
            cx.ledger.allow_repeats(ownership.id, reason);
        }
    }

    /// The most that the process's clock can have counted since then.
    fn time_since(&self, cx: &Context, then: Duration) -> Duration {
        cx.now - then.max(self.started_at) + self.clock_jumps
    }
}
