//! The application's calls for transactions. None waits: one that has not finished gives an error whose
//! remedy is to retry, and is made again when the revision has changed.

use core::time::Duration;

use kafka_cluster::{ConfigError, KeyType};

use crate::{
    machine::{
        Lifecycle, Producer,
        offsets::{Offsets, Turn},
        transaction::{Api, Attempts, Phase, Protocol},
    },
    outcome::Obstacle,
    storage::{List, Storage, Text},
    transaction::{GroupMember, Offset, Reason, Remedy, TransactionError},
};

impl<S: Storage> Producer<S> {
    /// Opens a transaction. The first call gets the producer its epoch, which fences any earlier
    /// producer with this `transactional.id` and aborts what that has left open.
    ///
    /// Like the other calls for transactions, it gives [`Remedy::Retry`] until it has finished. Make it
    /// again when [`revision`](Self::revision) has changed.
    pub fn begin_transaction(&mut self, now: Duration) -> Result<(), TransactionError> {
        match self.transaction.phase {
            Phase::Unused | Phase::Idle | Phase::Aborting { .. }
                if self.lifecycle != Lifecycle::Running =>
            {
                return Err(TransactionError::new(Remedy::Stop, Reason::Closed));
            }
            Phase::Unused => self.enter(Phase::Idle),
            Phase::Idle if self.producer_id.get().is_some() => {
                self.transaction.begin(self.batches.next_serial());
                return Ok(());
            }
            Phase::Idle | Phase::Aborting { .. } => {}
            _ => return Err(self.refuse_call(now)),
        }
        Err(self.waiting())
    }

    /// Has the open transaction commit a consumer's offsets too. Name each partition once. The
    /// records so far stop lingering. If the group refuses them, the commit fails.
    pub fn send_offsets(
        &mut self,
        now: Duration,
        member: &GroupMember<'_>,
        offsets: &[Offset<'_>],
    ) -> Result<(), TransactionError> {
        if self.transaction.phase != Phase::Open {
            return Err(self.refuse_call(now));
        }
        let stop = |reason| TransactionError::new(Remedy::Stop, reason);
        Offsets::<S>::check_room(member, offsets).map_err(stop)?;
        if member.group_id.is_empty() {
            return Err(stop(Reason::Misuse("offsets need a group id")));
        }
        if self.offsets.is_pending() {
            return Err(self.waiting());
        }
        // Offsets have no sequence numbers, so a late copy of the earlier ones would replace these.
        if self.offsets.lost_in == self.transaction.number {
            self.enter(Phase::Failed(Reason::OffsetsInDoubt));
            return Err(self.refuse_call(now));
        }
        if *self.offsets.group_id != *member.group_id {
            self.route_to_group(member.group_id).map_err(stop)?;
        }
        self.offsets.set(member, offsets);
        self.offsets.deadline = now.saturating_add(self.tuning.delivery_timeout);
        let records = self.flush();
        self.offsets.turn = match (self.transaction.protocol, self.transaction.started_at) {
            (Protocol::BeforeKip890, _) => Turn::BesideRecords,
            (Protocol::Kip890, None) => Turn::BeforeRecords,
            (Protocol::Kip890, Some(_)) => Turn::After(records),
        };
        self.wake_at(Duration::ZERO);
        Ok(())
    }

    /// Sends the open transaction's records and offsets without lingering, and commits it once all have
    /// been written. Make this call until it gives something other than [`Remedy::Retry`].
    pub fn commit_transaction(&mut self, now: Duration) -> Result<(), TransactionError> {
        match self.transaction.phase {
            Phase::Open if self.is_transaction_empty() => self.transaction.phase = Phase::Idle,
            Phase::Open => {
                self.flush();
                self.enter(Phase::Committing);
                return Err(TransactionError { may_be_committed: true, ..self.waiting() });
            }
            // It goes on by itself, so the caller cannot count on its being uncommitted.
            Phase::Committing | Phase::CommitSent { .. } => {
                return Err(TransactionError { may_be_committed: true, ..self.waiting() });
            }
            Phase::Committed => {
                self.transaction.phase = Phase::Idle;
                if self.producer_id.get().is_none() {
                    self.wake_at(Duration::ZERO);
                }
            }
            _ => return Err(self.refuse_call(now)),
        }
        Ok(())
    }

    /// Aborts the transaction, if one is under way. Records that have not been sent end with
    /// [`Cause::Aborted`](crate::Cause). It is refused once a commit has been sent to the coordinator.
    pub fn abort_transaction(&mut self, now: Duration) -> Result<(), TransactionError> {
        match self.transaction.phase {
            Phase::Unused | Phase::Idle => return Ok(()),
            Phase::Open if self.is_transaction_empty() => {
                self.transaction.phase = Phase::Idle;
                return Ok(());
            }
            Phase::Open | Phase::Failed(_) | Phase::Committing => {
                self.enter(Phase::Aborting { is_for_close: false });
            }
            Phase::Aborting { .. } => {}
            _ => return Err(self.refuse_call(now)),
        }
        Err(self.waiting())
    }

    /// Fails if the transaction cannot commit or the producer can do no more, and so after a close that
    /// has aborted a transaction.
    pub fn check_transaction(&self, now: Duration) -> Result<(), TransactionError> {
        match self.transaction.phase {
            Phase::Failed(reason) => {
                let is_overdue = self.transaction.is_overdue(now, self.tuning.transaction_timeout);
                let is_timeout = is_overdue && reason.may_follow_abort();
                let reason = if is_timeout { Reason::TimedOut } else { reason };
                Err(TransactionError::new(Remedy::Abort, reason))
            }
            Phase::Dead(error) => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether the producer has a `transactional.id`.
    #[inline]
    pub fn is_transactional(&self) -> bool {
        self.transaction.is_on()
    }

    /// Whether a commit or an abort is under way.
    #[cfg(feature = "blocking")]
    pub(crate) fn is_ending_transaction(&self) -> bool {
        self.transaction.is_ending()
    }

    /// Fixed storage gives its spare routes to brokers, so both coordinators get theirs now.
    pub(in crate::machine) fn configure_transactions(
        &mut self,
        id: &str,
    ) -> Result<(), ConfigError> {
        let setting = "transactional.id";
        let too_long = ConfigError::too_long(setting, S::Name::CAPACITY);
        // An earlier attempt's route has gone with the cluster's settings.
        self.offsets.coordinator = None;
        self.transaction.id.set(id).or(Err(too_long))?;
        let has_offsets = S::Offsets::<u8>::CAPACITY > 0;
        let no_link = ConfigError::invalid(setting, "unset, unless LINKS is 4 or more");
        if S::LINKS < 3 + usize::from(has_offsets) {
            return Err(no_link);
        }
        let route = self.cluster.route_to_coordinator(KeyType::TRANSACTION, id);
        self.transaction.coordinator = route.or(Err(no_link))?;
        if has_offsets {
            self.route_to_group("").or(Err(no_link))?;
        }
        self.transaction.phase = Phase::Unused;
        Ok(())
    }

    /// The error for a call that the present phase does not allow.
    #[cold]
    pub(super) fn refuse_call(&self, now: Duration) -> TransactionError {
        if let Err(error) = self.check_transaction(now) {
            return error;
        }
        let phase = self.transaction.phase;
        let reason = match phase {
            Phase::Off => Reason::Misuse("the producer has no transactional.id"),
            Phase::Open => Reason::Misuse("a transaction is open already"),
            Phase::Committing | Phase::CommitSent { .. } | Phase::Committed => {
                Reason::Misuse("a commit has been started; call commit_transaction for its outcome")
            }
            _ if self.lifecycle != Lifecycle::Running => Reason::Closed,
            _ => Reason::Misuse("no transaction is open; call begin_transaction first"),
        };
        let may_be_committed =
            matches!(phase, Phase::Committing | Phase::CommitSent { .. } | Phase::Committed);
        TransactionError { remedy: Remedy::Stop, reason, may_be_committed }
    }

    /// A producer that is closing aborts what the application has not asked to commit.
    pub(super) fn abort_if_closing(&mut self) {
        match self.transaction.phase {
            _ if self.lifecycle == Lifecycle::Running => {}
            Phase::Open if self.is_transaction_empty() => self.transaction.phase = Phase::Idle,
            Phase::Open | Phase::Failed(_) => self.enter(Phase::Aborting { is_for_close: true }),
            _ => {}
        }
    }

    /// The producer has stopped. The coordinator aborts what is left open when its time is up.
    pub(super) fn abandon_transaction(&mut self) {
        self.abort_if_closing();
        match self.transaction.phase {
            Phase::Aborting { is_for_close: false } => self.transaction.phase = Phase::Idle,
            _ if self.transaction.is_ending() => self.transaction.die(Remedy::Stop, Reason::Closed),
            _ => {}
        }
    }

    /// What the request that is due, or in flight, waits for.
    pub(super) fn coordinator_obstacle(&self, api: Api) -> Obstacle {
        let (route, Attempts { in_flight, last, .. }) =
            (self.route_for(api), self.transaction.attempts);
        match (self.cluster.node(route), last) {
            (_, Some(answer @ Obstacle::Answer(_))) => answer,
            _ if in_flight.is_some() => Obstacle::NoReply,
            (None, _) => Obstacle::NoCoordinator,
            (Some(node), _) if self.cluster.client(route).is_none() => Obstacle::NoConnection(node),
            _ => last.unwrap_or(Obstacle::Backlog),
        }
    }

    fn waiting(&self) -> TransactionError {
        let oldest = self.active.iter().find_map(|&place| self.topics[place].queue.first);
        let obstacle = match self.transaction.attempts.in_flight.or_else(|| self.due_request()) {
            Some(api) => self.coordinator_obstacle(api),
            None => oldest.map_or(Obstacle::Backlog, |slot| self.obstacle(slot)),
        };
        TransactionError::new(Remedy::Retry, Reason::Waiting(obstacle))
    }

    fn enter(&mut self, phase: Phase) {
        self.transaction.phase = phase;
        self.revision += 1;
        self.wake_at(Duration::ZERO);
    }

    fn is_transaction_empty(&self) -> bool {
        self.transaction.first_batch == self.batches.next_serial()
            && self.transaction.started_at.is_none()
            && !self.offsets.is_pending()
    }

    fn route_to_group(&mut self, group_id: &str) -> Result<(), Reason> {
        if let Some(route) = self.offsets.coordinator.take() {
            self.cluster.remove_coordinator(route);
        }
        self.offsets.group_id.set_clipped("");
        self.offsets.added_to = 0;
        let route = self.cluster.route_to_coordinator(KeyType::GROUP, group_id);
        let no_link = Reason::Capacity { parameter: "LINKS", needed: S::LINKS.saturating_add(1) };
        self.offsets.coordinator = Some(route.or(Err(no_link))?);
        Ok(())
    }
}
