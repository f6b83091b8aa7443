use kafka_wire::messages::find_coordinator_response::Coordinator;
use kafka_wire::messages::{FindCoordinatorRequest, FindCoordinatorResponse};
use kafka_wire::{ErrorCode, List};

use super::{Answer, Call, Failure};
use crate::Cluster;

const GROUP: i8 = 0;
const TRANSACTION: i8 = 1;

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: FindCoordinatorRequest<'_> = call.request.decode()?;
    let response = FindCoordinatorResponse::new();
    if call.version() >= 4 {
        let keys = request.coordinator_keys().iter();
        let found: Vec<_> = keys.map(|key| find(cluster, request.key_type(), key)).collect();
        return call.reply(&response.with_coordinators(List::of(&found)));
    }
    let found = find(cluster, request.key_type(), request.key());
    let response =
        response.with_error_code(found.error_code()).with_error_message(found.error_message());
    call.reply(
        &response.with_node_id(found.node_id()).with_host(found.host()).with_port(found.port()),
    )
}

fn find<'a>(cluster: &'a Cluster, key_type: i8, key: &'a str) -> Coordinator<'a> {
    let none =
        Coordinator::new().with_key(key).with_node_id(-1).with_port(-1).with_error_message(None);
    let found = match key_type {
        GROUP => cluster.coordinator_node(key),
        TRANSACTION => cluster.transaction_coordinator_node(key),
        _ => {
            let reason = "this broker has coordinators only for groups and transactions";
            return none
                .with_error_code(ErrorCode::INVALID_REQUEST.code())
                .with_error_message(Some(reason));
        }
    };
    let Some(id) = found else {
        return none.with_error_code(ErrorCode::COORDINATOR_NOT_AVAILABLE.code());
    };
    let node = &cluster.nodes[id as usize];
    none.with_node_id(id).with_host(&node.host).with_port(node.port.into())
}
