//! Creating, growing and deleting topics.

use std::{collections::BTreeMap, format, string::String, vec::Vec};

use kafka_wire::{
    List,
    messages::{
        CreatePartitionsRequest, CreatePartitionsResponse, CreateTopicsRequest,
        CreateTopicsResponse, DeleteTopicsRequest, DeleteTopicsResponse, MetadataRequest,
        MetadataResponse,
        create_partitions_request::CreatePartitionsTopic,
        create_topics_request::{CreatableTopic, CreatableTopicConfig},
        metadata_request::MetadataRequestTopic,
    },
};

use super::{
    Admin, BatchCall, Destination, Reply,
    call::Outcomes,
    exchange::{Writer, Written},
    failure::{Cause, Effect},
    metadata::owned,
    retry::{Context, Operation, To},
};
use crate::cluster::FIRST_THAT_CAN_FORBID_CREATION;

/// From this version of CreateTopics a topic can take the broker's defaults (KIP-464).
const FIRST_WITH_DEFAULTS: i16 = 4;

/// A topic to create. What is not set is the broker's default, which needs Kafka 2.4.
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct NewTopic {
    name: String,
    partitions: Option<i32>,
    replication_factor: Option<i16>,
    settings: BTreeMap<String, String>,
}

impl NewTopic {
    /// A topic with the broker's defaults.
    pub fn new(name: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            partitions: None,
            replication_factor: None,
            settings: BTreeMap::new(),
        }
    }

    /// How many partitions it has.
    pub fn with_partitions(self, partitions: i32) -> Self {
        Self { partitions: Some(partitions), ..self }
    }

    /// How many replicas each partition has.
    pub fn with_replication_factor(self, replicas: i16) -> Self {
        Self { replication_factor: Some(replicas), ..self }
    }

    /// Adds a setting, such as `cleanup.policy`.
    pub fn with_setting(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }
}

/// Each of these waits up to 2 s for all brokers to have heard of the change, so that the next call
/// sees it. None is sent again after a lost reply.
impl Admin {
    /// Creates topics. One that exists is refused with `TOPIC_ALREADY_EXISTS`.
    pub fn create_topics(
        &self,
        topics: impl IntoIterator<Item = NewTopic>,
    ) -> BatchCall<String, ()> {
        let topics = BTreeMap::from_iter(topics.into_iter().map(|it| (it.name.clone(), it)));
        BatchCall(self.call(|cx| async move {
            let operation = Operation {
                action: &|name| format!("create topic {name:?}"),
                effect: Effect::Once,
                to: To::One(Destination::Controller),
                write: &|names: &[String], out| {
                    write_creation(&Vec::from_iter(names.iter().map(|name| &topics[name])), out)
                },
                read: &|_, reply| {
                    let topics = reply.read::<CreateTopicsResponse<'_>>()?.topics().iter();
                    Ok(topics
                        .map(|it| {
                            (it.name().into(), Cause::check(it.error_code(), it.error_message()))
                        })
                        .collect())
                },
            };
            let outcomes = cx.run(topics.keys().cloned().collect(), operation).await;
            cx.await_partitions(&outcomes, &|name, count| {
                count >= topics[name].partitions.unwrap_or(1).max(1)
            })
            .await;
            Ok(outcomes)
        }))
    }

    /// Raises each topic's number of partitions to the given total.
    pub fn grow_topics(
        &self,
        totals: impl IntoIterator<Item = (impl Into<String>, i32)>,
    ) -> BatchCall<String, ()> {
        let totals = BTreeMap::<String, _>::from_iter(
            totals.into_iter().map(|(name, total)| (name.into(), total)),
        );
        BatchCall(self.call(|cx| async move {
            let operation = Operation {
                action: &|name| format!("grow topic {name:?}"),
                effect: Effect::Once,
                to: To::One(Destination::Controller),
                write: &|names: &[String], out| {
                    let topic = CreatePartitionsTopic::new().with_assignments(None);
                    let topics =
                        names.iter().map(|name| topic.with_name(name).with_count(totals[name]));
                    let request = CreatePartitionsRequest::new().with_timeout_ms(out.timeout_ms());
                    out.send(&request.with_topics(List::from_iterator(&topics)), 0..=3)
                },
                read: &|_, reply| {
                    let topics = reply.read::<CreatePartitionsResponse<'_>>()?.results().iter();
                    Ok(topics
                        .map(|it| {
                            (it.name().into(), Cause::check(it.error_code(), it.error_message()))
                        })
                        .collect())
                },
            };
            let outcomes = cx.run(totals.keys().cloned().collect(), operation).await;
            cx.await_partitions(&outcomes, &|name, count| count >= totals[name]).await;
            Ok(outcomes)
        }))
    }

    /// Deletes topics, with their records.
    pub fn delete_topics(
        &self,
        names: impl IntoIterator<Item: AsRef<str>>,
    ) -> BatchCall<String, ()> {
        let names = owned(names);
        BatchCall(self.call(|cx| async move {
            let operation = Operation {
                action: &|name| format!("delete topic {name:?}"),
                effect: Effect::Once,
                to: To::One(Destination::Controller),
                write: &|names: &[String], out| {
                    let names = names.iter().map(String::as_str);
                    let request = DeleteTopicsRequest::new().with_timeout_ms(out.timeout_ms());
                    out.send(&request.with_topic_names(List::from_iterator(&names)), 0..=5)
                },
                read: &|_, reply| {
                    let topics = reply.read::<DeleteTopicsResponse<'_>>()?.responses().iter();
                    let answers = topics.map(|it| {
                        (
                            it.name().unwrap_or_default().into(),
                            Cause::check(it.error_code(), it.error_message()),
                        )
                    });
                    Ok(answers.collect())
                },
            };
            let outcomes = cx.run(names, operation).await;
            cx.await_partitions(&outcomes, &|_, count| count == 0).await;
            Ok(outcomes)
        }))
    }
}

fn write_creation(topics: &[&NewTopic], out: &mut Writer<'_>) -> Written {
    let settings = Vec::from_iter(topics.iter().map(|topic| {
        let settings = topic.settings.iter();
        Vec::from_iter(settings.map(|(name, value)| {
            CreatableTopicConfig::new().with_name(name).with_value(Some(value))
        }))
    }));
    let wanted = topics.iter().zip(&settings).map(|(topic, settings)| {
        CreatableTopic::new()
            .with_name(&topic.name)
            .with_num_partitions(topic.partitions.unwrap_or(-1))
            .with_replication_factor(topic.replication_factor.unwrap_or(-1))
            .with_configs(List::of(settings))
    });
    let has_defaults =
        topics.iter().any(|it| it.partitions.is_none() || it.replication_factor.is_none());
    let oldest = if has_defaults { FIRST_WITH_DEFAULTS } else { 0 };
    let request = CreateTopicsRequest::new().with_timeout_ms(out.timeout_ms());
    out.send(&request.with_topics(List::from_iterator(&wanted)), oldest..=7)
}

impl Context {
    /// Waits until every broker gives each topic that was changed a number of partitions that
    /// `is_right`.
    async fn await_partitions(
        &self,
        outcomes: &Outcomes<String, ()>,
        is_right: &(dyn Fn(&str, i32) -> bool + Sync),
    ) {
        let changed =
            Vec::from_iter(outcomes.iter().filter(|(_, it)| it.is_ok()).map(|(name, _)| &**name));
        let write = |out: &mut Writer<'_>| {
            let topics =
                changed.iter().map(|&name| MetadataRequestTopic::new().with_name(Some(name)));
            let request = MetadataRequest::new().with_allow_auto_topic_creation(false);
            out.send(
                &request.with_topics(Some(List::from_iterator(&topics))),
                FIRST_THAT_CAN_FORBID_CREATION..=12,
            )
        };
        let shows_change = |reply: &Reply| {
            let topics = reply.read::<MetadataResponse<'_>>()?.topics().iter();
            let counts =
                BTreeMap::from_iter(topics.map(|it| (it.name(), it.partitions().len() as i32)));
            Ok(changed
                .iter()
                .all(|&name| is_right(name, counts.get(&Some(name)).copied().unwrap_or(0))))
        };
        if !changed.is_empty() {
            self.await_brokers(&write, &shows_change).await;
        }
    }
}
