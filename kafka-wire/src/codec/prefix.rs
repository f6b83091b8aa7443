//! The length that comes before a string, bytes or a list, and that also marks a null.

use super::error::DecodeErrorKind;
use super::layout::Layout;
use super::read::{self, Fault, Parsed};

/// What a type starts with, which is also where it marks a null.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    /// Nothing. A nullable struct gets a presence byte.
    None,
    /// A length of 16 bits, or a varint.
    Short,
    /// A length of 32 bits, or a varint.
    Int,
}

impl Prefix {
    /// Reads a length, or `None` for null.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn read(self, input: &[u8], layout: Layout) -> Parsed<'_, Option<usize>> {
        if layout.flexible {
            let (rest, length) = read::uvarint(input)?;
            Ok((rest, (length as usize).checked_sub(1)))
        } else if self == Self::Short {
            let (rest, length) = read::i16(input)?;
            Ok((rest, usize::try_from(length).ok()))
        } else {
            let (rest, length) = read::i32(input)?;
            Ok((rest, usize::try_from(length).ok()))
        }
    }

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(crate) fn length(self, input: &[u8], layout: Layout) -> Parsed<'_, usize> {
        match self.read(input, layout)? {
            (rest, Some(length)) => Ok((rest, length)),
            (_, None) => Err(Fault::at(input, DecodeErrorKind::UnexpectedNull)),
        }
    }
}
