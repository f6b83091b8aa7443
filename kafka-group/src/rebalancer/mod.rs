//! The rules that join a [`Member`](crate::member::Member) and the tracker of `kafka-offsets`.
//! `kafka-consumer` runs them, and so can a consumer of your own.
//!
//! A [`Rebalancer`] gives the tracker the member's partitions. In a hand-over it keeps part of the
//! rebalance's time back for the last commit, and releases the partitions only after that commit. It
//! also deals with a missed progress deadline, a session that has run out, and closing.
//!
//! # The calling contract
//!
//! The host runs the member and the tracker by their own contracts, with these differences:
//!
//! - After the member's `subscribe`, call [`follow_member`](Rebalancer::follow_member).
//! - After every input, and at [`poll_timeout`](Rebalancer::poll_timeout), call
//!   [`poll`](Rebalancer::poll) until it gives `None`. It takes the member's events, so the host
//!   does not.
//! - Take the application's events from [`poll_event`](Rebalancer::poll_event).
//! - Call [`want_more`](Rebalancer::want_more) before each record, and
//!   [`handle_no_records`](Rebalancer::handle_no_records) if there is none.
//! - On the coordinator's connection, send the tracker's request if its
//!   [commit goes first](Rebalancer::commit_goes_first). Otherwise send the member's, and if that has
//!   none, the tracker's if there [is one](Rebalancer::has_offsets_request).
//! - End with [`close`](Rebalancer::close) or [`drain_and_close`](Rebalancer::drain_and_close).
//!
//! Here the host itself plays the coordinator. The close commits the finished record before the
//! member leaves.
//!
//! ```
//! use core::time::Duration;
//! use kafka_group::member::{self, CloseMode, JoinReply, Member, Peer, Request};
//! use kafka_group::rebalancer::{Rebalancer, Session, Step};
//! use kafka_offsets::tracker::{self, Answer, Destination, Position, RequestKind, Tracker};
//!
//! let now = Duration::ZERO;
//! let mut member = Member::<kafka_group::Fixed>::new(member::Config::new("billing"), 1)?;
//! let mut tracker = Tracker::<kafka_offsets::Fixed>::new(tracker::Config::new(), 2)?;
//! let mut rebalancer = Rebalancer::new();
//! member.subscribe(now, ["orders"])?;
//! member.set_coordinator(now, 1);
//! rebalancer.follow_member();
//! let mut committed = 40;
//!
//! 'run: loop {
//!     while let Some(step) = rebalancer.poll(now, &mut member, &mut tracker)? {
//!         if let Step::Closed = step {
//!             break 'run;
//!         }
//!     }
//!     if member.metadata_due(now) {
//!         member.handle_topic(now, "orders", [0; 16], 1, []);
//!     }
//!
//!     // The application takes its events, finishes one record, and closes.
//!     while rebalancer.poll_event(&member, &mut tracker).is_some() {}
//!     if let Some(token) = tracker.partition("orders", 0).map(|it| it.reading())
//!         && rebalancer.want_more(now, &mut member, &mut tracker) == Session::Valid
//!         && tracker.deliverable(token) == Some(40)
//!     {
//!         tracker.handle_fetched(token, Position::at(41));
//!         let receipt = tracker.deliver(token, Position::at(40)).unwrap();
//!         tracker.ack(receipt);
//!         let timeout = Duration::from_secs(30);
//!         rebalancer.close(now, CloseMode::Default, timeout, &mut member, &mut tracker);
//!         continue;
//!     }
//!
//!     if rebalancer.commit_goes_first(&mut member, &tracker)
//!         || (!member.request_due(now) && rebalancer.has_offsets_request(&member, &tracker))
//!     {
//!         let request = tracker.poll_request(now, Destination::Coordinator).unwrap();
//!         let ticket = request.ticket();
//!         if ticket.kind() == RequestKind::Commit {
//!             committed = request.entries().next().unwrap().position().offset();
//!         }
//!         let answer = Answer::new("orders", 0).with_position(Position::at(committed));
//!         tracker.handle_reply(now, ticket, [answer]);
//!         continue;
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
//!         Some((ticket, _)) => {
//!             assert_eq!(committed, 41);
//!             member.handle_leave(now, ticket);
//!         }
//!         None => {}
//!     }
//! }
//! assert_eq!(committed, 41);
//! # Ok::<(), Box<dyn core::error::Error>>(())
//! ```

mod acks;
mod known;
mod machine;
mod state;
mod step;
#[cfg(feature = "wire")]
mod wire;

pub use self::acks::{blocking_record, drain_until};
pub use self::machine::Rebalancer;
pub use self::step::{Session, Step};
#[cfg(feature = "wire")]
pub use self::wire::{handle_offsets_response, requester};
