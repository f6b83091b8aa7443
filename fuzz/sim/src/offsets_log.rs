//! The batches of `__consumer_offsets`: how they are written, replayed and compacted.

use std::collections::BTreeMap;

use kafka_group::service::{GroupService, Write};
use kafka_group::wire::service as service_wire;
use kafka_offsets::wire::log::{read_marker, read_producer};
use kafka_wire::EncodeError;
use kafka_wire::records::Batch;

use crate::{Log, batch};

pub(crate) const OURS: &str = "the log holds only what our coordinators wrote";
const RECORDS_PER_COMPACTED_BATCH: usize = 100;

/// The batch of a write, unless it cannot be encoded. It has no bytes if the write has no records.
pub(crate) fn encode(wall: i64, write: &Write<'_>) -> Option<Vec<u8>> {
    let (producer, marker) = match write {
        Write::Offsets(write) => (write.producer(), write.marker()),
        Write::Group(_) => (None, None),
    };
    if let Some((producer, marker)) = producer.zip(marker) {
        return Some(batch::marker(wall, producer, marker, 0));
    }
    let mut entries = Vec::new();
    let push = |key: &[u8], value: Option<&[u8]>| {
        entries.push((Some(key.into()), value.map(Vec::from)));
        Ok::<_, EncodeError>(())
    };
    service_wire::write_records(write, &mut Vec::new(), &mut Vec::new(), push).ok()?;
    if entries.is_empty() { Some(Vec::new()) } else { batch::build(wall, producer, &entries).ok() }
}

/// Gives a batch to a service that is loading this shard.
pub(crate) fn replay(groups: &mut GroupService, shard: i32, batch: &Batch<'_>) {
    let header = batch.header();
    for record in batch.records().expect(OURS) {
        let record = record.expect(OURS);
        let is_taken = if header.is_control() {
            groups.replay_marker(shard, header.producer_id(), read_marker(&record).expect(OURS))
        } else {
            let (key, value) = (record.key().expect(OURS), record.value());
            service_wire::replay(groups, shard, read_producer(header), key, value).expect(OURS)
        };
        assert!(is_taken, "{OURS}");
    }
}

/// Batches that replay to the same state as `log`: the last committed value of each key, and then
/// everything from the oldest open transaction on, as it is.
pub(crate) fn compacted(wall: i64, log: &Log) -> Vec<Vec<u8>> {
    let mut latest = BTreeMap::new();
    for record in log.committed_batches().flat_map(|batch| batch.records().expect(OURS)) {
        let record = record.expect(OURS);
        latest.insert(record.key(), (record.offset(), record.value()));
    }
    let mut kept = Vec::from_iter(latest.into_iter().filter(|(_, (_, value))| value.is_some()));
    kept.sort_by_key(|&(_, (offset, _))| offset);
    let stable = kept.chunks(RECORDS_PER_COMPACTED_BATCH).map(|records| {
        let entries =
            records.iter().map(|(key, (_, value))| (key.map(Vec::from), value.map(Vec::from)));
        batch::build(wall, None, &Vec::from_iter(entries)).expect(OURS)
    });
    stable.chain(log.batches_from(log.stable_end()).map(|batch| batch.bytes().to_vec())).collect()
}
