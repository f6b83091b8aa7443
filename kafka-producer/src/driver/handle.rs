//! The calls of both drivers. Those that wait are polled, by a task or by a thread that parks.

use std::{
    borrow::Borrow,
    fmt,
    string::String,
    sync::Arc,
    task::{Poll, Waker},
    thread::JoinHandle,
    time::Duration,
};

use kafka_cluster::{
    ConfigError, Login, Statistics,
    network::{self, Clock, Host, Shared as _},
};
use kafka_wire::records::Header;

use super::{
    delivery::Delivery,
    error::Error,
    log,
    state::{Network, Shared, State},
    waiting::CallId,
};
use crate::{config::Config, error::SendError, machine::Producer, record::Record};

/// For so long, a producer that is dropped goes on sending its records.
const DROP_TIMEOUT: Duration = Duration::from_secs(10);

/// The calls that never wait. Both drivers dereference to it.
#[derive(Clone)]
pub struct Handle {
    shared: Arc<Shared>,
}

/// Closes the producer when it is dropped, and waits for its thread.
pub(crate) struct Closer {
    handle: Handle,
    thread: Option<JoinHandle<()>>,
}

/// Makes a producer, and has a thread of its own run it unless there is a `host`.
pub(crate) fn start(
    config: &Config<'_>,
    host: Option<Arc<dyn Host>>,
) -> Result<(Handle, Closer), Error> {
    let machine =
        Producer::new(config, host.as_ref().map_or_else(network::seed, |it| Ok(it.seed()))?)?;
    config.tuning.notice.into_iter().for_each(log::alert);
    let share =
        |notifier, clock| Arc::new(Shared::new(machine, notifier, clock, config.tuning.max_block));
    let (shared, thread) = match host {
        Some(host) => {
            let shared = share(host.notifier().into(), Clock::of(Arc::clone(&host)));
            host.start(Arc::clone(&shared) as _);
            (shared, None)
        }
        None => {
            let network = network::Network::new(&config.cluster)?;
            let shared = share(network.notifier(), Clock::start());
            (Arc::clone(&shared), Some(network.start("kafka-producer", shared, ())?))
        }
    };
    let handle = Handle { shared };
    Ok((handle.clone(), Closer { handle, thread }))
}

impl Handle {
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
        match state.send(now, record) {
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
        self.shared.lock().0.machine.set_login(login)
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
        self.retrying(record.topic, move |state, now| Ok(state.send(now, record)?.0))
    }

    pub(crate) fn counting_partitions(
        &self,
        topic: &str,
    ) -> impl FnMut(&Waker) -> Poll<Result<u32, Error>> {
        self.retrying(topic, move |state, now| state.machine.partition_count(now, topic))
    }

    /// Repeats `attempt` for up to `max.block.ms` while its refusal is temporary.
    fn retrying<T>(
        &self,
        topic: &str,
        attempt: impl Fn(&mut State, Duration) -> Result<T, SendError>,
    ) -> impl FnMut(&Waker) -> Poll<Result<T, Error>> {
        let (mut started, max_block) = (None::<(CallId, Duration)>, self.shared.max_block);
        move |waker| {
            let (mut state, now) = self.shared.lock();
            let (call, deadline) = *started
                .get_or_insert_with(|| (state.waiting.new_call(), now.saturating_add(max_block)));
            let outcome = match attempt(&mut state, now) {
                Ok(value) => Poll::Ready(Ok(value)),
                Err(cause) if cause.is_temporary() && now < deadline => {
                    state.waiting.add_sender(call, deadline, waker);
                    Poll::Pending
                }
                Err(cause) => {
                    let problem = state.problem.clone().filter(|_| cause.is_temporary());
                    let refusal = Error::Refused { topic: topic.into(), cause, max_block, problem };
                    Poll::Ready(state.check_network().and(Err(refusal)))
                }
            };
            self.shared.unlock(state);
            outcome
        }
    }

    pub(crate) fn flushing(&self) -> impl FnMut(&Waker) -> Poll<Result<(), Error>> {
        let mut started = None;
        move |waker| {
            let (mut state, _) = self.shared.lock();
            let (call, flush) =
                *started.get_or_insert_with(|| (state.waiting.new_call(), state.machine.flush()));
            // Only the network's thread says that it is over, once it has taken the reports.
            if state.waiting.is_over(call) || !matches!(state.network, Network::Running) {
                return Poll::Ready(state.failed.take().and(state.check_network()));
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
        let call = self.start_closing(timeout);
        move |waker| {
            let (mut state, _) = self.shared.lock();
            if matches!(state.network, Network::Running) {
                state.waiting.add_flusher(call, None, waker);
                return Poll::Pending;
            }
            Poll::Ready(state.failed.take().and(state.check_network()))
        }
    }

    fn start_closing(&self, timeout: Duration) -> CallId {
        let (mut state, now) = self.shared.lock();
        state.machine.close(now, timeout);
        let call = state.waiting.new_call();
        self.shared.unlock(state);
        call
    }
}

impl Closer {
    /// Starts to close. Says whether the end is still to come.
    pub fn start(&self) -> bool {
        self.handle.start_closing(DROP_TIMEOUT);
        matches!(self.handle.shared.lock().0.network, Network::Running)
    }

    /// Closes, and logs the failures that nobody has seen.
    pub fn finishing(&self) -> impl FnMut(&Waker) -> Poll<()> {
        let mut closing = self.handle.closing(DROP_TIMEOUT);
        move |waker| {
            closing(waker).map(|closed| {
                if let Err(error @ Error::Failed { .. }) = closed {
                    log::alert(format_args!(
                        "a producer was dropped without being closed, and {error}"
                    ));
                }
            })
        }
    }

    #[cfg(feature = "tokio")]
    pub fn is_hosted(&self) -> bool {
        self.handle.shared.clock.host().is_some()
    }
}

impl Drop for Closer {
    fn drop(&mut self) {
        // A waker that the network's thread runs can drop the producer there.
        if self.thread.as_ref().is_some_and(|it| it.thread().id() == std::thread::current().id()) {
            self.start();
            return;
        }
        self.handle.block_on(self.finishing());
        // A panic of that thread has failed the records that it had.
        _ = self.thread.take().map(JoinHandle::join);
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}
