//! What a member's application does with its records and its events.

use std::time::Duration;

use kafka_consumer::member::CloseMode;
use kafka_consumer::share::AckType;
use kafka_consumer::tracker::{AckMode, Acked, CommitId, Receipt, Scope};
use kafka_consumer::{Event, ProblemKind, Storage};

use super::Place;
use super::audit::Audit;
use super::settings::Habits;
use crate::host::Host;
use crate::simulator::context::{Context, Part};
use crate::simulator::setup::TOPICS;

const BATCH_WAIT: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug)]
pub(super) enum Command {
    Subscribe(&'static [&'static str]),
    Unsubscribe,
    Pause(Part),
    ResumeAll,
    Close {
        drains: bool,
        timeout: Duration,
    },
    /// From now on it reads everything, and accepts each record quickly.
    Recover,
}

/// A record that the application has.
#[derive(Clone, Copy, Debug)]
struct Job {
    place: Place,
    receipt: Receipt,
    done_at: Duration,
    /// The member has reported that its lock is gone.
    is_lost: bool,
}

#[derive(Debug)]
pub(super) struct Application {
    member: usize,
    habits: Habits,
    jobs: Vec<Job>,
    /// In in-order mode, a finished record that the next call is to accept.
    in_hand: Option<Job>,
    /// Those that have not ended, each with its number.
    commits: Vec<(CommitId, usize)>,
    batch_due_at: Option<Duration>,
    pub paused: Vec<Part>,
    pub close_by: Option<Duration>,
    pub has_ended: bool,
}

/// What one turn of the application works with.
pub(super) struct Turn<'a, S: Storage> {
    pub cx: &'a mut Context,
    pub audit: &'a mut Audit,
    pub host: &'a mut Host<S>,
}

impl Application {
    pub fn new(member: usize, habits: Habits) -> Self {
        let (jobs, in_hand, commits, batch_due_at, paused, close_by, has_ended) =
            Default::default();
        Self { member, habits, jobs, in_hand, commits, batch_due_at, paused, close_by, has_ended }
    }

    pub fn next_time(&self) -> Option<Duration> {
        self.jobs.iter().map(|job| job.done_at).min()
    }

    /// Does all that it can do at this instant.
    pub fn work<S: Storage>(&mut self, turn: &mut Turn<'_, S>) {
        loop {
            self.take_events(turn);
            if let Some(index) = self.jobs.iter().position(|job| job.done_at <= turn.cx.now) {
                self.finish(turn, index);
            } else if !self.take_record(turn) && !turn.host.consumer.has_news() {
                return;
            }
        }
    }

    pub fn obey<S: Storage>(&mut self, turn: &mut Turn<'_, S>, command: Command) {
        let (consumer, now) = (&mut *turn.host.consumer, turn.cx.now);
        let account = &mut turn.audit.accounts[self.member];
        if self.close_by.is_some() || consumer.is_stopped() {
            return;
        }
        match command {
            Command::Subscribe(topics) => {
                account.has_turned_away |= topics.len() < TOPICS.len();
                consumer.subscribe(now, topics.iter().copied()).expect("it may subscribe");
            }
            Command::Unsubscribe => {
                account.has_turned_away = true;
                consumer.unsubscribe(now);
            }
            Command::Pause(part) => {
                account.has_turned_away = true;
                consumer.pause(Scope::Partition(part.topic(), part.index())).expect("it has room");
                self.paused.push(part);
            }
            Command::ResumeAll => {
                consumer.resume(Scope::All).expect("it may resume");
                self.paused.clear();
            }
            Command::Close { drains, timeout } => {
                (account.is_closing, self.close_by) = (true, Some(now + timeout));
                match drains {
                    true => consumer.drain_and_close(now, CloseMode::Default, timeout),
                    false => consumer.close(now, CloseMode::Default, timeout),
                }
            }
            Command::Recover => {
                self.habits =
                    Habits { work_ms: 3, is_slow: false, is_choosy: false, ..self.habits };
                self.obey(turn, Command::ResumeAll);
                self.obey(turn, Command::Subscribe(&TOPICS));
            }
        }
    }

    pub fn check_all_has_ended(&self, audit: &Audit) {
        assert!(self.commits.is_empty(), "a commit of m{} never ended", self.member);
        audit.accounts[self.member].check_every_outcome_came();
    }

    /// Says whether there was one.
    fn take_record<S: Storage>(&mut self, turn: &mut Turn<'_, S>) -> bool {
        let now = turn.cx.now;
        if self.jobs.len() >= self.habits.workers || self.has_ended {
            return false;
        }
        if self.habits.gathers {
            let due_at = *self.batch_due_at.get_or_insert(now + BATCH_WAIT);
            if !self.move_on(turn, |host| host.consumer.gather(now, 5, usize::MAX, due_at)) {
                return false;
            }
        }
        let Some(record) = self.move_on(turn, |host| host.poll_record(now)) else {
            self.batch_due_at = None;
            return false;
        };
        // With damaged metadata, a record can have any name.
        let part =
            if turn.audit.is_on() { Part::of(&record.topic, record.partition) } else { Part(0) };
        let (member, place, noise) = (self.member, (part, record.offset), &mut turn.cx.noise);
        let time = match self.habits.is_slow && noise.one_in(25) {
            true => turn.audit.settings.lock * 3,
            false => noise.millis(0..=self.habits.work_ms),
        };
        turn.audit.timeline.note(now, format_args!("m{member} gets {place:?} for {time:?}"));
        self.jobs.push(Job { place, receipt: record.receipt, done_at: now + time, is_lost: false });
        if turn.audit.is_on() {
            turn.audit.check_delivery(turn.cx, member, &record);
            assert!(!self.paused.contains(&part), "m{member} got {place:?} while it was paused");
            assert!(self.close_by.is_none(), "m{member} got {place:?} while it was closing");
            let out = self.jobs.iter().filter(|job| turn.host.consumer.is_unfinished(job.receipt));
            let (out, limit) = (out.count(), self.habits.max_in_flight as usize);
            assert!(out <= limit, "m{member} has {out} records out, and its limit is {limit}");
        }
        true
    }

    /// Makes a call that accepts the record in hand.
    fn move_on<S: Storage, T>(
        &mut self,
        turn: &mut Turn<'_, S>,
        call: impl FnOnce(&mut Host<S>) -> T,
    ) -> T {
        let job = self.in_hand.take().filter(|job| turn.host.consumer.is_unfinished(job.receipt));
        let result = call(turn.host);
        let is_accepted = |job: &Job| turn.host.consumer.is_current(job.receipt);
        if let Some(job) = job.filter(|job| turn.audit.is_on() && is_accepted(job)) {
            turn.audit.accounts[self.member].note_verdict(job.place, AckType::Accept);
        }
        result
    }

    fn finish<S: Storage>(&mut self, turn: &mut Turn<'_, S>, index: usize) {
        let (now, noise, member) = (turn.cx.now, &mut turn.cx.noise, self.member);
        let (consumer, Job { place, receipt, .. }) = (&mut *turn.host.consumer, self.jobs[index]);
        let commits = self.habits.commits && noise.one_in(8) && self.close_by.is_none();
        let is_processed = |acked: Result<Acked, _>| acked.ok() == Some(Acked::Processed);
        let verdict = match if self.habits.is_choosy { noise.below(12) } else { usize::MAX } {
            0 => Some((AckType::Reject, is_processed(consumer.reject(now, receipt)))),
            1 | 2 => Some((AckType::Release, is_processed(consumer.release(now, receipt)))),
            3 => {
                let most = if turn.audit.settings.may_outlast_lock() { 5000 } else { 100 };
                let counts = consumer.give_back(now, receipt, noise.millis(0..=most));
                Some((AckType::Release, counts.expect("there is always room in a share group")))
            }
            _ if self.habits.ack_mode == AckMode::InOrder => None,
            _ => Some((AckType::Accept, consumer.ack(now, receipt) == Acked::Processed)),
        };
        turn.audit.timeline.note(now, format_args!("m{member} finishes {place:?}: {verdict:?}"));
        match verdict.filter(|_| turn.audit.is_on()) {
            Some((ack_type, true)) => {
                assert!(!self.jobs[index].is_lost, "a verdict on {place:?} counts with no lock");
                turn.audit.accounts[member].note_verdict(place, ack_type);
            }
            Some((_, false)) => {
                self.take_events(turn);
                let has_cause = self.jobs[index].is_lost || self.close_by.is_some();
                assert!(has_cause, "m{member} did not report that it lost its lock on {place:?}");
            }
            None => self.in_hand = Some(self.jobs[index]),
        }
        self.jobs.remove(index);
        if commits && !self.has_ended {
            let id = self.move_on(turn, |host| host.consumer.commit(now));
            self.commits.push((id, turn.audit.accounts[member].start_commit()));
        }
    }

    fn take_events<S: Storage>(&mut self, Turn { cx, audit, host }: &mut Turn<'_, S>) {
        let (member, mut unreadable) = (self.member, Vec::new());
        while let Some(event) = host.consumer.poll_event(cx.now) {
            audit.timeline.note(cx.now, format_args!("m{member}: {event:?}"));
            match event {
                Event::Closed => self.has_ended = true,
                Event::Failed(error) => {
                    assert!(!audit.is_on(), "m{member} failed: {error}");
                    self.has_ended = true;
                }
                _ if !audit.is_on() => {}
                Event::Acknowledged {
                    topic,
                    partition,
                    first_offset,
                    last_offset,
                    ack_type,
                    outcome,
                    ..
                } => {
                    for offset in first_offset..=last_offset {
                        let place = (Part::of(topic, partition), offset);
                        audit.check_outcome(cx, member, (place, ack_type), outcome);
                    }
                }
                Event::Committed(report) => {
                    for (_, number) in self.commits.extract_if(.., |it| report.covers(it.0)) {
                        let name = if report.is_success() { "succeeded" } else { "failed" };
                        cx.tally.add("a share group's commits", name, 1);
                        if report.is_success() {
                            audit.accounts[member].check_successful_commit(number);
                        }
                    }
                }
                Event::Problem(problem) => {
                    let part = problem.topic().zip(problem.partition());
                    let part = part.map(|(topic, index)| Part::of(topic, index));
                    match (*problem.kind(), part) {
                        (ProblemKind::LockLost { first_offset, last_offset, .. }, Some(part)) => {
                            let lost = (part, first_offset)..=(part, last_offset);
                            self.jobs
                                .iter_mut()
                                .for_each(|it| it.is_lost |= lost.contains(&it.place));
                        }
                        (ProblemKind::Batch { .. }, Some(part)) => unreadable.push(part),
                        (ProblemKind::TooManyRanges { .. }, _) => {
                            let is_exact = self.habits.is_exact(&audit.settings);
                            assert!(!is_exact, "m{member} asked for more than it has room for");
                            audit.accounts[member].has_overflowed = true;
                            cx.tally.add(
                                "a share group's locks",
                                "replies with too many ranges",
                                1,
                            );
                        }
                        _ => {}
                    }
                }
                _ => {}
            }
        }
        for part in unreadable {
            let skipped = host.consumer.skip_batch(part.topic(), part.index());
            audit.accounts[member].has_skipped_batch |= skipped.is_ok();
        }
    }
}
