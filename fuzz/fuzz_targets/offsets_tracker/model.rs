//! What the tracker should believe, kept in the plainest way: sets and maps.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_offsets::tracker::{Acked, Receipt, Scope};

use crate::acks::Stored;

pub const TOPICS: [&str; 2] = ["a", "b"];

/// A topic's index in [`TOPICS`], and a partition.
pub type Key = (usize, i32);

pub fn key_of(topic: &str, partition: i32) -> Key {
    (TOPICS.iter().position(|name| *name == topic).expect("a topic that we named"), partition)
}

pub fn keys() -> impl Iterator<Item = Key> {
    (0..TOPICS.len()).flat_map(|topic| (0..3).map(move |partition| (topic, partition)))
}

#[derive(Default)]
pub struct Model {
    pub partitions: BTreeMap<Key, Partition>,
    pub paused: BTreeSet<Key>,
    /// The tracker has been told that the cluster has more than one broker.
    pub has_other_brokers: bool,
    /// How often each topic has been made again.
    recreations: [u128; TOPICS.len()],
}

#[derive(Default)]
pub struct Partition {
    pub owned: bool,
    /// The application has heard of the assignment, and not of its end.
    pub announced: bool,
    /// What the coordinator holds.
    pub stored: Option<i64>,
    /// What it holds beside that offset, if the commit was ours and had acks.
    pub stored_acks: Option<Stored>,
    /// Every offset that was ever acked, or passed with nothing to deliver.
    pub finished: BTreeSet<i64>,
    /// Counts the fresh starts, which make receipts stale.
    pub run: u32,
    /// There is a run, in this assignment or left from the last.
    pub started: bool,
    /// The run belongs to this assignment.
    pub current: bool,
    pub delivered: i64,
    pub unfinished: BTreeSet<i64>,
    /// Those of them that were given back, and when each is due.
    pub given_back: BTreeMap<i64, Duration>,
    /// How often each record of this run has been given back.
    pub attempts: BTreeMap<i64, u32>,
    /// Every offset that has been the commit point. No other may ever be sent.
    pub commit_points: BTreeSet<i64>,
    /// What the application last asked to commit, or its late work. A seek does not take that back.
    pub asked: Option<i64>,
    /// A commit was asked for in a new topic, before its start was known.
    pub awaits_position: bool,
    /// While `Assigned` is in hand: the commit points from before it, which a timer may have
    /// chosen.
    pub assigned_in_hand: Option<BTreeSet<i64>>,
    pub epoch: i32,
    pub place: Place,
    /// The log has lost its place at some time, so its work may lie below what is stored.
    pub outdated: bool,
    /// The leader's epoch as the tracker had it after the last step.
    pub known_epoch: i32,
    /// The position that was called out of range had no epoch.
    pub had_no_epoch: bool,
    /// The leader wants it to go back, so its word is not enough.
    pub needs_other_brokers: bool,
    /// Those that have given metadata since.
    pub asked_brokers: BTreeSet<u8>,
    /// Its name stands for a topic that is not ours.
    pub foreign: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Known,
    /// It waits for the leader to say where the new topic starts.
    NewTopic,
    /// It waits for the leader to say where to go on.
    OutOfRange,
    /// It goes on here, once the application has heard of the gap.
    Jump(i64),
}

impl Partition {
    pub fn processed(&self) -> i64 {
        self.unfinished.first().copied().unwrap_or(self.delivered)
    }

    pub fn start_at(&mut self, offset: i64) {
        self.forget_work();
        (self.started, self.current) = (true, true);
        (self.delivered, self.place) = (offset, Place::Known);
        self.commit_points.insert(offset);
        if std::mem::take(&mut self.awaits_position) {
            self.asked = Some(offset);
        }
    }

    /// Whether the application has this record in hand, by this receipt.
    pub fn is_out(&self, run: u32, receipt: Receipt) -> bool {
        let offset = receipt.offset();
        run == self.run
            && self.unfinished.contains(&offset)
            && !self.given_back.contains_key(&offset)
            && receipt.attempt() == self.attempts.get(&offset).copied().unwrap_or(0)
    }

    pub fn ack(&mut self, run: u32, receipts: impl IntoIterator<Item = Receipt>) -> Acked {
        let mut acked = Acked::Stale;
        for receipt in receipts {
            if self.is_out(run, receipt) {
                self.unfinished.remove(&receipt.offset());
                self.finished.insert(receipt.offset());
                acked = if self.current { Acked::Processed } else { Acked::Late };
            }
        }
        acked
    }

    pub fn has_place(&self) -> bool {
        self.place == Place::Known
    }

    /// A seek on a partition that was just lost discards its late work.
    pub fn forget_work(&mut self) {
        self.unfinished.clear();
        self.given_back.clear();
        self.attempts.clear();
        (self.run, self.started) = (self.run + 1, false);
    }
}

impl Model {
    pub fn at(&mut self, key: Key) -> &mut Partition {
        self.partitions.entry(key).or_default()
    }

    pub fn topic_id(&self, topic: usize) -> [u8; 16] {
        (self.recreations[topic] * 2 + topic as u128 + 1).to_be_bytes()
    }

    /// Nothing of the old topic's offsets is left.
    pub fn recreate(&mut self, topic: usize) {
        self.recreations[topic] += 1;
        for key in keys().filter(|key| key.0 == topic) {
            let old = std::mem::take(self.at(key));
            *self.at(key) = Partition {
                owned: old.owned,
                announced: old.announced,
                assigned_in_hand: old.assigned_in_hand.map(|_| BTreeSet::new()),
                run: old.run + 1,
                current: old.current,
                foreign: old.foreign,
                place: if old.current { Place::NewTopic } else { Place::Known },
                ..Partition::default()
            };
        }
    }

    pub fn set_paused(&mut self, scope: Scope<'_>, paused: bool) {
        let covers = |&(topic, index): &Key| match scope {
            Scope::Topic(name) => name == TOPICS[topic],
            Scope::Partition(name, partition) => (name, partition) == (TOPICS[topic], index),
            _ => true,
        };
        for key in keys().filter(covers) {
            _ = if paused { self.paused.insert(key) } else { self.paused.remove(&key) };
        }
    }
}
