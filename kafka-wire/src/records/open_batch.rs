//! Writing the records of a magic 2 batch, one call at a time.

use core::borrow::Borrow;

use super::header::TRANSACTIONAL;
use super::{Batch, BatchError, BatchHeader, Header, NewRecord, varint};

/// The most that a batch's signed 32-bit length can describe.
pub(super) const MAX_SIZE: usize = i32::MAX as usize;

/// An uncompressed magic 2 batch that is being filled. It borrows nothing: each call takes the same
/// buffer again, which may have grown meanwhile. [`BatchBuilder`](super::BatchBuilder) is simpler
/// where the buffer can stay borrowed.
#[derive(Debug, Clone, Copy)]
pub struct OpenBatch {
    pub(super) header: BatchHeader,
    size: usize,
    next_delta: i64,
}

impl OpenBatch {
    /// A batch with no records, base offset 0 and no producer id.
    pub const EMPTY: Self =
        Self { header: BatchHeader::EMPTY, size: BatchHeader::SIZE, next_delta: 0 };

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

    /// Appends a record. After an error the batch is as it was, and can still be finished.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub fn push<'h, H>(
        &mut self,
        buffer: &mut [u8],
        record: NewRecord<'_, H>,
    ) -> Result<(), BatchError>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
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
        let available = buffer.len().min(MAX_SIZE);
        let Some(mut out) = buffer[..available].get_mut(self.size..needed) else {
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

    /// How many records have been pushed.
    #[inline]
    pub const fn record_count(&self) -> u32 {
        self.header.count
    }

    /// The size of the batch so far, in bytes.
    #[inline]
    pub const fn size(&self) -> usize {
        self.size
    }

    /// Writes the header and the CRC. That can be done again, as with another producer epoch.
    #[inline]
    pub fn finish<'a>(&self, buffer: &'a mut [u8]) -> Result<Batch<'a>, BatchError> {
        buffer.get_mut(..self.size).map(|bytes| self.seal(bytes)).ok_or(BatchError::WrongBytes)
    }

    #[inline]
    pub(super) fn seal<'a>(&self, bytes: &'a mut [u8]) -> Batch<'a> {
        let mut header = self.header;
        header.last_offset_delta = header.last_offset_delta.max((self.next_delta - 1) as i32);
        header.seal(bytes);
        Batch { header, bytes }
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
