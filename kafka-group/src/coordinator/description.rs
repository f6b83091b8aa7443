//! What the coordinator tells an administrator about its groups.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use super::{ClassicMember, CurrentAssignment, MemberMetadata, Partition};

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
    /// KIP-932.
    Share,
}

impl GroupType {
    /// Its name in Kafka's replies.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Classic => "classic",
            Self::Consumer => "consumer",
            Self::Share => "share",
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

/// A KIP-848 group or a share group.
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

/// A member of a KIP-848 group or a share group.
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
