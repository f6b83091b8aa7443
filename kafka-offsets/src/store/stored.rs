//! One offset as the store keeps it, both in a request that waits and in the table.

use alloc::boxed::Box;

use crate::log::Offset;

/// An owned [`Offset`].
#[derive(Clone, Debug)]
pub(super) struct Stored {
    pub fixed: Offset<'static>,
    pub metadata: Box<str>,
    /// Rises in log order. A transaction's value never replaces one that was written after it.
    pub sequence: u64,
}

impl Stored {
    pub fn new(offset: Offset<'_>) -> Self {
        Self { fixed: offset.with_metadata(""), metadata: offset.metadata().into(), sequence: 0 }
    }

    pub fn offset(&self) -> Offset<'_> {
        self.fixed.with_metadata(&self.metadata)
    }
}
