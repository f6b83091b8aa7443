//! The outcome of a record, for whoever wants it. The records of a batch share one allocation.

use std::{
    fmt,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Waker},
    vec::Vec,
};

use kafka_cluster::network::Clock;

use super::error::DeliveryError;
use crate::outcome::Written;

/// The outcome of a record that was accepted. Await it, or [`wait`](Self::wait) for it.
///
/// You may drop it. The record is sent all the same, and if it fails, the next `flush` or `close`
/// returns that.
pub struct Delivery {
    batch: Arc<BatchOutcome>,
    index: u32,
    progress: Progress,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    New,
    /// It has a waker at this place among its batch's.
    Waiting(u32),
    Seen,
}

pub(super) struct BatchOutcome {
    parts: Mutex<Parts>,
    clock: Clock,
}

#[derive(Default)]
pub(super) struct Parts {
    /// In the order of their records. There is one unless the batch was split.
    pub ended: Vec<Part>,
    wakers: Vec<Option<Waker>>,
}

pub(super) struct Part {
    pub first: u32,
    pub count: u32,
    pub outcome: Result<Written, DeliveryError>,
    /// How many of its records have failed without the application having been told.
    pub unseen: u32,
}

impl BatchOutcome {
    pub fn new(clock: Clock) -> Self {
        Self { parts: Mutex::default(), clock }
    }

    pub fn lock(&self) -> MutexGuard<'_, Parts> {
        self.parts.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn end(&self, part: Part, wakers: &mut Vec<Waker>) {
        let mut parts = self.lock();
        parts.ended.push(part);
        wakers.extend(parts.wakers.iter_mut().filter_map(Option::take));
    }
}

impl Delivery {
    #[inline]
    pub(super) fn new(batch: Arc<BatchOutcome>, index: u32) -> Self {
        Self { batch, index, progress: Progress::New }
    }

    /// Blocks until the record has ended, which is within `delivery.timeout.ms`.
    pub fn wait(mut self) -> Result<Written, DeliveryError> {
        self.batch.clock.clone().block_on(|waker| self.poll_outcome(Some(waker)))
    }

    /// The outcome, if the record has ended.
    pub fn outcome(&mut self) -> Option<Result<Written, DeliveryError>> {
        match self.poll_outcome(None) {
            Poll::Ready(outcome) => Some(outcome),
            Poll::Pending => None,
        }
    }

    fn poll_outcome(&mut self, waker: Option<&Waker>) -> Poll<Result<Written, DeliveryError>> {
        let mut parts = self.batch.lock();
        let at = parts.ended.partition_point(|part| part.first + part.count <= self.index);
        if let Some(part) = parts.ended.get_mut(at) {
            if std::mem::replace(&mut self.progress, Progress::Seen) != Progress::Seen {
                part.unseen = part.unseen.saturating_sub(1);
            }
            return Poll::Ready(
                part.outcome.clone().map(|first| first.later(self.index - part.first)),
            );
        }
        match (waker, self.progress) {
            (None, _) => {}
            (Some(waker), Progress::Waiting(at)) => parts.wakers[at as usize] = Some(waker.clone()),
            (Some(waker), _) => {
                self.progress = Progress::Waiting(parts.wakers.len() as u32);
                parts.wakers.push(Some(waker.clone()));
            }
        }
        Poll::Pending
    }
}

impl Future for Delivery {
    type Output = Result<Written, DeliveryError>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Self::Output> {
        self.poll_outcome(Some(cx.waker()))
    }
}

impl fmt::Debug for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Delivery").finish_non_exhaustive()
    }
}
