//! The consumer's machine on its network, for any task to command.

use core::{fmt, time::Duration};

use kafka_cluster::embedded::{Buffers, Runtime, seed};
use kafka_offsets::tracker::{Acked, CommitId, Receipt};
use kafka_wire::records::Buffer;

use super::{
    error::Error,
    hosted::{Hosted, Network},
    reader::Reader,
    storage::Storage,
};
use crate::{Config, ConfigError, Consumer, Fixed};

/// A consumer on the runtime `R`. Its tasks share it by reference. See the [module](super).
///
/// On [`Fixed`] storage, `'m` is for how long it borrows its memory. On `Heap` it can be `'static`.
pub struct Client<'m, R: Runtime, S: Storage>(Network<'m, R, S>);

#[cfg(feature = "alloc")]
impl<R: Runtime> Client<'static, R, crate::Heap> {
    /// Makes a consumer on the heap. It connects once it runs and has something to read.
    pub fn new(config: &Config<'_>, runtime: R) -> Result<Self, ConfigError> {
        let consumer = Consumer::new(config, seed(&config.cluster, &runtime)?)?;
        Ok(Self(Network::new(runtime, Hosted::new(consumer), Default::default())))
    }
}

impl<'m, R, const P: usize, const L: usize, const F: usize, const N: usize, const T: usize, G, O>
    Client<'m, R, Fixed<P, L, F, N, T, G, O>>
where
    R: Runtime,
    Fixed<P, L, F, N, T, G, O>: crate::Storage,
{
    /// Sets a [vacant](Consumer::vacant) consumer up in place, with no heap. Its fetches ask for no
    /// more than the buffers hold.
    pub fn with_buffers<const RECEIVE: usize, const SEND: usize>(
        config: &Config<'_>,
        runtime: R,
        consumer: &'m mut Consumer<Fixed<P, L, F, N, T, G, O>>,
        buffers: &'m mut Buffers<L, F, RECEIVE, SEND>,
    ) -> Result<Self, ConfigError> {
        let capacity = config.tuning.receive_capacity.min(RECEIVE.try_into().unwrap_or(u32::MAX));
        let seed = seed(&config.cluster, &runtime)?;
        consumer.configure(&config.with_receive_capacity(capacity), seed)?;
        Ok(Self(Network::new(runtime, Hosted::new(consumer), buffers.borrow())))
    }
}

impl<'m, R: Runtime, S: Storage> Client<'m, R, S> {
    /// Runs the network until the consumer has closed or failed. Give it a task of its own.
    pub fn run(&self) -> impl Future<Output = ()> {
        self.0.run()
    }

    /// The one reader of its records and events. Compressed batches are decompressed into `scratch`,
    /// which is a `Vec<u8>` or an array. If you build in no codec, pass `[]`.
    pub fn reader<B: Buffer>(
        &self,
        scratch: B,
    ) -> Result<Reader<'_, 'm, R, S, B>, Error<S::OwnedName>> {
        Reader::new(&self.0, scratch)
    }

    /// Joins the group for these topics, in place of any earlier ones.
    pub fn subscribe(
        &self,
        topics: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<(), crate::Error> {
        self.with(|consumer, now| consumer.subscribe(now, topics))
    }

    /// Marks a record as processed. In in-order mode, asking for the next one does that too.
    pub fn ack(&self, receipt: Receipt) -> Acked {
        self.0.with(|shared, now| {
            let (acked, has_work) = shared.driver.ack(now, receipt);
            if has_work {
                shared.notify();
            }
            acked
        })
    }

    /// Starts to commit what is acked. It never acks the record in hand, as the reader may still be at
    /// work on it. The outcome is an [`Event::Committed`](crate::Event).
    pub fn start_commit(&self) -> CommitId {
        self.with(Consumer::commit_acked)
    }

    /// Lends the machine, with the time, to pause, seek, assign, skip a batch, close or read statistics.
    ///
    /// `command` runs under the lock, so it must not call the client. Leave I/O to the network. Leave to
    /// the reader all that takes records or events, and the machine's `commit` and `drain_and_close`,
    /// which concern the record in hand. The reader delivers no record that was given back, and none of
    /// a split partition.
    pub fn with<U>(&self, command: impl FnOnce(&mut Consumer<S>, Duration) -> U) -> U {
        self.0.with(|shared, now| {
            shared.notify();
            command(shared.driver.consumer(), now)
        })
    }
}

impl<R: Runtime, S: Storage> fmt::Debug for Client<'_, R, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").finish_non_exhaustive()
    }
}
