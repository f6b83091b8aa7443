//! The truth about every record: where it lies, and who has had it.

use super::Check;
use super::stage::{Part, check};

/// A record, by its place in the ledger. Its value holds this number.
pub(super) type RecordId = usize;
/// One application's hold on one partition, from its assignment to its end.
pub(super) type TenureId = usize;

#[derive(Debug)]
pub(super) struct Entry {
    pub part: Part,
    pub offset: i64,
    /// The visible record before it in its log.
    pub previous: Option<RecordId>,
    /// It is not hidden by an aborted transaction.
    pub visible: bool,
    /// It takes longer than `max.poll.interval.ms`, whoever has it and however often.
    pub slow: bool,
    pub processed: bool,
    /// Who had it last.
    holder: Option<TenureId>,
}

#[derive(Debug, Default)]
struct Line {
    /// The visible records of the log as it is now.
    records: Vec<RecordId>,
    /// Where the log can be cut without splitting a transaction.
    seams: Vec<i64>,
    /// Records below this need not be processed: they were deleted, or passed on purpose.
    excused_below: i64,
    /// Offsets have been used twice, so that an offset alone no longer names a record.
    rewritten: bool,
    /// How many of `records` are known to be processed or excused.
    done: usize,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub entries: Vec<Entry>,
    lines: [Line; Part::COUNT],
    /// For each tenure, whether anything happened that allows its records to be repeated.
    spoilt: Vec<bool>,
    /// A record, who had it, and who got it again.
    repeats: Vec<(RecordId, TenureId, TenureId)>,
}

impl Ledger {
    pub fn add(&mut self, part: Part, offset: i64, visible: bool, slow: bool) -> RecordId {
        let (id, line) = (self.entries.len(), &mut self.lines[part.0]);
        let previous = line.records.last().copied();
        line.records.extend(visible.then_some(id));
        let entry = Entry { part, offset, previous, visible, slow, processed: false, holder: None };
        self.entries.push(entry);
        id
    }

    pub fn add_seam(&mut self, part: Part, offset: i64) {
        self.lines[part.0].seams.push(offset);
    }

    pub fn seams(&self, part: Part) -> &[i64] {
        &self.lines[part.0].seams
    }

    pub fn is_rewritten(&self, part: Part) -> bool {
        self.lines[part.0].rewritten
    }

    /// The log has lost everything from `offset` on.
    pub fn truncate(&mut self, part: Part, offset: i64) {
        let line = &mut self.lines[part.0];
        line.records.retain(|&id| self.entries[id].offset < offset);
        line.seams.retain(|&seam| seam < offset);
        (line.rewritten, line.done) = (true, 0);
    }

    /// The log now starts at `offset`, so it cannot be cut before there.
    pub fn delete_below(&mut self, part: Part, offset: i64) {
        self.lines[part.0].seams.retain(|&seam| seam >= offset);
        self.excuse_below(part, offset);
    }

    pub fn excuse_below(&mut self, part: Part, offset: i64) {
        let excused = &mut self.lines[part.0].excused_below;
        *excused = offset.max(*excused);
    }

    /// The group's position has gone back to `offset` for a good reason, so repeats are in order.
    pub fn rewind(&mut self, part: Part, offset: i64) {
        for &id in &self.lines[part.0].records {
            let entry = &mut self.entries[id];
            entry.holder.take_if(|_| entry.offset >= offset);
        }
    }

    /// The offset of the first record that is neither processed nor excused.
    pub fn first_unprocessed(&mut self, part: Part) -> Option<i64> {
        let line = &mut self.lines[part.0];
        loop {
            let entry = &self.entries[*line.records.get(line.done)?];
            if !entry.processed && entry.offset >= line.excused_below {
                return Some(entry.offset);
            }
            line.done += 1;
        }
    }

    pub fn begin_tenure(&mut self) -> TenureId {
        self.spoilt.push(false);
        self.spoilt.len() - 1
    }

    pub fn spoil(&mut self, tenure: TenureId) {
        self.spoilt[tenure] = true;
    }

    pub fn deliver(&mut self, id: RecordId, tenure: TenureId) {
        if let Some(holder) = self.entries[id].holder.replace(tenure) {
            self.repeats.push((id, holder, tenure));
        }
    }

    /// Only at the end is it known which hand-overs were clean. Gives the number of repeats.
    pub fn check_repeats(&self) -> Check<usize> {
        for &(id, first, second) in &self.repeats {
            let Entry { part, offset, .. } = self.entries[id];
            let allowed = self.spoilt[first] || self.spoilt[second] || self.is_rewritten(part);
            check!(allowed, "{part:?}@{offset} was delivered twice, across a clean hand-over");
        }
        Ok(self.repeats.len())
    }
}
