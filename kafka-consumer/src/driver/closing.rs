//! Closing a driver's consumer, and what the close returns.

use std::{task::Poll, thread::JoinHandle, time::Duration};

use kafka_group::member::CloseMode;

use super::{Error, Event, Handle, shared::NetworkState};
use crate::machine::{CLOSE_TIMEOUT, CloseOutcome, DROP_TIMEOUT};

/// A close that someone waits for.
pub(crate) struct Closing(CloseOutcome<Error>);

impl Closing {
    pub const TIMEOUT: Duration = CLOSE_TIMEOUT;

    pub fn start(handle: &Handle, timeout: Duration) -> Self {
        handle.start_close(CloseMode::Default, timeout);
        Self(CloseOutcome::NEW)
    }

    /// The close goes on by polling, which must not ack the record in hand.
    pub fn start_with_drain(handle: &Handle, timeout: Duration) -> Self {
        handle.command(|machine, now| machine.start_drain(now, timeout));
        Self(CloseOutcome::NEW)
    }

    pub fn start_on_drop(handle: &Handle) {
        handle.start_close(CloseMode::Default, DROP_TIMEOUT);
    }

    /// Closes, and waits for the network to end, which is a thread unless a host runs it.
    pub fn finish_on_drop(handle: &Handle, network: Option<JoinHandle<()>>) {
        Self::start_on_drop(handle);
        match network {
            // A panic there has been printed already.
            Some(thread) => _ = thread.join(),
            None => handle.shared.clock.block_on(|waker| {
                let (mut state, _) = handle.shared.lock();
                if state.network != NetworkState::Running {
                    return Poll::Ready(());
                }
                state.waiting.add(waker);
                Poll::Pending
            }),
        }
    }

    /// Takes the next event, and gives the outcome once there is one.
    pub fn follow(&mut self, event: Result<Option<Event<'_>>, Error>) -> Option<Result<(), Error>> {
        match event {
            Ok(Some(Event::Committed(report))) => {
                self.0.note_commit(Error::check_commit(report).map(drop))
            }
            Ok(Some(Event::Problem(problem))) => {
                self.0.note_problem(problem.cause(), || Error::Problem(problem.clone()));
            }
            Ok(Some(Event::Closed)) => return Some(self.0.take()),
            Err(error) if error.is_closed() => return Some(self.0.take()),
            Err(error) => return Some(Err(error)),
            Ok(_) => {}
        }
        None
    }
}
