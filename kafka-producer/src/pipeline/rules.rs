//! What keeps a consumer and a transactional producer in step, on either driver.
//!
//! Each step is recorded before it is waited for. So after an error, or a future that was dropped, the
//! next call finishes what was begun.

use std::{boxed::Box, collections::BTreeMap, string::String, sync::Arc, vec::Vec};

use kafka_cluster::ConfigError;
use kafka_consumer::{
    Isolation, ProblemKind,
    driver::{self as consumer, Batch, Event, Problem},
    tracker::{CommitPolicy, Position, ResetPolicy, Target},
};

use super::{
    aborts::Aborts,
    outcome::{Error, Outcome, Polled},
    positions::Positions,
};
use crate::{
    config::Config,
    driver::{self, Handle},
    transaction::{GroupMember, Offset, Reason, Remedy, TransactionError},
};

/// A transaction with no batch is one that commits [positions](super::positions).
enum Stage {
    Idle,
    /// The producer's transaction is open, and waits for its batch.
    Begun,
    Open(Arc<Batch>),
    Committing(Option<Arc<Batch>>),
    Aborting(Option<Arc<Batch>>),
}

pub(super) struct Rules {
    consumer: consumer::Handle,
    producer: Handle,
    group_id: String,
    /// Whether the reset policy could choose a later position the next time.
    can_reset_skip: bool,
    stage: Stage,
    positions: Positions,
    aborts: Aborts,
    /// A gap that is not to be reported until the position after it has been committed.
    withheld: Option<Box<Problem>>,
}

/// The consumer's settings as a pipeline needs them.
pub(super) fn check_settings<'a>(
    input: &kafka_consumer::Config<'a>,
    output: &Config<'_>,
) -> Result<kafka_consumer::Config<'a>, driver::Error> {
    let missing = |setting| ConfigError::invalid(setting, "set for a pipeline");
    output.transactional_id.ok_or(missing("transactional.id"))?;
    input.group_id().ok_or(missing("group.id"))?;
    if input.is_share() {
        let allowed =
            "classic or consumer for a pipeline, since no transaction covers a share group";
        return Err(ConfigError::invalid("group.protocol", allowed).into());
    }
    let offsets = input.offsets().with_commit_policy(CommitPolicy::Manual).with_commit_acks(false);
    Ok(input.with_offsets(offsets).with_isolation(Isolation::ReadCommitted))
}

/// The batch, for a call that passes over events as the consumer's `recv_batch` does.
pub(super) fn batch_of(polled: Polled<Arc<Batch>>) -> Result<Option<Arc<Batch>>, Error> {
    match polled {
        Polled::Transaction(batch) => Ok(Some(batch)),
        Polled::Event(Event::Problem(problem)) if problem.needs_attention() => {
            Err(consumer::Error::Problem(problem).into())
        }
        Polled::Event(_) => Ok(None),
    }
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
    pub fn new(
        consumer: consumer::Handle,
        producer: Handle,
        input: &kafka_consumer::Config<'_>,
    ) -> Self {
        Self {
            consumer,
            producer,
            group_id: input.group_id().unwrap_or_default().into(),
            can_reset_skip: !matches!(
                input.offsets().reset_policy(),
                ResetPolicy::Earliest | ResetPolicy::None
            ),
            stage: Stage::Idle,
            positions: Positions::default(),
            aborts: Aborts::default(),
            withheld: None,
        }
    }

    /// Makes ready for the consumer's next event or batch, unless it has an event to give first.
    pub async fn prepare(&mut self) -> Result<Option<Event<'static>>, Error> {
        self.settle().await?;
        self.producer.sleep_until(self.aborts.not_before).await;
        // The producer goes before the consumer. Its start aborts the transaction that a predecessor has
        // left open, whose offsets the consumer would wait for.
        self.begin().await?;
        if self.positions.is_due(self.producer.now()) {
            self.commit_positions().await?;
            self.begin().await?;
        }
        Ok(self.withheld.take().map(Event::Problem))
    }

    /// Takes what the consumer has given. With `None`, start again from [`prepare`](Self::prepare).
    pub fn follow(&mut self, event: Event<'static>) -> Option<Polled<Arc<Batch>>> {
        match event {
            Event::Batch(batch) => {
                let batch = Arc::new(batch);
                self.stage = Stage::Open(Arc::clone(&batch));
                let lacks_offset = |(first, _): (consumer::Record<'_>, _)| {
                    !self.positions.has_stored(first.topic(), first.partition())
                };
                // If it aborted and its partitions moved, it would not come again. So it goes back, until
                // its start is committed.
                if self.can_reset_skip && batch.run_ends().any(lacks_offset) {
                    self.positions.make_due();
                    return None;
                }
                Some(Polled::Transaction(batch))
            }
            Event::Problem(problem) if matches!(problem.kind(), ProblemKind::Position { notice, .. } if notice.skips_records()) =>
            {
                self.positions.make_due();
                self.withheld = Some(problem);
                None
            }
            event => Some(Polled::Event(event)),
        }
    }

    /// Finishes the last transaction, if that is still to do. Gives the outcome of a batch's commit.
    pub async fn settle(&mut self) -> Result<Option<Outcome>, Error> {
        let Stage::Committing(batch) = &self.stage else {
            return self.abort().await.map(|()| None);
        };
        let has_batch = batch.is_some();
        Ok(Some(self.commit().await?).filter(|_| has_batch))
    }

    pub async fn commit(&mut self) -> Result<Outcome, Error> {
        let committed = self.try_to_commit().await;
        self.abort_if_failed(committed).await
    }

    /// Aborts, and has the batch delivered again. The seek drops whatever was fetched behind it.
    pub async fn abort(&mut self) -> Result<(), Error> {
        let batch = match &self.stage {
            Stage::Idle | Stage::Begun => return Ok(()),
            Stage::Open(batch) => Some(Arc::clone(batch)),
            Stage::Committing(batch) | Stage::Aborting(batch) => batch.clone(),
        };
        self.stage = Stage::Aborting(batch.clone());
        // The seek lets a rebalance go on, so the transaction must have ended by then.
        self.producer.abort().await?;
        for (first, _) in batch.iter().flat_map(|batch| stretches(batch)) {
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

    async fn begin(&mut self) -> Result<(), Error> {
        if matches!(self.stage, Stage::Idle) {
            self.producer.begin().await?;
            self.stage = Stage::Begun;
        }
        Ok(())
    }

    async fn commit_positions(&mut self) -> Result<(), Error> {
        let partitions = self.consumer.partitions();
        let moved = self.positions.take_moved(self.producer.now(), &partitions);
        let offsets =
            Vec::from_iter(moved.iter().map(|(it, next)| offset(&it.topic, it.partition, *next)));
        // The transaction is empty, so adding these does not wait.
        self.stage = Stage::Committing(None);
        let sent = self.send_offsets(&offsets).await;
        let committed = if sent.is_ok() { self.try_to_commit().await } else { sent };
        self.abort_if_failed(committed).await.map(drop)
    }

    async fn try_to_commit(&mut self) -> Result<(), driver::Error> {
        if let Stage::Open(batch) = &self.stage {
            let stretches = stretches(batch);
            if !stretches.iter().all(|(first, _)| self.consumer.is_current(first.receipt())) {
                return Err(stale_member());
            }
            let lasts = stretches
                .iter()
                .map(|(_, it)| offset(it.topic(), it.partition(), it.next_position()));
            let offsets = Vec::from_iter(lasts);
            self.send_offsets(&offsets).await?;
            self.stage = Stage::Committing(Some(Arc::clone(batch)));
        }
        self.producer.commit().await?;
        match std::mem::replace(&mut self.stage, Stage::Idle) {
            Stage::Committing(None) => self.positions.handle_committed(),
            Stage::Committing(Some(batch)) if !batch.is_empty() => {
                self.consumer.ack_batch(&batch);
                self.aborts.reset();
            }
            _ => {}
        }
        Ok(())
    }

    async fn abort_if_failed(
        &mut self,
        committed: Result<(), driver::Error>,
    ) -> Result<Outcome, Error> {
        let mut error = match committed {
            Ok(()) => return Ok(Outcome::Committed),
            Err(driver::Error::Transaction { error, .. }) if error.remedy == Remedy::Abort => error,
            Err(other) => return Err(other.into()),
        };
        // An idle member commits no batch, so the aborts of its positions would add up over the days.
        let has_batch = !matches!(self.stage, Stage::Committing(None));
        self.abort().await?;
        let now = self.producer.now();
        self.aborts.back_off(now);
        let is_too_many =
            has_batch && self.aborts.count(error.reason, self.consumer.group_metadata());
        match error.reason {
            reason if reason.is_passing() && !is_too_many => return Ok(Outcome::Aborted(reason)),
            reason if reason.is_passing() || reason == Reason::TimedOut => {}
            _ => error.remedy = Remedy::Stop,
        }
        Err(driver::Error::Transaction { error, problem: self.producer.problem() }.into())
    }

    async fn send_offsets(&self, offsets: &[Offset<'_>]) -> Result<(), driver::Error> {
        if offsets.is_empty() {
            return Ok(());
        }
        // No event has been taken since the offsets were ours. So this is the generation that granted their
        // partitions, or a later one in which we kept them, and the coordinator refuses any but its own.
        let metadata = self.consumer.group_metadata();
        let member = match &metadata {
            Some(it) => GroupMember::new(&it.group_id, &it.member_id, it.generation)
                .with_instance_id(it.instance_id.as_deref()),
            None if self.consumer.is_subscribed() => return Err(stale_member()),
            None => GroupMember::outside(&self.group_id),
        };
        self.producer.add_offsets(&member, offsets).await
    }
}

fn offset(topic: &str, partition: i32, next: Position) -> Offset<'_> {
    Offset::new(topic, partition, next.offset()).with_leader_epoch(next.leader_epoch())
}

fn stale_member() -> driver::Error {
    let error = TransactionError::new(Remedy::Abort, Reason::StaleMember);
    driver::Error::Transaction { error, problem: None }
}

/// The first and the last record of each partition in a batch. A partition that was moved while the batch
/// filled has two such stretches, of which only the later is current.
fn stretches(batch: &Batch) -> Vec<(consumer::Record<'_>, consumer::Record<'_>)> {
    let mut stretches = BTreeMap::new();
    for (first, last) in batch.run_ends() {
        let key = (first.topic(), first.partition(), first.receipt().series());
        stretches.entry(key).or_insert((first, last)).1 = last;
    }
    stretches.into_values().collect()
}
