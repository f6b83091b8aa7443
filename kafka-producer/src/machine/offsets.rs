//! The consumer offsets that a transaction has yet to commit, and whose they are.

use core::time::Duration;

use kafka_cluster::Route;

use crate::{
    event::FlushId,
    storage::{List, Storage, Text},
    transaction::{GroupMember, Offset, Reason},
};

pub(super) struct Entry<S: Storage> {
    pub topic: S::Name,
    pub partition: i32,
    pub next: i64,
    pub leader_epoch: i32,
}

/// When the offsets are sent. Under KIP-890, the brokers that take the records and the offsets each ask
/// the coordinator to add their partitions. If they ask at the same time, one is refused and backs off.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Turn {
    BesideRecords,
    /// A transaction's first request is often refused while the last one's markers are written. A
    /// leader then waits 20 ms, but the offsets are ours to send again sooner.
    BeforeRecords,
    After(FlushId),
}

pub(super) struct Offsets<S: Storage> {
    /// The route to the coordinator of `group_id`.
    pub coordinator: Option<Route>,
    pub group_id: S::Name,
    /// The transaction to which that group was last added.
    pub added_to: u64,
    /// The last transaction in which a request with offsets got no reply, and so may yet arrive.
    pub lost_in: u64,
    member_id: S::MemberId,
    instance_id: Option<S::Name>,
    generation: i32,
    /// In the order of their topics.
    pub entries: S::Offsets<Entry<S>>,
    pub deadline: Duration,
    pub turn: Turn,
}

impl<S: Storage> Offsets<S> {
    pub const NONE: Self = Self {
        coordinator: None,
        group_id: Text::EMPTY,
        added_to: 0,
        lost_in: 0,
        member_id: Text::EMPTY,
        instance_id: None,
        generation: -1,
        entries: List::EMPTY,
        deadline: Duration::ZERO,
        turn: Turn::BesideRecords,
    };

    pub fn is_pending(&self) -> bool {
        !self.entries.is_empty()
    }

    pub fn holds_records_back(&self) -> bool {
        self.turn == Turn::BeforeRecords && self.is_pending()
    }

    pub fn partition_count(&self) -> usize {
        self.entries.chunk_by(|a, b| (&*a.topic, a.partition) == (&*b.topic, b.partition)).count()
    }

    pub fn clear(&mut self) {
        self.entries.shorten(0);
    }

    pub fn member(&self) -> GroupMember<'_> {
        GroupMember::new(&self.group_id, &self.member_id, self.generation)
            .with_instance_id(self.instance_id.as_deref())
    }

    pub fn check_room(member: &GroupMember<'_>, offsets: &[Offset<'_>]) -> Result<(), Reason> {
        let names = [member.group_id, member.instance_id.unwrap_or_default()];
        let longest = offsets.iter().map(|it| it.topic).chain(names).map(str::len).max();
        let needs = [
            ("OFFSETS", offsets.len(), S::Offsets::<Entry<S>>::CAPACITY),
            ("NAME_BYTES", longest.unwrap_or(0), S::Name::CAPACITY),
            ("TEXT_BYTES", member.member_id.len(), S::MemberId::CAPACITY),
        ];
        match needs.into_iter().find(|&(_, needed, capacity)| needed > capacity) {
            Some((parameter, needed, _)) => Err(Reason::Capacity { parameter, needed }),
            None => Ok(()),
        }
    }

    /// They must have passed [`check_room`](Self::check_room), and none may be pending.
    pub fn set(&mut self, member: &GroupMember<'_>, offsets: &[Offset<'_>]) {
        self.group_id.set_clipped(member.group_id);
        self.member_id.set_clipped(member.member_id);
        (self.instance_id, self.generation) =
            (member.instance_id.map(Text::clipped), member.generation);
        for &Offset { topic, partition, next, leader_epoch } in offsets {
            _ = self.entries.append(Entry {
                topic: Text::clipped(topic),
                partition,
                next,
                leader_epoch,
            });
        }
        self.entries.sort_unstable_by(|a, b| {
            (&*a.topic, a.partition, a.next).cmp(&(&*b.topic, b.partition, b.next))
        });
    }
}
