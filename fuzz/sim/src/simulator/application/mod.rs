//! An application on a consumer. It keeps its own account of what it may be given, and checks
//! every event, record and commit against that.

mod acks;
mod closing;
mod commits;
mod cursor;
mod events;
mod limits;
mod position;
mod problems;
mod reading;
mod seeks;
mod waits;
mod work;

use std::time::Duration;

use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::{CommitId, CommitPolicy, Scope};
use kafka_consumer::{Consumer, Split, Storage};

use self::commits::Commits;
use self::cursor::Cursor;
pub(super) use self::events::view_of;
use self::position::Notices;
pub(super) use self::position::Snapshot;
use self::reading::Reading;
pub(super) use self::seeks::Seek;
use self::waits::Waits;
use self::work::{GivenBack, Work};
use super::Check;
use super::context::{Context, Part, note};
use super::habits::Form;
use super::ledger::OwnershipId;
use super::random::Random;
use super::setup::{Profile, Subscription};
use crate::host::Host;

const COMMIT_INTERVAL: Duration = Duration::from_millis(1500);

/// What the application knows of one partition.
#[derive(Debug, Default)]
struct PartitionState {
    is_owned: bool,
    is_paused: bool,
    /// The latest, which may have ended.
    ownership: Option<Ownership>,
    split: Option<Split>,
    /// Its split has ended, so it must be revoked or lost.
    awaits_loss: bool,
    cursor: Cursor,
    notices: Notices,
    commits: Commits,
}

#[derive(Clone, Copy, Debug)]
struct Ownership {
    id: OwnershipId,
    generation: Option<i32>,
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
    /// Chooses how it reads, and which work fails.
    random: Random,
    reading: Reading,
    work: Vec<Work>,
    given_back: Vec<GivenBack>,
    /// How many records it has been given.
    taken: u64,
    waits: Waits,
    activity: Activity,
    has_had_pattern: bool,
    is_closing: bool,
    /// Since when its close has waited for acks.
    draining_since: Option<Duration>,
    commit_at: Duration,
    /// Its commits that no report has covered yet.
    unreported_commits: Vec<CommitId>,
    /// Since when every report has had a commit that was refused or timed out.
    commits_fail_since: Option<Duration>,
    /// What `group_metadata` gave while the application still had all that it takes for its own.
    generation_shown: Option<i32>,
}

impl Application {
    pub fn new(member: usize, profile: Profile, started_at: Duration, seed: u64) -> Self {
        Self {
            member,
            profile,
            started_at,
            clock_jumps: Duration::ZERO,
            partitions: Default::default(),
            random: Random::new(seed, &[]),
            reading: Reading::default(),
            work: Vec::new(),
            given_back: Vec::new(),
            taken: 0,
            waits: Waits::default(),
            activity: Activity::Polling,
            has_had_pattern: false,
            is_closing: false,
            draining_since: None,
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

    /// Whether it has yet to hear that a partition of its own ends at `offset`.
    pub fn awaits_eof(&self, part: Part, offset: i64) -> bool {
        self.profile.habits.hears_eof && self.partitions[part.0].cursor.eof != Some(offset)
    }

    pub fn note_subscription(&mut self, subscription: Subscription) {
        self.has_had_pattern |= matches!(subscription, Subscription::Pattern(_));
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
        self.drop_stale_copies(&host.consumer)?;
        let before = self.taken;
        loop {
            self.finish_work(cx, &mut host.consumer, now)?;
            if !self.finish_activity(cx, &mut host.consumer, now) {
                // The event that it is busy with may have shown it a new generation.
                self.check_group_metadata(cx, &host.consumer)?;
                break;
            }
            if self.commits_itself() && cx.now >= self.commit_at {
                self.commit_at_interval(cx, &mut host.consumer, now);
            }
            // To poll for an event is to be done with the one before, which may let records come.
            if !self.read(cx, host, now)?
                && !self.poll_event(cx, &mut host.consumer, now)?
                && !self.read(cx, host, now)?
                && !host.consumer.has_news()
            {
                self.check_group_metadata(cx, &host.consumer)?;
                self.check_ended_splits()?;
                self.drop_stale_copies(&host.consumer)?;
                if !self.is_closing {
                    self.check_nothing_is_held_back(cx, &host.consumer, now)?;
                }
                break;
            }
        }
        if !self.is_closing {
            self.check_unfinished(cx, &host.consumer)?;
        }
        Ok(self.taken - before)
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

    /// In in-order mode a commit would ack the record in hand.
    fn commits_itself(&self) -> bool {
        self.profile.commits != CommitPolicy::Automatic
            && self.has_free_worker()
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
        self.has_free_worker()
    }

    fn has_free_worker(&self) -> bool {
        match self.profile.habits.form {
            Form::Batches(_) => self.work.is_empty(),
            _ => self.work.len() < self.profile.habits.workers,
        }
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
