//! The machine that finds the records which were given back and are due again, in all partitions.

use core::time::Duration;

use super::{context::Context, table::Table};
use crate::Storage;

#[derive(Debug)]
pub(crate) struct Redelivery {
    /// When the next record becomes due.
    timer: Option<Duration>,
    /// The revision at the last search that found none due. A change may have resumed a partition.
    idle_at: Option<u64>,
    /// Some partition may have a record that was given back.
    is_in_use: bool,
    /// Where the next search starts. It stays at a partition for as long as that has records.
    next_slot: usize,
}

impl Redelivery {
    pub const IDLE: Self = Self { timer: None, idle_at: None, is_in_use: false, next_slot: 0 };

    /// A partition has a record that becomes due then.
    pub fn add(&mut self, due: Duration) {
        self.is_in_use = true;
        self.timer = Some(self.timer.map_or(due, |other| other.min(due)));
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.timer
    }

    pub fn handle_timeout<S: Storage>(
        &mut self,
        now: Duration,
        table: &Table<S>,
        cx: &mut Context,
    ) {
        if self.timer.is_some_and(|due| now >= due) {
            let times = table.slots().filter_map(|slot| table.details(slot).retries.next_due());
            (self.timer, self.idle_at) = (times.filter(|&due| due > now).min(), None);
            cx.bump_room();
        }
    }

    /// The slot of a partition that `is_wanted`, and has a record to deliver again.
    #[inline]
    pub fn find_due<S: Storage>(
        &mut self,
        now: Duration,
        is_wanted: &dyn Fn(usize) -> bool,
        table: &Table<S>,
        cx: &mut Context,
    ) -> Option<usize> {
        if !self.is_in_use {
            return None;
        }
        self.handle_timeout(now, table, cx);
        if self.idle_at == Some(cx.fetch_revision()) {
            return None;
        }
        let (count, mut is_any_due) = (table.rows().len(), false);
        for slot in (0..count).map(|step| (self.next_slot + step) % count) {
            if is_due(now, slot, table) {
                if is_wanted(slot) {
                    self.next_slot = slot;
                    return Some(slot);
                }
                is_any_due = true;
            }
        }
        self.is_in_use = table.slots().any(|slot| table.details(slot).retries.next_due().is_some());
        self.idle_at = (!is_any_due).then_some(cx.fetch_revision());
        None
    }
}

/// Whether a partition has a record to deliver again.
pub(crate) fn is_due<S: Storage>(now: Duration, slot: usize, table: &Table<S>) -> bool {
    table.rows().get(slot).is_some_and(|row| row.may_deliver())
        && table.details(slot).retries.next_due().is_some_and(|due| now >= due)
}
