//! The runs that readers are taking records from without the lock.
//!
//! A reader publishes how far it has got, in one word, before it hands a record on. So another thread
//! can end its run at any moment, and knows exactly which records were taken.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    vec::Vec,
};

use crate::{Consumer, Heap, Run};

/// The word of a run that has ended.
const ENDED: u64 = u64::MAX;

/// How many offsets of its run a reader has detached, in the high half, and taken, in the low. The
/// lock orders the start of a run with its end, and the word guards no other memory.
#[derive(Debug, Clone)]
pub(super) struct Progress(Arc<AtomicU64>);

impl Progress {
    pub fn new() -> Self {
        Self(Arc::new(AtomicU64::new(ENDED)))
    }

    #[inline(always)]
    pub fn word(run: &Run) -> u64 {
        let first = run.batch.first.offset();
        ((run.reading.detached - first) << 32 | (run.reading.next - first)) as u64
    }

    /// Moves on from one word to another, unless the run has ended.
    #[inline(always)]
    pub fn advance(&self, from: u64, to: u64) -> bool {
        self.0.compare_exchange(from, to, Relaxed, Relaxed).is_ok()
    }
}

/// Each run is a copy as of its start.
#[derive(Default)]
pub(super) struct OpenRuns(Vec<(Progress, Run)>);

impl OpenRuns {
    /// Gives the first word.
    pub fn add(&mut self, progress: &Progress, run: &Run) -> u64 {
        let word = Progress::word(run);
        progress.0.store(word, Relaxed);
        self.0.push((progress.clone(), Run { ..*run }));
        word
    }

    /// A reader ends its own run, unless another thread has done so. Its copy knows where in the
    /// batch to go on.
    #[inline]
    pub fn end_own(&mut self, progress: &Progress, run: Run, machine: &mut Consumer<Heap>) {
        if let Some(at) = self.0.iter().position(|(it, _)| Arc::ptr_eq(&it.0, &progress.0)) {
            _ = self.0.swap_remove(at);
            progress.0.store(ENDED, Relaxed);
            machine.end_run(run);
        }
    }

    #[inline]
    pub fn end_all(&mut self, machine: &mut Consumer<Heap>) {
        while let Some((progress, mut run)) = self.0.pop() {
            let (word, first) = (progress.0.swap(ENDED, Relaxed), run.batch.first.offset());
            run.reading.detached = first + (word >> 32) as i64;
            run.reading.next = first + i64::from(word as u32);
            run.reading.is_cursor_exact = false;
            machine.end_run(run);
        }
    }
}
