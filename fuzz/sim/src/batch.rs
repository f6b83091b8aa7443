use kafka_wire::ErrorCode;
use kafka_wire::records::{Batch, BatchBuilder, BatchHeader, NewRecord};

use crate::Error;
use crate::transactions::{Marker, Producer};

/// More than a record needs beside its key and value.
const RECORD_OVERHEAD: usize = 32;

/// A key and a value.
pub(crate) type Entry = (Option<Vec<u8>>, Option<Vec<u8>>);

/// One uncompressed batch of `entries`, which is part of a transaction if it has a `producer`.
pub(crate) fn build(
    timestamp: i64,
    producer: Option<Producer>,
    entries: &[Entry],
) -> Result<Vec<u8>, Error> {
    let refused = |error| Error::new(ErrorCode::INVALID_RECORD, error);
    let parts = entries.iter().flat_map(|(key, value)| [key, value]).flatten();
    let payload: usize = parts.map(Vec::len).sum();
    let mut bytes = vec![0; BatchHeader::SIZE + entries.len() * RECORD_OVERHEAD + payload];
    let mut builder = BatchBuilder::new(&mut bytes).map_err(refused)?;
    if let Some(producer) = producer {
        builder = in_transaction(builder, producer);
    }
    for (key, value) in entries {
        let record = NewRecord::new(timestamp).with_key(key.as_deref());
        builder.push(record.with_value(value.as_deref())).map_err(refused)?;
    }
    let len = builder.finish().bytes().len();
    bytes.truncate(len);
    Ok(bytes)
}

/// The control batch that ends a producer's transaction.
pub(crate) fn marker(
    timestamp: i64,
    producer: Producer,
    marker: Marker,
    coordinator_epoch: i32,
) -> Vec<u8> {
    let mut bytes = [0; BatchHeader::SIZE + 2 * RECORD_OVERHEAD];
    let builder = BatchBuilder::new(&mut bytes).expect("a header fits");
    let mut builder = in_transaction(builder, producer);
    builder.push_marker(timestamp, marker.into(), coordinator_epoch).expect("a marker fits");
    builder.finish().bytes().to_vec()
}

/// What a coordinator writes has no sequence.
fn in_transaction(builder: BatchBuilder<'_>, producer: Producer) -> BatchBuilder<'_> {
    builder.with_producer(producer.id(), producer.epoch(), -1).with_transactional(true)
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
