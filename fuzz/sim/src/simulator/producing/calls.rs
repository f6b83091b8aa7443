//! The calls for transactions, which wait as a driver's do.

use std::time::Duration;

use kafka_producer::transaction::{GroupMember, Offset, TransactionError};
use kafka_producer::{Producer, Storage};

use super::rig::{Rig, ms};

/// No call takes so long once the faults are over.
pub(super) const LONG_WAIT: Duration = ms(600_000);

impl<S: Storage> Rig<S> {
    /// Makes a call again at each new revision, until it has finished or `patience` is over.
    pub fn call(
        &mut self,
        patience: Duration,
        call: impl Fn(&mut Producer<S>, Duration) -> Result<(), TransactionError>,
    ) -> Result<(), TransactionError> {
        let (deadline, mut refused_at) = (self.now + patience, None);
        loop {
            let (result, revision) = (call(&mut self.producer, self.now), self.producer.revision());
            if !result.is_err_and(|error| error.is_temporary()) {
                assert_ne!(refused_at, Some(revision), "a call has ended with no new revision");
                return result;
            }
            if self.now >= deadline {
                return result;
            }
            refused_at = Some(revision);
            self.run_until(deadline, |rig| rig.producer.revision() != revision);
            if self.now >= deadline {
                // What has just been reported may have more to follow at this instant.
                self.run_for(Duration::ZERO);
            }
        }
    }

    /// Opens a transaction.
    pub fn begin(&mut self) -> Result<(), TransactionError> {
        self.call(LONG_WAIT, Producer::begin_transaction)
    }

    /// Has the transaction commit offsets for a group with no members.
    pub fn send_offsets(
        &mut self,
        group: &str,
        offsets: &[Offset<'_>],
    ) -> Result<(), TransactionError> {
        let member = GroupMember::outside(group);
        self.call(LONG_WAIT, |producer, now| producer.send_offsets(now, &member, offsets))
    }

    /// Commits the transaction.
    pub fn commit(&mut self) -> Result<(), TransactionError> {
        self.call(LONG_WAIT, Producer::commit_transaction)
    }

    /// Aborts the transaction.
    pub fn abort(&mut self) -> Result<(), TransactionError> {
        self.call(LONG_WAIT, Producer::abort_transaction)
    }
}
