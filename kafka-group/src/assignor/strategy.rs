//! What an assignor is, and how one is run.

use core::fmt::Debug;

use super::scratch::NONE;
use super::{AssignError, Plan, Scratch, Size, UserData, View};

/// A strategy that shares partitions among members, on a classic leader or a KIP-848 coordinator.
pub trait Assignor: Debug + Send + Sync {
    /// The name by which members ask for it.
    fn name(&self) -> &str;

    /// Whether classic members may keep their partitions while they rejoin (KIP-429).
    ///
    /// If so, [`View::owner`] knows who holds what, and [`assign`](super::assign) holds back for
    /// one round each partition that the plan takes from its owner.
    fn is_cooperative(&self) -> bool {
        false
    }

    /// The most words that [`Assignor::assign`] takes from its [`Scratch`] for a group of `size`.
    fn scratch_len(&self, _size: &Size) -> usize {
        0
    }

    /// Gives out, or explicitly withholds, every partition that has a subscriber.
    fn assign(
        &self,
        view: &View<'_>,
        plan: &mut Plan<'_>,
        scratch: &mut Scratch<'_>,
    ) -> Result<(), AssignError>;

    /// Writes the user data of a classic member's subscription; writing nothing makes it null.
    ///
    /// `previous` is the member's last assignment, sorted, and `generation` is when it came.
    fn write_user_data(
        &self,
        _previous: &mut dyn Iterator<Item = (&str, i32)>,
        _generation: i32,
        _out: &mut UserData<'_, '_>,
    ) {
    }
}

/// Runs `assignor`, and returns the member for each slot. A slot without one holds a number above
/// all members'.
pub(super) fn run<'s>(
    assignor: &dyn Assignor,
    view: &View<'_>,
    scratch: &mut Scratch<'s>,
) -> Result<&'s mut [u32], AssignError> {
    let members = scratch.take(view.numbering.slot_count(), NONE)?;
    let mut plan = Plan::new(view, members);
    assignor.assign(view, &mut plan, &mut scratch.lend())?;
    plan.check_complete()?;
    Ok(members)
}
