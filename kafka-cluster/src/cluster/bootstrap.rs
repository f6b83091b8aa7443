//! Which broker [`Route::ANY_BROKER`] leads to.
//!
//! Every address gets its turn, and no one broker stays the only source of metadata for long.

use core::time::Duration;

use super::{Route, connection::Role, settings::Settings, table::Connections};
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
    /// The next connection is to check what the last broker said.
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

    /// Whether each of `round` addresses has failed.
    pub fn have_all_failed(&self, round: u32) -> bool {
        self.failures > 0 && self.failures >= round
    }

    /// A leader that is cut off from its cluster looks like one with no new records, and its own
    /// metadata never says otherwise. So periodic refreshes go to the brokers in turn. Says whether
    /// this one is to move on.
    pub fn start_periodic_refresh(&mut self, now: Duration, can_move: bool) -> bool {
        self.answers = 0;
        let moves_on = now >= self.stay_until && can_move;
        if moves_on {
            self.stay_until = now.saturating_add(SHORTEST_STAY);
        }
        moves_on
    }

    /// Has the next connection go to another broker. Says whether there is one.
    pub fn leave_broker<S: Storage, T: Copy, const N: usize>(
        &mut self,
        settings: &Settings<S>,
        connections: &Connections<S, T, N>,
    ) -> bool {
        self.answers = 0;
        let current = connections.address(Route::ANY_BROKER);
        let has_another = candidates(settings, connections).any(|(_, it)| Some(it) != current);
        self.wants_another_broker |= has_another;
        has_another
    }

    /// Points the route at the address whose turn it is, and gives how many rounds there have been.
    pub fn choose_broker<S: Storage, T: Copy, const N: usize>(
        &mut self,
        settings: &Settings<S>,
        connections: &mut Connections<S, T, N>,
    ) -> u32 {
        let round = round(settings, connections, Route::ANY_BROKER).max(1);
        let current = connections.address(Route::ANY_BROKER);
        if core::mem::take(&mut self.wants_another_broker) {
            self.turn =
                self.turn_of_another_broker(candidates(settings, connections), current, round);
        }
        let chosen = candidates(settings, connections).nth((self.turn % round) as usize);
        let Some((_, address)) = chosen else { return 0 };
        if Some(address) != current {
            let (host, port) = (S::Name::clipped(address.0), address.1);
            connections[Route::ANY_BROKER].try_next((&host, port));
        }
        name_any_broker(settings, connections);
        self.turn / round
    }

    /// Known brokers come first, as an entry of the bootstrap list may be another name for the
    /// broker that was just asked.
    fn turn_of_another_broker<'a>(
        &self,
        candidates: impl Iterator<Item = Candidate<'a>>,
        current: Option<(&str, u16)>,
        round: u32,
    ) -> u32 {
        let turn = self.turn;
        let steps = (0..).zip(candidates).filter(|&(_, (_, it))| Some(it) != current);
        let steps =
            steps.map(|(at, (node, _))| (node.is_none(), (at + round - turn % round) % round));
        turn.wrapping_add(steps.min().map_or(0, |(_, steps)| steps))
    }
}

/// How many addresses a route goes round.
pub(super) fn round<S: Storage, T: Copy, const N: usize>(
    settings: &Settings<S>,
    connections: &Connections<S, T, N>,
    route: Route,
) -> u32 {
    if route == Route::ANY_BROKER { candidates(settings, connections).count() as u32 } else { 1 }
}

/// An address of the bootstrap list gives no node id, unless the cluster has the same address.
pub(super) fn name_any_broker<S: Storage, T: Copy, const N: usize>(
    settings: &Settings<S>,
    connections: &mut Connections<S, T, N>,
) {
    let current = connections.address(Route::ANY_BROKER);
    let node = candidates(settings, connections)
        .find_map(|(node, it)| node.filter(|_| Some(it) == current));
    connections[Route::ANY_BROKER].set_node(node);
}

/// A host and port, after its node id if it is a known broker's.
type Candidate<'a> = (Option<i32>, (&'a str, u16));

fn candidates<'a, S: Storage, T: Copy, const N: usize>(
    settings: &'a Settings<S>,
    connections: &'a Connections<S, T, N>,
) -> impl Iterator<Item = Candidate<'a>> {
    let known = connections.iter().filter(|connection| connection.role() == Role::Broker);
    let listed = settings.bootstrap().map(|address| (None, address));
    listed.chain(known.map(|connection| (connection.node(), connection.address())))
}
