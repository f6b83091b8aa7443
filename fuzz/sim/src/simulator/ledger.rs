//! What happened to every record: where it is, whether it was processed, and who has had it.
//!
//! Whatever excuses a record from being processed is noted on that record, so that no excuse
//! outlives its cause and covers a later one.

use std::ops::Range;

use super::context::{Part, check};
use super::rule::Rule;
use super::{Check, Tally};

/// A record, by its place in the ledger. Its value holds this number.
pub(super) type RecordId = usize;
/// One application's hold on one partition, from its assignment to its end.
pub(super) type OwnershipId = usize;
/// How many topics of the same name came before this one.
pub(super) type Incarnation = usize;

const LEFT_TO_NEXT_OWNER: &str = "it, or one before it, was given back and handed over";

/// Why a record need not be processed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Excuse {
    Seek,
    SkippedBatch,
    Latest,
    /// It was written after a truncation, below a position that has no leader epoch.
    NoEpoch,
    /// An offset of a deleted topic was committed to its own topic, by name.
    CommitByName,
    /// It was deleted, and an application was told.
    GapReported,
    /// It was deleted while the group had no position, so nobody could know that it was unread.
    NoPosition,
    /// It was deleted before a seek to the start of the log.
    SeekToStart,
}

impl Excuse {
    fn text(self) -> &'static str {
        match self {
            Self::Seek => "a seek passed it",
            Self::SkippedBatch => "its batch was skipped",
            Self::Latest => "the reset policy is latest",
            Self::NoEpoch => "rewritten below a position that has no epoch",
            Self::CommitByName => "below a deleted topic's offset, committed by name",
            Self::GapReported => "it was reported",
            Self::NoPosition => "the group had no position",
            Self::SeekToStart => "the application sought the start of the log",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Holder {
    Nobody,
    Ownership(OwnershipId),
    /// Somebody had it, and then the group's position went back for this reason.
    Rewound(&'static str),
}

/// What the producer knows of a record.
#[derive(Clone, Copy, Debug)]
pub(super) struct Written {
    pub part: Part,
    pub incarnation: Incarnation,
    pub offset: i64,
    pub epoch: i32,
    /// It is not hidden by an aborted transaction.
    pub is_visible: bool,
    /// It takes longer than `max.poll.interval.ms`, whoever has it and however often.
    pub is_slow: bool,
}

#[derive(Debug)]
pub(super) struct Entry {
    pub written: Written,
    /// The visible record before it, in the log as it was then.
    pub previous: Option<RecordId>,
    pub is_processed: bool,
    /// Retention took it.
    is_deleted: bool,
    excuse: Option<Excuse>,
    holder: Holder,
}

impl Entry {
    pub fn is_settled(&self) -> bool {
        self.is_processed || self.excuse.is_some()
    }
}

/// A position that was set by offset alone, so that no broker can tell whether the log leads to it.
#[derive(Clone, Copy, Debug)]
struct BareOffset {
    /// None if the consumer did not know the topic's id either.
    incarnation: Option<Incarnation>,
    offset: i64,
    ownership: OwnershipId,
    excuse: Excuse,
    /// The first record that was written after it had been set.
    since: RecordId,
}

/// One partition, through all its truncations and incarnations.
#[derive(Debug, Default)]
struct PartitionHistory {
    /// The visible records of the log as it is now, and those that retention took from it.
    records: Vec<RecordId>,
    /// How many of `records` are known to be processed or excused.
    settled: usize,
    /// Where the log can be cut without splitting a transaction.
    cut_points: Vec<i64>,
    /// Where each batch ended, and the last visible record before there.
    batch_ends: Vec<(Incarnation, i64, Option<RecordId>)>,
    /// The offsets that each truncation took.
    truncations: Vec<(Incarnation, Range<i64>)>,
    /// Each start that retention has given it.
    starts: Vec<(Incarnation, i64)>,
    bare_offsets: Vec<BareOffset>,
    /// Those that a commit has replaced. A former owner may still have one as its late work.
    replaced_offsets: Vec<BareOffset>,
}

#[derive(Debug, Default)]
struct Ownership {
    /// Why its records may be repeated, before it or after it.
    repeat_reason: Option<&'static str>,
    /// The last that it heard of its commits was a failure.
    has_failed_commit: bool,
    /// The same member's next ownership, if that has taken on the commit of this one's late work.
    heir: Option<OwnershipId>,
    /// The records that it has given back, and has not had again.
    given_back: Vec<RecordId>,
}

#[derive(Debug, Default)]
pub(super) struct Ledger {
    pub entries: Vec<Entry>,
    partitions: [PartitionHistory; Part::COUNT],
    ownerships: Vec<Ownership>,
    /// A record, who had it, and who got it again.
    repeats: Vec<(RecordId, OwnershipId, OwnershipId)>,
}

/// What happens to the logs.
impl Ledger {
    pub fn add(&mut self, written: Written) -> RecordId {
        let (id, history) = (self.entries.len(), &mut self.partitions[written.part.0]);
        let previous = history.records.last().copied();
        history.records.extend(written.is_visible.then_some(id));
        let passed_by = history.bare_offsets.iter().find(|bare| {
            written.offset < bare.offset
                && bare.incarnation.is_none_or(|it| it == written.incarnation)
        });
        let (excuse, holder) = (passed_by.map(|bare| bare.excuse), Holder::Nobody);
        let (is_processed, is_deleted) = (false, false);
        self.entries.push(Entry { written, previous, is_processed, is_deleted, excuse, holder });
        id
    }

    pub fn add_batch_end(&mut self, part: Part, incarnation: Incarnation, offset: i64) {
        let history = &mut self.partitions[part.0];
        history.batch_ends.push((incarnation, offset, history.records.last().copied()));
    }

    pub fn add_cut_point(&mut self, part: Part, offset: i64) {
        self.partitions[part.0].cut_points.push(offset);
    }

    pub fn cut_points(&self, part: Part) -> &[i64] {
        &self.partitions[part.0].cut_points
    }

    pub fn truncate(&mut self, part: Part, incarnation: Incarnation, taken: Range<i64>) {
        let history = &mut self.partitions[part.0];
        history.records.retain(|&id| self.entries[id].written.offset < taken.start);
        history.cut_points.retain(|&cut_point| cut_point < taken.start);
        history.settled = history.settled.min(history.records.len());
        history.truncations.push((incarnation, taken));
    }

    /// The offsets that each truncation of a log took.
    pub fn truncations(&self, part: Part, of: Incarnation) -> impl Iterator<Item = &Range<i64>> {
        self.partitions[part.0].truncations.iter().filter(move |it| it.0 == of).map(|it| &it.1)
    }

    /// The log now starts at `offset`.
    pub fn delete_below(&mut self, part: Part, incarnation: Incarnation, offset: i64) {
        let history = &mut self.partitions[part.0];
        history.starts.push((incarnation, offset));
        history.cut_points.retain(|&cut_point| cut_point >= offset);
        for &id in &history.records {
            self.entries[id].is_deleted |= self.entries[id].written.offset < offset;
        }
    }

    pub fn log_start(&self, part: Part, of: Incarnation) -> i64 {
        self.partitions[part.0]
            .starts
            .iter()
            .filter(|it| it.0 == of)
            .map(|it| it.1)
            .max()
            .unwrap_or(0)
    }

    pub fn delete_partition(&mut self, part: Part) {
        let history = &mut self.partitions[part.0];
        (history.records, history.cut_points, history.settled) = Default::default();
    }

    /// For each batch that has reached `offset`, the last visible record before there.
    pub fn records_before(
        &self,
        part: Part,
        incarnation: Incarnation,
        offset: i64,
    ) -> impl Iterator<Item = Option<RecordId>> {
        let ends = self.partitions[part.0].batch_ends.iter();
        ends.filter(move |it| it.0 == incarnation && it.1 >= offset).map(move |it| {
            let mut earlier = std::iter::successors(it.2, |&id| self.entries[id].previous);
            earlier.find(|&id| self.entries[id].written.offset < offset)
        })
    }

    /// For each batch that has ended at `offset`, the last visible record before there.
    pub fn records_before_batch_end(
        &self,
        part: Part,
        incarnation: Incarnation,
        offset: i64,
    ) -> impl Iterator<Item = Option<RecordId>> {
        let ends = self.partitions[part.0].batch_ends.iter();
        ends.filter(move |it| (it.0, it.1) == (incarnation, offset)).map(|it| it.2)
    }
}

/// What need not be processed, and what is still to be.
impl Ledger {
    /// Excuses the records that have been written at these offsets. The excuses that are about
    /// deletion cover only those that were deleted.
    pub fn excuse(&mut self, part: Part, of: Incarnation, offsets: Range<i64>, excuse: Excuse) {
        let needs_deletion =
            matches!(excuse, Excuse::GapReported | Excuse::NoPosition | Excuse::SeekToStart);
        for entry in self.entries.iter_mut().filter(|it| it.is_deleted || !needs_deletion) {
            let Written { part: at, incarnation, offset, .. } = entry.written;
            if (at, incarnation) == (part, of) && offsets.contains(&offset) {
                entry.excuse.get_or_insert(excuse);
            }
        }
    }

    /// A seek has gone to the position after this record, with its leader epoch.
    pub fn excuse_through(&mut self, last: RecordId) {
        let mut next = Some(last);
        while let Some(id) = next {
            self.entries[id].excuse.get_or_insert(Excuse::Seek);
            next = self.entries[id].previous;
        }
    }

    /// A position has been set by offset alone. If the log is cut below it and grows again, no
    /// consumer can notice.
    pub fn add_bare_offset(
        &mut self,
        part: Part,
        incarnation: Option<Incarnation>,
        offset: i64,
        ownership: OwnershipId,
    ) {
        let (excuse, since) = (Excuse::NoEpoch, self.entries.len());
        let bare = BareOffset { incarnation, offset, ownership, excuse, since };
        self.partitions[part.0].bare_offsets.push(bare);
    }

    /// Whoever resumes at this offset of a deleted topic skips the new topic's records before it.
    pub fn add_misplaced_commit(&mut self, part: Part, to: Incarnation, offset: i64) {
        // Only an ownership that begins after it can be trusted to put it right.
        let (excuse, ownership) = (Excuse::CommitByName, self.ownerships.len());
        self.excuse(part, to, 0..offset, excuse);
        let since = self.entries.len();
        let bare = BareOffset { incarnation: Some(to), offset, ownership, excuse, since };
        self.partitions[part.0].bare_offsets.push(bare);
    }

    /// This ownership has committed a position with an epoch, which replaces all earlier ones. To
    /// renew a deleted topic's offset replaces nothing.
    pub fn forget_bare_offsets(&mut self, part: Part, ownership: OwnershipId, offset: i64) {
        let history = &mut self.partitions[part.0];
        let is_replaced = |bare: &mut BareOffset| {
            bare.ownership <= ownership
                && (bare.excuse, bare.offset) != (Excuse::CommitByName, offset)
        };
        history.replaced_offsets.extend(history.bare_offsets.extract_if(.., is_replaced));
    }

    /// A former owner goes on at a position with no epoch that it has kept as late work. It cannot
    /// notice what has been written below that since it was set.
    pub fn resume_bare_offset(&mut self, part: Part, of: Incarnation, offset: i64) {
        let history = &self.partitions[part.0];
        let is_it = |bare: &&BareOffset| (bare.incarnation, bare.offset) == (Some(of), offset);
        let Some(bare) = history.replaced_offsets.iter().rfind(is_it) else { return };
        for &id in history.records.iter().filter(|&&id| id >= bare.since) {
            let entry = &mut self.entries[id];
            if entry.written.incarnation == of && entry.written.offset < offset {
                entry.excuse.get_or_insert(bare.excuse);
            }
        }
    }

    /// The first record of the present log that is neither processed nor excused.
    pub fn first_unprocessed(&mut self, part: Part) -> Option<&Entry> {
        let history = &mut self.partitions[part.0];
        loop {
            let entry = &self.entries[*history.records.get(history.settled)?];
            if !entry.is_settled() {
                return Some(entry);
            }
            history.settled += 1;
        }
    }

    /// The records before this one, in the log as it was then, that are neither processed nor
    /// excused.
    pub fn unprocessed_before(&self, id: RecordId) -> impl Iterator<Item = RecordId> {
        let earlier =
            std::iter::successors(self.entries[id].previous, |&it| self.entries[it].previous);
        earlier.filter(|&it| !self.entries[it].is_settled())
    }

    /// The visible records of the present log.
    pub fn records(&self, part: Part) -> impl Iterator<Item = &Entry> {
        self.partitions[part.0].records.iter().map(|&id| &self.entries[id])
    }

    /// At the end of a run, every record must be accounted for.
    pub fn check_processed(&self, tally: &mut Tally) -> Check {
        for entry in Part::all().flat_map(|part| self.records(part)) {
            let Written { part, offset, .. } = entry.written;
            check!(entry.is_settled(), "nobody processed {part:?}@{offset}, or was told of it");
            let rule = if entry.is_deleted { Rule::GapReported } else { Rule::Processed };
            match entry.excuse.filter(|_| !entry.is_processed) {
                None if entry.is_deleted => {}
                None | Some(Excuse::GapReported) => tally.count_check(rule),
                Some(excuse) => tally.excuse(rule, excuse.text()),
            }
        }
        Ok(())
    }
}

/// Who has had what.
impl Ledger {
    pub fn begin_ownership(&mut self) -> OwnershipId {
        self.ownerships.push(Ownership::default());
        self.ownerships.len() - 1
    }

    pub fn pass_late_work(&mut self, ownership: OwnershipId, heir: OwnershipId) {
        self.ownerships[ownership].heir = Some(heir);
    }

    pub fn allow_repeats(&mut self, ownership: OwnershipId, reason: &'static str) {
        self.ownerships[ownership].repeat_reason.get_or_insert(reason);
    }

    /// A later commit that succeeds makes up for one that failed.
    pub fn note_commit(&mut self, ownership: OwnershipId, has_failed: bool) {
        self.ownerships[ownership].has_failed_commit = has_failed;
    }

    /// The group's position has gone back to `offset`, so the records from there may come again.
    pub fn rewind(&mut self, part: Part, offset: i64, reason: &'static str) {
        for &id in &self.partitions[part.0].records {
            let entry = &mut self.entries[id];
            if entry.written.offset >= offset && matches!(entry.holder, Holder::Ownership(_)) {
                entry.holder = Holder::Rewound(reason);
            }
        }
    }

    pub fn deliver(&mut self, id: RecordId, ownership: OwnershipId, tally: &mut Tally) {
        match std::mem::replace(&mut self.entries[id].holder, Holder::Ownership(ownership)) {
            Holder::Nobody => tally.count_check(Rule::NoRepeat),
            Holder::Rewound(reason) => tally.excuse(Rule::NoRepeat, reason),
            Holder::Ownership(holder) => self.repeats.push((id, holder, ownership)),
        }
    }

    pub fn give_back(&mut self, id: RecordId, ownership: OwnershipId) {
        self.ownerships[ownership].given_back.push(id);
    }

    pub fn deliver_again(&mut self, id: RecordId, ownership: OwnershipId) {
        self.ownerships[ownership].given_back.retain(|&it| it != id);
    }

    /// Only at the end is it known which hand-overs were clean.
    pub fn check_repeats(&self, tally: &mut Tally) -> Check {
        for &(id, first, second) in &self.repeats {
            let Written { part, offset, .. } = self.entries[id].written;
            // The second may be a former owner that has yet to find out. Whichever was the owner
            // earlier may have given records back, and so had no commit that could fail.
            let earlier = &self.ownerships[first.min(second)];
            let heirs = std::iter::successors(Some(first), |&it| self.ownerships[it].heir);
            let has_failed = heirs.chain([second]).any(|it| self.ownerships[it].has_failed_commit);
            let failed_commit = has_failed.then_some("the last commit failed");
            let (first, second) = (&self.ownerships[first], &self.ownerships[second]);
            let is_left = |&it: &RecordId| self.entries[it].written.offset <= offset;
            let left = [first, earlier].iter().any(|it| it.given_back.iter().any(is_left));
            let left = left.then_some(LEFT_TO_NEXT_OWNER);
            let Some(reason) =
                first.repeat_reason.or(failed_commit).or(second.repeat_reason).or(left)
            else {
                return Err(format!(
                    "{part:?}@{offset} was delivered twice, across a clean hand-over"
                ));
            };
            tally.excuse(Rule::NoRepeat, reason);
        }
        Ok(())
    }
}
