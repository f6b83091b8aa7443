//! Finding the place to read: the committed offset, the offset of a target, and whether a new
//! leader's log still leads to our position.

use core::time::Duration;

use super::{
    Answer, CommitPolicy, Destination, LastAnswer, Notice, RequestKind, ResetPolicy, Target,
    Ticket, Tracker, code,
    partition::{Partition, Phase},
    place::Place,
};
use crate::{Storage, storage::Text};

/// A partition that so many replies in a row have left out will not be in the next one either.
pub(super) const MOST_TIMES_LEFT_OUT: u8 = 3;

#[derive(Debug)]
pub(super) struct Lookups {
    /// Some partition may need a lookup or a leader. While it is false, polls scan nothing.
    stirred: bool,
    pub metadata_outdated: bool,
    pub at_coordinator: Option<Ticket>,
    backoff_until: Option<Duration>,
    failures: u32,
    /// Some partition of the reply being handled failed.
    failed: bool,
}

impl Lookups {
    pub const IDLE: Self = Self {
        stirred: false,
        metadata_outdated: false,
        at_coordinator: None,
        backoff_until: None,
        failures: 0,
        failed: false,
    };

    pub fn stir(&mut self) {
        self.stirred = true;
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.backoff_until
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        self.backoff_until = self.backoff_until.filter(|&until| now < until);
    }
}

impl Partition {
    /// The lookup that it needs now, and who can answer it.
    fn lookup(&self) -> Option<(RequestKind, Destination)> {
        // A commit that waits for a seek needs the position even before `Assigned`, or after `Revoked`.
        let is_wanted = self.is_active() || (self.commit.awaits_position && !self.late);
        if !is_wanted || self.asked.is_some() {
            return None;
        }
        let leader = self.leader.map(Destination::Broker);
        match self.phase {
            Phase::Resuming if !self.unconfirmed_topic => {
                Some((RequestKind::FetchCommitted, Destination::Coordinator))
            }
            Phase::Seeking(Target::Position(_)) => None,
            // A reset must not carry the commit point past records that are still out.
            Phase::Seeking(_) if self.unfinished == 0 => Some((RequestKind::ListOffsets, leader?)),
            Phase::Validating => Some((RequestKind::Validate, leader?)),
            _ => None,
        }
    }

    fn lacks_leader(&self) -> bool {
        self.is_owned() && self.leader.is_none()
    }
}

impl<S: Storage> Tracker<S> {
    /// Whether a partition lacks its leader, or a reply showed that the metadata is out of date.
    /// The host should refresh it for the [`metadata_topics`](Self::metadata_topics), with a back-off of its own.
    pub fn wants_metadata(&self) -> bool {
        self.lookups.metadata_outdated
            || self.leader_check.is_under_way()
            || (self.lookups.stirred && self.table.partitions.iter().any(Partition::lacks_leader))
    }

    /// The host has passed on a whole metadata reply.
    pub fn handle_metadata_refreshed(&mut self) {
        self.lookups.metadata_outdated = false;
        self.topic_check.stop_waiting();
        self.table.partitions.iter_mut().for_each(|row| row.was_left_unread = false);
    }

    pub(super) fn due_lookup(&self, destination: Destination) -> Option<RequestKind> {
        if !self.lookups.stirred || self.lookups.backoff_until.is_some() {
            return None;
        }
        let mut lookups = self.table.partitions.iter().filter_map(Partition::lookup);
        lookups.find(|&(_, to)| to == destination).map(|(kind, _)| kind)
    }

    /// Stops the scans once there is nothing to find.
    pub(super) fn calm_lookups(&mut self) {
        let wanting = |row: &Partition| row.lacks_leader() || row.lookup().is_some();
        self.lookups.stirred = self.lookups.stirred && self.table.partitions.iter().any(wanting);
    }

    pub(super) fn send_lookup(&mut self, ticket: Ticket, destination: Destination) {
        for row in self.table.partitions.iter_mut() {
            if row.lookup() == Some((ticket.kind, destination)) {
                row.asked = Some(ticket);
            }
        }
        if destination == Destination::Coordinator {
            self.lookups.at_coordinator = Some(ticket);
        }
    }

    pub(super) fn handle_lookup_answer(
        &mut self,
        slot: usize,
        ticket: Ticket,
        answer: &Answer<'_>,
    ) {
        let row = &mut self.table.partitions[slot];
        if row.asked != Some(ticket) {
            return;
        }
        row.asked = None;
        if answer.error == code::NONE {
            (row.refusal, row.last_answer) = (code::NONE, LastAnswer::None);
        }
        row.times_left_out = 0;
        let found = Some(Place::from(answer.position)).filter(|place| place.offset >= 0);
        match (row.phase, answer.error) {
            (Phase::Resuming, code::NONE) => self.resume_from(slot, found, answer.metadata),
            (Phase::Seeking(target), code::NONE) => match (found, target) {
                // The epoch in the answer may be that of a record which we have not read.
                (Some(place), _) => self.arrive_at(slot, Place::at(place.offset)),
                (None, Target::Time(_) | Target::Ago(_)) => {
                    self.set_phase(slot, Phase::Seeking(Target::End));
                }
                (None, _) => self.fail_lookup(slot, ticket, LastAnswer::LeftOut),
            },
            (Phase::Validating, code::NONE) => self.validate(slot, found),
            (Phase::Validating, code::UNSUPPORTED_VERSION) => self.set_phase(slot, Phase::Reading),
            (_, error) => self.fail_lookup(slot, ticket, LastAnswer::Error(error)),
        }
    }

    /// Ends a lookup. Partitions that got no word count as having got `answer`.
    pub(super) fn end_lookup(&mut self, now: Duration, ticket: Ticket, answer: LastAnswer) {
        for slot in 0..self.table.partitions.len() {
            if let LastAnswer::Error(error) = answer {
                self.handle_lookup_answer(slot, ticket, &Answer::new("", 0).with_error_code(error));
            } else if self.table.partitions[slot].asked.take_if(|it| *it == ticket).is_some() {
                self.handle_unanswered_lookup(slot, ticket, answer);
            }
        }
        self.lookups.at_coordinator.take_if(|asked| *asked == ticket);
        if core::mem::take(&mut self.lookups.failed) {
            self.lookups.backoff_until = Some(self.retry_at(now, self.lookups.failures));
            self.lookups.failures = self.lookups.failures.saturating_add(1);
        } else {
            self.lookups.failures = 0;
        }
        self.advance_commits(now);
    }

    fn handle_unanswered_lookup(&mut self, slot: usize, ticket: Ticket, answer: LastAnswer) {
        let row = &mut self.table.partitions[slot];
        if answer == LastAnswer::LeftOut && row.phase == Phase::Resuming {
            row.times_left_out += 1;
        }
        if row.times_left_out < MOST_TIMES_LEFT_OUT {
            return self.fail_lookup(slot, ticket, answer);
        }
        // Some hosted brokers leave out a partition that has no commit, and Java's client takes
        // that to be what it means.
        (row.times_left_out, row.refusal, row.last_answer) = (0, code::NONE, LastAnswer::None);
        self.notify(slot, Notice::CommitLeftOut);
        self.resume_from(slot, None, "");
    }

    /// No error ever counts as "no offset": the lookup is repeated until it is answered.
    fn fail_lookup(&mut self, slot: usize, ticket: Ticket, answer: LastAnswer) {
        (self.lookups.failed, self.lookups.stirred) = (true, true);
        let row = &mut self.table.partitions[slot];
        row.last_answer = answer;
        let error = answer.error_code();
        let at_leader = ticket.kind != RequestKind::FetchCommitted;
        if code::outdates_metadata(error) || (at_leader && error == code::NETWORK_EXCEPTION) {
            row.leader = None;
        } else if !(code::passes(error) || code::concerns_group(error)) && row.refusal != error {
            row.refusal = error;
            self.notify(slot, Notice::LookupRefused { code: error });
        }
    }

    fn resume_from(&mut self, slot: usize, committed: Option<Place>, metadata: &str) {
        if committed.is_some() && self.table.topic_of(slot).has_stale_commits {
            self.disown_commits(slot);
            self.end_run(slot);
            return self.restart_in_new_topic(slot);
        }
        let late_work = self.late_work(slot, committed.map(Place::offset));
        let fits = committed.is_some() && metadata.len() <= S::Metadata::CAPACITY;
        self.table.details[slot].found_metadata = fits.then(|| {
            let mut text = S::Metadata::EMPTY;
            text.set(metadata);
            text
        });
        self.table.partitions[slot].moved = late_work.is_some();
        let commit = &mut self.table.partitions[slot].commit;
        (commit.committed, commit.unconfirmed) = (committed, None);
        (commit.approved, commit.owed) = (late_work, late_work.is_some());
        commit.outdated &= commit.owed;
        match late_work.or(committed) {
            Some(place) if committed.is_none() => self.start_after_reset(slot, place),
            Some(place) => self.start_at(slot, place),
            None => {
                self.end_run(slot);
                self.reset(slot, Notice::NoOffset);
            }
        }
    }

    /// How far an earlier assignment got, if nobody but us has committed since.
    fn late_work(&self, slot: usize, committed: Option<i64>) -> Option<Place> {
        let row = &self.table.partitions[slot];
        let known = row.commit.committed.map(Place::offset);
        let unchanged = committed == known || (known..=row.commit.unconfirmed).contains(&committed);
        // A manual committer may have thrown away work that it never asked to commit.
        let done = match self.config.commit_policy {
            CommitPolicy::Manual => row.commit.approved.filter(|asked| {
                row.processed.is_some_and(|processed| asked.offset <= processed.offset)
            }),
            _ => row.processed,
        };
        let is_ahead = |done: &Place| row.commit.outdated || Some(done.offset) > committed;
        done.filter(|done| row.late && unchanged && is_ahead(done))
    }

    /// `end` is where our epoch ends in the leader's log, if the leader knows that epoch.
    fn validate(&mut self, slot: usize, end: Option<Place>) {
        let row = &self.table.partitions[slot];
        let (fetched, delivered) = (row.fetched.offset, row.delivered.offset);
        let Some(end) = end else { return self.set_phase(slot, Phase::AheadOfLeader) };
        if end.offset >= fetched {
            return self.set_phase(slot, Phase::Reading);
        }
        if end.offset >= delivered {
            // Only records that nobody has seen are gone. The shorter position is checked anew.
            self.drop_fetched(slot);
            let phase = self.table.partitions[slot].phase_at_position();
            return self.set_phase(slot, phase);
        }
        let unfinished = row.processed.filter(|processed| processed.offset < end.offset);
        let notice = Notice::Truncated { offset: delivered, log_end: end.offset };
        let row = &mut self.table.partitions[slot];
        (row.commit.outdated, row.log_end, row.stable_end) = (true, None, None);
        if self.config.reset_policy == ResetPolicy::None {
            self.reset(slot, notice);
        } else {
            self.notify(slot, notice);
            self.start_at(slot, unfinished.unwrap_or(end));
        }
    }
}
