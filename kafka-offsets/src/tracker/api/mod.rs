//! [`Tracker`], which holds the parts and passes each call on to them.
//!
//! The modules here group its methods by the side of the host that calls them. They find the
//! partition that a call is about and put the parts' steps in order. The rules are the parts' own.

mod assignment;
mod commits;
mod events;
mod given_back;
mod metadata;
mod queries;
mod records;
mod requests;
#[cfg(feature = "share")]
mod share;

use core::time::Duration;

use super::{
    committer::Committer, config::Config, context::Context, error::ConfigError,
    hand_over::HandOver, leader_check::LeaderCheck, lookups::Lookups, pause::Pauses,
    redelivery::Redelivery, reporter::Reporter, table::Table, token::Receipt,
    topic_check::TopicCheck,
};
use crate::Storage;

/// The offsets of one consumer. See the [module](crate::tracker) for the calling contract.
pub struct Tracker<S: Storage> {
    cx: Context,
    table: Table<S>,
    pauses: Pauses<S>,
    committer: Committer,
    topic_check: TopicCheck,
    leader_check: LeaderCheck,
    lookups: Lookups,
    hand_over: HandOver,
    redelivery: Redelivery,
    reporter: Reporter,
    /// In in-order mode, the record that was delivered last, until asking for more acks it.
    held: Option<Receipt>,
}

impl<S: Storage> Tracker<S> {
    /// Makes a tracker that owns nothing. `seed` spreads retries and tells its receipts from
    /// those of other trackers, so it should differ per instance.
    pub fn new(config: Config, seed: u64) -> Result<Self, ConfigError> {
        let mut tracker = Self::vacant();
        tracker.configure(config, seed)?;
        Ok(tracker)
    }

    /// A tracker with the default configuration, for a `static`: see
    /// [`configure`](Self::configure).
    pub const fn vacant() -> Self {
        Self {
            cx: Context::new(),
            table: Table::EMPTY,
            pauses: Pauses::NONE,
            committer: Committer::IDLE,
            topic_check: TopicCheck::NotNeeded,
            leader_check: LeaderCheck::IDLE,
            lookups: Lookups::IDLE,
            hand_over: HandOver::IDLE,
            redelivery: Redelivery::IDLE,
            reporter: Reporter::NEW,
            held: None,
        }
    }

    /// Sets a [`vacant`](Self::vacant) tracker up in place, with no copy of it on the stack. Once
    /// it has been assigned a partition, this is refused.
    pub fn configure(&mut self, config: Config, seed: u64) -> Result<(), ConfigError> {
        if !self.table.rows().is_empty() {
            return Err(ConfigError::AlreadyConfigured);
        }
        config.check()?;
        self.cx.configure(config, seed);
        Ok(())
    }

    /// When to call [`handle_timeout`](Self::handle_timeout) next. Any other call may change it.
    pub fn poll_timeout(&self) -> Option<Duration> {
        [
            self.committer.timeout(&self.table, &self.cx),
            self.lookups.timeout(),
            self.redelivery.timeout(),
            self.hand_over.timeout(&self.cx),
            self.drain_timeout(),
            self.topic_check.timeout(),
            self.leader_check.timeout(&self.cx),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    /// Lets time pass. Calling it early or often does no harm.
    pub fn handle_timeout(&mut self, now: Duration) {
        self.lookups.handle_timeout(now);
        self.redelivery.handle_timeout(now, &self.table, &mut self.cx);
        self.topic_check.handle_timeout(now);
        self.committer.handle_timeout(now, &mut self.table, &mut self.cx);
        // A hand-over whose commit has timed out must end before the timer makes that commit anew.
        self.advance_hand_over(now);
        self.committer.run_timer(now, &mut self.table, &mut self.cx);
        self.advance_hand_over(now);
        self.leader_check.advance(now, &mut self.table, &mut self.cx);
    }

    fn advance_hand_over(&mut self, now: Duration) {
        let Self { hand_over, reporter, committer, table, cx, .. } = self;
        hand_over.advance(now, reporter.is_handling_revoked(), committer, table, cx);
    }
}
