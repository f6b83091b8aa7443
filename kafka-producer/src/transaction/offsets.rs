//! A consumer's offsets, as a transaction commits them.

/// Whose offsets a transaction commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct GroupMember<'a> {
    pub(crate) group_id: &'a str,
    pub(crate) member_id: &'a str,
    pub(crate) generation: i32,
    pub(crate) instance_id: Option<&'a str>,
}

impl<'a> GroupMember<'a> {
    /// A member, as its consumer's `group_metadata` gives it. If the member's partitions have moved
    /// since that generation or member epoch, the group refuses its offsets (KIP-447).
    pub const fn new(group_id: &'a str, member_id: &'a str, generation: i32) -> Self {
        Self { group_id, member_id, generation, instance_id: None }
    }

    /// A consumer that assigns its partitions by hand. The group cannot fence it, so whoever takes
    /// its partitions over must take its `transactional.id` too.
    pub const fn outside(group_id: &'a str) -> Self {
        Self::new(group_id, "", -1)
    }

    /// Sets a static member's `group.instance.id`.
    pub const fn with_instance_id(self, instance_id: Option<&'a str>) -> Self {
        Self { instance_id, ..self }
    }
}

/// Where a group goes on reading a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct Offset<'a> {
    pub(crate) topic: &'a str,
    pub(crate) partition: i32,
    pub(crate) next: i64,
    pub(crate) leader_epoch: i32,
}

impl<'a> Offset<'a> {
    /// `next` is one more than the offset of the last record that was handled.
    pub const fn new(topic: &'a str, partition: i32, next: i64) -> Self {
        Self { topic, partition, next, leader_epoch: -1 }
    }

    /// Sets that record's leader epoch, by which the next reader can detect a truncation.
    pub const fn with_leader_epoch(self, leader_epoch: i32) -> Self {
        Self { leader_epoch, ..self }
    }
}
