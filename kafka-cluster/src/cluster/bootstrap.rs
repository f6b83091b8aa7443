//! Which broker [`Route::ANY_BROKER`] leads to.

use core::time::Duration;

use super::{Cluster, Route, connection::Role};
use crate::{Storage, storage::Text};

/// A broker that is cut off from its cluster goes on giving what it last knew. So another is asked
/// once it has had to answer this often between two periodic refreshes.
const ANSWERS_FROM_ONE_BROKER: u8 = 16;
/// Periodic refreshes move on to another broker no more often than this, as that takes a login.
const SHORTEST_STAY: Duration = Duration::from_secs(30);

/// Goes round the bootstrap list and then the known brokers, so that either can be all gone.
#[derive(Debug)]
pub(super) struct Bootstrap {
    /// The place in that round. It counts on from one round to the next.
    turn: u32,
    /// The next connection is for a second opinion.
    wants_another_broker: bool,
    answers: u8,
    /// Before this time a periodic refresh stays with the same broker.
    stay_until: Duration,
    /// How many attempts have failed since any connection was last answered.
    failures: u32,
}

impl Bootstrap {
    pub const START: Self = Self {
        turn: 0,
        wants_another_broker: false,
        answers: 0,
        stay_until: Duration::ZERO,
        failures: 0,
    };

    pub fn fail(&mut self) {
        self.turn = self.turn.wrapping_add(1);
        (self.answers, self.failures) = (0, self.failures.saturating_add(1));
    }

    pub fn forget_failures(&mut self) {
        self.failures = 0;
    }

    /// Says whether it is time to ask another broker.
    pub fn count_answer(&mut self) -> bool {
        self.answers = self.answers.saturating_add(1);
        self.answers >= ANSWERS_FROM_ONE_BROKER
    }
}

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// Refreshes metadata, and from another broker than the last time if there is one. This is for
    /// an answer that may be out of date. [`Metadata::source`](crate::Metadata::source) says who
    /// gave the next.
    pub fn ask_another_broker(&mut self) {
        self.refresh_metadata();
        self.leave_broker();
    }

    /// Whether no connection is open, and every known address has failed since the last answer or
    /// [`retry_now`](Self::retry_now).
    pub fn is_unreachable(&self) -> bool {
        self.bootstrap.failures > 0
            && self.bootstrap.failures >= self.round(Route::ANY_BROKER)
            && !self.connections.iter().any(|connection| connection.is_open())
    }

    /// Ends every wait between attempts to connect, as for the last requests before a close.
    pub fn retry_now(&mut self) {
        self.bootstrap.forget_failures();
        for connection in self.connections.iter_mut() {
            connection.backoff = crate::backoff::Backoff::NONE;
        }
    }

    /// A leader that is cut off from its cluster looks like one with no new records, and its own
    /// metadata never says otherwise. So periodic refreshes go to the brokers in turn.
    pub(super) fn start_periodic_refresh(&mut self, now: Duration) {
        self.bootstrap.answers = 0;
        if now >= self.bootstrap.stay_until
            && self.brokers().nth(1).is_some()
            && self.connections[Route::ANY_BROKER.index()].is_idle(now)
        {
            self.bootstrap.stay_until = now.saturating_add(SHORTEST_STAY);
            self.leave_broker();
        }
    }

    pub(super) fn leave_broker(&mut self) {
        self.bootstrap.answers = 0;
        let current = self.address(Route::ANY_BROKER);
        if self.candidates().any(|(_, address)| Some(address) != current) {
            self.bootstrap.wants_another_broker = true;
            self.close(Route::ANY_BROKER);
        }
    }

    /// How many addresses a route goes round.
    pub(super) fn round(&self, route: Route) -> u32 {
        if route == Route::ANY_BROKER { self.candidates().count() as u32 } else { 1 }
    }

    /// Points the route at the address whose turn it is, and gives how many rounds there have been.
    pub(super) fn choose_any_broker(&mut self) -> u32 {
        let round = self.round(Route::ANY_BROKER).max(1);
        if core::mem::take(&mut self.bootstrap.wants_another_broker) {
            self.bootstrap.turn = self.turn_of_another_broker(round);
        }
        let turn = self.bootstrap.turn;
        let Some((_, address)) = self.candidates().nth((turn % round) as usize) else { return 0 };
        if Some(address) != self.address(Route::ANY_BROKER) {
            let (host, port) = (S::Name::clipped(address.0), address.1);
            let connection = &mut self.connections[Route::ANY_BROKER.index()];
            connection.set_address((&host, port));
            connection.attempts.change_address();
        }
        self.name_any_broker();
        turn / round
    }

    /// An address of the bootstrap list gives no node id, unless the cluster has the same address.
    pub(super) fn name_any_broker(&mut self) {
        let current = self.address(Route::ANY_BROKER);
        let node = self.candidates().find_map(|(node, it)| node.filter(|_| Some(it) == current));
        self.connections[Route::ANY_BROKER.index()].set_node(node);
    }

    /// Known brokers come first, as an entry of the bootstrap list may be another name for the
    /// broker that was just asked.
    fn turn_of_another_broker(&self, round: u32) -> u32 {
        let (turn, current) = (self.bootstrap.turn, self.address(Route::ANY_BROKER));
        let steps = (0..).zip(self.candidates()).filter(|&(_, (_, it))| Some(it) != current);
        let steps =
            steps.map(|(at, (node, _))| (node.is_none(), (at + round - turn % round) % round));
        turn.wrapping_add(steps.min().map_or(0, |(_, steps)| steps))
    }

    fn candidates(&self) -> impl Iterator<Item = (Option<i32>, (&str, u16))> {
        let known = self.connections.iter().filter(|connection| connection.role() == Role::Broker);
        let listed = self.settings.bootstrap().map(|address| (None, address));
        listed.chain(known.map(|connection| (connection.node(), connection.address())))
    }
}
