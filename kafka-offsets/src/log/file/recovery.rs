//! Finding where a file's whole batches end, and whether a crash explains what follows them.

use kafka_wire::records::{Batch, BatchError, BatchHeader, Batches};

use super::damage::{Cause, Damage};
use super::mark::{self, HEADER_LEN};
use super::state::{LogFile, Place};

/// The least that a disk writes or loses.
const SECTOR: usize = 512;

impl LogFile {
    /// Checks a whole file. What lies past the [end](Self::end) is an unfinished write.
    ///
    /// It also takes an empty file, and a file of batches with no header. Nothing says how long
    /// those were, so one that was cut, or zeroed from a batch or a sector on, passes as a log with
    /// an unfinished write. A host that can tell a new file from one that was emptied should do so.
    pub fn recover(file: &[u8]) -> Result<Self, Damage> {
        let marks = mark::POSITIONS.map(|position| mark::decode(file, position));
        // Where a file starts with a batch of the log, a later "mark" is some client's data.
        let starts_with_log = marks[0].is_none() && whole_batch(file).is_ok();
        match marks[0].max(marks[1]) {
            Some(synced) if !starts_with_log => {
                with_header(file, synced, usize::from(marks[0] > marks[1]))
            }
            _ => without_header(file),
        }
    }
}

fn with_header(file: &[u8], synced: u64, spare_mark: usize) -> Result<LogFile, Damage> {
    let cut = Cause::Cut { len: file.len(), synced };
    if file.len() < HEADER_LEN {
        let intact = LogFile { start: 0, end: Place::start(0), spare_mark: None };
        return Err(Damage { place: Place::start(file.len()), cause: cut, intact });
    }
    let (intact, cause) = walk(file, HEADER_LEN);
    if intact.end.position >= synced {
        return Ok(LogFile { spare_mark: Some(spare_mark), ..intact });
    }
    let is_cut = cause == Cause::Length && (file.len() as u64) < synced;
    Err(Damage { place: intact.end, cause: if is_cut { cut } else { cause }, intact })
}

fn without_header(file: &[u8]) -> Result<LogFile, Damage> {
    let (intact, cause) = walk(file, 0);
    let position = intact.end.position as usize;
    // Nothing but zeros may be all that is left of a file with a header.
    let is_wiped = file.len() >= BatchHeader::SIZE && is_zeros(file);
    if !is_wiped && is_unfinished(file, position) {
        return Ok(intact);
    }
    if position > 0 {
        return Err(Damage { place: intact.end, cause, intact });
    }
    // If only the header is lost, the batches after it can be salvaged. A second base offset of 0
    // shows that there never was one.
    let (rest, next) = walk(file, HEADER_LEN);
    let salvage = if rest.end.offset > 0 && next != Cause::BaseOffset(0) { rest } else { intact };
    Err(Damage { place: intact.end, cause: Cause::NoHeader, intact: salvage })
}

/// The whole batches from `start` on, and why there is none after them.
fn walk(file: &[u8], start: usize) -> (LogFile, Cause) {
    let mut end = Place::start(start);
    let cause = loop {
        match whole_batch(file.get(end.position as usize..).unwrap_or_default()) {
            // Only this shows a batch that is in the wrong place. Without a header, all have 0.
            Ok(batch) if start > 0 && batch.header().base_offset() != end.offset => {
                break Cause::BaseOffset(batch.header().base_offset());
            }
            Ok(batch) => end = end.after(&batch),
            Err(cause) => break cause,
        }
    };
    (LogFile { start, end, spare_mark: None }, cause)
}

/// A wrong length moves the end of what the CRC covers, and so fails it.
fn whole_batch(bytes: &[u8]) -> Result<Batch<'_>, Cause> {
    let cause = |error| match error {
        _ if bytes.get(..BatchHeader::SIZE).is_some_and(is_zeros) => Cause::Zeros,
        BatchError::Corrupt { fault, .. } => Cause::Corrupt(fault),
        _ => Cause::Length,
    };
    let batch = Batch::parse(bytes).map_err(cause)?.ok_or(Cause::Length)?;
    match batch.header().magic() {
        2 => batch.verify().map(|()| batch).map_err(cause),
        magic => Err(Cause::Magic(magic)),
    }
}

/// Whether a file without a header has, from `position` on, only the start of a batch and then
/// sectors of zeros. A hole with batches after it may be a crash's work too, but may be damage.
fn is_unfinished(file: &[u8], position: usize) -> bool {
    let rest = &file[position..];
    let Some(last) = rest.iter().rposition(|&byte| byte != 0) else { return true };
    let written = &file[position..(position + last + 1).next_multiple_of(SECTOR).min(file.len())];
    let has_base_offset_0 = written.iter().take(size_of::<i64>()).all(|&byte| byte == 0);
    has_base_offset_0 && Batches::new(written).cut_off().is_some() && !has_wrong_length(rest)
}

/// Whether a batch that seems cut off is followed by another, or is whole as it stands.
fn has_wrong_length(rest: &[u8]) -> bool {
    // Base offset 0, any length, leader epoch -1 and magic 2.
    let starts_batch = |it: &[u8]| is_zeros(&it[..8]) && it[12..] == [0xff, 0xff, 0xff, 0xff, 2];
    if rest.windows(17).skip(1).any(starts_batch) {
        return true;
    }
    let Some(length) = rest.len().checked_sub(12) else { return false };
    whole_batch(&[&rest[..8], &(length as u32).to_be_bytes(), &rest[12..]].concat()).is_ok()
}

fn is_zeros(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte == 0)
}
