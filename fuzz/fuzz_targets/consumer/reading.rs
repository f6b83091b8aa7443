//! The ways to take records, and to finish them.

use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use arbitrary::Arbitrary;
use kafka_consumer::tracker::{AckMode, Acked};
use kafka_consumer::{FrameId, Record, Split, Storage};
use kafka_sim::fuzzing::TOPIC;

use crate::application::{Application, Context, Work};

#[derive(Arbitrary, Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reader {
    Records,
    /// It asks for runs of up to `most` records, and reads `wanted` of each.
    Runs {
        most: u8,
        wanted: u8,
        detaches: bool,
    },
    /// It waits for so many records, or until the clock shows whole seconds.
    Gathers {
        records: u8,
    },
    /// It takes one record, and is then away.
    Once,
    /// It takes neither records nor events.
    Away,
}

impl Application {
    /// Says whether there may be more.
    pub fn take_records<S: Storage>(&mut self, cx: &mut Context<'_, '_, S>) -> bool {
        let mut has_more = false;
        while self.acks_at_once
            && let Some(work) = self.unacked.pop()
        {
            self.ack(work, cx);
        }
        for split in std::mem::take(&mut self.splits) {
            let polled = cx.consumer.poll_split(cx.now, split);
            if polled == Poll::Ready(None) {
                continue;
            }
            self.splits.push(split);
            if self.take_given_back(Some(split), cx) {
                has_more = true;
            } else if let Poll::Ready(Some(frame)) = polled {
                self.take_run(frame, (u32::MAX, usize::MAX), true, cx);
                has_more = true;
            }
        }
        self.reader != Reader::Away && (self.take_unsplit(cx) || has_more)
    }

    fn take_unsplit<S: Storage>(&mut self, cx: &mut Context<'_, '_, S>) -> bool {
        self.finish_record_in_hand(cx);
        if let Reader::Gathers { records } = self.reader {
            let deadline = Duration::from_secs((cx.now.as_millis() as u64).div_ceil(1000));
            if !cx.consumer.gather(cx.now, (records % 8).into(), 300, deadline) {
                return false;
            }
        }
        let frame = cx.consumer.poll_batch(cx.now);
        if self.take_given_back(None, cx) {
            return true;
        }
        let Some(frame) = frame else { return false };
        if let Reader::Runs { most, wanted, detaches } = self.reader {
            let lengths = (1 + u32::from(most % 8), 1 + usize::from(wanted % 8));
            self.take_run(frame, lengths, detaches, cx);
            return true;
        }
        let (frame, scratch) = (&cx.frames[frame.index()], self.open(frame, cx));
        if let Some(record) = cx.consumer.poll_record(cx.now, frame, &scratch) {
            let work = self.receive(&record, cx);
            self.keep(work, false);
            if self.reader == Reader::Once {
                self.reader = Reader::Away;
            }
        }
        true
    }

    fn open<S: Storage>(&mut self, frame: FrameId, cx: &mut Context<'_, '_, S>) -> Arc<Vec<u8>> {
        let frame = &cx.frames[frame.index()];
        if self.settings.shares_batches() {
            cx.consumer.open_shared(frame, &mut self.scratch);
        } else {
            cx.consumer.open_batch(frame, Arc::make_mut(&mut self.scratch));
        }
        self.scratch.clone()
    }

    fn take_run<S: Storage>(
        &mut self,
        frame: FrameId,
        (most, wanted): (u32, usize),
        detaches: bool,
        cx: &mut Context<'_, '_, S>,
    ) {
        let (frame, scratch) = (&cx.frames[frame.index()], self.open(frame, cx));
        let Some(mut run) = cx.consumer.poll_run(cx.now, frame, &scratch, most) else { return };
        let records: Vec<_> =
            std::iter::from_fn(|| run.next(frame, &scratch)).take(wanted).collect();
        assert!(records.len() <= most as usize);
        assert!(records.iter().all(|record| run.receipts().offsets().contains(&record.offset())));
        if detaches {
            run.detach();
        }
        cx.consumer.end_run(run);
        for record in &records {
            let work = self.receive(record, cx);
            if !detaches {
                self.finish_record_in_hand(cx);
            }
            self.keep(work, detaches);
        }
    }

    /// Says whether a record was due.
    fn take_given_back<S: Storage>(
        &mut self,
        split: Option<Split>,
        cx: &mut Context<'_, '_, S>,
    ) -> bool {
        let is_due = cx.consumer.has_given_back(cx.now, split);
        let receipt = cx.consumer.poll_given_back(cx.now, split);
        assert_eq!(receipt.is_some(), is_due);
        let Some(receipt) = receipt else { return false };
        self.given_back.retain(|work| cx.consumer.is_current(work.receipt));
        let is_it = |Work { receipt: it, .. }: &Work| {
            (it.index(), it.offset(), it.attempt() + 1)
                == (receipt.index(), receipt.offset(), receipt.attempt())
        };
        let index = self.given_back.iter().position(is_it).expect("it was given back");
        let work = Work { receipt, ..self.given_back.remove(index) };
        self.keep(work, split.is_some());
        true
    }

    fn receive<S: Storage>(&mut self, record: &Record<'_>, cx: &mut Context<'_, '_, S>) -> Work {
        let (partition, offset) = (record.partition(), record.offset());
        let topic = cx.consumer.topic_name(record.topic_key()).expect("the topic is ours");
        assert!(self.owned.contains(&(topic.into(), partition)), "{partition} is not ours");
        assert!(topic != TOPIC || !self.paused.contains(&partition), "{partition} is paused");
        assert_eq!(
            (record.receipt().offset(), record.next_position().offset()),
            (offset, offset + 1)
        );
        cx.broker.note_delivered(partition, offset, record.value().unwrap_or_default());
        Work { partition, receipt: record.receipt() }
    }

    fn keep(&mut self, work: Work, is_detached: bool) {
        if is_detached || self.settings.ack_mode() == AckMode::Explicit {
            self.unacked.push(work);
        } else {
            self.in_hand = Some(work);
        }
    }

    /// Comes before each call that acks the record in hand.
    pub fn finish_record_in_hand<S: Storage>(&mut self, cx: &mut Context<'_, '_, S>) {
        if let Some(work) = self.in_hand.take() {
            cx.broker.note_processed(work.partition, work.receipt.offset());
        }
    }

    pub fn ack<S: Storage>(&mut self, work: Work, cx: &mut Context<'_, '_, S>) {
        cx.broker.note_processed(work.partition, work.receipt.offset());
        let was_unfinished = cx.consumer.is_unfinished(work.receipt);
        assert_eq!(cx.consumer.ack(cx.now, work.receipt) == Acked::Processed, was_unfinished);
        assert!(!cx.consumer.is_unfinished(work.receipt));
    }
}
