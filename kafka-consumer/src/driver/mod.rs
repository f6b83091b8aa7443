//! What the drivers have in common: owned events and errors, and a [`Handle`] for other threads.

pub(crate) mod buffer;
mod error;
mod event;
mod handle;
pub(crate) mod inbox;
pub(crate) mod shared;

pub use self::{
    error::Error,
    event::{CommitReport, CommitResult, Event, GroupMetadata, Partition, Record, Trouble},
    handle::Handle,
};
