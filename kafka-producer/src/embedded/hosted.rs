//! The producer as the async network of `kafka-cluster` sees it, with the calls that wait for it.

use core::{borrow::BorrowMut, task::Waker, time::Duration};

use kafka_cluster::{Disconnect, FrameId, Link, Machine, embedded::Driver, storage::List};

use super::{error::Error, storage::Storage};
use crate::{
    event::{Event, RecordId},
    machine::Producer,
    outcome::{Failure, Written},
};

pub(super) struct Hosted<'m, S: Storage> {
    machine: S::Machine<'m>,
    calls: S::Calls<Option<Call>>,
    revision: u64,
    /// The failures that no `deliver` has returned: how many, and the first since a flush last ended.
    failed: Option<(u64, Failure)>,
    /// How many of them a flush has returned.
    pub told: u64,
    pub trouble: Option<Trouble>,
}

/// What last went wrong with the connections or the buffers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Trouble {
    /// A connection, or the refresh of a token, has failed.
    Disconnected(Disconnect),
    /// A table or the send buffer is too small.
    Full(kafka_cluster::Error),
    /// A reply needs a receive buffer of so many bytes.
    ReplyTooLarge(usize),
}

pub(super) struct Call {
    pub waker: Waker,
    pub record: Watched,
}

#[derive(Clone, Copy)]
pub(super) enum Watched {
    Nothing,
    Pending(RecordId),
    Ended(Result<Written, Failure>),
    /// It has failed, and `close` has said so too.
    Counted(Failure),
}

impl<'m, S: Storage> Hosted<'m, S> {
    pub fn new(machine: S::Machine<'m>) -> Self {
        Self { machine, calls: List::EMPTY, revision: 0, failed: None, told: 0, trouble: None }
    }

    #[inline]
    pub fn producer(&mut self) -> &mut Producer<S> {
        self.machine.borrow_mut()
    }

    /// Gives a call its place.
    pub fn begin_call(&mut self) -> Result<usize, Error> {
        let place = match self.calls.iter().position(Option::is_none) {
            Some(place) => place,
            None => self
                .calls
                .append(None)
                .map(|()| self.calls.len() - 1)
                .or(Err(Error::TooManyCalls))?,
        };
        self.calls[place] = Some(Call { waker: Waker::noop().clone(), record: Watched::Nothing });
        Ok(place)
    }

    pub fn call(&mut self, place: usize) -> Option<&mut Call> {
        self.calls[place].as_mut()
    }

    /// A failure that the call has not returned is left to the next flush.
    pub fn end_call(&mut self, place: usize) {
        if let Some(Call { record: Watched::Ended(Err(failure)), .. }) = self.calls[place].take()
            && !self.producer().is_transactional()
        {
            note(&mut self.failed, self.told, 1, failure);
        }
    }

    /// `told` is from the start of the call, so that flushes which overlap all return a failure.
    pub fn take_failed(&mut self, told: u64) -> Result<(), Error> {
        // No flush comes after the end, so the failures that `deliver` has yet to return count too.
        let is_last = self.producer().is_stopped();
        for call in self.calls.iter_mut().flatten().filter(|_| is_last) {
            if let Watched::Ended(Err(failure)) = call.record {
                call.record = Watched::Counted(failure);
                note(&mut self.failed, self.told, 1, failure);
            }
        }
        let Some((count, first)) = self.failed.filter(|&(count, _)| count > told) else {
            return Ok(());
        };
        self.told = count;
        Err(Error::Failed { records: count - told, first })
    }

    /// Says whether part of a batch has been reported, so that its next part is due.
    pub fn take_events(&mut self) -> bool {
        let (mut has_more, is_transactional) = (false, self.producer().is_transactional());
        while let Some(event) = self.machine.borrow_mut().poll_event() {
            let report = match event {
                Event::Ended(report) => report,
                Event::Problem(problem) => {
                    self.trouble = Some(Trouble::Disconnected(problem.cause));
                    continue;
                }
                Event::Full(error) => {
                    self.trouble = Some(Trouble::Full(error));
                    continue;
                }
                Event::ReplyTooLarge { needed } => {
                    self.trouble = Some(Trouble::ReplyTooLarge(needed));
                    continue;
                }
            };
            let mut unwatched = u64::from(report.count);
            for call in self.calls.iter_mut().flatten() {
                if let Watched::Pending(record) = call.record
                    && let Some(outcome) = report.outcome_of(record)
                {
                    (call.record, unwatched) = (Watched::Ended(outcome), unwatched - 1);
                    call.waker.wake_by_ref();
                }
            }
            match report.outcome {
                Ok(_) => self.trouble = None,
                // In a transaction, the commit tells of a failure.
                Err(failure) if unwatched > 0 && !is_transactional => {
                    note(&mut self.failed, self.told, unwatched, failure);
                }
                Err(_) => {}
            }
            has_more |= !report.is_last;
        }
        let revision = self.producer().revision();
        if core::mem::replace(&mut self.revision, revision) != revision {
            let waiting =
                self.calls.iter().flatten().filter(|it| matches!(it.record, Watched::Nothing));
            waiting.for_each(|call| call.waker.wake_by_ref());
        }
        has_more
    }
}

fn note(failed: &mut Option<(u64, Failure)>, told: u64, records: u64, failure: Failure) {
    let (count, first) = failed.filter(|&(count, _)| count > told).unwrap_or((told, failure));
    *failed = Some((count + records, first));
}

impl<S: Storage> Driver for Hosted<'_, S> {
    fn machine(&mut self) -> &mut impl Machine {
        self.producer()
    }

    fn handle_frame(&mut self, now: Duration, link: Link, frame: &[u8]) -> Option<FrameId> {
        self.producer().handle_frame(now, link, frame);
        None
    }

    fn handle_full(&mut self, _: Duration, error: kafka_cluster::Error) {
        self.handle_end();
        self.trouble = Some(Trouble::Full(error));
    }

    fn wake_callers(&mut self, _: Duration) -> bool {
        self.take_events()
    }

    fn handle_end(&mut self) {
        self.producer().stop();
        self.take_events();
    }
}
