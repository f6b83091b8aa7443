//! Where a [`Tracker`](crate::tracker::Tracker) keeps its tables: inline or on the heap.

use core::ops::{DerefMut, Range};

/// A choice of storage. It is implemented by [`Fixed`] and, with the `alloc` feature, `Heap`.
pub trait Storage: sealed::Tables + 'static {}

/// Tables of fixed size inside the machine itself. It needs no allocator.
///
/// | Parameter | Bounds |
/// |---|---|
/// | `TOPICS` | topics that are owned or paused |
/// | `PARTITIONS` | partitions owned at one time |
/// | `NAME_BYTES` | the length of a topic name |
/// | `PAUSES` | partitions that are paused or resumed one by one |
/// | `ACK_BLOCKS` | per partition, stretches of 64 offsets that hold an unfinished record |
/// | `METADATA_BYTES` | the length of a partition's commit metadata, [stored acks](crate::tracker::Config::with_commit_acks) included |
/// | `GIVEN_BACK` | per partition, records that were given back and are yet to come again; and unfinished ones that were given back more than once |
/// | `ACQUIRED` | in a share group, the records that are out and the ranges of others that are held or yet to be reported; at least 4 |
///
/// Every crate's `Fixed` takes the parameters that it has in the same order: `TOPICS`,
/// `PARTITIONS`, `LINKS`, and then the rest.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Fixed<
    const TOPICS: usize = 4,
    const PARTITIONS: usize = 8,
    const NAME_BYTES: usize = 64,
    const PAUSES: usize = 16,
    const ACK_BLOCKS: usize = 4,
    const METADATA_BYTES: usize = 16,
    const GIVEN_BACK: usize = 1,
    const ACQUIRED: usize = 32,
>;

impl<
    const T: usize,
    const P: usize,
    const N: usize,
    const W: usize,
    const A: usize,
    const M: usize,
    const G: usize,
    const R: usize,
> Storage for Fixed<T, P, N, W, A, M, G, R>
{
}

impl<
    const T: usize,
    const P: usize,
    const N: usize,
    const W: usize,
    const A: usize,
    const M: usize,
    const G: usize,
    const R: usize,
> sealed::Tables for Fixed<T, P, N, W, A, M, G, R>
{
    type Partitions<E: Sync> = heapless::Vec<E, P>;
    type Topics<E: Sync> = heapless::Vec<E, T>;
    type Pauses = heapless::Vec<(u32, i32), W>;
    type Bookmark = ();
    type Blocks<E: Sync> = heapless::Vec<E, A>;
    type Retries<E: Sync> = heapless::Vec<E, G>;
    type Acquired<E: Sync> = heapless::Vec<E, R>;
    type Name = heapless::String<N>;
    type Metadata = heapless::String<M>;
}

impl<E, const N: usize> List<E> for heapless::Vec<E, N> {
    const EMPTY: Self = Self::new();
    const CAPACITY: usize = N;

    #[inline]
    fn put(&mut self, index: usize, element: E) {
        let fits = self.insert(index, element).is_ok();
        debug_assert!(fits, "callers check for room first");
    }

    #[inline]
    fn take(&mut self, index: usize) {
        self.remove(index);
    }

    fn take_all(&mut self, indices: Range<usize>) {
        self.drain(indices);
    }

    fn keep(&mut self, wanted: impl FnMut(&E) -> bool) {
        self.retain(wanted);
    }
}

impl Bookmark for () {
    const START: Self = ();

    #[inline(always)]
    fn get(&self) -> usize {
        0
    }

    #[inline(always)]
    fn set(&mut self, _: usize) {}
}

impl Bookmark for usize {
    const START: Self = 0;

    fn get(&self) -> usize {
        *self
    }

    fn set(&mut self, index: usize) {
        *self = index;
    }
}

/// It is kept sorted.
impl<const N: usize> PartitionSet for heapless::Vec<(u32, i32), N> {
    const NONE: Self = Self::new();
    const LIMIT: usize = N;

    fn size(&self) -> usize {
        self.len()
    }

    fn has(&self, partition: (u32, i32)) -> bool {
        self.binary_search(&partition).is_ok()
    }

    fn toggle(&mut self, partition: (u32, i32)) {
        match self.binary_search(&partition) {
            Ok(at) => self.take(at),
            Err(at) => self.put(at, partition),
        }
    }

    fn remove_topic(&mut self, of_topic: Option<u32>, mut removed: impl FnMut(u32)) {
        self.retain(|&(topic, _)| {
            let goes = of_topic.is_none_or(|it| it == topic);
            if goes {
                removed(topic);
            }
            !goes
        });
    }
}

impl<const N: usize> Text for heapless::String<N> {
    const EMPTY: Self = Self::new();
    const CAPACITY: usize = N;

    fn set(&mut self, text: &str) {
        self.clear();
        self.append(text);
    }

    fn append(&mut self, text: &str) {
        let fits = self.push_str(text).is_ok();
        debug_assert!(fits, "callers check for room first");
    }
}

/// Tables that grow on the heap, up to the limits in the machine's configuration.
#[cfg(feature = "alloc")]
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Heap;

#[cfg(feature = "alloc")]
mod heap {
    use alloc::{borrow::ToOwned, collections::BTreeSet, string::String, vec::Vec};

    use super::{Heap, List, PartitionSet, Range, Storage, Text, sealed};

    impl Storage for Heap {}

    impl sealed::Tables for Heap {
        type Partitions<E: Sync> = Vec<E>;
        type Topics<E: Sync> = Vec<E>;
        type Pauses = BTreeSet<(u32, i32)>;
        type Bookmark = usize;
        type Blocks<E: Sync> = Vec<E>;
        type Retries<E: Sync> = Vec<E>;
        type Acquired<E: Sync> = Vec<E>;
        type Name = String;
        type Metadata = String;
    }

    impl<E> List<E> for Vec<E> {
        const EMPTY: Self = Self::new();
        const CAPACITY: usize = u32::MAX as usize;

        #[inline]
        fn put(&mut self, index: usize, element: E) {
            // Tables last as long as the machine, so doubling would waste up to half for good.
            if self.len() == self.capacity() {
                self.reserve_exact(self.len() / 4 + 4);
            }
            self.insert(index, element);
        }

        #[inline]
        fn take(&mut self, index: usize) {
            self.remove(index);
        }

        fn take_all(&mut self, indices: Range<usize>) {
            self.drain(indices);
        }

        fn keep(&mut self, wanted: impl FnMut(&E) -> bool) {
            self.retain(wanted);
        }
    }

    impl PartitionSet for BTreeSet<(u32, i32)> {
        const NONE: Self = Self::new();
        const LIMIT: usize = u32::MAX as usize;

        fn size(&self) -> usize {
            self.len()
        }

        fn has(&self, partition: (u32, i32)) -> bool {
            self.contains(&partition)
        }

        fn toggle(&mut self, partition: (u32, i32)) {
            if !self.insert(partition) {
                self.remove(&partition);
            }
        }

        fn remove_topic(&mut self, of_topic: Option<u32>, mut removed: impl FnMut(u32)) {
            let (first, last) = of_topic.map_or((0, u32::MAX), |topic| (topic, topic));
            let partitions = self.extract_if((first, i32::MIN)..=(last, i32::MAX), |_| true);
            partitions.for_each(|(topic, _)| removed(topic));
        }
    }

    impl Text for String {
        const EMPTY: Self = Self::new();
        /// The longest string that the protocol carries.
        const CAPACITY: usize = i16::MAX as usize;

        fn set(&mut self, text: &str) {
            text.clone_into(self);
        }

        fn append(&mut self, text: &str) {
            self.push_str(text);
        }
    }
}

pub(crate) use sealed::{Bookmark, List, PartitionSet, Text};

mod sealed {
    use super::{DerefMut, Range};

    pub trait Tables {
        type Partitions<E: Sync>: List<E> + Sync;
        type Topics<E: Sync>: List<E> + Sync;
        type Pauses: PartitionSet + Sync;
        type Bookmark: Bookmark + Sync;
        type Blocks<E: Sync>: List<E> + Sync;
        type Retries<E: Sync>: List<E> + Sync;
        type Acquired<E: Sync>: List<E> + Sync;
        type Name: Text;
        type Metadata: Text;
    }

    /// What both kinds of vector can do. Whoever adds an element has checked for room.
    pub trait List<E>: DerefMut<Target = [E]> {
        const EMPTY: Self;
        const CAPACITY: usize;

        fn put(&mut self, index: usize, element: E);
        fn take(&mut self, index: usize);
        fn take_all(&mut self, indices: Range<usize>);
        fn keep(&mut self, wanted: impl FnMut(&E) -> bool);

        #[inline]
        fn append(&mut self, element: E) {
            self.put(self.len(), element);
        }

        fn empty(&mut self) {
            self.keep(|_| false);
        }
    }

    /// Where to go on with a search. A fixed table is short, and is always searched from its start.
    pub trait Bookmark {
        const START: Self;

        fn get(&self) -> usize;
        fn set(&mut self, index: usize);
    }

    /// Partitions, each as its topic's row and its number. Whoever adds one has checked for room.
    pub trait PartitionSet {
        const NONE: Self;
        const LIMIT: usize;

        fn size(&self) -> usize;
        fn has(&self, partition: (u32, i32)) -> bool;
        /// Adds it, or removes it if it is there.
        fn toggle(&mut self, partition: (u32, i32));
        /// Removes those of one topic, or all, and names the topic of each.
        fn remove_topic(&mut self, of_topic: Option<u32>, removed: impl FnMut(u32));
    }

    /// What both kinds of string can do. Whoever adds text has checked its length.
    pub trait Text: DerefMut<Target = str> + Sync + Sized {
        const EMPTY: Self;
        const CAPACITY: usize;

        fn set(&mut self, text: &str);
        fn append(&mut self, text: &str);

        /// One text after the other, if they fit.
        fn joined(first: &str, second: &str) -> Option<Self> {
            (first.len() + second.len() <= Self::CAPACITY).then(|| {
                let mut text = Self::EMPTY;
                text.append(first);
                text.append(second);
                text
            })
        }
    }
}
