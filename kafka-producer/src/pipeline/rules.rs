//! What keeps a consumer and a transactional producer in step, on either driver.
//!
//! Each step is recorded before it is waited for. So after an error, or a future that was dropped, the
//! next call finishes what was begun.

use std::{collections::BTreeMap, string::String, sync::Arc, vec::Vec};

use kafka_cluster::ConfigError;
use kafka_consumer::{
    Isolation,
    driver::{self as consumer, Batch},
    tracker::{CommitPolicy, Position, Target},
};

use super::outcome::{Error, Outcome};
use crate::{
    config::Config,
    driver::{self, Handle},
    transaction::{GroupMember, Offset, Reason, Remedy, TransactionError},
};

/// After so many aborts in a row, their reason is an error even if each looked like passing trouble.
/// A handler that always outlasts `max.poll.interval.ms` would otherwise loop in silence.
const MOST_ABORTS_IN_A_ROW: u32 = 10;

enum Stage {
    Idle,
    /// The producer's transaction is open, and waits for its batch.
    Begun,
    Open(Arc<Batch>),
    Committing(Arc<Batch>),
    Aborting(Arc<Batch>),
}

pub(super) struct Rules {
    consumer: consumer::Handle,
    producer: Handle,
    group_id: String,
    stage: Stage,
    aborts_in_a_row: u32,
}

/// A partition's first and last record in a batch.
type Ends<'a> = (consumer::Record<'a>, consumer::Record<'a>);

/// The consumer's settings as a pipeline needs them, and its group.
pub(super) fn check_settings<'a>(
    input: &kafka_consumer::Config<'a>,
    output: &Config<'_>,
) -> Result<(kafka_consumer::Config<'a>, &'a str), driver::Error> {
    let missing = |setting| ConfigError::invalid(setting, "set for a pipeline");
    output.transactional_id.ok_or(missing("transactional.id"))?;
    let group_id = input.group_id().ok_or(missing("group.id"))?;
    let offsets = input.offsets().with_commit_policy(CommitPolicy::Manual).with_commit_acks(false);
    Ok((input.with_offsets(offsets).with_isolation(Isolation::ReadCommitted), group_id))
}

/// That a transaction must abort is no error for a handler to end on. Its commit sees to that.
#[inline]
pub(super) fn leave_abort_to_commit<T>(result: Result<T, driver::Error>) -> Result<(), Error> {
    match result {
        Err(driver::Error::Transaction { error, .. }) if error.remedy == Remedy::Abort => Ok(()),
        other => Ok(other.map(drop)?),
    }
}

impl Rules {
    pub fn new(consumer: consumer::Handle, producer: Handle, group_id: &str) -> Self {
        Self {
            consumer,
            producer,
            group_id: group_id.into(),
            stage: Stage::Idle,
            aborts_in_a_row: 0,
        }
    }

    /// Makes ready for the next batch. The producer goes first, since its start aborts the transaction
    /// that a predecessor has left open, whose offsets the consumer would wait for.
    pub async fn prepare(&mut self) -> Result<(), Error> {
        self.settle().await?;
        if matches!(self.stage, Stage::Idle) {
            self.producer.begin().await?;
            self.stage = Stage::Begun;
        }
        Ok(())
    }

    /// Finishes the last transaction, if that is still to do.
    pub async fn settle(&mut self) -> Result<(), Error> {
        match self.stage {
            Stage::Committing(_) => self.commit().await.map(drop),
            _ => self.abort().await,
        }
    }

    pub fn open(&mut self, batch: Batch) -> Arc<Batch> {
        let batch = Arc::new(batch);
        self.stage = Stage::Open(Arc::clone(&batch));
        batch
    }

    pub async fn commit(&mut self) -> Result<Outcome, Error> {
        let error = match self.try_to_commit().await {
            Ok(()) => return Ok(Outcome::Committed),
            Err(driver::Error::Transaction { error, .. }) if error.remedy == Remedy::Abort => error,
            Err(other) => return Err(other.into()),
        };
        self.aborts_in_a_row += 1;
        self.abort().await?;
        if error.reason.is_passing() && self.aborts_in_a_row < MOST_ABORTS_IN_A_ROW {
            return Ok(Outcome::Aborted(error.reason));
        }
        self.aborts_in_a_row = 0;
        Err(driver::Error::Transaction { error, problem: self.producer.problem() }.into())
    }

    /// Aborts, and has the batch delivered again. The seek drops whatever was fetched behind it.
    pub async fn abort(&mut self) -> Result<(), Error> {
        let (Stage::Open(batch) | Stage::Committing(batch) | Stage::Aborting(batch)) = &self.stage
        else {
            return Ok(());
        };
        let batch = Arc::clone(batch);
        self.stage = Stage::Aborting(Arc::clone(&batch));
        // Only then may a rebalance go on, and the seek lets it.
        self.producer.abort().await?;
        for (first, _) in partitions(&batch) {
            // A partition that is no longer ours starts at its committed offset, whoever gets it.
            if self.consumer.is_current(first.receipt()) {
                let start =
                    Position::at(first.offset()).with_topic_id(first.next_position().topic_id());
                self.consumer.seek(first.topic(), first.partition(), Target::Position(start))?;
            }
        }
        self.stage = Stage::Idle;
        Ok(())
    }

    /// The application has dropped its transaction.
    pub fn abandon(&mut self) {
        if matches!(self.stage, Stage::Open(_)) {
            self.producer.start_abort();
        }
    }

    async fn try_to_commit(&mut self) -> Result<(), driver::Error> {
        if let Stage::Open(batch) = &self.stage {
            self.send_offsets(batch).await?;
            self.stage = Stage::Committing(Arc::clone(batch));
        }
        self.producer.commit().await?;
        if let Stage::Committing(batch) = std::mem::replace(&mut self.stage, Stage::Idle) {
            self.consumer.ack_batch(&batch);
            if !batch.is_empty() {
                self.aborts_in_a_row = 0;
            }
        }
        Ok(())
    }

    async fn send_offsets(&self, batch: &Batch) -> Result<(), driver::Error> {
        let partitions = partitions(batch);
        let Some((any, _)) = partitions.first() else { return Ok(()) };
        // No event has been taken since the batch, so this is the generation that granted it, or a later
        // one in which its partitions were still ours. The coordinator refuses any other.
        let metadata = self.consumer.group_metadata();
        let is_ours = partitions.iter().all(|(first, _)| self.consumer.is_current(first.receipt()));
        let member = match (any.generation(), &metadata) {
            (None, _) if is_ours => GroupMember::outside(&self.group_id),
            (Some(_), Some(it)) if is_ours => {
                GroupMember::new(&it.group_id, &it.member_id, it.generation)
                    .with_instance_id(it.instance_id.as_deref())
            }
            _ => {
                let error = TransactionError::new(Remedy::Abort, Reason::StaleMember);
                return Err(driver::Error::Transaction { error, problem: None });
            }
        };
        let offsets = Vec::from_iter(partitions.iter().map(|(_, last)| {
            let next = last.next_position();
            Offset::new(last.topic(), last.partition(), next.offset())
                .with_leader_epoch(next.leader_epoch())
        }));
        self.producer.add_offsets(&member, &offsets).await
    }
}

fn partitions(batch: &Batch) -> Vec<Ends<'_>> {
    let mut partitions = BTreeMap::<_, Ends<'_>>::new();
    for (first, last) in batch.run_ends() {
        partitions.entry((first.topic(), first.partition())).or_insert((first, last)).1 = last;
    }
    partitions.into_values().collect()
}
