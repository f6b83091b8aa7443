//! Messages of magic 0 and 1, and the compressed wrappers that hold several of them.

use super::header::{MAGIC_AT, field, prefix};
use super::{Batch, BatchError, BatchHeader, Batches, Cursor, Fault, Record};

/// Splits off one message, with the offset and timestamp that it stores.
// Inlined, or records of magic 2 would go through memory to meet these.
#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(super) fn split(bytes: &[u8]) -> Option<(Record<'_>, &[u8])> {
    let (offset, length) = prefix(bytes)?;
    let size = usize::try_from(length).ok()? + super::header::PREFIX;
    let (message, after) = bytes.split_at_checked(size)?;
    let (timestamp, key_at) = match message.get(MAGIC_AT)? {
        0 => (-1, MAGIC_AT + 2),
        _ => (i64::from_be_bytes(field(message, MAGIC_AT + 2)?), MAGIC_AT + 10),
    };
    let (key, rest) = nullable(message.get(key_at..)?)?;
    let (value, headers) = nullable(rest)?;
    headers.is_empty().then_some((Record { offset, timestamp, key, value, headers }, after))
}

#[inline]
fn nullable(bytes: &[u8]) -> Option<(Option<&[u8]>, &[u8])> {
    let (length, rest) = bytes.split_first_chunk()?;
    let Ok(length) = usize::try_from(i32::from_be_bytes(*length)) else {
        return Some((None, rest));
    };
    rest.split_at_checked(length).map(|(field, rest)| (Some(field), rest))
}

/// The compressed messages in a wrapper.
pub(super) fn payload<'a>(wrapper: &Batch<'a>) -> Result<&'a [u8], BatchError> {
    let offset = wrapper.header.base_offset;
    let (message, _) = split(wrapper.bytes).ok_or(Fault::Record { position: 0 }.at(offset))?;
    message.value.ok_or(Fault::Wrapper.at(offset))
}

/// Checks the messages that `wrapper` decompressed to, and works out their offsets.
pub(super) fn open(wrapper: &BatchHeader, inner: &[u8]) -> Result<Cursor, BatchError> {
    let corrupt = |fault: Fault| fault.at(wrapper.base_offset);
    let blame_wrapper = |error| match error {
        BatchError::Corrupt { fault, .. } => corrupt(fault),
        other => other,
    };
    let mut messages = Batches::new(inner);
    let (mut count, mut last) = (0, None);
    for message in &mut messages {
        let message = message.map_err(blame_wrapper)?;
        if message.header.magic != wrapper.magic || message.header.is_compressed() {
            return Err(corrupt(Fault::Wrapper));
        }
        message.verify().map_err(blame_wrapper)?;
        count += 1;
        last = Some(message.header.base_offset);
    }
    if messages.position() < inner.len() {
        return Err(corrupt(Fault::Record { position: messages.position() }));
    }
    let last = last.ok_or(corrupt(Fault::Wrapper))?;
    // Magic 1 numbers inner messages relatively, and the wrapper has the last one's real offset
    // (KIP-31). Old librdkafka leaves that at 0 in what it produces.
    let relative = wrapper.magic == 1 && wrapper.base_offset != 0;
    if relative && wrapper.base_offset < last {
        return Err(corrupt(Fault::Wrapper));
    }
    let base_offset = if relative { wrapper.base_offset.wrapping_sub(last) } else { 0 };
    Ok(Cursor::new(wrapper, 0..inner.len() as u32).with_inner(count, base_offset))
}
