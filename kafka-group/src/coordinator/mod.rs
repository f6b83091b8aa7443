//! The group coordinator: the broker's side of the classic protocol and of KIP-848, and with the
//! `share` feature the membership of share groups.
//!
//! A [`Coordinator`] is a pure machine. The host brings the sockets, the clock and an ordered,
//! partitioned log. Every change is handed out as a [`Write`], replies wait until the host says
//! that the write is durable, and replaying the records rebuilds the groups. Committed offsets are
//! the job of a store: with the `offsets` feature, `service` joins the two.
//!
//! # The calling contract
//!
//! 1. Tell it the [topics](Coordinator::set_topic) and the
//!    [wall clock](Coordinator::set_wall_clock).
//! 2. For each log partition that this host leads, call [`load`](Coordinator::load),
//!    [`replay`](Coordinator::replay) every record in order, and
//!    [`finish_load`](Coordinator::finish_load).
//! 3. Pass in [requests](Coordinator::handle_request) and
//!    [timeouts](Coordinator::handle_timeout).
//! 4. After each input, append what [`poll_write`](Coordinator::poll_write) gives and
//!    [say where](Coordinator::handle_appended). When the log is flushed or replicated, call
//!    [`handle_durable`](Coordinator::handle_durable); if it cannot be, call
//!    [`handle_write_failed`](Coordinator::handle_write_failed). These two are inputs as well:
//!    a write may have waited for the one before it.
//! 5. Send what [`poll_reply`](Coordinator::poll_reply) gives. Every request that was not
//!    [cancelled](Coordinator::cancel) gets exactly one reply.
//!
//! ```
//! use core::time::Duration;
//! use kafka_group::coordinator::{
//!     Config, ConsumerHeartbeatRequest, Coordinator, Identity, Reply, Request,
//! };
//!
//! let now = Duration::ZERO;
//! let mut coordinator = Coordinator::new(Config::new().with_partitions(1), getrandom::u64()?)?;
//! coordinator.set_topic("orders", [7; 16], 2);
//! coordinator.load(0);
//! coordinator.finish_load(now, 0);
//!
//! let mut join = ConsumerHeartbeatRequest::new("billing", Identity::new("a", None), 0);
//! join.topics = Some(vec!["orders".into()]);
//! join.owned = Some(vec![]);
//! join.rebalance_timeout_ms = Some(30_000);
//! coordinator.handle_request(now, 1, Request::ConsumerHeartbeat(join));
//!
//! let mut log = Vec::new();
//! while let Some(write) = coordinator.poll_write() {
//!     log.extend_from_slice(write.records());
//!     coordinator.handle_appended(write.id(), log.len() as i64);
//! }
//! assert_eq!(coordinator.poll_reply(), None);
//!
//! coordinator.handle_durable(0, log.len() as i64);
//! let Some((1, Reply::ConsumerHeartbeat(reply))) = coordinator.poll_reply() else {
//!     panic!("the reply follows the write");
//! };
//! assert_eq!(reply.assignment, Some(vec![([7; 16], 0), ([7; 16], 1)]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod admin;
mod blobs;
mod classic;
mod config;
mod consumer;
mod description;
mod group;
mod machine;
mod migration;
mod names;
mod offsets;
mod outbox;
mod record;
mod reply;
mod request;
mod shards;
#[cfg(feature = "share")]
mod share;
mod size;
mod step;
mod storage;
mod table;
mod topics;
mod validation;
mod writes;

pub use config::{Config, ConfigError};
pub use description::{
    ClassicDescription, ConsumerDescription, ConsumerMember, GroupState, GroupType, Listing,
};
pub use machine::Coordinator;
pub use offsets::{Committer, Retention};
pub use record::{
    ClassicMember, ClassicMetadata, ClassicState, CurrentAssignment, Entry, GroupEpoch,
    MemberMetadata, MemberState, Record, RegexMatches, TargetEpoch,
};
pub use reply::{
    ConsumerHeartbeatReply, DeleteReply, DescribeReply, HeartbeatReply, JoinReply, LeaveReply,
    ListReply, Reply, SyncReply,
};
pub use request::{
    Client, ConsumerHeartbeatRequest, GroupsRequest, HeartbeatRequest, Identity, JoinRequest,
    LeaveRequest, ListRequest, Protocol, Request, SyncRequest,
};
pub use topics::Matcher;
pub use writes::{Write, WriteId};
#[cfg(feature = "share")]
pub use {
    record::{ShareAssignment, ShareEntry},
    request::ShareHeartbeatRequest,
    share::ShareConfig,
};

/// A topic id and the index of one of its partitions.
pub type Partition = ([u8; 16], i32);

/// The protocol type of groups whose members are consumers.
const CONSUMER: &str = "consumer";
