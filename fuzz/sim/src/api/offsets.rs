//! The APIs that the offset store serves, on the coordinator's verdict.

use kafka_group::wire::coordinator::committer;
use kafka_offsets::wire::server::{read_commit, read_deletion, write_fetch_reply};

use super::{Answer, Call, Failure};
use crate::Cluster;
use crate::node::Node;

pub(super) fn commit(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let (request, version) = (call.request.decode()?, call.version());
    let (commit, committer) = (read_commit(&request, version), committer(&request, version));
    // The store's reply carries the verdict.
    let _ = cluster.commit(call.node, call.connection.0, request.group_id(), &committer, commit);
    Ok(Answer::Later)
}

pub(super) fn fetch(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request = call.request.decode()?;
    let Node { coordinator, store, .. } = &cluster.nodes[call.node as usize];
    let verdict =
        |group: &str, member: Option<&str>, epoch| coordinator.validate_fetch(group, member, epoch);
    let write = |out: &mut _| write_fetch_reply(store, &request, call.version(), verdict, out);
    Ok(Answer::Frame(call.ticket.frame_with(write)?))
}

pub(super) fn delete(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request = call.request.decode()?;
    let (deletion, group) = (read_deletion(&request), request.group_id());
    let Node { coordinator, store, .. } = &mut cluster.nodes[call.node as usize];
    let verdict = coordinator.validate_offset_delete(group);
    let is_subscribed = |topic: &str| coordinator.is_subscribed(group, topic);
    store.handle_delete(call.connection.0, deletion, verdict, is_subscribed);
    Ok(Answer::Later)
}
