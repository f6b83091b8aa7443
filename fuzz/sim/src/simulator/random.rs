//! The source of every choice.

use std::ops::RangeInclusive;
use std::time::Duration;

/// Takes each choice from a fuzzer's bytes while they last, and then from a seed.
#[derive(Debug)]
pub(super) struct Random {
    /// In reverse order.
    bytes: Vec<u8>,
    rng: fastrand::Rng,
}

impl Random {
    pub fn new(seed: u64, bytes: &[u8]) -> Self {
        Self { bytes: bytes.iter().rev().copied().collect(), rng: fastrand::Rng::with_seed(seed) }
    }

    /// A source for the many small choices that should not use up a fuzzer's bytes.
    pub fn fork(&mut self) -> Self {
        Self::new(self.seed(), &[])
    }

    pub fn seed(&mut self) -> u64 {
        self.rng.u64(..)
    }

    pub fn below(&mut self, count: usize) -> usize {
        match self.bytes.pop() {
            Some(byte) => usize::from(byte) * count / 256,
            None => self.rng.u32(..count as u32) as usize,
        }
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    pub fn millis(&mut self, range: RangeInclusive<usize>) -> Duration {
        Duration::from_millis(self.within(range) as u64)
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn pick_any<T: Copy>(&mut self, choices: &[T]) -> Option<T> {
        (!choices.is_empty()).then(|| self.pick(choices))
    }
}
