//! What is known of fetching from one broker: its fetch session (KIP-227), and how much to ask for.

use core::{mem, time::Duration};

use kafka_wire::{ErrorCode, messages::FetchResponse};

use super::size::SizeLimit;

/// From this version the first batch of a reply comes whole, whatever its size (KIP-74).
pub(super) const FIRST_BATCH_WHOLE: i16 = 3;
pub(super) const FIRST_WITH_SESSIONS: i16 = 7;
/// Later versions name topics by their ids (KIP-516).
pub(super) const LAST_BY_NAME: i16 = 12;

#[derive(Debug, Clone, Copy)]
pub(super) struct FetchSession {
    /// It is 0 while the broker has no session for us.
    id: i32,
    /// That of the next request. At 0 it names every partition and starts a session.
    epoch: i32,
    /// The version of the last fetch. A session that names topics by id is ended by the same.
    version: i16,
    /// How many partitions the broker remembers.
    partitions: usize,
    /// The row after the last that got records. A full fetch starts there, so that each partition
    /// gets its turn at the front, where a batch is sent whatever its size.
    first_row: usize,
    /// The table's revision when there was last nothing to ask for.
    idle_at: Option<u64>,
    /// The last reply did not fit the host's buffer, so the next may bring one batch and no more.
    is_limited_to_one_batch: bool,
    size_limit: SizeLimit,
    /// How much the last fetch asked for.
    asked_bytes: u32,
    /// The length of the last reply, if that was more. Its first batch came whole, as the next may.
    excess_reply: usize,
}

impl FetchSession {
    pub const NONE: Self = Self {
        id: 0,
        epoch: 0,
        version: 0,
        partitions: 0,
        first_row: 0,
        idle_at: None,
        is_limited_to_one_batch: false,
        size_limit: SizeLimit::FIRST,
        asked_bytes: 0,
        excess_reply: 0,
    };

    pub fn id(&self) -> i32 {
        self.id
    }

    pub fn epoch(&self) -> i32 {
        self.epoch
    }

    pub fn version(&self) -> i16 {
        self.version
    }

    /// Whether the next request, or the one in flight, names every partition.
    pub fn is_full(&self) -> bool {
        self.epoch == 0
    }

    /// Makes the next request a full one, which replaces the broker's session.
    pub fn restart(&mut self) {
        self.epoch = 0;
    }

    /// The broker has ended the session.
    pub fn forget(&mut self) {
        (self.id, self.epoch) = (0, 0);
    }

    pub fn is_idle_at(&self, revision: u64) -> bool {
        self.idle_at == Some(revision)
    }

    pub fn set_idle_at(&mut self, revision: u64) {
        self.idle_at = Some(revision);
    }

    pub fn first_row(&self) -> usize {
        self.first_row
    }

    pub fn note_records_for(&mut self, row: usize) {
        self.first_row = row + 1;
    }

    pub fn is_limited_to_one_batch(&self) -> bool {
        self.is_limited_to_one_batch
    }

    pub fn limit_to_one_batch(&mut self) {
        self.is_limited_to_one_batch = true;
    }

    pub fn size_limit(&self) -> u32 {
        self.size_limit.bytes()
    }

    /// A request is built for `wanted` partitions. We can still name `remembered` of the session's.
    pub fn start_request(&mut self, version: i16, remembered: usize, wanted: usize) {
        // A partition that we no longer have cannot be named, and so cannot be forgotten.
        if remembered != self.partitions {
            self.restart();
        }
        (self.partitions, self.version) = (wanted, version);
    }

    /// A fetch for `max_bytes` has been sent. Gives the length that its reply may well have.
    pub fn expect_reply(&mut self, max_bytes: u32) -> usize {
        self.asked_bytes = max_bytes;
        self.excess_reply.max(max_bytes as usize)
    }

    /// A reply of `bytes` has come. Says whether its request was limited to one batch.
    pub fn end_request(&mut self, bytes: usize, transfer_time: Duration) -> bool {
        self.size_limit.see_reply(bytes, transfer_time);
        self.excess_reply = if bytes > self.asked_bytes as usize { bytes } else { 0 };
        mem::take(&mut self.is_limited_to_one_batch)
    }

    pub fn see_timeout(&mut self) {
        self.size_limit.see_timeout();
    }

    /// Moves on by a reply. After an error, the next request is a full one.
    pub fn follow(&mut self, response: &FetchResponse<'_>) -> Result<(), ErrorCode> {
        let code = ErrorCode::new(response.error_code());
        if code != ErrorCode::NONE {
            if code == ErrorCode::FETCH_SESSION_ID_NOT_FOUND {
                self.id = 0;
            }
            self.restart();
            return Err(code);
        }
        // A throttled reply within a session carries no id, and leaves the session as it was.
        if self.is_full() || response.session_id() != 0 || response.throttle_time_ms() == 0 {
            self.id = response.session_id();
            self.epoch = if self.id == 0 { 0 } else { self.epoch.checked_add(1).unwrap_or(1) };
        }
        Ok(())
    }
}
