//! What the generated messages are made of.

pub(crate) mod read;
pub(crate) mod write;
