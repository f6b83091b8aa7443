//! What a partition's leader checks before it takes a transaction's records or offsets (KIP-890).

use kafka_wire::ErrorCode;

use super::Producer;
use crate::Cluster;

/// What a request's version says of its client.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generation {
    /// It adds its partitions itself.
    Old,
    /// It adds them itself, and knows the error `TRANSACTION_ABORTABLE`.
    KnowsAbortable,
    /// It leaves that to the partition's leader.
    New,
}

impl Generation {
    /// That of a request at `version`, if the new protocol starts at `first_new`.
    pub(crate) fn of(version: i16, first_new: i16) -> Self {
        match version - first_new {
            0.. => Self::New,
            -1 => Self::KnowsAbortable,
            _ => Self::Old,
        }
    }
}

/// A batch of a Produce, or the offsets of a TxnOffsetCommit.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TransactionalWrite<'a> {
    pub(crate) transactional_id: &'a str,
    pub(crate) producer: Producer,
    pub(crate) topic: &'a str,
    pub(crate) partition: i32,
    pub(crate) generation: Generation,
}

impl Cluster {
    /// Makes sure that a marker will follow the write, so that no transaction is left hanging.
    pub(crate) fn admit(&mut self, write: TransactionalWrite<'_>) -> Result<(), ErrorCode> {
        let TransactionalWrite { transactional_id: id, producer, generation, .. } = write;
        if let Some(known) = self.find_log(write.topic, write.partition)?.producer(producer.id()) {
            if producer.epoch() < known.epoch {
                return Err(ErrorCode::INVALID_PRODUCER_EPOCH);
            }
            // The coordinator is asked only about a transaction's first write. So a later one is
            // taken even after EndTxn, until the marker arrives.
            if known.is_in_transaction(producer.epoch()) {
                return Ok(());
            }
        }
        let node = self.transaction_coordinator_node(id);
        let node = node.ok_or(ErrorCode::COORDINATOR_NOT_AVAILABLE)?;
        let partition = (write.topic.to_owned(), write.partition);
        let verdict = match generation {
            Generation::New => self.add_to_transaction(node, id, producer, vec![partition]),
            Generation::Old | Generation::KnowsAbortable => {
                let entry = self.transactions.entry(node, id)?;
                entry.ok_or(ErrorCode::INVALID_PRODUCER_ID_MAPPING)?.verify(producer, &partition)
            }
        };
        verdict.map_err(|code| match code {
            ErrorCode::PRODUCER_FENCED => ErrorCode::INVALID_PRODUCER_EPOCH,
            ErrorCode::TRANSACTION_ABORTABLE if generation == Generation::Old => {
                ErrorCode::INVALID_TXN_STATE
            }
            code => code,
        })
    }
}
