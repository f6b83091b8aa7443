//! What the codecs share: reading their framing, and saying why they stopped.

#![allow(dead_code, reason = "each set of codec features uses its own part")]

use crate::records::buffer::Sink;
use crate::records::{BatchError, BatchHeader, Compression, Fault};

pub(super) enum Failure {
    /// The compressed data is wrong.
    Invalid,
    /// The sink has no more room.
    Full(BatchError),
}

impl Failure {
    pub fn of(self, batch: &BatchHeader, compression: Compression) -> BatchError {
        match self {
            Self::Invalid => Fault::Stream(compression).at(batch.base_offset),
            Self::Full(error) => error,
        }
    }
}

impl From<BatchError> for Failure {
    fn from(error: BatchError) -> Self {
        Self::Full(error)
    }
}

pub(super) fn take<'a>(input: &mut &'a [u8], size: usize) -> Result<&'a [u8], Failure> {
    input.split_off(..size).ok_or(Failure::Invalid)
}

pub(super) fn take_array<const N: usize>(input: &mut &[u8]) -> Result<[u8; N], Failure> {
    take(input, N)?.try_into().map_err(|_| Failure::Invalid)
}

/// The codec of an uncompressed batch.
pub(super) fn copy(input: &[u8], sink: &mut Sink<'_>) -> Result<(), Failure> {
    Ok(sink.put(input)?)
}
