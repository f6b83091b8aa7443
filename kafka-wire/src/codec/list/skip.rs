//! Checking a list's elements and finding their end, without making them.

use crate::codec::error::DecodeErrorKind;
use crate::codec::item::Item;
use crate::codec::layout::Layout;
use crate::codec::read::{self, Fault, Parsed};

/// Checks `count` elements and returns what follows them.
#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(super) fn skip_elements<'a, T: Item<'a>>(
    input: &'a [u8],
    count: usize,
    layout: Layout,
) -> Parsed<'a, ()> {
    match T::WIDTH {
        Some(width) => Ok((read::take(input, count.saturating_mul(width))?.0, ())),
        // This also bounds the work on elements that have no field in this version.
        None if count > input.len() => Err(Fault::at(input, DecodeErrorKind::Truncated)),
        None if count == 0 => Ok((input, ())),
        None => Ok((skip_each::<T>(input, count, layout)?, ())),
    }
}

fn skip_each<'a, T: Item<'a>>(
    mut input: &'a [u8],
    mut count: usize,
    layout: Layout,
) -> Result<&'a [u8], nom::Err<Fault>> {
    if layout.flexible && !cfg!(kafka_terse) {
        (input, count) = skip_while_plain::<T>(input, count, layout);
    }
    for _ in 0..count {
        (input, ()) = T::skip(input, layout)?;
    }
    Ok(input)
}

/// Passes the leading elements that are [plain](Item::skip_plain). Returns what follows them, and
/// how many are left.
///
/// Neighbours, such as a topic's partitions, mostly have one size, so each element is first checked
/// in a slice of the last one's size. The processor can then start on an element before it has read
/// the lengths in the one before, which more than halves the time.
fn skip_while_plain<'a, T: Item<'a>>(
    mut input: &'a [u8],
    mut count: usize,
    layout: Layout,
) -> (&'a [u8], usize) {
    while count > 0
        && let Some(rest) = T::skip_plain(input, layout)
    {
        let size = input.len() - rest.len();
        (input, count) = (rest, count - 1);
        while count > 0
            && let Some((element, rest)) = input.split_at_checked(size)
            && let Some([]) = T::skip_plain(element, layout)
        {
            (input, count) = (rest, count - 1);
        }
    }
    (input, count)
}
