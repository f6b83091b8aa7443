//! Opening a partition's first batch: its checksum, and its decompression.

#[cfg(feature = "bytes")]
use alloc::{sync::Arc, vec, vec::Vec};

use kafka_offsets::tracker::{Position, ReadToken, Tracker};
use kafka_wire::records::{Batch, BatchError, BatchHeader, Buffer, Cursor, Decompressor};

use super::{queue::OpenBatch, table::FetchTable};
use crate::Storage;

pub(super) struct Opener {
    decompressor: Decompressor,
    /// The row whose batch lies in the host's scratch buffer.
    in_scratch: Option<usize>,
    /// The size of the batch that was last decompressed to be shared.
    #[cfg(feature = "bytes")]
    last_size: usize,
}

/// The partition whose batch is to be opened, and the frame that the host says it is in.
pub(super) struct Place<'a, S: Storage> {
    pub index: usize,
    pub table: &'a mut FetchTable<S>,
    pub tracker: &'a mut Tracker<S::Offsets>,
    pub frame: &'a [u8],
}

impl Opener {
    pub const fn new() -> Self {
        Self {
            decompressor: Decompressor::new(),
            in_scratch: None,
            #[cfg(feature = "bytes")]
            last_size: 0,
        }
    }

    pub fn set_limit(&mut self, bytes: usize) {
        self.decompressor = Decompressor::new().with_limit(bytes);
    }

    /// A compressed batch must be opened again if another has taken the scratch buffer since.
    #[inline]
    pub fn is_readable(&self, index: usize, batch: &OpenBatch) -> bool {
        !batch.cursor.is_decompressed() || self.in_scratch == Some(index)
    }

    /// Says whether the batch is open now. If not, it has been stepped over, or is bad.
    #[inline]
    pub fn open<S: Storage, B: Buffer + ?Sized>(
        &mut self,
        mut place: Place<'_, S>,
        scratch: &mut B,
    ) -> bool {
        let index = place.index;
        place.table[index].queue.open_batch().is_some_and(|open| self.is_readable(index, open))
            || self.read(&mut place, scratch).is_some_and(|open| {
                place.table.set_open_batch(index, Some(open));
                true
            })
    }

    /// As [`open`](Self::open), but a decompressed batch stays with its row. All those together are
    /// kept within `budget`, beside this one.
    #[cfg(feature = "bytes")]
    pub fn open_shared<S: Storage>(
        &mut self,
        mut place: Place<'_, S>,
        scratch: &mut Arc<Vec<u8>>,
        budget: usize,
    ) -> bool {
        let index = place.index;
        match place.table[index].queue.open_batch() {
            Some(OpenBatch { shared: Some(bytes), .. }) => {
                scratch.clone_from(bytes);
                self.in_scratch = Some(index);
                return true;
            }
            Some(open) if !open.cursor.is_decompressed() => return true,
            _ => {}
        }
        // Another row, or a record, may still be using the buffer. Then a new one is made. Its size
        // follows the batches down, or one large batch would set the cost of every later small one.
        let mut fresh = Vec::new();
        let length = scratch.len().min(self.last_size.saturating_mul(4));
        let buffer = Arc::get_mut(scratch).unwrap_or_else(|| {
            if is_compressed(&place) {
                fresh = vec![0; length.min(USUAL_BATCH)];
            }
            &mut fresh
        });
        let Some(mut open) = self.read(&mut place, buffer) else { return false };
        if open.cursor.is_decompressed() {
            self.last_size = open.cursor.end();
            if buffer.len() > USUAL_BATCH.max(open.cursor.end() + open.cursor.end() / 4) {
                buffer.truncate(open.cursor.end());
                buffer.shrink_to_fit();
            }
            if Arc::get_mut(scratch).is_none() {
                *scratch = Arc::new(fresh);
            }
            open.shared = Some(Arc::clone(scratch));
            for other in place.table.indices() {
                if place.table.shared_bytes() <= budget {
                    break;
                }
                if place.table[other].queue.open_batch().is_some_and(|it| it.run.is_none()) {
                    place.table.set_open_batch(other, None);
                }
            }
        }
        place.table.set_open_batch(index, Some(open));
        true
    }

    fn read<S: Storage, B: Buffer + ?Sized>(
        &mut self,
        &mut Place { index, ref mut table, ref mut tracker, frame }: &mut Place<'_, S>,
        scratch: &mut B,
    ) -> Option<OpenBatch> {
        let token = table[index].token();
        let (&span, _) = table[index].queue.front().zip(tracker.deliverable(token))?;
        let bytes = (frame.len() == table.frames().len_of(span.frame))
            .then(|| &frame[span.start as usize..span.end as usize]);
        let Some(Ok(Some(batch))) = bytes.map(Batch::parse) else {
            table.stop_at_bad_batch(tracker, index, None, 0, Some(BatchError::WrongBytes));
            return None;
        };
        let header = *batch.header();
        // A build with no heap is for firmware, which cannot spare the code.
        #[cfg(feature = "alloc")]
        if let Some((cursor, end)) = bytes.filter(|_| !span.aborted).and_then(Cursor::join) {
            let next = Position::new(end, header.leader_epoch());
            return Some(opened_batch(tracker, token, &header, cursor, cursor.end() as u32, next));
        }
        let (size, next) =
            (header.size() as u32, Position::new(header.next_offset(), header.leader_epoch()));
        let opened = if span.aborted || header.is_control() {
            batch.verify().map(|()| None)
        } else {
            if header.is_compressed() {
                self.in_scratch = Some(index);
            }
            self.decompressor.open(&batch, scratch).and_then(|mut cursor| {
                match cursor.remaining() {
                    // A batch that claims to be empty must be so.
                    0 => cursor.next(&[]).map(|_| None),
                    _ => Ok(Some(cursor)),
                }
            })
        };
        match opened {
            Ok(Some(cursor)) => {
                return Some(opened_batch(tracker, token, &header, cursor, size, next));
            }
            Ok(None) => table.finish_batch(tracker, index, size, next),
            Err(error) => {
                // The damage may be in the header, so the batch after it helps to say where it ends.
                let after = bytes.and_then(|bytes| Batch::parse(&bytes[header.size()..]).ok()?);
                let after = after.filter(|batch| batch.header().magic() == 2);
                let end = after.map_or(next.offset(), |batch| batch.header().base_offset());
                let next = Position::at(end.min(next.offset()));
                table.stop_at_bad_batch(tracker, index, Some(next), header.size(), Some(error));
            }
        }
        None
    }
}

#[inline(always)]
fn opened_batch<S: kafka_offsets::Storage>(
    tracker: &Tracker<S>,
    token: ReadToken,
    header: &BatchHeader,
    cursor: Cursor,
    size: u32,
    next: Position,
) -> OpenBatch {
    let topic_id = tracker.partition_at(token).and_then(|view| view.topic_id());
    OpenBatch {
        cursor,
        read_to: i64::MIN,
        run: None,
        #[cfg(feature = "bytes")]
        shared: None,
        size,
        timestamp_type: header.timestamp_type(),
        next: next.with_topic_id(topic_id.unwrap_or_default()),
    }
}

/// A buffer up to this size is not worth shrinking to its batch.
#[cfg(feature = "bytes")]
const USUAL_BATCH: usize = 128 << 10;

#[cfg(feature = "bytes")]
fn is_compressed<S: Storage>(place: &Place<'_, S>) -> bool {
    let span = place.table[place.index].queue.front();
    let bytes = span.and_then(|span| place.frame.get(span.start as usize..));
    let header = bytes.map(BatchHeader::parse);
    matches!(header, Some(Ok(Some(header))) if header.is_compressed())
}
