//! Brokers, topics and the leaders of partitions.

use std::{
    collections::{BTreeMap, BTreeSet},
    format,
    string::String,
    vec::Vec,
};

use kafka_wire::{
    ErrorCode,
    messages::{MetadataResponse, metadata_response::MetadataResponseTopic},
};

use super::{
    Admin, BatchCall, Call, Destination, Error, Reply,
    call::Outcomes,
    retry::{Answers, Context, Operation, To},
    setback::{Cause, Effect, Setback},
};
use crate::cluster::FIRST_THAT_CAN_FORBID_CREATION;

/// A cluster's identity and brokers.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ClusterDescription {
    /// Its id. Brokers before Kafka 0.10.1 have none.
    pub id: Option<String>,
    /// The brokers that are up, by node id.
    pub brokers: Vec<Broker>,
}

/// A broker, as it advertises itself.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Broker {
    /// Its node id.
    pub node: i32,
    /// Its host name or address.
    pub host: String,
    /// Its port.
    pub port: i32,
    /// `broker.rack`.
    pub rack: Option<String>,
}

/// A topic and its partitions.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Topic {
    /// Its name.
    pub name: String,
    /// Its id, from Kafka 2.8.
    pub id: Option<[u8; 16]>,
    /// Whether it is one of Kafka's own, such as `__consumer_offsets`.
    pub is_internal: bool,
    /// Its partitions, by number.
    pub partitions: Vec<Partition>,
}

/// Which brokers hold a partition.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Partition {
    /// Its number.
    pub partition: i32,
    /// The leader's node id, while there is one.
    pub leader: Option<i32>,
    /// The leader epoch, from Kafka 2.1.
    pub leader_epoch: Option<i32>,
    /// The replicas, with the preferred leader first.
    pub replicas: Vec<i32>,
    /// The replicas that are in sync.
    pub in_sync_replicas: Vec<i32>,
}

impl Admin {
    /// The cluster's id and brokers.
    pub fn describe_cluster(&self) -> Call<'static, ClusterDescription> {
        self.call(|cx| async move { cx.describe_cluster().await })
    }

    /// Every topic that we may see, Kafka's own among them, by name.
    pub fn list_topics(&self) -> Call<'static, Vec<Topic>> {
        self.call(|cx| async move {
            let read = |reply: &Reply| {
                let response: MetadataResponse<'_> = reply.read()?;
                let mut topics = Vec::from_iter(response.topics().iter().map(Topic::new));
                topics.sort_unstable_by(|a, b| a.name.cmp(&b.name));
                Ok(check_started(&response).map(|()| topics))
            };
            let action = ("list the topics", Effect::Read);
            cx.run_one(action, Destination::AnyBroker, &|out| out.request_metadata(None), &read)
                .await
        })
    }

    /// These topics. One that does not exist is refused with `UNKNOWN_TOPIC_OR_PARTITION`.
    pub fn describe_topics(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> BatchCall<String, Topic> {
        let names = owned(names);
        BatchCall(self.call(|cx| async move { Ok(cx.describe_topics(names).await) }))
    }
}

impl Context {
    pub async fn describe_cluster(&self) -> Result<ClusterDescription, Error> {
        let read = |reply: &Reply| {
            let response: MetadataResponse<'_> = reply.read()?;
            let mut brokers = Vec::from_iter(response.brokers().iter().map(|broker| Broker {
                node: broker.node_id(),
                host: broker.host().into(),
                port: broker.port(),
                rack: broker.rack().map(String::from),
            }));
            brokers.sort_unstable_by_key(|broker| broker.node);
            let id = response.cluster_id().map(String::from);
            Ok(check_started(&response).map(|()| ClusterDescription { id, brokers }))
        };
        let action = ("list the brokers", Effect::Read);
        self.run_one(action, Destination::AnyBroker, &|out| out.request_metadata(Some(&[])), &read)
            .await
    }

    pub async fn describe_topics(&self, names: Vec<String>) -> Outcomes<String, Topic> {
        let operation = Operation {
            action: &|name| format!("describe topic {name:?}"),
            effect: Effect::Read,
            to: To::One(Destination::AnyBroker),
            write: &|names, out| out.request_metadata(Some(names)),
            read: &read_topics,
        };
        self.run(names, operation).await
    }
}

impl Topic {
    fn new(topic: MetadataResponseTopic<'_>) -> Self {
        let mut partitions = Vec::from_iter(topic.partitions().iter().map(|it| Partition {
            partition: it.partition_index(),
            leader: Some(it.leader_id()).filter(|&node| node >= 0),
            leader_epoch: Some(it.leader_epoch()).filter(|&epoch| epoch >= 0),
            replicas: it.replica_nodes().iter().collect(),
            in_sync_replicas: it.isr_nodes().iter().collect(),
        }));
        partitions.sort_unstable_by_key(|it| it.partition);
        Self {
            name: topic.name().unwrap_or_default().into(),
            id: Some(topic.topic_id()).filter(|id| *id != [0; 16]),
            is_internal: topic.is_internal(),
            partitions,
        }
    }
}

/// The leaders that one attempt needs, as one broker has just named them.
pub(super) struct Leaders {
    topics: BTreeMap<String, Result<Topic, Cause>>,
    /// Its cause holds for the topics that are missing above.
    source: Setback,
}

impl Leaders {
    pub async fn look_up(cx: &Context, destinations: &[Destination<'_>]) -> Self {
        let mut names = BTreeSet::new();
        for destination in destinations {
            if let Destination::Leader(topic, _) = destination {
                names.insert(*topic);
            }
        }
        let names = owned(names);
        let none = |source| Self { topics: BTreeMap::new(), source };
        if names.is_empty() {
            return none(Setback { peer: String::new(), cause: Cause::NotListed });
        }
        let reply = match cx
            .exchange(Destination::AnyBroker, &|out| out.request_metadata(Some(&names)))
            .await
        {
            Ok(reply) => reply,
            // The request that this prepares has not been sent, so nothing is in doubt.
            Err(setback) => return none(setback.while_routing()),
        };
        let topics = read_topics(&names, &reply).unwrap_or_default().into_iter().collect();
        Self { topics, source: Setback { peer: reply.peer, cause: Cause::LeftOut }.while_routing() }
    }

    /// A leader as a node. Any other destination stays as it is.
    pub fn resolve<'a>(&self, destination: Destination<'a>) -> Result<Destination<'a>, Setback> {
        let Destination::Leader(topic, partition) = destination else { return Ok(destination) };
        let setback = |cause| Setback { peer: self.source.peer.clone(), cause };
        let topic = self.topics.get(topic).ok_or_else(|| self.source.clone())?;
        let partitions = &topic.as_ref().map_err(|cause| setback(cause.clone()))?.partitions;
        let index = partitions.binary_search_by_key(&partition, |it| it.partition);
        let leader = index.map_err(|_| ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
        let leader =
            leader.and_then(|at| partitions[at].leader.ok_or(ErrorCode::LEADER_NOT_AVAILABLE));
        leader.map(Destination::Node).map_err(|code| setback(Cause::Code(code, None)))
    }
}

fn read_topics(names: &[String], reply: &Reply) -> Answers<String, Topic> {
    let response: MetadataResponse<'_> = reply.read()?;
    let mut answers = BTreeMap::new();
    if check_started(&response).is_ok() {
        // Such a broker was asked for all topics, so one that it leaves out does not exist.
        if reply.version < FIRST_THAT_CAN_FORBID_CREATION {
            let unknown = Err(Cause::Code(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, None));
            answers.extend(names.iter().map(|name| (name.clone(), unknown.clone())));
        }
        for topic in response.topics() {
            let answer = Cause::check(topic.error_code(), None).map(|()| Topic::new(topic));
            answers.insert(topic.name().unwrap_or_default().into(), answer);
        }
    }
    Ok(answers.into_iter().collect())
}

/// A broker that knows no brokers is starting up, and what it says of topics means nothing.
fn check_started(response: &MetadataResponse<'_>) -> Result<(), Cause> {
    if response.brokers().is_empty() { Err(Cause::LeftOut) } else { Ok(()) }
}

pub(super) fn owned(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().into()).collect()
}
