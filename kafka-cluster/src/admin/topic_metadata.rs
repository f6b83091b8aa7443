//! What a Metadata reply says of topics and their partitions.

use std::{collections::BTreeMap, string::String, vec::Vec};

use kafka_wire::{
    ErrorCode,
    messages::{MetadataResponse, metadata_response::MetadataResponseTopic},
};

use super::{Reply, failure::Cause, reply::Answers};
use crate::cluster::FIRST_THAT_CAN_FORBID_CREATION;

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

impl Topic {
    pub(super) fn new(topic: MetadataResponseTopic<'_>) -> Self {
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

pub(super) fn read_topics(names: &[String], reply: &Reply) -> Answers<String, Topic> {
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
pub(super) fn check_started(response: &MetadataResponse<'_>) -> Result<(), Cause> {
    if response.brokers().is_empty() { Err(Cause::LeftOut) } else { Ok(()) }
}
