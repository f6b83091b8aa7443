//! The machine that finds the records which were given back and are due again, in all partitions.

use core::time::Duration;

use super::{context::Context, partition::given_back::Retry, table::Table};
use crate::Storage;

#[derive(Debug)]
pub(crate) struct Redelivery {
    /// When the next record is due, among the partitions that could deliver at the last search.
    next_due: Option<Duration>,
    /// The revision at the last search that found nothing. A change may have resumed a partition.
    idle_at: Option<u64>,
    /// Some partition may have a record that was given back.
    is_in_use: bool,
    /// Where the next search starts. It stays at a partition for as long as that has records.
    next_slot: usize,
}

impl Redelivery {
    pub const IDLE: Self = Self { next_due: None, idle_at: None, is_in_use: false, next_slot: 0 };

    pub fn add(&mut self, due: Duration) {
        self.is_in_use = true;
        self.next_due = Some(self.next_due.map_or(due, |other| other.min(due)));
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.next_due
    }

    pub fn handle_timeout(&mut self, now: Duration, cx: &mut Context) {
        if self.next_due.take_if(|due| now >= *due).is_some() {
            self.idle_at = None;
            cx.bump_room();
        }
    }

    /// The slot of a partition that has a record to deliver again.
    #[inline]
    pub fn find_due<S: Storage>(
        &mut self,
        now: Duration,
        table: &Table<S>,
        cx: &mut Context,
    ) -> Option<usize> {
        if self.is_in_use { self.search(now, table, cx) } else { None }
    }

    pub fn take_due<S: Storage>(
        &mut self,
        now: Duration,
        table: &mut Table<S>,
        cx: &mut Context,
    ) -> Option<(usize, Retry)> {
        let slot = self.find_due(now, table, cx)?;
        Some((slot, table.retries_mut(slot).pop()?))
    }

    fn search<S: Storage>(
        &mut self,
        now: Duration,
        table: &Table<S>,
        cx: &mut Context,
    ) -> Option<usize> {
        self.handle_timeout(now, cx);
        if self.idle_at == Some(cx.fetch_revision()) {
            return None;
        }
        let (count, mut is_in_use, mut next_due) = (table.rows().len(), false, None);
        for slot in (0..count).map(|step| (self.next_slot + step) % count) {
            let Some(due) = table.details(slot).retries.next_due() else { continue };
            is_in_use = true;
            if !table.rows()[slot].may_deliver() {
                continue;
            }
            if now >= due {
                self.next_slot = slot;
                return Some(slot);
            }
            next_due = Some(due.min(next_due.unwrap_or(due)));
        }
        (self.is_in_use, self.next_due) = (is_in_use, next_due);
        self.idle_at = Some(cx.fetch_revision());
        None
    }
}
