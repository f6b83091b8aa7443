//! The machine that keeps an offset of a deleted topic from being committed to a new topic of the
//! same name.
//!
//! Before Kafka 4.2 a commit has only the name. The next owner would take the old offset for one in
//! the new topic, and skip the records before it. So such a commit waits for metadata, unless a
//! broker has just confirmed the topic's id.

use core::time::Duration;

use super::{
    context::{Context, Dirty},
    table::Table,
};
use crate::Storage;

/// For how long a confirmation spares a commit the check. A consumer that keeps up has one from
/// every fetch, and one that commits without pause asks for metadata no more often than this.
const CONFIRMATION_LASTS: Duration = Duration::from_secs(1);
/// A commit is not held up for longer by brokers that give no metadata.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum TopicCheck {
    /// Commits carry topic ids, so the coordinator makes the check.
    NotNeeded,
    Idle,
    /// The commit that is due waits for metadata.
    Waiting {
        until: Duration,
    },
    /// The commit that is due may go.
    Done,
}

impl TopicCheck {
    pub fn set_commits_have_topic_ids(&mut self, have_ids: bool) {
        if have_ids {
            *self = Self::NotNeeded;
        } else if *self == Self::NotNeeded {
            *self = Self::Idle;
        }
    }

    pub fn are_commits_by_name(self) -> bool {
        self != Self::NotNeeded
    }

    pub fn is_waiting(self) -> bool {
        self.timeout().is_some()
    }

    pub fn timeout(self) -> Option<Duration> {
        if let Self::Waiting { until } = self { Some(until) } else { None }
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        if self.timeout().is_some_and(|until| now >= until) {
            *self = Self::Done;
        }
    }

    pub fn handle_metadata(&mut self) {
        if self.is_waiting() {
            *self = Self::Done;
        }
    }

    /// A commit is about to be sent. It goes now, or else starts to wait.
    pub fn before_commit<S: Storage>(
        &mut self,
        now: Duration,
        is_handing_over: bool,
        table: &mut Table<S>,
        cx: &mut Context,
    ) {
        match self {
            Self::Idle => {}
            Self::Done => return *self = Self::Idle,
            Self::NotNeeded | Self::Waiting { .. } => return,
        }
        for slot in table.slots() {
            let row = &table.rows()[slot];
            let (is_unsent, topic) = (row.commit.is_unsent(), row.topic());
            let topic = table.topics.get_mut(topic);
            // After a hand-over there is no later commit that could put a wrong one right.
            let is_sure = !is_handing_over && topic.was_confirmed_within(CONFIRMATION_LASTS, now);
            if is_unsent && topic.has_id() && !is_sure {
                topic.confirm(now);
                *self = Self::Waiting { until: now.saturating_add(LONGEST_WAIT) };
                cx.mark(Dirty::Metadata);
            }
        }
    }
}
