//! One partition's records that wait for a worker, or for an earlier record of their key.

use std::{
    cmp::Ordering,
    collections::{BinaryHeap, HashMap, VecDeque, hash_map::Entry},
    mem,
    vec::Vec,
};

/// A record, and its place among the others.
#[derive(Debug)]
pub(in crate::runner) struct Job<R> {
    pub record: R,
    /// How often its handler has failed.
    pub failures: u32,
    /// The index of its partition.
    pub partition: usize,
    /// Records of a partition that have the same key here run one at a time.
    pub(super) key: Option<u64>,
    /// Counts records as they arrive. Unlike an offset, it does not go back at a seek.
    pub(super) sequence: u64,
}

#[derive(Debug)]
pub(super) struct Queue<R> {
    /// The records that may start.
    ready: BinaryHeap<OldestFirst<R>>,
    /// Each key that has a record which is ready, runs or waits for a retry, with the records behind
    /// that one.
    busy_keys: HashMap<u64, VecDeque<Job<R>>>,
}

impl<R> Queue<R> {
    pub fn new() -> Self {
        Self { ready: BinaryHeap::new(), busy_keys: HashMap::new() }
    }

    pub fn has_ready(&self) -> bool {
        !self.ready.is_empty()
    }

    /// Adds a record that has just arrived.
    pub fn push(&mut self, job: Job<R>) {
        match job.key.map(|key| self.busy_keys.entry(key)) {
            Some(Entry::Occupied(behind)) => return behind.into_mut().push_back(job),
            Some(Entry::Vacant(free)) => _ = free.insert(VecDeque::new()),
            None => {}
        }
        self.make_ready(job);
    }

    /// Adds a record that already holds its key.
    pub fn make_ready(&mut self, job: Job<R>) {
        self.ready.push(OldestFirst(job));
    }

    /// The oldest record that may start. Taking the oldest keeps the commit moving, and leaves little
    /// to finish in a hand-over. Its key stays busy until it is [released](Self::release).
    pub fn pop(&mut self) -> Option<Job<R>> {
        self.ready.pop().map(|oldest| oldest.0)
    }

    /// Lets the next record of this key start.
    pub fn release(&mut self, key: Option<u64>) {
        let Some(Entry::Occupied(mut behind)) = key.map(|key| self.busy_keys.entry(key)) else {
            return;
        };
        match behind.get_mut().pop_front() {
            Some(next) => self.make_ready(next),
            None => _ = behind.remove(),
        }
    }

    /// Takes out the records from this sequence number on. The key of one that runs stays busy.
    pub fn split_off(&mut self, from: u64) -> Vec<Job<R>> {
        let mut removed = Vec::new();
        for behind in self.busy_keys.values_mut() {
            removed.extend(behind.drain(behind.partition_point(|job| job.sequence < from)..));
        }
        for OldestFirst(job) in mem::take(&mut self.ready) {
            if job.sequence < from {
                self.make_ready(job);
            } else {
                self.release(job.key);
                removed.push(job);
            }
        }
        removed
    }

    pub fn for_each(&mut self, mut visit: impl FnMut(&mut Job<R>)) {
        let mut ready = mem::take(&mut self.ready).into_vec();
        ready.iter_mut().for_each(|oldest| visit(&mut oldest.0));
        self.ready = ready.into();
        self.busy_keys.values_mut().flatten().for_each(visit);
    }
}

#[derive(Debug)]
struct OldestFirst<R>(Job<R>);

impl<R> Ord for OldestFirst<R> {
    fn cmp(&self, other: &Self) -> Ordering {
        other.0.sequence.cmp(&self.0.sequence)
    }
}

impl<R> PartialOrd for OldestFirst<R> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<R> PartialEq for OldestFirst<R> {
    fn eq(&self, other: &Self) -> bool {
        self.0.sequence == other.0.sequence
    }
}

impl<R> Eq for OldestFirst<R> {}
