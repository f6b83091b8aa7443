//! What this network asks of a client, beside its machine.

use std::{sync::MutexGuard, task::Waker, time::Duration, vec::Vec};

use super::{Failure, Failures, Frame};
use crate::{FrameId, Link, Machine};

/// A [`Machine`] with the frames that it keeps and the callers who wait for it.
pub trait Driver {
    /// The machine.
    fn machine(&mut self) -> &mut dyn Machine;

    /// Where it keeps the words for its connections' failures.
    fn failures(&mut self) -> &mut Failures;

    /// Takes one whole frame.
    fn handle_frame(&mut self, now: Duration, link: Link, frame: Frame<'_>);

    /// Drops the frame that a [`Transmit::Release`](crate::Transmit::Release) has named. A machine that
    /// gives its frames no ids needs none.
    fn release(&mut self, _frame: FrameId) {}

    /// Adds the wakers of the callers who should look again. They are woken once the lock is free.
    /// Says whether this call itself may have given the machine more to transmit.
    fn collect_wakers(&mut self, now: Duration, wakers: &mut Vec<Waker>) -> bool;

    /// The network has ended, for `reason` unless the machine had stopped. Adds every waker that is
    /// left.
    fn handle_end(&mut self, reason: &str, wakers: &mut Vec<Waker>);

    /// A connection could not be made, or has ended. This keeps the words, and tells the machine.
    fn handle_failure(&mut self, now: Duration, link: Link, failure: &Failure<'_>) {
        self.failures().insert(failure);
        self.machine().handle_closed(now, link, failure.cause());
    }
}

/// A driver behind a lock, and its clock.
pub trait Shared: Send + Sync + 'static {
    /// What the lock guards.
    type Driver: Driver;

    /// Locks the driver. The time is read inside the lock, so the machine never sees it go back.
    fn lock(&self) -> (MutexGuard<'_, Self::Driver>, Duration);
}
