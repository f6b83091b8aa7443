//! The topics that are owned or paused, and what is known of each one's identity.
//!
//! A topic keeps its row for as long as anything refers to it, so partitions and pauses store the
//! row's number instead of the name.

use core::{mem, time::Duration};

use super::{error::Error, position::NO_ID};
use crate::{
    Storage,
    storage::{Bookmark, List, Text},
};

/// What is known of a topic, apart from its name.
pub(crate) struct Topic {
    id: [u8; 16],
    /// It has no id, and has been found to be gone. If the name comes back, it is another topic.
    is_deleted: bool,
    /// The group may still have offsets from before the topic was deleted, as brokers before Kafka
    /// 0.11 keep them. This lasts until one of its partitions has found a position.
    has_stale_commits: bool,
    /// When a broker last knew it by `id`, or was asked.
    confirmed_at: Option<Duration>,
    /// Whether the whole topic is paused, where that differs from the setting for everything.
    paused: Option<bool>,
    /// How many partition rows and single pauses refer to it.
    references: u32,
}

/// What an id from metadata has shown.
#[derive(Clone, Copy)]
pub(crate) struct IdChange {
    /// The id differs from the one that we had, if we had any.
    pub is_new: bool,
    /// We had none.
    pub is_first: bool,
    /// The name now stands for another topic.
    pub is_recreated: bool,
}

impl Topic {
    const UNUSED: Self = Self {
        id: NO_ID,
        is_deleted: false,
        has_stale_commits: false,
        confirmed_at: None,
        paused: None,
        references: 0,
    };

    /// All zeros until metadata has given it, which brokers before Kafka 2.8 never do (KIP-516).
    pub fn id(&self) -> [u8; 16] {
        self.id
    }

    pub fn has_id(&self) -> bool {
        self.id != NO_ID
    }

    pub fn update_id(&mut self, id: [u8; 16]) -> IdChange {
        let is_new = id != NO_ID && id != self.id;
        let is_first = is_new && !self.has_id();
        let is_recreated = mem::take(&mut self.is_deleted) || (is_new && !is_first);
        if is_new {
            self.id = id;
        }
        IdChange { is_new, is_first, is_recreated }
    }

    /// A topic with an id needs no such mark, since its successor's id will differ.
    pub fn mark_deleted(&mut self) {
        self.is_deleted |= !self.has_id();
    }

    pub fn has_stale_commits(&self) -> bool {
        self.has_stale_commits
    }

    pub fn set_stale_commits(&mut self, are_stale: bool) {
        self.has_stale_commits = are_stale;
    }

    pub fn confirm(&mut self, now: Duration) {
        self.confirmed_at = Some(now);
    }

    pub fn was_confirmed_within(&self, period: Duration, now: Duration) -> bool {
        self.confirmed_at.is_some_and(|at| now.saturating_sub(at) < period)
    }

    pub fn paused(&self) -> Option<bool> {
        self.paused
    }

    pub fn set_paused(&mut self, paused: Option<bool>) {
        self.paused = paused;
    }

    pub fn add_reference(&mut self) {
        self.references += 1;
    }

    pub fn remove_reference(&mut self) {
        self.references -= 1;
    }

    fn is_used(&self) -> bool {
        self.references > 0 || self.paused.is_some() || self.has_stale_commits
    }
}

struct Row<S: Storage> {
    /// Empty when the row is free.
    name: S::Name,
    topic: Topic,
}

impl<S: Storage> Row<S> {
    const FREE: Self = Self { name: Text::EMPTY, topic: Topic::UNUSED };
}

pub(crate) struct Topics<S: Storage> {
    rows: S::Topics<Row<S>>,
    /// The rows in use, sorted by name.
    by_name: S::Topics<u32>,
    /// No row before this one is free.
    first_free: S::Bookmark,
}

impl<S: Storage> Topics<S> {
    pub const EMPTY: Self =
        Self { rows: List::EMPTY, by_name: List::EMPTY, first_free: Bookmark::START };

    pub fn get(&self, row: usize) -> &Topic {
        &self.rows[row].topic
    }

    pub fn get_mut(&mut self, row: usize) -> &mut Topic {
        &mut self.rows[row].topic
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Topic> {
        self.rows.iter_mut().map(|row| &mut row.topic)
    }

    /// Empty if the row is not in use.
    pub fn name(&self, row: usize) -> &str {
        self.rows.get(row).map_or("", |row| &row.name)
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.search(name).ok().map(|rank| self.by_name[rank] as usize)
    }

    /// Finds a topic that a reply names, by its id if the name is empty. Replies list topics in
    /// the order of the request, so a search by id starts at the row `near`.
    pub fn find_by_name_or_id(&self, name: &str, id: [u8; 16], near: usize) -> Option<usize> {
        if !name.is_empty() {
            return self.find(name);
        }
        let count = self.rows.len();
        let mut rows = (near.min(count)..count).chain(0..near.min(count));
        rows.find(|&row| self.get(row).id == id).filter(|_| id != NO_ID)
    }

    pub fn check_name(name: &str) -> Result<(), Error> {
        if name.is_empty() {
            return Err(Error::Invalid { rule: "a topic name cannot be empty" });
        }
        if name.len() > S::Name::CAPACITY {
            return Err(Error::Full { table: "NAME_BYTES", capacity: S::Name::CAPACITY });
        }
        Ok(())
    }

    pub fn check_room(&self, limit: u32) -> Result<(), Error> {
        Error::check_room("TOPICS", self.by_name.len(), <S::Topics<u32>>::CAPACITY, limit)
    }

    /// Adds a topic that is not there yet. The caller has checked the name and the room.
    pub fn insert(&mut self, name: &str) -> usize {
        let start = self.first_free.get();
        let row = start + self.rows[start..].iter().take_while(|row| !row.name.is_empty()).count();
        if row == self.rows.len() {
            self.rows.append(Row::FREE);
        }
        self.first_free.set(row + 1);
        let (Ok(rank) | Err(rank)) = self.search(name);
        self.rows[row].name.set(name);
        self.by_name.put(rank, row as u32);
        row
    }

    /// Lets go of the topics that are kept only because their commits are stale.
    pub fn forget_stale_commits(&mut self) {
        self.iter_mut().for_each(|topic| topic.has_stale_commits &= topic.references > 0);
    }

    pub fn free_unused(&mut self) {
        self.by_name.keep(|&index| {
            let row = &mut self.rows[index as usize];
            let is_used = row.topic.is_used();
            if !is_used {
                *row = Row::FREE;
                self.first_free.set(self.first_free.get().min(index as usize));
            }
            is_used
        });
    }

    fn search(&self, name: &str) -> Result<usize, usize> {
        self.by_name.binary_search_by(|&row| (*self.rows[row as usize].name).cmp(name))
    }
}
