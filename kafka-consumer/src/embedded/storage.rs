//! Where a client keeps its machine and buffers, for each of the consumer's kinds of storage.

use core::{borrow::BorrowMut, fmt};

use kafka_cluster::{
    embedded::{BorrowedBuffers, Memory},
    storage::{InlineText, Text},
};

use crate::{Consumer, Fixed};

/// The longest name that Kafka allows a topic, and so in practice a host.
const NAME_BYTES: usize = 249;

/// A [storage](crate::Storage) as a [`Client`](super::Client) holds it. On `Heap` the client owns its
/// machine and buffers. On [`Fixed`] it borrows them, so that neither is ever on the stack.
pub trait Storage: crate::Storage + Sized {
    /// Holds the name of a topic or host in an [`Error`](super::Error).
    type OwnedName: Text + fmt::Debug;

    /// The consumer's machine, or a reference to it.
    type Machine<'m>: BorrowMut<Consumer<Self>>;

    /// The network's buffers.
    type Buffers<'m>: Memory;
}

impl<const P: usize, const L: usize, const F: usize, const N: usize, const T: usize, G, O> Storage
    for Fixed<P, L, F, N, T, G, O>
where
    Self: crate::Storage,
{
    type OwnedName = InlineText<NAME_BYTES>;
    type Machine<'m> = &'m mut Consumer<Self>;
    type Buffers<'m> = BorrowedBuffers<'m, L, F>;
}

#[cfg(feature = "alloc")]
impl Storage for crate::Heap {
    type OwnedName = alloc::string::String;
    type Machine<'m> = Consumer<Self>;
    type Buffers<'m> = kafka_cluster::embedded::HeapBuffers;
}
