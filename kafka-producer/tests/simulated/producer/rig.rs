//! A producer and a cluster in memory, on a virtual clock, with faults between them.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::time::Duration;

use bytes::Bytes;
use kafka_producer::{
    Config, Disconnect, Event, Failure, Heap, Link, Machine, Producer, Record, RecordId, SendError,
    Storage, Transmit, Written, kafka_cluster,
};
use kafka_sim::{Cluster, ConnectionId};
use kafka_wire::connection::{Incoming, frame};
use kafka_wire::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_wire::messages::{InitProducerIdResponse, ProduceRequest, ProduceResponse};
use kafka_wire::records::{BatchHeader, Decompressor};
use kafka_wire::{ApiKey, ErrorCode, List, Message, Response, ResponseHeader, Sink};

pub type Outcome = Result<Written, Failure>;

pub const fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn config() -> Config<'static> {
    Config::new("127.0.0.1:9092")
}

/// What happens to one Produce request.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    None,
    /// The broker answers this, and writes nothing.
    Refuse(ErrorCode),
    /// It writes the batches, and answers this all the same.
    WriteThen(ErrorCode),
    LoseReply,
    LoseRequest,
    /// The connection breaks, and the request reaches the broker so much later.
    Straggle(Duration),
    /// Neither this request nor any behind it is read.
    Hang,
    NoOffset,
    Throttle(i32),
    /// A request with no acks gets a reply.
    AnswerAnyway,
}

/// A batch as the broker got it.
#[derive(Debug, Clone, Copy)]
pub struct Sent {
    pub at: Duration,
    pub node: i32,
    pub partition: i32,
    pub header: BatchHeader,
}

impl Sent {
    /// Its epoch, its first sequence and its number of records.
    pub fn numbers(&self) -> (i16, i32, u32) {
        let header = &self.header;
        (header.producer_epoch(), header.base_sequence(), header.record_count().unwrap())
    }
}

struct Connection {
    id: ConnectionId,
    node: i32,
    /// Frames on their way, with the time at which each arrives.
    requests: VecDeque<(Duration, Vec<Bytes>)>,
}

pub struct Accepted {
    pub id: RecordId,
    pub value: Vec<u8>,
    pub outcome: Option<Outcome>,
}

pub struct Rig<S: Storage = Heap> {
    pub producer: Box<Producer<S>>,
    pub cluster: Cluster,
    pub now: Duration,
    /// For the next Produce requests.
    pub faults: VecDeque<Fault>,
    /// For the next InitProducerId requests: an error, or the epoch to give.
    pub identities: VecDeque<Result<i16, ErrorCode>>,
    pub max_batch_bytes: usize,
    pub latency: BTreeMap<i32, Duration>,
    pub sent: Vec<Sent>,
    pub accepted: Vec<Accepted>,
    /// The most Produce requests that a connection has had on their way.
    pub most_in_flight: usize,
    connections: BTreeMap<usize, (Link, Connection)>,
    stragglers: Vec<(Duration, i32, Vec<u8>)>,
    by_batch: HashMap<usize, Vec<usize>>,
    buffer: Vec<u8>,
}

impl Rig {
    /// With one broker, and a topic `t` of one partition.
    pub fn new(config: Config<'_>) -> Self {
        Self::on(kafka_sim::Config::new().with_topics(&[("t", 1)]), config, 1)
    }
}

impl<S: Storage> Rig<S> {
    pub fn on(brokers: kafka_sim::Config<'_>, config: Config<'_>, seed: u64) -> Self {
        let mut cluster = Cluster::new(brokers, seed).unwrap();
        cluster.set_address(0, "127.0.0.1", 9092).unwrap();
        Self {
            producer: Box::new(Producer::new(&config, seed).unwrap()),
            cluster,
            now: Duration::ZERO,
            faults: VecDeque::new(),
            identities: VecDeque::new(),
            max_batch_bytes: usize::MAX,
            latency: BTreeMap::new(),
            sent: Vec::new(),
            accepted: Vec::new(),
            most_in_flight: 0,
            connections: BTreeMap::new(),
            stragglers: Vec::new(),
            by_batch: HashMap::new(),
            buffer: vec![0; 2048],
        }
    }

    /// A value that no other record has, of at least `size` bytes.
    pub fn value(&self, size: usize) -> String {
        format!("{:0size$}", self.accepted.len())
    }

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

    /// Runs until every record has ended, and checks what the producer has said of each.
    pub fn finish(&mut self) {
        let flush = self.producer.flush();
        self.run_until(self.now + ms(600_000), |rig| rig.producer.is_flushed(flush));
        assert!(
            self.accepted.iter().all(|record| record.outcome.is_some()),
            "a record has not ended"
        );
    }

    pub fn outcomes(&self) -> Vec<Outcome> {
        self.accepted.iter().map(|record| record.outcome.unwrap()).collect()
    }

    pub fn assert_all_written(&mut self) {
        self.finish();
        assert_eq!(self.outcomes().into_iter().find(Result::is_err), None);
        self.check_log(&["t"]);
    }

    /// No record is in the log twice. One that is said to be written is there, in its place and after
    /// the earlier ones, and one that is said not to be is not.
    pub fn check_log(&mut self, topics: &[&str]) {
        while !self.stragglers.is_empty() {
            self.run_for(ms(1000));
        }
        let mut places = HashMap::new();
        for &topic in topics {
            for (partition, log) in
                (0..).map_while(|it| Some((it, self.cluster.log(topic, it).ok()?)))
            {
                for batch in log.batches() {
                    for record in Decompressor::new().records(&batch, &mut Vec::new()).unwrap() {
                        let (record, place) = (record.unwrap(), (topic, partition));
                        let earlier = places
                            .insert(record.value().unwrap().to_vec(), (place, record.offset()));
                        assert_eq!(earlier, None, "{place:?} has a record twice");
                    }
                }
            }
        }
        let mut last = HashMap::new();
        for (number, record) in self.accepted.iter().enumerate() {
            match (record.outcome.unwrap(), places.remove(&record.value)) {
                (Ok(written), Some((place, offset))) => {
                    assert_eq!(
                        (written.partition, written.offset.unwrap_or(offset)),
                        (place.1, offset)
                    );
                    assert!(
                        last.insert(place, offset) < Some(offset),
                        "record {number} is out of order"
                    );
                }
                (Err(Failure::Unknown(_)), _) | (Err(Failure::NotWritten(_)), None) => {}
                (outcome, place) => panic!("record {number} is {outcome:?}, and is at {place:?}"),
            }
        }
        assert!(places.is_empty(), "the log has records that were not accepted");
    }

    pub fn run_for(&mut self, time: Duration) {
        self.run_until(self.now + time, |_| false);
    }

    /// The producer is polled only when a host would: after news, or at its timeout.
    pub fn run_until(&mut self, end: Duration, is_done: impl Fn(&Self) -> bool) {
        for _ in 0..1_000_000 {
            let has_news = self.serve();
            if has_news || self.producer.poll_timeout().is_some_and(|due| due <= self.now) {
                self.transmit();
            }
            self.take_events();
            if is_done(self) || self.now >= end {
                return;
            }
            let arrivals =
                self.connections.values().filter_map(|(_, it)| Some(it.requests.front()?.0));
            let arrivals = arrivals.chain(self.stragglers.iter().map(|it| it.0));
            self.now =
                arrivals.chain(self.producer.poll_timeout()).fold(end, Duration::min).max(self.now);
        }
        panic!("the producer spins at {:?}", self.now);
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
                    let node = self.cluster.node_at(host, port).unwrap();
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

    fn connect(&mut self, link: Link, node: i32) {
        let Ok(id) = self.cluster.connect(node) else {
            return self.producer.handle_closed(self.now, link, Disconnect::Refused);
        };
        self.connections
            .insert(link.index(), (link, Connection { id, node, requests: VecDeque::new() }));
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
        for (_, node, frame) in Vec::from_iter(self.stragglers.extract_if(.., |it| it.0 <= now)) {
            if let Ok(id) = self.cluster.connect(node) {
                self.cluster.handle_bytes(now, id, &frame);
                self.cluster.disconnect(id);
            }
        }
        for index in Vec::from_iter(self.connections.keys().copied()) {
            while let Some((link, connection)) = self.connections.get_mut(&index) {
                let (link, id, node) = (*link, connection.id, connection.node);
                let arrived = connection.requests.pop_front_if(|request| request.0 <= now);
                let bytes = arrived.map(|(_, chunks)| chunks.concat());
                let (mut rest, mut is_open) = (bytes.as_deref().unwrap_or_default(), true);
                while is_open
                    && let Some((request, after)) = frame::split(rest, usize::MAX).unwrap()
                {
                    (rest, is_open, has_news) = (after, self.answer(link, id, node, request), true);
                }
                if !is_open || self.cluster.closed(id).is_some() {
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

    /// Says whether the connection stays open.
    fn answer(&mut self, link: Link, id: ConnectionId, node: i32, frame: &[u8]) -> bool {
        let (incoming, mut reply) = (Incoming::parse(frame).unwrap(), Vec::new());
        let (version, correlation_id) = (incoming.version(), incoming.correlation_id());
        if incoming.api_key() == ApiKey::INIT_PRODUCER_ID
            && let Some(answer) = self.identities.pop_front()
        {
            let response = InitProducerIdResponse::new().with_producer_id(1000);
            let response = match answer {
                Ok(epoch) => response.with_producer_epoch(epoch),
                Err(code) => response.with_error_code(code.code()),
            };
            response.encode_frame_to_vec(version, correlation_id, &mut reply).unwrap();
        } else if let Ok(request) = incoming.decode::<ProduceRequest<'_>>() {
            let fault = self.note(node, &request);
            match fault {
                Fault::LoseRequest => return false,
                Fault::Straggle(delay) => {
                    self.stragglers.push((self.now + delay, node, frame.into()));
                    return false;
                }
                Fault::Hang => {
                    self.connections
                        .get_mut(&link.index())
                        .unwrap()
                        .1
                        .requests
                        .push_front((Duration::MAX, vec![]));
                    return true;
                }
                Fault::Refuse(_) => {}
                _ => self.cluster.handle_bytes(self.now, id, frame),
            }
            let real = self.cluster.poll_transmit(id);
            if fault == Fault::LoseReply {
                return false;
            }
            reply = change_reply(fault, &incoming, &request, real);
        } else {
            self.cluster.handle_bytes(self.now, id, frame);
            reply = self.cluster.poll_transmit(id).unwrap_or_default();
        }
        if !reply.is_empty() {
            self.producer.handle_frame(self.now, link, &reply);
        }
        true
    }

    fn note(&mut self, node: i32, request: &ProduceRequest<'_>) -> Fault {
        let mut fault = self.faults.pop_front().unwrap_or(Fault::None);
        for data in request.topic_data().iter().flat_map(|topic| topic.partition_data()) {
            let header = BatchHeader::parse(data.records().unwrap()).unwrap().unwrap();
            self.sent.push(Sent { at: self.now, node, partition: data.index(), header });
            if header.size() > self.max_batch_bytes {
                fault = Fault::Refuse(ErrorCode::MESSAGE_TOO_LARGE);
            }
        }
        fault
    }
}

fn change_reply(
    fault: Fault,
    incoming: &Incoming<'_>,
    request: &ProduceRequest<'_>,
    real: Option<Vec<u8>>,
) -> Vec<u8> {
    let code = match fault {
        Fault::Refuse(code) | Fault::WriteThen(code) => code,
        Fault::NoOffset | Fault::AnswerAnyway | Fault::Throttle(_) => ErrorCode::NONE,
        _ => return real.unwrap_or_default(),
    };
    let topics = |out: &mut Sink<TopicProduceResponse>| {
        for topic in request.topic_data() {
            let answer =
                PartitionProduceResponse::new().with_error_code(code.code()).with_base_offset(-1);
            let answers = topic.partition_data().iter().map(|data| answer.with_index(data.index()));
            let topic = TopicProduceResponse::new().with_name(topic.name());
            out.push(topic.with_partition_responses(List::from_iterator(&answers)));
        }
    };
    let (version, mut reply) = (incoming.version(), Vec::new());
    let response = match (fault, &real) {
        (Fault::Throttle(millis), Some(real)) => {
            let body = ResponseHeader::decode(&real[4..], ApiKey::PRODUCE, version).unwrap().1;
            ProduceResponse::decode(body, version).unwrap().with_throttle_time_ms(millis)
        }
        _ => ProduceResponse::new().with_responses(List::from_fn(&topics)),
    };
    response.encode_frame_to_vec(version, incoming.correlation_id(), &mut reply).unwrap();
    reply
}
