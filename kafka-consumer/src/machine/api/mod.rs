//! [`Consumer`] and its public calls, by who makes them.

mod commands;
mod consumer;
mod events;
mod io;
mod reconcile;
mod records;
mod statistics;

pub use self::{consumer::Consumer, events::Event, statistics::Statistics};
