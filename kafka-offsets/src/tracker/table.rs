//! The topic and partition tables. A row keeps its index for as long as it is in use.

use core::{ops::Range, time::Duration};

use super::{
    Error, Reading,
    partition::{Partition, Tenure},
    window::{Block, Window},
};
use crate::{
    Storage,
    storage::{List, Text},
};

pub(super) struct Topic<S: Storage> {
    /// Empty when the row is free.
    pub name: S::Name,
    pub id: [u8; 16],
    /// It has no id, and has been found to be gone. If it comes back, it is another.
    pub is_deleted: bool,
    /// The group may still have offsets from before it was deleted, and none of it has started since.
    pub has_stale_commits: bool,
    /// When a broker last knew it by `id`, or was asked.
    pub confirmed_at: Option<Duration>,
    /// The application's wish for the whole topic, where it differs from that for everything.
    pub paused: Option<bool>,
    /// How many partition rows and single pauses refer to it.
    pub users: u32,
}

impl<S: Storage> Topic<S> {
    const UNUSED: Self = Self {
        name: Text::EMPTY,
        id: [0; 16],
        is_deleted: false,
        has_stale_commits: false,
        confirmed_at: None,
        paused: None,
        users: 0,
    };
}

/// The parts of a partition whose type depends on the storage.
pub(super) struct Details<S: Storage> {
    pub window: Window<S::Blocks<Block>>,
    pub metadata: S::Metadata,
    pub found_metadata: Option<S::Metadata>,
}

impl<S: Storage> Details<S> {
    const EMPTY: Self = Self { window: Window::EMPTY, metadata: Text::EMPTY, found_metadata: None };
}

pub(super) struct Table<S: Storage> {
    pub topics: S::Topics<Topic<S>>,
    /// The topic rows in use, by name.
    pub by_name: S::Topics<u32>,
    pub partitions: S::Partitions<Partition>,
    pub details: S::Partitions<Details<S>>,
    /// The partition rows in use, by topic row and then by partition.
    pub order: S::Partitions<u32>,
    vacant: S::Partitions<u32>,
}

/// The error for a table of `length` that may hold no more, by its storage or by `limit`.
pub(super) fn check_room(
    table: &'static str,
    length: usize,
    capacity: usize,
    limit: u32,
) -> Result<(), Error> {
    let capacity = capacity.min(limit as usize);
    if length < capacity { Ok(()) } else { Err(Error::Full { table, capacity }) }
}

impl<S: Storage> Table<S> {
    pub const EMPTY: Self = Self {
        topics: List::EMPTY,
        by_name: List::EMPTY,
        partitions: List::EMPTY,
        details: List::EMPTY,
        order: List::EMPTY,
        vacant: List::EMPTY,
    };

    pub fn find_topic(&self, name: &str) -> Option<usize> {
        self.name_rank(name).ok().map(|rank| self.by_name[rank] as usize)
    }

    /// Replies name topics in the order of the request, so the search starts at the row `near`.
    pub fn find_topic_by_id(&self, id: [u8; 16], near: usize) -> Option<usize> {
        let count = self.topics.len();
        let mut rows = (near.min(count)..count).chain(0..near.min(count));
        rows.find(|&row| self.topics[row].id == id).filter(|_| id != [0; 16])
    }

    pub fn topic_of(&self, slot: usize) -> &Topic<S> {
        &self.topics[self.partitions[slot].topic as usize]
    }

    pub fn find(&self, topic: usize, partition: i32) -> Option<usize> {
        self.rank(topic, partition).ok().map(|rank| self.order[rank] as usize)
    }

    pub fn find_by_name(&self, topic: &str, partition: i32) -> Option<usize> {
        self.find(self.find_topic(topic)?, partition)
    }

    pub fn find_owned(&self, topic: &str, partition: i32) -> Option<usize> {
        self.find_by_name(topic, partition).filter(|&slot| self.partitions[slot].is_owned())
    }

    /// The row of a reading that is still valid.
    #[inline]
    pub fn current(&self, reading: Reading) -> Option<usize> {
        let partition = self.partitions.get(reading.index())?;
        (partition.reading == reading.serial && partition.has_position() && partition.is_owned())
            .then_some(reading.index())
    }

    /// Where a topic's partitions lie in `order`.
    pub fn ranks_of(&self, topic: usize) -> Range<usize> {
        let topic_at = |slot: &u32| self.partitions[*slot as usize].topic as usize;
        self.order.partition_point(|slot| topic_at(slot) < topic)
            ..self.order.partition_point(|slot| topic_at(slot) <= topic)
    }

    /// Finds or adds a topic. One that nothing comes to use is dropped by the next sweep.
    pub fn intern(&mut self, name: &str, limit: u32) -> Result<usize, Error> {
        if let Some(topic) = self.find_topic(name) {
            return Ok(topic);
        }
        if name.is_empty() {
            return Err(Error::Invalid { rule: "a topic name cannot be empty" });
        }
        if name.len() > S::Name::CAPACITY {
            return Err(Error::Full { table: "NAME_BYTES", capacity: S::Name::CAPACITY });
        }
        self.make_room(|table| {
            check_room("TOPICS", table.by_name.len(), <S::Topics<u32>>::CAPACITY, limit)
        })?;
        let free = (self.by_name.len() < self.topics.len())
            .then(|| self.topics.iter().position(|topic| topic.name.is_empty()))
            .flatten();
        let row = free.unwrap_or_else(|| {
            self.topics.append(Topic::UNUSED);
            self.topics.len() - 1
        });
        let (Ok(rank) | Err(rank)) = self.name_rank(name);
        self.topics[row].name.set(name);
        self.by_name.put(rank, row as u32);
        Ok(row)
    }

    /// Finds or adds the row of a partition.
    pub fn row(&mut self, name: &str, index: i32, limit: u32) -> Result<usize, Error> {
        if let Some(slot) = self.find_topic(name).and_then(|topic| self.find(topic, index)) {
            return Ok(slot);
        }
        self.make_room(|table| {
            check_room("PARTITIONS", table.order.len(), <S::Partitions<u32>>::CAPACITY, limit)
        })?;
        let topic = self.intern(name, limit)?;
        self.topics[topic].users += 1;
        let partition = Partition::new(topic as u32, index);
        let slot = if let Some(&slot) = self.vacant.last() {
            self.vacant.take(self.vacant.len() - 1);
            self.partitions[slot as usize] = partition;
            slot as usize
        } else {
            self.partitions.append(partition);
            self.details.append(Details::EMPTY);
            self.partitions.len() - 1
        };
        let (Ok(rank) | Err(rank)) = self.rank(topic, index);
        self.order.put(rank, slot as u32);
        Ok(slot)
    }

    /// Frees the rows that serve no purpose any more.
    pub fn sweep(&mut self) {
        self.free(|row| {
            !row.has_uncommitted_work() && row.in_hand.is_none() && !row.was_left_unread
        });
    }

    /// Late work gives way to an assignment or a pause: forgetting it costs only repeats.
    fn make_room(&mut self, check: impl Fn(&Self) -> Result<(), Error>) -> Result<(), Error> {
        if check(self).is_err() {
            self.free(|partition| !partition.has_uncommitted_work());
        }
        if check(self).is_err() {
            self.topics.iter_mut().for_each(|topic| topic.has_stale_commits &= topic.users > 0);
            self.free(|_| true);
        }
        check(self)
    }

    fn free(&mut self, spare: impl Fn(&Partition) -> bool) {
        let Self { topics, by_name, partitions, details, order, vacant } = self;
        order.keep(|&slot| {
            let partition = &mut partitions[slot as usize];
            if partition.is_busy() || !spare(partition) {
                return true;
            }
            topics[partition.topic as usize].users -= 1;
            *partition = Partition { tenure: Tenure::Vacant, ..Partition::new(0, 0) };
            details[slot as usize] = Details::EMPTY;
            vacant.append(slot);
            false
        });
        by_name.keep(|&row| {
            let topic = &mut topics[row as usize];
            let used = topic.users > 0 || topic.paused.is_some() || topic.has_stale_commits;
            if !used {
                *topic = Topic::UNUSED;
            }
            used
        });
    }

    fn name_rank(&self, name: &str) -> Result<usize, usize> {
        self.by_name.binary_search_by(|&row| (*self.topics[row as usize].name).cmp(name))
    }

    fn rank(&self, topic: usize, index: i32) -> Result<usize, usize> {
        self.order.binary_search_by_key(&(topic, index), |&slot| {
            let partition = &self.partitions[slot as usize];
            (partition.topic as usize, partition.index)
        })
    }
}
