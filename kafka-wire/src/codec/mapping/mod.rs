//! Changing names and addresses while a message is written.
//!
//! `rules` is what the user supplies, and what an encoder keeps for it. `write` is what the encoder
//! does at a field that has a role, and `blobs` does that inside a classic group's bytes.

mod blobs;
pub(crate) mod rules;
pub(crate) mod write;
