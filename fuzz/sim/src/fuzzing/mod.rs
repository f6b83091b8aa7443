//! A broker that a fuzzer's bytes control, to fuzz a client or a record handler.
//!
//! It is the embedded [`Cluster`](crate::Cluster), so its replies have the right correlation ids,
//! member ids and generations. The input is a script of what happens around the client: records
//! are produced, other members join and leave, time passes, connections are lost and requests are
//! refused. In a quarter of the scripts the broker may also lie, as with a reply that is wrong in
//! one place. The same input always gives the same conversation, and a short input a short one.
//!
//! | You have | Use |
//! |---|---|
//! | a record handler | [`consume`] |
//! | an application that gives our consumer commands | [`ScriptedBroker::run`] |
//! | a client of your own, with any codec | [`ScriptedBroker::advance`] |
//!
//! ```
//! # let input = [0, 0, 0, 0, 3, b't', b'e', b'a'];
//! let mut values = Vec::new();
//! let reached = kafka_sim::fuzzing::consume(&input, |record| {
//!     values.push(record.value().unwrap_or_default().to_vec());
//! })?;
//! reached.announce();
//! # assert_eq!(values, [b"tea"]);
//! # Ok::<(), kafka_sim::fuzzing::Violation>(())
//! ```
//!
//! If the environment has `KAFKA_SIM_TRACE`, every step, request and reply is printed.

mod broker;
mod connections;
mod consumer;
mod ledger;
mod members;
mod observe;
mod play;
mod producer;
mod reached;
mod script;
mod settings;
mod violation;

pub use kafka_consumer::member::Protocol;
pub use kafka_wire::records::Compression;

pub use self::broker::{ScriptedBroker, Turn};
pub use self::consumer::consume;
pub use self::reached::{Milestone, Reached};
pub use self::settings::{BOOTSTRAP, GROUP, SESSION_TIMEOUT, TOPIC};
pub use self::violation::Violation;
