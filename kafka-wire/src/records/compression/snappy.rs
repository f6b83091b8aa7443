//! Snappy blocks, bare as librdkafka writes them or in the framing of Java's snappy library.
//!
//! The blocks are implemented here because the `snap` crate needs `std`.

use super::stream::{Failure, take, take_array};
use crate::records::buffer::Sink;
use crate::records::varint;

/// No bare block starts like this: its first element would be a copy, with nothing to copy from.
const FRAMING_MAGIC: &[u8] = b"\x82SNAPPY\0";
/// The version written, and the oldest that can read it.
const FRAMING_VERSIONS: [u8; 8] = [0, 0, 0, 1, 0, 0, 0, 1];
/// The chunk size of Java's client. It also keeps every position within 16 bits.
const CHUNK: usize = 32 << 10;

const LITERAL: u8 = 0;
const COPY_1: u8 = 1;
const COPY_2: u8 = 2;
/// The longest copy that one element holds.
const MAX_COPY: usize = 64;
/// The densest element makes [`MAX_COPY`] bytes out of three.
const MAX_EXPANSION: usize = MAX_COPY.div_ceil(3);
/// Moving this many bytes takes one instruction, so short elements move them all and let the next
/// element overwrite the excess.
const STRIDE: usize = 16;

pub(super) fn decompress(mut input: &[u8], sink: &mut Sink<'_>) -> Result<(), Failure> {
    if !input.starts_with(FRAMING_MAGIC) {
        return decompress_block(input, sink);
    }
    while !input.is_empty() {
        // Framed streams may follow one another.
        if input.starts_with(FRAMING_MAGIC) {
            take(&mut input, FRAMING_MAGIC.len() + FRAMING_VERSIONS.len())?;
        } else {
            let size = u32::from_be_bytes(take_array(&mut input)?);
            decompress_block(take(&mut input, size as usize)?, sink)?;
        }
    }
    Ok(())
}

fn decompress_block(block: &[u8], sink: &mut Sink<'_>) -> Result<(), Failure> {
    let (size, elements) = varint::unsigned::<32>(block).ok_or(Failure::Invalid)?;
    let size = size as usize;
    if size / MAX_EXPANSION > elements.len() {
        return Err(Failure::Invalid);
    }
    expand(elements, &mut sink.reserve(size)?[..size]).ok_or(Failure::Invalid)?;
    sink.filled += size;
    Ok(())
}

/// Fills exactly `out` from a block's elements.
fn expand(mut input: &[u8], out: &mut [u8]) -> Option<()> {
    let mut at = 0;
    while let Some((&tag, rest)) = input.split_first() {
        let upper = usize::from(tag >> 2);
        let (length, distance, rest) = match tag & 3 {
            LITERAL => {
                (input, at) = literal(upper, rest, out, at)?;
                continue;
            }
            COPY_1 => {
                let (&low, rest) = rest.split_first()?;
                (4 + (upper & 7), (upper >> 3) << 8 | usize::from(low), rest)
            }
            COPY_2 => {
                let (distance, rest) = rest.split_first_chunk()?;
                (upper + 1, u16::from_le_bytes(*distance).into(), rest)
            }
            _ => {
                let (distance, rest) = rest.split_first_chunk()?;
                (upper + 1, u32::from_le_bytes(*distance) as usize, rest)
            }
        };
        copy(out, at, distance, length)?;
        (input, at) = (rest, at + length);
    }
    (at == out.len()).then_some(())
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
fn literal<'a>(
    upper: usize,
    mut input: &'a [u8],
    out: &mut [u8],
    at: usize,
) -> Option<(&'a [u8], usize)> {
    let out = out.get_mut(at..)?;
    let mut length = upper + 1;
    if length <= STRIDE
        && let Some((from, to)) = input.first_chunk::<STRIDE>().zip(out.first_chunk_mut())
    {
        *to = *from;
        return Some((&input[length..], at + length));
    }
    if upper >= 60 {
        let digits = input.split_off(..upper - 59)?.iter().rev();
        length =
            digits.fold(0, |sum: usize, &digit| sum << 8 | usize::from(digit)).checked_add(1)?;
    }
    let (from, rest) = input.split_at_checked(length)?;
    out.get_mut(..length)?.copy_from_slice(from);
    Some((rest, at + length))
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
fn copy(out: &mut [u8], at: usize, distance: usize, length: usize) -> Option<()> {
    let from = at.checked_sub(distance)?;
    if distance >= STRIDE && at + MAX_COPY <= out.len() {
        out.copy_within(from..from + STRIDE, at);
        let mut done = STRIDE;
        while done < length {
            out.copy_within(from + done..from + done + STRIDE, at + done);
            done += STRIDE;
        }
        return Some(());
    }
    // The copy may overlap its own output, and so repeat a short pattern.
    let window = out.get_mut(from..at + length).filter(|_| distance > 0)?;
    for index in distance..window.len() {
        window[index] = window[index - distance];
    }
    Some(())
}

/// Writes Java's framing, which every client reads.
pub(super) fn compress(input: &[u8], sink: &mut Sink<'_>) -> Result<(), Failure> {
    sink.put(FRAMING_MAGIC)?;
    sink.put(&FRAMING_VERSIONS)?;
    for chunk in input.chunks(CHUNK) {
        // A copy saves at least a byte. A literal costs one, or at most three if it exceeds 60.
        let room = sink.reserve(16 + chunk.len() + chunk.len() / 30)?;
        let (prefix, out) = room.split_at_mut(4);
        let size = out.len() - compress_block(chunk, out).len();
        prefix.copy_from_slice(&(size as u32).to_be_bytes());
        sink.filled += 4 + size;
    }
    Ok(())
}

/// Greedily replaces each run that a hash of four bytes finds earlier. Returns the unused room.
fn compress_block<'a>(input: &[u8], out: &'a mut [u8]) -> &'a mut [u8] {
    const HASH_BITS: u32 = 12;
    let word = |at: usize| input.get(at..)?.first_chunk().copied().map(u32::from_le_bytes);
    let mut last_seen = [0_u16; 1 << HASH_BITS];
    let mut out = varint::put(out, input.len() as u64);
    let (mut pending, mut at) = (0, 1);
    while let Some(here) = word(at) {
        let slot = &mut last_seen[(here.wrapping_mul(0x9e37_79b1) >> (32 - HASH_BITS)) as usize];
        let earlier = usize::from(core::mem::replace(slot, at as u16));
        if word(earlier) != Some(here) {
            // The longer nothing matches, the less is looked at.
            at += 1 + (at - pending) / 32;
            continue;
        }
        let pairs = input[earlier + 4..].iter().zip(&input[at + 4..]);
        let length = 4 + pairs.take_while(|(a, b)| a == b).count();
        out = put_literal(out, &input[pending..at]);
        out = put_copy(out, at - earlier, length);
        at += length;
        pending = at;
    }
    put_literal(out, &input[pending..])
}

fn put_literal<'a>(out: &'a mut [u8], literal: &[u8]) -> &'a mut [u8] {
    let Some(last) = literal.len().checked_sub(1) else { return out };
    let out = match (last as u16).to_le_bytes() {
        [low @ ..60, 0] => put(out, &[low << 2]),
        [low, 0] => put(out, &[60 << 2, low]),
        [low, high] => put(out, &[61 << 2, low, high]),
    };
    put(out, literal)
}

fn put_copy(mut out: &mut [u8], distance: usize, mut length: usize) -> &mut [u8] {
    let [low, high] = (distance as u16).to_le_bytes();
    while length > 0 {
        let part = length.min(MAX_COPY) as u8;
        out = match (part, high) {
            (4..12, ..8) => put(out, &[high << 5 | (part - 4) << 2 | COPY_1, low]),
            _ => put(out, &[(part - 1) << 2 | COPY_2, low, high]),
        };
        length -= usize::from(part);
    }
    out
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
fn put<'a>(out: &'a mut [u8], bytes: &[u8]) -> &'a mut [u8] {
    let (target, rest) = out.split_at_mut(bytes.len());
    target.copy_from_slice(bytes);
    rest
}
