//! The settings of topics.

use std::{collections::BTreeMap, format, slice, string::String, vec::Vec};

use kafka_wire::{
    List,
    messages::{
        DescribeConfigsRequest, DescribeConfigsResponse, IncrementalAlterConfigsRequest,
        IncrementalAlterConfigsResponse,
        describe_configs_request::DescribeConfigsResource,
        incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig},
    },
};

use super::{
    Admin, BatchCall, Call, Destination, Reply,
    exchange::{Writer, Written},
    failure::{Cause, Effect},
    metadata::owned,
    reply::Answers,
    retry::{Operation, To},
};

/// Kafka's numbers for a kind of resource, a source of a value, and two operations.
const TOPIC: i8 = 2;
const SET_ON_TOPIC: i8 = 1;
const SET: i8 = 0;
const DELETE: i8 = 1;

/// One setting of a topic.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The value in force. A broker withholds one that is a secret.
    pub value: Option<String>,
    /// Whether the topic has its own value. Otherwise it follows the broker's.
    pub is_set_on_topic: bool,
}

impl Admin {
    /// All settings of these topics, by name. It needs Kafka 1.1.
    pub fn topic_settings(
        &self,
        topics: impl IntoIterator<Item: AsRef<str>>,
    ) -> BatchCall<String, BTreeMap<String, Setting>> {
        let topics = owned(topics);
        BatchCall(self.call(|cx| async move {
            let operation = Operation {
                action: &|topic| format!("read the settings of topic {topic:?}"),
                effect: Effect::Read,
                to: To::One(Destination::AnyBroker),
                write: &write_description,
                read: &|_, reply| read_description(reply),
            };
            Ok(cx.run(topics, operation).await)
        }))
    }

    /// Gives a topic these values, and for `None` has it follow the broker again. Its other
    /// settings stay. All changes are made or none. It needs Kafka 2.3.
    ///
    /// It waits up to 2 s for all brokers to have heard, so that the next call sees the change.
    pub fn change_topic_settings<'a>(
        &self,
        topic: &str,
        changes: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Call<'static, ()> {
        let topic = String::from(topic);
        let changes =
            changes.into_iter().map(|(name, value)| (name.into(), value.map(String::from)));
        let changes = BTreeMap::<String, _>::from_iter(changes);
        self.call(|cx| async move {
            let write = |out: &mut Writer<'_>| {
                let changes = changes.iter().map(|(name, value)| {
                    let change =
                        AlterableConfig::new().with_name(name).with_value(value.as_deref());
                    change.with_config_operation(if value.is_some() { SET } else { DELETE })
                });
                let resource = AlterConfigsResource::new()
                    .with_resource_type(TOPIC)
                    .with_resource_name(&topic);
                let resources = [resource.with_configs(List::from_iterator(&changes))];
                out.send(
                    &IncrementalAlterConfigsRequest::new().with_resources(List::of(&resources)),
                    0..=1,
                )
            };
            let read = |reply: &Reply| {
                let answer =
                    reply.read::<IncrementalAlterConfigsResponse<'_>>()?.responses().first();
                Ok(answer.map_or(Err(Cause::LeftOut), |it| {
                    Cause::check(it.error_code(), it.error_message())
                }))
            };
            let action = format!("change the settings of topic {topic:?}");
            cx.run_one((&action, Effect::Repeatable), Destination::Controller, &write, &read)
                .await?;

            let shows_change = |reply: &Reply| {
                // A broker that will not tell us is not worth waiting for.
                let Some((_, Ok(settings))) = read_description(reply)?.pop() else {
                    return Ok(true);
                };
                let own = |name| {
                    settings
                        .get(name)
                        .filter(|it| it.is_set_on_topic)
                        .and_then(|it| it.value.as_ref())
                };
                Ok(changes.iter().all(|(name, value)| own(name) == value.as_ref()))
            };
            cx.await_brokers(&|out| write_description(slice::from_ref(&topic), out), &shows_change)
                .await;
            Ok(())
        })
    }
}

fn write_description(topics: &[String], out: &mut Writer<'_>) -> Written {
    let resource =
        DescribeConfigsResource::new().with_resource_type(TOPIC).with_configuration_keys(None);
    let resources = topics.iter().map(|topic| resource.with_resource_name(topic));
    out.send(&DescribeConfigsRequest::new().with_resources(List::from_iterator(&resources)), 1..=4)
}

fn read_description(reply: &Reply) -> Answers<String, BTreeMap<String, Setting>> {
    let mut answers = Vec::new();
    for topic in reply.read::<DescribeConfigsResponse<'_>>()?.results() {
        let settings = topic.configs().iter().map(|it| {
            let is_set_on_topic = it.config_source() == SET_ON_TOPIC;
            (it.name().into(), Setting { value: it.value().map(String::from), is_set_on_topic })
        });
        let answer =
            Cause::check(topic.error_code(), topic.error_message()).map(|()| settings.collect());
        answers.push((topic.resource_name().into(), answer));
    }
    Ok(answers)
}
