//! The text in which acked ranges are stored with a commit. `docs/stored-offsets.md` specifies it.
//!
//! ```text
//! ~acks:1KDDw4J.0123456789abcdef;the application's text
//!       ^ ^      ^
//!       | body   checksum
//!       version
//! ```
//!
//! The part up to the first `;` is the *header*. Every version has that frame, so a reader can
//! find the application's text even if it cannot use the ranges.

use crate::storage::Text;

const MARKER: &str = "~acks:";
const VERSION: &str = "1";
/// The header with no ranges. It goes before a text that would itself be taken for a header.
const EMPTY_HEADER: &str = "~acks:;";
/// A `.`, the checksum and the `;`.
const TRAILER_BYTES: usize = 18;

/// The default of the broker's `offset.metadata.max.bytes`.
pub(crate) const MOST_BYTES: u16 = 4096;
/// The shortest header that holds a range.
pub(crate) const LEAST_BYTES: usize = MARKER.len() + VERSION.len() + 4 + TRAILER_BYTES;

/// Each digit holds five bits of a number, the lowest first. Those of the upper half say that
/// another digit follows.
const DIGITS: &str = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
const HEX_DIGITS: &str = "0123456789abcdef";

/// Every record in `start..end` that was written in `leader_epoch` is finished.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct AckedRange {
    pub start: i64,
    pub end: i64,
    pub leader_epoch: i32,
}

/// The commit that a header belongs to. With any other, its checksum is wrong.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Binding {
    pub topic_id: [u8; 16],
    pub partition: i32,
    pub offset: i64,
    pub leader_epoch: i32,
}

/// Splits a commit's metadata into its header, which may be missing, and the application's text.
pub(crate) fn split(metadata: &str) -> (&str, &str) {
    let end = metadata.bytes().position(|byte| byte == b';');
    let end = end.filter(|_| metadata.starts_with(MARKER)).map_or(0, |at| at + 1);
    metadata.split_at_checked(end).unwrap_or(("", metadata))
}

/// What must go before the application's text when there are no ranges, for [`split`] to find it.
pub(crate) fn header_without_ranges(text: &str) -> &'static str {
    if split(text).0.is_empty() { "" } else { EMPTY_HEADER }
}

pub(crate) fn has_ranges(header: &str) -> bool {
    header.len() > EMPTY_HEADER.len()
}

/// The ranges of a header, if it is whole, of our version, and was written for this commit.
pub(crate) fn verify<'a>(header: &'a str, binding: &Binding) -> Option<Ranges<'a>> {
    let rest = header.strip_prefix(MARKER)?.strip_prefix(VERSION)?;
    let (body, trailer) = rest.split_at_checked(rest.len().checked_sub(TRAILER_BYTES)?)?;
    if !trailer.bytes().eq(trailer_of(body, binding).flat_map(str::bytes)) {
        return None;
    }
    let mut ranges = Ranges::of(body);
    let starts_at_commit = ranges.end == binding.offset;
    ranges.by_ref().for_each(drop);
    (starts_at_commit && ranges.rest.is_empty()).then(|| Ranges::of(body))
}

/// Writes a header of at most `room` bytes into the empty `out`. It stays empty if no range fits.
pub(crate) fn write_header<T: Text>(
    out: &mut T,
    binding: &Binding,
    ranges: &mut dyn Iterator<Item = AckedRange>,
    room: usize,
) {
    let mut body = T::EMPTY;
    let room = room.min(T::CAPACITY).saturating_sub(MARKER.len() + VERSION.len() + TRAILER_BYTES);
    write_body(&mut body, binding.offset, ranges, room);
    if !body.is_empty() {
        [MARKER, VERSION, &body].into_iter().for_each(|part| out.append(part));
        trailer_of(&body, binding).for_each(|part| out.append(part));
    }
}

/// Writes as many of the ranges as fit in `room` bytes into the empty `out`. They must come in the
/// order of their starts. What lies before `offset`, or has no leader epoch, is left out.
pub(crate) fn write_body(
    out: &mut impl Text,
    offset: i64,
    ranges: &mut dyn Iterator<Item = AckedRange>,
    room: usize,
) {
    let mut ranges = ranges.filter(|range| range.leader_epoch >= 0).peekable();
    let (mut end, mut epoch) = (offset, -1);
    while let Some(mut range) = ranges.next() {
        while let Some(next) =
            ranges.next_if(|it| it.start <= range.end && it.leader_epoch == range.leader_epoch)
        {
            range.end = range.end.max(next.end);
        }
        let start = range.start.max(end);
        if start >= range.end {
            continue;
        }
        let has_new_epoch = range.leader_epoch != epoch;
        let numbers = [
            out.is_empty().then_some(offset.unsigned_abs()),
            Some(start.abs_diff(end) << 1 | u64::from(has_new_epoch)),
            has_new_epoch.then_some(range.leader_epoch.unsigned_abs().into()),
            Some(range.end.abs_diff(start)),
        ];
        let digits = numbers.into_iter().flatten().flat_map(digits_of);
        if out.len() + digits.clone().count() > room {
            return;
        }
        digits.for_each(|digit| out.append(digit));
        (end, epoch) = (range.end, range.leader_epoch);
    }
}

/// The ranges of a body, in ascending order. It ends before the first one that is malformed.
#[derive(Debug, Clone)]
pub(crate) struct Ranges<'a> {
    rest: &'a [u8],
    /// Those of the range before.
    end: i64,
    leader_epoch: Option<i32>,
}

impl<'a> Ranges<'a> {
    pub fn of(body: &'a str) -> Self {
        let mut rest = body.as_bytes();
        match take_number(&mut rest).and_then(|offset| offset.try_into().ok()) {
            Some(end) => Self { rest, end, leader_epoch: None },
            None => Self { rest: &[], end: -1, leader_epoch: None },
        }
    }
}

impl Iterator for Ranges<'_> {
    type Item = AckedRange;

    fn next(&mut self) -> Option<AckedRange> {
        let mut rest = self.rest;
        let gap = take_number(&mut rest)?;
        let leader_epoch = match gap & 1 {
            0 => self.leader_epoch?,
            _ => take_number(&mut rest)?.try_into().ok()?,
        };
        let start = self.end.checked_add_unsigned(gap >> 1)?;
        let end = start.checked_add_unsigned(take_number(&mut rest).filter(|&it| it > 0)?)?;
        *self = Self { rest, end, leader_epoch: Some(leader_epoch) };
        Some(AckedRange { start, end, leader_epoch })
    }
}

fn digits_of(number: u64) -> impl Iterator<Item = &'static str> + Clone {
    let rests = core::iter::successors(Some(number), |rest| Some(rest >> 5).filter(|&it| it > 0));
    rests.map(|rest| digit(DIGITS, rest & 31 | if rest > 31 { 32 } else { 0 }))
}

fn digit(alphabet: &'static str, value: u64) -> &'static str {
    alphabet.get(value as usize..=value as usize).unwrap_or_default()
}

fn take_number(text: &mut &[u8]) -> Option<u64> {
    let mut number = 0;
    for shift in (0..64).step_by(5) {
        let value = match *text.split_off_first()? {
            byte @ b'A'..=b'Z' => byte - b'A',
            byte @ b'a'..=b'z' => byte - b'a' + 26,
            byte @ b'0'..=b'9' => byte - b'0' + 52,
            b'-' => 62,
            b'_' => 63,
            _ => return None,
        };
        number |= u64::from(value & 31).checked_mul(1 << shift)?;
        if value < 32 {
            return Some(number);
        }
    }
    None
}

fn trailer_of(body: &str, binding: &Binding) -> impl Iterator<Item = &'static str> + use<> {
    let checksum = crc64(&[
        &binding.topic_id,
        &binding.partition.to_be_bytes(),
        &binding.leader_epoch.max(-1).to_be_bytes(),
        body.as_bytes(),
    ]);
    let hex = (0..16).rev().map(move |place| digit(HEX_DIGITS, checksum >> (4 * place) & 15));
    ["."].into_iter().chain(hex).chain([";"])
}

/// CRC-64/XZ. It goes bit by bit, since a table would cost firmware 2 KiB.
fn crc64(parts: &[&[u8]]) -> u64 {
    const POLYNOMIAL: u64 = 0xC96C_5795_D787_0F42;
    !parts.iter().copied().flatten().fold(!0, |crc, &byte| {
        (0..8).fold(crc ^ u64::from(byte), |crc, _| (crc >> 1) ^ ((crc & 1) * POLYNOMIAL))
    })
}
