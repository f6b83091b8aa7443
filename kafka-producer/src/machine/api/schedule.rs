//! Which batch is next, and where it goes. A partition's batches are sent in order, to one broker at a
//! time.

use core::time::Duration;

use kafka_cluster::Route;

use crate::{
    config::{Acks, MAX_IN_FLIGHT},
    machine::{
        Producer,
        batch::{Place, State},
        staging::fits_whole,
    },
    storage::Storage,
};

/// A partition's next batch.
#[derive(Clone, Copy)]
pub(super) struct Candidate {
    pub slot: u32,
    pub route: Route,
}

impl<S: Storage> Producer<S> {
    /// Lets time pass for every batch, and works out when to do so again. Gives the place among the
    /// active partitions of the oldest batch that can be sent now, so that none is starved.
    pub(super) fn find_due(&mut self, now: Duration) -> Option<(usize, Route)> {
        self.deadline = None;
        let mut oldest = None::<(u64, usize, Route)>;
        for at in 0..self.active.len() {
            self.give_up_overdue(now, self.active[at]);
            self.close_gap(self.active[at]);
        }
        self.drop_idle_partitions();
        for at in 0..self.active.len() {
            let place = self.active[at];
            if let Some(Candidate { slot, route }) = self.candidate(now, place)
                && self.takes_request(now, route)
            {
                let (due, serial) = (self.due_at(slot), self.batches[slot].serial);
                if due > now {
                    self.wake_at(due);
                } else if oldest.is_none_or(|(other, ..)| serial < other) {
                    oldest = Some((serial, at, route));
                }
            }
        }
        oldest.map(|(_, at, route)| (at, route))
    }

    /// The batch of a partition that is next, if only time or its connection holds it back.
    pub(super) fn candidate(&mut self, now: Duration, place: Place) -> Option<Candidate> {
        let route = self.route_to_leader(place)?;
        if !self.transaction.may_write_to(self.topics[place].added_to)
            || self.offsets.holds_records_back()
        {
            return None;
        }
        let (mut next, mut is_behind) = (None, false);
        for slot in self.batches.queue(self.topics[place].queue.first).take(MAX_IN_FLIGHT) {
            let batch = &self.batches[slot];
            match batch.state {
                State::Open | State::Queued { .. } => _ = next.get_or_insert(slot),
                // Later batches must be answered first, or their refusals would be taken for its own.
                State::InFlight { .. } if next.is_some() => return None,
                _ if next.is_none() && !batch.is_last_part() => return None,
                State::InFlight { .. } => is_behind = true,
                State::Ended(_) | State::Unreported(_) => {}
            }
        }
        let (slot, batch) = next.map(|slot| (slot, &self.batches[slot]))?;
        let is_allowed = if is_behind {
            let is_whole = batch.part.is_some() || fits_whole(batch, self.batch_limit(place.topic));
            self.can_pipeline(now, place) && is_whole
        } else {
            batch.part.is_some() || !self.tuning.is_idempotent() || self.producer_id.get().is_some()
        };
        is_allowed.then_some(Candidate { slot, route })
    }

    pub(super) fn can_pipeline(&self, now: Duration, place: Place) -> bool {
        let partition = &self.topics[place];
        // Without sequences a retry would overtake, but with no acks there are no retries.
        (self.tuning.acks == Acks::None || partition.sequences.can_pipeline(now))
            && partition.leader() == Some(partition.sent_to)
    }

    /// The largest batch that is sent to a topic.
    #[inline]
    pub(super) fn batch_limit(&self, topic: u32) -> usize {
        self.topics[topic].batch_limit.min(self.tuning.max_request_size as usize)
    }

    pub(super) fn due_at(&self, slot: u32) -> Duration {
        let batch = &self.batches[slot];
        match batch.state {
            State::Queued { not_before } => not_before,
            _ if batch.serial < self.flush.0 => Duration::ZERO,
            _ => batch.begun.saturating_add(self.tuning.linger),
        }
    }

    /// Asks for metadata if the leader or its address is not known.
    fn route_to_leader(&mut self, place: Place) -> Option<Route> {
        let partition = &mut self.topics[place];
        let Some(leader) = partition.leader() else {
            self.cluster.refresh_metadata();
            return None;
        };
        if partition.route.is_none_or(|it| self.cluster.broker_at(it.index()) != Some((it, leader)))
        {
            partition.route = self.cluster.route_to_node(leader);
        }
        partition.route
    }

    /// Whether a request can go out now. If there is no connection, this starts one.
    pub(super) fn takes_request(&mut self, now: Duration, route: Route) -> bool {
        if !self.cluster.poll_ready(now, route) || self.is_saturated(route) {
            return false;
        }
        // A broker that throttles has stopped reading (KIP-219).
        let throttled_until = self.cluster.client(route).and_then(|it| it.throttled_until(now));
        throttled_until.inspect(|&until| self.wake_at(until)).is_none()
    }

    pub(super) fn is_saturated(&self, route: Route) -> bool {
        let client = self.cluster.client(route);
        client.is_some_and(|client| client.in_flight() >= self.tuning.max_in_flight as usize)
    }
}
