//! What the applications know, and the checks on each record and event that they get.

use std::ops::Range;
use std::time::Duration;

use kafka_consumer::driver::{CommitReport, Handle, OwnedRecord};
use kafka_consumer::runner::Stopper;
use kafka_consumer::tracker::{Acked, CommitId, CommitPolicy};
use kafka_sim::Process;

use crate::records::{Content, Part, Seen};
use crate::settings::Settings;

const PARTS: usize = Part::ALL.len();

pub struct Ledger {
    pub logs: [Log; PARTS],
    /// All that were ever started.
    pub members: Vec<Member>,
    /// How many threads, tasks and handlers run.
    pub busy: usize,
    /// How often a record has been processed.
    pub progress: u64,
    /// The story is over, and the applications now process all that they get.
    pub is_finishing: bool,
    /// Something has happened for which a consumer may stop.
    pub may_fail: bool,
    /// A seek or a given offset may have taken a commit back.
    pub has_rewound: bool,
    /// A fault, a command or an application may have spoilt a hand-over.
    pub may_repeat: bool,
}

pub struct Log {
    part: Part,
    /// By offset.
    entries: Vec<(Content, Status)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Status {
    Unprocessed,
    /// Or a seek has passed it.
    Processed,
    Deleted,
    /// Its batch may have been skipped.
    Skipped,
}

pub struct Member {
    pub handle: Handle,
    pub process: Process,
    pub settings: Settings,
    pub stopper: Option<Stopper>,
    pub is_subscribed: bool,
    pub is_closing: bool,
    pub is_killed: bool,
    pub has_ended: bool,
    pub frozen_until: Duration,
    /// What its events say that it has. It is unknown once a call has passed over events.
    pub owned: Option<[bool; PARTS]>,
    pub paused: [bool; PARTS],
    pub cursors: [Cursor; PARTS],
    /// The splits that were dropped, and that a problem has reported.
    pub lacks_reader: [bool; PARTS],
    /// The borrowed record that the next call for records acks.
    pub in_hand: Option<Seen>,
    /// The records that wait for an ack. A borrowed one has left only its receipt.
    pub kept: Vec<(Seen, Option<OwnedRecord>)>,
    /// Each with the time at which it is due again.
    given_back: Vec<(Seen, Duration)>,
    /// The commits that an event must report, and whether one has.
    pub commits: Vec<(CommitId, bool)>,
}

/// Where a member's next record of a partition must be.
#[derive(Debug, Clone, Copy, Default)]
pub struct Cursor {
    last: Option<Seen>,
    pub restart: Option<Restart>,
    pub has_heard_of_gap: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Restart {
    /// At any offset before which all is processed.
    Anywhere,
    Sought(i64),
}

impl Default for Ledger {
    fn default() -> Self {
        Self {
            logs: Part::ALL.map(|part| Log { part, entries: Vec::new() }),
            members: Vec::new(),
            busy: 0,
            progress: 0,
            is_finishing: false,
            may_fail: false,
            has_rewound: false,
            may_repeat: false,
        }
    }
}

impl Ledger {
    /// Whether the group's offsets are all the work of one member, and have only gone forward.
    pub fn has_one_committer(&self) -> bool {
        self.members.len() == 1 && !self.has_rewound
    }

    /// Whether every hand-over must have been a clean one.
    pub fn repeats_nothing(&self) -> bool {
        !self.may_repeat && !self.has_rewound
    }

    /// It must come before the ack.
    pub fn process(&mut self, record: Seen) {
        self.logs[record.part.0].change(record.offset..record.offset + 1, Status::Processed);
        self.progress += 1;
    }

    pub fn ack(&mut self, member: usize, record: Seen) -> Acked {
        self.process(record);
        self.members[member].handle.ack(record.receipt)
    }

    pub fn ack_all(&mut self, member: usize) {
        for (record, _) in std::mem::take(&mut self.members[member].kept) {
            self.ack(member, record);
        }
    }

    /// Checks a record that a reader has just got. That of a split may overtake events.
    pub fn deliver(&mut self, member: usize, record: Seen, now: Duration, is_split: bool) {
        let Seen { part, offset, receipt } = record;
        let is_alone = self.has_one_committer();
        let (log, it) = (&self.logs[part.0], &mut self.members[member]);
        log.check_is_record(offset);
        assert!(!it.paused[part.0], "m{member} got {record:?} while it was paused");
        assert!(it.owned.is_none_or(|owned| owned[part.0]), "m{member} does not own {record:?}");
        if receipt.attempt() > 0 {
            let is_it = |(earlier, due): &(Seen, Duration)| {
                (earlier.part, earlier.offset) == (part, offset)
                    && earlier.receipt.attempt() + 1 == receipt.attempt()
                    && *due <= now
            };
            let at = it.given_back.iter().position(is_it);
            it.given_back.remove(at.unwrap_or_else(|| panic!("m{member}: {record:?} is not due")));
            return;
        }

        let Cursor { last, restart, has_heard_of_gap } = it.cursors[part.0];
        let same_series = last.filter(|last| last.receipt.series() == receipt.series());
        let from = match (same_series, restart) {
            (Some(_), Some(Restart::Sought(to))) => panic!("m{member} ignored a seek to {to}"),
            (Some(last), _) => Some(last.offset + 1),
            (None, _) if it.owned.is_none() => None,
            (None, Some(Restart::Sought(to))) => Some(to),
            (None, Some(Restart::Anywhere)) => None,
            (None, None) if is_split && log.has_deleted() => None,
            (None, None) => panic!("m{member} started again at {record:?} with no event"),
        };
        let (offsets, stores_acks) = (it.settings.offsets, it.settings.offsets.commit_acks());
        match from {
            Some(from) => log.check_follows(from, offset, stores_acks),
            None => log.check_processed_below(offset, "a first record"),
        }
        // With automatic commits, even a rebalance leaves a position to compare with.
        if let Some(last) = last.filter(|last| last.offset < offset)
            && (is_alone && !is_split && !stores_acks)
            && offsets.commit_policy() == CommitPolicy::Automatic
            && last.receipt.generation() == receipt.generation()
        {
            let has_gap = log.is_any_deleted(last.offset + 1..offset);
            assert!(!has_gap || has_heard_of_gap, "m{member} heard of no gap before {record:?}");
        }
        it.cursors[part.0] = Cursor { last: Some(record), restart: None, has_heard_of_gap: false };
    }
}

impl Member {
    pub fn new(handle: Handle, process: Process, settings: Settings) -> Self {
        Self {
            handle,
            process,
            settings,
            stopper: None,
            is_subscribed: false,
            is_closing: false,
            is_killed: false,
            has_ended: false,
            frozen_until: Duration::ZERO,
            owned: Some([false; PARTS]),
            paused: [false; PARTS],
            cursors: Default::default(),
            lacks_reader: [false; PARTS],
            in_hand: None,
            kept: Vec::new(),
            given_back: Vec::new(),
            commits: Vec::new(),
        }
    }

    pub fn is_live(&self) -> bool {
        !(self.is_closing || self.is_killed || self.has_ended)
    }

    pub fn give_back(&mut self, seen: Seen, record: &OwnedRecord, now: Duration, delay: Duration) {
        let was_unfinished = self.handle.is_unfinished(seen.receipt);
        assert_eq!(self.handle.give_back(record, delay), was_unfinished, "{seen:?}");
        assert!(!self.handle.is_unfinished(seen.receipt), "{seen:?} is still out");
        self.given_back.extend(was_unfinished.then_some((seen, now + delay)));
    }

    /// Each partition of an `Assigned` appears in exactly one `Revoked` or `Lost`.
    pub fn set_owned(&mut self, part: Part, is_owned: bool) {
        if let Some(owned) = &mut self.owned {
            assert_ne!(std::mem::replace(&mut owned[part.0], is_owned), is_owned, "{part:?}");
        }
    }

    pub fn note_report(&mut self, report: &CommitReport) {
        for (id, is_reported) in self.commits.iter_mut().filter(|(id, _)| report.covers(*id)) {
            assert!(!std::mem::replace(is_reported, true), "{id:?} was reported twice");
        }
    }
}

impl Log {
    pub fn end(&self) -> i64 {
        self.entries.len() as i64
    }

    pub fn append(&mut self, contents: Vec<Content>) {
        self.entries.extend(contents.into_iter().map(|it| (it, Status::Unprocessed)));
    }

    pub fn delete_below(&mut self, offset: i64) {
        self.entries[..offset as usize].iter_mut().for_each(|it| it.1 = Status::Deleted);
    }

    pub fn pass_below(&mut self, offset: i64) {
        self.change(0..offset, Status::Processed);
    }

    /// The batch that a skip passes need not be the one that was last reported.
    pub fn skip_large_batches(&mut self) {
        let large = self.entries.iter_mut().filter(|it| it.0 == Content::RecordOfLargeBatch);
        large.filter(|it| it.1 != Status::Deleted).for_each(|it| it.1 = Status::Skipped);
    }

    /// The offset of the first record that is unprocessed, or the end.
    pub fn first_unprocessed(&self) -> i64 {
        self.unprocessed().next().unwrap_or(self.end())
    }

    pub fn unprocessed(&self) -> impl Iterator<Item = i64> {
        self.records(0..self.end()).filter(|it| it.1 == Status::Unprocessed).map(|it| it.0)
    }

    /// The offset that is committed once all is processed, at the least.
    pub fn last_commit(&self) -> i64 {
        let is_sure = |it: &(i64, Status)| matches!(it.1, Status::Unprocessed | Status::Processed);
        self.records(0..self.end()).filter(is_sure).last().map_or(0, |it| it.0 + 1)
    }

    pub fn check_is_record(&self, offset: i64) {
        let content = self.entries[offset as usize].0;
        assert_ne!(content, Content::Nothing, "{:?}@{offset} was delivered", self.part);
    }

    pub fn check_processed_below(&self, offset: i64, what: &str) {
        let (part, first) = (self.part, self.first_unprocessed());
        assert!(offset <= first, "{what} is at {part:?}@{offset}, but {first} is not processed");
    }

    pub fn is_processed(&self, offset: i64) -> bool {
        self.entries[offset as usize].1 == Status::Processed
    }

    pub fn has_deleted(&self) -> bool {
        self.entries.first().is_some_and(|it| it.1 == Status::Deleted)
    }

    fn is_any_deleted(&self, offsets: Range<i64>) -> bool {
        self.records(offsets).any(|it| it.1 == Status::Deleted)
    }

    fn check_follows(&self, from: i64, offset: i64, stores_acks: bool) {
        let is_wanted = |it: &(i64, Status)| {
            it.1 == Status::Unprocessed || (it.1 == Status::Processed && !stores_acks)
        };
        let next = self.records(from..self.end()).find(is_wanted).map_or(self.end(), |it| it.0);
        assert!((from..=next).contains(&offset), "{:?}@{offset} came for {next}", self.part);
    }

    fn records(&self, offsets: Range<i64>) -> impl Iterator<Item = (i64, Status)> {
        let entries = offsets.map(|offset| (offset, self.entries[offset as usize]));
        entries.filter(|(_, it)| it.0 != Content::Nothing).map(|(offset, it)| (offset, it.1))
    }

    fn change(&mut self, offsets: Range<i64>, status: Status) {
        let entries = &mut self.entries[offsets.start as usize..offsets.end as usize];
        entries.iter_mut().filter(|it| it.1 == Status::Unprocessed).for_each(|it| it.1 = status);
    }
}
