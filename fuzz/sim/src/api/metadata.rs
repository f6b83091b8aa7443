use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_wire::messages::{MetadataRequest, MetadataResponse};
use kafka_wire::{ErrorCode, List, Sink};

use super::{Answer, Call, Failure};
use crate::topics::OFFSETS_TOPIC;
use crate::{Cluster, Error, Log};

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: MetadataRequest<'_> = call.request.decode()?;
    let may_create = cluster.auto_create_topics && request.allow_auto_topic_creation();
    let names: Vec<_> = match request.topics().filter(|list| call.version() > 0 || !list.is_empty())
    {
        Some(list) => list.iter().map(|topic| (topic, find(cluster, topic, may_create))).collect(),
        None => cluster.topics.keys().map(|name| (Default::default(), Ok(name.clone()))).collect(),
    };

    let cluster = &*cluster;
    let topics = |out: &mut Sink<MetadataResponseTopic<'_>>| {
        for (asked, name) in &names {
            let answer = MetadataResponseTopic::new().with_error_code(Error::parts(name).0);
            let Ok(name) = name else {
                let name = asked.name().or((call.version() < 12).then_some(""));
                out.push(answer.with_name(name).with_topic_id(asked.topic_id()));
                continue;
            };
            let topic = &cluster.topics[name];
            let partitions = |out: &mut Sink<MetadataResponsePartition<'_>>| {
                (0..).zip(&topic.logs).for_each(|(index, log)| describe(cluster, index, log, out));
            };
            let answer = answer.with_name(Some(name)).with_topic_id(topic.id);
            let answer = answer.with_is_internal(name == OFFSETS_TOPIC);
            out.push(answer.with_partitions(List::from_fn(&partitions)));
        }
    };
    reply(cluster, call, List::from_fn(&topics))
}

pub(super) fn reply(
    cluster: &Cluster,
    call: &Call<'_>,
    topics: List<'_, MetadataResponseTopic<'_>>,
) -> Result<Answer, Failure> {
    let listed = cluster.running_nodes().filter(|it| Some(it.id) != cluster.faults.unlisted_node);
    let brokers = listed.map(|node| {
        MetadataResponseBroker::new()
            .with_node_id(node.id)
            .with_host(&node.host)
            .with_port(node.port.into())
            .with_rack(node.rack.as_deref())
    });
    let response = MetadataResponse::new()
        .with_brokers(List::from_iterator(&brokers))
        .with_cluster_id(Some(&cluster.id))
        .with_controller_id(cluster.controller());
    call.reply(&response.with_topics(topics))
}

/// The name of the topic that was asked for by id or by name, if it exists.
fn find(
    cluster: &mut Cluster,
    topic: MetadataRequestTopic<'_>,
    may_create: bool,
) -> Result<String, Error> {
    let Some(name) = topic.name().filter(|_| topic.topic_id() == [0; 16]) else {
        return cluster.topic_name(topic.topic_id()).map(String::from);
    };
    if may_create && cluster.topic_id(name).is_none() {
        cluster.add_topic(name, 1)?;
    }
    cluster.topic(name).map(|_| name.into())
}

fn describe(
    cluster: &Cluster,
    index: i32,
    log: &Log,
    out: &mut Sink<MetadataResponsePartition<'_>>,
) {
    let replicas = log.replicas.iter().copied();
    let in_sync = replicas.clone().filter(|&node| cluster.is_running(node));
    let offline = replicas.filter(|&node| !cluster.is_running(node));
    let code = log.leader().map_or(ErrorCode::LEADER_NOT_AVAILABLE, |_| ErrorCode::NONE);
    out.push(
        MetadataResponsePartition::new()
            .with_error_code(code.code())
            .with_partition_index(index)
            .with_leader_id(log.leader().unwrap_or(-1))
            .with_leader_epoch(log.epoch().saturating_add(cluster.faults.epoch_excess))
            .with_replica_nodes(List::of(&log.replicas))
            .with_isr_nodes(List::from_iterator(&in_sync))
            .with_offline_replicas(List::from_iterator(&offline)),
    );
}
