//! The outcomes that the application has yet to hear of, one by one and by commit.

use super::{
    commits::{Commits, Failure},
    outcome::{AckType, Event, EventKind, Outcome},
    range::Acquired,
    table::Fate,
};
use crate::{Storage, storage::List, tracker::CommitId};

pub(super) struct Reports<S: Storage> {
    /// Each takes the room that its range had in the table, so there is always enough.
    events: S::Acquired<Event>,
    /// How many at the front have been polled.
    polled: usize,
    /// The numbers of the last commit to start, to end and to be reported.
    started: u64,
    ended: u64,
    reported: u64,
    /// The first failure, and the last commit that must tell of one.
    failure: Option<(Failure, u64)>,
}

impl<S: Storage> Reports<S> {
    pub const NONE: Self =
        Self { events: List::EMPTY, polled: 0, started: 0, ended: 0, reported: 0, failure: None };

    pub fn rows(&self) -> usize {
        self.events.len()
    }

    #[inline]
    pub fn has_news(&self) -> bool {
        !self.events.is_empty() || self.reported < self.ended
    }

    pub fn names(&self, index: usize) -> bool {
        self.events[self.polled..].iter().any(|event| event.index == index)
    }

    /// Tells how our hold on a range has ended.
    pub fn end(&mut self, range: &Acquired, kind: EventKind) -> Fate {
        let (index, first_offset, last_offset) = (range.index as usize, range.first, range.end - 1);
        let outcome = match kind {
            EventKind::Acknowledged(AckType::Accept | AckType::Reject, outcome) => outcome,
            EventKind::LockLost(cause) if range.is_out() => Outcome::Failed(cause),
            _ => Outcome::Confirmed,
        };
        if outcome != Outcome::Confirmed {
            let failure = Failure { index: Some(index), offset: first_offset, outcome };
            let (_, last) = self.failure.get_or_insert((failure, 0));
            *last = range.commit.unwrap_or(self.started + 1).max(*last);
        }
        match self.events[self.polled..].last_mut() {
            Some(it) if (it.index, it.last_offset + 1, it.kind) == (index, first_offset, kind) => {
                it.last_offset = last_offset;
            }
            _ => self.events.append(Event { index, first_offset, last_offset, kind }),
        }
        Fate::Goes
    }

    pub fn poll_event(&mut self) -> Option<Event> {
        let event = *self.events.get(self.polled)?;
        self.polled += 1;
        if self.polled == self.events.len() {
            self.events.empty();
            self.polled = 0;
        }
        Some(event)
    }

    pub fn start_commit(&mut self) -> u64 {
        self.started += 1;
        self.started
    }

    /// Ends the commits that none of these ranges holds up.
    pub fn end_commits(&mut self, ranges: &[Acquired]) {
        if self.ended < self.started {
            let first_open = ranges.iter().filter_map(|range| range.commit).min();
            self.ended = first_open.map_or(self.started, |commit| commit - 1);
        }
    }

    pub fn has_ended(&self, commit: CommitId) -> bool {
        commit.0 <= self.ended
    }

    pub fn has_failure(&self) -> bool {
        self.failure.is_some()
    }

    /// A close or a drain answers only for what ends during it. An earlier failure has had its event.
    pub fn drop_unawaited_failure(&mut self) {
        if self.reported == self.started {
            self.failure = None;
        }
    }

    pub fn forget(&mut self, index: usize) {
        if let Some((failure, _)) = &mut self.failure {
            failure.index.take_if(|it| *it == index);
        }
    }

    /// After a close, a failure is reported even if no commit has asked.
    pub fn poll_commits(&mut self, is_over: bool) -> Option<Commits> {
        if self.reported == self.ended && !(is_over && self.has_failure()) {
            return None;
        }
        let ids = CommitId(self.reported + 1)..CommitId(self.ended + 1);
        let failure = self.failure.map(|(failure, _)| failure);
        self.reported = self.ended;
        self.failure.take_if(|(_, last)| ids.is_empty() || *last <= self.ended);
        Some(Commits { ids, failure })
    }
}
