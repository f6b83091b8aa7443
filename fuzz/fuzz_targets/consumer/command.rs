//! The application's commands.

use std::time::Duration;

use arbitrary::Arbitrary;
use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::{Position, Scope, Target};
use kafka_consumer::{Error, Login, Mechanism, Storage};
use kafka_sim::fuzzing::TOPIC;

use crate::application::{Application, Context, PARTITIONS, Work, assert_printable};
use crate::reading::Reader;

/// A `record` or `split` is counted among those that the application has, and wraps around.
#[derive(Arbitrary, Debug)]
enum Command {
    Read(Reader),
    AckAtOnce(bool),
    Ack { record: u8 },
    AckWithEarlier { record: u8 },
    Detach,
    GiveBack { record: u8, delay: Time },
    SetBytesInFlight(u16),
    Progress,
    Commit,
    CommitAcked,
    CommitOffset { partition: Partition, offset: u8 },
    TakeCommitReport,
    SetCommitMetadata { partition: Partition, len: u8 },
    Pause(Extent),
    Resume(Extent),
    Seek { partition: Partition, to: Place },
    SkipBatch(Partition),
    Split(Partition),
    EndSplit { split: u8, abandons: bool },
    Subscribe(Topics),
    Unsubscribe,
    Rejoin,
    Assign(Partition),
    Unassign { partition: Partition, timeout: Time },
    Close { mode: u8, drains: bool, timeout: Time },
    SetLogin,
    Inspect,
}

#[derive(Arbitrary, Clone, Copy, Debug)]
struct Partition(u8);

#[derive(Arbitrary, Clone, Copy, Debug)]
struct Time(u8);

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Extent {
    All,
    Topic,
    Partition(Partition),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Place {
    Start,
    End,
    Offset(u8),
    Ago(Time),
    Last(u8),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Topics {
    Ours,
    OursAndMissing,
    Missing,
    Pattern,
    BadPattern,
}

impl Partition {
    fn index(self) -> i32 {
        i32::from(self.0) % PARTITIONS
    }
}

impl Time {
    fn get(self) -> Duration {
        Duration::from_millis([0, 100, 1500, 6000][usize::from(self.0 % 4)])
    }
}

impl Extent {
    fn scope(self) -> Scope<'static> {
        match self {
            Self::All => Scope::All,
            Self::Topic => Scope::Topic(TOPIC),
            Self::Partition(partition) => Scope::Partition(TOPIC, partition.index()),
        }
    }

    fn covers(self, partition: i32) -> bool {
        !matches!(self, Self::Partition(only) if only.index() != partition)
    }
}

impl Application {
    /// One to three, with no turn of the network between them.
    pub fn give_commands<S: Storage>(&mut self, cx: &mut Context<'_, '_, S>) {
        for _ in 0..cx.broker.input().int_in_range(1..=3).unwrap_or(1) {
            let Ok(command) = cx.broker.input().arbitrary() else { return };
            self.give(command, cx).unwrap_or_else(assert_printable);
        }
    }

    fn give<S: Storage>(
        &mut self,
        command: Command,
        cx: &mut Context<'_, '_, S>,
    ) -> Result<(), Error> {
        let now = cx.now;
        cx.broker.trace(format_args!("command: {command:?}"));
        match command {
            Command::Read(reader) => self.reader = reader,
            Command::AckAtOnce(at_once) => self.acks_at_once = at_once,
            Command::Ack { record } => {
                if let Some(work) = take(&mut self.unacked, record) {
                    self.ack(work, cx);
                }
            }
            Command::AckWithEarlier { record } => {
                if let Some(last) = take(&mut self.unacked, record) {
                    self.ack_with_earlier(last, cx);
                }
            }
            Command::Detach => {
                self.unacked.extend(self.in_hand.take());
                cx.consumer.detach();
            }
            Command::GiveBack { record, delay } => {
                if let Some(work) = self.in_hand.take().or_else(|| take(&mut self.unacked, record))
                {
                    self.give_back(work, delay.get(), cx)?;
                }
            }
            Command::SetBytesInFlight(bytes) => cx.consumer.set_bytes_in_flight(bytes.into()),
            Command::Progress => cx.consumer.progress(now),
            // No event follows the last, so none could cover these.
            Command::Commit | Command::CommitAcked | Command::CommitOffset { .. }
                if cx.consumer.is_stopped() => {}
            Command::Commit => {
                self.finish_record_in_hand(cx);
                self.commits.push(cx.consumer.commit(now));
            }
            Command::CommitAcked => self.commits.push(cx.consumer.commit_acked(now)),
            Command::CommitOffset { partition, offset } => {
                let (partition, offset) = (partition.index(), i64::from(offset % 16));
                let offsets = [(TOPIC, partition, Position::at(offset))];
                self.commits.push(cx.consumer.commit_offsets(now, &offsets)?);
                cx.broker.note_seek(partition, offset);
            }
            Command::TakeCommitReport => {
                let has_ended = self.commits.iter().any(|&id| cx.consumer.is_complete(id));
                match cx.consumer.poll_commit_report() {
                    Some(report) => self.end_commits(report),
                    None => assert!(!has_ended, "a commit is complete, and has no report"),
                }
            }
            Command::SetCommitMetadata { partition, len } => {
                let text = "m".repeat(usize::from(len % 64));
                cx.consumer.set_commit_metadata(TOPIC, partition.index(), &text)?;
            }
            Command::Pause(extent) => {
                cx.consumer.pause(extent.scope())?;
                self.paused.extend((0..PARTITIONS).filter(|&it| extent.covers(it)));
            }
            Command::Resume(extent) => {
                cx.consumer.resume(extent.scope())?;
                self.paused.retain(|&it| !extent.covers(it));
            }
            Command::Seek { partition, to } => seek(partition.index(), to, cx)?,
            Command::SkipBatch(partition) => {
                // It succeeds only if a problem is yet to be taken, which would say how far it goes.
                cx.consumer.skip_batch(TOPIC, partition.index())?;
                cx.broker.note_seek(partition.index(), i64::MAX);
            }
            Command::Split(partition) => {
                self.splits.push(cx.consumer.split(TOPIC, partition.index())?)
            }
            Command::EndSplit { split, abandons } => match take(&mut self.splits, split) {
                Some(split) if abandons => cx.consumer.abandon_split(split),
                Some(split) => cx.consumer.end_split(split),
                None => {}
            },
            Command::Subscribe(topics) => match topics {
                Topics::Ours => cx.consumer.subscribe(now, [TOPIC]),
                Topics::OursAndMissing => cx.consumer.subscribe(now, [TOPIC, "missing"]),
                Topics::Missing => cx.consumer.subscribe(now, ["missing"]),
                Topics::Pattern => cx.consumer.subscribe_pattern(now, "ord.*"),
                // Under KIP-848 it is the broker that refuses it, and that is the consumer's end.
                Topics::BadPattern if cx.broker.has_lied() => {
                    cx.consumer.subscribe_pattern(now, "(")
                }
                Topics::BadPattern => Ok(()),
            }?,
            Command::Unsubscribe => cx.consumer.unsubscribe(now),
            Command::Rejoin => cx.consumer.rejoin(now),
            Command::Assign(partition) => cx.consumer.assign(TOPIC, partition.index())?,
            Command::Unassign { partition, timeout } => {
                cx.consumer.unassign(now, TOPIC, partition.index(), timeout.get())?;
            }
            Command::Close { mode, drains, timeout } => {
                let mode =
                    [CloseMode::Default, CloseMode::Leave, CloseMode::Stay][usize::from(mode % 3)];
                match drains {
                    true => cx.consumer.drain_and_close(now, mode, timeout.get()),
                    false => cx.consumer.close(now, mode, timeout.get()),
                }
            }
            // This broker has no SASL, so a consumer with a login makes no more progress.
            Command::SetLogin if cx.broker.has_lied() => {
                let login = Login::new(Mechanism::Plain, "user", "secret");
                cx.consumer.set_login(login).unwrap_or_else(assert_printable);
            }
            Command::SetLogin => {}
            Command::Inspect => inspect(cx),
        }
        Ok(())
    }

    fn ack_with_earlier<S: Storage>(&mut self, last: Work, cx: &mut Context<'_, '_, S>) {
        let receipts = last.receipt.and_earlier();
        let is_covered = |Work { receipt, .. }: &&Work| {
            receipt.series() == receipts.first().series()
                && receipts.offsets().contains(&receipt.offset())
        };
        // A record that has come again is in another series, and still needs its ack.
        self.unacked.push(last);
        let covered: Vec<_> = self.unacked.iter().chain(&self.in_hand).filter(is_covered).collect();
        cx.consumer.ack_run(cx.now, receipts);
        for work in covered {
            cx.broker.note_processed(work.partition, work.receipt.offset());
            assert!(!cx.consumer.is_unfinished(work.receipt));
        }
    }

    fn give_back<S: Storage>(
        &mut self,
        work: Work,
        delay: Duration,
        cx: &mut Context<'_, '_, S>,
    ) -> Result<(), Error> {
        let was_unfinished = cx.consumer.is_unfinished(work.receipt);
        let result = cx.consumer.give_back(cx.now, work.receipt, delay);
        // With no room to give it back, the application has to finish it.
        assert_eq!(result.inspect_err(|_| self.ack(work, cx))?, was_unfinished);
        self.given_back.extend(was_unfinished.then_some(work));
        Ok(())
    }
}

fn seek<S: Storage>(partition: i32, to: Place, cx: &mut Context<'_, '_, S>) -> Result<(), Error> {
    let (target, offset) = match to {
        Place::Start => (Target::Start, 0),
        Place::Offset(offset) => (Target::offset((offset % 16).into()), (offset % 16).into()),
        Place::End => (Target::End, i64::MAX),
        Place::Ago(time) => (Target::Ago(time.get()), i64::MAX),
        Place::Last(count) => (Target::Last((count % 8).into()), i64::MAX),
    };
    cx.consumer.seek(TOPIC, partition, target)?;
    cx.broker.note_seek(partition, offset);
    Ok(())
}

/// The figures agree with each other, and with the host's buffers.
fn inspect<S: Storage>(cx: &Context<'_, '_, S>) {
    let (consumer, statistics) = (&*cx.consumer, cx.consumer.statistics());
    let readiness = consumer.readiness(cx.now);
    assert!(!(readiness.is_ready() && consumer.is_stopped()));
    assert_printable(readiness);
    assert_printable(format_args!("{consumer:?} {statistics:?} {:?}", consumer.group_metadata()));
    assert_eq!(statistics.group.phase, consumer.phase());
    assert_eq!(statistics.partitions, consumer.partitions().iter().count());
    assert!(statistics.bytes_buffered <= cx.frames.iter().map(Vec::len).sum());
    for view in consumer.partitions().iter() {
        let age = consumer.lag_age(cx.now, view.topic(), view.partition());
        assert!(age.is_none() || view.lag().is_some(), "{view:?} has the age of no lag");
        let offsets = [view.processed(), view.delivered(), view.fetched()];
        assert!(offsets.into_iter().flatten().is_sorted_by_key(Position::offset), "{view:?}");
    }
}

fn take<T>(items: &mut Vec<T>, choice: u8) -> Option<T> {
    Some(items.remove(usize::from(choice).checked_rem(items.len())?))
}
