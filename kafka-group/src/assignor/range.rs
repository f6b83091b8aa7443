use core::iter;

use super::numbering::{RACKLESS, REMOTE};
use super::scratch::{NONE, words};
use super::view::{is_local_to, racks_in};
use super::{AssignError, Assignor, Plan, Scratch, Size, View};

/// `range`: cuts each topic into one stretch per subscriber, the first ones longer by one.
///
/// Topics of one size with the same subscribers are cut alike, so that they can be joined. Where
/// racks are known, members first take the partitions that have a replica in their rack (KIP-881).
/// It serves both the classic protocol and KIP-848.
#[derive(Clone, Copy, Debug, Default)]
pub struct Range;

impl Assignor for Range {
    fn name(&self) -> &str {
        "range"
    }

    fn scratch_len(&self, size: &Size) -> usize {
        words([(size.topics, 1), (size.members, 1)])
    }

    fn assign(
        &self,
        view: &View<'_>,
        plan: &mut Plan<'_>,
        scratch: &mut Scratch<'_>,
    ) -> Result<(), AssignError> {
        let shape = |&topic: &u32| {
            (view.subscriber_sets.of_topic(topic), view.numbering.slots(topic).len())
        };
        let topics = scratch.take_indexes(view.topic_count() as usize)?;
        crate::sort::by_key(topics, shape);
        let families = || topics.chunk_by(|a, b| shape(a) == shape(b));
        let member_racks = |topic| view.racks_of(view.subscribers(topic).iter().copied());
        let racks_matter = |family: &[u32]| {
            let racks = member_racks(family[0]);
            family.iter().any(|&topic| view.racks_matter(racks, iter::once(topic)))
        };
        let heed_racks = !view.racks.is_empty() && families().any(racks_matter);
        let taken = scratch.take(view.member_count() as usize, 0)?;

        for family in families() {
            let (first, members) = (family[0], view.subscribers(family[0]));
            if members.is_empty() {
                continue;
            }
            let mut shares = Shares::new(members, taken, plan.topic_mut(first));
            if heed_racks && family.len() > 1 {
                if members.iter().any(|&member| view.rack_index(member) != RACKLESS) {
                    shares.place_jointly(view, family);
                }
            } else if heed_racks && racks_matter(family) {
                shares.place_locally(view, first);
            }
            shares.place_rest();
            for &topic in &family[1..] {
                let to = view.numbering.slots(topic).start;
                plan.slots_mut().copy_within(view.numbering.slots(first), to);
            }
        }
        Ok(())
    }
}

/// One topic being shared out. `position` is a member's index among its subscribers.
struct Shares<'a> {
    members: &'a [u32],
    taken: &'a mut [u32],
    plan: &'a mut [u32],
    base: u32,
    /// How many more members may have one partition above `base`.
    extras: u32,
}

impl<'a> Shares<'a> {
    fn new(members: &'a [u32], taken: &'a mut [u32], plan: &'a mut [u32]) -> Self {
        taken[..members.len()].fill(0);
        let (partitions, positions) = (plan.len() as u32, members.len() as u32);
        Self { members, taken, plan, base: partitions / positions, extras: partitions % positions }
    }

    /// Once false, it stays false; so no search has to look back.
    fn has_room(&self, position: usize) -> bool {
        self.taken[position] < self.base + u32::from(self.extras > 0)
    }

    fn give(&mut self, position: usize, partition: usize) {
        self.plan[partition] = self.members[position];
        self.taken[position] += 1;
        self.extras -= u32::from(self.taken[position] > self.base);
    }

    /// Gives a member the open partitions from `*next` on that are `wanted`.
    fn fill(&mut self, position: usize, next: &mut usize, wanted: impl Fn(u32) -> bool) {
        while *next < self.plan.len() && self.has_room(position) {
            if self.plan[*next] == NONE && wanted(*next as u32) {
                self.give(position, *next);
            }
            *next += 1;
        }
    }

    /// Each member in turn takes the lowest partitions that are in its rack.
    fn place_locally(&mut self, view: &View<'_>, topic: u32) {
        let mut next_by_rack = [0; REMOTE as usize + 1];
        for (position, &member) in self.members.iter().enumerate() {
            let rack = view.rack_index(member);
            let is_local = |partition| is_local_to(rack, view.replica_racks(topic, partition));
            self.fill(position, &mut next_by_rack[rack as usize], is_local);
        }
    }

    /// Each partition number goes to the first member whose rack has it in all of `topics`.
    fn place_jointly(&mut self, view: &View<'_>, topics: &[u32]) {
        let mut position_by_rack = [0; RACKLESS as usize + 1];
        for partition in 0..self.plan.len() {
            let replica_racks = |&topic: &u32| view.replica_racks(topic, partition as u32);
            let shared = topics.iter().map(replica_racks).fold(u64::MAX, |all, racks| all & racks);
            let mut first = self.members.len();
            for rack in racks_in(shared).chain([RACKLESS]) {
                let position = &mut position_by_rack[rack as usize];
                while *position < first
                    && !(view.rack_index(self.members[*position]) == rack
                        && self.has_room(*position))
                {
                    *position += 1;
                }
                first = first.min(*position);
            }
            if first < self.members.len() {
                self.give(first, partition);
            }
        }
    }

    fn place_rest(&mut self) {
        let mut next = 0;
        for position in 0..self.members.len() {
            self.fill(position, &mut next, |_| true);
        }
    }
}
