//! The harness for scenarios on real Apache Kafka, with real clients as child processes.
//!
//! A [`Scenario`] is a function of a [`Context`], from which it gets clusters, consumers and
//! producers. Every consumer has the flags and prints the events of Kafka's `VerifiableConsumer`,
//! so one [`Consumer`] handle drives ours and the others alike.

pub mod admin;
pub mod checks;
mod client;
mod connection;
mod consumer;
mod context;
mod copier;
mod event;
mod peer;
mod producer;
mod runner;
mod transaction;

pub use client::{Client, Protocol, example};
pub use connection::Connection;
pub use consumer::{Consumer, ConsumerSpec};
pub use context::{Context, Topic, WAIT_LIMIT, now_ms};
pub use copier::{Copier, CopierSpec, Progress};
pub use event::{Event, History, Record};
pub use producer::{Compression, Load, Produced, Producer};
pub use runner::{Scenario, run};
pub use transaction::TransactionalProducer;
