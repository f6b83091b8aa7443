//! The table of partitions, and the topics that they belong to.
//!
//! A partition keeps its *slot*, the index of its row, for as long as the row is in use. A row
//! outlives the assignment while it holds late work or an event that is still due.

use core::ops::Range;

use super::{
    config::Config,
    context::Context,
    error::Error,
    partition::{
        Partition,
        commit_metadata::CommitMetadata,
        details::Details,
        given_back::{Attempts, Retries, Retry},
        transitions::PartitionMut,
        window::{Block, Window},
    },
    position::OffsetAndEpoch,
    token::ReadToken,
    topic::Topics,
};
use crate::{Storage, storage::List};

pub(crate) struct Table<S: Storage> {
    pub topics: Topics<S>,
    rows: S::Partitions<Partition>,
    /// One for each row.
    details: S::Partitions<Details<S>>,
    /// The slots in use, sorted by topic row and then by partition.
    order: S::Partitions<u32>,
    free: S::Partitions<u32>,
}

impl<S: Storage> Table<S> {
    pub const EMPTY: Self = Self {
        topics: Topics::EMPTY,
        rows: List::EMPTY,
        details: List::EMPTY,
        order: List::EMPTY,
        free: List::EMPTY,
    };

    /// All rows, by slot. A free one looks like a partition that was never ours.
    #[inline]
    pub fn rows(&self) -> &[Partition] {
        &self.rows
    }

    #[inline]
    pub fn rows_mut(&mut self) -> &mut [Partition] {
        &mut self.rows
    }

    pub fn slots(&self) -> Range<usize> {
        0..self.rows.len()
    }

    /// The slots in use, those of one topic together and by ascending partition.
    pub fn order(&self) -> &[u32] {
        &self.order
    }

    /// Where a topic's partitions lie in the [order](Self::order).
    pub fn ranks_of(&self, topic: usize) -> Range<usize> {
        let topic_at = |slot: &u32| self.rows[*slot as usize].topic();
        self.order.partition_point(|slot| topic_at(slot) < topic)
            ..self.order.partition_point(|slot| topic_at(slot) <= topic)
    }

    pub fn ranks_of_name(&self, topic: &str) -> Range<usize> {
        self.topics.find(topic).map_or(0..0, |topic| self.ranks_of(topic))
    }

    pub fn slot_at(&self, rank: usize) -> usize {
        self.order[rank] as usize
    }

    #[inline]
    pub fn details(&self, slot: usize) -> &Details<S> {
        &self.details[slot]
    }

    pub fn set_commit_metadata(&mut self, slot: usize, metadata: &str) -> Result<(), Error> {
        self.details[slot].metadata.set_text(metadata)?;
        self.rows[slot].commit.set_has_new_metadata(true);
        Ok(())
    }

    pub fn commit_metadata_mut(&mut self, slot: usize) -> &mut CommitMetadata<S::Metadata> {
        &mut self.details[slot].metadata
    }

    /// Brings the acks in the metadata up to date, for the partitions whose processed offset is about
    /// to be approved. The ranges stay as they are until the next approval, so a retry sends no more
    /// than was asked for.
    pub fn store_acks(&mut self, config: &Config, is_approved: fn(&Partition) -> bool) {
        if !Details::<S>::stores_acks(config) {
            return;
        }
        for (row, details) in self.rows.iter_mut().zip(self.details.iter_mut()) {
            if is_approved(row)
                && row.commits_processed()
                && let Some(processed) = row.progress.processed()
                && let Some(binding) = row.binding(self.topics.get(row.topic()), processed)
                && details.store_acks(&row.progress, &binding)
            {
                row.commit.set_has_new_metadata(true);
            }
        }
    }

    /// Delivery is about to move on to `next`. Stored acks need to know where each leader epoch ends.
    #[inline]
    pub fn note_epoch(&mut self, slot: usize, next: OffsetAndEpoch, config: &Config) {
        let progress = &self.rows[slot].progress;
        if Details::<S>::stores_acks(config)
            && next.leader_epoch != progress.delivered().leader_epoch
            && next.offset > progress.delivered().offset
        {
            self.details[slot].acks.end_epoch(progress);
        }
    }

    /// A partition, for delivering and acking.
    #[inline]
    pub fn with_window(&mut self, slot: usize) -> (&mut Partition, &mut Window<S::Blocks<Block>>) {
        (&mut self.rows[slot], &mut self.details[slot].window)
    }

    pub fn retries_mut(&mut self, slot: usize) -> &mut Retries<S::Retries<Retry>> {
        &mut self.details[slot].retries
    }

    pub fn attempts_mut(&mut self, slot: usize) -> &mut Attempts<S::Retries<(i64, u16)>> {
        &mut self.details[slot].attempts
    }

    /// A partition, for a transition.
    pub fn partition_mut<'a>(&'a mut self, slot: usize, cx: &'a mut Context) -> PartitionMut<'a> {
        let row = &mut self.rows[slot];
        let topic = self.topics.get_mut(row.topic());
        PartitionMut::new(row, &mut self.details[slot], topic, cx)
    }

    pub fn find(&self, topic: usize, partition: i32) -> Option<usize> {
        self.search(topic, partition).ok().map(|rank| self.slot_at(rank))
    }

    pub fn find_by_name(&self, topic: &str, partition: i32) -> Option<usize> {
        self.find(self.topics.find(topic)?, partition)
    }

    pub fn find_owned(&self, topic: &str, partition: i32) -> Option<usize> {
        self.find_by_name(topic, partition).filter(|&slot| self.rows[slot].ownership.is_owned())
    }

    /// The slot of a token, unless the token is stale.
    #[inline]
    pub fn find_by_token(&self, token: ReadToken) -> Option<usize> {
        let row = self.rows.get(token.index())?;
        let is_valid = row.progress.read_serial() == token.serial
            && row.phase().has_position()
            && row.ownership.is_owned();
        is_valid.then_some(token.index())
    }

    /// Finds or adds a topic. One that nothing comes to use is dropped by the next sweep.
    pub fn find_or_add_topic(&mut self, name: &str, limit: u32) -> Result<usize, Error> {
        if let Some(topic) = self.topics.find(name) {
            return Ok(topic);
        }
        Topics::<S>::check_name(name)?;
        self.make_room(|table| table.topics.check_room(limit))?;
        Ok(self.topics.insert(name))
    }

    /// Finds or adds the row of a partition.
    pub fn find_or_add(&mut self, name: &str, index: i32, limit: u32) -> Result<usize, Error> {
        if let Some(slot) = self.find_by_name(name, index) {
            return Ok(slot);
        }
        let capacity = <S::Partitions<u32>>::CAPACITY;
        self.make_room(|table| {
            Error::check_room("PARTITIONS", table.order.len(), capacity, limit)
        })?;
        let topic = self.find_or_add_topic(name, limit)?;
        self.topics.get_mut(topic).add_reference();
        let row = Partition::new(topic, index);
        let slot = if let Some(&slot) = self.free.last() {
            self.free.take(self.free.len() - 1);
            self.rows[slot as usize] = row;
            slot as usize
        } else {
            self.rows.append(row);
            self.details.append(Details::EMPTY);
            self.rows.len() - 1
        };
        let (Ok(rank) | Err(rank)) = self.search(topic, index);
        self.order.put(rank, slot as u32);
        Ok(slot)
    }

    /// Frees the rows that serve no purpose any more.
    pub fn sweep(&mut self) {
        self.free_rows(|row| {
            !row.has_uncommitted_work()
                && !row.ownership.is_handling_event()
                && !row.progress.was_left_unread()
        });
    }

    /// Late work gives way to an assignment or a pause, since forgetting it costs only repeats.
    fn make_room(&mut self, check: impl Fn(&Self) -> Result<(), Error>) -> Result<(), Error> {
        if check(self).is_err() {
            self.free_rows(|row| !row.has_uncommitted_work());
        }
        if check(self).is_err() {
            self.topics.forget_stale_commits();
            self.free_rows(|_| true);
        }
        check(self)
    }

    fn free_rows(&mut self, can_spare: fn(&Partition) -> bool) {
        self.order.keep(|&slot| {
            let row = &mut self.rows[slot as usize];
            if row.is_in_use() || !can_spare(row) {
                return true;
            }
            self.topics.get_mut(row.topic()).remove_reference();
            *row = Partition::new(0, 0);
            self.details[slot as usize] = Details::EMPTY;
            self.free.append(slot);
            false
        });
        self.topics.free_unused();
    }

    fn search(&self, topic: usize, index: i32) -> Result<usize, usize> {
        self.order.binary_search_by_key(&(topic, index), |&slot| {
            let row = &self.rows[slot as usize];
            (row.topic(), row.index())
        })
    }
}
