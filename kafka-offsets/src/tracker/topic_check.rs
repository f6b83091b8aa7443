//! Keeps an offset of a deleted topic from being committed to a new topic of the same name.
//!
//! Before Kafka 4.2 a commit has only the name. The next owner would take the old offset for one in
//! the new topic, and skip the records before it. So such a commit waits for metadata, unless a
//! broker has just confirmed the topic's id.

use core::time::Duration;

use super::{Reading, Tracker, place::NO_ID};
use crate::Storage;

/// For how long a confirmation spares a commit the check. A consumer that keeps up has one from
/// every fetch, and one that commits without pause asks for metadata no more often than this.
const CONFIRMATION_LASTS: Duration = Duration::from_secs(1);
/// A commit is not held up for longer by brokers that give no metadata.
const LONGEST_WAIT: Duration = Duration::from_secs(2);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum TopicCheck {
    /// Commits carry topic ids, so the coordinator makes the check.
    NotNeeded,
    Idle,
    /// The commit that is due waits for metadata.
    Waiting {
        until: Duration,
    },
    /// It may go.
    Done,
}

impl TopicCheck {
    pub fn timeout(self) -> Option<Duration> {
        if let Self::Waiting { until } = self { Some(until) } else { None }
    }

    pub fn stop_waiting(&mut self) {
        if self.timeout().is_some() {
            *self = Self::Done;
        }
    }
}

impl<S: Storage> Tracker<S> {
    /// Says whether the coordinator takes topic ids in commits (OffsetCommit v10), which is assumed
    /// until then. If it does not, a commit may [want metadata](Self::wants_metadata) first.
    pub fn set_commits_have_topic_ids(&mut self, have_ids: bool) {
        if have_ids {
            self.topic_check = TopicCheck::NotNeeded;
        } else if self.topic_check == TopicCheck::NotNeeded {
            self.topic_check = TopicCheck::Idle;
        }
    }

    /// A fetch that named this partition's topic by its id has been answered with no error for it.
    pub fn handle_topic_confirmed(&mut self, now: Duration, reading: Reading) {
        if let Some(slot) = self.table.current(reading) {
            self.table.topics[self.table.partitions[slot].topic as usize].confirmed_at = Some(now);
        }
    }

    /// A commit is about to be sent. It goes now, or else starts to wait.
    pub(super) fn check_topics(&mut self, now: Duration) {
        if self.topic_check == TopicCheck::Done {
            self.topic_check = TopicCheck::Idle;
        } else if self.topic_check == TopicCheck::Idle {
            for row in self.table.partitions.iter().filter(|row| row.commit.owed) {
                let topic = &mut self.table.topics[row.topic as usize];
                // After a hand-over there is no later commit that could put a wrong one right.
                let is_sure = !self.hand_over.is_under_way()
                    && topic
                        .confirmed_at
                        .is_some_and(|at| now.saturating_sub(at) < CONFIRMATION_LASTS);
                if topic.id != NO_ID && !is_sure {
                    topic.confirmed_at = Some(now);
                    self.topic_check =
                        TopicCheck::Waiting { until: now.saturating_add(LONGEST_WAIT) };
                    self.lookups.metadata_outdated = true;
                }
            }
        }
    }
}
