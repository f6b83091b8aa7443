//! Zstandard in safe Rust, on `zrip`.

use alloc::boxed::Box;

use zrip::frame::MAX_BLOCK_SIZE;
use zrip::frame::header::parse_frame_header;
use zrip::{CompressContext, DecompressContext, DecompressError};

use super::stream::{Failure, take, take_array};
use crate::records::buffer::Sink;

/// On batches of JSON, `zrip`'s level 3 is slower and its output no smaller.
const LEVEL: i32 = 1;
/// Of a skippable frame. Its last four bits are free.
const SKIPPABLE_MAGIC: u32 = 0x184d_2a50;

pub(super) type Decoder = Box<DecompressContext>;
pub(super) type Encoder = CompressContext;

/// The sink serves as the window, so a declared one costs nothing. Java's frames do not state their
/// size, so the stream is tried again whenever the sink has to double.
pub(super) fn decompress(
    state: &mut Option<Decoder>,
    input: &[u8],
    sink: &mut Sink<'_>,
) -> Result<(), Failure> {
    let decoder = state.get_or_insert_default();
    loop {
        let free = sink.reserve(0)?;
        let room = free.len();
        match decoder.decompress_to_slice(input, free) {
            Ok(size) => {
                sink.filled += size;
                return Ok(());
            }
            // A frame that only declares a large size gives this error too, and must not get it.
            Err(DecompressError::OutputTooSmall) if room < most_output(input) => {
                sink.reserve(room + 1)?;
            }
            Err(_) => return Err(Failure::Invalid),
        }
    }
}

/// The most that the stream's blocks can give, as far as its framing is whole.
fn most_output(mut input: &[u8]) -> usize {
    let mut most = 0;
    while skip_frame(&mut input, &mut most).is_ok() {}
    most
}

/// Passes one frame (RFC 8878, section 3.1), and adds to `most` what each block can give.
fn skip_frame(input: &mut &[u8], most: &mut usize) -> Result<(), Failure> {
    let Ok(header) = parse_frame_header(input) else {
        if u32::from_le_bytes(take_array(input)?) & !0xf != SKIPPABLE_MAGIC {
            return Err(Failure::Invalid);
        }
        let size = u32::from_le_bytes(take_array(input)?);
        return take(input, size as usize).map(drop);
    };
    take(input, header.header_size)?;
    loop {
        let [low, middle, high] = take_array(input)?;
        let block = u32::from_le_bytes([low, middle, high, 0]);
        let (is_last, kind, size) = (block & 1 == 1, (block >> 1) & 3, (block >> 3) as usize);
        let (stored, output) = match kind {
            // Raw, a run of one byte, and compressed.
            0 => (size, size),
            1 => (1, size),
            2 => (size, MAX_BLOCK_SIZE),
            _ => return Err(Failure::Invalid),
        };
        take(input, stored)?;
        *most = most.saturating_add(output.min(MAX_BLOCK_SIZE));
        if is_last {
            return take(input, if header.content_checksum { 4 } else { 0 }).map(drop);
        }
    }
}

pub(super) fn compress(
    state: &mut Option<Encoder>,
    input: &[u8],
    sink: &mut Sink<'_>,
) -> Result<(), Failure> {
    let encoder = match state {
        Some(encoder) => encoder,
        None => state.insert(CompressContext::new(LEVEL).map_err(|_| Failure::Invalid)?),
    };
    // The batch's CRC covers the frame, and Java writes no checksum either.
    encoder.set_content_checksum(false);
    let out = sink.reserve(zrip::compress_bound(input.len()))?;
    sink.filled += encoder.compress_into(input, out).map_err(|_| Failure::Invalid)?;
    Ok(())
}
