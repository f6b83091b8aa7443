//! Where a [`Consumer`](crate::Consumer) keeps its tables: inline or on the heap.
//!
//! The lists and texts are `kafka-cluster`'s. Whatever adds to one checks for room first. If there is
//! none, it returns an error and changes nothing.

use core::marker::PhantomData;

use kafka_cluster::storage::{InlineList, InlineText};
pub(crate) use kafka_cluster::storage::{List, Text};

/// A choice of storage. It is implemented by [`Fixed`] and, with the `alloc` feature, `Heap`.
pub trait Storage: sealed::Tables + 'static {}

/// Tables of fixed size inside the machine itself. It needs no allocator.
///
/// | Parameter | Bounds |
/// |---|---|
/// | `PARTITIONS` | partitions owned at one time |
/// | `LINKS` | connections: one for metadata, one to the coordinator, one to each broker read from |
/// | `FRAMES` | fetches that are in flight or held by the host |
/// | `NAME_BYTES` | the length of a host name, the client id, the cluster id and the rack |
/// | `TEXT_BYTES` | the length of the bootstrap list, and of the SASL user and secret together |
/// | `Group` | the member's tables |
/// | `Offsets` | the offset tracker's tables |
///
/// By default the last two hold eight topics.
///
/// Every crate's `Fixed` takes the parameters that it has in the same order: `TOPICS`,
/// `PARTITIONS`, `LINKS`, and then the rest.
#[derive(Debug, Clone, Copy)]
pub struct Fixed<
    const PARTITIONS: usize = 8,
    const LINKS: usize = 5,
    const FRAMES: usize = 1,
    const NAME_BYTES: usize = 64,
    const TEXT_BYTES: usize = 128,
    Group = kafka_group::Fixed<8, PARTITIONS>,
    Offsets = kafka_offsets::Fixed<8, PARTITIONS>,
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
    type Cluster = kafka_cluster::Fixed<L, N, T>;
    type Partitions<E: Sync> = InlineList<E, P>;
    type Links<E: Sync> = InlineList<E, L>;
    type Frames<E: Sync> = InlineList<E, F>;
    type Spans<E: Sync> = InlineList<E, 4>;
    type Reports<E: Sync> = InlineList<E, 8>;
    type Name = InlineText<N>;
    type Text = InlineText<T>;
}

/// Tables that grow on the heap, up to the limits in the configuration.
#[cfg(feature = "alloc")]
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Heap;

#[cfg(feature = "alloc")]
mod heap {
    use alloc::{string::String, vec::Vec};

    use super::{Heap, Storage, sealed};

    impl Storage for Heap {}

    impl sealed::Tables for Heap {
        type Group = kafka_group::Heap;
        type Offsets = kafka_offsets::Heap;
        type Cluster = kafka_cluster::Heap;
        type Partitions<E: Sync> = Vec<E>;
        type Links<E: Sync> = Vec<E>;
        type Frames<E: Sync> = Vec<E>;
        type Spans<E: Sync> = Vec<E>;
        type Reports<E: Sync> = Vec<E>;
        type Name = String;
        type Text = String;
    }
}

mod sealed {
    use super::{List, Text};

    pub trait Tables {
        type Group: kafka_group::Storage;
        type Offsets: kafka_offsets::Storage;
        type Cluster: kafka_cluster::Storage;
        type Partitions<E: Sync>: List<E> + Sync;
        type Links<E: Sync>: List<E> + Sync;
        type Frames<E: Sync>: List<E> + Sync;
        type Spans<E: Sync>: List<E> + Sync;
        type Reports<E: Sync>: List<E> + Sync;
        type Name: Text;
        type Text: Text;
    }
}
