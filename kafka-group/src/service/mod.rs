//! The [coordinator](crate::coordinator) and the [offset store](kafka_offsets::store) as one
//! machine on one log, which is what a broker needs to serve groups and their offsets.
//!
//! A [`GroupService`] owns the two, and keeps the rules that join them:
//!
//! - The group decides whether its offsets may be committed, read or deleted.
//! - Their writes reach the log in the order in which they were made.
//! - A group's offsets are deleted with it, and an empty group expires with its last offset.
//! - Both learn of every topic, load, flush and failure.
//!
//! The calling contract is the coordinator's. `wall` is milliseconds since 1970, and errors are
//! Kafka's error codes. With the `wire` feature, `wire::service` reads and writes Kafka's bytes.
//!
//! ```
//! use core::time::Duration;
//! use kafka_group::coordinator::{self, Committer, Coordinator};
//! use kafka_group::service::{GroupService, Reply};
//! use kafka_offsets::log::Offset;
//! use kafka_offsets::store::{self, Commit, Store, Topic};
//!
//! let config = coordinator::Config::new().with_partitions(1);
//! let coordinator = Coordinator::new(config, getrandom::u64()?)?;
//! let store = Store::new(store::Config::new().with_partitions(1))?;
//! let mut service = GroupService::new(coordinator, store)?;
//!
//! let (now, wall) = (Duration::ZERO, 1_700_000_000_000);
//! service.set_wall_clock(now, wall);
//! service.set_topic("orders", [7; 16], 3);
//! service.load(0);
//! service.finish_load(now, 0);
//!
//! let mut commit = Commit::new("billing");
//! commit.add(Topic::Name("orders"), [(2, Offset::new(42))]);
//! service.handle_commit(now, wall, 1, &Committer::new("billing", -1, "", None), commit)
//!     .expect("anybody may commit for a group without members");
//!
//! let mut log_end = 0;
//! while let Some(write) = service.poll_write() {
//!     let id = write.id();
//!     log_end += 1; // A real host appends the write's records.
//!     service.handle_appended(id, log_end);
//! }
//! assert!(service.poll_reply().is_none());
//!
//! service.handle_durable(0, log_end);
//! let Some((1, Reply::Offsets(reply))) = service.poll_reply() else {
//!     panic!("the reply follows the write");
//! };
//! assert_eq!(reply.error(), 0);
//! # Ok::<(), Box<dyn core::error::Error>>(())
//! ```

mod machine;
mod output;

pub use machine::GroupService;
pub use output::{Reply, Write, WriteId};
