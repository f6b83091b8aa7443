//! Where an application stands in a partition, and so which record must come next.

use super::acks::Inherited;
use crate::simulator::context::{Context, Part};
use crate::simulator::exchange::{Edge, Lookup};
use crate::simulator::ledger::{Incarnation, RecordId};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Next {
    /// Nothing, until the coordinator has answered.
    #[default]
    AwaitsCommitted,
    /// The coordinator has no offset, so the reset policy applies.
    AwaitsReset,
    /// The application has sought an end of the log, and the leader has yet to say where that is.
    Sought(Edge),
    /// The topic was made again, and the leader has yet to say where the new one starts.
    AwaitsNewTopic,
    /// The first record at or after this offset.
    From(i64),
    After(RecordId),
}

#[derive(Debug, Default)]
pub(super) struct Cursor {
    pub next: Next,
    /// The topic that it is in, once that is known.
    pub incarnation: Option<Incarnation>,
    /// Counts the fresh starts, which make the records that are out stale.
    pub run: u32,
    pub inherited: Inherited,
    /// The records that have had an ack of their own since the last of those.
    pub acked: Vec<RecordId>,
    /// What leaders have said of the ends of the log since the last of those.
    pub lookups: Vec<Lookup>,
    /// A position in a topic that was made again is given up, and the application is yet to hear.
    pub is_new_topic_unreported: bool,
    /// It started at the committed offset, and has not been moved since.
    pub is_as_committed: bool,
    /// Where the application was last told that the partition ends.
    pub eof: Option<i64>,
    /// ListOffsets names no topic id. These log ends came by it after the topic had been made again,
    /// and before the consumer could know.
    pub ends_of_later_topics: Vec<i64>,
    /// Where it stood in earlier ownerships and topics. What it left unread may yet be reported.
    former: Vec<Cursor>,
}

impl Cursor {
    pub fn begin_ownership(&mut self) {
        self.set_aside();
        let Self { run, former, ends_of_later_topics, .. } = std::mem::take(self);
        *self = Self { run: run + 1, former, ends_of_later_topics, ..Self::default() };
    }

    /// Remembers where it stands, before that is given up.
    pub fn set_aside(&mut self) {
        if self.is_known() {
            let (next, incarnation, inherited) =
                (self.next, self.incarnation, self.inherited.clone());
            self.former.push(Self { next, incarnation, inherited, ..Self::default() });
        }
    }

    pub fn is_known(&self) -> bool {
        matches!(self.next, Next::From(_) | Next::After(_))
    }

    /// Whether it stands, or once stood, at `offset` of a topic that is now deleted, and
    /// whose log has ended at `log_end`.
    pub fn has_left_unread(&self, cx: &Context, part: Part, offset: i64, log_end: i64) -> bool {
        [self].into_iter().chain(&self.former).any(|cursor| {
            cursor.incarnation.is_some_and(|old| {
                offset < log_end
                    && cx.log_of(part, old).is_none()
                    && (cx.ledger.records_before_batch_end(part, old, log_end).count() > 0
                        || self.ends_of_later_topics.contains(&log_end))
                    && cursor.is_at(cx, part, offset)
            })
        })
    }

    pub fn is_set(&self) -> bool {
        self.next != Next::AwaitsCommitted
    }

    /// The offset after the last record that was delivered, or at which reading started.
    pub fn offset(&self, cx: &Context) -> Option<i64> {
        match self.next {
            Next::From(offset) => Some(offset),
            Next::After(id) => Some(cx.ledger.entries[id].written.offset + 1),
            _ => None,
        }
    }

    /// Whether the consumer can stand at `offset`. It passes batches that have nothing to deliver.
    pub fn is_at(&self, cx: &Context, part: Part, offset: i64) -> bool {
        let Some(own) = self.offset(cx) else { return false };
        let incarnation = self.incarnation.unwrap_or(cx.incarnation(part));
        let mut last_records = cx.ledger.records_before_batch_end(part, incarnation, offset);
        // It may also have passed acked records, to anywhere in a batch.
        let has_skipped = || {
            let mut last_records = cx.ledger.records_before(part, incarnation, offset);
            !self.inherited.is_empty() && last_records.any(|last| self.follows(cx, last))
        };
        offset == own
            || (offset > own && (last_records.any(|last| self.follows(cx, last)) || has_skipped()))
    }

    /// Whether the next record may be the one that comes after `previous`, with only records between
    /// that are known to be acked.
    pub fn follows(&self, cx: &Context, mut previous: Option<RecordId>) -> bool {
        while !self.is_right_after(cx, previous) {
            let entry = previous.map(|id| &cx.ledger.entries[id]);
            let Some(entry) = entry.filter(|it| self.inherited.may_skip(it)) else { return false };
            previous = entry.previous;
        }
        true
    }

    /// Whether the next record is the one that comes after `previous`.
    pub fn is_right_after(&self, cx: &Context, previous: Option<RecordId>) -> bool {
        match self.next {
            Next::From(from) => {
                previous.is_none_or(|id| cx.ledger.entries[id].written.offset < from)
            }
            Next::After(id) => previous == Some(id),
            _ => false,
        }
    }
}
