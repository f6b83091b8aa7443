use kafka_wire::ErrorCode;
use kafka_wire::records::{BatchBuilder, BatchHeader, NewRecord};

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
