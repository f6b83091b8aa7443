//! One partition's share of fetching: its batches, its place in a fetch session, its troubles.

use core::time::Duration;

use kafka_cluster::{FrameId, Route, TroubleTimer};
use kafka_offsets::tracker::{Notice, PartitionView, Position, ReadToken, TopicKey};
use kafka_wire::{
    ApiKey, ErrorCode,
    records::{BatchError, Cursor, TimestampType},
};

use crate::{ProblemKind, Storage, machine::waits::WaitTimer, storage::List};

/// Whole batches that follow each other in one frame.
#[derive(Debug, Clone, Copy)]
pub(in crate::machine) struct Span {
    pub frame: FrameId,
    /// Where the first unread batch starts.
    pub start: u32,
    pub end: u32,
    /// They belong to aborted transactions, and are only stepped over.
    pub aborted: bool,
}

/// The first batch of the first span, once its checksum has passed.
#[derive(Debug, Clone, Copy)]
pub(in crate::machine) struct OpenBatch {
    pub cursor: Cursor,
    pub size: u32,
    pub timestamp_type: TimestampType,
    /// The position after it.
    pub next: Position,
}

/// What a broker was last asked, which a fetch session remembers from one request to the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::machine) struct Asked {
    pub route: Route,
    pub offset: i64,
    pub leader_epoch: i32,
}

/// What the request being built says of the partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::machine) enum Mention {
    Nothing,
    Fetch,
    Forget,
}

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

/// A batch that holds the partition up.
#[derive(Debug, Clone, Copy)]
pub(in crate::machine) struct BadBatch {
    pub first_offset: i64,
    /// Where skipping it leads.
    pub next: Position,
    pub size: u32,
    pub error: Option<BatchError>,
    pub is_reported: bool,
}

impl BadBatch {
    fn problem(&self) -> ProblemKind {
        let Self { first_offset, next, size, error, .. } = *self;
        ProblemKind::Batch {
            first_offset,
            last_offset: next.offset() - 1,
            size: size as usize,
            error,
        }
    }
}

pub(in crate::machine) struct Feed<S: Storage> {
    /// Everything below is valid for as long as this is.
    pub reading: ReadToken,
    pub topic: TopicKey,
    pub partition: i32,

    spans: S::Spans<Span>,
    /// How many of `spans` are used up.
    spent: usize,
    pub open: Option<OpenBatch>,
    /// It is in the fetcher's list of stocked feeds.
    pub listed: bool,

    pub asked: Option<Asked>,
    pub mention: Mention,
    /// The follower to read from, and until when (KIP-392).
    pub replica: Option<(i32, Duration)>,
    /// It is left out of fetches until the fetcher's rest is over.
    pub resting: bool,
    /// Trouble lies after the buffered batches. It is met again, and dealt with, once they are
    /// read.
    pub draining: bool,

    pub bad_batch: Option<BadBatch>,
    /// The error of the last reply about it.
    pub refusal: Option<ErrorCode>,
    pub unreported_refusal: Option<ErrorCode>,
    pub refusal_timer: TroubleTimer,
    /// Times what [`trouble`](Self::trouble) gives.
    pub trouble_timer: TroubleTimer,
    /// Where the last open transaction that held it up starts, and for how long it did.
    pub transaction: (i64, TroubleTimer),
    pub last_answer: FetchAnswer,
    /// The reply being handled names it.
    pub is_in_reply: bool,
    /// Unlike the rest, it lasts for as long as the partition is ours.
    pub wait: WaitTimer,
}

impl<S: Storage> Feed<S> {
    pub fn new(view: &PartitionView<'_>) -> Self {
        Self {
            reading: view.reading(),
            topic: view.topic_key(),
            partition: view.partition(),
            spans: List::EMPTY,
            spent: 0,
            open: None,
            listed: false,
            asked: None,
            mention: Mention::Nothing,
            replica: None,
            resting: false,
            draining: false,
            bad_batch: None,
            refusal: None,
            unreported_refusal: None,
            refusal_timer: TroubleTimer::STOPPED,
            trouble_timer: TroubleTimer::STOPPED,
            transaction: (-1, TroubleTimer::STOPPED),
            last_answer: FetchAnswer::Good,
            is_in_reply: false,
            wait: WaitTimer::STOPPED,
        }
    }

    /// Starts afresh, once its spans are dropped.
    pub fn restart(&mut self, view: &PartitionView<'_>) {
        let spans = core::mem::replace(&mut self.spans, List::EMPTY);
        *self = Self { spans, listed: self.listed, wait: self.wait, ..Self::new(view) };
    }

    #[inline]
    pub fn front(&self) -> Option<&Span> {
        self.spans.get(self.spent)
    }

    /// Whether it has neither batches to deliver nor one that holds it up.
    pub fn is_empty(&self) -> bool {
        self.front().is_none() && self.bad_batch.is_none()
    }

    pub fn spans(&self) -> &[Span] {
        self.spans.get(self.spent..).unwrap_or_default()
    }

    /// Whether it can take what a fetch brings.
    pub fn is_hungry(&self) -> bool {
        !self.resting
            && !self.draining
            && self.bad_batch.is_none()
            && self.spans.len() - self.spent < <S::Spans<Span>>::CAPACITY
    }

    /// Adds one batch. Says whether it began a span, or gives `None` if there is no room.
    pub fn push(&mut self, batch: Span) -> Option<bool> {
        if let Some(last) = self.spans.last_mut()
            && (last.frame, last.end, last.aborted) == (batch.frame, batch.start, batch.aborted)
        {
            last.end = batch.end;
            return Some(false);
        }
        if self.spent > 0 {
            let left = self.spans.len() - self.spent;
            self.spans.copy_within(self.spent.., 0);
            self.spans.shorten(left);
            self.spent = 0;
        }
        self.spans.append(batch).is_ok().then_some(true)
    }

    /// Moves past the first batch, and gives its span if that is now used up.
    pub fn pass_batch(&mut self, size: u32) -> Option<Span> {
        self.open = None;
        let span = self.spans.get_mut(self.spent)?;
        span.start += size;
        if span.start < span.end { None } else { self.pop_span() }
    }

    pub fn pop_span(&mut self) -> Option<Span> {
        let span = *self.front()?;
        self.open = None;
        self.spent += 1;
        if self.spent == self.spans.len() {
            self.spans.shorten(0);
            (self.spent, self.draining) = (0, false);
        }
        Some(span)
    }

    pub fn take_unreported(&mut self) -> Option<ProblemKind> {
        self.unreported_refusal
            .take()
            .map(|code| ProblemKind::Refused { api: ApiKey::FETCH, code })
            .or_else(|| {
                let batch = self.bad_batch.as_mut().filter(|batch| !batch.is_reported)?;
                batch.is_reported = true;
                Some(batch.problem())
            })
    }

    pub fn end_refusal(&mut self) {
        self.refusal = None;
        self.refusal_timer.stop();
    }

    /// What holds the partition up now, and needs no further reply to go on doing so.
    pub fn trouble(&self, view: &PartitionView<'_>) -> Option<ProblemKind> {
        let stalled = view.is_stalled();
        let notice = view.held_up_by().filter(|it| !matches!(it, Notice::OpenTransaction { .. }));
        let position = || notice.map(|notice| ProblemKind::Position { notice, stalled });
        self.bad_batch.as_ref().map(BadBatch::problem).or_else(position)
    }
}
