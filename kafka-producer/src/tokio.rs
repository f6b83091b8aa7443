//! A producer for tokio. Its network runs on a thread of its own, so it needs neither the runtime's
//! I/O nor its timers.
//!
//! ```no_run
//! use kafka_producer::{Config, Record, tokio::Producer};
//!
//! # async fn run() -> Result<(), kafka_producer::driver::Error> {
//! let producer = Producer::new(&Config::new("localhost:9092"))?;
//! let delivery = producer.send(&Record::new("orders", "first").with_key("order-7")).await?;
//! println!("at offset {:?}", delivery.await?.offset);
//! producer.close().await?;
//! # Ok(()) }
//! ```

use std::{
    borrow::Borrow,
    fmt,
    future::poll_fn,
    ops::Deref,
    sync::{
        Arc,
        atomic::{AtomicU8, Ordering::Relaxed},
    },
    task::{Poll, Waker},
    time::Duration,
};

use kafka_cluster::network::Host;
use kafka_wire::records::Header;

#[cfg(feature = "consumer")]
pub use crate::pipeline::tokio::{Pipeline, Transaction};
use crate::{
    config::Config,
    driver::{self, Closer, Delivery, Error, Handle},
    record::Record,
    transaction::{GroupMember, Offset},
};

/// A producer whose calls are futures. Its clones share its batches and connections.
///
/// Dropping the last clone aborts an open transaction, and flushes for up to 10 s.
/// That blocks no task, and a runtime that shuts down
/// waits for it. Only [`close`](Self::close) can return a failure, so a drop logs it.
#[derive(Clone)]
pub struct Producer {
    handle: Handle,
    budget: Budget,
    _closer: Arc<BackgroundCloser>,
}

/// A loop that never has to wait must still let other tasks run. Tokio makes a task yield after 128
/// units of work. With a unit for each record, the yields would cost a tenth of the CPU.
#[derive(Default)]
struct Budget {
    /// How many more records the last unit pays for.
    records: AtomicU8,
}

impl Budget {
    const RECORDS_IN_A_UNIT: u8 = 7;

    /// Says whether the next record starts a unit. Tasks that race miscount, which does no harm.
    #[inline]
    fn spend(&self) -> bool {
        let left = self.records.load(Relaxed).checked_sub(1);
        self.records.store(left.unwrap_or(Self::RECORDS_IN_A_UNIT - 1), Relaxed);
        left.is_none()
    }
}

impl Clone for Budget {
    /// A clone has paid for nothing, in case each record has a clone of its own.
    fn clone(&self) -> Self {
        Self::default()
    }
}

struct BackgroundCloser(Option<Closer>);

impl Drop for BackgroundCloser {
    fn drop(&mut self) {
        if let Ok(runtime) = tokio::runtime::Handle::try_current()
            && let Some(closer) = self.0.take_if(|closer| closer.must_wait() && closer.start())
        {
            // A runtime that is shutting down drops this without running it, which has the same effect.
            runtime.spawn_blocking(move || drop(closer));
        }
    }
}

fn run<T>(mut poll: impl FnMut(&Waker) -> Poll<T>) -> impl Future<Output = T> {
    poll_fn(move |cx| poll(cx.waker()))
}

impl Producer {
    /// Starts the producer's thread. It connects once it is given a record.
    pub fn new(config: &Config<'_>) -> Result<Self, Error> {
        driver::start(config, None).map(Self::of)
    }

    /// Makes a producer whose bytes `host` moves, on the host's clock. It has no thread of its own.
    /// Tests get such a producer from `kafka-sim`.
    pub fn with_host(config: &Config<'_>, host: Arc<dyn Host>) -> Result<Self, Error> {
        driver::start(config, Some(host)).map(Self::of)
    }

    fn of((handle, closer): (Handle, Closer)) -> Self {
        let closer = Arc::new(BackgroundCloser(Some(closer.leave_to_host())));
        Self { handle, budget: Budget::default(), _closer: closer }
    }

    /// Accepts a record, and gives the means to learn its outcome. It waits only while the memory is
    /// full, or the topic's partitions are not known, and for at most `max.block.ms`.
    ///
    /// If the future is dropped before it is ready, the record is not sent.
    #[inline]
    pub async fn send<'h, H>(&self, record: &Record<'_, H>) -> Result<Delivery, Error>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        if self.budget.spend() {
            tokio::task::coop::consume_budget().await;
        }
        match self.try_send(record) {
            Ok(delivery) => Ok(delivery),
            Err(_) => run(self.handle.sending(record)).await,
        }
    }

    /// How many partitions a topic has. It waits as [`send`](Self::send) does.
    pub async fn partition_count(&self, topic: &str) -> Result<u32, Error> {
        run(self.handle.counting_partitions(topic)).await
    }

    /// Sends the records that were accepted so far without lingering, and waits until they have ended.
    ///
    /// It fails if any record has failed since this clone's last flush, unless its [`Delivery`] has said so.
    pub async fn flush(&self) -> Result<(), Error> {
        run(self.handle.flushing()).await
    }

    /// Opens a [transaction](crate::transaction), which all clones share. The first call fences any
    /// earlier producer with this `transactional.id`.
    ///
    /// Each call for transactions waits for at most `max.block.ms`. After an error, do what its
    /// [`remedy`](Error::remedy) says.
    pub async fn begin_transaction(&self) -> Result<(), Error> {
        self.handle.begin().await
    }

    /// Has the open transaction commit a consumer's offsets too. It waits only for offsets that were
    /// sent before. If the group refuses them, the commit fails.
    pub async fn send_offsets(
        &self,
        member: &GroupMember<'_>,
        offsets: &[Offset<'_>],
    ) -> Result<(), Error> {
        self.handle.add_offsets(member, offsets).await
    }

    /// Waits until the open transaction's records and offsets are written, and commits it. It fails if
    /// any of them has, whether or not you have looked at its [`Delivery`].
    ///
    /// If the future is dropped, the commit goes on. Call this again for its outcome.
    pub async fn commit_transaction(&self) -> Result<(), Error> {
        self.handle.commit().await
    }

    /// Aborts the transaction, if one is under way.
    pub async fn abort_transaction(&self) -> Result<(), Error> {
        self.handle.abort().await
    }

    /// Takes no more records, from any clone either, flushes, and closes the connections. If that aborts
    /// a transaction which has records or offsets, it fails.
    pub async fn close(self) -> Result<(), Error> {
        self.close_within(Duration::MAX).await
    }

    /// As [`close`](Self::close), but the records that have not ended after `timeout` fail.
    pub async fn close_within(self, timeout: Duration) -> Result<(), Error> {
        run(self.handle.closing(timeout)).await
    }
}

impl Deref for Producer {
    type Target = Handle;

    #[inline]
    fn deref(&self) -> &Handle {
        &self.handle
    }
}

impl fmt::Debug for Producer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Producer").finish_non_exhaustive()
    }
}
