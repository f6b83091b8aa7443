//! The brokers that the cluster has, and the routes to them.

use kafka_wire::messages::MetadataResponse;

use super::{
    Cluster, Route,
    connection::{Connection, Role},
    dialing::Attempts,
};
use crate::{
    Error, Storage,
    backoff::Backoff,
    storage::{List, Text},
};

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// The known brokers: the route to each, and its node id.
    pub fn brokers(&self) -> impl Iterator<Item = (Route, i32)> + Clone {
        (0..self.connections.len()).filter_map(|index| self.broker_at(index))
    }

    /// One more than the highest [`Route::index`].
    pub fn route_count(&self) -> usize {
        self.connections.len()
    }

    /// The broker whose route has this index, for an owner that sends while it goes through them.
    pub fn broker_at(&self, index: usize) -> Option<(Route, i32)> {
        let connection = self.connections.get(index).filter(|it| it.role() == Role::Broker)?;
        Some((Route(index as u16), connection.node()?))
    }

    /// The route to a broker. If there is none yet, metadata is refreshed to find it.
    pub fn route_to_node(&mut self, node: i32) -> Option<Route> {
        let route = self.find_node(node);
        if route.is_none() {
            self.refresh_metadata();
        }
        route
    }

    /// The route to the broker that takes requests for the controller. If there is none yet,
    /// metadata is refreshed to find it.
    pub fn route_to_controller(&mut self) -> Option<Route> {
        self.route_to_node(self.controller.unwrap_or(-1))
    }

    /// The controller has refused a request with `NOT_CONTROLLER`.
    pub fn forget_controller(&mut self) {
        self.controller = None;
    }

    /// Makes sure that a broker has a route. Brokers in metadata get one unasked while there is
    /// room, so this is for those that another reply names (KIP-951), and for small tables: it takes
    /// the place of a broker that is not `needed`.
    pub fn add_broker(
        &mut self,
        node: i32,
        (host, port): (&str, i32),
        needed: &dyn Fn(i32) -> bool,
    ) -> Result<(), Error> {
        let Some(address) = usable_address(node, host, port) else { return Ok(()) };
        if self.find_node(node).is_some() {
            return Ok(());
        }
        let route = match check_host::<S>(host).and_then(|()| self.unused_route()) {
            Ok(route) => route,
            Err(_) if !needed(node) => return Ok(()),
            Err(full) => {
                check_host::<S>(host)?;
                self.brokers().find(|&(_, other)| !needed(other)).ok_or(full)?.0
            }
        };
        self.aim(route, Role::Broker, node, address);
        Ok(())
    }

    /// Follows the list in a reply: brokers move, go and come.
    pub(super) fn learn_brokers(&mut self, response: &MetadataResponse<'_>) {
        let listed = response.brokers().into_iter().filter_map(|broker| {
            let address = usable_address(broker.node_id(), broker.host(), broker.port())?;
            check_host::<S>(address.0).ok().map(|()| (broker.node_id(), address))
        });
        // A reply could list any number, and each is compared with all that are known.
        let listed = listed.take(usize::from(self.settings.tuning.max_brokers).max(4096));
        for route in self.routes() {
            let Some((_, node)) = self.broker_at(route.index()) else { continue };
            match listed.clone().find(|&(other, _)| other == node) {
                Some((_, address)) => self.aim(route, Role::Broker, node, address),
                None => self.free(route),
            }
        }
        for (node, address) in listed {
            if self.find_node(node).is_none() {
                let Ok(route) = self.unused_route() else { break };
                self.aim(route, Role::Broker, node, address);
            }
        }
        self.controller = Some(response.controller_id()).filter(|&node| node >= 0);
        self.name_any_broker();
    }

    /// Forgets every broker, as one has asked us to (KIP-1102).
    pub(super) fn rebootstrap(&mut self) {
        for route in self.routes() {
            match self.connections[route.index()].role() {
                Role::Broker => self.free(route),
                Role::Coordinator => self.forget_coordinator(route),
                Role::AnyBroker | Role::Unused => self.close(route),
            }
        }
        self.refresh_metadata();
    }

    /// Points a route at a broker. A connection that leads elsewhere is closed.
    pub(super) fn aim(&mut self, route: Route, role: Role, node: i32, address: (&str, u16)) {
        if self.connections[route.index()].address() != address {
            self.close(route);
            let connection = &mut self.connections[route.index()];
            connection.set_address(address);
            connection.set_last_failure(None);
            (connection.backoff, connection.attempts) = (Backoff::NONE, Attempts::NONE);
            connection.trouble.stop();
        } else if self.node(route) != Some(node) {
            self.close(route);
        }
        let connection = &mut self.connections[route.index()];
        connection.set_role(role);
        connection.set_node(Some(node));
    }

    pub(super) fn free(&mut self, route: Route) {
        self.close(route);
        let connection = &mut self.connections[route.index()];
        connection.set_role(Role::Unused);
        connection.set_node(None);
    }

    pub(super) fn unused_route(&mut self) -> Result<Route, Error> {
        let is_unused = |route: &Route| self.connections[route.index()].role() == Role::Unused;
        if let Some(route) = self.routes().find(is_unused) {
            return Ok(route);
        }
        let next = self.connections.len();
        // Every coordinator may be about to get a route too, and an index must fit 16 bits.
        let most = usize::from(self.settings.tuning.max_brokers) + self.coordinators.len() + 2;
        if next < most.min(u16::MAX.into()) && self.connections.append(Connection::UNUSED).is_ok() {
            return Ok(Route(next as u16));
        }
        Err(Error::Full { table: "LINKS", capacity: next })
    }

    /// The route to a broker, if it is known.
    pub fn find_node(&self, node: i32) -> Option<Route> {
        self.brokers().find(|&(_, other)| other == node).map(|(route, _)| route)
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
