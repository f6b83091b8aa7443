//! The scheduler behind a lock, and the waking of idle workers.

use std::{
    boxed::Box,
    sync::{Mutex, MutexGuard, PoisonError},
    task::{Poll, Waker},
    time::Duration,
    vec,
    vec::Vec,
};

use super::{
    error::Failure,
    scheduler::{Job, Outcome, Scheduler},
    settings::Settings,
};
use crate::driver::{Handle, OwnedRecord};

/// Gives the time since any fixed moment.
pub(super) type Clock = Box<dyn Fn() -> Duration + Send + Sync>;

/// What the dispatcher and the workers share.
pub(super) struct Pool {
    pub settings: Settings,
    pub consumer: Handle,
    pub clock: Clock,
    state: Mutex<State>,
}

pub(super) struct State {
    pub scheduler: Scheduler<OwnedRecord>,
    /// The index of the partition and the offset of the record that each worker took last.
    pub last_taken: Vec<(usize, i64)>,
    /// The first record that could not be handled, in the same form, until the dispatcher takes it.
    pub failure: Option<((usize, i64), Failure)>,
    /// The workers that sleep. The last to fall asleep is woken first, as its caches are warm.
    asleep: Vec<usize>,
    /// The waker of each worker that sleeps.
    wakers: Vec<Option<Waker>>,
    /// The worker that was woken last, until it looks for a record.
    waking: Option<usize>,
    is_closed: bool,
}

impl Pool {
    pub fn new(settings: Settings, consumer: Handle, clock: Clock) -> Self {
        let state = State {
            scheduler: Scheduler::new(settings, clock()),
            last_taken: vec![(0, 0); settings.concurrency],
            failure: None,
            asleep: Vec::new(),
            wakers: vec![None; settings.concurrency],
            waking: None,
            is_closed: false,
        };
        Self { settings, consumer, clock, state: Mutex::new(state) }
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Takes a worker's `finished` record and gives it the next, under one lock. There is none once
    /// the pool has closed.
    pub fn poll_job(
        &self,
        worker: usize,
        finished: Option<(Job<OwnedRecord>, Result<Outcome, Failure>)>,
        waker: &Waker,
    ) -> Poll<Option<Job<OwnedRecord>>> {
        let mut state = self.lock();
        if let Some((job, result)) = finished {
            let outcome = result.unwrap_or_else(|failure| {
                state.note_failure(worker, failure);
                Outcome::Fatal
            });
            state.scheduler.finish(worker, job, outcome);
        }
        if state.is_closed {
            return Poll::Ready(None);
        }
        // A thread or task may be polled though nobody woke it.
        if let Some(known) = &mut state.wakers[worker] {
            known.clone_from(waker);
            return Poll::Pending;
        }
        state.waking.take_if(|waking| *waking == worker);
        let Some(job) = state.scheduler.start(worker) else {
            state.wakers[worker] = Some(waker.clone());
            state.asleep.push(worker);
            return Poll::Pending;
        };
        state.last_taken[worker] = (job.partition, job.record.offset());
        // Each worker wakes the next. So slow handlers soon have every worker, while fast ones do not
        // pay for waking workers that would find nothing left.
        let next = if state.waking.is_none() { state.worker_to_wake() } else { None };
        drop(state);
        next.into_iter().for_each(Waker::wake);
        Poll::Ready(Some(job))
    }

    /// Ends each worker once it has finished the record in hand.
    pub fn close(&self) {
        let mut state = self.lock();
        state.is_closed = true;
        let wakers: Vec<_> = state.wakers.iter_mut().filter_map(Option::take).collect();
        drop(state);
        wakers.into_iter().for_each(Waker::wake);
    }
}

impl State {
    /// The waker of a sleeping worker, if a record is ready for one.
    pub fn worker_to_wake(&mut self) -> Option<Waker> {
        let worker = self.asleep.pop_if(|_| self.scheduler.has_ready())?;
        self.waking = Some(worker);
        self.wakers[worker].take()
    }

    pub fn note_failure(&mut self, worker: usize, failure: Failure) {
        self.failure.get_or_insert((self.last_taken[worker], failure));
    }
}
