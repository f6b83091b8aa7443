//! Connections: bytes in, frames out, and one request at a time, as on Kafka.

use std::collections::VecDeque;
use std::mem;
use std::time::Duration;

use kafka_wire::connection::{Incoming, Offer, Server, frame};
use kafka_wire::messages::AnyRequest;
use kafka_wire::{ApiKey, ErrorCode};

use crate::api::{self, Answer, Call, Failure, Parked};
use crate::{Cluster, Error, limits};

/// A connection starts no request while this much waits for its client to take it.
const MAX_BACKLOG: usize = 1 << 20;

/// A client's connection to one node. An id is never used twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConnectionId(pub(crate) u64);

#[derive(Debug, Default)]
pub(crate) struct Connection {
    pub(crate) node: i32,
    input: Vec<u8>,
    /// How much of `input` has been served.
    served: usize,
    server: Server<Vec<u8>, 1>,
    output: VecDeque<Vec<u8>>,
    /// The bytes in `output`.
    backlog: usize,
    /// The length of the frame that was polled last. The host holds it until it polls again.
    in_transit: usize,
    /// A Fetch or ShareFetch that waits for records.
    fetch: Option<Parked>,
    /// A request that is still in `input`, since it waits for a transaction to end.
    postponed: Option<Postponed>,
    closed: Option<String>,
}

#[derive(Clone, Copy, Debug)]
struct Postponed {
    since: Duration,
    retry_at: Duration,
}

impl Connection {
    pub(crate) fn deadline(&self) -> Option<Duration> {
        self.fetch.as_ref().map(Parked::deadline).or(self.postponed.map(|it| it.retry_at))
    }

    /// What counts against `sim.max.buffered.bytes`.
    fn memory(&self) -> usize {
        let fetch = self.fetch.as_ref().map_or(0, Parked::memory);
        self.input.len() + self.backlog + self.in_transit + fetch
    }

    fn is_backed_up(&self) -> bool {
        self.backlog >= MAX_BACKLOG
    }
}

impl Cluster {
    /// Opens a connection, unless the node is stopped or the cluster has `max.connections`.
    pub fn connect(&mut self, node: i32) -> Result<ConnectionId, Error> {
        self.running_node(node)?;
        if self.connections.len() >= self.limits.connections {
            let open = self.connections.values().filter(|it| it.closed.is_none()).count();
            limits::check(open + 1, "connections", self.limits.connections, "max.connections")
                .map_err(|reason| Error::new(ErrorCode::BROKER_NOT_AVAILABLE, reason))?;
        }
        let id = ConnectionId(self.next_connection);
        self.next_connection += 1;
        self.connections.insert(id, Connection { node, ..Connection::default() });
        Ok(id)
    }

    /// Takes bytes that the client sent, split anywhere. A closed connection ignores them.
    pub fn handle_bytes(&mut self, now: Duration, id: ConnectionId, bytes: &[u8]) {
        self.change(now, |cluster| {
            if let Err(reason) = cluster.check_room(bytes.len()) {
                cluster.close(id, reason);
            }
            if let Some(connection) = cluster.open_connection(id) {
                connection.input.drain(..mem::take(&mut connection.served));
                connection.input.extend_from_slice(bytes);
                cluster.ready.insert(id);
            }
        });
    }

    /// The next whole reply frame for the client. While 1 MiB of them waits to be taken, the
    /// connection's later requests wait too.
    pub fn poll_transmit(&mut self, id: ConnectionId) -> Option<Vec<u8>> {
        let connection = self.connections.get_mut(&id)?;
        let (was_backed_up, frame) = (connection.is_backed_up(), connection.output.pop_front());
        connection.in_transit = frame.as_ref().map_or(0, Vec::len);
        connection.backlog -= connection.in_transit;
        if was_backed_up {
            self.ready.insert(id);
            self.settle();
        }
        frame
    }

    /// Whether taking a reply can start the connection's next request.
    pub(crate) fn is_backed_up(&self, id: ConnectionId) -> bool {
        self.connections.get(&id).is_some_and(Connection::is_backed_up)
    }

    /// Whether the client has a reply to take, or has yet to find the connection closed.
    #[cfg(feature = "arbitrary")]
    pub(crate) fn has_news(&self, id: ConnectionId) -> bool {
        self.connections.get(&id).is_some_and(|it| !it.output.is_empty() || it.closed.is_some())
    }

    /// Whether a request is waiting for its reply, and so holds up any behind it.
    pub fn is_waiting(&self, id: ConnectionId) -> bool {
        self.connections.get(&id).is_some_and(|it| !it.server.has_room() || it.postponed.is_some())
    }

    /// Why the connection is closed, if it is. Replies from before that can still be polled.
    pub fn closed(&self, id: ConnectionId) -> Option<&str> {
        self.connections.get(&id).map_or(Some("disconnected"), |known| known.closed.as_deref())
    }

    /// Closes the connection from the client's side, and forgets it.
    pub fn disconnect(&mut self, id: ConnectionId) {
        self.close(id, String::new());
        self.connections.remove(&id);
        // Other members may be waiting for the records that this released.
        if self.logs_changed {
            self.settle();
        }
    }

    pub(crate) fn close(&mut self, id: ConnectionId, reason: String) {
        let Some(connection) = self.open_connection(id) else { return };
        let Connection { node, output, backlog, in_transit, .. } = mem::take(connection);
        let closed = Some(reason);
        *connection =
            Connection { node, output, backlog, in_transit, closed, ..Connection::default() };
        self.nodes[node as usize].groups.cancel(id.0);
        self.end_share_connection(node, id);
    }

    /// Starts the connection's next request, if it is idle and has a whole one.
    pub(crate) fn start_request(&mut self, id: ConnectionId) {
        let max_len = self.limits.request_bytes;
        let is_idle = |open: &&mut Connection| open.server.has_room() && !open.is_backed_up();
        let Some(connection) = self.open_connection(id).filter(is_idle) else { return };
        let (start, available) = (connection.served, connection.input.len() - connection.served);
        match frame::len(&connection.input[start..], max_len) {
            Ok(Some(len)) if len <= available => {
                let input = mem::take(&mut connection.input);
                let answer = self.serve(id, &input[start..start + len]);
                let len = if matches!(answer, Ok(Answer::RetryAt(_))) { 0 } else { len };
                if let Some(connection) = self.open_connection(id) {
                    (connection.input, connection.served) =
                        if len < available { (input, start + len) } else { Default::default() };
                }
                self.conclude(id, answer);
            }
            Ok(_) => {}
            Err(error) => self.close(id, error.to_string()),
        }
    }

    fn serve(&mut self, id: ConnectionId, frame: &[u8]) -> Result<Answer, Failure> {
        let request = Incoming::parse(frame)?;
        let (api, version) = (request.api_key(), request.version());
        let postponed = self.open_connection(id).and_then(|open| open.postponed);
        *self.request_counts.entry(api.code()).or_default() += u64::from(postponed.is_none());
        let arrived = postponed.map_or(self.now, |it| it.since);
        if api != ApiKey::API_VERSIONS && !Offer::new(&self.offer).includes(api, version) {
            let reason = format!("version {version} of {api} is not on offer");
            return Err(Error::new(ErrorCode::UNSUPPORTED_VERSION, reason).into());
        }
        let limits::Limits { request_entries, reply_bytes: max_reply_len, .. } = self.limits;
        // Each entry takes at least a byte.
        if request.body().len() > request_entries {
            let entries = limits::count_entries(&AnyRequest::decode(request.body(), api, version)?);
            limits::check(entries, "entries", request_entries, "sim.max.request.entries")?;
        }
        let connection = self.open_connection(id).ok_or("the connection is closed")?;
        let ticket = connection.server.accept(&request)?;
        let call =
            Call { connection: id, node: connection.node, arrived, request, ticket, max_reply_len };
        api::serve(self, &call)
    }

    /// Answers the parked fetches that have got enough, or whose time is up.
    pub(crate) fn retry_fetches(&mut self) {
        let logs_changed = mem::take(&mut self.logs_changed);
        let is_due = |deadline| logs_changed || deadline <= self.now;
        let due = self.connections.iter().filter(|(_, open)| open.deadline().is_some_and(is_due));
        for id in due.map(|(&id, _)| id).collect::<Vec<_>>() {
            let Some(fetch) = self.open_connection(id).and_then(|open| open.fetch.take()) else {
                continue;
            };
            let answer = fetch.attempt(self);
            self.conclude(id, answer);
        }
    }

    /// Serves the postponed requests again whose time has come.
    pub(crate) fn retry_postponed(&mut self) {
        let is_due = |it: Postponed| it.retry_at <= self.now;
        let due = self.connections.iter().filter(|(_, open)| open.postponed.is_some_and(is_due));
        self.ready.extend(due.map(|(&id, _)| id));
    }

    /// Answers the connection's waiting request with the body that `write` appends, given the
    /// request's API and version.
    pub(crate) fn reply_with(
        &mut self,
        id: ConnectionId,
        write: impl FnOnce(ApiKey, i16, &mut Vec<u8>) -> Result<(), kafka_wire::EncodeError>,
    ) {
        let waiting = self.open_connection(id).and_then(|open| open.server.pending().next());
        let Some(ticket) = waiting else { return };
        let frame = ticket.frame_with(|out| write(ticket.api_key(), ticket.version(), out));
        self.conclude(id, frame.map(Answer::Frame).map_err(Failure::from));
    }

    fn conclude(&mut self, id: ConnectionId, answer: Result<Answer, Failure>) {
        let answer = answer.and_then(|answer| self.check_answer(answer));
        let now = self.now;
        let Some(connection) = self.open_connection(id) else { return };
        let since = connection.postponed.take().map_or(now, |it| it.since);
        match answer {
            Ok(Answer::Frame(frame)) => {
                let ticket = connection.server.pending().next().expect("the request was accepted");
                connection.backlog += frame.len();
                connection.server.complete(ticket, frame).expect("its ticket is pending");
                connection.output.extend(connection.server.poll_transmit());
                self.ready.insert(id);
            }
            Ok(Answer::Silence) => {
                connection.server = Server::new();
                self.ready.insert(id);
            }
            Ok(Answer::Parked(fetch)) => connection.fetch = Some(fetch),
            Ok(Answer::RetryAt(retry_at)) => {
                connection.server = Server::new();
                connection.postponed = Some(Postponed { since, retry_at });
            }
            Ok(Answer::Later) => {}
            Err(failure) => self.close(id, failure.to_string()),
        }
    }

    fn check_answer(&self, answer: Answer) -> Result<Answer, Failure> {
        match &answer {
            Answer::Frame(frame) => {
                api::check_reply_len(frame.len(), self.limits.reply_bytes)?;
                self.check_room(frame.len())?;
            }
            Answer::Parked(fetch) => self.check_room(fetch.memory())?,
            Answer::Silence | Answer::Later | Answer::RetryAt(_) => {}
        }
        Ok(answer)
    }

    fn check_room(&self, more: usize) -> Result<(), String> {
        let total = self.connections.values().map(Connection::memory).sum::<usize>() + more;
        limits::check(total, "buffered bytes", self.limits.buffered_bytes, "sim.max.buffered.bytes")
    }

    fn open_connection(&mut self, id: ConnectionId) -> Option<&mut Connection> {
        self.connections.get_mut(&id).filter(|connection| connection.closed.is_none())
    }
}
