//! What there is to say when there is no call to return it from.

use std::{fmt::Display, format_args, io::Write};

/// Says something that must not pass unseen. Unless `tracing` takes it, it goes to standard error.
pub fn alert(message: impl Display) {
    #[cfg(feature = "tracing")]
    if tracing::enabled!(tracing::Level::WARN) {
        return tracing::warn!("{message}");
    }
    // There is nowhere to report a failure of this.
    _ = std::io::stderr().write_fmt(format_args!("kafka-cluster: {message}\n"));
}
