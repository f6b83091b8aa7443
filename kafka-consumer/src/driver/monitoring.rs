//! How the consumer is doing, from any thread.

use std::vec::Vec;

use super::{Handle, Partition};
use crate::{Readiness, Statistics};

impl Handle {
    /// Whether the consumer can do its work, for a readiness probe. It waits for no broker.
    pub fn readiness(&self) -> Readiness {
        let (state, now) = self.shared.lock();
        match state.check_network() {
            Ok(()) => state.machine.readiness(now),
            Err(_) => Readiness::Closed,
        }
    }

    /// How the consumer is doing.
    pub fn statistics(&self) -> Statistics {
        let (state, now) = self.shared.lock();
        state.machine.statistics_at(now)
    }

    /// The partitions that are ours, with their offsets and lag.
    pub fn partitions(&self) -> Vec<Partition> {
        let (state, now) = self.shared.lock();
        let mut partitions = Partition::list(state.machine.partitions());
        for it in &mut partitions {
            it.lag_age = state.machine.lag_age(now, &it.topic, it.partition);
        }
        partitions
    }
}
