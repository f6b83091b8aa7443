use kafka_wire::List;
use kafka_wire::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_wire::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_wire::messages::{CreatePartitionsRequest, CreatePartitionsResponse};

use super::{Answer, Call, Failure};
use crate::{Cluster, Error};

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: CreatePartitionsRequest<'_> = call.request.decode()?;
    let grow = |topic: CreatePartitionsTopic<'_>| {
        cluster.check_growth(topic.name(), topic.count())?;
        if !request.validate_only() {
            cluster.add_partitions(topic.name(), topic.count());
        }
        Ok(())
    };
    let results: Vec<_> = request.topics().iter().map(grow).collect();
    let topics = request.topics().iter().zip(&results).map(|(topic, result)| {
        let (code, message) = Error::parts(result);
        let answer = CreatePartitionsTopicResult::new().with_name(topic.name());
        answer.with_error_code(code).with_error_message(message)
    });
    call.reply(&CreatePartitionsResponse::new().with_results(List::from_iterator(&topics)))
}
