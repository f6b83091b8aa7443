//! What the reply to a Produce request, or its loss, means for each of its batches.

use core::time::Duration;

use kafka_wire::{
    ErrorCode,
    messages::{ProduceResponse, produce_response::PartitionProduceResponse},
};

use crate::{
    config::{Acks, MAX_IN_FLIGHT},
    machine::{
        Producer,
        batch::{Place, State},
        sequences::Gap,
        verdict::{Verdict, has_written_nothing},
    },
    outcome::{Cause, Obstacle, Written},
    storage::Storage,
};

impl<S: Storage> Producer<S> {
    /// `batches` is how many the request had.
    pub(super) fn handle_produced(
        &mut self,
        now: Duration,
        request: u32,
        batches: u32,
        response: &ProduceResponse<'_>,
    ) {
        let mut answered = 0;
        for answers in response.responses() {
            let Some(topic) = self.topics.find(answers.name()) else { continue };
            for answer in answers.partition_responses() {
                let place = Place { topic, partition: answer.index() as u32 };
                if (place.partition as usize) < self.topics[topic].partitions.len()
                    && let Some(slot) = self.in_flight(place, request)
                {
                    self.handle_answer(now, slot, &answer);
                    answered += 1;
                }
            }
        }
        for broker in response.node_endpoints() {
            self.add_broker(broker.node_id(), (broker.host(), broker.port()));
        }
        if answered < batches {
            self.handle_lost(now, request);
        }
    }

    /// The broker has gone on past a request with no acks, so it has written its batches.
    pub(super) fn handle_passed(&mut self, request: u32) {
        self.for_each_in_flight(request, |this, slot| {
            let partition = this.batches[slot].place.partition as i32;
            this.end(slot, Ok(Written { partition, offset: None, log_append_time: None }));
        });
    }

    /// The batches that a request still has in flight will get no answer.
    pub(super) fn handle_lost(&mut self, now: Duration, request: u32) {
        self.for_each_in_flight(request, |this, slot| {
            this.end_attempt(slot, Obstacle::NoReply, true);
            this.retry(now, slot, Obstacle::NoReply);
        });
    }

    fn for_each_in_flight(&mut self, request: u32, action: impl Fn(&mut Self, u32)) {
        for at in 0..self.active.len() {
            if let Some(slot) = self.in_flight(self.active[at], request) {
                action(self, slot);
            }
        }
    }

    /// It is gone if its delivery has timed out meanwhile.
    fn in_flight(&self, place: Place, request: u32) -> Option<u32> {
        let mut window = self.batches.queue(self.topics[place].queue.first).take(MAX_IN_FLIGHT);
        window.find(|&slot| self.batches[slot].state == State::InFlight { request })
    }

    fn handle_answer(&mut self, now: Duration, slot: u32, answer: &PartitionProduceResponse<'_>) {
        let (code, place) = (ErrorCode::new(answer.error_code()), self.batches[slot].place);
        let (verdict, obstacle) = (Verdict::of(code), Obstacle::Answer(code));
        let may_be_repeat = self.batches[slot].part.is_some_and(|part| part.may_be_written);
        self.end_attempt(slot, obstacle, !has_written_nothing(code));
        let part = self.batches[slot].part;
        let is_numbered = part.is_some_and(|part| part.numbers.is_some());
        match verdict {
            Verdict::Written => {
                if is_numbered {
                    self.topics[place].sequences.land(now);
                }
                let given = |number: i64| (number >= 0).then_some(number);
                let offset = given(answer.base_offset());
                // For a repeat, Kafka gives the batch's timestamp here whoever has set it.
                let log_append_time = given(answer.log_append_time_ms()).filter(|_| !may_be_repeat);
                self.end(
                    slot,
                    Ok(Written { partition: place.partition as i32, offset, log_append_time }),
                );
            }
            Verdict::Retry => self.retry(now, slot, obstacle),
            Verdict::Reroute => {
                self.cluster.refresh_metadata();
                self.topics[place].sequences.doubt_leader();
                let hint = answer.current_leader();
                self.retry(now, slot, obstacle);
                // The new leader need not be waited for.
                if self.topics[place].handle_hint(now, hint.leader_id(), hint.leader_epoch())
                    && self.batches[slot].is_waiting()
                {
                    self.batches[slot].state = State::READY;
                }
            }
            Verdict::Split => {
                self.handle_too_large(slot, Cause::TooLarge { size: part.map_or(0, |it| it.size) });
            }
            Verdict::OutOfSequence if is_numbered => self.handle_out_of_sequence(now, slot, code),
            Verdict::OutOfSequence | Verdict::Fail => self.fail(slot, Cause::Refused(code)),
        }
    }

    fn handle_out_of_sequence(&mut self, now: Duration, slot: u32, code: ErrorCode) {
        let partition = &mut self.topics[self.batches[slot].place];
        if partition.queue.first != Some(slot) {
            // That only follows from the trouble of an earlier batch. It is sent again behind it.
        } else if self.batches[slot].may_be_written() || self.transaction.is_on() {
            self.fail(slot, Cause::Refused(code));
        } else if partition.sequences.gap().is_none() {
            partition.sequences.open_gap(Gap::Unknown);
            self.retry(now, slot, Obstacle::Answer(code));
        }
    }

    fn end_attempt(&mut self, slot: u32, obstacle: Obstacle, may_have_written: bool) {
        let batch = &mut self.batches[slot];
        (batch.state, batch.last_attempt) = (State::READY, Some(obstacle));
        batch.part.iter_mut().for_each(|part| part.may_be_written |= may_have_written);
    }

    fn retry(&mut self, now: Duration, slot: u32, obstacle: Obstacle) {
        let retries = self.batches[slot].retries;
        if retries >= self.tuning.retries || self.tuning.acks == Acks::None {
            return self.fail(slot, Cause::OutOfRetries(obstacle));
        }
        let not_before = now.saturating_add(self.cluster.retry_backoff(retries));
        let batch = &mut self.batches[slot];
        (batch.state, batch.retries) = (State::Queued { not_before }, retries + 1);
    }
}
