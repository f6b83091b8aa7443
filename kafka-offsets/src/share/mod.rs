//! The records that a member of a share group holds (KIP-932): acquired ranges, their locks and their
//! acknowledgements.
//!
//! ```text
//! acquire --> waiting --deliver--> out --acknowledge--> decided --mark_sent--> sent --> an outcome
//! ```
//!
//! Only the application's verdict accepts a record. Everything else that ends our hold on one releases
//! it. Each acknowledgement ends in exactly one [`EventKind::Acknowledged`].
//!
//! # The calling contract
//!
//! The host owns the sockets, the clock, the share sessions and the records' bytes. It names each
//! partition by an index of its own choice. Calls may come in any order.
//!
//! - Fetching: ask a leader for as many records as are [`wanted`](Acquisitions::wanted), and pass on
//!   what it has [acquired](Acquisitions::acquire).
//! - Delivery: go through the [waiting](Acquisitions::next_waiting) offsets. [Deliver](Acquisitions::deliver)
//!   those that have a record, and [skip](Acquisitions::skip) the others.
//! - Acknowledgements: when a partition [has some](Acquisitions::due), send its
//!   [`batches`](Acquisitions::batches), [mark them as sent](Acquisitions::mark_sent), and bring the
//!   [answer](Acquisitions::handle_answer) back before you send more. When its session ends,
//!   [`lose`](Acquisitions::lose) it.
//! - Time: call [`handle_timeout`](Acquisitions::handle_timeout) at
//!   [`poll_timeout`](Acquisitions::poll_timeout), whatever the application is doing.
//! - The application: pass it everything from [`poll_event`](Acquisitions::poll_event).
//!
//! ```
//! use core::time::Duration;
//! use kafka_offsets::share::{AckType, Acquisitions, Config, EventKind, Lock, Outcome};
//! use kafka_offsets::{Fixed, tracker};
//!
//! let now = Duration::ZERO;
//! let mut held = Acquisitions::<Fixed>::new(Config::new(tracker::Config::new()), 7);
//! held.want(now, 1);
//! assert_eq!(held.wanted(1), 1);
//!
//! // The leader of partition 0 has acquired offset 40 for us, for the first time.
//! let lock = Lock::new(now, Duration::from_secs(30));
//! let acquisition = held.acquire(now, 0, lock, [(40..=40, 1)])?;
//! let receipt = held.deliver(now, acquisition, 1).unwrap();
//! held.acknowledge(now, receipt, AckType::Accept);
//!
//! assert!(held.batches(0, false).eq([(40..=40, AckType::Accept)]));
//! held.mark_sent(0, false);
//! held.handle_answer(0, Some(0), lock);
//! let kind = EventKind::Acknowledged(AckType::Accept, Outcome::Confirmed);
//! assert_eq!(held.poll_event().unwrap().kind, kind);
//! # Ok::<(), tracker::Error>(())
//! ```

// `acquisitions` is the machine, with its timers. Its other calls are in `delivery`, `sending` and
// `demand`. They work on the `table` of each `range`, on the `reports`, and on the `pace`.

mod acquisitions;
mod commits;
mod delivery;
mod demand;
mod outcome;
mod pace;
mod range;
mod reports;
mod sending;
mod table;

pub use self::{
    acquisitions::{Acquisition, Acquisitions, Config},
    commits::{Commits, Failure},
    demand::Demand,
    outcome::{AckType, Cause, Event, EventKind, Outcome},
    range::Lock,
    sending::Urgency,
};
