//! Share partitions among the cluster's logs, leaders, connections and clock.

use std::sync::Arc;

use kafka_wire::ErrorCode;

use super::acquire::skip_aborted;
use super::config::GroupSettings;
use super::partition::SharePartition;
use super::{Acknowledgement, Budget, Key, Member, OffsetReset, Partition, Plan};
use crate::settings::Resource;
use crate::{Cluster, ConnectionId, Log};

impl Cluster {
    pub(crate) fn share_settings(&self, group: &str) -> GroupSettings {
        self.settings.share.for_group(self.settings.of(Resource::group(group)))
    }

    pub(crate) fn log_by_id(&self, (topic, index): Partition) -> Result<&Log, ErrorCode> {
        self.find_log(self.topic_names.get(&topic).ok_or(ErrorCode::UNKNOWN_TOPIC_ID)?, index)
    }

    /// What a fetch at `node` would get of a partition. The first one decides the start offset.
    pub(crate) fn plan_acquisition(
        &mut self,
        node: i32,
        (partition, group): (Partition, &Arc<str>),
        settings: &GroupSettings,
        budget: &mut Budget,
    ) -> Result<Plan, ErrorCode> {
        let log = self.log_by_id(partition)?;
        log.check_leader(node, -1)?;
        log.fetch_refusal.map_or(Ok(()), Err)?;
        if self.shares.memory > self.limits.share_bytes {
            return Err(ErrorCode::POLICY_VIOLATION);
        }

        let (key, wall) = ((partition, group.clone()), self.wall());
        let log = &self.topics[&self.topic_names[&partition.0]].logs[partition.1 as usize];
        let mut state = (self.shares.take(&key))
            .unwrap_or_else(|| SharePartition::new(first_start(log, settings.reset, wall), false));
        state.is_loaded = true;
        state.skip_to(log.start());
        if settings.read_committed {
            skip_aborted(&mut state, log);
        }
        let plan = Plan::new(&state, log, settings, budget);
        self.shares.put(key, state);
        Ok(plan)
    }

    /// Carries out a plan, and returns the batches to send.
    pub(crate) fn acquire(
        &mut self,
        member: &Member,
        partition: Partition,
        plan: &Plan,
    ) -> Vec<u8> {
        if plan.is_empty() {
            return Vec::new();
        }
        let until = self.share_settings(&member.group).lock_end(self.now);
        let key = (partition, member.group.clone());
        self.shares.change(&key, |state| plan.carry_out(state, &member.id, until));
        let (Some(first), Ok(log)) = (plan.acquired().next(), self.log_by_id(partition)) else {
            return Vec::new();
        };
        log.read(first.first_offset(), log.end(), plan.bytes, true)
    }

    /// Applies all of a partition's acknowledgements, or none.
    pub(crate) fn acknowledge(
        &mut self,
        node: i32,
        member: &Member,
        partition: Partition,
        acknowledgements: &[Acknowledgement],
    ) -> Result<(), ErrorCode> {
        self.log_by_id(partition)?;
        let (now, key) = (self.now, (partition, member.group.clone()));
        // Kafka answers so for any share partition that it has not loaded, even as a former leader.
        let unknown = Err(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        if !self.is_loaded_on(node, &key) {
            return unknown;
        }
        let acknowledge = |state: &mut SharePartition, settings: &GroupSettings| {
            state.acknowledge(now, &member.id, acknowledgements, settings)
        };
        self.change_share(&key, acknowledge).unwrap_or(unknown)
    }

    /// Ends a session, and releases the member's records of the partitions that were still in it.
    pub(crate) fn close_share_session(&mut self, node: i32, member: &Member) {
        for partition in self.nodes[node as usize].share_sessions.remove(member) {
            let key = (partition, member.group.clone());
            if self.is_loaded_on(node, &key) {
                self.change_share(&key, |state, it| state.release_member(&member.id, it));
            }
        }
    }

    /// Closes the session that a lost connection opened. With a group's last session, Kafka also
    /// unloads the group's share partitions.
    pub(crate) fn end_share_connection(&mut self, node: i32, connection: ConnectionId) {
        let sessions = &mut self.nodes[node as usize].share_sessions;
        let Some(member) = sessions.take_opener(connection) else { return };
        self.close_share_session(node, &member);
        if !self.nodes[node as usize].share_sessions.has_group(&member.group) {
            for partition in Vec::from_iter(self.shares.of_group(&member.group)) {
                let key = (partition, member.group.clone());
                if self.is_loaded_on(node, &key) {
                    self.shares.unload(&key);
                }
            }
        }
    }

    pub(crate) fn expire_locks(&mut self) {
        let now = self.now;
        while let Some((_, key)) = self.shares.expiries.first().filter(|it| it.0 <= now).cloned() {
            self.change_share(&key, |state, settings| state.release_expired(now, settings));
        }
    }

    /// Brings every group's view of a partition in line with its log, which had this epoch and end
    /// before a change.
    pub(crate) fn follow_log(&mut self, partition: Partition, former_epoch: i32, former_end: i64) {
        let Ok(log) = self.log_by_id(partition) else { return };
        let (epoch, start, end) = (log.epoch(), log.start(), log.end());
        for key in self.shares.keys_within(partition, partition) {
            if epoch != former_epoch {
                self.shares.unload(&key);
            }
            self.shares.change(&key, |state| {
                if end < former_end {
                    state.truncate(end);
                }
                state.skip_to(start);
            });
        }
    }

    /// Stores a start offset, and forgets the state of all records. A negative one leaves the
    /// start to `share.auto.offset.reset` again.
    pub(crate) fn store_share_start(
        &mut self,
        group: &str,
        partition: Partition,
        start: i64,
    ) -> Result<(), ErrorCode> {
        self.log_by_id(partition)?;
        if self.shares.memory > self.limits.share_bytes {
            return Err(ErrorCode::POLICY_VIOLATION);
        }
        self.shares.delete(group, partition);
        if start >= 0 {
            self.shares.put((partition, group.into()), SharePartition::new(start, true));
        }
        self.logs_changed = true;
        Ok(())
    }

    fn is_loaded_on(&self, node: i32, key: &Key) -> bool {
        self.log_by_id(key.0).is_ok_and(|log| log.leader() == Some(node))
            && self.shares.partitions.get(key).is_some_and(|state| state.is_loaded)
    }

    /// A change that can free records, or room for locks, which waiting fetches must then look for.
    fn change_share<T>(
        &mut self,
        key: &Key,
        change: impl FnOnce(&mut SharePartition, &GroupSettings) -> T,
    ) -> Option<T> {
        let settings = self.share_settings(&key.1);
        self.logs_changed = true;
        self.shares.change(key, |state| change(state, &settings))
    }
}

fn first_start(log: &Log, reset: OffsetReset, wall: i64) -> i64 {
    match reset {
        OffsetReset::Earliest => log.start(),
        OffsetReset::Latest => log.end(),
        OffsetReset::ByDuration(age) => {
            let time = wall.saturating_sub(age.as_millis().try_into().unwrap_or(i64::MAX));
            log.find_time(time).map_or(log.end(), |(offset, _)| offset)
        }
    }
}
