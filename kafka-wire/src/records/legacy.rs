//! Reading one message of magic 0 or 1.

use super::Record;
use super::header::{MAGIC_AT, field, prefix};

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
