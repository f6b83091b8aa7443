//! One record and its headers.

use core::{fmt, iter::FusedIterator};

use super::varint;

/// One record, borrowed from its batch or from the buffer that the batch was decompressed into.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub(super) offset: i64,
    pub(super) timestamp: i64,
    pub(super) key: Option<&'a [u8]>,
    pub(super) value: Option<&'a [u8]>,
    /// The count and the headers, already validated. Empty before magic 2.
    pub(super) headers: &'a [u8],
}

impl<'a> Record<'a> {
    /// Splits off a magic 2 record, with deltas for its offset and timestamp.
    #[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
    pub(super) fn split(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let (body, after) = varint::nullable(bytes)?;
        let (_attributes, body) = body?.split_first()?;
        let (timestamp, body) = varint::signed::<64>(body)?;
        let (offset, body) = varint::signed::<32>(body)?;
        let (key, body) = varint::nullable(body)?;
        let (value, headers) = varint::nullable(body)?;
        let valid = matches!(headers, [0]) || Headers::validate(headers).is_some();
        valid.then_some((Self { offset, timestamp, key, value, headers }, after))
    }

    /// Its offset in the partition.
    pub const fn offset(&self) -> i64 {
        self.offset
    }

    /// Milliseconds since the Unix epoch, or -1 if it has no timestamp.
    pub const fn timestamp(&self) -> i64 {
        self.timestamp
    }

    /// The key. Null and empty differ.
    pub const fn key(&self) -> Option<&'a [u8]> {
        self.key
    }

    /// The value. Null, a tombstone, and empty differ.
    pub const fn value(&self) -> Option<&'a [u8]> {
        self.value
    }

    /// The headers in the order written. A key may repeat.
    #[inline]
    pub fn headers(&self) -> Headers<'a> {
        // One byte can only be a count of zero.
        if self.headers.len() <= 1 {
            return Headers::default();
        }
        Headers::new(self.headers).unwrap_or_default()
    }
}

impl PartialEq for Record<'_> {
    fn eq(&self, other: &Self) -> bool {
        (self.offset, self.timestamp, self.key, self.value)
            == (other.offset, other.timestamp, other.key, other.value)
            && self.headers().eq(other.headers())
    }
}

impl Eq for Record<'_> {}

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("offset", &self.offset)
            .field("timestamp", &self.timestamp)
            .field("key", &self.key.map(Escaped))
            .field("value", &self.value.map(Escaped))
            .field("headers", &self.headers())
            .finish()
    }
}

/// One header of a record.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Header<'a> {
    key: &'a [u8],
    value: Option<&'a [u8]>,
}

impl<'a> Header<'a> {
    /// A header to write.
    pub const fn new(key: &'a str, value: Option<&'a [u8]>) -> Self {
        Self { key: key.as_bytes(), value }
    }

    /// The key. It should be UTF-8, but brokers store whatever a producer sends.
    pub const fn key(&self) -> &'a [u8] {
        self.key
    }

    /// The key, if it is UTF-8.
    pub fn key_str(&self) -> Option<&'a str> {
        str::from_utf8(self.key).ok()
    }

    /// The value. Null and empty differ.
    pub const fn value(&self) -> Option<&'a [u8]> {
        self.value
    }
}

impl fmt::Debug for Header<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {:?}", Escaped(self.key), self.value.map(Escaped))
    }
}

/// The headers of a record, in order.
#[derive(Clone, Default)]
pub struct Headers<'a> {
    rest: &'a [u8],
    remaining: usize,
}

impl<'a> Headers<'a> {
    #[inline]
    fn new(bytes: &'a [u8]) -> Option<Self> {
        let (count, rest) = varint::signed::<32>(bytes)?;
        Some(Self { rest, remaining: count.try_into().ok()? })
    }

    #[inline(never)]
    fn validate(bytes: &'a [u8]) -> Option<()> {
        let mut headers = Self::new(bytes)?;
        while headers.remaining > 0 {
            headers.next()?;
        }
        headers.rest.is_empty().then_some(())
    }
}

impl<'a> Iterator for Headers<'a> {
    type Item = Header<'a>;

    #[inline]
    fn next(&mut self) -> Option<Header<'a>> {
        self.remaining = self.remaining.checked_sub(1)?;
        let (key, rest) = varint::nullable(self.rest)?;
        let (value, rest) = varint::nullable(rest)?;
        self.rest = rest;
        Some(Header { key: key?, value })
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.remaining, Some(self.remaining))
    }
}

impl ExactSizeIterator for Headers<'_> {}
impl FusedIterator for Headers<'_> {}

impl fmt::Debug for Headers<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.clone()).finish()
    }
}

struct Escaped<'a>(&'a [u8]);

impl fmt::Debug for Escaped<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\"{}\"", self.0.escape_ascii())
    }
}
