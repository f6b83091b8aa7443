//! The APIs that the offset store serves, on the coordinator's verdict.

use kafka_group::wire::coordinator::committer;
use kafka_group::wire::service::write_fetch_reply;
use kafka_offsets::wire::server::{read_commit, read_deletion};

use super::{Answer, Call, Failure};
use crate::Cluster;

pub(super) fn commit(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let (request, version) = (call.request.decode()?, call.version());
    let (commit, committer) = (read_commit(&request, version), committer(&request, version));
    // The store's reply carries the verdict.
    let _ = cluster.commit(call.node, call.connection.0, &committer, commit);
    Ok(Answer::Later)
}

pub(super) fn fetch(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request = call.request.decode()?;
    let groups = &cluster.nodes[call.node as usize].groups;
    let write = |out: &mut _| write_fetch_reply(groups, &request, call.version(), out);
    Ok(Answer::Frame(call.ticket.frame_with(write)?))
}

pub(super) fn delete(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let deletion = read_deletion(&call.request.decode()?);
    cluster.nodes[call.node as usize].groups.handle_delete(call.connection.0, deletion);
    Ok(Answer::Later)
}
