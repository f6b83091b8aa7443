//! The LZ4 frame format around the blocks of `lz4_flex`, whose own frames need `std`.

use lz4_flex::block::{self, DecompressError};
use twox_hash::XxHash32;

use super::stream::{Failure, take, take_array};
use crate::records::buffer::Sink;

const MAGIC: [u8; 4] = [0x04, 0x22, 0x4d, 0x18];
const VERSION: u8 = 1 << 6;
const INDEPENDENT: u8 = 1 << 5;
const BLOCK_CHECKSUM: u8 = 1 << 4;
const CONTENT_SIZE: u8 = 1 << 3;
const CONTENT_CHECKSUM: u8 = 1 << 2;
/// Marks a block that is stored as it is.
const STORED: u32 = 1 << 31;
/// The descriptor's code for blocks of up to 64 KiB.
const BLOCKS_OF_64_KIB: u8 = 4 << 4;
/// Just under 64 KiB, where `lz4_flex` needs 8 KiB of stack rather than 16.
const WRITTEN_BLOCK: usize = 0xfffe;

/// `trust_descriptor` is for magic 0, whose writers hash the wrong bytes (KIP-57).
pub(super) fn decompress(
    mut input: &[u8],
    trust_descriptor: bool,
    sink: &mut Sink<'_>,
) -> Result<(), Failure> {
    while !input.is_empty() {
        let frame = Frame::read(&mut input, trust_descriptor)?;
        let start = sink.filled;
        while let size @ 1.. = u32::from_le_bytes(take_array(&mut input)?) {
            let data = take(&mut input, (size & !STORED) as usize)?;
            if data.len() > frame.max_block {
                return Err(Failure::Invalid);
            }
            frame.verify(BLOCK_CHECKSUM, data, &mut input)?;
            match size & STORED {
                0 => frame.decompress_block(data, start, sink)?,
                _ => sink.put(data)?,
            }
        }
        let content = &sink.written()[start..];
        frame.verify(CONTENT_CHECKSUM, content, &mut input)?;
        if frame.content_size.is_some_and(|size| size != content.len() as u64) {
            return Err(Failure::Invalid);
        }
    }
    Ok(())
}

struct Frame {
    flags: u8,
    max_block: usize,
    content_size: Option<u64>,
}

impl Frame {
    fn read(input: &mut &[u8], trust_descriptor: bool) -> Result<Self, Failure> {
        let magic = take_array(input)?;
        let descriptor = *input;
        let [flags, blocks] = take_array(input)?;
        // That leaves the version, a reserved bit, and a dictionary that Kafka has no way to share.
        let fixed = flags & !(INDEPENDENT | BLOCK_CHECKSUM | CONTENT_SIZE | CONTENT_CHECKSUM);
        if magic != MAGIC || fixed != VERSION || !matches!(blocks, 0x40 | 0x50 | 0x60 | 0x70) {
            return Err(Failure::Invalid);
        }
        let content_size = match flags & CONTENT_SIZE {
            0 => None,
            _ => Some(u64::from_le_bytes(take_array(input)?)),
        };
        let check = descriptor_check(&descriptor[..descriptor.len() - input.len()]);
        if take_array(input)? != [check] && !trust_descriptor {
            return Err(Failure::Invalid);
        }
        Ok(Self { flags, max_block: 1 << (8 + 2 * (blocks >> 4)), content_size })
    }

    /// Compares `data` with the checksum that follows it, if the frame has that kind.
    fn verify(&self, kind: u8, data: &[u8], input: &mut &[u8]) -> Result<(), Failure> {
        if self.flags & kind != 0 && take_array(input)? != XxHash32::oneshot(0, data).to_le_bytes()
        {
            return Err(Failure::Invalid);
        }
        Ok(())
    }

    /// A block does not state its size, so it is tried again whenever the sink has to grow.
    fn decompress_block(
        &self,
        data: &[u8],
        frame_start: usize,
        sink: &mut Sink<'_>,
    ) -> Result<(), Failure> {
        loop {
            let filled = sink.filled;
            let (earlier, free) = sink.all().split_at_mut(filled);
            let room = free.len().min(self.max_block);
            let out = &mut free[..room];
            let result = match self.flags & INDEPENDENT {
                0 => block::decompress_into_with_dict(data, out, &earlier[frame_start..]),
                _ => block::decompress_into(data, out),
            };
            match result {
                Ok(size) => {
                    sink.filled += size;
                    return Ok(());
                }
                Err(DecompressError::OutputTooSmall { expected, .. })
                    if room < self.max_block && expected <= self.max_block =>
                {
                    sink.reserve(expected.max(room + 1))?;
                }
                Err(_) => return Err(Failure::Invalid),
            }
        }
    }
}

fn descriptor_check(descriptor: &[u8]) -> u8 {
    (XxHash32::oneshot(0, descriptor) >> 8) as u8
}

pub(super) fn compress(input: &[u8], sink: &mut Sink<'_>) -> Result<(), Failure> {
    // Java refuses blocks that refer to one another.
    let descriptor = [VERSION | INDEPENDENT, BLOCKS_OF_64_KIB];
    sink.put(&MAGIC)?;
    sink.put(&descriptor)?;
    sink.put(&[descriptor_check(&descriptor)])?;
    for plain in input.chunks(WRITTEN_BLOCK) {
        let room = sink.reserve(4 + block::get_maximum_output_size(plain.len()))?;
        let (prefix, out) = room.split_at_mut(4);
        let size = block::compress_into(plain, out).map_err(|_| Failure::Invalid)?;
        if size < plain.len() {
            prefix.copy_from_slice(&(size as u32).to_le_bytes());
            sink.filled += 4 + size;
        } else {
            sink.put(&(plain.len() as u32 | STORED).to_le_bytes())?;
            sink.put(plain)?;
        }
    }
    Ok(sink.put(&[0; 4])?)
}
