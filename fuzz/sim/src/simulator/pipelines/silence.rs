//! Takes the warnings of the producers that a run kills or drops, which would fill standard error.

use std::sync::LazyLock;

use tracing::{Dispatch, Event, Metadata, Subscriber, dispatcher, span};

/// It covers only the calling thread.
pub(super) fn without_warnings<T>(work: impl FnOnce() -> T) -> T {
    static SILENCE: LazyLock<Dispatch> = LazyLock::new(|| Dispatch::new(Silence));
    dispatcher::with_default(&SILENCE, work)
}

struct Silence;

impl Subscriber for Silence {
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("kafka_producer::log")
    }
    fn new_span(&self, _: &span::Attributes<'_>) -> span::Id {
        span::Id::from_u64(1)
    }
    fn record(&self, _: &span::Id, _: &span::Record<'_>) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn event(&self, _: &Event<'_>) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}
