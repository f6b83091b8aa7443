//! A consumer's own bookkeeping: where each partition stands, what is paused, and what may be
//! committed.
//!
//! # Four offsets
//!
//! Each names the *next* record, and none is ahead of the one before it:
//!
//! | Offset | Moved by | Meaning |
//! |---|---|---|
//! | fetched | [`Tracker::handle_fetched`] | where the next fetch starts |
//! | delivered | [`Tracker::deliver`], [`Tracker::skip_to`] | the application has had all before it |
//! | processed | [`Tracker::ack`] | the lowest unfinished record |
//! | committed | the coordinator's answer | where the next owner starts |
//!
//! # Runs
//!
//! A host that hands out a whole batch need not call for each record. It
//! [delivers a run](Tracker::deliver_run), and [ends it](Tracker::end_run) with how far the
//! application has got. Acks can come [in runs](Tracker::ack_run) too.
//!
//! # The calling contract
//!
//! The host owns the sockets, the clock and the group membership. Calls may come in any order.
//!
//! - Membership: [`assign`](Tracker::assign), [`revoke`](Tracker::revoke) and
//!   [`lose`](Tracker::lose). After a revocation, tell the group only once
//!   [`poll_released`](Tracker::poll_released) says so.
//! - Metadata: [`handle_topic`](Tracker::handle_topic) and
//!   [`handle_leader`](Tracker::handle_leader), promptly when
//!   [`wants_metadata`](Tracker::wants_metadata). After each reply, say
//!   [who gave it](Tracker::handle_metadata_source), and ask the next broker if the tracker
//!   [wants another](Tracker::wants_another_broker).
//! - Requests: send what [`poll_request`](Tracker::poll_request) gives, and answer every ticket
//!   with [`handle_reply`](Tracker::handle_reply) or [`handle_failure`](Tracker::handle_failure).
//! - Time: call [`handle_timeout`](Tracker::handle_timeout) at
//!   [`poll_timeout`](Tracker::poll_timeout).
//! - The application: pass it everything from [`poll_event`](Tracker::poll_event). A partition is
//!   read only after its [`Event::Assigned`] has been taken. Polling again says that the
//!   application has dealt with the event before.
//!
//! ```
//! use core::time::Duration;
//! use kafka_offsets::Fixed;
//! use kafka_offsets::tracker::{AckMode, Answer, Config, Destination, Event, Position, Tracker};
//!
//! let now = Duration::ZERO;
//! let mut tracker = Tracker::<Fixed>::new(Config::new().with_ack_mode(AckMode::Explicit), 7)?;
//! tracker.assign("orders", 0)?;
//! assert!(matches!(tracker.poll_event(), Some(Event::Assigned(_))));
//!
//! // The coordinator says that the group stopped at offset 40.
//! let ticket = tracker.poll_request(now, Destination::Coordinator).unwrap().ticket();
//! tracker.handle_reply(now, ticket, [Answer::new("orders", 0).with_position(Position::at(40))]);
//!
//! // Two records go out, and the second is finished first.
//! let token = tracker.partition("orders", 0).unwrap().reading();
//! tracker.handle_fetched(token, Position::at(42));
//! let first = tracker.deliver(token, Position::at(40)).unwrap();
//! let second = tracker.deliver(token, Position::at(41)).unwrap();
//! tracker.ack(second);
//! assert_eq!(tracker.partition("orders", 0).unwrap().processed(), Some(Position::at(40)));
//! tracker.ack(first);
//!
//! tracker.commit(now);
//! let request = tracker.poll_request(now, Destination::Coordinator).unwrap();
//! assert_eq!(request.entries().next().unwrap().position(), Position::at(42));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// How the code is laid out. Each layer uses only those below it.
//
// 1. `api` is `Tracker` itself. It passes each call on to the parts.
// 2. `committer`, `lookups`, `hand_over`, `leader_check`, `topic_check`, `redelivery`, `reporter` and
//    `pause` are the machines that serve all partitions at once.
// 3. `view`, `request` and `event` are what the host sees of the table.
// 4. `table` holds the topics and the partitions.
// 5. `partition` is the state of one partition, and every change to it.
// 6. `context` has the dirty flags by which a partition calls for a machine's attention. The other
//    modules hold plain values.

mod ack_format;
mod api;
mod code;
mod committer;
mod config;
mod context;
mod error;
mod event;
mod hand_over;
mod in_flight;
mod leader_check;
mod lookups;
mod message;
mod notice;
mod partition;
mod pause;
mod position;
mod redelivery;
mod reporter;
mod request;
mod table;
mod token;
mod topic;
mod topic_check;
mod view;

#[cfg(feature = "share")]
pub(crate) use self::token::SERIAL_BITS;
pub use self::{
    api::Tracker,
    config::{AckMode, CommitPolicy, Config, ResetPolicy},
    error::{CommitError, ConfigError, Error},
    event::{CommitId, CommitReport, CommitResult, Event},
    message::{Answer, Destination, LastAnswer, Need, RequestKind, Ticket},
    notice::Notice,
    pause::Scope,
    position::{Position, Target},
    request::{Entry, Request},
    token::{Acked, ReadToken, Receipt, Receipts},
    view::{PartitionView, Partitions, TopicKey},
};
