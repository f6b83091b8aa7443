//! A record with its topic's name.

use core::ops::Deref;

/// A [record](crate::Record), to which it dereferences. It borrows the [`Reader`](super::Reader), so
/// commands meanwhile go to the [`Client`](super::Client).
#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    pub(super) topic: &'a str,
    pub(super) record: crate::Record<'a>,
}

impl<'a> Record<'a> {
    /// The topic.
    #[inline]
    pub const fn topic(&self) -> &'a str {
        self.topic
    }
}

impl<'a> Deref for Record<'a> {
    type Target = crate::Record<'a>;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &self.record
    }
}
