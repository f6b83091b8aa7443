//! Read-only views of the table. Their types do not depend on the storage, so a host's code need
//! not be generic.

use core::{fmt, ops::Range};

use super::{
    message::{LastAnswer, Need},
    notice::Notice,
    partition::{Partition, phase::Phase},
    position::{NO_ID, OffsetAndEpoch, Position},
    table::Table,
    token::ReadToken,
};
use crate::Storage;

/// Stands for a topic while one of its partitions is ours. See
/// [`Tracker::topic_name`](super::Tracker::topic_name).
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct TopicKey(pub(super) u32);

/// The parts of the tables whose types depend on the storage.
trait Texts: Sync {
    fn topic(&self, topic: usize) -> (&str, [u8; 16]);
    fn metadata(&self, slot: usize) -> &str;
    fn committed_metadata(&self, slot: usize) -> Option<&str>;
    fn lowest_out(&self, slot: usize) -> Option<i64>;
}

impl<S: Storage> Texts for Table<S> {
    fn topic(&self, topic: usize) -> (&str, [u8; 16]) {
        (self.topics.name(topic), self.topics.get(topic).id())
    }

    fn metadata(&self, slot: usize) -> &str {
        self.details(slot).metadata.as_str()
    }

    fn committed_metadata(&self, slot: usize) -> Option<&str> {
        self.details(slot).committed_metadata()
    }

    fn lowest_out(&self, slot: usize) -> Option<i64> {
        self.details(slot).window.lowest_out()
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
    pub fn of<S: Storage>(table: &'a Table<S>) -> Self {
        Self { order: table.order(), partitions: table.rows(), texts: table }
    }

    pub fn slice(self, ranks: Range<usize>) -> Self {
        Self { order: &self.order[ranks], ..self }
    }

    pub fn matching(self, member: fn(&Partition) -> bool) -> Partitions<'a> {
        Partitions { rows: self, member }
    }

    pub fn at(self, slot: usize) -> PartitionView<'a> {
        PartitionView { slot, row: &self.partitions[slot], texts: self.texts }
    }

    pub fn iter(self) -> impl Iterator<Item = PartitionView<'a>> + Clone {
        self.order.iter().map(move |&slot| self.at(slot as usize))
    }

    pub fn by_topic(self) -> impl Iterator<Item = Self> + Clone {
        let topic = move |slot: &u32| self.partitions[*slot as usize].topic();
        self.order
            .chunk_by(move |a, b| topic(a) == topic(b))
            .map(move |order| Self { order, ..self })
    }
}

/// A set of partitions, those of one topic together and in ascending order.
#[derive(Clone, Copy)]
pub struct Partitions<'a> {
    rows: Rows<'a>,
    member: fn(&Partition) -> bool,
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

    pub(super) fn topics(self) -> impl Iterator<Item = &'a str> + Clone {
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

#[cfg(feature = "defmt")]
impl defmt::Format for Partitions<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        format_list(f, self.iter());
    }
}

#[cfg(feature = "defmt")]
pub(super) fn format_list(f: defmt::Formatter<'_>, items: impl Iterator<Item: defmt::Format>) {
    defmt::write!(f, "[");
    for (index, item) in items.enumerate() {
        if index > 0 {
            defmt::write!(f, ", ");
        }
        defmt::write!(f, "{}", item);
    }
    defmt::write!(f, "]");
}

/// Where one partition stands.
#[derive(Clone, Copy)]
pub struct PartitionView<'a> {
    slot: usize,
    row: &'a Partition,
    texts: &'a dyn Texts,
}

impl<'a> PartitionView<'a> {
    /// The topic's name.
    pub fn topic(&self) -> &'a str {
        self.texts.topic(self.row.topic()).0
    }

    /// The topic's id, if metadata has given it.
    pub fn topic_id(&self) -> Option<[u8; 16]> {
        Some(self.texts.topic(self.row.topic()).1).filter(|id| *id != NO_ID)
    }

    /// A small stand-in for the topic's name.
    pub fn topic_key(&self) -> TopicKey {
        TopicKey(self.row.topic() as u32)
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.row.index()
    }

    /// Whether the application has paused it.
    pub fn is_paused(&self) -> bool {
        self.row.is_paused
    }

    /// Whether it is being handed over.
    pub fn is_revoking(&self) -> bool {
        self.row.ownership.is_revoking()
    }

    /// Whether it waits for the application to seek, because the reset policy is none.
    pub fn is_stalled(&self) -> bool {
        matches!(self.row.phase(), Phase::Stalled(_))
    }

    /// Whether its first record waits for the commit of a position that the reset policy chose.
    pub fn is_committing_start(&self) -> bool {
        self.row.commit.blocks_delivery()
    }

    /// What keeps it from being read, as far as the tracker knows: the reason for a stall, a broker
    /// that refuses a lookup, or an open transaction.
    pub fn held_up_by(&self) -> Option<Notice> {
        self.row.held_up_by()
    }

    /// What it needs from the cluster before it can be read, and the last answer that it got. There
    /// is nothing while it needs only a fetch, or waits for the application.
    pub fn waits_for(&self) -> Option<(Need, LastAnswer)> {
        self.row.waits_for()
    }

    /// The [generation](super::Tracker::set_generation) in which it was announced.
    pub fn generation(&self) -> Option<i32> {
        Some(self.row.ownership.generation()).filter(|&generation| generation >= 0)
    }

    /// The leader's node id, if known.
    pub fn leader(&self) -> Option<i32> {
        self.row.leader.node()
    }

    /// The leader's epoch, or -1.
    pub fn leader_epoch(&self) -> i32 {
        self.row.leader.epoch()
    }

    /// The token for fetching and delivering from where it stands now.
    pub fn reading(&self) -> ReadToken {
        ReadToken { slot: self.slot as u32, serial: self.row.progress.read_serial() }
    }

    /// Whether it is ours to stay, and needs nothing but fetches. It may be paused.
    pub fn is_reading(&self) -> bool {
        self.row.is_reading()
    }

    /// Where to fetch from, if it should be fetched now.
    pub fn fetchable(&self) -> Option<Position> {
        let row = self.row;
        (row.is_reading() && !row.is_paused).then(|| self.position_of(row.progress.fetched()))
    }

    /// The position after the last batch that was fetched.
    pub fn fetched(&self) -> Option<Position> {
        self.row.phase().has_position().then(|| self.position_of(self.row.progress.fetched()))
    }

    /// The position after the last record that the application was given.
    pub fn delivered(&self) -> Option<Position> {
        self.processed().map(|_| self.position_of(self.row.progress.delivered()))
    }

    /// The position of the lowest unfinished record. This is what a commit stores, and what a
    /// transactional producer should send with its transaction (KIP-447).
    ///
    /// A partition that has come back has none until its committed offset is known.
    pub fn processed(&self) -> Option<Position> {
        self.row
            .progress
            .processed()
            .filter(|_| !self.has_late_work())
            .map(|it| self.position_of(it))
    }

    /// The position that the coordinator last confirmed.
    pub fn committed(&self) -> Option<Position> {
        self.row.commit.committed().filter(|_| !self.has_late_work()).map(|it| self.position_of(it))
    }

    /// The text that was stored with the committed offset when we took the partition over, unless
    /// it was too long for the storage. [Stored acks](super::Config::with_commit_acks) are left out.
    pub fn committed_metadata(&self) -> Option<&'a str> {
        self.texts.committed_metadata(self.slot).filter(|_| !self.has_late_work())
    }

    /// Whether it has come back, and work of the earlier assignment will count if nobody has
    /// committed since.
    pub fn has_late_work(&self) -> bool {
        self.row.progress.is_late() && self.row.ownership.is_owned()
    }

    /// How many records await their ack, those that were given back included.
    pub fn unfinished(&self) -> u32 {
        self.row.progress.unfinished()
    }

    /// The offset of the oldest record that the application has neither acked nor given back.
    pub fn lowest_unfinished(&self) -> Option<i64> {
        self.texts.lowest_out(self.slot)
    }

    /// The high watermark at the last fetch.
    pub fn log_end(&self) -> Option<i64> {
        self.row.progress.log_end()
    }

    /// How many offsets lie between the processed position and the high watermark.
    pub fn lag(&self) -> Option<u64> {
        Some(self.log_end()?.saturating_sub(self.processed()?.offset()).max(0).unsigned_abs())
    }

    pub(super) fn row(&self) -> &'a Partition {
        self.row
    }

    /// The text that is stored with our commits.
    pub(super) fn commit_metadata(&self) -> &'a str {
        self.texts.metadata(self.slot)
    }

    pub(super) fn position_of(&self, at: OffsetAndEpoch) -> Position {
        let topic_id = self.texts.topic(self.row.topic()).1;
        Position::new(at.offset, at.leader_epoch).with_topic_id(topic_id)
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

#[cfg(feature = "defmt")]
impl defmt::Format for PartitionView<'_> {
    fn format(&self, f: defmt::Formatter<'_>) {
        defmt::write!(
            f,
            "Partition {{ topic: {=str:?}, partition: {=i32}, paused: {=bool}, processed: {}, committed: {} }}",
            self.topic(),
            self.partition(),
            self.is_paused(),
            self.processed().map(Position::offset),
            self.committed().map(Position::offset),
        );
    }
}
