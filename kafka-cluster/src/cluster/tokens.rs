//! When to ask for a token, and whether the one in hand will do for a login.
//!
//! ```text
//! Due -> Asked -> Waiting (for the time to refresh, or a back-off) -> Due
//! ```

use core::{fmt, time::Duration};

use crate::{Disconnect, Problem, ProblemKind, TokenError, TokenRefresh, reason::Reason};

/// A token must still be valid when the broker reads it. So it is not used in the last tenth of its
/// life, within these limits.
const LEAST_MARGIN: Duration = Duration::from_millis(250);
const MOST_MARGIN: Duration = Duration::from_secs(5);

pub(super) struct Tokens {
    state: State,
    /// No login starts from then on.
    usable_until: Duration,
    /// How many attempts in a row have failed.
    failures: u32,
    unreported: Option<TokenError>,
    pub reason: Reason,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    /// The host is asked once a connection is to log in or has done so. A client with none asks for
    /// nothing.
    Due,
    Asked {
        deadline: Duration,
    },
    Waiting {
        until: Duration,
        after: Option<TokenError>,
    },
}

/// What a connection that is about to log in is to do.
pub(super) enum Login {
    Proceed,
    Wait,
    Fail(TokenError),
}

impl Tokens {
    pub const NONE: Self = Self {
        state: State::Due,
        usable_until: Duration::ZERO,
        failures: 0,
        unreported: None,
        reason: Reason::NONE,
    };

    pub fn is_due(&self) -> bool {
        self.state == State::Due
    }

    pub fn ask(&mut self, deadline: Duration) {
        self.state = State::Asked { deadline };
    }

    pub fn is_asked(&self) -> bool {
        matches!(self.state, State::Asked { .. })
    }

    pub fn is_overdue(&self, now: Duration) -> bool {
        matches!(self.state, State::Asked { deadline } if now >= deadline)
    }

    pub fn login(&self, now: Duration) -> Login {
        match self.state {
            _ if now < self.usable_until => Login::Proceed,
            State::Waiting { after: Some(error), .. } => Login::Fail(error),
            _ => Login::Wait,
        }
    }

    /// For how long logins may use a token, if at all.
    pub fn usable_time(lifetime: Duration) -> Option<Duration> {
        let margin = (lifetime / 10).clamp(LEAST_MARGIN, MOST_MARGIN);
        lifetime.checked_sub(margin).filter(|time| !time.is_zero())
    }

    pub fn accept(
        &mut self,
        now: Duration,
        lifetime: Duration,
        refresh: &TokenRefresh,
        random: &mut fastrand::Rng,
    ) {
        let usable = Self::usable_time(lifetime).unwrap_or_default();
        // A provider with a cache gives the same token again, each time with less of its life left.
        let wait = refresh.wait(lifetime, random).min(usable).max(refresh.backoff().first);
        self.state = State::Waiting { until: now.saturating_add(wait), after: None };
        (self.usable_until, self.failures) = (now.saturating_add(usable), 0);
    }

    pub fn fail(
        &mut self,
        now: Duration,
        (error, words): (TokenError, &dyn fmt::Display),
        refresh: &TokenRefresh,
        random: &mut fastrand::Rng,
    ) {
        let wait = refresh.backoff().with_jitter(self.failures, random);
        self.state = State::Waiting { until: now.saturating_add(wait), after: Some(error) };
        self.failures = self.failures.saturating_add(1);
        self.reason.set(Disconnect::NoToken(error), words);
        // Without a token, it is the connections that fail and are reported.
        if now < self.usable_until && self.failures.is_power_of_two() {
            self.unreported = Some(error);
        }
    }

    /// A broker has refused the token, which may have been revoked. The next is asked for early, but
    /// no more often than a provider that keeps failing.
    pub fn handle_refusal(&mut self, now: Duration, refresh: &TokenRefresh) {
        if let State::Waiting { until, after: None } = &mut self.state {
            *until = now.saturating_add(refresh.backoff().most).min(*until);
        }
    }

    pub fn timeout(&self) -> Option<Duration> {
        match self.state {
            State::Due => None,
            State::Asked { deadline: at } | State::Waiting { until: at, .. } => Some(at),
        }
    }

    pub fn end_wait(&mut self, now: Duration) {
        if matches!(self.state, State::Waiting { until, .. } if now >= until) {
            self.state = State::Due;
        }
    }

    pub fn take_problem(&mut self) -> Option<Problem<'static>> {
        let cause = Disconnect::NoToken(self.unreported.take()?);
        Some(Problem::new(("", 0), ProblemKind::TokenRefresh, cause))
    }
}
