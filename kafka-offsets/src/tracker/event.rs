//! What the application must know. Events are derived from the tables, so none can overflow.

use core::{fmt, ops::Range};

use super::{
    CommitError, CommitId, Notice, PartitionView, Partitions, Tracker,
    partition::{Ending, InHand, Partition, Phase, Tenure},
};
use crate::Storage;

/// Something that the application must know.
///
/// Each partition of an `Assigned` later appears in exactly one `Revoked` or `Lost`.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Event<'a> {
    /// These partitions are now ours too. Each says whether it arrives paused.
    Assigned(Partitions<'a>),
    /// These are being handed over. They are still ours: finish their records, commit if commits
    /// are manual, and poll again.
    Revoked(Partitions<'a>),
    /// These are no longer ours, and it is too late to commit.
    Lost(Partitions<'a>),
    /// Commits have ended.
    Committed(CommitReport<'a>),
    /// Something happened to a partition's position.
    Notice(PartitionView<'a>, Notice),
}

/// How the commits since the last report ended, asked for or not.
#[derive(Clone, Copy)]
pub struct CommitReport<'a> {
    first: u64,
    last: u64,
    partitions: Partitions<'a>,
}

impl<'a> CommitReport<'a> {
    /// Whether this is the report of that commit.
    pub fn covers(&self, commit: CommitId) -> bool {
        self.ids().contains(&commit)
    }

    /// The commits that it reports. The range is empty when the application asked for none.
    pub fn ids(&self) -> Range<CommitId> {
        CommitId(self.first)..CommitId(self.last + 1)
    }

    /// The last result of each partition that had something to commit.
    pub fn results(&self) -> impl Iterator<Item = CommitResult<'a>> + Clone + use<'a> {
        self.partitions.iter().filter_map(|view| {
            let (offset, result) = view.row.commit.outcome?;
            Some(CommitResult { topic: view.topic(), partition: view.partition(), offset, result })
        })
    }

    /// Whether every partition was committed.
    pub fn is_success(&self) -> bool {
        self.results().all(|partition| partition.result.is_ok())
    }
}

impl fmt::Debug for CommitReport<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ", self.ids())?;
        f.debug_list().entries(self.results()).finish()
    }
}

/// What became of one partition in a commit.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct CommitResult<'a> {
    /// The topic's name.
    pub topic: &'a str,
    /// The partition.
    pub partition: i32,
    /// The offset that was to be committed, or -1 if the position of a seek was never found.
    pub offset: i64,
    /// Whether it was.
    pub result: Result<(), CommitError>,
}

/// Which kinds of event the tables may hold, so that a poll without any scans nothing.
#[derive(Debug)]
pub(super) struct News {
    pub commits: bool,
    pub endings: bool,
    pub assigned: bool,
    pub notices: bool,
    /// The last event showed rows, which may be in hand, and may then be free.
    sweep: bool,
    /// The application has taken a `Revoked`, and has not polled since.
    pub revocation_in_hand: bool,
    pub closing: bool,
    reported_commits: u64,
}

impl News {
    pub const NONE: Self = Self {
        commits: false,
        endings: false,
        assigned: false,
        notices: false,
        sweep: false,
        revocation_in_hand: false,
        closing: false,
        reported_commits: 0,
    };
}

impl<S: Storage> Tracker<S> {
    /// Whether [`poll_event`](Self::poll_event) may have something to tell or to do.
    #[inline]
    pub fn has_news(&self) -> bool {
        let news = &self.news;
        news.commits | news.endings | news.assigned | news.notices | news.sweep
    }

    /// Whether the application has heard of every change to its partitions, and is not dealing with
    /// a revocation. Only then may it be shown a newer generation: with that, it could commit work
    /// on a partition that it has lost meanwhile.
    pub fn is_application_up_to_date(&self) -> bool {
        !(self.news.endings | self.news.assigned | self.news.revocation_in_hand)
    }

    /// The next event. Call it on the application's behalf only: polling again after an
    /// [`Event::Assigned`] or an [`Event::Revoked`] says that the application has dealt with it.
    pub fn poll_event(&mut self) -> Option<Event<'_>> {
        if core::mem::take(&mut self.news.revocation_in_hand) {
            self.hand_over.stir();
        }
        if core::mem::take(&mut self.news.sweep) {
            self.finish_event_in_hand();
            self.table.sweep();
        }
        if self.news.commits {
            return self.poll_commit_report().map(Event::Committed);
        }
        if self.news.endings {
            if self.select_ending(Ending::Lost) {
                return Some(Event::Lost(self.selected()));
            }
            self.news.endings = false;
            if self.select_ending(Ending::Revoked) {
                self.news.revocation_in_hand = true;
                return Some(Event::Revoked(self.selected()));
            }
        }
        if core::mem::take(&mut self.news.assigned) {
            let generation = self.generation;
            self.select(|row| {
                let is_new = row.tenure == Tenure::Owned && !row.announced;
                if is_new {
                    (row.announced, row.in_hand) = (true, Some(InHand::Assigned));
                    row.generation = generation;
                }
                is_new
            });
            self.next_serial();
            self.lookups.stir();
            return Some(Event::Assigned(self.selected()));
        }
        self.poll_notice()
    }

    /// Takes only the report of commits, for a synchronous commit that must leave other events be.
    pub fn poll_commit_report(&mut self) -> Option<CommitReport<'_>> {
        if !core::mem::take(&mut self.news.commits) {
            return None;
        }
        self.select(|row| core::mem::take(&mut row.commit.untold));
        let last = self.commits.completed;
        let first = core::mem::replace(&mut self.news.reported_commits, last) + 1;
        Some(CommitReport { first, last, partitions: self.selected() })
    }

    pub(super) fn notify(&mut self, slot: usize, notice: Notice) {
        self.table.partitions[slot].notices.add(notice);
        self.news.notices = true;
    }

    fn poll_notice(&mut self) -> Option<Event<'_>> {
        if !self.news.notices {
            return None;
        }
        let mut slots = 0..self.table.partitions.len();
        let found = slots.find_map(|slot| Some((slot, self.take_notice(slot)?)));
        self.news.notices = found.is_some();
        found.map(|(slot, notice)| Event::Notice(self.table.rows().at(slot), notice))
    }

    fn take_notice(&mut self, slot: usize) -> Option<Notice> {
        let row = &mut self.table.partitions[slot];
        match (row.phase, row.reset_cause) {
            // A program may end on hearing of a gap, so it must have a position to end with.
            (Phase::Seeking(_) | Phase::ConfirmingReset(_), Some(_)) if row.notices.has_gap() => {
                row.notices.take_refusal()
            }
            (Phase::Jumping(place), Some(cause)) if row.is_active() => {
                if let Notice::OutOfRange { offset, .. } = cause {
                    row.notices.take().or_else(|| {
                        self.start_after_reset(slot, place);
                        Some(Notice::OutOfRange { offset, resumed_at: Some(place.offset) })
                    })
                } else {
                    self.start_after_reset(slot, place);
                    self.table.partitions[slot].notices.take()
                }
            }
            _ => row.notices.take(),
        }
    }

    fn finish_event_in_hand(&mut self) {
        for slot in 0..self.table.partitions.len() {
            // A close polls for events too, and the application may close because it has failed.
            let is_done = |event: &mut InHand| !self.news.closing || *event != InHand::Assigned;
            if self.table.partitions[slot].in_hand.take_if(is_done).is_some() {
                self.commit_start(slot);
            }
        }
    }

    fn select_ending(&mut self, ending: Ending) -> bool {
        self.select(|row| {
            let ends = row.ending.take_if(|pending| *pending == ending).is_some();
            if ends {
                row.announced = false;
                row.in_hand.get_or_insert(InHand::Ending);
            }
            ends
        })
    }

    /// Chooses the rows of the next event, and says whether there are any.
    fn select(&mut self, mut chosen: impl FnMut(&mut Partition) -> bool) -> bool {
        self.news.sweep = true;
        self.table.partitions.iter_mut().fold(false, |any, row| {
            row.in_event = chosen(row);
            any | row.in_event
        })
    }

    fn selected(&self) -> Partitions<'_> {
        Partitions { rows: self.table.rows(), member: |row| row.in_event }
    }
}
