//! What an offset store must ask the coordinator. Only names and integers pass, so any store fits.

use core::time::Duration;

use super::classic::ClassicGroup;
use super::consumer::{ConsumerGroup, Member};
use super::group::Group;
use super::step::Step;
use super::validation::require_id;
use super::{CONSUMER, Coordinator, GroupState, size};
use crate::code;

/// Who is committing offsets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[must_use]
pub struct Committer<'a> {
    group: &'a str,
    generation: i32,
    member_id: &'a str,
    instance_id: Option<&'a str>,
    transactional: bool,
    knows_epochs: bool,
}

impl<'a> Committer<'a> {
    /// `generation` is the member epoch in a KIP-848 group. A client that is no member gives -1
    /// and an empty member id.
    pub const fn new(
        group: &'a str,
        generation: i32,
        member_id: &'a str,
        instance_id: Option<&'a str>,
    ) -> Self {
        Self { group, generation, member_id, instance_id, transactional: false, knows_epochs: true }
    }

    /// Whether the commit is part of a transaction (no).
    pub const fn with_transactional(mut self, transactional: bool) -> Self {
        self.transactional = transactional;
        self
    }

    /// Whether the client understands `STALE_MEMBER_EPOCH` and `GROUP_ID_NOT_FOUND` in reply to
    /// a commit (yes).
    pub const fn with_knows_epochs(mut self, knows_epochs: bool) -> Self {
        self.knows_epochs = knows_epochs;
        self
    }

    fn is_anonymous(&self) -> bool {
        self.generation < 0 && self.member_id.is_empty() && self.instance_id.is_none()
    }

    /// `error`, or what stands for it in replies to older clients.
    fn if_knows_epochs(&self, error: i16) -> i16 {
        if self.knows_epochs { error } else { code::ILLEGAL_GENERATION }
    }
}

/// When the retention time of a group's offsets starts to run (KIP-211). The offsets of
/// [subscribed](Coordinator::is_subscribed) topics are kept in any case.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retention {
    /// It does not run.
    Never,
    /// At each offset's commit.
    SinceCommit,
    /// At this time, in wall-clock milliseconds, when the last member left.
    SinceEmpty(i64),
}

impl Coordinator {
    /// Decides whether a commit may be stored, or gives the error code for all its partitions.
    /// Each of `partitions` is a topic's name and id and an index.
    ///
    /// An accepted commit counts as a classic member's heartbeat, and creates the group if it
    /// does not exist. Append its records after the writes that the coordinator has made so far.
    pub fn validate_commit<'a>(
        &mut self,
        now: Duration,
        committer: &Committer<'_>,
        partitions: impl IntoIterator<Item = (&'a str, [u8; 16], i32)>,
    ) -> Result<(), i16> {
        if committer.transactional {
            require_id(committer.group)?;
        }
        self.run(now, committer.group, |group, step| match group {
            Group::Dead if committer.generation >= 0 => {
                Err(committer.if_knows_epochs(code::GROUP_ID_NOT_FOUND))
            }
            // No record could hold the id, not even the tombstone that would end the group.
            Group::Dead if committer.group.len() > i16::MAX as usize => Err(code::INVALID_GROUP_ID),
            Group::Dead => {
                step.check_room_for_group()?;
                step.check_room(0, size::group(step.id_len))?;
                *group = Group::simple(step.shared.hash_key);
                Ok(())
            }
            #[cfg(feature = "share")]
            Group::Share(_) => Err(committer.if_knows_epochs(code::GROUP_ID_NOT_FOUND)),
            Group::Classic(group) => validate_classic(group, step, committer),
            Group::Consumer(group) => {
                let topics = &step.shared.topics;
                let partitions = partitions.into_iter().map(|(name, id, index)| {
                    (topics.get(name).filter(|_| id == [0; 16]).map_or(id, |t| t.id), index)
                });
                validate_consumer(group, committer, partitions)
            }
        })?
    }

    /// Decides whether a group's offsets may be read. A client that is no member, or whose
    /// request cannot say, gives `None` and -1.
    pub fn validate_fetch(
        &self,
        group: &str,
        member_id: Option<&str>,
        epoch: i32,
    ) -> Result<(), i16> {
        let Group::Consumer(group) = self.shards.group(group)? else { return Ok(()) };
        if member_id.is_none() && epoch < 0 {
            return Ok(());
        }
        let member =
            member_id.and_then(|id| group.members.get(id)).ok_or(code::UNKNOWN_MEMBER_ID)?;
        if member.current.epoch == epoch { Ok(()) } else { Err(wrong_epoch(member)) }
    }

    /// Decides whether some of a group's offsets may be deleted. Those of
    /// [subscribed](Self::is_subscribed) topics must still be refused.
    pub fn validate_offset_delete(&self, group: &str) -> Result<(), i16> {
        require_id(group)?;
        match self.shards.group(group)? {
            Group::Dead => Err(code::GROUP_ID_NOT_FOUND),
            #[cfg(feature = "share")]
            Group::Share(_) => Err(code::GROUP_ID_NOT_FOUND),
            Group::Classic(group) if !group.is_empty() && group.protocol_type != CONSUMER => {
                Err(code::NON_EMPTY_GROUP)
            }
            _ => Ok(()),
        }
    }

    /// Whether a member of the group reads this topic, or might for all that we can tell.
    pub fn is_subscribed(&self, group: &str, topic: &str) -> bool {
        match self.shards.group(group) {
            Ok(Group::Classic(group)) if !group.is_empty() => match &group.topics {
                Some(topics) => topics.contains(topic),
                None => group.protocol_type == CONSUMER,
            },
            Ok(Group::Consumer(group)) => group.is_subscribed(topic),
            _ => false,
        }
    }

    /// When the retention time of a group's offsets starts to run.
    pub fn retention(&self, group: &str) -> Retention {
        match self.shards.group(group) {
            Err(_) => Retention::Never,
            Ok(Group::Classic(group)) if !group.protocol_type.is_empty() => match group.state() {
                GroupState::Empty => {
                    group.changed_at.map_or(Retention::SinceCommit, Retention::SinceEmpty)
                }
                GroupState::Stable if group.topics.is_some() => Retention::SinceCommit,
                _ => Retention::Never,
            },
            Ok(_) => Retention::SinceCommit,
        }
    }

    /// Deletes a group whose offsets have all expired, unless it has members.
    pub fn expire_group(&mut self, group: &str) {
        // A share group has no offsets here, and lasts until it is deleted.
        #[cfg(feature = "share")]
        if let Ok(Group::Share(_)) = self.shards.group(group) {
            return;
        }
        // Deleting looks at no clock, and a partition that is not loaded has nothing to expire.
        _ = self.run(Duration::ZERO, group, Group::delete);
    }
}

fn validate_classic(
    group: &mut ClassicGroup,
    step: &Step<'_>,
    committer: &Committer<'_>,
) -> Result<(), i16> {
    if committer.generation < 0 && group.is_empty()
        || committer.transactional && committer.is_anonymous()
    {
        return Ok(());
    }
    group.identify(committer.member_id, committer.instance_id)?;
    if committer.generation != group.generation {
        return Err(code::ILLEGAL_GENERATION);
    }
    if committer.transactional {
        return Ok(());
    }
    // The member has the new generation but not yet its assignment.
    if group.state() == GroupState::CompletingRebalance {
        return Err(code::REBALANCE_IN_PROGRESS);
    }
    group.renew_session(step, committer.member_id);
    Ok(())
}

fn validate_consumer(
    group: &ConsumerGroup,
    committer: &Committer<'_>,
    mut partitions: impl Iterator<Item = super::Partition>,
) -> Result<(), i16> {
    if committer.generation < 0 && group.members.is_empty()
        || committer.transactional && committer.is_anonymous()
    {
        return Ok(());
    }
    let member = group.members.get(committer.member_id).ok_or(code::UNKNOWN_MEMBER_ID)?;
    if !committer.transactional && !committer.knows_epochs && member.metadata.classic.is_none() {
        return Err(code::UNSUPPORTED_VERSION);
    }
    let current = &member.current;
    // KIP-1251: an older epoch will do for partitions that the member has held ever since.
    let held_since = |partition| {
        let since = current.assigned.get(&partition).or(current.revoking.get(&partition));
        since.is_some_and(|since| *since <= committer.generation)
    };
    if committer.generation == current.epoch
        || committer.generation < current.epoch && partitions.all(held_since)
    {
        Ok(())
    } else {
        Err(committer.if_knows_epochs(wrong_epoch(member)))
    }
}

fn wrong_epoch(member: &Member) -> i16 {
    match member.metadata.classic {
        Some(_) => code::ILLEGAL_GENERATION,
        None => code::STALE_MEMBER_EPOCH,
    }
}
