//! What the drivers have in common: owned events and errors, and a [`Handle`] for other threads.

#[cfg(feature = "admin")]
mod admin;
#[cfg(feature = "admin")]
mod admin_settings;
mod clock;
mod closing;
mod commit;
mod commit_report;
mod error;
mod event;
mod handle;
pub(crate) mod inbox;
pub(crate) mod network;
mod pending;
mod problem;
mod record;
pub(crate) mod shared;

pub(crate) use self::{closing::Closing, pending::Committer};
pub use self::{
    commit_report::{CommitReport, CommitResult},
    error::Error,
    event::{Event, GroupMetadata, Partition},
    handle::Handle,
    problem::Problem,
    record::{OwnedRecord, Record},
};
