//! A record that can be kept, without a copy.

use std::{borrow::Borrow, fmt, sync::Arc, vec, vec::Vec};

use bytes::Bytes;
use kafka_offsets::tracker::{Position, Receipt};
use kafka_wire::records::{
    self, BatchBuilder, BatchError, BatchHeader, Header, Headers, NewRecord, RecordSpan,
    TimestampType,
};

use super::{
    memory::Meter,
    record::{Origin, record_methods},
};

/// A batch that owned records share.
#[derive(Clone)]
pub(super) struct Source {
    pub origin: Origin,
    pub bytes: Bytes,
    /// What counts `bytes`, and so counts a copy too.
    pub meter: Option<Arc<Meter>>,
}

/// One record that can be kept or sent to another thread. It is processed only once its
/// [`receipt`](Self::receipt) is [acked](super::Handle::ack), in any ack mode.
///
/// It shares the buffer that it arrived in, which stays in memory for as long as any of its records
/// does, and counts towards `max.in.flight.bytes`. To keep one record for long, [`compact`](Self::compact) it.
#[derive(Clone)]
pub struct OwnedRecord {
    pub(super) source: Arc<Source>,
    pub(super) span: RecordSpan,
}

impl OwnedRecord {
    record_methods!('_);

    /// The key, as a handle of its own on the same memory.
    pub fn key_bytes(&self) -> Option<Bytes> {
        self.key().map(|key| self.source.bytes.slice_ref(key))
    }

    /// The value, as a handle of its own on the same memory.
    pub fn value_bytes(&self) -> Option<Bytes> {
        self.value().map(|value| self.source.bytes.slice_ref(value))
    }

    /// A copy that keeps no other record's memory alive. It has the same receipt.
    #[must_use]
    pub fn compact(&self) -> Self {
        self.rebuild(self.content().into())
    }

    /// A record for a test of your handler, with a null key, a null value and the timestamp 0. Its
    /// receipt acks nothing.
    ///
    /// ```
    /// use kafka_consumer::driver::OwnedRecord;
    ///
    /// let record = OwnedRecord::new("orders", 0, 42).with_key("alice").with_value("2 apples");
    /// assert_eq!((record.offset(), record.key()), (42, Some(&b"alice"[..])));
    /// ```
    pub fn new(topic: &str, partition: i32, offset: i64) -> Self {
        let source =
            Source { origin: Origin::new(topic, partition), bytes: Bytes::new(), meter: None };
        let blank = Self { source: Arc::new(source), span: RecordSpan::default() };
        blank.try_rebuild(offset, NewRecord::new(0)).unwrap_or(blank)
    }

    /// The same record with this key.
    #[must_use]
    pub fn with_key(self, key: impl AsRef<[u8]>) -> Self {
        self.rebuild(NewRecord::from(self.content()).with_key(Some(key.as_ref())))
    }

    /// The same record with this value.
    #[must_use]
    pub fn with_value(self, value: impl AsRef<[u8]>) -> Self {
        self.rebuild(NewRecord::from(self.content()).with_value(Some(value.as_ref())))
    }

    /// The same record with one more header.
    #[must_use]
    pub fn with_header(self, key: &str, value: impl AsRef<[u8]>) -> Self {
        let headers = self.headers().chain([Header::new(key, Some(value.as_ref()))]);
        self.rebuild(NewRecord::from(self.content()).with_headers(headers))
    }

    /// The same record with this timestamp.
    #[must_use]
    pub fn with_timestamp(self, millis: i64) -> Self {
        let record = NewRecord::new(millis).with_key(self.key()).with_value(self.value());
        self.rebuild(record.with_headers(self.headers()))
    }

    /// The same record, as it is delivered again.
    pub(super) fn with_receipt(mut self, receipt: Receipt) -> Self {
        Arc::make_mut(&mut self.source).origin.receipt = receipt;
        self
    }

    /// Only contents of 2 GiB cannot be written, which no broker sends. The record stays as it is then.
    fn rebuild<'h, H>(&self, content: NewRecord<'_, H>) -> Self
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        self.try_rebuild(self.offset(), content).unwrap_or_else(|_| self.clone())
    }

    /// Writes a batch of one record, and reads it back.
    fn try_rebuild<'h, H>(&self, offset: i64, content: NewRecord<'_, H>) -> Result<Self, BatchError>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        let write = |buffer: &mut Vec<u8>| {
            let mut builder = BatchBuilder::new(buffer)?.with_base_offset(offset);
            builder.push(content.clone())?;
            let batch = builder.finish();
            let record = batch.cursor()?.next(batch.bytes())?.ok_or(BatchError::WrongBytes)?;
            RecordSpan::new(batch.bytes(), &record)
        };
        let mut buffer = vec![0; BatchHeader::SIZE];
        if let Err(BatchError::BufferTooSmall { needed, .. }) = write(&mut buffer)
            && i32::try_from(needed).is_ok()
        {
            buffer = vec![0; needed];
        }
        let span = write(&mut buffer)?;
        let Source { origin, meter, .. } = &*self.source;
        let bytes = match meter {
            Some(meter) => meter.count(Arc::new(buffer)),
            None => buffer.into(),
        };
        let source = Source { origin: origin.clone(), bytes, meter: meter.clone() };
        Ok(Self { source: Arc::new(source), span })
    }

    #[inline]
    fn origin(&self) -> &Origin {
        &self.source.origin
    }

    #[inline(always)]
    fn content(&self) -> records::Record<'_> {
        self.span.record(&self.source.bytes)
    }
}

impl fmt::Debug for OwnedRecord {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.origin().describe("OwnedRecord", &self.content(), f)
    }
}
