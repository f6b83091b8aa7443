//! The failures that the application has not seen. Their memory is bounded by the deliveries that it
//! holds: the others are only counted.
//!
//! Nothing says which clone of the producer sent a record, so each clone is told of each failure.

use std::{sync::Arc, vec::Vec};

use super::{
    delivery::BatchOutcome,
    error::{DeliveryError, Error},
};

#[derive(Default)]
pub(super) struct Failed {
    /// Batches whose deliveries may yet be looked at.
    held: Vec<Arc<BatchOutcome>>,
    /// How many of those were left when they were last gone through.
    kept: usize,
    counted: Option<(u64, DeliveryError)>,
    /// How many have ever been taken, and the first of those that were taken last.
    taken: Option<(u64, DeliveryError)>,
}

impl Failed {
    pub fn push(&mut self, batch: Arc<BatchOutcome>) {
        self.held.push(batch);
        if self.held.len() > 2 * self.kept {
            self.count(|batch| Arc::strong_count(batch) == 1);
        }
    }

    pub fn taken(&self) -> u64 {
        self.taken.as_ref().map_or(0, |(count, _)| *count)
    }

    /// Gives all but the first `told`, also those whose deliveries are still held: one that is dropped
    /// after the last flush would otherwise never be seen.
    pub fn take_since(&mut self, told: u64) -> Result<(), Error> {
        self.count(|_| true);
        if let Some((count, first)) = self.counted.take() {
            self.taken = Some((self.taken() + count, first));
        }
        match &self.taken {
            Some((count, first)) if *count > told => {
                Err(Error::Failed { records: count - told, first: first.clone() })
            }
            _ => Ok(()),
        }
    }

    fn count(&mut self, is_final: impl Fn(&Arc<BatchOutcome>) -> bool) {
        for batch in self.held.extract_if(.., |batch| is_final(batch)) {
            for part in batch.lock().ended.iter().filter(|part| part.unseen > 0) {
                if let Err(error) = &part.outcome {
                    self.counted.get_or_insert_with(|| (0, error.clone())).0 +=
                        u64::from(part.unseen);
                }
            }
        }
        self.kept = self.held.len();
    }
}
