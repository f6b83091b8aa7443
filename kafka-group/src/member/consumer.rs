//! A KIP-848 member's states, and every change between them. ConsumerGroupHeartbeat does everything.
//!
//! ```text
//! Joining --a heartbeat with epoch 0 is accepted--> Stable --a new epoch or target--> Stable
//!    ^                                                 |
//!    +------ evicted, or the session has expired ------+
//! ```
//!
//! There are no rounds for the whole group. Each member revokes what its target lacks, says in a
//! heartbeat what it still owns, and is given new partitions as others let go of them.

use core::mem;
use core::time::Duration;

use super::topic_ids;
use crate::code;
use crate::member::common::{Common, Presence};
use crate::member::coordinator::{Purpose, SentRequest};
use crate::member::error::{Error, ErrorKind};
use crate::member::lifecycle::{CloseMode, LeaveKind};
use crate::member::partitions::OwnedTopics;
use crate::member::protocol::{GroupProtocol, Replicas};
use crate::member::reply::ConsumerHeartbeatReply;
use crate::member::request::{Request, millis};
use crate::member::status::Phase;
use crate::member::text::Field;
use crate::member::ticket::Api;
use crate::storage::Storage;

pub(super) const JOIN_EPOCH: i32 = 0;
pub(super) const LEAVE_EPOCH: i32 = -1;
const TEMPORARY_LEAVE_EPOCH: i32 = -2;

pub(super) struct ConsumerProtocol {
    state: State,
    unsent: Unsent,
}

#[derive(Clone, Copy)]
enum State {
    Joining { instance_id_wait: Option<InstanceIdWait> },
    Stable { epoch: i32, last_heartbeat_listed_partitions: bool },
}

/// The wait of a static member whose instance id another member holds. After a crash that is its
/// own former process, until the session of that one ends.
#[derive(Clone, Copy)]
enum InstanceIdWait {
    /// A holder that is still there by then is alive.
    Until(Duration),
    /// The coordinator may have changed, and a new one starts every session afresh.
    Interrupted,
}

/// What the coordinator has yet to hear. A heartbeat leaves out whatever has not changed.
#[derive(Clone, Copy)]
struct Unsent {
    /// Set after every failure: only a full request makes the coordinator repeat an assignment.
    settings: bool,
    subscription: bool,
    partitions: Urgency,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Urgency {
    None,
    NextHeartbeat,
    AtOnce,
}

impl Unsent {
    const ALL: Self = Self { settings: true, subscription: true, partitions: Urgency::AtOnce };
    const NONE: Self = Self { settings: false, subscription: false, partitions: Urgency::None };

    fn is_urgent(self) -> bool {
        self.settings || self.subscription || self.partitions == Urgency::AtOnce
    }
}

/// An id shaped like Kafka's own, which are UUIDs in base64 (KIP-1082).
pub(super) fn new_member_id(rng: &mut fastrand::Rng) -> [u8; 22] {
    core::array::from_fn(|_| rng.alphanumeric() as u8)
}

impl ConsumerProtocol {
    pub(super) const NEW: Self =
        Self { state: State::Joining { instance_id_wait: None }, unsent: Unsent::ALL };

    pub(super) fn awaits_instance_id(&self) -> bool {
        matches!(self.state, State::Joining { instance_id_wait: Some(_) })
    }

    /// Takes a reply without an error, to anything but a leave.
    pub(super) fn handle_heartbeat<S: Storage>(
        &mut self,
        common: &mut Common<S>,
        request: SentRequest,
        reply: ConsumerHeartbeatReply<'_>,
        assignment: Option<&mut dyn Iterator<Item = ([u8; 16], i32)>>,
    ) -> Result<(), Error> {
        if request.purpose == Purpose::FreeInstanceId {
            common.presence = Presence::Away;
            return Ok(());
        }
        if reply.member_epoch <= JOIN_EPOCH {
            // No member can have this epoch, so nothing else in the reply can be used.
            self.retry(common, request.purpose);
            return Ok(());
        }
        // Before KIP-1082 the coordinator chose the id.
        if let Some(member_id) = reply.member_id.filter(|id| !id.is_empty()) {
            common.fields.set(Field::MemberId, member_id)?;
        }
        common.session.set_heartbeat_interval(reply.heartbeat_interval_ms);
        match &mut self.state {
            State::Stable { epoch, .. } => *epoch = reply.member_epoch,
            State::Joining { .. } => {
                let epoch = reply.member_epoch;
                self.state = State::Stable { epoch, last_heartbeat_listed_partitions: false };
                // A join ends with an `Assigned` event, even if it brings no assignment.
                common.owned.recheck_target();
            }
        }
        common.renew_session(request.sent_at);
        Ok(assignment.map_or(Ok(()), |assignment| topic_ids::set_target(common, assignment))?)
    }

    /// The join was refused, because another member holds the instance id.
    fn wait_for_instance_id<S: Storage>(
        &mut self,
        common: &mut Common<S>,
        wait: Option<InstanceIdWait>,
        sent_at: Duration,
    ) -> Result<(), Error> {
        let end = match wait {
            Some(InstanceIdWait::Until(end)) if sent_at > end => {
                return Err(common.lose_instance_id(ErrorKind::InstanceIdInUse));
            }
            Some(InstanceIdWait::Until(end)) => end,
            // The coordinator takes a moment to remove a member whose session has ended.
            None | Some(InstanceIdWait::Interrupted) => {
                common.after(common.session.timeout() + common.session.heartbeat_interval())
            }
        };
        self.state = State::Joining { instance_id_wait: Some(InstanceIdWait::Until(end)) };
        if wait.is_none() {
            let id = common.fields.get(Field::InstanceId);
            common.warn(Error::new(ErrorKind::AwaitsInstanceId, id));
        }
        // The id is another's, so there is no place of ours to free or to leave.
        common.presence = Presence::Absent;
        common.back_off();
        Ok(())
    }

    fn epoch(&self) -> Option<i32> {
        if let State::Stable { epoch, .. } = self.state { Some(epoch) } else { None }
    }
}

impl<S: Storage> GroupProtocol<S> for ConsumerProtocol {
    fn phase(&self) -> Phase {
        match self.state {
            State::Joining { .. } => Phase::Joining,
            State::Stable { .. } => Phase::Stable,
        }
    }

    fn generation(&self) -> Option<i32> {
        self.epoch()
    }

    fn is_admitted(&self) -> bool {
        self.epoch().is_some()
    }

    fn wants_metadata(&self, common: &Common<S>) -> bool {
        common.owned.has_unnamed_topics()
    }

    fn next_request(&self, common: &Common<S>) -> (Purpose, Duration) {
        match self.state {
            // While the coordinator counts an earlier join, it refuses another with the same id.
            State::Joining { .. } if common.is_static() && common.presence == Presence::Present => {
                (Purpose::FreeInstanceId, Duration::ZERO)
            }
            State::Joining { .. } => (Purpose::Join, Duration::ZERO),
            State::Stable { .. } if self.unsent.is_urgent() => (Purpose::Heartbeat, Duration::ZERO),
            State::Stable { .. } => (Purpose::Heartbeat, common.session.next_heartbeat()),
        }
    }

    fn api(&self, _: Purpose) -> Api {
        Api::ConsumerGroupHeartbeat
    }

    fn prepare_request(&mut self, common: &mut Common<S>, purpose: Purpose) -> Result<(), Error> {
        if purpose == Purpose::Join {
            common.presence = Presence::Present;
            common.rebalances.take_request();
            self.unsent = Unsent::ALL;
        }
        Ok(())
    }

    fn write_request<'a>(&'a mut self, common: &'a Common<S>, purpose: Purpose) -> Request<'a> {
        let is_for_good = common.lifecycle.exit().is_some_and(|it| it.leave == LeaveKind::ForGood);
        let (epoch, send) = match purpose {
            Purpose::Leave if is_for_good => (LEAVE_EPOCH, Unsent::NONE),
            Purpose::Leave | Purpose::FreeInstanceId => (TEMPORARY_LEAVE_EPOCH, Unsent::NONE),
            _ => (self.epoch().unwrap_or(JOIN_EPOCH), mem::replace(&mut self.unsent, Unsent::NONE)),
        };
        let lists_partitions = send.partitions != Urgency::None;
        if let State::Stable { last_heartbeat_listed_partitions, .. } = &mut self.state {
            *last_heartbeat_listed_partitions = lists_partitions;
        }
        let setting = |field| common.fields.optional(field).filter(|_| send.settings);
        Request::ConsumerHeartbeat {
            identity: common.identity(Some(epoch)),
            rack: setting(Field::Rack),
            rebalance_timeout_ms: send.settings.then(|| millis(common.settings.max_poll_interval)),
            topics: send.subscription.then(|| common.topics.names().subscribed()),
            regex: send.subscription.then(|| common.fields.get(Field::Regex)),
            server_assignor: setting(Field::ServerAssignor),
            owned: lists_partitions.then(|| OwnedTopics(common.owned.rows())),
        }
    }

    fn handle_failure(&mut self, _: Purpose) {
        self.unsent = Unsent::ALL;
    }

    fn handle_error(
        &mut self,
        common: &mut Common<S>,
        request: SentRequest,
        code: i16,
        message: &str,
    ) -> Result<(), Error> {
        match (self.state, code) {
            // The coordinator does not know us, which is all that we wanted.
            _ if request.purpose == Purpose::FreeInstanceId => common.presence = Presence::Absent,
            (State::Joining { instance_id_wait }, code::UNRELEASED_INSTANCE_ID) => {
                self.wait_for_instance_id(common, instance_id_wait, request.sent_at)?;
            }
            // The group was deleted after we had expired from it. If something worse is the matter,
            // the join gets this code too.
            (State::Stable { .. }, code::GROUP_ID_NOT_FOUND) => self.handle_eviction(common, code),
            _ => self.handle_refusal(common, request, code, message)?,
        }
        Ok(())
    }

    fn handle_commit_error(&mut self, common: &mut Common<S>, code: i16) -> Result<(), Error> {
        // Only a heartbeat's reply changes the membership, so ask for one.
        if let code::UNKNOWN_MEMBER_ID | code::FENCED_INSTANCE_ID | code::STALE_MEMBER_EPOCH = code
        {
            common.session.send_heartbeat_at_once();
        }
        Ok(())
    }

    fn handle_topic(
        &mut self,
        common: &mut Common<S>,
        name: &str,
        id: [u8; 16],
        partitions: u32,
        _: Replicas<'_, '_>,
    ) -> Result<(), Error> {
        Ok(topic_ids::note_topic(common, name, id, partitions)?)
    }

    fn handle_subscription_change(&mut self, _: &mut Common<S>) {
        self.unsent.subscription = true;
    }

    fn reconcile(&mut self, common: &mut Common<S>) -> Result<(), Error> {
        let State::Stable { last_heartbeat_listed_partitions, .. } = self.state else {
            return Ok(());
        };
        // Partitions that the host had yet to hear of need no hand-over.
        if common.owned.target_may_lack_some()
            && common.revoke_unwanted()
            && !common.owned.is_revoking()
        {
            self.handle_end_of_handover(common);
        }
        // The coordinator passes on at once whatever a heartbeat does not list as owned. So the
        // target is safe to act on only when the latest heartbeat has been answered.
        let is_answered = common.coordinator.in_flight().is_none() && !self.unsent.settings;
        if common.owned.can_grant() && is_answered {
            // Some brokers repeat the assignment whenever they are told what we own. So the reply to
            // such a heartbeat does not hasten the next.
            let is_urgent = common.grant()? || !last_heartbeat_listed_partitions;
            let urgency = if is_urgent { Urgency::AtOnce } else { Urgency::NextHeartbeat };
            self.unsent.partitions = self.unsent.partitions.max(urgency);
        }
        Ok(())
    }

    fn static_leave(&self, _: CloseMode) -> LeaveKind {
        LeaveKind::Temporary
    }

    fn forget_generation(&mut self, _: &mut Common<S>) {
        if let State::Stable { .. } = self.state {
            *self = Self::NEW;
        }
    }

    fn handle_coordinator_change(&mut self) {
        if let State::Joining { instance_id_wait: Some(wait) } = &mut self.state {
            *wait = InstanceIdWait::Interrupted;
        }
    }

    fn handle_end_of_handover(&mut self, common: &mut Common<S>) {
        self.unsent.partitions = Urgency::AtOnce;
        // The coordinator may have given some of them back meanwhile.
        common.owned.recheck_target();
    }
}
