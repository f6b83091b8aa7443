//! The stored side of offsets: the coordinator's store and the formats that it is kept in.

mod commits;
mod formats;
mod host;
mod limits;
#[cfg(feature = "wire")]
mod released;
mod removal;
#[cfg(feature = "wire")]
mod server;
mod transactions;
#[cfg(feature = "wire")]
mod vectors;
mod zookeeper;
