//! What the cluster needs done for itself: handshakes, lookups, and opening and closing sockets.
//! Each is derived from the state of a connection, so none is queued and none is forgotten.

use core::time::Duration;

use crate::{
    Error, Storage, Transmit,
    cluster::{Action, Cluster, Route, action::ActionKind, bootstrap::round, connection::State},
};

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// The next thing that the cluster itself needs done: a connection to close or open, or a
    /// request of its own, which is written to the start of `buffer`. Call it after any other call
    /// until it gives `None`.
    pub fn poll_action(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        #[cfg(feature = "bytes")]
        self.chunks.clear();
        #[cfg(feature = "sasl-oauthbearer")]
        if let Some(action) = self.poll_token_request(now) {
            return Ok(Some(action));
        }
        for route in self.connections.routes() {
            if let Some(action) = self.poll_handshake(now, route, buffer)? {
                return Ok(Some(action));
            }
        }
        if let Some(action) = self.poll_lookup(now, buffer)? {
            return Ok(Some(action));
        }
        for route in self.connections.routes() {
            let connection = &mut self.connections[route];
            if connection.finish_closing() {
                return Ok(Some(Action { link: connection.link(route), kind: ActionKind::Close }));
            }
            if connection.state() == State::Wanted {
                return Ok(Some(self.connect(now, route)));
            }
        }
        Ok(None)
    }

    /// What the host is to do for an action.
    pub fn transmit(&self, action: Action) -> Transmit<'_> {
        let Action { link, kind } = action;
        match kind {
            ActionKind::Connect => {
                let connection = &self.connections[Route::new(link.index)];
                let (host, port) = connection.address();
                let first_address = connection.attempts.first_address() as usize;
                Transmit::Connect { link, host, port, first_address }
            }
            ActionKind::Send(len) => Transmit::Send { link, len },
            #[cfg(feature = "bytes")]
            ActionKind::SendShared => Transmit::SendShared { link, chunks: &self.chunks },
            ActionKind::Close => Transmit::Close { link },
            #[cfg(feature = "sasl-oauthbearer")]
            ActionKind::FetchToken => Transmit::FetchToken {
                source: self.settings.renewal().map_or(crate::TokenSource::HOST, |it| it.source),
            },
        }
    }

    fn poll_handshake(
        &mut self,
        now: Duration,
        route: Route,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        #[cfg(feature = "sasl-oauthbearer")]
        if self.lacks_token(now, route) {
            return Ok(None);
        }
        let connection = &mut self.connections[route];
        if !connection.is_open() {
            return Ok(None);
        }
        if connection.is_ready_to_identify(now) {
            return self.poll_cluster_id(now, route, buffer);
        }
        let sent =
            self.settings.with_login(|config| connection.poll_handshake(now, config, buffer));
        self.finish_send(now, route, sent)
    }

    fn poll_lookup(&mut self, now: Duration, buffer: &mut [u8]) -> Result<Option<Action>, Error> {
        if !self.coordinators.is_lookup_due() || !self.poll_idle(now, Route::ANY_BROKER) {
            return Ok(None);
        }
        let (connection, random) = (&mut self.connections[Route::ANY_BROKER], &mut self.random);
        let sent = self.coordinators.write_lookup(now, connection, &self.settings, random, buffer);
        self.finish_send(now, Route::ANY_BROKER, sent)
    }

    fn connect(&mut self, now: Duration, route: Route) -> Action {
        let rounds = if route == Route::ANY_BROKER {
            self.bootstrap.choose_broker(&self.settings, &mut self.connections)
        } else {
            0
        };
        // What one route has found out about a name's addresses holds for the others.
        let address = self.connections[route].address();
        let alike = self.connections.iter().filter(|other| other.address() == address);
        let first_address =
            alike.map(|other| other.attempts.first_address()).fold(rounds, u32::max);

        let round = round(&self.settings, &self.connections, route);
        let timeout = self.settings.tuning.connect_timeout;
        let connection = &mut self.connections[route];
        let timeout = connection.attempts.start(&self.last_success, first_address, timeout, round);
        connection.start_connecting(now, timeout);
        Action { link: connection.link(route), kind: ActionKind::Connect }
    }
}
