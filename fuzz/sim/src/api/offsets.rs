//! The APIs that the offset store serves, on the coordinator's verdict.

use kafka_group::wire::coordinator::{committer, txn_committer};
use kafka_group::wire::service::write_fetch_reply;
use kafka_offsets::store::Stability;
use kafka_offsets::wire::server::{read_commit, read_deletion, read_txn_commit};
use kafka_wire::ErrorCode;
use kafka_wire::messages::TxnOffsetCommitRequest;

use super::{Answer, Call, Failure};
use crate::Cluster;
use crate::topics::OFFSETS_TOPIC;
use crate::transactions::{Generation, Producer, TransactionalWrite};

const FIRST_THAT_ADDS_ITS_GROUP: i16 = 5;

pub(super) fn commit(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let (request, version) = (call.request.decode()?, call.version());
    let (commit, committer) = (read_commit(&request, version), committer(&request, version));
    // The store's reply carries the verdict.
    let _ = cluster.commit(call.node, call.connection.0, &committer, commit);
    Ok(Answer::Later)
}

pub(super) fn commit_in_transaction(
    cluster: &mut Cluster,
    call: &Call<'_>,
) -> Result<Answer, Failure> {
    let (request, version): (TxnOffsetCommitRequest<'_>, _) =
        (call.request.decode()?, call.version());
    let mut commit = read_txn_commit(&request, version);
    let groups = &cluster.nodes[call.node as usize].groups;
    groups.store().resolve(&mut commit);
    // Kafka asks the transaction coordinator after these checks, and before it looks at the member.
    let group = request.group_id();
    if commit.partitions().next().is_some()
        && !group.is_empty()
        && groups.fetch(group, None, -1, Stability::Any).is_ok()
        && let Err(code) = cluster.admit(TransactionalWrite {
            transactional_id: request.transactional_id(),
            producer: Producer::new(request.producer_id(), request.producer_epoch()),
            topic: OFFSETS_TOPIC,
            partition: cluster.shard_of(group),
            generation: Generation::of(version, FIRST_THAT_ADDS_ITS_GROUP),
        })
    {
        return refuse_in_transaction(cluster, call, code);
    }
    let _ = cluster.commit(call.node, call.connection.0, &txn_committer(&request, version), commit);
    Ok(Answer::Later)
}

pub(super) fn refuse_in_transaction(
    cluster: &mut Cluster,
    call: &Call<'_>,
    code: ErrorCode,
) -> Result<Answer, Failure> {
    let commit = read_txn_commit(&call.request.decode()?, call.version());
    cluster.nodes[call.node as usize].groups.refuse_commit(call.connection.0, commit, code.code());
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
