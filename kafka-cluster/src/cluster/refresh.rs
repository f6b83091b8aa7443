//! When metadata is asked for: once it is out of date, and after a wait that grows until the owner
//! has what it wanted.

use core::time::Duration;

use crate::backoff::{Backoff, Doubling};

#[derive(Debug)]
pub(super) struct Refresh {
    is_outdated: bool,
    expires: Option<Duration>,
    backoff: Backoff,
}

impl Refresh {
    pub const NEW: Self = Self { is_outdated: false, expires: None, backoff: Backoff::NONE };

    pub fn mark_outdated(&mut self) {
        self.is_outdated = true;
    }

    pub fn is_outdated(&self) -> bool {
        self.is_outdated
    }

    pub fn is_backoff_over(&self) -> bool {
        self.backoff.is_over()
    }

    pub fn end_backoff(&mut self) {
        self.backoff = Backoff::NONE;
    }

    /// A refresh has been sent.
    pub fn start(&mut self, now: Duration, backoff: Doubling, random: &mut fastrand::Rng) {
        self.is_outdated = false;
        self.backoff.start(now, backoff, random);
    }

    /// A refresh has been answered. That does not put the periodic one off, as an owner may do more
    /// then: a pattern lists all topics.
    pub fn finish(&mut self, now: Duration, max_age: Duration) {
        self.expires.get_or_insert(now.saturating_add(max_age));
    }

    /// The owner has all that it wanted, so the next wait is the shortest again.
    pub fn accept(&mut self) {
        if !self.is_outdated {
            self.backoff.forget_attempts();
        }
    }

    pub fn timeout(&self) -> Option<Duration> {
        self.expires.into_iter().chain(self.backoff.timeout()).min()
    }

    /// Says whether a periodic refresh has become due.
    pub fn handle_timeout(&mut self, now: Duration) -> bool {
        self.backoff.handle_timeout(now);
        let has_expired = self.expires.take_if(|expires| now >= *expires).is_some();
        self.is_outdated |= has_expired;
        has_expired
    }
}
