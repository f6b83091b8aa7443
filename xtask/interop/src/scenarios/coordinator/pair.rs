//! Kafka and our coordinator in lockstep: each call goes to both, and all that comes back must
//! agree.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use interop::{Connection, Context, Topic};
use kafka_group::assignor::Range;
use kafka_group::coordinator::{
    Config, Coordinator, GroupsRequest, HeartbeatRequest, Identity, Reply, Request,
};
use kafka_group::wire::coordinator::{committer, read_request, write_reply};
use kafka_wire::messages::{MetadataRequest, OffsetCommitRequest};
use kafka_wire::{Message, RequestHeader};
use xtask::kafka::{Cluster, Spec};

use super::frames::Call;
use super::socket::{Frame, Socket};
use super::summary::{Ids, Summary, summarize};

pub const MAX_GROUP_SIZE: usize = 5;
/// No timer of either coordinator runs out during a scenario.
pub const TIMEOUT_MS: i32 = 1_500_000;
/// Kafka's default limit on a batch.
const MAX_BATCH_LEN: usize = 1 << 20;

const UNKNOWN_SERVER_ERROR: i16 = -1;

/// A broker of the scenario's own, with two topics.
pub struct Broker {
    pub cluster: Cluster,
    pub topics: [(Topic, [u8; 16]); 2],
}

impl Broker {
    pub fn start(cx: &Context<'_>) -> Result<Self> {
        let (size, timeout) = (MAX_GROUP_SIZE.to_string(), TIMEOUT_MS.to_string());
        let properties = [
            // With one thread for each, requests are served in the order in which they were sent,
            // even on different connections.
            ("num.network.threads", "1"),
            ("num.io.threads", "1"),
            ("group.coordinator.append.linger.ms", "0"),
            ("offsets.topic.num.partitions", "1"),
            ("group.initial.rebalance.delay.ms", "0"),
            ("group.min.session.timeout.ms", "6000"),
            ("group.max.size", &size),
            ("group.consumer.max.size", &size),
            ("group.consumer.assignors", "range,uniform"),
            ("group.consumer.assignment.interval.ms", "0"),
            ("group.consumer.heartbeat.interval.ms", "500"),
            ("group.consumer.session.timeout.ms", &timeout),
            ("group.consumer.max.session.timeout.ms", &timeout),
        ];
        let with = |spec: Spec, (name, value)| spec.with_property(name, value);
        let cluster = Cluster::start(properties.into_iter().fold(Spec::default(), with))?;
        let mut connection = Connection::open(&cluster.address(0))?;
        let mut topic = |partitions| -> Result<_> {
            let topic = cx.topic(&cluster, partitions)?;
            let all = connection.call(&MetadataRequest::new().with_topics(None), 12)?.topics();
            let found = all.iter().find(|known| known.name() == Some(&topic.name));
            let id = found.context("the topic was not created")?.topic_id();
            Ok((topic, id))
        };
        let topics = [topic(4)?, topic(3)?];
        Ok(Self { cluster, topics })
    }

    /// One with this broker's settings and topics, and nothing loaded.
    pub fn coordinator(&self, seed: u64) -> Result<Coordinator> {
        let config = Config::new()
            .with_partitions(1)
            .with_max_group_size(MAX_GROUP_SIZE)
            .with_initial_rebalance_delay(Duration::ZERO)
            .with_assignment_interval(Duration::ZERO)
            .with_heartbeat_interval(Duration::from_millis(500));
        let mut coordinator = Coordinator::new(config, seed)?;
        coordinator.set_default_assignor(&Range);
        for (topic, id) in &self.topics {
            coordinator.set_topic(&topic.name, *id, topic.partitions as i32);
        }
        Ok(coordinator)
    }
}

/// How often something was seen, by its name.
pub type Counts = BTreeMap<String, usize>;

/// A call on which both agreed, with our reply to it unless it was about offsets.
pub struct Answer {
    pub sender: usize,
    pub reply: Option<Reply>,
}

struct Parked {
    sender: usize,
    frame: Frame,
    socket: Socket,
}

pub struct Pair<'a> {
    pub broker: &'a Broker,
    pub ours: Coordinator,
    pub counts: Counts,
    /// What was sent and answered, to show when the two disagree.
    pub transcript: Vec<String>,
    /// Set when the two chose different leaders, as each may: Kafka's choice, by our id for it.
    pub rival_leader: Option<String>,
    /// Kafka threw an exception at a request that we served, so the two have parted.
    pub kafka_failed: bool,
    our_ids: Ids,
    their_ids: Ids,
    control: Socket,
    idle: Vec<Socket>,
    parked: BTreeMap<u64, Parked>,
    calls: u64,
    /// The leader that both last agreed on.
    leader: String,
}

impl<'a> Pair<'a> {
    pub fn new(broker: &'a Broker, seed: u64) -> Result<Self> {
        Ok(Self {
            broker,
            ours: broker.coordinator(seed)?,
            counts: Counts::new(),
            transcript: Vec::new(),
            rival_leader: None,
            kafka_failed: false,
            our_ids: Ids::default(),
            their_ids: Ids::default(),
            control: Socket::open(&broker.cluster.address(0))?,
            idle: Vec::new(),
            parked: BTreeMap::new(),
            calls: 0,
            leader: String::new(),
        })
    }

    pub fn count(&mut self, what: impl Into<String>) {
        *self.counts.entry(what.into()).or_default() += 1;
    }

    /// Returns the calls, this one or earlier ones, that were answered as a result.
    pub fn send(&mut self, sender: usize, call: &Call, version: i16) -> Result<Vec<Answer>> {
        self.calls += 1;
        self.count("requests");
        self.transcript.push(format!("{}: v{version} {call:?}", self.calls));
        // Generated member ids begin with the client id, so they sort alike on both sides.
        let client_id = format!("c{:03}", self.calls);
        let frame =
            call.frame(version, &client_id, &|id| self.our_ids.translate(id, &self.their_ids))?;
        let mut socket = match self.idle.pop() {
            Some(socket) => socket,
            None => Socket::open(&self.broker.cluster.address(0))?,
        };
        socket.send(&frame)?;
        self.parked.insert(self.calls, Parked { sender, frame, socket });
        let replies = self.ask_ours(call, &call.frame(version, &client_id, &str::to_owned)?)?;

        let mut answers = Vec::new();
        let mut compared = Vec::new();
        for (token, reply) in replies {
            let Parked { sender, frame, mut socket } =
                self.parked.remove(&token).context("we answered twice")?;
            let ours = match &reply {
                Ok(reply) => summarize_reply(reply, &frame, &mut self.our_ids)?,
                Err(error) => Summary { errors: vec![*error], ..Summary::default() },
            };
            self.transcript.push(format!("    -> {token}: {ours:?}"));
            let body = socket.receive(&frame)?;
            let theirs = summarize(frame.key, frame.version, &body, &mut self.their_ids)?;
            self.idle.push(socket);
            compared.push((ours, theirs, reply.as_ref().ok().cloned()));
            answers.push(Answer { sender, reply: reply.ok() });
        }
        let fails = |summary: &Summary| summary.errors == [UNKNOWN_SERVER_ERROR];
        if compared.iter().any(|(ours, theirs, _)| fails(theirs) && !fails(ours)) {
            self.count("ended early: Kafka met an internal error, and we did not");
            self.kafka_failed = true;
            return Ok(Vec::new());
        }
        self.excuse_leaders(&mut compared);
        for (ours, theirs, _) in compared {
            ensure!(ours == theirs, "the replies differ\n  ours:  {ours:?}\n  Kafka: {theirs:?}");
            ours.errors.iter().for_each(|error| self.count(format!("error {error:>3}")));
        }
        Ok(answers)
    }

    /// Our replies by token. An `Err` is the verdict on a call about offsets, 0 included.
    fn ask_ours(&mut self, call: &Call, frame: &Frame) -> Result<Vec<(u64, Result<Reply, i16>)>> {
        let (header, body) = RequestHeader::decode(&frame.bytes[4..])?;
        let (now, version) = (Duration::ZERO, frame.version);
        let verdict = match call {
            Call::Commit { topic, partition, .. } => {
                let committer = committer(&OffsetCommitRequest::decode(body, version)?, version);
                self.ours.validate_commit(now, &committer, [(topic.as_str(), [0; 16], *partition)])
            }
            Call::Fetch { group, member_id, epoch } => {
                self.ours.validate_fetch(group, member_id.as_deref(), *epoch)
            }
            Call::Group(_) => {
                let client_id = header.client_id().unwrap_or_default();
                let request = read_request(frame.key, version, body, client_id, "/127.0.0.1")?;
                self.ours.handle_request(now, self.calls, request);
                while let Some(write) = self.ours.poll_write() {
                    self.ours.handle_appended(write.id(), 0);
                    if body.len() > MAX_BATCH_LEN {
                        self.ours.handle_write_failed(now, 0, -1);
                    }
                }
                self.ours.handle_durable(0, 0);
                let replies = std::iter::from_fn(|| self.ours.poll_reply());
                return Ok(replies.map(|(token, reply)| (token, Ok(reply))).collect());
            }
        };
        Ok(vec![(self.calls, Err(verdict.err().unwrap_or(0)))])
    }

    /// When the leader is gone, Kafka picks the next in the order of a hash of random ids. Any
    /// member that joined will do then, provided that it alone gets the same list of members.
    fn excuse_leaders(&mut self, compared: &mut [(Summary, Summary, Option<Reply>)]) {
        let leads =
            |summary: &Summary| summary.leadership.as_ref().is_some_and(|l| !l.1.is_empty());
        let member_id = |reply: &Option<Reply>| match reply {
            Some(Reply::Join(join)) if join.error == 0 => join.member_id.clone(),
            _ => String::new(),
        };
        let ours = compared.iter().position(|(ours, ..)| leads(ours));
        let theirs = compared.iter().position(|(_, theirs, _)| leads(theirs));
        let (Some(ours), Some(theirs)) = (ours, theirs) else { return };
        let incumbent = std::mem::replace(&mut self.leader, member_id(&compared[ours].2));
        let vacant = incumbent.is_empty() || compared.iter().all(|c| member_id(&c.2) != incumbent);
        // The two leaders may speak different versions, of which not all carry instance ids.
        let members = |summary: &Summary| {
            let members = summary.leadership.iter().flat_map(|(_, members)| members);
            Vec::from_iter(members.map(|(id, _, metadata)| (id.clone(), metadata.clone())))
        };
        if ours != theirs && vacant && members(&compared[ours].0) == members(&compared[theirs].1) {
            self.count("a vacant leadership went to different members");
            self.rival_leader = Some(member_id(&compared[theirs].2));
            for (ours, theirs, _) in compared {
                (ours.leadership, theirs.leadership) = (None, None);
            }
        }
    }

    /// Says that the group was not classic for a while, so that nobody leads it.
    pub fn forget_leader(&mut self) {
        self.leader.clear();
    }

    /// Checks that both describe the group alike, and have the same requests parked.
    pub fn compare_group(&mut self, group: &str) -> Result<()> {
        // A heartbeat queues behind what was sent before it, and waits for that to be written.
        let stranger = HeartbeatRequest::new(group, Identity::new("stranger", None), 0);
        self.control.call(&Call::Group(Request::Heartbeat(stranger)).frame(
            4,
            "probe",
            &str::to_owned,
        )?)?;
        let (request, version) = match self.ours.describe_consumer(group) {
            Ok(_) => (Request::ConsumerDescribe(GroupsRequest::new([group])), 1),
            Err(_) => (Request::Describe(GroupsRequest::new([group])), 6),
        };
        let frame = Call::Group(request.clone()).frame(version, "probe", &str::to_owned)?;
        self.ours.handle_request(Duration::ZERO, 0, request);
        let (_, reply) = self.ours.poll_reply().context("we did not describe the group")?;
        let ours = summarize_reply(&reply, &frame, &mut self.our_ids)?;
        // Kafka shows a change only once the partition's high watermark has passed it.
        let deadline = Instant::now() + Duration::from_secs(3);
        loop {
            let body = self.control.call(&frame)?;
            let theirs = summarize(frame.key, version, &body, &mut self.their_ids)?;
            if theirs == ours {
                break;
            }
            ensure!(
                Instant::now() < deadline,
                "the groups differ\n  ours:  {ours:?}\n  Kafka: {theirs:?}"
            );
            std::thread::sleep(Duration::from_millis(50));
        }
        self.transcript.push(format!("    {:?} {}", ours.state, ours.text));
        self.count(format!("state {}", ours.state.unwrap_or_default()));
        for (token, parked) in &self.parked {
            ensure!(!parked.socket.has_reply()?, "Kafka answered request {token}, which we hold");
        }
        Ok(())
    }
}

pub fn summarize_reply(reply: &Reply, request: &Frame, ids: &mut Ids) -> Result<Summary> {
    let mut body = Vec::new();
    write_reply(reply, request.version, &mut body)?;
    summarize(request.key, request.version, &body, ids)
}
