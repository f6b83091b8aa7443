//! What only the pipeline asks of a producer.

use std::{future::poll_fn, task::Poll, time::Duration};

use kafka_cluster::network::Shared as _;

use super::{handle::Handle, state::Network};

impl Handle {
    /// Starts an abort. A later [`abort`](Self::abort) gives its outcome.
    pub(crate) fn start_abort(&self) {
        let (mut state, now) = self.shared.lock();
        _ = state.machine.abort_transaction(now);
        self.shared.unlock(state);
    }

    pub(crate) fn now(&self) -> Duration {
        self.shared.clock.now()
    }

    /// The network's thread keeps the time, so this needs no runtime's timer.
    pub(crate) async fn sleep_until(&self, deadline: Duration) {
        let mut call = None;
        poll_fn(|cx| {
            let (mut state, now) = self.shared.lock();
            if now >= deadline || !matches!(state.network, Network::Running) {
                return Poll::Ready(());
            }
            let call = *call.get_or_insert_with(|| state.waiting.new_call());
            state.waiting.add_sender(call, deadline, cx.waker());
            self.shared.unlock(state);
            Poll::Pending
        })
        .await;
    }
}
