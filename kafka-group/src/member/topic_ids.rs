//! Finding the names of assigned topics. Under KIP-848 and in a share group the coordinator assigns by
//! topic id, and a partition cannot be given to the application until metadata has brought its
//! topic's name.

use crate::member::backoff::Backoff;
use crate::member::common::Common;
use crate::member::partition_row::{NO_ID, PartitionRow, UNNAMED};
use crate::member::topics::is_topic_name;
use crate::storage::{Full, Storage};

/// Makes the assignment the target, with the names that are known already.
pub(super) fn set_target<S: Storage>(
    common: &mut Common<S>,
    assignment: &mut dyn Iterator<Item = ([u8; 16], i32)>,
) -> Result<(), Full> {
    let Common { topics, owned, .. } = common;
    let valid = assignment.filter(|(id, partition)| *id != NO_ID && *partition >= 0);
    owned.set_target(valid.map(|(id, partition)| PartitionRow::new(id, UNNAMED, partition)))?;
    for (index, topic) in (0..).zip(topics.iter()) {
        owned.name_topic(topic.id(), index);
    }
    // The name may have passed to a new topic while we hold partitions of the old one.
    for index in 0..owned.rows().len() {
        let row = owned.rows()[index];
        owned.name_topic(row.topic_id, row.topic);
    }
    owned.recheck_names();
    common.metadata_backoff = Backoff::NONE;
    Ok(())
}

/// Takes a topic from metadata.
pub(super) fn note_topic<S: Storage>(
    common: &mut Common<S>,
    name: &str,
    id: [u8; 16],
    partitions: u32,
) -> Result<(), Full> {
    if let Some(index) = common.topics.names().find(name) {
        common.topics[index].note_metadata(id, partitions);
    }
    if id == NO_ID || !is_topic_name(name) {
        return Ok(());
    }
    let Common { topics, owned, .. } = common;
    let is_awaited = owned.is_unnamed(id);
    let index = match topics.names().find(name) {
        Some(index) => index,
        // Under a pattern the member has never heard of the topic.
        None if is_awaited => {
            topics.put_off_sorting();
            topics.intern(name, owned).or_else(|_| {
                topics.remove_unused(owned);
                topics.intern(name, owned)
            })?
        }
        None => return Ok(()),
    };
    topics[index].set_id(id);
    if is_awaited {
        owned.name_topic(id, index as u32);
        owned.note_new_name();
    }
    Ok(())
}
