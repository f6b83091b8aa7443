//! How much is copied and how much is left, and the lines that say so.

use std::{
    io::{self, Write},
    time::{Duration, Instant},
};

use kafka_consumer::driver::{BatchLimit, Event, Partition};
use kafka_producer::pipeline::Outcome;
use serde_json::json;

use crate::options::Options;

/// A member that is given no partition ends, as Java's does. It first waits for so long, because in
/// cooperative and KIP-848 groups partitions come in a second step.
const WAIT_AFTER_ASSIGNMENT: Duration = Duration::from_secs(15);
/// A rebalance may have to wait for the session of a member that is dead.
const WAIT_AFTER_REVOCATION: Duration = Duration::from_secs(180);

pub struct Progress {
    transactional_id: String,
    is_group_mode: bool,
    transaction_size: u32,
    max_messages: u64,
    total: u64,
    /// Since the last assignment.
    consumed: u64,
    remaining: u64,
    stage: Stage,
}

enum Stage {
    Joining,
    /// The partitions have changed, and their lag is not known yet.
    Counting {
        waits_until: Instant,
    },
    Copying,
}

impl Progress {
    pub fn new(options: &Options) -> Self {
        let max_messages = options.max_messages.unwrap_or(i64::MAX as u64);
        Self {
            transactional_id: options.producer.get("transactional.id").unwrap_or_default().into(),
            is_group_mode: options.input_partition.is_none(),
            transaction_size: options.transaction_size,
            max_messages,
            total: 0,
            consumed: 0,
            remaining: max_messages,
            stage: Stage::Joining,
        }
    }

    /// The limit for the next batch, unless the work is done.
    pub fn next_limit(&self) -> io::Result<Option<BatchLimit>> {
        if self.remaining == 0 {
            return Ok(None);
        }
        if self.is_group_mode || matches!(self.stage, Stage::Copying) {
            self.print("ProcessLoop")?;
        }
        let records = self.remaining.min(self.transaction_size.into()) as u32;
        Ok(Some(BatchLimit::new(records, Duration::from_millis(200))))
    }

    /// Trouble that needs a person ends the copier.
    pub fn handle_event(&mut self, event: Event<'_>) -> Result<(), String> {
        let wait = match event {
            Event::Assigned { .. } => WAIT_AFTER_ASSIGNMENT,
            Event::Revoked { .. } | Event::Lost { .. } => WAIT_AFTER_REVOCATION,
            Event::Problem(problem) if problem.needs_attention() => return Err(problem.to_string()),
            Event::Problem(problem) => {
                eprintln!("copier: {problem}");
                return Ok(());
            }
            _ => return Ok(()),
        };
        self.stage = Stage::Counting { waits_until: Instant::now() + wait };
        self.remaining = self.max_messages - self.total;
        Ok(())
    }

    /// Takes the partitions as they stand before a transaction, whose records still count as lag.
    pub fn count(&mut self, partitions: &[Partition]) -> io::Result<()> {
        let Some(lag) = partitions.iter().map(|it| it.lag).sum::<Option<u64>>() else {
            return Ok(());
        };
        match self.stage {
            Stage::Joining => {}
            Stage::Counting { waits_until }
                if partitions.is_empty() && Instant::now() < waits_until => {}
            Stage::Counting { .. } => {
                (self.stage, self.consumed) = (Stage::Copying, 0);
                self.remaining = self.remaining.min(lag);
                self.print(if self.is_group_mode { "RebalanceComplete" } else { "ProcessLoop" })?;
            }
            // Markers and aborted records are part of the lag, and are never copied. Partitions that are
            // lost leave the list before their event comes.
            Stage::Copying if !partitions.is_empty() => self.remaining = self.remaining.min(lag),
            Stage::Copying => {}
        }
        Ok(())
    }

    pub fn handle_outcome(&mut self, outcome: Outcome, records: usize) {
        match outcome {
            Outcome::Committed => {
                self.total += records as u64;
                self.consumed += records as u64;
                self.remaining = self.remaining.saturating_sub(records as u64);
            }
            Outcome::Aborted(reason) => eprintln!("copier: a transaction was aborted: {reason}"),
        }
    }

    /// The keys are in the order of Java's.
    pub fn print(&self, stage: &str) -> io::Result<()> {
        let Self { total, consumed, remaining, .. } = self;
        let (id, time) = (json!(self.transactional_id), jiff::Timestamp::now());
        writeln!(
            io::stdout(),
            r#"{{"transactionalId":{id},"stage":"{stage}","time":"{}","totalProcessed":{total},"consumed":{consumed},"remaining":{remaining}}}"#,
            time.strftime("%Y/%m/%d %H:%M:%S:%3f"),
        )
    }
}
