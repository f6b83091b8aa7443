//! The file's header: two marks, each a batch of one record, which gives it a CRC.

use alloc::vec::Vec;

use kafka_wire::records::{Batch, BatchBuilder, BatchError, NewRecord};

/// Where the marks are. A disk may tear a whole page, so they share none, and neither with a batch.
pub const POSITIONS: [usize; 2] = [0, 4096];
pub const HEADER_LEN: usize = 8192;

const KEY: &[u8] = b"synced length";

pub fn encode(synced: u64) -> Vec<u8> {
    let build = || -> Result<_, BatchError> {
        let mut buffer = [0; 128];
        // A file without a header starts with zeros, so not even a byte of a mark passes for one.
        let mut builder = BatchBuilder::new(&mut buffer)?.with_base_offset(-1);
        let value = synced.to_be_bytes();
        builder.push(NewRecord::new(0).with_key(Some(KEY)).with_value(Some(&value)))?;
        Ok(builder.finish().bytes().to_vec())
    };
    // The record has a fixed size, which fits.
    build().unwrap_or_default()
}

/// The synced length in the mark at `position`, if that is whole.
pub fn decode(file: &[u8], position: usize) -> Option<u64> {
    let batch = Batch::parse(file.get(position..)?).ok()??;
    let record = batch.records().ok()?.next()?.ok()?;
    let value = record.value().filter(|_| record.key() == Some(KEY))?;
    Some(u64::from_be_bytes(value.try_into().ok()?))
}
