//! What the tracker makes of Kafka's error codes.

pub(super) use crate::code::*;

/// The same request may succeed a little later, perhaps on another connection.
///
/// UNSTABLE_OFFSET_COMMIT lasts until a transaction ends (KIP-447). STALE_MEMBER_EPOCH lasts until
/// the member's next heartbeat has brought its new epoch (KIP-848).
pub(super) fn is_retriable(code: i16) -> bool {
    matches!(
        code,
        REQUEST_TIMED_OUT
            | NETWORK_EXCEPTION
            | COORDINATOR_LOAD_IN_PROGRESS
            | COORDINATOR_NOT_AVAILABLE
            | NOT_COORDINATOR
            | OFFSET_NOT_AVAILABLE
            | UNSTABLE_OFFSET_COMMIT
            | STALE_MEMBER_EPOCH
    )
}

/// What we know of the topic or its leader is out of date.
pub(super) fn outdates_metadata(code: i16) -> bool {
    matches!(
        code,
        UNKNOWN_TOPIC_OR_PARTITION
            | LEADER_NOT_AVAILABLE
            | NOT_LEADER_OR_FOLLOWER
            | REPLICA_NOT_AVAILABLE
            | KAFKA_STORAGE_ERROR
            | FENCED_LEADER_EPOCH
            | UNKNOWN_LEADER_EPOCH
            | UNKNOWN_TOPIC_ID
    )
}

/// It is about the coordinator or the membership, not about one partition.
pub(super) fn concerns_group(code: i16) -> bool {
    matches!(
        code,
        REQUEST_TIMED_OUT
            | COORDINATOR_NOT_AVAILABLE
            | NOT_COORDINATOR
            | ILLEGAL_GENERATION
            | UNKNOWN_MEMBER_ID
            | REBALANCE_IN_PROGRESS
            | FENCED_INSTANCE_ID
            | FENCED_MEMBER_EPOCH
            | STALE_MEMBER_EPOCH
    )
}
