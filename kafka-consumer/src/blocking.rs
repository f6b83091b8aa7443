//! A consumer for threads. One thread of its own runs the network, so heartbeats, commits and the
//! next fetch go on while the application is busy.
//!
//! ```no_run
#![doc = include_str!("../examples/shortest.rs")]
//! ```

use std::{ops::Deref, sync::Arc, task::Poll, thread::JoinHandle, time::Duration};

use kafka_cluster::network::Host;
use kafka_offsets::tracker::CommitId;

use crate::{
    Config,
    driver::{
        Batch, BatchLimit, Closing, CommitCaller, CommitReport, Error, Event, Handle, OwnedRecord,
        Record, SplitReader,
        inbox::{Found, Inbox, Wanted},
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
        Ok(Self { handle, inbox: Inbox::new(), network: Some(network) })
    }

    /// Makes a consumer whose bytes `host` moves, on the host's clock. It has no thread of its own.
    /// Tests get such a consumer from `kafka-sim`.
    pub fn with_host(config: &Config<'_>, host: Arc<dyn Host>) -> Result<Self, Error> {
        Ok(Self { handle: network::start_on(config, host)?, inbox: Inbox::new(), network: None })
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
        if !self.inbox.next_borrowed() {
            self.wait_for_records(Wanted::BORROWED)?;
        }
        Ok(self.inbox.record(&self.handle.shared))
    }

    /// As [`recv`](Self::recv), for a record that can be kept, and that needs an ack of its own.
    #[inline]
    pub fn recv_owned(&mut self) -> Result<OwnedRecord, Error> {
        if let Some(record) = self.inbox.next_owned() {
            return Ok(record);
        }
        self.wait_for_records(Wanted::OWNED)?;
        self.inbox.owned_record()
    }

    /// As [`recv`](Self::recv), for many records, which need an [ack](Handle::ack_batch). It waits
    /// until the batch is full, the buffers are, or the time is up. Then the batch may be empty.
    pub fn recv_batch(&mut self, limit: BatchLimit) -> Result<Batch, Error> {
        self.wait_for_records(Wanted::Batch(limit))?.into_batch()
    }

    /// As [`recv_batch`](Self::recv_batch), but it gives events too, and then the wait for the batch
    /// goes on in the next call. An error means that the consumer has stopped.
    pub fn poll_batch(&mut self, limit: BatchLimit) -> Result<Event<'static>, Error> {
        let (shared, inbox) = (&self.handle.shared, &mut self.inbox);
        shared
            .clock
            .block_on(|waker| inbox.poll_event(shared, Wanted::Batch(limit), waker))?
            .into_event()
    }

    /// Gives a partition's records an iterator of their own, for another thread. Call it on
    /// [`Event::Assigned`], and go on polling the consumer for events.
    pub fn split(&self, topic: &str, partition: i32) -> Result<PartitionRecords, Error> {
        SplitReader::new(&self.handle, topic, partition).map(PartitionRecords)
    }

    /// Waits up to `timeout` for the next record or event. In in-order mode this acks the record
    /// before. An error means that the consumer has stopped.
    #[inline]
    pub fn poll(&mut self, timeout: Duration) -> Result<Option<Event<'_>>, Error> {
        if !self.inbox.next_borrowed() {
            match self.wait_for_event(timeout)? {
                Poll::Ready(Found::Record) => {}
                Poll::Ready(Found::Event(event)) => return Ok(Some(event)),
                Poll::Pending => return Ok(None),
            }
        }
        Ok(Some(Event::Record(self.inbox.record(&self.handle.shared))))
    }

    /// Turns the record just received into one that can be kept, and that needs an ack of its own.
    /// There is none if the last call gave no record, or once it has been taken or committed.
    #[inline]
    pub fn take_record(&mut self) -> Option<OwnedRecord> {
        self.inbox.detach(&self.handle.shared)
    }

    /// Commits what is processed, and waits for the coordinator's answer. In in-order mode that
    /// includes the record in hand.
    pub fn commit(&mut self) -> Result<CommitReport, Error> {
        self.inbox.forget_record(&self.handle.shared);
        CommitCaller::Reader.block(&self.handle.shared)
    }

    /// As [`commit`](Self::commit), without the wait. Exactly one [`Event::Committed`] covers the
    /// id.
    pub fn start_commit(&mut self) -> CommitId {
        self.inbox.forget_record(&self.handle.shared);
        CommitCaller::Reader.start(&self.handle.shared)
    }

    /// Commits what is processed, unless commits are manual, and leaves the group, within 30 s.
    ///
    /// It acks nothing, and waits for no record that is still out. To have the record in hand
    /// count, [`commit`](Self::commit) first. To wait for workers, use
    /// [`drain_and_close`](Self::drain_and_close).
    pub fn close(self) -> Result<(), Error> {
        self.close_within(Closing::TIMEOUT)
    }

    /// As [`close`](Self::close), within `timeout`. A commit that has no answer by then is the
    /// error, and a member that could not leave is removed when its session ends.
    pub fn close_within(mut self, timeout: Duration) -> Result<(), Error> {
        self.finish(Closing::start(&self.handle, timeout))
    }

    /// As [`close_within`](Self::close_within), but it first waits for the acks of the records that are
    /// out. A quarter of `timeout`, up to 5 s, is kept back for the last commit. Records that are
    /// unacked by then are left to the next owner, which is no error.
    ///
    /// In in-order mode it neither acks the record in hand nor waits for it.
    pub fn drain_and_close(mut self, timeout: Duration) -> Result<(), Error> {
        self.finish(Closing::start_with_drain(&self.handle, timeout))
    }

    fn finish(&mut self, mut closing: Closing) -> Result<(), Error> {
        loop {
            if let Some(outcome) = closing.follow(self.poll(Duration::MAX)) {
                return outcome;
            }
        }
    }

    fn wait_for_records(&mut self, wanted: Wanted) -> Result<Found, Error> {
        let shared = &self.handle.shared;
        shared.clock.block_on(|waker| self.inbox.poll_records(shared, wanted, waker))
    }

    fn wait_for_event(&mut self, timeout: Duration) -> Result<Poll<Found>, Error> {
        let (shared, clock) = (&self.handle.shared, &self.handle.shared.clock);
        let (waker, mut start) = (clock.thread_waker(), None);
        loop {
            let found = self.inbox.poll_event(shared, Wanted::BORROWED, &waker)?;
            if found.is_ready() {
                return Ok(found);
            }
            let now = clock.now();
            let left = timeout.saturating_sub(now.saturating_sub(*start.get_or_insert(now)));
            if left.is_zero() {
                shared.lock().0.waiting.application = None;
                if timeout.is_zero() {
                    // A host may run only while its caller is parked.
                    clock.park(timeout);
                }
                return Ok(found);
            }
            clock.park(left);
        }
    }
}

/// The records of one partition, in order: see [`Consumer::split`]. Each needs an ack.
///
/// It waits for records, and ends when the partition is revoked or lost. If it is dropped before
/// then, as by a panic, the partition waits to be split again, and the consumer reports that.
#[derive(Debug)]
pub struct PartitionRecords(SplitReader);

impl Iterator for PartitionRecords {
    type Item = OwnedRecord;

    #[inline]
    fn next(&mut self) -> Option<OwnedRecord> {
        self.0.next().or_else(|| self.0.block())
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
