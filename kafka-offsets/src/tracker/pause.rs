//! Pause: the application's standing wish, kept apart from the assignment.

use super::{Error, Tracker, table::check_room};
use crate::{Storage, storage::List};

/// What to pause or resume. It need not be assigned.
///
/// The last word counts: resuming one partition of a paused topic resumes only that one, and a
/// word on a topic or on everything replaces all earlier ones within it.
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

pub(super) struct Pauses<S: Storage> {
    all: bool,
    /// The partitions, as topic row and index, whose wish is the opposite of their topic's. Sorted.
    exceptions: S::Pauses<(u32, i32)>,
}

impl<S: Storage> Pauses<S> {
    pub const NONE: Self = Self { all: false, exceptions: List::EMPTY };
}

impl<S: Storage> Tracker<S> {
    /// Stops delivery until [`resume`](Self::resume), whatever rebalances come between. No
    /// position moves.
    pub fn pause(&mut self, scope: Scope<'_>) -> Result<(), Error> {
        self.wish(scope, true)
    }

    /// Undoes a pause. It needs room only to make an exception to a wider pause.
    pub fn resume(&mut self, scope: Scope<'_>) -> Result<(), Error> {
        self.wish(scope, false)
    }

    /// Whether a partition is paused, assigned or not.
    pub fn is_paused(&self, topic: &str, partition: i32) -> bool {
        self.table.find_topic(topic).map_or(self.pauses.all, |row| self.wish_for(row, partition))
    }

    pub(super) fn wish_for(&self, topic: usize, partition: i32) -> bool {
        let excepted = self.pauses.exceptions.binary_search(&(topic as u32, partition)).is_ok();
        self.table.topics[topic].paused.unwrap_or(self.pauses.all) != excepted
    }

    fn wish(&mut self, scope: Scope<'_>, paused: bool) -> Result<(), Error> {
        let limit = self.config.max_partitions;
        let ranks = match scope {
            Scope::All => {
                self.pauses.all = paused;
                self.drop_exceptions(|_| true);
                self.table.topics.iter_mut().for_each(|topic| topic.paused = None);
                0..self.table.order.len()
            }
            Scope::Topic(name) => {
                if paused == self.pauses.all && self.table.find_topic(name).is_none() {
                    return Ok(());
                }
                let topic = self.table.intern(name, limit)?;
                self.table.topics[topic].paused = (paused != self.pauses.all).then_some(paused);
                self.drop_exceptions(|row| row == topic);
                self.table.ranks_of(topic)
            }
            Scope::Partition(_, ..0) => {
                return Err(Error::Invalid { rule: "a partition cannot be negative" });
            }
            Scope::Partition(name, index) => {
                if self.is_paused(name, index) != paused {
                    let topic = self.table.intern(name, limit)?;
                    self.flip(topic, index)?;
                    if let Some(slot) = self.table.find(topic, index) {
                        self.table.partitions[slot].paused = paused;
                    }
                }
                0..0
            }
        };
        for rank in ranks {
            self.table.partitions[self.table.order[rank] as usize].paused = paused;
        }
        self.next_serial();
        Ok(())
    }

    fn flip(&mut self, topic: usize, index: i32) -> Result<(), Error> {
        let exceptions = &mut self.pauses.exceptions;
        match exceptions.binary_search(&(topic as u32, index)) {
            Ok(at) => {
                exceptions.take(at);
                self.table.topics[topic].users -= 1;
            }
            Err(at) => {
                let capacity = <S::Pauses<(u32, i32)>>::CAPACITY;
                check_room("PAUSES", exceptions.len(), capacity, self.config.max_partitions)?;
                exceptions.put(at, (topic as u32, index));
                self.table.topics[topic].users += 1;
            }
        }
        Ok(())
    }

    fn drop_exceptions(&mut self, of_topic: impl Fn(usize) -> bool) {
        self.pauses.exceptions.keep(|&(topic, _)| {
            let dropped = of_topic(topic as usize);
            self.table.topics[topic as usize].users -= u32::from(dropped);
            !dropped
        });
    }
}
