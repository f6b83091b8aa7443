//! How an application takes its records and finishes them, and the limits that it sets on that.

use std::time::Duration;

use kafka_consumer::tracker::{self, AckMode};

use super::random::Random;

/// The memory that each unfinished record keeps alive. As much again is kept after every ack.
pub(super) const RECORD_BYTES: usize = 100;

/// How records reach the application.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// One at a time, and asking for the next acks it.
    Borrowed,
    /// Workers finish them in any order, and ack each.
    Owned,
    /// Workers finish each partition in order, and ack it through the last that they have finished.
    AckedThrough,
    /// It waits so long for as many records as it has workers, and acks them together.
    Batches(Duration),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Habits {
    pub form: Form,
    /// How many records it can have at once.
    pub workers: usize,
    pub ack_mode: AckMode,
    pub gives_back: bool,
    /// Some partitions get a reader of their own.
    pub splits: bool,
    pub stores_acks: bool,
    pub hears_eof: bool,
    pub max_unfinished: u32,
    pub in_flight_records: u32,
    pub in_flight_bytes: u32,
}

impl Habits {
    pub const IN_ORDER: Self = Self {
        form: Form::Borrowed,
        workers: 1,
        ack_mode: AckMode::InOrder,
        gives_back: false,
        splits: false,
        stores_acks: false,
        hears_eof: false,
        max_unfinished: 6,
        in_flight_records: u32::MAX,
        in_flight_bytes: 1 << 30,
    };

    pub const WORKERS: Self =
        Self { form: Form::Owned, workers: 3, ack_mode: AckMode::Explicit, ..Self::IN_ORDER };

    pub fn any(random: &mut Random, stores_acks: bool) -> Self {
        use Form::*;
        let batches = Batches(random.millis(50..=400));
        let form = random.pick(&[Borrowed, Borrowed, Owned, Owned, AckedThrough, batches, batches]);
        let is_borrowed = form == Borrowed;
        let unlimited = Self::IN_ORDER;
        Self {
            form,
            workers: if is_borrowed { 1 } else { random.pick(&[3, 12]) },
            // Owned records need their acks in either mode.
            ack_mode: match is_borrowed || random.one_in(2) {
                true => AckMode::InOrder,
                false => AckMode::Explicit,
            },
            gives_back: random.one_in(2),
            splits: matches!(form, Owned | AckedThrough) && random.one_in(2),
            stores_acks,
            hears_eof: random.one_in(3),
            max_unfinished: random.pick(&[2, 6, 6, 100]),
            in_flight_records: match random.one_in(3) {
                true => random.pick(&[1, 2, 5]),
                false => unlimited.in_flight_records,
            },
            in_flight_bytes: match random.one_in(5) {
                true => random.pick(&[1, 4 * RECORD_BYTES as u32]),
                false => unlimited.in_flight_bytes,
            },
        }
    }

    pub fn apply_to(&self, config: tracker::Config) -> tracker::Config {
        config
            .with_ack_mode(self.ack_mode)
            .with_commit_acks(self.stores_acks)
            .with_partition_eof(self.hears_eof)
            .with_max_unfinished(self.max_unfinished)
            .with_max_in_flight_records(self.in_flight_records)
            .with_max_in_flight_bytes(self.in_flight_bytes)
    }
}
