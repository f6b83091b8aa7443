//! The path of every record: fetched, delivered, acked.

use super::{AckMode, Position, Tracker, partition::Phase, place::Place};
use crate::Storage;

/// The right to read a partition from where it stands.
///
/// Keep it with each fetch and with the data that the fetch brings. It goes stale when the
/// partition is lost, moved or rewound, and calls with a stale one do nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Reading {
    pub(super) slot: u32,
    pub(super) serial: u64,
}

impl Reading {
    /// A number for the partition that is unique while it is ours and below the most partitions
    /// ever held at once, so that a host can index tables of its own.
    #[inline]
    pub const fn index(self) -> usize {
        self.slot as usize
    }
}

/// Stands for one delivered record, so that a worker can [`ack`](Tracker::ack) it without holding
/// it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Receipt {
    slot: u32,
    generation: i32,
    run: u64,
    offset: i64,
}

impl Receipt {
    /// The record's offset.
    pub const fn offset(self) -> i64 {
        self.offset
    }

    /// The [generation](Tracker::set_generation) that granted the record's partition. A later owner
    /// has a higher one, for as long as Kafka remembers the group.
    #[inline]
    pub const fn generation(self) -> Option<i32> {
        if self.generation < 0 { None } else { Some(self.generation) }
    }
}

/// Makes the receipts of the records after the one in hand, for a host that hands out a run of them
/// in order and only then [delivers](Tracker::deliver) the last. Keep it from the application.
#[derive(Debug)]
pub struct Receipts {
    last: Receipt,
}

impl Receipts {
    /// The receipt of the next record, unless its offset is not beyond the last one's.
    #[inline]
    pub fn next(&mut self, offset: i64) -> Option<Receipt> {
        (offset > self.last.offset).then(|| {
            self.last.offset = offset;
            self.last
        })
    }
}

/// What an ack achieved.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Acked {
    /// The record is processed, and will be committed once those before it are.
    Processed,
    /// The partition is no longer ours. The work is remembered, and is committed if the partition
    /// comes back with its committed offset unchanged.
    Late,
    /// Nothing: the record was acked before, or the partition has started again elsewhere.
    Stale,
}

impl<S: Storage> Tracker<S> {
    /// A fetch brought whole batches up to `next`, which is where the next fetch starts.
    pub fn handle_fetched(&mut self, reading: Reading, next: Position) {
        if let Some(slot) = self.table.current(reading) {
            let partition = &mut self.table.partitions[slot];
            if next.offset() > partition.fetched.offset {
                (partition.fetched, partition.is_new) = (next.into(), false);
            }
        }
    }

    /// A fetch showed the high watermark. Lag is counted up to there, under either isolation level.
    pub fn handle_log_end(&mut self, reading: Reading, offset: i64) {
        if let Some(slot) = self.table.current(reading).filter(|_| offset >= 0) {
            self.table.partitions[slot].log_end = Some(offset);
        }
    }

    /// A fetch under `read_committed` showed the last stable offset, beyond which it brings nothing.
    pub fn handle_stable_end(&mut self, reading: Reading, offset: i64) {
        if let Some(slot) = self.table.current(reading) {
            self.table.partitions[slot].stable_end = (offset >= 0).then_some(offset);
        }
    }

    /// The host dropped what it had fetched and not delivered, so that must be fetched again.
    pub fn rewind(&mut self, reading: Reading) {
        if let Some(slot) = self.table.current(reading) {
            self.drop_fetched(slot);
        }
    }

    /// The offset from which records may be delivered now. There is none while the partition is
    /// paused, being revoked, has its window full or is
    /// [committing its start](super::PartitionView::is_committing_start), or when the reading is
    /// stale.
    #[inline]
    pub fn deliverable(&self, reading: Reading) -> Option<i64> {
        let slot = self.table.current(reading)?;
        let partition = &self.table.partitions[slot];
        let is_held = partition.paused || partition.commit.holds_delivery;
        (partition.is_active() && !is_held && self.has_room(slot))
            .then_some(partition.delivered.offset)
    }

    /// Hands the record at `record` to the application. It is refused when the partition is not
    /// [`deliverable`](Self::deliverable), or has passed that offset.
    ///
    /// In in-order mode this acks the record before it.
    #[inline]
    pub fn deliver(&mut self, reading: Reading, record: Position) -> Option<Receipt> {
        let record = Place::from(record);
        self.ack_held();
        self.deliverable(reading).filter(|&from| from <= record.offset)?;
        let next = Place { offset: record.offset.checked_add(1)?, ..record };
        self.table.details[reading.index()].window.open(record);
        let partition = &mut self.table.partitions[reading.index()];
        if partition.unfinished == 0 {
            (partition.processed, partition.moved) = (Some(record), true);
            // To take a record is to be done with `Assigned`, even with no poll for events between.
            partition.in_hand = None;
        }
        partition.unfinished += 1;
        partition.delivered = next;
        if partition.fetched.offset < next.offset {
            partition.fetched = next;
        }
        let (generation, run) = (partition.generation, partition.run);
        let receipt = Receipt { slot: reading.slot, generation, run, offset: record.offset };
        self.held = (self.config.ack_mode == AckMode::InOrder).then_some(receipt);
        Some(receipt)
    }

    /// The record in hand, which asking for more will ack. There is none in explicit mode.
    #[inline]
    pub const fn held(&self) -> Option<Receipt> {
        self.held
    }

    /// The source of receipts for the records that follow the one in hand, if there is one.
    pub fn receipts_after_held(&self) -> Option<Receipts> {
        self.held.map(|last| Receipts { last })
    }

    /// The record in hand will outlive the next one, so it needs an [`ack`](Self::ack) of its own
    /// even in in-order mode.
    #[inline]
    pub fn detach(&mut self) {
        self.held = None;
    }

    /// There is nothing to deliver before `next`: the rest was compacted away, aborted, or markers.
    pub fn skip_to(&mut self, reading: Reading, next: Position) {
        self.handle_fetched(reading, next);
        let Some(slot) = self.table.current(reading) else { return };
        let (partition, next) = (&mut self.table.partitions[slot], Place::from(next));
        if next.offset > partition.delivered.offset {
            partition.delivered = next;
            if partition.unfinished == 0 {
                partition.processed = Some(next);
            }
        }
    }

    /// Marks a record as processed. It always fits, and never fails.
    #[inline]
    pub fn ack(&mut self, receipt: Receipt) -> Acked {
        let slot = receipt.slot as usize;
        if self.table.partitions.get(slot).is_none_or(|partition| partition.run != receipt.run) {
            return Acked::Stale;
        }
        let was_full = !self.has_room(slot);
        let window = &mut self.table.details[slot].window;
        if !window.finish(receipt.offset) {
            return Acked::Stale;
        }
        let partition = &mut self.table.partitions[slot];
        partition.unfinished -= 1;
        partition.processed = Some(window.lowest().unwrap_or(partition.delivered));
        let acked = if partition.late { Acked::Late } else { Acked::Processed };
        let awaited = !(partition.is_active() && partition.phase == Phase::Reading);
        if was_full || (awaited && partition.unfinished == 0) {
            self.unblock();
        }
        acked
    }

    /// The application asks for more: in in-order mode, that acks the record that it had in hand.
    #[inline]
    pub fn ack_held(&mut self) {
        if let Some(receipt) = self.held.take() {
            self.ack(receipt);
        }
    }

    /// A number that changes whenever a partition may have become ready to fetch, deliver or hand
    /// over. While it stands still, a host that found nothing to do need not look again.
    #[inline]
    pub const fn revision(&self) -> u64 {
        self.serial
    }

    #[inline]
    pub(super) fn has_room(&self, slot: usize) -> bool {
        self.table.partitions[slot].unfinished < self.config.max_unfinished
            && self.table.details[slot].window.has_room()
    }

    #[cold]
    fn unblock(&mut self) {
        self.next_serial();
        self.lookups.stir();
        self.hand_over.stir();
    }
}
