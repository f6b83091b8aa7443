//! The APIs that the coordinator serves by itself.

use kafka_group::coordinator::{Coordinator, JoinRequest, Request};
use kafka_group::wire::coordinator::{APIS, SHARE_APIS, read_request};
use kafka_wire::ApiKey;

use super::{Answer, Call, Failure};
use crate::Cluster;

pub(super) fn apis() -> impl Iterator<Item = (ApiKey, i16, i16)> {
    APIS.iter().chain(SHARE_APIS).copied()
}

pub(super) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let (api, body) = (call.request.api_key(), call.request.body());
    let mut request =
        read_request(api, call.version(), body, call.request.client_id(), "/127.0.0.1")?;
    if let Request::ShareHeartbeat(heartbeat) = &mut request {
        let settings = cluster.share_settings(&heartbeat.group);
        heartbeat.heartbeat_interval_ms = Some(settings.heartbeat_ms);
        heartbeat.session_timeout_ms = Some(settings.session_ms);
    }
    let groups = &mut cluster.nodes[call.node as usize].groups;
    if cluster.hides_returning_topics
        && let Request::Join(join) = &mut request
    {
        keep_former_subscription(groups.coordinator(), join);
    }
    groups.handle_request(cluster.now, call.connection.0, request);
    Ok(Answer::Later)
}

fn keep_former_subscription(coordinator: &Coordinator, join: &mut JoinRequest) {
    let Ok(group) = coordinator.describe(&join.group) else { return };
    let returns = join.member.member_id.is_empty() && join.member.instance_id.is_some();
    let former = group.members.iter().find(|it| it.identity.instance_id == join.member.instance_id);
    if let Some(former) = former.filter(|_| returns) {
        join.protocols.iter_mut().for_each(|it| it.metadata.clone_from(&former.metadata));
    }
}
