//! Moves one member towards its target: revoke first, then assign what nobody holds.

use alloc::collections::BTreeMap;
use core::cell::Cell;

use super::{ConsumerGroup, Member};
use crate::coordinator::step::Step;
use crate::coordinator::{CurrentAssignment, Entry, MemberState, Partition};

impl ConsumerGroup {
    /// `owned` is what the member says it holds, sorted; `None` if it did not say. Returns
    /// whether its assignment changed.
    pub(super) fn reconcile(
        &mut self,
        step: &mut Step<'_>,
        id: &str,
        owned: Option<&[Partition]>,
        resubscribed: bool,
    ) -> bool {
        let Some(member) = self.members.get(id) else { return false };
        let current = &member.current;
        let must_wait = match current.state {
            MemberState::Stable => current.epoch == self.target_epoch.epoch,
            MemberState::Unrevoked => holds_any(owned, &current.revoking),
            MemberState::Unreleased => false,
        };
        if must_wait && !resubscribed {
            return false;
        }
        let matches = self.matches_of(member);
        let has =
            |name| member.topics.contains(name) || matches.is_some_and(|it| it.contains(name));
        // Partitions come topic by topic, so the last answer mostly serves.
        let last = Cell::new(None);
        let subscribed = |topic: &[u8; 16]| {
            let known = last.get().filter(|(id, _)| id == topic).map(|(_, answer)| answer);
            let answer = known.unwrap_or_else(|| step.shared.topics.name(topic).is_some_and(has));
            last.set(Some((*topic, answer)));
            answer
        };
        let next = if must_wait {
            drop_unsubscribed(current, &subscribed, owned)
        } else {
            self.approach_target(id, member, &subscribed, owned, self.room_for_partitions(step))
        };
        if next == *current {
            return false;
        }
        let reassigned = !next.assigned.keys().eq(current.assigned.keys());
        let is_classic = member.metadata.classic.is_some();
        self.write(step, Entry::Current(id.into(), Some(next)));
        if !is_classic {
            self.update_rebalance_timeout(step, id);
        }
        reassigned
    }

    /// The member holds nothing of `revoking` any more. The group may hold `room` more partitions.
    fn approach_target(
        &self,
        id: &str,
        member: &Member,
        subscribed: &impl Fn(&[u8; 16]) -> bool,
        owned: Option<&[Partition]>,
        room: u64,
    ) -> CurrentAssignment {
        let current = &member.current;
        let target = self.targets.get(id);
        let wanted = |partition: &Partition| {
            subscribed(&partition.0) && target.is_some_and(|all| all.contains(partition))
        };
        let (mut assigned, revoking): (BTreeMap<_, _>, BTreeMap<_, _>) =
            current.assigned.clone().into_iter().partition(|(partition, _)| wanted(partition));
        let previous_epoch = current.epoch;
        if holds_any(owned, &revoking) {
            let (epoch, state) = (current.epoch, MemberState::Unrevoked);
            return CurrentAssignment { epoch, previous_epoch, state, assigned, revoking };
        }

        let epoch = self.target_epoch.epoch;
        let mut state = MemberState::Stable;
        let most = room + current.held().count() as u64;
        for partition in target.into_iter().flatten() {
            if !subscribed(&partition.0) || current.assigned.contains_key(partition) {
                continue;
            }
            if self.is_held(partition) && !current.revoking.contains_key(partition)
                || assigned.len() as u64 >= most
            {
                state = MemberState::Unreleased;
            } else {
                assigned.insert(*partition, epoch);
            }
        }
        CurrentAssignment { epoch, previous_epoch, state, assigned, revoking: BTreeMap::new() }
    }
}

/// A topic that the member has unsubscribed from is revoked without waiting for a new target.
fn drop_unsubscribed(
    current: &CurrentAssignment,
    subscribed: &impl Fn(&[u8; 16]) -> bool,
    owned: Option<&[Partition]>,
) -> CurrentAssignment {
    let mut next = current.clone();
    let mut dropped: BTreeMap<_, _> =
        next.assigned.extract_if(.., |(topic, _), _| !subscribed(topic)).collect();
    if !dropped.is_empty() {
        next.previous_epoch = current.epoch;
        if holds_any(owned, &dropped) || holds_any(owned, &current.revoking) {
            next.state = MemberState::Unrevoked;
            next.revoking.append(&mut dropped);
        }
    }
    next
}

/// A member that did not say what it holds may hold anything.
fn holds_any(owned: Option<&[Partition]>, partitions: &BTreeMap<Partition, i32>) -> bool {
    partitions.keys().any(|p| owned.is_none_or(|owned| owned.binary_search(p).is_ok()))
}
