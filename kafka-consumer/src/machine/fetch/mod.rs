//! Fetching. The host keeps the frames; the consumer keeps only where in them each partition's
//! batches lie.
//!
//! A record comes this way:
//!
//! 1. `request` builds a broker's next fetch, as a change to its `session`.
//! 2. `reply` acts on the errors, and adds the batches to the `queue` of each `partition`.
//! 3. `rotation` chooses a batch from each partition in turn, the `opener` checks and decompresses it,
//!    and `delivery` hands its records out in runs.
//!
//! All three work on the `table` of partitions, which also counts the `frames` that are in use.
//!
//! A partition that cannot deliver is *parked*. It keeps its batches, but its frames no longer hold
//! its broker's next fetch back. They are dropped only if others need the room: see `eviction`.

mod delivery;
mod eviction;
mod fetcher;
mod frames;
mod health;
mod lists;
mod opener;
mod partition;
mod queue;
mod reply;
mod request;
mod rotation;
mod session;
mod sessions;
mod size;
mod table;

#[cfg(feature = "share")]
pub(super) use self::queue::OpenBatch;
pub(super) use self::{
    delivery::Delivery, fetcher::Fetcher, health::FetchAnswer, table::FetchTable,
};
