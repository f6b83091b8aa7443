use kafka_wire::ErrorCode;
use kafka_wire::records::{Batch, BatchBuilder, BatchHeader, NewRecord};

use crate::Error;

/// More than a record needs beside its key and value.
const RECORD_OVERHEAD: usize = 32;

/// A key and a value.
pub(crate) type Entry = (Option<Vec<u8>>, Option<Vec<u8>>);

/// One uncompressed batch of `entries`.
pub(crate) fn build(timestamp: i64, entries: &[Entry]) -> Result<Vec<u8>, Error> {
    let refused = |error| Error::new(ErrorCode::INVALID_RECORD, error);
    let parts = entries.iter().flat_map(|(key, value)| [key, value]).flatten();
    let payload: usize = parts.map(Vec::len).sum();
    let mut bytes = vec![0; BatchHeader::SIZE + entries.len() * RECORD_OVERHEAD + payload];
    let mut builder = BatchBuilder::new(&mut bytes).map_err(refused)?;
    for (key, value) in entries {
        let record = NewRecord::new(timestamp).with_key(key.as_deref());
        builder.push(record.with_value(value.as_deref())).map_err(refused)?;
    }
    let len = builder.finish().bytes().len();
    bytes.truncate(len);
    Ok(bytes)
}

/// A copy of a batch whose records all have the time `log_append_time`. A damaged one has none,
/// since a new CRC would hide the damage.
pub(crate) fn stamp(bytes: &[u8], log_append_time: i64) -> Option<Vec<u8>> {
    const LOG_APPEND_TIME: u8 = 1 << 3;
    let batch = Batch::parse(bytes).ok()??;
    if batch.header().magic() != 2 || batch.verify().is_err() {
        return None;
    }
    // The CRC is at 17 and covers all after it: the attributes at 21, the latest time at 35.
    let mut bytes = bytes.to_vec();
    bytes[22] |= LOG_APPEND_TIME;
    bytes[35..43].copy_from_slice(&log_append_time.to_be_bytes());
    let crc = crc_fast::crc32_iscsi(&bytes[21..]);
    bytes[17..21].copy_from_slice(&crc.to_be_bytes());
    Some(bytes)
}
