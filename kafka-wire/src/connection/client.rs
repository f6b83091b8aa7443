//! The client's side of a connection, with its requests in flight. Replies come in the order of
//! the requests, and each request ends once: with its reply, or as abandoned.

#[cfg(feature = "bytes")]
use alloc::vec::Vec;
use core::ops::RangeInclusive;
use core::time::Duration;

#[cfg(feature = "bytes")]
use bytes::Bytes;
use heapless::Deque;

use super::client_state::ClientState;
use super::frame::{self, Payload};
use super::{BrokerVersions, Config, Error, Reply, throttle};
use crate::{ApiKey, Request, ResponseHeader};

/// The client's side of one connection to a broker. The [module](super) shows how to drive it.
///
/// Each request carries a tag of the caller's type `T`, which comes back with its reply. Up to `N`
/// requests are in flight at once.
///
/// Calls are legal in any order. An error from [`send`](Self::send) or
/// [`send_without_reply`](Self::send_without_reply), and any [`Error::BufferTooSmall`], changes
/// nothing. Every other error from a method that takes `&mut self` closes the machine: close the
/// socket too, and collect the requests that were lost from
/// [`poll_abandoned`](Self::poll_abandoned).
#[derive(Clone, Debug)]
pub struct Client<T = (), const N: usize = 8> {
    state: ClientState,
    in_flight: Deque<Pending<T>, N>,
    /// From when the oldest request's timeout runs: since it became the oldest, its reply last
    /// grew, or a throttle ended.
    waiting_since: Duration,
}

#[derive(Clone, Copy, Debug)]
struct Pending<T> {
    tag: T,
    api: ApiKey,
    version: i16,
    correlation_id: i32,
    timeout_ms: u32,
}

impl<T> Pending<T> {
    fn timeout(&self) -> Duration {
        Duration::from_millis(self.timeout_ms.into())
    }
}

impl<T: Copy, const N: usize> Client<T, N> {
    /// A closed connection.
    pub const fn new() -> Self {
        Self {
            state: ClientState::closed(),
            in_flight: Deque::new(),
            waiting_since: Duration::ZERO,
        }
    }

    /// Starts afresh on a socket that has just connected, and forgets any earlier requests.
    ///
    /// SCRAM derives its nonces from `entropy`, which must then be unpredictable and new for each
    /// connection. Nothing else reads it.
    pub fn open(&mut self, now: Duration, entropy: [u8; 16]) {
        self.state.open(entropy);
        self.in_flight.clear();
        self.waiting_since = now;
    }

    /// Takes note that the host has closed the socket.
    pub fn close(&mut self) {
        self.state.close();
    }

    /// Takes note that the peer has closed the socket, and says what that may mean.
    pub fn handle_eof(&mut self) -> Error {
        let phase = self.state.phase(self.in_flight.is_empty());
        self.close();
        Error::ClosedByPeer { phase }
    }

    /// Whether the machine is new, was closed, or has failed.
    pub fn is_closed(&self) -> bool {
        self.state.is_closed()
    }

    /// Whether [`send`](Self::send) takes a request now: the handshake is done, the login is not
    /// about to expire, and fewer than `N` requests are in flight.
    pub fn is_ready(&self, now: Duration) -> bool {
        self.state.takes_requests(now) && !self.in_flight.is_full()
    }

    /// Whether the next frame of [`poll_transmit`](Self::poll_transmit) is a step of a login. A
    /// caller whose token has expired can put that call off until it has another.
    pub fn is_login_due(&self) -> bool {
        self.state.is_login_due()
    }

    /// The broker's own message, if `frame` refuses the login. Ask before the frame goes to
    /// [`handle_frame`](Self::handle_frame). The text may hold anything, even the credentials.
    pub fn login_refusal<'f>(&self, frame: &'f [u8]) -> Option<&'f str> {
        self.state.login_refusal(frame)
    }

    /// How many of the caller's requests await a reply.
    pub fn in_flight(&self) -> usize {
        self.in_flight.len()
    }

    /// Whether the last reply's throttle time has yet to pass.
    pub fn is_throttled(&self, now: Duration) -> bool {
        now < self.waiting_since
    }

    /// When that time ends, if it has yet to.
    pub fn throttled_until(&self, now: Duration) -> Option<Duration> {
        self.is_throttled(now).then_some(self.waiting_since)
    }

    /// What the broker offers. It is empty from [`open`](Self::open) until negotiation ends.
    pub fn versions(&self) -> &BrokerVersions {
        &self.state.versions
    }

    /// The highest version of `R` that is among `ours`, the versions that the caller's code
    /// handles, and that both this crate and the broker know.
    ///
    /// # Errors
    ///
    /// [`Error::NoCommonVersion`], with both ranges.
    pub fn version<'a, R: Request<'a>>(&self, ours: RangeInclusive<i16>) -> Result<i16, Error> {
        let (min, max) = ours.into_inner();
        self.versions().pick(R::KEY, min.max(R::VERSIONS.min())..=max.min(R::VERSIONS.max()))
    }

    /// Writes the next frame of the negotiation or of a login into `buf`, and returns its length.
    ///
    /// Call it after [`open`](Self::open), [`handle_frame`](Self::handle_frame) and
    /// [`handle_timeout`](Self::handle_timeout), as soon as there is a buffer to write from.
    ///
    /// # Errors
    ///
    /// The buffer is too small, or `config` is invalid.
    pub fn poll_transmit(
        &mut self,
        now: Duration,
        config: &Config<'_>,
        buf: &mut [u8],
    ) -> Result<Option<usize>, Error> {
        if !self.in_flight.is_empty() {
            return Ok(None);
        }
        match self.state.poll_transmit(now, config, buf) {
            result @ Err(Error::BufferTooSmall { .. }) => result,
            result => result.inspect_err(|_| self.close()),
        }
    }

    /// Writes a request's frame into `buf`, and returns its length. The host must put frames on the
    /// socket in the order in which they were written.
    ///
    /// A broker serves one request of a connection at a time, so `timeout` runs from when the
    /// requests before this one have been answered, and any throttle has ended. It is capped at 49
    /// days.
    ///
    /// # Errors
    ///
    /// The machine is not [ready](Self::is_ready), the broker does not offer `version` (it would
    /// close the connection), the request cannot be written at `version`, or `buf` is too small.
    #[expect(clippy::too_many_arguments, reason = "none of them has a default that is safe")]
    pub fn send<'a, R: Request<'a>>(
        &mut self,
        now: Duration,
        config: &Config<'_>,
        request: &R,
        version: i16,
        timeout: Duration,
        tag: T,
        buf: &mut [u8],
    ) -> Result<usize, Error> {
        let correlation_id = self.check_send(now, R::KEY, version, true)?;
        let len = request.encode_frame(version, correlation_id, Some(config.client_id), buf)?;
        self.await_reply(now, R::KEY, version, timeout, tag);
        Ok(len)
    }

    /// Like [`send`](Self::send), but gives the frame as chunks, of which the large payloads share
    /// the memory of `owners`. See [`Request::encode_frame_shared`].
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send).
    #[cfg(feature = "bytes")]
    #[expect(clippy::too_many_arguments, reason = "none of them has a default that is safe")]
    pub fn send_shared<'a, R: Request<'a>>(
        &mut self,
        now: Duration,
        config: &Config<'_>,
        request: &R,
        version: i16,
        timeout: Duration,
        tag: T,
        owners: &[Bytes],
    ) -> Result<Vec<Bytes>, Error> {
        let correlation_id = self.check_send(now, R::KEY, version, true)?;
        let chunks =
            request.encode_frame_shared(version, correlation_id, Some(config.client_id), owners)?;
        self.await_reply(now, R::KEY, version, timeout, tag);
        Ok(chunks)
    }

    /// Like [`send`](Self::send), for a request that gets no reply: a Produce with `acks=0`. It
    /// takes none of the `N` places.
    ///
    /// # Errors
    ///
    /// As for [`send`](Self::send).
    pub fn send_without_reply<'a, R: Request<'a>>(
        &mut self,
        now: Duration,
        config: &Config<'_>,
        request: &R,
        version: i16,
        buf: &mut [u8],
    ) -> Result<usize, Error> {
        let correlation_id = self.check_send(now, R::KEY, version, false)?;
        let len = request.encode_frame(version, correlation_id, Some(config.client_id), buf)?;
        self.state.ids.take();
        Ok(len)
    }

    /// Gives the correlation id that the request would have.
    fn check_send(
        &self,
        now: Duration,
        api: ApiKey,
        version: i16,
        has_reply: bool,
    ) -> Result<i32, Error> {
        if has_reply && self.in_flight.is_full() && !self.is_closed() {
            return Err(Error::Full { capacity: N });
        }
        if !self.state.takes_requests(now) {
            return Err(Error::NotReady);
        }
        self.versions().pick(api, version..=version)?;
        Ok(self.state.ids.peek())
    }

    fn await_reply(&mut self, now: Duration, api: ApiKey, version: i16, timeout: Duration, tag: T) {
        if self.in_flight.is_empty() {
            self.waiting_since = self.waiting_since.max(now);
        }
        let timeout_ms = timeout.as_millis().try_into().unwrap_or(u32::MAX);
        let correlation_id = self.state.ids.take();
        // There is room, as `check_send` has seen.
        _ = self.in_flight.push_back(Pending { tag, api, version, correlation_id, timeout_ms });
    }

    /// How many more bytes the frame that starts with `received` needs; 0 when it is whole.
    ///
    /// # Errors
    ///
    /// As for [`frame::len`]. The stream cannot be followed any further: call
    /// [`close`](Self::close).
    pub fn needed(&self, config: &Config<'_>, received: &[u8]) -> Result<usize, Error> {
        frame::needed(received, self.state.max_frame_len(config))
    }

    /// Takes one frame, with its length prefix. Returns `None` if the machine itself had asked.
    ///
    /// The start of a frame will do for a reply to one of the caller's requests, as long as it
    /// holds the header: see [`Reply::missing`].
    ///
    /// # Errors
    ///
    /// The frame is not the one that is due, or the handshake has failed.
    pub fn handle_frame<'f>(
        &mut self,
        now: Duration,
        config: &Config<'_>,
        frame: &'f [u8],
    ) -> Result<Option<Reply<'f, T>>, Error> {
        self.correlate(now, config, frame).inspect_err(|_| self.close())
    }

    fn correlate<'f>(
        &mut self,
        now: Duration,
        config: &Config<'_>,
        frame: &'f [u8],
    ) -> Result<Option<Reply<'f, T>>, Error> {
        if self.is_closed() {
            return Err(Error::NotReady);
        }
        let payload = Payload::of(frame, self.state.max_frame_len(config))?;
        let Some(&Pending { tag, api, version, correlation_id, .. }) = self.in_flight.front()
        else {
            return self.state.handle_frame(now, config, payload).map(|()| None);
        };
        if !self.state.ids.answers(payload, Some(correlation_id))? {
            return Ok(None);
        }
        let (_, body) = ResponseHeader::decode(payload.bytes, api, version)
            .or_else(|error| payload.whole().and(Err(error.into())))?;
        self.in_flight.pop_front();
        let throttle_time = throttle::time_in(body, api, version);
        self.waiting_since = now.saturating_add(throttle_time);
        self.state.note_answer();
        let Payload { frame_len, missing, .. } = payload;
        Ok(Some(Reply { tag, api, version, body, frame_len, missing, throttle_time }))
    }

    /// Takes note that more bytes of a reply have come. Its request's timeout starts again, so that a
    /// long reply can cross a slow link.
    pub fn handle_progress(&mut self, now: Duration) {
        self.waiting_since = self.waiting_since.max(now);
    }

    /// When to call [`handle_timeout`](Self::handle_timeout), if nothing arrives before.
    pub fn poll_timeout(&self) -> Option<Duration> {
        match self.oldest() {
            Some(oldest) => Some(self.waiting_since.saturating_add(oldest.timeout())),
            None => self.state.deadline(),
        }
    }

    /// Lets time pass. It may be called at any time.
    ///
    /// # Errors
    ///
    /// [`Error::TimedOut`]: a reply is overdue, and those behind it cannot come before it.
    pub fn handle_timeout(&mut self, now: Duration) -> Result<(), Error> {
        let result = match self.oldest() {
            Some(oldest) if self.poll_timeout() <= Some(now) => {
                Err(Error::TimedOut { api: oldest.api, after: oldest.timeout() })
            }
            Some(_) => Ok(()),
            None => self.state.handle_timeout(now),
        };
        result.inspect_err(|_| self.close())
    }

    /// Once closed, the tag of each request that will get no reply, oldest first. The broker may
    /// or may not have acted on it.
    pub fn poll_abandoned(&mut self) -> Option<T> {
        if self.is_closed() { self.in_flight.pop_front().map(|pending| pending.tag) } else { None }
    }

    fn oldest(&self) -> Option<&Pending<T>> {
        self.in_flight.front().filter(|_| self.state.is_open())
    }
}

impl<T: Copy, const N: usize> Default for Client<T, N> {
    fn default() -> Self {
        Self::new()
    }
}
