//! The consumer protocol's blobs, in the terms of a KIP-848 group. Blobs name topics and the group
//! knows them by id; what does not exist any more is left out.

use alloc::vec::Vec;

use super::topics::Topics;
use super::{Partition, Protocol};
use crate::assignor::{Assignment, Subscription, to_vec};

/// The newest layout of an assignment.
const ASSIGNMENT_VERSION: i16 = 3;

pub(super) fn by_id<'a>(
    topics: &Topics,
    partitions: impl Iterator<Item = (&'a str, i32)>,
) -> impl Iterator<Item = Partition> {
    partitions.filter_map(|(name, index)| Some((topics.get(name)?.id, index)))
}

/// An assignment that the member who sent `protocol` can read. It is empty, which stands for no
/// partitions, if a topic's name is too long to write.
pub(super) fn write_assignment<'a>(
    topics: &Topics,
    protocol: Option<&Protocol>,
    partitions: impl Iterator<Item = &'a Partition>,
) -> Vec<u8> {
    let subscription = protocol.and_then(|protocol| Subscription::parse(&protocol.metadata).ok());
    let version = subscription.map_or(0, |known| known.version().clamp(0, ASSIGNMENT_VERSION));
    let mut named: Vec<(&str, i32)> =
        partitions.filter_map(|(id, index)| Some((topics.name(id)?, *index))).collect();
    named.sort_unstable();
    to_vec(|out| Assignment::write(version, named.iter().copied(), None, out)).unwrap_or_default()
}
