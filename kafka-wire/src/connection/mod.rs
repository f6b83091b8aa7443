//! One connection's state, without the socket: framing, correlation, versions, timeouts and SASL.
//!
//! [`Client`] is the client's side. [`Incoming`] and [`Server`] are the server's. None of them
//! allocates, reads a clock or keeps a reference between calls: the host owns the socket and the
//! buffers, and passes the time as a [`Duration`](core::time::Duration) from any monotonic origin.
//!
//! A host that drives a [`Client`]:
//!
//! 1. calls [`open`](Client::open) once its socket has connected;
//! 2. writes out what [`poll_transmit`](Client::poll_transmit) gives, and while the client
//!    [`is_ready`](Client::is_ready), what [`send`](Client::send) gives;
//! 3. reads until [`needed`](Client::needed) is 0, and passes the frame to
//!    [`handle_frame`](Client::handle_frame);
//! 4. calls [`handle_timeout`](Client::handle_timeout) at [`poll_timeout`](Client::poll_timeout).
//!
//! ```no_run
//! use std::io::{Read, Write};
//! use std::net::TcpStream;
//! use std::time::{Duration, Instant};
//!
//! use kafka_wire::connection::{Client, Config};
//! use kafka_wire::messages::{MetadataRequest, MetadataResponse};
//!
//! let config = Config::new("my-app");
//! let clock = Instant::now();
//! let mut socket = TcpStream::connect("127.0.0.1:9092")?;
//! let mut client: Client = Client::new();
//! let mut buf = [0; 4096];
//! // SCRAM makes its nonce from this, so nobody must be able to predict it.
//! let mut entropy = [0; 16];
//! getrandom::fill(&mut entropy)?;
//! client.open(clock.elapsed(), entropy);
//!
//! loop {
//!     let now = clock.elapsed();
//!     if let Some(len) = client.poll_transmit(now, &config, &mut buf)? {
//!         socket.write_all(&buf[..len])?;
//!     } else if client.is_ready(now) {
//!         let version = client.version::<MetadataRequest>(1..=12)?;
//!         let (request, timeout) = (MetadataRequest::new(), Duration::from_secs(30));
//!         let len = client.send(now, &config, &request, version, timeout, (), &mut buf)?;
//!         socket.write_all(&buf[..len])?;
//!     }
//!
//!     socket.set_read_timeout(client.poll_timeout().map(|deadline| deadline - now))?;
//!     let mut filled = 0;
//!     while let needed @ 1.. = client.needed(&config, &buf[..filled])? {
//!         socket.read_exact(buf.get_mut(filled..filled + needed).ok_or("reply too large")?)?;
//!         filled += needed;
//!     }
//!     if let Some(reply) = client.handle_frame(clock.elapsed(), &config, &buf[..filled])? {
//!         println!("{} brokers", reply.decode::<MetadataResponse>()?.brokers().len());
//!         break;
//!     }
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![allow(clippy::large_enum_variant, reason = "without an allocator SCRAM's state cannot be boxed")]

mod client;
mod client_state;
mod config;
mod error;
pub mod frame;
mod handshake;
mod incoming;
mod reply;
// Each mechanism uses its own share of the helpers there.
#[cfg_attr(
    not(all(feature = "sasl-plain", feature = "sasl-scram", feature = "sasl-oauthbearer")),
    allow(unused, clippy::match_single_binding)
)]
mod sasl;
mod server;
mod throttle;
mod versions;

pub use client::Client;
pub use config::Config;
pub use error::{Blame, Error, ForeignProtocol, Phase};
pub use incoming::{Incoming, Offer};
pub use reply::Reply;
pub use sasl::{Mechanism, Mechanisms, Sasl, SaslError};
pub use server::{Server, Ticket};
pub use versions::BrokerVersions;
