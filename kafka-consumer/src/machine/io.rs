//! The host's side: what to connect, send and close, and what came back.

use core::time::Duration;

use kafka_cluster::{Received, Route};
use kafka_wire::connection::{self, Reply};

use super::{Consumer, routing::Purpose};
use crate::{Disconnect, Error, FrameId, Link, Storage, Transmit};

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
        let mut wanted_metadata = self.tracker.wants_metadata();
        let action = loop {
            if let Some(frame) = self.fetcher.frames.poll_released() {
                self.fetcher.stir();
                return Ok(Some(frame.release()));
            }
            if let Some(action) = self.send_next_request(now, buffer)? {
                break action;
            }
            // A request that could not be sent may have ended a connection, a commit or the member.
            self.follow_group(now);
            if let Some(action) = self.cluster.poll_action(now, buffer)? {
                break action;
            }
            // Or it waits for metadata, which has had its turn already.
            let wants_metadata =
                !core::mem::replace(&mut wanted_metadata, true) && self.tracker.wants_metadata();
            if !wants_metadata && !self.fetcher.frames.has_released() {
                return Ok(None);
            }
        };
        let transmit = self.cluster.transmit(action);
        #[cfg(feature = "tracing")]
        if let Transmit::Connect { host, port, .. } = transmit {
            trace!(DEBUG, "connecting to {}:{port}", host.escape_debug());
        }
        Ok(Some(transmit))
    }

    /// The connection is made. `entropy` is 16 fresh random bytes, and only a SCRAM login reads it.
    pub fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        self.cluster.handle_connected(now, link, entropy);
    }

    /// The connection could not be made, or has ended, and the host has closed its side.
    pub fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect) {
        self.cluster.handle_closed(now, link, cause);
        self.follow_group(now);
    }

    /// The length of the frame that `received` starts with, its four-byte prefix included.
    ///
    /// Call it whenever bytes have come, even if the length is known: a reply that is still arriving
    /// does not time out, and fetches are sized by how fast replies come.
    ///
    /// It is `None` while too few bytes have come. It is also `None` when they are not a frame, and
    /// then a [`Transmit::Close`] follows.
    pub fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        self.cluster.frame_len(now, link, received)
    }

    /// Takes one frame. Of a frame that is larger than its buffer, the host passes as much as fits
    /// and discards the rest.
    ///
    /// An id means that the frame holds records: keep these bytes, unchanged, until
    /// [`Transmit::Release`] names it. Otherwise the buffer is free at once.
    #[must_use = "a frame that gets an id must be kept"]
    pub fn handle_frame(&mut self, now: Duration, link: Link, frame: &[u8]) -> Option<FrameId> {
        let mut kept = None;
        match self.cluster.handle_frame(now, link, frame) {
            Some(Received::Reply { route, reply, transfer_time, .. }) => {
                match self.handle_reply(now, route, &reply, frame, transfer_time) {
                    Ok(id) => kept = id,
                    Err(error) => {
                        if let connection::Error::Truncated { needed, .. } = error {
                            self.fail(now, Error::ReplyTooLarge { needed });
                        }
                        self.cluster.reject(now, route, error);
                    }
                }
            }
            Some(Received::Metadata(metadata)) => self.handle_metadata(now, &metadata),
            Some(Received::Coordinator { found, .. }) => self.handle_coordinator(now, found),
            Some(Received::Full(error)) => self.fail(now, error.into()),
            Some(Received::TooLarge { needed, .. }) => {
                self.fail(now, Error::ReplyTooLarge { needed })
            }
            _ => {}
        }
        self.follow_group(now);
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
            self.cluster.address(route).unwrap_or_default().1,
            reply.api_key(),
            frame.len()
        );
        match reply.tag() {
            Purpose::Fetch => return self.handle_fetch(now, route, reply, frame, transfer_time),
            Purpose::EndFetchSession => self.fetcher.session(route).forget(),
            Purpose::Member(ticket) => {
                self.member_request = None;
                self.member.handle_response(now, ticket, reply);
                self.time_member_refusal(now);
            }
            Purpose::Offsets { ticket, generation } => {
                self.handle_offsets(now, ticket, generation, reply)?;
            }
        }
        Ok(None)
    }
}
