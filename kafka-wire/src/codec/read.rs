//! The leaf parsers.
//!
//! They have nom's signature but are written on slices and sequenced with `?`: without link-time
//! optimisation, which a library cannot choose, the stock ones cost three to five times as much.

pub(crate) use super::error::DecodeErrorKind;
use super::field::Field;

/// The rest of the input and a value, or a [`Fault`].
pub type Parsed<'a, T> = nom::IResult<&'a [u8], T, Fault>;

/// A parser's failure, kept small: the entry point turns it into a public error.
#[derive(Clone, Copy, Debug)]
pub struct Fault {
    pub(crate) kind: DecodeErrorKind,
    /// An address rather than an offset, so that parsers of sub-slices need not know their origin.
    address: usize,
    pub(crate) field: Option<&'static Field>,
}

impl Fault {
    /// A fault at the first byte of `input`.
    #[inline]
    pub(crate) fn at(input: &[u8], kind: DecodeErrorKind) -> nom::Err<Self> {
        nom::Err::Error(Self { kind, address: input.as_ptr().addr(), field: None })
    }

    /// Takes the fault out of nom's wrapper. `whole` is what the outermost parser was given.
    pub(crate) fn of(error: nom::Err<Self>, whole: &[u8]) -> Self {
        match error {
            nom::Err::Error(fault) | nom::Err::Failure(fault) => fault,
            nom::Err::Incomplete(_) => Self {
                kind: DecodeErrorKind::Truncated,
                address: whole.as_ptr_range().end.addr(),
                field: None,
            },
        }
    }

    /// The fault's offset in `whole`.
    pub(crate) fn position(&self, whole: &[u8]) -> usize {
        self.address.saturating_sub(whole.as_ptr().addr())
    }
}

/// The next `count` bytes.
#[inline(always)]
pub(crate) fn take(input: &[u8], count: usize) -> Parsed<'_, &[u8]> {
    match input.split_at_checked(count) {
        Some((taken, rest)) => Ok((rest, taken)),
        None => Err(Fault::at(input, DecodeErrorKind::Truncated)),
    }
}

/// The next `N` bytes.
#[inline(always)]
pub(crate) fn array<const N: usize>(input: &[u8]) -> Parsed<'_, [u8; N]> {
    match input.split_first_chunk() {
        Some((taken, rest)) => Ok((rest, *taken)),
        None => Err(Fault::at(input, DecodeErrorKind::Truncated)),
    }
}

macro_rules! big_endian {
    ($($number:ident)*) => {$(
        #[inline(always)]
        pub(crate) fn $number(input: &[u8]) -> Parsed<'_, $number> {
            let (rest, bytes) = array(input)?;
            Ok((rest, $number::from_be_bytes(bytes)))
        }
    )*};
}

big_endian!(i8 i16 i32 i64 u32);

/// An unsigned variable-length integer of up to 32 bits.
#[inline(always)]
pub(crate) fn uvarint(input: &[u8]) -> Parsed<'_, u32> {
    match input {
        [byte @ 0..0x80, rest @ ..] => Ok((rest, u32::from(*byte))),
        _ => {
            let (rest, value) = long_varint(input, u32::BITS)?;
            Ok((rest, value as u32))
        }
    }
}

/// A zigzag variable-length integer of up to 32 bits.
#[inline(always)]
pub(crate) fn varint(input: &[u8]) -> Parsed<'_, i32> {
    let (rest, zigzag) = uvarint(input)?;
    Ok((rest, (zigzag >> 1) as i32 ^ -((zigzag & 1) as i32)))
}

/// A zigzag variable-length integer of up to 64 bits.
#[inline(always)]
pub(crate) fn varlong(input: &[u8]) -> Parsed<'_, i64> {
    let (rest, zigzag) = match input {
        [byte @ 0..0x80, rest @ ..] => (rest, u64::from(*byte)),
        _ => long_varint(input, u64::BITS)?,
    };
    Ok((rest, (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)))
}

#[inline(always)]
fn long_varint(input: &[u8], bits: u32) -> Parsed<'_, u64> {
    // A value that comes back in registers keeps the callers' fast path out of memory.
    match scan_varint(input, bits) {
        (0, _) if input.len() < bits.div_ceil(7) as usize => {
            Err(Fault::at(input, DecodeErrorKind::Truncated))
        }
        (0, _) => Err(Fault::at(input, DecodeErrorKind::VarintTooLong)),
        (length, value) => Ok((take(input, length)?.0, value)),
    }
}

/// The length and value of the varint that starts `input`; length 0 if there is none.
#[cold]
fn scan_varint(input: &[u8], bits: u32) -> (usize, u64) {
    let mut value = 0;
    for (index, (&byte, shift)) in input.iter().zip((0..bits).step_by(7)).enumerate() {
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            let fits = u8::BITS - byte.leading_zeros() <= bits - shift;
            return (if fits { index + 1 } else { 0 }, value);
        }
    }
    (0, 0)
}
