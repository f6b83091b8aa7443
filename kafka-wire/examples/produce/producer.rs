//! A producer for one topic in fixed memory, on `core` alone.
//!
//! It sends one record at a time with `acks=all`. It is not idempotent: a retry after a lost reply
//! can store a record twice.

use core::fmt;
use core::ops::RangeInclusive;
use core::time::Duration;

use kafka_wire::connection::{self, Client, Config, Reply};
use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::{MetadataRequest, MetadataResponse, ProduceRequest, ProduceResponse};
use kafka_wire::records::{BatchBuilder, BatchError, NewRecord};
use kafka_wire::{ErrorCode, List, Request};

use super::partitioner::partition_for;

/// How many brokers are connected at once.
pub const SOCKETS: usize = 4;
const MAX_BROKERS: usize = 16;
const MAX_PARTITIONS: usize = 256;
const MAX_BATCH_LEN: usize = 8 * 1024;
/// Holds a request, and then its reply.
const FRAME_BUFFER_LEN: usize = 16 * 1024;

const CONFIG: Config = Config::new("produce-example").with_max_frame_len(FRAME_BUFFER_LEN);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(30);
const BACKOFF: Duration = Duration::from_millis(100);

/// A clock, a source of entropy and [`SOCKETS`] numbered sockets.
pub trait Host {
    type Error;

    fn now(&self) -> Duration;
    fn sleep(&mut self, time: Duration);
    /// New bytes that nobody can predict. SCRAM makes its nonce from them.
    fn entropy(&mut self) -> Result<[u8; 16], Self::Error>;
    /// Replaces any earlier connection of `socket`.
    fn connect(&mut self, socket: usize, host: &str, port: u16) -> Result<(), Self::Error>;
    fn write(&mut self, socket: usize, bytes: &[u8]) -> Result<(), Self::Error>;
    /// Gives `None` if nothing came within `wait`, and `Some(0)` if the peer has closed.
    fn read(
        &mut self,
        socket: usize,
        buf: &mut [u8],
        wait: Duration,
    ) -> Result<Option<usize>, Self::Error>;
}

/// Where a record went.
pub struct Stored {
    pub partition: i32,
    pub offset: i64,
    pub retries: usize,
}

#[derive(Debug)]
pub enum Failure<E> {
    Host(E),
    Connection(connection::Error),
    Record(BatchError),
    Broker(ErrorCode),
    Unusable(&'static str),
}

#[derive(Clone, PartialEq)]
struct Broker {
    id: i32,
    host: heapless::String<255>,
    port: u16,
}

impl Broker {
    fn new<E>(id: i32, host: &str, port: i32) -> Result<Self, Failure<E>> {
        let address = host.try_into().ok().zip(port.try_into().ok());
        let (host, port) = address.ok_or(Failure::Unusable("a broker's address is invalid"))?;
        Ok(Self { id, host, port })
    }
}

pub struct Producer<'a, H> {
    bootstrap: (&'a str, u16),
    topic: &'a str,
    brokers: heapless::Vec<Broker, MAX_BROKERS>,
    /// By partition. Empty when it must be asked for.
    leaders: heapless::Vec<i32, MAX_PARTITIONS>,
    /// Spreads records without a key over the partitions.
    sent: usize,
    connections: Connections<H>,
}

impl<'a, H: Host> Producer<'a, H> {
    pub fn new(host: H, bootstrap: (&'a str, u16), topic: &'a str) -> Self {
        let connections = Connections {
            host,
            clients: Default::default(),
            peers: Default::default(),
            buf: [0; FRAME_BUFFER_LEN],
        };
        let (brokers, leaders) = Default::default();
        Self { bootstrap, topic, brokers, leaders, sent: 0, connections }
    }

    /// Returns once all in-sync replicas have the record.
    pub fn send(
        &mut self,
        timestamp: i64,
        key: Option<&[u8]>,
        value: &[u8],
    ) -> Result<Stored, Failure<H::Error>> {
        let mut buf = [0; MAX_BATCH_LEN];
        let mut builder = BatchBuilder::new(&mut buf).map_err(Failure::Record)?;
        let record = NewRecord::new(timestamp).with_key(key).with_value(Some(value));
        builder.push(record).map_err(Failure::Record)?;
        let batch = builder.finish().bytes();

        self.sent = self.sent.wrapping_add(1);
        let deadline = self.connections.host.now() + DELIVERY_TIMEOUT;
        let mut retries = 0;
        loop {
            match self.attempt(key, batch, retries) {
                Err(failure)
                    if failure.is_retriable() && self.connections.host.now() < deadline =>
                {
                    // Whatever went wrong, the leader may have moved.
                    self.leaders.clear();
                    self.connections.host.sleep(BACKOFF);
                    retries += 1;
                }
                outcome => return outcome,
            }
        }
    }

    fn attempt(
        &mut self,
        key: Option<&[u8]>,
        batch: &[u8],
        retries: usize,
    ) -> Result<Stored, Failure<H::Error>> {
        if self.leaders.is_empty() {
            self.find_leaders(retries)?;
        }
        let count = self.leaders.len();
        let index = key.map_or(self.sent % count, |key| partition_for(key, count));
        let leader = self.brokers.iter().find(|broker| broker.id == self.leaders[index]);
        let leader = leader.ok_or(Failure::Broker(ErrorCode::LEADER_NOT_AVAILABLE))?;

        let partition = index as i32;
        let data = [PartitionProduceData::new().with_index(partition).with_records(Some(batch))];
        let topics =
            [TopicProduceData::new().with_name(self.topic).with_partition_data(List::of(&data))];
        let request = ProduceRequest::new()
            .with_acks(-1)
            .with_timeout_ms(REQUEST_TIMEOUT.as_millis() as i32 / 2)
            .with_topic_data(List::of(&topics));
        // Version 3 brought this batch format, and 13 replaces topic names with ids.
        let response: ProduceResponse =
            self.connections.call(leader, &request, 3..=12)?.decode()?;

        let result = response.responses().first().and_then(|t| t.partition_responses().first());
        let result = result.ok_or(Failure::Unusable("the reply leaves out the partition"))?;
        check(result.error_code())?;
        Ok(Stored { partition, offset: result.base_offset(), retries })
    }

    /// Asks the known brokers in turn, and after them the bootstrap address.
    fn find_leaders(&mut self, turn: usize) -> Result<(), Failure<H::Error>> {
        let asked = match self.brokers.get(turn % (self.brokers.len() + 1)) {
            Some(broker) => broker.clone(),
            None => Broker::new(-1, self.bootstrap.0, self.bootstrap.1.into())?,
        };
        let topics = [MetadataRequestTopic::new().with_name(Some(self.topic))];
        let request = MetadataRequest::new().with_topics(Some(List::of(&topics)));
        let response: MetadataResponse =
            self.connections.call(&asked, &request, 1..=12)?.decode()?;

        self.brokers.clear();
        for broker in response.brokers() {
            let broker = Broker::new(broker.node_id(), broker.host(), broker.port())?;
            self.brokers.push(broker).map_err(|_| Failure::Unusable("more than 16 brokers"))?;
        }
        let topic = response.topics().first();
        let topic = topic.ok_or(Failure::Unusable("the reply leaves out the topic"))?;
        check(topic.error_code())?;
        if topic.partitions().is_empty() {
            return Err(Failure::Broker(ErrorCode::LEADER_NOT_AVAILABLE));
        }
        self.leaders
            .resize(topic.partitions().len(), -1)
            .map_err(|_| Failure::Unusable("more than 256 partitions"))?;
        for partition in topic.partitions() {
            if let Some(leader) = self.leaders.get_mut(partition.partition_index() as usize) {
                *leader = partition.leader_id();
            }
        }
        Ok(())
    }
}

struct Connections<H> {
    host: H,
    clients: [Client<(), 1>; SOCKETS],
    peers: [Option<Broker>; SOCKETS],
    buf: [u8; FRAME_BUFFER_LEN],
}

impl<H: Host> Connections<H> {
    /// Sends one request, on a new connection if need be, and waits for the reply.
    fn call<'r, R: Request<'r>>(
        &mut self,
        broker: &Broker,
        request: &R,
        versions: RangeInclusive<i16>,
    ) -> Result<Reply<'_, ()>, Failure<H::Error>> {
        let socket = broker.id as usize % SOCKETS;
        let Self { host, clients, peers, buf } = self;
        let client = &mut clients[socket];
        // The peer is put back only on success, so any failure leads to a new connection.
        if peers[socket].take().as_ref() != Some(broker) {
            host.connect(socket, &broker.host, broker.port).map_err(Failure::Host)?;
            client.open(host.now(), host.entropy().map_err(Failure::Host)?);
        }
        while let Some(len) = client.poll_transmit(host.now(), &CONFIG, buf)? {
            let len = round_trip(host, socket, client, buf, len)?;
            client.handle_frame(host.now(), &CONFIG, &buf[..len])?;
        }

        let version = client.version::<R>(versions)?;
        let len = client.send(host.now(), &CONFIG, request, version, REQUEST_TIMEOUT, (), buf)?;
        let len = round_trip(host, socket, client, buf, len)?;
        let reply = client.handle_frame(host.now(), &CONFIG, &buf[..len])?;
        let reply = reply.ok_or(Failure::Unusable("the reply answers no request"))?;
        peers[socket] = Some(broker.clone());
        Ok(reply)
    }
}

/// Writes the first `len` bytes of `buf`, reads a frame into it, and returns that frame's length.
fn round_trip<H: Host>(
    host: &mut H,
    socket: usize,
    client: &mut Client<(), 1>,
    buf: &mut [u8; FRAME_BUFFER_LEN],
    len: usize,
) -> Result<usize, Failure<H::Error>> {
    host.write(socket, &buf[..len]).map_err(Failure::Host)?;
    let mut filled = 0;
    // The frame limit in `CONFIG` keeps `needed` within the buffer.
    while let needed @ 1.. = client.needed(&CONFIG, &buf[..filled])? {
        client.handle_timeout(host.now())?;
        let wait = client.poll_timeout().unwrap_or_default().saturating_sub(host.now());
        match host.read(socket, &mut buf[filled..][..needed], wait).map_err(Failure::Host)? {
            Some(0) => return Err(client.handle_eof().into()),
            read => filled += read.unwrap_or(0),
        }
    }
    Ok(filled)
}

fn check<E>(error_code: i16) -> Result<(), Failure<E>> {
    match ErrorCode::new(error_code) {
        ErrorCode::NONE => Ok(()),
        code => Err(Failure::Broker(code)),
    }
}

impl<E> Failure<E> {
    fn is_retriable(&self) -> bool {
        match self {
            Self::Host(_) => true,
            Self::Connection(error) => error.is_retriable(),
            Self::Broker(code) => code.is_retriable(),
            Self::Record(_) | Self::Unusable(_) => false,
        }
    }
}

impl<E> From<connection::Error> for Failure<E> {
    fn from(error: connection::Error) -> Self {
        Self::Connection(error)
    }
}

impl<E: fmt::Display> fmt::Display for Failure<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Host(error) => write!(f, "cannot reach the broker: {error}"),
            Self::Connection(error) => error.fmt(f),
            Self::Record(error) => error.fmt(f),
            Self::Broker(code) => write!(f, "the broker answered {code}"),
            Self::Unusable(why) => f.write_str(why),
        }
    }
}
