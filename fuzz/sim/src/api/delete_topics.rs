use kafka_wire::messages::delete_topics_response::DeletableTopicResult;
use kafka_wire::messages::{DeleteTopicsRequest, DeleteTopicsResponse};
use kafka_wire::{ErrorCode, List};

use super::repeats::distinct;
use super::{Answer, Call, Failure};
use crate::{Cluster, Error};

const NO_ID: [u8; 16] = [0; 16];

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DeleteTopicsRequest<'_> = call.request.decode()?;
    let old_form = request.topic_names().iter().map(|name| (Some(name), NO_ID));
    let wanted = old_form.chain(request.topics().iter().map(|t| (t.name(), t.topic_id())));
    let wanted = distinct(wanted, |&topic| topic);
    let results = Vec::from_iter(wanted.iter().map(|topic| delete(cluster, topic.once()?)));
    let topics = wanted.iter().zip(&results).map(|(topic, result)| {
        let (code, message) = Error::parts(result);
        let (name, id) = result.as_ref().map_or(topic.item, |(name, id)| (Some(name), *id));
        DeletableTopicResult::new()
            .with_name(name)
            .with_topic_id(id)
            .with_error_code(code)
            .with_error_message(message)
    });
    call.reply(&DeleteTopicsResponse::new().with_responses(List::from_iterator(&topics)))
}

/// Returns the topic's name and id.
fn delete(
    cluster: &mut Cluster,
    topic: (Option<&str>, [u8; 16]),
) -> Result<(String, [u8; 16]), Error> {
    let name = match topic {
        (Some(name), NO_ID) => name.to_owned(),
        (None, id) if id != NO_ID => cluster.topic_name(id)?.to_owned(),
        _ => return Err(Error::new(ErrorCode::INVALID_REQUEST, "give either a name or an id")),
    };
    let id = cluster.topic(&name)?.id;
    cluster.remove_topic(&name).map(|()| (name, id))
}
