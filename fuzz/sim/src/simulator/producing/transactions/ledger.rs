//! What each transaction holds and what was said of it, and whether that is true of the logs.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use kafka_producer::Storage;

use super::{GROUPS, INPUT, OUTPUTS};
use crate::simulator::Tally;
use crate::simulator::producing::Rig;
use crate::simulator::visible::{check_nothing_is_open, committed_records};

pub(super) const MOST_TRANSACTIONS: usize = 24;
/// The partition of the input whose offset any transaction may commit.
pub(super) const SHARED_PARTITION: i32 = MOST_TRANSACTIONS as i32;

/// The last that the producer has said of a transaction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Said {
    Open,
    /// A commit has been started, and its outcome is not known.
    MayBeCommitted,
    Committed,
    /// It has failed, and waits for its abort.
    CannotCommit,
    Aborting,
    /// It is aborted, or its producer has ended with no doubt.
    NotCommitted,
}

#[derive(Debug)]
pub(super) struct Transaction {
    pub instance: usize,
    pub begun_at: Duration,
    pub said: Said,
    /// Places in [`Rig::accepted`].
    pub records: Vec<usize>,
    /// By group and partition. Each call names the partition that has the transaction's number.
    pub offsets: BTreeMap<(&'static str, i32), i64>,
}

impl Transaction {
    pub fn is_empty(&self) -> bool {
        self.records.is_empty() && self.offsets.is_empty()
    }
}

/// `transactions` are in the order in which they were begun, which is also that of their commits.
pub(super) fn audit<S: Storage>(rig: &Rig<S>, transactions: &[Transaction], tally: &mut Tally) {
    check_nothing_is_open(&rig.cluster, &OUTPUTS);
    // `Rig::check_log` has seen to it that no record is there twice, or out of order.
    let entries = OUTPUTS.iter().flat_map(|topic| committed_records(&rig.cluster, topic)).flatten();
    let visible = HashMap::<_, _>::from_iter(entries.map(|(key, value)| (value.into_bytes(), key)));
    let mut expected = BTreeMap::new();
    for (number, transaction) in (0..).zip(transactions).filter(|(_, it)| !it.is_empty()) {
        let Transaction { said, records, offsets, .. } = transaction;
        let records = records.iter().map(|&it| visible.contains_key(&rig.accepted[it].value));
        let own = offsets.keys().filter(|&&(_, partition)| partition == number);
        let stored = own.map(|(group, _)| rig.cluster.committed(group, INPUT, number).is_some());
        let seen = Vec::from_iter(records.chain(stored));
        assert!(!seen.contains(&!seen[0]), "transaction {number} is {said:?}, and is torn");
        let name = match (said, seen[0]) {
            (Said::Committed, true) => "committed",
            (Said::MayBeCommitted, true) => "unknown, and committed",
            (Said::MayBeCommitted, false) => "unknown, and not committed",
            (Said::Committed, false) => panic!("transaction {number} is lost after its commit"),
            (_, true) => panic!("transaction {number} is {said:?}, and is committed"),
            (_, false) => "not committed",
        };
        tally.add("transactions: outcome", name, 1);
        if seen[0] {
            expected.extend(offsets);
        }
    }
    for group in GROUPS {
        for partition in 0..=SHARED_PARTITION {
            let stored = rig.cluster.committed(group, INPUT, partition);
            let expected = expected.get(&(group, partition)).copied();
            assert!(stored == expected, "{group} has {stored:?} for {partition}, not {expected:?}");
        }
    }
}
