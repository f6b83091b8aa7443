//! The coordinator's inputs that concern share groups, and their clash with other kinds of group.

use alloc::boxed::Box;
use core::mem;
use core::time::Duration;

use super::{ShareConfig, ShareEntry, ShareGroup, ShareHeartbeatRequest};
use crate::code;
use crate::coordinator::consumer::FIRST_EPOCH;
use crate::coordinator::group::Group;
use crate::coordinator::outbox::Ticket;
use crate::coordinator::reply::Refusal;
use crate::coordinator::step::Step;
use crate::coordinator::table::HashKey;
use crate::coordinator::validation::{require_id, validate_share_heartbeat};
use crate::coordinator::{
    ConsumerDescription, ConsumerHeartbeatReply, Coordinator, GroupEpoch, Reply, size,
};

impl Coordinator {
    /// A share group as it stands, which may not be durable yet. A group of another kind gives
    /// `GROUP_ID_NOT_FOUND`, as a missing one does.
    pub fn describe_share(&self, group: &str) -> Result<ConsumerDescription, i16> {
        _ = self.share_config()?;
        require_id(group)?;
        match self.shards.group(group)? {
            Group::Share(group) => Ok(group.describe(&self.shared)),
            _ => Err(code::GROUP_ID_NOT_FOUND),
        }
    }

    /// Decides whether an administrator may set a share group's start offsets
    /// (AlterShareGroupOffsets), which needs a group without members. A missing group is created.
    pub fn validate_share_offsets(&mut self, now: Duration, group: &str) -> Result<(), i16> {
        _ = self.share_config()?;
        require_id(group)?;
        self.run(now, group, |group, step| match group {
            Group::Dead => {
                step.check_room_for_group()?;
                let epoch = GroupEpoch { epoch: FIRST_EPOCH, topics_hash: 0 };
                let entry = ShareEntry::Epoch(Some(epoch));
                step.check_room(
                    0,
                    size::group(step.id_len) + size::share_entry(&entry) + step.id_len,
                )?;
                let mut new = ShareGroup::new(step.shared.hash_key);
                new.write(step, entry);
                *group = Group::Share(Box::new(new));
                Ok(())
            }
            Group::Share(group) if group.is_empty() => Ok(()),
            Group::Share(_) => Err(code::NON_EMPTY_GROUP),
            _ => Err(code::GROUP_ID_NOT_FOUND),
        })?
    }

    pub(in crate::coordinator) fn share_heartbeat(
        &mut self,
        now: Duration,
        ticket: Ticket,
        mut request: ShareHeartbeatRequest,
    ) -> Result<(), Refusal> {
        let config = self.share_config()?;
        validate_share_heartbeat(&request)?;
        let group = mem::take(&mut request.group);
        Ok(self.run(now, &group, |group, step| {
            let reply = group.share_heartbeat(step, &config, request);
            let reply = reply.unwrap_or_else(ConsumerHeartbeatReply::refusal);
            step.reply(ticket, Reply::ShareHeartbeat(reply));
        })?)
    }

    /// Kafka answers so while `share.version` is 0.
    fn share_config(&self) -> Result<ShareConfig, i16> {
        self.shared.config.share_groups.ok_or(code::UNSUPPORTED_VERSION)
    }
}

impl Group {
    /// No other kind of group turns into a share group, not even an empty one.
    fn share_heartbeat(
        &mut self,
        step: &mut Step<'_>,
        config: &ShareConfig,
        request: ShareHeartbeatRequest,
    ) -> Result<ConsumerHeartbeatReply, Refusal> {
        match self {
            Self::Share(group) => group.heartbeat(step, config, request),
            Self::Dead if request.epoch == 0 => {
                step.check_room_for_group()?;
                let mut group = ShareGroup::new(step.shared.hash_key);
                let reply = group.heartbeat(step, config, request);
                if group.epoch.is_some() {
                    *self = Self::Share(Box::new(group));
                }
                reply
            }
            Self::Dead => Err(Refusal::new(code::GROUP_ID_NOT_FOUND, "There is no such group.")),
            _ => Err(Refusal::new(code::GROUP_ID_NOT_FOUND, "The group is not a share group.")),
        }
    }

    pub(in crate::coordinator) fn replay_share(&mut self, hash_key: HashKey, entry: ShareEntry) {
        match (&mut *self, entry) {
            (Self::Share(_), ShareEntry::Epoch(None)) => *self = Self::Dead,
            (Self::Share(group), entry) => _ = group.apply(entry),
            (_, entry) if entry.is_tombstone() => {}
            (_, entry) => {
                let mut group = ShareGroup::new(hash_key);
                group.apply(entry);
                *self = Self::Share(Box::new(group));
            }
        }
    }
}
