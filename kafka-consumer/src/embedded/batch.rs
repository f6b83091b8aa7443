//! Taking the next record or event from the machine, without waiting.

use core::{task::Poll, time::Duration};

use kafka_cluster::{embedded::LentFrame, storage::Text};
use kafka_wire::records::{Buffer, RecordSpan};

use super::{error::Error, hosted::Shared, record::Record, storage::Storage};
use crate::{Event, run::RunBatch};

/// What the record in hand borrows.
pub(super) struct OpenBatch<'m, S: Storage, B> {
    frame: Option<LentFrame<S::Buffers<'m>>>,
    scratch: B,
    /// It is empty until the batch's first record.
    topic: S::OwnedName,
    /// What holds for all records of the last run, and whether they are in `scratch`.
    run: Option<(RunBatch, bool)>,
    /// The record in hand. It borrows nothing, so the reader can go on to wait if there is none.
    span: RecordSpan,
}

pub(super) enum Found<T> {
    /// It stays in the batch, whose buffers it borrows.
    Record,
    Event(T),
}

impl<'m, S: Storage, B: Buffer> OpenBatch<'m, S, B> {
    pub fn new(scratch: B) -> Self {
        Self { frame: None, scratch, topic: Text::EMPTY, run: None, span: RecordSpan::default() }
    }

    pub fn poll<T>(
        &mut self,
        shared: &mut Shared<'m, S>,
        now: Duration,
        on_event: &mut impl FnMut(Event<'_>) -> T,
    ) -> Poll<Result<Found<T>, Error<S::OwnedName>>> {
        if let Some(outcome) = shared.driver.poll_withheld(on_event) {
            return Poll::Ready(Ok(Found::Event(outcome)));
        }
        if shared.driver.has_network_ended && !shared.driver.consumer().is_stopped() {
            // Without heartbeats, the partitions may be another member's by now.
            return Poll::Pending;
        }
        let revision = shared.driver.revision();
        let found = loop {
            // An event comes before the next record of the open batch.
            if !shared.driver.consumer().has_news() && self.start_run(shared, now).is_some() {
                break Found::Record;
            }
            if let Some(frame) = self.frame.take() {
                shared.take_back(frame);
            }
            // This acks the record in hand, which comes before any event.
            let mut next = shared.driver.consumer().poll_batch(now);
            if shared.driver.consumer().has_news() {
                shared.notify();
                if let Some(outcome) = shared.driver.poll_event(now, on_event)? {
                    break Found::Event(outcome);
                }
                next = shared.driver.consumer().poll_batch(now);
            }
            if shared.driver.consumer().is_stopped() {
                return Poll::Ready(Err(crate::Error::Closed.into()));
            }
            let Some(frame) = next.and_then(|id| shared.lend(id)) else { return Poll::Pending };
            shared.driver.consumer().open_batch(self.frame.insert(frame), &mut self.scratch);
            self.topic.set_clipped("");
            if self.start_run(shared, now).is_some() {
                break Found::Record;
            }
        };
        if shared.driver.revision() != revision {
            shared.notify();
        }
        Poll::Ready(Ok(found))
    }

    /// Starts a run, and takes its first record.
    fn start_run(&mut self, shared: &mut Shared<'m, S>, now: Duration) -> Option<()> {
        let (frame, scratch) = (self.frame.as_deref()?, self.scratch.as_ref());
        let consumer = shared.driver.consumer();
        let run = consumer.poll_run(now, frame, scratch, u32::MAX)?;
        if self.topic.is_empty() {
            self.topic.set_clipped(consumer.topic_name(run.batch.topic).unwrap_or_default());
        }
        self.run = Some((run.batch, run.is_decompressed()));
        shared.driver.run = Some(run);
        self.next_in_run(shared)
    }

    /// Takes the next record of the run, unless something has ended that.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub fn next_in_run(&mut self, shared: &mut Shared<'m, S>) -> Option<()> {
        let (run, (_, bytes)) = shared.driver.run.as_mut().zip(self.run_with_bytes())?;
        self.span = RecordSpan::assume_in(bytes, &run.reading.next(bytes)?);
        Some(())
    }

    /// The record that was taken last.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub fn record(&self) -> Result<Record<'_>, Error<S::OwnedName>> {
        // It has just been read from these bytes.
        let (run, bytes) = self.run_with_bytes().ok_or(crate::Error::Closed)?;
        Ok(Record { topic: &self.topic, record: run.record(self.span.record(bytes)) })
    }

    #[inline]
    fn run_with_bytes(&self) -> Option<(&RunBatch, &[u8])> {
        let (run, is_decompressed) = self.run.as_ref()?;
        Some((run, run.bytes(*is_decompressed, self.frame.as_deref()?, self.scratch.as_ref())?))
    }
}
