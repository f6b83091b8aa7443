//! The numbers by which assignors know members, topics, partitions and racks. They do not depend
//! on the order in which the caller lists members and topics, so every leader gets the same result.

use core::cmp::Ordering;
use core::ops;

use super::group::MAX_RACKS;
use super::scratch::{NONE, words};
use super::{AssignError, Group, Member, Scratch, Size, Topic};

/// In place of a rack's index: the member names no rack, so any partition suits it.
pub(super) const RACKLESS: u32 = MAX_RACKS as u32;
/// In place of a rack's index: the member is in a rack with no broker, so no partition suits it.
pub(super) const REMOTE: u32 = RACKLESS + 1;

/// Members and topics in Kafka's order. Each partition has a *slot*: its place among all
/// partitions, topic after topic.
#[derive(Clone, Copy)]
pub(super) struct Numbering<'a> {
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

impl<'a> Numbering<'a> {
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
