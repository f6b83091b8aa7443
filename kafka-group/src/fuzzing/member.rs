//! One scripted member: the request that its state calls for, and what it makes of the reply.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};

use super::action::{CommitRequest, Message};
use super::script::Script;
use crate::assignor::{Assignment, Subscription, SubscriptionWriter, to_vec};
use crate::code;
use crate::coordinator::{
    ConsumerHeartbeatReply, ConsumerHeartbeatRequest, GroupType, HeartbeatRequest, Identity,
    JoinRequest, LeaveRequest, Partition, Protocol, Reply, Request, SyncRequest,
};

pub(super) const GROUPS: [&str; 3] = ["a", "b", "c"];

#[derive(Debug)]
pub(super) struct Topic {
    pub name: String,
    pub id: [u8; 16],
    pub partitions: i32,
}

#[derive(Clone, Debug)]
pub(super) struct Member {
    pub group: &'static str,
    pub protocol: GroupType,
    pub identity: Identity,
    pub generation: i32,
    pub state: State,
    pub assigned: Vec<Partition>,
    /// It has been given partitions since its last commit.
    has_work: bool,
    /// The protocol that its last join elected.
    elected: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It has not started, or has left. It keeps its id, to misuse it.
    Away,
    Joining,
    /// With the members and their subscriptions, if it leads.
    Syncing(Vec<(Identity, Vec<u8>)>),
    /// Under KIP-848, it must report its new assignment.
    Acknowledging,
    Active,
}

/// What a member draws on to make a request.
pub(super) struct Turn<'a, 'b> {
    pub script: &'a mut Script<'b>,
    pub topics: &'a [Topic],
    /// Differs for each request.
    pub serial: u64,
    /// One field is to be wrong.
    pub spoils: bool,
}

impl Member {
    pub fn new(group: &'static str, protocol: GroupType, instance_id: Option<&str>) -> Self {
        Self {
            group,
            protocol,
            identity: Identity::new("", instance_id),
            generation: -1,
            state: State::Away,
            assigned: Vec::new(),
            has_work: false,
            elected: None,
        }
    }

    /// The protocol that it does not speak, unless the coordinator serves `only` one.
    pub fn other_protocol(&self, only: Option<GroupType>) -> GroupType {
        only.unwrap_or(match self.protocol {
            GroupType::Classic => GroupType::Consumer,
            GroupType::Consumer | GroupType::Share => GroupType::Classic,
        })
    }

    /// Its process starts anew.
    pub fn start(&mut self) {
        *self = Self::new(self.group, self.protocol, self.identity.instance_id.as_deref());
        self.state = State::Joining;
    }

    pub fn request(&mut self, turn: &mut Turn<'_, '_>) -> Message {
        let (choice, has_work) =
            (turn.script.below(32), self.has_work && self.state == State::Active);
        Message::Request(match (choice, self.protocol) {
            (31, _) => self.leave(turn),
            (28.., _) => return self.commit(turn),
            _ if has_work => return self.commit(turn),
            (_, GroupType::Consumer) => self.consumer_heartbeat(turn, choice >= 26),
            _ => match &self.state {
                State::Joining => self.join(turn),
                State::Syncing(members) => self.sync(turn, members),
                _ if choice >= 27 => self.join(turn),
                _ => Request::Heartbeat(HeartbeatRequest::new(
                    self.group,
                    self.identity.clone(),
                    self.generation,
                )),
            },
        })
    }

    pub fn commit(&mut self, turn: &mut Turn<'_, '_>) -> Message {
        self.has_work = false;
        let choice = turn.script.below(256);
        let own = self.assigned.get(choice % self.assigned.len().max(1)).filter(|_| !turn.spoils);
        let own = own.and_then(|own| Some((turn.topics.iter().find(|it| it.id == own.0)?, own.1)));
        let any = turn.topics.first().map(|it| (it, choice as i32 % it.partitions.max(1)));
        let mut commit = CommitRequest {
            group: self.group.into(),
            member: self.identity.clone(),
            generation: self.generation,
            offset: turn.serial.cast_signed(),
            ..CommitRequest::default()
        };
        if let Some((topic, partition)) = own.or(any) {
            (commit.topic, commit.topic_id, commit.partition) =
                (topic.name.clone(), topic.id, partition);
        }
        Message::Commit(commit)
    }

    fn leave(&self, turn: &mut Turn<'_, '_>) -> Request {
        let mut identity = self.identity.clone();
        let is_usual = !turn.script.one_in(4);
        if self.protocol == GroupType::Consumer && (is_usual || identity.instance_id.is_some()) {
            let epoch = if is_usual && identity.instance_id.is_some() { -2 } else { -1 };
            let request = ConsumerHeartbeatRequest::new(self.group, identity, epoch);
            return Request::ConsumerHeartbeat(request);
        }
        // An administrator removes a static member by its instance id alone.
        if !is_usual && identity.instance_id.is_some() {
            identity.member_id.clear();
        }
        Request::Leave(LeaveRequest::new(self.group, vec![identity]))
    }

    fn join(&self, turn: &mut Turn<'_, '_>) -> Request {
        // A cooperative member keeps its partitions while it joins.
        let kept = if turn.script.one_in(2) { &self.assigned[..] } else { &[] };
        let name = |id| Some(turn.topics.iter().find(|topic| topic.id == id)?.name.as_str());
        let owned = || kept.iter().filter_map(|&(id, index)| Some((name(id)?, index)));
        let topics = subscription(turn.script, turn.topics);
        let names = || topics.iter().map(|topic| topic.name.as_str());
        let metadata = to_vec(|out| SubscriptionWriter::new().write(names(), owned(), out))
            .unwrap_or_default();
        let (usual, other) = ("range", "roundrobin");
        let offers = [&[usual][..], &[usual], &[usual, other], &[other, usual]];
        let offer = turn.script.pick(&offers).iter().map(|name| Protocol::new(name, &metadata));

        let mut request = JoinRequest::new(self.group, self.identity.clone(), offer.collect());
        request.session_timeout_ms = turn.script.pick(&[45_000, 45_000, 10_000]);
        request.rebalance_timeout_ms = turn.script.pick(&[30_000, 30_000, -1, 2000]);
        (request.can_retry_with_id, request.can_skip_assignment) =
            turn.script.pick(&[(true, true), (true, false), (false, false)]);
        match turn.spoils.then(|| turn.script.below(6)) {
            None => {}
            Some(0) => request.protocols = vec![Protocol::new(other, &metadata)],
            Some(1) => request.protocols.iter_mut().for_each(|it| it.metadata.truncate(3)),
            Some(2) => request.protocols.clear(),
            Some(3) => request.protocol_type = "connect".into(),
            Some(4) => request.session_timeout_ms = 0,
            Some(_) => request.rebalance_timeout_ms = 0,
        }
        Request::Join(request)
    }

    fn sync(&self, turn: &mut Turn<'_, '_>, members: &[(Identity, Vec<u8>)]) -> Request {
        let flaw = turn.spoils.then(|| turn.script.below(4));
        let mut shares = vec![Vec::new(); members.len()];
        for topic in turn.topics {
            let subscribes = |&member: &usize| {
                let subscription = Subscription::parse(&members[member].1);
                subscription.is_ok_and(|it| it.topics().any(|name| name == topic.name))
            };
            let subscribers: Vec<_> = (0..members.len()).filter(subscribes).collect();
            for (index, &member) in (0..topic.partitions).zip(subscribers.iter().cycle()) {
                shares[member].push((topic.name.as_str(), if flaw == Some(0) { 0 } else { index }));
            }
        }
        let mut request = SyncRequest::new(self.group, self.identity.clone(), self.generation);
        (request.protocol_type, request.protocol) = (Some("consumer".into()), self.elected.clone());
        for ((member, _), share) in members.iter().zip(shares) {
            let blob = to_vec(|out| Assignment::write(0, share.iter().copied(), None, out));
            request.assignments.push((member.member_id.clone(), blob.unwrap_or_default()));
        }
        match flaw {
            Some(1) => _ = request.assignments.pop(),
            Some(2) => request.assignments.iter_mut().for_each(|it| it.1.truncate(3)),
            Some(3) => request.protocol = Some("unheard-of".into()),
            _ => {}
        }
        Request::Sync(request)
    }

    fn consumer_heartbeat(&self, turn: &mut Turn<'_, '_>, resubscribes: bool) -> Request {
        let joins = self.state == State::Joining;
        let epoch = if joins { 0 } else { self.generation };
        let mut request = ConsumerHeartbeatRequest::new(self.group, self.identity.clone(), epoch);
        if request.member.member_id.is_empty() {
            request.can_receive_id = turn.script.one_in(8);
            if !request.can_receive_id {
                request.member.member_id = format!("m{}", turn.serial);
            }
        }
        if joins || resubscribes {
            request.rebalance_timeout_ms = Some(turn.script.pick(&[30_000, 30_000, 2000]));
            let topics = subscription(turn.script, turn.topics);
            request.topics = Some(topics.iter().map(|topic| topic.name.clone()).collect());
            let last = turn.topics.last().map(|topic| topic.name.as_str());
            let patterns = [None, None, None, None, None, Some(""), Some(".*"), last];
            request.regex = turn.script.pick(&patterns).map(String::from);
            let assignors = [None, None, Some("range"), Some("uniform")];
            request.assignor = turn.script.pick(&assignors).map(String::from);
        }
        if joins {
            request.owned = Some(Vec::new());
        } else if self.state == State::Acknowledging || turn.script.one_in(2) {
            request.owned = Some(self.assigned.clone());
        }
        match turn.spoils.then(|| turn.script.below(6)) {
            None => {}
            Some(0) => request.owned = None,
            Some(1) => request.owned = Some(turn.topics.iter().map(|it| (it.id, 0)).collect()),
            Some(2) => request.regex = Some("(".into()),
            Some(3) => request.assignor = Some("unheard-of".into()),
            Some(4) => request.rack = Some(turn.script.pick(&["", "rack"]).into()),
            Some(_) => request.epoch = turn.script.pick(&[-2, -3]),
        }
        Request::ConsumerHeartbeat(request)
    }

    pub fn handle_reply(&mut self, reply: &Reply, topics: &[Topic]) {
        match reply {
            Reply::Join(reply) if matches!(reply.error, code::NONE | code::MEMBER_ID_REQUIRED) => {
                self.identity.member_id.clone_from(&reply.member_id);
                (self.generation, self.elected) = (reply.generation, reply.protocol.clone());
                self.state = match reply.error {
                    code::NONE => State::Syncing(reply.members.clone()),
                    _ => State::Joining,
                };
            }
            Reply::Sync(reply) if reply.error == code::NONE => {
                let id = |name: &str| Some(topics.iter().find(|topic| topic.name == name)?.id);
                let assignment = Assignment::parse(&reply.assignment);
                let named = assignment.iter().flat_map(Assignment::partitions);
                self.assigned =
                    named.filter_map(|(name, index)| Some((id(name)?, index))).collect();
                (self.state, self.has_work) = (State::Active, !self.assigned.is_empty());
            }
            Reply::ConsumerHeartbeat(reply) if reply.error == code::NONE => self.reconcile(reply),
            Reply::Join(reply) => self.handle_error(reply.error),
            Reply::Sync(reply) => self.handle_error(reply.error),
            Reply::Heartbeat(reply) => self.handle_error(reply.error),
            Reply::ConsumerHeartbeat(reply) => self.handle_error(reply.error),
            _ => self.state = State::Away,
        }
    }

    fn reconcile(&mut self, reply: &ConsumerHeartbeatReply) {
        if reply.epoch < 0 {
            self.state = State::Away;
            return;
        }
        if let Some(id) = &reply.member_id {
            self.identity.member_id.clone_from(id);
        }
        (self.generation, self.state) = (reply.epoch, State::Active);
        if let Some(assignment) = reply.assignment.as_ref().filter(|it| **it != self.assigned) {
            self.assigned.clone_from(assignment);
            (self.state, self.has_work) = (State::Acknowledging, !assignment.is_empty());
        }
    }

    fn handle_error(&mut self, error: i16) {
        match error {
            code::NONE | code::COORDINATOR_LOAD_IN_PROGRESS..=code::NOT_COORDINATOR => {}
            code::UNKNOWN_MEMBER_ID => self.start(),
            code::FENCED_INSTANCE_ID
            | code::UNRELEASED_INSTANCE_ID
            | code::GROUP_MAX_SIZE_REACHED => {
                self.state = State::Away;
            }
            _ => self.state = State::Joining,
        }
    }
}

/// Those that take themselves to be in a group, with their indexes.
pub(super) fn present<'a>(
    members: &'a [Member],
    group: &str,
) -> impl Iterator<Item = (usize, &'a Member)> {
    members.iter().enumerate().filter(move |(_, it)| it.state != State::Away && it.group == group)
}

/// Mostly the first topic, so that members compete for its partitions.
fn subscription<'a>(script: &mut Script<'_>, topics: &'a [Topic]) -> &'a [Topic] {
    let (first, rest) = topics.split_at(topics.len().min(1));
    script.pick(&[first, first, first, first, topics, topics, rest, &[]])
}
