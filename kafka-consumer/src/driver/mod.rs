//! What the drivers have in common: owned events and errors, and a [`Handle`] for other threads.

#[cfg(feature = "admin")]
mod admin;
mod clock;
mod commit;
mod error;
mod event;
mod handle;
pub(crate) mod inbox;
pub(crate) mod network;
mod problem;
mod record;
pub(crate) mod shared;

pub(crate) use self::commit::{Asker, Closing};
pub use self::{
    commit::{CommitReport, CommitResult},
    error::Error,
    event::{Event, GroupMetadata, Partition},
    handle::Handle,
    problem::Problem,
    record::{OwnedRecord, Record},
};
