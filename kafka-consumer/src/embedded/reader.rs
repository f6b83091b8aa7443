//! The application's side: waiting for records, events, a commit or the close.

use core::{fmt, future::poll_fn, mem, task::Poll, time::Duration};

use kafka_cluster::{embedded::Runtime, storage::Text};
use kafka_group::member::CloseMode;
use kafka_offsets::tracker::CommitReport;
use kafka_wire::records::Buffer;

use super::{
    batch::{Found, OpenBatch},
    error::Error,
    hosted::{Awaited, Network},
    record::Record,
    storage::Storage,
    time_slice::TimeSlice,
    waiting::{WaitGuard, wait},
};
use crate::{
    Event, Problem,
    machine::{CLOSE_TIMEOUT, CloseOutcome, DROP_TIMEOUT},
};

/// Takes a [`Client`](super::Client)'s records and events.
///
/// Dropping it acks nothing, and starts a close of up to 5 s. That close needs the client's network to
/// run on, so await the network's task before the program ends.
pub struct Reader<'c, 'm, R: Runtime, S: Storage, B: Buffer> {
    network: &'c Network<'m, R, S>,
    batch: OpenBatch<'m, S, B>,
    slice: TimeSlice,
}

/// What [`Reader::recv_event`] gives.
#[derive(Debug)]
pub enum Received<'a, T> {
    /// The next record.
    Record(Record<'a>),
    /// What the callback made of an event.
    Event(T),
}

impl<'c, 'm, R: Runtime, S: Storage, B: Buffer> Reader<'c, 'm, R, S, B> {
    pub(super) fn new(
        network: &'c Network<'m, R, S>,
        scratch: B,
    ) -> Result<Self, Error<S::OwnedName>> {
        if network.lock(|shared| mem::replace(&mut shared.driver.has_given_reader, true)) {
            return Err(Error::SecondReader);
        }
        Ok(Self { network, batch: OpenBatch::new(scratch), slice: TimeSlice::new() })
    }

    /// Waits for the next record. In in-order mode this acks the one before.
    ///
    /// It passes over events, but returns a problem that [needs
    /// attention](crate::Problem::needs_attention) as an error, after which it may be called again.
    /// It is cancel safe: a future that is dropped has taken no record.
    #[inline]
    pub async fn recv(&mut self) -> Result<Record<'_>, Error<S::OwnedName>> {
        if !self.next_in_run() {
            self.wait_for_record().await?;
        }
        self.batch.record()
    }

    /// As [`recv`](Self::recv), but it also returns after each event. An error means that the consumer
    /// has stopped.
    ///
    /// An event borrows the machine, so `on_event` runs under the lock and must not call the client.
    /// It returns what you need of the event. Until your next call you can act on that: seek after
    /// `Assigned`, or commit after `Revoked`.
    #[inline]
    pub async fn recv_event<T>(
        &mut self,
        on_event: impl FnMut(Event<'_>) -> T,
    ) -> Result<Received<'_, T>, Error<S::OwnedName>> {
        if !self.next_in_run()
            && let Found::Event(outcome) = self.find(on_event).await?
        {
            return Ok(Received::Event(outcome));
        }
        self.batch.record().map(Received::Record)
    }

    /// Commits what is processed, and waits for the coordinator's answer. In in-order mode that
    /// includes the record in hand.
    ///
    /// The answer takes the place of an [`Event::Committed`], also for earlier commits that have not
    /// been reported. To follow those, ask [`is_complete`](crate::Consumer::is_complete).
    pub async fn commit(&mut self) -> Result<(), Error<S::OwnedName>> {
        let id = self.network.with(|shared, now| shared.driver.consumer().commit(now));
        wait(self.network, Awaited::Commit(id), |shared, _| {
            let consumer = shared.driver.consumer();
            if !consumer.is_complete(id) {
                return Poll::Pending;
            }
            let report = consumer.poll_commit_report().ok_or(crate::Error::Closed)?;
            Poll::Ready(outcome_of(&report))
        })
        .await
    }

    /// Commits what is processed, unless commits are manual, and leaves the group, within 30 s. The
    /// error is that of the last commit, or says that records are gone.
    ///
    /// It acks nothing. To have the record in hand count, [`commit`](Self::commit) first.
    pub async fn close(self) -> Result<(), Error<S::OwnedName>> {
        self.close_within(CLOSE_TIMEOUT).await
    }

    /// As [`close`](Self::close), within `timeout`.
    pub async fn close_within(self, timeout: Duration) -> Result<(), Error<S::OwnedName>> {
        self.start_close(timeout);
        self.finish().await
    }

    /// As [`close_within`](Self::close_within), but it first waits for the acks of the records that are
    /// out. A quarter of `timeout`, up to 5 s, is kept back for the last commit. Records that are
    /// unacked by then are left to the next owner, which is no error.
    ///
    /// In in-order mode it does not ack the record in hand.
    pub async fn drain_and_close(self, timeout: Duration) -> Result<(), Error<S::OwnedName>> {
        self.network.with(|shared, now| shared.driver.consumer().start_drain(now, timeout));
        self.finish().await
    }

    async fn finish(&self) -> Result<(), Error<S::OwnedName>> {
        let mut outcome = CloseOutcome::NEW;
        wait(self.network, Awaited::Event, |shared, now| {
            let mut note = |event: Event<'_>| match event {
                Event::Committed(report) => outcome.note_commit(outcome_of(&report)),
                Event::Problem(problem) => {
                    outcome
                        .note_problem(&problem, || Error::Problem(problem.map_name(Text::clipped)));
                }
                _ => {}
            };
            shared.driver.poll_withheld(&mut note);
            while shared.driver.poll_event(now, &mut note)?.is_some() {}
            if shared.driver.consumer().is_stopped() {
                Poll::Ready(outcome.take())
            } else {
                Poll::Pending
            }
        })
        .await
    }

    /// Gives a problem as an error. The driver keeps it while it must be withheld, so that a wait which
    /// is given up does not lose it.
    fn report(
        &self,
        problem: Problem<S::OwnedName>,
    ) -> impl Future<Output = Result<(), Error<S::OwnedName>>> {
        self.network.lock(|shared| shared.driver.withheld = Some(problem));
        wait(self.network, Awaited::CommitAfterGap, |shared, _| {
            if shared.driver.must_withhold() {
                return Poll::Pending;
            }
            Poll::Ready(shared.driver.withheld.take().map(Error::Problem).map_or(Ok(()), Err))
        })
    }

    fn start_close(&self, timeout: Duration) {
        self.network.with(|shared, now| {
            shared.driver.consumer().close(now, CloseMode::Default, timeout);
            shared.notify();
        });
    }

    /// The lock is what lets a pause, a seek or a revocation end the run before this record.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn next_in_run(&mut self) -> bool {
        let Self { network, batch, slice } = self;
        slice.allows_run(network.runtime())
            && network.lock(|shared| batch.next_in_run(shared)).is_some()
    }

    async fn wait_for_record(&mut self) -> Result<(), Error<S::OwnedName>> {
        let mut failure = None;
        loop {
            let check = |event: Event<'_>| match event {
                Event::Problem(problem) if problem.needs_attention() => {
                    failure = Some(problem.map_name(Text::clipped));
                }
                _ => {}
            };
            if let Found::Record = self.find(check).await? {
                return Ok(());
            }
            if let Some(problem) = failure.take() {
                self.report(problem).await?;
            }
        }
    }

    fn find<T>(
        &mut self,
        mut on_event: impl FnMut(Event<'_>) -> T,
    ) -> impl Future<Output = Result<Found<T>, Error<S::OwnedName>>> {
        let Self { network, batch, slice } = self;
        let mut guard = WaitGuard::new(network);
        poll_fn(move |cx| {
            slice.note_tick::<R>();
            network.with(|shared, now| {
                if slice.is_over(now) {
                    // The wait may be given up here, and the run must not outlast its time.
                    shared.driver.end_run();
                    shared.notify();
                    slice.give_up();
                    cx.waker().wake_by_ref();
                    return Poll::Pending;
                }
                let found = batch.poll(shared, now, &mut on_event);
                if found.is_ready() {
                    slice.go_on(now)
                } else {
                    slice.give_up()
                }
                guard.settle(shared, Awaited::RecordOrEvent, cx.waker(), found)
            })
        })
    }
}

fn outcome_of<T: Text>(report: &CommitReport<'_>) -> Result<(), Error<T>> {
    report.results().try_for_each(|it| {
        let partition = it.partition;
        it.result.map_err(|error| Error::Commit { topic: T::clipped(it.topic), partition, error })
    })
}

impl<R: Runtime, S: Storage, B: Buffer> Drop for Reader<'_, '_, R, S, B> {
    fn drop(&mut self) {
        self.start_close(DROP_TIMEOUT);
    }
}

impl<R: Runtime, S: Storage, B: Buffer> fmt::Debug for Reader<'_, '_, R, S, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reader").finish_non_exhaustive()
    }
}
