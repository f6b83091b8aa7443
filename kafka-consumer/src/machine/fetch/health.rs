//! What is wrong with the reading of one partition, for how long, and whether that has been reported.

use core::{mem, time::Duration};

use kafka_cluster::TroubleTimer;
use kafka_offsets::tracker::{Notice, PartitionView, Position};
use kafka_wire::{ApiKey, ErrorCode, records::BatchError};

use crate::{Problem, ProblemKind, Storage, machine::reports::Reports, problem::Subject};

/// Most transactions are far shorter, and waiting for those is not worth a report.
const LONG_TRANSACTION: Duration = Duration::from_secs(5);

/// What the last reply to a fetch of the partition came to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::machine) enum FetchAnswer {
    Good,
    Error(ErrorCode),
    /// It was a full fetch, whose reply must name every partition.
    LeftOut,
    /// The log has more, and the reply had records neither for this partition nor for any other.
    NoRecords,
}

/// A batch that cannot be read, and so holds the partition up.
#[derive(Debug, Clone, Copy)]
pub(super) struct BadBatch {
    pub first_offset: i64,
    /// Where skipping it leads.
    pub next: Position,
    pub size: u32,
    pub error: Option<BatchError>,
}

impl BadBatch {
    fn problem(self) -> ProblemKind {
        let Self { first_offset, next, size, error } = self;
        let (last_offset, size) = (next.offset() - 1, size as usize);
        ProblemKind::Batch { first_offset, last_offset, size, error }
    }
}

pub(in crate::machine) struct Health {
    last_answer: FetchAnswer,
    /// How often the partition has backed off since its last good answer.
    backoffs: u8,
    bad_batch: Option<BadBatch>,
    is_bad_batch_reported: bool,
    /// Times what [`blockage`](Self::blockage) gives.
    blockage_timer: TroubleTimer,
    /// The error of the last reply about the partition.
    refusal: Option<ErrorCode>,
    unreported_refusal: Option<ErrorCode>,
    refusal_timer: TroubleTimer,
    /// Where the last open transaction that held the partition up starts.
    transaction_start: i64,
    transaction_timer: TroubleTimer,
    /// When a broker last gave or confirmed the end of the log.
    log_end_seen_at: Option<Duration>,
}

impl Health {
    pub(super) const GOOD: Self = Self {
        last_answer: FetchAnswer::Good,
        backoffs: 0,
        bad_batch: None,
        is_bad_batch_reported: false,
        blockage_timer: TroubleTimer::STOPPED,
        refusal: None,
        unreported_refusal: None,
        refusal_timer: TroubleTimer::STOPPED,
        transaction_start: -1,
        transaction_timer: TroubleTimer::STOPPED,
        log_end_seen_at: None,
    };

    pub fn log_end_seen_at(&self) -> Option<Duration> {
        self.log_end_seen_at
    }

    pub fn note_log_end_seen(&mut self, now: Duration) {
        self.log_end_seen_at = Some(now);
    }

    pub fn last_answer(&self) -> FetchAnswer {
        self.last_answer
    }

    pub(super) fn set_last_answer(&mut self, answer: FetchAnswer) {
        self.last_answer = answer;
    }

    /// How many times `retry.backoff.ms` the partition is to wait now. It doubles each time (KIP-580).
    pub fn next_backoff_factor(&mut self) -> u32 {
        let factor = 1 << self.backoffs;
        self.backoffs = (self.backoffs + 1).min(16);
        factor
    }

    pub fn forget_backoffs(&mut self) {
        self.backoffs = 0;
    }

    pub(super) fn has_failed(&self) -> bool {
        self.refusal.is_some() || matches!(self.last_answer, FetchAnswer::Error(_))
    }

    pub fn refusal(&self) -> Option<ErrorCode> {
        self.refusal
    }

    pub fn refusal_timer(&self) -> &TroubleTimer {
        &self.refusal_timer
    }

    /// A reply has refused the partition. Only replies are timed, since behind a slow handler the
    /// next fetch can be long in coming.
    pub fn time_refusal<S: Storage>(
        &mut self,
        now: Duration,
        view: &PartitionView<'_>,
        api: ApiKey,
        code: ErrorCode,
        reports: &mut Reports<S>,
    ) {
        self.refusal = Some(code);
        let problem = Problem::new(Subject::of(view), ProblemKind::Refused { api, code });
        reports.raise(now, &mut self.refusal_timer, problem);
    }

    /// Has a refusal reported at once, unless it is the same as the last. Says whether it will be.
    pub(super) fn announce_refusal(&mut self, code: ErrorCode) -> bool {
        let is_new = self.refusal != Some(code);
        if is_new {
            self.unreported_refusal.get_or_insert(code);
        }
        is_new
    }

    pub fn end_refusal(&mut self) {
        self.refusal = None;
        self.refusal_timer.stop();
    }

    pub(super) fn has_bad_batch(&self) -> bool {
        self.bad_batch.is_some()
    }

    pub(super) fn set_bad_batch(&mut self, batch: BadBatch) {
        (self.bad_batch, self.is_bad_batch_reported) = (Some(batch), false);
    }

    pub(super) fn take_bad_batch(&mut self) -> Option<BadBatch> {
        let batch = self.bad_batch.take()?;
        self.blockage_timer.stop();
        Some(batch)
    }

    pub(super) fn take_unreported(&mut self) -> Option<ProblemKind> {
        if let Some(code) = self.unreported_refusal.take() {
            return Some(ProblemKind::Refused { api: ApiKey::FETCH, code });
        }
        let batch = self.bad_batch?;
        (!mem::replace(&mut self.is_bad_batch_reported, true)).then(|| batch.problem())
    }

    /// What holds the partition up now, and needs no further reply to go on doing so.
    pub fn blockage(&self, view: &PartitionView<'_>) -> Option<ProblemKind> {
        let stalled = view.is_stalled();
        let notice = view.held_up_by().filter(|it| !matches!(it, Notice::OpenTransaction { .. }));
        let position = || notice.map(|notice| ProblemKind::Position { notice, stalled });
        self.bad_batch.map(BadBatch::problem).or_else(position)
    }

    pub fn time_blockage<S: Storage>(
        &mut self,
        now: Duration,
        view: &PartitionView<'_>,
        reports: &mut Reports<S>,
    ) {
        if let Some(kind) = self.blockage(view).filter(|_| !view.is_paused()) {
            reports.raise(now, &mut self.blockage_timer, Problem::new(Subject::of(view), kind));
        } else {
            self.blockage_timer.stop();
        }
    }

    /// The partition waits for the transaction that starts at `offset`. That needs nobody's
    /// attention: the transaction's coordinator ends it at its timeout.
    pub(super) fn time_transaction<S: Storage>(
        &mut self,
        now: Duration,
        offset: i64,
        problem: Problem<&str>,
        reports: &mut Reports<S>,
    ) {
        if mem::replace(&mut self.transaction_start, offset) != offset {
            self.transaction_timer.stop();
        }
        let limit = LONG_TRANSACTION.min(reports.limit());
        reports.add_after(now, &mut self.transaction_timer, limit, problem);
    }
}
