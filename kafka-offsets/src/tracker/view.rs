//! Read-only views of the tables. Their types do not depend on the storage.

use core::fmt;

use super::{
    Notice, Position, Reading, Tracker, code,
    partition::{Partition, Phase, Tenure},
    place::Place,
    table::Table,
};
use crate::Storage;

/// Stands for a topic while one of its partitions is ours. See [`Tracker::topic_name`].
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TopicKey(u32);

/// The parts of the tables whose types depend on the storage.
pub(super) trait Texts: Sync {
    fn topic(&self, topic: u32) -> (&str, [u8; 16]);
    fn metadata(&self, slot: usize) -> &str;
    fn found_metadata(&self, slot: usize) -> Option<&str>;
}

impl<S: Storage> Texts for Table<S> {
    fn topic(&self, topic: u32) -> (&str, [u8; 16]) {
        let topic = &self.topics[topic as usize];
        (&topic.name, topic.id)
    }

    fn metadata(&self, slot: usize) -> &str {
        &self.details[slot].metadata
    }

    fn found_metadata(&self, slot: usize) -> Option<&str> {
        self.details[slot].found_metadata.as_deref()
    }
}

/// A stretch of the partition rows, in order.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    order: &'a [u32],
    partitions: &'a [Partition],
    texts: &'a dyn Texts,
}

impl<'a> Rows<'a> {
    pub fn at(self, slot: usize) -> PartitionView<'a> {
        PartitionView { slot, row: &self.partitions[slot], texts: self.texts }
    }

    pub fn iter(self) -> impl Iterator<Item = PartitionView<'a>> + Clone {
        self.order.iter().map(move |&slot| self.at(slot as usize))
    }

    pub fn by_topic(self) -> impl Iterator<Item = Self> + Clone {
        let topic = move |slot: &u32| self.partitions[*slot as usize].topic;
        self.order
            .chunk_by(move |a, b| topic(a) == topic(b))
            .map(move |order| Self { order, ..self })
    }
}

impl<S: Storage> Table<S> {
    pub fn rows(&self) -> Rows<'_> {
        Rows { order: &self.order, partitions: &self.partitions, texts: self }
    }
}

/// A set of partitions, those of one topic together and in ascending order.
#[derive(Clone, Copy)]
pub struct Partitions<'a> {
    pub(super) rows: Rows<'a>,
    pub(super) member: fn(&Partition) -> bool,
}

impl<'a> Partitions<'a> {
    /// The partitions.
    pub fn iter(&self) -> impl Iterator<Item = PartitionView<'a>> + Clone + use<'a> {
        let member = self.member;
        self.rows.iter().filter(move |view| member(view.row))
    }

    /// The same partitions as one set for each topic that has any.
    pub fn by_topic(&self) -> impl Iterator<Item = Self> + Clone + use<'a> {
        let member = self.member;
        self.rows.by_topic().map(move |rows| Self { rows, member }).filter(|set| !set.is_empty())
    }

    fn topics(self) -> impl Iterator<Item = &'a str> + Clone {
        self.by_topic().filter_map(|set| set.iter().next()).map(|view| view.topic())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }
}

impl fmt::Debug for Partitions<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.iter()).finish()
    }
}

/// Where one partition stands.
#[derive(Clone, Copy)]
pub struct PartitionView<'a> {
    pub(super) slot: usize,
    pub(super) row: &'a Partition,
    pub(super) texts: &'a dyn Texts,
}

impl<'a> PartitionView<'a> {
    /// The topic's name.
    pub fn topic(&self) -> &'a str {
        self.texts.topic(self.row.topic).0
    }

    /// The topic's id, if metadata has given it.
    pub fn topic_id(&self) -> Option<[u8; 16]> {
        Some(self.texts.topic(self.row.topic).1).filter(|id| *id != [0; 16])
    }

    /// A small stand-in for the topic's name.
    pub fn topic_key(&self) -> TopicKey {
        TopicKey(self.row.topic)
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.row.index
    }

    /// Whether the application has paused it.
    pub fn is_paused(&self) -> bool {
        self.row.paused
    }

    /// Whether it is being handed over.
    pub fn is_revoking(&self) -> bool {
        self.row.tenure == Tenure::Revoking
    }

    /// Whether it waits for the application to seek, because the reset policy is none.
    pub fn is_stalled(&self) -> bool {
        self.row.phase == Phase::Stalled
    }

    /// Whether its first record waits for the commit of a position that the reset policy chose.
    pub fn is_committing_start(&self) -> bool {
        self.row.commit.holds_delivery
    }

    /// What keeps it from being read, as far as the tracker knows: the reason for a stall, a broker
    /// that refuses a lookup, or an open transaction.
    pub fn held_up_by(&self) -> Option<Notice> {
        let row = self.row;
        match row.phase {
            Phase::Stalled => row.reset_cause,
            Phase::Reading => {
                let waits =
                    |&stable: &i64| stable <= row.delivered.offset && Some(stable) < row.log_end;
                row.stable_end.filter(waits).map(|offset| Notice::OpenTransaction { offset })
            }
            _ => (row.refusal != code::NONE).then_some(Notice::LookupRefused { code: row.refusal }),
        }
    }

    /// The [generation](Tracker::set_generation) in which it was announced.
    pub fn generation(&self) -> Option<i32> {
        (self.row.generation >= 0).then_some(self.row.generation)
    }

    /// The leader's node id, if known.
    pub fn leader(&self) -> Option<i32> {
        self.row.leader
    }

    /// The leader's epoch, or -1.
    pub fn leader_epoch(&self) -> i32 {
        self.row.leader_epoch
    }

    /// The token for fetching and delivering from where it stands now.
    pub fn reading(&self) -> Reading {
        Reading { slot: self.slot as u32, serial: self.row.reading }
    }

    /// Where to fetch from, if it should be fetched now.
    pub fn fetchable(&self) -> Option<Position> {
        let row = self.row;
        (row.is_active() && !row.paused && row.phase == Phase::Reading)
            .then(|| self.position_of(row.fetched))
    }

    /// The position after the last batch that was fetched.
    pub fn fetched(&self) -> Option<Position> {
        self.row.has_position().then(|| self.position_of(self.row.fetched))
    }

    /// The position after the last record that the application was given.
    pub fn delivered(&self) -> Option<Position> {
        self.processed().map(|_| self.position_of(self.row.delivered))
    }

    /// The position of the lowest unfinished record. This is what a commit stores, and what a
    /// transactional producer should send with its transaction (KIP-447).
    ///
    /// A partition that has come back has none until its committed offset is known.
    pub fn processed(&self) -> Option<Position> {
        self.row.processed.filter(|_| !self.has_late_work()).map(|it| self.position_of(it))
    }

    /// The position that the coordinator last confirmed.
    pub fn committed(&self) -> Option<Position> {
        self.row.commit.committed.filter(|_| !self.has_late_work()).map(|it| self.position_of(it))
    }

    /// The text that was stored with the committed offset when we took the partition over, unless
    /// it was too long for the storage.
    pub fn committed_metadata(&self) -> Option<&'a str> {
        self.texts.found_metadata(self.slot).filter(|_| !self.has_late_work())
    }

    /// Whether it has come back, and work of the earlier assignment will count if nobody has
    /// committed since.
    pub fn has_late_work(&self) -> bool {
        self.row.late && self.row.is_owned()
    }

    /// How many records await their ack.
    pub fn unfinished(&self) -> u32 {
        self.row.unfinished
    }

    /// The offset of the oldest record that awaits its ack.
    pub fn lowest_unfinished(&self) -> Option<i64> {
        self.row.processed.filter(|_| self.row.unfinished > 0).map(Place::offset)
    }

    /// The high watermark at the last fetch.
    pub fn log_end(&self) -> Option<i64> {
        self.row.log_end
    }

    /// How many offsets lie between the processed position and the high watermark.
    pub fn lag(&self) -> Option<u64> {
        Some(self.row.log_end?.saturating_sub(self.processed()?.offset()).max(0).unsigned_abs())
    }

    pub(super) fn position_of(&self, place: Place) -> Position {
        let topic_id = self.texts.topic(self.row.topic).1;
        Position::new(place.offset, place.leader_epoch).with_topic_id(topic_id)
    }
}

impl fmt::Debug for PartitionView<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Partition")
            .field("topic", &self.topic())
            .field("partition", &self.partition())
            .field("paused", &self.is_paused())
            .field("processed", &self.processed().map(Position::offset))
            .field("committed", &self.committed().map(Position::offset))
            .finish_non_exhaustive()
    }
}

impl<S: Storage> Tracker<S> {
    /// The partitions that are ours, including those being handed over.
    pub fn partitions(&self) -> Partitions<'_> {
        Partitions { rows: self.table.rows(), member: Partition::is_owned }
    }

    /// One partition, if it is ours.
    pub fn partition(&self, topic: &str, partition: i32) -> Option<PartitionView<'_>> {
        Some(self.table.rows().at(self.table.find_owned(topic, partition)?))
    }

    /// The partitions of one topic that are ours.
    pub fn partitions_of(&self, topic: &str) -> Partitions<'_> {
        let ranks = self.table.find_topic(topic).map_or(0..0, |row| self.table.ranks_of(row));
        let rows = Rows { order: &self.table.order[ranks], ..self.table.rows() };
        Partitions { rows, member: Partition::is_owned }
    }

    /// One partition by its topic's key, if it is ours.
    pub fn partition_of(&self, topic: TopicKey, partition: i32) -> Option<PartitionView<'_>> {
        let view = self.table.rows().at(self.table.find(topic.0 as usize, partition)?);
        view.row.is_owned().then_some(view)
    }

    /// The partition that a reading is for, unless the reading is stale.
    pub fn partition_at(&self, reading: Reading) -> Option<PartitionView<'_>> {
        Some(self.table.rows().at(self.table.current(reading)?))
    }

    /// The topics of which a partition is ours.
    pub fn topics(&self) -> impl Iterator<Item = &str> + Clone {
        self.partitions().topics()
    }

    /// The topics to ask metadata for: ours, and those that were just handed over with records
    /// unread, since the reason may be that they are gone.
    pub fn metadata_topics(&self) -> impl Iterator<Item = &str> + Clone {
        let wanted = Partitions {
            rows: self.table.rows(),
            member: |row| row.is_owned() || row.was_left_unread,
        };
        wanted.topics()
    }

    /// The key of a topic, by name or, when the name is empty, by id. A search by id is quickest
    /// when `after` is the key of the topic before it in [`partitions`](Self::partitions).
    pub fn topic_key(&self, name: &str, id: [u8; 16], after: Option<TopicKey>) -> Option<TopicKey> {
        let row = match name {
            "" => self.table.find_topic_by_id(id, after.map_or(0, |key| key.0 as usize)),
            name => self.table.find_topic(name),
        };
        row.map(|row| TopicKey(row as u32))
    }

    /// The name behind a key. Once no partition of that topic is ours and the application has been
    /// told so, the key may come to stand for another topic.
    pub fn topic_name(&self, key: TopicKey) -> Option<&str> {
        self.table
            .topics
            .get(key.0 as usize)
            .map(|topic| &*topic.name)
            .filter(|name| !name.is_empty())
    }
}
