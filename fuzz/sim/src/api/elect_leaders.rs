use kafka_wire::messages::elect_leaders_response::{PartitionResult, ReplicaElectionResult};
use kafka_wire::messages::{ElectLeadersRequest, ElectLeadersResponse};
use kafka_wire::{ErrorCode, List};

use super::{Answer, Call, Failure};
use crate::Cluster;

const PREFERRED: i8 = 0;
const UNCLEAN: i8 = 1;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: ElectLeadersRequest<'_> = call.request.decode()?;
    let response = ElectLeadersResponse::new();
    if !matches!(request.election_type(), PREFERRED | UNCLEAN) {
        return call.reply(&response.with_error_code(ErrorCode::INVALID_REQUEST.code()));
    }
    let wanted: Vec<(String, Vec<i32>)> = match request.topic_partitions() {
        Some(topics) => {
            topics.iter().map(|it| (it.topic().into(), it.partitions().iter().collect())).collect()
        }
        None => cluster
            .topics
            .iter()
            .map(|(name, it)| (name.clone(), (0..it.logs.len() as i32).collect()))
            .collect(),
    };
    // Asked about every partition, Kafka leaves out those that need no election.
    let is_told =
        |code| request.topic_partitions().is_some() || code != ErrorCode::ELECTION_NOT_NEEDED;
    let results = Vec::from_iter(wanted.iter().map(|(topic, partitions)| {
        Vec::from_iter(partitions.iter().filter_map(|&partition| {
            let result = elect(cluster, request.election_type(), topic, partition);
            let code =
                Some(result.err().unwrap_or(ErrorCode::NONE)).filter(|&code| is_told(code))?;
            let answer = PartitionResult::new().with_partition_id(partition);
            Some(answer.with_error_code(code.code()).with_error_message(None))
        }))
    }));
    let topics = wanted.iter().zip(&results).map(|((topic, _), partitions)| {
        ReplicaElectionResult::new().with_topic(topic).with_partition_result(List::of(partitions))
    });
    call.reply(&response.with_replica_election_results(List::from_iterator(&topics)))
}

fn elect(cluster: &mut Cluster, kind: i8, topic: &str, partition: i32) -> Result<(), ErrorCode> {
    let log = cluster.find_log(topic, partition)?;
    let preferred = log.replicas[0];
    match (kind, log.leader()) {
        (UNCLEAN, Some(_)) => Err(ErrorCode::ELECTION_NOT_NEEDED),
        // Any replica that ran would lead already.
        (UNCLEAN, None) => Err(ErrorCode::ELIGIBLE_LEADERS_NOT_AVAILABLE),
        (_, leader) if leader == Some(preferred) => Err(ErrorCode::ELECTION_NOT_NEEDED),
        _ if !cluster.is_running(preferred) => Err(ErrorCode::PREFERRED_LEADER_NOT_AVAILABLE),
        _ => cluster.elect(topic, partition, Some(preferred)).map_err(|error| error.code()),
    }
}
