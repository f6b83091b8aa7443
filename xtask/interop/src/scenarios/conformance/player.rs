//! Plays a story on one broker, and writes down what it answers and what can be seen after each step.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, ensure};
use interop::admin::{self, retry, retry_until_ok};
use interop::{Connection, Topic, WAIT_LIMIT};
use kafka_sim::raw_transactions::{Destination, Identity, RawProducer, Transport};
use kafka_wire::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::{
    ConsumerGroupHeartbeatRequest, FindCoordinatorRequest, JoinGroupRequest, MetadataRequest,
};
use kafka_wire::{ErrorCode, List};

use super::stories::{Member, Step, Story, Who};

const PARTITIONS: i32 = 2;
const TIMEOUT_MS: i32 = 600_000;
/// Long enough for two requests on a busy machine.
const SHORT_TIMEOUT_MS: i32 = 3000;
const STRANGER: Identity = Identity { id: 1 << 40, epoch: 0 };

/// Kafka asks its coordinator about the writes of several producers at once. It then picks between
/// `INVALID_TXN_STATE` and `TRANSACTION_ABORTABLE` for all of them by the version of just one.
static ONE_WRITE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// A connection to a cluster's only broker.
struct Socket(TcpStream);

impl Transport for Socket {
    fn exchange(&mut self, _: Destination<'_>, request: &[u8]) -> Option<Vec<u8>> {
        self.0.write_all(request).ok()?;
        let mut frame = vec![0; 4];
        self.0.read_exact(&mut frame).ok()?;
        frame.resize(4 + u32::from_be_bytes(*frame.first_chunk()?) as usize, 0);
        self.0.read_exact(&mut frame[4..]).ok().map(|()| frame)
    }
}

struct Player<'a> {
    socket: Socket,
    connection: Connection,
    producer: RawProducer<'a>,
    /// The identity after each InitProducerId and EndTxn that succeeded.
    given: Vec<Identity>,
    /// The producer ids in the order in which they appeared. Each broker has its own numbers.
    ids: Vec<i64>,
    sequences: BTreeMap<(Identity, i32), i32>,
    member: (String, i32),
    offset: i64,
}

/// `name` serves as the topic's, the group's and the transactional id.
pub fn play(bootstrap: &str, name: &str, story: &Story) -> Result<Vec<String>> {
    let mut player = Player::new(bootstrap, name, story)?;
    let mut lines = Vec::new();
    for &step in &story.steps {
        let answer = player.take(step)?;
        lines.push(format!("{:?} {step:?}: {answer}", player.producer.versions));
        player.wait_while(|state| state.starts_with("Prepare"))?;
        lines.extend(player.look().into_iter().map(|seen| format!("  after {step:?}, {seen}")));
    }
    ensure!(!lines.concat().contains("NETWORK_EXCEPTION"), "{bootstrap} hung up: {lines:#?}");
    Ok(lines)
}

impl<'a> Player<'a> {
    fn new(bootstrap: &str, name: &'a str, story: &Story) -> Result<Self> {
        let partitions = PARTITIONS.unsigned_abs();
        admin::create_topic(&Topic { bootstrap: bootstrap.into(), name: name.into(), partitions })?;
        let mut connection = Connection::open(bootstrap)?;
        for key_type in [0, 1] {
            let find = FindCoordinatorRequest::new().with_key(name).with_key_type(key_type);
            retry_until_ok("a coordinator", || Ok(connection.call(&find, 3)?.error_code()))?;
        }
        let names = [MetadataRequestTopic::new().with_name(Some(name))];
        let request = MetadataRequest::new().with_topics(Some(List::of(&names)));
        let topic_id = retry("the topic's id", || {
            let topic = connection.call(&request, 12)?.topics().first().context("no topic")?;
            Ok(if topic.error_code() == 0 { Ok(topic.topic_id()) } else { Err(topic.error_code()) })
        })?;
        let producer = RawProducer {
            transactional_id: name,
            topic: (name, topic_id),
            group: name,
            identity: Identity::NONE,
            versions: story.versions,
        };
        let mut socket = Socket(TcpStream::connect(bootstrap)?);
        socket.0.set_nodelay(true)?;
        socket.0.set_read_timeout(Some(WAIT_LIMIT))?;
        retry("the broker to be ready", || {
            Ok(is_ready(&mut socket, producer).map_err(ErrorCode::code))
        })?;
        let (given, ids, sequences) = Default::default();
        Ok(Self {
            socket,
            connection,
            producer,
            given,
            ids,
            sequences,
            member: ("none".into(), 1),
            offset: 0,
        })
    }

    fn take(&mut self, step: Step) -> Result<String> {
        let latest = self.producer(Who::Latest);
        let is_write = matches!(step, Step::Produce(..) | Step::Offset(..));
        let _turn = is_write.then(|| ONE_WRITE_AT_A_TIME.lock());
        Ok(match step {
            Step::Init(who) => self.renew(who, |it, via| it.init(via, TIMEOUT_MS)),
            Step::InitWithTimeout(ms) => self.renew(Who::Nobody, |it, via| it.init(via, ms)),
            Step::InitUntil(epoch) => {
                let init = |it: RawProducer<'a>, via: &mut Socket| it.init(via, TIMEOUT_MS);
                (0..=epoch)
                    .map(|_| self.renew(Who::Nobody, init))
                    .fold(String::new(), |_, last| last)
            }
            Step::Add(who, partitions) => {
                text(self.producer(who).add(&mut self.socket, partitions))
            }
            Step::AddOffsets(who) => text(self.producer(who).add_offsets(&mut self.socket)),
            Step::Produce(who, partition, skip) => {
                let producer = self.producer(who);
                let due = self.sequences.entry((producer.identity, partition)).or_default();
                let sequence = (*due + skip).max(0);
                let result = producer.produce(&mut self.socket, partition, sequence, "value");
                *due = result.map_or(*due, |_| (*due).max(sequence + 1));
                format!("sequence {sequence}, {}", text(result))
            }
            Step::ProducePlain => {
                text(latest.produce_batch(&mut self.socket, None, 0, &latest.batch(1, "", false)))
            }
            Step::ProduceWithoutId => {
                text(latest.produce_batch(&mut self.socket, None, 0, &latest.batch(1, "", true)))
            }
            Step::ProduceWithoutSequence => text(latest.produce(&mut self.socket, 0, -1, "")),
            Step::Offset(who, member, partition) => {
                self.offset += 1;
                let member = match member {
                    Member::Anonymous => ("", -1),
                    Member::Unknown => ("unknown", self.member.1),
                    Member::Joined(skip) => (&*self.member.0, self.member.1 + skip),
                };
                text(self.producer(who).commit_offset(
                    &mut self.socket,
                    member,
                    partition,
                    self.offset,
                ))
            }
            Step::Commit(who) => self.renew(who, |it, via| it.end(via, true)),
            Step::Abort(who) => self.renew(who, |it, via| it.end(via, false)),
            Step::TimeOut => {
                let steps = [
                    Step::InitWithTimeout(SHORT_TIMEOUT_MS),
                    Step::Add(Who::Latest, &[0]),
                    Step::Produce(Who::Latest, 0, 0),
                ];
                let answers =
                    steps.into_iter().map(|it| self.take(it)).collect::<Result<Vec<_>>>()?;
                self.wait_while(|state| state == "Ongoing")?;
                answers.join("; ")
            }
            Step::JoinClassic => self.join_classic()?,
            Step::JoinConsumer => self.join_consumer()?,
            Step::Use(versions) => {
                self.producer.versions = versions;
                String::new()
            }
            Step::EmptyId => {
                let (it, via) = (RawProducer { transactional_id: "", ..latest }, &mut self.socket);
                let answers = [
                    it.init(via, TIMEOUT_MS).map(drop),
                    it.add(via, &[0]),
                    it.add_offsets(via),
                    it.end(via, true).map(drop),
                    it.describe(via).map(drop),
                ];
                answers.map(text).join("; ")
            }
        })
    }

    fn producer(&self, who: Who) -> RawProducer<'a> {
        let back = |steps| self.given.iter().rev().nth(steps).or(self.given.first()).copied();
        let latest = back(0).unwrap_or(STRANGER);
        let identity = match who {
            Who::Latest => latest,
            Who::Former(steps) => back(steps).unwrap_or(STRANGER),
            Who::Ahead => Identity { epoch: latest.epoch + 1, ..latest },
            Who::Stranger => STRANGER,
            Who::Nobody => Identity::NONE,
            Who::NoEpoch => Identity { epoch: -1, ..latest },
        };
        RawProducer { identity, ..self.producer }
    }

    /// Sends a request that gives an identity.
    fn renew(
        &mut self,
        who: Who,
        request: impl FnOnce(RawProducer<'a>, &mut Socket) -> Result<RawProducer<'a>, ErrorCode>,
    ) -> String {
        let result = request(self.producer(who), &mut self.socket).map(|it| it.identity);
        self.given.extend(result);
        text(result.map(|it| self.numbered(it)))
    }

    fn numbered(&mut self, identity: Identity) -> (usize, i16) {
        let number = self.ids.iter().position(|&id| id == identity.id).unwrap_or_else(|| {
            self.ids.push(identity.id);
            self.ids.len() - 1
        });
        (number, identity.epoch)
    }

    /// How long markers take is not compared, so each step starts when they are done.
    fn wait_while(&mut self, is_passing: impl Fn(&str) -> bool) -> Result<()> {
        let start = Instant::now();
        while self.producer.describe(&mut self.socket).is_ok_and(|it| is_passing(&it.state)) {
            ensure!(start.elapsed() < WAIT_LIMIT, "a transaction does not end");
            thread::sleep(Duration::from_millis(5));
        }
        Ok(())
    }

    fn look(&mut self) -> Vec<String> {
        let latest = self.producer(Who::Latest);
        let described = latest.describe(&mut self.socket).map(|it| {
            let own = |(topic, index): &(String, i32)| (topic == latest.topic.0, *index);
            let partitions = Vec::from_iter(it.partitions.iter().map(own));
            (it.state, self.numbered(it.identity), it.timeout_ms, it.has_started, partitions)
        });
        let listed = ["Ongoing", "Open"].map(|state| text(latest.list(&mut self.socket, state)));
        let offsets = [false, true].map(|stable| text(latest.committed(&mut self.socket, stable)));
        let mut seen = vec![
            format!("the id is {}, and listed as {listed:?}", text(described)),
            format!("the group's offset is {offsets:?}"),
        ];
        for partition in 0..PARTITIONS {
            let fetched = latest.fetch(&mut self.socket, partition, 0, i32::MAX).map(|it| {
                let batches =
                    it.batches.iter().map(|it| (it.offset, self.numbered(it.identity), it.marker));
                let batches = Vec::from_iter(batches);
                // Kafka may also list transactions that start after the records that it sends.
                let aborted = it.aborted.iter().filter(|&&(_, first)| first < it.stable_end);
                let aborted =
                    aborted.map(|&(id, first)| (self.numbered(Identity { id, epoch: 0 }).0, first));
                (it.end, it.stable_end, Vec::from_iter(aborted), batches)
            });
            seen.push(format!(
                "partition {partition} is stable up to {}, knows the producer as {}, and holds {}",
                text(latest.stable_end(&mut self.socket, partition)),
                text(latest.describe_in(&mut self.socket, partition)),
                text(fetched),
            ));
        }
        seen
    }

    fn join_classic(&mut self) -> Result<String> {
        let protocols = [JoinGroupRequestProtocol::new().with_name("any")];
        let request = JoinGroupRequest::new()
            .with_group_id(self.producer.group)
            .with_session_timeout_ms(TIMEOUT_MS)
            .with_rebalance_timeout_ms(TIMEOUT_MS)
            .with_protocol_type("any")
            .with_protocols(List::of(&protocols));
        let reply = self.connection.call(&request, 3)?;
        ensure!(reply.error_code() == 0, "JoinGroup got {}", reply.error_code());
        self.member = (reply.member_id().into(), reply.generation_id());
        Ok(format!("generation {}", self.member.1))
    }

    fn join_consumer(&mut self) -> Result<String> {
        let topics = [self.producer.topic.0];
        let request = ConsumerGroupHeartbeatRequest::new()
            .with_group_id(self.producer.group)
            .with_member_id("member")
            .with_rebalance_timeout_ms(TIMEOUT_MS)
            .with_subscribed_topic_names(Some(List::of(&topics)))
            .with_topic_partitions(Some(List::of(&[])));
        let reply = self.connection.call(&request, 1)?;
        ensure!(reply.error_code() == 0, "ConsumerGroupHeartbeat got {}", reply.error_code());
        self.member = ("member".into(), reply.member_epoch());
        Ok("joined".into())
    }
}

/// A new broker loads its coordinators, and asks the controller for producer ids.
fn is_ready(via: &mut Socket, producer: RawProducer<'_>) -> Result<(), ErrorCode> {
    (0..PARTITIONS).try_for_each(|partition| producer.stable_end(via, partition).map(drop))?;
    producer.committed(via, false)?;
    let other = format!("{}-first", producer.transactional_id);
    RawProducer { transactional_id: &other, ..producer }.init(via, TIMEOUT_MS)?;
    match producer.describe(via) {
        Err(ErrorCode::TRANSACTIONAL_ID_NOT_FOUND) => Ok(()),
        other => other.map(drop),
    }
}

fn text<T: std::fmt::Debug>(result: Result<T, ErrorCode>) -> String {
    result.map_or_else(|code| code.to_string(), |value| format!("{value:?}"))
}
