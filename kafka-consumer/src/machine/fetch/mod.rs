//! Fetching. The host keeps the frames; the consumer keeps only where in them each partition's
//! batches lie.
//!
//! A record comes this way:
//!
//! 1. `request` builds a broker's next fetch, as a change to its `session`.
//! 2. `reply` acts on the errors, and adds the batches to the `queue` of each `partition`.
//! 3. `delivery` reads them, a batch from each partition in turn, and tells the tracker.
//!
//! All three work on the `table` of partitions, which also counts the `frames` that are in use.

mod delivery;
mod fetcher;
mod frames;
mod health;
#[cfg(feature = "blocking")]
mod lease;
mod lists;
mod partition;
mod queue;
mod reply;
mod request;
mod session;
mod sessions;
mod size;
mod table;

#[cfg(feature = "blocking")]
pub(crate) use self::lease::Lease;
pub(super) use self::{
    delivery::Delivery, fetcher::Fetcher, health::FetchAnswer, table::FetchTable,
};
