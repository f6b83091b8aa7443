//! What a member needs to know about topics: a leader their sizes, a KIP-848 member their names.

use core::time::Duration;

use super::clocks::Backoff;
use super::error::Error;
use super::event::Reason;
use super::ownership::UNRESOLVED;
use super::racks;
use super::text::Field;
use super::topics::{NO_ID, TopicNames, is_topic_name};
use super::{Member, Stage};
use crate::storage::Storage;

/// After so many answers that say nothing of a topic, a leader assigns the others without it.
#[cfg(feature = "wire")]
const MOST_USELESS_ANSWERS: u8 = 4;

impl<S: Storage> Member<S> {
    /// The topics to name in every Metadata request: those subscribed to, and as leader those of
    /// every member. Answers from periodic refreshes are how a leader notices a change.
    pub fn metadata_topics(&self) -> TopicNames<'_> {
        self.topics.names().subscribed_or_watched()
    }

    /// Assigned topic ids whose names are not known (KIP-848).
    ///
    /// A broker ignores the names in a request that has ids, so ask for these separately. Without
    /// a regex subscription it is enough to ask by name.
    pub fn metadata_topic_ids(&self) -> impl Iterator<Item = [u8; 16]> + Clone {
        let runs = self.owned.target.chunk_by(|a, b| a.id == b.id);
        runs.filter_map(<[_]>::first).filter(|slot| slot.topic == UNRESOLVED).map(|slot| slot.id)
    }

    /// Whether the member is held up for want of metadata. It backs off after each answer.
    pub fn metadata_due(&self, now: Duration) -> bool {
        self.wants_metadata() && self.state.metadata_retry.until <= now.max(self.state.clocks.now)
    }

    pub(super) fn wants_metadata(&self) -> bool {
        match self.state.stage {
            Stage::Assigning { .. } => self.state.duty.stale_topics > 0,
            Stage::Stable => {
                (self.owned.unresolved || self.state.duty.stale_topics > 0)
                    && self.state.exit.is_none()
            }
            _ => false,
        }
    }

    /// Gives one topic of a Metadata response. A topic of no concern to the member is ignored.
    ///
    /// `id` is zero if the response has none. `racks` gives the partition number and the broker's
    /// rack of each replica that has one; it is read only if needed. Give none for a topic that has
    /// a replica offline, unless the [phase](Self::phase) is `Assigning`: a broker that restarts
    /// would otherwise look like a move, and rebalance the group.
    pub fn handle_topic<'a>(
        &mut self,
        now: Duration,
        name: &str,
        id: [u8; 16],
        partitions: u32,
        racks: impl IntoIterator<Item = (i32, &'a str)>,
    ) {
        self.handle_metadata_attempt(now);
        self.note_topic(name, id, partitions, &mut racks.into_iter());
        self.finish_metadata();
    }

    /// One topic of a response, between its `handle_metadata_attempt` and `finish_metadata`.
    pub(crate) fn note_topic(
        &mut self,
        name: &str,
        id: [u8; 16],
        partitions: u32,
        racks: &mut dyn Iterator<Item = (i32, &str)>,
    ) {
        if let Ok(index) = self.topics.names().find(name) {
            // A KIP-848 coordinator assigns by topic id, and tells a classic member only names. So
            // what this member holds of the old topic is no claim to the new.
            if self.topics.rows[index].see(id, partitions)
                && self.state.duty.takes_sizes
                && self
                    .owned
                    .slots
                    .iter()
                    .any(|slot| slot.topic as usize == index && slot.is_held())
            {
                self.evict(Reason::TopicsChanged);
            }
            self.watch_topic(index, partitions, racks);
        }
        if !self.settings.is_classic()
            && let Err(error) = self.name_topic(name, id)
        {
            self.fail(error);
        }
    }

    /// A topic that may not be described cannot be assigned. Unlike a missing one, it may be old.
    #[cfg(feature = "wire")]
    pub(crate) fn note_hidden_topic(&mut self, name: &str) {
        if let Ok(index) = self.topics.names().find(name) {
            self.watch_topic(index, 0, &mut core::iter::empty());
        }
    }

    /// A topic that answers keep leaving out must not hold up the whole group, as it does not with
    /// Java's client. Once it is listed, the group rebalances.
    #[cfg(feature = "wire")]
    pub(crate) fn give_up_on_unanswered_topics(&mut self) {
        if self.state.metadata_retry.failures < MOST_USELESS_ANSWERS {
            return;
        }
        for index in 0..self.topics.rows.len() {
            if self.topics.rows[index].stale {
                self.watch_topic(index, 0, &mut core::iter::empty());
            }
        }
    }

    /// The first of a topic's partitions that the member has seen appear: all from there on were
    /// added after it subscribed. It is 0 for a topic that was created or made again since.
    ///
    /// Whatever the reset policy, such a partition should be read from its start.
    pub fn first_new_partition(&self, topic: &str) -> Option<u32> {
        let names = self.topics.names();
        names.rows[names.find(topic).ok()?].fewest_partitions
    }

    pub(crate) fn finish_metadata(&mut self) {
        if self.owned.unresolved {
            self.owned.check_names();
        }
        self.settle();
    }

    /// A Metadata response says that the topic does not exist, or may not be described. For an
    /// unknown topic id or a retriable error, pass an empty name, which only starts the back-off.
    pub fn handle_missing_topic(&mut self, now: Duration, name: &str) {
        self.handle_topic(now, name, NO_ID, 0, []);
    }

    /// A Metadata response has listed all topics, so those that it lacks do not exist.
    pub fn handle_unlisted_topics(&mut self, now: Duration, is_listed: &dyn Fn(&str) -> bool) {
        self.handle_timeout(now);
        for index in 0..self.topics.rows.len() {
            let names = self.topics.names();
            if !is_listed(names.of(&names.rows[index])) {
                self.topics.rows[index].see(NO_ID, 0);
                self.watch_topic(index, 0, &mut core::iter::empty());
            }
        }
        self.finish_metadata();
    }

    /// A Metadata response has come, whether or not it helps.
    pub(crate) fn handle_metadata_attempt(&mut self, now: Duration) {
        self.handle_timeout(now);
        if self.metadata_due(now) {
            let state = &mut self.state;
            state.metadata_retry.fail(state.clocks.now, &self.settings, &mut state.rng);
        }
    }

    fn watch_topic(
        &mut self,
        index: usize,
        partitions: u32,
        racks: &mut dyn Iterator<Item = (i32, &str)>,
    ) {
        let topic = &mut self.topics.rows[index];
        let before = topic.known_partitions.unwrap_or(partitions);
        let is_joining = self.state.stage == Stage::Joining && !topic.watched;
        topic.known_partitions = Some(if is_joining { before } else { partitions });
        if !topic.watched {
            return;
        }
        let assigning = matches!(self.state.stage, Stage::Assigning { .. });
        // As in Java, only a leader that has a rack itself rebalances when replicas move.
        let has_rack = self.fields.has(Field::Rack);
        let mut placement = 0_u32;
        let mut racks =
            racks.inspect(|replica| placement = placement.wrapping_add(racks::digest(*replica)));
        if assigning && self.state.duty.uses_racks {
            self.record_racks(index, partitions, &mut racks);
        }
        if has_rack {
            racks.for_each(drop);
        }
        let topic = &mut self.topics.rows[index];
        let is_first = core::mem::take(&mut topic.stale);
        self.state.duty.stale_topics -= usize::from(is_first);
        if assigning || is_first || topic.placement == 0 {
            topic.placement = placement;
        }
        if assigning {
            topic.partitions = partitions;
            return;
        }
        if is_first && self.state.duty.takes_sizes {
            // The broker may have assigned before a change that came during the join.
            topic.partitions = before;
        }
        if topic.partitions != partitions || ![0, topic.placement].contains(&placement) {
            self.state.rejoin.get_or_insert(Reason::TopicsChanged);
        }
    }

    fn name_topic(&mut self, name: &str, id: [u8; 16]) -> Result<(), Error> {
        if id == NO_ID || !is_topic_name(name) {
            return Ok(());
        }
        let awaited = self.owned.unnamed(id).next().is_some();
        let index = match self.topics.names().find(name) {
            Ok(index) => index,
            Err(_) if awaited => self.topics.intern(name, &mut self.owned).or_else(|_| {
                self.forget_unused_topics();
                self.topics.intern(name, &mut self.owned)
            })?,
            Err(_) => return Ok(()),
        };
        self.topics.rows[index].id = id;
        if awaited {
            self.owned.name(id, index as u32);
            self.owned.grant_due = true;
        }
        Ok(())
    }

    /// Finds the name of each topic id in a new target, where it is known.
    pub(super) fn resolve_target(&mut self) {
        for (index, topic) in (0..).zip(self.topics.rows.iter()) {
            self.owned.name(topic.id, index);
        }
        // The name may have passed to a new topic while we hold partitions of the old one.
        for at in 0..self.owned.slots.len() {
            let slot = self.owned.slots[at];
            self.owned.name(slot.id, slot.topic);
        }
        self.owned.check_names();
        self.state.metadata_retry = Backoff::NONE;
    }
}
