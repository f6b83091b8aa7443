//! The machine that derives the application's events from the table, so that none can overflow.
//!
//! Commits are reported first, then losses, revocations, assignments, notices and the ends of
//! logs. So the end of one assignment is always heard before the start of the next.

use core::mem;

use super::{
    context::{Context, Dirty},
    event::{CommitId, CommitReport, Event},
    partition::{Partition, ownership::Ending},
    table::Table,
    view::{Partitions, Rows},
};
use crate::Storage;

/// The last event about a set of partitions. The application is handling it until it polls again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Handling {
    Nothing,
    /// The hand-over waits for it, since the application may yet commit.
    Revoked,
    Other,
}

#[derive(Debug)]
pub(crate) struct Reporter {
    handling: Handling,
    /// The generation in which the assignment is ours, or -1.
    generation: i32,
    last_reported: CommitId,
}

impl Reporter {
    pub const NEW: Self =
        Self { handling: Handling::Nothing, generation: -1, last_reported: CommitId(0) };

    pub fn set_generation(&mut self, generation: Option<i32>) {
        self.generation = generation.unwrap_or(-1);
    }

    pub fn generation(&self) -> i32 {
        self.generation
    }

    pub fn is_handling_revoked(&self) -> bool {
        self.handling == Handling::Revoked
    }

    /// Whether a poll may have an event to give, or the last one to finish.
    #[inline]
    pub fn has_work(&self, cx: &Context) -> bool {
        cx.is_marked(Dirty::CommittedEvent)
            | cx.is_marked(Dirty::EndingEvent)
            | cx.is_marked(Dirty::AssignedEvent)
            | cx.is_marked(Dirty::NoticeEvent)
            | cx.is_marked(Dirty::EofEvent)
            | (self.handling != Handling::Nothing)
    }

    pub fn is_application_up_to_date(&self, cx: &Context) -> bool {
        !(cx.is_marked(Dirty::EndingEvent)
            || cx.is_marked(Dirty::AssignedEvent)
            || self.is_handling_revoked())
    }

    /// The application polls again, so it is done with the last event.
    pub fn finish_event<S: Storage>(
        &mut self,
        is_closing: bool,
        table: &mut Table<S>,
        cx: &mut Context,
    ) {
        match mem::replace(&mut self.handling, Handling::Nothing) {
            Handling::Nothing => return,
            Handling::Revoked => cx.mark(Dirty::HandOver),
            Handling::Other => {}
        }
        for row in table.rows_mut() {
            // A close polls for events too, and the application may close because it has failed.
            if !(is_closing && row.ownership.is_handling_assigned()) {
                row.finish_event(cx);
            }
        }
        table.sweep();
    }

    pub fn poll<'a, S: Storage>(
        &mut self,
        last_completed: CommitId,
        table: &'a mut Table<S>,
        cx: &mut Context,
    ) -> Option<Event<'a>> {
        if cx.is_marked(Dirty::CommittedEvent) {
            return self.poll_commit_report(last_completed, table, cx).map(Event::Committed);
        }
        if cx.is_marked(Dirty::EndingEvent) {
            if self.select_ending(table.rows_mut(), Ending::Lost) {
                return Some(Event::Lost(selected(table)));
            }
            cx.take(Dirty::EndingEvent);
            if self.select_ending(table.rows_mut(), Ending::Revoked) {
                self.handling = Handling::Revoked;
                return Some(Event::Revoked(selected(table)));
            }
        }
        if cx.take(Dirty::AssignedEvent) {
            let generation = self.generation;
            self.select(table.rows_mut(), |row| row.ownership.announce(generation));
            // Only now may these partitions be looked up and read.
            cx.bump_revision();
            cx.mark(Dirty::Lookups);
            table.rows().iter().for_each(|row| row.watch_for_end(cx));
            return Some(Event::Assigned(selected(table)));
        }
        if cx.take(Dirty::NoticeEvent) {
            let mut slots = table.slots();
            let take = |slot| Some((slot, table.partition_mut(slot, cx).take_notice()?));
            if let Some((slot, notice)) = slots.find_map(take) {
                cx.mark(Dirty::NoticeEvent);
                return Some(Event::Notice(Rows::of(table).at(slot), notice));
            }
        }
        if !cx.take(Dirty::EofEvent) {
            return None;
        }
        let mut rows = table.rows_mut().iter_mut().enumerate();
        let (slot, offset) = rows.find_map(|(slot, row)| Some((slot, row.take_eof()?)))?;
        cx.mark(Dirty::EofEvent);
        Some(Event::PartitionEof(Rows::of(table).at(slot), offset))
    }

    pub fn poll_commit_report<'a, S: Storage>(
        &mut self,
        last_completed: CommitId,
        table: &'a mut Table<S>,
        cx: &mut Context,
    ) -> Option<CommitReport<'a>> {
        if !cx.take(Dirty::CommittedEvent) {
            return None;
        }
        self.select(table.rows_mut(), |row| row.commit.give_report());
        let after = mem::replace(&mut self.last_reported, last_completed);
        Some(CommitReport::new(after, last_completed, selected(table)))
    }

    fn select_ending(&mut self, rows: &mut [Partition], ending: Ending) -> bool {
        self.select(rows, |row| row.ownership.report_ending(ending))
    }

    /// Chooses the rows of the next event, and says whether there are any.
    fn select(&mut self, rows: &mut [Partition], choose: impl Fn(&mut Partition) -> bool) -> bool {
        // A synchronous commit takes its report while the application is handling `Revoked`.
        if self.handling == Handling::Nothing {
            self.handling = Handling::Other;
        }
        rows.iter_mut().fold(false, |any, row| {
            row.is_in_event = choose(row);
            any | row.is_in_event
        })
    }
}

fn selected<S: Storage>(table: &Table<S>) -> Partitions<'_> {
    Rows::of(table).matching(|row| row.is_in_event)
}
