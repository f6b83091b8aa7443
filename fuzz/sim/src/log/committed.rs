//! A partition as a consumer reads it under `read_committed`.

use std::collections::BTreeMap;

use kafka_wire::ErrorCode;
use kafka_wire::records::{Batch, Decompressor};

use super::Log;
use crate::Error;

/// A copy of a record in a [`Log`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredRecord {
    /// Its offset.
    pub offset: i64,
    /// Its key.
    pub key: Option<Vec<u8>>,
    /// Its value.
    pub value: Option<Vec<u8>>,
}

impl Log {
    /// The batches before the [last stable offset](Self::stable_end), without markers and without
    /// those of aborted transactions.
    pub fn committed_batches(&self) -> impl Iterator<Item = Batch<'_>> {
        let end = self.stable_end();
        let aborted = self.aborted_within(self.start, end);
        let markers: BTreeMap<_, _> =
            aborted.map(|it| ((it.producer_id, it.first_offset), it.marker_offset)).collect();
        let stable = self.batches().take_while(move |it| it.header().last_offset() < end);
        stable.filter(move |batch| {
            let (id, offset) = (batch.header().producer_id(), batch.header().base_offset());
            let latest = markers.range((id, 0)..=(id, offset)).next_back();
            !batch.header().is_control() && latest.is_none_or(|(_, &marker)| marker < offset)
        })
    }

    /// The records that a consumer gets under `read_committed`. It fails on a batch that is
    /// malformed, or whose codec is not compiled in.
    pub fn committed_records(&self) -> Result<Vec<StoredRecord>, Error> {
        let corrupt = |error| Error::new(ErrorCode::CORRUPT_MESSAGE, error);
        let (mut decompressor, mut scratch, mut found) = (Decompressor::new(), vec![], vec![]);
        for batch in self.committed_batches() {
            for record in decompressor.records(&batch, &mut scratch).map_err(corrupt)? {
                let record = record.map_err(corrupt)?;
                if record.offset() >= self.start {
                    let (key, value) = (record.key().map(Vec::from), record.value().map(Vec::from));
                    found.push(StoredRecord { offset: record.offset(), key, value });
                }
            }
        }
        Ok(found)
    }
}
