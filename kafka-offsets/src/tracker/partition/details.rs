//! The parts of a partition whose types depend on the storage. They are kept in a table of their
//! own, so that the rules and the public views need not be generic.

use super::{
    given_back::{Retries, Retry},
    window::{Block, Window},
};
use crate::{Storage, storage::Text, tracker::error::Error};

pub(crate) struct Details<S: Storage> {
    pub window: Window<S::Blocks<Block>>,
    pub retries: Retries<S::Retries<Retry>>,
    /// The text that is stored with our commits.
    metadata: S::Metadata,
    /// The text that was stored with the committed offset when we took the partition over.
    committed_metadata: Option<S::Metadata>,
}

impl<S: Storage> Details<S> {
    pub const EMPTY: Self = Self {
        window: Window::EMPTY,
        retries: Retries::EMPTY,
        metadata: Text::EMPTY,
        committed_metadata: None,
    };

    pub fn metadata(&self) -> &str {
        &self.metadata
    }

    pub fn committed_metadata(&self) -> Option<&str> {
        self.committed_metadata.as_deref()
    }

    pub fn set_metadata(&mut self, metadata: &str) -> Result<(), Error> {
        if metadata.len() > S::Metadata::CAPACITY {
            return Err(Error::Full { table: "METADATA_BYTES", capacity: S::Metadata::CAPACITY });
        }
        self.metadata.set(metadata);
        Ok(())
    }
}

/// What a transition does to the [`Details`] of any storage.
pub(crate) trait AnyDetails {
    fn clear_window(&mut self);
    fn clear_retries(&mut self);
    fn clear_metadata(&mut self);
    /// A text that is too long for the storage counts as none.
    fn set_committed_metadata(&mut self, metadata: Option<&str>);
}

impl<S: Storage> AnyDetails for Details<S> {
    fn clear_window(&mut self) {
        self.window.clear();
    }

    fn clear_retries(&mut self) {
        self.retries.clear();
    }

    fn clear_metadata(&mut self) {
        self.metadata = Text::EMPTY;
    }

    fn set_committed_metadata(&mut self, metadata: Option<&str>) {
        let metadata = metadata.filter(|text| text.len() <= S::Metadata::CAPACITY);
        self.committed_metadata = metadata.map(|metadata| {
            let mut text = S::Metadata::EMPTY;
            text.set(metadata);
            text
        });
    }
}
