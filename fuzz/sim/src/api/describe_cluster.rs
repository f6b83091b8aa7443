use kafka_wire::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_wire::messages::{DescribeClusterRequest, DescribeClusterResponse};
use kafka_wire::{ErrorCode, List};

use super::{Answer, CLUSTER_OPERATIONS, Call, Failure};
use crate::Cluster;

const BROKERS: i8 = 1;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: DescribeClusterRequest<'_> = call.request.decode()?;
    let response = DescribeClusterResponse::new().with_cluster_id(&cluster.id);
    if request.endpoint_type() != BROKERS {
        return call.reply(&response.with_error_code(ErrorCode::MISMATCHED_ENDPOINT_TYPE.code()));
    }
    let brokers = cluster.running_nodes().map(|node| {
        DescribeClusterBroker::new()
            .with_broker_id(node.id)
            .with_host(&node.host)
            .with_port(node.port.into())
            .with_rack(node.rack.as_deref())
    });
    let mut response = response.with_controller_id(cluster.controller());
    if request.include_cluster_authorized_operations() {
        response = response.with_cluster_authorized_operations(CLUSTER_OPERATIONS);
    }
    call.reply(&response.with_brokers(List::from_iterator(&brokers)))
}
