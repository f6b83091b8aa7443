//! The server's side of a connection. Replies leave in the order of their requests, whatever the
//! order in which they were finished.

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

use heapless::Deque;

use super::{Error, Incoming};
use crate::{ApiKey, Response};

/// The server's side of one connection: it puts replies back into the order of their requests.
///
/// `P` is whatever the host keeps as a finished reply, such as a `Vec<u8>` or the index of a
/// buffer. Up to `N` requests are unanswered at once; while there is no
/// [room](Self::has_room), stop reading from the socket.
///
/// Kafka also *executes* the requests of a connection one after another, and clients rely on that
/// for Produce and OffsetCommit. Start the work in order, or let `N` be 1.
///
/// ```
/// use kafka_wire::Request;
/// use kafka_wire::connection::{Incoming, Server};
/// use kafka_wire::messages::{HeartbeatRequest, HeartbeatResponse};
///
/// let mut server: Server<&str> = Server::new();
/// let mut buf = [0; 64];
/// let len = HeartbeatRequest::new().encode_frame(4, 7, Some("app"), &mut buf)?;
/// let slow = server.accept(&Incoming::parse(&buf[..len])?)?;
/// let quick = server.accept(&Incoming::parse(&buf[..len])?)?;
///
/// // A ticket knows the version and correlation id to answer with.
/// assert_eq!(quick.encode(&HeartbeatResponse::new(), &mut buf)?, 16);
///
/// server.complete(quick, "second")?;
/// assert_eq!(server.poll_transmit(), None);
/// server.complete(slow, "first")?;
/// assert_eq!(server.poll_transmit(), Some("first"));
/// assert_eq!(server.poll_transmit(), Some("second"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Server<P, const N: usize = 16> {
    places: Deque<(Ticket, Option<P>), N>,
    accepted: u64,
}

/// A request's place in the order of replies, and what is needed to write its reply.
///
/// Tickets of different connections can be equal, so keep each with its connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ticket {
    /// Clients may repeat a correlation id.
    serial: u64,
    api: ApiKey,
    version: i16,
    correlation_id: i32,
}

impl<P, const N: usize> Server<P, N> {
    /// A connection on which nothing has arrived yet.
    pub const fn new() -> Self {
        Self { places: Deque::new(), accepted: 0 }
    }

    /// Whether [`accept`](Self::accept) takes another request.
    pub fn has_room(&self) -> bool {
        !self.places.is_full()
    }

    /// Gives a request the next place. Leave out a Produce with `acks=0`, which gets no reply.
    ///
    /// # Errors
    ///
    /// [`Error::Full`]. Nothing has changed.
    pub fn accept(&mut self, request: &Incoming<'_>) -> Result<Ticket, Error> {
        let ticket = Ticket { serial: self.accepted, ..request.ticket() };
        self.places.push_back((ticket, None)).map_err(|_| Error::Full { capacity: N })?;
        self.accepted = self.accepted.wrapping_add(1);
        Ok(ticket)
    }

    /// Parks a finished reply until those before it have gone out.
    ///
    /// # Errors
    ///
    /// [`Error::UnknownTicket`]: no request here awaits this reply, which is dropped.
    pub fn complete(&mut self, ticket: Ticket, reply: P) -> Result<(), Error> {
        let place = self.places.iter_mut().find(|place| place.0 == ticket && place.1.is_none());
        place.ok_or(Error::UnknownTicket)?.1 = Some(reply);
        Ok(())
    }

    /// The next reply to put on the socket, if it is finished.
    pub fn poll_transmit(&mut self) -> Option<P> {
        let reply = self.places.front_mut()?.1.take()?;
        self.places.pop_front();
        Some(reply)
    }

    /// The requests that are not complete yet: those to cancel when the socket closes.
    pub fn pending(&self) -> impl Iterator<Item = Ticket> {
        self.places.iter().filter(|(_, reply)| reply.is_none()).map(|&(ticket, _)| ticket)
    }
}

impl<P, const N: usize> Default for Server<P, N> {
    fn default() -> Self {
        Self::new()
    }
}

impl Incoming<'_> {
    /// What is needed to write the reply, for a host that answers one request at a time and so has
    /// no use for a [`Server`].
    pub fn ticket(&self) -> Ticket {
        let (api, version) = (self.api_key(), self.version());
        Ticket { serial: u64::MAX, api, version, correlation_id: self.correlation_id() }
    }
}

impl Ticket {
    /// The request's API.
    pub fn api_key(&self) -> ApiKey {
        self.api
    }

    /// The request's version.
    pub fn version(&self) -> i16 {
        self.version
    }

    /// The request's correlation id.
    pub fn correlation_id(&self) -> i32 {
        self.correlation_id
    }

    /// Writes the reply's frame into `buf`, and returns its length.
    ///
    /// # Errors
    ///
    /// `response` is of another API or cannot be written at this version, or `buf` is too small.
    pub fn encode<'a, R: Response<'a>>(
        &self,
        response: &R,
        buf: &mut [u8],
    ) -> Result<usize, Error> {
        Error::check_api(self.api, R::KEY)?;
        Ok(response.encode_frame(self.version, self.correlation_id, buf)?)
    }

    /// The reply's frame in a new vector.
    ///
    /// # Errors
    ///
    /// `response` is of another API or cannot be written at this version.
    #[cfg(feature = "alloc")]
    pub fn to_vec<'a, R: Response<'a>>(&self, response: &R) -> Result<Vec<u8>, Error> {
        Error::check_api(self.api, R::KEY)?;
        let mut frame = Vec::new();
        response.encode_frame_to_vec(self.version, self.correlation_id, &mut frame)?;
        Ok(frame)
    }

    /// The reply's frame around a body that `write_body` appends to the vector that it is given.
    ///
    /// # Errors
    ///
    /// Those of `write_body`.
    #[cfg(feature = "alloc")]
    pub fn frame_with<E>(
        &self,
        write_body: impl FnOnce(&mut Vec<u8>) -> Result<(), E>,
    ) -> Result<Vec<u8>, E> {
        use super::frame::PREFIX_LEN;
        use crate::ResponseHeader;
        use crate::codec::{encoder::Encoder, write::Writer};

        // Room for the length, the correlation id and an empty tag section.
        let mut frame = alloc::vec![0; PREFIX_LEN + 5];
        let mut header = Encoder::new(&mut frame[PREFIX_LEN..]);
        ResponseHeader::new(self.correlation_id).write(&mut header, self.api, self.version);
        let body_at = PREFIX_LEN + header.size();
        frame.truncate(body_at);
        write_body(&mut frame)?;
        // A length that does not fit goes out negative, which every peer refuses.
        let len = i32::try_from(frame.len().saturating_sub(PREFIX_LEN)).unwrap_or(-1);
        Writer::new(&mut frame).put(&len.to_be_bytes());
        Ok(frame)
    }
}
