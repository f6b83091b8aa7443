//! Follows a partition through every start, reset and truncation.
//!
//! A consumer moves a partition when a broker's reply arrives, though the application may be busy
//! and hear of it much later. So each move is checked as it happens, against the reply and the
//! ledger, and leaves a notice that must come before the next record.

use kafka_consumer::tracker::{Need, PartitionView, Position, RequestKind};
use kafka_consumer::{Consumer, Storage};

use super::cursor::Next;
use super::{Application, Holding, view_of};
use crate::simulator::Check;
use crate::simulator::exchange::{Answer, Edge, Exchange, Lookup};
use crate::simulator::ledger::{Excuse, Incarnation, RecordId};
use crate::simulator::setup::Subscription;
use crate::simulator::stage::{Part, Stage, check, note, verify};

/// What the application is yet to hear. It outlasts a tenure, as the consumer's notices do.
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
pub(in crate::simulator) struct Snapshot([Standing; Part::COUNT]);

#[derive(Clone, Copy, Debug, Default)]
struct Standing {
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
            snapshot.0[Part::of_view(&view).0] = Standing {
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
    pub(super) fn check_order(&mut self, stage: &mut Stage, part: Part, id: RecordId) -> Check {
        let holding = &mut self.holdings[part.0];
        let (cursor, entry) = (&mut holding.cursor, &stage.ledger.entries[id]);
        let (next, written, previous) = (cursor.next, entry.written, entry.previous);
        check!(holding.notices.truncation.is_none(), "with a truncation untold");
        check!(!cursor.owes_new_topic, "with no word that the topic was made again");
        let incarnation = *cursor.incarnation.get_or_insert(written.incarnation);
        check!(incarnation == written.incarnation, "at a position in another topic of that name");
        let is_ahead = cursor.offset(stage).is_some_and(|offset| offset <= written.offset);
        let is_next = is_ahead && cursor.follows(stage, previous);
        verify!(stage, InOrder, is_next, "out of order: it stood at {:?}", cursor.offset(stage));
        cursor.next = Next::After(id);
        if let Next::From(_) = next {
            // Only a skipped batch leaves records out.
            let is_out = |id| self.work.iter().any(|work| (work.id, work.run) == (id, cursor.run));
            let skipped = stage.ledger.unprocessed_before(id).find(|&earlier| !is_out(earlier));
            let skipped = skipped.map(|id| stage.ledger.entries[id].written.offset);
            verify!(stage, NoSkip, skipped.is_none(), "first, and nobody has had {skipped:?}");
        }
        Ok(())
    }

    /// Checks a ListOffsets as it is sent.
    pub fn check_lookup(&self, stage: &mut Stage, lookup: &Lookup) -> Check {
        let (member, Lookup { part, edge, .. }) = (self.member, *lookup);
        let by_policy = if stage.setup.latest { Edge::End } else { Edge::Start };
        let next = self.holdings[part.0].cursor.next;
        let is_right = match next {
            Next::AwaitsCommitted => false,
            Next::Sought(sought) => edge == sought,
            Next::AwaitsNewTopic => edge == Edge::Start,
            // Whether it saw the partition appear is for a trial to show.
            Next::AwaitsReset if edge == Edge::Start && stage.setup.latest => {
                let has_pattern = matches!(self.profile.subscription, Subscription::Pattern(_));
                let listed_at = stage.topics_listed_again_at.filter(|_| has_pattern);
                stage.log(part).is_none()
                    || stage.appeared_at[part.0].max(listed_at) >= Some(self.started_at)
            }
            // Its topic may have been deleted while an offset that was out of range was being reset.
            Next::From(_) | Next::After(_) if edge == Edge::Start && stage.log(part).is_none() => {
                true
            }
            Next::AwaitsReset | Next::From(_) | Next::After(_) => edge == by_policy,
        };
        verify!(stage, ResetPolicy, is_right, "m{member} seeks the {edge:?} of {part:?}: {next:?}");
        Ok(())
    }

    /// Checks the moves that the consumer has made on a reply.
    pub fn follow_reply<S: Storage>(
        &mut self,
        stage: &mut Stage,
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
                    self.note_new_topic(stage, part, before.0[part.0])?;
                    self.holdings[part.0].notices.went_with_topic = view.is_none();
                }
            }
        }
        for view in consumer.partitions().iter() {
            let part = Part::of_view(&view);
            let before = before.0[part.0];
            let start = view.fetched().filter(|_| !before.has_position);
            match exchange {
                Exchange::Metadata { .. } => self.follow_topic(stage, &view, before),
                Exchange::Validation => self.follow_truncation(stage, &view, before)?,
                Exchange::OffsetFetch { answers, .. } => {
                    // Our broker leaves out only what has no commit.
                    let is_left_out = before.awaits_committed && !awaits_committed(&view);
                    let none =
                        Answer { part, committed: None, incarnation: stage.incarnation(part) };
                    let answer = answers.iter().find(|it| it.part == part).copied();
                    if let Some(answer) = answer.or(is_left_out.then_some(none)) {
                        self.follow_committed(stage, answer, start)?;
                    }
                }
                Exchange::ListOffsets { lookups, .. } => {
                    if let Some(&lookup) = lookups.iter().find(|it| it.part == part) {
                        self.follow_lookup(stage, lookup, start, view.committed())?;
                    }
                }
                Exchange::Commit(_) | Exchange::Other => {}
            }
        }
        Ok(())
    }

    /// After a topic was deleted with records unread, the new one starts only when that is told.
    pub(super) fn follow_notice<S: Storage>(
        &mut self,
        stage: &mut Stage,
        consumer: &Consumer<S>,
        part: Part,
    ) -> Check {
        let cursor = &self.holdings[part.0].cursor;
        let is_waiting = matches!(cursor.next, Next::AwaitsReset | Next::AwaitsNewTopic);
        let Some(view) = view_of(consumer, part).filter(|_| is_waiting) else { return Ok(()) };
        let Some(start) = view.fetched() else { return Ok(()) };
        let lookup = cursor.lookups.iter().find(|lookup| lookup.answer == Some(start.offset()));
        let lookup = *lookup.ok_or_else(|| format!("no leader named {start:?} of {part:?}"))?;
        self.follow_lookup(stage, lookup, Some(start), view.committed())
    }

    fn follow_committed(
        &mut self,
        stage: &mut Stage,
        Answer { part, committed, incarnation }: Answer,
        start: Option<Position>,
    ) -> Check {
        let (member, holding) = (self.member, &mut self.holdings[part.0]);
        let Some(start) = start else {
            if committed.is_none() && holding.cursor.next == Next::AwaitsCommitted {
                holding.cursor.next = Next::AwaitsReset;
            }
            return Ok(());
        };
        let offset = start.offset();
        note!(stage, "m{member} resumes {part:?} at {offset}, with {committed:?} committed");
        // Late work is held to account by the checks for skips and repeats.
        let is_right = committed == Some(offset) || holding.commits.has_late_work;
        verify!(
            stage,
            StartFound,
            is_right,
            "m{member} starts {part:?} at {offset}: {committed:?}"
        );
        holding.cursor.is_as_committed = true;
        if holding.commits.has_late_work {
            holding.commits.resume_late_work(offset);
        }
        holding.cursor.incarnation =
            stage.incarnation_of(part, start.topic_id()).or(Some(incarnation));
        self.arrive(part, offset);
        if start.leader_epoch() < 0 {
            self.note_bare_offset(stage, part, offset);
        }
        Ok(())
    }

    fn follow_lookup(
        &mut self,
        stage: &mut Stage,
        lookup: Lookup,
        start: Option<Position>,
        committed: Option<Position>,
    ) -> Check {
        let (member, part) = (self.member, lookup.part);
        let cursor = &mut self.holdings[part.0].cursor;
        let Some(start) = start else {
            cursor.lookups.push(lookup);
            return Ok(());
        };
        let (offset, next) = (start.offset(), cursor.next);
        note!(stage, "m{member} starts {part:?} at {offset}, its {:?}", lookup.edge);
        let is_right = lookup.answer == Some(offset);
        verify!(stage, StartFound, is_right, "m{member} starts {part:?} at {offset}: {lookup:?}");
        let excuse = match (next, lookup.edge) {
            (Next::Sought(_), Edge::Start) => Excuse::SeekToStart,
            (Next::Sought(_), Edge::End) => Excuse::Seek,
            (Next::AwaitsReset | Next::AwaitsNewTopic, Edge::Start) => Excuse::NoPosition,
            (Next::AwaitsReset, Edge::End) => Excuse::Latest,
            _ => return Err(format!("m{member} moved {part:?} to {offset}, and said nothing")),
        };
        let incarnation = stage.incarnation_of(part, start.topic_id());
        cursor.incarnation = incarnation;
        let incarnation = incarnation.ok_or("it has a leader, and no topic id")?;
        stage.ledger.excuse(part, incarnation, 0..offset, excuse);
        self.arrive(part, offset);
        if lookup.edge == Edge::End {
            self.note_bare_offset(stage, part, offset);
        }
        if !matches!(next, Next::Sought(_)) && committed.map(Position::offset) != Some(offset) {
            self.expect_commit_of_start(part);
        }
        Ok(())
    }

    fn follow_truncation(
        &mut self,
        stage: &mut Stage,
        view: &PartitionView<'_>,
        before: Standing,
    ) -> Check {
        let (member, part) = (self.member, Part::of_view(view));
        let moved = before.delivered.zip(view.delivered().map(Position::offset));
        let Some((offset, resumed_at)) = moved.filter(|(from, to)| from != to) else {
            return Ok(());
        };
        let holding = &mut self.holdings[part.0];
        check!(holding.cursor.is_at(stage, part, offset), "m{member} had {part:?} at {offset}");
        let out = self.work.iter().filter(|it| (it.part, it.run) == (part, holding.cursor.run));
        let lowest_unfinished = out.map(|work| work.receipt.offset()).min().unwrap_or(i64::MAX);
        let incarnation = holding.cursor.incarnation.unwrap_or(stage.incarnation(part));
        // Two with no poll between them are told as one.
        let first = Truncation { incarnation, offset, resumed_at, lowest_unfinished };
        let truncation = holding.notices.truncation.get_or_insert(first);
        truncation.resumed_at = truncation.resumed_at.min(resumed_at);
        truncation.lowest_unfinished = truncation.lowest_unfinished.min(lowest_unfinished);
        holding.commits.truncated_at.get_or_insert(offset);
        if lowest_unfinished == resumed_at {
            stage.ledger.rewind(part, resumed_at, "it was out when the log was truncated");
        } else if holding.commits.has_late_work && holding.cursor.next == Next::From(offset) {
            // Another owner has read the new records meanwhile, and its commit looked like our own.
            stage.ledger.rewind(part, resumed_at, "late work was from before a truncation");
        }
        self.restart(part, Next::From(resumed_at), None);
        Ok(())
    }

    fn note_new_topic(&mut self, stage: &Stage, part: Part, before: Standing) -> Check {
        let (member, holding) = (self.member, &mut self.holdings[part.0]);
        holding.notices.expect_new_topic();
        let unread = before.delivered.zip(before.log_end).filter(|(offset, end)| offset < end);
        if let Some((offset, log_end)) = unread {
            let is_right = holding.cursor.has_left_unread(stage, part, offset, log_end);
            check!(is_right, "m{member} had {part:?} at {offset} of {log_end}");
            holding.notices.unread.get_or_insert((offset, log_end));
        }
        Ok(())
    }

    /// A position in a topic that has been made again must be given up.
    fn follow_topic(&mut self, stage: &Stage, view: &PartitionView<'_>, before: Standing) {
        let part = Part::of_view(view);
        let id = view.topic_id().unwrap_or_default();
        let Some(incarnation) = stage.incarnation_of(part, id) else { return };
        let cursor = &mut self.holdings[part.0].cursor;
        if cursor.is_as_committed
            && before.topic_id.is_none()
            && view.topic_id().is_some()
            && view.fetched().is_none()
        {
            // It cannot tell which topic that offset was of, and asks again.
            cursor.begin_tenure();
        } else if !matches!(cursor.next, Next::AwaitsCommitted | Next::AwaitsReset)
            && !view.has_late_work()
            && *cursor.incarnation.get_or_insert(incarnation) < incarnation
        {
            cursor.set_aside();
            self.restart(part, Next::AwaitsNewTopic, None);
            let Holding { cursor, notices, .. } = &mut self.holdings[part.0];
            (cursor.incarnation, cursor.owes_new_topic) = (Some(incarnation), true);
            notices.expect_new_topic();
        }
    }

    /// A position that was awaited has been found.
    fn arrive(&mut self, part: Part, offset: i64) {
        let holding = &mut self.holdings[part.0];
        holding.cursor.next = Next::From(offset);
        holding.cursor.lookups.clear();
        holding.commits.arrive(offset, self.profile.commits);
    }

    /// Reading starts again elsewhere. `pending` is what was processed, if the consumer now has no
    /// position.
    pub(super) fn restart(&mut self, part: Part, next: Next, pending: Option<i64>) {
        let holding = &mut self.holdings[part.0];
        let cursor = &mut holding.cursor;
        (cursor.next, cursor.run, cursor.owes_new_topic) = (next, cursor.run + 1, false);
        cursor.is_as_committed = false;
        cursor.lookups.clear();
        let floor = if let Next::From(offset) = next { offset } else { 0 };
        holding.commits.restart(floor, pending, self.profile.commits);
    }

    pub(super) fn note_bare_offset(&self, stage: &mut Stage, part: Part, offset: i64) {
        let holding = &self.holdings[part.0];
        let tenure = holding.tenure.expect("it has been assigned").id;
        stage.ledger.add_bare_offset(part, holding.cursor.incarnation, offset, tenure);
    }
}
