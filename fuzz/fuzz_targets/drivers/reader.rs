//! An application that takes records itself, with a list of calls that it repeats.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use kafka_consumer::driver::{Batch, BatchLimit, Error, Event, Handle, OwnedRecord, Record};
use kafka_consumer::tracker::{self, AckMode, CommitPolicy};
use kafka_fuzz::{check_debug, check_text};

use crate::driver::{Consumer, either};
use crate::records::{self, Part, Seen, seen};
use crate::stage::Stage;
use crate::story::{Call, Command, End, Fate, Way};

/// After so many rounds it only reads and processes, or a seek in each would never let it finish.
const ROUNDS: usize = 12;
const PAUSE: Duration = Duration::from_millis(250);

pub struct Reader {
    consumer: Consumer,
    member: Application,
}

/// What a reader and the readers of its splits share.
#[derive(Clone)]
struct Application {
    stage: Arc<Stage>,
    number: usize,
    handle: Handle,
    offsets: tracker::Config,
}

impl Reader {
    pub fn new(stage: Arc<Stage>, number: usize, consumer: Consumer) -> Self {
        let offsets = stage.ledger().members[number].settings.offsets;
        let handle = either!(&consumer, it => it.handle());
        Self { consumer, member: Application { stage, number, handle, offsets } }
    }

    pub async fn run(mut self, calls: Vec<Call>) {
        let mut round = 0;
        let end = loop {
            if let Break(end) = self.play_round(&calls, round >= ROUNDS).await {
                break end;
            }
            round += 1;
        };
        self.end(end).await;
    }

    async fn play_round(&mut self, calls: &[Call], is_late: bool) -> ControlFlow<End> {
        let (stage, number) = (Arc::clone(&self.member.stage), self.member.number);
        for &call in calls {
            let only_reads = is_late || stage.ledger().is_finishing;
            if only_reads && !matches!(call, Call::Read { .. }) {
                continue;
            }
            note!(stage, "m{number}: {call:?}");
            match call {
                Call::Read { way, times, patience, fate } => {
                    for _ in 0..times {
                        if !self.read(way, patience, fate).await? {
                            break;
                        }
                    }
                }
                Call::Split { part, most, work, fate } => self.split(part, most, work, fate),
                Call::Work(time) => stage.sleep(time).await,
                Call::Commit { patience } => {
                    self.member.finish_record_in_hand();
                    let before = self.member.handle.partitions();
                    let outcome = either!(&mut self.consumer, patience, it => await it.commit());
                    outcome.into_iter().for_each(|it| stage.check_commit(number, &before, it));
                    assert!(self.take_record().is_none(), "it has been committed");
                }
                Call::StartCommit => {
                    self.member.finish_record_in_hand();
                    let id = either!(&mut self.consumer, it => it.start_commit());
                    let member = &mut stage.ledger().members[number];
                    if member.is_live() {
                        member.commits.push((id, false));
                    }
                }
                Call::Command(command) => stage.command(number, command).await,
                Call::End { end, reads_first } => {
                    if reads_first {
                        self.read(Way::Borrowed, None, Fate::Process).await?;
                    }
                    return Break(end);
                }
            }
        }
        // Whatever its calls are, it takes what is there, and time passes.
        while self.read(Way::Poll(PAUSE), None, Fate::Process).await? && is_late {}
        stage.sleep(Duration::from_millis(1)).await;
        Continue(())
    }

    /// Makes one call for records, and says whether anything came.
    async fn read(
        &mut self,
        way: Way,
        patience: Option<Duration>,
        fate: Fate,
    ) -> ControlFlow<End, bool> {
        let lacks_reader = self.member.prepare_to_read(way);
        for part in Part::ALL.into_iter().filter(|part| lacks_reader[part.0]) {
            self.split(part, usize::MAX, Duration::ZERO, Fate::Process);
        }
        let (consumer, member) = (&mut self.consumer, &self.member);
        let (started, mut limit) = (member.stage.now(), (0, 0));
        let outcome = match way {
            Way::Poll(timeout) => consumer.poll(timeout).await,
            Way::Borrowed => {
                either!(consumer, patience, it => await it.recv()).map(|it| it.map(Event::Record))
            }
            Way::Owned | Way::Stream => {
                let record = match way {
                    Way::Owned => either!(consumer, patience, it => await it.recv_owned()),
                    _ => consumer.next(patience).await,
                };
                match record {
                    Some(Ok(record)) => {
                        member.finish(member.deliver(seen!(record), false), record, fate);
                        return Continue(true);
                    }
                    Some(Err(error)) => Some(Err(error)),
                    None => None,
                }
            }
            Way::Batch { records, bytes, time, takes_events } => {
                let wanted = BatchLimit::new(records, time).with_bytes(bytes);
                limit = (records.max(1) as usize, bytes);
                let outcome = match takes_events {
                    true => either!(consumer, patience, it => await it.poll_batch(wanted)),
                    false => either!(consumer, patience, it => await it.recv_batch(wanted))
                        .map(|it| it.map(Event::Batch)),
                };
                if let Some(Ok(Event::Batch(_))) = outcome {
                    member.check_time(started, time, "a batch");
                }
                outcome
            }
        };
        match outcome {
            None => return Continue(false),
            Some(Ok(Event::Record(record))) => {
                if let Some(seen) = member.take_borrowed(record, fate) {
                    let record = self.take_record().expect("it has just come");
                    assert_eq!(seen!(record).receipt, seen.receipt);
                    assert!(self.take_record().is_none(), "it has been taken");
                    self.member.finish(seen, record, fate);
                }
            }
            Some(Ok(Event::Batch(batch))) => {
                return Continue(member.take_batch(batch, limit, fate));
            }
            Some(Ok(event)) => member.stage.hear(member.number, &event),
            Some(Err(error)) if member.stage.hear_error(member.number, &error) => {}
            Some(Err(_)) => return Break(End::Close),
        }
        Continue(true)
    }

    fn take_record(&mut self) -> Option<OwnedRecord> {
        either!(&mut self.consumer, it => it.take_record())
    }

    fn split(&self, part: Part, most: usize, work: Duration, fate: Fate) {
        let split = self.consumer.split(part.topic(), part.index());
        let Ok(mut split) = split.inspect_err(|error| _ = check_text(error)) else { return };
        either!(&split, it => check_debug(it));
        let member = self.member.clone();
        self.member.stage.spawn(async move {
            for _ in 0..most {
                let Some(record) = split.next().await else { break };
                member.finish(member.deliver(seen!(record), true), record, fate);
                let is_finishing = member.stage.ledger().is_finishing;
                member.stage.sleep(if is_finishing { Duration::ZERO } else { work }).await;
            }
        });
    }

    async fn end(self, end: End) {
        let Self { consumer, member } = self;
        let started = member.stage.now();
        let (stage, number) = (&member.stage, member.number);
        note!(stage, "m{number} ends: {end:?}");
        either!(&consumer, it => check_debug(it));
        let (before, was_live) = (member.handle.partitions(), {
            let it = &mut stage.ledger().members[number];
            it.owned = None;
            !std::mem::replace(&mut it.is_closing, true)
        });
        let (timeout, outcome) = match end {
            End::Close => {
                (Duration::from_secs(30), either!(consumer, None, it => await it.close()))
            }
            End::CloseWithin(time) => {
                (time, either!(consumer, None, it => await it.close_within(time)))
            }
            End::Drain(time) => {
                (time, either!(consumer, None, it => await it.drain_and_close(time)))
            }
            End::Drop => {
                drop(consumer);
                (Duration::from_secs(5), None)
            }
        };
        member.check_time(started, timeout, "a close");
        match outcome {
            Some(Ok(())) if was_live && member.offsets.commit_policy() != CommitPolicy::Manual => {
                stage.check_stored(&before);
            }
            Some(Err(error @ Error::Commit(_))) => stage.check_commit(number, &[], Err(error)),
            Some(Err(error)) => _ = stage.hear_error(number, &error),
            _ => {}
        }
        stage.ledger().members[number].has_ended = true;
        stage.command(number, Command::Inspect).await;
    }
}

impl Application {
    fn finish_record_in_hand(&self) {
        let ledger = &mut *self.stage.ledger();
        if let Some(record) = ledger.members[self.number].in_hand.take() {
            ledger.process(record);
        }
    }

    /// Gives the partitions that must be split again first.
    fn prepare_to_read(&self, way: Way) -> [bool; Part::ALL.len()] {
        self.finish_record_in_hand();
        let member = &mut self.stage.ledger().members[self.number];
        if !matches!(way, Way::Poll(_) | Way::Batch { takes_events: true, .. }) {
            member.owned = None;
        }
        std::mem::take(&mut member.lacks_reader)
    }

    /// Only a network that is frozen may be late. Timers on tokio are rounded up.
    fn check_time(&self, started: Duration, limit: Duration, what: &str) {
        let (now, frozen_until) =
            (self.stage.now(), self.stage.ledger().members[self.number].frozen_until);
        let latest = (started + limit).max(frozen_until) + Duration::from_millis(5);
        assert!(now <= latest, "m{}: {what} took {:?} of {limit:?}", self.number, now - started);
    }

    fn deliver(&self, record: Seen, is_split: bool) -> Seen {
        note!(self.stage, "m{} gets {record:?}", self.number);
        let now = self.stage.now();
        self.stage.ledger().deliver(self.number, record, now, is_split);
        record
    }

    /// A record is given back only a few times, and at the end all are processed.
    fn settle(&self, record: Seen, fate: Fate) -> Fate {
        let is_over = self.stage.ledger().is_finishing || record.receipt.attempt() >= 2;
        if is_over && fate != Fate::Process { Fate::Own } else { fate }
    }

    /// Gives the record back to the caller if it is to become an owned one.
    fn take_borrowed(&self, record: Record<'_>, fate: Fate) -> Option<Seen> {
        let seen = self.deliver(seen!(record), false);
        let fate = self.settle(seen, fate);
        let ledger = &mut *self.stage.ledger();
        match (fate, self.offsets.ack_mode()) {
            (Fate::Process, AckMode::InOrder) => ledger.members[self.number].in_hand = Some(seen),
            (Fate::Process, _) => {
                ledger.process(seen);
                assert_eq!(record.ack(), tracker::Acked::Processed, "{record:?}");
            }
            (Fate::Keep, AckMode::Explicit) => ledger.members[self.number].kept.push((seen, None)),
            _ => return Some(seen),
        }
        None
    }

    /// Says whether it had any record.
    fn take_batch(&self, batch: Batch, (records, bytes): (usize, usize), fate: Fate) -> bool {
        let all = Vec::from_iter(batch.iter().map(|record| self.deliver(seen!(record), false)));
        let size: usize = all.iter().map(|it| records::size(it.part, it.offset)).sum();
        assert_eq!((batch.len(), batch.is_empty()), (all.len(), all.is_empty()));
        assert!(all.len() <= records && (size <= bytes || all.len() == 1), "{batch:?}: {size}");
        if fate == Fate::Process {
            check_debug(&(&batch, batch.iter().next_back()));
            all.iter().for_each(|&record| self.stage.ledger().process(record));
            self.handle.ack_batch(&batch);
            assert!(!all.iter().any(|it| self.handle.is_unfinished(it.receipt)), "{all:?}");
        } else {
            for (record, &seen) in batch.into_iter().zip(&all) {
                assert_eq!(seen!(record).receipt, seen.receipt);
                self.finish(seen, record, fate);
            }
        }
        !all.is_empty()
    }

    fn finish(&self, seen: Seen, record: OwnedRecord, fate: Fate) {
        let (fate, now) = (self.settle(seen, fate), self.stage.now());
        let ledger = &mut *self.stage.ledger();
        let member = &mut ledger.members[self.number];
        match fate {
            Fate::Process | Fate::Own => {
                assert_eq!(ledger.ack(self.number, seen), tracker::Acked::Processed, "{record:?}");
            }
            Fate::Keep if seen.offset % 4 == 3 => member.kept.push((seen, Some(copy(&record)))),
            Fate::Keep => member.kept.push((seen, Some(record))),
            Fate::GiveBack(delay) => member.give_back(seen, &record, now, delay),
        }
    }
}

/// A compact copy, and one that is made as for a test, must both have the record's contents.
fn copy(record: &OwnedRecord) -> OwnedRecord {
    let mut made = OwnedRecord::new(record.topic(), record.partition(), record.offset());
    for header in record.headers() {
        made = made
            .with_header(str::from_utf8(header.key()).unwrap(), header.value().unwrap_or_default());
    }
    made = made.with_timestamp(record.timestamp());
    made = record.key_bytes().into_iter().fold(made, OwnedRecord::with_key);
    made = record.value_bytes().into_iter().fold(made, OwnedRecord::with_value);
    let contents =
        |it: &OwnedRecord| (it.offset(), it.timestamp(), it.key_bytes(), it.value_bytes());
    assert_eq!(contents(&made), contents(record));
    assert_eq!(made.headers().count(), record.headers().count());
    let compact = record.compact();
    check_debug(&compact);
    assert_eq!(seen!(compact).receipt, record.receipt());
    compact
}
