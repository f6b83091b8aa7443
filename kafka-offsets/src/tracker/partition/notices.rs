//! The notices that one partition has yet to give.
//!
//! Each kind has an entry of its own, so that none replaces another however long the application
//! is away.

use crate::tracker::notice::Notice;

// The entries, in the order in which they are reported.
const TRUNCATED: usize = 0;
const TOPIC_DELETED: usize = 1;
const TOPIC_RECREATED: usize = 2;
const STALLED: usize = 3;
const REFUSED: usize = 4;
const EPOCH_DROPPED: usize = 5;
const COMMIT_LEFT_OUT: usize = 6;

#[derive(Debug, Clone, Default)]
pub(super) struct Notices([Option<Notice>; 7]);

impl Notices {
    pub fn add(&mut self, notice: Notice) {
        let entry = &mut self.0[match notice {
            Notice::Truncated { .. } => TRUNCATED,
            Notice::TopicDeleted { .. } => TOPIC_DELETED,
            Notice::TopicRecreated => TOPIC_RECREATED,
            // A partition stalls for one reason at a time.
            Notice::NoOffset | Notice::OutOfRange { .. } => STALLED,
            Notice::LookupRefused { .. } | Notice::OpenTransaction { .. } => REFUSED,
            Notice::EpochDropped { .. } => EPOCH_DROPPED,
            Notice::CommitLeftOut => COMMIT_LEFT_OUT,
        }];
        // Two truncations with no delivery between them are one, to the lower offset.
        if let (Notice::Truncated { log_end, .. }, Notice::Truncated { log_end: next, .. }) =
            (entry.get_or_insert(notice), notice)
        {
            *log_end = next.min(*log_end);
        }
    }

    pub fn take(&mut self) -> Option<Notice> {
        self.0.iter_mut().find_map(Option::take)
    }

    /// Drops those that only say how the former position was found, or why it was not. Those about
    /// records that are gone stay true after a seek. Says whether a refusal was among them.
    pub fn drop_overtaken(&mut self) -> bool {
        for entry in [STALLED, EPOCH_DROPPED, COMMIT_LEFT_OUT] {
            self.0[entry] = None;
        }
        self.take_refusal().is_some()
    }

    /// Whether one of them says that unread records are gone.
    pub fn has_gap(&self) -> bool {
        self.0[TOPIC_DELETED].is_some()
    }

    pub fn take_refusal(&mut self) -> Option<Notice> {
        self.0[REFUSED].take()
    }

    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }
}
