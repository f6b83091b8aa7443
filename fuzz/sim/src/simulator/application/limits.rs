//! The limits on unfinished work hold records back, and nothing else does.

use std::time::Duration;

use kafka_consumer::tracker::Position;
use kafka_consumer::{Consumer, Storage};

use super::Application;
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, verify};
use crate::simulator::habits::{Habits, RECORD_BYTES};
use crate::simulator::setup::FIXED_ACK_BLOCKS;

impl Application {
    pub(super) fn report_memory<S: Storage>(&self, consumer: &mut Consumer<S>) {
        consumer.set_bytes_in_flight(self.memory());
    }

    /// A run is starting. It may take the memory beyond the limit, which only the host can see.
    pub(super) fn check_memory_limit<S: Storage>(
        &self,
        cx: &mut Context,
        consumer: &Consumer<S>,
    ) -> Check {
        let (member, bytes) = (self.member, self.memory());
        if bytes >= self.profile.habits.in_flight_bytes as usize {
            let count = self.in_flight(consumer).count();
            verify!(
                cx,
                MemoryLimit,
                count == 0,
                "m{member} gets more, with {bytes} bytes in flight"
            );
        }
        Ok(())
    }

    /// A record of this partition has been delivered. An error says what is wrong with that.
    pub(super) fn check_record_limits<S: Storage>(
        &self,
        cx: &mut Context,
        consumer: &Consumer<S>,
        part: Part,
    ) -> Check {
        let Habits { max_unfinished, in_flight_records, .. } = self.profile.habits;
        let all = self.in_flight(consumer).count() as u32;
        let own = self.in_flight(consumer).filter(|&it| it == part).count() as u32;
        let is_within = own <= max_unfinished && all <= in_flight_records;
        verify!(cx, RecordLimit, is_within, "as one of {own} there, and of {all} in flight");
        cx.tally.add("reading", "max.in.flight.records reached", (all == in_flight_records).into());
        Ok(())
    }

    /// No run is open, and no record is finished that still waits for the next call to ack it.
    pub(super) fn check_unfinished<S: Storage>(
        &self,
        cx: &mut Context,
        consumer: &Consumer<S>,
    ) -> Check {
        for view in consumer.partitions().iter().filter(|view| !view.has_late_work()) {
            let (member, part, theirs) = (self.member, Part::of_view(&view), view.unfinished());
            let ours = self.in_flight(consumer).filter(|&it| it == part).count() as u32;
            if ours + theirs > 0 {
                verify!(
                    cx,
                    SameUnfinished,
                    ours == theirs,
                    "m{member} has {ours} unfinished records of {part:?}, and its consumer {theirs}"
                );
            }
        }
        Ok(())
    }

    /// The application has a free worker, and has asked in vain. So a limit must be the reason for
    /// every record that waits, and the consumer must know when to wake it.
    pub(super) fn check_nothing_is_held_back<S: Storage>(
        &self,
        cx: &mut Context,
        consumer: &Consumer<S>,
        now: Duration,
    ) -> Check {
        let (member, habits) = (self.member, self.profile.habits);
        let all = self.in_flight(consumer).count();
        let has_room = all < habits.in_flight_records as usize
            && (all == 0 || self.memory() < habits.in_flight_bytes as usize);
        let most = match self.profile.fixed {
            true => FIXED_ACK_BLOCKS.min(habits.max_unfinished as usize),
            false => habits.max_unfinished as usize,
        };
        let wakes_by = |time| consumer.poll_timeout().is_some_and(|at| at <= time);
        let mut ready = 0;
        for view in consumer.partitions().iter() {
            let part = Part::of_view(&view);
            if view.is_paused() || view.is_revoking() || view.is_committing_start() {
                continue;
            }
            let copies = self.given_back.iter().filter(|it| it.work.part == part);
            ready += copies.clone().filter(|it| it.due <= now).count();
            if let Some(due) = copies.map(|it| it.due).min() {
                // It waits for the next batch.
                let is_late = due <= now && self.reading.batch_deadline.is_none();
                let is_in_time = !is_late && (due <= now || wakes_by(due));
                verify!(
                    cx,
                    ComesAgain,
                    is_in_time,
                    "m{member} misses what it gave back of {part:?}"
                );
            }
            let offsets = view.fetched().zip(view.delivered());
            let waiting = offsets.map_or(0, |(to, from)| distance(from, to));
            if waiting > 0 && has_room && (view.unfinished() as usize) < most {
                ready += waiting;
            } else if waiting > 0 && !has_room {
                cx.tally.add("reading", "waits for room in flight", 1);
            }
        }
        if let Some(deadline) = self.reading.batch_deadline {
            let is_right = ready < habits.workers && wakes_by(deadline);
            verify!(cx, BatchIsDue, is_right, "m{member} misses a batch, with {ready} fetched");
        } else {
            verify!(cx, NotHeldBack, ready == 0, "m{member} has room, and {ready} records wait");
        }
        Ok(())
    }

    fn memory(&self) -> usize {
        RECORD_BYTES * (1 + self.unfinished().count())
    }

    /// The partition of each record that counts towards the limits.
    fn in_flight<S: Storage>(&self, consumer: &Consumer<S>) -> impl Iterator<Item = Part> {
        self.unfinished().filter(|work| self.is_current(consumer, work)).map(|work| work.part)
    }
}

fn distance(from: Position, to: Position) -> usize {
    (to.offset() - from.offset()) as usize
}
