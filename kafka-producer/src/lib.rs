//! An idempotent Kafka producer without I/O, clock or threads: [`kafka_cluster`] with batching,
//! sequence numbers and [transactions](transaction).
//!
//! Every record that it accepts ends exactly once: it is written, it is certainly not written, or its
//! outcome is unknown. Records of one partition are written in the order in which they were sent.
//!
//! Most programs want a driver, `blocking::Producer` or `tokio::Producer`, which runs the machine on
//! sockets. On any other async runtime, use the `embedded` module. The rest of this page is for running [`Producer`] in a runtime of your own.
//!
//! # The calling contract
//!
//! The host owns the sockets, the buffers and the clock. Calls may come in any order. One turn of a
//! host's loop is:
//!
//! 1. Pass on what the network brought: [`handle_connected`](Machine::handle_connected),
//!    [`handle_closed`](Machine::handle_closed), and each whole frame, as measured by
//!    [`frame_len`](Machine::frame_len), to [`handle_frame`](Producer::handle_frame).
//! 2. [Send](Producer::send) the application's records.
//! 3. Do what [`poll_transmit`](Machine::poll_transmit) says.
//! 4. Take every [event](Producer::poll_event). A batch keeps its memory until it has been reported.
//! 5. Sleep until the network has news or [`poll_timeout`](Machine::poll_timeout) comes.
//!
//! ```
//! use core::time::Duration;
//! use kafka_producer::{Config, Fixed, Machine, Producer, Record, Transmit};
//!
//! let (now, seed) = (Duration::ZERO, 7);
//! let mut producer = Producer::<Fixed>::new(&Config::new("localhost:9092"), seed)?;
//!
//! // A topic's first record must wait for its metadata. Send it again after the next turn.
//! let refusal = producer.send(now, &Record::new("readings", "21.5")).unwrap_err();
//! assert!(refusal.is_temporary());
//! let transmit = producer.poll_transmit(now, &mut [0; 2048])?;
//! assert!(matches!(transmit, Some(Transmit::Connect { host: "localhost", port: 9092, .. })));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

#[cfg(feature = "blocking")]
pub mod blocking;
mod config;
#[cfg(feature = "consumer")]
mod dead_letter;
#[cfg(feature = "blocking")]
pub mod driver;
#[cfg(feature = "embedded")]
pub mod embedded;
mod error;
mod event;
#[cfg(any(feature = "blocking", all(feature = "embedded", feature = "std")))]
mod log;
mod machine;
mod outcome;
#[cfg(feature = "alloc")]
mod owned_config;
mod partitioner;
#[cfg(feature = "consumer")]
pub mod pipeline;
#[cfg(feature = "std")]
pub mod properties;
mod record;
mod storage;
#[cfg(feature = "tokio")]
pub mod tokio;
pub mod transaction;

pub use kafka_cluster::{self, ConfigError, Disconnect, Link, Login, Machine, Transmit};
pub use kafka_wire::{
    self,
    connection::Mechanism,
    records::{Compression, Header},
};

#[cfg(all(feature = "sasl-oauthbearer", feature = "std"))]
pub use kafka_cluster::TokenProvider;
#[cfg(feature = "rustls")]
pub use kafka_cluster::{Tls, TlsError, rustls};
#[cfg(feature = "sasl-oauthbearer")]
pub use kafka_cluster::{Token, TokenError, TokenRefresh};

pub use self::{
    config::{Acks, Config},
    error::SendError,
    event::{Event, FlushId, RecordId, Report},
    machine::Producer,
    outcome::{Cause, Failure, Obstacle, Written},
    partitioner::{PartitionFn, Partitioner},
    record::Record,
    storage::{Fixed, Storage},
};
#[cfg(feature = "alloc")]
pub use self::{owned_config::OwnedConfig, storage::Heap};
