//! Getting a partition going again after a numbered batch has failed. Its leader refuses all later
//! numbers, so the later batches need new ones.
//!
//! New numbers defeat the broker's check for repeats. So only a batch that is certainly not written
//! ever gets them.

use kafka_wire::ErrorCode;

use crate::{
    config::MAX_IN_FLIGHT,
    machine::{
        Producer,
        batch::{Place, State},
    },
    outcome::{Cause, Failure},
    storage::Storage,
    transaction::Reason,
};

impl<S: Storage> Producer<S> {
    /// Closes a partition's gap, if it has one and the time has come.
    pub(super) fn close_gap(&mut self, place: Place) {
        while self.topics[place].sequences.gap().is_some() {
            // Only so many batches can have numbers.
            let first = self.topics[place].queue.first;
            let window = || self.batches.queue(first).take(MAX_IN_FLIGHT);
            let is_doubtful = |&slot: &u32| {
                self.batches[slot].is_waiting() && self.batches[slot].may_be_written()
            };
            // The first batch is sent again as it was: if it is written, the leader will say so.
            let must_wait = window().any(|slot| self.batches[slot].is_in_flight())
                || first.is_some_and(|slot| is_doubtful(&slot) || !self.batches[slot].is_waiting());
            let is_written = |slot| matches!(self.batches[slot].state, State::Ended(Ok(_)));
            let doomed = match first {
                _ if must_wait => return,
                Some(first) if window().any(is_written) => Some((first, Cause::Overtaken)),
                // These cannot be asked about before the first is sent, and that needs new numbers.
                _ => (window().find(is_doubtful))
                    .map(|slot| (slot, Cause::Refused(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER))),
            };
            match doomed {
                Some((slot, cause)) => self.fail(slot, cause),
                None => self.renumber(place),
            }
        }
    }

    /// A batch's part was too large. It is split if it has several records and is certainly not written,
    /// and otherwise fails.
    pub(super) fn handle_too_large(&mut self, slot: u32, cause: Cause) {
        let batch = &self.batches[slot];
        let Some(part) = batch.part.filter(|part| part.records > 1) else {
            return self.fail(slot, cause);
        };
        // Later batches of the topic are spared the refusal.
        let limit = &mut self.topics[batch.place.topic].batch_limit;
        *limit = (*limit).min(part.size as usize / 2);
        if part.may_be_written {
            return self.fail(slot, cause);
        }
        self.leave_gap(slot);
        self.batches[slot].part = None;
    }

    fn renumber(&mut self, place: Place) {
        let mut next = self.topics[place].queue.first;
        for _ in 0..MAX_IN_FLIGHT {
            let Some(batch) = next.map(|slot| &mut self.batches[slot]) else { break };
            if batch.is_waiting() {
                batch.part = None;
            }
            next = batch.next;
        }
        let used = self.topics[place].sequences.close_gap();
        if !self.transaction.is_on() {
            self.producer_id.retire(used);
        } else if used.is_some() && used == self.producer_id.get() {
            // Only the coordinator can raise the epoch, and only after an abort.
            let cause = Cause::Refused(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER);
            self.transaction.fail(Reason::Record(Failure::NotWritten(cause)));
        }
    }
}
