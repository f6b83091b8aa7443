//! What a group may use, and what it produces, while it handles one input.

use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::hash::BuildHasher;
use core::time::Duration;

use super::outbox::Ticket;
use super::reply::Refusal;
use super::table::HashKey;
use super::topics::Topics;
use super::{Config, ConsumerMember, Entry, Reply};
use crate::assignor::Assignor;
use crate::code;

/// The length of a [unique id](Step::unique_id).
pub(super) const UNIQUE_ID_LEN: usize = 36;

/// What all groups share.
#[derive(Debug)]
pub(super) struct Shared {
    pub config: Config,
    pub hash_key: HashKey,
    pub topics: Topics,
    /// Never empty. The first serves groups whose members name none.
    pub assignors: Vec<&'static dyn Assignor>,
    /// A monotonic time, and the wall-clock milliseconds that it corresponds to.
    pub clock: Option<(Duration, i64)>,
    pub group_count: usize,
    /// What all groups count for. A load is not limited, so it may be more than a `usize` holds.
    pub bytes: u64,
    pub ids_issued: u64,
}

impl Shared {
    pub fn assignor(&self, name: &str) -> Option<&'static dyn Assignor> {
        self.assignors.iter().copied().find(|assignor| assignor.name() == name)
    }
}

/// One input's effects on one group. The entries are written as one batch, and the replies wait
/// for it.
#[derive(Debug)]
pub(super) struct Step<'a> {
    pub now: Duration,
    pub shared: &'a mut Shared,
    pub effects: Effects,
    /// The length of the group's id.
    pub id_len: usize,
    /// What the other groups count for.
    pub other_bytes: u64,
    pub backlog: Backlog,
    /// The group has a [deferred](Self::defer) write.
    pub has_deferred: bool,
}

/// How the writes and replies that wait stand to their limit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Backlog {
    Below,
    /// The group may not grow.
    Full,
    /// It is full, and this group adds to it already or the host takes no replies.
    Blocking,
}

const BUSY: Refusal =
    Refusal::new(code::COORDINATOR_NOT_AVAILABLE, "Too many writes and replies are waiting.");

#[derive(Debug, Default)]
pub(super) struct Effects {
    pub entries: Vec<Entry>,
    /// For each entry, the one that it replaced. Replayed backwards, they undo the step.
    pub undo: Vec<Entry>,
    /// What undoes a [deferred](Step::defer) write, which comes before the entries.
    pub deferred: Option<Entry>,
    pub replies: Vec<(Ticket, Reply)>,
}

impl<'a> Step<'a> {
    /// A step that is about no group yet.
    pub fn new(now: Duration, shared: &'a mut Shared) -> Self {
        let (effects, backlog) = (Effects::default(), Backlog::Below);
        Self { now, shared, effects, id_len: 0, other_bytes: 0, backlog, has_deferred: false }
    }

    /// Asks for a classic group's record to be written as it stands when the host next takes
    /// writes, and no sooner than the group's earlier ones are durable. Replies wait for it. Any
    /// other write of the group replaces that record, and so takes its place.
    pub fn defer(&mut self, undo: impl FnOnce() -> Entry) {
        if !core::mem::replace(&mut self.has_deferred, true) {
            self.effects.deferred = Some(undo());
        }
    }

    pub fn write(&mut self, entry: Entry, undo: Entry) {
        self.effects.entries.push(entry);
        self.effects.undo.push(undo);
    }

    pub fn reply(&mut self, ticket: Ticket, reply: Reply) {
        self.effects.replies.push((ticket, reply));
    }

    pub fn wall_clock(&self) -> Option<i64> {
        let (then, wall) = self.shared.clock?;
        let elapsed = self.now.saturating_sub(then).as_millis();
        Some(wall.saturating_add(elapsed.try_into().unwrap_or(i64::MAX)))
    }

    pub fn check_room_for_group(&self) -> Result<(), i16> {
        let room = self.shared.group_count < self.shared.config.max_groups;
        if room { Ok(()) } else { Err(code::POLICY_VIOLATION) }
    }

    /// Whether a member's join or its assignment may go from one size to another.
    pub fn check_member(&self, before: usize, after: usize) -> Result<(), Refusal> {
        if after <= before.max(self.shared.config.max_member_bytes) {
            return Ok(());
        }
        Err(Refusal::new(code::INVALID_REQUEST, "The member would take more memory than one may."))
    }

    /// Whether a request may take the group from one size to another.
    pub fn check_room(&self, before: usize, after: usize) -> Result<(), Refusal> {
        if after <= before {
            Ok(())
        } else if after > self.shared.config.max_group_bytes {
            let message = "The group would take more memory than one may.";
            Err(Refusal::new(code::GROUP_MAX_SIZE_REACHED, message))
        } else if after > self.most_bytes() {
            let message = "The coordinator's groups would take more memory than they may.";
            Err(Refusal::new(code::POLICY_VIOLATION, message))
        } else if self.backlog == Backlog::Below {
            Ok(())
        } else {
            Err(BUSY)
        }
    }

    /// The most that the group may grow to.
    pub fn most_bytes(&self) -> usize {
        let Config { max_bytes, max_group_bytes, .. } = self.shared.config;
        let others = self.other_bytes.try_into().unwrap_or(usize::MAX);
        max_group_bytes.min(max_bytes.saturating_sub(others))
    }

    /// Whether a request may be served that can write, or have a large reply, and frees nothing.
    pub fn check_backlog(&self) -> Result<(), Refusal> {
        if self.backlog == Backlog::Blocking { Err(BUSY) } else { Ok(()) }
    }

    /// A member id that nobody can guess, in the shape of a UUID.
    pub fn unique_id(&mut self) -> String {
        self.shared.ids_issued += 1;
        let [high, low] = [0u8, 1].map(|half| {
            self.shared.hash_key.hash_one((half, self.shared.ids_issued.to_be_bytes()))
        });
        format!(
            "{:08x}-{:04x}-{:04x}-{:04x}-{:012x}",
            high >> 32,
            (high >> 16) & 0xffff,
            high & 0xffff,
            low >> 48,
            low & 0xffff_ffff_ffff
        )
    }
}

/// The names of the topics in the members' assignments and targets.
pub(super) fn topic_names(
    members: &[ConsumerMember],
    shared: &Shared,
) -> BTreeMap<[u8; 16], String> {
    let partitions = members.iter().flat_map(|m| m.current.held().chain(&m.target));
    let ids: BTreeSet<[u8; 16]> = partitions.map(|(id, _)| *id).collect();
    ids.into_iter().filter_map(|id| Some((id, shared.topics.name(&id)?.into()))).collect()
}
