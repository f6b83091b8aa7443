//! What is done through a member's handle, and the checks on what comes of it.

use std::time::Duration;

use kafka_consumer::driver::{CommitReport, Error, Handle, Partition};
use kafka_consumer::tracker::{Acked, Position, Scope, Target};
use kafka_fuzz::check_text;

use crate::driver::{Either, within};
use crate::ledger::{Ledger, Restart};
use crate::records::{FIRST_TIMESTAMP, Part, TOPICS};
use crate::settings::{DAY, GROUP, Style};
use crate::stage::Stage;
use crate::story::{Command, Place};

impl Stage {
    pub async fn command(&self, member: usize, command: Command) {
        let handle = self.ledger().members[member].handle.clone();
        let is_blocking = matches!(self.simulation, Either::Blocking(_));
        let (before, outcome) = match command {
            Command::Commit { .. } if is_blocking => {
                (handle.partitions(), Some(handle.commit_blocking()))
            }
            Command::Commit { patience } => {
                (handle.partitions(), within(patience, handle.commit_async()).await)
            }
            Command::CommitOffset(part) => {
                self.ledger().has_rewound = true;
                let offset = self.ledger().logs[part.0].first_unprocessed();
                let offsets = [(part.topic(), part.index(), Position::at(offset))];
                let outcome = match is_blocking {
                    true => handle.commit_offsets_blocking(&offsets),
                    false => handle.commit_offsets_async(&offsets).await,
                };
                (Vec::new(), Some(outcome))
            }
            _ => return self.command_at_once(member, &handle, command),
        };
        outcome.into_iter().for_each(|it| self.check_commit(member, &before, it));
    }

    /// A commit that succeeds has stored what was processed `before` it.
    pub fn check_commit(
        &self,
        member: usize,
        before: &[Partition],
        outcome: Result<CommitReport, Error>,
    ) {
        note!(self, "m{member}'s commit ends: {outcome:?}");
        match outcome {
            Ok(report) => {
                assert!(report.is_success(), "{report:?}");
                self.ledger().check_report(&report);
                self.check_stored(before);
            }
            Err(error) => {
                check_text(&error);
                match error {
                    Error::Commit(report) => assert!(!report.is_success(), "{report:?}"),
                    Error::Io(_) => assert!(self.ledger().members[member].is_killed, "{error}"),
                    _ => assert!(matches!(error, Error::Consumer(_)), "{error}"),
                }
            }
        }
    }

    pub fn check_stored(&self, before: &[Partition]) {
        let committed = self.committed();
        let has_coordinator = self.with(|cluster, _| cluster.coordinator_node(GROUP).is_some());
        if !self.ledger().has_one_committer() || !has_coordinator {
            return;
        }
        for it in before {
            let stored = committed[Part::of(&it.topic, it.partition).0].unwrap_or(0);
            let processed = it.processed.map_or(0, Position::offset);
            assert!(stored >= processed, "only {stored} is committed of {it:?}");
        }
    }

    fn command_at_once(&self, member: usize, handle: &Handle, command: Command) {
        let (now, is_by_hand) = (self.now(), self.setup.style == Style::ByHand);
        let ledger = &mut *self.ledger();
        let it = &mut ledger.members[member];
        let mut take = |place: usize| (place < it.kept.len()).then(|| it.kept.remove(place));
        match command {
            Command::AckAll => ledger.ack_all(member),
            Command::Ack(place) => {
                let Some((record, _)) = take(place) else { return };
                let was_unfinished = handle.is_unfinished(record.receipt);
                assert_eq!(ledger.ack(member, record) == Acked::Processed, was_unfinished);
                assert_eq!(handle.ack(record.receipt), Acked::Stale, "{record:?}");
            }
            Command::AckThrough(place) => {
                let Some((last, _)) = take(place) else { return };
                let earlier = it.kept.iter().map(|it| it.0).chain(it.in_hand).filter(|it| {
                    it.part == last.part && it.offset < last.offset && it.receipt.attempt() == 0
                });
                let earlier = Vec::from_iter(earlier.chain([last]));
                earlier.iter().for_each(|&record| ledger.process(record));
                handle.ack_through(last.receipt);
                for it in earlier.iter().filter(|it| it.receipt.series() == last.receipt.series()) {
                    assert!(!handle.is_unfinished(it.receipt), "{it:?} is before {last:?}");
                }
            }
            Command::GiveBack(place, delay) => match take(place) {
                Some((seen, Some(record))) => it.give_back(seen, &record, now, delay),
                other => it.kept.extend(other),
            },
            Command::Pause(scope) | Command::Resume(scope) => {
                let pauses = matches!(command, Command::Pause(_));
                if pauses { handle.pause(scope) } else { handle.resume(scope) }.unwrap();
                for part in Part::ALL.into_iter().filter(|&part| covers(scope, part)) {
                    it.paused[part.0] = pauses;
                }
            }
            Command::Seek(part, place) => ledger.seek(member, part, place),
            Command::StartCommit if it.is_live() => it.commits.push((handle.start_commit(), false)),
            Command::StartCommit => _ = handle.start_commit(),
            Command::SetCommitMetadata(part) => {
                is_accepted(handle.set_commit_metadata(part.topic(), part.index(), "text"));
            }
            Command::Rejoin => handle.rejoin(),
            Command::Join if is_by_hand => {
                let accepted =
                    Part::ALL.map(|it| is_accepted(handle.assign(it.topic(), it.index())));
                it.is_subscribed = !accepted.contains(&false);
            }
            Command::Join => {
                it.is_subscribed = is_accepted(match it.settings.has_pattern {
                    true => handle.subscribe_pattern("[ab]"),
                    false => handle.subscribe(TOPICS.iter().map(|it| it.0)),
                });
            }
            Command::Leave(part) => {
                match is_by_hand {
                    true => {
                        let timeout = Duration::from_secs(2);
                        is_accepted(handle.unassign(part.topic(), part.index(), timeout));
                    }
                    false => handle.unsubscribe(),
                }
                it.is_subscribed = false;
            }
            Command::Misuse => {
                assert!(!is_accepted(handle.seek("c", 0, Target::Start)));
                if let Some(view) =
                    handle.partitions().pop().filter(|_| !it.settings.has_little_room)
                {
                    // It is accepted if the partition was just lost, but must not skip even then.
                    is_accepted(handle.skip_batch(&view.topic, view.partition));
                }
                if it.is_subscribed && is_by_hand {
                    assert!(!is_accepted(handle.subscribe(["a"])));
                } else if it.is_subscribed {
                    assert!(!is_accepted(handle.assign("a", 0)));
                    assert!(!is_accepted(handle.unassign("a", 0, DAY)));
                    // Under KIP-848 it is the broker that reads a pattern.
                    let is_local = self.setup.style != Style::Kip848;
                    assert!(!is_local || !is_accepted(handle.subscribe_pattern("(")));
                }
            }
            Command::Inspect => ledger.inspect(member),
            Command::Close { mode, timeout, drains } => {
                match drains {
                    true => handle.start_drain_and_close(mode, timeout),
                    false => handle.start_close(mode, timeout),
                }
                (it.is_closing, ledger.may_repeat) = (true, true);
            }
            Command::StopRunner => it.stopper.iter().for_each(|stopper| stopper.stop()),
            Command::Commit { .. } | Command::CommitOffset(_) => unreachable!("these wait"),
        }
    }
}

impl Ledger {
    pub fn seek(&mut self, member: usize, part: Part, place: Place) {
        let (log, it) = (&mut self.logs[part.0], &mut self.members[member]);
        let into_log = |eighths| log.end() * eighths / 8;
        let (offset, target) = match place {
            Place::Start => (0, Target::Start),
            Place::LongAgo => (0, Target::Ago(DAY)),
            Place::Offset(eighths) => (into_log(eighths), Target::offset(into_log(eighths))),
            Place::Time(eighths) => {
                (into_log(eighths), Target::Time(FIRST_TIMESTAMP + into_log(eighths)))
            }
        };
        if is_accepted(it.handle.seek(part.topic(), part.index(), target)) {
            log.pass_below(offset);
            it.cursors[part.0].restart = Some(Restart::Sought(offset));
            self.has_rewound = true;
        }
    }

    /// The figures must agree with each other, and with what the application knows.
    fn inspect(&self, member: usize) {
        let (it, handle) = (&self.members[member], &self.members[member].handle);
        let (views, statistics) = (handle.partitions(), handle.statistics());
        assert_eq!(statistics.partitions, views.len());
        assert_eq!(statistics.lag, views.iter().filter_map(|view| view.lag).sum());
        let mut in_flight = 0;
        for view in &views {
            let part = Part::of(&view.topic, view.partition);
            let log = &self.logs[part.0];
            for (position, what) in [(view.processed, "processed"), (view.committed, "committed")] {
                log.check_processed_below(position.map_or(0, Position::offset), what);
            }
            assert!(view.log_end.is_none_or(|end| end <= log.end()), "{view:?}");
            assert!(view.lag_age.is_none() || view.lag.is_some(), "{view:?}");
            let kept = it.kept.iter().filter(|it| it.0.part == part);
            let unfinished = kept.filter(|it| handle.is_unfinished(it.0.receipt)).count() as u32;
            assert!(unfinished <= it.settings.offsets.max_unfinished(), "{unfinished} are out");
            in_flight += unfinished;
        }
        assert!(in_flight <= it.settings.max_in_flight, "{in_flight} records are in flight");
        let readiness = handle.readiness();
        check_text(&readiness);
        assert!(it.is_live() || !readiness.is_ready(), "m{member} is ready, but has stopped");
        let identity = handle.group_metadata();
        assert!(identity.is_none_or(|own| own.instance_id.as_deref() == it.settings.instance_id));
    }
}

fn covers(scope: Scope<'_>, part: Part) -> bool {
    match scope {
        Scope::Topic(topic) => topic == part.topic(),
        Scope::Partition(topic, index) => Part::of(topic, index) == part,
        _ => true,
    }
}

pub fn is_accepted<T>(outcome: Result<T, Error>) -> bool {
    outcome.inspect_err(|error| _ = check_text(error)).is_ok()
}
