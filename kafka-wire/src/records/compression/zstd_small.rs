//! Zstandard on `ruzstd`, which takes the place of `zrip` with `--cfg kafka_terse` and on
//! processors without atomics, which `zrip` needs.

use alloc::boxed::Box;

use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use ruzstd::io::Read;

use super::stream::{Failure, take};
use crate::records::buffer::Sink;

/// The largest window of the levels up to 19.
const MAX_REUSED_WINDOW: usize = 8 << 20;

pub(super) type Decoder = Box<FrameDecoder>;
/// `ruzstd` has no encoder state that is worth keeping.
pub(super) type Encoder = ();

pub(super) fn decompress(
    state: &mut Option<Decoder>,
    mut input: &[u8],
    sink: &mut Sink<'_>,
) -> Result<(), Failure> {
    // A decoder keeps the memory of its largest frame, so it is put back only after a modest one.
    let mut decoder = state.take().unwrap_or_default();
    while !input.is_empty() {
        match start_frame(&mut decoder, &mut input, sink.most()) {
            Ok(()) => finish_frame(&mut decoder, &mut input, sink)?,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => _ = take(&mut input, length as usize)?,
            Err(_) => return Err(Failure::Invalid),
        }
    }
    *state = (sink.filled <= MAX_REUSED_WINDOW).then_some(decoder);
    Ok(())
}

/// A reused decoder allocates whatever window a frame declares, while a new one grows with the
/// real output. So a frame whose window is large, or larger than the sink, gets a new one.
fn start_frame(
    decoder: &mut FrameDecoder,
    input: &mut &[u8],
    most: usize,
) -> Result<(), FrameDecoderError> {
    let frame = *input;
    decoder.set_max_window_size(most.min(MAX_REUSED_WINDOW) as u64);
    match decoder.init(&mut *input) {
        Err(FrameDecoderError::WindowSizeTooBig { .. }) => {
            (*decoder, *input) = (FrameDecoder::new(), frame);
            decoder.set_max_window_size(u64::MAX);
            decoder.init(input)
        }
        other => other,
    }
}

fn finish_frame(
    decoder: &mut FrameDecoder,
    input: &mut &[u8],
    sink: &mut Sink<'_>,
) -> Result<(), Failure> {
    // The decoder holds back a window of output, so it is stopped by size rather than drained.
    let too_much = sink.most() - sink.filled + 1;
    let finished = decoder.decode_blocks(input, BlockDecodingStrategy::UptoBytes(too_much));
    let size =
        if finished.map_err(|_| Failure::Invalid)? { decoder.can_collect() } else { too_much };
    decoder.read_exact(&mut sink.reserve(size)?[..size]).map_err(|_| Failure::Invalid)?;
    sink.filled += size;
    let (declared, stored) = (decoder.content_size(), decoder.get_checksum_from_data());
    if (declared != 0 && declared != size as u64)
        || (stored.is_some() && stored != decoder.get_calculated_checksum())
    {
        return Err(Failure::Invalid);
    }
    Ok(())
}

pub(super) fn compress(
    _: &mut Option<Encoder>,
    input: &[u8],
    sink: &mut Sink<'_>,
) -> Result<(), Failure> {
    Ok(sink.put(&compress_to_vec(input, CompressionLevel::Fastest))?)
}
