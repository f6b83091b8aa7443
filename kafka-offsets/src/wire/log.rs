//! Offset records to and from the bytes of `__consumer_offsets`.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

use kafka_wire::DecodeError;
#[cfg(feature = "alloc")]
use kafka_wire::EncodeError;
use kafka_wire::messages::coordinator::{
    LegacyOffsetCommitKey, OffsetCommitKey, OffsetCommitValue,
};
use kafka_wire::offsets_log::{self, Entry};
use kafka_wire::records;

use crate::log::{Marker, Offset, Producer, Record};

/// Reads a key and its value. A record that is not about an offset gives `None`.
pub fn read_record<'a>(
    key: &'a [u8],
    value: Option<&'a [u8]>,
) -> Result<Option<Record<'a>>, DecodeError> {
    // A group record that this build cannot read must not stop a reader of offsets.
    if let Some(&key_type) = key.first_chunk()
        && !matches!(
            i16::from_be_bytes(key_type),
            LegacyOffsetCommitKey::RECORD_TYPE | OffsetCommitKey::RECORD_TYPE
        )
    {
        return Ok(None);
    }
    let Some(stored) = offsets_log::Record::decode(key, value)? else { return Ok(None) };
    let ((group, topic, partition), value, version) = match stored {
        offsets_log::Record::LegacyOffsetCommit(e) => {
            ((e.key().group(), e.key().topic(), e.key().partition()), e.value(), e.version())
        }
        offsets_log::Record::OffsetCommit(e) => {
            ((e.key().group(), e.key().topic(), e.key().partition()), e.value(), e.version())
        }
        _ => return Ok(None),
    };
    let value = value.map(|value| {
        Offset::new(value.offset())
            .with_leader_epoch(value.leader_epoch())
            .with_metadata(value.metadata())
            .with_commit_time(value.commit_timestamp())
            .with_expire_time(value.expire_timestamp())
            .with_topic_id(value.topic_id())
    });
    let record = Record::new(group, topic, partition, value).with_key_type(stored.record_type());
    Ok(Some(version.map_or(record, |version| record.with_value_version(version))))
}

/// Appends the key and the value of `record`, and returns whether it has a value: a tombstone has
/// none. An error leaves both as they were. Without an allocator, convert it into an
/// [`offsets_log::Record`] and encode that.
#[cfg(feature = "alloc")]
pub fn write_record(
    record: &Record<'_>,
    key: &mut Vec<u8>,
    value: &mut Vec<u8>,
) -> Result<bool, EncodeError> {
    let (record, key_len) = (offsets_log::Record::from(*record), key.len());
    record.encode_key_to_vec(key)?;
    record.encode_value_to_vec(value).inspect_err(|_| key.truncate(key_len))
}

/// The producer of a batch, if it is transactional.
pub fn read_producer(header: &records::BatchHeader) -> Option<Producer> {
    header.is_transactional().then(|| Producer::new(header.producer_id(), header.producer_epoch()))
}

/// The end of a transaction, if that is what a record of a control batch is.
pub fn read_marker(record: &records::Record<'_>) -> Option<Marker> {
    match records::Marker::of(record)? {
        records::Marker::Commit => Some(Marker::Commit),
        records::Marker::Abort => Some(Marker::Abort),
        _ => None,
    }
}

impl From<Marker> for records::Marker {
    fn from(marker: Marker) -> Self {
        match marker {
            Marker::Commit => Self::Commit,
            Marker::Abort => Self::Abort,
        }
    }
}

impl<'a> From<Record<'a>> for offsets_log::Record<'a> {
    fn from(record: Record<'a>) -> Self {
        let (group, topic, partition) = (record.group(), record.topic(), record.partition());
        if record.key_type() == LegacyOffsetCommitKey::RECORD_TYPE {
            let key = LegacyOffsetCommitKey::new().with_group(group).with_topic(topic);
            Self::LegacyOffsetCommit(entry(key.with_partition(partition), record))
        } else {
            let key = OffsetCommitKey::new().with_group(group).with_topic(topic);
            Self::OffsetCommit(entry(key.with_partition(partition), record))
        }
    }
}

fn entry<K: Copy>(key: K, record: Record<'_>) -> Entry<K, OffsetCommitValue<'_>> {
    let Some(offset) = record.value() else { return Entry::tombstone(key) };
    let value = OffsetCommitValue::new()
        .with_offset(offset.offset())
        .with_leader_epoch(offset.leader_epoch())
        .with_metadata(offset.metadata())
        .with_commit_timestamp(offset.commit_time())
        .with_expire_timestamp(offset.expire_time())
        .with_topic_id(offset.topic_id());
    Entry::new(key, record.value_version(), value)
}
