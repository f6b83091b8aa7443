//! Offsets from before Kafka 0.9, which live in ZooKeeper, and their migration to the broker.
//!
//! Each is a node at a [`Path`] that holds a [`Value`]. A ZooKeeper-mode broker reads and writes
//! these nodes for version 0 of OffsetFetch and OffsetCommit, so no ZooKeeper client is needed:
//! the `wire` feature has those requests. Later versions use `__consumer_offsets` and never look
//! at ZooKeeper.
//!
//! ```
//! use kafka_offsets::zookeeper::{Path, Value};
//!
//! let path = Path::parse("/consumers/billing/offsets/orders/3")?;
//! assert_eq!((path.group(), path.topic(), path.partition()), ("billing", "orders", 3));
//! assert_eq!(Value::parse(b"1042")?.offset(), 1042);
//! # Ok::<(), kafka_offsets::zookeeper::Error>(())
//! ```

mod location;
#[cfg(feature = "alloc")]
mod migration;
mod node;

pub use location::Location;
#[cfg(feature = "alloc")]
pub use migration::{Migration, Step};
pub use node::{Error, Path, Value};
