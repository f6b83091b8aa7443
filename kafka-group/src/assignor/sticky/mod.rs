//! The sticky assignors, as a minimum-cost flow of partitions to members.
//!
//! [`layout`] pools the partitions that are interchangeable and joins the pools to the members.
//! [`balance`] finds how many partitions each member has in the evenest assignments, and
//! [`network`] then finds the cheapest flow with those loads. The network has an arc for each pool
//! and subscriber, not for each partition, so in most groups it is tiny.

mod balance;
mod layout;
mod network;

use super::claims::{Claims, Owners};
use super::scratch::words;
use super::{AssignError, Assignor, Plan, Scratch, Size, StickyUserData, UserData, View};
use layout::Layout;
use network::Network;

/// `sticky`: the assignment of [`CooperativeSticky`] under the eager protocol. Members revoke
/// everything before they rejoin, and recall in their user data what they had.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sticky;

impl Assignor for Sticky {
    fn name(&self) -> &str {
        "sticky"
    }

    fn scratch_len(&self, size: &Size) -> usize {
        Claims::scratch_len(size).saturating_add(scratch_len(size))
    }

    fn assign(
        &self,
        view: &View<'_>,
        plan: &mut Plan<'_>,
        scratch: &mut Scratch<'_>,
    ) -> Result<(), AssignError> {
        let mut claims = Claims::new(&view.numbering, scratch)?;
        for member in 0..view.member_count() {
            let data = view.subscription(member).and_then(|subscription| subscription.user_data());
            if let Some(Ok(last)) = data.map(StickyUserData::parse) {
                claims.add_all(&view.numbering, member, last.generation(), last.partitions());
            }
        }
        assign(view, claims.finish(), plan, scratch)
    }

    fn write_user_data(
        &self,
        previous: &mut dyn Iterator<Item = (&str, i32)>,
        generation: i32,
        out: &mut UserData<'_, '_>,
    ) {
        let mut previous = previous.peekable();
        if generation >= 0 || previous.peek().is_some() {
            out.write_partitions(&mut previous);
            out.write(&generation.to_be_bytes());
        }
    }
}

/// `cooperative-sticky`: as even a share as the subscriptions allow, reached with the fewest moves.
///
/// Where racks are known (KIP-881), balance still comes first. Then partitions stay with an owner
/// in one of their racks, then as many as possible go to such a member, and then the rest stay.
#[derive(Clone, Copy, Debug, Default)]
pub struct CooperativeSticky;

impl Assignor for CooperativeSticky {
    fn name(&self) -> &str {
        "cooperative-sticky"
    }

    fn is_cooperative(&self) -> bool {
        true
    }

    fn scratch_len(&self, size: &Size) -> usize {
        scratch_len(size)
    }

    fn assign(
        &self,
        view: &View<'_>,
        plan: &mut Plan<'_>,
        scratch: &mut Scratch<'_>,
    ) -> Result<(), AssignError> {
        assign(view, view.owners, plan, scratch)
    }

    /// Java's form, for leaders too old to read the subscription's own generation.
    fn write_user_data(
        &self,
        _previous: &mut dyn Iterator<Item = (&str, i32)>,
        generation: i32,
        out: &mut UserData<'_, '_>,
    ) {
        out.write(&generation.to_be_bytes());
    }
}

pub(super) fn scratch_len(size: &Size) -> usize {
    let (nodes, arcs) = Layout::network_bound(size);
    words([
        (Layout::scratch_len(size), 1),
        (Network::scratch_len(nodes, arcs), 1),
        (balance::scratch_len(nodes, size.members), 1),
    ])
}

pub(super) fn assign(
    view: &View<'_>,
    owners: Owners<'_>,
    plan: &mut Plan<'_>,
    scratch: &mut Scratch<'_>,
) -> Result<(), AssignError> {
    let mut layout = Layout::new(view, owners, scratch)?;
    let mut network = Network::new(layout.node_count()?, scratch, |arc| layout.for_each_arc(arc))?;
    layout.supply(&mut network);
    let floors = balance::floors(&mut network, view.member_count(), scratch)?;

    network.clear();
    layout.supply(&mut network);
    layout.demand(&mut network, floors);
    network.flow_cheaply();
    layout.write_plan(network, plan.slots_mut());
    Ok(())
}
