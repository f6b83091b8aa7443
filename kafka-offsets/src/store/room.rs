//! Whether a request fits the store's limits.
//!
//! A commit counts for all that it can add from when it is queued. So whatever becomes durable, and
//! in whatever order, the table stays within the limits.

use super::config::Config;
use super::request::{Action, Changes, Row};
use super::shard::Shard;
use super::size::{self, Cost, Usage};
use super::stored::Stored;
use super::table::Offsets;
use crate::code;
use crate::log::Producer;

/// The longest string that a record can hold, in bytes.
pub(super) const MAX_STRING: usize = i16::MAX as usize;

impl Cost {
    pub fn of(config: &Config, changes: &Changes, producer: Option<Producer>) -> Self {
        let (mut write, mut growth) = (size::group(&changes.group) as u64, 0);
        for topic in &changes.topics {
            // Each record has its own copy of both names.
            let row = size::ROW + changes.group.len() + topic.name.len();
            write += size::topic(&topic.name) as u64 + row as u64 * topic.rows.len() as u64;
            let mut offsets = 0;
            for (_, stored) in topic.rows.iter().filter_map(|row| put(config, row)) {
                write += stored.metadata.len() as u64;
                offsets += size::offset(stored) as u64;
            }
            growth += if offsets > 0 { offsets + size::topic(&topic.name) as u64 } else { 0 };
        }
        if growth > 0 && producer.is_some() {
            growth = size::PENDING as u64 * growth + size::transaction(&changes.group) as u64;
        }
        if growth > 0 {
            growth += size::group(&changes.group) as u64;
        }
        Self { write, growth }
    }
}

/// `store` is the usage of the whole store, and `shard` is the group's.
pub(super) fn check(
    config: &Config,
    store: Usage,
    shard: &Shard,
    (changes, producer): (&Changes, Option<Producer>),
    cost: Cost,
) -> Result<(), i16> {
    if cost.write > config.max_request_bytes as u64 {
        return Err(code::INVALID_COMMIT_OFFSET_SIZE);
    }
    if store.pending >= config.max_pending_bytes as u64 {
        return Err(code::COORDINATOR_NOT_AVAILABLE);
    }
    let fits = store.held + cost.growth <= config.max_bytes as u64
        && shard.bytes_of(&changes.group) + cost.growth <= config.max_group_bytes as u64;
    // In a transaction, a value is held beside the one that it will replace.
    let group = || shard.table.groups.get(&changes.group).filter(|_| producer.is_none());
    if fits || only_replaces(config, group().map(|it| &it.committed), changes) {
        Ok(())
    } else {
        Err(code::POLICY_VIOLATION)
    }
}

/// Whether each new value takes the place of one that is at least as large.
fn only_replaces(config: &Config, offsets: Option<&Offsets>, changes: &Changes) -> bool {
    changes.topics.iter().all(|topic| {
        topic.rows.iter().filter_map(|row| put(config, row)).all(|(partition, new)| {
            let old = offsets.and_then(|offsets| offsets.get(&topic.name, partition));
            old.is_some_and(|old| new.metadata.len() <= old.metadata.len())
        })
    })
}

/// The partition of a row and its new value, unless it has none or that will be refused.
fn put<'a>(config: &Config, row: &'a Row) -> Option<(i32, &'a Stored)> {
    match &row.action {
        Action::Put(stored) if fits(config, &stored.metadata) => Some((row.partition, stored)),
        _ => None,
    }
}

pub(super) fn fits(config: &Config, metadata: &str) -> bool {
    // A string has no more UTF-16 units than bytes, which mostly spares the count.
    metadata.len() <= MAX_STRING
        && (metadata.len() <= config.max_metadata
            || metadata.encode_utf16().count() <= config.max_metadata)
}
