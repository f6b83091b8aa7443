//! The rules that join a member and a tracker.
//!
//! The tracker holds exactly the partitions that the member does, and the member tells the group
//! that it has let one go only after the tracker has committed it.

use core::time::Duration;
use core::{fmt, mem};

use kafka_offsets::Storage as OffsetStorage;
use kafka_offsets::tracker::{self, Destination, PartitionView, RequestKind, Tracker};

use super::acks::{SlowHandOver, blocking_record, drain_until};
use super::known::KnownIdentity;
use super::state::{Loss, PendingClose, Source};
use super::step::{Session, Step};
use crate::Storage;
use crate::member::{self, CloseMode, CommitGate, Identity, Member, Reason};

/// A host's look at a partition that is new to the tracker. It can refuse the partition.
type Admit<'a, E> = &'a mut dyn FnMut(&PartitionView<'_>) -> Result<(), E>;

/// Keeps a [`Tracker`] in step with a [`Member`]. See the [module](super) for the calling contract.
pub struct Rebalancer<S: Storage> {
    source: Source,
    identity: KnownIdentity<S>,
    /// The member's session deadline, kept at hand because it is checked for every record.
    session_deadline: Duration,
    /// The generation of the latest assignment.
    generation: Option<i32>,
    assigned_for: Reason,
    revoked_for: Reason,
    /// The reason for the next `Lost`. A hand-over sets it too, because partitions of whose
    /// revocation the application hears too late are reported as lost.
    lost_for: Reason,
    loss: Loss,
    /// While the application waits for records: when it should ask again, to show that it is there.
    ask_again_at: Option<Duration>,
    slow_hand_over: SlowHandOver,
    pending_close: Option<PendingClose>,
}

impl<S: Storage> Rebalancer<S> {
    /// A rebalancer for a tracker that has no partitions.
    pub const fn new() -> Self {
        Self {
            source: Source::Application { close_deadline: None },
            identity: KnownIdentity::NONE,
            session_deadline: Duration::MAX,
            generation: None,
            assigned_for: Reason::Requested,
            revoked_for: Reason::Requested,
            lost_for: Reason::Requested,
            loss: Loss::None,
            ask_again_at: None,
            slow_hand_over: SlowHandOver::NONE,
            pending_close: None,
        }
    }

    /// The member has subscribed. From now on the group decides which partitions are ours.
    pub fn follow_member(&mut self) {
        if !self.follows_member() {
            self.source = Source::Group { awaits_room: false };
        }
        self.assigned_for = Reason::Subscribed;
    }

    /// Whether the group decides which partitions are ours. Otherwise the application does.
    #[inline]
    pub const fn follows_member(&self) -> bool {
        matches!(self.source, Source::Group { .. })
    }

    /// Assigns a partition by hand, which is for a member that is not subscribed. `admit` is as in
    /// [`poll_with`](Self::poll_with).
    pub fn assign<O: OffsetStorage, E: From<tracker::Error>>(
        &mut self,
        tracker: &mut Tracker<O>,
        topic: &str,
        partition: i32,
        admit: Admit<'_, E>,
    ) -> Result<(), E> {
        add_partition(tracker, topic, partition, admit)??;
        self.source = Source::Application { close_deadline: None };
        self.start_assignment(tracker, None, Reason::Requested);
        Ok(())
    }

    /// Hands over a partition that was assigned by hand. The application has until `deadline`.
    pub fn unassign<O: OffsetStorage>(
        &mut self,
        tracker: &mut Tracker<O>,
        topic: &str,
        partition: i32,
        deadline: Duration,
    ) -> Result<(), tracker::Error> {
        tracker.partition(topic, partition).ok_or(tracker::Error::NotAssigned)?;
        (self.revoked_for, self.lost_for) = (Reason::Requested, Reason::RevocationExpired);
        tracker.revoke([(topic, partition)], deadline);
        self.slow_hand_over.start(deadline);
        Ok(())
    }

    /// Commits what is processed, unless commits are manual, and leaves the group. It acks nothing
    /// and waits for no record. [`Step::Closed`] follows within `timeout`.
    pub fn close<O: OffsetStorage>(
        &mut self,
        now: Duration,
        mode: CloseMode,
        timeout: Duration,
        member: &mut Member<S>,
        tracker: &mut Tracker<O>,
    ) {
        // With no time left the member only loses its partitions. The last commit must be seen to fail.
        tracker.close();
        let timeout = self
            .pending_close
            .take()
            .map_or(timeout, |it| timeout.min(it.deadline.saturating_sub(now)));
        match &mut self.source {
            Source::Group { awaits_room } => {
                *awaits_room = false;
                member.close(now, mode, timeout);
            }
            Source::Application { close_deadline } => {
                let deadline = now.saturating_add(timeout);
                *close_deadline = Some(close_deadline.map_or(deadline, |it| it.min(deadline)));
                (self.revoked_for, self.lost_for) = (Reason::Closing, Reason::Closing);
            }
        }
    }

    /// Ends delivery, waits for the acks of the records that are out, and then [closes](Self::close),
    /// all within `timeout`. A quarter of that, up to 5 s, is kept back for the close.
    ///
    /// A call of `close` ends the wait.
    pub fn drain_and_close<O: OffsetStorage>(
        &mut self,
        now: Duration,
        mode: CloseMode,
        timeout: Duration,
        tracker: &mut Tracker<O>,
    ) {
        let deadline = now.saturating_add(timeout);
        let deadline = self.pending_close.map_or(deadline, |it| it.deadline.min(deadline));
        self.pending_close = Some(PendingClose { mode, deadline });
        tracker.drain(drain_until(now, deadline));
    }

    /// Whether a close is waiting for acks.
    pub const fn is_draining(&self) -> bool {
        self.pending_close.is_some()
    }

    /// The application asks for a record. That acks the one in hand in in-order mode, counts as
    /// progress, and rejoins the group after a missed progress deadline.
    #[inline]
    pub fn want_more<O: OffsetStorage>(
        &self,
        now: Duration,
        member: &mut Member<S>,
        tracker: &mut Tracker<O>,
    ) -> Session {
        tracker.ack_held();
        member.want_more(now);
        self.session(now)
    }

    /// Whether the member's session is sure to hold, as [`want_more`](Self::want_more) says too.
    #[inline]
    pub fn session(&self, now: Duration) -> Session {
        if now >= self.session_deadline { Session::MayHaveExpired } else { Session::Valid }
    }

    /// There was no record for the application. [`poll_timeout`](Self::poll_timeout) then comes in
    /// good time for it to ask again, so that waiting does not miss the progress deadline.
    pub fn handle_no_records(&mut self, now: Duration, member: &Member<S>) {
        if self.follows_member() {
            self.ask_again_at = Some(now.saturating_add(member.max_poll_interval() / 2));
        }
    }

    /// When to [`poll`](Self::poll) next. The member and the tracker have timeouts of their own.
    pub fn poll_timeout(&self) -> Option<Duration> {
        match self.source {
            Source::Application { close_deadline: Some(deadline) } => Some(deadline),
            _ => {
                [self.ask_again_at, self.slow_hand_over.poll_timeout()].into_iter().flatten().min()
            }
        }
    }

    /// Passes on what the member and the tracker have to say to each other. Call it after every
    /// input to either, until it gives `None`.
    ///
    /// It fails if the tracker cannot take a partition that the group has assigned. Nobody would
    /// read that partition, so [`close`](Self::close) with [`CloseMode::Leave`].
    pub fn poll<O: OffsetStorage>(
        &mut self,
        now: Duration,
        member: &mut Member<S>,
        tracker: &mut Tracker<O>,
    ) -> Result<Option<Step>, tracker::Error> {
        self.poll_with(now, member, tracker, &mut |_| Ok(()))
    }

    /// As [`poll`](Self::poll), for a host with a table of its own beside the tracker's. `admit`
    /// sees each new partition, and its error keeps that partition out of the tracker.
    pub fn poll_with<O: OffsetStorage, E: From<tracker::Error>>(
        &mut self,
        now: Duration,
        member: &mut Member<S>,
        tracker: &mut Tracker<O>,
        admit: Admit<'_, E>,
    ) -> Result<Option<Step>, E> {
        self.ask_again_at.take_if(|at| now >= *at);
        if tracker.poll_drained(now)
            && let Some(PendingClose { mode, .. }) = self.pending_close
        {
            self.close(now, mode, Duration::MAX, member, tracker);
            if blocking_record(tracker).is_some() {
                return Ok(Some(Step::SlowHandOver));
            }
        }
        if self.slow_hand_over.poll_due(now) && blocking_record(tracker).is_some() {
            return Ok(Some(Step::SlowHandOver));
        }
        let step = match self.source {
            Source::Group { .. } => self.poll_member(now, member, tracker, admit)?,
            Source::Application { close_deadline } => {
                let is_released = self.poll_released(now, tracker);
                let is_closed = close_deadline.is_some_and(|at| is_released || now >= at);
                is_closed.then_some(Step::Closed)
            }
        };
        match step {
            Some(Step::Closed | Step::Failed(_)) => self.stop(now, tracker),
            Some(_) => {}
            None => {
                self.session_deadline = member.session_deadline().unwrap_or(Duration::MAX);
                if tracker.is_application_up_to_date() {
                    self.identity.set(member.group_metadata());
                }
            }
        }
        Ok(step)
    }

    /// The tracker's next event for the application. Use it in place of [`Tracker::poll_event`].
    pub fn poll_event<'t, O: OffsetStorage>(
        &mut self,
        member: &Member<S>,
        tracker: &'t mut Tracker<O>,
    ) -> Option<tracker::Event<'t>> {
        let event = tracker.poll_event();
        self.loss = match (self.loss, &event) {
            // Only the report of a commit comes before a loss.
            (Loss::Unpolled(reason), Some(tracker::Event::Committed(_))) => Loss::Unpolled(reason),
            (Loss::Unpolled(reason), Some(tracker::Event::Lost(_))) => Loss::Polled(reason),
            _ => Loss::None,
        };
        if matches!(event, Some(tracker::Event::Assigned(_) | tracker::Event::Revoked(_))) {
            self.identity.set(member.group_metadata());
        }
        event
    }

    /// Why partitions were last assigned, and the generation that granted them. There is no
    /// generation for those that were assigned by hand.
    pub const fn assigned_for(&self) -> (Reason, Option<i32>) {
        (self.assigned_for, self.generation)
    }

    /// Why partitions were last revoked.
    pub const fn revoked_for(&self) -> Reason {
        self.revoked_for
    }

    /// Why the partitions of the `Lost` that was just polled are gone.
    pub const fn lost_for(&self) -> Reason {
        if let Loss::Polled(reason) = self.loss { reason } else { self.lost_for }
    }

    /// Who we are in the group, as of the events that the application has polled. A transactional
    /// producer sends this with its offsets (KIP-447), and is fenced if their partitions have gone.
    pub fn group_metadata<'a>(&'a self, member: &'a Member<S>) -> Option<Identity<'a>> {
        self.identity.apply_to(member.identity())
    }

    /// Whether the tracker has a request for the coordinator that may be sent now. A member's
    /// requests wait while its generation is in doubt.
    pub fn has_offsets_request<O: OffsetStorage>(
        &self,
        member: &Member<S>,
        tracker: &Tracker<O>,
    ) -> bool {
        (!self.follows_member() || matches!(member.commit_gate(), CommitGate::Open(_)))
            && tracker.due_request(Destination::Coordinator).is_some()
    }

    /// Whether to send the tracker's request ahead of the member's. Ask once for each request that
    /// the coordinator's connection can take.
    pub fn commit_goes_first<O: OffsetStorage>(
        &self,
        member: &mut Member<S>,
        tracker: &Tracker<O>,
    ) -> bool {
        tracker.due_request(Destination::Coordinator) == Some(RequestKind::Commit)
            && member.let_commit_go_first()
    }

    fn poll_member<O: OffsetStorage, E: From<tracker::Error>>(
        &mut self,
        now: Duration,
        member: &mut Member<S>,
        tracker: &mut Tracker<O>,
        admit: Admit<'_, E>,
    ) -> Result<Option<Step>, E> {
        loop {
            let step = match member.poll_event() {
                Some(member::Event::Assigned { reason, .. }) => {
                    self.start_assignment(tracker, Some(member.identity().generation), reason);
                    tracker.announce_assignment();
                    self.take_up_assignment(member, tracker, admit)?
                }
                Some(event) => self.handle_member_event(now, event, tracker),
                None if self.poll_released(now, tracker) => {
                    member.release(now);
                    None
                }
                None => break,
            };
            if step.is_some() {
                return Ok(step);
            }
        }
        if self.source == (Source::Group { awaits_room: true })
            && let step @ Some(_) = self.take_up_assignment(member, tracker, admit)?
        {
            return Ok(step);
        }
        Ok(None)
    }

    fn poll_released<O: OffsetStorage>(&mut self, now: Duration, tracker: &mut Tracker<O>) -> bool {
        let is_released = tracker.poll_released(now);
        if is_released {
            self.slow_hand_over = SlowHandOver::NONE;
        }
        is_released
    }

    fn handle_member_event<O: OffsetStorage>(
        &mut self,
        now: Duration,
        event: member::Event<'_>,
        tracker: &mut Tracker<O>,
    ) -> Option<Step> {
        match event {
            member::Event::Revoke { partitions, reason, deadline, .. } => {
                (self.revoked_for, self.lost_for) = (reason, reason);
                match reason {
                    Reason::Closing => tracker.close(),
                    // The application is away, so there is no point in waiting for it.
                    Reason::ProgressDeadline { .. } => tracker.revoke_all(now),
                    _ => {
                        let partitions = partitions.map(|it| (it.topic, it.partition));
                        let until = drain_until(now, deadline);
                        tracker.revoke(partitions, until);
                        self.slow_hand_over.start(until);
                    }
                }
                Some(Step::Revoking(reason))
            }
            member::Event::Lost { partitions, reason, .. } => {
                self.lost_for = reason;
                if matches!(reason, Reason::Closing) {
                    tracker.close();
                }
                tracker.lose(now, partitions.map(|it| (it.topic, it.partition)));
                if !tracker.is_application_up_to_date() {
                    self.loss = Loss::Unpolled(reason);
                }
                Some(Step::Lost(reason))
            }
            member::Event::Problem(error) => Some(Step::Problem(error)),
            member::Event::Failed(error) => Some(Step::Failed(error)),
            member::Event::Closed => Some(Step::Closed),
            _ => None,
        }
    }

    fn start_assignment<O: OffsetStorage>(
        &mut self,
        tracker: &mut Tracker<O>,
        generation: Option<i32>,
        reason: Reason,
    ) {
        (self.generation, self.assigned_for) = (generation, reason);
        tracker.set_generation(generation);
    }

    /// Gives the tracker each of the member's partitions that it lacks.
    fn take_up_assignment<O: OffsetStorage, E: From<tracker::Error>>(
        &mut self,
        member: &Member<S>,
        tracker: &mut Tracker<O>,
        admit: Admit<'_, E>,
    ) -> Result<Option<Step>, E> {
        let before = mem::replace(&mut self.source, Source::Group { awaits_room: false });
        for it in member.assignment().filter(|it| !it.revoking) {
            match add_partition(tracker, it.topic, it.partition, admit) {
                // The rows of lost partitions come free once the application has heard of the loss.
                Err(tracker::Error::Full { .. }) if tracker.has_news() => {
                    self.source = Source::Group { awaits_room: true };
                    return Ok((before != self.source).then_some(Step::Assigned(self.assigned_for)));
                }
                added => added??,
            }
        }
        Ok(Some(Step::Assigned(self.assigned_for)))
    }

    fn stop<O: OffsetStorage>(&mut self, now: Duration, tracker: &mut Tracker<O>) {
        tracker.lose_all(now);
        self.slow_hand_over = SlowHandOver::NONE;
        self.pending_close = None;
        match &mut self.source {
            Source::Group { awaits_room } => *awaits_room = false,
            Source::Application { close_deadline } => *close_deadline = None,
        }
    }
}

impl<S: Storage> Default for Rebalancer<S> {
    fn default() -> Self {
        Self::new()
    }
}

impl<S: Storage> fmt::Debug for Rebalancer<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rebalancer").field("source", &self.source).finish_non_exhaustive()
    }
}

/// The outer error is the tracker's, and the inner the host's.
fn add_partition<O: OffsetStorage, E>(
    tracker: &mut Tracker<O>,
    topic: &str,
    partition: i32,
    admit: Admit<'_, E>,
) -> Result<Result<(), E>, tracker::Error> {
    if tracker.partition(topic, partition).is_some() {
        return Ok(Ok(()));
    }
    tracker.assign(topic, partition)?;
    let admitted = tracker.partition(topic, partition).map_or(Ok(()), |view| admit(&view));
    if admitted.is_err() {
        tracker.lose(Duration::ZERO, [(topic, partition)]);
    }
    Ok(admitted)
}
