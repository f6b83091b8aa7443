//! The KIP-848 protocol, where ConsumerGroupHeartbeat does everything.

use core::time::Duration;

use super::error::{Error, ErrorKind};
use super::exchange::{Flight, Step, millis};
use super::exit::Farewell;
use super::ownership::{Slot, UNRESOLVED};
use super::reply::ConsumerHeartbeatReply;
use super::request::{Api, OwnedTopics, Request, Ticket};
use super::text::Field;
use super::topics::NO_ID;
use super::{Member, Presence, Stage};
use crate::code;
use crate::storage::Storage;

const JOIN_EPOCH: i32 = 0;
const LEAVE_EPOCH: i32 = -1;
const AWAY_EPOCH: i32 = -2;

/// What the coordinator has yet to hear.
#[derive(Clone, Copy)]
pub(super) struct Unsent {
    /// Set after every failure: only a full request makes the coordinator repeat an assignment.
    pub(super) settings: bool,
    pub(super) subscription: bool,
    pub(super) owned: bool,
    /// As `owned`, but it can wait for the next regular heartbeat.
    pub(super) owned_in_time: bool,
}

impl Unsent {
    pub(super) const ALL: Self =
        Self { settings: true, subscription: true, owned: true, owned_in_time: true };
    const NONE: Self =
        Self { settings: false, subscription: false, owned: false, owned_in_time: false };

    pub(super) fn any(self) -> bool {
        self.settings || self.subscription || self.owned
    }
}

/// The wait of a static member whose instance id another member holds. After a crash that is its
/// own former process, until the session of that one ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InstanceIdWait {
    None,
    /// A holder that is still there by then is alive.
    Until(Duration),
    /// The coordinator may have changed, and a new one starts every session afresh.
    Interrupted,
}

/// An id shaped like Kafka's own, which are UUIDs in base64 (KIP-1082).
pub(super) fn new_member_id(rng: &mut fastrand::Rng) -> [u8; 22] {
    core::array::from_fn(|_| rng.alphanumeric() as u8)
}

impl<S: Storage> Member<S> {
    /// Gives a ConsumerGroupHeartbeat response that has no error, with the topic id and number of
    /// each partition of its assignment. A null assignment is `None`.
    pub fn handle_consumer_heartbeat(
        &mut self,
        now: Duration,
        ticket: Ticket,
        reply: ConsumerHeartbeatReply<'_>,
        assignment: Option<impl IntoIterator<Item = ([u8; 16], i32)>>,
    ) {
        self.handle_reply(now, ticket, Api::ConsumerGroupHeartbeat, |member, flight| {
            match flight.step {
                Step::Leave => member.finish_leave(true),
                Step::Vacate => member.state.presence = Presence::Away,
                // Not an epoch that a member can have, so nothing else in the reply can be used.
                _ if reply.member_epoch <= JOIN_EPOCH => member.retry(flight.step),
                _ => {
                    member.take_epoch(flight, reply)?;
                    if let Some(assignment) = assignment {
                        member.take_target(&mut assignment.into_iter())?;
                    }
                }
            }
            Ok(())
        });
    }

    fn take_epoch(
        &mut self,
        flight: Flight,
        reply: ConsumerHeartbeatReply<'_>,
    ) -> Result<(), Error> {
        if let Some(member_id) = reply.member_id.filter(|id| !id.is_empty()) {
            self.fields.set(Field::MemberId, member_id)?;
        }
        if let Ok(interval @ 1..) = u64::try_from(reply.heartbeat_interval_ms) {
            self.settings.heartbeat_interval = Duration::from_millis(interval);
        }
        self.owned.grant_due |= flight.step == Step::Join;
        self.state.stage = Stage::Stable;
        self.state.generation = reply.member_epoch;
        self.state.membership = Some(reply.member_epoch);
        self.renew_session(flight.sent);
        Ok(())
    }

    fn take_target(
        &mut self,
        assignment: &mut dyn Iterator<Item = ([u8; 16], i32)>,
    ) -> Result<(), Error> {
        let valid = assignment.filter(|(id, index)| *id != NO_ID && *index >= 0);
        self.owned.set_target(valid.map(|(id, index)| Slot::new(id, UNRESOLVED, index)))?;
        self.resolve_target();
        Ok(())
    }

    pub(super) fn react_consumer(&mut self, flight: Flight, code: i16, message: &str) {
        match code {
            // The group was deleted after we had expired from it. If something worse is the
            // matter, the join gets this code too.
            code::GROUP_ID_NOT_FOUND if flight.step == Step::Heartbeat => {
                self.handle_eviction(code)
            }
            _ => self.handle_refusal(flight, code, message),
        }
    }

    pub(super) fn wait_for_instance_id(&mut self, flight: Flight) {
        match self.state.instance_id_wait {
            InstanceIdWait::Until(end) if flight.sent > end => {
                return self.fence(ErrorKind::InstanceIdInUse);
            }
            InstanceIdWait::Until(_) => {}
            wait => {
                if wait == InstanceIdWait::None {
                    let id = self.fields.get(Field::InstanceId);
                    self.warn(Error::new(ErrorKind::AwaitsInstanceId, id));
                }
                // The coordinator takes a moment to remove a member whose session has ended.
                let session = self.session_timeout() + self.settings.heartbeat_interval;
                self.state.instance_id_wait =
                    InstanceIdWait::Until(self.state.clocks.after(session));
            }
        }
        // The id is another's, so there is no place of ours to vacate or to leave.
        self.state.presence = Presence::Absent;
        self.back_off();
    }

    pub(super) fn restart_wait_for_instance_id(&mut self) {
        if self.state.instance_id_wait != InstanceIdWait::None {
            self.state.instance_id_wait = InstanceIdWait::Interrupted;
        }
    }

    pub(super) fn consumer_request(&mut self, step: Step) -> Request<'_> {
        let for_good = self.state.exit.is_some_and(|exit| exit.farewell == Farewell::ForGood);
        let (epoch, send) = match step {
            Step::Leave if for_good => (LEAVE_EPOCH, Unsent::NONE),
            Step::Leave | Step::Vacate => (AWAY_EPOCH, Unsent::NONE),
            _ => {
                let epoch = self.state.membership.unwrap_or(JOIN_EPOCH);
                (epoch, core::mem::replace(&mut self.state.unsent, Unsent::NONE))
            }
        };
        let sends_owned = send.owned || send.owned_in_time;
        self.state.has_sent_owned = sends_owned && step != Step::Join;
        let setting = |field| self.fields.optional(field).filter(|_| send.settings);
        Request::ConsumerHeartbeat {
            identity: self.identity_in(epoch),
            rack: setting(Field::Rack),
            rebalance_timeout_ms: send.settings.then(|| millis(self.settings.max_poll_interval)),
            topics: send.subscription.then(|| self.topics.names().subscribed()),
            regex: send.subscription.then(|| self.fields.get(Field::Regex)),
            server_assignor: setting(Field::ServerAssignor),
            owned: sends_owned.then(|| OwnedTopics(&self.owned.slots)),
        }
    }
}
