//! Checks on the coordinator's side, after each write to `__consumer_offsets`.

use std::time::Duration;

use kafka_consumer::tracker::Position;
use kafka_group::assignor::Assignment;
use kafka_group::coordinator::GroupState;
use kafka_offsets::wire::log::read_record;

use super::Check;
use super::context::{Context, Part, check, note, verify};
use super::exchange::Commit;
use super::rule::Rule;
use super::setup::{Broker, GROUP, Style};

/// How the keys of a classic and of a KIP-848 group's own record start.
const GROUP_KEYS: [[u8; 2]; 2] = [[0, 2], [0, 3]];

/// The group as its coordinator sees it.
#[derive(Debug, Default)]
pub(super) struct Audit {
    /// Up to where the log has been read.
    read: i64,
    pub state: Option<GroupState>,
    pub generation: i32,
    pub members: usize,
    /// The assignor that a classic group had elected when it was last stable.
    pub assignor: Option<String>,
    /// The member id of each partition's owner.
    pub owners: [Option<String>; Part::COUNT],
    /// What was last written for each partition, since the log last lost any writes.
    pub stored: [Option<Stored>; Part::COUNT],
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Stored {
    pub position: Position,
    pub written_at: Duration,
    /// It may have landed after its sender had given the request up, or had died.
    may_be_late: bool,
    /// It is an offset of a deleted topic.
    is_misplaced: bool,
}

/// The request that has just arrived.
#[derive(Clone, Copy)]
pub(super) struct Sender<'a> {
    pub commit: &'a Commit,
    pub has_abandoned: bool,
}

impl Audit {
    pub fn look(&mut self, cx: &mut Context, sender: Option<Sender<'_>>) -> Check {
        let log = cx.cluster.offsets_log(0);
        let from = std::mem::replace(&mut self.read, log.end());
        if from == log.end() {
            return Ok(());
        } else if from > log.end() {
            self.stored = Default::default();
        }
        let (mut writes, mut has_changed) = (Vec::new(), from > log.end());
        let mut was_deleted = false;
        for record in log.batches_from(from).flat_map(|batch| batch.records()).flatten().flatten() {
            match read_record(record.key().unwrap_or_default(), record.value()) {
                Ok(Some(it)) => {
                    let position = it.value().map(|value| {
                        Position::new(value.offset(), value.leader_epoch())
                            .with_topic_id(value.topic_id())
                    });
                    writes.push((Part::of(it.topic(), it.partition()), position));
                }
                _ => {
                    has_changed = true;
                    let is_group = record
                        .key()
                        .is_some_and(|key| GROUP_KEYS.iter().any(|it| key.starts_with(it)));
                    was_deleted |= is_group && record.value().is_none();
                }
            }
        }
        let generation = self.generation;
        if has_changed {
            self.describe(cx)?;
        }
        // An upgrade deletes the classic group too, and counts on from its generation.
        if was_deleted && (self.state.is_none() || self.generation <= generation) {
            cx.note_group_restart();
        }
        for (part, position) in writes {
            // With no group to fence its sender, a write that is held can outlast a hand-over.
            let durable = || cx.cluster.committed(GROUP, part.topic(), part.index());
            let is_held =
                cx.setup.style == Style::ByHand && durable() != position.map(Position::offset);
            let may_be_late = is_held || sender.is_some_and(|it| it.has_abandoned);
            let written_at = cx.now;
            let stored = position.map(|position| Stored {
                position,
                written_at,
                may_be_late,
                is_misplaced: false,
            });
            let before = std::mem::replace(&mut self.stored[part.0], stored);
            match (position, sender) {
                (Some(position), Some(sender)) => {
                    // Its sender did own the partition of the topic that it meant.
                    if check_topic(cx, part, position.offset(), sender.commit)? {
                        self.check_owner(cx, part, sender)?;
                    } else if let Some(stored) = &mut self.stored[part.0] {
                        stored.is_misplaced = true;
                    }
                    check_direction(cx, part, before, position.offset(), sender)?;
                }
                (None, _) if cx.log(part).is_some() => {
                    note!(cx, "the commit of {part:?} expires");
                    cx.tally.add("run", "commits expired", 1);
                    cx.ledger.rewind(part, 0, "the group's commit had expired");
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Not every change is written, so the group is asked again before anyone is blamed.
    fn check_owner(&mut self, cx: &mut Context, part: Part, sender: Sender<'_>) -> Check {
        let member_id = &sender.commit.member_id;
        let is_fine = |audit: &Self| audit.owners[part.0].as_ref().is_none_or(|it| it == member_id);
        if !is_fine(self) {
            self.describe(cx)?;
        }
        let owner = &self.owners[part.0];
        verify!(cx, CommitByOwner, is_fine(self), "{member_id} committed {part:?} of {owner:?}");
        Ok(())
    }

    /// Reads the group's state, and checks that no partition has two owners.
    pub fn describe(&mut self, cx: &mut Context) -> Check {
        self.owners = Default::default();
        let mut own = |part: Part, id: &str| match self.owners[part.0].replace(id.into()) {
            Some(other) => Err(format!("{part:?} is owned by both {other} and {id}")),
            None => Ok(()),
        };
        let coordinator = cx.cluster.coordinator(GROUP);
        let summary = if let Some(Ok(group)) = coordinator.map(|it| it.describe(GROUP)) {
            for member in &group.members {
                let blob = Assignment::parse(&member.assignment).ok();
                for (topic, index) in blob.iter().flat_map(Assignment::partitions) {
                    own(Part::of(topic, index), &member.identity.member_id)?;
                }
            }
            self.assignor = group.protocol.clone().or(self.assignor.take());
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
        cx.tally.count_check(Rule::OneOwner);
        let (state, generation, members) = summary;
        if generation < self.generation {
            // It has expired, or was empty and a member of the other protocol has replaced it.
            cx.note_group_restart();
        }
        if self.state != Some(state) || self.generation != generation {
            note!(cx, "the group is {state:?} in generation {generation}, with {members} members");
            cx.tally.add("group state", state.name(), 1);
            cx.tally.add("run", "rebalances", u64::from(generation > self.generation));
        }
        (self.state, self.generation, self.members) = (Some(state), generation, members);
        Ok(())
    }
}

/// Says whether an offset was stored in the topic that it was read in.
///
/// A consumer asks for metadata before a commit by name, unless the topic's id was confirmed within
/// the last second. A commit that is made within that second, or is slow on its way, cannot be told
/// from one of the new topic.
fn check_topic(cx: &mut Context, part: Part, offset: i64, commit: &Commit) -> Check<bool> {
    let present = cx.incarnation(part);
    if !commit.incarnations.iter().any(|&(of, read_in)| of == part && read_in < present) {
        cx.tally.count_check(Rule::CommitToOwnTopic);
        return Ok(true);
    }
    let is_recent =
        cx.appeared_at[part.0].is_some_and(|at| cx.now < at + Duration::from_millis(1100));
    check!(
        cx.setup.broker == Broker::CommitsByName && (is_recent || !cx.has_recovered),
        "offset {offset} of a deleted topic was committed to the new {part:?}"
    );
    note!(cx, "offset {offset} of a deleted topic is committed to the new {part:?}");
    cx.tally.excuse(Rule::CommitToOwnTopic, "before Kafka 4.2 a commit has no topic id");
    cx.ledger.add_misplaced_commit(part, present, offset);
    cx.misplaced_commits[part.0] = Some(present);
    Ok(false)
}

fn check_direction(
    cx: &mut Context,
    part: Part,
    before: Option<Stored>,
    offset: i64,
    sender: Sender<'_>,
) -> Check {
    let Some(before) = before.filter(|it| offset < it.position.offset()) else {
        cx.tally.count_check(Rule::StoredGoesForward);
        return Ok(());
    };
    let reason = if before.is_misplaced || cx.is_cut_off(part, before.position) {
        "the log had lost the earlier one"
    } else if sender.commit.rewinds.iter().any(|&(of, to)| of == part && to <= offset) {
        "its sender had moved back"
    } else if sender.has_abandoned || before.may_be_late {
        "a request that was given up landed late"
    } else {
        let before = before.position.offset();
        return Err(format!("the offset of {part:?} went back from {before} to {offset}"));
    };
    cx.tally.excuse(Rule::StoredGoesForward, reason);
    cx.ledger.rewind(part, offset, "the stored offset went back, with cause");
    Ok(())
}
