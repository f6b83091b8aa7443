//! Choosing the partition that delivers next. Each has a turn of one batch, and one that cannot take
//! its turn is parked.

use kafka_offsets::tracker::Tracker;

use super::{partition::Pace, table::FetchTable};
use crate::{Storage, storage::List};

pub(super) struct Rotation {
    /// The row whose turn it is.
    current: Option<usize>,
    /// The place in the table's list of the row that is next.
    next_turn: usize,
    /// The table's revision when there was last nothing to deliver.
    idle_at: Option<u64>,
}

impl Rotation {
    pub const NEW: Self = Self { current: None, next_turn: 0, idle_at: None };

    /// The row whose turn it is, or else the next that can deliver.
    #[inline]
    pub fn choose<S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &Tracker<S::Offsets>,
    ) -> Option<usize> {
        // No partition is to blame for that, so none is parked.
        if tracker.is_at_limit() {
            return None;
        }
        if self.current.is_none_or(|index| !takes_turn(index, table, tracker)) {
            self.current = None;
            if self.idle_at != Some(table.delivery_revision(tracker)) {
                self.current = self.find_next(table, tracker);
                self.idle_at = self.current.is_none().then(|| table.delivery_revision(tracker));
            }
        }
        self.current
    }

    /// A row has finished a batch.
    pub fn end_turn(&mut self, index: usize) {
        self.current.take_if(|current| *current == index);
    }

    /// Rows that have run out or gone stale leave the list.
    fn find_next<S: Storage>(
        &mut self,
        table: &mut FetchTable<S>,
        tracker: &Tracker<S::Offsets>,
    ) -> Option<usize> {
        let mut unseen = table.rotation.len();
        while unseen > 0 {
            let turn = self.next_turn % table.rotation.len();
            let index = table.rotation[turn] as usize;
            let is_stale = tracker.partition_at(table[index].token()).is_none();
            if is_stale {
                table.drop_batches(index);
            }
            if takes_turn(index, table, tracker) {
                self.next_turn = turn + 1;
                return Some(index);
            }
            // One that was evicted stays, or nobody would see when it can deliver again.
            if table[index].queue.is_empty() && (is_stale || table[index].pace != Pace::Evicted) {
                table.rotation.remove_unordered(turn);
                table[index].is_in_rotation = false;
                // The row that has taken its place may be one that was seen, so the count restarts.
                (self.next_turn, unseen) = (turn, table.rotation.len());
            } else {
                (self.next_turn, unseen) = (turn + 1, unseen - 1);
            }
        }
        None
    }
}

#[inline]
fn takes_turn<S: Storage>(
    index: usize,
    table: &mut FetchTable<S>,
    tracker: &Tracker<S::Offsets>,
) -> bool {
    table[index].split.is_none() && can_deliver(index, table, tracker)
}

/// Whether a row has a batch and may deliver it. Its pace follows.
#[inline]
pub(super) fn can_deliver<S: Storage>(
    index: usize,
    table: &mut FetchTable<S>,
    tracker: &Tracker<S::Offsets>,
) -> bool {
    let row = &table[index];
    let may_deliver = tracker.deliverable(row.token()).is_some();
    let pace = match row.pace {
        Pace::Evicted if !may_deliver => Pace::Evicted,
        _ if may_deliver && row.split.is_none() => Pace::Active,
        _ => Pace::Parked,
    };
    if pace != row.pace {
        table.set_pace(index, pace);
    }
    may_deliver && !table[index].queue.is_empty()
}
