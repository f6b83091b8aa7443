//! The bytes that go into a request. A whole uncompressed batch goes from its own buffer. Any other is
//! written to the staging buffer for each attempt, so that the batch itself can still be split.

use kafka_wire::records::{
    BatchError, BatchHeader, Compression, Compressor, Cursor, MessageSetBuilder, NewRecord,
    OpenBatch, Record,
};

use super::batch::{Batch, Part};
use crate::{
    outcome::Cause,
    record::size_bound,
    storage::{Buffer, Storage},
};

/// From this version of Produce on, records are in batches of magic 2.
const FIRST_WITH_BATCHES: i16 = 3;
const FIRST_WITH_ZSTD: i16 = 7;

pub(super) struct Staging<S: Storage> {
    compression: Compression,
    compressor: Compressor,
    is_transactional: bool,
    /// A part, before compression.
    plain: S::Buffer,
    /// What the request that is being written takes from here.
    staged: S::Staging,
    filled: usize,
}

/// The next records of `batch` that fit `limit` bytes together, and at least one.
pub(super) fn choose_part<B: Buffer>(batch: &mut Batch<B>, limit: usize, version: i16) -> Part {
    let part = |records, size: usize| Part {
        records,
        size: size as u32,
        numbers: None,
        may_be_written: false,
    };
    if fits_whole(batch, limit) && version >= FIRST_WITH_BATCHES {
        return part(batch.records.record_count(), batch.records.size());
    }
    let (limit, cursor) = (limit.min(B::FIXED_LEN.unwrap_or(limit)), batch.cursor());
    let (mut count, mut size) = (0, BatchHeader::SIZE);
    for record in records(cursor, batch.buffer.bytes()) {
        // A record that the broker cannot store goes alone, so that it alone fails.
        let goes_alone = version < FIRST_WITH_BATCHES && record.headers().next().is_some();
        let with_it = size + size_bound(record.key(), record.value(), record.headers());
        if count > 0 && (goes_alone || with_it > limit) {
            break;
        }
        (count, size) = (count + 1, with_it);
        if goes_alone {
            break;
        }
    }
    part(count, size)
}

pub(super) fn fits_whole<B: Buffer>(batch: &Batch<B>, limit: usize) -> bool {
    batch.reported == 0 && (batch.records.size() <= limit || batch.records.record_count() == 1)
}

impl<S: Storage> Staging<S> {
    pub const NEW: Self = Self {
        compression: Compression::None,
        compressor: Compressor::new(Compression::None),
        is_transactional: false,
        plain: Buffer::EMPTY,
        staged: Buffer::EMPTY,
        filled: 0,
    };

    pub fn configure(&mut self, compression: Compression, is_transactional: bool) {
        self.is_transactional = is_transactional;
        (self.compression, self.compressor) = (compression, Compressor::new(compression));
    }

    /// Starts a request.
    pub fn clear(&mut self) {
        self.filled = 0;
    }

    /// The most bytes that a part can take in a request.
    pub fn worst_size(&self, part: &Part) -> usize {
        let size = part.size as usize;
        if self.compression == Compression::None { size } else { size + size / 10 + 128 }
    }

    pub fn has_room_for(&self, part: &Part) -> bool {
        S::Staging::FIXED_LEN.is_none_or(|len| self.filled + self.worst_size(part) <= len)
    }

    /// Makes the bytes of a batch's part ready for [`Batch::wire_bytes`].
    pub fn stage(
        &mut self,
        batch: &mut Batch<S::Buffer>,
        part: &Part,
        version: i16,
    ) -> Result<(), Cause> {
        if version < FIRST_WITH_BATCHES && part.numbers.is_some() {
            return Err(Cause::NoIdempotence);
        }
        let no_codec = Cause::NoCodec(self.compression);
        if version < FIRST_WITH_ZSTD && self.compression == Compression::Zstd {
            return Err(no_codec);
        }
        let len = match version >= FIRST_WITH_BATCHES {
            true => self.write_batch(batch, part).map_err(|_| no_codec)?,
            false => Some(self.write_messages(batch, part)?),
        };
        batch.staged = len.map(|len| (self.filled as u32, len as u32));
        self.filled += len.unwrap_or(0);
        Ok(())
    }

    pub fn bytes(&self) -> &[u8] {
        self.staged.bytes()
    }

    /// Gives the length of what it has staged, unless the batch's own buffer serves.
    fn write_batch(
        &mut self,
        batch: &mut Batch<S::Buffer>,
        part: &Part,
    ) -> Result<Option<usize>, BatchError> {
        let is_transactional = self.is_transactional;
        let number = |records: OpenBatch| match part.numbers {
            Some(it) => records
                .with_producer(it.identity.id, it.identity.epoch, it.sequence)
                .with_transactional(is_transactional),
            None => records,
        };
        let worst_end = self.filled + self.worst_size(part);
        let plain = if part.records == batch.records.record_count() {
            let whole = number(batch.records).finish(batch.buffer.bytes_mut())?;
            if self.compression == Compression::None {
                return Ok(None);
            }
            whole
        } else {
            let (mut copy, out) = (OpenBatch::EMPTY, room(&mut self.plain, part.size as usize));
            for record in records(batch.cursor(), batch.buffer.bytes()).take(part.records as usize)
            {
                copy.push(out, record.into())?;
            }
            number(copy).finish(out)?
        };
        let out = &mut room(&mut self.staged, worst_end)[self.filled..];
        Ok(Some(self.compressor.compress(&plain, out)?.bytes().len()))
    }

    fn write_messages(
        &mut self,
        batch: &mut Batch<S::Buffer>,
        part: &Part,
    ) -> Result<usize, Cause> {
        let worst_end = self.filled + self.worst_size(part);
        let mut set = MessageSetBuilder::new(room(&mut self.plain, part.size as usize));
        for record in records(batch.cursor(), batch.buffer.bytes()).take(part.records as usize) {
            if record.headers().next().is_some() {
                return Err(Cause::NoHeaders);
            }
            let message = NewRecord::new(record.timestamp()).with_key(record.key());
            // Only a part that was chosen for a newer broker can be too large.
            set.push(message.with_value(record.value()))
                .or(Err(Cause::TooLarge { size: part.size }))?;
        }
        let out = &mut room(&mut self.staged, worst_end)[self.filled..];
        let written = self.compressor.compress_message_set(&set.finish(), out);
        written.map(<[u8]>::len).or(Err(Cause::NoCodec(self.compression)))
    }
}

/// The producer wrote these itself, so reading them does not fail.
fn records(cursor: Option<Cursor>, bytes: &[u8]) -> impl Iterator<Item = Record<'_>> {
    cursor.into_iter().flat_map(|cursor| cursor.records(bytes)).flatten()
}

/// All of `buffer`, which has at least `len` bytes if it can grow.
fn room(buffer: &mut impl Buffer, len: usize) -> &mut [u8] {
    if buffer.bytes().len() < len {
        buffer.resize(len + len / 4);
    }
    buffer.bytes_mut()
}
