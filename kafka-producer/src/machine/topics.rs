//! The topics that records are sent to. Each keeps its place in the table until it is forgotten.

use core::{
    ops::{Index, IndexMut},
    time::Duration,
};

use kafka_wire::ErrorCode;

use super::{batch::Place, partition::Partition};
use crate::{
    error::SendError,
    storage::{List, Storage, Text},
};

/// The longest name that Kafka allows.
const LONGEST_NAME: usize = 249;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// Its partitions are not known. They are asked for only while records keep coming.
    Unknown { is_wanted: bool },
    /// Records are refused until then. After that it is asked for again, as an ACL may have come.
    Refused { error: SendError, until: Duration },
    /// It has so many partitions. Rows beyond them are of an earlier topic of this name.
    Known { partitions: u32 },
}

/// Where records that are spread go for now.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sticky {
    pub partition: u32,
    /// How many bytes have gone there.
    pub bytes: usize,
    /// Whose turn it was last. That need not be `partition`.
    pub turn: u32,
    /// If no partition had a leader, there is no use in looking for one with each record.
    pub had_leader: bool,
}

pub(super) struct Topic<S: Storage> {
    pub name: S::Name,
    pub state: State,
    /// The error with which metadata last answered for it.
    pub last_answer: Option<ErrorCode>,
    /// When metadata last listed its partitions.
    pub described_at: Duration,
    pub partitions: S::Partitions<Partition>,
    pub sticky: Option<Sticky>,
    /// The largest batch to send, once the broker has refused a larger one.
    pub batch_limit: usize,
    /// How many of its batches have yet to be reported.
    pub batches: u32,
    /// It has had a record since the last sweep.
    pub is_used: bool,
}

impl<S: Storage> Topic<S> {
    const VACANT: Self = Self {
        name: Text::EMPTY,
        state: State::Unknown { is_wanted: false },
        last_answer: None,
        described_at: Duration::ZERO,
        partitions: List::EMPTY,
        sticky: None,
        batch_limit: usize::MAX,
        batches: 0,
        is_used: false,
    };

    pub fn is_wanted(&self) -> bool {
        self.state == State::Unknown { is_wanted: true }
    }

    /// Whether a refresh of all metadata asks for it.
    pub fn is_in_use(&self) -> bool {
        self.batches > 0 || self.is_wanted() || matches!(self.state, State::Known { .. })
    }
}

pub(super) struct Topics<S: Storage> {
    table: S::Topics<Topic<S>>,
    /// The places in `table`: first those in use, in the order of their names, and then the vacant.
    order: S::Topics<u32>,
    len: usize,
    /// The topic of the last record, which is likely to be that of the next.
    recent: u32,
    next_sweep: Option<Duration>,
}

impl<S: Storage> Topics<S> {
    pub const NONE: Self =
        Self { table: List::EMPTY, order: List::EMPTY, len: 0, recent: 0, next_sweep: None };

    pub fn is_full(&self) -> bool {
        self.len == S::Topics::<u32>::CAPACITY
    }

    pub fn was_ever_used(&self) -> bool {
        !self.table.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Topic<S>> + Clone {
        self.order[..self.len].iter().map(|&topic| &self[topic])
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Topic<S>> {
        self.table.iter_mut().filter(|topic| !topic.name.is_empty())
    }

    #[inline]
    pub fn find(&mut self, name: &str) -> Option<u32> {
        let is_recent = self.table.get(self.recent as usize).is_some_and(|it| *it.name == *name);
        if !is_recent || name.is_empty() {
            self.recent = self.order[self.search(name).ok()?];
        }
        Some(self.recent)
    }

    fn search(&self, name: &str) -> Result<usize, usize> {
        self.order[..self.len].binary_search_by(|&topic| (*self[topic].name).cmp(name))
    }

    /// Adds a topic that is not in the table. If it must, an idle one makes way that `release` lets go.
    pub fn add(
        &mut self,
        name: &str,
        mut release: impl FnMut(&Topic<S>) -> bool,
    ) -> Result<u32, SendError> {
        if !(1..=LONGEST_NAME).contains(&name.len()) {
            return Err(SendError::TopicRefused(ErrorCode::INVALID_TOPIC_EXCEPTION));
        }
        if name.len() > S::Name::CAPACITY {
            return Err(SendError::Capacity { parameter: "NAME_BYTES", needed: name.len() });
        }
        if self.len == self.table.len() && self.table.append(Topic::VACANT).is_ok() {
            // The two lists have the same capacity.
            _ = self.order.append(self.len as u32);
        }
        if self.len == self.table.len() {
            let is_idle = |it: &Topic<S>| it.batches == 0 && !it.is_wanted();
            let Some(at) = self.iter().position(|it| is_idle(it) && release(it)) else {
                let too_few = SendError::Capacity { parameter: "TOPICS", needed: self.len + 1 };
                return Err(if self.iter().all(is_idle) { too_few } else { SendError::Full });
            };
            self.table[self.order[at] as usize] = Topic::VACANT;
            self.order[at..].rotate_left(1);
            self.len -= 1;
        }
        let (Ok(at) | Err(at)) = self.search(name);
        self.order[at..=self.len].rotate_right(1);
        self.len += 1;
        let topic = self.order[at];
        self[topic].name.set_clipped(name);
        Ok(topic)
    }

    pub fn next_sweep(&self) -> Option<Duration> {
        self.next_sweep
    }

    /// Every `interval`, forgets the topics that have had no record since the last time and that
    /// `release` lets go. Says whether this was such a time.
    pub fn sweep(
        &mut self,
        now: Duration,
        interval: Duration,
        mut release: impl FnMut(&Topic<S>) -> bool,
    ) -> bool {
        let is_due = self.next_sweep.take_if(|at| now >= *at).is_some();
        if is_due {
            let mut kept = 0;
            for at in 0..self.len {
                let topic = &mut self.table[self.order[at] as usize];
                // The broker's limit may have been raised.
                topic.batch_limit = usize::MAX;
                if core::mem::take(&mut topic.is_used) || topic.batches > 0 || !release(topic) {
                    self.order.swap(kept, at);
                    kept += 1;
                } else {
                    *topic = Topic::VACANT;
                }
            }
            self.len = kept;
        }
        if self.len > 0 {
            self.next_sweep.get_or_insert(now.saturating_add(interval));
        }
        is_due
    }
}

impl<S: Storage> Index<u32> for Topics<S> {
    type Output = Topic<S>;

    #[inline]
    fn index(&self, topic: u32) -> &Topic<S> {
        &self.table[topic as usize]
    }
}

impl<S: Storage> IndexMut<u32> for Topics<S> {
    #[inline]
    fn index_mut(&mut self, topic: u32) -> &mut Topic<S> {
        &mut self.table[topic as usize]
    }
}

impl<S: Storage> Index<Place> for Topics<S> {
    type Output = Partition;

    #[inline]
    fn index(&self, place: Place) -> &Partition {
        &self[place.topic].partitions[place.partition as usize]
    }
}

impl<S: Storage> IndexMut<Place> for Topics<S> {
    #[inline]
    fn index_mut(&mut self, place: Place) -> &mut Partition {
        &mut self[place.topic].partitions[place.partition as usize]
    }
}
