//! The protocol of KIP-848, which Kafka calls `consumer`.

mod machine;
mod topic_ids;

pub(super) use self::machine::{ConsumerProtocol, new_member_id};
