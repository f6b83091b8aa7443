//! The topics that a member knows by name, in order of name.

use core::ops::Range;

use super::ownership::Ownership;
use super::text::utf8;
use crate::storage::{Full, Limits, Rows, Storage, Table};

/// The id of a topic whose id is not known, and of every partition under the classic protocol.
pub(super) const NO_ID: [u8; 16] = [0; 16];

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Topic {
    name_start: u32,
    name_len: u16,
    pub(super) id: [u8; 16],
    pub(super) subscribed: bool,
    /// Some member of the group that we lead subscribes to it.
    pub(super) watched: bool,
    /// Watched, with no metadata since the election.
    pub(super) stale: bool,
    /// Scratch for passes over the table.
    pub(super) marked: bool,
    pub(super) partitions: u32,
    /// How many partitions metadata last showed, but for changes during a join.
    pub(super) known_partitions: Option<u32>,
    /// The fewest partitions that metadata has shown since the member took an interest: none if the
    /// topic has been missing, or was made again.
    pub(super) fewest_partitions: Option<u32>,
    /// A digest of its replicas' racks, to notice a change.
    pub(super) placement: u32,
    /// Where its entries start in the leader's rack table.
    pub(super) racks_at: Option<u32>,
}

impl Topic {
    /// Takes what metadata says of it, and says whether it has been made again.
    pub(super) fn see(&mut self, id: [u8; 16], partitions: u32) -> bool {
        let earlier = if id == NO_ID { id } else { core::mem::replace(&mut self.id, id) };
        let is_another = earlier != NO_ID && earlier != id;
        let seen = if is_another { 0 } else { partitions };
        self.fewest_partitions = Some(self.fewest_partitions.unwrap_or(seen).min(seen));
        is_another
    }

    fn name_range(&self) -> Range<usize> {
        self.name_start as usize..self.name_start as usize + usize::from(self.name_len)
    }
}

/// A view of [`Topics`] that does not depend on the storage.
#[derive(Clone, Copy, Debug)]
pub(super) struct Names<'a> {
    pub(super) rows: &'a [Topic],
    text: &'a [u8],
}

impl<'a> Names<'a> {
    pub(super) fn of(self, topic: &Topic) -> &'a str {
        utf8(&self.text[topic.name_range()])
    }

    pub(super) fn get(self, index: u32) -> Option<&'a str> {
        self.rows.get(index as usize).map(|topic| self.of(topic))
    }

    /// The topic's index, or the one that it would have.
    pub(super) fn find(self, name: &str) -> Result<usize, usize> {
        self.rows.binary_search_by(|topic| self.text[topic.name_range()].cmp(name.as_bytes()))
    }

    pub(super) fn subscribed(self) -> TopicNames<'a> {
        TopicNames { names: self, watched_too: false }
    }

    pub(super) fn subscribed_or_watched(self) -> TopicNames<'a> {
        TopicNames { names: self, watched_too: true }
    }
}

/// Topic names, in order.
#[derive(Clone)]
pub struct TopicNames<'a> {
    names: Names<'a>,
    watched_too: bool,
}

impl TopicNames<'_> {
    /// Whether a name is among those still to come. It is a binary search.
    pub fn contains(&self, name: &str) -> bool {
        self.names.find(name).is_ok_and(|index| self.lists(&self.names.rows[index]))
    }

    fn lists(&self, topic: &Topic) -> bool {
        topic.subscribed || (self.watched_too && topic.watched)
    }
}

impl<'a> Iterator for TopicNames<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        loop {
            let topic = self.names.rows.split_off_first()?;
            if self.lists(topic) {
                return Some(self.names.of(topic));
            }
        }
    }
}

debug_as_list!(TopicNames);

pub(super) struct Topics<S: Storage> {
    pub(super) rows: Rows<S::Topics<Topic>>,
    text: Rows<S::Text>,
}

impl<S: Storage> Topics<S> {
    pub(super) const fn new() -> Self {
        Self { rows: Rows::new(Table::Topics), text: Rows::new(Table::Text) }
    }

    pub(super) fn reset(&mut self, limits: &Limits) {
        self.rows.reset(limits);
        self.text.reset(limits);
    }

    pub(super) fn names(&self) -> Names<'_> {
        Names { rows: &self.rows, text: &self.text }
    }

    /// The index of a name that has passed [`is_topic_name`], which is added if it is new.
    pub(super) fn intern(&mut self, name: &str, owned: &mut Ownership<S>) -> Result<usize, Full> {
        let index = match self.names().find(name) {
            Ok(index) => return Ok(index),
            Err(index) => index,
        };
        let start = self.text.append(name.as_bytes())?.start;
        let row =
            self.rows.resize_range(index..index, 1).inspect_err(|_| self.text.truncate(start))?;
        row.fill(Topic {
            name_start: start as u32,
            name_len: name.len() as u16,
            ..Topic::default()
        });
        for topic in owned.topic_indexes().filter(|topic| **topic as usize >= index) {
            *topic += 1;
        }
        Ok(index)
    }

    /// Removes a topic that `owned` does not refer to.
    pub(super) fn remove(&mut self, index: usize, owned: &mut Ownership<S>) {
        for topic in owned.topic_indexes().filter(|topic| **topic as usize > index) {
            *topic -= 1;
        }
        let name = self.rows[index].name_range();
        self.rows.remove(index..index + 1);
        for topic in self.rows.iter_mut().filter(|topic| topic.name_start as usize > name.start) {
            topic.name_start -= name.len() as u32;
        }
        self.text.remove(name);
    }
}

pub(super) fn is_topic_name(name: &str) -> bool {
    (1..=249).contains(&name.len())
        && !matches!(name, "." | "..")
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
