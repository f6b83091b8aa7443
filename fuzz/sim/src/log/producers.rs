//! What a partition knows of its producers: their epochs, last batches and transactions.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kafka_wire::ErrorCode;
use kafka_wire::records::{BatchHeader, Marker};

use crate::Error;
use crate::transactions::Protocol;

/// How many batches of an idempotent producer Kafka remembers.
const REMEMBERED_BATCHES: usize = 5;

#[derive(Clone, Debug, Default)]
pub(super) struct Producers {
    pub(super) states: BTreeMap<i64, ProducerState>,
    /// By producer id, until a batch of its transaction or a marker is appended. Only the leader
    /// has these.
    pub(super) attempts: BTreeMap<i64, Attempt>,
    /// The first offsets of the open transactions.
    open: BTreeSet<i64>,
    /// In the order of their markers.
    aborted: VecDeque<Aborted>,
}

#[derive(Clone, Debug)]
pub(crate) struct ProducerState {
    pub(crate) epoch: i16,
    /// The first offset of its open transaction.
    pub(crate) transaction_start: Option<i64>,
    pub(crate) last_timestamp: i64,
    /// That of its last marker, or -1.
    pub(crate) coordinator_epoch: i32,
    /// Its last batches in this epoch.
    recent: VecDeque<BatchHeader>,
}

/// The tries at a transaction's first write. One that fails while the coordinator is asked must not
/// be overtaken by the batch behind it, so no sequence above the lowest is taken. As in Kafka, a late
/// copy of an earlier transaction's batch counts too, and then blocks the right one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Attempt {
    epoch: i16,
    lowest_sequence: i32,
    /// That of the first try.
    protocol: Protocol,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Aborted {
    pub(crate) producer_id: i64,
    pub(crate) first_offset: i64,
    pub(super) marker_offset: i64,
    /// No transaction that is aborted later starts before this.
    stable_end: i64,
}

impl ProducerState {
    /// Whether the partition has records of an open transaction in this epoch.
    pub(crate) fn is_in_transaction(&self, epoch: i16) -> bool {
        epoch == self.epoch && self.transaction_start.is_some()
    }

    pub(crate) fn last_sequence(&self) -> Option<i32> {
        self.recent.back().map(|last| next_sequence(last).wrapping_sub(1) & i32::MAX)
    }
}

impl Producers {
    /// Where the oldest open transaction starts.
    pub(super) fn first_open(&self) -> Option<i64> {
        self.open.first().copied()
    }

    /// The aborted transactions that reach into the offsets from `start` to before `end`.
    pub(super) fn aborted_within(&self, start: i64, end: i64) -> impl Iterator<Item = &Aborted> {
        let first = self.aborted.partition_point(|it| it.marker_offset < start);
        let last = self.aborted.partition_point(|it| it.stable_end < end);
        let candidates = self.aborted.iter().take(last + 1).skip(first);
        candidates.filter(move |it| it.first_offset < end)
    }

    pub(super) fn forget_aborted_before(&mut self, offset: i64) {
        self.aborted.drain(..self.aborted.partition_point(|it| it.marker_offset < offset));
    }

    /// Takes note of a transactional batch that has arrived, before the coordinator is asked.
    pub(super) fn note_attempt(&mut self, batch: &BatchHeader, protocol: Protocol) {
        let (epoch, lowest_sequence) = (batch.producer_epoch(), batch.base_sequence());
        let known = self.states.get(&batch.producer_id());
        if known.is_some_and(|it| epoch < it.epoch || it.is_in_transaction(epoch)) {
            return;
        }
        let first = Attempt { epoch, lowest_sequence, protocol };
        let attempt = self.attempts.entry(batch.producer_id()).or_insert(first);
        if epoch > attempt.epoch
            || epoch == attempt.epoch && lowest_sequence < attempt.lowest_sequence
        {
            (attempt.epoch, attempt.lowest_sequence) = (epoch, lowest_sequence);
        }
    }

    /// Returns the offset of an earlier copy of the batch, if there is one.
    pub(super) fn check(&self, batch: &BatchHeader) -> Result<Option<i64>, Error> {
        if !has_sequence(batch) {
            return Ok(None);
        }
        let known = self.states.get(&batch.producer_id());
        let identity = |b: &BatchHeader| (b.producer_epoch(), b.base_sequence(), next_sequence(b));
        let mut recent = known.into_iter().flat_map(|it| &it.recent);
        if let Some(copy) = recent.find(|earlier| identity(earlier) == identity(batch)) {
            return Ok(Some(copy.base_offset()));
        }
        if let Some(known) = known.filter(|it| batch.producer_epoch() < it.epoch) {
            let reason = format!("the producer's epoch is now {}", known.epoch);
            return Err(Error::new(ErrorCode::INVALID_PRODUCER_EPOCH, reason));
        }
        if let Some(expected) = self.missing_sequence(batch) {
            let reason = format!("expected sequence {expected}, not {}", batch.base_sequence());
            return Err(Error::new(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, reason));
        }
        if known.is_some_and(|it| it.transaction_start.is_some()) && !batch.is_transactional() {
            let reason = "the producer has a transaction open, and this batch is not part of it";
            return Err(Error::new(ErrorCode::INVALID_TXN_STATE, reason));
        }
        Ok(None)
    }

    /// The sequence that is due, if the batch is out of order.
    fn missing_sequence(&self, batch: &BatchHeader) -> Option<i32> {
        let attempt = self.attempts.get(&batch.producer_id());
        let due = match self.states.get(&batch.producer_id()) {
            Some(known) if batch.producer_epoch() > known.epoch => Some(0),
            Some(known) => Some(known.recent.back().map_or(0, next_sequence)),
            // Each transaction has its own epoch, so even a producer that is new here starts at 0.
            None if attempt.is_some_and(|it| it.protocol == Protocol::New) => Some(0),
            None => None,
        };
        let lowest = attempt.map(|it| it.lowest_sequence).filter(|&it| it < batch.base_sequence());
        due.filter(|&it| it != batch.base_sequence()).or(lowest)
    }

    /// Takes note of a batch that was appended. A marker comes with its coordinator's epoch.
    pub(super) fn note(&mut self, header: BatchHeader, marker: Option<(Marker, i32)>) {
        if !has_sequence(&header) && !header.is_transactional() && !header.is_control() {
            return;
        }
        let (producer_id, epoch) = (header.producer_id(), header.producer_epoch());
        // Under KIP-890 a marker bears the epoch of the next transaction, which may have begun.
        let is_next =
            |it: &Attempt| header.is_control() && it.protocol == Protocol::New && it.epoch == epoch;
        if header.is_transactional() && !self.attempts.get(&producer_id).is_some_and(is_next) {
            self.attempts.remove(&producer_id);
        }
        let state = self.states.entry(producer_id).or_insert(ProducerState {
            epoch,
            transaction_start: None,
            last_timestamp: -1,
            coordinator_epoch: -1,
            recent: VecDeque::new(),
        });
        if epoch > state.epoch {
            state.epoch = epoch;
            state.recent.clear();
        }
        state.last_timestamp = header.max_timestamp();
        if header.is_control() {
            state.coordinator_epoch = marker.map_or(-1, |(_, epoch)| epoch);
            let Some(first_offset) = state.transaction_start.take() else { return };
            self.open.remove(&first_offset);
            if let Some((Marker::Abort, _)) = marker {
                let stable_end = self.first_open().unwrap_or(header.next_offset());
                let marker_offset = header.base_offset();
                self.aborted.push_back(Aborted {
                    producer_id,
                    first_offset,
                    marker_offset,
                    stable_end,
                });
            }
            return;
        }
        if header.is_transactional() {
            self.open.insert(*state.transaction_start.get_or_insert(header.base_offset()));
        }
        if has_sequence(&header) {
            if state.recent.len() == REMEMBERED_BATCHES {
                state.recent.pop_front();
            }
            state.recent.push_back(header);
        }
    }
}

fn has_sequence(batch: &BatchHeader) -> bool {
    batch.producer_id() >= 0 && batch.base_sequence() >= 0 && !batch.is_control()
}

/// Sequences wrap from `i32::MAX` to 0.
fn next_sequence(batch: &BatchHeader) -> i32 {
    let count = batch.next_offset() - batch.base_offset();
    ((i64::from(batch.base_sequence()) + count) & i64::from(i32::MAX)) as i32
}
