//! The calls that give the application its events.

use super::Tracker;
use crate::{
    Storage,
    tracker::event::{CommitReport, Event},
};

impl<S: Storage> Tracker<S> {
    /// Whether [`poll_event`](Self::poll_event) may have an event to give, or work to do.
    #[inline]
    pub fn has_news(&self) -> bool {
        self.reporter.has_work(&self.cx)
    }

    /// Whether the application has heard of every change to its partitions, and is not dealing with
    /// a revocation. Only then may it be shown a newer generation: with that, it could commit work
    /// on a partition that it has lost meanwhile.
    pub fn is_application_up_to_date(&self) -> bool {
        self.reporter.is_application_up_to_date(&self.cx)
    }

    /// The next event. Call it on the application's behalf only: polling again after an
    /// [`Event::Assigned`] or an [`Event::Revoked`] says that the application has dealt with it.
    pub fn poll_event(&mut self) -> Option<Event<'_>> {
        self.reporter.finish_event(self.hand_over.is_closing(), &mut self.table, &mut self.cx);
        self.reporter.poll(self.committer.last_completed(), &mut self.table, &mut self.cx)
    }

    /// Takes only the report of commits, for a synchronous commit that must leave other events be.
    pub fn poll_commit_report(&mut self) -> Option<CommitReport<'_>> {
        let last_completed = self.committer.last_completed();
        self.reporter.poll_commit_report(last_completed, &mut self.table, &mut self.cx)
    }
}
