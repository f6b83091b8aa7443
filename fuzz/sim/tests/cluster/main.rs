//! The cluster as a client sees it, byte for byte.

mod admin;
mod client;
mod command;
mod connections;
mod groups;
mod limits;
mod records;
mod repeats;
mod settings;
mod share;
mod tcp;
mod transactions;
