//! What every Kafka client needs, without I/O, clock or threads: bootstrap, connections and their
//! back-off, logins, the list of brokers, coordinator lookup, and the identity of the cluster.
//!
//! A [`Cluster`] has two sides. The *host* owns the sockets, the buffers and the clock. The *owner*
//! is the client that is built on it, such as a consumer. The cluster calls neither of them, and
//! keeps no reference between calls.
//!
//! # The calling contract
//!
//! 1. Pass on what the network brought: [`handle_connected`](Cluster::handle_connected),
//!    [`handle_closed`](Cluster::handle_closed), and each whole frame, as measured by
//!    [`frame_len`](Cluster::frame_len), to [`handle_frame`](Cluster::handle_frame).
//! 2. Let time pass with [`handle_timeout`](Cluster::handle_timeout), and take every
//!    [event](Cluster::poll_event) and [problem](Cluster::poll_problem).
//! 3. For each request that is due, ask whether its [`Route`] is [ready](Cluster::poll_ready), and
//!    if so [`send`](Cluster::send) it. Asking is what makes the cluster connect. When it
//!    [wants metadata](Cluster::wants_metadata), [say which topics](Cluster::request_metadata).
//! 4. Have the host do each [`Action`], those of [`poll_action`](Cluster::poll_action) too.
//! 5. Sleep until the network has news or [`poll_timeout`](Cluster::poll_timeout) comes.
//!
//! Every request ends exactly once: with its reply, or with [`Event::Lost`].
//!
//! ```
//! use core::time::Duration;
//! use kafka_cluster::kafka_wire::messages::ListGroupsRequest;
//! use kafka_cluster::{Cluster, Config, Fixed, Route, Transmit};
//!
//! let (now, buffer) = (Duration::ZERO, &mut [0; 1024]);
//! let mut cluster = Cluster::<Fixed>::new(&Config::new("localhost:9092"), 7)?;
//!
//! let action = match cluster.poll_ready(now, Route::ANY_BROKER) {
//!     true => cluster.send(now, Route::ANY_BROKER, |client, config| {
//!         let version = client.version::<ListGroupsRequest>(0..=4)?;
//!         let (request, timeout) = (ListGroupsRequest::new(), Duration::from_secs(30));
//!         client.send(now, config, &request, version, timeout, (), buffer).map(Some)
//!     })?,
//!     false => cluster.poll_action(now, buffer)?,
//! };
//! let transmit = action.map(|action| cluster.transmit(action));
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

mod address;
#[cfg(feature = "admin")]
pub mod admin;
mod backoff;
mod cluster;
mod config;
#[cfg(feature = "embedded")]
pub mod embedded;
mod error;
#[cfg(any(feature = "rustls", feature = "network"))]
mod log;
mod login;
mod machine;
#[cfg(feature = "network")]
pub mod network;
#[cfg(feature = "alloc")]
mod owned_config;
mod problem;
#[cfg(feature = "std")]
pub mod properties;
mod reason;
pub mod storage;
#[cfg(feature = "rustls")]
mod tls;
#[cfg(feature = "sasl-oauthbearer")]
mod token;
mod transmit;
mod trouble;

pub use kafka_wire::{self, connection::Mechanism};

#[cfg(feature = "rustls")]
pub use rustls;

#[cfg(feature = "admin")]
pub use self::admin::Admin;
#[cfg(feature = "rustls")]
pub use self::tls::{Tls, TlsError};
#[cfg(all(feature = "sasl-oauthbearer", feature = "std"))]
pub use self::token::TokenProvider;
#[cfg(feature = "sasl-oauthbearer")]
pub use self::token::{Token, TokenAnswer, TokenError, TokenRefresh, TokenSource};
pub use self::{
    cluster::{Action, Cluster, Event, KeyType, Metadata, Received, Route, Statistics, Topics},
    config::Config,
    error::{ConfigError, Error},
    login::Login,
    machine::Machine,
    problem::{ClusterId, Disconnect, Problem, ProblemKind},
    storage::{Fixed, Storage},
    transmit::{FrameId, Link, Transmit},
    trouble::TroubleTimer,
};
#[cfg(feature = "alloc")]
pub use self::{owned_config::OwnedConfig, storage::Heap};
