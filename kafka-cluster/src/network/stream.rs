//! What both a channel and its TLS session read from and write to.

use std::io::{Read, Write};

/// A socket that never blocks.
pub(crate) trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}
