//! Taking the next record or event from the machine, without waiting.

use core::{task::Poll, time::Duration};

use kafka_cluster::{embedded::LentFrame, storage::Text};
use kafka_wire::records::Buffer;

use super::{error::Error, hosted::Shared, record::Record, storage::Storage};
use crate::{Event, Run};

/// What the record in hand borrows.
pub(super) struct OpenBatch<'m, S: Storage, B> {
    frame: Option<LentFrame<S::Buffers<'m>>>,
    scratch: B,
    /// It is empty until the batch's first record.
    topic: S::OwnedName,
}

/// It borrows nothing yet: the record is the first of the run.
pub(super) enum Found<T> {
    Record(Run),
    Event(T),
}

impl<'m, S: Storage, B: Buffer> OpenBatch<'m, S, B> {
    pub fn new(scratch: B) -> Self {
        Self { frame: None, scratch, topic: Text::EMPTY }
    }

    #[inline]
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
            if let Some(run) = self.next_in_batch(shared, now) {
                break Found::Record(run);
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
            if let Some(run) = self.take_record(shared, now) {
                break Found::Record(run);
            }
        };
        if shared.driver.revision() != revision {
            shared.notify();
        }
        Poll::Ready(Ok(found))
    }

    /// The next record of the open batch, unless an event comes first.
    #[inline]
    fn next_in_batch(&mut self, shared: &mut Shared<'m, S>, now: Duration) -> Option<Run> {
        if shared.driver.consumer().has_news() { None } else { self.take_record(shared, now) }
    }

    /// Starts a run, and takes its first record.
    fn take_record(&mut self, shared: &mut Shared<'m, S>, now: Duration) -> Option<Run> {
        let (frame, scratch) = (self.frame.as_deref()?, self.scratch.as_ref());
        let consumer = shared.driver.consumer();
        let run = consumer.poll_run(now, frame, scratch, u32::MAX)?;
        if self.topic.is_empty() {
            self.topic.set_clipped(consumer.topic_name(run.batch.topic).unwrap_or_default());
        }
        shared.driver.run = Some(run);
        self.next_in_run(shared)
    }

    /// Takes the next record of the run, unless something has ended that. It gives a copy of the run
    /// from before, from which to read the record again outside the lock.
    #[inline]
    pub fn next_in_run(&self, shared: &mut Shared<'m, S>) -> Option<Run> {
        let run = shared.driver.run.as_mut()?;
        let unread = Run { batch: run.batch, reading: run.reading };
        run.next(self.frame.as_deref()?, self.scratch.as_ref()).map(|_| unread)
    }

    #[inline]
    pub fn record(&self, mut run: Run) -> Result<Record<'_>, Error<S::OwnedName>> {
        let frame = self.frame.as_deref().unwrap_or_default();
        // It has just been read from the same bytes.
        let record = run.next(frame, self.scratch.as_ref()).ok_or(crate::Error::Closed)?;
        Ok(Record { topic: &self.topic, record })
    }
}
