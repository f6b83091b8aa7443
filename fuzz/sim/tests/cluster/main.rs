//! The cluster as a client sees it, byte for byte.

mod client;
mod connections;
mod groups;
mod records;
mod tcp;
