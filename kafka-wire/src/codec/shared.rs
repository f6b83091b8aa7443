//! Writing a frame without copying its large payloads.

use alloc::vec::Vec;

use bytes::Bytes;

use super::encoder::Encoder;
use super::envelope::{Body, Envelope, append};
use super::error::EncodeError;
use super::gaps::Gaps;

/// A frame as chunks, of which the large payloads share the memory of `owners`.
pub(crate) fn encode(
    envelope: Envelope<'_>,
    body: &dyn Body,
    version: i16,
    owners: &[Bytes],
) -> Result<Vec<Bytes>, EncodeError> {
    let (mut gaps, mut rest) = (Gaps::new(owners), Vec::new());
    append(&mut rest, |room| {
        gaps.clear();
        envelope.encode(body, version, Encoder::with_gaps(room, &mut gaps))
    })?;
    Ok(gaps.into_chunks(rest.into()))
}
