//! Choosing and checking small batches that one cursor can read.

use super::{Batch, Batches, Cursor};

/// Together they are no larger than a default producer's full batch.
const MOST_BYTES: usize = 16 << 10;
/// A batch with more records is cheaper to open alone than to read twice.
const MOST_RECORDS: u32 = 16;

impl Cursor {
    /// Opens the small batches at the start of `bytes` as one, and gives the offset after the last. A
    /// producer that does not linger writes one record to a batch, and this spares a reader its work for
    /// each batch.
    ///
    /// They are uncompressed, are no control batches, leave no offset out, and have the same leader epoch
    /// and timestamp type. All their checksums and records are checked here, so the cursor meets no error.
    /// If the first batch is not of that kind, open it in the usual way.
    pub fn join(bytes: &[u8]) -> Option<(Self, i64)> {
        let mut batches = Batches::new(bytes.get(..MOST_BYTES).unwrap_or(bytes));
        let first = batches.next()?.ok()?;
        let (mut joined, head) = (open_small(&first)?, first.header);
        let mut next_offset = head.next_offset();
        while let Some(Ok(batch @ Batch { header, .. })) = batches.next()
            && (header.base_offset, header.leader_epoch, header.timestamp_type())
                == (next_offset, head.leader_epoch, head.timestamp_type())
            && open_small(&batch).is_some()
        {
            joined.extend(&header);
            next_offset = header.next_offset();
        }
        Some((joined, next_offset))
    }
}

/// Opens a batch that is small and plain, and has a sound record at each of its offsets.
#[inline]
fn open_small(batch: &Batch<'_>) -> Option<Cursor> {
    let header = &batch.header;
    let is_plain = header.magic == 2
        && !(header.is_control() || header.is_compressed())
        && (1..=MOST_RECORDS).contains(&header.count);
    let start = is_plain.then(|| batch.cursor().ok())??;
    let (mut cursor, mut offset) = (start, header.base_offset);
    while let Some(record) = cursor.next(batch.bytes).ok()? {
        offset = offset.checked_add(1).filter(|_| record.offset == offset)?;
    }
    (offset == header.next_offset()).then_some(start)
}
