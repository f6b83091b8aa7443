//! What the drivers have in common: owned events and errors, and a [`Handle`] for other threads.

// The machine lies behind one lock, in `shared`. The network's thread feeds it (`network`), the
// application's takes records and events from it (`inbox`), and any thread can command it (`handle`).
//
// The machine hands out records in runs, and a `reader` takes all but the first of a run without the
// lock. Whoever takes the lock for more than an ack ends the `open_runs`, so the machine knows exactly
// which records were taken before it pauses, moves or gives up a partition. Acks that come in order
// go back the same way, as an `ack_run`.

mod ack_run;
#[cfg(feature = "admin")]
mod admin;
#[cfg(feature = "admin")]
mod admin_settings;
mod batch;
mod buffers;
mod closing;
mod commit;
mod commit_report;
mod error;
mod event;
mod handle;
pub(crate) mod inbox;
mod memory;
#[cfg(feature = "metrics")]
mod metrics;
mod moment;
mod monitoring;
pub(crate) mod network;
mod open_runs;
mod owned;
mod pending;
mod problem;
mod reader;
mod record;
pub(crate) mod shared;
mod split;
mod waiting;

pub use self::{
    batch::{Batch, BatchLimit, BatchRecords},
    commit_report::{CommitReport, CommitResult},
    error::Error,
    event::{Event, GroupMetadata, Partition},
    handle::Handle,
    owned::OwnedRecord,
    problem::Problem,
    record::Record,
};
pub(crate) use self::{closing::Closing, pending::CommitCaller, split::SplitReader};
