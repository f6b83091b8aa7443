//! Writing a magic 2 batch into the caller's buffer.

use core::{borrow::Borrow, fmt};

use super::header::{CONTROL, LOG_APPEND_TIME, TRANSACTIONAL};
use super::{Batch, BatchError, BatchHeader, Header, Marker, NewRecord, OpenBatch};

/// Writes one uncompressed magic 2 batch at the start of a buffer.
///
/// The defaults are those of a plain producer: base offset 0, no producer id, no leader epoch.
pub struct BatchBuilder<'a> {
    buffer: &'a mut [u8],
    batch: OpenBatch,
    log_append_time: Option<i64>,
}

impl<'a> BatchBuilder<'a> {
    /// Starts a batch. The buffer bounds its size, and must at least hold the header.
    #[inline]
    pub fn new(buffer: &'a mut [u8]) -> Result<Self, BatchError> {
        let (size, available) = (BatchHeader::SIZE, buffer.len());
        if available < size {
            return Err(BatchError::BufferTooSmall { needed: size, available });
        }
        Ok(Self { buffer, batch: OpenBatch::EMPTY, log_append_time: None })
    }

    /// Sets the first offset that the batch spans.
    #[must_use]
    pub const fn with_base_offset(mut self, offset: i64) -> Self {
        self.batch.header.base_offset = offset;
        self
    }

    /// Makes the batch span at least to its base offset plus `delta`, as one does whose last
    /// records were compacted away.
    #[must_use]
    pub const fn with_last_offset_delta(mut self, delta: i32) -> Self {
        self.batch.header.last_offset_delta = delta;
        self
    }

    /// Sets the epoch of the leader that appends the batch.
    #[must_use]
    pub const fn with_leader_epoch(mut self, epoch: i32) -> Self {
        self.batch.header.leader_epoch = epoch;
        self
    }

    /// Names an idempotent or transactional producer.
    #[must_use]
    pub const fn with_producer(mut self, id: i64, epoch: i16, base_sequence: i32) -> Self {
        self.batch = self.batch.with_producer(id, epoch, base_sequence);
        self
    }

    /// Says whether the batch belongs to a transaction.
    #[must_use]
    pub const fn with_transactional(mut self, transactional: bool) -> Self {
        self.batch = self.batch.with_transactional(transactional);
        self
    }

    /// Stamps the batch as a broker does: every record reads as having this timestamp.
    #[must_use]
    pub const fn with_log_append_time(mut self, timestamp: i64) -> Self {
        self.log_append_time = Some(timestamp);
        self
    }

    /// Appends a record. After an error the batch is as it was, and can still be finished.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub fn push<'h, H>(&mut self, record: NewRecord<'_, H>) -> Result<(), BatchError>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        if self.batch.header.is_control() {
            return Err(BatchError::MarkerNotAlone);
        }
        self.batch.push(self.buffer, record)
    }

    /// Makes this the control batch that ends its producer's transaction.
    pub fn push_marker(
        &mut self,
        timestamp: i64,
        marker: Marker,
        coordinator_epoch: i32,
    ) -> Result<(), BatchError> {
        if self.batch.header.count > 0 {
            return Err(BatchError::MarkerNotAlone);
        }
        // Key and value each begin with a 16-bit version, 0.
        let key = [0, 0, 0, marker as u8];
        let mut value = [0; 6];
        value[2..].copy_from_slice(&coordinator_epoch.to_be_bytes());
        self.push(NewRecord::new(timestamp).with_key(Some(&key)).with_value(Some(&value)))?;
        self.batch.header.attributes |= CONTROL | TRANSACTIONAL;
        Ok(())
    }

    /// How many records have been pushed.
    pub const fn record_count(&self) -> u32 {
        self.batch.header.count
    }

    /// The size of the batch so far, in bytes.
    pub const fn size(&self) -> usize {
        self.batch.size()
    }

    /// Writes the header and the CRC. The batch is the first [`Self::size`] bytes of the buffer.
    #[inline]
    pub fn finish(mut self) -> Batch<'a> {
        if let Some(timestamp) = self.log_append_time {
            self.batch.header.attributes |= LOG_APPEND_TIME;
            self.batch.header.max_timestamp = timestamp;
        }
        self.batch.seal(&mut self.buffer[..self.batch.size()])
    }
}

impl fmt::Debug for BatchBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchBuilder")
            .field("record_count", &self.batch.header.count)
            .field("size", &self.size())
            .finish_non_exhaustive()
    }
}
