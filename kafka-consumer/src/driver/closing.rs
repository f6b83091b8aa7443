//! Closing a driver's consumer, and what the close returns.

use std::{boxed::Box, task::Poll, thread::JoinHandle, time::Duration};

use kafka_group::member::CloseMode;

use super::{CommitReport, Error, Event, Handle, Problem, shared::NetworkState};
use crate::machine::{CLOSE_TIMEOUT, DROP_TIMEOUT};

/// A close that someone waits for. Its outcome is that of its last commit.
pub(crate) struct Closing {
    failed_commit: Option<CommitReport>,
    /// Records that are gone are reported once, so a close must not pass over the report.
    gap: Option<Box<Problem>>,
}

impl Closing {
    pub const TIMEOUT: Duration = CLOSE_TIMEOUT;

    pub fn start(handle: &Handle, timeout: Duration) -> Self {
        handle.start_close(CloseMode::Default, timeout);
        Self { failed_commit: None, gap: None }
    }

    /// The close goes on by polling, which must not ack the record in hand.
    pub fn start_with_drain(handle: &Handle, timeout: Duration) -> Self {
        handle.command(|machine, now| {
            machine.abandon_held();
            machine.drain_and_close(now, CloseMode::Default, timeout);
        });
        Self { failed_commit: None, gap: None }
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
                self.failed_commit = Some(report).filter(|it| !it.is_success())
            }
            Ok(Some(Event::Problem(problem))) if problem.skips_records() => {
                self.gap.get_or_insert(problem);
            }
            Ok(Some(Event::Closed)) => return Some(self.outcome()),
            Err(error) if error.is_closed() => return Some(self.outcome()),
            Err(error) => return Some(Err(error)),
            Ok(_) => {}
        }
        None
    }

    fn outcome(&mut self) -> Result<(), Error> {
        let failure = self.gap.take().map(Error::Problem);
        failure.or(self.failed_commit.take().map(Error::Commit)).map_or(Ok(()), Err)
    }
}
