//! The connection machines, on a virtual clock against a scripted peer.

mod framing;
#[cfg(all(feature = "sasl-plain", feature = "sasl-scram", feature = "sasl-oauthbearer"))]
mod login;
mod negotiation;
mod requests;
mod rig;
mod server;
