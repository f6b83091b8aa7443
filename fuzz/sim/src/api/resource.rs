//! What the requests about settings can name, and ListConfigResources.

use std::collections::BTreeSet;

use kafka_wire::messages::list_config_resources_response::ConfigResource;
use kafka_wire::messages::{ListConfigResourcesRequest, ListConfigResourcesResponse};
use kafka_wire::{ErrorCode, List};

use super::{Answer, Call, Failure};
use crate::error::quoted;
use crate::settings::{Resource, Source};
use crate::topics::check_name;
use crate::{Cluster, Error};

const TOPIC: i8 = 2;
const BROKER: i8 = 4;
const BROKER_LOGGER: i8 = 8;
const CLIENT_METRICS: i8 = 16;
const GROUP: i8 = 32;

/// As on Kafka, a node answers for no other node.
pub(super) fn find<'a>(
    cluster: &Cluster,
    node: i32,
    resource_type: i8,
    name: &'a str,
) -> Result<Resource<'a>, Error> {
    let invalid = |reason: String| Err(Error::new(ErrorCode::INVALID_REQUEST, reason));
    let source = match resource_type {
        TOPIC => check_name(name).and_then(|()| cluster.topic(name)).map(|_| Source::Topic)?,
        BROKER if name.is_empty() => Source::AllNodes,
        BROKER if name == node.to_string() => Source::Node,
        BROKER => return invalid(format!("this is broker {node}, not {}", quoted(name))),
        GROUP if name.is_empty() => return invalid("a group needs a name".into()),
        GROUP => Source::Group,
        _ => return invalid("only topics, brokers and groups have settings here".into()),
    };
    Ok(Resource { source, name })
}

pub(super) fn list(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: ListConfigResourcesRequest<'_> = call.request.decode()?;
    let mut types = BTreeSet::from_iter(request.resource_types());
    // Version 0 asks only for client metrics.
    if types.is_empty() && call.version() > 0 {
        types = [TOPIC, BROKER, GROUP].into();
    }
    let nodes = Vec::from_iter(cluster.running_nodes().map(|node| node.id.to_string()));
    let (response, mut resources) = (ListConfigResourcesResponse::new(), Vec::new());
    for resource_type in types {
        let named =
            |name| ConfigResource::new().with_resource_type(resource_type).with_resource_name(name);
        match resource_type {
            TOPIC => resources.extend(cluster.topics.keys().map(String::as_str).map(named)),
            BROKER => resources.extend(nodes.iter().map(String::as_str).map(named)),
            GROUP => resources.extend(cluster.settings.names(Source::Group).map(named)),
            BROKER_LOGGER | CLIENT_METRICS => {}
            _ => {
                return call
                    .reply(&response.with_error_code(ErrorCode::UNSUPPORTED_VERSION.code()));
            }
        }
    }
    call.reply(&response.with_config_resources(List::of(&resources)))
}
