//! ShareAcknowledge.

use kafka_wire::messages::share_acknowledge_response::{
    PartitionData, ShareAcknowledgeTopicResponse,
};
use kafka_wire::messages::{ShareAcknowledgeRequest, ShareAcknowledgeResponse};
use kafka_wire::{ErrorCode, List};

use super::{acknowledge_all, by_topic, sender};
use crate::Cluster;
use crate::api::{Answer, Call, Failure};
use crate::share::FINAL_EPOCH;

pub(in crate::api) fn serve(cluster: &mut Cluster, call: &Call<'_>) -> Result<Answer, Failure> {
    let request: ShareAcknowledgeRequest<'_> = call.request.decode()?;
    let (response, epoch) = (ShareAcknowledgeResponse::new(), request.share_session_epoch());
    let member = sender(cluster, request.group_id(), request.member_id()).and_then(|member| {
        let sessions = &mut cluster.nodes[call.node as usize].share_sessions;
        match epoch {
            0 => Err(ErrorCode::INVALID_SHARE_SESSION_EPOCH),
            _ => sessions.advance(&member, epoch).map(|()| member),
        }
    });
    let member = match member {
        Ok(member) => member,
        Err(code) => return call.reply(&response.with_error_code(code.code())),
    };

    let partitions = request.topics().iter().flat_map(|topic| {
        topic.partitions().iter().map(move |partition| {
            let batches = partition.acknowledgement_batches().iter();
            let batches =
                batches.map(|it| (it.first_offset(), it.last_offset(), it.acknowledge_types()));
            ((topic.topic_id(), partition.partition_index()), batches)
        })
    });
    let outcomes = acknowledge_all(cluster, call, &member, request.is_renew_ack(), partitions);
    if epoch == FINAL_EPOCH {
        cluster.close_share_session(call.node, &member);
    }

    let topics = by_topic(outcomes.into_iter().map(|(partition, code)| {
        let data = PartitionData::new().with_partition_index(partition.1);
        (partition, data.with_error_code(code.code()))
    }));
    let topics = topics.iter().map(|(id, partitions)| {
        ShareAcknowledgeTopicResponse::new()
            .with_topic_id(*id)
            .with_partitions(List::of(partitions))
    });
    let lock_ms = cluster.share_settings(&member.group).lock_ms;
    let response = response.with_acquisition_lock_timeout_ms(lock_ms);
    call.reply(&response.with_responses(List::from_iterator(&topics)))
}
