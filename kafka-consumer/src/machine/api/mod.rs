//! [`Consumer`] and its public calls, by who makes them.

mod commands;
mod consumer;
#[cfg(any(feature = "blocking", feature = "embedded"))]
mod drivers;
mod events;
mod io;
mod reconcile;
mod records;
#[cfg(feature = "share")]
mod share;
mod statistics;

#[cfg(any(feature = "blocking", feature = "embedded"))]
pub(crate) use self::drivers::{CLOSE_TIMEOUT, CloseOutcome, DROP_TIMEOUT};
pub use self::{consumer::Consumer, events::Event, statistics::Statistics};
