//! The calls that describe the cluster's brokers and topics.

use std::{format, string::String, vec::Vec};

use kafka_wire::messages::MetadataResponse;

use super::{
    Admin, BatchCall, Call, Destination, Error, Reply, Topic,
    call::Outcomes,
    failure::Effect,
    retry::{Context, Operation, To},
    topic_metadata::{check_started, read_topics},
};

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

pub(super) fn owned(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().into()).collect()
}
