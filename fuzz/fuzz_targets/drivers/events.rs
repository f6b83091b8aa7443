//! The checks on events and errors, and what an application does about them.

use kafka_consumer::driver::{CommitReport, Error, Event, Partition, Problem};
use kafka_consumer::tracker::Notice;
use kafka_consumer::{Awaited, ProblemKind};
use kafka_fuzz::check_text;

use crate::commands::is_accepted;
use crate::ledger::{Ledger, Restart};
use crate::records::Part;
use crate::settings::Style;
use crate::stage::Stage;
use crate::story::Place;

impl Stage {
    /// Any event but a record or a batch.
    pub fn hear(&self, member: usize, event: &Event<'_>) {
        note!(self, "m{member} hears {event:?}");
        let ledger = &mut *self.ledger();
        let it = &mut ledger.members[member];
        let part_of = |it: &Partition| Part::of(&it.topic, it.partition);
        match event {
            Event::Assigned { partitions, generation, .. } => {
                assert_eq!(generation.is_none(), self.setup.style == Style::ByHand);
                for (view, part) in partitions.iter().map(|it| (it, part_of(it))) {
                    // A runner that stops pauses everything.
                    assert!(view.paused == it.paused[part.0] || it.stopper.is_some(), "{view:?}");
                    it.set_owned(part, true);
                    it.cursors[part.0].restart = Some(Restart::Anywhere);
                }
            }
            Event::Revoked { partitions, reason, .. } | Event::Lost { partitions, reason, .. } => {
                check_text(reason);
                partitions.iter().for_each(|view| it.set_owned(part_of(view), false));
            }
            Event::PartitionEof { topic, partition, offset, .. } => {
                assert!(*offset <= ledger.logs[Part::of(topic, *partition).0].end());
            }
            Event::Committed(report) => {
                it.note_report(report);
                ledger.check_report(report);
            }
            Event::Problem(problem) => ledger.hear_problem(member, problem),
            Event::Closed => {
                assert!(it.is_closing, "m{member} has closed unasked");
                if let Some(owned) = it.owned {
                    assert!(!owned.contains(&true), "m{member} has closed with {owned:?}");
                    assert!(it.commits.iter().all(|it| it.1), "unreported: {:?}", it.commits);
                }
            }
            _ => panic!("m{member} did not ask for {event:?}"),
        }
    }

    /// The error of a call for records. Says whether the consumer goes on.
    pub fn hear_error(&self, member: usize, error: &Error) -> bool {
        note!(self, "m{member} gets the error: {error}");
        check_text(error);
        let ledger = &mut *self.ledger();
        let it = &ledger.members[member];
        let has_cause = match error {
            Error::Problem(problem) => {
                assert!(problem.needs_attention(), "{problem}");
                ledger.hear_problem(member, problem);
                return true;
            }
            Error::Io(_) => it.is_killed,
            Error::Consumer(_) if error.is_closed() => it.is_closing,
            Error::Consumer(_) => ledger.may_fail,
            _ => false,
        };
        assert!(has_cause, "m{member} has stopped with no cause: {error}");
        ledger.members[member].is_closing = true;
        false
    }
}

impl Ledger {
    /// Does what the problem asks for.
    fn hear_problem(&mut self, member: usize, problem: &Problem) {
        check_text(problem);
        assert!(problem.broker().is_none_or(|(host, _)| host.starts_with("node-")), "{problem}");
        let Some((topic, index)) = problem.topic().zip(problem.partition()) else { return };
        let (part, it) = (Part::of(topic, index), &mut self.members[member]);
        match *problem.kind() {
            ProblemKind::Batch { .. } => {
                assert!(it.settings.has_little_room, "{problem}");
                if is_accepted(it.handle.skip_batch(topic, index)) {
                    self.logs[part.0].skip_large_batches();
                }
            }
            ProblemKind::Position { notice, stalled, .. } => {
                if let Notice::OutOfRange { .. } = notice {
                    assert!(self.logs[part.0].has_deleted(), "{problem}");
                    let cursor = &mut it.cursors[part.0];
                    (cursor.restart, cursor.has_heard_of_gap) = (Some(Restart::Anywhere), true);
                }
                if stalled {
                    self.seek(member, part, Place::Start);
                }
            }
            ProblemKind::Waiting(wait) if wait.awaited == Awaited::Reader => {
                it.lacks_reader[part.0] = true;
            }
            _ => {}
        }
    }

    pub fn check_report(&self, report: &CommitReport) {
        check_text(report);
        for it in report.results() {
            let log = &self.logs[Part::of(&it.topic, it.partition).0];
            log.check_processed_below(it.offset, "a reported commit");
        }
    }
}
