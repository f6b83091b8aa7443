//! The settings of topics and of groups.

use std::{collections::BTreeMap, format, slice, string::String, vec::Vec};

use kafka_wire::{
    ErrorCode, List,
    messages::{
        DescribeConfigsRequest, DescribeConfigsResponse, IncrementalAlterConfigsRequest,
        IncrementalAlterConfigsResponse,
        describe_configs_request::DescribeConfigsResource,
        incremental_alter_configs_request::{AlterConfigsResource, AlterableConfig},
    },
};

use super::{
    Admin, BatchCall, Call, Destination, Error, Reply,
    exchange::{Writer, Written},
    failure::{Cause, Effect},
    metadata::owned,
    reply::Answers,
    retry::{Operation, To},
};

/// Kafka's numbers for two sources of a value, and two operations.
const SET_ON_TOPIC: i8 = 1;
const SET_ON_GROUP: i8 = 8;
const SET: i8 = 0;
const DELETE: i8 = 1;

/// One setting of a topic or a group.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Setting {
    /// The value in force. A broker withholds one that is a secret.
    pub value: Option<String>,
    /// Whether the topic has its own value. Otherwise it follows the broker's.
    pub is_set_on_topic: bool,
    /// The same for a setting of a group.
    pub is_set_on_group: bool,
}

/// What has settings, with Kafka's number for it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Resource {
    Topic = 2,
    Group = 32,
}

impl Resource {
    fn name(self) -> &'static str {
        match self {
            Self::Topic => "topic",
            Self::Group => "group",
        }
    }

    /// A broker that does not know the type of a resource takes the request for an invalid one.
    fn explain(self, error: Error) -> Error {
        let may_be_too_old =
            error.is_unsupported() || error.code() == Some(ErrorCode::INVALID_REQUEST);
        match self {
            Self::Group if may_be_too_old => error.with_advice("group settings need Kafka 4.0"),
            _ => error,
        }
    }
}

impl Admin {
    /// All settings of these topics, by name. It needs Kafka 1.1.
    pub fn topic_settings(
        &self,
        topics: impl IntoIterator<Item: AsRef<str>>,
    ) -> BatchCall<String, BTreeMap<String, Setting>> {
        self.settings(Resource::Topic, owned(topics))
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
        self.change_settings(Resource::Topic, topic, changes)
    }

    /// All settings of these groups, by name, such as `share.auto.offset.reset`. A group need not
    /// exist to have settings. It needs Kafka 4.0.
    pub fn group_settings(
        &self,
        groups: impl IntoIterator<Item: AsRef<str>>,
    ) -> BatchCall<String, BTreeMap<String, Setting>> {
        self.settings(Resource::Group, owned(groups))
    }

    /// Does for a group what [`change_topic_settings`](Self::change_topic_settings) does for a
    /// topic. The group need not exist yet. It needs Kafka 4.0.
    pub fn change_group_settings<'a>(
        &self,
        group: &str,
        changes: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Call<'static, ()> {
        self.change_settings(Resource::Group, group, changes)
    }

    fn settings(
        &self,
        resource: Resource,
        names: Vec<String>,
    ) -> BatchCall<String, BTreeMap<String, Setting>> {
        BatchCall(self.call(move |cx| async move {
            let operation = Operation {
                action: &|name| format!("read the settings of {} {name:?}", resource.name()),
                effect: Effect::Read,
                to: To::One(Destination::AnyBroker),
                write: &|names, out| write_description(resource, names, out),
                read: &|_, reply| read_description(reply),
            };
            let outcomes = cx.run(names, operation).await.into_iter();
            Ok(outcomes.map(|(name, it)| (name, it.map_err(|e| resource.explain(e)))).collect())
        }))
    }

    fn change_settings<'a>(
        &self,
        resource: Resource,
        name: &str,
        changes: impl IntoIterator<Item = (&'a str, Option<&'a str>)>,
    ) -> Call<'static, ()> {
        let name = String::from(name);
        let changes = changes.into_iter().map(|(key, value)| (key.into(), value.map(String::from)));
        let changes = BTreeMap::<String, _>::from_iter(changes);
        self.call(move |cx| async move {
            let write = |out: &mut Writer<'_>| {
                let changes = changes.iter().map(|(key, value)| {
                    let change = AlterableConfig::new().with_name(key).with_value(value.as_deref());
                    change.with_config_operation(if value.is_some() { SET } else { DELETE })
                });
                let resources = [AlterConfigsResource::new()
                    .with_resource_type(resource as i8)
                    .with_resource_name(&name)
                    .with_configs(List::from_iterator(&changes))];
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
            let action = format!("change the settings of {} {name:?}", resource.name());
            cx.run_one((&action, Effect::Repeatable), Destination::Controller, &write, &read)
                .await
                .map_err(|error| resource.explain(error))?;

            let shows_change = |reply: &Reply| {
                // A broker that will not tell us is not worth waiting for.
                let Some((_, Ok(settings))) = read_description(reply)?.pop() else {
                    return Ok(true);
                };
                let own = |key| {
                    settings
                        .get(key)
                        .filter(|it| it.is_set_on_topic || it.is_set_on_group)
                        .and_then(|it| it.value.as_ref())
                };
                Ok(changes.iter().all(|(key, value)| own(key) == value.as_ref()))
            };
            let names = slice::from_ref(&name);
            cx.await_brokers(&|out| write_description(resource, names, out), &shows_change).await;
            Ok(())
        })
    }
}

fn write_description(resource: Resource, names: &[String], out: &mut Writer<'_>) -> Written {
    let resource = DescribeConfigsResource::new()
        .with_resource_type(resource as i8)
        .with_configuration_keys(None);
    let resources = names.iter().map(|name| resource.with_resource_name(name));
    out.send(&DescribeConfigsRequest::new().with_resources(List::from_iterator(&resources)), 1..=4)
}

fn read_description(reply: &Reply) -> Answers<String, BTreeMap<String, Setting>> {
    let mut answers = Vec::new();
    for result in reply.read::<DescribeConfigsResponse<'_>>()?.results() {
        let settings = result.configs().iter().map(|it| {
            let setting = Setting {
                value: it.value().map(String::from),
                is_set_on_topic: it.config_source() == SET_ON_TOPIC,
                is_set_on_group: it.config_source() == SET_ON_GROUP,
            };
            (it.name().into(), setting)
        });
        let answer =
            Cause::check(result.error_code(), result.error_message()).map(|()| settings.collect());
        answers.push((result.resource_name().into(), answer));
    }
    Ok(answers)
}
