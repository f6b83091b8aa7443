//! CreateTopics. The cluster places the replicas itself.

use kafka_wire::List;
use kafka_wire::messages::create_topics_request::CreatableTopic;
use kafka_wire::messages::create_topics_response::CreatableTopicResult;
use kafka_wire::messages::{CreateTopicsRequest, CreateTopicsResponse};

use super::{Answer, Call, Failure};
use crate::{Cluster, Error};

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: CreateTopicsRequest<'_> = call.request.decode()?;
    let create = |topic: CreatableTopic<'_>| match request.validate_only() {
        true => cluster.check_new_topic(topic.name(), partitions(topic)).map(|()| [0; 16]),
        false => cluster.add_topic(topic.name(), partitions(topic)).inspect(|_| {
            for setting in topic.configs() {
                cluster.change_setting(topic.name(), setting.name(), setting.value());
            }
        }),
    };
    let results: Vec<_> = request.topics().iter().map(create).collect();
    let topics = request.topics().iter().zip(&results).map(|(topic, result)| {
        let (code, message) = Error::parts(result);
        let answer = CreatableTopicResult::new().with_name(topic.name());
        let answer = answer.with_error_code(code).with_error_message(message);
        let Ok(id) = result else { return answer };
        answer
            .with_topic_id(*id)
            .with_num_partitions(partitions(topic))
            .with_replication_factor(cluster.replication_factor as i16)
    });
    call.reply(&CreateTopicsResponse::new().with_topics(List::from_iterator(&topics)))
}

fn partitions(topic: CreatableTopic<'_>) -> i32 {
    match topic.num_partitions() {
        -1 => topic.assignments().len().max(1) as i32,
        count => count,
    }
}
