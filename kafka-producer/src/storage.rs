//! Where a [`Producer`](crate::Producer) keeps its tables and batches: inline or on the heap.

use kafka_cluster::storage::{InlineList, InlineText};
pub(crate) use kafka_cluster::storage::{List, Text};

pub(crate) use self::sealed::{Buffer, Tables};

/// A choice of storage. It is implemented by [`Fixed`] and, with the `alloc` feature, `Heap`.
pub trait Storage: sealed::Tables + 'static {}

/// Tables and batches of fixed size inside the machine itself. It needs no allocator.
///
/// | Parameter | Bounds |
/// |---|---|
/// | `TOPICS` | topics that have unreported records; an idle one makes way for a new one, but not within a [transaction](crate::transaction)'s epoch |
/// | `PARTITIONS` | the partitions of one topic |
/// | `LINKS` | connections: one for metadata, one to each broker that is written to at a time, and two more for transactions |
/// | `BATCHES` | batches that are being filled, are in flight, or have yet to be reported |
/// | `BATCH_BYTES` | a batch, and so a record; three more such buffers serve to split and compress |
/// | `NAME_BYTES` | the length of a topic's name, a host name, and every id but a member's |
/// | `TEXT_BYTES` | the length of the bootstrap list, of the SASL user and secret together, and of a member id |
/// | `OFFSETS` | the partitions in one call of `send_offsets`; with 0, transactions need only one more connection |
///
/// Every crate's `Fixed` takes the parameters that it has in the same order: `TOPICS`,
/// `PARTITIONS`, `LINKS`, and then the rest.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Fixed<
    const TOPICS: usize = 2,
    const PARTITIONS: usize = 8,
    const LINKS: usize = 4,
    const BATCHES: usize = 4,
    const BATCH_BYTES: usize = 1024,
    const NAME_BYTES: usize = 64,
    const TEXT_BYTES: usize = 128,
    const OFFSETS: usize = 4,
>;

macro_rules! for_fixed {
    ($trait:path { $($items:tt)* }) => {
        impl<
            const T: usize,
            const P: usize,
            const L: usize,
            const B: usize,
            const BYTES: usize,
            const N: usize,
            const TEXT: usize,
            const O: usize,
        > $trait for Fixed<T, P, L, B, BYTES, N, TEXT, O> { $($items)* }
    };
}

for_fixed!(Storage {});

for_fixed!(sealed::Tables {
    const LINKS: usize = L;
    type Cluster = kafka_cluster::Fixed<L, N, TEXT, 2, N>;
    type Topics<E: Sync> = InlineList<E, T>;
    type Partitions<E: Sync> = InlineList<E, P>;
    type Batches<E: Sync> = InlineList<E, B>;
    type Offsets<E: Sync> = InlineList<E, O>;
    type Name = InlineText<N>;
    type MemberId = InlineText<TEXT>;
    type Buffer = InlineBuffer<BYTES, 1>;
    // Twice a batch holds any codec's worst case.
    type Staging = InlineBuffer<BYTES, 2>;
});

#[derive(Debug)]
pub struct InlineBuffer<const BYTES: usize, const TIMES: usize>([[u8; BYTES]; TIMES]);

impl<const BYTES: usize, const TIMES: usize> Buffer for InlineBuffer<BYTES, TIMES> {
    const EMPTY: Self = {
        assert!(BYTES >= 256, "BATCH_BYTES must be at least 256");
        Self([[0; BYTES]; TIMES])
    };
    const FIXED_LEN: Option<usize> = Some(BYTES * TIMES);

    #[inline]
    fn bytes(&self) -> &[u8] {
        self.0.as_flattened()
    }

    #[inline]
    fn bytes_mut(&mut self) -> &mut [u8] {
        self.0.as_flattened_mut()
    }
}

/// Tables and batches that grow on the heap, up to `buffer.memory`.
#[cfg(feature = "alloc")]
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Heap;

#[cfg(feature = "alloc")]
mod heap {
    use alloc::{string::String, vec::Vec};

    use super::{Buffer, Heap, Storage, sealed};

    impl Storage for Heap {}

    impl sealed::Tables for Heap {
        const LINKS: usize = usize::MAX;
        type Cluster = kafka_cluster::Heap;
        type Topics<E: Sync> = Vec<E>;
        type Partitions<E: Sync> = Vec<E>;
        type Batches<E: Sync> = Vec<E>;
        type Offsets<E: Sync> = Vec<E>;
        type Name = String;
        type MemberId = String;
        type Buffer = HeapBuffer;
        type Staging = HeapBuffer;
    }

    /// Bytes that a socket may still be writing are never changed: they are copied first.
    #[derive(Debug)]
    pub enum HeapBuffer {
        Own(Vec<u8>),
        #[cfg(feature = "bytes")]
        Shared(bytes::Bytes),
    }

    impl HeapBuffer {
        #[inline]
        fn own(&mut self) -> &mut Vec<u8> {
            loop {
                match self {
                    Self::Own(bytes) => return bytes,
                    // This copies only if another holder is left.
                    #[cfg(feature = "bytes")]
                    Self::Shared(bytes) => *self = Self::Own(core::mem::take(bytes).into()),
                }
            }
        }
    }

    impl Buffer for HeapBuffer {
        const EMPTY: Self = Self::Own(Vec::new());
        const FIXED_LEN: Option<usize> = None;

        #[inline]
        fn bytes(&self) -> &[u8] {
            match self {
                Self::Own(bytes) => bytes,
                #[cfg(feature = "bytes")]
                Self::Shared(bytes) => bytes,
            }
        }

        #[inline]
        fn bytes_mut(&mut self) -> &mut [u8] {
            self.own()
        }

        fn resize(&mut self, len: usize) {
            let bytes = self.own();
            bytes.reserve_exact(len.saturating_sub(bytes.len()));
            bytes.resize(len, 0);
            bytes.shrink_to_fit();
        }

        #[cfg(feature = "bytes")]
        fn share(&mut self) -> Option<bytes::Bytes> {
            let shared = bytes::Bytes::from(core::mem::take(self.own()));
            *self = Self::Shared(shared.clone());
            Some(shared)
        }
    }
}

mod sealed {
    use super::{List, Text};

    pub trait Tables {
        const LINKS: usize;
        type Cluster: kafka_cluster::Storage;
        type Topics<E: Sync>: List<E> + Sync;
        type Partitions<E: Sync>: List<E> + Sync;
        type Batches<E: Sync>: List<E> + Sync;
        type Offsets<E: Sync>: List<E> + Sync;
        type Name: Text;
        type MemberId: Text;
        type Buffer: Buffer;
        type Staging: Buffer;
    }

    /// All its bytes can be written to.
    pub trait Buffer: Sync {
        const EMPTY: Self;
        /// Its length, unless it can grow.
        const FIXED_LEN: Option<usize>;

        fn bytes(&self) -> &[u8];

        fn bytes_mut(&mut self) -> &mut [u8];

        fn resize(&mut self, _len: usize) {}

        /// The same bytes at the same address, for the host to keep while it writes them.
        #[cfg(feature = "bytes")]
        fn share(&mut self) -> Option<bytes::Bytes> {
            None
        }
    }
}
