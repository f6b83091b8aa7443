//! A consumer for threads. One thread of its own runs the network, so heartbeats, commits and the
//! next fetch go on while the application is busy.
//!
//! ```no_run
#![doc = include_str!("../examples/shortest.rs")]
//! ```

use std::{
    ops::Deref,
    task::Poll,
    thread::{self, JoinHandle},
    time::{Duration, Instant},
};

use kafka_cluster::network::thread_waker;
use kafka_offsets::tracker::CommitId;

use crate::{
    Config,
    driver::{
        Closing, CommitCaller, CommitReport, Error, Event, Handle, OwnedRecord, Record,
        inbox::{Form, Found, Inbox},
        network,
    },
};

/// A consumer that blocks. Commands are those of its [`Handle`], to which it dereferences.
///
/// Dropping it closes it. That commits what is processed, and acks nothing.
#[derive(Debug)]
pub struct Consumer {
    handle: Handle,
    inbox: Inbox,
    network: Option<JoinHandle<()>>,
}

impl Consumer {
    /// Makes a consumer. It connects once it has something to read.
    pub fn new(config: &Config<'_>) -> Result<Self, Error> {
        let (handle, network) = network::start(config, ())?;
        Ok(Self { handle, inbox: Inbox::default(), network: Some(network) })
    }

    /// A handle for other threads, or for use while a record is held.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Waits for the next record. In in-order mode this acks the one before.
    ///
    /// It passes over events, but returns a problem that [needs
    /// attention](crate::driver::Problem::needs_attention) as an error, after which it may be
    /// called again.
    #[inline]
    pub fn recv(&mut self) -> Result<Record<'_>, Error> {
        if !self.inbox.next_from_lease(&self.handle.shared) {
            self.wait_for_record(Form::Borrowed)?;
        }
        self.inbox.record()
    }

    /// As [`recv`](Self::recv), for a record that can be kept, and that needs an ack of its own.
    pub fn recv_owned(&mut self) -> Result<OwnedRecord, Error> {
        self.wait_for_record(Form::Owned)?;
        self.inbox.owned_record()
    }

    /// Waits up to `timeout` for the next record or event. In in-order mode this acks the record
    /// before. An error means that the consumer has stopped.
    #[inline]
    pub fn poll(&mut self, timeout: Duration) -> Result<Option<Event<'_>>, Error> {
        if !self.inbox.next_from_lease(&self.handle.shared) {
            match self.wait_for_event(timeout)? {
                Poll::Ready(Found::Record) => {}
                Poll::Ready(Found::Event(event)) => return Ok(Some(event)),
                Poll::Pending => return Ok(None),
            }
        }
        Ok(Some(Event::Record(self.inbox.record()?)))
    }

    /// Turns the record just received into one that can be kept, and that needs an ack of its own.
    /// There is none if the last call gave no record, or once it has been taken or committed.
    pub fn take_record(&mut self) -> Option<OwnedRecord> {
        self.inbox.detach(&self.handle.shared)
    }

    /// Commits what is processed, and waits for the coordinator's answer. In in-order mode that
    /// includes the record in hand.
    pub fn commit(&mut self) -> Result<CommitReport, Error> {
        self.inbox.forget_record();
        CommitCaller::Reader.block(&self.handle.shared)
    }

    /// As [`commit`](Self::commit), without the wait. Exactly one [`Event::Committed`] covers the
    /// id.
    pub fn start_commit(&mut self) -> CommitId {
        self.inbox.forget_record();
        CommitCaller::Reader.start(&self.handle.shared)
    }

    /// Commits what is processed, unless commits are manual, and leaves the group, within 30 s.
    ///
    /// It acks nothing, and waits for no record that is still out. Join your workers first, or to
    /// have the record in hand count, [`commit`](Self::commit).
    pub fn close(self) -> Result<(), Error> {
        self.close_within(Closing::TIMEOUT)
    }

    /// As [`close`](Self::close), within `timeout`. A commit that has no answer by then is the
    /// error, and a member that could not leave is removed when its session ends.
    pub fn close_within(mut self, timeout: Duration) -> Result<(), Error> {
        let mut closing = Closing::start(&self.handle, timeout);
        loop {
            if let Some(outcome) = closing.follow(self.poll(Duration::MAX)) {
                return outcome;
            }
        }
    }

    fn wait_for_record(&mut self, form: Form) -> Result<(), Error> {
        let waker = thread_waker();
        while self.inbox.poll_record(&self.handle.shared, form, &waker)?.is_pending() {
            thread::park();
        }
        Ok(())
    }

    fn wait_for_event(&mut self, timeout: Duration) -> Result<Poll<Found>, Error> {
        let (shared, waker, mut start) = (&*self.handle.shared, thread_waker(), None);
        loop {
            let found = self.inbox.poll_event(shared, Form::Borrowed, &waker)?;
            if found.is_ready() {
                return Ok(found);
            }
            let left = timeout.saturating_sub(start.get_or_insert_with(Instant::now).elapsed());
            if left.is_zero() {
                shared.lock().0.awaits_records = false;
                return Ok(found);
            }
            thread::park_timeout(left);
        }
    }
}

impl Deref for Consumer {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        Closing::finish_on_drop(&self.handle, self.network.take());
    }
}
