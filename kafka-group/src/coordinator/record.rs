//! What the coordinator stores. Each type mirrors a record of `__consumer_offsets`.
//!
//! The structs may gain fields: start from `default` and set the rest.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;

use super::{Client, Identity, Partition, Protocol};

/// One record of the log. Its key is the group, the kind of entry, and the member id or pattern
/// in the entry. Of the records with one key, a log need only keep the last.
///
/// A host may store these in a format of its own: state that a later release adds is written only
/// under a setting that asks for it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct Record {
    /// The group id.
    pub group: String,
    /// What is stored about it.
    pub entry: Entry,
}

impl Record {
    /// A record of this group.
    pub fn new(group: &str, entry: Entry) -> Self {
        Self { group: group.into(), entry }
    }
}

/// A piece of a group's state. `None` is a tombstone: it deletes the piece.
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Entry {
    /// A whole classic group.
    Classic(Option<ClassicState>),
    /// The epoch of a KIP-848 group. Its tombstone deletes the group.
    Epoch(Option<GroupEpoch>),
    /// The tombstone of the topic list that Kafka 3.7 to 4.0 stored with a KIP-848 group.
    LegacyTopicsTombstone,
    /// What the member with this id has said about itself. Its tombstone removes the member.
    Member(String, Option<MemberMetadata>),
    /// The group epoch for which the target assignment was computed.
    TargetEpoch(Option<TargetEpoch>),
    /// The partitions that the member with this id should end up with.
    Target(String, Option<BTreeSet<Partition>>),
    /// How far the member with this id has come towards its target.
    Current(String, Option<CurrentAssignment>),
    /// The topics that this pattern matched.
    Regex(String, Option<RegexMatches>),
    /// A piece of a share group.
    #[cfg(feature = "share")]
    Share(ShareEntry),
}

impl Entry {
    /// Whether this entry deletes what was stored under its key.
    pub fn is_tombstone(&self) -> bool {
        match self {
            Self::Classic(value) => value.is_none(),
            Self::Epoch(value) => value.is_none(),
            Self::LegacyTopicsTombstone => true,
            Self::Member(_, value) => value.is_none(),
            Self::TargetEpoch(value) => value.is_none(),
            Self::Target(_, value) => value.is_none(),
            Self::Current(_, value) => value.is_none(),
            Self::Regex(_, value) => value.is_none(),
            #[cfg(feature = "share")]
            Self::Share(entry) => entry.is_tombstone(),
        }
    }
}

/// A classic group, as of its last completed rebalance.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct ClassicState {
    /// Empty for a group that only stores offsets.
    pub protocol_type: String,
    /// The generation.
    pub generation: i32,
    /// The elected protocol.
    pub protocol: Option<String>,
    /// The leader's member id. A group with members and no leader rebalances when it is loaded.
    pub leader: Option<String>,
    /// When the group last changed state, in wall-clock milliseconds.
    pub changed_at: Option<i64>,
    /// The members.
    pub members: Vec<ClassicMember>,
}

/// A member of a classic group.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct ClassicMember {
    /// Its ids.
    pub identity: Identity,
    /// Where it joined from.
    pub client: Client,
    /// How long it may take to rejoin.
    pub rebalance_timeout_ms: i32,
    /// How long it may stay silent.
    pub session_timeout_ms: i32,
    /// Its metadata for the elected protocol.
    pub metadata: Vec<u8>,
    /// What the leader gave it.
    pub assignment: Vec<u8>,
}

/// The epoch of a KIP-848 group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct GroupEpoch {
    /// It rises whenever the group needs a new assignment.
    pub epoch: i32,
    /// A digest of the subscribed topics, by which a change to them is noticed.
    pub topics_hash: i64,
}

/// What a member of a KIP-848 group has said about itself.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct MemberMetadata {
    /// The instance id of a static member.
    pub instance_id: Option<String>,
    /// Its rack.
    pub rack: Option<String>,
    /// Where its last request came from.
    pub client: Client,
    /// The topics subscribed by name.
    pub topics: BTreeSet<String>,
    /// The pattern subscribed to.
    pub regex: Option<String>,
    /// How long it may take to give up partitions.
    pub rebalance_timeout_ms: i32,
    /// The server assignor that it votes for.
    pub assignor: Option<String>,
    /// Present if the member speaks the classic protocol.
    pub classic: Option<ClassicMetadata>,
}

/// What a KIP-848 group keeps of a classic member's join.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct ClassicMetadata {
    /// How long it may stay silent.
    pub session_timeout_ms: i32,
    /// Its protocols, best first.
    pub protocols: Vec<Protocol>,
}

/// Which target assignment is in force.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct TargetEpoch {
    /// The group epoch that it was computed for.
    pub epoch: i32,
    /// When, in wall-clock milliseconds; 0 if unknown.
    pub computed_at: i64,
}

/// What a member of a KIP-848 group holds.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct CurrentAssignment {
    /// The member epoch; -2 while a static member is away.
    pub epoch: i32,
    /// The epoch before, which a member that missed a reply still uses.
    pub previous_epoch: i32,
    /// What the member is waiting for.
    pub state: MemberState,
    /// Its partitions, each with the epoch at which it arrived.
    pub assigned: BTreeMap<Partition, i32>,
    /// The partitions that it was told to give up and may still hold, likewise.
    pub revoking: BTreeMap<Partition, i32>,
}

impl CurrentAssignment {
    /// The partitions that nobody else may have.
    pub(crate) fn held(&self) -> impl Iterator<Item = &Partition> {
        self.assigned.keys().chain(self.revoking.keys())
    }
}

/// What a member of a KIP-848 group is waiting for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum MemberState {
    /// Nothing: it has all that its epoch's target gives it.
    #[default]
    Stable,
    /// It must give up partitions before it moves to the next epoch.
    Unrevoked,
    /// Others still hold partitions of its target.
    Unreleased,
}

/// The topics that a pattern matched.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct RegexMatches {
    /// Their names.
    pub topics: BTreeSet<String>,
    /// When they were matched, in wall-clock milliseconds.
    pub matched_at: i64,
}

/// A piece of a share group's state. `None` is a tombstone: it deletes the piece.
#[cfg(feature = "share")]
#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum ShareEntry {
    /// The group's epoch. Its tombstone deletes the group.
    Epoch(Option<GroupEpoch>),
    /// The rack, the client and the topics of the member with this id. The other fields are not
    /// used. Its tombstone removes the member.
    Member(String, Option<MemberMetadata>),
    /// The group epoch for which the target assignment was computed.
    TargetEpoch(Option<TargetEpoch>),
    /// The partitions that the member with this id gets at its next heartbeat.
    Target(String, Option<BTreeSet<Partition>>),
    /// What the member with this id was last told.
    Current(String, Option<ShareAssignment>),
}

#[cfg(feature = "share")]
impl ShareEntry {
    /// Whether this entry deletes what was stored under its key.
    pub fn is_tombstone(&self) -> bool {
        matches!(
            self,
            Self::Epoch(None)
                | Self::Member(_, None)
                | Self::TargetEpoch(None)
                | Self::Target(_, None)
                | Self::Current(_, None)
        )
    }
}

/// What a member of a share group was last told.
#[cfg(feature = "share")]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub struct ShareAssignment {
    /// The member epoch.
    pub epoch: i32,
    /// The epoch before, which a member that missed a reply still uses.
    pub previous_epoch: i32,
    /// Its partitions.
    pub assigned: BTreeSet<Partition>,
}
