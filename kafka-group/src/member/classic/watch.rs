//! The classic coordinator never looks at topics, so some member must watch them for the group, and
//! start a rebalance when one grows, appears or vanishes.
//!
//! That is the leader, which knows what it assigned. Three cases would otherwise leave partitions
//! unread: a static leader that has restarted, a static follower that has restarted with more
//! topics, and a group that has no leader.

use core::mem;

use crate::assignor::{Assignment, Subscription};
use crate::member::backoff::Backoff;
use crate::member::common::Common;
use crate::member::reason::Reason;
use crate::member::reply::JoinReply;
use crate::member::status::Phase;
use crate::member::text::Field;
use crate::member::topics::{Topic, Watch, is_topic_name};
use crate::storage::{Full, Storage};

/// A static member's id is its instance id, a hyphen, and a UUID of this length.
const UUID_LEN: usize = 36;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Follower,
    Leader,
    /// The group has KIP-848 members too, so the broker assigns and nobody leads.
    NoLeader,
}

pub(super) struct TopicWatch {
    role: Role,
    /// The member has come back to an assignment that it has not seen made, and has yet to check it
    /// with DescribeGroups.
    needs_description: bool,
    /// How many topics are in [`Watch::AwaitsMetadata`].
    awaited_topics: usize,
}

impl TopicWatch {
    pub(super) const NONE: Self =
        Self { role: Role::Follower, needs_description: false, awaited_topics: 0 };

    pub(super) fn role(&self) -> Role {
        self.role
    }

    pub(super) fn needs_description(&self) -> bool {
        self.needs_description
    }

    pub(super) fn awaits_metadata(&self) -> bool {
        self.awaited_topics > 0
    }

    /// The generation is over.
    pub(super) fn stop<S: Storage>(&mut self, common: &mut Common<S>) {
        // A cooperative member reads on through its join, and the broker assigns until that ends.
        let role = if self.role == Role::NoLeader { Role::NoLeader } else { Role::Follower };
        *self = Self { role, ..Self::NONE };
        for topic in common.topics.iter_mut() {
            (topic.watch, topic.layout.assigned_partitions) = (Watch::No, 0);
        }
    }

    /// Takes up the role that a join gives to this member. `is_first_join` says that it has had no
    /// assignment since it entered the group.
    pub(super) fn start<S: Storage>(
        &mut self,
        common: &mut Common<S>,
        reply: &JoinReply<'_>,
        is_first_join: bool,
    ) {
        let is_leader = reply.leader == reply.member_id;
        self.role = if is_leader { Role::Leader } else { Role::Follower };
        if common.settings.opaque {
            return;
        }
        if is_leader {
            self.needs_description = reply.skip_assignment;
        } else if is_former_id(common, reply.leader) {
            // Brokers before 3.2 name a restarted leader by its former id, and tell it nothing more.
            (self.role, self.needs_description) = (Role::Leader, true);
        } else if reply.leader.is_empty() {
            // The broker can turn the group classic again and tell nobody to lead.
            self.role = Role::NoLeader;
            self.watch_own_topics(common, |_| true);
        } else if is_first_join && common.is_static() {
            // Kafka gives a static member back what it had, whatever it now subscribes to.
            self.needs_description = true;
        }
    }

    /// Watches the topics of one member, and says whether it has a rack. One whose subscription cannot
    /// be read gets nothing, and the rest go on.
    pub(super) fn watch_topics_of<S: Storage>(
        &mut self,
        common: &mut Common<S>,
        subscription: &[u8],
    ) -> Result<bool, Full> {
        let Ok(subscription) = Subscription::parse(subscription) else { return Ok(false) };
        for name in subscription.topics().filter(|name| is_topic_name(name)) {
            let index = common.topics.intern(name, &mut common.owned)?;
            self.watch(&mut common.topics[index]);
        }
        Ok(subscription.rack().is_some())
    }

    /// A new topic that several members name has been counted for each, until the topics were sorted.
    pub(super) fn recount(&mut self, topics: &[Topic]) {
        self.awaited_topics = topics.iter().filter(|it| it.watch == Watch::AwaitsMetadata).count();
    }

    fn watch_own_topics<S: Storage>(&mut self, common: &mut Common<S>, filter: fn(&Topic) -> bool) {
        common.metadata_backoff = Backoff::NONE;
        for topic in common.topics.iter_mut().filter(|topic| topic.is_subscribed() && filter(topic))
        {
            self.watch(topic);
        }
    }

    fn watch(&mut self, topic: &mut Topic) {
        let earlier = mem::replace(&mut topic.watch, Watch::AwaitsMetadata);
        self.awaited_topics += usize::from(earlier != Watch::AwaitsMetadata);
    }

    /// A follower that is given a part of each of its topics has no need of the description.
    pub(super) fn handle_assignment<S: Storage>(&mut self, common: &Common<S>) {
        if self.needs_description && self.role != Role::Leader {
            let given = common.owned.target().chunk_by(|a, b| a.topic == b.topic).count();
            self.needs_description = given < common.topics.names().subscribed().count();
        }
    }

    /// Counts the partitions that the group's members hold, to compare them with the next metadata.
    pub(super) fn handle_description<S: Storage>(
        &mut self,
        common: &mut Common<S>,
        members: &mut dyn Iterator<Item = (&[u8], &[u8])>,
    ) -> Result<(), Full> {
        if !mem::take(&mut self.needs_description) {
            return Ok(());
        }
        common.metadata_backoff = Backoff::NONE;
        // A subscription that was refused may have left sorting put off.
        common.topics.sort(&mut common.owned)?;
        common.topics.iter_mut().for_each(|topic| topic.layout.assigned_partitions = 0);
        for (subscription, assignment) in members {
            if self.role == Role::Leader {
                self.watch_topics_of(common, subscription)?;
            }
            for (name, _) in Assignment::parse(assignment).iter().flat_map(|it| it.partitions()) {
                if let Some(index) = common.topics.names().find(name) {
                    let count = &mut common.topics[index].layout.assigned_partitions;
                    *count = count.saturating_add(1);
                }
            }
        }
        if self.role != Role::Leader {
            // The leader has never heard of these, so it does not watch them.
            self.watch_own_topics(common, |topic| topic.layout.assigned_partitions == 0);
        }
        Ok(())
    }

    /// The coordinator will not describe the group. A leader then trusts the assignment. A follower
    /// cannot tell whether anyone reads its topics, and a rebalance does less harm than that.
    pub(super) fn do_without_description<S: Storage>(&mut self, common: &mut Common<S>) {
        if mem::take(&mut self.needs_description) && self.role != Role::Leader {
            common.rebalances.request(Reason::SubscriptionChanged);
        }
    }

    /// Takes what metadata says of a topic, and says whether the group's assignment is out of date.
    /// `phase` is none outside the group, and `racks_digest` is zero if the racks are not known.
    pub(super) fn handle_metadata(
        &mut self,
        topic: &mut Topic,
        phase: Option<Phase>,
        partitions: u32,
        racks_digest: u32,
    ) -> bool {
        let layout = &mut topic.layout;
        let before_join = *layout.partitions_before_join.get_or_insert(partitions);
        if phase != Some(Phase::Joining) || topic.watch != Watch::No {
            layout.partitions_before_join = Some(partitions);
        }
        if topic.watch == Watch::No {
            return false;
        }
        let is_first = mem::replace(&mut topic.watch, Watch::Yes) == Watch::AwaitsMetadata;
        self.awaited_topics -= usize::from(is_first);
        if phase == Some(Phase::Assigning) {
            (layout.assigned_partitions, layout.racks_digest) = (partitions, racks_digest);
            return false;
        }
        if is_first || layout.racks_digest == 0 {
            layout.racks_digest = racks_digest;
        }
        if is_first && self.role == Role::NoLeader {
            // The broker may have assigned before a change that came during the join.
            layout.assigned_partitions = before_join;
        }
        let has_moved = racks_digest != 0 && racks_digest != layout.racks_digest;
        layout.assigned_partitions != partitions || has_moved
    }
}

/// Whether `member_id` is one that the coordinator made for this static member's instance id.
fn is_former_id<S: Storage>(common: &Common<S>, member_id: &str) -> bool {
    let rest = common.fields.optional(Field::InstanceId).and_then(|id| member_id.strip_prefix(id));
    rest.and_then(|rest| rest.strip_prefix('-')).is_some_and(|uuid| uuid.len() == UUID_LEN)
}
