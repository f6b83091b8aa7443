//! The coordinator itself: routes each input to its group and collects what comes of it.

use alloc::boxed::Box;
use alloc::collections::BTreeSet;
use alloc::vec;
use alloc::vec::Vec;
use core::mem;
use core::time::Duration;

use super::admin::{self, describe_each};
use super::group::Group;
use super::outbox::{Outbox, Ticket};
use super::reply::Refusal;
use super::shards::Shards;
use super::step::{Shared, Step};
use super::table::{HashKey, millis};
use super::topics::{Topic, Topics};
use super::validation::{require_id, validate_heartbeat, validate_join};
use super::{
    ClassicDescription, Config, ConfigError, ConsumerDescription, ConsumerHeartbeatReply,
    ConsumerHeartbeatRequest, DeleteReply, GroupsRequest, HeartbeatReply, HeartbeatRequest,
    JoinReply, JoinRequest, LeaveReply, LeaveRequest, ListReply, ListRequest, Matcher, Reply,
    Request, SyncReply, SyncRequest,
};
use crate::assignor::{self, Assignor};
use crate::code;

/// The coordinator of all groups on the log partitions that it has loaded.
///
/// The [module's documentation](super) has the calling contract.
#[derive(Debug)]
pub struct Coordinator {
    pub(super) shared: Shared,
    pub(super) shards: Shards,
    pub(super) outbox: Outbox,
}

impl Coordinator {
    /// A coordinator with no partition loaded.
    ///
    /// Member ids and hash keys come from `seed`. Take it from a source of randomness, anew at
    /// every start: the same seed gives the same ids again.
    pub fn new(config: Config, seed: u64) -> Result<Self, ConfigError> {
        config.validate()?;
        Ok(Self {
            shared: Shared {
                config,
                hash_key: HashKey(seed),
                topics: Topics::default(),
                assignors: vec![&assignor::server::Uniform, &assignor::Range],
                clock: None,
                group_count: 0,
                bytes: 0,
                ids_issued: 0,
            },
            shards: Shards::new(config.partitions),
            outbox: Outbox::default(),
        })
    }

    /// Lets KIP-848 members subscribe by pattern. Without a matcher, every pattern is refused
    /// with `INVALID_REGULAR_EXPRESSION`.
    pub fn set_matcher(&mut self, matcher: Box<dyn Matcher>) {
        self.shared.topics.set_matcher(matcher);
    }

    /// Offers KIP-848 members another server assignor, beside `uniform` and `range`. It replaces
    /// one of the same name.
    pub fn add_assignor(&mut self, assignor: &'static dyn Assignor) {
        let assignors = &mut self.shared.assignors;
        match assignors.iter_mut().find(|known| known.name() == assignor.name()) {
            Some(known) => *known = assignor,
            None => assignors.push(assignor),
        }
    }

    /// Offers an assignor, and makes it the one for groups whose members name none. Until this
    /// is called, that is `uniform`.
    pub fn set_default_assignor(&mut self, assignor: &'static dyn Assignor) {
        self.shared.assignors.retain(|known| known.name() != assignor.name());
        self.shared.assignors.insert(0, assignor);
    }

    /// Says that `now` is `unix_ms` on the wall clock. Records carry that time, and the
    /// [retention](Self::retention) of an empty group's offsets counts from it.
    pub fn set_wall_clock(&mut self, now: Duration, unix_ms: i64) {
        self.shared.clock = Some((now, unix_ms));
    }

    /// Says that a topic exists, has grown or was made again. KIP-848 groups that subscribe to
    /// it are assigned anew at their next heartbeat. The log names topics by id, so each needs one
    /// of its own, not zeros, and must keep it across restarts.
    pub fn set_topic(&mut self, name: &str, id: [u8; 16], partitions: i32) {
        self.shared.topics.set(name, Topic { id, partitions: partitions.max(0).unsigned_abs() });
    }

    /// Says that a topic is gone.
    pub fn delete_topic(&mut self, name: &str) {
        self.shared.topics.delete(name);
    }

    /// The partition of the log that stores a group, as Kafka computes it.
    pub fn partition_of(&self, group: &str) -> i32 {
        self.shards.partition_of(group)
    }

    #[cfg(feature = "offsets")]
    pub(crate) fn partition_count(&self) -> u32 {
        self.shared.config.partitions.unsigned_abs()
    }

    /// Takes a request. Its reply comes from [`poll_reply`](Self::poll_reply) with the same
    /// `token`, which means nothing to the coordinator.
    pub fn handle_request(&mut self, now: Duration, token: u64, request: Request) {
        let ticket = self.outbox.open(token);
        let immediate = match request {
            Request::Join(request) => {
                let member_id = request.member.member_id.clone();
                let error = self.join(now, ticket, request).err();
                error.map(|error| Reply::Join(JoinReply::refusal(error, member_id)))
            }
            Request::Sync(request) => {
                self.sync(now, ticket, request).err().map(SyncReply::refusal).map(Reply::Sync)
            }
            Request::Heartbeat(request) => {
                let error = self.heartbeat(now, ticket, &request).err();
                error.map(|error| Reply::Heartbeat(HeartbeatReply { error }))
            }
            Request::Leave(request) => {
                self.leave(now, ticket, request).err().map(LeaveReply::refusal).map(Reply::Leave)
            }
            Request::ConsumerHeartbeat(request) => {
                let refusal = self.consumer_heartbeat(now, ticket, request).err();
                refusal.map(ConsumerHeartbeatReply::refusal).map(Reply::ConsumerHeartbeat)
            }
            Request::Describe(request) => {
                let describe =
                    |group: &str| self.check_outbox().and_then(|()| self.describe(group));
                Some(Reply::Describe(describe_each(request, describe)))
            }
            Request::ConsumerDescribe(request) => {
                Some(Reply::ConsumerDescribe(describe_each(request, |group| {
                    self.check_outbox().and_then(|()| self.describe_consumer(group))
                })))
            }
            #[cfg(feature = "share")]
            Request::ShareHeartbeat(request) => {
                let refusal = self.share_heartbeat(now, ticket, request).err();
                refusal.map(ConsumerHeartbeatReply::refusal).map(Reply::ShareHeartbeat)
            }
            #[cfg(feature = "share")]
            Request::ShareDescribe(request) => {
                Some(Reply::ShareDescribe(describe_each(request, |group| {
                    self.check_outbox().and_then(|()| self.describe_share(group))
                })))
            }
            Request::List(request) => Some(Reply::List(self.list(&request))),
            Request::Delete(request) => {
                self.delete(now, ticket, request);
                None
            }
        };
        if let Some(reply) = immediate {
            self.outbox.push(ticket, reply);
        }
    }

    /// Drops the replies to all unanswered requests with this token, as when their connection
    /// has closed. As in Kafka, the members stay until their sessions end.
    pub fn cancel(&mut self, token: u64) {
        self.outbox.cancel(token);
    }

    /// The next reply to send, with its request's token.
    pub fn poll_reply(&mut self) -> Option<(u64, Reply)> {
        self.outbox.pop()
    }

    /// When to call [`handle_timeout`](Self::handle_timeout). Any input may change it.
    pub fn poll_timeout(&self) -> Option<Duration> {
        self.shards.next_deadline()
    }

    /// Ends the sessions and rebalances whose time is up. It may be called at any time.
    pub fn handle_timeout(&mut self, now: Duration) {
        for group in self.shards.due(now) {
            // Only groups of loaded partitions have timers.
            _ = self.run(now, &group, Group::handle_timeout);
        }
    }

    /// A classic group as it stands, which may not be durable yet. A KIP-848 group gives
    /// `GROUP_ID_NOT_FOUND`, as a missing one does.
    pub fn describe(&self, group: &str) -> Result<ClassicDescription, i16> {
        admin::describe(self.shards.group(group)?)
    }

    /// A KIP-848 group as it stands, which may not be durable yet. A classic group gives
    /// `GROUP_ID_NOT_FOUND`, as a missing one does.
    pub fn describe_consumer(&self, group: &str) -> Result<ConsumerDescription, i16> {
        require_id(group)?;
        admin::describe_consumer(self.shards.group(group)?, &self.shared)
    }

    /// The memory that all groups count for, towards [`Config::with_max_bytes`]. It includes room
    /// for the assignments and records that their members are sure to get.
    pub fn held_bytes(&self) -> usize {
        self.shared.bytes.try_into().unwrap_or(usize::MAX)
    }

    /// The memory of the writes that are not durable, of what would undo them, and of the replies
    /// that the host has not taken. It counts towards [`Config::with_max_pending_bytes`].
    pub fn pending_bytes(&self) -> usize {
        self.shards.pending_bytes() + self.outbox.bytes()
    }

    /// For the fuzz targets: panics unless the running counts of bytes equal a count from scratch.
    #[cfg(feature = "arbitrary")]
    #[doc(hidden)]
    pub fn check_counts(&self) {
        self.shards.check_counts(&self.shared);
    }

    /// A description is as large as its group, so none is made while the host takes no replies.
    fn check_outbox(&self) -> Result<(), i16> {
        let has_room = self.outbox.bytes() < self.shared.config.max_pending_bytes;
        if has_room { Ok(()) } else { Err(code::COORDINATOR_NOT_AVAILABLE) }
    }

    fn list(&self, request: &ListRequest) -> ListReply {
        if let Err(error) = self.check_outbox() {
            return ListReply { error, groups: Vec::new() };
        }
        if self.shards.is_any_loading() {
            return ListReply { error: code::COORDINATOR_LOAD_IN_PROGRESS, groups: Vec::new() };
        }
        admin::list(self.shards.groups(), request)
    }

    fn join(&mut self, now: Duration, ticket: Ticket, mut request: JoinRequest) -> Result<(), i16> {
        let group = mem::take(&mut request.group);
        require_id(&group)?;
        let config = &self.shared.config;
        let allowed = millis(config.min_session_timeout)..=millis(config.max_session_timeout);
        if !allowed.contains(&request.session_timeout_ms) {
            return Err(code::INVALID_SESSION_TIMEOUT);
        }
        if request.rebalance_timeout_ms < 0 {
            request.rebalance_timeout_ms = request.session_timeout_ms;
        }
        validate_join(&request)?;
        // A name that is listed twice must not count as two members' support.
        let mut seen = BTreeSet::new();
        request.protocols.retain(|protocol| seen.insert(protocol.name.clone()));
        self.run(now, &group, |group, step| {
            let member_id = request.member.member_id.clone();
            if let Err(error) = group.join(step, ticket, request) {
                step.reply(ticket, Reply::Join(JoinReply::refusal(error, member_id)));
            }
        })
    }

    fn sync(&mut self, now: Duration, ticket: Ticket, mut request: SyncRequest) -> Result<(), i16> {
        let named = request.protocol_type.is_some() && request.protocol.is_some();
        if request.must_name_protocol && !named {
            return Err(code::INCONSISTENT_GROUP_PROTOCOL);
        }
        let group = mem::take(&mut request.group);
        require_id(&group)?;
        let outcome = self.run(now, &group, |group, step| {
            if let Err(error) = group.sync(step, ticket, request) {
                step.reply(ticket, Reply::Sync(SyncReply::refusal(error)));
            }
        });
        // A rebalance that was under way did not survive the move, so the member must join again.
        outcome.map_err(|error| while_loading(error, code::REBALANCE_IN_PROGRESS))
    }

    fn heartbeat(
        &mut self,
        now: Duration,
        ticket: Ticket,
        request: &HeartbeatRequest,
    ) -> Result<(), i16> {
        require_id(&request.group)?;
        let outcome = self.run(now, &request.group, |group, step| {
            let error = group.heartbeat(step, request).err().unwrap_or(0);
            step.reply(ticket, Reply::Heartbeat(HeartbeatReply { error }));
        });
        // Sessions start afresh after a load, so the member is right to carry on.
        outcome.map_err(|error| while_loading(error, 0))
    }

    fn leave(&mut self, now: Duration, ticket: Ticket, request: LeaveRequest) -> Result<(), i16> {
        require_id(&request.group)?;
        self.run(now, &request.group, |group, step| {
            let errors = group.leave(step, &request.members);
            let members = request.members.into_iter().zip(errors).collect();
            step.reply(ticket, Reply::Leave(LeaveReply { error: 0, members }));
        })
    }

    fn consumer_heartbeat(
        &mut self,
        now: Duration,
        ticket: Ticket,
        mut request: ConsumerHeartbeatRequest,
    ) -> Result<(), Refusal> {
        validate_heartbeat(&request, &self.shared)?;
        let group = mem::take(&mut request.group);
        Ok(self.run(now, &group, |group, step| {
            let reply = group.consumer_heartbeat(step, request);
            let reply = reply.unwrap_or_else(ConsumerHeartbeatReply::refusal);
            step.reply(ticket, Reply::ConsumerHeartbeat(reply));
        })?)
    }

    fn delete(&mut self, now: Duration, ticket: Ticket, request: GroupsRequest) {
        let groups = BTreeSet::from_iter(request.groups);
        self.outbox.expect_deletions(ticket, groups.len());
        for id in groups {
            let reply = |error| Reply::Delete(DeleteReply { groups: vec![(id.clone(), error)] });
            let outcome = self.run(now, &id, |group, step| {
                let error = group.delete(step).err().unwrap_or(0);
                step.reply(ticket, reply(error));
            });
            if let Err(error) = outcome {
                self.outbox.push(ticket, reply(error));
            }
        }
    }

    /// Lets `action` change a group: see [`Shards::run`].
    pub(super) fn run<T>(
        &mut self,
        now: Duration,
        id: &str,
        action: impl FnOnce(&mut Group, &mut Step<'_>) -> T,
    ) -> Result<T, i16> {
        self.shards.run(now, id, &mut self.shared, &mut self.outbox, action)
    }
}

fn while_loading(error: i16, instead: i16) -> i16 {
    if error == code::COORDINATOR_LOAD_IN_PROGRESS { instead } else { error }
}
