//! The parts of a partition whose types depend on the storage. They are kept in a table of their
//! own, so that the rules and the public views need not be generic.

use super::{
    acks::{self, Acks},
    commit_metadata::CommitMetadata,
    given_back::{Attempts, Retries, Retry},
    progress::Progress,
    window::{Block, Window},
};
use crate::{
    Storage,
    storage::Text,
    tracker::{
        ack_format::{self, Binding},
        config::Config,
    },
};

pub(crate) struct Details<S: Storage> {
    pub window: Window<S::Blocks<Block>>,
    pub retries: Retries<S::Retries<Retry>>,
    pub attempts: Attempts<S::Retries<(i64, u16)>>,
    pub acks: Acks<S::Metadata>,
    pub metadata: CommitMetadata<S::Metadata>,
    /// The application's text that was stored with the committed offset when we took the partition over.
    committed_metadata: Option<S::Metadata>,
}

impl<S: Storage> Details<S> {
    pub const EMPTY: Self = Self {
        window: Window::EMPTY,
        retries: Retries::EMPTY,
        attempts: Attempts::EMPTY,
        acks: Acks::NONE,
        metadata: CommitMetadata::EMPTY,
        committed_metadata: None,
    };

    pub fn committed_metadata(&self) -> Option<&str> {
        self.committed_metadata.as_deref()
    }

    /// Whether commits carry acks. Storage that is too small for any leaves their code out.
    #[inline]
    pub fn stores_acks(config: &Config) -> bool {
        S::Metadata::CAPACITY >= ack_format::LEAST_BYTES && config.commit_acks
    }

    /// Puts what is finished into the metadata of a commit, and says whether that changes it.
    pub fn store_acks(&mut self, progress: &Progress, binding: &Binding) -> bool {
        self.metadata.set_ranges(binding, &mut self.acks.finished(progress, &self.window))
    }
}

/// What a transition does to the [`Details`] of any storage.
pub(crate) trait AnyDetails {
    fn clear_window(&mut self);
    fn clear_retries(&mut self);
    fn clear_metadata(&mut self);
    /// A text that is too long for the storage counts as none.
    fn set_committed_metadata(&mut self, metadata: Option<&str>);
    /// Forgets every acked range, and says whether the coordinator may hold some.
    fn clear_acks(&mut self) -> bool;
    /// Leaves the ranges out of the next commit.
    fn clear_stored_ranges(&mut self);
    /// Reading is about to resume at `start`. Keeps the ranges of the `stored` metadata, and what the
    /// window of an earlier assignment shows to be finished.
    fn inherit_acks(
        &mut self,
        config: &Config,
        start: i64,
        stored: Option<(&str, Binding)>,
        late_work: Option<&Progress>,
    );
}

impl<S: Storage> AnyDetails for Details<S> {
    fn clear_window(&mut self) {
        self.window.clear();
        self.attempts.clear();
    }

    fn clear_retries(&mut self) {
        self.retries.clear();
    }

    fn clear_metadata(&mut self) {
        self.metadata = CommitMetadata::EMPTY;
    }

    fn set_committed_metadata(&mut self, metadata: Option<&str>) {
        let parts = metadata.map(ack_format::split);
        self.metadata.set_had_ranges(parts.is_some_and(|it| ack_format::has_ranges(it.0)));
        self.committed_metadata = parts.and_then(|(_, text)| Text::joined("", text));
    }

    fn clear_acks(&mut self) -> bool {
        self.acks = Acks::NONE;
        self.metadata.clear_ranges()
    }

    fn clear_stored_ranges(&mut self) {
        self.metadata.clear_ranges();
    }

    fn inherit_acks(
        &mut self,
        config: &Config,
        start: i64,
        stored: Option<(&str, Binding)>,
        late_work: Option<&Progress>,
    ) {
        if Self::stores_acks(config) {
            let stored = stored.and_then(|(metadata, binding)| {
                ack_format::verify(ack_format::split(metadata).0, &binding)
            });
            let ours = late_work.map(|progress| self.acks.finished(progress, &self.window));
            let mut ranges = acks::merge(stored.into_iter().flatten(), ours.into_iter().flatten());
            let inherited = Acks::inheriting(start, &mut ranges);
            drop(ranges);
            self.acks = inherited;
        }
    }
}
