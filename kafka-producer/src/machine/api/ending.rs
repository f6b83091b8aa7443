//! How batches end. A partition's batches are reported in order, and each record exactly once.

use core::time::Duration;

use crate::{
    config::MAX_IN_FLIGHT,
    event::{Event, FlushId, RecordId, Report},
    machine::{
        Lifecycle, Producer,
        batch::{Batch, Place, State},
        sequences::Gap,
    },
    outcome::{Cause, Failure, Obstacle, Written},
    storage::{List, Storage},
    transaction::Reason,
};

impl<S: Storage> Producer<S> {
    /// The next event. A batch's memory is free once its last report has been taken.
    pub fn poll_event(&mut self) -> Option<Event<'_>> {
        if let Some(slot) = self.batches.pop_unreported() {
            return self.report(slot).map(Event::Ended);
        }
        self.notice.take().or_else(|| self.cluster.poll_problem().map(Event::Problem))
    }

    /// Has the records that were accepted so far leave without lingering.
    pub fn flush(&mut self) -> FlushId {
        self.flush = FlushId(self.batches.next_serial());
        if !self.active.is_empty() {
            self.wake_at(Duration::ZERO);
        }
        self.flush
    }

    /// Whether all the records of a flush have ended. Their reports say how.
    pub fn is_flushed(&self, flush: FlushId) -> bool {
        let mut oldest = self.active.iter().filter_map(|&place| self.topics[place].queue.first);
        oldest.all(|slot| self.batches[slot].serial >= flush.0)
    }

    /// Takes no more records, and stops once all have ended. Those that have not after `timeout` end
    /// with [`Cause::Closed`]. Another call can shorten that time.
    ///
    /// An open transaction is aborted, and a commit that has been started goes on.
    /// [`check_transaction`](Self::check_transaction) then says whether work was lost. Once the records
    /// have ended, it waits for the coordinator no longer than `transaction.timeout.ms`.
    pub fn close(&mut self, now: Duration, timeout: Duration) {
        let deadline = now.saturating_add(timeout);
        self.lifecycle = match self.lifecycle {
            Lifecycle::Running => Lifecycle::Closing { deadline },
            Lifecycle::Closing { deadline: earlier } => {
                Lifecycle::Closing { deadline: deadline.min(earlier) }
            }
            Lifecycle::Stopped => return,
        };
        self.abort_if_closing();
        self.flush();
        self.wake_at(now);
        self.revision += 1;
    }

    /// Stops at once, as when the network has gone. Every record ends, and has yet to be reported.
    pub fn stop(&mut self) {
        self.lifecycle = Lifecycle::Stopped;
        self.abandon_transaction();
        for at in 0..self.active.len() {
            self.give_up_overdue(Duration::MAX, self.active[at]);
        }
        self.cluster.close_all();
        self.revision += 1;
    }

    /// Ends the batches of a partition whose time is up. The oldest are first in its queue.
    pub(super) fn give_up_overdue(&mut self, now: Duration, place: Place) {
        while let Some(slot) = self.topics[place].queue.first {
            let batch = &self.batches[slot];
            let deadline = batch.begun.saturating_add(self.tuning.delivery_timeout);
            let cause = match self.lifecycle {
                _ if matches!(batch.state, State::Unreported(_)) => return,
                Lifecycle::Stopped => Cause::Closed,
                _ if now >= deadline => Cause::TimedOut,
                _ => return self.wake_at(deadline),
            };
            self.fail(slot, cause(self.obstacle(slot)));
        }
    }

    /// Takes the partitions whose batches have all ended off the list of active ones.
    pub(super) fn drop_idle_partitions(&mut self) {
        for at in (0..self.active.len()).rev() {
            let partition = &mut self.topics[self.active[at]];
            if partition.queue.first.is_none() {
                partition.is_active = false;
                self.active.remove_unordered(at);
            }
        }
    }

    pub(super) fn obstacle(&self, slot: u32) -> Obstacle {
        let batch = &self.batches[slot];
        let Some(leader) = self.topics[batch.place].leader() else {
            return self.topics[batch.place.topic]
                .last_answer
                .map_or(Obstacle::NoLeader, Obstacle::Answer);
        };
        let is_connected =
            self.cluster.find_node(leader).and_then(|it| self.cluster.client(it)).is_some();
        match batch.last_attempt {
            _ if batch.is_in_flight() => Obstacle::NoReply,
            _ if !is_connected => Obstacle::NoConnection(leader),
            Some(obstacle) => obstacle,
            None if self.tuning.is_idempotent() && self.producer_id.get().is_none() => {
                Obstacle::NoProducerId
            }
            None => Obstacle::Backlog,
        }
    }

    /// Gives up a batch's part, or all its records if it has none.
    pub(super) fn fail(&mut self, slot: u32, cause: Cause) {
        self.leave_gap(slot);
        let failure = self.batches[slot].failure(cause);
        self.transaction.fail(Reason::Record(failure));
        self.end(slot, Err(failure));
    }

    /// Gives up the batches that `is_doomed` picks among those that are not in flight.
    pub(super) fn fail_waiting(&mut self, cause: Cause, is_doomed: fn(&Batch<S::Buffer>) -> bool) {
        for at in 0..self.active.len() {
            let mut next = self.topics[self.active[at]].queue.first;
            while let Some(slot) = next {
                next = self.batches[slot].next;
                if self.batches[slot].is_waiting() && is_doomed(&self.batches[slot]) {
                    self.fail(slot, cause);
                }
            }
        }
    }

    /// The numbers of a batch's part will not be sent again.
    pub(super) fn leave_gap(&mut self, slot: u32) {
        let batch = &self.batches[slot];
        let Some(numbers) = batch.part.and_then(|part| part.numbers) else { return };
        let partition = &mut self.topics[batch.place];
        // A leader that had forgotten the producer may have taken a later batch.
        let mut window = self.batches.queue(Some(slot)).take(MAX_IN_FLIGHT);
        let is_overtaken = window.any(|it| matches!(self.batches[it].state, State::Ended(Ok(_))));
        let is_certain =
            !batch.may_be_written() && partition.queue.first == Some(slot) && !is_overtaken;
        partition.sequences.open_gap(if is_certain {
            Gap::From(numbers.sequence)
        } else {
            Gap::Unknown
        });
    }

    /// Gives a batch's part its outcome, and lines up every report that is now in order.
    pub(super) fn end(&mut self, slot: u32, outcome: Result<Written, Failure>) {
        self.batches[slot].state = State::Ended(outcome);
        let queue = &mut self.topics[self.batches[slot].place].queue;
        while let Some(first) = queue.first
            && let State::Ended(outcome) = self.batches[first].state
        {
            self.batches[first].state = State::Unreported(outcome);
            self.batches.push_unreported(first);
            if self.batches[first].is_last_part() {
                queue.first = self.batches[first].next;
                (queue.last, queue.len) = (queue.first.and(queue.last), queue.len - 1);
            }
        }
    }

    fn report(&mut self, slot: u32) -> Option<Report<'_>> {
        let batch = &self.batches[slot];
        let State::Unreported(outcome) = batch.state else { return None };
        let first = RecordId { serial: batch.serial, slot, index: batch.reported };
        let (place, count, is_last) = (batch.place, batch.part_len(), batch.is_last_part());
        if is_last {
            self.batches.free(slot);
            self.topics[place.topic].batches -= 1;
            self.revision += 1;
        } else {
            self.batches[slot].skip_part();
            self.give_up_overdue(Duration::ZERO, place);
            self.wake_at(Duration::ZERO);
        }
        let (topic, partition) = (&*self.topics[place.topic].name, place.partition as i32);
        Some(Report { topic, partition, first, count, outcome, is_last })
    }
}
