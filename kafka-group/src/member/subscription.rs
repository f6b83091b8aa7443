//! What the application wants to read.

use core::time::Duration;

use super::error::{Error, ErrorKind};
use super::event::Reason;
use super::text::Field;
use super::topics::{TopicNames, is_topic_name};
use super::{Member, Stage};
use crate::storage::Storage;

impl<S: Storage> Member<S> {
    /// Replaces the subscription with these topics, and joins the group if need be. With none, it
    /// [unsubscribes](Self::unsubscribe). An error changes nothing.
    ///
    /// The old topics and the new must fit the storage together.
    pub fn subscribe(
        &mut self,
        now: Duration,
        topics: impl IntoIterator<Item: AsRef<str>>,
    ) -> Result<(), Error> {
        self.handle_timeout(now);
        self.check_consumes()?;
        self.forget_unused_topics();
        for name in topics {
            let name = name.as_ref();
            if !is_topic_name(name) {
                return Err(Error::new(ErrorKind::InvalidTopic, name));
            }
            let index = self.topics.intern(name, &mut self.owned)?;
            self.topics.rows[index].marked = true;
        }
        if !self.topics.rows.iter().any(|topic| topic.marked) {
            self.unsubscribe(now);
            return Ok(());
        }
        let mut changed = self.fields.has(Field::Regex);
        self.fields.clear(Field::Regex);
        for topic in self.topics.rows.iter_mut() {
            changed |= core::mem::replace(&mut topic.subscribed, topic.marked) != topic.marked;
        }
        if changed {
            if self.settings.is_classic() {
                // A cooperative member gives these up before it joins.
                self.owned.target.retain(|slot| self.topics.rows[slot.topic as usize].subscribed);
                self.owned.review_due = true;
            }
            self.subscription_changed();
        }
        Ok(())
    }

    /// Replaces the subscription with every topic that matches an RE2 expression, as judged by the
    /// broker. KIP-848 only: under the classic protocol, match the names and call
    /// [`subscribe`](Self::subscribe). An error changes nothing.
    pub fn subscribe_pattern(&mut self, now: Duration, regex: &str) -> Result<(), Error> {
        self.handle_timeout(now);
        self.check_consumes()?;
        if self.settings.is_classic() {
            return Err(Error::misuse("a regex subscription needs group.protocol=consumer"));
        }
        if !(1..=i16::MAX as usize).contains(&regex.len()) {
            return Err(Error::misuse("a regex must be 1 to 32767 bytes"));
        }
        if self.fields.get(Field::Regex) != regex {
            self.fields.set(Field::Regex, regex)?;
            self.topics.rows.iter_mut().for_each(|topic| topic.subscribed = false);
            self.subscription_changed();
        }
        Ok(())
    }

    /// Whether it subscribes with a pattern that the broker matches.
    pub fn has_pattern(&self) -> bool {
        self.state.subscribed && self.fields.has(Field::Regex)
    }

    /// The topics subscribed to by name.
    pub fn subscription(&self) -> TopicNames<'_> {
        self.topics.names().subscribed()
    }

    /// Makes a classic group rebalance. Under KIP-848 that is for the broker to decide, and this
    /// does nothing.
    pub fn rejoin(&mut self, now: Duration) {
        self.handle_timeout(now);
        if self.settings.is_classic() && self.state.stage != Stage::Out {
            self.state.rejoin = Some(Reason::Requested);
            self.settle();
        }
    }

    fn check_consumes(&self) -> Result<(), Error> {
        self.check_open()?;
        if self.settings.opaque {
            return Err(Error::misuse("only the consumer protocol type has topics; call `offer`"));
        }
        Ok(())
    }

    pub(super) fn subscription_changed(&mut self) {
        let state = &mut self.state;
        if core::mem::replace(&mut state.subscribed, true) {
            state.rejoin.get_or_insert(Reason::SubscriptionChanged);
        } else {
            state.rejoin = None;
            state.clocks.progress_at = state.clocks.now;
        }
        state.unsent.subscription = true;
        self.settle();
    }

    pub(super) fn clear_subscription(&mut self) {
        self.fields.clear(Field::Regex);
        self.fields.clear(Field::Offers);
        self.topics.rows.iter_mut().for_each(|topic| topic.subscribed = false);
    }

    /// Makes room in the topic table, and leaves every row unmarked.
    pub(super) fn forget_unused_topics(&mut self) {
        self.owned.sweep();
        for topic in self.topics.rows.iter_mut() {
            topic.marked = topic.subscribed || topic.watched;
        }
        for topic in self.owned.topic_indexes() {
            self.topics.rows[*topic as usize].marked = true;
        }
        for index in (0..self.topics.rows.len()).rev() {
            if !core::mem::take(&mut self.topics.rows[index].marked) {
                self.topics.remove(index, &mut self.owned);
            }
        }
    }
}
