//! The coordinator's offset store: commits, fetches, deletions, retention and transactions, kept in
//! a log that the host owns.
//!
//! # Calling contract
//!
//! - **Loading.** For each log partition that the host leads: [`Store::load`], then
//!   [`Store::replay`] and [`Store::replay_marker`] in log order, then [`Store::finish_load`]. The
//!   log may be compacted.
//! - **Writing.** After each request, append every [`Store::poll_write`] and say where it ended
//!   with [`Store::handle_appended`]. [`Store::handle_durable`] makes writes visible and releases
//!   their replies; [`Store::handle_write_failed`] drops them. To share the log with a group
//!   coordinator, drain one machine's writes before calling the other, or let
//!   `kafka-group`'s `service` join the two.
//! - **Replying.** Each request that takes a token gets exactly one [`Store::poll_reply`].
//! - **Groups.** The store knows nothing of members. Whether a commit is allowed, which topics are
//!   subscribed and when retention began are arguments.
//!
//! There are no timers. `wall` is milliseconds since 1970, and errors are Kafka's error codes.
//!
//! ```
//! use kafka_offsets::log::Offset;
//! use kafka_offsets::store::{Commit, Config, Stability, Store, Topic};
//!
//! let mut store = Store::new(Config::new().with_partitions(1))?;
//! store.set_topic("orders", [7; 16], 3);
//! store.load(0);
//! store.finish_load(0);
//!
//! let mut commit = Commit::new("billing");
//! commit.add(Topic::Name("orders"), [(2, Offset::new(42))]);
//! store.handle_commit(1_700_000_000_000, 1, commit, Ok(()));
//!
//! let mut log_end = 0;
//! while let Some(write) = store.poll_write() {
//!     log_end += write.records().count() as i64; // A real host appends them.
//!     let id = write.id();
//!     store.handle_appended(id, log_end);
//! }
//! assert!(store.poll_reply().is_none());
//! store.handle_durable(0, log_end);
//! assert_eq!(store.poll_reply().unwrap().1.error(), 0);
//!
//! let offsets = store.fetch("billing", Stability::Required).unwrap();
//! assert_eq!(offsets.get(Topic::Name("orders"), 2).unwrap().unwrap().offset(), 42);
//! # Ok::<(), kafka_offsets::store::ConfigError>(())
//! ```

mod commits;
mod config;
mod fetch;
mod machine;
mod removal;
mod request;
mod room;
mod shard;
mod size;
mod stored;
mod table;
mod topics;

pub use config::{Config, ConfigError};
pub use fetch::{GroupOffsets, Stability};
pub use machine::Store;
pub use removal::Retention;
pub use request::{Commit, Deletion, Reply, Topic, TopicReply};
pub use shard::{Write, WriteId};
