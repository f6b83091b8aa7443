//! The check that no request takes the coordinator past its limit on memory.

use kafka_group::coordinator::Coordinator;

pub struct Limit {
    max_bytes: usize,
    /// How far classic members that were loaded may still pass it, by bringing back the protocols
    /// that the log does not keep.
    allowance: usize,
}

impl Limit {
    pub fn new(max_bytes: usize) -> Self {
        Self { max_bytes, allowance: 0 }
    }

    pub fn note_load(&mut self, coordinator: &Coordinator) {
        self.allowance = 4 * coordinator.held_bytes();
    }

    /// `before` is what the coordinator held before the request.
    pub fn check(&mut self, coordinator: &Coordinator, before: usize, is_classic_join: bool) {
        let excess = coordinator.held_bytes().saturating_sub(self.max_bytes.max(before));
        assert!(excess <= if is_classic_join { self.allowance } else { 0 }, "{excess} too many");
        self.allowance -= excess;
    }
}
