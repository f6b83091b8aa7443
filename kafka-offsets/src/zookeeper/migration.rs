//! Moving a group's offsets from ZooKeeper to the broker.

use alloc::vec::Vec;

use super::location::Location;

/// Copies to the broker each ZooKeeper offset that is ahead of the broker's, and nothing else.
///
/// Do what [`poll_step`](Self::poll_step) says until it says nothing. Leave a failed lookup
/// unreported and it is asked for again, so an error never passes for "no offset". Each commit is
/// followed by a fresh lookup, so a retry never rests on an old one. Giving up is the caller's
/// choice.
///
/// Stop the group's consumers first. Kafka has no conditional commit, though a broker refuses
/// these while the group has members.
///
/// ```
/// use kafka_offsets::zookeeper::{Location, Migration, Step};
///
/// let mut migration = Migration::new([("orders", 0), ("orders", 1)]);
/// for (partition, old, new) in [(0, Some(42), None), (1, Some(7), Some(90))] {
///     migration.handle_offset(Location::ZooKeeper, "orders", partition, old);
///     migration.handle_offset(Location::Broker, "orders", partition, new);
/// }
/// assert_eq!(migration.poll_step(), Some(Step::Commit(vec![("orders", 0, 42)])));
/// assert_eq!(migration.poll_step(), Some(Step::Fetch(Location::Broker, vec![("orders", 0)])));
/// migration.handle_offset(Location::Broker, "orders", 0, Some(42));
/// assert_eq!(migration.poll_step(), None);
/// ```
#[derive(Clone, Debug)]
pub struct Migration<'a> {
    /// Sorted by key.
    rows: Vec<Row<'a>>,
}

/// What a [`Migration`] needs next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step<'a> {
    /// Look up these topics and partitions, and pass on what is found.
    Fetch(Location, Vec<(&'a str, i32)>),
    /// Commit these topics, partitions and offsets to the broker.
    Commit(Vec<(&'a str, i32, i64)>),
}

#[derive(Clone, Debug)]
struct Row<'a> {
    key: (&'a str, i32),
    /// By [`Location`], once it has answered; -1 for no offset.
    found: [Option<i64>; 2],
}

impl<'a> Migration<'a> {
    /// A migration of these topics and partitions.
    pub fn new(partitions: impl IntoIterator<Item = (&'a str, i32)>) -> Self {
        let mut rows: Vec<_> =
            partitions.into_iter().map(|key| Row { key, found: [None; 2] }).collect();
        rows.sort_unstable_by_key(|row| row.key);
        rows.dedup_by_key(|row| row.key);
        Self { rows }
    }

    /// Takes what `location` holds for a partition. A negative offset counts as none.
    pub fn handle_offset(
        &mut self,
        location: Location,
        topic: &str,
        partition: i32,
        offset: Option<i64>,
    ) {
        if let Ok(at) = self.rows.binary_search_by(|row| row.key.cmp(&(topic, partition))) {
            self.rows[at].found[location as usize] = Some(offset.unwrap_or(-1).max(-1));
        }
    }

    /// What to do next, or `None` once the broker is behind in no partition.
    pub fn poll_step(&mut self) -> Option<Step<'a>> {
        // The broker is asked last, to keep its answer as fresh as can be.
        for location in [Location::ZooKeeper, Location::Broker] {
            let unknown = self.rows.iter().filter(|row| row.found[location as usize].is_none());
            let keys: Vec<_> = unknown.map(|row| row.key).collect();
            if !keys.is_empty() {
                return Some(Step::Fetch(location, keys));
            }
        }
        let mut offsets = Vec::new();
        for row in &mut self.rows {
            if let [Some(old), Some(new)] = row.found
                && old > new
            {
                offsets.push((row.key.0, row.key.1, old));
                row.found[Location::Broker as usize] = None;
            }
        }
        (!offsets.is_empty()).then_some(Step::Commit(offsets))
    }
}
