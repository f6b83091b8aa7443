//! Iterating over a list. An element is decoded when it is reached, from bytes that were checked.

use core::fmt;
use core::iter::FusedIterator;

use super::source::Source;
use super::{Element, Family, Member};

/// The elements of a [`List`](super::List), by value.
#[derive(Clone)]
pub struct Iter<'a, T, F: Family = <T as Member>::Family> {
    /// Wire bytes and slices shrink from the front; an iterator is indexed.
    source: Source<'a, T, F>,
    index: usize,
    len: usize,
}

impl<'a, T: Element<'a>> Iter<'a, T> {
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(super) fn new(source: Source<'a, T, T::Family>) -> Self {
        let len = match source {
            Source::Wire { len, .. } => len as usize,
            Source::Slice(elements) => elements.len(),
            Source::Iterator(iterator) => iterator.count(),
            Source::Function(_) => panic_on_function_list(),
        };
        Self { source, index: 0, len }
    }
}

impl<'a, T: Element<'a>> Iterator for Iter<'a, T> {
    type Item = T;

    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    fn next(&mut self) -> Option<T> {
        let index = self.index;
        if index == self.len {
            return None;
        }
        self.index += 1;
        match &mut self.source {
            Source::Wire { bytes, layout, .. } => {
                let (rest, element) = T::read(bytes, *layout).ok()?;
                *bytes = rest;
                Some(element)
            }
            Source::Slice(elements) => elements.get(index).copied(),
            Source::Iterator(iterator) => (*iterator).get(index).map(T::restore),
            Source::Function(_) => None,
        }
    }

    #[inline]
    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.len - self.index, Some(self.len - self.index))
    }
}

impl<'a, T: Element<'a>> ExactSizeIterator for Iter<'a, T> {}

impl<'a, T: Element<'a>> FusedIterator for Iter<'a, T> {}

impl<'a, T: Element<'a>> fmt::Debug for Iter<'a, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

/// An iterator cannot fail, and an empty one would pass for an empty list. No peer's bytes lead
/// here, only a mistake in the program, which its first run shows.
#[cold]
#[inline(never)]
#[expect(clippy::panic, reason = "the only alternative is a wrong result")]
fn panic_on_function_list() -> ! {
    panic!("use `for_each` on a list made with `from_fn`")
}
