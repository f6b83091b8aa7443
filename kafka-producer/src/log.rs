//! What a driver has to say when there is no call to return it from.

use std::fmt::Display;

/// Something that must not pass unseen. Without `tracing` it goes to standard error.
pub(crate) fn alert(message: impl Display) {
    #[cfg(feature = "tracing")]
    if tracing::enabled!(tracing::Level::WARN) {
        return tracing::warn!("{message}");
    }
    // There is nowhere to report a failure of this.
    _ = std::io::Write::write_fmt(
        &mut std::io::stderr(),
        format_args!("kafka-producer: {message}\n"),
    );
}
