//! DescribeQuorum. Every node is a voter, and the controllers' log is empty.

use kafka_wire::messages::describe_quorum_response::{
    Listener, Node, PartitionData, ReplicaState, TopicData,
};
use kafka_wire::messages::{DescribeQuorumRequest, DescribeQuorumResponse};
use kafka_wire::{ErrorCode, List};

use super::{Answer, Call, Failure, per_partition};
use crate::Cluster;

const METADATA_TOPIC: &str = "__cluster_metadata";

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DescribeQuorumRequest<'_> = call.request.decode()?;
    let wanted = request.topics().iter().flat_map(|topic| {
        topic.partitions().iter().map(move |it| (topic.topic_name(), it.partition_index()))
    });
    let is_valid = wanted.eq([(METADATA_TOPIC, 0)]);
    let voters = cluster.nodes.iter().map(|node| ReplicaState::new().with_replica_id(node.id));
    let partitions = per_partition(
        request.topics(),
        |topic| topic.partitions(),
        |_, wanted| {
            let answer = PartitionData::new().with_partition_index(wanted.partition_index());
            if !is_valid {
                return answer.with_error_code(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION.code());
            }
            answer
                .with_leader_id(cluster.controller())
                .with_current_voters(List::from_iterator(&voters))
        },
    );
    let topics = partitions.iter().map(|(topic, partitions)| {
        TopicData::new().with_topic_name(topic.topic_name()).with_partitions(List::of(partitions))
    });
    let listed = cluster.nodes.iter().filter(|_| is_valid && call.version() >= 2);
    let listeners = Vec::from_iter(listed.map(|node| {
        (
            node.id,
            [Listener::new().with_name("PLAINTEXT").with_host(&node.host).with_port(node.port)],
        )
    }));
    let nodes =
        listeners.iter().map(|(id, it)| Node::new().with_node_id(*id).with_listeners(List::of(it)));
    let response = DescribeQuorumResponse::new().with_topics(List::from_iterator(&topics));
    call.reply(&response.with_nodes(List::from_iterator(&nodes)))
}
