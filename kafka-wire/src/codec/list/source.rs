//! Where a list's elements come from. Wire bytes here have been checked, so reading them again
//! cannot fail.

use super::{Family, Member, Sink};
use crate::codec::layout::Layout;

#[derive(Clone, Copy)]
pub(super) enum Source<'a, T, F: Family> {
    Wire { bytes: &'a [u8], len: u32, layout: Layout },
    Slice(&'a [T]),
    Iterator(&'a dyn Replay<F>),
    Function(&'a (dyn Fn(&mut Sink<'_, F>) + Sync)),
}

/// An iterator with its type and its elements' lifetime erased.
pub(super) trait Replay<F: Family>: Sync {
    fn replay(&self, sink: &mut Sink<'_, F>);
    fn count(&self) -> usize;
    fn get(&self, index: usize) -> Option<F::Of<'_>>;
}

impl<F: Family, I: Iterator<Item: Member<Family = F>> + Clone + Sync> Replay<F> for I {
    fn replay(&self, sink: &mut Sink<'_, F>) {
        self.clone().for_each(|element| sink.push(element.shorten()));
    }

    fn count(&self) -> usize {
        Iterator::count(self.clone())
    }

    fn get(&self, index: usize) -> Option<F::Of<'_>> {
        self.clone().nth(index).map(Member::shorten)
    }
}
