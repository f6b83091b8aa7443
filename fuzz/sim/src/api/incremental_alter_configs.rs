//! IncrementalAlterConfigs, to set and delete the settings of topics. Any name and value will do.

use kafka_wire::messages::incremental_alter_configs_request::AlterConfigsResource;
use kafka_wire::messages::incremental_alter_configs_response::AlterConfigsResourceResponse;
use kafka_wire::messages::{IncrementalAlterConfigsRequest, IncrementalAlterConfigsResponse};
use kafka_wire::{ErrorCode, List};

use super::describe_configs::TOPIC;
use super::{Answer, Call, Failure};
use crate::{Cluster, Error};

const SET: i8 = 0;
const DELETE: i8 = 1;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: IncrementalAlterConfigsRequest<'_> = call.request.decode()?;
    let alter = |resource: AlterConfigsResource<'_>| {
        let (topic, changes) = (resource.resource_name(), resource.configs());
        let is_known = changes.iter().all(|it| matches!(it.config_operation(), SET | DELETE));
        if resource.resource_type() != TOPIC || !is_known {
            let reason = "only the settings of topics can be changed, and only by SET and DELETE";
            return Err(Error::new(ErrorCode::INVALID_REQUEST, reason));
        }
        cluster.topic(topic)?;
        for change in changes.iter().filter(|_| !request.validate_only()) {
            let value = change.value().filter(|_| change.config_operation() == SET);
            cluster.change_setting(topic, change.name(), value);
        }
        Ok(())
    };
    let results: Vec<_> = request.resources().iter().map(alter).collect();
    let responses = request.resources().iter().zip(&results).map(|(resource, result)| {
        let (code, message) = Error::parts(result);
        AlterConfigsResourceResponse::new()
            .with_resource_type(resource.resource_type())
            .with_resource_name(resource.resource_name())
            .with_error_code(code)
            .with_error_message(message)
    });
    call.reply(
        &IncrementalAlterConfigsResponse::new().with_responses(List::from_iterator(&responses)),
    )
}
