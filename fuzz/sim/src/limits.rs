//! How much a cluster holds and does for its clients, whatever they send.

use kafka_wire::inspect::{Inspect, Value};

/// Each is set by the broker property that its comment names.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// `socket.request.max.bytes`
    pub(crate) request_bytes: usize,
    /// `sim.max.request.entries`. An entry can take one byte to send and hundreds to answer.
    pub(crate) request_entries: usize,
    /// `sim.max.reply.bytes`
    pub(crate) reply_bytes: usize,
    /// `fetch.max.bytes`
    pub(crate) fetch_bytes: usize,
    /// `sim.max.buffered.bytes`
    pub(crate) buffered_bytes: usize,
    /// `max.connections`
    pub(crate) connections: usize,
    /// `max.incremental.fetch.session.cache.slots`
    pub(crate) fetch_sessions: usize,
    /// `sim.max.fetch.session.partitions`
    pub(crate) fetch_session_partitions: usize,
    /// `sim.max.topics`
    pub(crate) topics: usize,
    /// `sim.max.partitions`
    pub(crate) partitions: usize,
    /// `sim.max.log.bytes`
    pub(crate) log_bytes: usize,
    /// `sim.max.settings.bytes`
    pub(crate) settings_bytes: usize,
    /// `sim.max.transactions.bytes`
    pub(crate) transactions_bytes: usize,
    /// `sim.max.share.bytes`
    pub(crate) share_bytes: usize,
}

impl Limits {
    pub(crate) const DEFAULT: Self = Self {
        request_bytes: 100 << 20,
        request_entries: 500_000,
        reply_bytes: 128 << 20,
        fetch_bytes: 55 << 20,
        buffered_bytes: 1 << 30,
        connections: 10_000,
        fetch_sessions: 1000,
        fetch_session_partitions: 500_000,
        topics: 200_000,
        partitions: 1_000_000,
        log_bytes: 2 << 30,
        settings_bytes: 64 << 20,
        transactions_bytes: 256 << 20,
        share_bytes: 1 << 30,
    };
}

/// Refuses an `amount` of `what` above the `limit` that `property` sets.
pub(crate) fn check(amount: usize, what: &str, limit: usize, property: &str) -> Result<(), String> {
    if amount > limit {
        return Err(format!("{amount} {what} are more than `{property}` allows ({limit})"));
    }
    Ok(())
}

/// The elements of all the lists in a message.
pub(crate) fn count_entries(message: &dyn Inspect) -> usize {
    let mut count = 0;
    message.for_each_field(&mut |_, value| count += entries_within(value));
    count
}

fn entries_within(value: Value<'_>) -> usize {
    match value {
        Value::Struct(fields) => count_entries(fields),
        Value::List(elements) => {
            let mut count = 0;
            elements.for_each_value(&mut |element| count += 1 + entries_within(element));
            count
        }
        _ => 0,
    }
}
