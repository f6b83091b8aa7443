//! The fetch sessions with all brokers, and their end when the consumer closes.

use core::time::Duration;

use kafka_cluster::Route;
use kafka_wire::messages::FetchRequest;

use super::{
    frames::Frames,
    session::{FIRST_WITH_SESSIONS, FetchSession},
};
use crate::{
    Storage,
    machine::context::{Context, Purpose, Sent},
    storage::List,
};

/// The epoch that ends a session and starts no other.
const FINAL_EPOCH: i32 = -1;

pub(super) struct Sessions<S: Storage> {
    /// By [`Route::index`], as far as routes have been fetched from.
    by_route: S::Links<FetchSession>,
}

impl<S: Storage> Sessions<S> {
    pub const NONE: Self = Self { by_route: List::EMPTY };

    pub fn of(&mut self, route: Route) -> &mut FetchSession {
        // The cluster's table of routes has the same capacity.
        while self.by_route.len() <= route.index()
            && self.by_route.append(FetchSession::NONE).is_ok()
        {}
        &mut self.by_route[route.index()]
    }

    /// Closes the connections that have a request in flight, but for a fetch that starts a session:
    /// the broker makes that session even if the connection is gone, and only the reply names it.
    pub fn abandon_requests(&self, cx: &mut Context<S>, frames: &Frames<S>) {
        for index in 0..cx.cluster.route_count() {
            let Some((route, _)) = cx.cluster.broker_at(index) else { continue };
            let is_busy = cx.cluster.client(route).is_some_and(|client| client.in_flight() > 0);
            if is_busy && !self.is_starting(route, frames) {
                cx.cluster.close(route);
            }
        }
    }

    pub fn has_any_to_end(&self, cx: &Context<S>, frames: &Frames<S>) -> bool {
        let mut routes = cx.cluster.brokers();
        routes.any(|(route, _)| self.is_starting(route, frames) || self.to_end(cx, route).is_some())
    }

    pub fn end_next(&self, now: Duration, cx: &mut Context<S>, buffer: &mut [u8]) -> Sent {
        for index in 0..cx.cluster.route_count() {
            let Some((route, _)) = cx.cluster.broker_at(index) else { continue };
            let Some(session) = self.to_end(cx, route) else { continue };
            let request =
                FetchRequest::new().with_session_id(session.id()).with_session_epoch(FINAL_EPOCH);
            let (timeout, purpose) = (cx.settings.request_timeout, Purpose::EndFetchSession);
            let sent = cx.cluster.send(now, route, |client, config| {
                client
                    .send(now, config, &request, session.version(), timeout, purpose, buffer)
                    .map(Some)
            })?;
            if sent.is_some() {
                return Ok(sent);
            }
        }
        Ok(None)
    }

    /// A broker whose connection has failed is not waited for.
    fn to_end(&self, cx: &Context<S>, route: Route) -> Option<&FetchSession> {
        let session = self.by_route.get(route.index())?;
        (session.id() != 0 && cx.cluster.last_failure(route).is_none()).then_some(session)
    }

    fn is_starting(&self, route: Route, frames: &Frames<S>) -> bool {
        let session = self.by_route.get(route.index());
        session.is_some_and(|it| it.is_full() && it.version() >= FIRST_WITH_SESSIONS)
            && frames.is_reserved_for(route)
    }
}
