//! Appends records in every shape that a consumer meets.

use kafka_wire::records::{BatchBuilder, Compression, Compressor, Marker, NewRecord};

use super::ledger::RecordId;
use super::setup::SMALL_BUFFER;
use super::stage::{Part, Stage, note};

/// Starts every value, so that the network can find one to damage.
pub(super) const MARK: &[u8; 7] = b"record:";

/// What is wrong with the first record of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Flaw {
    None,
    Slow,
    /// It does not fit a small receive buffer.
    Huge,
}

pub(super) fn id_in(value: &[u8]) -> Option<RecordId> {
    Some(u32::from_be_bytes(*value.strip_prefix(MARK)?.first_chunk()?) as usize)
}

impl Stage {
    /// Appends one batch, or two transactions that overlap.
    pub(super) fn produce(&mut self, part: Part, flaw: Flaw) {
        let start = self.log_end(part);
        self.ledger.add_seam(part, start);
        if flaw == Flaw::None && self.noise.one_in(6) {
            let ends = [0, 1].map(|_| self.noise.pick(&[Marker::Commit, Marker::Abort]));
            // Either alone can repeat: a log is truncated, and a compacted batch may hold no
            // record.
            let first = (self.ledger.entries.len() as i64) << 32 | start;
            for (producer, end) in (first..).zip(ends) {
                let visible = end == Marker::Commit || !self.setup.read_committed;
                self.append_records(part, Some(producer), visible, flaw);
            }
            (first..).zip(ends).for_each(|(producer, end)| self.append_marker(part, producer, end));
        } else {
            self.append_records(part, None, true, flaw);
        }
        let end = self.log_end(part);
        note!(self, "{part:?} gains {start}..{end}");
    }

    pub(super) fn log_end(&self, part: Part) -> i64 {
        self.cluster.log(part.topic(), part.index()).expect("the partition exists").end()
    }

    fn append_records(&mut self, part: Part, producer: Option<i64>, visible: bool, flaw: Flaw) {
        let base = self.log_end(part);
        let mut buffer = vec![0; if flaw == Flaw::Huge { 2 * SMALL_BUFFER } else { 1024 }];
        let mut builder = BatchBuilder::new(&mut buffer).expect("a header fits");
        if let Some(producer) = producer {
            builder = builder.with_producer(producer, 0, 0).with_transactional(true);
        }
        let is_compacted = flaw == Flaw::None && self.noise.one_in(5);
        let span = self.noise.within(1..=14) as i64;
        for delta in 0..span {
            if is_compacted && self.noise.one_in(2) {
                continue;
            }
            let flaw = if delta == 0 { flaw } else { Flaw::None };
            let id = self.ledger.add(part, base + delta, visible, flaw == Flaw::Slow);
            let mut value = [&MARK[..], &(id as u32).to_be_bytes()].concat();
            value.resize(if flaw == Flaw::Huge { SMALL_BUFFER } else { value.len() }, 0);
            let record = NewRecord::new(0).with_offset(delta).with_value(Some(&value));
            builder.push(record).expect("the batch fits");
        }
        let mut batch = builder.with_last_offset_delta(span as i32 - 1).finish();
        let mut packed = Vec::new();
        if flaw == Flaw::None && self.noise.one_in(5) {
            let mut compressor = Compressor::new(Compression::Lz4);
            batch = compressor.compress(&batch, &mut packed).expect("lz4 is built in");
        }
        self.append(part, batch.bytes());
    }

    fn append_marker(&mut self, part: Part, producer: i64, marker: Marker) {
        let mut buffer = [0; 100];
        let builder = BatchBuilder::new(&mut buffer).expect("a header fits");
        let mut builder = builder.with_producer(producer, 0, -1);
        builder.push_marker(0, marker, 0).expect("a marker fits");
        self.append(part, builder.finish().bytes());
    }

    fn append(&mut self, part: Part, batch: &[u8]) {
        let now = self.cluster_now();
        self.cluster.append_batch(now, part.topic(), part.index(), batch).expect("it is valid");
    }
}
