//! The APIs that the coordinator serves by itself.

use kafka_group::wire::coordinator::{APIS, read_request};
use kafka_wire::ApiKey;

use super::{Answer, Call, Failure};
use crate::Cluster;

pub(super) fn apis() -> impl Iterator<Item = (ApiKey, i16, i16)> {
    APIS.iter().copied()
}

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let (api, body) = (call.request.api_key(), call.request.body());
    let request = read_request(api, call.version(), body, call.request.client_id(), "/127.0.0.1")?;
    let coordinator = &mut cluster.nodes[call.node as usize].coordinator;
    coordinator.handle_request(cluster.now, call.connection.0, request);
    Ok(Answer::Later)
}
