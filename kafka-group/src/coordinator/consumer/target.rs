//! The group epoch, and the target assignment that follows it.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::string::String;
use alloc::vec::Vec;
use core::time::Duration;

use super::ConsumerGroup;
use super::subscriptions::Summary;
use crate::assignor::{self, Assignor, server};
use crate::code;
use crate::coordinator::names::Names;
use crate::coordinator::reply::Refusal;
use crate::coordinator::step::{Shared, Step};
use crate::coordinator::topics::Topics;
use crate::coordinator::{Entry, GroupEpoch, Partition, RegexMatches, TargetEpoch};

impl ConsumerGroup {
    /// The assignor that most members name, or else the default.
    pub fn assignor(&self, shared: &Shared) -> &'static dyn Assignor {
        let elected = self.index.assignors.most_common().and_then(|name| shared.assignor(name));
        elected.or(shared.assignors.first().copied()).unwrap_or(&server::Uniform)
    }

    /// Takes account of the host's topics, and raises the epoch if they or the members changed.
    pub fn advance_epoch(&mut self, step: &mut Step<'_>, members_changed: bool) {
        let rematched = self.match_patterns(step);
        self.topics_seen = Some(step.shared.topics.version());
        let topics_hash = self.topics_hash(step.shared);
        if members_changed || rematched || topics_hash != self.epoch.topics_hash {
            let epoch = GroupEpoch { epoch: self.epoch.epoch.saturating_add(1), topics_hash };
            self.write(step, Entry::Epoch(Some(epoch)));
        }
    }

    /// Removes members, which raises the epoch.
    pub fn remove(&mut self, step: &mut Step<'_>, ids: &BTreeSet<String>) {
        ids.iter().for_each(|id| self.write_member_tombstones(step, id));
        self.advance_epoch(step, true);
        if self.members.is_empty() {
            // No heartbeat will come to compute the target, and there is nothing to compute.
            let epoch = TargetEpoch { epoch: self.epoch.epoch, computed_at: 0 };
            self.write(step, Entry::TargetEpoch(Some(epoch)));
            self.next_assignment = Duration::ZERO;
        }
    }

    /// A digest of the subscribed topics that exist; 0 if none does.
    pub fn topics_hash(&mut self, shared: &Shared) -> i64 {
        self.follow_topics(&shared.topics);
        self.index.topics.summary().digest
    }

    /// Brings the summary of the subscribed topics up to date with the host's.
    pub(super) fn follow_topics(&mut self, topics: &Topics) {
        let cost_of_all = self.members.len() + self.index.topics.len();
        if !self.index.topics.is_current(topics) && !self.index.topics.follow(topics, cost_of_all) {
            self.index.topics.set_summary(Summary::of(self.subscribed_topics(), topics), topics);
        }
    }

    /// Whether every partition of the subscribed topics has an owner.
    pub fn is_fully_assigned(&self, shared: &Shared) -> bool {
        let mut topics =
            self.subscribed_topics().into_iter().filter_map(|it| shared.topics.get(it));
        topics.all(|topic| (0..topic.partitions).all(|at| self.is_held(&(topic.id, at as i32))))
    }

    /// Makes the stored patterns those that members use, with their present matches. Returns
    /// whether any matches changed.
    fn match_patterns(&mut self, step: &mut Step<'_>) -> bool {
        let topics_changed = self.topics_seen != Some(step.shared.topics.version());
        if self.index.take_dropped_pattern() || topics_changed {
            let unused = self.regexes.keys().filter(|it| self.index.regexes.count(it) == 0);
            for pattern in Vec::from_iter(unused.cloned()) {
                self.write(step, Entry::Regex(pattern, None));
            }
        }
        if !topics_changed || self.index.regexes.names().next().is_none() {
            return false;
        }
        let topics = &step.shared.topics;
        let changes = self.topics_seen.and_then(|seen| topics.changed_since(seen, usize::MAX));
        let rematch = |pattern: &String| {
            let known = self.regexes.get(pattern).map(|matches| &matches.topics);
            let (Some(known), Some(changes)) = (known, &changes) else {
                let all = topics.matching(pattern)?;
                return (known != Some(&Names::from_set(&all))).then_some(all);
            };
            let existing = changes.keys().copied().filter(|name| topics.get(name).is_some());
            let mut found = topics.matching_among(pattern, existing)?;
            changes.keys().find(|name| known.contains(name) != found.contains(**name))?;
            found.extend(known.iter().filter(|name| !changes.contains_key(name)).map(String::from));
            Some(found)
        };
        let matched_at = step.wall_clock().unwrap_or(0);
        let entries = Vec::from_iter(self.index.regexes.names().filter_map(|pattern| {
            let matches = RegexMatches { topics: rematch(pattern)?, matched_at };
            Some(Entry::Regex(pattern.clone(), Some(matches)))
        }));
        let changed = !entries.is_empty();
        entries.into_iter().for_each(|entry| self.write(step, entry));
        changed
    }

    fn subscribed_topics(&self) -> BTreeSet<&str> {
        let named = self.members.values().map(|member| &member.topics);
        // Most members have the same list, which is then read once.
        let mut lists = BTreeSet::new();
        lists.extend(named.chain(self.regexes.values().map(|matches| &matches.topics)));
        lists.into_iter().flat_map(Names::iter).collect()
    }

    /// Brings the target assignment up to the group epoch, unless the last one is too recent.
    pub(super) fn update_target(&mut self, step: &mut Step<'_>) -> Result<(), Refusal> {
        if self.topics_seen != Some(step.shared.topics.version()) {
            self.advance_epoch(step, false);
        }
        if self.epoch.epoch <= self.target_epoch.epoch || step.now < self.next_assignment {
            return Ok(());
        }
        self.next_assignment = step.now.saturating_add(step.shared.config.assignment_interval);
        let entries = self
            .changed_targets(step.shared)
            .map_err(|_| Refusal::new(code::UNKNOWN_SERVER_ERROR, "The server assignor failed."))?;
        entries.into_iter().for_each(|entry| self.write(step, entry));
        let computed_at = step.wall_clock().unwrap_or(0);
        let epoch = TargetEpoch { epoch: self.epoch.epoch, computed_at };
        self.write(step, Entry::TargetEpoch(Some(epoch)));
        Ok(())
    }

    /// Runs the assignor, which knows topics by their index in a list.
    fn changed_targets(&self, shared: &Shared) -> Result<Vec<Entry>, assignor::AssignError> {
        let names = self.subscribed_topics().into_iter();
        let known: Vec<_> =
            names.filter_map(|name| Some((name, shared.topics.get(name)?))).collect();
        let by_name: BTreeMap<&str, u32> = known.iter().map(|(name, _)| *name).zip(0..).collect();
        let by_id: BTreeMap<[u8; 16], u32> = known.iter().map(|(_, t)| t.id).zip(0..).collect();
        let topics: Vec<_> = known
            .iter()
            .map(|(name, topic)| assignor::Topic::new(name, topic.partitions))
            .collect();

        // Members with the same subscription share one list, however many topics a pattern has.
        let (mut lists, mut positions) = (Vec::new(), BTreeMap::new());
        let indexed = self.members.iter().map(|(id, member)| {
            let subscription = (&member.topics, &member.metadata.regex);
            let list = *positions.entry(subscription).or_insert_with(|| {
                let matched = self.matches_of(member).into_iter().flat_map(Names::iter);
                let names = member.topics.iter().chain(matched);
                let mut topics = Vec::from_iter(names.filter_map(|it| by_name.get(it).copied()));
                topics.sort_unstable();
                topics.dedup();
                lists.push(topics);
                lists.len() - 1
            });
            let target = self.targets.get(id).into_iter().flatten();
            let target: Vec<(u32, i32)> =
                target.filter_map(|(topic, index)| Some((*by_id.get(topic)?, *index))).collect();
            (list, target)
        });
        let indexed: Vec<_> = indexed.collect();
        let members = self.members.iter().zip(&indexed).map(|((id, member), (list, target))| {
            server::Member::new(id, &lists[*list])
                .with_instance_id(member.metadata.instance_id.as_deref())
                .with_rack(member.metadata.rack.as_deref())
                .with_assigned(target)
        });
        let assigned =
            server::assign(self.assignor(shared), &topics, &members.collect::<Vec<_>>())?;

        let changed = self.members.keys().enumerate().filter_map(|(member, id)| {
            let target: BTreeSet<Partition> = (assigned.partitions(member).iter())
                .filter_map(|&(topic, index)| Some((known.get(topic as usize)?.1.id, index)))
                .collect();
            (self.targets.get(id) != Some(&target)).then(|| Entry::Target(id.clone(), Some(target)))
        });
        Ok(changed.collect())
    }
}
