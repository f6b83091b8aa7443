//! The consumer as the async network of `kafka-cluster` sees it.

use core::{borrow::BorrowMut, task::Waker, time::Duration};

use kafka_cluster::{
    Machine,
    embedded::{self, Driver},
};
use kafka_offsets::tracker::{Acked, CommitId, Receipt};

use super::storage::Storage;
use crate::{Consumer, Error, Event, FrameId, Link, Problem, Run};

pub(super) type Network<'m, R, S> =
    embedded::Network<R, Hosted<'m, S>, <S as Storage>::Buffers<'m>>;
pub(super) type Shared<'m, S> = embedded::Shared<Hosted<'m, S>, <S as Storage>::Buffers<'m>>;

pub(super) struct Hosted<'m, S: Storage> {
    machine: S::Machine<'m>,
    /// The records that the reader takes without a call to the machine for each.
    pub run: Option<Run>,
    pub waiting: Option<(Awaited, Waker)>,
    /// A problem that `recv` has yet to return.
    pub withheld: Option<Problem<S::OwnedName>>,
    pub has_given_reader: bool,
    pub has_network_ended: bool,
}

/// What the reader waits for.
#[derive(Debug, Clone, Copy)]
pub(super) enum Awaited {
    RecordOrEvent,
    Event,
    Commit(CommitId),
    /// The commit of the position after a gap.
    CommitAfterGap,
}

impl<'m, S: Storage> Hosted<'m, S> {
    pub fn new(machine: S::Machine<'m>) -> Self {
        Self {
            machine,
            run: None,
            waiting: None,
            withheld: None,
            has_given_reader: false,
            has_network_ended: false,
        }
    }

    /// The machine allows few calls during a run, so this ends it.
    #[inline]
    pub fn consumer(&mut self) -> &mut Consumer<S> {
        self.end_run();
        self.machine.borrow_mut()
    }

    #[inline]
    pub fn end_run(&mut self) {
        if let Some(run) = self.run.take() {
            self.machine.borrow_mut().end_run(run);
        }
    }

    /// The run goes on. Also says whether the ack may have given the network work.
    #[inline]
    pub fn ack(&mut self, now: Duration, receipt: Receipt) -> (Acked, bool) {
        let revision = self.revision();
        let acked = self.machine.borrow_mut().ack(now, receipt);
        // The reader may be waiting at the limit of unfinished records.
        self.wake_callers(now);
        (acked, self.revision() != revision)
    }

    #[inline]
    pub fn revision(&self) -> u64 {
        self.view().revision()
    }

    /// Shows the next event. The error is that with which the consumer has stopped.
    pub fn poll_event<T>(
        &mut self,
        now: Duration,
        on_event: &mut impl FnMut(Event<'_>) -> T,
    ) -> Result<Option<T>, Error> {
        match self.consumer().poll_event(now) {
            Some(Event::Failed(error)) => Err(error),
            event => Ok(event.map(on_event)),
        }
    }

    /// Shows the problem that was withheld as an event again.
    pub fn poll_withheld<T>(&mut self, on_event: &mut impl FnMut(Event<'_>) -> T) -> Option<T> {
        self.withheld.take().map(|problem| on_event(Event::Problem(problem.map_name(|name| name))))
    }

    /// With no network, the commit that it would wait for never comes.
    pub fn must_withhold(&self) -> bool {
        !self.has_network_ended
            && self.withheld.as_ref().is_some_and(|problem| self.view().must_withhold(problem))
    }

    fn view(&self) -> &Consumer<S> {
        core::borrow::Borrow::borrow(&self.machine)
    }

    fn wake_reader(&mut self) {
        if let Some((_, waker)) = self.waiting.take() {
            waker.wake();
        }
    }
}

impl<S: Storage> Driver for Hosted<'_, S> {
    fn machine(&mut self) -> &mut impl Machine {
        self.consumer()
    }

    fn handle_frame(&mut self, now: Duration, link: Link, frame: &[u8]) -> Option<FrameId> {
        self.consumer().handle_frame(now, link, frame)
    }

    fn handle_full(&mut self, now: Duration, error: kafka_cluster::Error) {
        self.consumer().fail(now, Error::from(error));
    }

    /// It asks on the reader's behalf, which counts as the application's progress.
    fn wake_callers(&mut self, now: Duration) -> bool {
        let Some((awaited, _)) = self.waiting else { return false };
        let consumer = self.consumer();
        let revision = consumer.revision();
        consumer.progress(now);
        let is_there = match awaited {
            Awaited::RecordOrEvent => consumer.poll_batch(now).is_some() || consumer.has_news(),
            Awaited::Event => consumer.has_news(),
            Awaited::Commit(id) => consumer.is_complete(id),
            Awaited::CommitAfterGap => !self.must_withhold(),
        };
        if is_there {
            self.wake_reader();
        }
        self.revision() != revision
    }

    fn handle_end(&mut self) {
        self.end_run();
        self.has_network_ended = true;
        self.wake_reader();
    }
}
