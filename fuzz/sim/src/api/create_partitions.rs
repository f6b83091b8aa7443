use kafka_wire::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_wire::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_wire::messages::{CreatePartitionsRequest, CreatePartitionsResponse};
use kafka_wire::{ErrorCode, List};

use super::repeats::distinct;
use super::{Answer, Call, Failure};
use crate::placement::Placement;
use crate::{Cluster, Error};

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: CreatePartitionsRequest<'_> = call.request.decode()?;
    let wanted = distinct(request.topics(), |topic| topic.name());
    let results = wanted.iter().map(|it| grow(cluster, it.once()?, request.validate_only()));
    let results = Vec::from_iter(results);
    let topics = wanted.iter().zip(&results).map(|(topic, result)| {
        let (code, message) = Error::parts(result);
        let answer = CreatePartitionsTopicResult::new().with_name(topic.item.name());
        answer.with_error_code(code).with_error_message(message)
    });
    call.reply(&CreatePartitionsResponse::new().with_results(List::from_iterator(&topics)))
}

fn grow(
    cluster: &mut Cluster,
    wanted: CreatePartitionsTopic<'_>,
    validate_only: bool,
) -> Result<(), Error> {
    cluster.check_growth(wanted.name(), wanted.count())?;
    let topic = cluster.topic(wanted.name())?;
    let added = wanted.count() as usize - topic.logs.len();
    let placement = match wanted.assignments() {
        None => Placement::InTurn(topic.replication_factor),
        Some(assignments) if assignments.len() == added => {
            let replicas = assignments.iter().map(|it| it.broker_ids());
            cluster.place_as_given(replicas, topic.replication_factor)?
        }
        Some(assignments) => {
            let reason = format!("{added} new partitions have {} assignments", assignments.len());
            return Err(Error::new(ErrorCode::INVALID_REPLICA_ASSIGNMENT, reason));
        }
    };
    if !validate_only {
        cluster.add_partitions(wanted.name(), wanted.count(), placement);
    }
    Ok(())
}
