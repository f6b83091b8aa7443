//! The rule of Kafka's `simple` assignor. Each partition gets members / partitions members, rounded
//! up. The members' loads differ by one at most, and former pairs stay where that allows.
//!
//! With equal subscriptions the rule covers all partitions together. Otherwise it covers each
//! topic alone, among those who subscribe to it.

use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::string::String;
use alloc::vec;
use alloc::vec::Vec;

use crate::coordinator::Partition;
use crate::coordinator::topics::{Topic, Topics};

pub(super) const NAME: &str = "simple";

pub(super) struct Member<'a> {
    pub topics: &'a BTreeSet<String>,
    pub former: Option<&'a BTreeSet<Partition>>,
}

/// The partitions of each member.
pub(super) fn assign(members: &[Member<'_>], topics: &Topics) -> Vec<BTreeSet<Partition>> {
    let mut subscribers = BTreeMap::<&str, Vec<usize>>::new();
    for (index, member) in members.iter().enumerate() {
        member.topics.iter().for_each(|name| subscribers.entry(name).or_default().push(index));
    }
    let known = subscribers.iter().filter_map(|(name, readers)| Some((topics.get(name)?, readers)));
    let known = Vec::from_iter(known);

    let mut targets = vec![BTreeSet::new(); members.len()];
    let is_uniform = known.iter().all(|(_, readers)| readers.len() == members.len());
    for together in known.chunks(if is_uniform { known.len().max(1) } else { 1 }) {
        let readers = together[0].1;
        let topics = Vec::from_iter(together.iter().map(|(topic, _)| *topic));
        let former = Vec::from_iter(readers.iter().map(|&it| within(members[it].former, &topics)));
        let partitions = Vec::from_iter(topics.iter().flat_map(partitions_of));
        for (&reader, share) in readers.iter().zip(spread(&partitions, &former)) {
            targets[reader].extend(share);
        }
    }
    targets
}

fn partitions_of(topic: &Topic) -> impl Iterator<Item = Partition> {
    (0..topic.partitions.cast_signed()).map(|index| (topic.id, index))
}

fn within(partitions: Option<&BTreeSet<Partition>>, topics: &[Topic]) -> Vec<Partition> {
    let Some(partitions) = partitions else { return Vec::new() };
    let of = |it: &Topic| partitions.range((it.id, 0)..(it.id, it.partitions.cast_signed()));
    topics.iter().flat_map(of).copied().collect()
}

/// Applies the rule to one set of partitions. `former` has those that each member had of them.
fn spread(partitions: &[Partition], former: &[Vec<Partition>]) -> Vec<Vec<Partition>> {
    let mut shares = vec![Vec::new(); former.len()];
    if partitions.is_empty() {
        return shares;
    }
    let members_each = former.len().div_ceil(partitions.len());
    let places = members_each * partitions.len();
    // Every member gets `least` partitions, and `extra` members get one more.
    let (least, extra) = (places / former.len(), places % former.len());
    let mut open = BTreeMap::from_iter(partitions.iter().map(|it| (*it, members_each)));

    let mut unseen = Vec::from_iter(former.iter().map(|partitions| partitions.iter()));
    let mut keep_one = |member: usize| {
        unseen[member].find(|partition| match open.get_mut(partition) {
            Some(places @ 1..) => {
                *places -= 1;
                true
            }
            _ => false,
        })
    };
    for (member, share) in shares.iter_mut().enumerate() {
        share.extend((0..least).map_while(|_| keep_one(member)));
    }
    let mut extra_left = extra;
    for (member, share) in shares.iter_mut().enumerate() {
        if extra_left > 0
            && let Some(partition) = keep_one(member)
        {
            share.push(*partition);
            extra_left -= 1;
        }
    }

    // Where partitions are shared `least` is 1, so no member gets the same one twice here.
    let mut open = open.into_iter().flat_map(|(it, places)| core::iter::repeat_n(it, places));
    for share in &mut shares {
        share.extend(open.by_ref().take(least.saturating_sub(share.len())));
    }
    // More members have `least` than a partition has places, so one of them always lacks it.
    let mut light = VecDeque::from_iter(shares.iter_mut().filter(|share| share.len() == least));
    for partition in open {
        let taker = light.iter().position(|share| !share.contains(&partition));
        if let Some(share) = taker.and_then(|at| light.remove(at)) {
            share.push(partition);
        }
    }
    shares
}
