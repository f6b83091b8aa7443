//! A group that speaks the classic protocol.
//!
//! Only completed rebalances are stored. All that happens between two of them is lost in a
//! restart, after which the members notice and begin again.

mod downgrade;
mod join;
mod room;
mod session;
mod sizes;
mod stored;
mod sync;

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

pub(super) use join::new_id_len;
use sizes::Sizes;
use stored::Stored;

use super::names::Names;
use super::outbox::Ticket;
use super::step::Step;
use super::table::{Counts, Deadlines, HashKey, Map, after, remove};
use super::{
    CONSUMER, ClassicMember, ClassicState, Client, GroupState, Identity, JoinReply, Protocol,
    Reply, SyncReply,
};
use crate::assignor::Subscription;
use crate::code;

#[derive(Debug)]
pub(super) struct ClassicGroup {
    phase: Phase,
    pub changed_at: Option<i64>,
    pub generation: i32,
    pub protocol_type: String,
    pub protocol: Option<String>,
    pub leader: Option<String>,
    pub members: Map<String, Member>,
    /// The member id of each instance id.
    instances: Map<String, String>,
    support: Counts,
    /// The [votes](Self::votes) of a stable group, once a static member has returned to it.
    votes: Option<Counts>,
    sizes: Sizes,
    /// The topics of this generation's members, if they are consumers that we can understand.
    pub topics: Option<Names>,
    /// Ids that were handed out and have not been used to join yet.
    pending: Deadlines,
    sessions: Deadlines,
    joining: BTreeMap<String, Ticket>,
    syncing: BTreeMap<String, Ticket>,
    /// Members that have not asked for this generation's assignment, and until when they may.
    unsynced: BTreeSet<String>,
    sync_deadline: Duration,
    pub stored: Stored,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Phase {
    Empty,
    /// The first join phase after `Empty`. It runs its time even if all have joined, and is
    /// extended, out of `remaining`, if a new member arrived.
    InitialDelay {
        until: Duration,
        remaining: Duration,
        member_added: bool,
    },
    Preparing {
        until: Duration,
    },
    Completing,
    Stable,
}

#[derive(Debug)]
pub(super) struct Member {
    pub instance_id: Option<String>,
    pub client: Client,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    pub protocols: Vec<Protocol>,
    pub assignment: Vec<u8>,
    /// It has not completed a join yet.
    pub is_new: bool,
    /// It comes from the group's record, and has not joined since.
    pub is_loaded: bool,
}

impl Member {
    pub fn protocol(&self, name: Option<&str>) -> Option<&Protocol> {
        self.protocols.iter().find(|protocol| Some(protocol.name.as_str()) == name)
    }

    fn metadata(&self, protocol: Option<&str>) -> &[u8] {
        self.protocol(protocol).map_or(&[], |protocol| &protocol.metadata)
    }

    fn protocol_names(&self) -> impl Iterator<Item = &String> {
        self.protocols.iter().map(|protocol| &protocol.name)
    }
}

impl ClassicGroup {
    pub fn from_stored(hash_key: HashKey, stored: ClassicState) -> Self {
        let mut group = Self {
            phase: if stored.members.is_empty() { Phase::Empty } else { Phase::Stable },
            changed_at: stored.changed_at,
            generation: stored.generation,
            protocol_type: stored.protocol_type.clone(),
            protocol: stored.protocol.clone(),
            leader: stored.leader.clone(),
            members: hash_key.map(),
            instances: hash_key.map(),
            support: Counts::default(),
            votes: None,
            sizes: Sizes::default(),
            topics: None,
            pending: Deadlines::new(hash_key),
            sessions: Deadlines::new(hash_key),
            joining: BTreeMap::new(),
            syncing: BTreeMap::new(),
            unsynced: BTreeSet::new(),
            sync_deadline: Duration::ZERO,
            stored: Stored::default(),
        };
        let protocol = stored.protocol.as_deref().unwrap_or_default();
        for member in &stored.members {
            group.insert(
                member.identity.member_id.clone(),
                Member {
                    instance_id: member.identity.instance_id.clone(),
                    client: member.client.clone(),
                    session_timeout_ms: member.session_timeout_ms,
                    rebalance_timeout_ms: member.rebalance_timeout_ms,
                    protocols: vec![Protocol::new(protocol, &member.metadata)],
                    assignment: member.assignment.clone(),
                    is_new: false,
                    is_loaded: true,
                },
            );
        }
        group.topics = group.read_topics();
        group.stored = Stored::new(stored);
        group
    }

    pub fn state(&self) -> GroupState {
        match self.phase {
            Phase::Empty => GroupState::Empty,
            Phase::InitialDelay { .. } | Phase::Preparing { .. } => GroupState::PreparingRebalance,
            Phase::Completing => GroupState::CompletingRebalance,
            Phase::Stable => GroupState::Stable,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.phase == Phase::Empty
    }

    pub fn has_instance(&self, instance_id: &str) -> bool {
        self.instances.contains_key(instance_id)
    }

    /// Checks that a request comes from a member of this generation.
    pub fn validate_member(&self, identity: &Identity, generation: i32) -> Result<(), i16> {
        self.identify(&identity.member_id, identity.instance_id.as_deref())?;
        if generation == self.generation { Ok(()) } else { Err(code::ILLEGAL_GENERATION) }
    }

    pub fn identify(&self, member_id: &str, instance_id: Option<&str>) -> Result<(), i16> {
        if let Some(instance_id) = instance_id
            && self.instances.get(instance_id).ok_or(code::UNKNOWN_MEMBER_ID)? != member_id
        {
            return Err(code::FENCED_INSTANCE_ID);
        }
        if self.members.contains_key(member_id) { Ok(()) } else { Err(code::UNKNOWN_MEMBER_ID) }
    }

    /// Starts a member's session anew.
    pub fn renew_session(&mut self, step: &Step<'_>, id: &str) {
        if let Some(member) = self.members.get(id) {
            self.sessions.set(id, after(step.now, member.session_timeout_ms));
        }
    }

    pub fn refuse_parked(&mut self, step: &mut Step<'_>, error: i16) {
        for (id, ticket) in core::mem::take(&mut self.joining) {
            step.reply(ticket, Reply::Join(JoinReply::refusal(error, id)));
        }
        self.refuse_syncs(step, error);
    }

    fn refuse_syncs(&mut self, step: &mut Step<'_>, error: i16) {
        for ticket in core::mem::take(&mut self.syncing).into_values() {
            step.reply(ticket, Reply::Sync(SyncReply::refusal(error)));
        }
    }

    pub fn to_stored(&self) -> ClassicState {
        let members = self.members.iter().map(|(id, member)| ClassicMember {
            identity: Identity::new(id, member.instance_id.as_deref()),
            client: member.client.clone(),
            rebalance_timeout_ms: member.rebalance_timeout_ms,
            session_timeout_ms: member.session_timeout_ms,
            metadata: member.metadata(self.protocol.as_deref()).into(),
            assignment: member.assignment.clone(),
        });
        ClassicState {
            protocol_type: self.protocol_type.clone(),
            generation: self.generation,
            protocol: self.protocol.clone(),
            leader: self.leader.clone(),
            changed_at: self.changed_at,
            members: members.collect(),
        }
    }

    fn store(&mut self, step: &mut Step<'_>) {
        self.stored.write(step, self.to_stored());
    }

    fn clear_assignments(&mut self) {
        self.members.values_mut().for_each(|member| member.assignment = Vec::new());
        self.sizes.assignment = 0;
    }

    fn enter(&mut self, step: &Step<'_>, phase: Phase) {
        self.phase = phase;
        self.votes = None;
        self.changed_at = step.wall_clock();
    }

    fn insert(&mut self, id: String, member: Member) {
        self.take(&id);
        self.sizes = self.sizes + member.sizes(&id);
        self.support.add(member.protocol_names());
        if let Some(instance_id) = &member.instance_id {
            self.instances.insert(instance_id.clone(), id.clone());
        }
        self.members.insert(id, member);
    }

    /// The reverse of `insert`.
    fn take(&mut self, id: &str) -> Option<Member> {
        let (_, member) = remove(&mut self.members, id)?;
        self.sizes = self.sizes - member.sizes(id);
        self.support.remove(member.protocol_names());
        if let Some(instance_id) = &member.instance_id {
            remove(&mut self.instances, instance_id);
        }
        Some(member)
    }

    /// Removes a member with all that it waits for. Its parked requests get `error`.
    fn remove_member(&mut self, step: &mut Step<'_>, id: &str, error: i16) -> Option<Member> {
        if let Some(ticket) = self.joining.remove(id) {
            step.reply(ticket, Reply::Join(JoinReply::refusal(error, id.into())));
        }
        if let Some(ticket) = self.syncing.remove(id) {
            step.reply(ticket, Reply::Sync(SyncReply::refusal(error)));
        }
        self.sessions.cancel(id);
        self.unsynced.remove(id);
        self.take(id)
    }

    /// Each member votes for its best protocol among those that all support.
    fn votes(&self) -> Counts {
        let mut votes = Counts::default();
        votes.add(self.members.values().filter_map(|member| self.candidates(member).next()));
        votes
    }

    /// The protocols that all support, in this member's order.
    fn candidates<'a>(&self, member: &'a Member) -> impl Iterator<Item = &'a String> {
        member.protocol_names().filter(|name| self.support.count(name) == self.members.len())
    }

    fn read_topics(&self) -> Option<Names> {
        let mut topics = BTreeSet::new();
        for member in self.members.values() {
            topics.extend(self.topics_of(member)?);
        }
        (self.protocol_type == CONSUMER).then(|| Names::new(topics))
    }

    fn topics_of<'a>(&self, member: &'a Member) -> Option<BTreeSet<&'a str>> {
        let subscription = Subscription::parse(member.metadata(self.protocol.as_deref())).ok()?;
        (self.protocol_type == CONSUMER).then(|| subscription.topics().collect())
    }
}
