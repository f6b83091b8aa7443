//! A producer and a cluster in memory, on a virtual clock.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;
use std::{fmt, mem};

use bytes::Bytes;
use kafka_producer::{
    Config, Disconnect, Event, Failure, Heap, Link, Machine, Producer, Record, RecordId, SendError,
    Storage, Transmit, Written, kafka_cluster,
};
use kafka_wire::connection::frame;
use kafka_wire::{ApiKey, ErrorCode};

use super::coordinators::Asked;
use super::faults::{Fault, Reading, Sent};
use crate::{Cluster, ConnectionId};

/// How a record has ended.
pub type Outcome = Result<Written, Failure>;

/// So many milliseconds.
pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

/// The default settings, for the cluster of a [`Rig`].
pub fn config() -> Config<'static> {
    Config::new("127.0.0.1:9092")
}

struct Connection {
    id: ConnectionId,
    node: i32,
    /// Frames on their way, with the time at which each arrives.
    requests: VecDeque<(Duration, Vec<Bytes>)>,
    /// A request whose reply the broker has put off, and what is to happen to that reply.
    unanswered: Option<(Fault, Vec<u8>)>,
}

/// The producer that runs beside [`Rig::producer`]. Its fields are those of the rig.
struct Other<S: Storage> {
    producer: Box<Producer<S>>,
    instance: usize,
    connections: BTreeMap<usize, (Link, Connection)>,
    by_batch: HashMap<usize, Vec<usize>>,
}

/// A record that the producer has accepted.
#[derive(Debug)]
pub struct Accepted {
    /// What the producer calls it.
    pub id: RecordId,
    /// It differs from every other record's.
    pub value: Vec<u8>,
    /// Its outcome, once it has one.
    pub outcome: Option<Outcome>,
}

/// A producer and a cluster. Its calls panic if the producer breaks a promise.
pub struct Rig<S: Storage = Heap> {
    /// The producer.
    pub producer: Box<Producer<S>>,
    /// How many producers were started before it.
    pub instance: usize,
    /// The cluster.
    pub cluster: Cluster,
    /// The virtual time.
    pub now: Duration,
    /// For the next Produce requests.
    pub faults: VecDeque<Fault>,
    /// Each is for the next request of its API to a coordinator.
    pub coordinator_faults: Vec<(ApiKey, Fault)>,
    /// For the next InitProducerId requests: an error, or the epoch to give.
    pub identities: VecDeque<Result<i16, ErrorCode>>,
    /// The brokers refuse a larger batch.
    pub max_batch_bytes: usize,
    /// How long a request takes to each broker, if not 1 ms.
    pub latency: BTreeMap<i32, Duration>,
    /// Every batch so far.
    pub sent: Vec<Sent>,
    /// Every request to a coordinator so far.
    pub asked: Vec<Asked>,
    /// Every record so far.
    pub accepted: Vec<Accepted>,
    /// The most Produce requests that a connection has had on their way.
    pub most_in_flight: usize,
    /// For the next replies of any kind: a place in one, and the bits to flip there.
    pub(super) damage: VecDeque<Option<(usize, u8)>>,
    connections: BTreeMap<usize, (Link, Connection)>,
    pub(super) forgotten: Option<(i64, i16)>,
    pub(super) stragglers: Vec<(Duration, i32, Vec<u8>)>,
    by_batch: HashMap<usize, Vec<usize>>,
    other: Option<Other<S>>,
    buffer: Vec<u8>,
}

impl Rig {
    /// With one broker, and a topic `t` of one partition.
    pub fn new(config: Config<'_>) -> Self {
        Self::on(crate::Config::new().with_topics(&[("t", 1)]), config, 1)
    }
}

impl<S: Storage> Rig<S> {
    /// With these brokers.
    pub fn on(brokers: crate::Config<'_>, config: Config<'_>, seed: u64) -> Self {
        let mut cluster = Cluster::new(brokers, seed).unwrap();
        cluster.set_address(0, "127.0.0.1", 9092).unwrap();
        Self {
            producer: Box::new(Producer::new(&config, seed).unwrap()),
            instance: 0,
            cluster,
            now: Duration::ZERO,
            faults: VecDeque::new(),
            coordinator_faults: Vec::new(),
            identities: VecDeque::new(),
            max_batch_bytes: usize::MAX,
            latency: BTreeMap::new(),
            sent: Vec::new(),
            asked: Vec::new(),
            accepted: Vec::new(),
            most_in_flight: 0,
            damage: VecDeque::new(),
            connections: BTreeMap::new(),
            forgotten: None,
            stragglers: Vec::new(),
            by_batch: HashMap::new(),
            other: None,
            buffer: vec![0; 2048],
        }
    }

    /// Starts a new producer in the place of [`producer`](Self::producer), which runs on beside it.
    /// One that ran beside it before is killed.
    pub fn start_successor(&mut self, config: Config<'_>) {
        let instance = 1 + self.other.as_ref().map_or(0, |it| it.instance).max(self.instance);
        self.on_other(Self::kill);
        let producer = Box::new(Producer::new(&config, instance as u64).unwrap());
        let (connections, by_batch) = Default::default();
        self.other = Some(Other { producer, instance, connections, by_batch });
        self.swap();
    }

    /// Makes the other producer the one that all calls go to, if there is another.
    pub fn swap(&mut self) {
        let Some(other) = &mut self.other else { return };
        mem::swap(&mut self.producer, &mut other.producer);
        mem::swap(&mut self.instance, &mut other.instance);
        mem::swap(&mut self.connections, &mut other.connections);
        mem::swap(&mut self.by_batch, &mut other.by_batch);
    }

    /// Stops the producer and closes its connections, with no word to any broker.
    pub fn kill(&mut self) {
        self.producer.stop();
        self.take_events();
        let connections = mem::take(&mut self.connections).into_values();
        connections.for_each(|(_, connection)| self.cluster.disconnect(connection.id));
    }

    fn on_other<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> Option<T> {
        self.other.as_ref()?;
        self.swap();
        let result = action(self);
        self.swap();
        Some(result)
    }

    /// A value that no other record has, of at least `size` bytes.
    pub fn value(&self, size: usize) -> String {
        format!("{:0size$}", self.accepted.len())
    }

    /// Sends a record whose value is `value`, and gives its place in `accepted`.
    pub fn try_send(&mut self, record: &Record<'_>, value: &str) -> Result<usize, SendError> {
        let id = self.producer.send(self.now, record)?;
        self.by_batch.entry(id.batch()).or_default().push(self.accepted.len());
        self.accepted.push(Accepted { id, value: value.into(), outcome: None });
        Ok(self.accepted.len() - 1)
    }

    /// Sends a record whose value is `value`, after waiting as a driver does.
    pub fn send_record(&mut self, record: &Record<'_>, value: &str) -> Result<usize, SendError> {
        let deadline = self.now + ms(60_000);
        loop {
            let revision = self.producer.revision();
            match self.try_send(record, value) {
                Err(error) if error.is_temporary() && self.now < deadline => {
                    self.run_until(deadline, |rig| rig.producer.revision() != revision);
                }
                sent => return sent,
            }
        }
    }

    /// Sends records of about `size` bytes to `t`.
    pub fn send(&mut self, count: usize, size: usize) {
        for _ in 0..count {
            let value = self.value(size);
            self.send_record(&Record::new("t", &value), &value).unwrap();
        }
    }

    /// Runs until every record has ended.
    pub fn finish(&mut self) {
        let flush = self.producer.flush();
        self.run_until(self.now + ms(600_000), |rig| rig.producer.is_flushed(flush));
        assert!(
            self.accepted.iter().all(|record| record.outcome.is_some()),
            "a record has not ended"
        );
    }

    /// Those of all records, which must have ended.
    pub fn outcomes(&self) -> Vec<Outcome> {
        self.accepted.iter().map(|record| record.outcome.unwrap()).collect()
    }

    /// Lets so much time pass.
    pub fn run_for(&mut self, time: Duration) {
        self.run_until(self.now + time, |_| false);
    }

    /// The producer is polled only when a host would: after news, or at its timeout.
    pub fn run_until(&mut self, end: Duration, is_done: impl Fn(&Self) -> bool) {
        for _ in 0..1_000_000 {
            self.run_cluster();
            self.on_other(Self::run_producer);
            self.run_producer();
            if is_done(self) || self.now >= end {
                return;
            }
            let other = self.on_other(|rig| rig.next_due()).flatten();
            let times = [self.next_due(), other, self.cluster.poll_timeout()].into_iter().flatten();
            let times = times.chain(self.stragglers.iter().map(|it| it.0));
            self.now = times.fold(end, Duration::min).max(self.now);
        }
        panic!("the producer spins at {:?}", self.now);
    }

    fn run_cluster(&mut self) {
        let now = self.now;
        if self.cluster.poll_timeout().is_some_and(|due| due <= now) {
            self.cluster.handle_timeout(now);
        }
        for (_, node, frame) in Vec::from_iter(self.stragglers.extract_if(.., |it| it.0 <= now)) {
            if let Ok(id) = self.cluster.connect(node) {
                self.cluster.handle_bytes(now, id, &frame);
                self.cluster.disconnect(id);
            }
        }
    }

    fn run_producer(&mut self) {
        let has_news = self.serve();
        if has_news || self.producer.poll_timeout().is_some_and(|due| due <= self.now) {
            self.transmit();
        }
        self.take_events();
    }

    /// When the producer, or one of its connections, next has something to do.
    fn next_due(&self) -> Option<Duration> {
        let due = |(_, connection): &(Link, Connection)| match connection.unanswered {
            Some(_) => (!self.cluster.is_waiting(connection.id)).then_some(self.now),
            None => Some(connection.requests.front()?.0),
        };
        self.connections.values().filter_map(due).chain(self.producer.poll_timeout()).min()
    }

    fn take_events(&mut self) {
        while let Some(event) = self.producer.poll_event() {
            let Event::Ended(report) = event else { continue };
            // A test that gives records straight to the producer looks at the log itself.
            let Some(numbers) = self.by_batch.get_mut(&report.first.batch()) else { continue };
            for number in numbers.drain(..report.count as usize) {
                let record = &mut self.accepted[number];
                assert_eq!(record.outcome.replace(report.outcome_of(record.id).unwrap()), None);
            }
            assert_eq!(report.is_last, numbers.is_empty());
        }
    }

    fn transmit(&mut self) {
        loop {
            let (link, chunks) = match self.producer.poll_transmit(self.now, &mut self.buffer) {
                Ok(None) => return,
                Err(kafka_cluster::Error::BufferTooSmall { needed }) => {
                    self.buffer.resize(needed, 0);
                    continue;
                }
                Ok(Some(Transmit::Connect { link, host, port, .. })) => {
                    let node = self.cluster.node_at(host, port);
                    self.connect(link, node);
                    continue;
                }
                Ok(Some(Transmit::Close { link, .. })) => {
                    self.disconnect(link);
                    continue;
                }
                Ok(Some(Transmit::Send { link, len, .. })) => {
                    (link, vec![self.buffer[..len].to_vec().into()])
                }
                // These are read only on arrival, as a socket reads them some time later.
                Ok(Some(Transmit::SendShared { link, chunks, .. })) => (link, chunks.to_vec()),
                other => panic!("{other:?}"),
            };
            let connection = &mut self.connections.get_mut(&link.index()).unwrap().1;
            let latency = self.latency.get(&connection.node).copied().unwrap_or(ms(1));
            connection.requests.push_back((self.now + latency, chunks));
            self.most_in_flight = self.most_in_flight.max(connection.requests.len());
        }
    }

    fn connect(&mut self, link: Link, node: Option<i32>) {
        let Some((id, node)) = node.and_then(|it| Some((self.cluster.connect(it).ok()?, it)))
        else {
            return self.producer.handle_closed(self.now, link, Disconnect::Refused);
        };
        let connection = Connection { id, node, requests: VecDeque::new(), unanswered: None };
        self.connections.insert(link.index(), (link, connection));
        self.producer.handle_connected(self.now, link, [0; 16]);
    }

    fn disconnect(&mut self, link: Link) {
        if let Some((_, connection)) = self.connections.remove(&link.index()) {
            self.cluster.disconnect(connection.id);
        }
    }

    /// Says whether the producer has had any news.
    fn serve(&mut self) -> bool {
        let (now, mut has_news) = (self.now, false);
        for index in Vec::from_iter(self.connections.keys().copied()) {
            while let Some((link, connection)) = self.connections.get_mut(&index) {
                let (link, id, node) = (*link, connection.id, connection.node);
                if self.cluster.is_waiting(id) {
                    break;
                }
                let unanswered = connection.unanswered.take();
                let arrived = connection.requests.pop_front_if(|request| request.0 <= now);
                let bytes = arrived.map(|(_, chunks)| chunks.concat());
                let (mut rest, mut reading) =
                    (bytes.as_deref().unwrap_or_default(), Reading::GoesOn);
                if let Some((fault, request)) = unanswered {
                    (reading, has_news) = (self.pass_reply(link, id, fault, &request), true);
                }
                while reading == Reading::GoesOn
                    && let Some((request, after)) = frame::split(rest, usize::MAX).unwrap()
                {
                    (rest, reading, has_news) = (after, self.answer(link, id, node, request), true);
                    if let Reading::Waits(fault) = reading {
                        let connection = &mut self.connections.get_mut(&index).unwrap().1;
                        connection.unanswered = Some((fault, request.into()));
                    }
                }
                if reading == Reading::Hangs {
                    let requests = &mut self.connections.get_mut(&index).unwrap().1.requests;
                    requests.push_front((Duration::MAX, Vec::new()));
                } else if reading == Reading::Breaks || self.cluster.closed(id).is_some() {
                    self.disconnect(link);
                    self.producer.handle_closed(now, link, Disconnect::Closed);
                    has_news = true;
                } else if bytes.is_none() {
                    break;
                }
            }
        }
        has_news
    }
}

impl<S: Storage> fmt::Debug for Rig<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rig").field("now", &self.now).finish_non_exhaustive()
    }
}
