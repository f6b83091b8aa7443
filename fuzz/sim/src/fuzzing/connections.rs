//! The client's connections: the faults on them, and what the broker learns from their frames.

use std::collections::{BTreeMap, VecDeque};
use std::mem;
use std::time::Duration;

use kafka_consumer::member::Protocol;
use kafka_group::coordinator::GroupState;
use kafka_wire::connection::{Incoming, frame};
use kafka_wire::messages::{
    ConsumerGroupHeartbeatResponse, FetchRequest, OffsetCommitRequest, OffsetCommitResponse,
    SyncGroupResponse,
};
use kafka_wire::{ApiKey, Message, ResponseHeader};

use super::script::Damage;
use super::settings::{GROUP, TOPIC};
use super::{Milestone, ScriptedBroker, Violation, trace};
use crate::api::READ_COMMITTED;
use crate::client::Brokers;
use crate::{BadAnswer, Cluster, ConnectionId, GroupSummary};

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
    /// The last stable group that the client was in.
    stable: Option<GroupSummary>,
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
struct Request {
    api: ApiKey,
    version: i16,
    correlation_id: i32,
    /// It is a commit that would raise a stored offset.
    raises_offset: bool,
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
        trace(self.now, format_args!("{id:?} is opened to node {node}"));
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
        let request = std::iter::from_fn(|| connection.unanswered.pop_front()).find(is_answered);
        if let Delay::After { replies, time } = self.connections.delay {
            let rest = replies.checked_sub(1).map(|replies| Delay::After { replies, time });
            self.connections.delay = rest.unwrap_or(Delay::Until(now + time));
        }
        let Some(request) = request else { return Some(frame) };

        let fate = self.connections.next_reply.take_if(|(api, _)| *api == request.api);
        trace(now, format_args!("{id:?} answers {} with {} bytes", request.api, frame.len()));
        match fate {
            None => _ = self.observe_reply(request, &frame),
            Some((_, Fate::Lost)) => {
                trace(now, format_args!("that reply is lost"));
                self.cut(id);
                return None;
            }
            Some((_, Fate::Damaged(damage))) => {
                trace(now, format_args!("that reply is damaged"));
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
            trace(self.now, format_args!("{id:?} is closed"));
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
        trace(self.now, format_args!("{id:?} sends {api} v{version}"));
        let raises_offset = api == ApiKey::OFFSET_COMMIT && self.observe_commit(&incoming);
        if api == ApiKey::FETCH && self.ledger.reads_committed.is_none() {
            let fetch = incoming.decode::<FetchRequest<'_>>().ok();
            self.ledger.reads_committed = fetch.map(|it| it.isolation_level() == READ_COMMITTED);
        }
        let correlation_id = incoming.correlation_id();
        let request = Request { api, version, correlation_id, raises_offset };
        self.connections.open.entry(id).and_modify(|it| it.unanswered.push_back(request));

        let bad_answer = self.connections.bad_answer.take_if(|(wanted, ..)| *wanted == api);
        let Some((_, answer, times)) = bad_answer else {
            return self.cluster.handle_bytes(self.now, id, frame);
        };
        trace(self.now, format_args!("it gets {answer:?}"));
        self.connections.bad_answer = (times > 1).then(|| (api, answer, times - 1));
        // Only for this call, so that the other members are served as usual.
        self.cluster.set_bad_answer(api, Some(answer));
        self.cluster.handle_bytes(self.now, id, frame);
        self.cluster.set_bad_answer(api, None);
    }

    /// Judges a commit, and says whether it would raise a stored offset.
    fn observe_commit(&mut self, incoming: &Incoming<'_>) -> bool {
        let commit = incoming.decode::<OffsetCommitRequest<'_>>().ok();
        let Some(commit) = commit.filter(|commit| commit.group_id() == GROUP) else { return false };
        let topic_id = self.cluster.topic_id(TOPIC);
        let topics = commit.topics().into_iter();
        let topics = topics.filter(|it| it.name() == TOPIC || Some(it.topic_id()) == topic_id);
        let mut raises_offset = false;
        for entry in topics.flat_map(|topic| topic.partitions()) {
            let (partition, offset) = (entry.partition_index(), entry.committed_offset());
            trace(self.now, format_args!("it commits offset {offset} of partition {partition}"));
            raises_offset |= offset > self.cluster.committed(GROUP, TOPIC, partition).unwrap_or(0);
            let verdict = self.ledger.commit(&self.cluster, partition, offset);
            self.judge(verdict);
        }
        raises_offset
    }

    fn observe_reply(&mut self, request: Request, frame: &[u8]) -> Option<()> {
        let Request { api, version, .. } = request;
        let body = || Some(ResponseHeader::decode(&frame[4..], api, version).ok()?.1);
        match api {
            ApiKey::OFFSET_FETCH => self.ledger.allow_going_back(),
            ApiKey::OFFSET_COMMIT if request.raises_offset => {
                let reply = OffsetCommitResponse::decode(body()?, version).ok()?;
                let mut results = reply.topics().into_iter().flat_map(|topic| topic.partitions());
                if results.next()?.error_code() == 0 && results.all(|it| it.error_code() == 0) {
                    self.reached.add(Milestone::Commit);
                }
            }
            ApiKey::SYNC_GROUP => {
                let reply = SyncGroupResponse::decode(body()?, version).ok()?;
                if reply.error_code() == 0 {
                    self.observe_group(Protocol::Classic, self.cluster.group(GROUP)?);
                }
            }
            ApiKey::CONSUMER_GROUP_HEARTBEAT => {
                let reply = ConsumerGroupHeartbeatResponse::decode(body()?, version).ok()?;
                let epoch = reply.member_epoch();
                let is_new = self.connections.stable.is_none_or(|it| it.generation != epoch);
                if reply.error_code() == 0 && epoch > 0 && is_new {
                    let group = self.cluster.group(GROUP).filter(|it| it.generation == epoch)?;
                    self.observe_group(Protocol::Consumer, group);
                }
            }
            _ => {}
        }
        Some(())
    }

    /// The broker has just confirmed that the client is a member.
    fn observe_group(&mut self, protocol: Protocol, group: GroupSummary) {
        self.reached.set_protocol(protocol);
        if group.state != GroupState::Stable || self.connections.stable == Some(group) {
            return;
        }
        trace(self.now, format_args!("the client is in {group:?}"));
        self.reached.add(Milestone::StableGroup);
        if self.connections.stable.replace(group).is_some_and(|it| it.members != group.members) {
            self.reached.add(Milestone::Rebalance);
        }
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
