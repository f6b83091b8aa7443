//! The zigzag varints of magic 2 records, which no message uses.
//!
//! These run six times for each record, so they work on plain slices and inline the one- and
//! two-byte forms. Readers return `None` on any fault; the caller knows which record it is in.

/// Reads a varint of at most `BITS` bits without undoing the zigzag.
#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(super) fn unsigned<const BITS: u32>(bytes: &[u8]) -> Option<(u64, &[u8])> {
    match *bytes {
        [low @ ..0x80, ref rest @ ..] => Some((low.into(), rest)),
        [low, high @ ..0x80, ref rest @ ..] => {
            Some((u64::from(low & 0x7f) | u64::from(high) << 7, rest))
        }
        _ => {
            let (value, size) = long(bytes, BITS);
            bytes.get(size..).map(|rest| (value, rest))
        }
    }
}

/// The value and its size, or `usize::MAX` for the size: a pair comes back in registers.
#[cold]
fn long(bytes: &[u8], bits: u32) -> (u64, usize) {
    let mut value = 0;
    for (index, (&byte, shift)) in bytes.iter().zip((0..bits).step_by(7)).enumerate() {
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            // Like Java, drop what the last byte holds beyond the type's width.
            return (value & (u64::MAX >> (64 - bits)), index + 1);
        }
    }
    (0, usize::MAX)
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(super) fn signed<const BITS: u32>(bytes: &[u8]) -> Option<(i64, &[u8])> {
    let (raw, rest) = unsigned::<BITS>(bytes)?;
    Some(((raw >> 1) as i64 ^ -((raw & 1) as i64), rest))
}

/// Reads a length and that many bytes. A negative length is null.
#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(super) fn nullable(bytes: &[u8]) -> Option<(Option<&[u8]>, &[u8])> {
    let (raw, rest) = unsigned::<32>(bytes)?;
    if raw & 1 == 1 {
        return Some((None, rest));
    }
    let (field, rest) = rest.split_at_checked((raw >> 1) as usize)?;
    Some((Some(field), rest))
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(super) const fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(super) const fn size(raw: u64) -> usize {
    // The same branches as in `put`, where they are then known.
    match raw {
        ..0x80 => 1,
        0x80..0x4000 => 2,
        _ => raw.ilog2() as usize / 7 + 1,
    }
}

/// Writes `raw` and returns what follows it. The caller has made room for [`size`] bytes.
#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(super) fn put(out: &mut [u8], raw: u64) -> &mut [u8] {
    if raw < 0x80 {
        out[0] = raw as u8;
        return &mut out[1..];
    }
    if raw < 0x4000 {
        let (two, rest) = out.split_at_mut(2);
        two.copy_from_slice(&[raw as u8 | 0x80, (raw >> 7) as u8]);
        return rest;
    }
    put_long(out, raw)
}

#[cold]
fn put_long(out: &mut [u8], mut raw: u64) -> &mut [u8] {
    let mut at = 0;
    while raw >= 0x80 {
        out[at] = raw as u8 | 0x80;
        raw >>= 7;
        at += 1;
    }
    out[at] = raw as u8;
    &mut out[at + 1..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_width_round_trips_and_has_the_predicted_size() {
        let edges = (0..63).flat_map(|bit| [1 << bit, (1 << bit) - 1, -(1 << bit), !(1 << bit)]);
        for value in edges.chain([i64::MIN, i64::MAX]) {
            let mut buffer = [0; 10];
            let used = 10 - put(&mut buffer, zigzag(value)).len();
            assert_eq!(used, size(zigzag(value)));
            assert_eq!(signed::<64>(&buffer[..used]), Some((value, &[][..])));
            assert_eq!(signed::<64>(&buffer[..used - 1]), None);
        }
    }

    #[test]
    fn overlong_varints_are_refused() {
        assert_eq!(signed::<32>(&[0xff, 0xff, 0xff, 0xff, 0x0f]), Some((-1 << 31, &[][..])));
        assert_eq!(signed::<32>(&[0x80, 0x80, 0x80, 0x80, 0x80, 0]), None);
        assert_eq!(signed::<64>(&[0x80; 11]), None);
    }
}
