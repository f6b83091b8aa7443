//! The client's connections, and the faults on them.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;
use std::{iter, mem};

use kafka_wire::ApiKey;
use kafka_wire::connection::{Incoming, frame};

use super::observe::Request;
use super::script::Damage;
use super::{ScriptedBroker, Violation};
use crate::client::Brokers;
use crate::{BadAnswer, Cluster, ConnectionId};

/// The most requests and connections at one instant. A script has too few batches to need more.
const MAX_BURST: u32 = 2000;

#[derive(Debug, Default)]
pub(super) struct Connections {
    open: BTreeMap<ConnectionId, Connection>,
    /// What so many requests of an API get in place of their answer.
    pub bad_answer: Option<(ApiKey, BadAnswer, u8)>,
    pub next_reply: Option<(ApiKey, Fate)>,
    pub delay: Delay,
    /// A request has come since the other members' last turn.
    pub has_sent: bool,
    /// An instant, and how many requests and connections it has had.
    burst: (Duration, u32),
}

#[derive(Debug, Default)]
struct Connection {
    /// The start of a request.
    partial: Vec<u8>,
    unanswered: VecDeque<Request>,
    /// The script has closed it, so the client is not to blame.
    is_cut: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Fate {
    Lost,
    Damaged(Damage),
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Delay {
    #[default]
    None,
    After {
        replies: u8,
        time: Duration,
    },
    Until(Duration),
}

impl Connections {
    pub fn end_faults(&mut self) {
        (self.bad_answer, self.next_reply, self.delay) = (None, None, Delay::None);
    }

    /// When replies flow again, if they are held up.
    pub fn held_until(&self, now: Duration) -> Option<Duration> {
        match self.delay {
            Delay::Until(end) if end > now => Some(end),
            _ => None,
        }
    }

    pub fn has_news(&self, now: Duration, cluster: &Cluster) -> bool {
        self.held_until(now).is_none() && self.open.keys().any(|&id| cluster.has_news(id))
    }
}

/// The network, as the client sees it.
impl ScriptedBroker<'_> {
    /// Opens a connection, unless no running node has this address.
    pub fn connect(&mut self, host: &str, port: u16) -> Option<ConnectionId> {
        let node = self.cluster.node_at(host, port).filter(|_| self.admit())?;
        let id = self.cluster.connect(node).ok()?;
        self.trace(format_args!("{id:?} is opened to node {node}"));
        self.connections.open.insert(id, Connection::default());
        Some(id)
    }

    /// Sends bytes, which may be split anywhere. A closed connection ignores them.
    pub fn send(&mut self, id: ConnectionId, bytes: &[u8]) {
        let Some(connection) = self.connections.open.get_mut(&id) else { return };
        let mut pending = mem::take(&mut connection.partial);
        pending.extend_from_slice(bytes);
        while !self.cluster.is_closed(id) {
            let len = match frame::len(&pending, frame::DEFAULT_MAX_LEN) {
                Ok(Some(len)) if len <= pending.len() => len,
                Ok(_) => break,
                Err(error) => return self.cluster.close(id, error.to_string()),
            };
            self.pass_on_request(id, &pending[..len]);
            pending.drain(..len);
        }
        self.connections.open.entry(id).and_modify(|connection| connection.partial = pending);
    }

    /// The next reply, with its length prefix. Unless the broker lies, it is one whole frame.
    pub fn receive(&mut self, id: ConnectionId) -> Option<Vec<u8>> {
        let now = self.now;
        if self.connections.held_until(now).is_some() {
            return None;
        }
        let connection = self.connections.open.get_mut(&id)?;
        let mut frame = self.cluster.poll_transmit(id)?;
        // A Produce with no acks gets no reply.
        let is_answered = |it: &Request| frame[4..8] == it.correlation_id.to_be_bytes();
        let request = iter::from_fn(|| connection.unanswered.pop_front()).find(is_answered);
        if let Delay::After { replies, time } = self.connections.delay {
            let rest = replies.checked_sub(1).map(|replies| Delay::After { replies, time });
            self.connections.delay = rest.unwrap_or(Delay::Until(now + time));
        }
        let Some(request) = request else { return Some(frame) };

        let fate = self.connections.next_reply.take_if(|(api, _)| *api == request.api);
        self.trace(format_args!("{id:?} answers {} with {} bytes", request.api, frame.len()));
        match fate {
            None => _ = self.observe_reply(request, &frame),
            Some((_, Fate::Lost)) => {
                self.trace(format_args!("that reply is lost"));
                self.cut(id);
                return None;
            }
            Some((_, Fate::Damaged(damage))) => {
                self.trace(format_args!("that reply is damaged"));
                self.has_lied = true;
                damage.apply(&mut frame);
            }
        }
        Some(frame)
    }

    /// Whether the broker has closed the connection. Ask once there is no reply to
    /// [`receive`](Self::receive).
    pub fn is_closed(&self, id: ConnectionId) -> bool {
        self.cluster.is_closed(id)
    }

    /// Closes the connection from the client's side. Call it for one that the broker has closed, too.
    pub fn disconnect(&mut self, id: ConnectionId) {
        let bad_request = self.bad_request_on(id);
        self.judge(bad_request);
        if self.connections.open.remove(&id).is_some() {
            self.trace(format_args!("{id:?} is closed"));
            self.cluster.disconnect(id);
        }
    }

    pub(super) fn disconnect_all(&mut self) {
        while let Some((&id, _)) = self.connections.open.first_key_value() {
            self.disconnect(id);
        }
    }

    /// The connections that the client has yet to close may hide a violation.
    pub(super) fn check_open_connections(&self) -> Result<(), Violation> {
        self.connections.open.keys().try_for_each(|&id| self.bad_request_on(id))
    }

    pub(super) fn cut_connection(&mut self, choice: u8) {
        if let Some(&id) = self.connections.open.keys().cycle().nth(choice.into()) {
            self.cut(id);
        }
    }

    pub(super) fn cut_connections_to(&mut self, node: i32) {
        let ids = self.connections.open.keys().copied();
        let ids: Vec<_> = ids.filter(|id| self.cluster.connections[id].node == node).collect();
        ids.into_iter().for_each(|id| self.cut(id));
    }

    fn cut(&mut self, id: ConnectionId) {
        let bad_request = self.bad_request_on(id);
        self.judge(bad_request);
        self.connections.open.entry(id).and_modify(|connection| connection.is_cut = true);
        self.cluster.close(id, String::new());
        while self.cluster.poll_transmit(id).is_some() {}
    }

    fn bad_request_on(&self, id: ConnectionId) -> Result<(), Violation> {
        let is_intact = self.connections.open.get(&id).is_some_and(|it| !it.is_cut);
        match self.cluster.closed(id).filter(|_| is_intact && !self.has_lied) {
            Some(reason) => Err(Violation::BadRequest { reason: reason.into() }),
            None => Ok(()),
        }
    }

    /// Serves no client that is in a loop, so that its turn ends.
    fn admit(&mut self) -> bool {
        let (instant, count) = self.connections.burst;
        let count = if instant == self.now { count.saturating_add(1) } else { 1 };
        self.connections.burst = (self.now, count);
        if count > MAX_BURST {
            self.judge(Err(Violation::BusyLoop));
            self.stop();
        }
        count <= MAX_BURST
    }

    fn pass_on_request(&mut self, id: ConnectionId, frame: &[u8]) {
        if !self.admit() {
            return;
        }
        self.connections.has_sent = true;
        let Ok(incoming) = Incoming::parse(frame) else {
            return self.cluster.handle_bytes(self.now, id, frame);
        };
        let (api, version) = (incoming.api_key(), incoming.version());
        self.trace(format_args!("{id:?} sends {api} v{version}"));
        let request = self.observe_request(&incoming);
        self.connections.open.entry(id).and_modify(|it| it.unanswered.push_back(request));

        let bad_answer = self.connections.bad_answer.take_if(|(wanted, ..)| *wanted == api);
        let Some((_, answer, times)) = bad_answer else {
            return self.cluster.handle_bytes(self.now, id, frame);
        };
        self.trace(format_args!("it gets {answer:?}"));
        self.connections.bad_answer = (times > 1).then(|| (api, answer, times - 1));
        // Only for this call, so that the other members are served as usual.
        self.cluster.set_bad_answer(api, Some(answer));
        self.cluster.handle_bytes(self.now, id, frame);
        self.cluster.set_bad_answer(api, None);
    }
}

impl Brokers for ScriptedBroker<'_> {
    fn connect(&mut self, host: &str, port: u16) -> Option<ConnectionId> {
        self.connect(host, port)
    }

    fn send(&mut self, _: Duration, id: ConnectionId, bytes: &[u8]) {
        self.send(id, bytes);
    }

    fn receive(&mut self, id: ConnectionId) -> Option<Vec<u8>> {
        self.receive(id)
    }

    fn is_closed(&self, id: ConnectionId) -> bool {
        self.is_closed(id)
    }

    fn disconnect(&mut self, id: ConnectionId) {
        self.disconnect(id);
    }
}
