//! An application on a consumer. It keeps its own account of what it may be given, and checks
//! every event, record and commit against that.

use std::time::Duration;

use kafka_consumer::member::{ErrorKind, Reason};
use kafka_consumer::tracker::{CommitId, CommitPolicy, Notice, Partitions, Receipt, Scope, Target};
use kafka_consumer::{Consumer, Error, Event, Problem, ProblemKind, Storage};
use kafka_wire::ErrorCode;

use super::Check;
use super::ledger::{RecordId, TenureId};
use super::producer::id_in;
use super::setup::{MAX_POLL, Profile, SESSION, SMALL_BUFFER, Setup, Style};
use super::stage::{Part, Stage, check, note};
use crate::Delivery;
use crate::host::Host;

const COMMIT_INTERVAL: Duration = Duration::from_millis(1500);

/// What the next record of a partition must be.
#[derive(Clone, Copy, Debug, Default)]
enum Next {
    #[default]
    Any,
    From(i64),
    After(RecordId),
}

/// What the application knows of one partition.
#[derive(Debug, Default)]
struct Holding {
    is_owned: bool,
    is_paused: bool,
    /// The latest, which may have ended.
    tenure: Option<TenureId>,
    next: Next,
    last_commit: Option<i64>,
    /// How many times its position has been sent back in this tenure, and no commit has shown it.
    rewinds: u32,
    was_rewound: bool,
}

#[derive(Debug)]
struct Work {
    id: RecordId,
    part: Part,
    tenure: TenureId,
    receipt: Receipt,
    done_at: Duration,
}

#[derive(Debug)]
pub(super) struct Application {
    member: usize,
    profile: Profile,
    holdings: [Holding; Part::COUNT],
    work: Vec<Work>,
    /// Commits are manual, and it finishes its work and commits before it polls again.
    is_handing_over: bool,
    commit_at: Duration,
    /// Its commits that no report has covered yet.
    commits: Vec<CommitId>,
    /// It has had the consumer's last event.
    pub has_ended: bool,
}

/// What an event asks the application to do, once the event no longer borrows the consumer.
enum Reaction {
    None,
    Skip(Part, i64),
    Retry(Part),
}

impl Application {
    pub fn new(member: usize, profile: Profile) -> Self {
        let (holdings, work, commits, commit_at) = Default::default();
        let (is_handing_over, has_ended) = (false, false);
        Self { member, profile, holdings, work, is_handing_over, commit_at, commits, has_ended }
    }

    pub fn next_time(&self) -> Option<Duration> {
        let commit = self.commits_itself().then_some(self.commit_at);
        self.work.iter().map(|work| work.done_at).chain(commit).min()
    }

    pub fn is_busy(&self) -> bool {
        !self.work.is_empty()
    }

    pub fn owns(&self, part: Part) -> bool {
        self.holdings[part.0].is_owned
    }

    pub fn was_rewound(&self, part: Part) -> bool {
        self.holdings[part.0].was_rewound
    }

    /// Finishes the work that is due, and takes events and records while it has a free worker.
    /// Gives the number of records.
    pub fn turn<S: Storage>(
        &mut self,
        stage: &mut Stage,
        host: &mut Host<S>,
        now: Duration,
    ) -> Check<u64> {
        let mut taken = 0;
        loop {
            self.finish_work(stage, &mut host.consumer, now);
            if self.has_ended || self.work.len() >= self.profile.workers {
                return Ok(taken);
            }
            if self.is_handing_over && self.is_busy() {
                return Ok(taken);
            }
            if self.is_handing_over || (self.commits_itself() && stage.now >= self.commit_at) {
                (self.is_handing_over, self.commit_at) = (false, stage.now + COMMIT_INTERVAL);
                self.commits.push(host.consumer.commit(now));
            }
            if let Some(record) = host.poll_record(now) {
                self.start_work(stage, &record)?;
                taken += 1;
            } else if let Some(event) = host.consumer.poll_event(now) {
                let reaction = self.hear(stage, event)?;
                self.react(stage, &mut host.consumer, reaction);
            } else if host.consumer.poll_batch(now).is_none() {
                return Ok(taken);
            }
        }
    }

    pub fn pause<S: Storage>(&mut self, consumer: &mut Consumer<S>, scope: Scope<'_>, wish: bool) {
        let done = if wish { consumer.pause(scope) } else { consumer.resume(scope) };
        done.expect("there is room for a wish on every partition");
        let covers = |part: &Part| match scope {
            Scope::Topic(topic) => part.topic() == topic,
            Scope::Partition(topic, index) => *part == Part::of(topic, index),
            _ => true,
        };
        Part::all().filter(covers).for_each(|part| self.holdings[part.0].is_paused = wish);
    }

    pub fn seek<S: Storage>(
        &mut self,
        stage: &mut Stage,
        consumer: &mut Consumer<S>,
        part: Part,
        target: Target,
    ) {
        if !self.owns(part) || consumer.seek(part.topic(), part.index(), target).is_err() {
            return;
        }
        note!(stage, "m{} seeks {part:?} to {target:?}", self.member);
        let offset = if let Target::Position(at) = target { Some(at.offset()) } else { None };
        self.restart(stage, part, offset.map_or(Next::Any, Next::From));
        stage.ledger.excuse_below(part, offset.unwrap_or(0));
        stage.ledger.rewind(part, offset.unwrap_or(0));
    }

    /// The process has died, or is about to close with work unfinished.
    pub fn abandon(&mut self, stage: &mut Stage) {
        self.work.clear();
        self.holdings.iter().flat_map(|it| it.tenure).for_each(|it| stage.ledger.spoil(it));
    }

    /// Commits before a close, as one must whose commits are manual.
    pub fn commit<S: Storage>(&mut self, consumer: &mut Consumer<S>, now: Duration) {
        self.commits.push(consumer.commit(now));
    }

    /// Checks a commit as it is sent.
    pub fn check_commit(&mut self, stage: &mut Stage, part: Part, offset: i64) -> Check {
        let (member, holding) = (self.member, &mut self.holdings[part.0]);
        if let Some(earlier) = holding.last_commit.replace(offset).filter(|&last| offset < last) {
            check!(
                holding.rewinds > 0 || stage.ledger.is_rewritten(part),
                "m{member} commits {part:?} at {offset} after {earlier}, with no seek between"
            );
            holding.rewinds = holding.rewinds.saturating_sub(1);
        }
        if let Some(open) = stage.ledger.first_unprocessed(part).filter(|&open| open < offset) {
            check!(
                stage.ledger.is_rewritten(part),
                "m{member} commits {part:?} at {offset}, and nobody has processed {open}"
            );
        }
        Ok(())
    }

    /// In in-order mode a commit would ack the record in hand.
    fn commits_itself(&self) -> bool {
        self.profile.commits != CommitPolicy::Automatic
            && self.work.len() < self.profile.workers
            && !self.is_handing_over
            && !self.has_ended
    }

    fn finish_work<S: Storage>(&mut self, stage: &mut Stage, to: &mut Consumer<S>, now: Duration) {
        for work in self.work.extract_if(.., |work| work.done_at <= stage.now) {
            stage.ledger.entries[work.id].processed = true;
            if self.profile.workers > 1 {
                to.ack(now, work.receipt);
            }
        }
    }

    fn start_work(&mut self, stage: &mut Stage, record: &Delivery) -> Check {
        let (member, offset) = (self.member, record.offset);
        let part = Part::of(&record.topic, record.partition);
        let what = |flaw: &str| format!("m{member} was given {part:?}@{offset} {flaw}");
        let id = id_in(&record.value).ok_or_else(|| what("damaged"))?;
        let (entries, holding) = (&stage.ledger.entries, &mut self.holdings[part.0]);
        let entry = &entries[id];
        check!((entry.part, entry.offset) == (part, offset), "{}", what("from another place"));
        check!(entry.visible, "{}", what("of an aborted transaction"));
        check!(!holding.is_paused, "{}", what("while paused"));
        let tenure = holding.tenure.filter(|_| holding.is_owned);
        let tenure = tenure.ok_or_else(|| what("without owning the partition"))?;
        let in_order = match std::mem::replace(&mut holding.next, Next::After(id)) {
            Next::Any => true,
            Next::From(from) => {
                offset >= from && entry.previous.is_none_or(|before| entries[before].offset < from)
            }
            Next::After(before) => entry.previous == Some(before),
        };
        check!(in_order, "{}", what("out of order"));

        let time = match stage.noise.below(12) {
            _ if entry.slow => MAX_POLL + stage.noise.millis(500..=2500),
            0 => stage.noise.millis(1..=400),
            _ => Duration::ZERO,
        };
        if !time.is_zero() {
            note!(stage, "m{member} takes {part:?}@{offset} for {time:?}");
        }
        stage.ledger.deliver(id, tenure);
        let done_at = stage.now + time;
        self.work.push(Work { id, part, tenure, receipt: record.receipt, done_at });
        Ok(())
    }

    fn hear(&mut self, stage: &mut Stage, event: Event<'_>) -> Check<Reaction> {
        let member = self.member;
        match event {
            Event::Assigned { partitions, reason, .. } => self.gain(stage, partitions, reason)?,
            Event::Revoked { partitions, reason, .. } => {
                self.give_up(stage, partitions, "revoked", reason)?;
                self.is_handing_over = self.profile.commits == CommitPolicy::Manual;
            }
            Event::Lost { partitions, reason, .. } => {
                self.give_up(stage, partitions, "lost", reason)?;
                parts(partitions).for_each(|part| self.spoil(stage, part));
                let is_calm = stage.calm_since.is_some_and(|calm| stage.now > calm + 5 * SESSION);
                let is_eviction =
                    matches!(reason, Reason::SessionExpired { .. } | Reason::Evicted { .. });
                check!(!(is_calm && is_eviction), "m{member} was evicted with no fault: {reason}");
            }
            Event::Committed(report) => {
                self.commits.retain(|&id| !report.covers(id));
                for of in report.results() {
                    let (part, offset) = (Part::of(of.topic, of.partition), of.offset);
                    if let Err(error) = of.result {
                        note!(stage, "m{member} could not commit {part:?} at {offset}: {error}");
                        stage.tally.add("event", "commit failed", 1);
                        self.spoil(stage, part);
                    }
                }
            }
            Event::Problem(problem) => return self.meet(stage, &problem),
            Event::Failed(error) => {
                note!(stage, "m{member} fails: {error}");
                let cause = cause_of(&stage.setup, error);
                stage.tally.add("event", cause.ok_or(format!("m{member} failed: {error}"))?, 1);
                self.end(stage)?;
            }
            Event::Closed => {
                note!(stage, "m{member} has closed");
                self.end(stage)?;
            }
            other => return Err(format!("the simulator does not know {other:?}")),
        }
        Ok(Reaction::None)
    }

    fn gain(&mut self, stage: &mut Stage, partitions: Partitions<'_>, reason: Reason) -> Check {
        let member = self.member;
        note!(stage, "m{member} is assigned {:?}: {reason}", Vec::from_iter(parts(partitions)));
        stage.tally.add("assigned, because", reason.as_str(), 1);
        for (part, view) in parts(partitions).zip(partitions.iter()) {
            let holding = &mut self.holdings[part.0];
            check!(!holding.is_owned, "m{member} was assigned {part:?} twice");
            check!(view.is_paused() == holding.is_paused, "m{member} lost its wish on {part:?}");
            *holding = Holding {
                is_owned: true,
                is_paused: holding.is_paused,
                tenure: Some(stage.ledger.begin_tenure()),
                // A seek may yet be committed: as late work, or if it came after the return.
                was_rewound: holding.was_rewound
                    && (view.has_late_work() || view.processed().is_some()),
                ..Holding::default()
            };
        }
        Ok(())
    }

    fn give_up(
        &mut self,
        stage: &mut Stage,
        partitions: Partitions<'_>,
        how: &'static str,
        reason: Reason,
    ) -> Check {
        let member = self.member;
        note!(stage, "m{member} has {how} {:?}: {reason}", Vec::from_iter(parts(partitions)));
        stage.tally.add(
            if how == "lost" { "lost, because" } else { "revoked, because" },
            reason.as_str(),
            1,
        );
        for part in parts(partitions) {
            let was_owned = std::mem::take(&mut self.holdings[part.0].is_owned);
            check!(was_owned, "m{member} has {how} {part:?}, which it did not own");
            // Work that outlasts the hand-over is done again by the next owner. A manual committer
            // waits for all its work, so then no partition's commit is in time.
            let is_manual = self.profile.commits == CommitPolicy::Manual;
            let holds_up = |work: &&Work| is_manual || work.part == part;
            if self.work.iter().filter(holds_up).any(|work| work.done_at > stage.now + SESSION / 4)
            {
                self.spoil(stage, part);
            }
        }
        Ok(())
    }

    fn meet(&mut self, stage: &mut Stage, problem: &Problem<&str>) -> Check<Reaction> {
        let part = problem.topic().zip(problem.partition()).map(|(topic, at)| Part::of(topic, at));
        note!(stage, "m{} hears: {problem}", self.member);
        let (name, reaction) = match (*problem.kind(), part) {
            (ProblemKind::Disconnected(_), _) => ("disconnected", Reaction::None),
            (ProblemKind::ClusterUnreachable(_), _) => ("cluster unreachable", Reaction::None),
            (ProblemKind::BrokerUnreachable(_), _) => ("broker unreachable", Reaction::None),
            (ProblemKind::Unacked { .. }, _) => ("a hand-over waits", Reaction::None),
            (ProblemKind::TooSlow { .. }, _) => ("too slow", Reaction::None),
            (ProblemKind::Batch { error: Some(_), .. }, Some(part)) => {
                ("damaged batch", Reaction::Retry(part))
            }
            (ProblemKind::Batch { last_offset, size, .. }, Some(part)) if size > SMALL_BUFFER => {
                ("batch too large", Reaction::Skip(part, last_offset + 1))
            }
            (ProblemKind::Position { notice, stalled: false, .. }, Some(part)) => {
                self.restart(stage, part, Next::Any);
                let name = match notice {
                    Notice::OutOfRange { .. } => "offset out of range",
                    Notice::Truncated { .. } => "log truncated",
                    Notice::TopicRecreated => "topic made again",
                    _ => return Err(format!("m{} heard: {problem}", self.member)),
                };
                (name, Reaction::None)
            }
            _ => return Err(format!("m{} heard: {problem}", self.member)),
        };
        stage.tally.add("event", name, 1);
        Ok(reaction)
    }

    fn react<S: Storage>(&mut self, stage: &mut Stage, to: &mut Consumer<S>, reaction: Reaction) {
        match reaction {
            Reaction::None => {}
            Reaction::Skip(part, next) => {
                to.skip_batch(part.topic(), part.index()).expect("the batch holds it up");
                stage.ledger.excuse_below(part, next);
                self.holdings[part.0].next = Next::Any;
            }
            Reaction::Retry(part) => {
                let is_it = |topic, index| Part::of(topic, index) == part;
                let view =
                    to.partitions().iter().find(|view| is_it(view.topic(), view.partition()));
                if let Some(position) = view.and_then(|view| view.processed()) {
                    self.seek(stage, to, part, Target::Position(position));
                    self.holdings[part.0].next = Next::Any;
                }
            }
        }
    }

    /// Reading starts again elsewhere.
    fn restart(&mut self, stage: &mut Stage, part: Part, next: Next) {
        let holding = &mut self.holdings[part.0];
        (holding.next, holding.was_rewound) = (next, true);
        holding.rewinds += 1;
        self.spoil(stage, part);
    }

    fn spoil(&self, stage: &mut Stage, part: Part) {
        self.holdings[part.0].tenure.into_iter().for_each(|tenure| stage.ledger.spoil(tenure));
    }

    fn end(&mut self, stage: &mut Stage) -> Check {
        let member = self.member;
        let kept = Part::all().find(|&part| self.owns(part));
        check!(kept.is_none(), "m{member} ended, and never heard the end of {kept:?}");
        check!(self.commits.is_empty(), "m{member} ended with commits unreported");
        self.work.drain(..).for_each(|work| stage.ledger.spoil(work.tenure));
        self.has_ended = true;
        Ok(())
    }
}

fn parts(partitions: Partitions<'_>) -> impl Iterator<Item = Part> {
    partitions.iter().map(|view| Part::of(view.topic(), view.partition()))
}

/// The good reason for a final error, if it has one.
fn cause_of(setup: &Setup, error: Error) -> Option<&'static str> {
    let Error::Group(error) = error else { return None };
    match error.kind() {
        ErrorKind::Fenced | ErrorKind::InstanceIdInUse if setup.is_static => Some("fenced"),
        // The log keeps only the elected assignor, so after a failover no other seems to be shared.
        ErrorKind::Refused { code, .. }
            if ErrorCode::new(code) == ErrorCode::INCONSISTENT_GROUP_PROTOCOL
                && setup.style == Style::EagerToCooperative =>
        {
            Some("refused for its assignor after a failover")
        }
        _ => None,
    }
}
