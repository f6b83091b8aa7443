//! Transaction markers, and the `read_committed` filter, which Kafka leaves to the client.
//!
//! A Fetch response lists each aborted transaction as a producer id and a first offset. The
//! transaction runs from there to that producer's next marker.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

use super::header::field;
use super::{Batch, BatchHeader, Batches, Record};

/// How a transaction ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Marker {
    /// Its records are hidden from `read_committed`.
    Abort = 0,
    /// Its records stand.
    Commit = 1,
}

impl Marker {
    /// Reads the record of a control batch. Other kinds of control record give `None`.
    pub fn of(record: &Record<'_>) -> Option<Self> {
        match i16::from_be_bytes(field(record.key()?, 2)?) {
            0 => Some(Self::Abort),
            1 => Some(Self::Commit),
            _ => None,
        }
    }
}

/// Whether `read_committed` must skip `batch` as the data of an aborted transaction.
///
/// `partition` is all the bytes that the response has for the partition, and `aborted` its list of
/// (producer id, first offset), in any order. Control batches give `false`: skip those at either
/// isolation level.
///
/// This keeps no state and needs no memory. It pays with a pass over `aborted` for each
/// transactional batch and, if the producer is listed, one over the earlier headers. That suits
/// small buffers; for large responses `AbortedIndex` (feature `alloc`) answers the same in
/// logarithmic time.
pub fn is_aborted(
    batch: &BatchHeader,
    partition: &[u8],
    aborted: impl IntoIterator<Item = (i64, i64)>,
) -> bool {
    if !is_transaction_data(batch) {
        return false;
    }
    let begun = aborted.into_iter().filter_map(|(producer_id, first)| {
        (producer_id == batch.producer_id && first <= batch.last_offset()).then_some(first)
    });
    let Some(first) = begun.max() else { return false };
    !Batches::new(partition)
        .flatten()
        .take_while(|earlier| earlier.header.base_offset < batch.base_offset)
        .filter(|earlier| earlier.header.producer_id == batch.producer_id)
        .any(|earlier| earlier.header.base_offset >= first && ends_transaction(&earlier))
}

fn is_transaction_data(batch: &BatchHeader) -> bool {
    batch.is_transactional() && !batch.is_control()
}

/// The first marker after an aborted transaction's start can only be its abort, so one that
/// compaction has emptied counts too. Only a control record of another kind does not.
fn ends_transaction(batch: &Batch<'_>) -> bool {
    let record = || batch.records().ok()?.next()?.ok();
    batch.header.is_control() && record().is_none_or(|record| Marker::of(&record).is_some())
}

/// The aborted transactions of one partition in one response, sorted for look-up.
#[cfg(feature = "alloc")]
#[derive(Debug, Clone, Default)]
pub struct AbortedIndex {
    transactions: Vec<Transaction>,
}

#[cfg(feature = "alloc")]
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Transaction {
    producer_id: i64,
    first: i64,
    marker: i64,
}

#[cfg(feature = "alloc")]
impl AbortedIndex {
    /// An index in which nothing is aborted.
    pub const fn new() -> Self {
        Self { transactions: Vec::new() }
    }

    /// Replaces the contents, reusing the memory. The arguments are those of [`is_aborted`].
    pub fn load(&mut self, partition: &[u8], aborted: impl IntoIterator<Item = (i64, i64)>) {
        let open = |(producer_id, first)| Transaction { producer_id, first, marker: i64::MAX };
        self.transactions.clear();
        self.transactions.extend(aborted.into_iter().map(open));
        if self.transactions.is_empty() {
            return;
        }
        self.transactions.sort_unstable();
        for batch in Batches::new(partition).flatten().filter(ends_transaction) {
            if let Some(index) = self.latest(&batch.header) {
                let marker = &mut self.transactions[index].marker;
                *marker = batch.header.base_offset.min(*marker);
            }
        }
    }

    /// Whether `read_committed` must skip `batch`, as [`is_aborted`] would say.
    pub fn is_aborted(&self, batch: &BatchHeader) -> bool {
        let covers = |index: usize| batch.base_offset <= self.transactions[index].marker;
        is_transaction_data(batch) && self.latest(batch).is_some_and(covers)
    }

    /// The last transaction that the batch's producer began before the batch ends.
    fn latest(&self, batch: &BatchHeader) -> Option<usize> {
        let key = (batch.producer_id, batch.last_offset());
        let after = self.transactions.partition_point(|t| (t.producer_id, t.first) <= key);
        after.checked_sub(1).filter(|&i| self.transactions[i].producer_id == batch.producer_id)
    }
}
