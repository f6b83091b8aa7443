//! The records and replies of a [`GroupService`] as Kafka's bytes.
//!
//! Requests about groups are read by [`wire::coordinator`](super::coordinator), and those about
//! offsets by [`kafka_offsets::wire::server`].

use alloc::vec::Vec;

use kafka_offsets::log::Producer;
use kafka_offsets::wire::{log as offset_wire, server as store_wire};
use kafka_wire::messages::OffsetFetchRequest;
use kafka_wire::{ApiKey, EncodeError};

use super::coordinator::{self as group_wire, ReadError};
use crate::service::{GroupService, Reply, Write};

/// Replays one record of `__consumer_offsets`, with its producer if the batch is transactional.
/// A record that is about neither groups nor offsets is passed over. For a control batch, call
/// [`GroupService::replay_marker`] instead.
///
/// Returns `false`, and changes nothing, if the partition is not loading or the record's group
/// does not belong to it.
pub fn replay(
    service: &mut GroupService,
    partition: i32,
    producer: Option<Producer>,
    key: &[u8],
    value: Option<&[u8]>,
) -> Result<bool, ReadError> {
    if let Some(record) = offset_wire::read_record(key, value)? {
        return Ok(service.replay_offset(partition, producer, &record));
    }
    let record = group_wire::read_record(key, value)?;
    Ok(record.is_none_or(|record| service.replay_group(partition, record)))
}

/// Passes the key and the value of each of a write's records to `append`. A tombstone has no
/// value. `key` and `value` are working memory, which a host can keep from one write to the next.
///
/// A host that serves transactions must also heed the `producer` and the `marker` of a
/// [`Write::Offsets`].
pub fn write_records<E: From<EncodeError>>(
    write: &Write<'_>,
    key: &mut Vec<u8>,
    value: &mut Vec<u8>,
    mut append: impl FnMut(&[u8], Option<&[u8]>) -> Result<(), E>,
) -> Result<(), E> {
    type Encode<'a> = &'a dyn Fn(&mut Vec<u8>, &mut Vec<u8>) -> Result<bool, EncodeError>;
    let mut each = |encode: Encode<'_>| {
        key.clear();
        value.clear();
        let has_value = encode(key, value)?;
        append(key, has_value.then_some(value))
    };
    match write {
        Write::Group(write) => (write.records().iter())
            .try_for_each(|it| each(&|key, value| group_wire::write_record(it, key, value))),
        Write::Offsets(write) => (write.records())
            .try_for_each(|it| each(&|key, value| offset_wire::write_record(&it, key, value))),
    }
}

/// Appends the body of the response to a request of this API and version. The host writes the
/// response to WriteTxnMarkers itself, since that gathers several replies.
pub fn write_reply(
    reply: &Reply,
    api_key: ApiKey,
    version: i16,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    match reply {
        Reply::Group(reply) => group_wire::write_reply(reply, version, out),
        Reply::Offsets(reply) => match api_key {
            ApiKey::OFFSET_DELETE => store_wire::write_deletion_reply(reply, version, out),
            ApiKey::TXN_OFFSET_COMMIT => store_wire::write_txn_commit_reply(reply, version, out),
            _ => store_wire::write_commit_reply(reply, version, out),
        },
    }
}

/// Appends the body of the response to an OffsetFetch, which never waits.
pub fn write_fetch_reply(
    service: &GroupService,
    request: &OffsetFetchRequest<'_>,
    version: i16,
    out: &mut Vec<u8>,
) -> Result<(), EncodeError> {
    let verdict = |group: &str, member_id: Option<&str>, epoch| {
        service.coordinator().validate_fetch(group, member_id, epoch)
    };
    store_wire::write_fetch_reply(service.store(), request, version, verdict, out)
}
