//! The owner's requests. Asking whether a route is ready is what makes it connect.

use core::time::Duration;

use kafka_wire::connection::{self, Client};

use crate::{
    Error, Storage,
    cluster::{
        Action, Cluster, Route,
        action::ActionKind,
        connection::{Role, State},
    },
};

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// Whether the route takes a request now. If not, the cluster does what it takes: it looks the
    /// coordinator up, connects and logs in. So ask only with a request in hand, and call
    /// [`poll_action`](Self::poll_action) afterwards.
    pub fn poll_ready(&mut self, now: Duration, route: Route) -> bool {
        let Some(connection) = self.connections.get_mut(route) else { return false };
        match (connection.role(), connection.node()) {
            (Role::Unused, _) => {}
            (Role::Coordinator, None) => _ = self.find_coordinator(route),
            _ => connection.want(),
        }
        self.connections[route].is_ready(now)
    }

    /// Whether [`poll_ready`](Self::poll_ready) would give true, or start to connect. While this is
    /// false, an owner can spare itself the search for a request.
    pub fn is_available(&self, now: Duration, route: Route) -> bool {
        self.connections.get(route).is_some_and(|it| it.is_ready(now) || it.can_connect())
    }

    /// Whether a route has a connection, or is making one.
    pub fn is_connected(&self, route: Route) -> bool {
        self.connections.get(route).is_some_and(|connection| connection.has_socket())
    }

    /// A route's connection, once it has been established: for its versions, and for how many
    /// requests are in flight.
    pub fn client(&self, route: Route) -> Option<&Client<T, N>> {
        let connection = self.connections.get(route)?;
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
        let sent = write(&mut self.connections[route].client, &self.settings.connection());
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

    /// As [`poll_ready`](Self::poll_ready), for a request of the cluster's own.
    pub(super) fn poll_idle(&mut self, now: Duration, route: Route) -> bool {
        self.poll_ready(now, route) && self.connections[route].is_idle(now)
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
                let link = self.connections[route].link(route);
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
}
