//! How each attempt to connect differs from the one that failed before it.

use core::time::Duration;

use crate::backoff::Doubling;

/// The versions of ApiVersions to try in turn. Kafka answers one that it does not know with those
/// that it does, but some hosted brokers reset the connection.
///
/// Each round is in another order, or each of a name's three addresses would always meet the same.
const API_VERSIONS: [i16; 9] = [4, 3, 0, 3, 0, 4, 0, 4, 3];

/// What the failed attempts of one route have shown.
#[derive(Debug, Clone, Copy)]
pub(super) struct Attempts {
    /// How many in a row have run out of time.
    timeouts: u32,
    /// Which of the host name's addresses to start with.
    first_address: u32,
    /// Which of [`API_VERSIONS`] to send, once that differs from what other routes do.
    negotiation: Option<u8>,
}

/// What the attempts that succeeded have shown, so that each route need not find it out again.
#[derive(Debug, Clone, Copy)]
pub(super) struct LastSuccess {
    connect_time: Duration,
    negotiation: u8,
}

impl LastSuccess {
    pub const NONE: Self = Self { connect_time: Duration::ZERO, negotiation: 0 };
}

impl Attempts {
    pub const NONE: Self = Self { timeouts: 0, first_address: 0, negotiation: None };

    pub fn first_address(&self) -> u32 {
        self.first_address
    }

    pub fn api_versions(&self) -> i16 {
        API_VERSIONS[usize::from(self.negotiation.unwrap_or(0))]
    }

    /// Starts an attempt, and gives the time that it has (KIP-601). That doubles once `round`
    /// attempts in a row, one to each address that the route goes round, have run out of it.
    pub fn start(
        &mut self,
        last_success: &LastSuccess,
        first_address: u32,
        timeout: Doubling,
        round: u32,
    ) -> Duration {
        self.first_address = self.first_address.max(first_address);
        self.negotiation.get_or_insert(last_success.negotiation);
        let known_to_work = last_success.connect_time.saturating_mul(2).min(timeout.most);
        timeout.after(self.timeouts / round.max(1)).max(known_to_work)
    }

    /// The route now goes to another host or port.
    pub fn change_address(&mut self) {
        self.first_address = 0;
    }

    pub fn time_out(&mut self) {
        self.timeouts = self.timeouts.saturating_add(1);
    }

    pub fn connect(&mut self, last_success: &mut LastSuccess, time_taken: Duration) {
        (self.timeouts, last_success.connect_time) = (0, time_taken);
    }

    /// The attempt ended before a broker of our cluster had answered.
    pub fn fail(&mut self, was_negotiating: bool) {
        self.first_address = self.first_address.wrapping_add(1);
        if was_negotiating {
            self.negotiation = self.negotiation.map(|step| (step + 1) % API_VERSIONS.len() as u8);
        }
    }

    pub fn succeed(&mut self, last_success: &mut LastSuccess) {
        // A broker that is shutting down also ends negotiations, so version 0, which does not tell
        // the cluster's features, is never where the next connection starts.
        last_success.negotiation = u8::from(self.api_versions() != API_VERSIONS[0]);
        self.negotiation = None;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const fn secs(seconds: u64) -> Duration {
        Duration::from_secs(seconds)
    }

    const TIMEOUT: Doubling = Doubling { first: secs(10), most: secs(30) };

    #[test]
    fn the_time_to_connect_doubles_after_each_round_and_other_routes_learn_what_it_took() {
        let (mut attempts, mut last_success) = (Attempts::NONE, LastSuccess::NONE);
        for seconds in [10, 10, 20, 20, 30, 30, 30] {
            assert_eq!(attempts.start(&last_success, 0, TIMEOUT, 2), secs(seconds));
            attempts.time_out();
        }
        attempts.connect(&mut last_success, secs(11));
        assert_eq!({ Attempts::NONE }.start(&last_success, 0, TIMEOUT, 1), secs(22));
        attempts.connect(&mut last_success, secs(1));
        assert_eq!(attempts.start(&last_success, 0, TIMEOUT, 1), secs(10));
    }

    #[test]
    fn api_versions_falls_back_and_version_0_is_not_remembered() {
        let (mut attempts, mut last_success) = (Attempts::NONE, LastSuccess::NONE);
        for version in [4, 3, 0, 3] {
            attempts.start(&last_success, 0, TIMEOUT, 1);
            assert_eq!(attempts.api_versions(), version);
            attempts.fail(true);
        }
        attempts.succeed(&mut last_success);
        attempts.start(&last_success, 0, TIMEOUT, 1);
        assert_eq!(attempts.api_versions(), 3);
    }
}
