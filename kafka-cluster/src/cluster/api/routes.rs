//! Where each route leads: to a broker, the controller, a coordinator or any broker. A route that
//! is pointed elsewhere loses its connection first.

use kafka_wire::messages::{FindCoordinatorResponse, MetadataResponse};

use crate::{
    Error, Storage,
    cluster::{
        Cluster, KeyType, Received, Route, bootstrap,
        connection::{OwnRequest, Role},
        coordinators::read_lookup,
        table::{check_host, usable_address},
    },
};

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// The known brokers: the route to each, and its node id.
    pub fn brokers(&self) -> impl Iterator<Item = (Route, i32)> + Clone {
        self.connections.brokers()
    }

    /// One more than the highest [`Route::index`].
    pub fn route_count(&self) -> usize {
        self.connections.len()
    }

    /// The broker whose route has this index, for an owner that sends while it goes through them.
    pub fn broker_at(&self, index: usize) -> Option<(Route, i32)> {
        self.connections.broker_at(index)
    }

    /// The route to a broker, if it is known.
    pub fn find_node(&self, node: i32) -> Option<Route> {
        self.connections.find_node(node)
    }

    /// The route to a broker. If there is none yet, metadata is refreshed to find it.
    pub fn route_to_node(&mut self, node: i32) -> Option<Route> {
        let route = self.find_node(node);
        if route.is_none() {
            self.refresh.mark_outdated();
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
        let limit = self.route_limit();
        let route = match check_host::<S>(host).and_then(|()| self.connections.unused_route(limit))
        {
            Ok(route) => route,
            Err(_) if !needed(node) => return Ok(()),
            Err(full) => {
                check_host::<S>(host)?;
                self.brokers().find(|&(_, other)| !needed(other)).ok_or(full)?.0
            }
        };
        self.connections.assign(route, Role::Broker, node, address);
        Ok(())
    }

    /// The route to a key's coordinator, which lasts until it is [removed](Self::remove_coordinator).
    /// The lookup starts when the route is first wanted. Fixed storage gives its spare routes to
    /// brokers, so there call this before any metadata arrives.
    pub fn route_to_coordinator(&mut self, key_type: KeyType, key: &str) -> Result<Route, Error> {
        if let Some(route) = self.coordinators.route(key_type, key) {
            return Ok(route);
        }
        let limit = self.route_limit();
        let route =
            self.coordinators.add(key_type, key, || self.connections.unused_route(limit))?;
        self.connections[route].set_role(Role::Coordinator);
        Ok(route)
    }

    /// The coordinator's node id. While it is not known, each call keeps the search going, and
    /// [`Received::Coordinator`] brings each answer.
    pub fn find_coordinator(&mut self, route: Route) -> Option<i32> {
        let node = self.node(route);
        self.coordinators.want(route, node.is_some());
        node
    }

    /// The coordinator has moved, or may have. Its connection is closed.
    pub fn forget_coordinator(&mut self, route: Route) {
        if self.coordinators.forget(route) {
            self.close(route);
            self.connections[route].set_node(None);
        }
    }

    /// Gives a coordinator's route up. Its connection is closed.
    pub fn remove_coordinator(&mut self, route: Route) {
        if self.coordinators.remove(route) {
            self.connections.free(route);
            self.connections[Route::ANY_BROKER].cancel_lookup(route);
        }
    }

    /// Refreshes metadata, and from another broker than the last time if there is one. This is for
    /// an answer that may be out of date. [`Metadata::source`](crate::Metadata::source) says who
    /// gave the next.
    pub fn ask_another_broker(&mut self) {
        self.refresh.mark_outdated();
        self.leave_broker();
    }

    /// Closes a route's connection, which has done nothing wrong: as when a parked request no longer
    /// matters. Its requests in flight are lost, and it may connect again at once.
    pub fn close(&mut self, route: Route) {
        if let Some(OwnRequest::Metadata(_)) = self.connections.close(route) {
            self.refresh.mark_outdated();
        }
    }

    /// Closes every connection, and stops every search. Nothing connects until a route is wanted.
    pub fn close_all(&mut self) {
        self.coordinators.drop_lookups();
        self.connections.routes().for_each(|route| self.close(route));
    }

    pub(super) fn leave_broker(&mut self) {
        if self.bootstrap.leave_broker(&self.settings, &self.connections) {
            self.close(Route::ANY_BROKER);
        }
    }

    /// Takes the brokers and the controller from a Metadata reply.
    pub(super) fn learn_brokers(&mut self, response: &MetadataResponse<'_>) {
        let listed = response.brokers().into_iter().filter_map(|broker| {
            let address = usable_address(broker.node_id(), broker.host(), broker.port())?;
            check_host::<S>(address.0).ok().map(|()| (broker.node_id(), address))
        });
        // A reply could list any number, and each is compared with all that are known.
        let listed = listed.take(usize::from(self.settings.tuning.max_brokers).max(4096));
        self.connections.update_brokers(listed, self.route_limit());
        self.controller = Some(response.controller_id()).filter(|&node| node >= 0);
        bootstrap::name_any_broker(&self.settings, &mut self.connections);
    }

    pub(super) fn handle_lookup<'f>(
        &mut self,
        route: Route,
        response: &FindCoordinatorResponse<'_>,
    ) -> Result<Received<'f, T>, Error> {
        let found = read_lookup(response);
        if let Ok((node, address)) = found {
            check_host::<S>(address.0)?;
            self.connections.assign(route, Role::Coordinator, node, address);
            // It may have been asked for again while this request was in flight.
            self.find_coordinator(route);
        }
        Ok(Received::Coordinator { route, found: found.map(|(node, _)| node) })
    }

    /// Forgets every broker, as one has asked us to (KIP-1102).
    pub(super) fn rebootstrap(&mut self) {
        for route in self.connections.routes() {
            match self.connections[route].role() {
                Role::Broker => self.connections.free(route),
                Role::Coordinator => self.forget_coordinator(route),
                Role::AnyBroker | Role::Unused => self.close(route),
            }
        }
        self.refresh.mark_outdated();
    }

    /// One route for each broker and coordinator, one to any broker, and one for a coordinator that
    /// may be about to be added.
    fn route_limit(&self) -> usize {
        usize::from(self.settings.tuning.max_brokers) + self.coordinators.len() + 2
    }
}
