//! Zstandard on the reference library in C, which takes the place of `zrip` with `zstd-c`.

use zstd_safe::{CCtx, DCtx, InBuffer, OutBuffer, ResetDirective};

use super::stream::Failure;
use crate::records::buffer::Sink;

pub(super) type Decoder = DCtx<'static>;
pub(super) type Encoder = CCtx<'static>;

pub(super) fn decompress(
    state: &mut Option<Decoder>,
    input: &[u8],
    sink: &mut Sink<'_>,
) -> Result<(), Failure> {
    let decoder = state.get_or_insert_with(DCtx::create);
    decoder.reset(ResetDirective::SessionOnly).map_err(|_| Failure::Invalid)?;
    let mut source = InBuffer::around(input);
    loop {
        let before = source.pos();
        let mut out = OutBuffer::around(sink.reserve(0)?);
        let wanted = decoder.decompress_stream(&mut out, &mut source);
        let written = out.pos();
        sink.filled += written;
        let frame_ended = wanted.map_err(|_| Failure::Invalid)? == 0;
        if frame_ended && source.pos() == input.len() {
            return Ok(());
        }
        if written == 0 && source.pos() == before {
            // It lacks either room or input.
            if !sink.reserve(0)?.is_empty() {
                return Err(Failure::Invalid);
            }
            sink.reserve(1)?;
        }
    }
}

pub(super) fn compress(
    state: &mut Option<Encoder>,
    input: &[u8],
    sink: &mut Sink<'_>,
) -> Result<(), Failure> {
    let encoder = state.get_or_insert_with(CCtx::create);
    let out = sink.reserve(zstd_safe::compress_bound(input.len()))?;
    let size = encoder.compress(out, input, zstd_safe::CLEVEL_DEFAULT);
    sink.filled += size.map_err(|_| Failure::Invalid)?;
    Ok(())
}
