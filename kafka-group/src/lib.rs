//! Kafka group membership without I/O: the member, the coordinator and the assignors.
//!
//! | Module | Gives | Needs |
//! |---|---|---|
//! | [`member`] | a member for eager, cooperative and KIP-848 groups, static or dynamic, and for share groups | for share groups, feature `share` |
//! | [`assignor`] | range, roundrobin, the sticky assignors, and a trait for your own | nothing |
//! | `coordinator` | the broker's side of both protocols | feature `alloc` |
//! | `service` | the coordinator and the store of `kafka-offsets` on one log | features `alloc` and `offsets` |
//! | `pattern` | matching topic names against a pattern | feature `patterns`, and a target with atomics |
//! | `rebalancer` | the rules that join a member and the tracker of `kafka-offsets` | feature `offsets` |
//! | `fuzzing` | scripted members and invariants, to fuzz your own coordinator or assignor | feature `arbitrary` |
//! | `wire` | both machines on `kafka-wire`, with all knowledge of request versions | feature `wire` |
//!
//! Nothing here opens a socket, reads a clock or starts a thread. Requests and replies are the
//! crate's own small types, so any codec will do.
//!
//! # Running a member
//!
//! Time is a [`Duration`](core::time::Duration) from any monotonic origin. After every input, in
//! any order, the host:
//!
//! - looks the coordinator up if the member [wants one](member::Member::wants_coordinator), and
//!   fetches metadata if it is [due](member::Member::metadata_due) and from time to time;
//! - sends what [`poll_request`](member::Member::poll_request) gives, on a connection that carries
//!   no fetches, and brings the reply or the failure back with the request's ticket;
//! - drops that connection if the request in flight is [abandoned](member::Member::is_abandoned);
//! - drains [`poll_event`](member::Member::poll_event), and answers each revocation with
//!   [`release`](member::Member::release) once it has committed;
//! - reports the application's [progress](member::Member::progress), and that it
//!   [wants more](member::Member::want_more);
//! - sleeps no longer than [`poll_timeout`](member::Member::poll_timeout), whatever the
//!   application is doing, and then calls [`handle_timeout`](member::Member::handle_timeout).
//!
//! Here the host itself plays a coordinator with one member:
//!
//! ```
//! use core::time::Duration;
//! use kafka_group::Fixed;
//! use kafka_group::member::{CloseMode, Config, Event, JoinReply, Member, Peer, Request};
//!
//! let mut member = Member::<Fixed>::new(Config::new("billing"), getrandom::u64()?)?;
//! let mut now = Duration::ZERO;
//! member.subscribe(now, ["orders"])?;
//! let mut committed = 0;
//!
//! 'run: loop {
//!     member.want_more(now);
//!     member.handle_timeout(now);
//!     if member.wants_coordinator() {
//!         member.set_coordinator(now, 1);
//!     }
//!     if member.metadata_due(now) {
//!         member.handle_topic(now, "orders", [0; 16], 3, []);
//!     }
//!     match member.poll_request(now) {
//!         Some((ticket, Request::Join { mut protocols, .. })) => {
//!             let metadata = protocols.next().unwrap().1.to_vec();
//!             let reply = JoinReply::new("m-1", 1, "m-1", "range");
//!             member.handle_join(now, ticket, reply, [Peer::new("m-1", None, &metadata)]);
//!         }
//!         Some((ticket, Request::Sync { mut assignments, .. })) => {
//!             let assignment = assignments.next().unwrap().1.to_vec();
//!             member.handle_sync(now, ticket, &assignment);
//!         }
//!         Some((ticket, Request::Heartbeat { .. })) => member.handle_heartbeat(now, ticket),
//!         Some((ticket, _)) => member.handle_leave(now, ticket),
//!         None => {}
//!     }
//!     while let Some(event) = member.poll_event() {
//!         match event {
//!             Event::Assigned { partitions, .. } => assert_eq!(partitions.count(), 3),
//!             Event::Revoke { partitions, .. } => {
//!                 committed += partitions.count(); // They are still ours: commit, then release.
//!                 member.release(now);
//!             }
//!             Event::Closed => break 'run,
//!             Event::Failed(error) => return Err(error.into()),
//!             _ => {}
//!         }
//!     }
//!     if member.request_due(now) || member.metadata_due(now) {
//!         continue;
//!     }
//!     if now.as_secs() < 60 {
//!         now = member.poll_timeout().unwrap();
//!     } else {
//!         member.close(now, CloseMode::Default, Duration::from_secs(30));
//!     }
//! }
//! assert_eq!(committed, 3);
//! # Ok::<(), Box<dyn core::error::Error>>(())
//! ```

#![no_std]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![forbid(unsafe_code)]
#![cfg_attr(not(test), warn(clippy::unwrap_used, clippy::expect_used, clippy::panic))]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(any(feature = "std", test))]
extern crate std;

pub mod assignor;
// Some codes are the coordinator's alone.
#[cfg_attr(not(feature = "alloc"), allow(dead_code))]
mod code;
#[cfg(feature = "alloc")]
pub mod coordinator;
#[cfg(feature = "arbitrary")]
pub mod fuzzing;
pub mod member;
#[cfg(feature = "patterns")]
pub mod pattern;
#[cfg(feature = "offsets")]
pub mod rebalancer;
#[cfg(all(feature = "alloc", feature = "offsets"))]
pub mod service;
mod sort;
mod storage;
#[cfg(feature = "wire")]
pub mod wire;

#[cfg(feature = "alloc")]
pub use storage::Heap;
pub use storage::{Fixed, Storage, Table};
