//! Follows a partition through every start, reset and truncation.
//!
//! A consumer moves a partition when a broker's reply arrives, though the application may be busy
//! and hear of it much later. So each move is checked as it happens, against the reply and the
//! ledger, and leaves a notice that must come before the next record.

use kafka_consumer::tracker::{Need, PartitionView, Position, RequestKind};
use kafka_consumer::{Consumer, Storage};

use super::cursor::Next;
use super::{Application, PartitionState, view_of};
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, check, note, verify};
use crate::simulator::exchange::{Answer, Edge, Exchange, Lookup};
use crate::simulator::ledger::{Excuse, Incarnation, RecordId};
use crate::simulator::stored_acks::StoredAcks;

/// What the application is yet to hear. It outlasts an ownership, as the consumer's notices do.
#[derive(Debug, Default)]
pub(super) struct Notices {
    pub truncation: Option<Truncation>,
    /// The position in a deleted topic, and where its log was known to end.
    pub unread: Option<(i64, i64)>,
    /// The partition was lost on the reply that showed its new topic, so that may go unreported.
    pub went_with_topic: bool,
    /// The consumer has seen the topic's id change.
    pub is_topic_new: bool,
    /// A seek into the old topic came before that was heard. It may have a notice of its own.
    pub is_topic_new_twice: bool,
}

impl Notices {
    fn expect_new_topic(&mut self) {
        self.is_topic_new_twice = std::mem::replace(&mut self.is_topic_new, true);
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Truncation {
    pub incarnation: Incarnation,
    /// The position before.
    pub offset: i64,
    pub resumed_at: i64,
    /// The oldest record that was out, which must come again if the log still has it.
    pub lowest_unfinished: i64,
}

/// Where a consumer's partitions stand, before it takes a reply.
#[derive(Debug, Default)]
pub(in crate::simulator) struct Snapshot([PartitionSnapshot; Part::COUNT]);

#[derive(Clone, Copy, Debug, Default)]
struct PartitionSnapshot {
    has_position: bool,
    awaits_committed: bool,
    delivered: Option<i64>,
    log_end: Option<i64>,
    topic_id: Option<[u8; 16]>,
}

impl Snapshot {
    pub fn of<S: Storage>(consumer: &Consumer<S>) -> Self {
        let mut snapshot = Self::default();
        for view in consumer.partitions().iter() {
            snapshot.0[Part::of_view(&view).0] = PartitionSnapshot {
                has_position: view.fetched().is_some(),
                awaits_committed: awaits_committed(&view),
                delivered: view.delivered().map(Position::offset),
                log_end: view.log_end(),
                topic_id: view.topic_id(),
            };
        }
        snapshot
    }
}

fn awaits_committed(view: &PartitionView<'_>) -> bool {
    matches!(view.waits_for(), Some((Need::Answer(RequestKind::FetchCommitted, _), _)))
}

impl Application {
    /// Checks a record as it is delivered. An error says what is wrong with it.
    pub(super) fn check_order(&mut self, cx: &mut Context, part: Part, id: RecordId) -> Check {
        let state = &mut self.partitions[part.0];
        let (cursor, entry) = (&mut state.cursor, &cx.ledger.entries[id]);
        let (next, written, previous) = (cursor.next, entry.written, entry.previous);
        // A split's reader may be ahead of the events.
        if state.split.is_none() {
            check!(state.notices.truncation.is_none(), "with a truncation unreported");
            check!(!cursor.is_new_topic_unreported, "with no word that the topic was made again");
        }
        let incarnation = *cursor.incarnation.get_or_insert(written.incarnation);
        check!(incarnation == written.incarnation, "at a position in another topic of that name");
        let is_ahead = cursor.offset(cx).is_some_and(|offset| offset <= written.offset);
        let is_next = is_ahead && cursor.follows(cx, previous);
        verify!(cx, InOrder, is_next, "out of order: it stood at {:?}", cursor.offset(cx));
        self.check_is_not_acked(cx, part, id)?;
        let cursor = &mut self.partitions[part.0].cursor;
        cursor.next = Next::After(id);
        let run = cursor.run;
        if let Next::From(_) = next {
            // Only a skipped batch leaves records out.
            let is_out = |id| self.unfinished().any(|work| (work.id, work.run) == (id, run));
            let skipped = cx.ledger.unprocessed_before(id).find(|&earlier| !is_out(earlier));
            let skipped = skipped.map(|id| cx.ledger.entries[id].written.offset);
            verify!(cx, NoSkip, skipped.is_none(), "first, and nobody has had {skipped:?}");
        }
        Ok(())
    }

    /// Checks a ListOffsets as it is sent.
    pub fn check_lookup(&self, cx: &mut Context, lookup: &Lookup) -> Check {
        let (member, Lookup { part, edge, .. }) = (self.member, *lookup);
        let by_policy = if cx.setup.latest { Edge::End } else { Edge::Start };
        let next = self.partitions[part.0].cursor.next;
        let is_right = match next {
            Next::AwaitsCommitted => false,
            Next::Sought(sought) => edge == sought,
            Next::AwaitsNewTopic => edge == Edge::Start,
            // Whether it saw the partition appear is for a trial to show.
            Next::AwaitsReset if edge == Edge::Start && cx.setup.latest => {
                let listed_at = cx.topics_listed_again_at.filter(|_| self.has_had_pattern);
                cx.log(part).is_none()
                    || cx.appeared_at[part.0].max(listed_at) >= Some(self.started_at)
            }
            // Its topic may have been deleted while an offset that was out of range was being reset.
            Next::From(_) | Next::After(_) if edge == Edge::Start && cx.log(part).is_none() => true,
            Next::AwaitsReset | Next::From(_) | Next::After(_) => edge == by_policy,
        };
        verify!(cx, ResetPolicy, is_right, "m{member} seeks the {edge:?} of {part:?}: {next:?}");
        Ok(())
    }

    /// Checks the moves that the consumer has made on a reply.
    pub fn follow_reply<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &Consumer<S>,
        exchange: &Exchange,
        before: &Snapshot,
    ) -> Check {
        if let Exchange::Metadata { topic_ids } = exchange {
            for part in Part::all() {
                // A partition whose topic was made again can be released on the same reply.
                let view = view_of(consumer, part);
                let id = view.map_or(topic_ids[part.topic_number()], |view| view.topic_id());
                if before.0[part.0].topic_id.zip(id).is_some_and(|(old, new)| old != new) {
                    self.note_new_topic(cx, part, before.0[part.0])?;
                    self.partitions[part.0].notices.went_with_topic = view.is_none();
                }
            }
        }
        for view in consumer.partitions().iter() {
            let part = Part::of_view(&view);
            let before = before.0[part.0];
            let start = view.fetched().filter(|_| !before.has_position);
            match exchange {
                Exchange::Metadata { .. } => {
                    self.follow_topic(cx, &view, before);
                    if let Some(start) = start {
                        self.partitions[part.0].commits.confirm_seek(start.offset());
                    }
                }
                Exchange::Validation => self.follow_truncation(cx, &view, before)?,
                Exchange::OffsetFetch { answers, .. } => {
                    // Our broker leaves out only what has no commit.
                    let is_left_out = before.awaits_committed && !awaits_committed(&view);
                    let (acks, incarnation) = (StoredAcks::default(), cx.incarnation(part));
                    let none = Answer { part, committed: None, acks, incarnation };
                    let answer = answers.iter().find(|it| it.part == part);
                    if let Some(answer) = answer.or(is_left_out.then_some(&none)) {
                        self.follow_committed(cx, answer, start)?;
                    }
                }
                Exchange::ListOffsets { lookups, .. } => {
                    if let Some(&lookup) = lookups.iter().find(|it| it.part == part) {
                        self.follow_lookup(cx, lookup, start, view.committed())?;
                    }
                }
                Exchange::LogEnds => self.follow_log_end(cx, &view, before)?,
                Exchange::Commit(_) | Exchange::Share(_) | Exchange::Other => {}
            }
        }
        Ok(())
    }

    /// After a topic was deleted with records unread, the new one starts only when that is told.
    pub(super) fn follow_notice<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &Consumer<S>,
        part: Part,
    ) -> Check {
        let cursor = &self.partitions[part.0].cursor;
        let is_waiting = matches!(cursor.next, Next::AwaitsReset | Next::AwaitsNewTopic);
        let Some(view) = view_of(consumer, part).filter(|_| is_waiting) else { return Ok(()) };
        let Some(start) = view.fetched() else { return Ok(()) };
        let lookup = cursor.lookups.iter().find(|lookup| lookup.answer == Some(start.offset()));
        let lookup = *lookup.ok_or_else(|| format!("no leader named {start:?} of {part:?}"))?;
        self.follow_lookup(cx, lookup, Some(start), view.committed())
    }

    fn follow_committed(
        &mut self,
        cx: &mut Context,
        &Answer { part, committed, ref acks, incarnation }: &Answer,
        start: Option<Position>,
    ) -> Check {
        let (member, state) = (self.member, &mut self.partitions[part.0]);
        let Some(start) = start else {
            if committed.is_none() && state.cursor.next == Next::AwaitsCommitted {
                state.cursor.next = Next::AwaitsReset;
            }
            return Ok(());
        };
        let offset = start.offset();
        note!(cx, "m{member} resumes {part:?} at {offset}, with {committed:?} committed{acks}");
        // Late work is held to account by the checks for skips and repeats.
        let is_right = committed == Some(offset) || state.commits.has_late_work;
        verify!(cx, StartFound, is_right, "m{member} starts {part:?} at {offset}: {committed:?}");
        state.cursor.is_as_committed = true;
        if state.commits.has_late_work {
            state.commits.resume_late_work(offset);
        }
        let incarnation = cx.incarnation_of(part, start.topic_id()).unwrap_or(incarnation);
        state.cursor.incarnation = Some(incarnation);
        if state.commits.has_late_work && committed != Some(offset) && start.leader_epoch() < 0 {
            cx.ledger.resume_bare_offset(part, incarnation, offset);
        }
        self.arrive(part, offset);
        self.inherit(cx, part, start, acks);
        if start.leader_epoch() < 0 {
            self.note_bare_offset(cx, part, offset);
        }
        Ok(())
    }

    fn follow_lookup(
        &mut self,
        cx: &mut Context,
        lookup: Lookup,
        start: Option<Position>,
        committed: Option<Position>,
    ) -> Check {
        let (member, part) = (self.member, lookup.part);
        let cursor = &mut self.partitions[part.0].cursor;
        let Some(start) = start else {
            cursor.lookups.push(lookup);
            return Ok(());
        };
        let (offset, next) = (start.offset(), cursor.next);
        note!(cx, "m{member} starts {part:?} at {offset}, its {:?}", lookup.edge);
        let is_right = lookup.answer == Some(offset);
        verify!(cx, StartFound, is_right, "m{member} starts {part:?} at {offset}: {lookup:?}");
        let excuse = match (next, lookup.edge) {
            (Next::Sought(_), Edge::Start) => Excuse::SeekToStart,
            (Next::Sought(_), Edge::End) => Excuse::Seek,
            (Next::AwaitsReset | Next::AwaitsNewTopic, Edge::Start) => Excuse::NoPosition,
            (Next::AwaitsReset, Edge::End) => Excuse::Latest,
            _ => return Err(format!("m{member} moved {part:?} to {offset}, and said nothing")),
        };
        let incarnation = cx.incarnation_of(part, start.topic_id());
        cursor.incarnation = incarnation;
        let incarnation = incarnation.ok_or("it has a leader, and no topic id")?;
        cx.ledger.excuse(part, incarnation, 0..offset, excuse);
        self.arrive(part, offset);
        if lookup.edge == Edge::End {
            self.note_bare_offset(cx, part, offset);
        }
        if !matches!(next, Next::Sought(_)) && committed.map(Position::offset) != Some(offset) {
            self.expect_commit_of_start(part);
        }
        Ok(())
    }

    fn follow_log_end(
        &mut self,
        cx: &Context,
        view: &PartitionView<'_>,
        before: PartitionSnapshot,
    ) -> Check {
        let (member, part) = (self.member, Part::of_view(view));
        let delivered = view.delivered().map(Position::offset);
        check!(delivered == before.delivered, "asking for its lag moved m{member} in {part:?}");
        if view.log_end() != before.log_end && view.topic_id() != cx.cluster.topic_id(view.topic())
        {
            self.partitions[part.0].cursor.ends_of_later_topics.extend(view.log_end());
        }
        Ok(())
    }

    fn follow_truncation(
        &mut self,
        cx: &mut Context,
        view: &PartitionView<'_>,
        before: PartitionSnapshot,
    ) -> Check {
        let (member, part) = (self.member, Part::of_view(view));
        let moved = before.delivered.zip(view.delivered().map(Position::offset));
        let Some((offset, resumed_at)) = moved.filter(|(from, to)| from != to) else {
            return Ok(());
        };
        let cursor = &self.partitions[part.0].cursor;
        check!(cursor.is_at(cx, part, offset), "m{member} had {part:?} at {offset}");
        let out = self.unfinished().filter(|it| (it.part, it.run) == (part, cursor.run));
        let lowest_unfinished = out.map(|work| work.receipt.offset()).min().unwrap_or(i64::MAX);
        let state = &mut self.partitions[part.0];
        let incarnation = state.cursor.incarnation.unwrap_or(cx.incarnation(part));
        // Two with no poll between them are told as one.
        let first = Truncation { incarnation, offset, resumed_at, lowest_unfinished };
        let truncation = state.notices.truncation.get_or_insert(first);
        truncation.resumed_at = truncation.resumed_at.min(resumed_at);
        truncation.lowest_unfinished = truncation.lowest_unfinished.min(lowest_unfinished);
        state.commits.truncated_at.get_or_insert(offset);
        if lowest_unfinished == resumed_at {
            cx.ledger.rewind(part, resumed_at, "it was out when the log was truncated");
        } else if state.commits.has_late_work && state.cursor.next == Next::From(offset) {
            // Another owner has read the new records meanwhile, and its commit looked like our own.
            cx.ledger.rewind(part, resumed_at, "late work was from before a truncation");
        }
        self.restart(part, Next::From(resumed_at), None);
        Ok(())
    }

    fn note_new_topic(&mut self, cx: &Context, part: Part, before: PartitionSnapshot) -> Check {
        let (member, state) = (self.member, &mut self.partitions[part.0]);
        state.notices.expect_new_topic();
        if state.notices.went_with_topic {
            // Those records were excused with their partition, and this change does not undo that.
            state.notices.unread = None;
        }
        let unread = before.delivered.zip(before.log_end).filter(|(offset, end)| offset < end);
        if let Some((offset, log_end)) = unread {
            let is_right = state.cursor.has_left_unread(cx, part, offset, log_end);
            check!(is_right, "m{member} had {part:?} at {offset} of {log_end}");
            state.notices.unread.get_or_insert((offset, log_end));
        }
        Ok(())
    }

    /// A position in a topic that has been made again must be given up.
    fn follow_topic(&mut self, cx: &Context, view: &PartitionView<'_>, before: PartitionSnapshot) {
        let part = Part::of_view(view);
        let id = view.topic_id().unwrap_or_default();
        let Some(incarnation) = cx.incarnation_of(part, id) else { return };
        let cursor = &mut self.partitions[part.0].cursor;
        if cursor.is_as_committed
            && before.topic_id.is_none()
            && view.topic_id().is_some()
            && view.fetched().is_none()
        {
            // It cannot tell which topic that offset was of, and asks again.
            cursor.begin_ownership();
        } else if !matches!(cursor.next, Next::AwaitsCommitted | Next::AwaitsReset)
            && !view.has_late_work()
            && *cursor.incarnation.get_or_insert(incarnation) < incarnation
        {
            cursor.set_aside();
            self.restart(part, Next::AwaitsNewTopic, None);
            let PartitionState { cursor, notices, .. } = &mut self.partitions[part.0];
            (cursor.incarnation, cursor.is_new_topic_unreported) = (Some(incarnation), true);
            notices.expect_new_topic();
        }
    }

    /// A position that was awaited has been found.
    fn arrive(&mut self, part: Part, offset: i64) {
        let state = &mut self.partitions[part.0];
        state.cursor.next = Next::From(offset);
        state.cursor.lookups.clear();
        state.commits.arrive(offset, self.profile.commits);
    }

    /// Reading starts again elsewhere. `pending` is what was processed, if the consumer now has no
    /// position.
    pub(super) fn restart(&mut self, part: Part, next: Next, pending: Option<i64>) {
        let state = &mut self.partitions[part.0];
        let cursor = &mut state.cursor;
        (cursor.next, cursor.run, cursor.is_new_topic_unreported) = (next, cursor.run + 1, false);
        cursor.is_as_committed = false;
        (cursor.inherited, cursor.acked, cursor.eof) = Default::default();
        cursor.lookups.clear();
        let floor = if let Next::From(offset) = next { offset } else { 0 };
        state.commits.restart(floor, pending, self.profile.commits);
    }

    pub(super) fn note_bare_offset(&self, cx: &mut Context, part: Part, offset: i64) {
        let state = &self.partitions[part.0];
        let ownership = state.ownership.expect("it has been assigned").id;
        cx.ledger.add_bare_offset(part, state.cursor.incarnation, offset, ownership);
    }
}
