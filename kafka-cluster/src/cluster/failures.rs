//! Closing connections, and what the failure of one says of the others.

use core::time::Duration;

use kafka_wire::connection;

use super::{
    Cluster, Route,
    connection::{OwnRequest, Role, State},
};
use crate::{Disconnect, ProblemKind, Storage, backoff::Backoff};

/// A connection that has brought bytes this recently is taken to be alive.
pub(super) const RECENTLY: Duration = Duration::from_secs(1);

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// Closes a route's connection, which has done nothing wrong: as when a parked request no longer
    /// matters. Its requests in flight are lost, and it may connect again at once.
    pub fn close(&mut self, route: Route) {
        let Some(connection) = self.connections.get_mut(route.index()) else { return };
        let lost = connection.close();
        self.may_have_events |= connection.unreported.is_closed;
        if matches!(lost, Some(OwnRequest::Metadata(_))) {
            self.refresh_metadata();
        }
    }

    /// Closes every connection, and stops every search. Nothing connects until a route is wanted.
    pub fn close_all(&mut self) {
        self.drop_lookups();
        self.routes().for_each(|route| self.close(route));
    }

    /// Fails a route's connection, as for a reply that cannot be read.
    pub fn reject(&mut self, now: Duration, route: Route, error: connection::Error) {
        if route.index() < self.connections.len() {
            self.fail(now, route, Disconnect::Protocol(error));
        }
    }

    /// Closes a connection that has failed, says why, and backs off.
    pub(super) fn fail(&mut self, now: Duration, route: Route, cause: Disconnect) {
        let connection = &mut self.connections[route.index()];
        let state = connection.state();
        match state {
            State::Connecting { .. } | State::Handshaking => {
                let has_no_versions = connection.client.versions().iter().next().is_none();
                connection.attempts.fail(state == State::Handshaking && has_no_versions);
            }
            State::Established => {}
            State::Down | State::Wanted | State::Closing => return,
        }
        if cause == Disconnect::TimedOut {
            connection.attempts.time_out();
        }
        connection.set_last_failure(Some(cause));
        connection.unreported.has_failed = true;
        self.statistics.disconnects += 1;
        self.close(route);
        self.back_off(now, route);
        self.report_failure(now, route, cause);
        if state == State::Established {
            self.close_silent_connections(now, cause);
        }
        match self.connections[route.index()].role() {
            Role::AnyBroker => {
                self.bootstrap.fail();
                self.drop_lookups();
            }
            Role::Coordinator => self.forget_coordinator(route),
            Role::Broker | Role::Unused => self.refresh_metadata(),
        }
        if cause == Disconnect::Protocol(connection::Error::RebootstrapRequired) {
            self.rebootstrap();
        }
    }

    /// Keeps a route from connecting again at once.
    pub(super) fn back_off(&mut self, now: Duration, route: Route) {
        let (times, round) = (self.settings.tuning.reconnect_backoff, self.round(route));
        self.connections[route.index()].backoff.start_in_rounds(
            now,
            times,
            round,
            &mut self.random,
        );
    }

    /// A request has been answered, so the route works.
    pub(super) fn note_answer(&mut self, route: Route) {
        let connection = &mut self.connections[route.index()];
        connection.backoff = Backoff::NONE;
        connection.set_last_failure(None);
        (connection.unreported.is_attempt_due, connection.unreported.lasting) = (false, None);
        self.bootstrap.forget_failures();
        if self.outage.stop() | connection.trouble.stop() {
            (connection.unreported.has_recovered, self.may_have_events) = (true, true);
        }
    }

    /// What ends one connection, such as a firewall that has lost its state, often ends the others
    /// without a word. Finding that out from each in turn would outlast a member's session, and a
    /// new connection costs little.
    fn close_silent_connections(&mut self, now: Duration, cause: Disconnect) {
        let silence = match cause {
            Disconnect::Protocol(connection::Error::TimedOut { after, .. }) => Some(after / 2),
            _ => None,
        };
        for route in self.routes() {
            let other = &self.connections[route.index()];
            let is_suspect = match other.role() {
                // A coordinator may rightly hold a join for minutes.
                Role::Coordinator if other.client.in_flight() > 0 => false,
                // It is about to be asked who takes the lost broker's place.
                Role::AnyBroker if other.is_idle(now) => other.is_silent_for(now, RECENTLY),
                _ => silence.is_some_and(|time| other.is_silent_for(now, time)),
            };
            if is_suspect {
                self.close(route);
            }
        }
    }

    /// A route that keeps failing is reported ever less often, and in the end as lasting trouble.
    fn report_failure(&mut self, now: Duration, route: Route, cause: Disconnect) {
        let is_outage = self.outage.is_running() || !self.connections.iter().any(|it| it.is_open());
        let connection = &mut self.connections[route.index()];
        connection.unreported.is_attempt_due |= connection.backoff.attempts().is_power_of_two();
        self.may_have_problems = true;
        let kind = match (cause.is_refusal(), is_outage) {
            (true, _) => ProblemKind::Refused,
            (false, true) => ProblemKind::ClusterUnreachable,
            // The next address may do as well.
            (false, false) if route == Route::ANY_BROKER => return,
            (false, false) => ProblemKind::BrokerUnreachable,
        };
        let timer = if is_outage { &mut self.outage } else { &mut connection.trouble };
        if timer.see(now, self.settings.tuning.request_timeout) {
            timer.count_report();
            connection.unreported.lasting = Some(kind);
        }
    }
}
