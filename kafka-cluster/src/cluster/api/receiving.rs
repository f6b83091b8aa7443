//! What the host passes on: connections that open and close, frames, and time. Input for a link
//! that has closed is ignored.

use core::time::Duration;

use kafka_wire::connection::{self, frame};

use crate::{
    Disconnect, Link, Storage,
    cluster::{Cluster, Received, Route, connection::OwnRequest},
    reason,
};

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// The connection is made. `entropy` is 16 fresh random bytes, and only a SCRAM login reads it.
    pub fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        let Some(route) = self.connections.route_of(link) else { return };
        let connection = &mut self.connections[route];
        if let Some(time_taken) = connection.open(now, entropy) {
            connection.attempts.connect(&mut self.last_success, time_taken);
        }
    }

    /// The connection could not be made, or has ended, and the host has closed its side.
    pub fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect) {
        let Some(route) = self.connections.route_of(link) else { return };
        let connection = &mut self.connections[route];
        match cause {
            // Brokers close connections that have been idle for long.
            Disconnect::Closed
                if connection.is_idle(now) && connection.health.backoff().attempts() == 0 =>
            {
                self.close(route);
                self.back_off(now, route);
            }
            Disconnect::Closed => {
                let error = connection.client.handle_eof();
                self.reject(now, route, error);
            }
            _ => self.fail(now, route, cause),
        }
        self.connections[route].finish_closing();
    }

    /// The length of the frame that `received` starts with, its four-byte prefix included.
    ///
    /// Call it whenever bytes have come, even if the length is known: a reply that is still arriving
    /// does not time out.
    ///
    /// It is `None` while too few bytes have come. It is also `None` when they are not a frame, and
    /// then a [`Transmit::Close`](crate::Transmit) follows.
    pub fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        let route = self.connections.route_of(link)?;
        let connection = &mut self.connections[route];
        connection.see_partial_frame(now, received.len());
        // The connection knows how long a frame may be at this point of the handshake.
        let checked = connection.client.needed(&self.settings.connection(), received);
        checked.and_then(|_| frame::len(received, usize::MAX)).unwrap_or_else(|error| {
            self.reject(now, route, error);
            None
        })
    }

    /// Takes one frame. Of a frame that is larger than its buffer, the host passes as much as fits
    /// and discards the rest.
    pub fn handle_frame<'f>(
        &mut self,
        now: Duration,
        link: Link,
        frame: &'f [u8],
    ) -> Option<Received<'f, T>> {
        let route = self.connections.route_of(link)?;
        self.statistics.bytes_received += frame.len() as u64;
        self.read_frame(now, route, frame).unwrap_or_else(|cause| {
            self.fail(now, route, cause);
            match cause {
                Disconnect::Protocol(connection::Error::Truncated { needed, .. }) => {
                    Some(Received::TooLarge { needed })
                }
                _ => None,
            }
        })
    }

    /// Lets time pass. Calling it early or often does no harm.
    pub fn handle_timeout(&mut self, now: Duration) {
        for route in self.connections.routes() {
            if let Err(cause) = self.connections[route].handle_timeout(now) {
                self.fail(now, route, cause);
            }
        }
        #[cfg(feature = "sasl-oauthbearer")]
        self.handle_token_timeout(now);
        self.coordinators.handle_timeout(now);
        if self.refresh.handle_timeout(now) {
            let can_move =
                self.brokers().nth(1).is_some() && self.connections[Route::ANY_BROKER].is_idle(now);
            if self.bootstrap.start_periodic_refresh(now, can_move) {
                self.leave_broker();
            }
        }
    }

    fn handle_refused_login(&mut self, _now: Duration, cause: Disconnect, words: &str) {
        // Hiding only the secret would show where it stood, and so might give it away.
        let words = if reason::quotes(words, self.settings.secret()) { "" } else { words };
        self.refusal.iter_mut().for_each(|refusal| refusal.set(cause, &words));
        #[cfg(feature = "sasl-oauthbearer")]
        if let Some(renewal) = self.settings.renewal() {
            self.tokens.handle_refusal(_now, &renewal.refresh);
        }
    }

    fn read_frame<'f>(
        &mut self,
        now: Duration,
        route: Route,
        frame: &'f [u8],
    ) -> Result<Option<Received<'f, T>>, Disconnect> {
        let connection = &mut self.connections[route];
        let transfer_time = connection.end_frame(now);
        let refusal = self.refusal.first().and_then(|_| connection.client.login_refusal(frame));
        let reply =
            self.settings.with_login(|config| connection.client.handle_frame(now, config, frame));
        if let (Some(words), Err(error)) = (refusal, &reply) {
            self.handle_refused_login(now, Disconnect::Protocol(*error), words);
        }
        let Some(reply) = reply.map_err(Disconnect::Protocol)? else {
            self.identify_old_broker(now, route);
            return Ok(None);
        };
        self.statistics.throttled = self.statistics.throttled.saturating_add(reply.throttle_time());
        let received = match self.connections[route].take_own_request() {
            None => {
                self.coordinators.count_answer(route);
                self.record_answer(route);
                return Ok(Some(Received::Reply { route, reply, transfer_time }));
            }
            // This is no sign of health yet: the broker may close on every request after it.
            Some(OwnRequest::ClusterId) => {
                self.handle_cluster_id(now, route, &reply).map_err(Disconnect::Protocol)?;
                return Ok(None);
            }
            Some(OwnRequest::Metadata(asked)) => {
                let metadata = self.handle_metadata(now, asked, &reply);
                Some(Received::Metadata(metadata.inspect_err(|_| self.refresh_metadata())?))
            }
            Some(OwnRequest::FindCoordinator(wanted)) => {
                let response = reply.decode().map_err(Disconnect::Protocol)?;
                wanted.map(|route| {
                    self.handle_lookup(route, &response).unwrap_or_else(Received::Full)
                })
            }
        };
        self.record_answer(route);
        if self.bootstrap.count_answer() {
            self.leave_broker();
        }
        Ok(received)
    }
}
