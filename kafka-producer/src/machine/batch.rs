//! One batch, from its first record to its last report.
//!
//! ```text
//! Open -> Queued <-> InFlight -> Ended -> Unreported
//!           ^                                 |
//!           +------- records are left --------+
//! ```
//!
//! It is sent whole unless it is too large, or the broker too old for some of its records. Then its
//! *parts* are sent one after another, and each is reported before the next is chosen.

use core::time::Duration;

use kafka_wire::records::{Cursor, OpenBatch};

use super::sequences::Numbers;
use crate::{
    outcome::{Cause, Failure, Obstacle, Written},
    storage::Buffer,
};

/// A partition, by its topic's place in the table of topics.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Place {
    pub topic: u32,
    pub partition: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    /// It takes more records.
    Open,
    Queued {
        not_before: Duration,
    },
    InFlight {
        request: u32,
    },
    /// Earlier batches of its partition have yet to end.
    Ended(Result<Written, Failure>),
    Unreported(Result<Written, Failure>),
}

impl State {
    pub const READY: Self = Self::Queued { not_before: Duration::ZERO };
}

/// The records that are sent together. A retry must hold exactly the same ones, because the broker
/// takes any batch with the same numbers for a repeat.
#[derive(Debug, Clone, Copy)]
pub(super) struct Part {
    pub records: u32,
    /// The most bytes that they take before compression.
    pub size: u32,
    pub numbers: Option<Numbers>,
    /// An attempt has ended without saying that it wrote nothing. From then on only a success
    /// settles the matter, since a refusal speaks of one attempt alone.
    pub may_be_written: bool,
}

pub(super) struct Batch<B> {
    pub buffer: B,
    pub records: OpenBatch,
    /// Batches are numbered as they are begun.
    pub serial: u64,
    pub place: Place,
    pub begun: Duration,
    pub state: State,
    pub part: Option<Part>,
    /// How many records have been reported, and where the rest begin if any have.
    pub reported: u32,
    pub rest: Option<Cursor>,
    /// How often the part has been sent again, and what came of the last attempt.
    pub retries: u32,
    pub last_attempt: Option<Obstacle>,
    /// Where its bytes are in the staging buffer while its request is written, unless they are its own.
    pub staged: Option<(u32, u32)>,
    /// The next in its partition's queue, or among the free ones.
    pub next: Option<u32>,
    pub next_unreported: Option<u32>,
}

impl<B: Buffer> Batch<B> {
    pub const FREE: Self = Self {
        buffer: B::EMPTY,
        records: OpenBatch::EMPTY,
        serial: 0,
        place: Place { topic: 0, partition: 0 },
        begun: Duration::ZERO,
        state: State::Open,
        part: None,
        reported: 0,
        rest: None,
        retries: 0,
        last_attempt: None,
        staged: None,
        next: None,
        next_unreported: None,
    };

    /// Starts afresh with the same buffer.
    pub fn begin(&mut self, now: Duration, serial: u64, place: Place) {
        (self.records, self.serial, self.place, self.begun) =
            (OpenBatch::EMPTY, serial, place, now);
        (self.state, self.part, self.reported, self.rest) = (State::Open, None, 0, None);
        (self.retries, self.last_attempt, self.next) = (0, None, None);
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.state, State::Open | State::Queued { .. })
    }

    pub fn is_in_flight(&self) -> bool {
        matches!(self.state, State::InFlight { .. })
    }

    pub fn may_be_written(&self) -> bool {
        self.is_in_flight() || self.part.is_some_and(|part| part.may_be_written)
    }

    /// How many records its next report covers.
    pub fn part_len(&self) -> u32 {
        self.part.map_or(self.records.record_count() - self.reported, |part| part.records)
    }

    pub fn is_last_part(&self) -> bool {
        self.reported + self.part_len() == self.records.record_count()
    }

    /// What to say of its part if that is given up now.
    pub fn failure(&self, cause: Cause) -> Failure {
        if self.may_be_written() { Failure::Unknown(cause) } else { Failure::NotWritten(cause) }
    }

    /// What goes into the request that is being written.
    pub fn wire_bytes<'a>(&'a self, staging: &'a [u8]) -> &'a [u8] {
        match self.staged {
            Some((start, len)) => &staging[start as usize..][..len as usize],
            None => &self.buffer.bytes()[..self.records.size()],
        }
    }

    /// Moves on past a part that has been reported.
    pub fn skip_part(&mut self) {
        let count = self.part_len();
        self.rest = self.cursor().map(|mut cursor| {
            (0..count).for_each(|_| _ = cursor.next(self.buffer.bytes()));
            cursor
        });
        (self.reported, self.part, self.state) = (self.reported + count, None, State::READY);
        (self.retries, self.last_attempt) = (0, None);
    }

    /// The place of its first unreported record.
    pub fn cursor(&mut self) -> Option<Cursor> {
        self.rest.or_else(|| self.records.finish(self.buffer.bytes_mut()).ok()?.cursor().ok())
    }
}
