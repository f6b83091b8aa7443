//! Moving replicas between nodes. They share one log, so a move is over at once.

use kafka_wire::messages::alter_partition_reassignments_request::ReassignablePartition;
use kafka_wire::messages::alter_partition_reassignments_response::{
    ReassignablePartitionResponse, ReassignableTopicResponse,
};
use kafka_wire::messages::{
    AlterPartitionReassignmentsRequest, AlterPartitionReassignmentsResponse,
    ListPartitionReassignmentsRequest, ListPartitionReassignmentsResponse,
};
use kafka_wire::{ErrorCode, List};

use super::{Answer, Call, Failure, per_partition};
use crate::{Cluster, Error};

pub(super) fn list(_: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let _: ListPartitionReassignmentsRequest<'_> = call.request.decode()?;
    call.reply(&ListPartitionReassignmentsResponse::new().with_error_message(None))
}

pub(super) fn alter(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: AlterPartitionReassignmentsRequest<'_> = call.request.decode()?;
    let may_resize = request.allow_replication_factor_change();
    let results = per_partition(
        request.topics(),
        |topic| topic.partitions(),
        |topic, wanted| {
            (wanted.partition_index(), reassign(cluster, topic.name(), wanted, may_resize))
        },
    );
    let partitions = per_partition(
        &results,
        |(_, partitions)| partitions,
        |_, (index, result)| {
            let (code, message) = Error::parts(result);
            let answer = ReassignablePartitionResponse::new().with_partition_index(*index);
            answer.with_error_code(code).with_error_message(message)
        },
    );
    let topics = partitions.iter().map(|((topic, _), partitions)| {
        ReassignableTopicResponse::new()
            .with_name(topic.name())
            .with_partitions(List::of(partitions))
    });
    let response = AlterPartitionReassignmentsResponse::new()
        .with_allow_replication_factor_change(may_resize)
        .with_error_message(None);
    call.reply(&response.with_responses(List::from_iterator(&topics)))
}

fn reassign(
    cluster: &mut Cluster,
    topic: &str,
    wanted: ReassignablePartition<'_>,
    may_resize: bool,
) -> Result<(), Error> {
    let partition = wanted.partition_index();
    let log = cluster.find_log(topic, partition).map_err(|code| Error::new(code, code))?;
    let Some(replicas) = wanted.replicas() else {
        return Err(Error::new(
            ErrorCode::NO_REASSIGNMENT_IN_PROGRESS,
            "there is nothing to cancel",
        ));
    };
    let replicas = cluster.check_replicas(replicas)?;
    if !may_resize && replicas.len() != log.replicas.len() {
        let reason = format!("the partition must keep its {} replicas", log.replicas.len());
        return Err(Error::new(ErrorCode::INVALID_REPLICATION_FACTOR, reason));
    }
    let former = log.leader();
    let leader = former.filter(|it| replicas.contains(it)).or(cluster.first_running(&replicas));
    cluster.log_mut(topic, partition)?.replicas = replicas;
    if leader != former {
        cluster.elect(topic, partition, leader)?;
    }
    Ok(())
}
