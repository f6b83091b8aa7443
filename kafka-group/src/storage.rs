//! Where a member keeps its tables: inline with fixed capacities, or on the heap.
//!
//! Whatever adds to a table checks for room first. If there is none, it returns [`Full`] and
//! changes nothing.

use core::fmt;
use core::ops::{Deref, DerefMut, Range};

/// The choice between [`Fixed`] and `Heap`. Both run the same code and fail the same way when full.
pub trait Storage: sealed::Tables {}

/// Tables of fixed size inside the member itself, with no allocator.
///
/// Each parameter is described by the [`Table`] of the same name. The defaults take about 5 KiB,
/// and lead a group of eight members. `SCRATCH` is taken from the stack, and only while assigning.
///
/// Every crate's `Fixed` takes the parameters that it has in the same order: `TOPICS`,
/// `PARTITIONS`, `LINKS`, and then the rest.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Fixed<
    const TOPICS: usize = 8,
    const PARTITIONS: usize = 16,
    const MEMBERS: usize = 8,
    const TEXT: usize = 256,
    const BLOBS: usize = 1024,
    const SCRATCH: usize = 768,
    const RACKS: usize = 32,
>;

/// Tables that grow on the heap, up to the limits set by
/// [`Config::with_limit`](crate::member::Config::with_limit).
#[cfg(feature = "alloc")]
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Heap;

/// One of a member's tables, each of which has a capacity.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub enum Table {
    /// Topics: those subscribed to, those still owned, and as leader those of every member.
    Topics,
    /// Partitions assigned to this member.
    Partitions,
    /// Members of a group that this member leads.
    Members,
    /// Bytes of topic names. As many again hold ids, other settings and opaque metadata.
    Text,
    /// Bytes of member ids and subscriptions received. As many again hold what is sent.
    Blobs,
    /// 32-bit words for the assignor to work in.
    Scratch,
    /// Partitions whose racks a leader knows; used only if some member of the group has a rack.
    /// Running out is only a warning, and the leader then assigns without regard to racks.
    Racks,
}

impl Table {
    pub(crate) const COUNT: usize = Self::Racks as usize + 1;
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Topics => "TOPICS",
            Self::Partitions => "PARTITIONS",
            Self::Members => "MEMBERS",
            Self::Text => "TEXT",
            Self::Blobs => "BLOBS",
            Self::Scratch => "SCRATCH",
            Self::Racks => "RACKS",
        })
    }
}

mod sealed {
    use core::ops::DerefMut;

    pub trait Tables {
        /// Tables can be long, and are worth working on in bulk, with scratch tables as long as they.
        const IS_HEAP: bool = false;
        /// What that work must remember, which takes no room in fixed tables.
        type HeapOnly<T: Copy>: Note<T>;
        type Topics<T: Copy>: Buffer<T>;
        type Partitions<T: Copy>: Buffer<T>;
        type Members<T: Copy>: Buffer<T>;
        type Text: Buffer<u8>;
        type Blobs: Buffer<u8>;
        type Scratch: Buffer<u32>;
        type Racks: Buffer<u64>;
    }

    /// An `Option`, or a stand-in for one that is always `None`.
    pub trait Note<T> {
        const NONE: Self;

        fn get(&self) -> Option<T>;
        fn set(&mut self, value: Option<T>);
    }

    pub trait Buffer<T>: DerefMut<Target = [T]> {
        const EMPTY: Self;
        const CAPACITY: usize;

        /// Returns false, and changes nothing, if there is no room.
        #[must_use]
        fn grow(&mut self, len: usize, fill: T) -> bool;
        fn shrink(&mut self, len: usize);
    }
}

use sealed::Buffer;
pub(crate) use sealed::Note;

impl<T> Note<T> for () {
    const NONE: Self = ();

    #[inline(always)]
    fn get(&self) -> Option<T> {
        None
    }

    #[inline(always)]
    fn set(&mut self, _: Option<T>) {}
}

impl<T: Copy> Note<T> for Option<T> {
    const NONE: Self = None;

    fn get(&self) -> Option<T> {
        *self
    }

    fn set(&mut self, value: Option<T>) {
        *self = value;
    }
}

impl<
    const TOPICS: usize,
    const PARTITIONS: usize,
    const MEMBERS: usize,
    const TEXT: usize,
    const BLOBS: usize,
    const SCRATCH: usize,
    const RACKS: usize,
> sealed::Tables for Fixed<TOPICS, PARTITIONS, MEMBERS, TEXT, BLOBS, SCRATCH, RACKS>
{
    type HeapOnly<T: Copy> = ();
    type Topics<T: Copy> = heapless::Vec<T, TOPICS>;
    type Partitions<T: Copy> = heapless::Vec<T, PARTITIONS>;
    type Members<T: Copy> = heapless::Vec<T, MEMBERS>;
    type Text = heapless::Vec<u8, TEXT>;
    type Blobs = heapless::Vec<u8, BLOBS>;
    type Scratch = heapless::Vec<u32, SCRATCH>;
    type Racks = heapless::Vec<u64, RACKS>;
}

impl<
    const TOPICS: usize,
    const PARTITIONS: usize,
    const MEMBERS: usize,
    const TEXT: usize,
    const BLOBS: usize,
    const SCRATCH: usize,
    const RACKS: usize,
> Storage for Fixed<TOPICS, PARTITIONS, MEMBERS, TEXT, BLOBS, SCRATCH, RACKS>
{
}

impl<T: Copy, const N: usize> Buffer<T> for heapless::Vec<T, N> {
    const EMPTY: Self = Self::new();
    const CAPACITY: usize = N;

    fn grow(&mut self, len: usize, fill: T) -> bool {
        self.resize(len, fill).is_ok()
    }

    fn shrink(&mut self, len: usize) {
        self.truncate(len);
    }
}

#[cfg(feature = "alloc")]
mod heap {
    use alloc::vec::Vec;

    use super::{Heap, Storage, sealed};

    impl sealed::Tables for Heap {
        const IS_HEAP: bool = true;
        type HeapOnly<T: Copy> = Option<T>;
        type Topics<T: Copy> = Vec<T>;
        type Partitions<T: Copy> = Vec<T>;
        type Members<T: Copy> = Vec<T>;
        type Text = Vec<u8>;
        type Blobs = Vec<u8>;
        type Scratch = Vec<u32>;
        type Racks = Vec<u64>;
    }

    impl Storage for Heap {}

    impl<T: Copy> sealed::Buffer<T> for Vec<T> {
        const EMPTY: Self = Self::new();
        // Tables refer to each other's rows by `u32`.
        const CAPACITY: usize = i32::MAX as usize;

        fn grow(&mut self, len: usize, fill: T) -> bool {
            let fits = self.try_reserve(len.saturating_sub(self.len())).is_ok();
            if fits {
                self.resize(len, fill);
            }
            fits
        }

        fn shrink(&mut self, len: usize) {
            self.truncate(len);
        }
    }
}

/// A table had no room. It was left as it was.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Full {
    pub(crate) table: Table,
    pub(crate) needed: usize,
    pub(crate) capacity: usize,
}

/// The run-time limit of each [`Table`].
pub(crate) type Limits = [usize; Table::COUNT];

/// A list that knows its limit and its name.
pub(crate) struct Rows<B> {
    rows: B,
    table: Table,
    limit: usize,
}

impl<T: Copy + Default, B: Buffer<T> + Deref<Target = [T]>> Rows<B> {
    pub(crate) const fn new(table: Table) -> Self {
        Self { rows: B::EMPTY, table, limit: 0 }
    }

    /// An empty list with the name and limit of another.
    pub(crate) fn like<Other>(other: &Rows<Other>) -> Self {
        Self { rows: B::EMPTY, table: other.table, limit: other.limit }
    }

    pub(crate) fn reset(&mut self, limits: &Limits) {
        self.clear();
        self.limit = self.limit_under(limits);
    }

    fn limit_under(&self, limits: &Limits) -> usize {
        limits[self.table as usize].min(B::CAPACITY)
    }

    /// Whether `needed` rows would fit after a [`reset`](Self::reset) to `limits`.
    pub(crate) fn check(&self, limits: &Limits, needed: usize) -> Result<(), Full> {
        let limit = self.limit_under(limits);
        if needed <= limit { Ok(()) } else { Err(Full { capacity: limit, ..self.full(needed) }) }
    }

    pub(crate) fn limit(&self) -> usize {
        self.limit
    }

    pub(crate) fn full(&self, needed: usize) -> Full {
        Full { table: self.table, needed, capacity: self.limit }
    }

    pub(crate) fn clear(&mut self) {
        self.truncate(0);
    }

    pub(crate) fn truncate(&mut self, len: usize) {
        self.rows.shrink(len);
    }

    /// Adds `count` default rows at the end, and returns them.
    pub(crate) fn extend(&mut self, count: usize) -> Result<&mut [T], Full> {
        let start = self.len();
        let needed = start.saturating_add(count);
        if needed > self.limit || !self.rows.grow(needed, T::default()) {
            return Err(self.full(needed));
        }
        Ok(&mut self[start..])
    }

    pub(crate) fn push(&mut self, row: T) -> Result<(), Full> {
        self.append(&[row]).map(drop)
    }

    /// Returns where the rows went.
    pub(crate) fn append(&mut self, rows: &[T]) -> Result<Range<usize>, Full> {
        self.extend(rows.len())?.copy_from_slice(rows);
        Ok(self.len() - rows.len()..self.len())
    }

    /// Makes `range` `len` rows long by moving what follows it, and returns those rows.
    pub(crate) fn resize_range(
        &mut self,
        range: Range<usize>,
        len: usize,
    ) -> Result<&mut [T], Full> {
        let old_len = self.len();
        self.extend(len.saturating_sub(range.len()))?;
        self.copy_within(range.end..old_len, range.start + len);
        self.truncate(old_len - range.len() + len);
        Ok(&mut self[range.start..range.start + len])
    }

    pub(crate) fn remove(&mut self, range: Range<usize>) {
        self.copy_within(range.end.., range.start);
        self.truncate(self.len() - range.len());
    }

    pub(crate) fn retain(&mut self, mut keep: impl FnMut(&mut T) -> bool) {
        let mut kept = 0;
        for index in 0..self.len() {
            if keep(&mut self[index]) {
                self[kept] = self[index];
                kept += 1;
            }
        }
        self.truncate(kept);
    }
}

impl<B: Deref> Deref for Rows<B> {
    type Target = B::Target;

    fn deref(&self) -> &B::Target {
        &self.rows
    }
}

impl<B: DerefMut> DerefMut for Rows<B> {
    fn deref_mut(&mut self) -> &mut B::Target {
        &mut self.rows
    }
}
