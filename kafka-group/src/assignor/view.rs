use core::cmp::Ordering;
use core::{fmt, ops};

use super::audience::Audiences;
use super::claims::Owners;
use super::group::MAX_RACKS;
use super::scratch::words;
use super::{AssignError, Group, Member, NONE, Scratch, Size, Subscription, Topic};

/// In [`View::racks`]: the member names no rack, so any partition suits it.
pub(super) const RACKLESS: u32 = MAX_RACKS as u32;
/// In [`View::racks`]: the member is in a rack with no broker, so no partition suits it.
pub(super) const REMOTE: u32 = RACKLESS + 1;

/// A group as an [`Assignor`](super::Assignor) sees it.
///
/// Members and topics are numbered from 0 in Kafka's order, whatever order they came in: static
/// members by instance id, then the others by member id, and topics by name. A number out of range
/// gives an empty answer.
pub struct View<'a> {
    pub(super) roster: Roster<'a>,
    pub(super) audiences: Audiences<'a>,
    pub(super) owners: Owners<'a>,
    /// For each member, the index of its rack, [`RACKLESS`] or [`REMOTE`]. Empty if no broker has
    /// a rack.
    pub(super) racks: &'a [u32],
}

impl<'a> View<'a> {
    /// The number of members.
    pub fn member_count(&self) -> u32 {
        self.roster.members.len() as u32
    }

    /// The member's id.
    pub fn member_id(&self, member: u32) -> &'a str {
        self.roster.member(member).id
    }

    /// The member's `group.instance.id`.
    pub fn instance_id(&self, member: u32) -> Option<&'a str> {
        self.roster.member(member).instance_id
    }

    /// The member's `client.rack`. For a classic member this reads its subscription.
    pub fn rack(&self, member: u32) -> Option<&'a str> {
        self.roster.member(member).rack.or_else(|| self.subscription(member)?.rack())
    }

    /// Reads a classic member's subscription, with its user data.
    pub fn subscription(&self, member: u32) -> Option<Subscription<'a>> {
        Subscription::parse(self.roster.member(member).subscription).ok()
    }

    /// The number of topics.
    pub fn topic_count(&self) -> u32 {
        self.roster.topics.len() as u32
    }

    /// The topic's name and size.
    pub fn topic(&self, topic: u32) -> Topic<'a> {
        self.roster.topic(topic)
    }

    /// The members that subscribe to the topic, in ascending order.
    pub fn subscribers(&self, topic: u32) -> &'a [u32] {
        self.audiences.of_topic(topic).map_or(&[], |audience| self.audiences.members(audience))
    }

    /// The member that holds the partition now, though it may no longer subscribe.
    ///
    /// Known to cooperative assignors and under KIP-848. Of two claims the one of the later
    /// generation counts, and at equal generations neither.
    pub fn owner(&self, topic: u32, partition: u32) -> Option<u32> {
        self.owners.get(self.roster.slot(topic, partition)?)
    }

    /// Whether the member names no rack, or the partition has a replica in it.
    pub fn is_local(&self, member: u32, topic: u32, partition: u32) -> bool {
        self.roster.slot(topic, partition).is_some()
            && suits(self.rack_index(member), self.replica_racks(topic, partition))
    }

    pub(super) fn rack_index(&self, member: u32) -> u32 {
        self.racks.get(member as usize).copied().unwrap_or(RACKLESS)
    }

    pub(super) fn replica_racks(&self, topic: u32, partition: u32) -> u64 {
        self.roster.group.replica_racks(self.roster.topics[topic as usize] as usize, partition)
    }

    /// The mask of the broker racks that `members` are in.
    pub(super) fn racks_of(&self, members: impl Iterator<Item = u32>) -> u64 {
        members.fold(0, |mask, member| mask | rack_bit(self.rack_index(member)))
    }

    /// KIP-881's test: heeding racks can help only if some replica is in one of `member_racks`,
    /// and not every partition is in the same racks.
    pub(super) fn racks_matter(
        &self,
        member_racks: u64,
        topics: impl Iterator<Item = u32>,
    ) -> bool {
        let (mut some, mut all) = (0, u64::MAX);
        member_racks != 0
            && topics
                .flat_map(|topic| (0..self.topic(topic).partitions).map(move |p| (topic, p)))
                .any(|(topic, partition)| {
                    let racks = self.replica_racks(topic, partition);
                    (some, all) = (some | racks, all & racks);
                    some & member_racks != 0 && some != all
                })
    }
}

impl fmt::Debug for View<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("View")
            .field("members", &self.member_count())
            .field("topics", &self.topic_count())
            .finish_non_exhaustive()
    }
}

fn rack_bit(rack: u32) -> u64 {
    1u64.checked_shl(rack).unwrap_or(0)
}

/// Whether a member in `rack` can read from one of `replica_racks` without leaving its own.
pub(super) fn suits(rack: u32, replica_racks: u64) -> bool {
    rack == RACKLESS || rack_bit(rack) & replica_racks != 0
}

/// The racks of a mask, lowest first.
pub(super) fn racks_in(mut mask: u64) -> impl Iterator<Item = u32> {
    core::iter::from_fn(move || {
        let rack = (mask != 0).then(|| mask.trailing_zeros())?;
        mask &= mask - 1;
        Some(rack)
    })
}

/// Members and topics in Kafka's order. Each partition has a *slot*: its place among all
/// partitions, topic after topic.
#[derive(Clone, Copy)]
pub(super) struct Roster<'a> {
    pub(super) group: &'a dyn Group,
    /// The caller's index of each member.
    pub(super) members: &'a [u32],
    /// The caller's index of each topic.
    pub(super) topics: &'a [u32],
    /// The first slot of each topic, then the number of slots.
    starts: &'a [u32],
    /// An open hash table from name to topic, at most half full.
    names: &'a [u32],
}

impl<'a> Roster<'a> {
    pub(super) fn scratch_len(size: &Size) -> usize {
        words([(size.members, 1), (size.topics, 6), (1, 2)])
    }

    pub(super) fn new<'s: 'a>(
        group: &'a dyn Group,
        scratch: &mut Scratch<'s>,
    ) -> Result<Self, AssignError> {
        if group.member_count().max(group.topic_count()) > i32::MAX as usize / 4 {
            return Err(AssignError::TooLarge);
        }
        let members = scratch.take_indexes(group.member_count())?;
        crate::sort::by(members, |&a, &b| {
            member_order(&group.member(a as usize), &group.member(b as usize)).then(a.cmp(&b))
        });

        let name = |index: u32| group.topic(index as usize).name;
        let topics = scratch.take_indexes(group.topic_count())?;
        crate::sort::by(topics, |&a, &b| java_order(name(a), name(b)).then(a.cmp(&b)));

        let starts = scratch.take(topics.len() + 1, 0)?;
        let names = scratch.take((topics.len() * 2).next_power_of_two(), NONE)?;
        for (number, &index) in topics.iter().enumerate() {
            let topic = group.topic(index as usize);
            let is_repeat = number > 0 && name(topics[number - 1]) == topic.name;
            if is_repeat || topic.name.len() > i16::MAX as usize {
                return Err(AssignError::InvalidTopic { topic: index as usize });
            }
            starts[number + 1] = starts[number]
                .checked_add(topic.partitions)
                .filter(|&end| end <= i32::MAX as u32)
                .ok_or(AssignError::TooLarge)?;
            let mut bucket = hash(topic.name.as_bytes()) & (names.len() - 1);
            while names[bucket] != NONE {
                bucket = (bucket + 1) & (names.len() - 1);
            }
            names[bucket] = number as u32;
        }
        Ok(Self { group, members, topics, starts, names })
    }

    pub(super) fn member(&self, member: u32) -> Member<'a> {
        let index = self.members.get(member as usize);
        index.map_or_else(Member::default, |&index| self.group.member(index as usize))
    }

    pub(super) fn topic(&self, topic: u32) -> Topic<'a> {
        let index = self.topics.get(topic as usize);
        index.map_or_else(Topic::default, |&index| self.group.topic(index as usize))
    }

    #[inline]
    pub(super) fn find_topic(&self, name: &[u8]) -> Option<u32> {
        let mut bucket = hash(name);
        loop {
            bucket &= self.names.len() - 1;
            let topic = self.names[bucket];
            let index = *self.topics.get(topic as usize)?;
            if self.group.topic(index as usize).name.as_bytes() == name {
                return Some(topic);
            }
            bucket += 1;
        }
    }

    pub(super) fn find_rack(&self, rack: Option<&str>) -> u32 {
        let Some(rack) = rack.filter(|rack| !rack.is_empty()) else { return RACKLESS };
        let mut racks = 0..self.group.rack_count().min(MAX_RACKS);
        racks.find(|&index| self.group.rack(index) == rack).map_or(REMOTE, |index| index as u32)
    }

    pub(super) fn slot_count(&self) -> usize {
        self.starts[self.topics.len()] as usize
    }

    #[inline]
    pub(super) fn slots(&self, topic: u32) -> ops::Range<usize> {
        self.starts[topic as usize] as usize..self.starts[topic as usize + 1] as usize
    }

    pub(super) fn slot(&self, topic: u32, partition: u32) -> Option<usize> {
        self.topics.get(topic as usize)?;
        self.slots(topic).nth(partition as usize)
    }
}

fn member_order(a: &Member<'_>, b: &Member<'_>) -> Ordering {
    match (a.instance_id, b.instance_id) {
        (Some(a), Some(b)) => java_order(a, b),
        (Some(_), None) => Ordering::Less,
        (None, Some(_)) => Ordering::Greater,
        (None, None) => java_order(a.id, b.id),
    }
}

/// Java orders strings by UTF-16 unit, which differs from byte order above U+FFFF.
fn java_order(a: &str, b: &str) -> Ordering {
    if a.is_ascii() || b.is_ascii() { a.cmp(b) } else { a.encode_utf16().cmp(b.encode_utf16()) }
}

#[inline]
fn hash(name: &[u8]) -> usize {
    let mix = |state: u64, word: u64| {
        let product = (state ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        product ^ (product >> 32)
    };
    // The last word overlaps those before it, which spares a loop over the odd bytes.
    let last = match name.last_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => name.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let whole = name.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word));
    (mix(whole.fold(mix(name.len() as u64, last), mix), 0) >> 24) as usize
}
