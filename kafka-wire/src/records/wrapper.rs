//! The compressed message of magic 0 and 1, whose value holds several others.

use super::legacy::split;
use super::{Batch, BatchError, BatchHeader, Batches, Cursor, Fault};

/// The compressed messages in a wrapper.
pub(super) fn payload<'a>(wrapper: &Batch<'a>) -> Result<&'a [u8], BatchError> {
    let offset = wrapper.header.base_offset;
    let (message, _) = split(wrapper.bytes).ok_or(Fault::Record { position: 0 }.at(offset))?;
    message.value.ok_or(Fault::Wrapper.at(offset))
}

/// Checks the messages that `wrapper` decompressed to, and works out their offsets.
pub(super) fn open(wrapper: &BatchHeader, inner: &[u8]) -> Result<Cursor, BatchError> {
    let corrupt = |fault: Fault| fault.at(wrapper.base_offset);
    let at_wrapper_offset = |error| match error {
        BatchError::Corrupt { fault, .. } => corrupt(fault),
        other => other,
    };
    let mut messages = Batches::new(inner);
    let (mut count, mut last) = (0, None);
    for message in &mut messages {
        let message = message.map_err(at_wrapper_offset)?;
        if message.header.magic != wrapper.magic || message.header.is_compressed() {
            return Err(corrupt(Fault::Wrapper));
        }
        message.verify().map_err(at_wrapper_offset)?;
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
