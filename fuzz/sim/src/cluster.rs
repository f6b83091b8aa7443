use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use fastrand::Rng;
use kafka_wire::{ApiKey, ErrorCode};

use crate::connection::Connection;
use crate::faults::Faults;
use crate::groups::Shard;
use crate::limits::Limits;
use crate::node::Node;
use crate::settings::Settings;
use crate::share::{self, Shares};
use crate::topics::{OFFSETS_TOPIC, Topic};
use crate::transactions::{self, Transactions};
use crate::{Config, ConnectionId, Error, api};

/// Brokers with their topics, groups and connections. See the [crate](crate).
///
/// Every method that takes `now` first handles the timeouts that are due, and afterwards answers
/// whatever has become answerable. A `now` earlier than the last one counts as the last one.
#[derive(Debug)]
pub struct Cluster {
    pub(crate) id: String,
    pub(crate) now: Duration,
    pub(crate) rng: Rng,
    pub(crate) nodes: Vec<Node>,
    pub(crate) topics: BTreeMap<String, Topic>,
    pub(crate) topic_names: BTreeMap<[u8; 16], String>,
    /// The topics' names with `_` for `.`. Kafka lets no two be the same.
    pub(crate) folded_names: BTreeSet<String>,
    /// Of all topics together.
    pub(crate) partition_count: usize,
    /// The memory that the logs hold, apart from those of the offsets topic.
    pub(crate) log_bytes: usize,
    pub(crate) settings: Settings,
    pub(crate) limits: Limits,
    /// One for each partition of the offsets topic.
    pub(crate) shards: Vec<Shard>,
    pub(crate) transactions: Transactions,
    pub(crate) shares: Shares,
    pub(crate) connections: BTreeMap<ConnectionId, Connection>,
    /// The connections that may be able to start their next request.
    pub(crate) ready: BTreeSet<ConnectionId>,
    /// Whether the parked fetches should look again.
    pub(crate) logs_changed: bool,
    pub(crate) next_connection: u64,
    pub(crate) next_sweep: Duration,
    pub(crate) sweep_interval: Duration,
    pub(crate) request_counts: BTreeMap<i16, u64>,
    pub(crate) offer: Vec<(ApiKey, i16, i16)>,
    pub(crate) default_partitions: i32,
    pub(crate) replication_factor: usize,
    pub(crate) load_delay: Duration,
    pub(crate) auto_create_topics: bool,
    /// Our coordinator rebalances when a static member returns with other topics. Kafka's does not,
    /// and with this, ours is not shown them.
    pub(crate) hides_returning_topics: bool,
    pub(crate) faults: Faults,
    wall_clock: i64,
}

impl Cluster {
    /// A running cluster. Topic ids, member ids and the placement of partitions come from `seed`.
    pub fn new(mut config: Config<'_>, seed: u64) -> Result<Self, Error> {
        if config.nodes == 0 || config.replication_factor == 0 {
            let reason = "a cluster needs at least one node, and one replica of each partition";
            return Err(Error::new(ErrorCode::INVALID_CONFIG, reason));
        }
        let settings = Settings::new(&mut config)?;
        if !(0..=transactions::Config::MAX_VERSION).contains(&config.transactions.version) {
            let reason = "`transaction.version` must be 0, 1 or 2";
            return Err(Error::new(ErrorCode::INVALID_CONFIG, reason));
        }
        if !(0..=share::Config::MAX_VERSION).contains(&config.share.version) {
            return Err(Error::new(ErrorCode::INVALID_CONFIG, "`share.version` must be 0 or 1"));
        }
        let mut rng = Rng::with_seed(seed);
        let nodes = (0..config.nodes).map(|id| Node::new(id, &config, rng.u64(..)));
        let mut cluster = Self {
            id: config.cluster_id.into(),
            now: Duration::ZERO,
            nodes: nodes.collect::<Result<_, _>>()?,
            rng,
            topics: BTreeMap::new(),
            topic_names: BTreeMap::new(),
            folded_names: BTreeSet::new(),
            partition_count: 0,
            log_bytes: 0,
            settings,
            limits: config.limits,
            shards: vec![Shard::default(); config.offsets_partitions.into()],
            transactions: Transactions::new(
                config.transactions,
                config.nodes,
                config.replication_factor,
            ),
            shares: Shares::default(),
            connections: BTreeMap::new(),
            ready: BTreeSet::new(),
            logs_changed: false,
            next_connection: 0,
            next_sweep: Duration::ZERO,
            sweep_interval: config.sweep_interval,
            request_counts: BTreeMap::new(),
            offer: api::offer(config.max_versions),
            default_partitions: config.default_partitions,
            replication_factor: config.replication_factor.into(),
            load_delay: Duration::ZERO,
            auto_create_topics: config.auto_create_topics,
            hides_returning_topics: false,
            faults: Faults::default(),
            wall_clock: config.wall_clock,
        };
        cluster.add_topic(OFFSETS_TOPIC, config.offsets_partitions.into())?;
        for &(name, partitions) in config.topics {
            cluster.add_topic(name, partitions)?;
        }
        (0..config.offsets_partitions).for_each(|shard| cluster.begin_load(shard.into()));
        cluster.handle_timeout(Duration::ZERO);
        cluster.load_delay = config.load_delay;
        Ok(cluster)
    }

    /// When to call [`Cluster::handle_timeout`].
    pub fn poll_timeout(&self) -> Option<Duration> {
        let groups = self.nodes.iter().filter_map(|node| node.groups.poll_timeout());
        let loads = self.shards.iter().filter_map(|shard| shard.loaded_at);
        let fetches = self.connections.values().filter_map(Connection::deadline);
        let others = self.transactions.poll_timeout().into_iter().chain(self.shares.poll_timeout());
        groups.chain(loads).chain(fetches).chain(others).min()
    }

    /// Ends the sessions, rebalances, loads, transactions, locks and fetches whose time is up.
    pub fn handle_timeout(&mut self, now: Duration) {
        self.now = self.now.max(now);
        self.finish_loads();
        self.nodes.iter_mut().for_each(|node| node.groups.handle_timeout(self.now));
        self.expire_locks();
        self.settle();
        self.expire_offsets();
    }

    /// The host and port that a node advertises: `node-0` and 9092 for the first, unless
    /// [changed](Cluster::set_address).
    pub fn address(&self, node: i32) -> Option<(&str, u16)> {
        self.node(node).ok().map(|node| (node.host.as_str(), node.port))
    }

    /// The node that advertises this address.
    pub fn node_at(&self, host: &str, port: u16) -> Option<i32> {
        self.nodes.iter().find(|node| node.host == host && node.port == port).map(|node| node.id)
    }

    /// Changes the address that a node advertises.
    pub fn set_address(&mut self, node: i32, host: &str, port: u16) -> Result<(), Error> {
        self.node(node)?;
        let node = &mut self.nodes[node as usize];
        (node.host, node.port) = (host.into(), port);
        Ok(())
    }

    /// Closes the node's connections and refuses new ones. What it led goes to another replica,
    /// or has no leader until one starts.
    pub fn stop_node(&mut self, now: Duration, node: i32) -> Result<(), Error> {
        self.change(now, |cluster| cluster.set_running(node, false))
    }

    /// Starts a stopped node. It leads only the partitions that had no leader.
    pub fn start_node(&mut self, now: Duration, node: i32) -> Result<(), Error> {
        self.change(now, |cluster| cluster.set_running(node, true))
    }

    /// Makes every node forget its fetch sessions, as one does whose cache is full.
    pub fn forget_fetch_sessions(&mut self) {
        self.nodes.iter_mut().for_each(|node| node.sessions.clear());
    }

    /// How many fetch sessions the nodes hold.
    pub fn fetch_session_count(&self) -> usize {
        self.nodes.iter().map(|node| node.sessions.count()).sum()
    }

    /// How many requests of this API have arrived.
    pub fn request_count(&self, api: ApiKey) -> u64 {
        self.request_counts.get(&api.code()).copied().unwrap_or(0)
    }

    /// Makes a change at `now`, with all that follows from it.
    pub(crate) fn change<T>(&mut self, now: Duration, change: impl FnOnce(&mut Self) -> T) -> T {
        self.handle_timeout(now);
        let result = change(self);
        self.settle();
        result
    }

    /// Works until nothing more can be done at this instant.
    pub(crate) fn settle(&mut self) {
        loop {
            self.finish_loads();
            self.flush_groups();
            self.advance_transactions();
            self.retry_fetches();
            self.retry_postponed();
            let Some(connection) = self.ready.pop_first() else { return };
            self.start_request(connection);
        }
    }

    pub(crate) fn wall(&self) -> i64 {
        self.wall_at(self.now)
    }

    pub(crate) fn wall_at(&self, time: Duration) -> i64 {
        self.wall_clock.saturating_add(time.as_millis().try_into().unwrap_or(i64::MAX))
    }

    fn node(&self, id: i32) -> Result<&Node, Error> {
        let node = usize::try_from(id).ok().and_then(|index| self.nodes.get(index));
        node.ok_or_else(|| Error::new(ErrorCode::INVALID_REQUEST, format!("there is no node {id}")))
    }

    pub(crate) fn running_node(&self, id: i32) -> Result<&Node, Error> {
        let stopped =
            || Error::new(ErrorCode::BROKER_NOT_AVAILABLE, format!("node {id} is stopped"));
        Some(self.node(id)?).filter(|node| node.is_running).ok_or_else(stopped)
    }

    pub(crate) fn running_nodes(&self) -> impl Iterator<Item = &Node> + Clone {
        self.nodes.iter().filter(|node| node.is_running)
    }

    /// Any node does a controller's work.
    pub(crate) fn controller(&self) -> i32 {
        self.running_nodes().next().map_or(-1, |node| node.id)
    }

    pub(crate) fn is_running(&self, node: i32) -> bool {
        self.nodes[node as usize].is_running
    }

    fn set_running(&mut self, node: i32, is_running: bool) -> Result<(), Error> {
        self.node(node)?;
        self.nodes[node as usize].is_running = is_running;
        if !is_running {
            self.nodes[node as usize].sessions.clear();
            // First, since a node that stops releases no records as its connections close.
            self.nodes[node as usize].share_sessions = share::Sessions::default();
            let held = self.connections.iter().filter(|(_, connection)| connection.node == node);
            for id in held.map(|(&id, _)| id).collect::<Vec<_>>() {
                self.close(id, "the node was stopped".into());
            }
        }
        self.elect_transaction_coordinators();
        let mut elections = Vec::new();
        for (name, topic) in &self.topics {
            for (partition, log) in (0..).zip(&topic.logs) {
                let leader = log.leader().into_iter().chain(log.replicas.iter().copied());
                let leader = { leader }.find(|&replica| self.is_running(replica));
                if leader != log.leader() {
                    elections.push((name.clone(), partition, leader));
                }
            }
        }
        elections
            .into_iter()
            .try_for_each(|(name, number, leader)| self.elect(&name, number, leader))
    }
}
