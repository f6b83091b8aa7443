//! A consumer for tokio. One thread of its own runs the network, so heartbeats, commits and the next
//! fetch go on whatever the application does, on every kind of runtime.
//!
//! ```no_run
//! use kafka_consumer::{Config, member, tokio::Consumer};
//!
//! # async fn run() -> Result<(), kafka_consumer::driver::Error> {
//! let config = Config::new("localhost:9092").with_group(member::Config::new("billing"));
//! let mut consumer = Consumer::new(&config)?;
//! consumer.subscribe(["orders"])?;
//! loop {
//!     let record = consumer.recv().await?;
//!     println!("{}@{}", record.partition(), record.offset());
//! }
//! # }
//! ```

use std::{
    future::poll_fn,
    io,
    ops::Deref,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll, Waker, ready},
    thread::JoinHandle,
    time::Duration,
};

use futures_core::Stream;
use kafka_cluster::network::Host;
use kafka_offsets::tracker::CommitId;
use tokio::{runtime, sync::oneshot, task::coop};

use crate::{
    Config,
    driver::{
        Batch, BatchLimit, Closing, CommitCaller, CommitReport, Error, Event, Handle, OwnedRecord,
        Record, SplitReader,
        inbox::{Found, Inbox, Wanted},
        network,
    },
};

/// A consumer that awaits. Commands are those of its [`Handle`], to which it dereferences.
///
/// It is also a [`Stream`] of what [`recv_owned`](Self::recv_owned) gives, which ends once it has
/// closed or failed.
///
/// Dropping it starts a close, for which the runtime's shutdown waits up to 5 s. If the runtime is
/// shut down first, that closes the consumer, and calls for records and `close` give an error.
#[derive(Debug)]
pub struct Consumer {
    handle: Handle,
    inbox: Inbox,
    /// The stream has given the error of a network that is gone for good.
    has_stream_ended: bool,
}

/// Belongs to a task that lasts as long as the network's thread, so the runtime drops it if it shuts
/// down first. Without it, the end of `main` would end the thread before its last commit.
struct ShutdownGuard {
    handle: Handle,
    network: Option<JoinHandle<()>>,
}

impl Drop for ShutdownGuard {
    fn drop(&mut self) {
        self.handle.shared.lock().0.end_network("the tokio runtime has been shut down");
        Closing::finish_on_drop(&self.handle, self.network.take());
    }
}

impl Consumer {
    /// Makes a consumer in the current runtime. It connects once it has something to read.
    pub fn new(config: &Config<'_>) -> Result<Self, Error> {
        let runtime = runtime::Handle::try_current().map_err(io::Error::other)?;
        let (until_end, ended) = oneshot::channel::<()>();
        let (handle, network) = network::start(config, until_end)?;
        let guard = ShutdownGuard { handle: handle.clone(), network: Some(network) };
        runtime.spawn(async move {
            _ = ended.await;
            drop(guard);
        });
        Ok(Self { handle, inbox: Inbox::new(), has_stream_ended: false })
    }

    /// Makes a consumer whose bytes `host` moves, on the host's clock. It has no thread of its own.
    /// Tests get such a consumer from `kafka-sim`.
    pub fn with_host(config: &Config<'_>, host: Arc<dyn Host>) -> Result<Self, Error> {
        Ok(Self {
            handle: network::start_on(config, host)?,
            inbox: Inbox::new(),
            has_stream_ended: false,
        })
    }

    /// A handle for other tasks and threads, or for use while a record is held.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Waits for the next record. In in-order mode this acks the one before.
    ///
    /// It passes over events, but returns a problem that [needs
    /// attention](crate::driver::Problem::needs_attention) as an error, after which it may be
    /// called again. It is cancel safe: a future that is dropped has taken no record.
    #[inline]
    pub async fn recv(&mut self) -> Result<Record<'_>, Error> {
        if !self.inbox.next_borrowed() {
            poll_fn(|cx| self.poll_records(cx, Wanted::BORROWED)).await?;
        }
        Ok(self.inbox.record(&self.handle.shared))
    }

    /// As [`recv`](Self::recv), for a record that can be kept, and that needs an ack of its own.
    #[inline]
    pub async fn recv_owned(&mut self) -> Result<OwnedRecord, Error> {
        if let Some(record) = self.inbox.next_owned() {
            return Ok(record);
        }
        poll_fn(|cx| self.poll_owned(cx)).await
    }

    /// As [`recv`](Self::recv), for many records, which need an [ack](Handle::ack_batch). It waits
    /// until the batch is full, the buffers are, or the time is up. Then the batch may be empty.
    ///
    /// It is cancel safe, and after a call that was cancelled the time runs on.
    pub async fn recv_batch(&mut self, limit: BatchLimit) -> Result<Batch, Error> {
        poll_fn(|cx| self.poll_records(cx, Wanted::Batch(limit))).await?.into_batch()
    }

    /// As [`recv_batch`](Self::recv_batch), but it gives events too, and then the wait for the batch
    /// goes on in the next call. An error means that the consumer has stopped.
    pub async fn poll_batch(&mut self, limit: BatchLimit) -> Result<Event<'static>, Error> {
        poll_fn(|cx| self.poll_event(cx, Wanted::Batch(limit))).await?.into_event()
    }

    /// Gives a partition's records a stream of their own, for another task. Call it on
    /// [`Event::Assigned`], and go on polling the consumer for events.
    pub fn split(&self, topic: &str, partition: i32) -> Result<PartitionStream, Error> {
        SplitReader::new(&self.handle, topic, partition).map(PartitionStream)
    }

    /// Waits for the next record or event. In in-order mode this acks the record before. An error
    /// means that the consumer has stopped. It is cancel safe.
    #[inline]
    pub async fn recv_event(&mut self) -> Result<Event<'_>, Error> {
        if !self.inbox.next_borrowed()
            && let Found::Event(event) = poll_fn(|cx| self.poll_event(cx, Wanted::BORROWED)).await?
        {
            return Ok(event);
        }
        Ok(Event::Record(self.inbox.record(&self.handle.shared)))
    }

    /// Turns the record just received into one that can be kept, and that needs an ack of its own.
    /// There is none if the last call gave no record, or once it has been taken or committed.
    #[inline]
    pub fn take_record(&mut self) -> Option<OwnedRecord> {
        self.inbox.detach(&self.handle.shared)
    }

    /// Commits what is processed, and waits for the coordinator's answer. In in-order mode that
    /// includes the record in hand.
    pub async fn commit(&mut self) -> Result<CommitReport, Error> {
        self.inbox.forget_record(&self.handle.shared);
        CommitCaller::Reader.wait(&self.handle.shared).await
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
    pub async fn close(self) -> Result<(), Error> {
        self.close_within(Closing::TIMEOUT).await
    }

    /// As [`close`](Self::close), within `timeout`. A commit that has no answer by then is the
    /// error, and a member that could not leave is removed when its session ends.
    pub async fn close_within(mut self, timeout: Duration) -> Result<(), Error> {
        self.finish(Closing::start(&self.handle, timeout)).await
    }

    /// As [`close_within`](Self::close_within), but it first waits for the acks of the records that are
    /// out. A quarter of `timeout`, up to 5 s, is kept back for the last commit. Records that are
    /// unacked by then are left to the next owner, which is no error.
    ///
    /// In in-order mode it neither acks the record in hand nor waits for it.
    pub async fn drain_and_close(mut self, timeout: Duration) -> Result<(), Error> {
        self.finish(Closing::start_with_drain(&self.handle, timeout)).await
    }

    async fn finish(&mut self, mut closing: Closing) -> Result<(), Error> {
        loop {
            if let Some(outcome) = closing.follow(self.recv_event().await.map(Some)) {
                return outcome;
            }
        }
    }

    #[inline(always)]
    fn poll_owned(&mut self, cx: &mut Context<'_>) -> Poll<Result<OwnedRecord, Error>> {
        ready!(self.poll_records(cx, Wanted::OWNED))?;
        Poll::Ready(self.inbox.owned_record())
    }

    fn poll_records(&mut self, cx: &mut Context<'_>, wanted: Wanted) -> Poll<Result<Found, Error>> {
        let (shared, inbox) = (&self.handle.shared, &mut self.inbox);
        in_turn(cx, inbox.has_run_long(), |waker| inbox.poll_records(shared, wanted, waker))
    }

    fn poll_event(&mut self, cx: &mut Context<'_>, wanted: Wanted) -> Poll<Result<Found, Error>> {
        let (shared, inbox) = (&self.handle.shared, &mut self.inbox);
        in_turn(cx, inbox.has_run_long(), |waker| inbox.poll_event(shared, wanted, waker))
    }
}

/// The records of one partition, in order: see [`Consumer::split`]. Each needs an ack.
///
/// It is a [`Stream`] too, and ends when the partition is revoked or lost. If it is dropped before
/// then, as by a panic, the partition waits to be split again, and the consumer reports that.
#[derive(Debug)]
pub struct PartitionStream(SplitReader);

impl PartitionStream {
    /// Waits for the next record. It is cancel safe.
    #[inline]
    pub async fn recv(&mut self) -> Option<OwnedRecord> {
        poll_fn(|cx| Pin::new(&mut *self).poll_next(cx)).await
    }
}

impl Stream for PartitionStream {
    type Item = OwnedRecord;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<OwnedRecord>> {
        match self.0.next() {
            Some(record) => Poll::Ready(Some(record)),
            None => in_turn(cx, self.0.has_run_long(), |waker| self.0.poll(waker)),
        }
    }
}

/// How much of a task's budget, which is 128, a run costs if the clock has ticked during it.
const LONG_RUN_COST: usize = 32;

/// Lets other tasks run now and then, though records never run out. The records of a run do not
/// come through here, so the task pays for its time afterwards, and yields within a few ticks.
fn in_turn<T>(
    cx: &mut Context<'_>,
    has_run_long: bool,
    poll: impl FnOnce(&Waker) -> Poll<T>,
) -> Poll<T> {
    let budget = ready!(coop::poll_proceed(cx));
    let found = ready!(poll(cx.waker()));
    budget.made_progress();
    if has_run_long {
        for _ in (1..LONG_RUN_COST).take_while(|_| coop::has_budget_remaining()) {
            _ = coop::poll_proceed(cx).map(|budget| budget.made_progress());
        }
    }
    Poll::Ready(found)
}

impl Stream for Consumer {
    type Item = Result<OwnedRecord, Error>;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if let Some(record) = self.inbox.next_owned() {
            return Poll::Ready(Some(Ok(record)));
        }
        if self.has_stream_ended {
            return Poll::Ready(None);
        }
        let record = ready!(self.poll_owned(cx));
        self.has_stream_ended = matches!(record, Err(Error::Io(_)));
        Poll::Ready(Some(record).filter(|record| !record.as_ref().is_err_and(Error::is_closed)))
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
        Closing::start_on_drop(&self.handle);
    }
}
