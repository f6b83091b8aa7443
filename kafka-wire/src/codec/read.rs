//! The leaf parsers.
//!
//! They have nom's signature but are written on slices and sequenced with `?`: without link-time
//! optimisation, which a library cannot choose, the stock ones cost three to five times as much.

use super::error::{DecodeError, DecodeErrorKind};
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

/// The public error for the failure of a parser that was given `whole`.
#[cold]
pub(crate) fn decode_error(
    error: nom::Err<Fault>,
    whole: &[u8],
    message: &'static str,
    version: i16,
) -> DecodeError {
    let fault = Fault::of(error, whole);
    DecodeError::new(fault.kind, message, version).at(fault.field, fault.position(whole))
}

/// The next `count` bytes.
#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(crate) fn take(input: &[u8], count: usize) -> Parsed<'_, &[u8]> {
    match input.split_at_checked(count) {
        Some((taken, rest)) => Ok((rest, taken)),
        None => Err(Fault::at(input, DecodeErrorKind::Truncated)),
    }
}

/// The next `N` bytes.
#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(crate) fn array<const N: usize>(input: &[u8]) -> Parsed<'_, [u8; N]> {
    match input.split_first_chunk() {
        Some((taken, rest)) => Ok((rest, *taken)),
        None => Err(Fault::at(input, DecodeErrorKind::Truncated)),
    }
}

macro_rules! big_endian {
    ($($number:ident)*) => {$(
        #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
        pub(crate) fn $number(input: &[u8]) -> Parsed<'_, $number> {
            let (rest, bytes) = array(input)?;
            Ok((rest, $number::from_be_bytes(bytes)))
        }
    )*};
}

big_endian!(i8 i16 i32);

/// An unsigned variable-length integer.
#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(crate) fn uvarint(input: &[u8]) -> Parsed<'_, u32> {
    if let [byte @ 0..0x80, rest @ ..] = input {
        return Ok((rest, u32::from(*byte)));
    }
    // A value that comes back in registers keeps the path above out of memory.
    match long_uvarint(input) {
        (0, _) if input.len() < MAX_VARINT => Err(Fault::at(input, DecodeErrorKind::Truncated)),
        (0, _) => Err(Fault::at(input, DecodeErrorKind::VarintTooLong)),
        (length, value) => Ok((take(input, length)?.0, value)),
    }
}

const MAX_VARINT: usize = 5;

/// The length and value of the varint that starts `input`; length 0 if there is none.
#[cold]
fn long_uvarint(input: &[u8]) -> (usize, u32) {
    let mut value = 0_u64;
    for (index, &byte) in input.iter().take(MAX_VARINT).enumerate() {
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            return u32::try_from(value).map_or((0, 0), |value| (index + 1, value));
        }
    }
    (0, 0)
}
