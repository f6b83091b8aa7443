//! The host's side: what to connect, send and close, and what came back.

use core::time::Duration;

use kafka_offsets::tracker::Destination;
use kafka_wire::connection::{self, Reply, frame};

use super::{
    Consumer, FrameId, Link,
    link::{CONTROL, COORDINATOR, Purpose, State},
};
use crate::{Disconnect, Error, Storage};

/// Something for the host to do.
///
/// A host must do all of these, so a new kind would come only with a setting that asks for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Transmit<'a> {
    /// Open a connection, then call [`Consumer::handle_connected`] or [`Consumer::handle_closed`].
    #[non_exhaustive]
    Connect {
        /// Names the connection from now on.
        link: Link,
        /// A host name or an IP address, as the bootstrap list or a broker gave it.
        host: &'a str,
        /// The TCP port.
        port: u16,
    },
    /// Write the start of the buffer, all of it, after anything that is still unwritten.
    #[non_exhaustive]
    Send {
        /// Where to.
        link: Link,
        /// How many bytes.
        len: usize,
    },
    /// Close the connection, or stop making it.
    #[non_exhaustive]
    Close {
        /// Which.
        link: Link,
    },
    /// The frame that was kept under this id is no longer needed.
    #[non_exhaustive]
    Release {
        /// Which.
        frame: FrameId,
    },
}

/// The length of a frame that was written, if one was.
pub(super) type Sent = Result<Option<usize>, connection::Error>;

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
        loop {
            if let Some(index) = self.links.rows.iter().position(|row| row.state == State::Closing)
            {
                let row = &mut self.links.rows[index];
                row.state = State::Down;
                return Ok(Some(Transmit::Close { link: row.link(index) }));
            }
            if let Some(frame) = self.fetcher.frames.poll_released() {
                self.fetcher.stir();
                return Ok(Some(Transmit::Release { frame }));
            }
            if !self.membership.life.is_live() {
                return Ok(None);
            }
            let (count, first) = (self.links.rows.len(), self.links.turn);
            for index in (0..count).map(|step| (first + step) % count) {
                if self.should_connect(now, index) {
                    return Ok(Some(self.connect(now, index)));
                }
                if let Some(len) = self.send_on(now, index, buffer)? {
                    self.counters.bytes_sent += len as u64;
                    return Ok(Some(Transmit::Send {
                        link: self.links.rows[index].link(index),
                        len,
                    }));
                }
            }
            // A request that could not be sent may have ended a link, a commit or the member.
            self.follow_group(now);
            // Or it waits for metadata, whose link has had its turn already.
            if !core::mem::replace(&mut wanted_metadata, true) && self.tracker.wants_metadata() {
                continue;
            }
            let closing = self.links.rows.iter().any(|row| row.state == State::Closing);
            if !closing && !self.fetcher.frames.has_released() {
                return Ok(None);
            }
        }
    }

    /// The connection is made. `entropy` is 16 fresh random bytes, and only a SCRAM login reads it.
    pub fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        let Some(row) = self.links.live(link).map(|index| &mut self.links.rows[index]) else {
            return;
        };
        if row.state != State::Open {
            row.state = State::Open;
            row.client.open(now, entropy);
        }
    }

    /// The connection could not be made, or has ended, and the host has closed its side.
    pub fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect) {
        let Some(index) = self.links.live(link) else { return };
        let row = &mut self.links.rows[index];
        let idle = row.client.is_ready(now) && row.backoff.attempts == 0;
        row.state = State::Down;
        match cause {
            // Brokers close connections that have been idle for long.
            Disconnect::Closed if idle => {
                self.drop_link(now, index);
                self.rest_link(now, index);
            }
            Disconnect::Closed => {
                let error = row.client.handle_eof();
                self.fail_link(now, index, Disconnect::Protocol(error));
            }
            _ => self.fail_link(now, index, cause),
        }
        self.follow_group(now);
    }

    /// The length of the frame that `received` starts with, its four-byte prefix included.
    ///
    /// It is `None` while too few bytes have come. It is also `None` when they are not a frame, and
    /// then a [`Transmit::Close`] follows.
    pub fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        let index = self.links.live(link)?;
        frame::len(received, frame::DEFAULT_MAX_LEN).unwrap_or_else(|error| {
            self.fail_link(now, index, Disconnect::Protocol(error));
            None
        })
    }

    /// Takes one frame. Of a frame that is larger than its buffer, the host passes as much as fits
    /// and discards the rest.
    ///
    /// An id means that the frame holds records: keep these bytes, unchanged, until
    /// [`Transmit::Release`] names it. Otherwise the buffer is free at once.
    #[must_use = "a frame that gets an id must be kept"]
    pub fn handle_frame(&mut self, now: Duration, link: Link, frame: &[u8]) -> Option<FrameId> {
        let index = self.links.live(link)?;
        self.counters.bytes_received += frame.len() as u64;
        let client = &mut self.links.rows[index].client;
        let kept = match self.settings.with_login(|config| client.handle_frame(now, config, frame))
        {
            Ok(Some(reply)) => self.handle_reply(now, index, &reply, frame),
            Ok(None) => Ok(None),
            Err(error) => Err(error),
        };
        let kept = kept.unwrap_or_else(|error| {
            if let connection::Error::Truncated { needed, .. } = error {
                self.fail(now, Error::ReplyTooLarge { needed });
            }
            self.fail_link(now, index, Disconnect::Protocol(error));
            None
        });
        self.follow_group(now);
        kept
    }

    fn handle_reply(
        &mut self,
        now: Duration,
        index: usize,
        reply: &Reply<'_, ()>,
        frame: &[u8],
    ) -> Result<Option<FrameId>, connection::Error> {
        let mut kept = None;
        trace!(
            TRACE,
            "port {} answers {} with {} bytes",
            self.links.rows[index].port,
            reply.api_key(),
            frame.len()
        );
        self.links.rows[index].muted_ms = 0;
        match self.links.rows[index].pending.take() {
            Some(Purpose::Fetch) => kept = self.handle_fetch(now, index, reply, frame)?,
            Some(Purpose::Metadata { by_id }) => {
                let response = reply.decode().inspect_err(|_| self.metadata.outdate())?;
                self.handle_metadata(now, &response, reply.version(), by_id);
            }
            #[cfg(feature = "patterns")]
            Some(Purpose::AllTopics) => self.handle_all_topics(now, &reply.decode()?),
            Some(Purpose::FindCoordinator) => self.handle_coordinator(now, &reply.decode()?),
            Some(Purpose::Member(ticket)) => {
                self.member.handle_response(now, ticket, reply);
                self.time_member_refusal(now);
            }
            Some(Purpose::Offsets { ticket, generation }) => {
                self.handle_offsets(now, ticket, generation, reply)?;
            }
            None => {}
        }
        self.note_answer(index);
        if index == CONTROL {
            self.metadata.count_answer();
        } else if index == COORDINATOR && self.member.coordinator().is_some() {
            self.coordinator_lookup.attempts = 0;
        }
        Ok(kept)
    }

    fn should_connect(&mut self, now: Duration, index: usize) -> bool {
        let row = &self.links.rows[index];
        if row.state != State::Down || !row.backoff.is_over() {
            return false;
        }
        match (index, row.node) {
            (CONTROL, _) => self.is_metadata_due(now) || self.is_coordinator_lookup_due(),
            (COORDINATOR, _) => self.is_coordinator_request_due(now),
            (_, Some(node)) => {
                self.tracker.due_request(Destination::Broker(node)).is_some()
                    || self.commits_beside_join(node)
                    || self.wants_to_fetch(index)
            }
            (_, None) => false,
        }
    }

    fn connect(&mut self, now: Duration, index: usize) -> Transmit<'_> {
        if index == CONTROL {
            self.aim_control_link();
        }
        let row = &mut self.links.rows[index];
        row.start_connecting(now.saturating_add(self.settings.tuning.connect_timeout));
        trace!(DEBUG, "connecting to {}:{}", row.host.escape_debug(), row.port);
        Transmit::Connect { link: row.link(index), host: &row.host, port: row.port }
    }

    fn send_on(
        &mut self,
        now: Duration,
        index: usize,
        buffer: &mut [u8],
    ) -> Result<Option<usize>, Error> {
        if self.links.rows[index].state != State::Open {
            return Ok(None);
        }
        self.next_request(now, index, buffer).or_else(|error| match error {
            connection::Error::BufferTooSmall { needed, .. } => {
                Err(Error::BufferTooSmall { needed })
            }
            _ => {
                self.fail_link(now, index, Disconnect::Protocol(error));
                Ok(None)
            }
        })
    }

    fn next_request(&mut self, now: Duration, index: usize, buffer: &mut [u8]) -> Sent {
        let row = &mut self.links.rows[index];
        let handshake =
            self.settings.with_login(|config| row.client.poll_transmit(now, config, buffer))?;
        if handshake.is_some() || !row.client.is_ready(now) {
            return Ok(handshake);
        }
        match (index, row.node) {
            (CONTROL, _) => {
                if self.is_coordinator_lookup_due() {
                    self.send_coordinator_lookup(now, buffer)
                } else {
                    self.send_metadata(now, buffer)
                }
            }
            (COORDINATOR, _) => self.send_to_coordinator(now, buffer),
            (_, Some(node)) if self.commits_beside_join(node) => {
                self.send_offsets(now, index, Destination::Coordinator, buffer)
            }
            (_, Some(node)) => {
                match self.send_offsets(now, index, Destination::Broker(node), buffer)? {
                    None => self.send_fetch(now, index, buffer),
                    sent => Ok(sent),
                }
            }
            (_, None) => Ok(None),
        }
    }
}
