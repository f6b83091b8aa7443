//! What follows from the failure of a connection, for its route and for the others. Every failure
//! is reported, and is followed by a wait.

use core::time::Duration;

use kafka_wire::connection;

use crate::{
    Disconnect, Storage,
    cluster::{
        Cluster, Route,
        bootstrap::round,
        connection::{Role, State},
    },
};

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// Whether no connection is open, and every known address has failed since the last answer or
    /// [`retry_now`](Self::retry_now).
    pub fn is_unreachable(&self) -> bool {
        let round = round(&self.settings, &self.connections, Route::ANY_BROKER);
        self.bootstrap.have_all_failed(round) && !self.connections.is_any_open()
    }

    /// Ends every wait between attempts to connect, as for the last requests before a close.
    pub fn retry_now(&mut self) {
        self.bootstrap.forget_failures();
        self.connections.end_backoffs();
    }

    /// How long the owner should wait before it repeats a request that it has repeated so often
    /// already: `retry.backoff.ms`, which doubles, with jitter.
    pub fn retry_backoff(&mut self, repeats: u32) -> Duration {
        self.settings.tuning.retry_backoff.with_jitter(repeats, &mut self.random)
    }

    /// Fails a route's connection, as for a reply that cannot be read.
    pub fn reject(&mut self, now: Duration, route: Route, error: connection::Error) {
        if route.index() < self.connections.len() {
            self.fail(now, route, Disconnect::Protocol(error));
        }
    }

    /// Closes a connection that has failed, says why, and backs off.
    pub(super) fn fail(&mut self, now: Duration, route: Route, cause: Disconnect) {
        let connection = &mut self.connections[route];
        if !connection.has_socket() {
            return;
        }
        let was_established = connection.state() == State::Established;
        connection.record_failure(cause);
        self.statistics.disconnects += 1;
        self.close(route);
        self.back_off(now, route);
        self.connections.report_failure(now, route, cause, self.settings.tuning.request_timeout);
        if was_established {
            self.close_silent_connections(now, cause);
        }
        match self.connections[route].role() {
            Role::AnyBroker => {
                self.bootstrap.fail();
                self.coordinators.drop_lookups();
            }
            Role::Coordinator => self.forget_coordinator(route),
            Role::Broker | Role::Unused => self.refresh.mark_outdated(),
        }
        if cause == Disconnect::Protocol(connection::Error::RebootstrapRequired) {
            self.rebootstrap();
        }
    }

    /// Keeps a route from connecting again at once.
    pub(super) fn back_off(&mut self, now: Duration, route: Route) {
        let times = self.settings.tuning.reconnect_backoff;
        let round = round(&self.settings, &self.connections, route);
        self.connections[route].health.back_off(now, times, round, &mut self.random);
    }

    /// A request has been answered, so the route works.
    pub(super) fn record_answer(&mut self, route: Route) {
        self.connections.record_answer(route);
        self.bootstrap.forget_failures();
    }

    /// What ends one connection, such as a firewall that has lost its state, often ends the others
    /// silently. Finding that out from each in turn would outlast a member's session, and a
    /// new connection costs little.
    fn close_silent_connections(&mut self, now: Duration, cause: Disconnect) {
        for route in self.connections.routes() {
            if self.connections[route].is_suspect(now, cause) {
                self.close(route);
            }
        }
    }
}
