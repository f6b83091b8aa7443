//! Appends records in every shape that a consumer meets.

use kafka_wire::records::{BatchBuilder, Compression, Compressor, Marker, NewRecord};

use super::context::{Context, Part, Trouble, note};
use super::ledger::{RecordId, Written};
use super::setup::SMALL_BUFFER;

/// Starts every value, so that the network can find one to damage.
pub(super) const MARK: &[u8; 7] = b"record:";

/// What to append.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Batch {
    /// Compacted or compressed by chance, or two transactions that overlap.
    Any,
    /// So many records, and nothing by chance.
    Plain(i64),
    /// One record, which takes longer than `max.poll.interval.ms`.
    Slow,
    /// Its first record does not fit a small receive buffer.
    Huge,
}

/// A transaction whose records are in the log, and whose marker is not.
#[derive(Clone, Copy, Debug)]
pub(super) struct OpenTransaction {
    pub offset: i64,
    pub first_record: RecordId,
    producer: i64,
    /// It is decided at the start, so that the ledger knows which records are visible.
    marker: Marker,
}

pub(super) fn id_in(value: &[u8]) -> Option<RecordId> {
    Some(u32::from_be_bytes(*value.strip_prefix(MARK)?.first_chunk()?) as usize)
}

impl Context {
    pub(super) fn produce(&mut self, part: Part, batch: Batch) {
        let start = self.log_end(part);
        self.add_cut_point(part);
        if batch == Batch::Any && self.noise.one_in(6) {
            let transactions = [0, 1].map(|_| self.append_transaction(part));
            transactions.into_iter().for_each(|it| self.append_marker(part, it));
        } else {
            self.append_records(part, None, batch);
        }
        let end = self.log_end(part);
        note!(self, "{part:?} gains {start}..{end}");
    }

    pub(super) fn open_transaction(&mut self, part: Part) {
        self.add_cut_point(part);
        let transaction = self.append_transaction(part);
        self.transactions[part.0] = Some(transaction);
        self.troubles.push((Trouble::OpenTransaction(part, transaction.offset), self.now));
    }

    pub(super) fn end_transaction(&mut self, part: Part) {
        if let Some(transaction) = self.transactions[part.0].take() {
            self.append_marker(part, transaction);
        }
    }

    fn add_cut_point(&mut self, part: Part) {
        if self.transactions[part.0].is_none() {
            self.ledger.add_cut_point(part, self.log_end(part));
        }
    }

    fn append_transaction(&mut self, part: Part) -> OpenTransaction {
        let (offset, first_record) = (self.log_end(part), self.ledger.entries.len());
        // Either alone can repeat: a log is truncated, and a compacted batch may hold no record.
        let producer = (first_record as i64) << 32 | offset;
        let marker = self.noise.pick(&[Marker::Commit, Marker::Abort]);
        let transaction = OpenTransaction { offset, first_record, producer, marker };
        self.append_records(part, Some(transaction), Batch::Any);
        transaction
    }

    fn append_records(&mut self, part: Part, transaction: Option<OpenTransaction>, kind: Batch) {
        let log = self.log(part).expect("the partition exists");
        let (base, epoch, incarnation) = (log.end(), log.epoch(), self.incarnation(part));
        let is_aborted = transaction.is_some_and(|it| it.marker == Marker::Abort);
        let (is_visible, is_slow) =
            (!(is_aborted && self.setup.read_committed), kind == Batch::Slow);
        let mut buffer = vec![0; if kind == Batch::Huge { 2 * SMALL_BUFFER } else { 1024 }];
        let mut builder = BatchBuilder::new(&mut buffer).expect("a header fits");
        if let Some(transaction) = transaction {
            builder = builder.with_producer(transaction.producer, 0, 0).with_transactional(true);
        }
        let is_compacted = kind == Batch::Any && self.noise.one_in(5);
        let span = match kind {
            Batch::Plain(count) => count,
            Batch::Slow => 1,
            Batch::Any | Batch::Huge => self.noise.within(1..=14) as i64,
        };
        for delta in 0..span {
            if is_compacted && self.noise.one_in(2) {
                continue;
            }
            let offset = base + delta;
            let written = Written { part, incarnation, offset, epoch, is_visible, is_slow };
            let id = self.ledger.add(written);
            let mut value = [&MARK[..], &(id as u32).to_be_bytes()].concat();
            if (kind, delta) == (Batch::Huge, 0) {
                value.resize(SMALL_BUFFER, 0);
            }
            let record = NewRecord::new(0).with_offset(delta).with_value(Some(&value));
            builder.push(record).expect("the batch fits");
        }
        let mut batch = builder.with_last_offset_delta(span as i32 - 1).finish();
        let mut packed = Vec::new();
        if kind == Batch::Any && self.noise.one_in(5) {
            let mut compressor = Compressor::new(Compression::Lz4);
            batch = compressor.compress(&batch, &mut packed).expect("lz4 is built in");
        }
        self.append(part, batch.bytes());
    }

    fn append_marker(&mut self, part: Part, transaction: OpenTransaction) {
        let mut buffer = [0; 100];
        let builder = BatchBuilder::new(&mut buffer).expect("a header fits");
        let mut builder = builder.with_producer(transaction.producer, 0, -1);
        builder.push_marker(0, transaction.marker, 0).expect("a marker fits");
        self.append(part, builder.finish().bytes());
    }

    fn append(&mut self, part: Part, batch: &[u8]) {
        let now = self.cluster_now();
        self.cluster.append_batch(now, part.topic(), part.index(), batch).expect("it is valid");
        self.ledger.add_batch_end(part, self.incarnation(part), self.log_end(part));
    }
}
