//! The calls of both drivers. Those that wait are polled, by a task or by a thread that parks.

use std::{
    borrow::Borrow,
    fmt,
    string::String,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    task::{Poll, Waker},
    time::Duration,
    vec::Vec,
};

use kafka_cluster::{ConfigError, Login, Statistics, network::Shared as _};
use kafka_wire::records::Header;

use super::{
    delivery::Delivery,
    error::Error,
    state::{Network, Shared, State},
    waiting::CallId,
};
use crate::{error::SendError, record::Record};

/// The calls that never wait. Both drivers dereference to it.
pub struct Handle {
    pub(super) shared: Arc<Shared>,
    /// How many of the [failures](super::failed) are older than this clone, or were returned to it.
    told: AtomicU64,
}

impl Clone for Handle {
    fn clone(&self) -> Self {
        Self { shared: Arc::clone(&self.shared), told: self.shared.lock().0.failed.taken().into() }
    }
}

/// A waiting send, which gives up its place at the head of the line even if it is dropped.
struct Sender<'a> {
    shared: &'a Shared,
    leading_call: Option<CallId>,
}

impl Drop for Sender<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.leading_call {
            let (mut state, _) = self.shared.lock();
            state.waiting.stop_leading(call);
            self.shared.unlock(state);
        }
    }
}

impl Handle {
    pub(super) fn new(shared: Arc<Shared>) -> Self {
        Self { shared, told: 0.into() }
    }

    /// Accepts a record if that needs no wait. After a [temporary](SendError::is_temporary) refusal you
    /// still have the record, and can try it again.
    ///
    /// A topic's first record is refused until its partitions are known. To avoid that, call the
    /// driver's `partition_count` first.
    #[inline]
    pub fn try_send<'h, H>(&self, record: &Record<'_, H>) -> Result<Delivery, SendError>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        let (mut state, now) = self.shared.lock();
        match state.send(now, record, None) {
            Ok((delivery, false)) => Ok(delivery),
            sent => {
                self.shared.unlock(state);
                sent.map(|(delivery, _)| delivery)
            }
        }
    }

    /// Replaces the SASL credentials, as when a token has been refreshed. They take effect at each
    /// connection's next login. An error changes nothing.
    pub fn set_login(&self, login: Login<'_>) -> Result<(), ConfigError> {
        self.shared.lock().0.machine.set_login(login)?;
        // A login may be waiting for a token.
        self.shared.notifier.notify();
        Ok(())
    }

    /// The latest trouble with a connection, unless a record has been written since.
    pub fn problem(&self) -> Option<String> {
        self.shared.lock().0.problem.clone()
    }

    /// Counts since the producer was made.
    pub fn statistics(&self) -> Statistics {
        self.shared.lock().0.machine.statistics()
    }

    pub(crate) fn block_on<T>(&self, poll: impl FnMut(&Waker) -> Poll<T>) -> T {
        self.shared.clock.block_on(poll)
    }

    pub(crate) fn sending<'h, H>(
        &self,
        record: &Record<'_, H>,
    ) -> impl FnMut(&Waker) -> Poll<Result<Delivery, Error>>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        let mut sender = Sender { shared: &self.shared, leading_call: None };
        let is_large = record.size_bound() > self.shared.batch_size;
        self.retrying(record.topic, move |state, now, (call, deadline)| {
            let sent = state.send(now, record, Some(call));
            // Smaller records would take the memory as fast as it is freed.
            if is_large && matches!(sent, Err(SendError::Full)) {
                state.waiting.start_leading(now, call, deadline);
                // The closure must own all of it, and not just this field, for its drop to count.
                let sender = &mut sender;
                sender.leading_call = Some(call);
            }
            sent.map(|(delivery, _)| delivery)
        })
    }

    pub(crate) fn counting_partitions(
        &self,
        topic: &str,
    ) -> impl FnMut(&Waker) -> Poll<Result<u32, Error>> {
        self.retrying(topic, move |state, now, _| state.machine.partition_count(now, topic))
    }

    pub(crate) fn flushing(&self) -> impl FnMut(&Waker) -> Poll<Result<(), Error>> {
        let (mut started, told) = (None, self.told.load(Relaxed));
        move |waker| {
            let (mut state, _) = self.shared.lock();
            let (call, flush) =
                *started.get_or_insert_with(|| (state.waiting.new_call(), state.machine.flush()));
            // Only the network's thread says that it is over, once it has taken the reports.
            if state.waiting.is_over(call) || !matches!(state.network, Network::Running) {
                return Poll::Ready(self.take_failures(&mut state, told));
            }
            state.waiting.add_flusher(call, Some(flush), waker);
            drop(state);
            self.shared.notifier.notify();
            Poll::Pending
        }
    }

    pub(crate) fn closing(
        &self,
        timeout: Duration,
    ) -> impl FnMut(&Waker) -> Poll<Result<(), Error>> {
        let (call, told) = (self.start_closing(timeout), self.told.load(Relaxed));
        move |waker| {
            let (mut state, _) = self.shared.lock();
            if matches!(state.network, Network::Running) {
                state.waiting.add_flusher(call, None, waker);
                return Poll::Pending;
            }
            Poll::Ready(self.take_failures(&mut state, told))
        }
    }

    /// `told` is from the start of the call, so that flushes which overlap all return a failure.
    fn take_failures(&self, state: &mut State, told: u64) -> Result<(), Error> {
        let failures = state.failed.take_since(told);
        self.told.store(state.failed.taken(), Relaxed);
        failures.and(state.check_transaction()).and(state.check_network())
    }

    /// Starts to close, with nobody left to return failures to. Says whether the end is still to come.
    pub(super) fn abandon(&self, timeout: Duration) -> bool {
        self.start_closing(timeout);
        let ((mut state, _), mut logs) = (self.shared.lock(), Vec::new());
        state.is_abandoned = true;
        let is_running = matches!(state.network, Network::Running);
        if !is_running {
            state.log_unseen_failures(&mut logs);
        }
        drop(state);
        logs.into_iter().for_each(Waker::wake);
        is_running
    }

    fn start_closing(&self, timeout: Duration) -> CallId {
        let (mut state, now) = self.shared.lock();
        state.machine.close(now, timeout);
        let call = state.waiting.new_call();
        self.shared.unlock(state);
        call
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}
