//! The application's end of a driver: the event, record or batch that it gets next.

use std::{
    boxed::Box,
    fmt,
    sync::Arc,
    task::{Poll, Waker, ready},
    time::Duration,
};

use super::{
    Batch, BatchLimit, Error, Event, OwnedRecord, Problem, Record,
    reader::{Form, Reader},
    shared::{Locked, NetworkState, Shared, State},
    waiting::Awaited,
};

pub(crate) struct Inbox {
    reader: Reader,
    /// A gap that is not to be returned as an error until the position after it is committed.
    withheld: Option<Box<Problem>>,
    /// When the batch that is being waited for is due. It outlasts a call that is cancelled or gives
    /// an event, or frequent ones would put the batch off for ever.
    batch_deadline: Option<Duration>,
}

/// What the application asks for.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Wanted {
    Record(Form),
    Batch(BatchLimit),
}

impl Wanted {
    pub const BORROWED: Self = Self::Record(Form::Borrowed);
    pub const OWNED: Self = Self::Record(Form::Owned);
}

/// What comes next for the application.
pub(crate) enum Found {
    /// It stays in the inbox, whose buffers it borrows.
    Record,
    Event(Event<'static>),
}

impl Found {
    /// What was found for [`Wanted::Batch`].
    pub fn into_event(self) -> Result<Event<'static>, Error> {
        if let Self::Event(event) = self { Ok(event) } else { Err(unasked()) }
    }

    /// The same, if events were passed over.
    pub fn into_batch(self) -> Result<Batch, Error> {
        if let Self::Event(Event::Batch(batch)) = self { Ok(batch) } else { Err(unasked()) }
    }
}

impl Inbox {
    pub fn new() -> Self {
        Self { reader: Reader::new(), withheld: None, batch_deadline: None }
    }

    /// Finds the next record without the lock, if the run has one.
    #[inline(always)]
    pub fn next_borrowed(&mut self) -> bool {
        self.reader.next_borrowed()
    }

    /// The same, for an owned record.
    #[inline(always)]
    pub fn next_owned(&mut self) -> Option<OwnedRecord> {
        self.reader.next_owned()
    }

    /// Whether the clock has ticked since the run began.
    #[cfg(feature = "tokio")]
    pub fn has_run_long(&self) -> bool {
        self.reader.has_run_long()
    }

    /// Finds the next event, or else what is wanted.
    pub fn poll_event(
        &mut self,
        shared: &Arc<Shared>,
        wanted: Wanted,
        waker: &Waker,
    ) -> Poll<Result<Found, Error>> {
        if let Some(problem) = self.withheld.take() {
            return Poll::Ready(Ok(Found::Event(Event::Problem(problem))));
        }
        loop {
            let (mut state, now) = self.lock(shared, wanted);
            state.check_network()?;
            let awaited = self.awaited(now, wanted);
            let mut found = self.advance(&mut state, now, awaited, wanted);
            state.waiting.application = found.is_pending().then_some(awaited);
            if found.is_pending() {
                self.reader.go_idle();
                match state.network {
                    NetworkState::Ended => found = Poll::Ready(Err(crate::Error::Closed.into())),
                    _ => state.waiting.add(waker),
                }
            }
            shared.unlock(state);
            #[cfg(feature = "share")]
            if let Poll::Ready(Ok(Found::Event(Event::ShareSettings(settings)))) = &found
                && settings.is_laxer_than_configured
            {
                // `recv` passes over events, and would seem to wait for records that are there.
                kafka_cluster::network::alert(settings);
            }
            let (Poll::Ready(Ok(Found::Record)), Wanted::Batch(limit)) = (&found, wanted) else {
                return found;
            };
            // What was fetched may turn out to be markers, or records that were aborted.
            let (batch, has_left_some) = self.take_batch(shared, limit);
            if let Some(at) = self.batch_deadline.take_if(|at| !batch.is_empty() || now >= *at) {
                // Compressed records are larger than they looked. Those that did not fit have had
                // their wait.
                self.batch_deadline = (has_left_some && now >= at).then_some(at);
                return Poll::Ready(Ok(Found::Event(Event::Batch(batch))));
            }
        }
    }

    /// Finds what is wanted. It passes over events, but for a problem that needs attention.
    pub fn poll_records(
        &mut self,
        shared: &Arc<Shared>,
        wanted: Wanted,
        waker: &Waker,
    ) -> Poll<Result<Found, Error>> {
        loop {
            return Poll::Ready(match ready!(self.poll_event(shared, wanted, waker))? {
                Found::Event(Event::Problem(problem)) if problem.needs_attention() => {
                    if wait_if_withheld(shared, &problem, waker) {
                        self.withheld = Some(problem);
                        return Poll::Pending;
                    }
                    Err(Error::Problem(problem))
                }
                found @ (Found::Record | Found::Event(Event::Batch(_))) => Ok(found),
                Found::Event(_) => continue,
            });
        }
    }

    /// The borrowed record that was found last.
    #[inline(always)]
    pub fn record<'a>(&'a self, shared: &'a Shared) -> Record<'a> {
        self.reader.record(shared)
    }

    /// The owned record that was found last.
    ///
    /// Inlined, it lets the caller keep the usual record, that of a run, in registers.
    #[inline(always)]
    pub fn owned_record(&mut self) -> Result<OwnedRecord, Error> {
        self.reader.take_owned().ok_or_else(unasked)
    }

    /// The borrowed record that was found last, no longer to be acked by the next call.
    #[inline]
    pub fn detach(&mut self, shared: &Shared) -> Option<OwnedRecord> {
        self.reader.detach(shared)
    }

    /// The application has finished with the record that was found last.
    pub fn forget_record(&mut self, shared: &Shared) {
        let mut state = shared.lock_beside_runs().0;
        self.reader.finish(&mut state);
        shared.unlock(state);
    }

    fn lock<'a>(&mut self, shared: &'a Shared, wanted: Wanted) -> Locked<'a> {
        let (mut state, now) = match wanted {
            // A deadline needs the exact time.
            Wanted::Batch(_) if self.batch_deadline.is_none() => shared.lock(),
            _ => shared.lock_beside_runs(),
        };
        // Asking for more acks borrowed records, and the readers of splits may wait for that room.
        state.must_wake_network |= state.waiting.has_splits() && state.machine.is_at_limit();
        self.reader.finish(&mut state);
        state.end_runs();
        state.update_bytes_in_flight();
        (state, now)
    }

    fn awaited(&mut self, now: Duration, wanted: Wanted) -> Awaited {
        let Wanted::Batch(BatchLimit { records, bytes, time }) = wanted else {
            self.batch_deadline = None;
            return Awaited::Record;
        };
        let latest = now.saturating_add(time);
        let deadline =
            *self.batch_deadline.insert(self.batch_deadline.map_or(latest, |at| at.min(latest)));
        Awaited::Batch { records, bytes, deadline }
    }

    /// Events come before records. For a batch, `Found::Record` means that it is time to take it.
    fn advance(
        &mut self,
        state: &mut State,
        now: Duration,
        awaited: Awaited,
        wanted: Wanted,
    ) -> Poll<Result<Found, Error>> {
        loop {
            let frame = state.machine.poll_batch(now);
            if state.has_news() {
                let event = state.poll_event(now);
                state.must_wake_network |= may_unblock(&event);
                match event? {
                    Some(event) => return Poll::Ready(Ok(Found::Event(event))),
                    None => continue,
                }
            }
            let Wanted::Record(form) = wanted else {
                let is_due =
                    !state.machine.is_stopped() && awaited.is_there(&mut state.machine, now);
                return if is_due { Poll::Ready(Ok(Found::Record)) } else { Poll::Pending };
            };
            if self.reader.take_given_back(state, now, None) {
                if form == Form::Owned {
                    state.machine.detach();
                }
                return Poll::Ready(Ok(Found::Record));
            }
            let Some(frame) = frame else { return Poll::Pending };
            if self.reader.start(state, now, frame, form) {
                return Poll::Ready(Ok(Found::Record));
            }
        }
    }

    /// The lock is taken anew for each run, so that a large batch holds no heartbeat up. Also
    /// says whether a record was left for lack of bytes.
    fn take_batch(&mut self, shared: &Arc<Shared>, limit: BatchLimit) -> (Batch, bool) {
        let (mut batch, mut bytes) = (Batch::new(Arc::clone(shared) as _), limit.bytes);
        let (mut has_room, mut has_left_some) = (true, false);
        while has_room && batch.len() < limit.records as usize {
            let (mut state, now) = self.lock(shared, Wanted::OWNED);
            let frame = state.machine.poll_batch(now);
            // The size of a record that was given back is known only once it is out.
            if (batch.is_empty() || bytes >= state.buffers.largest_given_back())
                && self.reader.take_given_back(&mut state, now, None)
            {
                state.machine.detach();
                self.reader.add_given_back(&mut batch, &mut bytes);
            } else {
                let room = (limit.records - batch.len() as u32, &mut bytes);
                has_room = frame
                    .is_some_and(|it| self.reader.add_run(&mut state, now, it, &mut batch, room));
                has_left_some = frame.is_some() && !has_room;
                #[cfg(feature = "share")]
                if frame.is_none() && shared.is_share {
                    state.machine.stop_asking(now);
                }
            }
            shared.unlock(state);
        }
        (batch, has_left_some)
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Inbox").finish_non_exhaustive()
    }
}

/// Taking an event may let a hand-over go on. A share group has an event with almost every fetch, for
/// which the network need not look.
fn may_unblock(event: &Result<Option<Event<'_>>, Error>) -> bool {
    match event {
        #[cfg(feature = "share")]
        Ok(Some(Event::Acknowledged { .. })) => false,
        _ => true,
    }
}

/// Says whether the problem must be withheld, and then leaves the waker.
fn wait_if_withheld(shared: &Shared, problem: &Problem, waker: &Waker) -> bool {
    let (mut state, _) = shared.lock();
    let waits =
        state.network == NetworkState::Running && state.machine.must_withhold(problem.cause());
    if waits {
        state.waiting.add(waker);
        state.waiting.application = Some(Awaited::Record);
    }
    waits
}

/// Something else was found than was asked for, which the drivers never allow.
#[inline(always)]
fn unasked() -> Error {
    Error::Consumer(Box::new(crate::Error::Closed))
}
