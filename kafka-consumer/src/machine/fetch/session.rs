//! What is known of fetching from one broker, and the end of its fetch session (KIP-227).

use core::time::Duration;

use kafka_cluster::{Disconnect, Route};
use kafka_wire::{connection, messages::FetchRequest};

use super::{plan::FIRST_WITH_SESSIONS, size::SizeLimit};
use crate::{
    Consumer, Storage,
    machine::{
        group::Life,
        routing::{Purpose, Sent},
    },
};

/// The epoch that ends a session and starts no other.
const FINAL_EPOCH: i32 = -1;

#[derive(Debug, Clone, Copy)]
pub(in crate::machine) struct FetchSession {
    /// It is 0 while the broker has no session for us.
    pub(super) id: i32,
    /// That of the next request. At 0 it names every partition and starts a session.
    pub(super) epoch: i32,
    /// The version of the last fetch. A session that names topics by id is ended by the same.
    pub(super) version: i16,
    /// How many partitions the broker remembers.
    pub(super) members: usize,
    /// The feed after the last that got records. A full fetch starts there, so that each partition
    /// gets its turn at the front, where a batch is sent whatever its size.
    pub(super) first_feed: usize,
    pub(super) nothing_to_fetch_at: Option<u64>,
    /// The last reply did not fit the host's buffer, so the next may bring one batch and no more.
    pub(super) one_batch: bool,
    pub(super) size_limit: SizeLimit,
}

impl FetchSession {
    pub const NONE: Self = Self {
        id: 0,
        epoch: 0,
        version: 0,
        members: 0,
        first_feed: 0,
        nothing_to_fetch_at: None,
        one_batch: false,
        size_limit: SizeLimit::FIRST,
    };

    pub fn forget(&mut self) {
        (self.id, self.epoch) = (0, 0);
    }
}

impl<S: Storage> Consumer<S> {
    /// A connection has ended, and a fetch in flight with it. The next fetch replaces the session.
    pub(in crate::machine) fn lose_fetch_connection(&mut self, route: Route, has_failed: bool) {
        let was_fetching = self.fetcher.frames.settle(route, 0).is_some();
        let cause = self.cluster.last_failure(route).filter(|_| has_failed);
        let session = self.fetcher.session(route);
        session.epoch = 0;
        if was_fetching
            && matches!(cause, Some(Disconnect::Protocol(connection::Error::TimedOut { .. })))
        {
            session.size_limit.see_timeout();
        }
        match self.cluster.broker_at(route.index()) {
            Some((_, node)) if has_failed => {
                self.fetcher.forget_replicas(&|replica, _| replica == node)
            }
            Some(_) => {}
            None => *session = FetchSession::NONE,
        }
        self.fetcher.stir();
    }

    /// Nothing in flight matters any more, but for a fetch that starts a session: the broker makes
    /// that session even if the connection is gone, and only the reply names it.
    pub(in crate::machine) fn close_all_but_new_sessions(&mut self) {
        for route in [Route::ANY_BROKER].into_iter().chain(self.coordinator) {
            self.cluster.close(route);
        }
        for index in 0..self.cluster.route_count() {
            let Some((route, _)) = self.cluster.broker_at(index) else { continue };
            let is_busy = self.cluster.client(route).is_some_and(|client| client.in_flight() > 0);
            if is_busy && !self.is_starting_session(route) {
                self.cluster.close(route);
            }
        }
    }

    pub(in crate::machine) fn has_sessions_to_end(&self) -> bool {
        let mut routes = self.cluster.brokers();
        routes.any(|(route, _)| {
            self.is_starting_session(route) || self.session_to_end(route).is_some()
        })
    }

    pub(in crate::machine) fn end_next_session(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Sent {
        for index in 0..self.cluster.route_count() {
            let Some((route, _)) = self.cluster.broker_at(index) else { continue };
            let Some(session) = self.session_to_end(route) else { continue };
            let request =
                FetchRequest::new().with_session_id(session.id).with_session_epoch(FINAL_EPOCH);
            let (timeout, purpose) = (self.settings.request_timeout, Purpose::EndFetchSession);
            let sent = self.cluster.send(now, route, |client, config| {
                client
                    .send(now, config, &request, session.version, timeout, purpose, buffer)
                    .map(Some)
            })?;
            if sent.is_some() {
                return Ok(sent);
            }
        }
        Ok(None)
    }

    pub(super) fn is_ending_sessions(&self) -> bool {
        matches!(self.membership.life, Life::EndingFetchSessions { .. })
    }

    /// A broker whose connection has failed is not waited for.
    fn session_to_end(&self, route: Route) -> Option<FetchSession> {
        let session = *self.fetcher.sessions.get(route.index())?;
        (session.id != 0 && self.cluster.last_failure(route).is_none()).then_some(session)
    }

    fn is_starting_session(&self, route: Route) -> bool {
        let session = self.fetcher.sessions.get(route.index());
        session.is_some_and(|it| it.epoch == 0 && it.version >= FIRST_WITH_SESSIONS)
            && self.fetcher.frames.is_reserved_for(route)
    }
}
