//! The threads and tasks that wait for the machine, and what for.

use std::{collections::BTreeMap, task::Waker, time::Duration, vec::Vec};

use crate::{Consumer, Heap, Split};

/// What the application waits for, beside events.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Awaited {
    Record,
    Batch { records: u32, bytes: usize, deadline: Duration },
}

impl Awaited {
    /// Asks on the application's behalf, which counts as its progress.
    pub fn is_there(self, machine: &mut Consumer<Heap>, now: Duration) -> bool {
        match self {
            Self::Record => machine.poll_batch(now).is_some() || machine.has_given_back(now, None),
            Self::Batch { records, bytes, deadline } => {
                machine.gather(now, records, bytes, deadline)
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Waiting {
    /// The application has asked in vain, and has not been woken since.
    pub application: Option<Awaited>,
    /// Those who wait for a record, an event or a commit.
    wakers: Vec<Waker>,
    /// The readers of split partitions, by their index.
    splits: BTreeMap<usize, (Split, Waker)>,
}

impl Waiting {
    pub fn add(&mut self, waker: &Waker) {
        if !self.wakers.iter().any(|known| known.will_wake(waker)) {
            self.wakers.push(waker.clone());
        }
    }

    /// Gives the waker of an earlier reader of the same partition, whose split has ended.
    pub fn add_split(&mut self, split: Split, waker: &Waker) -> Option<Waker> {
        let former = self.splits.insert(split.index(), (split, waker.clone()));
        former.filter(|(other, _)| *other != split).map(|(_, waker)| waker)
    }

    pub fn has_splits(&self) -> bool {
        !self.splits.is_empty()
    }

    /// A task may have given up waiting. One that has not asks again.
    pub fn wake_application(&mut self, wakers: &mut Vec<Waker>) {
        self.application = None;
        wakers.append(&mut self.wakers);
    }

    /// Wakes the readers of split partitions that have something to see: all, or the one at `index`.
    pub fn wake_splits(
        &mut self,
        index: Option<usize>,
        machine: &mut Consumer<Heap>,
        now: Duration,
        wakers: &mut Vec<Waker>,
    ) {
        let range = index.map_or(0..=usize::MAX, |index| index..=index);
        let ready = self.splits.extract_if(range, |_, &mut (split, _)| {
            machine.poll_split(now, split).is_ready() || machine.has_given_back(now, Some(split))
        });
        wakers.extend(ready.map(|(_, (_, waker))| waker));
    }

    pub fn wake_all(&mut self, wakers: &mut Vec<Waker>) {
        self.wake_application(wakers);
        wakers.extend(core::mem::take(&mut self.splits).into_values().map(|(_, waker)| waker));
    }
}
