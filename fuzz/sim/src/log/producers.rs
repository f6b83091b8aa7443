//! What a partition knows of its producers: their epochs, last batches and transactions.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use kafka_wire::ErrorCode;
use kafka_wire::records::{BatchHeader, Marker};

use crate::Error;

/// How many batches of an idempotent producer Kafka remembers.
const REMEMBERED_BATCHES: usize = 5;

#[derive(Clone, Debug, Default)]
pub(super) struct Producers {
    pub(super) states: BTreeMap<i64, ProducerState>,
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

#[derive(Clone, Copy, Debug)]
pub(crate) struct Aborted {
    pub(crate) producer_id: i64,
    pub(crate) first_offset: i64,
    pub(super) marker_offset: i64,
    /// No transaction that is aborted later starts before this.
    stable_end: i64,
}

impl ProducerState {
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

    /// Returns the offset of an earlier copy of the batch, if there is one.
    pub(super) fn check(&self, batch: &BatchHeader) -> Result<Option<i64>, Error> {
        let known = self.states.get(&batch.producer_id()).filter(|_| has_sequence(batch));
        let Some(ProducerState { epoch, recent, transaction_start, .. }) = known else {
            return Ok(None);
        };
        let identity = |b: &BatchHeader| (b.producer_epoch(), b.base_sequence(), next_sequence(b));
        if let Some(copy) = recent.iter().find(|earlier| identity(earlier) == identity(batch)) {
            return Ok(Some(copy.base_offset()));
        }
        if batch.producer_epoch() < *epoch {
            let reason = format!("the producer's epoch is now {epoch}");
            return Err(Error::new(ErrorCode::INVALID_PRODUCER_EPOCH, reason));
        }
        let is_new_epoch = batch.producer_epoch() > *epoch;
        let expected = if is_new_epoch { 0 } else { recent.back().map_or(0, next_sequence) };
        if batch.base_sequence() != expected {
            let reason = format!("expected sequence {expected}, not {}", batch.base_sequence());
            return Err(Error::new(ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER, reason));
        }
        if transaction_start.is_some() && !batch.is_transactional() {
            let reason = "the producer has a transaction open, and this batch is not part of it";
            return Err(Error::new(ErrorCode::INVALID_TXN_STATE, reason));
        }
        Ok(None)
    }

    /// Takes note of a batch that was appended. A marker comes with its coordinator's epoch.
    pub(super) fn note(&mut self, header: BatchHeader, marker: Option<(Marker, i32)>) {
        if !has_sequence(&header) && !header.is_transactional() && !header.is_control() {
            return;
        }
        let (producer_id, epoch) = (header.producer_id(), header.producer_epoch());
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
