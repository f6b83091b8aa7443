//! DescribeConfigs. A topic has only the settings that clients gave it, and a broker has none.

use kafka_wire::List;
use kafka_wire::messages::describe_configs_response::{
    DescribeConfigsResourceResult, DescribeConfigsResult,
};
use kafka_wire::messages::{DescribeConfigsRequest, DescribeConfigsResponse};

use super::{Answer, Call, Failure};
use crate::Cluster;

pub(super) const TOPIC: i8 = 2;
const SET_ON_TOPIC: i8 = 1;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DescribeConfigsRequest<'_> = call.request.decode()?;
    let found = Vec::from_iter(request.resources().iter().map(|resource| {
        if resource.resource_type() != TOPIC {
            return Ok(Vec::new());
        }
        let is_wanted = |name: &str| {
            resource
                .configuration_keys()
                .is_none_or(|keys| keys.is_empty() || keys.iter().any(|key| key == name))
        };
        let settings = cluster.topic(resource.resource_name())?.settings.iter();
        let settings = settings.filter(|(name, _)| is_wanted(name)).map(|(name, value)| {
            let setting = DescribeConfigsResourceResult::new().with_name(name);
            setting.with_value(Some(value)).with_config_source(SET_ON_TOPIC)
        });
        Ok::<_, crate::Error>(settings.collect())
    }));
    let results = request.resources().iter().zip(&found).map(|(resource, settings)| {
        DescribeConfigsResult::new()
            .with_resource_type(resource.resource_type())
            .with_resource_name(resource.resource_name())
            .with_error_code(crate::Error::parts(settings).0)
            .with_configs(List::of(settings.as_deref().unwrap_or_default()))
    });
    call.reply(&DescribeConfigsResponse::new().with_results(List::from_iterator(&results)))
}
