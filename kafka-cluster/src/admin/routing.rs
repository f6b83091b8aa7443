//! Finding the route to a destination, and remembering the coordinators that calls have needed.

use std::{collections::BTreeMap, format, string::String, time::Duration, vec::Vec};

use kafka_wire::ErrorCode;

use super::{
    Destination,
    failure::{Cause, Failure},
};
use crate::{Cluster, Heap, KeyType, Route};

/// Beyond this many, the coordinators that no call has asked for lately are forgotten.
const KEPT_COORDINATORS: usize = 64;
const UNUSED_AFTER: Duration = Duration::from_secs(2);

/// Finds routes, and keeps those to coordinators. They serve only for the lookup: requests take the
/// route to the node, or a call about many groups would open a connection for each.
#[derive(Default)]
pub(super) struct Router {
    /// By the index of the route.
    lookups: BTreeMap<usize, Lookup>,
}

struct Lookup {
    route: Route,
    last_used: Duration,
    /// The error of the last answer, and when it came.
    refusal: Option<(ErrorCode, Duration)>,
}

impl Router {
    /// The route to a destination, or `None` while the cluster is looking for it. The attempt began
    /// at `since`, and what was answered before that does not end it.
    pub fn route(
        &mut self,
        cluster: &mut Cluster<Heap>,
        now: Duration,
        destination: Destination<'_>,
        since: Duration,
        has_seen_metadata: bool,
    ) -> Result<Option<Route>, Failure> {
        let route = match destination {
            Destination::AnyBroker => Some(Route::ANY_BROKER),
            Destination::Node(node) => cluster.route_to_node(node),
            Destination::Controller => cluster.route_to_controller(),
            Destination::Coordinator(key_type, key) => {
                return self.route_to_coordinator(cluster, now, key_type, key, since);
            }
            // The caller looks leaders up, for all of its partitions at once.
            Destination::Leader(..) => None,
        };
        match route {
            None if has_seen_metadata => {
                Err(Failure { peer: destination.describe(), cause: Cause::NotListed })
            }
            route => Ok(route),
        }
    }

    /// A broker has said who a coordinator is, or refused to.
    pub fn handle_lookup(&mut self, now: Duration, route: Route, found: Result<i32, ErrorCode>) {
        if let Some(lookup) = self.lookups.get_mut(&route.index()) {
            lookup.refusal = found.err().map(|code| (code, now));
        }
    }

    /// A broker has said that it is not this destination.
    pub fn forget(
        &mut self,
        cluster: &mut Cluster<Heap>,
        now: Duration,
        destination: Destination<'_>,
    ) {
        match destination {
            Destination::Controller => cluster.forget_controller(),
            Destination::Coordinator(key_type, key) => {
                if let Ok(route) =
                    self.lookup(cluster, now, key_type, key).map(|lookup| lookup.route)
                {
                    cluster.forget_coordinator(route);
                }
            }
            _ => {}
        }
    }

    /// The connection to a broker has failed, so what it coordinated may move.
    pub fn forget_coordinators_behind(&self, cluster: &mut Cluster<Heap>, failed: Route) {
        for lookup in self.lookups.values() {
            if cluster.node(lookup.route) == cluster.node(failed) {
                cluster.forget_coordinator(lookup.route);
            }
        }
    }

    fn route_to_coordinator(
        &mut self,
        cluster: &mut Cluster<Heap>,
        now: Duration,
        key_type: KeyType,
        key: &str,
        since: Duration,
    ) -> Result<Option<Route>, Failure> {
        let lookup = self.lookup(cluster, now, key_type, key).map(|it| (it.route, it.refusal));
        let (route, refusal) =
            lookup.map_err(|_| Failure { peer: String::new(), cause: Cause::KeyTooLong })?;
        if let Some((code, _)) = refusal.filter(|&(_, at)| at > since) {
            let peer = describe(cluster, Route::ANY_BROKER);
            return Err(Failure { peer, cause: Cause::Code(code, None) }.while_routing());
        }
        let Some(node) = cluster.find_coordinator(route) else { return Ok(None) };
        if let Some((host, port)) = cluster.address(route) {
            // If there is no room for it, the call times out waiting for its coordinator.
            _ = cluster.add_broker(node, (&String::from(host), port.into()), &|_| true);
        }
        Ok(cluster.find_node(node))
    }

    fn lookup(
        &mut self,
        cluster: &mut Cluster<Heap>,
        now: Duration,
        key_type: KeyType,
        key: &str,
    ) -> Result<&mut Lookup, crate::Error> {
        let lookups = &mut self.lookups;
        let route = cluster.route_to_coordinator(key_type, key)?;
        if lookups.len() >= KEPT_COORDINATORS && !lookups.contains_key(&route.index()) {
            let unused =
                Vec::from_iter(lookups.extract_if(.., |_, it| it.last_used + UNUSED_AFTER < now));
            unused.into_iter().for_each(|(_, it)| cluster.remove_coordinator(it.route));
        }
        let lookup =
            lookups.entry(route.index()).or_insert(Lookup { route, last_used: now, refusal: None });
        lookup.last_used = now;
        Ok(lookup)
    }
}

/// Where a route leads, in words.
pub(super) fn describe(cluster: &Cluster<Heap>, route: Route) -> String {
    match (cluster.node(route), cluster.address(route)) {
        (Some(node), Some((host, port))) => format!("broker {node} at {host}:{port}"),
        (None, Some((host, port))) => format!("the broker at {host}:{port}"),
        (_, None) => Destination::AnyBroker.describe(),
    }
}
