//! What the requests and replies so far prove about one group.
//!
//! Nothing here knows the coordinator's timeouts, so any member may be gone at any time. A fact is
//! kept only for as long as it holds for every correct coordinator. Requests are numbered in the
//! order in which they were sent: that is their `serial`.

use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;

use super::action::CommitRequest;
use crate::coordinator::{Identity, Partition, SyncRequest};

#[derive(Debug, Default)]
pub(super) struct History {
    members: BTreeMap<String, Record>,
    /// What KIP-848 members were given, and have not reported gone.
    holdings: BTreeMap<Partition, Holding>,
    /// The syncs of all who may have led.
    pub syncs: Vec<SyncRequest>,
    /// It has had a KIP-848 request, so the coordinator may write assignments itself.
    pub may_have_migrated: bool,
}

#[derive(Debug, Default)]
pub(super) struct Record {
    pub standing: Standing,
    /// Another member may take over all that it has.
    pub is_static: bool,
    /// The serial of its last join or KIP-848 heartbeat. It acts only on the reply to that one.
    pub latest: u64,
    /// The serial of its last join.
    joined: u64,
    /// A partition of its own, and who got that. This is right only if it is no longer a member.
    pub displaced: Option<(Partition, String)>,
}

/// What a member was last told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Standing {
    #[default]
    Unknown,
    Classic {
        generation: i32,
        leads: bool,
    },
    Consumer {
        epoch: i32,
    },
    Left,
}

#[derive(Debug)]
struct Holding {
    member: String,
    /// The epoch and the serial of the last reply that listed the partition.
    epoch: i32,
    serial: u64,
}

impl History {
    pub fn member(&mut self, identity: &Identity) -> &mut Record {
        let record = self.members.entry(identity.member_id.clone()).or_default();
        record.is_static |= identity.instance_id.is_some();
        record
    }

    /// The member joins or leaves, so it holds nothing and is in no generation.
    pub fn start_over(&mut self, identity: &Identity, serial: u64) {
        let record = self.member(identity);
        *record = Record {
            is_static: record.is_static,
            latest: serial,
            joined: serial,
            ..Record::default()
        };
        self.release(&identity.member_id, &[]);
    }

    /// The member says that it holds no more than `owned`.
    pub fn release(&mut self, member: &str, owned: &[Partition]) {
        self.holdings.retain(|partition, it| owned.contains(partition) || it.member != member);
    }

    /// Gives a member a partition. If another held it, returns that one and its epoch.
    pub fn give(
        &mut self,
        member: &str,
        partition: Partition,
        epoch: i32,
        serial: u64,
    ) -> Option<(String, i32)> {
        let former =
            self.holdings.insert(partition, Holding { member: member.into(), epoch, serial });
        let former = former.filter(|former| former.member != member)?.member;
        let record = self.members.get_mut(&former).filter(|it| it.displaced.is_none())?;
        record.displaced = Some((partition, member.into()));
        let Standing::Consumer { epoch } = record.standing else { return None };
        Some((former, epoch))
    }

    /// Whether a coordinator must refuse this commit.
    pub fn is_stale(&self, commit: &CommitRequest) -> bool {
        let Some(record) = self.members.get(&commit.member.member_id) else { return false };
        // KIP-1251 lets an older epoch commit what the member has held ever since. It has not if
        // another was given the partition in a later epoch, unless it took that one's place.
        let was_anothers = |holding: &Holding| {
            holding.member != commit.member.member_id
                && holding.epoch > commit.generation
                && holding.serial > record.joined
                && self.members.get(&holding.member).is_some_and(|other| !other.is_static)
        };
        let holding = self.holdings.get(&(commit.topic_id, commit.partition));
        // A negative generation is that of a client which is no member.
        commit.generation >= 0
            && match record.standing {
                Standing::Unknown => false,
                Standing::Classic { generation, .. } => commit.generation < generation,
                Standing::Consumer { epoch } => {
                    commit.generation < epoch && holding.is_some_and(was_anothers)
                }
                Standing::Left => true,
            }
    }

    /// Whether a sync of this generation could have given the member these bytes.
    pub fn was_assigned(&self, member: &str, generation: i32, assignment: &[u8]) -> bool {
        self.syncs.iter().filter(|sync| sync.generation == generation).any(|sync| {
            let share = sync.assignments.iter().rfind(|share| share.0 == member);
            share.map_or(assignment.is_empty(), |share| share.1 == assignment)
        })
    }

    /// A classic group stores only its completed rebalances, so the rest is lost in a reload.
    pub fn forget_classic(&mut self) {
        let records = self.members.values_mut();
        for record in records.filter(|it| !matches!(it.standing, Standing::Consumer { .. })) {
            record.standing = Standing::Unknown;
        }
    }
}
