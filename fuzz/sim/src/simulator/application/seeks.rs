//! The moves that the application makes itself, and exactly which records each gives up.

use kafka_consumer::tracker::{Position, Target};
use kafka_consumer::{Consumer, Storage};

use super::cursor::Next;
use super::{Application, view_of};
use crate::simulator::Check;
use crate::simulator::context::{Context, Part, check, note, verify};
use crate::simulator::exchange::Edge;
use crate::simulator::ledger::Excuse;

/// Where an application seeks.
#[derive(Clone, Copy, Debug)]
pub(in crate::simulator) enum Seek {
    Edge(Edge),
    Offset(i64),
    /// A position that some application has kept outside Kafka, with its epoch and its topic's id.
    Stored,
}

impl Application {
    pub fn seek<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        part: Part,
        seek: Seek,
    ) -> Check {
        let stored = cx.stored_positions[part.0];
        let target = match (seek, stored) {
            (Seek::Edge(Edge::Start), _) => Target::Start,
            (Seek::Edge(Edge::End), _) => Target::End,
            (Seek::Offset(offset), _) => Target::offset(offset),
            (Seek::Stored, Some((_, position))) => Target::Position(position),
            (Seek::Stored, None) => return Ok(()),
        };
        if !self.owns(part) || !self.move_to(cx, consumer, part, target)? {
            return Ok(());
        }
        let cursor = &mut self.partitions[part.0].cursor;
        match (seek, stored) {
            // Below a position that goes back, only the records that are out are unprocessed.
            (Seek::Offset(offset), _) => {
                let incarnation = cursor.incarnation.unwrap_or(cx.incarnation(part));
                cx.ledger.excuse(part, incarnation, 0..offset, Excuse::Seek);
                self.note_bare_offset(cx, part, offset);
            }
            (Seek::Stored, Some((last, position))) => {
                let incarnation = cx.ledger.entries[last].written.incarnation;
                cursor.incarnation = Some(incarnation);
                cx.ledger.excuse_through(last);
                if incarnation < cx.incarnation(part) {
                    cx.tally.add("event", "a stored position outlived its topic", 1);
                }
                // Reading then goes on where the logs part, or at the start of the new topic.
                if cx.is_cut_off(part, position) {
                    let cuts = cx.ledger.truncations(part, incarnation).map(|taken| taken.start);
                    let is_same_topic = incarnation == cx.incarnation(part);
                    let offset = cuts.min().filter(|_| is_same_topic).unwrap_or(0);
                    cx.ledger.rewind(part, offset, "a seek went back");
                }
            }
            _ => {}
        }
        Ok(())
    }

    /// Reads again from the oldest unfinished record, which gives up nothing.
    pub(super) fn retry_batch<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        part: Part,
    ) -> Check {
        let Some(position) = view_of(consumer, part).and_then(|view| view.processed()) else {
            return Ok(());
        };
        if self.move_to(cx, consumer, part, Target::Position(position))?
            && position.leader_epoch() < 0
        {
            self.note_bare_offset(cx, part, position.offset());
        }
        Ok(())
    }

    pub(super) fn skip_batch<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        part: Part,
        offsets: std::ops::Range<i64>,
    ) -> Check {
        // The report may have waited, and the partition may have moved since.
        let delivered = view_of(consumer, part).and_then(|view| view.delivered());
        if delivered.map(Position::offset) != Some(offsets.start)
            || consumer.skip_batch(part.topic(), part.index()).is_err()
        {
            return Ok(());
        }
        let (member, cursor) = (self.member, &mut self.partitions[part.0].cursor);
        let incarnation = cursor.incarnation.unwrap_or(cx.incarnation(part));
        let is_batch = cursor.is_at(cx, part, offsets.start)
            && cx.ledger.records_before_batch_end(part, incarnation, offsets.end).count() > 0;
        check!(is_batch, "m{member} was told of a batch at {offsets:?} of {part:?}");
        cursor.next = Next::From(offsets.end);
        cx.ledger.excuse(part, incarnation, offsets, Excuse::SkippedBatch);
        Ok(())
    }

    /// Says whether the partition moved.
    fn move_to<S: Storage>(
        &mut self,
        cx: &mut Context,
        consumer: &mut Consumer<S>,
        part: Part,
        target: Target,
    ) -> Check<bool> {
        let member = self.member;
        let processed = view_of(consumer, part).and_then(|view| view.processed());
        let outcome = consumer.seek(part.topic(), part.index(), target);
        verify!(cx, SeekSucceeds, outcome.is_ok(), "m{member} cannot seek {part:?}: {outcome:?}");
        let Some(view) = view_of(consumer, part).filter(|view| !view.has_late_work()) else {
            note!(cx, "m{member} seeks {part:?}, which it has just lost");
            cx.tally.add("event", "seek on a partition just lost", 1);
            self.allow_repeats(cx, part, "it was lost");
            return Ok(false);
        };
        let (next, offset) = match target {
            Target::Position(position) => (Next::From(position.offset()), position.offset()),
            Target::Start => (Next::Sought(Edge::Start), 0),
            _ => (Next::Sought(Edge::End), i64::MAX),
        };
        note!(cx, "m{member} seeks {part:?}: {next:?}");
        // Until a commit has shown the seek, the next owner starts at the commit before it.
        self.allow_repeats(cx, part, "a seek gave up work or went back");
        cx.ledger.rewind(part, offset, "a seek went back");
        if let Some(processed) = processed {
            self.partitions[part.0].commits.note_seek(processed.offset());
        }
        let pending = processed.filter(|_| view.processed().is_none()).map(Position::offset);
        self.restart(part, next, pending);
        let id = view.topic_id().unwrap_or_default();
        self.partitions[part.0].cursor.incarnation = cx.incarnation_of(part, id);
        Ok(true)
    }
}
