//! Commands, from any thread.

use std::{fmt, num::NonZeroU32, sync::Arc, time::Duration};

use kafka_group::member::CloseMode;
use kafka_offsets::tracker::{Acked, CommitId, Position, Receipt, Scope, Target};

use super::{
    Batch, CommitCaller, CommitReport, Error, GroupMetadata, OwnedRecord,
    commit::AwaitedCommit,
    record::Acker,
    shared::{Shared, State},
};
use crate::{Consumer, Heap, Login};

/// Commands a driver's consumer. It is cheap to clone, and works from any thread and while a
/// record is held. But for the commits and acks, each method is that of the same name on
/// [`crate::Consumer`].
#[derive(Clone)]
pub struct Handle {
    pub(crate) shared: Arc<Shared>,
}

impl Handle {
    /// Joins the group for these topics, in place of any earlier ones.
    pub fn subscribe(&self, topics: impl IntoIterator<Item: AsRef<str>>) -> Result<(), Error> {
        Ok(self.command(|machine, now| machine.subscribe(now, topics))?)
    }

    /// Joins the group for every topic whose whole name matches `pattern`.
    pub fn subscribe_pattern(&self, pattern: &str) -> Result<(), Error> {
        Ok(self.command(|machine, now| machine.subscribe_pattern(now, pattern))?)
    }

    /// Whether its partitions come from a group, and are not assigned by hand.
    pub fn is_subscribed(&self) -> bool {
        self.shared.lock().0.machine.is_subscribed()
    }

    /// Makes a classic group rebalance.
    pub fn rejoin(&self) {
        self.command(Consumer::rejoin);
    }

    /// Hands the partitions of a subscription over, and leaves the group.
    pub fn unsubscribe(&self) {
        self.command(Consumer::unsubscribe);
    }

    /// Reads this partition without being a member of a group.
    pub fn assign(&self, topic: &str, partition: i32) -> Result<(), Error> {
        Ok(self.command(|machine, _| machine.assign(topic, partition))?)
    }

    /// Hands over a partition that was assigned by hand. The application has `timeout` to drain it.
    pub fn unassign(&self, topic: &str, partition: i32, timeout: Duration) -> Result<(), Error> {
        Ok(self.command(|machine, now| machine.unassign(now, topic, partition, timeout))?)
    }

    /// Stops delivery until [`resume`](Self::resume), whatever rebalances come between.
    pub fn pause(&self, scope: Scope<'_>) -> Result<(), Error> {
        Ok(self.command(|machine, _| machine.pause(scope))?)
    }

    /// Undoes a pause.
    pub fn resume(&self, scope: Scope<'_>) -> Result<(), Error> {
        Ok(self.command(|machine, _| machine.resume(scope))?)
    }

    /// Moves a partition.
    pub fn seek(&self, topic: &str, partition: i32, target: Target) -> Result<(), Error> {
        Ok(self.command(|machine, _| machine.seek(topic, partition, target))?)
    }

    /// Steps over a batch that cannot be read.
    pub fn skip_batch(&self, topic: &str, partition: i32) -> Result<(), Error> {
        Ok(self.command(|machine, _| machine.skip_batch(topic, partition))?)
    }

    /// Marks a record as processed. Acks may come in any order.
    #[inline]
    pub fn ack(&self, receipt: Receipt) -> Acked {
        self.shared.ack(receipt)
    }

    /// Marks a record and all earlier ones of its partition as processed, but for those that were
    /// given back. In a share group, where offsets can go back, that means those with lower offsets which
    /// were acquired no later.
    pub fn ack_through(&self, receipt: Receipt) -> Acked {
        self.shared.with_acks(Some(receipt.index()), |State { machine, .. }, now| {
            let earlier = machine.ack_run(now, receipt.and_earlier());
            // It may itself have been given back before.
            let last = machine.ack(now, receipt);
            if last == Acked::Stale { earlier } else { last }
        })
    }

    /// Marks the records of a batch as processed, but for those that have been given back since.
    pub fn ack_batch(&self, batch: &Batch) {
        self.shared.with_acks(None, |State { machine, .. }, now| {
            for (first, end) in batch.runs() {
                // A run would not cover a record that was given back, which comes alone.
                match end - first.offset() {
                    1 => machine.ack(now, first),
                    _ => machine.ack_run(now, first.until(end)),
                };
            }
        });
    }

    /// In a share group, has a record delivered again, to any member. That uses up one of its few
    /// deliveries. To wait first, use [`give_back`](Self::give_back).
    #[cfg(feature = "share")]
    pub fn release(&self, receipt: Receipt) -> Result<Acked, Error> {
        self.shared.decide(receipt, Consumer::release)
    }

    /// In a share group, says that a record cannot be processed. No member gets it again.
    #[cfg(feature = "share")]
    pub fn reject(&self, receipt: Receipt) -> Result<Acked, Error> {
        self.shared.decide(receipt, Consumer::reject)
    }

    /// In a share group, says on how many records the application works at once, if it takes more than
    /// that to queue them. It is then given only as many more as it is about to need.
    #[cfg(feature = "share")]
    pub fn set_concurrency(&self, workers: NonZeroU32) {
        self.command(|machine, _| machine.set_concurrency(workers));
    }

    /// Has a record delivered again after `delay`, while its partition goes on. No commit passes it
    /// meanwhile. If the partition is handed over first, its next owner starts with this record.
    ///
    /// Says whether it was [unfinished](Self::is_unfinished). If not, nothing happens.
    ///
    /// In a share group the record keeps its lock for the `delay`, and is then released.
    pub fn give_back(&self, record: &OwnedRecord, delay: Duration) -> bool {
        #[cfg(feature = "share")]
        if self.shared.is_share {
            return self.command(|machine, now| machine.give_back(now, record.receipt(), delay))
                == Ok(true);
        }
        let copy = record.compact();
        let (mut state, now) = self.shared.lock();
        let State { machine, buffers, .. } = &mut *state;
        // Growable storage has room for every record that can be unfinished.
        let is_taken = machine.give_back(now, copy.receipt(), delay) == Ok(true);
        if is_taken {
            buffers.give_back(copy, machine);
        }
        drop(state);
        self.shared.wake_network();
        is_taken
    }

    /// Whether a record still needs its ack. It does not once it is acked or given back, or its
    /// partition is lost or sought, so a worker may skip it then.
    #[inline]
    pub fn is_unfinished(&self, receipt: Receipt) -> bool {
        self.shared.lock_beside_runs().0.machine.is_unfinished(receipt)
    }

    /// Whether a record's partition is still ours, and has not been sought since. The record may be acked.
    pub fn is_current(&self, receipt: Receipt) -> bool {
        self.shared.lock().0.machine.is_current(receipt)
    }

    /// Leaves records to the next owner: no commit passes them, no hand-over waits for them, and they
    /// are not delivered again.
    pub(crate) fn abandon(&self, records: &[OwnedRecord]) {
        self.command(|machine, now| {
            for record in records {
                // Growable storage has room for every record that can be unfinished.
                _ = machine.give_back(now, record.receipt(), Duration::MAX);
            }
        });
    }

    /// Changes `max.unfinished.records`.
    pub(crate) fn set_max_unfinished(&self, records: u32) {
        let records = NonZeroU32::new(records).unwrap_or(NonZeroU32::MIN);
        self.command(|machine, _| machine.set_max_unfinished(records));
    }

    /// Sets the text that is stored with this partition's commits.
    pub fn set_commit_metadata(
        &self,
        topic: &str,
        partition: i32,
        text: &str,
    ) -> Result<(), Error> {
        Ok(self.command(|machine, _| machine.set_commit_metadata(topic, partition, text))?)
    }

    /// Commits what is acked, and blocks until the coordinator has answered. [`Error::Commit`] has
    /// the result of each partition.
    ///
    /// A handle's commits never ack the record in hand, as the reader may still be at work on it.
    /// The consumer's own `commit` does.
    ///
    /// In a task use [`commit_async`](Self::commit_async).
    pub fn commit_blocking(&self) -> Result<CommitReport, Error> {
        CommitCaller::Other.block(&self.shared)
    }

    /// As [`commit_blocking`](Self::commit_blocking), for a task in any runtime. If the future is
    /// dropped, the commit goes on, and is reported as an event.
    pub async fn commit_async(&self) -> Result<CommitReport, Error> {
        CommitCaller::Other.wait(&self.shared).await
    }

    /// Starts to commit what is acked. Exactly one [`Event::Committed`](super::Event) covers the
    /// id.
    pub fn start_commit(&self) -> CommitId {
        CommitCaller::Other.start(&self.shared)
    }

    /// Commits these positions, each of which names the next record to read, and blocks until the
    /// coordinator has answered. See [`crate::Consumer::commit_offsets`].
    pub fn commit_offsets_blocking(
        &self,
        offsets: &[(&str, i32, Position)],
    ) -> Result<CommitReport, Error> {
        AwaitedCommit::of_offsets(&self.shared, offsets)?.block()
    }

    /// As [`commit_offsets_blocking`](Self::commit_offsets_blocking), for a task in any runtime. If the
    /// future is dropped, the commit goes on, and is reported as an event.
    pub async fn commit_offsets_async(
        &self,
        offsets: &[(&str, i32, Position)],
    ) -> Result<CommitReport, Error> {
        AwaitedCommit::of_offsets(&self.shared, offsets)?.wait().await
    }

    /// Replaces the SASL credentials, as when a token has been refreshed.
    pub fn set_login(&self, login: Login<'_>) -> Result<(), Error> {
        Ok(self.command(|machine, _| machine.set_login(login))?)
    }

    /// Starts to close. [`Event::Closed`](super::Event) follows within `timeout`. It waits for no
    /// record that is still out. Calling it again can only shorten the time.
    pub fn start_close(&self, mode: CloseMode, timeout: Duration) {
        self.command(|machine, now| machine.close(now, mode, timeout));
    }

    /// As [`start_close`](Self::start_close), but it first waits for the acks of the records that are
    /// out, and delivers no more. See [`crate::Consumer::drain_and_close`].
    pub fn start_drain_and_close(&self, mode: CloseMode, timeout: Duration) {
        self.command(|machine, now| machine.drain_and_close(now, mode, timeout));
    }

    /// Who we are in the group, as of the events that the consumer has given out.
    pub fn group_metadata(&self) -> Option<GroupMetadata> {
        self.shared.lock().0.machine.group_metadata().map(|identity| GroupMetadata {
            group_id: identity.group_id.into(),
            member_id: identity.member_id.into(),
            generation: identity.generation,
            instance_id: identity.instance_id.map(Into::into),
        })
    }

    pub(super) fn command<R>(&self, command: impl FnOnce(&mut Consumer<Heap>, Duration) -> R) -> R {
        let (mut state, now) = self.shared.lock();
        let result = command(&mut state.machine, now);
        drop(state);
        self.shared.wake_network();
        result
    }
}

impl fmt::Debug for Handle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Handle").finish_non_exhaustive()
    }
}
