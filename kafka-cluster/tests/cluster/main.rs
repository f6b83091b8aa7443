//! The cluster on a virtual clock, against scripted brokers.

mod connecting;
mod identity;
mod requests;
mod rig;
mod routing;
