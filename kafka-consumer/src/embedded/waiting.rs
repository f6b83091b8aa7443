//! Waiting for the network to bring something.

use core::{
    future::poll_fn,
    task::{Poll, Waker},
    time::Duration,
};

use kafka_cluster::embedded::Runtime;

use super::{
    error::Error,
    hosted::{Awaited, Network, Shared},
    storage::Storage,
};

/// Calls `poll` whenever what is awaited may be there.
pub(super) fn wait<'m, R: Runtime, S: Storage>(
    network: &Network<'m, R, S>,
    awaited: Awaited,
    mut poll: impl FnMut(&mut Shared<'m, S>, Duration) -> Poll<Result<(), Error<S::OwnedName>>>,
) -> impl Future<Output = Result<(), Error<S::OwnedName>>> {
    let mut guard = WaitGuard::new(network);
    poll_fn(move |cx| {
        network.with(|shared, now| {
            let outcome = poll(shared, now);
            guard.settle(shared, awaited, cx.waker(), outcome)
        })
    })
}

/// While the reader waits, the network vouches that the application is alive. That must end with the
/// wait, even if its future is dropped.
pub(super) struct WaitGuard<'c, 'm, R: Runtime, S: Storage> {
    network: &'c Network<'m, R, S>,
    is_waiting: bool,
}

impl<'c, 'm, R: Runtime, S: Storage> WaitGuard<'c, 'm, R, S> {
    #[inline]
    pub fn new(network: &'c Network<'m, R, S>) -> Self {
        Self { network, is_waiting: false }
    }

    /// Leaves the waker with the machine if there is no outcome yet, and there can still be one.
    #[inline]
    pub fn settle<T>(
        &mut self,
        shared: &mut Shared<'m, S>,
        awaited: Awaited,
        waker: &Waker,
        outcome: Poll<Result<T, Error<S::OwnedName>>>,
    ) -> Poll<Result<T, Error<S::OwnedName>>> {
        let hosted = &mut shared.driver;
        self.is_waiting = outcome.is_pending() && !hosted.has_network_ended;
        hosted.waiting = self.is_waiting.then(|| (awaited, waker.clone()));
        match outcome {
            Poll::Ready(_) => outcome,
            Poll::Pending if self.is_waiting => {
                shared.notify();
                Poll::Pending
            }
            Poll::Pending if hosted.consumer().is_stopped() => {
                Poll::Ready(Err(crate::Error::Closed.into()))
            }
            Poll::Pending => Poll::Ready(Err(Error::NetworkDropped)),
        }
    }
}

impl<R: Runtime, S: Storage> Drop for WaitGuard<'_, '_, R, S> {
    #[inline]
    fn drop(&mut self) {
        if self.is_waiting {
            self.network.lock(|shared| shared.driver.waiting = None);
        }
    }
}
