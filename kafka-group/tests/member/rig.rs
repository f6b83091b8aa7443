//! One member, with the test in the coordinator's place.

use std::time::Duration;

use kafka_group::Storage;
use kafka_group::assignor::{Assignment, CooperativeSticky, Range, SubscriptionWriter};
use kafka_group::member::{
    CommitGate, Config, ConsumerHeartbeatReply, JoinReply, Member, Peer, Protocol, Reason, Request,
    Ticket,
};

use crate::trace::{self, id, parse};

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

const BASE: Config<'static> = Config::new("g").with_max_poll_interval(secs(30));
pub const CLASSIC: Config<'static> = BASE.with_session_timeout(secs(10));
pub const EAGER: Config<'static> = CLASSIC.with_assignors(&[&Range]);
pub const COOPERATIVE: Config<'static> = CLASSIC.with_assignors(&[&CooperativeSticky]);
pub const KIP_848: Config<'static> =
    BASE.with_protocol(Protocol::Consumer).with_broker_session_timeout(secs(10));
pub const ALL: [Config<'static>; 3] = [EAGER, COOPERATIVE, KIP_848];

pub struct Rig<S: Storage> {
    pub member: Member<S>,
    pub now: Duration,
    ticket: Option<Ticket>,
    /// The first protocol of the latest join, which replies elect.
    offered: String,
    /// What the latest join or leave told the broker.
    pub reason: Option<Reason>,
}

impl<S: Storage> Rig<S> {
    pub fn unsubscribed(config: Config<'_>) -> Self {
        let mut member = Member::new(config, 7).unwrap();
        let now = secs(1000);
        member.set_coordinator(now, 1);
        Self { member, now, ticket: None, offered: String::new(), reason: None }
    }

    /// Subscribed to `t`, with nothing sent yet.
    pub fn new(config: Config<'_>) -> Self {
        let mut rig = Self::unsubscribed(config);
        rig.subscribe(&["t"]);
        rig
    }

    /// A follower `m`, or a KIP-848 member, in generation 1, with nothing left to send or report.
    pub fn owning(config: Config<'_>, partitions: &str) -> Self {
        let mut rig = Self::new(config);
        rig.send();
        rig.admit(1, partitions);
        rig.reports(&[&format!("assigned [{partitions}] Subscribed")]);
        if !rig.is_classic() {
            rig.sends(&format!("epoch 1 owning [{partitions}]"));
            rig.ok();
        }
        rig.sends_nothing();
        rig
    }

    pub fn is_classic(&self) -> bool {
        self.member.protocol() == Protocol::Classic
    }

    pub fn subscribe(&mut self, topics: &[&str]) {
        self.member.subscribe(self.now, topics.iter().copied()).unwrap();
    }

    pub fn ticket(&self) -> Ticket {
        self.ticket.expect("nothing has been sent")
    }

    pub fn try_send(&mut self) -> Option<String> {
        let (ticket, request) = self.member.poll_request(self.now)?;
        trace::note(self.now, &(ticket, &request));
        self.ticket = Some(ticket);
        if let Request::Join { reason, .. } | Request::Leave { reason, .. } = request {
            self.reason = Some(reason);
        }
        if let Request::Join { protocols, .. } = &request {
            self.offered = protocols.clone().next().unwrap().0.into();
        }
        Some(trace::request(request))
    }

    #[track_caller]
    pub fn send(&mut self) -> String {
        assert!(self.member.request_due(self.now), "nothing is due: {:?}", self.member);
        self.try_send().unwrap()
    }

    #[track_caller]
    pub fn sends(&mut self, expected: &str) {
        assert_eq!(self.send(), expected);
    }

    #[track_caller]
    pub fn sends_nothing(&mut self) {
        assert_eq!(self.try_send(), None);
        assert!(!self.member.request_due(self.now));
    }

    /// Nothing goes out at once, and `expected` does when the member next asks to be woken.
    #[track_caller]
    pub fn sends_later(&mut self, expected: &str) {
        self.sends_nothing();
        self.wake();
        self.sends(expected);
    }

    pub fn events(&mut self) -> Vec<String> {
        let events: Vec<_> =
            std::iter::from_fn(|| self.member.poll_event().map(trace::event)).collect();
        trace::note(self.now, &(&events, self.member.status()));
        events
    }

    #[track_caller]
    pub fn reports(&mut self, expected: &[&str]) {
        assert_eq!(self.events(), expected);
    }

    /// The last event is a final error that contains `words`, and the member is inert.
    #[track_caller]
    pub fn fails_with(&mut self, words: &str) {
        let last = self.events().pop().unwrap_or_default();
        assert!(last.starts_with("failed: ") && last.contains(words), "{last:?} lacks {words:?}");
        assert_eq!(self.member.poll_timeout(), None);
        self.sends_nothing();
    }

    pub fn owned(&self) -> String {
        trace::names(self.member.assignment())
    }

    /// The generation under which a commit could go out now.
    pub fn commits_as(&self) -> Option<i32> {
        match self.member.commit_gate() {
            CommitGate::Open(identity) => Some(identity.generation),
            _ => None,
        }
    }

    pub fn wake(&mut self) {
        self.now = self.member.poll_timeout().expect("the member has no deadline");
        self.member.handle_timeout(self.now);
    }

    pub fn sleep(&mut self, time: Duration) {
        self.now += time;
        self.member.handle_timeout(self.now);
    }

    /// Lets `time` pass while every heartbeat succeeds, and returns how many there were.
    #[track_caller]
    pub fn beat_for(&mut self, time: Duration) -> usize {
        let (end, mut beats) = (self.now + time, 0);
        while self.now < end {
            if let Some(request) = self.try_send() {
                assert!(request.starts_with("heartbeat") || request == "epoch 1", "{request}");
                self.ok();
                beats += 1;
            }
            self.sleep(self.member.poll_timeout().unwrap().min(end) - self.now);
        }
        beats
    }

    /// Waits for the next heartbeat, and sends it.
    pub fn beat(&mut self) -> String {
        if !self.member.request_due(self.now) {
            self.wake();
        }
        self.send()
    }

    pub fn release(&mut self) {
        self.member.release(self.now);
    }

    pub fn error(&mut self, code: i16) {
        self.member.handle_error(self.now, self.ticket(), code, None);
    }

    pub fn disconnect(&mut self) {
        self.member.handle_failure(self.now, self.ticket());
    }

    /// Answers a heartbeat or a leave with no news.
    pub fn ok(&mut self) {
        // The member takes only the reply that suits its ticket.
        self.member.handle_heartbeat(self.now, self.ticket());
        self.member.handle_leave(self.now, self.ticket());
        self.epoch(self.member.status().generation.unwrap_or(-1), None);
    }

    pub fn epoch(&mut self, epoch: i32, assignment: Option<&str>) {
        let assignment =
            assignment.map(|text| parse(text).map(|(topic, index)| (id(topic), index)));
        let reply = ConsumerHeartbeatReply::new(epoch, 3000);
        self.member.handle_consumer_heartbeat(self.now, self.ticket(), reply, assignment);
    }

    pub fn follow(&mut self, generation: i32) {
        let reply = JoinReply::new("m", generation, "leader", &self.offered);
        self.member.handle_join(self.now, self.ticket(), reply, []);
    }

    pub fn lead(&mut self, generation: i32, members: &[(&str, Vec<u8>)]) {
        let reply = JoinReply::new("m", generation, "m", &self.offered);
        let peers = members.iter().map(|(id, metadata)| Peer::new(id, None, metadata));
        self.member.handle_join(self.now, self.ticket(), reply, peers);
    }

    pub fn synced(&mut self, partitions: &str) {
        let mut bytes = [0; 512];
        let len = Assignment::write(3, parse(partitions), None, &mut bytes).unwrap();
        self.member.handle_sync(self.now, self.ticket(), &bytes[..len]);
    }

    /// Answers the join in flight, and all that follows, up to the assignment.
    #[track_caller]
    pub fn admit(&mut self, generation: i32, partitions: &str) {
        if self.is_classic() {
            self.follow(generation);
            self.sends(&format!("sync {generation}"));
            self.synced(partitions);
        } else {
            parse(partitions).for_each(|(topic, _)| self.topic(topic, 4));
            self.epoch(generation, Some(partitions));
        }
    }

    pub fn topic(&mut self, name: &str, partitions: u32) {
        self.member.handle_topic(self.now, name, id(name), partitions, []);
    }
}

pub fn subscription(topics: &str) -> Vec<u8> {
    written(SubscriptionWriter::new(), topics, "")
}

pub fn written(writer: SubscriptionWriter<'_>, topics: &str, owned: &str) -> Vec<u8> {
    let mut bytes = vec![0; 512];
    let len = writer.write(topics.split_whitespace(), parse(owned), &mut bytes).unwrap();
    bytes.truncate(len);
    bytes
}
