//! One partition: its batches, its leader epochs, and what it knows of producers.

mod committed;
mod producers;

use std::collections::VecDeque;

use kafka_wire::ErrorCode;
use kafka_wire::records::{Batch, BatchHeader, Decompressor, Marker};

pub use self::committed::StoredRecord;
use self::producers::{Aborted, ProducerState, Producers};
use crate::Error;
use crate::transactions::Protocol;

/// The most memory that a batch takes beside its bytes.
const BATCH_OVERHEAD: usize = 200;
/// The most memory that a producer's remembered batches take in one partition.
const PRODUCER_STATE_LEN: usize = 600;

/// A partition. All its replicas share this one copy.
#[derive(Clone, Debug)]
pub struct Log {
    pub(crate) replicas: Vec<i32>,
    /// The error that every fetch gets.
    pub(crate) fetch_refusal: Option<ErrorCode>,
    leader: Option<i32>,
    /// Each leader epoch with its first offset, both rising. Never empty.
    epochs: Vec<(i32, i64)>,
    batches: VecDeque<Stored>,
    /// The bytes of those batches.
    size: usize,
    start: i64,
    end: i64,
    producers: Producers,
}

#[derive(Clone, Debug)]
struct Stored {
    header: BatchHeader,
    bytes: Vec<u8>,
}

impl Log {
    pub(crate) fn new(replicas: Vec<i32>, leader: Option<i32>) -> Self {
        let (fetch_refusal, batches, producers) = Default::default();
        let epochs = vec![(0, 0)];
        Self {
            replicas,
            fetch_refusal,
            leader,
            epochs,
            batches,
            size: 0,
            start: 0,
            end: 0,
            producers,
        }
    }

    /// The first offset that can be fetched.
    pub fn start(&self) -> i64 {
        self.start
    }

    /// The offset that the next record gets, which is also the high watermark.
    pub fn end(&self) -> i64 {
        self.end
    }

    /// The last stable offset: where the oldest open transaction starts, or the end.
    pub fn stable_end(&self) -> i64 {
        self.producers.first_open().unwrap_or(self.end).max(self.start)
    }

    /// The node that leads it; none while all its replicas are stopped.
    pub fn leader(&self) -> Option<i32> {
        self.leader
    }

    /// The leader epoch.
    pub fn epoch(&self) -> i32 {
        self.epochs.last().map_or(0, |&(epoch, _)| epoch)
    }

    /// The batches, oldest first. The first can begin before [`Log::start`].
    pub fn batches(&self) -> impl Iterator<Item = Batch<'_>> {
        self.batches.iter().filter_map(Stored::batch)
    }

    /// The batches from the one that holds `offset` on.
    pub fn batches_from(&self, offset: i64) -> impl Iterator<Item = Batch<'_>> {
        self.batches.range(self.index_of(offset)..).filter_map(Stored::batch)
    }

    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// What counts against `sim.max.log.bytes`.
    pub(crate) fn memory(&self) -> usize {
        self.size
            + self.batches.len() * BATCH_OVERHEAD
            + (self.producers.states.len() + self.producers.attempts.len()) * PRODUCER_STATE_LEN
    }

    /// Checks that `node` leads, in the epoch that the client believes in, if it names one.
    pub(crate) fn check_leader(&self, node: i32, epoch: i32) -> Result<(), ErrorCode> {
        if epoch >= 0 && epoch < self.epoch() {
            Err(ErrorCode::FENCED_LEADER_EPOCH)
        } else if epoch > self.epoch() {
            Err(ErrorCode::UNKNOWN_LEADER_EPOCH)
        } else if self.leader != Some(node) {
            Err(ErrorCode::NOT_LEADER_OR_FOLLOWER)
        } else {
            Ok(())
        }
    }

    /// Starts a new epoch under `leader`.
    pub(crate) fn elect(&mut self, leader: Option<i32>) {
        let epoch = self.epoch() + 1;
        self.epochs.retain(|&(_, first)| first < self.end);
        self.epochs.push((epoch, self.end));
        self.leader = leader;
        self.producers.attempts.clear();
        self.replicas.extend(leader.filter(|leader| !self.replicas.contains(leader)));
    }

    /// Appends exactly one batch, and returns its base offset. A producer's retry gets the offset
    /// of its first try, even if there is no `room` for more [memory](Self::memory).
    pub(crate) fn append(&mut self, bytes: &[u8], room: usize) -> Result<i64, Error> {
        let corrupt = |error| Error::new(ErrorCode::CORRUPT_MESSAGE, error);
        let batch = Batch::parse(bytes).map_err(corrupt)?;
        let Some(batch) = batch.filter(|batch| {
            let header = batch.header();
            header.size() == bytes.len()
                && header.magic() == 2
                && header.last_offset() >= header.base_offset()
        }) else {
            return Err(Error::new(ErrorCode::INVALID_RECORD, "send one whole batch of magic 2"));
        };
        batch.verify().map_err(corrupt)?;
        if let Some(offset) = self.producers.check(batch.header())? {
            return Ok(offset);
        }
        if bytes.len() + BATCH_OVERHEAD + PRODUCER_STATE_LEN > room {
            let reason =
                "the logs are full: delete topics or records, or raise `sim.max.log.bytes`";
            return Err(Error::new(ErrorCode::POLICY_VIOLATION, reason));
        }

        // The CRC covers neither field.
        let (base_offset, mut bytes) = (self.end, bytes.to_vec());
        bytes[..8].copy_from_slice(&base_offset.to_be_bytes());
        bytes[12..16].copy_from_slice(&self.epoch().to_be_bytes());
        let header = BatchHeader::parse(&bytes).map_err(corrupt)?.expect("it was whole above");
        let stored = Stored { header, bytes };
        self.producers.note(header, stored.marker());
        self.size += stored.bytes.len();
        self.batches.push_back(stored);
        self.end = header.next_offset();
        Ok(base_offset)
    }

    /// Takes note of a transactional batch that has arrived, if there is `room` for that.
    pub(crate) fn note_attempt(&mut self, batch: &BatchHeader, protocol: Protocol, room: usize) {
        if room >= PRODUCER_STATE_LEN {
            self.producers.note_attempt(batch, protocol);
        }
    }

    /// Drops every batch that reaches `offset`, and starts a new epoch.
    pub(crate) fn truncate(&mut self, offset: i64) {
        while let Some(last) = self.batches.pop_back_if(|last| last.header.last_offset() >= offset)
        {
            self.end = last.header.base_offset();
            self.size -= last.bytes.len();
        }
        self.start = self.start.min(self.end);
        self.producers = Producers::default();
        self.batches.iter().for_each(|stored| self.producers.note(stored.header, stored.marker()));
        self.elect(self.leader);
    }

    pub(crate) fn delete_before(&mut self, offset: i64) -> Result<(), Error> {
        if !(0..=self.end).contains(&offset) {
            let reason = format!("offset {offset} is not between 0 and the end, {}", self.end);
            return Err(Error::new(ErrorCode::OFFSET_OUT_OF_RANGE, reason));
        }
        self.start = self.start.max(offset);
        let deleted = self.batches.drain(..self.index_of(self.start));
        self.size -= deleted.map(|stored| stored.bytes.len()).sum::<usize>();
        self.batches.shrink_to(2 * self.batches.len());
        self.producers.forget_aborted_before(self.start);
        Ok(())
    }

    /// Drops every batch, and all that is known of their producers.
    pub(crate) fn clear(&mut self) {
        (self.batches, self.size, self.producers) = Default::default();
        self.start = self.end;
    }

    /// Up to `max_bytes` from the batch that holds `offset` on, short of `end`. As from Kafka, the
    /// last batch may be cut off; but not the first, if it `must_progress`.
    pub(crate) fn read(
        &self,
        offset: i64,
        end: i64,
        max_bytes: usize,
        must_progress: bool,
    ) -> Vec<u8> {
        let mut bytes = Vec::new();
        let batches = self.batches.range(self.index_of(offset)..);
        for stored in batches.take_while(|stored| offset.max(stored.header.base_offset()) < end) {
            let room = max_bytes.saturating_sub(bytes.len());
            if stored.bytes.len() > room {
                match bytes.is_empty() {
                    true if must_progress => bytes.extend_from_slice(&stored.bytes),
                    true => {}
                    false => bytes.extend_from_slice(&stored.bytes[..room]),
                }
                break;
            }
            bytes.extend_from_slice(&stored.bytes);
        }
        bytes
    }

    /// The aborted transactions that reach into the offsets from `start` to before `end`.
    pub(crate) fn aborted_within(&self, start: i64, end: i64) -> impl Iterator<Item = &Aborted> {
        self.producers.aborted_within(start, end)
    }

    pub(crate) fn producer(&self, id: i64) -> Option<&ProducerState> {
        self.producers.states.get(&id)
    }

    pub(crate) fn producers(&self) -> impl Iterator<Item = (i64, &ProducerState)> {
        self.producers.states.iter().map(|(&id, state)| (id, state))
    }

    /// The latest epoch up to `epoch`, and where it ends. None for an epoch that is yet to come.
    pub(crate) fn end_of_epoch(&self, epoch: i32) -> Option<(i32, i64)> {
        if !(0..=self.epoch()).contains(&epoch) {
            return None;
        }
        let (earlier, later) = self.epochs.split_at(self.epochs.partition_point(|e| e.0 <= epoch));
        let known = earlier.last().map_or(epoch, |&(known, _)| known);
        Some((known, later.first().map_or(self.end, |&(_, first)| first)))
    }

    pub(crate) fn epoch_at(&self, offset: i64) -> i32 {
        self.epochs.iter().rfind(|&&(_, first)| first <= offset).map_or(-1, |&(epoch, _)| epoch)
    }

    pub(crate) fn max_timestamp(&self) -> Option<i64> {
        self.batches.iter().map(|stored| stored.header.max_timestamp()).max()
    }

    /// The offset and timestamp of the first record from `timestamp` on.
    pub(crate) fn find_time(&self, timestamp: i64) -> Option<(i64, i64)> {
        let (mut decompressor, mut scratch) = (Decompressor::new(), Vec::new());
        self.batches().filter(|batch| batch.header().max_timestamp() >= timestamp).find_map(
            |batch| {
                let Ok(records) = decompressor.records(&batch, &mut scratch) else {
                    // Without its codec, the start of the batch is the answer that skips nothing.
                    let header = batch.header();
                    return Some((header.base_offset().max(self.start), header.max_timestamp()));
                };
                let mut records =
                    records.map_while(Result::ok).map(|r| (r.offset(), r.timestamp()));
                records.find(|&(offset, time)| offset >= self.start && time >= timestamp)
            },
        )
    }

    fn index_of(&self, offset: i64) -> usize {
        self.batches.partition_point(|stored| stored.header.last_offset() < offset)
    }
}

impl Stored {
    fn batch(&self) -> Option<Batch<'_>> {
        Batch::parse(&self.bytes).ok()?
    }

    /// Its marker and its coordinator's epoch, if it is the end of a transaction.
    fn marker(&self) -> Option<(Marker, i32)> {
        self.header.is_control().then_some(())?;
        let record = self.batch()?.records().ok()?.next()?.ok()?;
        // The value is a version of two bytes, and then the epoch.
        let epoch = record.value().and_then(|value| value.get(2..)?.first_chunk().copied());
        Some((Marker::of(&record)?, epoch.map_or(-1, i32::from_be_bytes)))
    }
}
