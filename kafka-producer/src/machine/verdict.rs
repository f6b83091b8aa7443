//! What an error code says of one attempt to write a batch.

use kafka_wire::ErrorCode;

/// What to do with the batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Written,
    Retry,
    /// Retry, after asking who the leader is.
    Reroute,
    Split,
    /// The leader expects other numbers.
    OutOfSequence,
    Fail,
}

impl Verdict {
    pub fn of(code: ErrorCode) -> Self {
        match code {
            ErrorCode::NONE | ErrorCode::DUPLICATE_SEQUENCE_NUMBER => Self::Written,
            ErrorCode::MESSAGE_TOO_LARGE | ErrorCode::RECORD_LIST_TOO_LARGE => Self::Split,
            ErrorCode::OUT_OF_ORDER_SEQUENCE_NUMBER
            | ErrorCode::INVALID_PRODUCER_EPOCH
            | ErrorCode::UNKNOWN_PRODUCER_ID => Self::OutOfSequence,
            ErrorCode::CORRUPT_MESSAGE
            | ErrorCode::REQUEST_TIMED_OUT
            | ErrorCode::NOT_ENOUGH_REPLICAS
            | ErrorCode::NOT_ENOUGH_REPLICAS_AFTER_APPEND
            | ErrorCode::CONCURRENT_TRANSACTIONS => Self::Retry,
            _ if code.is_retriable() => Self::Reroute,
            _ => Self::Fail,
        }
    }
}

/// Whether the code can come only before the append. Even `NOT_LEADER_OR_FOLLOWER` can come after
/// it, from a leader that lost its place while it waited for its replicas.
pub(super) fn has_written_nothing(code: ErrorCode) -> bool {
    matches!(Verdict::of(code), Verdict::Split | Verdict::OutOfSequence)
        || matches!(
            code,
            ErrorCode::CORRUPT_MESSAGE
                | ErrorCode::INVALID_TOPIC_EXCEPTION
                | ErrorCode::NOT_ENOUGH_REPLICAS
                | ErrorCode::INVALID_REQUIRED_ACKS
                | ErrorCode::TOPIC_AUTHORIZATION_FAILED
                | ErrorCode::CLUSTER_AUTHORIZATION_FAILED
                | ErrorCode::INVALID_TIMESTAMP
                | ErrorCode::UNSUPPORTED_FOR_MESSAGE_FORMAT
                | ErrorCode::INVALID_TXN_STATE
                | ErrorCode::INVALID_PRODUCER_ID_MAPPING
                | ErrorCode::CONCURRENT_TRANSACTIONS
                | ErrorCode::TRANSACTIONAL_ID_AUTHORIZATION_FAILED
                | ErrorCode::UNSUPPORTED_COMPRESSION_TYPE
                | ErrorCode::INVALID_RECORD
                | ErrorCode::PRODUCER_FENCED
                | ErrorCode::UNKNOWN_TOPIC_ID
                | ErrorCode::TRANSACTION_ABORTABLE
        )
}
