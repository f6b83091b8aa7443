//! What the application wants: to read some topics, to go on, or to stop.

use core::time::Duration;

use crate::member::config::Protocol;
use crate::member::error::{Error, ErrorKind};
use crate::member::exit;
use crate::member::lifecycle::{CloseMode, Goal, Stage};
use crate::member::machine::Member;
use crate::member::reason::Reason;
use crate::member::text::Field;
use crate::member::topics::{TopicNames, is_topic_name};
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
        self.check_has_topics()?;
        let common = &mut self.common;
        common.topics.remove_unused(&mut common.owned);
        common.topics.put_off_sorting();
        for name in topics {
            let name = name.as_ref();
            if !is_topic_name(name) {
                return Err(Error::new(ErrorKind::InvalidTopic, name));
            }
            common.topics.mark(name, &mut common.owned)?;
        }
        common.topics.sort(&mut common.owned)?;

        if !common.topics.any_is_marked() {
            self.unsubscribe(now);
        } else if common.topics.subscribe_to_marked() || common.fields.has(Field::Regex) {
            common.fields.clear(Field::Regex);
            self.handle_subscription_change();
        }
        Ok(())
    }

    /// Replaces the subscription with every topic that matches an RE2 expression, as judged by the
    /// broker. KIP-848 only: under the classic protocol, match the names and call
    /// [`subscribe`](Self::subscribe). An error changes nothing.
    pub fn subscribe_pattern(&mut self, now: Duration, regex: &str) -> Result<(), Error> {
        self.handle_timeout(now);
        self.check_has_topics()?;
        if self.protocol() != Protocol::Consumer {
            return Err(Error::misuse("a regex subscription needs group.protocol=consumer"));
        }
        if !(1..=i16::MAX as usize).contains(&regex.len()) {
            return Err(Error::misuse("a regex must be 1 to 32767 bytes"));
        }
        if self.common.fields.get(Field::Regex) != regex {
            self.common.fields.set(Field::Regex, regex)?;
            self.common.topics.unsubscribe_all();
            self.handle_subscription_change();
        }
        Ok(())
    }

    /// Whether it subscribes with a pattern that the broker matches.
    pub fn has_pattern(&self) -> bool {
        self.common.fields.has(Field::Regex)
    }

    /// The topics subscribed to by name.
    pub fn subscription(&self) -> TopicNames<'_> {
        self.common.topics.names().subscribed()
    }

    /// Makes a classic group rebalance. Under KIP-848 that is for the broker to decide, and this
    /// does nothing.
    pub fn rejoin(&mut self, now: Duration) {
        self.handle_timeout(now);
        let is_outside = matches!(self.common.lifecycle.stage(), Stage::Outside);
        if self.protocol.classic().is_some() && !is_outside {
            self.common.rebalances.request_instead(Reason::Requested);
            self.advance();
        }
    }

    /// The application took or finished a record.
    #[inline]
    pub fn progress(&mut self, now: Duration) {
        self.common.progress.note_progress(now);
    }

    /// The application asks for more records. This is progress, and it alone brings the member
    /// back after a missed progress deadline.
    ///
    /// While the application is blocked waiting for records, call it on every turn of the loop,
    /// before [`handle_timeout`](Self::handle_timeout).
    #[inline]
    pub fn want_more(&mut self, now: Duration) {
        self.progress(now);
        if let Goal::Stalled = self.common.lifecycle.goal() {
            self.end_stall(now);
        }
    }

    #[cold]
    fn end_stall(&mut self, now: Duration) {
        // First, so that a failure which time brings is not overwritten.
        self.common.lifecycle.set_goal(Goal::Subscribed);
        self.handle_timeout(now);
    }

    /// Hands the partitions over and leaves the group, even if the member is static. It can
    /// subscribe again at any time.
    pub fn unsubscribe(&mut self, now: Duration) {
        self.handle_timeout(now);
        let common = &mut self.common;
        if common.lifecycle.is_subscribed() {
            common.fields.clear(Field::Regex);
            common.fields.clear(Field::Offers);
            common.topics.unsubscribe_all();
            exit::unsubscribe(common, self.protocol.get_mut());
            self.advance();
        }
    }

    /// Hands the partitions over, tells the group, and ends with [`Event::Closed`](crate::member::Event),
    /// all within `timeout`. Calling it again can only shorten the time.
    pub fn close(&mut self, now: Duration, mode: CloseMode, timeout: Duration) {
        self.handle_timeout(now);
        exit::close(&mut self.common, self.protocol.get_mut(), mode, timeout);
        self.advance();
    }

    pub(super) fn check_open(&self) -> Result<(), Error> {
        if self.common.lifecycle.is_ending() {
            return Err(Error::misuse("the member is closed, has failed, or was never configured"));
        }
        Ok(())
    }

    fn check_has_topics(&self) -> Result<(), Error> {
        self.check_open()?;
        if self.common.settings.opaque {
            return Err(Error::misuse("only the consumer protocol type has topics; call `offer`"));
        }
        Ok(())
    }

    pub(super) fn handle_subscription_change(&mut self) {
        let common = &mut self.common;
        if common.lifecycle.is_subscribed() {
            common.rebalances.request(Reason::SubscriptionChanged);
        } else {
            common.lifecycle.set_goal(Goal::Subscribed);
            common.rebalances.take_request();
            common.progress.note_progress(common.now);
        }
        self.protocol.get_mut().handle_subscription_change(common);
        self.advance();
    }
}
