//! Drives the tracker with arbitrary commands, replies and time, beside a simple model.
//!
//! Nothing is delivered while paused or unannounced; the commit point is the lowest unfinished
//! record; a commit sends the present commit point or what was asked for, and nothing unasked while
//! `Assigned` is in hand; a partition resumes at the stored offset or after its own finished work;
//! a reset waits for the records that are out, reports every gap, and does not go back on the
//! word of a leader that may be out of date; dropping an epoch moves no offset; nothing of a deleted or
//! foreign topic is sent; events alternate; and once the coordinator behaves, every commit has been
//! reported exactly once. With `commit.acks`, only finished records are stored as acked. A record
//! that is given back comes again when it is due, and only its latest receipt acks it.
//!
//! One input in four makes any calls at all, without the model.

#![no_main]

mod acks;
mod anything;
mod leader;
mod model;
mod records;

use std::time::Duration;

use acks::Stored;
use arbitrary::{Arbitrary, Unstructured};
use kafka_offsets::{
    Fixed, Heap, Storage,
    tracker::{
        AckMode, Answer, CommitId, CommitPolicy, Config, Destination, Event, Notice, Position,
        Receipt, RequestKind, Scope, Target, Ticket, Tracker,
    },
};
use libfuzzer_sys::fuzz_target;
use model::{Key, Model, Place, TOPICS, key_of, keys};
use records::RecordStep;

#[derive(Debug, Arbitrary)]
struct Setup {
    commits_acks: bool,
    policy: CommitPolicy,
    window: u8,
}

#[derive(Debug, Clone, Copy, Arbitrary)]
struct Which(u8);

#[derive(Debug, Clone, Copy, Arbitrary)]
enum Step {
    Assign,
    Revoke {
        seconds: u8,
    },
    Lose,
    SetPaused {
        scope: u8,
        paused: bool,
    },
    Seek(u8),
    /// Whatever it takes to read a partition.
    Start,
    /// Three steps, as most of what happens is to records.
    Records([RecordStep; 3]),
    Skip(u8),
    Rewind,
    Commit,
    SomeoneElseCommits(u8),
    Send,
    Reply {
        error: u8,
        lands: bool,
    },
    ReplyAgain,
    Event,
    Wait(u8),
    Leader(leader::LeaderEvent),
}

const ERRORS: [i16; 16] = [0, 0, 0, 0, 0, 0, 0, 0, 12, 7, 13, 14, 16, 22, 25, 113];

/// It has room for a few acked ranges, and a few records that were given back.
type Small = Fixed<4, 8, 64, 16, 4, 48, 3>;
type Tiny = Fixed<2, 3, 8, 2, 1, 40>;

fuzz_target!(|bytes: &[u8]| {
    let Some((kind, bytes)) = bytes.split_first() else { return };
    let mut input = Unstructured::new(bytes);
    match kind % 8 {
        0 => anything::run::<Tiny>(&input.arbitrary().unwrap(), to_the_end(input)),
        1 => anything::run::<Heap>(&input.arbitrary().unwrap(), to_the_end(input)),
        2..5 => run::<Small>(&input.arbitrary().unwrap(), to_the_end(input)),
        _ => run::<Heap>(&input.arbitrary().unwrap(), to_the_end(input)),
    }
});

/// An arbitrary `Vec` would end at the first even byte, and so after a step or two of random bytes.
fn to_the_end<'a, T: Arbitrary<'a>>(mut input: Unstructured<'a>) -> impl Iterator<Item = T> {
    std::iter::from_fn(move || (!input.is_empty()).then(|| input.arbitrary().ok())?).take(400)
}

fn run<S: Storage>(input: &Setup, steps: impl Iterator<Item = (Step, Which)>) {
    let config = Config::new()
        .with_ack_mode(AckMode::Explicit)
        .with_commit_policy(input.policy)
        .with_commit_acks(input.commits_acks)
        .with_max_unfinished(u32::from(input.window) + 1);
    let mut world = World::<S> {
        tracker: Tracker::new(config, 1).unwrap(),
        policy: input.policy,
        model: Model::default(),
        now: Duration::ZERO,
        receipts: Vec::new(),
        in_flight: None,
        answered: None,
        commits: Vec::new(),
    };
    for (step, Which(which)) in steps {
        // Half of the steps are about the first partition.
        let which = which.saturating_sub(128);
        world.step(step, (usize::from(which) % 2, i32::from(which / 2) % 3));
        world.compare();
    }
    // A commit that waits for a position ends at its timeout, which is a minute.
    for seconds in [2, 2, 2, 2, 2, 2, 60, 2, 60, 2] {
        for step in [Step::Reply { error: 0, lands: true }, Step::Wait(seconds), Step::Send] {
            world.step(step, (0, 0));
            world.compare();
        }
        while world.event() {}
    }
    assert_eq!(world.commits, [], "these commits never ended");
}

struct World<S: Storage> {
    tracker: Tracker<S>,
    policy: CommitPolicy,
    model: Model,
    now: Duration,
    receipts: Vec<(Key, u32, Receipt)>,
    in_flight: Option<(Ticket, Vec<(Key, Stored)>)>,
    answered: Option<Ticket>,
    commits: Vec<CommitId>,
}

impl<S: Storage> World<S> {
    fn step(&mut self, step: Step, key: Key) {
        let (topic, index, now) = (TOPICS[key.0], key.1, self.now);
        let reading = self.tracker.partition(topic, index).map(|view| view.reading());
        let (tracker, partition) = (&mut self.tracker, self.model.at(key));
        match (step, reading) {
            (Step::Assign, _) => {
                tracker.assign(topic, index).unwrap();
                partition.foreign &= partition.owned;
                partition.owned = true;
            }
            (Step::Revoke { seconds }, _) => {
                tracker.revoke([(topic, index)], now + Duration::from_secs(seconds.into()))
            }
            (Step::Lose, _) => tracker.lose(now, [(topic, index)]),
            (Step::SetPaused { scope, paused }, _) => {
                let scope = [Scope::All, Scope::Topic(topic), Scope::Partition(topic, index)]
                    [usize::from(scope) % 3];
                if paused { tracker.pause(scope) } else { tracker.resume(scope) }.unwrap();
                self.model.set_paused(scope, paused);
            }
            (Step::Seek(offset), Some(_)) => {
                tracker.seek(topic, index, Target::offset(offset.into())).unwrap();
                partition.start_at(offset.into());
                let token = tracker.partition(topic, index).unwrap().reading();
                assert_eq!(acks::skipped(tracker, token, partition), [], "a seek kept acks");
            }
            (Step::Seek(offset), None) => {
                let outcome = tracker.seek(topic, index, Target::offset(offset.into()));
                assert!(outcome.is_ok() || !partition.announced, "a race is no mistake");
                if outcome.is_ok() {
                    partition.forget_work();
                }
            }
            (Step::Start, _) => {
                let reply = Step::Reply { error: 0, lands: true };
                for step in [Step::Assign, Step::Event, reply, Step::Send, reply, Step::Event] {
                    self.step(step, key);
                    self.compare();
                }
            }
            (Step::Records(steps), _) => {
                for step in steps {
                    self.handle_records(step, key);
                    self.compare();
                }
            }
            (Step::Skip(gap), Some(reading)) if partition.current && partition.has_place() => {
                partition.finished.extend((partition.delivered..).take(gap.into()));
                partition.delivered += i64::from(gap);
                tracker.skip_to(reading, Position::at(partition.delivered));
            }
            (Step::Rewind, Some(reading)) => tracker.rewind(reading),
            (Step::Commit, _) => {
                self.commits.push(tracker.commit(now));
                for partition in self.model.partitions.values_mut() {
                    if partition.started {
                        partition.asked = Some(partition.processed());
                    } else {
                        partition.awaits_position = partition.current;
                    }
                }
            }
            (Step::SomeoneElseCommits(offset), None) => partition.stored = Some(offset.into()),
            (Step::Send, _) => self.send(),
            (Step::Reply { error, lands }, _) => self.reply(ERRORS[usize::from(error) % 16], lands),
            (Step::ReplyAgain, _) => {
                if let Some(ticket) = self.answered {
                    tracker.handle_reply(
                        now,
                        ticket,
                        [Answer::new(topic, index).with_position(Position::at(999_999))],
                    );
                }
            }
            (Step::Leader(event), _) => self.handle_leader_event(event, key),
            (Step::Event, _) => _ = self.event(),
            (Step::Wait(seconds), _) => {
                self.now += Duration::from_secs(seconds.into());
                tracker.handle_timeout(self.now);
                assert!(tracker.poll_timeout().is_none_or(|at| at > self.now), "a host would spin");
            }
            _ => {}
        }
    }

    fn send(&mut self) {
        let Some(request) = self.tracker.poll_request(self.now, Destination::Coordinator) else {
            return;
        };
        assert!(self.in_flight.is_none(), "one request at a time");
        let entries: Vec<_> = request
            .entries()
            .map(|entry| {
                let stored =
                    Stored { position: entry.position(), metadata: entry.metadata().into() };
                (key_of(entry.topic(), entry.partition()), stored)
            })
            .collect();
        assert!(!entries.is_empty());
        for (key, stored) in entries.iter().filter(|_| request.kind() == RequestKind::Commit) {
            let (partition, offset) = (self.model.at(*key), stored.position.offset());
            let is_fresh =
                self.policy != CommitPolicy::Manual && partition.assigned_in_hand.is_none();
            stored.check(key.1, partition, is_fresh);
            assert!(partition.owned && !partition.foreign);
            assert!(partition.current);
            let is_asked = partition.asked == Some(offset);
            match &partition.assigned_in_hand {
                _ if self.policy == CommitPolicy::Manual => assert!(is_asked, "sent unasked"),
                Some(earlier) => assert!(is_asked || earlier.contains(&offset), "sent too soon"),
                None => assert_eq!(offset, partition.processed(), "an old commit point was sent"),
            }
        }
        self.in_flight = Some((request.ticket(), entries));
    }

    fn reply(&mut self, error: i16, lands: bool) {
        let Some((ticket, entries)) = self.in_flight.take() else { return };
        self.answered = Some(ticket);
        if ticket.kind() == RequestKind::Commit
            && (error == 0 || (lands && matches!(error, 7 | 13)))
        {
            for (key, stored) in &entries {
                let partition = self.model.at(*key);
                partition.stored = Some(stored.position.offset());
                partition.stored_acks = Some(stored.clone()).filter(|it| !it.metadata.is_empty());
            }
        }
        entries.iter().for_each(|(key, _)| _ = self.model.at(*key).stored.get_or_insert(0));
        let answers = entries.iter().map(|(key, _)| {
            // When someone else has committed, the old metadata comes with the new offset.
            let partition = &self.model.partitions[key];
            let acks = partition.stored_acks.as_ref();
            let epoch = acks.map_or(-1, |it| it.position.leader_epoch());
            Answer::new(TOPICS[key.0], key.1)
                .with_error_code(error)
                .with_position(Position::new(partition.stored.unwrap_or(0), epoch))
                .with_metadata(acks.map_or("", |it| &it.metadata))
        });
        self.tracker.handle_reply(self.now, ticket, answers);
    }

    fn event(&mut self) -> bool {
        self.model.partitions.values_mut().for_each(|it| it.assigned_in_hand = None);
        let (partitions, announces) = match self.tracker.poll_event() {
            Some(Event::Assigned(partitions)) => (partitions, true),
            Some(Event::Revoked(partitions) | Event::Lost(partitions)) => (partitions, false),
            Some(Event::Committed(report)) => {
                assert!(
                    report.ids().is_empty() || self.commits.first() == Some(&report.ids().start)
                );
                self.commits.retain(|&id| !report.covers(id));
                return true;
            }
            Some(Event::Notice(view, Notice::OutOfRange { resumed_at, .. })) => {
                let partition = self.model.at(key_of(view.topic(), view.partition()));
                let Place::Jump(offset) = partition.place else {
                    panic!("there is no gap to tell")
                };
                assert_eq!(resumed_at, Some(offset));
                assert!(
                    !partition.needs_other_brokers || partition.asked_brokers.len() > 1,
                    "it went back on one broker's word"
                );
                partition.start_at(offset);
                return true;
            }
            other => return other.is_some(),
        };
        for view in partitions.iter() {
            let partition = self.model.at(key_of(view.topic(), view.partition()));
            assert_ne!(std::mem::replace(&mut partition.announced, announces), announces);
            let is_moved = announces && partition.current;
            let earlier = partition.commit_points.iter().copied().filter(|_| is_moved);
            partition.assigned_in_hand = announces.then(|| earlier.collect());
        }
        true
    }

    fn compare(&mut self) {
        for key in keys() {
            assert_eq!(
                self.tracker.is_paused(TOPICS[key.0], key.1),
                self.model.paused.contains(&key)
            );
            let paused = self.model.paused.contains(&key);
            let partition = self.model.at(key);
            let Some(view) = self.tracker.partition(TOPICS[key.0], key.1) else {
                (partition.owned, partition.current) = (false, false);
                continue;
            };
            assert!(partition.owned && view.is_paused() == paused);
            let is_placed = view.fetched().is_some();
            let is_reset = matches!(partition.place, Place::OutOfRange | Place::Jump(_));
            if partition.current && is_placed && is_reset {
                let is_new_leader = partition.known_epoch != view.leader_epoch();
                assert!(partition.had_no_epoch && is_new_leader, "a reset was lost");
                partition.place = Place::Known;
            }
            partition.known_epoch = view.leader_epoch();
            assert!(!partition.current || is_placed == partition.has_place());
            let processed = view.processed().filter(|_| is_placed || partition.current);
            let Some(processed) = processed.map(Position::offset) else {
                assert!(!(partition.current && partition.started));
                continue;
            };
            if !partition.current {
                let stored = partition.stored.expect("a start needs an answer");
                let finished = partition.started
                    && partition.commit_points.contains(&processed)
                    && processed <= partition.processed();
                assert!(
                    processed == stored || (finished && (processed > stored || partition.outdated)),
                    "records were skipped"
                );
                partition.asked = finished.then_some(processed);
                partition.start_at(processed);
                acks::skipped(&self.tracker, view.reading(), partition);
            }
            assert_eq!(processed, partition.processed());
            assert_eq!(view.unfinished() as usize, partition.unfinished.len());
        }
        for partition in self.model.partitions.values_mut().filter(|partition| partition.started) {
            partition.commit_points.insert(partition.processed());
        }
    }
}
