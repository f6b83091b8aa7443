//! Writing a magic 2 batch into the caller's buffer.

use core::{borrow::Borrow, fmt};

use super::header::{CONTROL, LOG_APPEND_TIME, TRANSACTIONAL};
use super::{Batch, BatchError, BatchHeader, Header, Headers, Marker, Record, varint};

/// The most that a batch's signed 32-bit length can describe.
pub(super) const MAX_SIZE: usize = i32::MAX as usize;

/// A record to write. `H` is anything that can be iterated twice over its [`Header`]s.
#[derive(Debug, Clone, Copy)]
pub struct NewRecord<'a, H = [Header<'a>; 0]> {
    offset: Option<i64>,
    timestamp: i64,
    key: Option<&'a [u8]>,
    value: Option<&'a [u8]>,
    headers: H,
}

impl NewRecord<'_> {
    /// A record with a null key, a null value and no headers, stamped in milliseconds since the
    /// Unix epoch.
    pub const fn new(timestamp: i64) -> Self {
        Self { offset: None, timestamp, key: None, value: None, headers: [] }
    }
}

impl<'a, H> NewRecord<'a, H> {
    /// Sets the key.
    #[must_use]
    pub const fn with_key(mut self, key: Option<&'a [u8]>) -> Self {
        self.key = key;
        self
    }

    /// Sets the value.
    #[must_use]
    pub const fn with_value(mut self, value: Option<&'a [u8]>) -> Self {
        self.value = value;
        self
    }

    /// Sets the offset, to leave a gap as compaction does. Brokers refuse gaps from a producer.
    #[must_use]
    pub const fn with_offset(mut self, offset: i64) -> Self {
        self.offset = Some(offset);
        self
    }

    /// Sets the headers: an array or slice of [`Header`]s, another record's, or an iterator.
    #[must_use]
    pub fn with_headers<I>(self, headers: I) -> NewRecord<'a, I> {
        let Self { offset, timestamp, key, value, .. } = self;
        NewRecord { offset, timestamp, key, value, headers }
    }
}

/// Copies all but the offset, so that the record can go into any batch.
impl<'a> From<Record<'a>> for NewRecord<'a, Headers<'a>> {
    fn from(record: Record<'a>) -> Self {
        let Record { timestamp, key, value, .. } = record;
        Self { offset: None, timestamp, key, value, headers: record.headers() }
    }
}

/// Writes one uncompressed magic 2 batch at the start of a buffer.
///
/// The defaults are those of a plain producer: base offset 0, no producer id, no leader epoch.
pub struct BatchBuilder<'a> {
    buffer: &'a mut [u8],
    header: BatchHeader,
    size: usize,
    next_delta: i64,
    log_append_time: Option<i64>,
}

impl<'a> BatchBuilder<'a> {
    /// Starts a batch. The buffer bounds its size, and must at least hold the header.
    #[inline]
    pub fn new(buffer: &'a mut [u8]) -> Result<Self, BatchError> {
        let (size, available) = (BatchHeader::SIZE, buffer.len().min(MAX_SIZE));
        if available < size {
            return Err(BatchError::BufferTooSmall { needed: size, available });
        }
        let buffer = &mut buffer[..available];
        Ok(Self { buffer, header: BatchHeader::EMPTY, size, next_delta: 0, log_append_time: None })
    }

    /// Sets the first offset that the batch spans.
    #[must_use]
    pub const fn with_base_offset(mut self, offset: i64) -> Self {
        self.header.base_offset = offset;
        self
    }

    /// Makes the batch span at least to its base offset plus `delta`, as one does whose last
    /// records were compacted away.
    #[must_use]
    pub const fn with_last_offset_delta(mut self, delta: i32) -> Self {
        self.header.last_offset_delta = delta;
        self
    }

    /// Sets the epoch of the leader that appends the batch.
    #[must_use]
    pub const fn with_leader_epoch(mut self, epoch: i32) -> Self {
        self.header.leader_epoch = epoch;
        self
    }

    /// Names an idempotent or transactional producer.
    #[must_use]
    pub const fn with_producer(mut self, id: i64, epoch: i16, base_sequence: i32) -> Self {
        self.header.producer_id = id;
        self.header.producer_epoch = epoch;
        self.header.base_sequence = base_sequence;
        self
    }

    /// Says whether the batch belongs to a transaction.
    #[must_use]
    pub const fn with_transactional(mut self, transactional: bool) -> Self {
        self.header.attributes &= !TRANSACTIONAL;
        self.header.attributes |= if transactional { TRANSACTIONAL } else { 0 };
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
        if self.header.is_control() {
            return Err(BatchError::MarkerNotAlone);
        }
        let delta = self.offset_delta(record.offset)?;
        let first = self.header.count == 0;
        let base_timestamp = if first { record.timestamp } else { self.header.base_timestamp };
        let timestamp_delta = varint::zigzag(record.timestamp.wrapping_sub(base_timestamp));

        // Sizes add up in 64 bits, where no record can overflow them.
        let (mut header_count, mut body) = (0, 1);
        for header in record.headers.clone() {
            header_count += 1;
            body += field_size(Some(header.borrow().key())) + field_size(header.borrow().value());
        }
        let [offset_delta, header_count] = [delta, header_count].map(varint::zigzag);
        body += (varint::size(timestamp_delta) + varint::size(offset_delta)) as u64;
        body += field_size(record.key) + field_size(record.value);
        body += varint::size(header_count) as u64;
        let needed = self.size as u64 + varint::size(body << 1) as u64 + body;
        let needed = usize::try_from(needed).unwrap_or(usize::MAX);
        let available = self.buffer.len();
        let Some(mut out) = self.buffer.get_mut(self.size..needed) else {
            return Err(BatchError::BufferTooSmall { needed, available });
        };

        out = varint::put(out, body << 1);
        out = varint::put(out, 0); // No record attribute is defined.
        out = varint::put(out, timestamp_delta);
        out = varint::put(out, offset_delta);
        out = put_field(out, record.key);
        out = put_field(out, record.value);
        out = varint::put(out, header_count);
        for header in record.headers {
            out = put_field(out, Some(header.borrow().key()));
            out = put_field(out, header.borrow().value());
        }

        self.size = needed;
        self.next_delta = delta + 1;
        self.header.count += 1;
        self.header.base_timestamp = base_timestamp;
        self.header.max_timestamp = self.header.max_timestamp.max(record.timestamp);
        Ok(())
    }

    #[inline]
    fn offset_delta(&self, offset: Option<i64>) -> Result<i64, BatchError> {
        let base = self.header.base_offset;
        let delta = offset.map_or(self.next_delta, |offset| offset.saturating_sub(base));
        if delta < self.next_delta || delta > i32::MAX.into() {
            return Err(BatchError::OffsetOutOfOrder(offset.unwrap_or(base.saturating_add(delta))));
        }
        Ok(delta)
    }

    /// Makes this the control batch that ends its producer's transaction.
    pub fn push_marker(
        &mut self,
        timestamp: i64,
        marker: Marker,
        coordinator_epoch: i32,
    ) -> Result<(), BatchError> {
        if self.header.count > 0 {
            return Err(BatchError::MarkerNotAlone);
        }
        // Key and value each begin with a 16-bit version, 0.
        let key = [0, 0, 0, marker as u8];
        let mut value = [0; 6];
        value[2..].copy_from_slice(&coordinator_epoch.to_be_bytes());
        self.push(NewRecord::new(timestamp).with_key(Some(&key)).with_value(Some(&value)))?;
        self.header.attributes |= CONTROL | TRANSACTIONAL;
        Ok(())
    }

    /// How many records have been pushed.
    pub const fn record_count(&self) -> u32 {
        self.header.count
    }

    /// The size of the batch so far, in bytes.
    pub const fn size(&self) -> usize {
        self.size
    }

    /// Writes the header and the CRC. The batch is the first [`Self::size`] bytes of the buffer.
    #[inline]
    pub fn finish(self) -> Batch<'a> {
        let mut header = self.header;
        header.last_offset_delta = header.last_offset_delta.max((self.next_delta - 1) as i32);
        if let Some(timestamp) = self.log_append_time {
            header.attributes |= LOG_APPEND_TIME;
            header.max_timestamp = timestamp;
        }
        let bytes = &mut self.buffer[..self.size];
        header.seal(bytes);
        Batch { header, bytes }
    }
}

impl fmt::Debug for BatchBuilder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BatchBuilder")
            .field("record_count", &self.header.count)
            .field("size", &self.size)
            .finish_non_exhaustive()
    }
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
fn copy_ends<const N: usize>(target: &mut [u8], field: &[u8]) {
    let last = field.len() - N;
    target[..N].copy_from_slice(&field[..N]);
    target[last..].copy_from_slice(&field[last..]);
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
fn field_size(field: Option<&[u8]>) -> u64 {
    let length = field.map_or(0, |field| field.len() as u64);
    varint::size(length << 1) as u64 + length
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
fn put_field<'a>(out: &'a mut [u8], field: Option<&[u8]>) -> &'a mut [u8] {
    let Some(field) = field else { return varint::put(out, varint::zigzag(-1)) };
    let (target, rest) = varint::put(out, (field.len() as u64) << 1).split_at_mut(field.len());
    // Two overlapping moves cost less than a call to `memcpy`, and cover most keys.
    match field.len() {
        16..=32 => copy_ends::<16>(target, field),
        8..16 => copy_ends::<8>(target, field),
        _ => target.copy_from_slice(field),
    }
    rest
}
