//! Events for `tracing`, under the target `kafka_consumer`.

/// Emits an event at a level, or nothing without the feature. It takes a format and its arguments.
macro_rules! trace {
    ($level:ident, $($message:tt)*) => {{
        #[cfg(feature = "tracing")]
        tracing::event!(target: "kafka_consumer", tracing::Level::$level, $($message)*);
    }};
}
