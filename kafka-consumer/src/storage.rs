//! Where a [`Consumer`](crate::Consumer) keeps its tables: inline or on the heap.

use core::{marker::PhantomData, ops::DerefMut};

/// A choice of storage. It is implemented by [`Fixed`] and, with the `alloc` feature, `Heap`.
pub trait Storage: sealed::Tables + 'static {}

/// Tables of fixed size inside the machine itself. It needs no allocator.
///
/// | Parameter | Bounds |
/// |---|---|
/// | `PARTITIONS` | partitions owned at one time |
/// | `LINKS` | connections: one for metadata, one to the coordinator, one to each broker read from |
/// | `FRAMES` | fetches that are in flight or held by the host |
/// | `NAME_BYTES` | the length of a host name, the client id and the rack |
/// | `TEXT_BYTES` | the length of the bootstrap list, and of the SASL user and secret together |
/// | `Group` | the member's tables |
/// | `Offsets` | the offset tracker's tables |
///
/// By default the last two hold eight topics.
#[derive(Debug, Clone, Copy)]
pub struct Fixed<
    const PARTITIONS: usize = 8,
    const LINKS: usize = 5,
    const FRAMES: usize = 1,
    const NAME_BYTES: usize = 64,
    const TEXT_BYTES: usize = 128,
    Group = kafka_group::Fixed<8, PARTITIONS>,
    Offsets = kafka_offsets::Fixed<PARTITIONS, 8>,
>(PhantomData<(Group, Offsets)>);

impl<const P: usize, const L: usize, const F: usize, const N: usize, const T: usize, G, O> Storage
    for Fixed<P, L, F, N, T, G, O>
where
    G: kafka_group::Storage + 'static,
    O: kafka_offsets::Storage,
{
}

impl<const P: usize, const L: usize, const F: usize, const N: usize, const T: usize, G, O>
    sealed::Tables for Fixed<P, L, F, N, T, G, O>
where
    G: kafka_group::Storage,
    O: kafka_offsets::Storage,
{
    type Group = G;
    type Offsets = O;
    type Partitions<E: Sync> = heapless::Vec<E, P>;
    type Links<E: Sync> = heapless::Vec<E, L>;
    type Frames<E: Sync> = heapless::Vec<E, F>;
    type Spans<E: Sync> = heapless::Vec<E, 4>;
    type Reports<E: Sync> = heapless::Vec<E, 8>;
    type Name = heapless::String<N>;
    type Text = heapless::String<T>;
}

impl<E: Sync, const N: usize> List<E> for heapless::Vec<E, N> {
    const EMPTY: Self = Self::new();
    const CAPACITY: usize = N;

    fn append(&mut self, element: E) -> bool {
        self.push(element).is_ok()
    }

    fn shorten(&mut self, length: usize) {
        self.truncate(length);
    }
}

impl<const N: usize> Text for heapless::String<N> {
    const EMPTY: Self = Self::new();
    const CAPACITY: usize = N;

    fn set(&mut self, text: &str) -> bool {
        self.clear();
        self.push_str(&text[..text.floor_char_boundary(N)]).is_ok() && text.len() <= N
    }

    fn add(&mut self, text: &str) {
        _ = self.push_str(text);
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

    use super::{Heap, List, Storage, Text, sealed};

    impl Storage for Heap {}

    impl sealed::Tables for Heap {
        type Group = kafka_group::Heap;
        type Offsets = kafka_offsets::Heap;
        type Partitions<E: Sync> = Vec<E>;
        type Links<E: Sync> = Vec<E>;
        type Frames<E: Sync> = Vec<E>;
        type Spans<E: Sync> = Vec<E>;
        type Reports<E: Sync> = Vec<E>;
        type Name = String;
        type Text = String;
    }

    impl<E: Sync> List<E> for Vec<E> {
        const EMPTY: Self = Self::new();
        const CAPACITY: usize = u32::MAX as usize;

        fn append(&mut self, element: E) -> bool {
            // Tables last as long as the machine, so doubling would waste up to half for good.
            if self.len() == self.capacity() {
                self.reserve_exact(self.len() / 4 + 4);
            }
            self.push(element);
            true
        }

        fn shorten(&mut self, length: usize) {
            self.truncate(length);
        }
    }

    impl Text for String {
        const EMPTY: Self = Self::new();
        /// The longest string that the protocol carries.
        const CAPACITY: usize = i16::MAX as usize;

        fn set(&mut self, text: &str) -> bool {
            text[..text.floor_char_boundary(Self::CAPACITY)].clone_into(self);
            text.len() <= Self::CAPACITY
        }

        fn add(&mut self, text: &str) {
            self.push_str(text);
        }
    }
}

pub(crate) use sealed::{List, Text};

mod sealed {
    use super::DerefMut;

    pub trait Tables {
        type Group: kafka_group::Storage;
        type Offsets: kafka_offsets::Storage;
        type Partitions<E: Sync>: List<E>;
        type Links<E: Sync>: List<E>;
        type Frames<E: Sync>: List<E>;
        type Spans<E: Sync>: List<E>;
        type Reports<E: Sync>: List<E>;
        type Name: Text;
        type Text: Text;
    }

    /// What both kinds of vector can do.
    pub trait List<E>: DerefMut<Target = [E]> + Sync {
        const EMPTY: Self;
        const CAPACITY: usize;

        /// Says whether there was room.
        fn append(&mut self, element: E) -> bool;
        fn shorten(&mut self, length: usize);
    }

    /// What both kinds of string can do.
    pub trait Text: DerefMut<Target = str> + Sync + Sized {
        const EMPTY: Self;
        const CAPACITY: usize;

        /// Keeps as much as fits, and says whether that was all.
        fn set(&mut self, text: &str) -> bool;

        /// Appends text for which there is room.
        fn add(&mut self, text: &str);

        fn clipped(text: &str) -> Self {
            let mut clipped = Self::EMPTY;
            clipped.set(text);
            clipped
        }
    }
}
