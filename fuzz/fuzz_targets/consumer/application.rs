//! The application: its turns, and what it expects of events.

use std::collections::BTreeSet;
use std::fmt::{Debug, Display};
use std::sync::Arc;
use std::time::Duration;

use kafka_consumer::member::ErrorKind;
use kafka_consumer::tracker::{
    self, CommitId, CommitReport, Partitions, Receipt, ResetPolicy, Scope, Target,
};
use kafka_consumer::{Consumer, Error, Event, Problem, ProblemKind, Split, Storage};
use kafka_sim::fuzzing::{ScriptedBroker, TOPIC, Turn};

use crate::reading::Reader;
use crate::settings::Settings;

/// The most that the topic can have.
pub const PARTITIONS: i32 = 4;

pub struct Context<'c, 'input, S: Storage> {
    pub now: Duration,
    pub consumer: &'c mut Consumer<S>,
    pub frames: &'c [Vec<u8>],
    pub broker: &'c mut ScriptedBroker<'input>,
}

/// A record that is not yet processed.
#[derive(Clone, Copy)]
pub struct Work {
    pub partition: i32,
    pub receipt: Receipt,
}

pub struct Application {
    pub settings: Settings,
    stage: Stage,
    pub reader: Reader,
    /// Otherwise acks wait for a command.
    pub acks_at_once: bool,
    /// The record that the next request for records acks.
    pub in_hand: Option<Work>,
    /// The records that need acks of their own.
    pub unacked: Vec<Work>,
    pub given_back: Vec<Work>,
    pub splits: Vec<Split>,
    pub scratch: Arc<Vec<u8>>,
    /// As the events have told it.
    pub owned: BTreeSet<(String, i32)>,
    pub paused: BTreeSet<i32>,
    /// Those that no report has covered yet.
    pub commits: Vec<CommitId>,
    /// It has met an error that keeps it from some records, through no fault of the consumer.
    pub is_excused: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Script,
    Recovery {
        assigns_by_hand: bool,
    },
    /// It has had the last event.
    Ended,
}

impl Application {
    pub fn new(settings: Settings) -> Self {
        Self {
            settings,
            stage: Stage::Script,
            reader: Reader::Records,
            acks_at_once: true,
            in_hand: None,
            unacked: Vec::new(),
            given_back: Vec::new(),
            splits: Vec::new(),
            scratch: Arc::default(),
            owned: BTreeSet::new(),
            paused: BTreeSet::new(),
            commits: Vec::new(),
            is_excused: false,
        }
    }

    pub fn take_turn<S: Storage>(&mut self, turn: Turn, cx: &mut Context<'_, '_, S>) {
        match turn {
            Turn::Start => self.start(cx),
            Turn::Command => self.give_commands(cx),
            _ => {}
        }
        if self.stage == Stage::Script && cx.broker.is_recovering() {
            self.recover(cx);
        }
        if self.stage == (Stage::Recovery { assigns_by_hand: true }) {
            self.assign_all(cx);
        }
        if self.reader != Reader::Away {
            let has_ended = (0..10_000).any(|_| {
                while self.take_event(cx) {}
                !self.take_records(cx)
            });
            assert!(has_ended, "records or batches keep coming with no input");
        }
    }

    fn start<S: Storage>(&mut self, cx: &mut Context<'_, '_, S>) {
        if matches!(self.settings.reset_policy(), ResetPolicy::Latest | ResetPolicy::ByDuration(_))
        {
            (0..PARTITIONS).for_each(|partition| cx.broker.note_seek(partition, i64::MAX));
        }
        if self.settings.assigns_by_hand() {
            self.assign_all(cx);
        } else {
            cx.consumer.subscribe(cx.now, [TOPIC]).expect("it has a group");
        }
    }

    /// Undoes whatever a command has done to keep records back.
    fn recover<S: Storage>(&mut self, cx: &mut Context<'_, '_, S>) {
        (self.reader, self.acks_at_once) = (Reader::Records, true);
        cx.consumer.set_bytes_in_flight(0);
        cx.consumer.resume(Scope::All).expect("that takes no room");
        self.paused.clear();
        for partition in 0..PARTITIONS {
            if let Ok(split) = cx.consumer.split(TOPIC, partition) {
                cx.consumer.end_split(split);
            }
        }
        let assigns_by_hand = cx.consumer.subscribe(cx.now, [TOPIC]).is_err();
        self.stage = Stage::Recovery { assigns_by_hand };
    }

    fn assign_all<S: Storage>(&mut self, cx: &mut Context<'_, '_, S>) {
        for partition in (0..PARTITIONS).filter(|&it| cx.broker.cluster().log(TOPIC, it).is_ok()) {
            if !cx.consumer.partitions().iter().any(|view| view.partition() == partition) {
                let result = cx.consumer.assign(TOPIC, partition);
                self.is_excused |= result.is_err_and(is_expected);
            }
        }
    }

    /// Says whether there was one.
    fn take_event<S: Storage>(&mut self, cx: &mut Context<'_, '_, S>) -> bool {
        let Some(event) = cx.consumer.poll_event(cx.now) else { return false };
        assert!(self.stage != Stage::Ended, "{event:?} follows the last event");
        match event {
            Event::Assigned { partitions, .. } => {
                for view in partitions.iter() {
                    let partition = view.partition();
                    assert!(
                        self.owned.insert((view.topic().into(), partition)),
                        "{view:?} is ours"
                    );
                    let is_paused = view.topic() == TOPIC && self.paused.contains(&partition);
                    assert!(view.is_paused() || !is_paused, "the pause of {view:?} is lost");
                    if !self.settings.has_group() {
                        cx.broker.note_seek(partition, 0);
                    }
                }
            }
            Event::Revoked { partitions, reason, .. } | Event::Lost { partitions, reason, .. } => {
                assert_printable(reason);
                self.give_up(partitions);
            }
            Event::Committed(report) => self.end_commits(report),
            Event::Problem(problem) => {
                let problem = problem.map_name(String::from);
                handle_problem(&problem, cx);
            }
            Event::Failed(error) => {
                assert_printable(error);
                self.is_excused |= is_expected(error);
                assert!(is_expected(error) || cx.broker.has_lied(), "it failed: {error}");
                self.end();
            }
            Event::Closed => self.end(),
            _ => {}
        }
        true
    }

    fn give_up(&mut self, partitions: Partitions<'_>) {
        for view in partitions.iter() {
            let was_ours = self.owned.remove(&(view.topic().into(), view.partition()));
            assert!(was_ours, "{view:?} goes, and was not ours");
        }
    }

    pub fn end_commits(&mut self, report: CommitReport<'_>) {
        let ids = report.ids();
        assert!(ids.is_empty() || self.commits.first() == Some(&ids.start), "{ids:?} end again");
        self.commits.retain(|&id| !report.covers(id));
        report.results().filter_map(|it| it.result.err()).for_each(assert_printable);
    }

    fn end(&mut self) {
        assert!(self.commits.is_empty(), "{:?} never ended", self.commits);
        assert!(self.owned.is_empty(), "{:?} were neither revoked nor lost", self.owned);
        self.stage = Stage::Ended;
    }
}

/// Sets a partition going again that waits for the application.
fn handle_problem<S: Storage>(problem: &Problem<String>, cx: &mut Context<'_, '_, S>) {
    assert_printable(problem);
    let Some((topic, partition)) = problem.topic().zip(problem.partition()) else { return };
    let moved_to = match *problem.kind() {
        ProblemKind::Batch { last_offset, .. } => {
            cx.consumer.skip_batch(topic, partition).map(|()| last_offset.saturating_add(1))
        }
        ProblemKind::Position { stalled: true, .. } => {
            cx.consumer.seek(topic, partition, Target::Start).map(|()| 0)
        }
        _ => return,
    };
    match moved_to {
        Ok(offset) => cx.broker.note_seek(partition, offset),
        Err(error) => assert_printable(error),
    }
}

/// A table or the receive buffer is too small, or a faulty coordinator has kept a crashed static
/// member for more than its session.
fn is_expected(error: Error) -> bool {
    match error {
        Error::Full { .. } | Error::ReplyTooLarge { .. } => true,
        Error::Offsets(error) => matches!(error, tracker::Error::Full { .. }),
        Error::Group(error) => {
            matches!(error.kind(), ErrorKind::Full { .. } | ErrorKind::InstanceIdInUse)
        }
        _ => false,
    }
}

pub fn assert_printable(text: impl Display + Debug) {
    kafka_fuzz::check_text(&text);
}
