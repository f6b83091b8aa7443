//! Taking records from the machine's runs: the first of each under the lock, and the rest without.

use std::{mem, sync::Arc, time::Duration, vec::Vec};

use bytes::Bytes;
use kafka_wire::records::{self, RecordSpan};

use super::{
    batch::Batch,
    buffers::BatchBytes,
    moment::Moment,
    open_runs::Progress,
    owned::{OwnedRecord, Source},
    record::{Origin, Record},
    shared::{Shared, State},
};
use crate::{FrameId, Run, Split};

/// A reader that waits keeps no larger buffer for the next batch.
const LARGEST_IDLE_SCRATCH: usize = 128 << 10;

/// Who will ack a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    /// In in-order mode, the next call.
    Borrowed,
    /// Only the application.
    Owned,
}

/// Where the bytes of the present batch are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Place {
    Frame(FrameId),
    Scratch,
    /// In a record of their own, which was given back.
    Source,
}

pub(super) struct Reader {
    run: Option<Run>,
    progress: Progress,
    /// What it has last published there.
    word: u64,
    /// When the run began. It ends with the tick: the process may have been frozen, or the computer
    /// asleep, and then the machine must first see whether the session still holds.
    started_at: Moment,
    origin: Origin,
    place: Place,
    /// The batch, unless it is in `scratch`.
    bytes: Bytes,
    scratch: Arc<Vec<u8>>,
    /// The batch as owned records share it, once one has been taken.
    source: Option<Arc<Source>>,
    /// The record that was taken last, and whether it is still ours to lend.
    span: RecordSpan,
    has_record: bool,
    /// No earlier record of the run has stayed borrowed.
    is_first_lent: bool,
}

impl Reader {
    pub fn new() -> Self {
        Self {
            run: None,
            progress: Progress::new(),
            word: 0,
            started_at: Moment::default(),
            origin: Origin::new("", 0),
            place: Place::Source,
            bytes: Bytes::new(),
            scratch: Arc::default(),
            source: None,
            span: RecordSpan::default(),
            has_record: false,
            is_first_lent: false,
        }
    }

    /// Takes the next record of the run, as the one in hand.
    #[inline(always)]
    pub fn next_borrowed(&mut self) -> bool {
        let Some(span) = self.next(Form::Borrowed) else { return false };
        (self.span, self.is_first_lent, self.has_record) = (span, !self.has_record, true);
        true
    }

    /// Takes the next record of the run.
    #[inline(always)]
    pub fn next_owned(&mut self) -> Option<OwnedRecord> {
        // A run's detached records come first, so one that has lent a record can give no owned one.
        if self.has_record || self.source.is_none() {
            return None;
        }
        let span = self.next(Form::Owned)?;
        Some(OwnedRecord { source: self.source.clone()?, span })
    }

    #[inline(always)]
    fn next(&mut self, form: Form) -> Option<RecordSpan> {
        let run = self.run.as_mut()?;
        if !self.started_at.is_now() {
            return None;
        }
        let bytes: &[u8] = if self.place == Place::Scratch { &self.scratch } else { &self.bytes };
        let span = RecordSpan::assume_in(bytes, &run.reading.next(bytes)?);
        if form == Form::Owned {
            run.detach();
        }
        let word = Progress::word(run);
        self.progress.advance(self.word, word).then(|| {
            self.word = word;
            span
        })
    }

    /// Whether the clock has ticked since the run began.
    #[cfg(feature = "tokio")]
    pub fn has_run_long(&self) -> bool {
        self.run.is_some() && !self.started_at.is_now()
    }

    /// The record in hand.
    #[inline(always)]
    pub fn record<'a>(&'a self, shared: &'a Shared) -> Record<'a> {
        Record { origin: &self.origin, content: self.span.record(self.batch()), consumer: shared }
    }

    /// The record in hand, no longer to be acked by the next call.
    #[inline]
    pub fn detach(&mut self, shared: &Shared) -> Option<OwnedRecord> {
        if !self.has_record {
            return None;
        }
        if self.source.is_none() {
            self.make_source(&mut shared.lock_beside_runs().0);
        }
        if !self.detach_in_run() {
            let mut state = shared.lock_beside_runs().0;
            self.end_run(&mut state);
            state.machine.detach();
            shared.unlock(state);
        }
        self.take_owned()
    }

    /// That works if the run's earlier records were all detached too.
    #[inline(always)]
    fn detach_in_run(&mut self) -> bool {
        let Some(run) = self.run.as_mut().filter(|_| self.is_first_lent) else { return false };
        run.detach();
        let word = Progress::word(run);
        self.progress.advance(self.word, word).then(|| self.word = word).is_some()
    }

    /// The record that [`start`](Self::start) has taken as an owned one.
    #[inline]
    pub fn take_owned(&mut self) -> Option<OwnedRecord> {
        self.has_record = false;
        Some(OwnedRecord { source: self.source.clone()?, span: self.span.clone() })
    }

    /// The application has finished with the record in hand, and with the run.
    pub fn finish(&mut self, state: &mut State) {
        self.end_run(state);
        (self.has_record, self.source, self.bytes) = (false, None, Bytes::new());
    }

    /// There is nothing to read for now.
    pub fn go_idle(&mut self) {
        if self.scratch.len() > LARGEST_IDLE_SCRATCH {
            self.scratch = Arc::default();
        }
    }

    /// Takes a record that was given back, if one is due, as the one in hand.
    #[inline]
    pub fn take_given_back(
        &mut self,
        state: &mut State,
        now: Duration,
        split: Option<Split>,
    ) -> bool {
        let receipt = state.machine.poll_given_back(now, split);
        let record = receipt.and_then(|it| state.buffers.take_given_back(it));
        let Some(OwnedRecord { source, span }) = record else { return false };
        (self.origin, self.bytes) = (source.origin.clone(), source.bytes.clone());
        (self.place, self.source, self.span, self.has_record) =
            (Place::Source, Some(source), span, true);
        true
    }

    /// Starts a run of the batch that the machine has chosen, and takes its first record, if it has
    /// one.
    pub fn start(&mut self, state: &mut State, now: Duration, frame: FrameId, form: Form) -> bool {
        let Some(mut run) = self.open(state, now, frame, u32::MAX) else { return false };
        let bytes = self.batch();
        let Some(span) = run.reading.next(bytes).map(|it| RecordSpan::assume_in(bytes, &it)) else {
            state.machine.end_run(run);
            return false;
        };
        if form == Form::Owned {
            run.detach();
            self.make_source(state);
        }
        self.is_first_lent = true;
        self.word = state.runs.add(&self.progress, &run);
        (self.run, self.started_at, self.span, self.has_record) =
            (Some(run), state.moment(), span, true);
        true
    }

    /// Adds up to `most` records of the batch that the machine has chosen, while `bytes` last. Says
    /// whether there may be room for more.
    pub fn add_run(
        &mut self,
        state: &mut State,
        now: Duration,
        frame: FrameId,
        batch: &mut Batch,
        (most, bytes): (u32, &mut usize),
    ) -> bool {
        let Some(mut run) = self.open(state, now, frame, most) else { return true };
        self.make_source(state);
        let mut has_room = true;
        if let Some(source) = self.source.take() {
            let buffer = self.batch();
            batch.add(source, |spans| {
                let mut reading = run.reading;
                spans.reserve(most.min(4096) as usize);
                if *bytes == usize::MAX {
                    while let Some(record) = reading.next(buffer) {
                        spans.push(RecordSpan::assume_in(buffer, &record));
                    }
                    run.reading = reading;
                }
                while let Some(record) = reading.next(buffer) {
                    has_room = take_bytes(bytes, &record) || spans.is_empty();
                    if !has_room {
                        break;
                    }
                    spans.push(RecordSpan::assume_in(buffer, &record));
                    run.reading = reading;
                }
            });
        }
        run.detach();
        state.machine.end_run(run);
        self.bytes = Bytes::new();
        has_room
    }

    /// Adds the record that [`take_given_back`](Self::take_given_back) has taken.
    pub fn add_given_back(&mut self, batch: &mut Batch, bytes: &mut usize) {
        if let Some(OwnedRecord { source, span }) = self.take_owned() {
            if *bytes != usize::MAX {
                take_bytes(bytes, &span.record(&source.bytes));
            }
            batch.add(source, |spans| spans.push(span));
        }
        (self.source, self.bytes) = (None, Bytes::new());
    }

    fn open(&mut self, state: &mut State, now: Duration, id: FrameId, most: u32) -> Option<Run> {
        let State { machine, buffers, .. } = state;
        let frame = buffers.frame(id);
        let is_open = machine.open_shared(frame, &mut self.scratch);
        let run = is_open.then(|| machine.poll_run(now, frame, &self.scratch, most))??;
        let batch = &run.batch;
        if run.is_decompressed() {
            self.place = Place::Scratch;
        } else {
            let start = batch.start as usize;
            (self.place, self.bytes) =
                (Place::Frame(id), frame.slice(start..start + run.reading.cursor.end()));
        }
        let origin = &mut self.origin;
        let name = machine.topic_name(batch.topic).unwrap_or_default();
        if *origin.topic != *name {
            origin.topic = Arc::clone(buffers.topic(batch.token.index(), name));
        }
        (origin.topic_id, origin.leader_epoch) = (batch.next.topic_id(), batch.next.leader_epoch());
        (origin.partition, origin.receipt) = (batch.partition, batch.first);
        origin.timestamp_type = batch.timestamp_type;
        Some(run)
    }

    /// The machine holds the frame until the application asks for more, or the consumer stops.
    fn make_source(&mut self, state: &mut State) {
        let bytes = match self.place {
            Place::Frame(id) => BatchBytes::InFrame(id, &self.bytes),
            Place::Scratch => BatchBytes::Decompressed(&self.scratch),
            Place::Source => return,
        };
        self.source = Some(state.buffers.source(&self.origin, bytes));
    }

    fn end_run(&mut self, state: &mut State) {
        if let Some(run) = self.run.take() {
            state.runs.end_own(&self.progress, run, &mut state.machine);
        }
    }

    #[inline(always)]
    fn batch(&self) -> &[u8] {
        if self.place == Place::Scratch { &self.scratch } else { &self.bytes }
    }
}

/// Takes a record's size from what is `left`, and says whether that was enough. Once nothing is left,
/// not even an empty record fits.
fn take_bytes(left: &mut usize, record: &records::Record<'_>) -> bool {
    let size = |part: Option<&[u8]>| part.map_or(0, <[u8]>::len);
    let headers: usize = record.headers().map(|it| it.key().len() + size(it.value())).sum();
    let after = left.checked_sub(size(record.key()) + size(record.value()) + headers);
    mem::replace(left, after.unwrap_or(0)) > 0 && after.is_some()
}
