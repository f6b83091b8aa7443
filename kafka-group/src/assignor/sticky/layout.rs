//! A group as a flow network, and the way back from a flow to an assignment.
//!
//! A *pool* holds the partitions that have the same subscribers and the same racks. It has an arc
//! to each member that owns some of them, good for just that many, and dearer arcs to everyone who
//! may have them. With racks those pass through a *hub* for each subscriber set and rack, so that
//! arcs do not multiply by the number of replica layouts. A member absorbs its floor, and may pass
//! one more partition on to the *overflow* node.
//!
//! Nodes are numbered: members, the overflow, pools, hubs.

use core::ops;

use super::network::{Arc, Network, UNLIMITED};
use crate::assignor::claims::Owners;
use crate::assignor::numbering::{RACKLESS, REMOTE};
use crate::assignor::scratch::words;
use crate::assignor::view::{is_local_to, racks_in};
use crate::assignor::{AssignError, Scratch, Size, View};

/// The cost of a partition that does not stay with a local owner.
const MOVED: u32 = 1 << 12;
/// The added cost of a partition whose member is in none of its racks.
const FOREIGN: u32 = 1 << 6;
/// The cost of a partition that stays with such a member: just less than moving it to another.
const KEPT_FOREIGN: u32 = MOVED + FOREIGN - 1;

/// Neighbouring partitions of one pool: subscriber set, the two halves of the rack mask, first
/// slot and end slot.
type Span = [u32; 5];

pub(super) struct Layout<'a> {
    view: &'a View<'a>,
    owners: Owners<'a>,
    /// Sorted, so that each pool's spans are together.
    spans: &'a [Span],
    pool_count: u32,
    /// The racks that members are in, or none if racks do not matter.
    racks: u64,
    /// For each member, while one pool is looked at: how many of its partitions the member owns,
    /// how many it keeps, and a running remainder. All zero between pools.
    tallies: &'a mut [[u32; 3]],
    /// The members with a tally.
    tallied: &'a mut [u32],
}

#[derive(Clone, Copy)]
struct Pool<'a> {
    node: u32,
    spans: &'a [Span],
}

impl Pool<'_> {
    fn subscriber_set(&self) -> u32 {
        self.spans[0][0]
    }

    fn racks(&self) -> u64 {
        u64::from(self.spans[0][1]) << 32 | u64::from(self.spans[0][2])
    }

    fn slots(&self) -> impl Iterator<Item = ops::Range<usize>> {
        self.spans.iter().map(|&[.., start, end]| start as usize..end as usize)
    }
}

impl<'a> Layout<'a> {
    pub(super) fn scratch_len(size: &Size) -> usize {
        let spans = if size.racks == 0 { size.topics } else { size.partitions };
        words([(spans, 5), (size.members, 4)])
    }

    /// The most nodes and arcs that a group of `size` can have.
    pub(super) fn network_bound(size: &Size) -> (usize, usize) {
        let &Size { members, topics, partitions, subscriptions, racks, replicas } = size;
        if racks == 0 {
            let kept = subscriptions.min(partitions);
            let arcs = words([(members, 1), (subscriptions, 1), (kept, 1)]);
            return (words([(members, 1), (1, 1), (topics, 1)]), arcs);
        }
        let layouts = 1usize.checked_shl(racks as u32).unwrap_or(usize::MAX);
        let pools = topics.saturating_mul(layouts).min(partitions);
        let hubs = topics.saturating_mul(racks + 2);
        let kept = subscriptions.saturating_mul(layouts).min(partitions);
        let local = pools.saturating_mul(racks).min(replicas);
        (
            words([(members, 1), (1, 1), (pools, 1), (hubs, 1)]),
            words([(members, 1), (subscriptions, 1), (kept, 1), (local, 1), (pools, 2), (hubs, 1)]),
        )
    }

    pub(super) fn new<'s: 'a>(
        view: &'a View<'a>,
        owners: Owners<'a>,
        scratch: &mut Scratch<'s>,
    ) -> Result<Self, AssignError> {
        let topics = || (0..view.topic_count()).filter(|&t| !view.subscribers(t).is_empty());
        let member_racks = view.racks_of(0..view.member_count());
        let racks = if view.racks_matter(member_racks, topics()) { member_racks } else { 0 };

        let spans = scratch.collect(|spans| {
            for topic in topics() {
                let subscriber_set = view.subscriber_sets.of_topic(topic).unwrap_or_default();
                let slots = view.numbering.slots(topic);
                let (start, end) = (slots.start as u32, slots.end as u32);
                if racks != 0 {
                    for slot in start..end {
                        let mask = view.replica_racks(topic, slot - start) & racks;
                        spans.push([
                            subscriber_set,
                            (mask >> 32) as u32,
                            mask as u32,
                            slot,
                            slot + 1,
                        ])?;
                    }
                } else if start < end {
                    spans.push([subscriber_set, 0, 0, start, end])?;
                }
            }
            Ok(())
        })?;
        let (spans, _) = spans.as_chunks_mut();
        crate::sort::by(spans, Ord::cmp);

        let tallies = scratch.take_rows(view.member_count() as usize, [0; 3])?;
        let tallied = scratch.take(view.member_count() as usize, 0)?;
        let mut layout = Self { view, owners, spans, pool_count: 0, racks, tallies, tallied };
        layout.pool_count = layout.pools().count() as u32;
        Ok(layout)
    }

    pub(super) fn node_count(&self) -> Result<u32, AssignError> {
        let hubs = self.view.subscriber_sets.count().checked_mul(self.hubs_per_set());
        hubs.and_then(|hubs| hubs.checked_add(self.first_hub())).ok_or(AssignError::TooLarge)
    }

    fn overflow(&self) -> u32 {
        self.view.member_count()
    }

    fn pools(&self) -> impl Iterator<Item = Pool<'a>> + use<'a> {
        let pools = self.spans.chunk_by(|a, b| a[..3] == b[..3]);
        pools.zip(self.overflow() + 1..).map(|(spans, node)| Pool { node, spans })
    }

    fn first_hub(&self) -> u32 {
        self.overflow() + 1 + self.pool_count
    }

    fn hubs_per_set(&self) -> u32 {
        if self.racks == 0 { 0 } else { self.racks.count_ones() + 2 }
    }

    /// The hub of [`REMOTE`] also leads to all the subscriber set's other hubs.
    fn hub(&self, subscriber_set: u32, rack: u32) -> u32 {
        let offset = match rack {
            REMOTE => 0,
            RACKLESS => 1,
            _ => 2 + (self.racks & ((1 << rack) - 1)).count_ones(),
        };
        self.first_hub() + subscriber_set * self.hubs_per_set() + offset
    }

    pub(super) fn for_each_arc(&mut self, add: &mut dyn FnMut(Arc)) {
        let open = |from, to, cost| Arc { from, to, room: UNLIMITED, cost };
        for member in 0..self.view.member_count() {
            // Closed until the floors are known.
            add(Arc { from: member, to: self.overflow(), room: 0, cost: 0 });
        }
        for pool in self.pools() {
            self.for_each_keeping_arc(pool, add);
            if self.racks == 0 {
                let members = self.view.subscriber_sets.members(pool.subscriber_set());
                members.iter().for_each(|&member| add(open(pool.node, member, MOVED)));
                continue;
            }
            for rack in racks_in(pool.racks()).chain([RACKLESS]) {
                add(open(pool.node, self.hub(pool.subscriber_set(), rack), MOVED));
            }
            add(open(pool.node, self.hub(pool.subscriber_set(), REMOTE), MOVED + FOREIGN));
        }
        if self.racks == 0 {
            return;
        }
        for subscriber_set in 0..self.view.subscriber_sets.count() {
            for rack in racks_in(self.racks).chain([RACKLESS]) {
                add(open(self.hub(subscriber_set, REMOTE), self.hub(subscriber_set, rack), 0));
            }
            for &member in self.view.subscriber_sets.members(subscriber_set) {
                add(open(self.hub(subscriber_set, self.view.rack_index(member)), member, 0));
            }
        }
    }

    fn for_each_keeping_arc(&mut self, pool: Pool<'_>, add: &mut dyn FnMut(Arc)) {
        if self.owners.is_empty() {
            return;
        }
        let mut len = 0;
        for slots in pool.slots() {
            for owner in slots.filter_map(|slot| self.owners.get(slot)) {
                let [owned, ..] = &mut self.tallies[owner as usize];
                if *owned == 0 {
                    self.tallied[len] = owner;
                    len += 1;
                }
                *owned += 1;
            }
        }
        let subscribers = self.view.subscriber_sets.members(pool.subscriber_set());
        for &owner in &self.tallied[..len] {
            let [owned, ..] = core::mem::take(&mut self.tallies[owner as usize]);
            if subscribers.binary_search(&owner).is_ok() {
                let is_local =
                    self.racks == 0 || is_local_to(self.view.rack_index(owner), pool.racks());
                let cost = if is_local { 0 } else { KEPT_FOREIGN };
                add(Arc { from: pool.node, to: owner, room: owned, cost });
            }
        }
    }

    pub(super) fn supply(&self, network: &mut Network<'_>) {
        for pool in self.pools() {
            network.add_surplus(pool.node, pool.slots().map(|slots| slots.len() as i32).sum());
        }
    }

    pub(super) fn demand(&self, network: &mut Network<'_>, floors: &[u32]) {
        for (member, &floor) in (0..).zip(floors) {
            network.add_surplus(member, -floor.cast_signed());
            network.open_only_arc(member, 1);
        }
        let rest: i32 = (0..self.first_hub()).map(|node| network.surplus(node)).sum();
        network.add_surplus(self.overflow(), -rest);
    }

    /// Sends each partition along the flow, and notes in `plan` the member where it ends.
    ///
    /// The flow says only how many partitions take each arc. Choosing them evenly spreads every
    /// topic, and so its traffic, over the members.
    pub(super) fn write_plan(self, network: Network<'_>, plan: &mut [u32]) {
        let member_count = self.view.member_count();
        let mut routes = network.into_routes();
        (self.first_hub()..routes.node_count()).for_each(|hub| routes.prepare(hub, |_, _| true));
        for pool in self.pools() {
            let mut len = 0;
            routes.prepare(pool.node, |arc, flow| {
                let is_keeping = matches!(arc.cost, 0 | KEPT_FOREIGN);
                if is_keeping {
                    // Different starting remainders make members give up different topics.
                    let owned = arc.room + flow;
                    self.tallies[arc.to as usize] = [owned, flow, arc.to % owned];
                    self.tallied[len] = arc.to;
                    len += 1;
                }
                !is_keeping
            });
            for slots in pool.slots() {
                for (slot, planned) in slots.clone().zip(&mut plan[slots]) {
                    let owner = self.owners.get(slot);
                    *planned = match owner.filter(|&m| keeps_next(&mut self.tallies[m as usize])) {
                        Some(owner) => owner,
                        None => routes.follow(pool.node, member_count),
                    };
                }
            }
            self.tallied[..len].iter().for_each(|&member| self.tallies[member as usize] = [0; 3]);
        }
    }
}

/// True for `kept` of every `owned` calls, evenly spaced.
#[inline]
fn keeps_next([owned, kept, remainder]: &mut [u32; 3]) -> bool {
    *remainder += *kept;
    let keeps = *kept > 0 && *remainder >= *owned;
    if keeps {
        *remainder -= *owned;
    }
    keeps
}
