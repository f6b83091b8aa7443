/// The racks that fit in the mask of [`Group::replica_racks`].
pub(super) const MAX_RACKS: usize = u64::BITS as usize;

/// A leader's tables: the members from JoinGroup and their topics from Metadata, in any order.
///
/// The answers must not change during one call of [`assign`](super::assign).
pub trait Group {
    /// The number of members.
    fn member_count(&self) -> usize;

    /// The member at `index`, which is below [`Group::member_count`].
    fn member(&self, index: usize) -> Member<'_>;

    /// The number of topics. A subscription to a topic that is not listed is ignored.
    fn topic_count(&self) -> usize;

    /// The topic at `index`, which is below [`Group::topic_count`].
    fn topic(&self, index: usize) -> Topic<'_>;

    /// The number of distinct broker racks (KIP-881). Only the first 64 are used.
    fn rack_count(&self) -> usize {
        0
    }

    /// The name of the rack at `index`, which is below [`Group::rack_count`].
    fn rack(&self, _index: usize) -> &str {
        ""
    }

    /// The racks that hold a replica of the partition: bit `i` stands for `rack(i)`.
    fn replica_racks(&self, _topic: usize, _partition: u32) -> u64 {
        0
    }
}

/// A member as the JoinGroup reply lists it.
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct Member<'a> {
    pub(super) id: &'a str,
    pub(super) instance_id: Option<&'a str>,
    pub(super) subscription: &'a [u8],
    /// A KIP-848 member has a rack but no blob to carry it.
    pub(super) rack: Option<&'a str>,
}

impl<'a> Member<'a> {
    /// A dynamic member with its subscription blob.
    pub const fn new(id: &'a str, subscription: &'a [u8]) -> Self {
        Self { id, instance_id: None, subscription, rack: None }
    }

    /// Sets `group.instance.id`.
    pub const fn with_instance_id(mut self, instance_id: Option<&'a str>) -> Self {
        self.instance_id = instance_id;
        self
    }
}

/// A topic and its number of partitions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Topic<'a> {
    pub(super) name: &'a str,
    pub(super) partitions: u32,
}

impl<'a> Topic<'a> {
    /// A topic with the partitions `0..partitions`.
    pub const fn new(name: &'a str, partitions: u32) -> Self {
        Self { name, partitions }
    }

    /// Its name.
    pub const fn name(&self) -> &'a str {
        self.name
    }

    /// Its number of partitions.
    pub const fn partitions(&self) -> u32 {
        self.partitions
    }
}

/// The dimensions of a group, from which an assignor reckons its scratch.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Size {
    /// Members.
    pub members: usize,
    /// Topics.
    pub topics: usize,
    /// Partitions of all topics.
    pub partitions: usize,
    /// At least the number of (member, topic) pairs.
    pub subscriptions: usize,
    /// Broker racks.
    pub racks: usize,
    /// (partition, rack) pairs.
    pub replicas: usize,
}

impl Size {
    pub(super) fn of(group: &dyn Group, subscriptions: usize) -> Self {
        let racks = group.rack_count().min(MAX_RACKS);
        let (mut partitions, mut replicas) = (0usize, 0usize);
        for topic in 0..group.topic_count() {
            let count = group.topic(topic).partitions;
            partitions = partitions.saturating_add(count as usize);
            if racks > 0 && partitions <= i32::MAX as usize {
                let held = (0..count).map(|p| group.replica_racks(topic, p).count_ones() as usize);
                replicas = held.fold(replicas, usize::saturating_add);
            }
        }
        let (members, topics) = (group.member_count(), group.topic_count());
        Self { members, topics, partitions, subscriptions, racks, replicas }
    }
}
