//! What the drivers have in common: owned events and errors, and a [`Handle`] for other threads.

mod buffer;
pub(crate) mod channel;
mod clock;
mod commit;
mod dialing;
mod error;
mod event;
mod handle;
pub(crate) mod inbox;
mod network;
pub(crate) mod poller;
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
