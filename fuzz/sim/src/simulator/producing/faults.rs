//! The broker's side of a request, and what can go wrong there.

use std::time::Duration;

use kafka_producer::{Link, Storage};
use kafka_wire::connection::{Incoming, frame};
use kafka_wire::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_wire::messages::{InitProducerIdResponse, ProduceRequest, ProduceResponse};
use kafka_wire::records::BatchHeader;
use kafka_wire::{ApiKey, ErrorCode, List, Message, Response, ResponseHeader, Sink};

use super::coordinators::refusal;
use super::rig::Rig;
use crate::ConnectionId;

/// What happens to one request. Those from `Forget` on suit only Produce.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// Nothing.
    None,
    /// The broker answers this, and writes nothing.
    Refuse(ErrorCode),
    /// It does what is asked, and answers this all the same.
    WriteThen(ErrorCode),
    /// It does what is asked, and the connection breaks.
    LoseReply,
    /// The connection breaks first.
    LoseRequest,
    /// The connection breaks, and the request reaches the broker so much later.
    Straggle(Duration),
    /// Neither this request nor any behind it is read.
    Hang,
    /// From now on the brokers refuse this epoch of the producer, but for its first batches, as
    /// Kafka before 2.5 does once retention has removed its records.
    Forget,
    /// The reply gives no offset.
    NoOffset,
    /// The reply asks for so many milliseconds of rest.
    Throttle(i32),
    /// A request with no acks gets a reply.
    AnswerAnyway,
}

/// A batch as the broker got it.
#[derive(Debug, Clone, Copy)]
pub struct Sent {
    /// When.
    pub at: Duration,
    /// Which broker.
    pub node: i32,
    /// Its partition.
    pub partition: i32,
    /// Its header.
    pub header: BatchHeader,
}

impl Sent {
    /// Its epoch, its first sequence and its number of records.
    pub fn numbers(&self) -> (i16, i32, u32) {
        let header = &self.header;
        (header.producer_epoch(), header.base_sequence(), header.record_count().unwrap())
    }
}

/// What becomes of a connection after a request.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    GoesOn,
    /// The broker has put its reply off.
    Waits(Fault),
    Hangs,
    Breaks,
}

impl<S: Storage> Rig<S> {
    pub(super) fn answer(
        &mut self,
        link: Link,
        id: ConnectionId,
        node: i32,
        frame: &[u8],
    ) -> Reading {
        let incoming = Incoming::parse(frame).unwrap();
        if incoming.api_key() == ApiKey::INIT_PRODUCER_ID
            && let Some(answer) = self.identities.pop_front()
        {
            let response = InitProducerIdResponse::new().with_producer_id(1000);
            let response = match answer {
                Ok(epoch) => response.with_producer_epoch(epoch),
                Err(code) => response.with_error_code(code.code()),
            };
            self.deliver(link, reply_to(&incoming, &response));
            return Reading::GoesOn;
        }
        let fault = match incoming.decode::<ProduceRequest<'_>>() {
            Ok(request) => self.note(node, &request),
            Err(_) => self.note_if_for_coordinator(&incoming),
        };
        match fault {
            Fault::LoseRequest => return Reading::Breaks,
            Fault::Straggle(delay) => {
                self.stragglers.push((self.now + delay, node, frame.into()));
                return Reading::Breaks;
            }
            Fault::Hang => return Reading::Hangs,
            Fault::Refuse(_) => {}
            _ => self.cluster.handle_bytes(self.now, id, frame),
        }
        match self.cluster.is_waiting(id) {
            true => Reading::Waits(fault),
            false => self.pass_reply(link, id, fault, frame),
        }
    }

    /// The broker has dealt with the request in `frame`.
    pub(super) fn pass_reply(
        &mut self,
        link: Link,
        id: ConnectionId,
        fault: Fault,
        frame: &[u8],
    ) -> Reading {
        let (incoming, real) = (Incoming::parse(frame).unwrap(), self.cluster.poll_transmit(id));
        let reply = match (fault, incoming.decode::<ProduceRequest<'_>>()) {
            (Fault::LoseReply, _) => return Reading::Breaks,
            (_, Ok(request)) => change_reply(fault, &incoming, &request, real),
            (Fault::Refuse(code) | Fault::WriteThen(code), _) => refusal(&incoming, code),
            _ => real.unwrap_or_default(),
        };
        self.deliver(link, reply);
        Reading::GoesOn
    }

    fn deliver(&mut self, link: Link, mut reply: Vec<u8>) {
        if reply.is_empty() {
            return;
        }
        if let Some((place, bits)) = self.damage.pop_front().flatten() {
            // The size of a frame is the host's business.
            let place = frame::PREFIX_LEN + place % (reply.len() - frame::PREFIX_LEN);
            reply[place] ^= bits;
        }
        self.producer.handle_frame(self.now, link, &reply);
    }

    fn note(&mut self, node: i32, request: &ProduceRequest<'_>) -> Fault {
        let mut fault = self.faults.pop_front().unwrap_or(Fault::None);
        for data in request.topic_data().iter().flat_map(|topic| topic.partition_data()) {
            let header = BatchHeader::parse(data.records().unwrap()).unwrap().unwrap();
            self.sent.push(Sent { at: self.now, node, partition: data.index(), header });
            let epoch = Some((header.producer_id(), header.producer_epoch()));
            if fault == Fault::Forget {
                (self.forgotten, fault) = (epoch, Fault::None);
            }
            if self.forgotten == epoch && header.base_sequence() > 0 {
                fault = Fault::Refuse(ErrorCode::UNKNOWN_PRODUCER_ID);
            }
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
    let version = incoming.version();
    let response = match (fault, &real) {
        (Fault::Throttle(millis), Some(real)) => {
            let body = ResponseHeader::decode(&real[4..], ApiKey::PRODUCE, version).unwrap().1;
            ProduceResponse::decode(body, version).unwrap().with_throttle_time_ms(millis)
        }
        _ => ProduceResponse::new().with_responses(List::from_fn(&topics)),
    };
    reply_to(incoming, &response)
}

pub(super) fn reply_to<'r>(request: &Incoming<'_>, response: &impl Response<'r>) -> Vec<u8> {
    let mut reply = Vec::new();
    response.encode_frame_to_vec(request.version(), request.correlation_id(), &mut reply).unwrap();
    reply
}
