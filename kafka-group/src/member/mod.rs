//! A member of a Kafka group, under the classic protocol (eager or cooperative) or KIP-848,
//! or with the feature `share` in a share group.
//!
//! [`Member`] is the machine, and the [crate's documentation](crate) has its calling contract.

// How the code is laid out, from the top down:
//
// - `api` has the public methods of `Member`, and `machine` the struct and its timers.
// - `exit` takes a member out of its group, in the same way under every protocol.
// - `classic`, `consumer` and `share` are the protocols. Each implements the trait in `protocol`.
// - `common` gathers the parts that every protocol works with, each of which has a file of its own.

/// Shows a cloneable iterator as its items, not as the tables behind it.
macro_rules! debug_as_list {
    ($($iterator:ident),+) => {$(
        impl core::fmt::Debug for $iterator<'_> {
            fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
                f.debug_list().entries(self.clone()).finish()
            }
        }
    )+};
}

mod api;
mod backoff;
mod classic;
mod common;
mod config;
mod consumer;
mod coordinator;
mod error;
mod event;
mod exit;
mod lifecycle;
mod machine;
#[cfg(feature = "alloc")]
mod owned_config;
mod ownership;
mod partition_row;
mod partitions;
mod peers;
mod progress;
mod protocol;
mod reason;
mod rebalances;
mod reply;
mod request;
mod session;
#[cfg(feature = "share")]
mod share;
mod status;
mod text;
mod ticket;
mod topic_ids;
mod topics;

pub use self::api::CommitGate;
pub use self::config::{Config, ConfigError, Protocol};
pub use self::error::{Error, ErrorKind};
pub use self::event::Event;
pub use self::lifecycle::CloseMode;
pub use self::machine::Member;
#[cfg(feature = "alloc")]
pub use self::owned_config::OwnedConfig;
pub use self::partitions::{OwnedPartitions, OwnedTopics, Partition, Partitions};
pub use self::peers::Assignments;
pub use self::reason::Reason;
pub use self::reply::{ConsumerHeartbeatReply, JoinReply, Peer};
pub use self::request::{Identity, Offers, Request};
pub use self::status::{Need, Phase, Status};
pub use self::ticket::{Api, Ticket};
pub use self::topics::TopicNames;
