use kafka_wire::List;
use kafka_wire::messages::delete_topics_response::DeletableTopicResult;
use kafka_wire::messages::{DeleteTopicsRequest, DeleteTopicsResponse};

use super::{Answer, Call, Failure};
use crate::{Cluster, Error};

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DeleteTopicsRequest<'_> = call.request.decode()?;
    let old_form = request.topic_names().iter().map(|name| (Some(name), [0; 16]));
    let wanted = old_form.chain(request.topics().iter().map(|t| (t.name(), t.topic_id())));
    let delete = |(name, id): (Option<&str>, _)| {
        let name = name.map_or_else(|| cluster.topic_name(id), Ok)?.to_owned();
        cluster.remove_topic(&name).map(|()| name)
    };
    let results: Vec<_> = wanted.clone().map(delete).collect();
    let topics = wanted.zip(&results).map(|((name, id), result)| {
        let (code, message) = Error::parts(result);
        DeletableTopicResult::new()
            .with_name(name.or(result.as_deref().ok()))
            .with_topic_id(id)
            .with_error_code(code)
            .with_error_message(message)
    });
    call.reply(&DeleteTopicsResponse::new().with_responses(List::from_iterator(&topics)))
}
