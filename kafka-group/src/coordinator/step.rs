//! What a group may use, and what it produces, while it handles one input.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::hash::BuildHasher;
use core::time::Duration;

use super::outbox::Ticket;
use super::table::HashKey;
use super::topics::Topics;
use super::{Config, Entry, Reply};
use crate::assignor::Assignor;
use crate::code;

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
}

#[derive(Debug, Default)]
pub(super) struct Effects {
    pub entries: Vec<Entry>,
    /// For each entry, the one that it replaced. Replayed backwards, they undo the step.
    pub undo: Vec<Entry>,
    pub replies: Vec<(Ticket, Reply)>,
}

impl Step<'_> {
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
