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
    task::{Context, Poll, Waker, ready},
    thread::JoinHandle,
    time::Duration,
};

use futures_core::Stream;
use kafka_offsets::tracker::CommitId;
use tokio::{runtime, sync::oneshot, task::coop};

use crate::{
    Config,
    driver::{
        Closing, CommitCaller, CommitReport, Error, Event, Handle, OwnedRecord, Record,
        inbox::{Form, Found, Inbox},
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
        Ok(Self { handle, inbox: Inbox::default(), has_stream_ended: false })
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
        let (shared, inbox) = (&*self.handle.shared, &mut self.inbox);
        if !inbox.next_from_lease(shared) {
            poll_fn(|cx| in_turn(cx, |waker| inbox.poll_record(shared, Form::Borrowed, waker)))
                .await?;
        }
        inbox.record()
    }

    /// As [`recv`](Self::recv), for a record that can be kept, and that needs an ack of its own.
    pub async fn recv_owned(&mut self) -> Result<OwnedRecord, Error> {
        poll_fn(|cx| self.poll_owned(cx)).await
    }

    /// Waits for the next record or event. In in-order mode this acks the record before. An error
    /// means that the consumer has stopped. It is cancel safe.
    #[inline]
    pub async fn recv_event(&mut self) -> Result<Event<'_>, Error> {
        let (shared, inbox) = (&*self.handle.shared, &mut self.inbox);
        if !inbox.next_from_lease(shared) {
            let event =
                poll_fn(|cx| in_turn(cx, |waker| inbox.poll_event(shared, Form::Borrowed, waker)));
            if let Found::Event(event) = event.await? {
                return Ok(event);
            }
        }
        inbox.record().map(Event::Record)
    }

    /// Turns the record just received into one that can be kept, and that needs an ack of its own.
    /// There is none if the last call gave no record, or once it has been taken or committed.
    pub fn take_record(&mut self) -> Option<OwnedRecord> {
        self.inbox.detach(&self.handle.shared)
    }

    /// Commits what is processed, and waits for the coordinator's answer. In in-order mode that
    /// includes the record in hand.
    pub async fn commit(&mut self) -> Result<CommitReport, Error> {
        self.inbox.forget_record();
        CommitCaller::Reader.wait(&self.handle.shared).await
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
    pub async fn close(self) -> Result<(), Error> {
        self.close_within(Closing::TIMEOUT).await
    }

    /// As [`close`](Self::close), within `timeout`. A commit that has no answer by then is the
    /// error, and a member that could not leave is removed when its session ends.
    pub async fn close_within(mut self, timeout: Duration) -> Result<(), Error> {
        let mut closing = Closing::start(&self.handle, timeout);
        loop {
            if let Some(outcome) = closing.follow(self.recv_event().await.map(Some)) {
                return outcome;
            }
        }
    }

    fn poll_owned(&mut self, cx: &mut Context<'_>) -> Poll<Result<OwnedRecord, Error>> {
        let (shared, inbox) = (&*self.handle.shared, &mut self.inbox);
        ready!(in_turn(cx, |waker| inbox.poll_record(shared, Form::Owned, waker)))?;
        Poll::Ready(inbox.owned_record())
    }
}

/// Lets other tasks run now and then, though records never run out.
fn in_turn<T>(cx: &mut Context<'_>, poll: impl FnOnce(&Waker) -> Poll<T>) -> Poll<T> {
    let budget = ready!(coop::poll_proceed(cx));
    let found = ready!(poll(cx.waker()));
    budget.made_progress();
    Poll::Ready(found)
}

impl Stream for Consumer {
    type Item = Result<OwnedRecord, Error>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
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
