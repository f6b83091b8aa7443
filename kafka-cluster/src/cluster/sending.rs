//! The owner's requests, and what the host is to do.

use core::time::Duration;

use kafka_wire::connection::{self, Client};

use super::{
    Cluster, Route,
    connection::{Role, State},
};
use crate::{Error, Link, Storage, Transmit};

/// Something that the host must do before the next call to the cluster.
/// [`transmit`](Cluster::transmit) says what.
///
/// It borrows nothing, so that an owner can go on to its own requests when there is none.
#[derive(Debug)]
#[must_use = "the host must be told"]
pub struct Action {
    link: Link,
    kind: ActionKind,
}

#[derive(Debug)]
enum ActionKind {
    Connect,
    Send(usize),
    #[cfg(feature = "bytes")]
    SendShared,
    Close,
}

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// Whether the route takes a request now. If not, the cluster does what it takes: it looks the
    /// coordinator up, connects and logs in. So ask only with a request in hand, and call
    /// [`poll_action`](Self::poll_action) afterwards.
    pub fn poll_ready(&mut self, now: Duration, route: Route) -> bool {
        let Some(connection) = self.connections.get_mut(route.index()) else { return false };
        match (connection.role(), connection.node()) {
            (Role::Unused, _) => {}
            (Role::Coordinator, None) => _ = self.find_coordinator(route),
            _ => connection.want(),
        }
        self.connections[route.index()].is_ready(now)
    }

    /// Whether [`poll_ready`](Self::poll_ready) would give true, or start to connect. While this is
    /// false, an owner can spare itself the search for a request.
    pub fn is_available(&self, now: Duration, route: Route) -> bool {
        self.connections.get(route.index()).is_some_and(|it| it.is_ready(now) || it.can_connect())
    }

    /// Whether a route has a connection, or is making one.
    pub fn is_connected(&self, route: Route) -> bool {
        self.connections.get(route.index()).is_some_and(|connection| connection.has_socket())
    }

    /// A route's connection, once it has been established: for its versions, and for how many
    /// requests are in flight.
    pub fn client(&self, route: Route) -> Option<&Client<T, N>> {
        let connection = self.connections.get(route.index())?;
        (connection.state() == State::Established).then_some(&connection.client)
    }

    /// Lends the connection of a route that is [ready](Self::poll_ready), so that the owner can
    /// write at most one request with [`Client::send`] into the host's buffer. `write` gives the
    /// length of the frame, if it wrote one. It is not called if the route is not ready.
    ///
    /// A buffer that is too small is an error. Any other error that `write` gives fails the
    /// connection, and is reported as a [`Problem`](crate::Problem).
    pub fn send(
        &mut self,
        now: Duration,
        route: Route,
        write: impl FnOnce(
            &mut Client<T, N>,
            &connection::Config<'_>,
        ) -> Result<Option<usize>, connection::Error>,
    ) -> Result<Option<Action>, Error> {
        if !self.poll_ready(now, route) {
            return Ok(None);
        }
        let sent = write(&mut self.connections[route.index()].client, &self.settings.connection());
        self.finish_send(now, route, sent)
    }

    /// As [`send`](Self::send), for a request written with [`Client::send_shared`], whose payloads
    /// reach the host without a copy.
    #[cfg(feature = "bytes")]
    pub fn send_shared(
        &mut self,
        now: Duration,
        route: Route,
        write: impl FnOnce(
            &mut Client<T, N>,
            &connection::Config<'_>,
        ) -> Result<alloc::vec::Vec<bytes::Bytes>, connection::Error>,
    ) -> Option<Action> {
        let mut chunks = alloc::vec::Vec::new();
        let sent = self.send(now, route, |client, config| {
            chunks = write(client, config)?;
            Ok(Some(chunks.iter().map(bytes::Bytes::len).sum()))
        });
        self.chunks = chunks;
        // With no buffer, none can be too small.
        sent.ok()?.map(|action| Action { kind: ActionKind::SendShared, ..action })
    }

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
        for route in self.routes() {
            if let Some(action) = self.poll_handshake(now, route, buffer)? {
                return Ok(Some(action));
            }
        }
        if let Some(action) = self.poll_lookup(now, buffer)? {
            return Ok(Some(action));
        }
        for route in self.routes() {
            let connection = &mut self.connections[route.index()];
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
                let connection = &self.connections[link.index()];
                let (host, port) = connection.address();
                let first_address = connection.attempts.first_address() as usize;
                Transmit::Connect { link, host, port, first_address }
            }
            ActionKind::Send(len) => Transmit::Send { link, len },
            #[cfg(feature = "bytes")]
            ActionKind::SendShared => Transmit::SendShared { link, chunks: &self.chunks },
            ActionKind::Close => Transmit::Close { link },
        }
    }

    /// As [`poll_ready`](Self::poll_ready), for a request of the cluster's own.
    pub(super) fn poll_idle(&mut self, now: Duration, route: Route) -> bool {
        self.poll_ready(now, route) && self.connections[route.index()].is_idle(now)
    }

    pub(super) fn finish_send(
        &mut self,
        now: Duration,
        route: Route,
        sent: Result<Option<usize>, connection::Error>,
    ) -> Result<Option<Action>, Error> {
        match sent {
            Ok(None) => Ok(None),
            Ok(Some(len)) => {
                self.statistics.bytes_sent += len as u64;
                let link = self.connections[route.index()].link(route);
                Ok(Some(Action { link, kind: ActionKind::Send(len) }))
            }
            Err(connection::Error::BufferTooSmall { needed, .. }) => {
                Err(Error::BufferTooSmall { needed })
            }
            Err(error) => {
                self.reject(now, route, error);
                Ok(None)
            }
        }
    }

    fn poll_handshake(
        &mut self,
        now: Duration,
        route: Route,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        let connection = &mut self.connections[route.index()];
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

    fn connect(&mut self, now: Duration, route: Route) -> Action {
        let rounds = if route == Route::ANY_BROKER { self.choose_any_broker() } else { 0 };
        // What one route has found out about a name's addresses holds for the others.
        let address = self.connections[route.index()].address();
        let alike = self.connections.iter().filter(|other| other.address() == address);
        let first_address =
            alike.map(|other| other.attempts.first_address()).fold(rounds, u32::max);

        let (round, timeout) = (self.round(route), self.settings.tuning.connect_timeout);
        let connection = &mut self.connections[route.index()];
        let timeout = connection.attempts.start(&self.experience, first_address, timeout, round);
        connection.start_connecting(now, timeout);
        Action { link: connection.link(route), kind: ActionKind::Connect }
    }
}
