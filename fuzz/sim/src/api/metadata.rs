use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use kafka_wire::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_wire::messages::{MetadataRequest, MetadataResponse};
use kafka_wire::{ErrorCode, List, Sink};

use super::repeats::distinct;
use super::{Answer, CLUSTER_OPERATIONS, Call, Failure, TOPIC_OPERATIONS};
use crate::topics::{OFFSETS_TOPIC, check_name};
use crate::{Cluster, Error, Log};

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: MetadataRequest<'_> = call.request.decode()?;
    let may_create = cluster.auto_create_topics && request.allow_auto_topic_creation();
    let names: Vec<_> = match request.topics().filter(|list| call.version() > 0 || !list.is_empty())
    {
        Some(list) => {
            // An id counts for more than the name beside it.
            let topics = distinct(list, |it| {
                (it.topic_id(), it.name().filter(|_| it.topic_id() == [0; 16]))
            });
            let find =
                |topic| (topic, find(cluster, topic, may_create).map_err(|error| error.code()));
            topics.into_iter().map(|it| it.item).map(find).collect()
        }
        None => cluster.topics.keys().map(|name| (Default::default(), Ok(name.clone()))).collect(),
    };

    let cluster = &*cluster;
    let topics = |out: &mut Sink<MetadataResponseTopic<'_>>| {
        for (asked, name) in &names {
            let code = name.as_ref().err().unwrap_or(&ErrorCode::NONE);
            let mut answer = MetadataResponseTopic::new().with_error_code(code.code());
            if request.include_topic_authorized_operations() {
                answer = answer.with_topic_authorized_operations(TOPIC_OPERATIONS);
            }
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
    let mut response = MetadataResponse::new()
        .with_brokers(List::from_iterator(&brokers))
        .with_cluster_id(Some(&cluster.id))
        .with_controller_id(cluster.controller());
    if call.request.decode::<MetadataRequest<'_>>()?.include_cluster_authorized_operations() {
        response = response.with_cluster_authorized_operations(CLUSTER_OPERATIONS);
    }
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
    check_name(name)?;
    if may_create && cluster.topic_id(name).is_none() {
        cluster.add_topic(name, cluster.default_partitions)?;
    }
    cluster.topic(name).map(|_| name.into())
}

fn describe(
    cluster: &Cluster,
    index: i32,
    log: &Log,
    out: &mut Sink<MetadataResponsePartition<'_>>,
) {
    let (in_sync, offline) =
        (cluster.replicas_that_run(log, true), cluster.replicas_that_run(log, false));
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
