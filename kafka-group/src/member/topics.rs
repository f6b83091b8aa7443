//! The topics that a member knows by name, in order of name.
//!
//! Partitions refer to their topic by its index here, so whatever adds or removes a topic also
//! renumbers the partitions. A topic stays while it is subscribed to, watched or referred to.
//!
//! That costs a pass over the tables. So on the heap, where they can be long, a run of new topics
//! waits behind the others, and one pass sorts them all in.

use core::mem;
use core::ops::{Deref, DerefMut, Range};

use super::ownership::Ownership;
use super::partition_row::NO_ID;
use super::text::utf8;
use crate::storage::{Full, Limits, Note, Rows, Storage, Table};

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Topic {
    name_start: u32,
    name_len: u16,
    id: [u8; 16],
    is_subscribed: bool,
    /// Scratch for passes over the table.
    is_marked: bool,
    /// The fewest partitions that metadata has shown since the member took an interest: zero if the
    /// topic has been missing, or was made again.
    fewest_partitions: Option<u32>,
    pub(super) watch: Watch,
    pub(super) layout: Layout,
}

/// Whether this member watches the topic for its classic group, which must rebalance if it changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Watch {
    #[default]
    No,
    /// Yes, but no metadata has come since the watch began.
    AwaitsMetadata,
    Yes,
}

/// What a classic member knows of a topic's partitions.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Layout {
    /// How many the group's assignment is based on.
    pub(super) assigned_partitions: u32,
    /// How many metadata last showed, leaving out what it showed during a join.
    pub(super) partitions_before_join: Option<u32>,
    /// A digest of the replicas' racks, or zero if they are not known.
    pub(super) racks_digest: u32,
    /// Where the partitions start in the leader's table of racks.
    pub(super) racks_start: Option<u32>,
}

impl Topic {
    pub(super) fn id(&self) -> [u8; 16] {
        self.id
    }

    pub(super) fn set_id(&mut self, id: [u8; 16]) {
        self.id = id;
    }

    pub(super) fn is_subscribed(&self) -> bool {
        self.is_subscribed
    }

    pub(super) fn fewest_partitions(&self) -> Option<u32> {
        self.fewest_partitions
    }

    /// Takes what metadata says of it, and says whether it has been made again.
    pub(super) fn note_metadata(&mut self, id: [u8; 16], partitions: u32) -> bool {
        let earlier = if id == NO_ID { id } else { mem::replace(&mut self.id, id) };
        let is_made_again = earlier != NO_ID && earlier != id;
        let seen = if is_made_again { 0 } else { partitions };
        self.fewest_partitions = Some(self.fewest_partitions.unwrap_or(seen).min(seen));
        is_made_again
    }

    fn name_range(&self) -> Range<usize> {
        self.name_start as usize..self.name_start as usize + usize::from(self.name_len)
    }
}

/// A view of [`Topics`] that does not depend on the storage.
#[derive(Clone, Copy, Debug)]
pub(super) struct Names<'a> {
    rows: &'a [Topic],
    text: &'a [u8],
}

impl<'a> Names<'a> {
    pub(super) fn rows(self) -> &'a [Topic] {
        self.rows
    }

    pub(super) fn of(self, topic: &Topic) -> &'a str {
        utf8(&self.text[topic.name_range()])
    }

    pub(super) fn get(self, index: u32) -> Option<&'a str> {
        self.rows.get(index as usize).map(|topic| self.of(topic))
    }

    pub(super) fn find(self, name: &str) -> Option<usize> {
        self.search(name).ok()
    }

    /// The topic's index, or the one that it would have.
    fn search(self, name: &str) -> Result<usize, usize> {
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
        self.names.find(name).is_some_and(|index| self.lists(&self.names.rows[index]))
    }

    fn lists(&self, topic: &Topic) -> bool {
        topic.is_subscribed || (self.watched_too && topic.watch != Watch::No)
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
    rows: Rows<S::Topics<Topic>>,
    text: Rows<S::Text>,
    /// While sorting is put off: how many rows are in order. The rest cannot be found by name, and
    /// may repeat each other.
    sorted: S::HeapOnly<usize>,
}

impl<S: Storage> Topics<S> {
    pub(super) const fn new() -> Self {
        Self { rows: Rows::new(Table::Topics), text: Rows::new(Table::Text), sorted: Note::NONE }
    }

    pub(super) fn reset(&mut self, limits: &Limits) {
        self.rows.reset(limits);
        self.text.reset(limits);
        self.sorted.set(None);
    }

    pub(super) fn names(&self) -> Names<'_> {
        let rows = self.sorted.get().map_or(&*self.rows, |sorted| &self.rows[..sorted]);
        Names { rows, text: &self.text }
    }

    /// New topics wait behind the others until [`sort`](Self::sort).
    #[inline(always)]
    pub(super) fn put_off_sorting(&mut self) {
        self.sorted.set(self.sorted.get().or(Some(self.rows.len())));
    }

    /// Gives the topics that have waited their places.
    #[inline(always)]
    pub(super) fn sort(&mut self, owned: &mut Ownership<S>) -> Result<(), Full> {
        match self.sorted.get() {
            Some(sorted) if sorted < self.rows.len() => self.rebuild(owned, |_| true)?,
            _ => self.sorted.set(None),
        }
        Ok(())
    }

    /// The index of a name that has passed [`is_topic_name`], which is added if it is new.
    pub(super) fn intern(&mut self, name: &str, owned: &mut Ownership<S>) -> Result<usize, Full> {
        let index = match self.names().search(name) {
            Ok(index) => return Ok(index),
            Err(index) => index,
        };
        let Some(sorted) = self.sorted.get() else {
            self.insert(index, name)?;
            for topic in owned.topic_indexes().filter(|topic| **topic as usize >= index) {
                *topic += 1;
            }
            return Ok(index);
        };
        // Repeats must neither pile up nor take the last room.
        let waiting = self.rows.len() - sorted;
        if waiting <= sorted {
            match self.insert(self.rows.len(), name) {
                Ok(()) => return Ok(self.rows.len() - 1),
                Err(full) if waiting == 0 => return Err(full),
                Err(_) => {}
            }
        }
        self.sort(owned)?;
        self.put_off_sorting();
        self.intern(name, owned)
    }

    #[inline(always)]
    fn insert(&mut self, index: usize, name: &str) -> Result<(), Full> {
        let start = self.text.append(name.as_bytes())?.start;
        let row =
            self.rows.resize_range(index..index, 1).inspect_err(|_| self.text.truncate(start))?;
        row.fill(Topic {
            name_start: start as u32,
            name_len: name.len() as u16,
            ..Topic::default()
        });
        Ok(())
    }

    /// Makes room in the table. It leaves every row unmarked, so it is also the first step in
    /// replacing the subscription.
    pub(super) fn remove_unused(&mut self, owned: &mut Ownership<S>) {
        owned.forget_latest_event();
        for topic in self.rows.iter_mut() {
            topic.is_marked = topic.is_subscribed || topic.watch != Watch::No;
        }
        for topic in owned.topic_indexes() {
            self.rows[*topic as usize].is_marked = true;
        }
        // Without the memory for new tables, the topics go one by one.
        if S::IS_HEAP
            && !self.rows.iter().all(|topic| topic.is_marked)
            && self.rebuild(owned, |topic| topic.is_marked).is_ok()
        {
            return self.rows.iter_mut().for_each(|topic| topic.is_marked = false);
        }
        for index in (0..self.rows.len()).rev() {
            if !mem::take(&mut self.rows[index].is_marked) {
                self.remove(index, owned);
            }
        }
    }

    /// Adds a topic to the next subscription. Nothing changes until that is whole, since a later name
    /// may be refused.
    pub(super) fn mark(&mut self, name: &str, owned: &mut Ownership<S>) -> Result<(), Full> {
        let index = self.intern(name, owned)?;
        self.rows[index].is_marked = true;
        Ok(())
    }

    pub(super) fn any_is_marked(&self) -> bool {
        self.rows.iter().any(|topic| topic.is_marked)
    }

    /// Makes the marked topics the subscription, and says whether that is a change.
    pub(super) fn subscribe_to_marked(&mut self) -> bool {
        self.rows.iter_mut().fold(false, |has_changed, topic| {
            has_changed
                | (mem::replace(&mut topic.is_subscribed, topic.is_marked) != topic.is_marked)
        })
    }

    pub(super) fn unsubscribe_all(&mut self) {
        self.rows.iter_mut().for_each(|topic| topic.is_subscribed = false);
    }

    /// Writes the tables anew, in order, with the topics that pass `keep`. Those must include all
    /// that `owned` refers to. Of rows with the same name the last stays. An error changes nothing.
    fn rebuild(&mut self, owned: &mut Ownership<S>, keep: fn(&Topic) -> bool) -> Result<(), Full> {
        let [mut order, mut new_indexes] =
            [(); 2].map(|()| Rows::<S::Topics<u32>>::like(&self.rows));
        new_indexes.extend(self.rows.len())?;
        for (index, _) in (0..).zip(self.rows.iter()).filter(|(_, topic)| keep(topic)) {
            order.push(index)?;
        }
        let name = |index: &u32| &self.text[self.rows[*index as usize].name_range()];
        crate::sort::by_key(&mut order, |index| (name(index), *index));
        let mut new =
            Self { rows: Rows::like(&self.rows), text: Rows::like(&self.text), sorted: Note::NONE };
        for repeats in order.chunk_by(|a, b| name(a) == name(b)) {
            repeats.iter().for_each(|&index| new_indexes[index as usize] = new.rows.len() as u32);
            let last = &repeats[repeats.len() - 1];
            let name_start = new.text.append(name(last))?.start as u32;
            new.rows.push(Topic { name_start, ..self.rows[*last as usize] })?;
        }
        owned.topic_indexes().for_each(|topic| *topic = new_indexes[*topic as usize]);
        *self = new;
        Ok(())
    }

    /// Removes a topic that `owned` does not refer to.
    fn remove(&mut self, index: usize, owned: &mut Ownership<S>) {
        if let Some(sorted) = self.sorted.get().filter(|sorted| index < *sorted) {
            self.sorted.set(Some(sorted - 1));
        }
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

impl<S: Storage> Deref for Topics<S> {
    type Target = [Topic];

    fn deref(&self) -> &[Topic] {
        &self.rows
    }
}

impl<S: Storage> DerefMut for Topics<S> {
    fn deref_mut(&mut self) -> &mut [Topic] {
        &mut self.rows
    }
}

/// Whether Kafka allows the name for a topic.
pub(super) fn is_topic_name(name: &str) -> bool {
    (1..=249).contains(&name.len())
        && !matches!(name, "." | "..")
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-".contains(&byte))
}
