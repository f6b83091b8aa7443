//! The pipeline for threads.

use std::{borrow::Borrow, fmt, sync::Arc};

use kafka_cluster::network::Host;
use kafka_consumer::{
    blocking::Consumer,
    driver::{self as consumer, Batch, BatchLimit, BatchRecords},
};
use kafka_wire::records::Header;

use super::{
    outcome::{Error, Outcome, Polled},
    rules::{Rules, batch_of, check_settings, leave_abort_to_commit},
};
use crate::{blocking::Producer, config::Config, driver::Handle, record::Record};

/// Consumes, transforms and produces exactly once. See the [module](crate::pipeline) for an example.
///
/// Dropping it aborts an open transaction, and leaves the group.
pub struct Pipeline {
    rules: Rules,
    // It is dropped first, so that its transaction ends before the partitions are given up.
    producer: Producer,
    consumer: Consumer,
}

impl Pipeline {
    /// Makes the consumer and the producer, which must be for the same cluster. `input` needs a group,
    /// and `output` a `transactional.id`.
    ///
    /// Whatever `input` says, the consumer reads `read_committed`, and commits nothing by itself.
    pub fn new(input: &kafka_consumer::Config<'_>, output: &Config<'_>) -> Result<Self, Error> {
        let input = check_settings(input, output)?;
        Ok(Self::of(Consumer::new(&input)?, Producer::new(output)?, &input))
    }

    /// Makes a pipeline whose bytes two hosts move, the first for the consumer. Tests get such a pipeline
    /// from `kafka-sim`.
    pub fn with_hosts(
        input: &kafka_consumer::Config<'_>,
        output: &Config<'_>,
        [first, second]: [Arc<dyn Host>; 2],
    ) -> Result<Self, Error> {
        let input = check_settings(input, output)?;
        Ok(Self::of(
            Consumer::with_host(&input, first)?,
            Producer::with_host(output, second)?,
            &input,
        ))
    }

    fn of(consumer: Consumer, producer: Producer, input: &kafka_consumer::Config<'_>) -> Self {
        let rules = Rules::new(consumer.handle(), Handle::clone(&producer), input);
        Self { rules, producer, consumer }
    }

    /// The consumer's commands, as to subscribe, pause or read the lag. Leave acks and commits to the
    /// pipeline.
    pub fn consumer(&self) -> &consumer::Handle {
        &self.consumer
    }

    /// The producer's calls that never wait, as to change its login. Send records through a
    /// [`Transaction`].
    pub fn producer(&self) -> &Handle {
        &self.producer
    }

    /// Waits for the next batch of input, and opens a transaction for it. As with the consumer's
    /// `recv_batch`, the batch may be empty, and events are passed over.
    pub fn begin(&mut self, limit: BatchLimit) -> Result<Transaction<'_>, Error> {
        loop {
            if let Some(batch) = batch_of(self.next(limit)?)? {
                return Ok(self.transaction(batch));
            }
        }
    }

    /// As [`begin`](Self::begin), but it gives the consumer's events too.
    pub fn poll(&mut self, limit: BatchLimit) -> Result<Polled<Transaction<'_>>, Error> {
        Ok(match self.next(limit)? {
            Polled::Transaction(batch) => Polled::Transaction(self.transaction(batch)),
            Polled::Event(event) => Polled::Event(event),
        })
    }

    /// Finishes a commit that has not given its outcome, and gives that. The other calls finish it too,
    /// but do not say how it ended.
    pub fn settle(&mut self) -> Result<Option<Outcome>, Error> {
        self.producer.wait_for(self.rules.settle())
    }

    /// Finishes the last transaction if need be, closes the producer, and leaves the group.
    pub fn close(mut self) -> Result<(), Error> {
        self.settle()?;
        self.producer.close()?;
        Ok(self.consumer.close()?)
    }

    fn next(&mut self, limit: BatchLimit) -> Result<Polled<Arc<Batch>>, Error> {
        loop {
            if let Some(event) = self.producer.wait_for(self.rules.prepare())? {
                return Ok(Polled::Event(event));
            }
            if let Some(polled) = self.rules.follow(self.consumer.poll_batch(limit)?) {
                return Ok(polled);
            }
        }
    }

    fn transaction(&mut self, batch: Arc<Batch>) -> Transaction<'_> {
        Transaction { batch, rules: &mut self.rules, producer: &self.producer }
    }
}

/// A batch of input, and the transaction that its output belongs to.
///
/// Dropping it aborts the transaction, and the batch comes again.
#[must_use = "a transaction that is not committed is aborted"]
pub struct Transaction<'a> {
    batch: Arc<Batch>,
    rules: &'a mut Rules,
    producer: &'a Producer,
}

impl Transaction<'_> {
    /// The input: records of any partitions, those of each in order.
    #[inline]
    pub fn records(&self) -> BatchRecords<'_> {
        self.batch.iter()
    }

    /// Adds a record to the output. It waits as the producer's `send` does, and an error means that the
    /// record was not accepted. If it fails later, so does the commit.
    #[inline]
    pub fn send<'h, H>(&self, record: &Record<'_, H>) -> Result<(), Error>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        leave_abort_to_commit(self.producer.send(record))
    }

    /// Waits until the output so far is written or has failed, which the commit then says. Readers of
    /// committed records do not see it yet.
    pub fn flush(&self) -> Result<(), Error> {
        leave_abort_to_commit(self.producer.flush())
    }

    /// Commits the output together with the offsets of the whole input.
    ///
    /// If passing trouble such as a rebalance prevents that, it aborts, and says so in the outcome. Other
    /// trouble is an error, and so is the tenth abort in a row.
    pub fn commit(self) -> Result<Outcome, Error> {
        self.producer.wait_for(self.rules.commit())
    }

    /// Aborts, and has the batch delivered again.
    pub fn abort(self) -> Result<(), Error> {
        self.producer.wait_for(self.rules.abort())
    }
}

impl Drop for Transaction<'_> {
    fn drop(&mut self) {
        self.rules.abandon();
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pipeline").finish_non_exhaustive()
    }
}

impl fmt::Debug for Transaction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Transaction").field("records", &self.batch).finish_non_exhaustive()
    }
}
