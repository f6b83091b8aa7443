//! The application's end of a driver: what it gets next, and the buffers that its record borrows.

use std::{
    boxed::Box,
    mem,
    sync::Arc,
    task::{Poll, Waker, ready},
    time::Duration,
    vec::Vec,
};

use bytes::Bytes;
use kafka_offsets::tracker::Receipt;
use kafka_wire::records::{self, RecordSpan, TimestampType};

use super::{
    Error, Event, OwnedRecord, Problem, Record,
    clock::Tick,
    shared::{NetworkState, Shared, State},
};
use crate::machine::Lease;

#[derive(Debug, Default)]
pub(crate) struct Inbox {
    frame: Bytes,
    /// The decompressed batch is in `scratch`, until owned records need it `frozen`.
    scratch: Vec<u8>,
    frozen: Option<Bytes>,
    topic: Arc<str>,
    topic_id: [u8; 16],
    taken: Option<Taken>,
    lease: Option<Lease>,
    /// When the lease began. It ends with the tick: the process may have been frozen, or the
    /// computer asleep, and then the machine must first see whether the session still holds.
    leased_at: Tick,
    /// A gap that is not to be returned as an error until the position after it is committed.
    withheld: Option<Box<Problem>>,
    /// The machine's revision when the network was last woken.
    woken_at: u64,
}

/// The record that was found last.
#[derive(Debug)]
struct Taken {
    span: RecordSpan,
    is_decompressed: bool,
    partition: i32,
    receipt: Receipt,
    timestamp_type: TimestampType,
    leader_epoch: i32,
}

/// Who will ack the next record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// In in-order mode, the next call.
    Borrowed,
    /// Only the application.
    Owned,
}

/// What comes next for the application.
pub(crate) enum Found {
    /// It stays in the inbox, whose buffers it borrows.
    Record,
    Event(Event<'static>),
}

impl Inbox {
    /// Finds the next record without the lock, if a lease allows.
    #[inline(always)]
    pub fn next_from_lease(&mut self, shared: &Shared) -> bool {
        let (Some(lease), Some(taken)) = (&mut self.lease, &mut self.taken) else { return false };
        // `take_leased` checks this too, but failing there makes the lease parse its batch again from
        // where it began.
        if !shared.is_leased() || Tick::now() != self.leased_at {
            return false;
        }
        let buffer: &[u8] = if taken.is_decompressed { &self.scratch } else { &self.frame };
        let stepped = lease.next(
            buffer,
            #[inline(always)]
            |record, receipt| {
                let span = RecordSpan::assume_in(buffer, &record);
                let step = (record.offset() - taken.receipt.offset()) as u32;
                shared.take_leased(step).then(|| {
                    (taken.span, taken.receipt) = (span, receipt);
                })
            },
        );
        stepped.is_some()
    }

    /// Finds the next event, or else the next record.
    pub fn poll_event(
        &mut self,
        shared: &Shared,
        form: Form,
        waker: &Waker,
    ) -> Poll<Result<Found, Error>> {
        if let Some(problem) = self.withheld.take() {
            return Poll::Ready(Ok(Found::Event(Event::Problem(problem))));
        }
        // The tick is read before the time, so that a freeze between the two ends the lease.
        let tick = if form == Form::Borrowed { Tick::now() } else { Tick::default() };
        let (mut state, now) = shared.lock();
        self.lease.take().inspect(|lease| state.machine.end_lease(lease));
        self.taken = None;
        state.check_network()?;
        let mut wake = false;
        let found = self.advance(&mut state, now, &mut wake);
        match found {
            Poll::Ready(Ok(Found::Record)) if form == Form::Owned => state.machine.detach(),
            Poll::Ready(Ok(Found::Record)) if self.frozen.is_none() => {
                (self.lease, self.leased_at) = (state.machine.lease(), tick);
                if self.lease.is_some() {
                    shared.start_lease(&mut state);
                }
            }
            Poll::Ready(_) => {}
            Poll::Pending if state.network == NetworkState::Ended => {
                return Poll::Ready(Err(crate::Error::Closed.into()));
            }
            Poll::Pending => state.wake_later(waker),
        }
        state.awaits_records = found.is_pending();
        let revision = state.machine.revision();
        drop(state);
        if wake | (mem::replace(&mut self.woken_at, revision) != revision) {
            shared.wake_network();
        }
        found
    }

    /// Finds the next record. It passes over events, but for a problem that needs attention.
    pub fn poll_record(
        &mut self,
        shared: &Shared,
        form: Form,
        waker: &Waker,
    ) -> Poll<Result<(), Error>> {
        loop {
            return Poll::Ready(match ready!(self.poll_event(shared, form, waker))? {
                Found::Event(Event::Problem(problem)) if problem.needs_attention() => {
                    if must_wait_for_commit(shared, &problem, waker) {
                        self.withheld = Some(problem);
                        return Poll::Pending;
                    }
                    Err(Error::Problem(problem))
                }
                Found::Event(_) => continue,
                Found::Record => Ok(()),
            });
        }
    }

    /// The record that was found last.
    #[inline(always)]
    pub fn record(&self) -> Result<Record<'_>, Error> {
        let Taken { ref span, is_decompressed, partition, receipt, timestamp_type, leader_epoch } =
            *self.taken()?;
        let record = span.record(if is_decompressed { self.decompressed() } else { &self.frame });
        let (topic, topic_id) = (&*self.topic, &self.topic_id);
        Ok(Record { topic, topic_id, partition, receipt, timestamp_type, leader_epoch, record })
    }

    /// The record that was found last, no longer to be acked by the next call.
    pub fn detach(&mut self, shared: &Shared) -> Option<OwnedRecord> {
        self.taken.as_ref()?;
        shared.lock().0.machine.detach();
        self.owned_record().ok()
    }

    /// The application has finished with the record that was found last.
    pub fn forget_record(&mut self) {
        self.taken = None;
    }

    pub fn owned_record(&mut self) -> Result<OwnedRecord, Error> {
        let Taken { span, is_decompressed, partition, receipt, timestamp_type, leader_epoch } =
            self.taken.take().ok_or_else(none)?;
        let source = match is_decompressed {
            true => self.frozen.get_or_insert_with(|| mem::take(&mut self.scratch).into()),
            false => &self.frame,
        };
        let record = records::OwnedRecord::new(source, &span.record(source)).map_err(|_| none())?;
        Ok(OwnedRecord {
            topic: Arc::clone(&self.topic),
            topic_id: self.topic_id,
            partition,
            receipt,
            timestamp_type,
            leader_epoch,
            record,
        })
    }

    #[inline(always)]
    fn taken(&self) -> Result<&Taken, Error> {
        self.taken.as_ref().ok_or_else(none)
    }

    #[inline(always)]
    fn decompressed(&self) -> &[u8] {
        self.frozen.as_deref().unwrap_or(&self.scratch)
    }

    /// Events come before records. Taking one may let a hand-over go on, which sets `wake`.
    fn advance(
        &mut self,
        state: &mut State,
        now: Duration,
        wake: &mut bool,
    ) -> Poll<Result<Found, Error>> {
        loop {
            let batch = state.machine.poll_batch(now);
            if state.has_news() {
                *wake = true;
                match state.poll_event(now)? {
                    Some(event) => return Poll::Ready(Ok(Found::Event(event))),
                    None => continue,
                }
            }
            let Some(id) = batch else {
                self.frame = Bytes::new();
                return Poll::Pending;
            };
            let frame = &state.frames[id.index()];
            if !core::ptr::eq(&**frame, &*self.frame) {
                self.frame = frame.clone();
            }
            if self.frozen.is_some() && state.machine.claim_scratch(&self.frame) {
                self.frozen = None;
            }
            if state.machine.open_batch(&self.frame, &mut self.scratch)
                && self.take(state, now).is_some()
            {
                return Poll::Ready(Ok(Found::Record));
            }
        }
    }

    fn take(&mut self, state: &mut State, now: Duration) -> Option<()> {
        let scratch = self.frozen.as_deref().unwrap_or(&self.scratch);
        let record = state.machine.poll_record(now, &self.frame, scratch)?;
        let in_frame = RecordSpan::new(&self.frame, record.content()).ok();
        let is_decompressed = in_frame.is_none();
        let span = in_frame.or_else(|| RecordSpan::new(scratch, record.content()).ok())?;
        let crate::Record { partition, receipt, timestamp_type, leader_epoch, .. } = record;
        self.taken =
            Some(Taken { span, is_decompressed, partition, receipt, timestamp_type, leader_epoch });
        self.topic_id = record.topic_id;
        let topic = state.machine.topic_name(record.topic_key()).unwrap_or_default();
        if *self.topic != *topic {
            self.topic = topic.into();
        }
        Some(())
    }
}

/// A program may end on the error for a gap, without a close. Its restart must not meet the same gap,
/// so the error waits for the commit of the new position, if one is under way.
fn must_wait_for_commit(shared: &Shared, problem: &Problem, waker: &Waker) -> bool {
    let Some((topic, partition)) = problem.topic().zip(problem.partition()) else { return false };
    let (mut state, _) = shared.lock();
    let waits = problem.skips_records()
        && state.network == NetworkState::Running
        && state.machine.is_committing_start(topic, partition);
    if waits {
        state.wake_later(waker);
        state.awaits_records = true;
    }
    waits
}

/// No record was found before one was asked for, which the drivers never allow.
#[cold]
fn none() -> Error {
    crate::Error::Closed.into()
}
