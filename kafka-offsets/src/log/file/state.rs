//! [`LogFile`]: where the batches are, and which mark is written next.

use alloc::vec;
use alloc::vec::Vec;
use core::fmt;

use kafka_wire::records::{Batch, Batches};

use super::mark::{self, HEADER_LEN};

/// A place in a [`LogFile`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Place {
    /// How many bytes of the file come before it.
    pub position: u64,
    /// How many records do.
    pub offset: i64,
}

impl Place {
    pub(super) const fn start(position: usize) -> Self {
        Self { position: position as u64, offset: 0 }
    }

    pub(super) fn after(self, batch: &Batch<'_>) -> Self {
        let records = batch.header().record_count().unwrap_or_default();
        Self {
            position: self.position + batch.bytes().len() as u64,
            offset: self.offset.saturating_add(records.into()),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "byte {} (log offset {})", self.position, self.offset)
    }
}

/// What is known of a log's file. See the [module](super).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LogFile {
    /// The position of the first batch.
    pub(super) start: usize,
    pub(super) end: Place,
    /// The mark that may be overwritten, because the other is on the disk.
    pub(super) spare_mark: Option<usize>,
}

impl LogFile {
    /// Where the next batch goes, and the base offset that it must have. Offsets have no gaps.
    pub const fn end(&self) -> Place {
        self.end
    }

    /// The batches to replay, out of the bytes that were [recovered](Self::recover).
    pub fn batches<'a>(
        &self,
        file: &'a [u8],
    ) -> impl Iterator<Item = (Place, Batch<'a>)> + use<'a> {
        let bytes = file.get(self.start..self.end.position as usize).unwrap_or_default();
        Batches::new(bytes).flatten().scan(Place::start(self.start), |next, batch| {
            Some((core::mem::replace(next, next.after(&batch)), batch))
        })
    }

    /// The mark for all that is synced, and the position to write it at. `None` if the file must be
    /// [rewritten](Self::rewrite) before it takes a write: it is new, has no header, or is damaged.
    pub fn mark(&self) -> Option<(u64, Vec<u8>)> {
        Some((mark::POSITIONS[self.spare_mark?] as u64, mark::encode(self.end.position)))
    }

    /// Says that the [mark](Self::mark), and these batches at the [end](Self::end), are synced.
    pub fn handle_synced(&mut self, batches: &[u8]) {
        self.end = Batches::new(batches).flatten().fold(self.end, |end, batch| end.after(&batch));
        // The first batch is noted in the first mark. Were that to say "empty" any longer, a file
        // that is zeroed from there on would pass for one with an unfinished write.
        let is_empty = self.end.offset == 0;
        self.spare_mark = self.spare_mark.map(|spare| if is_empty { 1 } else { 1 - spare });
    }

    /// A file with a header and the same [batches](Self::batches), and what is known of that file.
    pub fn rewrite(&self, file: &[u8]) -> (Self, Vec<u8>) {
        let (mut bytes, mut end) = (vec![0; HEADER_LEN], Place::start(HEADER_LEN));
        for (_, batch) in self.batches(file) {
            // The base offset comes first, and is outside the CRC.
            bytes.extend(end.offset.to_be_bytes());
            bytes.extend(&batch.bytes()[size_of::<i64>()..]);
            end = end.after(&batch);
        }
        let mark = mark::encode(end.position);
        for position in mark::POSITIONS {
            bytes[position..][..mark.len()].copy_from_slice(&mark);
        }
        (Self { start: HEADER_LEN, end, spare_mark: Some(0) }, bytes)
    }
}
