//! gzip (RFC 1952) around `zlib-rs`, whose own gzip mode does not survive reusing its state.

use zlib_rs::{Deflate, DeflateFlush, Inflate, InflateFlush, Status};

use super::stream::{Failure, take, take_array};
use crate::records::buffer::Sink;
use crate::records::checksum::crc32;

/// The magic, the deflate method, no flags, no time, no hints and an unknown system.
const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff];
const HEADER_CRC: u8 = 1 << 1;
const EXTRA: u8 = 1 << 2;
const NAME: u8 = 1 << 3;
const COMMENT: u8 = 1 << 4;
const WINDOW_BITS: u8 = 15;
/// What Java's client uses by default.
const LEVEL: i32 = 6;

pub(super) fn decompress(
    state: &mut Option<Inflate>,
    mut input: &[u8],
    sink: &mut Sink<'_>,
) -> Result<(), Failure> {
    let inflate = state.get_or_insert_with(|| Inflate::new(false, WINDOW_BITS));
    // A stream is any number of members.
    while !input.is_empty() {
        skip_header(&mut input)?;
        inflate.reset(false);
        let start = sink.filled;
        loop {
            let (read, written) = (inflate.total_in(), inflate.total_out());
            let status = inflate.decompress(input, sink.reserve(0)?, InflateFlush::NoFlush);
            take(&mut input, (inflate.total_in() - read) as usize)?;
            sink.filled += (inflate.total_out() - written) as usize;
            match status {
                Ok(Status::StreamEnd) => break,
                // The trailer is still to come, so input can only run out if it was cut short.
                Ok(_) if !input.is_empty() && sink.reserve(0)?.is_empty() => sink.reserve(1)?,
                _ => return Err(Failure::Invalid),
            };
        }
        if take_array(&mut input)? != trailer(&sink.written()[start..]) {
            return Err(Failure::Invalid);
        }
    }
    Ok(())
}

fn skip_header(input: &mut &[u8]) -> Result<(), Failure> {
    let whole = *input;
    let [0x1f, 0x8b, 8, flags @ ..0x20, ..] = take_array::<10>(input)? else {
        return Err(Failure::Invalid);
    };
    if flags & EXTRA != 0 {
        let length = u16::from_le_bytes(take_array(input)?);
        take(input, length.into())?;
    }
    for text in [NAME, COMMENT] {
        while flags & text != 0 && take_array(input)? != [0] {}
    }
    if flags & HEADER_CRC != 0 {
        let computed = crc32(&whole[..whole.len() - input.len()]) as u16;
        if take_array(input)? != computed.to_le_bytes() {
            return Err(Failure::Invalid);
        }
    }
    Ok(())
}

fn trailer(plain: &[u8]) -> [u8; 8] {
    (u64::from(crc32(plain)) | (plain.len() as u64) << 32).to_le_bytes()
}

pub(super) fn compress(
    state: &mut Option<Deflate>,
    input: &[u8],
    sink: &mut Sink<'_>,
) -> Result<(), Failure> {
    let deflate = state.get_or_insert_with(|| Deflate::new(LEVEL, false, WINDOW_BITS));
    deflate.reset();
    sink.put(&HEADER)?;
    let start = sink.filled;
    loop {
        let rest = &input[deflate.total_in() as usize..];
        let status = deflate.compress(rest, sink.reserve(1)?, DeflateFlush::Finish);
        sink.filled = start + deflate.total_out() as usize;
        if status.map_err(|_| Failure::Invalid)? == Status::StreamEnd {
            return Ok(sink.put(&trailer(input))?);
        }
    }
}
