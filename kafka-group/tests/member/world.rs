//! Several members and our coordinator, joined by a network that can be made to misbehave.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kafka_group::Storage;
use kafka_group::coordinator::{self, Coordinator, Reply};
use kafka_group::member::{
    Config, ConsumerHeartbeatReply, Event, Identity, JoinReply, Member, Peer, Phase, Request,
    Ticket,
};

use crate::rig::secs;
use crate::trace::{self, id};

const TICK: Duration = Duration::from_millis(100);

/// A member, with a host that follows the calling contract.
pub struct Node<S: Storage> {
    pub member: Member<S>,
    /// What the events so far add up to.
    pub owned: BTreeSet<(String, i32)>,
    /// Every event, and every leave sent.
    pub log: Vec<String>,
    /// How long the application takes to hand partitions over.
    pub drain: Duration,
    /// The application neither asks for records nor hands over.
    pub stuck: bool,
    /// Its requests and replies vanish.
    pub cut_off: bool,
    /// The process is gone.
    pub crashed: bool,
    revoking: Vec<(String, i32)>,
    release_at: Option<Duration>,
    flight: Option<Flight>,
}

struct Flight {
    ticket: Ticket,
    token: u64,
    reply: Option<Reply>,
    vanished: bool,
}

pub struct World<S: Storage> {
    pub now: Duration,
    pub nodes: Vec<Node<S>>,
    pub coordinator: Coordinator,
    pub rng: fastrand::Rng,
    /// The percentage of requests, and of replies, that go down with their connection. A reply is
    /// five times as likely to be held up for a tick.
    pub loss: u8,
    topics: BTreeMap<&'static str, u32>,
    log_end: i64,
    tokens: u64,
}

impl<S: Storage> World<S> {
    /// With the topic `t` of six partitions.
    pub fn new(seed: u64) -> Self {
        let config = coordinator::Config::new()
            .with_partitions(1)
            .with_initial_rebalance_delay(secs(1))
            .with_heartbeat_interval(secs(1))
            .with_consumer_session_timeout(secs(10));
        let mut coordinator = Coordinator::new(config, seed).unwrap();
        coordinator.load(0);
        coordinator.finish_load(Duration::ZERO, 0);
        let mut world = Self {
            now: Duration::ZERO,
            nodes: Vec::new(),
            coordinator,
            rng: fastrand::Rng::with_seed(seed),
            loss: 0,
            topics: BTreeMap::new(),
            log_end: 0,
            tokens: 0,
        };
        world.set_topic("t", 6);
        world
    }

    pub fn set_topic(&mut self, name: &'static str, partitions: u32) {
        self.topics.insert(name, partitions);
        self.coordinator.set_topic(name, id(name), partitions as i32);
    }

    /// Starts a member that subscribes to `t`, and returns its index.
    pub fn start(&mut self, config: Config<'_>) -> usize {
        let mut member = Member::new(config, self.rng.u64(..)).unwrap();
        member.subscribe(self.now, ["t"]).unwrap();
        self.nodes.push(Node {
            member,
            owned: BTreeSet::new(),
            log: Vec::new(),
            drain: TICK,
            stuck: false,
            cut_off: false,
            crashed: false,
            revoking: Vec::new(),
            release_at: None,
            flight: None,
        });
        self.nodes.len() - 1
    }

    pub fn close(&mut self, index: usize) {
        self.nodes[index].member.close(self.now, Default::default(), secs(5));
        while self.nodes[index].is_live() {
            self.tick();
        }
    }

    /// The coordinator is rebuilt from its stored state.
    pub fn fail_over(&mut self) {
        self.collect_replies();
        let records: Vec<_> = self.coordinator.snapshot(0).unwrap().collect();
        self.coordinator.unload(0);
        self.coordinator.load(0);
        records.into_iter().for_each(|record| assert!(self.coordinator.replay(0, record)));
        self.coordinator.finish_load(self.now, 0);
    }

    pub fn run(&mut self, time: Duration) {
        (0..time.div_duration_f32(TICK).round() as u32).for_each(|_| self.tick());
    }

    /// Runs until every subscribed partition has one owner and nothing has changed for a while.
    #[track_caller]
    pub fn settle(&mut self) {
        let mut calm = 0;
        for _ in 0..1500 {
            self.tick();
            calm = if self.is_settled() { calm + 1 } else { 0 };
            if calm == 40 {
                return;
            }
        }
        panic!("the group did not settle: {}", self.describe());
    }

    fn is_settled(&self) -> bool {
        let live = || self.nodes.iter().filter(|node| node.is_live());
        let wanted: BTreeSet<_> = live().flat_map(|node| node.member.subscription()).collect();
        let partitions: u32 = wanted.iter().filter_map(|topic| self.topics.get(topic)).sum();
        live().all(|node| matches!(node.member.phase(), Phase::Stable | Phase::Unsubscribed))
            && live().map(|node| node.owned.len()).sum::<usize>() == partitions as usize
    }

    fn describe(&self) -> String {
        let nodes = self.nodes.iter().map(|node| format!("\n{:?}\n  {:?}", node.member, node.log));
        format!("at {:?}{}", self.now, nodes.collect::<String>())
    }

    fn tick(&mut self) {
        self.now += TICK;
        self.coordinator.handle_timeout(self.now);
        for index in 0..self.nodes.len() {
            self.collect_replies();
            if !self.nodes[index].crashed {
                self.receive(index);
                self.nodes[index].act(self.now, &self.topics);
                self.transmit(index);
            }
        }
        let mut owned = BTreeSet::new();
        for partition in
            self.nodes.iter().filter(|node| node.knows_its_place()).flat_map(|node| &node.owned)
        {
            assert!(owned.insert(partition), "{partition:?} has two owners {}", self.describe());
        }
    }

    fn collect_replies(&mut self) {
        while let Some(write) = self.coordinator.poll_write() {
            self.log_end += 1;
            self.coordinator.handle_appended(write.id(), self.log_end);
            self.coordinator.handle_durable(0, self.log_end);
        }
        while let Some((token, reply)) = self.coordinator.poll_reply() {
            let mut flights = self.nodes.iter_mut().filter_map(|node| node.flight.as_mut());
            if let Some(flight) = flights.find(|flight| flight.token == token) {
                flight.reply = Some(reply);
            }
        }
    }

    fn receive(&mut self, index: usize) {
        let (node, now) = (&mut self.nodes[index], self.now);
        let Some(flight) = &mut node.flight else { return };
        flight.vanished |= node.cut_off && flight.reply.is_some();
        let ticket = flight.ticket;
        if node.member.is_abandoned(ticket) || self.rng.u8(..100) < self.loss {
            self.coordinator.cancel(flight.token);
            node.member.handle_failure(now, ticket);
            node.flight = None;
        } else if flight.vanished {
            // The member no longer waits for some requests, but the connection's clock does.
            if self.rng.u8(..100) == 0 {
                node.member.handle_failure(now, ticket);
                node.flight = None;
            }
        } else if let Some(reply) = flight.reply.take_if(|_| self.rng.u8(..100) >= 5 * self.loss) {
            node.flight = None;
            deliver(&mut node.member, now, ticket, reply);
        }
    }

    fn transmit(&mut self, index: usize) {
        let node = &mut self.nodes[index];
        if node.flight.is_some() {
            return;
        }
        let Some((ticket, request)) = node.member.poll_request(self.now) else { return };
        let words = trace::request(request.clone());
        trace::note(self.now, &(index, &words));
        if words.starts_with("leave") || words.starts_with("epoch -") {
            node.log.push(words);
        }
        self.tokens += 1;
        let vanished = node.cut_off || self.rng.u8(..100) < self.loss;
        node.flight = Some(Flight { ticket, token: self.tokens, reply: None, vanished });
        if !vanished {
            self.coordinator.handle_request(self.now, self.tokens, convert(request));
        }
    }
}

impl<S: Storage> Node<S> {
    pub fn is_live(&self) -> bool {
        !self.crashed && !matches!(self.member.phase(), Phase::Closed | Phase::Failed)
    }

    /// A member cannot tell a join or sync that has vanished from one that is parked, so for that
    /// long it can be wrong about what it owns. One that is stuck reads nothing.
    fn knows_its_place(&self) -> bool {
        let parked = matches!(self.member.phase(), Phase::Joining | Phase::Syncing);
        let is_cut_off = parked && self.flight.as_ref().is_some_and(|flight| flight.vanished);
        !(self.crashed || self.stuck || is_cut_off)
    }

    fn act(&mut self, now: Duration, topics: &BTreeMap<&str, u32>) {
        if !self.stuck {
            self.member.want_more(now);
            if self.release_at.take_if(|at| *at <= now).is_some() {
                self.revoking.drain(..).for_each(|partition| _ = self.owned.remove(&partition));
                self.member.release(now);
            }
        }
        self.member.handle_timeout(now);
        if self.member.wants_coordinator() {
            self.member.set_coordinator(now, 1);
        }
        if self.member.metadata_due(now) || now.subsec_millis() == 0 {
            for name in self.member.metadata_topics().map(str::to_owned).collect::<Vec<_>>() {
                match topics.get(name.as_str()) {
                    Some(partitions) => {
                        self.member.handle_topic(now, &name, id(&name), *partitions, [])
                    }
                    None => self.member.handle_missing_topic(now, &name),
                }
            }
        }
        self.read_events(now);
    }

    fn read_events(&mut self, now: Duration) {
        let key = |partition: kafka_group::member::Partition<'_>| {
            (partition.topic.to_owned(), partition.partition)
        };
        while let Some(event) = self.member.poll_event() {
            trace::note(now, &event);
            self.log.push(trace::event(event.clone()));
            match event {
                Event::Assigned { partitions, .. } => {
                    partitions.for_each(|partition| assert!(self.owned.insert(key(partition))));
                }
                Event::Revoke { partitions, .. } => {
                    self.revoking.extend(partitions.map(key));
                    self.release_at.get_or_insert(now + self.drain);
                }
                Event::Lost { partitions, .. } => {
                    partitions.for_each(|partition| _ = self.owned.remove(&key(partition)));
                    self.revoking.retain(|partition| self.owned.contains(partition));
                }
                _ => {}
            }
        }
        assert!(self.member.assignment().map(key).eq(self.owned.iter().cloned()), "{:?}", self.log);
    }
}

fn convert(request: Request<'_>) -> coordinator::Request {
    let who = |identity: Identity<'_>| {
        coordinator::Identity::new(identity.member_id, identity.instance_id)
    };
    match request {
        Request::Join { identity, session_timeout_ms, rebalance_timeout_ms, protocols, .. } => {
            let protocols =
                protocols.map(|(name, metadata)| coordinator::Protocol::new(name, metadata));
            let mut join = coordinator::JoinRequest::new("g", who(identity), protocols.collect());
            join.session_timeout_ms = session_timeout_ms;
            join.rebalance_timeout_ms = rebalance_timeout_ms;
            coordinator::Request::Join(join)
        }
        Request::Sync { identity, assignments, .. } => {
            let mut sync = coordinator::SyncRequest::new("g", who(identity), identity.generation);
            sync.assignments =
                assignments.map(|(member, bytes)| (member.into(), bytes.into())).collect();
            coordinator::Request::Sync(sync)
        }
        Request::Heartbeat { identity, .. } => coordinator::Request::Heartbeat(
            coordinator::HeartbeatRequest::new("g", who(identity), identity.generation),
        ),
        Request::Describe { .. } => {
            coordinator::Request::Describe(coordinator::GroupsRequest::new(["g"]))
        }
        Request::Leave { identity, .. } => {
            coordinator::Request::Leave(coordinator::LeaveRequest::new("g", vec![who(identity)]))
        }
        Request::ConsumerHeartbeat {
            identity, rebalance_timeout_ms, topics, regex, owned, ..
        } => {
            let mut beat =
                coordinator::ConsumerHeartbeatRequest::new("g", who(identity), identity.generation);
            beat.rebalance_timeout_ms = rebalance_timeout_ms;
            beat.topics = topics.map(|topics| topics.map(String::from).collect());
            beat.regex = regex.map(String::from);
            beat.owned = owned.map(|owned| {
                owned.flat_map(|(id, indexes)| indexes.map(move |index| (id, index))).collect()
            });
            coordinator::Request::ConsumerHeartbeat(beat)
        }
        other => panic!("unknown request {other:?}"),
    }
}

fn deliver<S: Storage>(member: &mut Member<S>, now: Duration, ticket: Ticket, reply: Reply) {
    let code = match reply {
        Reply::Join(join) => {
            let protocol = join.protocol.unwrap_or_default();
            let reply = JoinReply::new(&join.member_id, join.generation, &join.leader, &protocol)
                .with_error_code(join.error)
                .with_skip_assignment(join.skip_assignment);
            let peers = join.members.iter();
            let peers = peers.map(|(who, metadata)| {
                Peer::new(&who.member_id, who.instance_id.as_deref(), metadata)
            });
            return member.handle_join(now, ticket, reply, peers);
        }
        Reply::Sync(sync) if sync.error == 0 => {
            return member.handle_sync(now, ticket, &sync.assignment);
        }
        Reply::Describe(reply) => match &reply.groups[0].1 {
            Ok(group) => {
                let blobs = group.members.iter().map(|it| (&it.metadata[..], &it.assignment[..]));
                return member.handle_describe(now, ticket, blobs);
            }
            Err(code) => *code,
        },
        Reply::Heartbeat(beat) if beat.error == 0 => return member.handle_heartbeat(now, ticket),
        Reply::Leave(leave) if leave.error == 0 => return member.handle_leave(now, ticket),
        Reply::ConsumerHeartbeat(beat) if beat.error == 0 => {
            let reply = ConsumerHeartbeatReply::new(beat.epoch, beat.heartbeat_interval_ms);
            return member.handle_consumer_heartbeat(now, ticket, reply, beat.assignment);
        }
        Reply::Sync(sync) => sync.error,
        Reply::Heartbeat(beat) => beat.error,
        Reply::Leave(leave) => leave.error,
        Reply::ConsumerHeartbeat(beat) => beat.error,
        other => panic!("unknown reply {other:?}"),
    };
    member.handle_error(now, ticket, code, None);
}
