//! The bytes that the `consumer` protocol type puts in a join, and those that it gets from a sync.

use crate::assignor::{Assignment, SubscriptionWriter, WriteError};
use crate::member::common::Common;
use crate::member::error::{Error, ErrorKind};
use crate::member::partition_row::{NO_ID, PartitionRow};
use crate::member::partitions::Partitions;
use crate::member::reason::Reason;
use crate::member::text::{Chunks, Field};
use crate::member::ticket::Api;
use crate::storage::{Rows, Storage};

/// Appends each assignor's name and subscription, as [`Chunks`].
///
/// The claims to partitions date from the `generation` of the last sync, however many joins have
/// been answered since.
pub(super) fn write_subscriptions<S: Storage>(
    common: &Common<S>,
    generation: Option<i32>,
    out: &mut Rows<S::Blobs>,
) -> Result<(), Error> {
    let names = common.topics.names();
    let list = |rows| {
        Partitions::new(names, rows, PartitionRow::is_held).map(|held| (held.topic, held.partition))
    };
    let (owned, previous) = (list(common.owned.rows()), list(common.owned.target()));
    let writer = SubscriptionWriter::new()
        .with_generation(generation.unwrap_or(-1))
        .with_rack(common.fields.optional(Field::Rack));
    for assignor in common.settings.assignors() {
        let name = assignor.name().as_bytes();
        Chunks::frame(out.extend(Chunks::HEADER + name.len())?).copy_from_slice(name);
        let write = |out: &mut [u8]| {
            writer.write_for(assignor, names.subscribed(), owned.clone(), previous.clone(), out)
        };
        let failed = |error| Error::caused_by(ErrorKind::Assignor, error);
        // A write to no room at all tells the size.
        let len = match write(&mut []) {
            Ok(len) | Err(WriteError::BufferTooSmall { needed: len, .. }) => len,
            Err(error) => return Err(failed(error)),
        };
        let room = out.extend(len.saturating_add(Chunks::HEADER))?;
        write(Chunks::frame(room)).map_err(failed)?;
    }
    Ok(())
}

/// Makes the assignment the target.
pub(super) fn read_assignment<S: Storage>(
    common: &mut Common<S>,
    bytes: &[u8],
) -> Result<(), Error> {
    let assignment = Assignment::parse(bytes)
        .map_err(|error| Error::caused_by(ErrorKind::BadReply { api: Api::SyncGroup }, error))?;
    let topics = &common.topics;
    let mut has_other_topics = false;
    let partitions = assignment.partitions().filter(|(_, partition)| *partition >= 0);
    common.owned.set_target(partitions.filter_map(|(name, partition)| {
        let topic = topics.names().find(name).filter(|&topic| topics[topic].is_subscribed());
        has_other_topics |= topic.is_none();
        Some(PartitionRow::new(NO_ID, topic? as u32, partition))
    }))?;
    // Nobody would read those, so the group must assign again. The wait keeps a leader that repeats
    // its mistake from causing a storm of rebalances.
    if has_other_topics && common.rebalances.requested().is_none() {
        common.rebalances.request(Reason::ForeignAssignment);
        common.back_off();
    }
    Ok(())
}
