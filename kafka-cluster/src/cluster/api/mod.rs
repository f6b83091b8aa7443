//! The methods of [`Cluster`](super::Cluster) that join its parts. They keep no state of their own.
//!
//! Each file calls only those before it in this list: `routes` says where a route leads, `failures`
//! what follows when one breaks, `tokens` whether a login can go on, `sending` writes the owner's
//! requests, `metadata` and `actions` the cluster's own, and `receiving` takes what comes back.

mod actions;
mod failures;
mod metadata;
mod receiving;
mod routes;
mod sending;
#[cfg(feature = "sasl-oauthbearer")]
mod tokens;
