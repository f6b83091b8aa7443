//! A Kafka cluster in memory, made of this workspace's crates. It is for tests and the demo: it
//! keeps nothing on disk, authenticates nobody, and its API may change in any release.
//!
//! A [`Cluster`] does no I/O and reads no clock. Give it the bytes that a client sends, and take
//! the bytes that it answers. The same seed and the same calls give the same bytes. A [`Broker`]
//! serves one over TCP on loopback, a [`Client`] runs the consumer's machine on one, and the
//! [`simulator`] runs whole groups of them under faults.
//!
//! To test a service, use `blocking::Simulation`, `tokio::Simulation` or `embedded::Simulation`, with
//! the feature of that name. They run the real drivers on a virtual clock. To fuzz a client or a
//! handler, use `fuzzing`, with the feature `arbitrary`.
//!
//! ```
//! use std::time::Duration;
//!
//! use kafka_sim::{Cluster, Config};
//! use kafka_wire::messages::{MetadataRequest, MetadataResponse};
//! use kafka_wire::{ApiKey, Message, Request, ResponseHeader};
//!
//! let now = Duration::ZERO;
//! let mut cluster = Cluster::new(Config::new().with_nodes(3), 42)?;
//! cluster.create_topic(now, "orders", 6)?;
//! cluster.append(now, "orders", 0, ["first", "second"])?;
//!
//! let mut request = Vec::new();
//! MetadataRequest::new().encode_frame_to_vec(12, 1, Some("test"), &mut request)?;
//! let connection = cluster.connect(0)?;
//! cluster.handle_bytes(now, connection, &request);
//!
//! let reply = cluster.poll_transmit(connection).unwrap();
//! let (_, body) = ResponseHeader::decode(&reply[4..], ApiKey::METADATA, 12)?;
//! assert_eq!(MetadataResponse::decode(body, 12)?.brokers().len(), 3);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]

mod api;
mod batch;
#[cfg(feature = "blocking")]
pub mod blocking;
mod broker;
mod client;
mod cluster;
mod config;
mod connection;
#[cfg(feature = "embedded")]
pub mod embedded;
mod error;
mod faults;
#[cfg(feature = "arbitrary")]
pub mod fuzzing;
mod groups;
mod host;
mod limits;
mod log;
mod node;
mod offsets_log;
mod placement;
#[cfg(feature = "simulator")]
pub mod raw_transactions;
mod session;
mod settings;
mod share;
#[cfg(feature = "simulator")]
pub mod simulator;
#[cfg(feature = "tokio")]
pub mod tokio;
mod topics;
mod transactions;
#[cfg(feature = "blocking")]
mod virtual_time;

pub use broker::Broker;
pub use client::Client;
pub use cluster::Cluster;
pub use config::Config;
pub use connection::ConnectionId;
pub use error::Error;
pub use faults::BadAnswer;
pub use groups::{GroupSummary, Writes};
pub use host::Delivery;
pub use log::{Log, StoredRecord};
pub use share::{SharePartitionSummary, ShareRecord, ShareRecordState};
pub use transactions::{TransactionState, TransactionSummary};
#[cfg(feature = "blocking")]
pub use virtual_time::Process;

/// This crate can see all the others, so the manual's code samples are compiled here.
#[cfg(doctest)]
#[doc = include_str!("../../../README.md")]
#[doc = include_str!("../../../docs/assignors.md")]
#[doc = include_str!("../../../docs/async-runtimes.md")]
#[doc = include_str!("../../../docs/embedded-broker.md")]
#[doc = include_str!("../../../docs/embedded-broker-settings.md")]
#[doc = include_str!("../../../docs/embedding.md")]
#[doc = include_str!("../../../docs/fuzzing.md")]
#[doc = include_str!("../../../docs/fuzzing-brokers.md")]
#[doc = include_str!("../../../docs/messages.md")]
#[doc = include_str!("../../../docs/proxies.md")]
#[doc = include_str!("../../../docs/records.md")]
#[doc = include_str!("../../../docs/guide/admin.md")]
#[doc = include_str!("../../../docs/guide/batches.md")]
#[doc = include_str!("../../../docs/guide/commits.md")]
#[doc = include_str!("../../../docs/guide/configuration.md")]
#[doc = include_str!("../../../docs/guide/errors.md")]
#[doc = include_str!("../../../docs/guide/getting-started.md")]
#[doc = include_str!("../../../docs/guide/logins.md")]
#[doc = include_str!("../../../docs/guide/monitoring.md")]
#[doc = include_str!("../../../docs/guide/pause.md")]
#[doc = include_str!("../../../docs/guide/producing.md")]
#[doc = include_str!("../../../docs/guide/rebalances.md")]
#[doc = include_str!("../../../docs/guide/security.md")]
#[doc = include_str!("../../../docs/guide/seeking.md")]
#[doc = include_str!("../../../docs/guide/testing.md")]
#[doc = include_str!("../../../docs/guide/share-groups.md")]
#[doc = include_str!("../../../docs/guide/transactions.md")]
#[doc = include_str!("../../../docs/guide/worker-pools.md")]
mod manual {}
