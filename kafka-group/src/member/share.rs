//! A member of a share group (KIP-932). ShareGroupHeartbeat does everything.
//!
//! ```text
//! Joining --a heartbeat with epoch 0 is accepted--> Stable --a new epoch or assignment--> Stable
//!    ^                                                 |
//!    +------ evicted, or the session has expired ------+
//! ```
//!
//! An assignment only says where to fetch. Other members may have the same partitions, so the
//! coordinator waits for no hand-over, and is never told what the member holds.

use core::mem;
use core::time::Duration;

use super::common::{Common, Presence};
use super::consumer::{JOIN_EPOCH, LEAVE_EPOCH};
use super::coordinator::{Purpose, SentRequest};
use super::error::Error;
use super::lifecycle::{CloseMode, LeaveKind};
use super::protocol::{GroupProtocol, Replicas};
use super::reply::ConsumerHeartbeatReply;
use super::request::Request;
use super::status::Phase;
use super::text::Field;
use super::ticket::Api;
use super::topic_ids;
use crate::code;
use crate::storage::Storage;

/// The shortest time between the heartbeats of a member that waits for its partitions.
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct ShareProtocol {
    state: State,
    /// The next heartbeat names the topics, which also makes the coordinator repeat the assignment.
    is_subscription_unsent: bool,
}

#[derive(Clone, Copy)]
enum State {
    Joining,
    Stable {
        epoch: i32,
        /// When it joined, or last changed its topics.
        subscribed_at: Duration,
    },
}

impl ShareProtocol {
    pub(super) const NEW: Self = Self { state: State::Joining, is_subscription_unsent: true };

    /// Takes a reply without an error, to anything but a leave.
    pub(super) fn handle_heartbeat<S: Storage>(
        &mut self,
        common: &mut Common<S>,
        request: SentRequest,
        reply: ConsumerHeartbeatReply<'_>,
        assignment: Option<&mut dyn Iterator<Item = ([u8; 16], i32)>>,
    ) -> Result<(), Error> {
        if reply.member_epoch <= JOIN_EPOCH {
            // No member can have this epoch, so nothing else in the reply can be used.
            self.retry(common, request.purpose);
            return Ok(());
        }
        match &mut self.state {
            State::Stable { epoch, .. } => *epoch = reply.member_epoch,
            State::Joining => {
                self.state = State::Stable { epoch: reply.member_epoch, subscribed_at: common.now };
                // A join ends with an `Assigned` event, even if it brings no assignment.
                common.owned.recheck_target();
            }
        }
        common.session.set_heartbeat_interval(reply.heartbeat_interval_ms);
        common.renew_session(request.sent_at);
        Ok(assignment.map_or(Ok(()), |assignment| topic_ids::set_target(common, assignment))?)
    }

    fn epoch(&self) -> Option<i32> {
        if let State::Stable { epoch, .. } = self.state { Some(epoch) } else { None }
    }
}

/// The first assignment is usually empty, since the coordinator sets the partitions' state up first.
/// It assigns again after about a second, and the usual interval is 5 s. Every member gets a partition
/// in the end if there is one, so a member with none asks early, and ever less often.
fn next_heartbeat<S: Storage>(common: &Common<S>, subscribed_at: Duration) -> Duration {
    let usual = common.session.next_heartbeat();
    match common.session.last_confirmed() {
        Some(last) if common.owned.target().is_empty() => {
            let wait = (last.saturating_sub(subscribed_at) / 4).max(SHORTEST_INTERVAL);
            usual.min(last.saturating_add(wait))
        }
        _ => usual,
    }
}

impl<S: Storage> GroupProtocol<S> for ShareProtocol {
    fn phase(&self) -> Phase {
        match self.state {
            State::Joining => Phase::Joining,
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
            State::Joining => (Purpose::Join, Duration::ZERO),
            _ if self.is_subscription_unsent => (Purpose::Heartbeat, Duration::ZERO),
            State::Stable { subscribed_at, .. } => {
                (Purpose::Heartbeat, next_heartbeat(common, subscribed_at))
            }
        }
    }

    fn api(&self, _: Purpose) -> Api {
        Api::ShareGroupHeartbeat
    }

    fn prepare_request(&mut self, common: &mut Common<S>, purpose: Purpose) -> Result<(), Error> {
        if purpose == Purpose::Join {
            common.presence = Presence::Present;
            common.rebalances.take_request();
            self.is_subscription_unsent = true;
        }
        Ok(())
    }

    fn write_request<'a>(&'a mut self, common: &'a Common<S>, purpose: Purpose) -> Request<'a> {
        let (epoch, is_full) = match purpose {
            Purpose::Leave => (LEAVE_EPOCH, false),
            _ => (self.epoch().unwrap_or(JOIN_EPOCH), mem::take(&mut self.is_subscription_unsent)),
        };
        Request::ShareHeartbeat {
            identity: common.identity(Some(epoch)),
            rack: common.fields.optional(Field::Rack).filter(|_| is_full),
            topics: is_full.then(|| common.topics.names().subscribed()),
        }
    }

    fn handle_failure(&mut self, _: Purpose) {
        self.is_subscription_unsent = true;
    }

    fn handle_error(
        &mut self,
        common: &mut Common<S>,
        request: SentRequest,
        code: i16,
        message: &str,
    ) -> Result<(), Error> {
        // The group has vanished. If its id is another kind of group's now, the join says so.
        if code == code::GROUP_ID_NOT_FOUND && self.epoch().is_some() {
            self.handle_eviction(common, code);
            return Ok(());
        }
        self.handle_refusal(common, request, code, message)
    }

    /// A share group has no commits.
    fn handle_commit_error(&mut self, _: &mut Common<S>, _: i16) -> Result<(), Error> {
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

    fn handle_subscription_change(&mut self, common: &mut Common<S>) {
        self.is_subscription_unsent = true;
        if let State::Stable { subscribed_at, .. } = &mut self.state {
            *subscribed_at = common.now;
        }
    }

    fn reconcile(&mut self, common: &mut Common<S>) -> Result<(), Error> {
        if self.epoch().is_none() {
            return Ok(());
        }
        if common.owned.target_may_lack_some() {
            common.revoke_unwanted();
        }
        if common.owned.can_grant() {
            common.grant()?;
        }
        Ok(())
    }

    /// A share group has no static members.
    fn static_leave(&self, _: CloseMode) -> LeaveKind {
        LeaveKind::ForGood
    }

    fn forget_generation(&mut self, _: &mut Common<S>) {
        *self = Self::NEW;
    }

    fn handle_end_of_handover(&mut self, common: &mut Common<S>) {
        // The coordinator may have given some of them back meanwhile.
        common.owned.recheck_target();
    }
}
