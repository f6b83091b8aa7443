//! The table of connections, which is also the list of known brokers.
//!
//! A [`Route`] is an index into it, and stays valid: a place that is freed is used again, never
//! removed. The first place is [`Route::ANY_BROKER`].

use core::{
    ops::{Index, IndexMut},
    time::Duration,
};

use super::{
    Event, Route,
    connection::{Connection, OwnRequest, Role},
};
use crate::{
    Disconnect, Error, Link, Problem, ProblemKind, Storage, TroubleTimer,
    storage::{List, Text},
};

pub(super) struct Connections<S: Storage, T, const N: usize> {
    list: S::Links<Connection<S, T, N>>,
    /// How long no connection has been answered.
    outage: TroubleTimer,
    /// Some connection may have an event or a problem for the owner.
    may_have_events: bool,
    may_have_problems: bool,
}

impl<S: Storage, T: Copy, const N: usize> Connections<S, T, N> {
    pub const EMPTY: Self = Self {
        list: List::EMPTY,
        outage: TroubleTimer::STOPPED,
        may_have_events: false,
        may_have_problems: false,
    };

    pub fn clear(&mut self) {
        self.list.shorten(0);
    }

    /// Makes the first route. The table must be empty.
    pub fn add_any_broker(&mut self) {
        // `Cluster::configure` checks the capacity when it is compiled.
        _ = self.list.append(Connection::UNUSED);
        self[Route::ANY_BROKER].set_role(Role::AnyBroker);
    }

    pub fn len(&self) -> usize {
        self.list.len()
    }

    pub fn routes(&self) -> impl Iterator<Item = Route> + Clone + use<S, T, N> {
        (0..self.list.len() as u16).map(Route::new)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Connection<S, T, N>> {
        self.list.iter()
    }

    /// For a route that the owner gives, which may be another cluster's.
    pub fn get(&self, route: Route) -> Option<&Connection<S, T, N>> {
        self.list.get(route.index())
    }

    pub fn get_mut(&mut self, route: Route) -> Option<&mut Connection<S, T, N>> {
        self.list.get_mut(route.index())
    }

    /// `None` for a link that has closed.
    pub fn route_of(&self, link: Link) -> Option<Route> {
        self.list.get(link.index())?.is_link(link).then_some(Route::new(link.index))
    }

    pub fn address(&self, route: Route) -> Option<(&str, u16)> {
        Some(self.get(route)?.address()).filter(|(host, _)| !host.is_empty())
    }

    pub fn is_any_open(&self) -> bool {
        self.iter().any(Connection::is_open)
    }

    pub fn brokers(&self) -> impl Iterator<Item = (Route, i32)> + Clone {
        (0..self.list.len()).filter_map(|index| self.broker_at(index))
    }

    pub fn broker_at(&self, index: usize) -> Option<(Route, i32)> {
        let connection = self.list.get(index).filter(|it| it.role() == Role::Broker)?;
        Some((Route::new(index as u16), connection.node()?))
    }

    pub fn find_node(&self, node: i32) -> Option<Route> {
        self.brokers().find(|&(_, other)| other == node).map(|(route, _)| route)
    }

    /// A place that is free, or a new one while there are fewer than `limit`.
    pub fn unused_route(&mut self, limit: usize) -> Result<Route, Error> {
        if let Some(route) = self.routes().find(|&route| self[route].role() == Role::Unused) {
            return Ok(route);
        }
        let next = self.list.len();
        // An index must fit 16 bits.
        if next < limit.min(u16::MAX.into()) && self.list.append(Connection::UNUSED).is_ok() {
            return Ok(Route::new(next as u16));
        }
        Err(Error::Full { table: "LINKS", capacity: next })
    }

    /// Points a route at a broker. A connection that leads elsewhere is closed.
    pub fn assign(&mut self, route: Route, role: Role, node: i32, address: (&str, u16)) {
        if self[route].address() != address {
            self.close(route);
            self[route].move_to(address);
        } else if self[route].node() != Some(node) {
            self.close(route);
        }
        self[route].set_role(role);
        self[route].set_node(Some(node));
    }

    pub fn free(&mut self, route: Route) {
        self.close(route);
        self[route].set_role(Role::Unused);
        self[route].set_node(None);
    }

    /// Follows the list in a Metadata reply: brokers move, go and come.
    pub fn update_brokers<'a>(
        &mut self,
        listed: impl Iterator<Item = (i32, (&'a str, u16))> + Clone,
        limit: usize,
    ) {
        for route in self.routes() {
            let Some((_, node)) = self.broker_at(route.index()) else { continue };
            match listed.clone().find(|&(other, _)| other == node) {
                Some((_, address)) => self.assign(route, Role::Broker, node, address),
                None => self.free(route),
            }
        }
        for (node, address) in listed {
            if self.find_node(node).is_none() {
                let Ok(route) = self.unused_route(limit) else { break };
                self.assign(route, Role::Broker, node, address);
            }
        }
    }

    /// Gives the cluster's own request that is lost. One that must be made again is only ever on
    /// [`Route::ANY_BROKER`].
    pub fn close(&mut self, route: Route) -> Option<OwnRequest> {
        let connection = self.get_mut(route)?;
        let lost = connection.close();
        self.may_have_events |= connection.is_close_unreported();
        lost
    }

    pub fn end_backoffs(&mut self) {
        self.list.iter_mut().for_each(|connection| connection.health.end_backoff());
    }

    pub fn record_answer(&mut self, route: Route) {
        self.may_have_events |= self.list[route.index()].health.record_answer(&mut self.outage);
    }

    /// Has a failure reported, and as lasting trouble once it has gone on for `limit`.
    pub fn report_failure(
        &mut self,
        now: Duration,
        route: Route,
        cause: Disconnect,
        limit: Duration,
    ) {
        let is_outage = self.outage.is_running() || !self.is_any_open();
        let health = &mut self.list[route.index()].health;
        health.report_attempt();
        self.may_have_problems = true;
        let kind = match (cause.is_refusal(), is_outage) {
            (true, _) => ProblemKind::Refused,
            (false, true) => ProblemKind::ClusterUnreachable,
            // The next address may do as well.
            (false, false) if route == Route::ANY_BROKER => return,
            (false, false) => ProblemKind::BrokerUnreachable,
        };
        health.report_if_lasting(now, kind, limit, is_outage.then_some(&mut self.outage));
    }

    pub fn is_trouble_timed(&self, route: Route) -> bool {
        self.get(route).is_some_and(|Connection { health, .. }| {
            health.last_failure().is_some()
                && (health.is_trouble_timed() || self.outage.is_running())
        })
    }

    pub fn poll_event(&mut self) -> Option<Event<T>> {
        if !self.may_have_events {
            return None;
        }
        let event = self.routes().find_map(|route| self[route].poll_event(route));
        self.may_have_events = event.is_some();
        event
    }

    pub fn poll_problem(&mut self) -> Option<Problem<'_>> {
        if !self.may_have_problems {
            return None;
        }
        let problem = self.list.iter_mut().find_map(Connection::poll_problem);
        self.may_have_problems = problem.is_some();
        problem
    }
}

impl<S: Storage, T, const N: usize> Index<Route> for Connections<S, T, N> {
    type Output = Connection<S, T, N>;

    fn index(&self, route: Route) -> &Self::Output {
        &self.list[route.index()]
    }
}

impl<S: Storage, T, const N: usize> IndexMut<Route> for Connections<S, T, N> {
    fn index_mut(&mut self, route: Route) -> &mut Self::Output {
        &mut self.list[route.index()]
    }
}

/// Kafka says "no broker" with node -1, an empty host and port -1.
pub(super) fn usable_address(node: i32, host: &str, port: i32) -> Option<(&str, u16)> {
    let port = u16::try_from(port).ok()?;
    (node >= 0 && !host.is_empty() && port != 0).then_some((host, port))
}

pub(super) fn check_host<S: Storage>(host: &str) -> Result<(), Error> {
    match host.len() <= S::Name::CAPACITY {
        true => Ok(()),
        false => Err(Error::Full { table: "NAME_BYTES", capacity: S::Name::CAPACITY }),
    }
}
