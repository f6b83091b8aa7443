//! How a route's connections have fared: the last failure, the wait before the next attempt, and
//! what the owner has not yet been told of them.
//!
//! Reports are flags on the route, so no queue can overflow.

use core::{mem::take, time::Duration};

use crate::{
    Disconnect, ProblemKind, TroubleTimer,
    backoff::{Backoff, Doubling},
};

pub(super) struct Health {
    last_failure: Option<Disconnect>,
    backoff: Backoff,
    /// How long it has been failing while other connections were open.
    trouble: TroubleTimer,
    unreported: Unreported,
}

struct Unreported {
    has_failed: bool,
    has_recovered: bool,
    /// The last failure is to be reported by itself.
    is_attempt_due: bool,
    lasting: Option<ProblemKind>,
}

impl Health {
    pub const NEW: Self = Self {
        last_failure: None,
        backoff: Backoff::NONE,
        trouble: TroubleTimer::STOPPED,
        unreported: Unreported {
            has_failed: false,
            has_recovered: false,
            is_attempt_due: false,
            lasting: None,
        },
    };

    pub fn last_failure(&self) -> Option<Disconnect> {
        self.last_failure
    }

    pub fn is_trouble_timed(&self) -> bool {
        self.trouble.is_running()
    }

    pub fn backoff(&self) -> &Backoff {
        &self.backoff
    }

    /// Keeps the route from connecting again at once. It goes round `round` addresses.
    pub fn back_off(
        &mut self,
        now: Duration,
        times: Doubling,
        round: u32,
        random: &mut fastrand::Rng,
    ) {
        self.backoff.start_in_rounds(now, times, round, random);
    }

    pub fn end_backoff(&mut self) {
        self.backoff = Backoff::NONE;
    }

    pub fn handle_timeout(&mut self, now: Duration) {
        self.backoff.handle_timeout(now);
    }

    /// The route leads to another broker, of which the failures so far say nothing.
    pub fn forget_failures(&mut self) {
        (self.last_failure, self.backoff) = (None, Backoff::NONE);
        self.trouble.stop();
    }

    pub fn record_failure(&mut self, cause: Disconnect) {
        (self.last_failure, self.unreported.has_failed) = (Some(cause), true);
    }

    /// A request has been answered, so the route works. Says whether the owner is to be told: it
    /// is if lasting trouble had been reported, of the route or of the whole cluster.
    pub fn record_answer(&mut self, outage: &mut TroubleTimer) -> bool {
        (self.last_failure, self.backoff) = (None, Backoff::NONE);
        (self.unreported.is_attempt_due, self.unreported.lasting) = (false, None);
        let has_recovered = outage.stop() | self.trouble.stop();
        self.unreported.has_recovered |= has_recovered;
        has_recovered
    }

    /// A route that keeps failing is reported ever less often.
    pub fn report_attempt(&mut self) {
        self.unreported.is_attempt_due |= self.backoff.attempts().is_power_of_two();
    }

    /// Reports the trouble once it has lasted for `limit`. During an `outage` the whole cluster's
    /// timer counts, in place of the route's.
    pub fn report_if_lasting(
        &mut self,
        now: Duration,
        kind: ProblemKind,
        limit: Duration,
        outage: Option<&mut TroubleTimer>,
    ) {
        let timer = outage.unwrap_or(&mut self.trouble);
        if timer.see(now, limit) {
            timer.count_report();
            self.unreported.lasting = Some(kind);
        }
    }

    pub fn take_has_failed(&mut self) -> bool {
        take(&mut self.unreported.has_failed)
    }

    pub fn take_has_recovered(&mut self) -> bool {
        take(&mut self.unreported.has_recovered)
    }

    pub fn take_problem(&mut self) -> Option<(ProblemKind, Disconnect)> {
        let cause = self.last_failure?;
        let kind = take(&mut self.unreported.is_attempt_due).then_some(ProblemKind::Disconnected);
        Some((kind.or_else(|| self.unreported.lasting.take())?, cause))
    }
}
