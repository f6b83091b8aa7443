//! A consumer for threads. One thread of its own runs the network, so heartbeats, commits and the
//! next fetch go on while the application is busy.
//!
//! ```no_run
#![doc = include_str!("../../examples/shortest.rs")]
//! ```

mod network;
mod socket;

use std::{
    boxed::Box,
    ops::Deref,
    sync::{Arc, PoisonError},
    thread::{self, JoinHandle},
    time::Duration,
};

use kafka_group::member::CloseMode;

use self::network::Network;
use crate::{
    Config,
    driver::{
        Error, Event, Handle, Record,
        inbox::{Inbox, Next},
        shared::Shared,
    },
};

const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);
/// A drop may be a panic's, which should not linger.
const DROP_TIMEOUT: Duration = Duration::from_secs(5);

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
        let (network, waker) = Network::new()?;
        // A failed wake means a full counter, and then the poller is awake already.
        let shared = Arc::new(Shared::new(config, Box::new(move || _ = waker.wake()))?);
        let handle = Handle { shared: Arc::clone(&shared) };
        let network = thread::Builder::new()
            .name("kafka-consumer".into())
            .spawn(move || network.run(&shared))?;
        Ok(Self { handle, inbox: Inbox::default(), network: Some(network) })
    }

    /// A handle for other threads, or for use while a record is held.
    pub fn handle(&self) -> Handle {
        self.handle.clone()
    }

    /// Waits for the next record. In in-order mode this acks the one before.
    ///
    /// It passes over events, but returns trouble that [needs attention](crate::Problem::needs_attention)
    /// as an error, after which it may be called again.
    #[inline]
    pub fn recv(&mut self) -> Result<Record<'_>, Error> {
        let shared = &*self.handle.shared;
        let (mut state, mut now) = shared.lock();
        loop {
            match self.inbox.advance(&mut state, now)? {
                Next::Record => break,
                Next::Event(Event::Trouble(trouble)) if trouble.problem().needs_attention() => {
                    shared.wake_network();
                    return Err(Error::Trouble(trouble));
                }
                Next::Event(_) => {}
                Next::Nothing => {
                    (state, now) = wait(shared, &mut self.inbox, state, Duration::MAX)?
                }
            }
        }
        let (record, wake) = self.inbox.record(&mut state, now);
        let record = record.ok_or_else(|| state.take_bad_batch(now));
        drop(state);
        if wake {
            shared.wake_network();
        }
        record
    }

    /// Waits up to `timeout` for the next record or event. In in-order mode this acks the record
    /// before. An error means that the consumer has stopped.
    #[inline]
    pub fn poll(&mut self, timeout: Duration) -> Result<Option<Event<'_>>, Error> {
        let shared = &*self.handle.shared;
        let (mut state, mut now) = shared.lock();
        let deadline = now.saturating_add(timeout);
        let (event, wake) = loop {
            match self.inbox.advance(&mut state, now)? {
                Next::Record => {
                    let (record, wake) = self.inbox.record(&mut state, now);
                    break (record.map(Event::Record), wake);
                }
                Next::Event(event) => break (Some(event), true),
                Next::Nothing if now >= deadline => {
                    state.check_network()?;
                    break (None, self.inbox.has_stirred(&state));
                }
                Next::Nothing => {
                    (state, now) = wait(shared, &mut self.inbox, state, deadline - now)?
                }
            }
        };
        drop(state);
        if wake {
            shared.wake_network();
        }
        Ok(event)
    }

    /// Commits what is processed, unless commits are manual, and leaves the group, within 30 s.
    ///
    /// It acks nothing: to have the last record count, [`commit`](Handle::commit) first.
    pub fn close(mut self) -> Result<(), Error> {
        self.handle.start_close(CloseMode::Default, CLOSE_TIMEOUT);
        let mut outcome = Ok(());
        loop {
            match self.poll(Duration::MAX) {
                Ok(Some(Event::Committed(report))) if report.is_success() => outcome = Ok(()),
                Ok(Some(Event::Committed(report))) => outcome = Err(Error::Commit(report)),
                Ok(Some(Event::Closed)) => return outcome,
                Err(Error::Consumer(error)) if *error == crate::Error::Closed => return outcome,
                Err(error) => return Err(error),
                Ok(_) => {}
            }
        }
    }
}

type Guard<'a> = std::sync::MutexGuard<'a, crate::driver::shared::State>;

/// Sleeps until the network has something for the application, or `timeout` has passed.
fn wait<'a>(
    shared: &'a Shared,
    inbox: &mut Inbox,
    mut state: Guard<'a>,
    timeout: Duration,
) -> Result<(Guard<'a>, Duration), Error> {
    state.check_network()?;
    if inbox.has_stirred(&state) {
        shared.wake_network();
    }
    state.awaits_records = true;
    (state, _) = shared.moved.wait_timeout(state, timeout).unwrap_or_else(PoisonError::into_inner);
    state.awaits_records = false;
    Ok((state, shared.now()))
}

impl Deref for Consumer {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        self.handle.start_close(CloseMode::Default, DROP_TIMEOUT);
        if let Some(network) = self.network.take() {
            // A panic there has been printed already.
            _ = network.join();
        }
    }
}
