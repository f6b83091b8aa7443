//! Describing, listing and deleting groups.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;
use core::time::Duration;

use super::group::Group;
use super::machine::require_id;
use super::outbox::Ticket;
use super::step::Step;
use super::{
    CONSUMER, ClassicMember, Coordinator, CurrentAssignment, DeleteReply, DescribeReply,
    GroupsRequest, ListReply, ListRequest, MemberMetadata, Partition, Reply,
};
use crate::code;

/// Where a group stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum GroupState {
    /// It has no members.
    Empty,
    /// Classic: members are joining.
    PreparingRebalance,
    /// Classic: the leader is assigning.
    CompletingRebalance,
    /// KIP-848: the target assignment is out of date.
    Assigning,
    /// KIP-848: members are moving towards their targets.
    Reconciling,
    /// Every member has its assignment.
    Stable,
}

impl GroupState {
    /// Its name in Kafka's replies.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Empty => "Empty",
            Self::PreparingRebalance => "PreparingRebalance",
            Self::CompletingRebalance => "CompletingRebalance",
            Self::Assigning => "Assigning",
            Self::Reconciling => "Reconciling",
            Self::Stable => "Stable",
        }
    }
}

/// Which protocol runs a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GroupType {
    /// Join and sync.
    Classic,
    /// KIP-848.
    Consumer,
}

impl GroupType {
    /// Its name in Kafka's replies.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Consumer => "consumer",
        }
    }
}

/// A group in a list.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Listing {
    /// The group id.
    pub group: String,
    /// Empty for a group that only stores offsets.
    pub protocol_type: String,
    /// Where it stands.
    pub state: GroupState,
    /// Which protocol runs it.
    pub group_type: GroupType,
}

/// A classic group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClassicDescription {
    /// Where it stands.
    pub state: GroupState,
    /// The generation.
    pub generation: i32,
    /// Empty for a group that only stores offsets.
    pub protocol_type: String,
    /// The elected protocol, while the group is stable.
    pub protocol: Option<String>,
    /// The members. Unless the group is stable, their metadata is empty and their assignments
    /// are those of the generation before.
    pub members: Vec<ClassicMember>,
}

/// A KIP-848 group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConsumerDescription {
    /// Where it stands.
    pub state: GroupState,
    /// The group epoch.
    pub epoch: i32,
    /// The group epoch that the target assignment was computed for.
    pub target_epoch: i32,
    /// The elected server assignor.
    pub assignor: String,
    /// The members.
    pub members: Vec<ConsumerMember>,
    /// The names of the topics in the members' assignments and targets, if they still exist.
    pub topic_names: BTreeMap<[u8; 16], String>,
}

/// A member of a KIP-848 group.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ConsumerMember {
    /// The member id.
    pub id: String,
    /// What it has said about itself.
    pub metadata: MemberMetadata,
    /// What it holds.
    pub current: CurrentAssignment,
    /// What it should end up with.
    pub target: BTreeSet<Partition>,
}

impl Coordinator {
    /// A classic group as it stands, which may not be durable yet. A KIP-848 group gives
    /// `GROUP_ID_NOT_FOUND`, as a missing one does.
    pub fn describe(&self, group: &str) -> Result<ClassicDescription, i16> {
        let Group::Classic(group) = self.group(group)? else {
            return Err(code::GROUP_ID_NOT_FOUND);
        };
        let state = group.state();
        let mut stored = group.to_stored();
        if state != GroupState::Stable {
            stored.protocol = None;
            stored.members.iter_mut().for_each(|member| member.metadata.clear());
        }
        let super::ClassicState { generation, protocol_type, protocol, members, .. } = stored;
        Ok(ClassicDescription { state, generation, protocol_type, protocol, members })
    }

    /// A KIP-848 group as it stands, which may not be durable yet. A classic group gives
    /// `GROUP_ID_NOT_FOUND`, as a missing one does.
    pub fn describe_consumer(&self, group: &str) -> Result<ConsumerDescription, i16> {
        require_id(group)?;
        let Group::Consumer(group) = self.group(group)? else {
            return Err(code::GROUP_ID_NOT_FOUND);
        };
        let members = group.members.iter().map(|(id, member)| ConsumerMember {
            id: id.clone(),
            metadata: member.metadata.clone(),
            current: member.current.clone(),
            target: group.targets.get(id).cloned().unwrap_or_default(),
        });
        let members: Vec<_> = members.collect();
        let partitions = members.iter().flat_map(|m| m.current.held().chain(&m.target));
        let ids: BTreeSet<[u8; 16]> = partitions.map(|(id, _)| *id).collect();
        let named = |id| Some((id, self.shared.topics.name(&id)?.into()));
        Ok(ConsumerDescription {
            state: group.state(),
            epoch: group.epoch.epoch,
            target_epoch: group.target_epoch.epoch,
            assignor: group.assignor(&self.shared).name().into(),
            topic_names: ids.into_iter().filter_map(named).collect(),
            members,
        })
    }

    pub(super) fn list(&self, request: &ListRequest) -> ListReply {
        if self.shards.values().any(|shard| shard.loading) {
            return ListReply { error: code::COORDINATOR_LOAD_IN_PROGRESS, groups: Vec::new() };
        }
        let normalized = |filter: &[String]| -> BTreeSet<String> {
            filter.iter().map(|name| name.trim().to_ascii_lowercase()).collect()
        };
        let (states, types) = (normalized(&request.states), normalized(&request.types));
        let passes = |filter: &BTreeSet<String>, name: &str| {
            filter.is_empty() || filter.contains(&name.to_ascii_lowercase())
        };
        let groups = self.shards.values().flat_map(|shard| &shard.groups);
        let listings = groups.filter_map(|(id, slot)| {
            let (group_type, state, protocol_type) = match &slot.group {
                Group::Dead => return None,
                Group::Classic(group) => (GroupType::Classic, group.state(), &*group.protocol_type),
                Group::Consumer(group) => (GroupType::Consumer, group.state(), CONSUMER),
            };
            (passes(&states, state.name()) && passes(&types, group_type.name())).then(|| Listing {
                group: id.clone(),
                protocol_type: protocol_type.into(),
                state,
                group_type,
            })
        });
        ListReply { error: 0, groups: listings.collect() }
    }

    pub(super) fn delete(&mut self, now: Duration, ticket: Ticket, request: GroupsRequest) {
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
}

impl Group {
    pub fn delete(&mut self, step: &mut Step<'_>) -> Result<(), i16> {
        match self {
            Self::Dead => Err(code::GROUP_ID_NOT_FOUND),
            _ if !self.is_empty() => Err(code::NON_EMPTY_GROUP),
            _ => {
                self.erase(step);
                Ok(())
            }
        }
    }
}

/// Answers once for each distinct group, so that a small request cannot ask for a huge reply.
pub(super) fn describe_each<T>(
    request: GroupsRequest,
    describe: impl Fn(&str) -> Result<T, i16>,
) -> DescribeReply<T> {
    let mut seen = BTreeSet::new();
    let ids = request.groups.into_iter().filter(|id| seen.insert(id.clone()));
    DescribeReply { groups: ids.map(|id| (id.clone(), describe(&id))).collect() }
}
