//! DescribeConfigs. Nothing has settings here, but tools ask before they describe a topic.

use kafka_wire::List;
use kafka_wire::messages::describe_configs_response::DescribeConfigsResult;
use kafka_wire::messages::{DescribeConfigsRequest, DescribeConfigsResponse};

use super::{Answer, Call, Failure};
use crate::Cluster;

const TOPIC: i8 = 2;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DescribeConfigsRequest<'_> = call.request.decode()?;
    let results = request.resources().iter().map(|resource| {
        let (kind, name) = (resource.resource_type(), resource.resource_name());
        let error = cluster.topic(name).err().filter(|_| kind == TOPIC);
        DescribeConfigsResult::new()
            .with_resource_type(kind)
            .with_resource_name(name)
            .with_error_code(error.map_or(0, |error| error.code().code()))
    });
    call.reply(&DescribeConfigsResponse::new().with_results(List::from_iterator(&results)))
}
