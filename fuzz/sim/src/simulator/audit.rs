//! Checks on the coordinator's side, after each write to `__consumer_offsets`.

use kafka_group::assignor::Assignment;
use kafka_group::coordinator::GroupState;
use kafka_offsets::wire::log::read_record;

use super::Check;
use super::setup::{GROUP, Style};
use super::stage::{Part, Stage, check, note};

/// The group as its coordinator sees it.
#[derive(Debug, Default)]
pub(super) struct Audit {
    /// Up to where the log has been read.
    read: i64,
    pub state: Option<GroupState>,
    pub generation: i32,
    pub members: usize,
    /// The member id of each partition's owner.
    pub owners: [Option<String>; Part::COUNT],
    /// The offset last written for each partition, in this life of the log and the topic.
    committed: [Option<i64>; Part::COUNT],
}

/// The connection over which the request came that caused a write.
pub(super) struct Sender<'a> {
    pub member_id: &'a str,
    /// Whether it may take a partition's offset back.
    pub may_rewind: &'a mut dyn FnMut(Part) -> bool,
}

impl Audit {
    pub fn look(&mut self, stage: &mut Stage, sender: Option<Sender<'_>>) -> Check {
        let log = stage.cluster.offsets_log(0);
        let from = std::mem::replace(&mut self.read, log.end());
        if from == log.end() {
            return Ok(());
        } else if from > log.end() {
            self.committed = Default::default();
        }
        let (mut commits, mut has_changed) = (Vec::new(), from > log.end());
        for record in log.batches_from(from).flat_map(|batch| batch.records()).flatten().flatten() {
            match read_record(record.key().unwrap_or_default(), record.value()) {
                Ok(Some(it)) => {
                    let offset = it.value().map(|value| value.offset());
                    commits.push((Part::of(it.topic(), it.partition()), offset));
                }
                _ => has_changed = true,
            }
        }
        if has_changed {
            self.describe(stage)?;
        }
        let Some(Sender { member_id, may_rewind }) = sender else {
            commits.iter().for_each(|&(part, offset)| self.committed[part.0] = offset);
            return Ok(());
        };
        for (part, offset) in commits {
            let before = std::mem::replace(&mut self.committed[part.0], offset);
            let Some(offset) = offset else { continue };
            self.check_owner(stage, part, member_id)?;
            if let Some(before) = before.filter(|&before| offset < before) {
                let allowed = may_rewind(part) || stage.ledger.is_rewritten(part);
                check!(allowed, "the offset of {part:?} went back from {before} to {offset}");
                stage.ledger.rewind(part, offset);
            }
        }
        Ok(())
    }

    /// Not every change is written, so the group is asked again before anyone is blamed.
    fn check_owner(&mut self, stage: &mut Stage, part: Part, member_id: &str) -> Check {
        // A classic member is told no topic ids, so it takes a topic made again for its own.
        if stage.setup.style == Style::Mixed && stage.ledger.is_rewritten(part) {
            return Ok(());
        }
        let is_fine = |audit: &Self| audit.owners[part.0].as_ref().is_none_or(|it| it == member_id);
        if !is_fine(self) {
            self.describe(stage)?;
        }
        let owner = &self.owners[part.0];
        check!(is_fine(self), "{member_id} committed {part:?}, which {owner:?} owns");
        Ok(())
    }

    /// Reads the group's state, and checks that no partition has two owners.
    pub fn describe(&mut self, stage: &mut Stage) -> Check {
        self.owners = Default::default();
        let mut own = |part: Part, id: &str| match self.owners[part.0].replace(id.into()) {
            Some(other) => Err(format!("{part:?} is owned by both {other} and {id}")),
            None => Ok(()),
        };
        let coordinator = stage.cluster.coordinator(GROUP);
        let summary = if let Some(Ok(group)) = coordinator.map(|it| it.describe(GROUP)) {
            for member in &group.members {
                let blob = Assignment::parse(&member.assignment).ok();
                for (topic, index) in blob.iter().flat_map(Assignment::partitions) {
                    own(Part::of(topic, index), &member.identity.member_id)?;
                }
            }
            (group.state, group.generation, group.members.len())
        } else if let Some(Ok(group)) = coordinator.map(|it| it.describe_consumer(GROUP)) {
            for member in &group.members {
                let held = member.current.assigned.keys().chain(member.current.revoking.keys());
                for (topic, index) in held {
                    if let Some(topic) = group.topic_names.get(topic) {
                        own(Part::of(topic, *index), &member.id)?;
                    }
                }
            }
            (group.state, group.epoch, group.members.len())
        } else {
            self.state = None;
            return Ok(());
        };
        let (state, generation, members) = summary;
        if self.state != Some(state) || self.generation != generation {
            note!(
                stage,
                "the group is {state:?} in generation {generation}, with {members} members"
            );
            stage.tally.add("group state", state.name(), 1);
            stage.tally.add("run", "rebalances", u64::from(generation > self.generation));
        }
        (self.state, self.generation, self.members) = (Some(state), generation, members);
        Ok(())
    }
}
