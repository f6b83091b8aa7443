//! A host for stories: one log partition, a virtual clock, and shorthands for requests.

use std::collections::BTreeMap;
use std::time::Duration;

use kafka_group::assignor::{Assignment, SubscriptionWriter};
use kafka_group::coordinator::*;

pub const GROUP: &str = "g";
pub const T: [u8; 16] = [1; 16];
pub const U: [u8; 16] = [2; 16];
pub const WALL_CLOCK: i64 = 1_000_000;

pub const LOADING: i16 = 14;
pub const NOT_AVAILABLE: i16 = 15;
pub const NOT_COORDINATOR: i16 = 16;
pub const ILLEGAL_GENERATION: i16 = 22;
pub const INCONSISTENT_PROTOCOL: i16 = 23;
pub const INVALID_GROUP_ID: i16 = 24;
pub const UNKNOWN_MEMBER: i16 = 25;
pub const REBALANCING: i16 = 27;
pub const NON_EMPTY: i16 = 68;
pub const NOT_FOUND: i16 = 69;
pub const ID_REQUIRED: i16 = 79;
pub const FULL: i16 = 81;
pub const FENCED_INSTANCE: i16 = 82;
pub const FENCED_EPOCH: i16 = 110;
pub const STALE_EPOCH: i16 = 113;

/// Nothing is delayed unless a story asks for it.
pub const PROMPT: Config = Config::new()
    .with_partitions(1)
    .with_initial_rebalance_delay(Duration::ZERO)
    .with_assignment_interval(Duration::ZERO);

pub struct Host {
    pub coordinator: Coordinator,
    pub now: Duration,
    pub log: Vec<Record>,
    /// While set, writes are appended but do not become durable.
    pub disk_stalled: bool,
    durable: usize,
    config: Config,
    tokens: u64,
    replies: BTreeMap<u64, Reply>,
}

impl Host {
    pub fn new() -> Self {
        Self::with(PROMPT)
    }

    /// Topic `t` has two partitions and `u` has one.
    pub fn with(config: Config) -> Self {
        Self::load(config, Vec::new(), Duration::ZERO)
    }

    pub fn load(config: Config, log: Vec<Record>, now: Duration) -> Self {
        let mut coordinator = Coordinator::new(config, log.len() as u64).unwrap();
        coordinator.set_wall_clock(Duration::ZERO, WALL_CLOCK);
        coordinator.set_topic("t", T, 2);
        coordinator.set_topic("u", U, 1);
        coordinator.load(0);
        log.iter().for_each(|record| assert!(coordinator.replay(0, record.clone())));
        coordinator.finish_load(now, 0);
        let (durable, replies) = (log.len(), BTreeMap::new());
        Self { coordinator, now, log, disk_stalled: false, durable, config, tokens: 0, replies }
    }

    pub fn restart(&mut self) {
        *self = Self::load(self.config, self.log[..self.durable].to_vec(), self.now);
    }

    pub fn pump(&mut self) {
        while let Some(write) = self.coordinator.poll_write() {
            self.log.extend_from_slice(write.records());
            self.coordinator.handle_appended(write.id(), self.log.len() as i64);
        }
        if !self.disk_stalled {
            self.durable = self.log.len();
            self.coordinator.handle_durable(0, self.durable as i64);
            if self.coordinator.poll_timeout() == Some(Duration::ZERO) {
                return self.pump();
            }
        }
        while let Some((token, reply)) = self.coordinator.poll_reply() {
            assert_eq!(self.replies.insert(token, reply), None);
        }
    }

    pub fn fail_writes(&mut self) {
        self.log.truncate(self.durable);
        self.coordinator.handle_write_failed(self.now, 0, NOT_AVAILABLE);
        self.disk_stalled = false;
        self.pump();
    }

    /// Lets time pass, calling the coordinator only when it asks.
    pub fn wait(&mut self, ms: u64) {
        let end = self.now + Duration::from_millis(ms);
        while let Some(time) = self.coordinator.poll_timeout().filter(|time| *time <= end) {
            assert!(time > self.now, "a timer is stuck");
            self.now = time;
            self.coordinator.handle_timeout(time);
            self.pump();
        }
        self.now = end;
    }

    pub fn send(&mut self, request: Request) -> u64 {
        self.tokens += 1;
        self.coordinator.handle_request(self.now, self.tokens, request);
        self.pump();
        self.tokens
    }

    pub fn is_parked(&self, token: u64) -> bool {
        !self.replies.contains_key(&token)
    }

    #[track_caller]
    pub fn reply(&mut self, token: u64) -> Reply {
        self.replies.remove(&token).expect("the request is still parked")
    }

    #[track_caller]
    pub fn ask(&mut self, request: Request) -> Reply {
        let token = self.send(request);
        self.reply(token)
    }

    pub fn join(&mut self, request: JoinRequest) -> u64 {
        self.send(Request::Join(request))
    }

    #[track_caller]
    pub fn joined(&mut self, token: u64) -> JoinReply {
        let Reply::Join(reply) = self.reply(token) else { panic!("not a join") };
        reply
    }

    #[track_caller]
    pub fn join_now(&mut self, request: JoinRequest) -> JoinReply {
        let token = self.join(request);
        self.joined(token)
    }

    pub fn sync(
        &mut self,
        member: &Identity,
        generation: i32,
        shares: &[(&Identity, &[u8])],
    ) -> u64 {
        let mut request = SyncRequest::new(GROUP, member.clone(), generation);
        request.assignments =
            shares.iter().map(|(to, bytes)| (to.member_id.clone(), bytes.to_vec())).collect();
        self.send(Request::Sync(request))
    }

    #[track_caller]
    pub fn synced(&mut self, token: u64) -> Result<Vec<u8>, i16> {
        let Reply::Sync(reply) = self.reply(token) else { panic!("not a sync") };
        if reply.error == 0 { Ok(reply.assignment) } else { Err(reply.error) }
    }

    #[track_caller]
    pub fn sync_now(&mut self, member: &Identity, generation: i32) -> Result<Vec<u8>, i16> {
        let token = self.sync(member, generation, &[]);
        self.synced(token)
    }

    #[track_caller]
    pub fn heartbeat(&mut self, member: &Identity, generation: i32) -> i16 {
        let request = HeartbeatRequest::new(GROUP, member.clone(), generation);
        let Reply::Heartbeat(HeartbeatReply { error, .. }) = self.ask(Request::Heartbeat(request))
        else {
            panic!()
        };
        error
    }

    #[track_caller]
    pub fn leave(&mut self, member: &Identity) -> i16 {
        let request = LeaveRequest::new(GROUP, vec![member.clone()]);
        let Reply::Leave(reply) = self.ask(Request::Leave(request)) else { panic!() };
        reply.members[0].1
    }

    #[track_caller]
    pub fn beat(&mut self, request: ConsumerHeartbeatRequest) -> ConsumerHeartbeatReply {
        let Reply::ConsumerHeartbeat(reply) = self.ask(Request::ConsumerHeartbeat(request)) else {
            panic!("not a heartbeat")
        };
        reply
    }

    /// The epoch and the assignment that a successful heartbeat brings.
    #[track_caller]
    pub fn told(&mut self, request: ConsumerHeartbeatRequest) -> (i32, Option<Vec<Partition>>) {
        let reply = self.beat(request);
        assert_eq!(reply.error, 0, "{reply:?}");
        (reply.epoch, reply.assignment)
    }

    #[track_caller]
    pub fn classic(&self) -> ClassicDescription {
        self.coordinator.describe(GROUP).unwrap()
    }

    #[track_caller]
    pub fn consumers(&self) -> ConsumerDescription {
        self.coordinator.describe_consumer(GROUP).unwrap()
    }

    /// A stable classic group at generation 2. The leader has partition 0 of `t`, and the
    /// follower partition 1.
    pub fn form_pair(&mut self, instances: [Option<&str>; 2]) -> [Identity; 2] {
        let first = self.join_now(join(&Identity::new("", instances[0])));
        let a = Identity::new(&first.member_id, instances[0]);
        let second = self.join(join(&Identity::new("", instances[1])));
        assert_eq!(self.join_now(join(&a)).generation, 2);
        let b = Identity::new(&self.joined(second).member_id, instances[1]);
        let token = self.sync(&a, 2, &[(&a, &share(&[0])), (&b, &share(&[1]))]);
        assert_eq!(self.synced(token), Ok(share(&[0])));
        assert_eq!(self.sync_now(&b, 2), Ok(share(&[1])));
        [a, b]
    }
}

pub fn dynamic(member_id: &str) -> Identity {
    Identity::new(member_id, None)
}

/// A subscription to `topics`, holding these partitions of `t`.
pub fn subscription(topics: &[&str], owned: &[i32]) -> Vec<u8> {
    let mut out = vec![0; 256];
    let owned = owned.iter().map(|index| ("t", *index));
    let len = SubscriptionWriter::new().write(topics.iter().copied(), owned, &mut out).unwrap();
    out[..len].to_vec()
}

/// An assignment of these partitions of `t`.
pub fn share(partitions: &[i32]) -> Vec<u8> {
    let mut out = vec![0; 256];
    let len = Assignment::write(3, partitions.iter().map(|i| ("t", *i)), None, &mut out).unwrap();
    out[..len].to_vec()
}

/// A join for topic `t` that is admitted in one step, with a session of 10 s and 30 s to rejoin.
pub fn join(member: &Identity) -> JoinRequest {
    let protocols = vec![Protocol::new("range", &subscription(&["t"], &[]))];
    let mut request = JoinRequest::new(GROUP, member.clone(), protocols);
    request.session_timeout_ms = 10_000;
    request.rebalance_timeout_ms = 30_000;
    request.can_retry_with_id = false;
    request
}

/// A KIP-848 join for topic `t` under the range assignor, with 30 s to give up partitions.
pub fn enter(member: &Identity) -> ConsumerHeartbeatRequest {
    let mut request = holding(member, 0, &[]);
    request.topics = Some(vec!["t".into()]);
    request.rebalance_timeout_ms = Some(30_000);
    request.assignor = Some("range".into());
    request
}

pub fn plain(member: &Identity, epoch: i32) -> ConsumerHeartbeatRequest {
    ConsumerHeartbeatRequest::new(GROUP, member.clone(), epoch)
}

/// A KIP-848 heartbeat that reports these partitions of `t`.
pub fn holding(member: &Identity, epoch: i32, owned: &[i32]) -> ConsumerHeartbeatRequest {
    changed(plain(member, epoch), |request| request.owned = of_t(owned))
}

pub fn of_t(partitions: &[i32]) -> Option<Vec<Partition>> {
    Some(partitions.iter().map(|index| (T, *index)).collect())
}

pub fn changed<R>(mut request: R, change: impl FnOnce(&mut R)) -> R {
    change(&mut request);
    request
}
