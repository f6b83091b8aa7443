//! Fetching from all brokers: a request goes out and its reply comes in, or its connection ends.

use core::time::Duration;

use kafka_cluster::{Disconnect, FrameId, Route};
use kafka_wire::{
    connection::{self, Reply},
    messages::MetadataResponse,
};

use super::{
    reply::ReplyHandler, request::RequestBuilder, session::FetchSession, sessions::Sessions,
    table::FetchTable,
};
use crate::{
    Storage,
    machine::context::{Context, Purpose, Sent},
};

pub(in crate::machine) struct Fetcher<S: Storage> {
    pub table: FetchTable<S>,
    sessions: Sessions<S>,
    /// The index of the route whose turn it is, so that no broker starves the others of frames.
    next_route: usize,
    #[cfg(feature = "alloc")]
    aborted: kafka_wire::records::AbortedIndex,
    replies: u64,
    replied_at: Option<Duration>,
}

impl<S: Storage> Fetcher<S> {
    pub const EMPTY: Self = Self {
        table: FetchTable::EMPTY,
        sessions: Sessions::NONE,
        next_route: 0,
        #[cfg(feature = "alloc")]
        aborted: kafka_wire::records::AbortedIndex::new(),
        replies: 0,
        replied_at: None,
    };

    pub fn next_route(&self) -> usize {
        self.next_route
    }

    /// How many fetches were answered.
    pub fn replies(&self) -> u64 {
        self.replies
    }

    /// When the last of them was.
    pub fn replied_at(&self) -> Option<Duration> {
        self.replied_at
    }

    pub fn count_reply(&mut self, now: Duration) {
        self.replies += 1;
        self.replied_at = Some(now);
    }

    pub fn send(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        route: Route,
        buffer: &mut [u8],
    ) -> Sent {
        let (table, session) = (&mut self.table, self.sessions.of(route));
        let sent = RequestBuilder { now, route, cx, table, session }.send(buffer)?;
        if sent.is_some() {
            self.next_route = route.index() + 1;
        }
        Ok(sent)
    }

    /// Gives the frame an id if it holds records, so that the host must keep it.
    pub fn handle_reply(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        route: Route,
        reply: &Reply<'_, Purpose>,
        frame: &[u8],
        transfer_time: Duration,
    ) -> Result<Option<FrameId>, connection::Error> {
        self.count_reply(now);
        self.table.mark_changed();
        let Some(frame_id) = self.table.frames_mut().end_reservation(route, frame.len()) else {
            return Ok(None);
        };
        let session = self.sessions.of(route);
        let handler = ReplyHandler {
            now,
            route,
            reply,
            frame,
            frame_id,
            is_one_batch: session.end_request(reply.frame_len(), transfer_time),
            cx,
            table: &mut self.table,
            session,
            #[cfg(feature = "alloc")]
            aborted: &mut self.aborted,
        };
        // The reply gives the address of each new leader that it names (KIP-951).
        for broker in handler.handle()?.iter().flat_map(|response| response.node_endpoints()) {
            self.add_broker(now, cx, broker.node_id(), (broker.host(), broker.port()));
        }
        Ok(self.table.frames().is_pinned(frame_id).then_some(frame_id))
    }

    /// A connection has ended, and a fetch in flight with it. The next fetch replaces the session.
    pub fn handle_closed(&mut self, cx: &Context<S>, route: Route, has_failed: bool) {
        let was_fetching = self.table.frames_mut().end_reservation(route, 0).is_some();
        let cause = cx.cluster.last_failure(route).filter(|_| has_failed);
        let session = self.sessions.of(route);
        session.restart();
        if was_fetching
            && matches!(cause, Some(Disconnect::Protocol(connection::Error::TimedOut { .. })))
        {
            session.see_timeout();
        }
        match cx.cluster.broker_at(route.index()) {
            Some((_, node)) if has_failed => {
                self.table.forget_replicas(&|replica, _| replica == node);
            }
            Some(_) => {}
            None => *session = FetchSession::NONE,
        }
        self.table.mark_changed();
    }

    /// Makes sure that there is a route to each broker that we read from.
    pub fn find_routes(
        &mut self,
        now: Duration,
        cx: &mut Context<S>,
        reply: &MetadataResponse<'_>,
    ) {
        // A fetch's reply is no occasion for this: a follower that has fallen behind for good never
        // names the partitions whose time with it is up.
        self.table.forget_replicas(&|_, until| now >= until);
        if self.lacks_a_route(cx) {
            for broker in reply.brokers() {
                self.add_broker(now, cx, broker.node_id(), (broker.host(), broker.port()));
            }
            // Not sooner, or a small table would never make room for the follower, and its leader
            // would name it for ever.
            self.table.forget_replicas(&|node, _| cx.cluster.find_node(node).is_none());
        }
        if self.lacks_a_route(cx) {
            cx.cluster.refresh_metadata();
        }
    }

    fn lacks_a_route(&self, cx: &Context<S>) -> bool {
        let views = cx.tracker.partitions().iter();
        let mut sources = views.filter_map(|view| self.table.source_of(&view));
        sources.any(|node| cx.cluster.find_node(node).is_none())
    }

    /// Gives a broker a route, if need be that of one from which nothing is read.
    fn add_broker(&self, now: Duration, cx: &mut Context<S>, node: i32, address: (&str, i32)) {
        let is_read_from = |node| {
            let mut views = cx.tracker.partitions().iter();
            views.any(|it| it.leader() == Some(node) || self.table.source_of(&it) == Some(node))
        };
        if let Err(error) = cx.cluster.add_broker(node, address, &is_read_from) {
            cx.fail(now, error.into());
        }
    }

    /// Drops what is buffered and what is in flight. Only the sessions are left to end.
    pub fn stop(&mut self, cx: &mut Context<S>) {
        self.table.drop_all_batches();
        self.sessions.abandon_requests(cx, self.table.frames());
    }

    pub fn has_sessions_to_end(&self, cx: &Context<S>) -> bool {
        self.sessions.has_any_to_end(cx, self.table.frames())
    }

    pub fn end_next_session(&self, now: Duration, cx: &mut Context<S>, buffer: &mut [u8]) -> Sent {
        self.sessions.end_next(now, cx, buffer)
    }

    pub fn handle_session_ended(&mut self, route: Route) {
        self.sessions.of(route).forget();
    }
}
