//! A record that is to be written.

use super::{Header, Headers, Record};

/// A record to write. `H` is anything that can be iterated twice over its [`Header`]s.
#[derive(Debug, Clone, Copy)]
pub struct NewRecord<'a, H = [Header<'a>; 0]> {
    pub(super) offset: Option<i64>,
    pub(super) timestamp: i64,
    pub(super) key: Option<&'a [u8]>,
    pub(super) value: Option<&'a [u8]>,
    pub(super) headers: H,
}

impl NewRecord<'_> {
    /// A record with a null key, a null value and no headers, stamped in milliseconds since the
    /// Unix epoch.
    pub const fn new(timestamp: i64) -> Self {
        Self { offset: None, timestamp, key: None, value: None, headers: [] }
    }
}

impl<'a, H> NewRecord<'a, H> {
    /// Sets the key.
    #[must_use]
    pub const fn with_key(mut self, key: Option<&'a [u8]>) -> Self {
        self.key = key;
        self
    }

    /// Sets the value.
    #[must_use]
    pub const fn with_value(mut self, value: Option<&'a [u8]>) -> Self {
        self.value = value;
        self
    }

    /// Sets the offset, to leave a gap as compaction does. Brokers refuse gaps from a producer.
    #[must_use]
    pub const fn with_offset(mut self, offset: i64) -> Self {
        self.offset = Some(offset);
        self
    }

    /// Sets the headers: an array or slice of [`Header`]s, another record's, or an iterator.
    #[must_use]
    pub fn with_headers<I>(self, headers: I) -> NewRecord<'a, I> {
        let Self { offset, timestamp, key, value, .. } = self;
        NewRecord { offset, timestamp, key, value, headers }
    }
}

/// Copies all but the offset, so that the record can go into any batch.
impl<'a> From<Record<'a>> for NewRecord<'a, Headers<'a>> {
    fn from(record: Record<'a>) -> Self {
        let Record { timestamp, key, value, .. } = record;
        Self { offset: None, timestamp, key, value, headers: record.headers() }
    }
}
