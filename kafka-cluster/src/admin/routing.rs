//! Finding the route to a destination.

use std::{collections::BTreeMap, format, string::String, time::Duration, vec::Vec};

use kafka_wire::ErrorCode;

use super::{
    setback::{Cause, Setback},
    state::State,
};
use crate::{KeyType, Route};

/// Beyond this many, the coordinators that no call has asked for lately are forgotten.
const KEPT_COORDINATORS: usize = 64;
const LATELY: Duration = Duration::from_secs(2);

/// Where [`Admin::send`](super::Admin::send) sends a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Destination<'a> {
    /// Whichever broker answers. Lookups share this connection, so give it no request that a
    /// broker parks.
    AnyBroker,
    /// The broker with this node id.
    Node(i32),
    /// The broker that takes requests for the controller.
    Controller,
    /// The coordinator of a key.
    Coordinator(KeyType, &'a str),
    /// The leader of a topic's partition.
    Leader(&'a str, i32),
}

impl<'a> Destination<'a> {
    /// The coordinator of a group.
    pub const fn group(id: &'a str) -> Self {
        Self::Coordinator(KeyType::GROUP, id)
    }

    /// Whether an error code says that the request has reached another broker than this one, or
    /// this one too early.
    pub(super) fn is_missed(self, code: ErrorCode) -> bool {
        match self {
            Self::AnyBroker | Self::Node(_) => false,
            Self::Controller => code == ErrorCode::NOT_CONTROLLER,
            Self::Coordinator(..) => matches!(
                code,
                ErrorCode::NOT_COORDINATOR
                    | ErrorCode::COORDINATOR_NOT_AVAILABLE
                    | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            ),
            Self::Leader(..) => matches!(
                code,
                ErrorCode::NOT_LEADER_OR_FOLLOWER
                    | ErrorCode::LEADER_NOT_AVAILABLE
                    | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
            ),
        }
    }

    pub(super) fn describe(self) -> String {
        match self {
            Self::AnyBroker => "any broker".into(),
            Self::Node(node) => format!("broker {node}"),
            Self::Controller => "a controller".into(),
            Self::Coordinator(_, key) => format!("the coordinator of {key:?}"),
            Self::Leader(topic, partition) => format!("the leader of {topic}-{partition}"),
        }
    }
}

/// The cluster's routes to coordinators. They serve only for the lookup: requests take the route to
/// the node, or a call about many groups would open a connection for each.
#[derive(Default)]
pub(super) struct Coordinators(BTreeMap<usize, Lookup>);

struct Lookup {
    route: Route,
    last_used: Duration,
    /// The error of the last answer, and when it came.
    refusal: Option<(ErrorCode, Duration)>,
}

impl Coordinators {
    pub fn note(&mut self, now: Duration, route: Route, found: Result<i32, ErrorCode>) {
        if let Some(lookup) = self.0.get_mut(&route.index()) {
            lookup.refusal = found.err().map(|code| (code, now));
        }
    }
}

impl State {
    /// The route to a destination, or `None` while the cluster is looking for it. The attempt began
    /// at `since`, and what was answered before that does not end it.
    pub(super) fn route(
        &mut self,
        now: Duration,
        destination: Destination<'_>,
        since: Duration,
        has_seen_metadata: bool,
    ) -> Result<Option<Route>, Setback> {
        let route = match destination {
            Destination::AnyBroker => Some(Route::ANY_BROKER),
            Destination::Node(node) => self.cluster.route_to_node(node),
            Destination::Controller => self.cluster.route_to_controller(),
            Destination::Coordinator(key_type, key) => {
                return self.route_to_coordinator(now, key_type, key, since);
            }
            // The caller looks leaders up, for all of its partitions at once.
            Destination::Leader(..) => None,
        };
        match route {
            None if has_seen_metadata => {
                Err(Setback { peer: destination.describe(), cause: Cause::NotListed })
            }
            route => Ok(route),
        }
    }

    /// A broker has said that it is not this destination.
    pub(super) fn forget(&mut self, now: Duration, destination: Destination<'_>) {
        match destination {
            Destination::Controller => self.cluster.forget_controller(),
            Destination::Coordinator(key_type, key) => {
                if let Ok(route) = self.lookup(now, key_type, key).map(|lookup| lookup.route) {
                    self.cluster.forget_coordinator(route);
                }
            }
            _ => {}
        }
    }

    /// The connection to a broker has failed, so what it coordinated may move.
    pub(super) fn forget_coordinators_behind(&mut self, failed: Route) {
        for lookup in self.coordinators.0.values() {
            if self.cluster.node(lookup.route) == self.cluster.node(failed) {
                self.cluster.forget_coordinator(lookup.route);
            }
        }
    }

    /// Where a route leads, in words.
    pub(super) fn describe(&self, route: Route) -> String {
        match (self.cluster.node(route), self.cluster.address(route)) {
            (Some(node), Some((host, port))) => format!("broker {node} at {host}:{port}"),
            (None, Some((host, port))) => format!("the broker at {host}:{port}"),
            (_, None) => Destination::AnyBroker.describe(),
        }
    }

    fn route_to_coordinator(
        &mut self,
        now: Duration,
        key_type: KeyType,
        key: &str,
        since: Duration,
    ) -> Result<Option<Route>, Setback> {
        let lookup = self.lookup(now, key_type, key).map(|it| (it.route, it.refusal));
        let (route, refusal) =
            lookup.map_err(|_| Setback { peer: String::new(), cause: Cause::KeyTooLong })?;
        if let Some((code, _)) = refusal.filter(|&(_, at)| at > since) {
            let peer = self.describe(Route::ANY_BROKER);
            return Err(Setback { peer, cause: Cause::Code(code, None) }.while_routing());
        }
        let Some(node) = self.cluster.find_coordinator(route) else { return Ok(None) };
        if let Some((host, port)) = self.cluster.address(route) {
            // If there is no room for it, the call times out waiting for its coordinator.
            _ = self.cluster.add_broker(node, (&String::from(host), port.into()), &|_| true);
        }
        Ok(self.cluster.find_node(node))
    }

    fn lookup(
        &mut self,
        now: Duration,
        key_type: KeyType,
        key: &str,
    ) -> Result<&mut Lookup, crate::Error> {
        let lookups = &mut self.coordinators.0;
        let route = self.cluster.route_to_coordinator(key_type, key)?;
        if lookups.len() >= KEPT_COORDINATORS && !lookups.contains_key(&route.index()) {
            let unused =
                Vec::from_iter(lookups.extract_if(.., |_, it| it.last_used + LATELY < now));
            unused.into_iter().for_each(|(_, it)| self.cluster.remove_coordinator(it.route));
        }
        let lookup =
            lookups.entry(route.index()).or_insert(Lookup { route, last_used: now, refusal: None });
        lookup.last_used = now;
        Ok(lookup)
    }
}
