//! What the drivers have in common: owned events and errors, and a [`Handle`] for other threads.

// The machine lies behind one lock, in `shared`. The network's thread feeds it (`network`), the
// application's takes records and events from it (`inbox`), and any thread can command it (`handle`).
//
// Most records are taken without that lock. After the first record of a batch, the machine gives the
// inbox a *lease* on the rest. Whoever next takes the lock ends the lease, and tells the machine how
// far the application has got.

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

pub(crate) use self::{closing::Closing, pending::CommitCaller};
pub use self::{
    commit_report::{CommitReport, CommitResult},
    error::Error,
    event::{Event, GroupMetadata, Partition},
    handle::Handle,
    problem::Problem,
    record::{OwnedRecord, Record},
};
