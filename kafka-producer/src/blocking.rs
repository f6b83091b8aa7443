//! A producer for threads.
//!
//! ```no_run
//! use kafka_producer::{Config, Record, blocking::Producer};
//!
//! let producer = Producer::new(&Config::new("localhost:9092"))?;
//! let written = producer.send(&Record::new("orders", "first").with_key("order-7"))?.wait()?;
//! println!("at offset {:?} of partition {}", written.offset, written.partition);
//!
//! // This outcome is not looked at, so `close` fails if the record does.
//! producer.send(&Record::new("orders", "second"))?;
//! producer.close()?;
//! # Ok::<(), kafka_producer::driver::Error>(())
//! ```

use std::{borrow::Borrow, fmt, ops::Deref, sync::Arc, time::Duration};

use kafka_cluster::network::Host;
use kafka_wire::records::Header;

#[cfg(feature = "consumer")]
pub use crate::pipeline::blocking::{Pipeline, Transaction};
use crate::{
    config::Config,
    driver::{self, Closer, Delivery, Error, Handle},
    record::Record,
    transaction::{GroupMember, Offset},
};

/// A producer whose calls block. Its clones share its batches and connections.
///
/// Dropping the last clone aborts an open transaction, and flushes for up to 10 s.
/// Only [`close`](Self::close) can return a failure,
/// so a drop logs it.
#[derive(Clone)]
pub struct Producer {
    handle: Handle,
    _closer: Arc<Closer>,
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
        Self { handle, _closer: Arc::new(closer) }
    }

    /// Accepts a record, and gives the means to learn its outcome. It waits only while the memory is
    /// full, or the topic's partitions are not known, and for at most `max.block.ms`.
    #[inline]
    pub fn send<'h, H>(&self, record: &Record<'_, H>) -> Result<Delivery, Error>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        match self.try_send(record) {
            Ok(delivery) => Ok(delivery),
            Err(_) => self.block_on(self.handle.sending(record)),
        }
    }

    /// How many partitions a topic has. It waits as [`send`](Self::send) does.
    pub fn partition_count(&self, topic: &str) -> Result<u32, Error> {
        self.block_on(self.handle.counting_partitions(topic))
    }

    /// Sends the records that were accepted so far without lingering, and waits until they have ended.
    ///
    /// It fails if any record has failed since this clone's last flush, unless its [`Delivery`] has said so.
    pub fn flush(&self) -> Result<(), Error> {
        self.block_on(self.handle.flushing())
    }

    /// Opens a [transaction](crate::transaction), which all clones share. The first call fences any
    /// earlier producer with this `transactional.id`.
    ///
    /// Each call for transactions waits for at most `max.block.ms`. After an error, do what its
    /// [`remedy`](Error::remedy) says.
    pub fn begin_transaction(&self) -> Result<(), Error> {
        self.wait_for(self.handle.begin())
    }

    /// Has the open transaction commit a consumer's offsets too. It waits only for offsets that were
    /// sent before. If the group refuses them, the commit fails.
    pub fn send_offsets(
        &self,
        member: &GroupMember<'_>,
        offsets: &[Offset<'_>],
    ) -> Result<(), Error> {
        self.wait_for(self.handle.add_offsets(member, offsets))
    }

    /// Waits until the open transaction's records and offsets are written, and commits it. It fails if
    /// any of them has, whether or not you have looked at its [`Delivery`].
    pub fn commit_transaction(&self) -> Result<(), Error> {
        self.wait_for(self.handle.commit())
    }

    /// Aborts the transaction, if one is under way.
    pub fn abort_transaction(&self) -> Result<(), Error> {
        self.wait_for(self.handle.abort())
    }

    /// Takes no more records, from any clone either, flushes, and closes the connections. If that aborts
    /// a transaction which has records or offsets, it fails.
    pub fn close(self) -> Result<(), Error> {
        self.close_within(Duration::MAX)
    }

    /// As [`close`](Self::close), but the records that have not ended after `timeout` fail.
    pub fn close_within(self, timeout: Duration) -> Result<(), Error> {
        self.block_on(self.handle.closing(timeout))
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
