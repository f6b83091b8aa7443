//! The host's side: what to connect, send and close, and what came back.

use core::time::Duration;

use kafka_cluster::{Received, Route};
use kafka_offsets::tracker::Destination;
use kafka_wire::connection::{self, Reply};

use super::consumer::Consumer;
use crate::{
    Disconnect, Error, FrameId, Link, Storage, Transmit,
    machine::{
        context::{Purpose, Sent},
        lifecycle::Stage,
    },
};

impl<S: Storage> Consumer<S> {
    /// The next thing to do. Call it after any other call until it gives `None`. Requests are
    /// written to the start of `buffer`.
    ///
    /// The only error is [`Error::BufferTooSmall`]. A host that has no larger buffer should
    /// [`close`](Self::close), which drops the request.
    pub fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Transmit<'_>>, Error> {
        self.handle_timeout(now);
        let mut wanted_metadata = self.cx.tracker.wants_metadata();
        let action = loop {
            if let Some(frame) = self.fetcher.table.poll_released() {
                return Ok(Some(frame.release()));
            }
            if let Some(action) = self.send_next_request(now, buffer)? {
                break action;
            }
            // A request that could not be sent may have ended a connection, a commit or the member.
            self.reconcile(now);
            if let Some(action) = self.cx.cluster.poll_action(now, buffer)? {
                break action;
            }
            // Or it waits for metadata, which has had its turn already.
            let wants_metadata =
                !core::mem::replace(&mut wanted_metadata, true) && self.cx.tracker.wants_metadata();
            if !wants_metadata && !self.fetcher.table.frames().has_released() {
                return Ok(None);
            }
        };
        let transmit = self.cx.cluster.transmit(action);
        #[cfg(feature = "tracing")]
        if let Transmit::Connect { host, port, .. } = transmit {
            trace!(DEBUG, "connecting to {}:{port}", host.escape_debug());
        }
        Ok(Some(transmit))
    }

    /// The connection is made. `entropy` is 16 fresh random bytes, and only a SCRAM login reads it.
    pub fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        self.cx.cluster.handle_connected(now, link, entropy);
    }

    /// The connection could not be made, or has ended, and the host has closed its side.
    pub fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect) {
        self.cx.cluster.handle_closed(now, link, cause);
        self.reconcile(now);
    }

    /// Takes the answer to a [`Transmit::FetchToken`].
    #[cfg(feature = "sasl-oauthbearer")]
    pub fn handle_token(&mut self, now: Duration, answer: kafka_cluster::TokenAnswer<'_>) {
        self.cx.cluster.handle_token(now, answer);
        self.reconcile(now);
    }

    /// The length of the frame that `received` starts with, its four-byte prefix included.
    ///
    /// Call it whenever bytes have come, even if the length is known: a reply that is still arriving
    /// does not time out, and fetches are sized by how fast replies come.
    ///
    /// It is `None` while too few bytes have come. It is also `None` when they are not a frame, and
    /// then a [`Transmit::Close`] follows.
    pub fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        self.cx.cluster.frame_len(now, link, received)
    }

    /// Takes one frame. Of a frame that is larger than its buffer, the host passes as much as fits
    /// and discards the rest.
    ///
    /// An id means that the frame holds records: keep these bytes, unchanged, until
    /// [`Transmit::Release`] names it. Otherwise the buffer is free at once.
    #[must_use = "a frame that gets an id must be kept"]
    pub fn handle_frame(&mut self, now: Duration, link: Link, frame: &[u8]) -> Option<FrameId> {
        let mut kept = None;
        match self.cx.cluster.handle_frame(now, link, frame) {
            Some(Received::Reply { route, reply, transfer_time, .. }) => {
                match self.handle_reply(now, route, &reply, frame, transfer_time) {
                    Ok(id) => kept = id,
                    Err(error) => {
                        if let connection::Error::Truncated { needed, .. } = error {
                            self.cx.fail(now, Error::ReplyTooLarge { needed });
                        }
                        self.cx.cluster.reject(now, route, error);
                    }
                }
            }
            Some(Received::Metadata(metadata)) => {
                self.metadata.handle_reply(now, &mut self.cx, &mut self.fetcher, &metadata);
                #[cfg(feature = "share")]
                self.share.follow_leaders(&mut self.cx);
            }
            Some(Received::Coordinator { found, .. }) => {
                self.coordinator.handle_lookup(now, &mut self.cx, found)
            }
            Some(Received::Full(error)) => self.cx.fail(now, error.into()),
            Some(Received::TooLarge { needed, .. }) => {
                self.cx.fail(now, Error::ReplyTooLarge { needed })
            }
            _ => {}
        }
        self.reconcile(now);
        kept
    }

    fn handle_reply(
        &mut self,
        now: Duration,
        route: Route,
        reply: &Reply<'_, Purpose>,
        frame: &[u8],
        transfer_time: Duration,
    ) -> Result<Option<FrameId>, connection::Error> {
        trace!(
            TRACE,
            "port {} answers {} with {} bytes",
            self.cx.cluster.address(route).unwrap_or_default().1,
            reply.api_key(),
            frame.len()
        );
        let cx = &mut self.cx;
        match reply.tag() {
            Purpose::Fetch => {
                return self.fetcher.handle_reply(now, cx, route, reply, frame, transfer_time);
            }
            Purpose::EndFetchSession => self.fetcher.handle_session_ended(route),
            Purpose::LogEnds => self.log_ends.handle_reply(now, cx, route, reply)?,
            #[cfg(feature = "share")]
            Purpose::Share(request) => {
                return self.share.handle_reply(
                    now,
                    cx,
                    &mut self.fetcher,
                    (route, request),
                    reply,
                    frame,
                );
            }
            Purpose::Member(ticket) => self.coordinator.handle_member_reply(now, cx, ticket, reply),
            Purpose::Offsets { ticket, generation } => {
                self.coordinator.handle_tracker_reply(now, cx, ticket, generation, reply)?;
            }
        }
        Ok(None)
    }

    /// Heartbeats and commits go first, and fetches last.
    fn send_next_request(&mut self, now: Duration, buffer: &mut [u8]) -> Sent {
        let cx = &mut self.cx;
        match cx.lifecycle.stage() {
            Stage::Running | Stage::Closing { .. } => {}
            Stage::EndingFetchSessions { .. } => {
                if_share!(cx, self.share.end_next_session(now, cx, buffer));
                return self.fetcher.end_next_session(now, cx, buffer);
            }
            Stage::Vacant | Stage::Stopped | Stage::Finished => return Ok(None),
        }
        if let sent @ Some(_) = self.coordinator.send(now, cx, buffer)? {
            return Ok(sent);
        }
        // The lookup of the coordinator shares its connection with metadata, and is more urgent.
        if let sent @ Some(_) = cx.cluster.poll_action(now, buffer)? {
            return Ok(sent);
        }
        if let sent @ Some(_) = self.metadata.send(now, cx, buffer)? {
            return Ok(sent);
        }
        if_share!(cx, self.share.send(now, cx, &mut self.fetcher.table, buffer));
        let (count, first) = (cx.cluster.route_count(), self.fetcher.next_route());
        for index in (0..count).map(|step| (first + step) % count) {
            if let Some((route, node)) = self.cx.cluster.broker_at(index)
                && self.cx.cluster.is_available(now, route)
                && let sent @ Some(_) = self.send_to_broker(now, route, node, buffer)?
            {
                return Ok(sent);
            }
        }
        Ok(None)
    }

    fn send_to_broker(
        &mut self,
        now: Duration,
        route: Route,
        node: i32,
        buffer: &mut [u8],
    ) -> Sent {
        let Self { cx, coordinator, fetcher, log_ends, .. } = self;
        if coordinator.commits_beside_join(cx, node) {
            return coordinator.send_tracker_request(
                now,
                cx,
                route,
                Destination::Coordinator,
                buffer,
            );
        }
        if let sent @ Some(_) =
            coordinator.send_tracker_request(now, cx, route, Destination::Broker(node), buffer)?
        {
            return Ok(sent);
        }
        match log_ends.send(now, cx, &fetcher.table, route, buffer)? {
            None => fetcher.send(now, cx, route, buffer),
            sent => Ok(sent),
        }
    }
}
