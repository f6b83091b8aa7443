//! What the application has paused.
//!
//! This is kept apart from the assignment, so that no rebalance can clear it. There are three
//! levels: everything, a topic that differs from that, and a partition that differs from its topic.
//! Each partition's row has a copy of the result.

use super::{error::Error, table::Table, topic::Topics};
use crate::{Storage, storage::PartitionSet};

/// What to pause or resume. It need not be assigned.
///
/// The last call counts: resuming one partition of a paused topic resumes only that one, and a
/// call for a topic or for everything replaces all earlier ones within it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Scope<'a> {
    /// Every partition, now and in every later assignment.
    All,
    /// Every partition of a topic, including those that it gains later.
    Topic(&'a str),
    /// One partition.
    Partition(&'a str, i32),
}

pub(crate) struct Pauses<S: Storage> {
    is_all_paused: bool,
    /// The partitions, as topic row and index, that are the opposite of their topic.
    exceptions: S::Pauses,
}

impl<S: Storage> Pauses<S> {
    pub const NONE: Self = Self { is_all_paused: false, exceptions: PartitionSet::NONE };

    pub fn is_paused(&self, name: &str, partition: i32, topics: &Topics<S>) -> bool {
        let Some(topic) = topics.find(name) else { return self.is_all_paused };
        let is_exception = self.exceptions.has((topic as u32, partition));
        topics.get(topic).paused().unwrap_or(self.is_all_paused) != is_exception
    }

    /// Pauses or resumes, and says whether that may concern a partition of ours. No table grows
    /// beyond `limit`.
    pub fn set(
        &mut self,
        scope: Scope<'_>,
        paused: bool,
        limit: u32,
        table: &mut Table<S>,
    ) -> Result<bool, Error> {
        let ranks = match scope {
            Scope::All => {
                self.is_all_paused = paused;
                self.drop_exceptions(None, &mut table.topics);
                table.topics.iter_mut().for_each(|topic| topic.set_paused(None));
                0..table.order().len()
            }
            Scope::Topic(name) => {
                let differs = paused != self.is_all_paused;
                // A call that changes nothing must not fail for lack of room.
                if !differs && table.topics.find(name).is_none() {
                    return Ok(false);
                }
                let topic = table.find_or_add_topic(name, limit)?;
                table.topics.get_mut(topic).set_paused(differs.then_some(paused));
                self.drop_exceptions(Some(topic), &mut table.topics);
                table.ranks_of(topic)
            }
            Scope::Partition(_, ..0) => {
                return Err(Error::Invalid { rule: "a partition cannot be negative" });
            }
            Scope::Partition(name, index) => {
                if self.is_paused(name, index, &table.topics) != paused {
                    let topic = table.find_or_add_topic(name, limit)?;
                    self.toggle_exception(topic, index, limit, &mut table.topics)?;
                    if let Some(slot) = table.find(topic, index) {
                        table.rows_mut()[slot].is_paused = paused;
                    }
                }
                0..0
            }
        };
        for rank in ranks {
            let slot = table.slot_at(rank);
            table.rows_mut()[slot].is_paused = paused;
        }
        Ok(true)
    }

    fn toggle_exception(
        &mut self,
        topic: usize,
        index: i32,
        limit: u32,
        topics: &mut Topics<S>,
    ) -> Result<(), Error> {
        if self.exceptions.has((topic as u32, index)) {
            topics.get_mut(topic).remove_reference();
        } else {
            Error::check_room("PAUSES", self.exceptions.size(), S::Pauses::LIMIT, limit)?;
            topics.get_mut(topic).add_reference();
        }
        self.exceptions.toggle((topic as u32, index));
        Ok(())
    }

    /// Drops those of one topic, or all.
    fn drop_exceptions(&mut self, of_topic: Option<usize>, topics: &mut Topics<S>) {
        let removed = |topic| topics.get_mut(topic as usize).remove_reference();
        self.exceptions.remove_topic(of_topic.map(|topic| topic as u32), removed);
    }
}
