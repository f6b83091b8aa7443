//! Both drivers' calls for transactions, as futures. The blocking driver runs them on its caller's thread.

use std::{future::poll_fn, pin::pin, task::Context, time::Duration};

use super::{error::Error, handle::Handle, state::State};
use crate::{
    machine::Producer,
    storage::Heap,
    transaction::{GroupMember, Offset, TransactionError},
};

impl Handle {
    pub(crate) async fn begin(&self) -> Result<(), Error> {
        self.until_done(Producer::begin_transaction).await
    }

    pub(crate) async fn add_offsets(
        &self,
        member: &GroupMember<'_>,
        offsets: &[Offset<'_>],
    ) -> Result<(), Error> {
        self.until_done(|machine, now| machine.send_offsets(now, member, offsets)).await
    }

    pub(crate) async fn commit(&self) -> Result<(), Error> {
        self.until_done(Producer::commit_transaction).await
    }

    pub(crate) async fn abort(&self) -> Result<(), Error> {
        self.until_done(Producer::abort_transaction).await
    }

    /// Blocks the calling thread until one of these futures is ready.
    pub(crate) fn wait_for<T>(&self, future: impl Future<Output = T>) -> T {
        let mut future = pin!(future);
        self.block_on(|waker| future.as_mut().poll(&mut Context::from_waker(waker)))
    }

    async fn until_done(
        &self,
        call: impl Fn(&mut Producer<Heap>, Duration) -> Result<(), TransactionError>,
    ) -> Result<(), Error> {
        let mut poll = self.retrying("", |state: &mut State, now, _| call(&mut state.machine, now));
        poll_fn(|cx| poll(cx.waker())).await
    }
}
