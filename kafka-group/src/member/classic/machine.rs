//! What a classic member sends in each of its [states](super::state), and what each reply does.

use core::time::Duration;
use core::{fmt, iter, mem};

use super::assign::elected_assignor;
use super::blobs;
use super::leader::Leader;
use super::state::{Assigner, HostAssignment, Joined, State};
use super::watch::Role;
use crate::code;
use crate::member::common::{Common, Presence};
use crate::member::coordinator::{Purpose, SentRequest};
use crate::member::error::{Error, ErrorKind};
use crate::member::lifecycle::{CloseMode, LeaveKind};
use crate::member::partition_row::{NO_ID, OPAQUE, PartitionRow};
use crate::member::peers::PeerList;
use crate::member::protocol::{GroupProtocol, Replicas, is_eviction};
use crate::member::reason::Reason;
use crate::member::reply::{JoinReply, Peer};
use crate::member::request::{Offers, Request, millis};
use crate::member::status::Phase;
use crate::member::text::{Chunks, Field};
use crate::member::ticket::Api;
use crate::storage::{Limits, Rows, Storage, Table};

pub(in crate::member) struct ClassicProtocol<S: Storage> {
    state: State,
    leader: Leader<S>,
    /// The subscriptions or assignments of the request being sent.
    request_bytes: Rows<S::Blobs>,
    /// The member has claimed partitions in a cooperative round that may have withheld them from
    /// others, and only its next join would pass them on (KIP-429).
    is_needed_for_second_round: bool,
}

/// Replies.
impl<S: Storage> ClassicProtocol<S> {
    pub(in crate::member) const fn new() -> Self {
        Self {
            state: State::NEW,
            leader: Leader::new(),
            request_bytes: Rows::new(Table::Blobs),
            is_needed_for_second_round: false,
        }
    }

    pub(in crate::member) fn set_limits(&mut self, limits: &Limits) {
        self.leader.set_limits(limits);
        self.request_bytes.reset(limits);
    }

    /// Takes a JoinGroup reply that has no error, or only asks for another join with the member id
    /// that it brings (KIP-394).
    pub(in crate::member) fn handle_join(
        &mut self,
        common: &mut Common<S>,
        reply: JoinReply<'_>,
        members: &mut dyn Iterator<Item = Peer<'_>>,
    ) -> Result<(), Error> {
        if reply.member_id.is_empty() {
            return Err(bad_join_reply("it has no member id"));
        }
        common.fields.set(Field::MemberId, reply.member_id)?;
        if reply.error_code == code::MEMBER_ID_REQUIRED {
            return Ok(());
        }
        common.fields.set(Field::Elected, reply.protocol_name)?;
        if reply.generation < 0 {
            return Err(bad_join_reply("its generation is negative"));
        }
        if !common.settings.opaque && elected_assignor(common).is_none() {
            let name = reply.protocol_name;
            return Err(bad_join_reply(format_args!("\"{name}\" was elected but not offered")));
        }
        // JoinGroup v0 has no rebalance timeout, and the coordinator uses the session timeout instead.
        common.session.set_rebalance_timeout(match reply.has_rebalance_timeout {
            true => common.settings.max_poll_interval,
            false => common.settings.session_timeout,
        });
        // The session starts anew, but only a sync shows that earlier trouble is over.
        common.session.renew(common.now, common.now);
        common.coordinator.skip_backoff();

        // Only a KIP-848 coordinator names no leader.
        let earlier = self.state.joined();
        let is_new_epoch = reply.leader.is_empty()
            && earlier.is_none_or(|it| it.generation != reply.generation || it.is_new_epoch);
        let joined = Joined { generation: reply.generation, is_new_epoch };
        if reply.leader == reply.member_id {
            let assigner = self.leader.start(common, members, reply.skip_assignment)?;
            self.state.lead(joined, common.after(common.rebalance_step_timeout()), assigner);
        } else {
            self.state.follow(joined);
        }
        self.leader.watch.start(common, &reply, self.state.synced().is_none());
        Ok(())
    }

    pub(in crate::member) fn handle_sync(
        &mut self,
        common: &mut Common<S>,
        request: SentRequest,
        assignment: &[u8],
    ) -> Result<(), Error> {
        // A late reply was either parked, or lay unread while this process was frozen and the group
        // passed its partitions on. Only a heartbeat can tell which.
        let is_late = common.now - request.sent_at > common.session.timeout() / 2;
        common.renew_session(if is_late { common.now } else { request.sent_at });
        if is_late {
            common.session.send_heartbeat_at_once();
        }
        self.state.finish_sync(is_late);
        self.is_needed_for_second_round = false;
        if common.settings.opaque {
            self.leader.peers.keep_opaque_assignment(assignment)?;
            common.owned.set_target(iter::once(PartitionRow::new(NO_ID, OPAQUE, 0)))?;
        } else {
            blobs::read_assignment(common, assignment)?;
            self.leader.watch.handle_assignment(common);
        }
        Ok(())
    }

    /// A heartbeat's reply shows that the coordinator still counts the member in.
    pub(in crate::member) fn confirm_session(&mut self, common: &mut Common<S>, sent_at: Duration) {
        common.renew_session(sent_at);
        if let State::Stable { is_session_in_doubt, .. } = &mut self.state {
            *is_session_in_doubt = false;
        }
    }

    pub(in crate::member) fn handle_description(
        &mut self,
        common: &mut Common<S>,
        members: &mut dyn Iterator<Item = (&[u8], &[u8])>,
    ) -> Result<(), Error> {
        Ok(self.leader.watch.handle_description(common, members)?)
    }

    /// Takes what metadata says of the topic at `index`. One that cannot be assigned has no partitions.
    pub(in crate::member) fn handle_partitions(
        &mut self,
        common: &mut Common<S>,
        index: usize,
        partitions: u32,
        replicas: Replicas<'_, '_>,
    ) {
        let phase = common.lifecycle.is_inside().then(|| self.state.phase());
        let state = (phase, self.state.assigner_mut());
        self.leader.handle_metadata(common, state, index, partitions, replicas);
    }
}

/// Joining again.
impl<S: Storage> ClassicProtocol<S> {
    /// The join tells the group that revoked partitions are free, so it waits for their release.
    pub(in crate::member) fn is_ready_to_rejoin(&self, common: &Common<S>) -> bool {
        common.rebalances.requested().is_some()
            && common.lifecycle.is_inside()
            && !common.owned.is_revoking()
    }

    /// Says yes once for each join that is due.
    pub(in crate::member) fn let_commit_go_first(&mut self, common: &Common<S>) -> bool {
        let is_ready = self.is_ready_to_rejoin(common);
        let State::Stable { has_let_commit_go_first, .. } = &mut self.state else { return false };
        is_ready && !mem::replace(has_let_commit_go_first, true)
    }

    /// If a join has been asked for, an eager member first gives up all that it has.
    fn begin_requested_rebalance(common: &mut Common<S>) {
        if let Some(reason) = common.rebalances.requested() {
            common.rebalances.begin(common.now, reason);
            if common.settings.is_eager() && !common.owned.is_revoking() {
                common.owned.revoke_all(reason, common.handover_deadline());
            }
        }
    }

    fn prepare_join(&mut self, common: &mut Common<S>) -> Result<(), Error> {
        self.leader.stop(common);
        self.request_bytes.clear();
        if !common.settings.opaque {
            blobs::write_subscriptions(common, self.state.synced(), &mut self.request_bytes)?;
        }
        self.is_needed_for_second_round |= common.owned.rows().iter().any(PartitionRow::is_held);
        self.state.rejoin();
        common.presence = Presence::Present;
        // A static member's first join only takes its place back and starts no rebalance, so the
        // application's request for one must outlive it.
        let takes_place_back = common.is_static() && !common.fields.has(Field::MemberId);
        if !(takes_place_back && matches!(common.rebalances.requested(), Some(Reason::Requested))) {
            common.rebalances.take_request();
        }
        Ok(())
    }
}

/// Leading, and groups of an opaque protocol type.
impl<S: Storage> ClassicProtocol<S> {
    pub(in crate::member) fn is_leader(&self) -> bool {
        self.leader.watch.role() == Role::Leader
    }

    /// The group's members, while this one is about to assign.
    pub(in crate::member) fn peers(&self) -> Option<PeerList<'_>> {
        matches!(self.state, State::Assigning { .. }).then(|| self.leader.peers.list())
    }

    /// Says once that the host must assign.
    pub(in crate::member) fn take_lead_event(&mut self) -> bool {
        let Some(Assigner::Host(assignment @ HostAssignment::Unrequested)) =
            self.state.assigner_mut()
        else {
            return false;
        };
        *assignment = HostAssignment::Requested;
        true
    }

    /// Gives nothing if no assignment is awaited.
    pub(in crate::member) fn take_host_assignments(
        &mut self,
        assignments: &mut dyn Iterator<Item = (&str, &[u8])>,
    ) -> Option<Result<(), Error>> {
        let Assigner::Host(state @ (HostAssignment::Unrequested | HostAssignment::Requested)) =
            self.state.assigner_mut()?
        else {
            return None;
        };
        let copied = self.leader.copy_assignments(assignments, &mut self.request_bytes);
        Some(copied.map(|()| *state = HostAssignment::Given))
    }

    pub(in crate::member) fn opaque_assignment(&self) -> &[u8] {
        self.leader.peers.opaque_assignment()
    }
}

impl<S: Storage> GroupProtocol<S> for ClassicProtocol<S> {
    fn phase(&self) -> Phase {
        self.state.phase()
    }

    fn generation(&self) -> Option<i32> {
        self.state.synced()
    }

    fn is_admitted(&self) -> bool {
        self.state.joined().is_some()
    }

    fn wants_metadata(&self, _: &Common<S>) -> bool {
        matches!(self.state, State::Assigning { .. } | State::Stable { .. })
            && self.leader.watch.awaits_metadata()
    }

    fn next_request(&self, common: &Common<S>) -> (Purpose, Duration) {
        let heartbeat_at = common.session.next_heartbeat();
        let purpose = match self.state {
            State::Joining { .. } => Purpose::Join,
            State::Assigning { assigner, .. }
                if assigner.is_ready() && !self.leader.watch.awaits_metadata() =>
            {
                Purpose::Sync
            }
            State::Syncing { .. } => Purpose::Sync,
            State::Stable { .. } if self.is_ready_to_rejoin(common) => Purpose::Join,
            // Heartbeats come first, so that a description which keeps failing cannot starve them.
            State::Stable { .. }
                if self.leader.watch.needs_description()
                    && common.lifecycle.is_inside()
                    && common.now < heartbeat_at =>
            {
                Purpose::Describe
            }
            State::Assigning { .. } | State::Stable { .. } => {
                return (Purpose::Heartbeat, heartbeat_at);
            }
        };
        (purpose, Duration::ZERO)
    }

    fn api(&self, purpose: Purpose) -> Api {
        match purpose {
            Purpose::Join => Api::JoinGroup,
            Purpose::Sync => Api::SyncGroup,
            Purpose::Heartbeat => Api::Heartbeat,
            Purpose::Describe => Api::DescribeGroups,
            Purpose::Leave | Purpose::FreeInstanceId => Api::LeaveGroup,
        }
    }

    fn prepare_request(&mut self, common: &mut Common<S>, purpose: Purpose) -> Result<(), Error> {
        match purpose {
            Purpose::Join => self.prepare_join(common)?,
            Purpose::Sync => {
                if let Some(Assigner::Assignor { .. }) = self.state.assigner_mut() {
                    self.leader.assign(common, &mut self.request_bytes)?;
                }
                self.state.start_sync();
            }
            _ => {}
        }
        Ok(())
    }

    fn write_request<'a>(&'a mut self, common: &'a Common<S>, purpose: Purpose) -> Request<'a> {
        let Common { settings, fields, .. } = common;
        let identity = common.identity(self.state.joined().map(|joined| joined.generation));
        let protocol_type = fields.get(Field::ProtocolType);
        match purpose {
            Purpose::Join => Request::Join {
                identity,
                session_timeout_ms: millis(settings.session_timeout),
                rebalance_timeout_ms: millis(settings.max_poll_interval),
                protocol_type,
                protocols: Offers(Chunks(match settings.opaque {
                    true => fields.raw(Field::Offers),
                    false => &self.request_bytes,
                })),
                reason: common.rebalances.latest_reason().unwrap_or(Reason::Subscribed),
            },
            Purpose::Sync => {
                let peers = match self.state {
                    State::Syncing { sends_assignments: true, .. } => self.leader.peers.list(),
                    _ => PeerList::default(),
                };
                let protocol_name = fields.get(Field::Elected);
                let assignments = peers.assignments(&self.request_bytes);
                Request::Sync { identity, protocol_type, protocol_name, assignments }
            }
            Purpose::Heartbeat => Request::Heartbeat { identity },
            Purpose::Describe => Request::Describe { group_id: identity.group_id },
            Purpose::Leave | Purpose::FreeInstanceId => {
                let reason = common.lifecycle.exit().map_or(Reason::Closing, |exit| exit.reason);
                Request::Leave { identity, reason }
            }
        }
    }

    fn handle_failure(&mut self, purpose: Purpose) {
        // The group may have moved on meanwhile, and a join finds out where it is.
        if purpose == Purpose::Sync {
            self.state.rejoin();
        }
    }

    fn handle_error(
        &mut self,
        common: &mut Common<S>,
        request: SentRequest,
        code: i16,
        message: &str,
    ) -> Result<(), Error> {
        match (request.purpose, code) {
            (Purpose::Describe, _) => self.leader.watch.do_without_description(common),
            (Purpose::Heartbeat, code::REBALANCE_IN_PROGRESS) => {
                self.confirm_session(common, request.sent_at);
                // Before the sync, brokers up to 2.6 say this of the rebalance that we are in.
                if let State::Stable { .. } = self.state {
                    common.rebalances.request(Reason::GroupRebalancing);
                }
            }
            (_, code::REBALANCE_IN_PROGRESS) => self.state.rejoin_after_rebalance_error(),
            // The settings were accepted with the join, so no refusal of them is final here.
            (Purpose::Heartbeat, _) if code != code::FENCED_INSTANCE_ID && !is_eviction(code) => {
                common.note_refusal(Api::Heartbeat, code, "");
                common.back_off();
            }
            _ => self.handle_refusal(common, request, code, message)?,
        }
        Ok(())
    }

    fn handle_commit_error(&mut self, common: &mut Common<S>, code: i16) -> Result<(), Error> {
        match code {
            code::ILLEGAL_GENERATION | code::UNKNOWN_MEMBER_ID => {
                self.handle_eviction(common, code)
            }
            code::REBALANCE_IN_PROGRESS => common.rebalances.request(Reason::GroupRebalancing),
            code::FENCED_INSTANCE_ID => return Err(common.lose_instance_id(ErrorKind::Fenced)),
            _ => {}
        }
        Ok(())
    }

    fn handle_topic(
        &mut self,
        common: &mut Common<S>,
        name: &str,
        id: [u8; 16],
        partitions: u32,
        replicas: Replicas<'_, '_>,
    ) -> Result<(), Error> {
        let Some(index) = common.topics.names().find(name) else { return Ok(()) };
        let is_made_again = common.topics[index].note_metadata(id, partitions);
        // A KIP-848 coordinator assigns by topic id, and tells a classic member only names. So what
        // this member holds of the old topic is no claim to the new.
        if is_made_again
            && self.leader.watch.role() == Role::NoLeader
            && common.owned.rows().iter().any(|row| row.topic as usize == index && row.is_held())
        {
            self.evict(common, Reason::TopicsChanged);
        }
        self.handle_partitions(common, index, partitions, replicas);
        Ok(())
    }

    fn handle_subscription_change(&mut self, common: &mut Common<S>) {
        // A cooperative member gives up the topics that it has dropped before it joins.
        if !common.settings.opaque {
            common.owned.narrow_target(|topic| common.topics[topic as usize].is_subscribed());
        }
    }

    fn reconcile(&mut self, common: &mut Common<S>) -> Result<(), Error> {
        let State::Stable { joined, is_session_in_doubt, .. } = &mut self.state else {
            return Ok(());
        };
        Self::begin_requested_rebalance(common);
        if common.owned.target_may_lack_some() {
            let is_too_late = mem::take(&mut joined.is_new_epoch);
            if common.revoke_unwanted() {
                if is_too_late {
                    common.owned.lose_revoking(Reason::Evicted { code: code::UNKNOWN_MEMBER_ID });
                }
                self.is_needed_for_second_round = true;
                common.rebalances.request(Reason::PartitionsReleased);
            }
        }
        if common.owned.can_grant() && !*is_session_in_doubt {
            common.grant()?;
            Self::begin_requested_rebalance(common);
        }
        Ok(())
    }

    fn static_leave(&self, mode: CloseMode) -> LeaveKind {
        // A restarted static member gets its stored assignment back with no rebalance, and what it
        // was to pass on would stay unread.
        match mode {
            CloseMode::Default if self.is_needed_for_second_round => LeaveKind::ForGood,
            _ => LeaveKind::Silent,
        }
    }

    fn forget_generation(&mut self, common: &mut Common<S>) {
        self.leader.stop(common);
        self.state = State::NEW;
    }

    fn deadline(&self) -> Option<Duration> {
        match self.state {
            State::Assigning { deadline, .. } => Some(deadline),
            _ => self.leader.deadline(),
        }
    }

    fn handle_timeout(&mut self, common: &mut Common<S>) {
        // The coordinator has stopped waiting for our sync by now.
        if matches!(self.state, State::Assigning { deadline, .. } if deadline <= common.now) {
            self.state.rejoin();
            common.coordinator.ignore_reply();
        }
        self.leader.handle_timeout(common);
    }

    fn handle_exit(&mut self, common: &mut Common<S>) {
        if common.owned.rows().iter().any(PartitionRow::is_announced) && self.state.cancel_join() {
            // Nothing more will be delivered, so the commits themselves can tell whether the session
            // is still alive.
            common.coordinator.ignore_reply();
            common.session.assume_alive(common.now);
        }
    }

    fn forget_member_id(&mut self, common: &mut Common<S>) {
        common.fields.clear(Field::MemberId);
    }
}

fn bad_join_reply(detail: impl fmt::Display) -> Error {
    Error::new(ErrorKind::BadReply { api: Api::JoinGroup }, detail)
}
