//! A flow network in flat tables.
//!
//! Each node has a surplus, negative where it has a deficit. Flow moves surplus along the arcs by
//! Dinic's method; at least cost, it does so in rounds over the arcs that lie on cheapest paths.

use core::{mem, ops};

use crate::assignor::scratch::{NONE, words};
use crate::assignor::{AssignError, Scratch};

pub(super) const UNLIMITED: u32 = i32::MAX as u32;

#[derive(Clone, Copy)]
pub(super) struct Arc {
    pub(super) from: u32,
    pub(super) to: u32,
    pub(super) room: u32,
    pub(super) cost: u32,
}

// The columns of `Network::arcs`. Each arc has a twin that runs backwards, with the negated cost,
// and whose room is the arc's flow.
const TO: usize = 0;
const ROOM: usize = 1;
const COST: usize = 2;
const TWIN: usize = 3;

pub(super) struct Network<'s> {
    arcs: &'s mut [[u32; 4]],
    /// Where each node's arcs start, then where the last one's end.
    starts: &'s [u32],
    /// Where each node's own arcs end and its backward twins start.
    splits: &'s mut [u32],
    surpluses: &'s mut [u32],
    /// The cost of reaching each node, modulo 2^32: only differences are used.
    prices: &'s mut [u32],
    /// Steps, or cost, from the nearest surplus; `NONE` if out of reach.
    depths: &'s mut [u32],
    /// The next arc to try at each node.
    cursors: &'s mut [u32],
    /// A queue of nodes, or a path of arcs.
    work: &'s mut [u32],
}

impl<'s> Network<'s> {
    pub(super) fn scratch_len(nodes: usize, arcs: usize) -> usize {
        words([(nodes, 7), (1, 1), (arcs, 8)])
    }

    /// Calls `for_each_arc` twice: to count the arcs, and to place them.
    pub(super) fn new(
        node_count: u32,
        scratch: &mut Scratch<'s>,
        mut for_each_arc: impl FnMut(&mut dyn FnMut(Arc)),
    ) -> Result<Self, AssignError> {
        let len = node_count as usize;
        let starts = scratch.take(len + 1, 0)?;
        let (splits, cursors) = (scratch.take(len, 0)?, scratch.take(len, 0)?);
        for_each_arc(&mut |arc| {
            splits[arc.from as usize] += 1;
            cursors[arc.to as usize] += 1;
        });
        for node in 0..len {
            let (start, own, twins) = (starts[node], splits[node], cursors[node]);
            starts[node + 1] = start.checked_add(own + twins).ok_or(AssignError::TooLarge)?;
            (splits[node], cursors[node]) = (start, start + own);
        }
        let (arcs, _) =
            scratch.take_dirty((starts[len] as usize).saturating_mul(4))?.as_chunks_mut();
        for_each_arc(&mut |Arc { from, to, room, cost }| {
            let (arc, twin) = (splits[from as usize], cursors[to as usize]);
            arcs[arc as usize] = [to, room, cost, twin];
            arcs[twin as usize] = [from, 0, cost.wrapping_neg(), arc];
            splits[from as usize] += 1;
            cursors[to as usize] += 1;
        });
        let (surpluses, prices) = (scratch.take(len, 0)?, scratch.take(len, 0)?);
        let (depths, work) = (scratch.take(len, NONE)?, scratch.take(len, 0)?);
        Ok(Self { arcs, starts, splits, surpluses, prices, depths, cursors, work })
    }

    pub(super) fn node_count(&self) -> u32 {
        self.splits.len() as u32
    }

    pub(super) fn surplus(&self, node: u32) -> i32 {
        self.surpluses[node as usize].cast_signed()
    }

    pub(super) fn add_surplus(&mut self, node: u32, amount: i32) {
        let surplus = &mut self.surpluses[node as usize];
        *surplus = surplus.wrapping_add_signed(amount);
    }

    /// Sets the room on the arc of a node that has just one.
    pub(super) fn open_only_arc(&mut self, node: u32, room: u32) {
        self.arcs[self.starts[node as usize] as usize][ROOM] = room;
    }

    /// Takes away all flow and surplus. Arcs that were cut stay cut.
    pub(super) fn clear(&mut self) {
        self.surpluses.fill(0);
        for node in 0..self.node_count() {
            for twin in self.splits[node as usize] as usize..self.all_arcs(node).end {
                let flow = self.arcs[twin][ROOM];
                if flow > 0 {
                    self.shift(twin, flow);
                }
            }
        }
    }

    /// Moves as much surplus as can be within `block`, which no open arc leaves, at any cost.
    /// Returns whether all of it moved.
    pub(super) fn flow_freely(&mut self, block: &[u32]) -> bool {
        self.flow::<false>(block.iter().copied())
    }

    /// After a `flow_freely` that left a surplus: puts first in `block` the nodes that the surplus
    /// can reach, cuts the arcs into them from the others, and returns how many they are.
    pub(super) fn cut_off_reached(&mut self, block: &mut [u32]) -> usize {
        let mut reached = 0;
        for index in 0..block.len() {
            let node = block[index];
            if self.depths[node as usize] != NONE {
                block.swap(reached, index);
                reached += 1;
                continue;
            }
            let own = self.own_arcs(node);
            for arc in &mut self.arcs[own] {
                if self.depths[arc[TO] as usize] != NONE {
                    arc[ROOM] = 0;
                }
            }
        }
        reached
    }

    /// Moves all surplus at the least cost. The caller has made sure that it can all move.
    pub(super) fn flow_cheaply(&mut self) {
        loop {
            self.spread();
            if self.flow::<true>(0..self.node_count()) || !self.raise_prices() {
                return;
            }
        }
    }

    pub(super) fn into_routes(self) -> Routes<'s> {
        Routes(self)
    }

    fn own_arcs(&self, node: u32) -> ops::Range<usize> {
        self.starts[node as usize] as usize..self.splits[node as usize] as usize
    }

    fn all_arcs(&self, node: u32) -> ops::Range<usize> {
        self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize
    }

    /// What an arc costs above the cheapest way to its end.
    #[inline]
    fn detour(&self, from: u32, arc: &[u32; 4]) -> u32 {
        let arrival = self.prices[from as usize].wrapping_add(arc[COST]);
        arrival.wrapping_sub(self.prices[arc[TO] as usize])
    }

    #[inline]
    fn is_open<const PRICED: bool>(&self, from: u32, arc: &[u32; 4]) -> bool {
        arc[ROOM] > 0 && (!PRICED || self.detour(from, arc) == 0)
    }

    #[inline]
    fn shift(&mut self, arc: usize, amount: u32) {
        self.arcs[arc][ROOM] -= amount;
        self.arcs[self.arcs[arc][TWIN] as usize][ROOM] += amount;
    }

    /// Offers each surplus in equal parts to its neighbours. Otherwise the first would take all it
    /// could, and end up with a whole topic.
    fn spread(&mut self) {
        for from in 0..self.node_count() {
            let own = self.own_arcs(from);
            let part = (self.surplus(from).max(0) as usize).div_ceil(own.len().max(1)) as i32;
            for index in own {
                if self.surplus(from) <= 0 {
                    break;
                }
                let arc = self.arcs[index];
                if self.surplus(arc[TO]) < 0 && self.is_open::<true>(from, &arc) {
                    let wanted = part.min(self.surplus(from)).min(-self.surplus(arc[TO]));
                    let amount = wanted.min(arc[ROOM].cast_signed());
                    self.shift(index, amount.cast_unsigned());
                    self.add_surplus(from, -amount);
                    self.add_surplus(arc[TO], amount);
                }
            }
        }
    }

    fn flow<const PRICED: bool>(&mut self, nodes: impl Iterator<Item = u32> + Clone) -> bool {
        while self.measure_depths::<PRICED>(nodes.clone()) {
            for source in nodes.clone() {
                while self.surplus(source) > 0 && self.augment::<PRICED>(source) {}
            }
        }
        nodes.into_iter().all(|node| self.surplus(node) <= 0)
    }

    /// Searches breadth first from every surplus. Returns whether a node with a deficit was
    /// reached.
    fn measure_depths<const PRICED: bool>(&mut self, nodes: impl Iterator<Item = u32>) -> bool {
        let (mut len, mut wanting) = (0, 0);
        for node in nodes {
            self.cursors[node as usize] = self.starts[node as usize];
            self.depths[node as usize] = NONE;
            wanting += usize::from(self.surplus(node) < 0);
            if self.surplus(node) > 0 {
                self.depths[node as usize] = 0;
                self.work[len] = node;
                len += 1;
            }
        }
        let (mut next, mut found) = (0, 0);
        // With no deficit the search runs to its end, for `cut_off_reached`.
        while next < len && (found == 0 || found < wanting) {
            let from = self.work[next];
            next += 1;
            let depth = self.depths[from as usize] + 1;
            for arc in &self.arcs[self.all_arcs(from)] {
                let to = arc[TO];
                if self.depths[to as usize] == NONE && self.is_open::<PRICED>(from, arc) {
                    self.depths[to as usize] = depth;
                    self.work[len] = to;
                    len += 1;
                    found += usize::from(self.surplus(to) < 0);
                }
            }
        }
        found > 0
    }

    /// Sends flow from `source` along one path of rising depth to a node with a deficit, if there
    /// is one.
    fn augment<const PRICED: bool>(&mut self, source: u32) -> bool {
        let (mut node, mut len) = (source, 0);
        while self.surplus(node) >= 0 {
            let depth = self.depths[node as usize] + 1;
            let untried = self.cursors[node as usize] as usize..self.all_arcs(node).end;
            let step = self.arcs[untried.clone()].iter().position(|arc| {
                self.depths[arc[TO] as usize] == depth && self.is_open::<PRICED>(node, arc)
            });
            if let Some(step) = step {
                let arc = untried.start + step;
                self.cursors[node as usize] = arc as u32;
                self.work[len] = arc as u32;
                len += 1;
                node = self.arcs[arc][TO];
            } else if len == 0 {
                return false;
            } else {
                // A dead end: keep later paths out of it, and step back.
                self.depths[node as usize] = NONE;
                len -= 1;
                node = self.arcs[self.arcs[self.work[len] as usize][TWIN] as usize][TO];
            }
        }
        let rooms = self.work[..len].iter().map(|&arc| self.arcs[arc as usize][ROOM].cast_signed());
        let amount = rooms.fold(self.surplus(source).min(-self.surplus(node)), i32::min);
        for step in 0..len {
            self.shift(self.work[step] as usize, amount.cast_unsigned());
        }
        self.add_surplus(source, -amount);
        self.add_surplus(node, amount);
        true
    }

    /// Raises each price by the least detour from a surplus, which opens the cheapest paths.
    /// Returns whether one of them ends at a node with a deficit.
    fn raise_prices(&mut self) -> bool {
        // `work` is a ring of the nodes whose detour has fallen, and `cursors` marks those in it.
        let capacity = self.work.len();
        let (mut head, mut len) = (0, 0);
        for node in 0..self.node_count() {
            let is_source = self.surplus(node) > 0;
            self.depths[node as usize] = if is_source { 0 } else { NONE };
            self.cursors[node as usize] = u32::from(is_source);
            if is_source {
                self.work[len] = node;
                len += 1;
            }
        }
        while len > 0 {
            let from = self.work[head];
            (head, len) = ((head + 1) % capacity, len - 1);
            self.cursors[from as usize] = 0;
            for arc in self.arcs[self.all_arcs(from)].iter().filter(|arc| arc[ROOM] > 0) {
                let detour = self.depths[from as usize].saturating_add(self.detour(from, arc));
                let to = arc[TO] as usize;
                if detour < self.depths[to] {
                    self.depths[to] = detour;
                    if mem::replace(&mut self.cursors[to], 1) == 0 {
                        self.work[(head + len) % capacity] = arc[TO];
                        len += 1;
                    }
                }
            }
        }
        // A node out of reach stays so, and its price no longer matters.
        let mut is_wanted = false;
        for node in (0..capacity).filter(|&node| self.depths[node] != NONE) {
            self.prices[node] = self.prices[node].wrapping_add(self.depths[node]);
            is_wanted |= self.surpluses[node].cast_signed() < 0;
        }
        is_wanted
    }
}

/// A finished flow, used up one unit at a time.
///
/// A prepared node's own arcs are those with flow left, and their room is that flow.
pub(super) struct Routes<'s>(Network<'s>);

impl Routes<'_> {
    pub(super) fn node_count(&self) -> u32 {
        self.0.node_count()
    }

    /// Shows `is_route` each of the node's arcs that has flow, and keeps those it accepts.
    pub(super) fn prepare(&mut self, from: u32, mut is_route: impl FnMut(Arc, u32) -> bool) {
        let network = &mut self.0;
        let own = network.own_arcs(from);
        let mut end = own.start;
        for index in own {
            let [to, room, cost, twin] = network.arcs[index];
            let flow = network.arcs[twin as usize][ROOM];
            if flow > 0 && is_route(Arc { from, to, room, cost }, flow) {
                network.arcs[end] = [to, flow, cost, twin];
                end += 1;
            }
        }
        network.splits[from as usize] = end as u32;
        network.cursors[from as usize] = network.starts[from as usize];
    }

    /// Follows one unit from `node` to a node below `limit`. Each node uses its arcs in turn.
    #[inline]
    pub(super) fn follow(&mut self, mut node: u32, limit: u32) -> u32 {
        let Network { arcs, starts, splits, cursors, .. } = &mut self.0;
        while node >= limit {
            let (cursor, end) = (&mut cursors[node as usize], &mut splits[node as usize]);
            if *cursor >= *end {
                *cursor = starts[node as usize];
            }
            let arc = &mut arcs[*cursor as usize];
            node = arc[TO];
            arc[ROOM] -= 1;
            if arc[ROOM] == 0 {
                *end -= 1;
                arcs[*cursor as usize] = arcs[*end as usize];
            } else {
                *cursor += 1;
            }
        }
        node
    }
}
