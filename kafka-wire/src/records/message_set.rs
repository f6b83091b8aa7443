//! Writing messages of magic 1, which is all that Kafka 0.10 takes.

use super::header::{MAGIC_AT, PREFIX};
use super::{BatchError, Compression, NewRecord, checksum::crc32};

/// The size of a message without its key and its value.
pub(super) const OVERHEAD: usize = PREFIX + 22;

/// Writes uncompressed messages of magic 1 at the start of a buffer, with offsets from 0. They have
/// no headers and no producer id.
#[derive(Debug)]
pub struct MessageSetBuilder<'a> {
    buffer: &'a mut [u8],
    size: usize,
    count: i64,
    max_timestamp: i64,
}

/// What a [`MessageSetBuilder`] has written.
#[derive(Debug, Clone, Copy)]
pub struct MessageSet<'a> {
    bytes: &'a [u8],
    count: i64,
    max_timestamp: i64,
}

impl<'a> MessageSetBuilder<'a> {
    /// Starts a message set. The buffer bounds its size.
    pub const fn new(buffer: &'a mut [u8]) -> Self {
        Self { buffer, size: 0, count: 0, max_timestamp: -1 }
    }

    /// Appends a record, whatever offset it has. After an error the set is as it was.
    pub fn push(&mut self, record: NewRecord<'_>) -> Result<(), BatchError> {
        let NewRecord { timestamp, key, value, .. } = record;
        let value_len = value.map_or(0, <[u8]>::len);
        let size = OVERHEAD.saturating_add(key.map_or(0, <[u8]>::len)).saturating_add(value_len);
        let (needed, available) = (self.size.saturating_add(size), self.buffer.len());
        let room = self.buffer.get_mut(self.size..needed).filter(|_| i32::try_from(size).is_ok());
        let message = room.ok_or(BatchError::BufferTooSmall { needed, available })?;
        message[size - value_len..].copy_from_slice(value.unwrap_or_default());
        seal(message, self.count, Compression::None, timestamp, key, value.is_some());
        (self.size, self.count) = (needed, self.count + 1);
        self.max_timestamp = self.max_timestamp.max(timestamp);
        Ok(())
    }

    /// Ends the set.
    pub fn finish(self) -> MessageSet<'a> {
        let Self { buffer, size, count, max_timestamp } = self;
        MessageSet { bytes: &buffer[..size], count, max_timestamp }
    }
}

impl<'a> MessageSet<'a> {
    /// What goes into a Produce request.
    pub const fn bytes(&self) -> &'a [u8] {
        self.bytes
    }

    /// Makes `wrapper` the one message whose value, from [`OVERHEAD`] on, is this set compressed.
    pub(super) fn seal_wrapper(&self, wrapper: &mut [u8], compression: Compression) {
        seal(wrapper, self.count - 1, compression, self.max_timestamp, None, true);
    }
}

/// Writes all of `message` but its value, which is in place at its end.
fn seal(
    message: &mut [u8],
    offset: i64,
    compression: Compression,
    timestamp: i64,
    key: Option<&[u8]>,
    has_value: bool,
) {
    let (size, key_bytes) = (message.len(), key.unwrap_or_default());
    let length = |is_there, len: usize| if is_there { len as i32 } else { -1 }.to_be_bytes();
    let fields: [&[u8]; 7] = [
        &offset.to_be_bytes(),
        &length(true, size - PREFIX),
        &[0, 0, 0, 0, 1, compression as u8],
        &timestamp.to_be_bytes(),
        &length(key.is_some(), key_bytes.len()),
        key_bytes,
        &length(has_value, size - OVERHEAD - key_bytes.len()),
    ];
    fields.iter().fold(0, |at, field| {
        message[at..][..field.len()].copy_from_slice(field);
        at + field.len()
    });
    let crc = crc32(&message[MAGIC_AT..]);
    message[PREFIX..MAGIC_AT].copy_from_slice(&crc.to_be_bytes());
}
