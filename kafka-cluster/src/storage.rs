//! Where a [`Cluster`](crate::Cluster) keeps its tables: inline or on the heap. A client keeps its
//! own in the same [`List`]s and [`Text`]s.
//!
//! Whatever adds to a table checks for room first. If there is none, it returns [`Full`] and
//! changes nothing. Text is cut short only by the methods that have `clipped` in their name.

use core::{
    fmt,
    ops::{Deref, DerefMut},
};

/// A choice of storage. It is implemented by [`Fixed`] and, with the `alloc` feature, `Heap`.
pub trait Storage: sealed::Tables + 'static {}

/// Tables of fixed size inside the cluster itself. It needs no allocator.
///
/// | Parameter | Bounds |
/// |---|---|
/// | `LINKS` | connections: one for metadata, one to each coordinator, one to each broker |
/// | `NAME_BYTES` | the length of a host name, the client id and the cluster id |
/// | `TEXT_BYTES` | the length of the bootstrap list, and of the SASL user and secret together |
/// | `COORDINATORS` | groups and transactional ids whose coordinators are wanted |
/// | `KEY_BYTES` | the length of such an id |
///
/// Every crate's `Fixed` takes the parameters that it has in the same order: `TOPICS`,
/// `PARTITIONS`, `LINKS`, and then the rest.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Fixed<
    const LINKS: usize = 5,
    const NAME_BYTES: usize = 64,
    const TEXT_BYTES: usize = 128,
    const COORDINATORS: usize = 1,
    const KEY_BYTES: usize = 256,
>;

impl<const L: usize, const N: usize, const T: usize, const C: usize, const K: usize> Storage
    for Fixed<L, N, T, C, K>
{
}

impl<const L: usize, const N: usize, const T: usize, const C: usize, const K: usize> sealed::Tables
    for Fixed<L, N, T, C, K>
{
    type Links<E> = InlineList<E, L>;
    type Coordinators<E> = InlineList<E, C>;
    type NewTopicIds<E> = InlineList<E, 4>;
    type Name = InlineText<N>;
    type Text = InlineText<T>;
    type Key = InlineText<K>;
}

/// A [`List`] or a [`Text`] had no room, and was left as it was.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Full {
    /// How many elements or bytes it can hold.
    pub capacity: usize,
}

impl fmt::Display for Full {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a table's capacity of {} is used up", self.capacity)
    }
}

impl core::error::Error for Full {}

fn check_room(needed: usize, capacity: usize) -> Result<(), Full> {
    if needed <= capacity { Ok(()) } else { Err(Full { capacity }) }
}

/// What a fixed and a growable vector can both do.
pub trait List<E>: DerefMut<Target = [E]> {
    /// A list with nothing in it.
    const EMPTY: Self;
    /// The most that it can hold.
    const CAPACITY: usize;

    /// Adds an element at the end.
    fn append(&mut self, element: E) -> Result<(), Full>;

    /// Drops the elements from `length` on.
    fn shorten(&mut self, length: usize);

    /// Drops an element, and puts the last in its place.
    fn remove_unordered(&mut self, index: usize) {
        if let Some(last) = self.len().checked_sub(1).filter(|&last| index <= last) {
            self.swap(index, last);
            self.shorten(last);
        }
    }
}

/// What a fixed and a growable string can both do.
pub trait Text: Deref<Target = str> + Send + Sync + Sized {
    /// A text with nothing in it.
    const EMPTY: Self;
    /// The most bytes that it can hold.
    const CAPACITY: usize;

    /// Replaces the text with as much of `text` as fits.
    fn set_clipped(&mut self, text: &str);

    /// Adds text at the end.
    fn add(&mut self, text: &str) -> Result<(), Full>;

    /// Replaces the text.
    fn set(&mut self, text: &str) -> Result<(), Full> {
        check_room(text.len(), Self::CAPACITY)?;
        self.set_clipped(text);
        Ok(())
    }

    /// As much of `text` as fits.
    fn clipped(text: &str) -> Self {
        let mut clipped = Self::EMPTY;
        clipped.set_clipped(text);
        clipped
    }
}

/// A [`List`] of up to `N` elements that needs no allocator.
#[derive(Debug)]
pub struct InlineList<E, const N: usize>(heapless::Vec<E, N>);

impl<E, const N: usize> List<E> for InlineList<E, N> {
    const EMPTY: Self = Self(heapless::Vec::new());
    const CAPACITY: usize = N;

    fn append(&mut self, element: E) -> Result<(), Full> {
        self.0.push(element).map_err(|_| Full { capacity: N })
    }

    fn shorten(&mut self, length: usize) {
        self.0.truncate(length);
    }
}

impl<E, const N: usize> Deref for InlineList<E, N> {
    type Target = [E];

    fn deref(&self) -> &[E] {
        &self.0
    }
}

impl<E, const N: usize> DerefMut for InlineList<E, N> {
    fn deref_mut(&mut self) -> &mut [E] {
        &mut self.0
    }
}

/// A [`Text`] of up to `N` bytes that needs no allocator.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InlineText<const N: usize>(heapless::String<N>);

impl<const N: usize> Text for InlineText<N> {
    const EMPTY: Self = Self(heapless::String::new());
    const CAPACITY: usize = N;

    fn set_clipped(&mut self, text: &str) {
        self.0.clear();
        // What is left of the text fits.
        _ = self.add(&text[..text.floor_char_boundary(N)]);
    }

    fn add(&mut self, text: &str) -> Result<(), Full> {
        self.0.push_str(text).map_err(|_| Full { capacity: N })
    }
}

impl<const N: usize> Deref for InlineText<N> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// Tables that grow on the heap, up to the limits in the configuration.
#[cfg(feature = "alloc")]
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Heap;

#[cfg(feature = "alloc")]
mod heap {
    use alloc::{borrow::ToOwned, string::String, vec::Vec};

    use super::{Full, Heap, List, Storage, Text, check_room, sealed};

    impl Storage for Heap {}

    impl sealed::Tables for Heap {
        type Links<E> = Vec<E>;
        type Coordinators<E> = Vec<E>;
        type NewTopicIds<E> = Vec<E>;
        type Name = String;
        type Text = String;
        type Key = String;
    }

    impl<E> List<E> for Vec<E> {
        const EMPTY: Self = Self::new();
        const CAPACITY: usize = u32::MAX as usize;

        fn append(&mut self, element: E) -> Result<(), Full> {
            check_room(self.len().saturating_add(1), Self::CAPACITY)?;
            // Tables last as long as the machine, so doubling would waste up to half for good.
            if self.len() == self.capacity() {
                self.reserve_exact(self.len() / 4 + 4);
            }
            self.push(element);
            Ok(())
        }

        fn shorten(&mut self, length: usize) {
            self.truncate(length);
        }
    }

    impl Text for String {
        const EMPTY: Self = Self::new();
        /// The longest string that the protocol carries.
        const CAPACITY: usize = i16::MAX as usize;

        fn set_clipped(&mut self, text: &str) {
            text[..text.floor_char_boundary(Self::CAPACITY)].clone_into(self);
        }

        fn add(&mut self, text: &str) -> Result<(), Full> {
            check_room(self.len() + text.len(), Self::CAPACITY)?;
            self.push_str(text);
            Ok(())
        }
    }
}

mod sealed {
    use super::{List, Text};

    pub trait Tables {
        type Links<E>: List<E>;
        type Coordinators<E>: List<E>;
        type NewTopicIds<E>: List<E>;
        type Name: Text;
        type Text: Text;
        type Key: Text;
    }
}

#[cfg(test)]
mod tests {
    use super::{Full, InlineList, InlineText, List, Text};

    #[test]
    fn what_does_not_fit_is_refused_and_changes_nothing() {
        let mut list = InlineList::<u8, 1>::EMPTY;
        assert_eq!((list.append(1), list.append(2)), (Ok(()), Err(Full { capacity: 1 })));
        assert_eq!(*list, [1]);

        let mut text = InlineText::<3>::clipped("abé");
        assert_eq!(text.set("wxyz"), Err(Full { capacity: 3 }));
        assert_eq!(text.add("cd"), Err(Full { capacity: 3 }));
        assert_eq!(&*text, "ab");
    }
}
