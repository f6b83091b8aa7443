//! A Kafka consumer without I/O, clock or threads: [`kafka_cluster`], [`kafka_group`] and
//! [`kafka_offsets`] composed into one machine, plus fetching.
//!
//! Most programs want a driver, `blocking::Consumer` or `tokio::Consumer`, which runs the machine
//! on sockets. On any other async runtime, use the `embedded` module. The rest of this page is for running [`Consumer`] in a runtime of your own.
//!
//! # The calling contract
//!
//! The host owns the sockets, the buffers and the clock. Calls may come in any order, and the
//! consumer keeps no reference between them. One turn of a host's loop is:
//!
//! 1. Pass on what the network brought: [`handle_connected`](Consumer::handle_connected),
//!    [`handle_closed`](Consumer::handle_closed), and each whole frame, as measured by
//!    [`frame_len`](Consumer::frame_len), to [`handle_frame`](Consumer::handle_frame). Keep a frame
//!    that gets an id.
//! 2. For the application, take events and records.
//! 3. Do what [`poll_transmit`](Consumer::poll_transmit) says.
//! 4. Sleep until the network has news or [`poll_timeout`](Consumer::poll_timeout) comes.
//!
//! Heartbeats go on for as long as steps 1, 3 and 4 do. Step 2 is the application's progress.
//!
//! ```
//! use core::time::Duration;
//! use kafka_consumer::{Config, Consumer, Fixed, Transmit, member};
//!
//! fn take_records(consumer: &mut Consumer<Fixed>, now: Duration, kept: &[&[u8]], scratch: &mut [u8]) {
//!     while let Some(event) = consumer.poll_event(now) {
//!         println!("{event:?}");
//!     }
//!     while let Some(id) = consumer.poll_batch(now) {
//!         let frame = kept[id.index()];
//!         consumer.open_batch(frame, scratch);
//!         let Some(mut run) = consumer.poll_run(now, frame, scratch, u32::MAX) else { continue };
//!         while let Some(record) = run.next(frame, scratch) {
//!             println!("{}: {:?}", record.offset(), record.value());
//!         }
//!         consumer.end_run(run);
//!     }
//! }
//!
//! let now = Duration::ZERO;
//! let config = Config::new("localhost:9092").with_group(member::Config::new("billing"));
//! let mut consumer = Consumer::<Fixed>::new(&config, getrandom::u64()?)?;
//! consumer.subscribe(now, ["orders"])?;
//!
//! take_records(&mut consumer, now, &[], &mut []);
//! let transmit = consumer.poll_transmit(now, &mut [0; 1024])?;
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
#[cfg(feature = "blocking")]
pub mod driver;
#[cfg(feature = "embedded")]
pub mod embedded;
mod error;
mod machine;
#[cfg(feature = "alloc")]
mod owned_config;
mod problem;
#[cfg(feature = "std")]
pub mod properties;
mod readiness;
mod record;
mod run;
#[cfg(feature = "blocking")]
pub mod runner;
#[cfg(feature = "share")]
pub mod share;
mod storage;
#[cfg(any(feature = "blocking", all(feature = "embedded", feature = "std", target_os = "linux")))]
mod tick;
#[cfg(feature = "tokio")]
pub mod tokio;
mod wait;

pub use kafka_cluster::{self, Disconnect, FrameId, Link, Login, Transmit};
pub use kafka_group::{self, assignor, member};
pub use kafka_offsets::{self, tracker};
pub use kafka_wire::{self, connection::Mechanism};

#[cfg(all(feature = "sasl-oauthbearer", feature = "std"))]
pub use kafka_cluster::TokenProvider;
#[cfg(feature = "rustls")]
pub use kafka_cluster::{Tls, TlsError, rustls};
#[cfg(feature = "sasl-oauthbearer")]
pub use kafka_cluster::{Token, TokenError, TokenRefresh};

#[cfg(feature = "share")]
pub use self::config::AcquireMode;
pub use self::{
    config::{Config, Isolation},
    error::{ConfigError, Error},
    machine::{Consumer, Event, Statistics},
    problem::{Problem, ProblemKind},
    readiness::Readiness,
    record::Record,
    run::{Run, Split},
    storage::{Fixed, Storage},
    wait::{Awaited, LastAnswer, Wait},
};
#[cfg(feature = "alloc")]
pub use self::{owned_config::OwnedConfig, storage::Heap};
