//! The lists of partitions that events and requests borrow from the member's tables.

use super::partition_row::{PartitionRow, PartitionState};
use super::topics::Names;

/// One partition of an assignment or an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct Partition<'a> {
    /// The topic's name.
    pub topic: &'a str,
    /// The partition's number.
    pub partition: i32,
    /// The topic id under which it was assigned; zero under the classic protocol.
    pub topic_id: [u8; 16],
    /// Whether it awaits [`release`](super::Member::release).
    pub revoking: bool,
}

/// Partitions, in order of topic and number.
#[derive(Clone)]
pub struct Partitions<'a> {
    names: Names<'a>,
    rows: &'a [PartitionRow],
    filter: fn(&PartitionRow) -> bool,
}

impl<'a> Partitions<'a> {
    pub(super) fn new(
        names: Names<'a>,
        rows: &'a [PartitionRow],
        filter: fn(&PartitionRow) -> bool,
    ) -> Self {
        Self { names, rows, filter }
    }
}

impl<'a> Iterator for Partitions<'a> {
    type Item = Partition<'a>;

    fn next(&mut self) -> Option<Partition<'a>> {
        loop {
            let row = self.rows.split_off_first()?;
            // The row of an opaque assignment has no topic, and is never listed.
            if (self.filter)(row)
                && let Some(topic) = self.names.get(row.topic)
            {
                return Some(Partition {
                    topic,
                    partition: row.partition,
                    topic_id: row.topic_id,
                    revoking: row.state == PartitionState::Revoking,
                });
            }
        }
    }
}

#[cfg(feature = "defmt")]
impl defmt::Format for Partitions<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(f, "[");
        for (index, partition) in self.clone().enumerate() {
            if index > 0 {
                defmt::write!(f, ", ");
            }
            defmt::write!(f, "{}", partition);
        }
        defmt::write!(f, "]");
    }
}

/// The id and partitions of each topic in a ConsumerGroupHeartbeat request.
#[derive(Clone)]
pub struct OwnedTopics<'a>(pub(super) &'a [PartitionRow]);

impl<'a> Iterator for OwnedTopics<'a> {
    type Item = ([u8; 16], OwnedPartitions<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let rest = &self.0[self.0.iter().position(PartitionRow::is_held)?..];
        let id = rest.first()?.topic_id;
        let (run, rest) = rest.split_at(rest.iter().take_while(|row| row.topic_id == id).count());
        self.0 = rest;
        Some((id, OwnedPartitions(run)))
    }
}

/// The partition numbers of one of the [`OwnedTopics`].
#[derive(Clone)]
pub struct OwnedPartitions<'a>(&'a [PartitionRow]);

impl Iterator for OwnedPartitions<'_> {
    type Item = i32;

    fn next(&mut self) -> Option<i32> {
        core::iter::from_fn(|| self.0.split_off_first())
            .find(|row| row.is_held())
            .map(|row| row.partition)
    }
}

debug_as_list!(Partitions, OwnedTopics, OwnedPartitions);
