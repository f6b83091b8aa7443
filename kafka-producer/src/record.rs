//! A record to send.

use core::{borrow::Borrow, fmt};

use kafka_wire::records::{Header, NewRecord};

/// A record to send. It borrows its parts, which the producer copies once, into their batch.
///
/// `H` is anything that can be iterated more than once over its [`Header`]s.
///
/// ```
/// use kafka_producer::{Header, Record};
///
/// let headers = [Header::new("source", Some(b"shop"))];
/// let record = Record::new("orders", r#"{"total":12}"#).with_key("order-7").with_headers(&headers);
/// let deletion = Record::tombstone("orders", "order-7");
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Record<'a, H = [Header<'a>; 0]> {
    pub(crate) topic: &'a str,
    pub(crate) partition: Option<i32>,
    pub(crate) timestamp: Option<i64>,
    pub(crate) key: Option<&'a [u8]>,
    pub(crate) value: Option<&'a [u8]>,
    headers: H,
}

impl<'a> Record<'a> {
    /// A record with a value and no key.
    #[inline]
    pub fn new(topic: &'a str, value: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self::nullable(topic, None, Some(value.as_ref()))
    }

    /// A record with a null value, which deletes its key from a compacted topic.
    #[inline]
    pub fn tombstone(topic: &'a str, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self::nullable(topic, Some(key.as_ref()), None)
    }

    /// A record whose key and value may each be null, as those of a consumed record may.
    #[inline]
    pub const fn nullable(topic: &'a str, key: Option<&'a [u8]>, value: Option<&'a [u8]>) -> Self {
        Self { topic, partition: None, timestamp: None, key, value, headers: [] }
    }
}

impl<'a, H> Record<'a, H> {
    /// Sets the key, which by default chooses the partition.
    #[inline]
    pub fn with_key(self, key: &'a (impl AsRef<[u8]> + ?Sized)) -> Self {
        Self { key: Some(key.as_ref()), ..self }
    }

    /// Sets the partition, whatever the key is.
    #[inline]
    pub fn with_partition(self, partition: i32) -> Self {
        Self { partition: Some(partition), ..self }
    }

    /// Sets the timestamp, in milliseconds since 1970, or -1 for none. The default is the time at
    /// which the record is accepted.
    #[inline]
    pub fn with_timestamp(self, millis: i64) -> Self {
        Self { timestamp: Some(millis), ..self }
    }

    /// Sets the headers: an array or a slice of [`Header`]s, another record's, or an iterator.
    #[inline]
    pub fn with_headers<I>(self, headers: I) -> Record<'a, I> {
        let Self { topic, partition, timestamp, key, value, .. } = self;
        Record { topic, partition, timestamp, key, value, headers }
    }
}

impl<'a, 'h, H: IntoIterator<Item: Borrow<Header<'h>>> + Clone> Record<'a, H> {
    #[inline]
    pub(crate) fn size_bound(&self) -> usize {
        size_bound(self.key, self.value, self.headers.clone())
    }

    #[inline]
    pub(crate) fn stamped(&self, timestamp: i64) -> NewRecord<'a, H> {
        let record = NewRecord::new(timestamp).with_key(self.key).with_value(self.value);
        record.with_headers(self.headers.clone())
    }
}

/// The most bytes that a record takes in a batch, in any place and format.
#[inline]
pub(crate) fn size_bound<'h>(
    key: Option<&[u8]>,
    value: Option<&[u8]>,
    headers: impl IntoIterator<Item: Borrow<Header<'h>>>,
) -> usize {
    /// Its attributes, and six varints at their longest.
    const RECORD_OVERHEAD: usize = 36;
    const HEADER_OVERHEAD: usize = 10;
    let len = |field: Option<&[u8]>| field.map_or(0, <[u8]>::len);
    let own = len(key).saturating_add(len(value)).saturating_add(RECORD_OVERHEAD);
    headers.into_iter().fold(own, |size, header| {
        let header = header.borrow();
        size.saturating_add(header.key().len() + HEADER_OVERHEAD)
            .saturating_add(len(header.value()))
    })
}

/// The key and the value are the users' data, so only their sizes are shown.
impl<H> fmt::Debug for Record<'_, H> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("topic", &self.topic)
            .field("partition", &self.partition)
            .field("timestamp", &self.timestamp)
            .field("key_len", &self.key.map(<[u8]>::len))
            .field("value_len", &self.value.map(<[u8]>::len))
            .finish_non_exhaustive()
    }
}
