//! Where a client keeps its machine and buffers, for each of the producer's kinds of storage.

use core::borrow::BorrowMut;

use kafka_cluster::{
    embedded::{BorrowedBuffers, Memory},
    storage::{InlineList, List},
};

use crate::{machine::Producer, storage::Fixed};

/// On fixed storage, so many calls can wait at a time.
pub(super) const FIXED_CALLS: usize = 4;

/// A [storage](crate::Storage) as a [`Client`](super::Client) holds it. On `Heap` the client owns its
/// machine and buffers. On [`Fixed`] it borrows them, so that neither is ever on the stack.
pub trait Storage: crate::Storage + Sized {
    /// The producer's machine, or a reference to it.
    type Machine<'m>: BorrowMut<Producer<Self>>;

    /// The network's buffers.
    type Buffers<'m>: Memory;

    /// The calls that wait.
    type Calls<E>: List<E>;
}

impl<
    const T: usize,
    const P: usize,
    const L: usize,
    const B: usize,
    const BYTES: usize,
    const N: usize,
    const TEXT: usize,
    const O: usize,
> Storage for Fixed<T, P, L, B, BYTES, N, TEXT, O>
{
    type Machine<'m> = &'m mut Producer<Self>;
    type Buffers<'m> = BorrowedBuffers<'m, L, 0>;
    type Calls<E> = InlineList<E, FIXED_CALLS>;
}

#[cfg(feature = "alloc")]
impl Storage for crate::storage::Heap {
    type Machine<'m> = Producer<Self>;
    type Buffers<'m> = kafka_cluster::embedded::HeapBuffers;
    type Calls<E> = alloc::vec::Vec<E>;
}
