//! What a member needs to know about topics: a leader their sizes, a KIP-848 member their names.

use core::iter;
use core::time::Duration;

use crate::member::machine::Member;
use crate::member::partition_row::{NO_ID, UNNAMED};
use crate::member::topics::TopicNames;
#[cfg(feature = "wire")]
use crate::member::topics::Watch;
use crate::storage::Storage;

/// After so many answers that say nothing of a topic, a leader assigns the others without it.
#[cfg(feature = "wire")]
const MOST_USELESS_ANSWERS: u8 = 4;

impl<S: Storage> Member<S> {
    /// The topics to name in every Metadata request: those subscribed to, and as leader those of
    /// every member. Answers from periodic refreshes are how a leader notices a change.
    pub fn metadata_topics(&self) -> TopicNames<'_> {
        self.common.topics.names().subscribed_or_watched()
    }

    /// Assigned topic ids whose names are not known (KIP-848).
    ///
    /// A broker ignores the names in a request that has ids, so ask for these separately. Without
    /// a regex subscription it is enough to ask by name.
    pub fn metadata_topic_ids(&self) -> impl Iterator<Item = [u8; 16]> + Clone {
        let topics = self.common.owned.target().chunk_by(|a, b| a.topic_id == b.topic_id);
        topics.filter_map(<[_]>::first).filter(|row| row.topic == UNNAMED).map(|row| row.topic_id)
    }

    /// Whether the member is held up for want of metadata. It backs off after each answer.
    pub fn metadata_due(&self, now: Duration) -> bool {
        self.wants_metadata() && self.common.metadata_backoff.until() <= now.max(self.common.now)
    }

    /// The first of a topic's partitions that the member has seen appear: all from there on were
    /// added after it subscribed. It is 0 for a topic that was created or made again since.
    ///
    /// Whatever the reset policy, such a partition should be read from its start.
    pub fn first_new_partition(&self, topic: &str) -> Option<u32> {
        let topics = &self.common.topics;
        topics[topics.names().find(topic)?].fewest_partitions()
    }

    /// Gives one topic of a Metadata response. A topic of no concern to the member is ignored.
    ///
    /// `id` is zero if the response has none. `racks` gives the partition number and the broker's
    /// rack of each replica that has one; it is read only if needed. Give none for a topic that has
    /// a replica offline, unless the [phase](Self::phase) is `Assigning`: a broker that restarts
    /// would otherwise look like a move, and rebalance the group.
    ///
    /// Give all the topics of a response before polling. Each poll in between can cost a pass over
    /// the whole assignment.
    pub fn handle_topic<'a>(
        &mut self,
        now: Duration,
        name: &str,
        id: [u8; 16],
        partitions: u32,
        racks: impl IntoIterator<Item = (i32, &'a str)>,
    ) {
        self.begin_metadata(now);
        self.note_topic(name, id, partitions, &mut racks.into_iter());
        self.recheck_names();
        // Otherwise more topics may follow, and the next poll takes them all at once.
        if !self.common.owned.has_unnamed_topics() {
            self.common.owned.accept_new_names();
        }
        self.advance();
    }

    /// A Metadata response says that the topic does not exist, or may not be described. For an
    /// unknown topic id or a retriable error, pass an empty name, which only starts the back-off.
    pub fn handle_missing_topic(&mut self, now: Duration, name: &str) {
        self.handle_topic(now, name, NO_ID, 0, []);
    }

    /// A Metadata response has listed all topics, so those that it lacks do not exist.
    pub fn handle_unlisted_topics(&mut self, now: Duration, is_listed: &dyn Fn(&str) -> bool) {
        self.handle_timeout(now);
        for index in 0..self.common.topics.len() {
            let topics = &mut self.common.topics;
            if !is_listed(topics.names().of(&topics[index])) {
                topics[index].note_metadata(NO_ID, 0);
                self.note_nothing_to_assign(index);
            }
        }
        self.finish_metadata();
    }

    /// A Metadata response has come, whether or not it helps.
    pub(crate) fn begin_metadata(&mut self, now: Duration) {
        self.handle_timeout(now);
        if self.metadata_due(now) {
            let common = &mut self.common;
            common.metadata_backoff.fail(common.now, &mut common.backoff_policy);
        }
    }

    /// One topic of a response, between its `begin_metadata` and `finish_metadata`.
    pub(crate) fn note_topic(
        &mut self,
        name: &str,
        id: [u8; 16],
        partitions: u32,
        racks: &mut dyn Iterator<Item = (i32, &str)>,
    ) {
        let protocol = self.protocol.get_mut();
        let result = protocol.handle_topic(&mut self.common, name, id, partitions, racks);
        self.fail_on_error(result);
    }

    /// A topic that may not be described cannot be assigned. Unlike a missing one, it may be old.
    #[cfg(feature = "wire")]
    pub(crate) fn note_hidden_topic(&mut self, name: &str) {
        if let Some(index) = self.common.topics.names().find(name) {
            self.note_nothing_to_assign(index);
        }
    }

    /// A topic that answers keep leaving out must not hold up the whole group, as it does not with
    /// Java's client. Once it is listed, the group rebalances.
    #[cfg(feature = "wire")]
    pub(crate) fn give_up_on_unanswered_topics(&mut self) {
        if self.common.metadata_backoff.failures() < MOST_USELESS_ANSWERS {
            return;
        }
        for index in 0..self.common.topics.len() {
            if self.common.topics[index].watch == Watch::AwaitsMetadata {
                self.note_nothing_to_assign(index);
            }
        }
    }

    pub(crate) fn finish_metadata(&mut self) {
        // The grant may have to wait, and the next response must find the new topics by name.
        if let Err(full) = self.common.topics.sort(&mut self.common.owned) {
            self.fail_on_error(Err(full.into()));
        }
        self.recheck_names();
        self.common.owned.accept_new_names();
        self.advance();
    }

    #[inline]
    fn recheck_names(&mut self) {
        if self.common.owned.has_unnamed_topics() {
            self.common.owned.recheck_names();
        }
    }

    fn note_nothing_to_assign(&mut self, topic: usize) {
        if let Some(classic) = self.protocol.classic_mut() {
            classic.handle_partitions(&mut self.common, topic, 0, &mut iter::empty());
        }
    }
}
