//! Keys of other consumers that guard data, and that this one cannot act on.
//!
//! A value is accepted if it is empty, or says what happens here anyway. Any other is refused, since
//! the user would count on something that is not done.

use kafka_cluster::properties::{Properties, PropertyError};

struct Guard {
    key: &'static str,
    accepts: fn(&str) -> bool,
    advice: &'static str,
}

const GUARDS: &[Guard] = &[
    Guard {
        key: "interceptor.classes",
        accepts: |_| false,
        advice: "Java interceptors cannot run here, and they may decrypt, filter or audit records; \
                 do their work in your own code, and remove this key",
    },
    Guard {
        key: "internal.throw.on.fetch.stable.offset.unsupported",
        accepts: |value| value.eq_ignore_ascii_case("false"),
        advice: "a broker that is too old to wait for offsets in open transactions is used all the \
                 same; make sure that yours have Kafka 2.5 or later, and remove this key",
    },
    Guard {
        key: "group.protocol.type",
        accepts: |value| value == "consumer",
        advice: "only consumer is supported, so this would join another kind of group than was \
                 meant; for other kinds, use the member of kafka-group",
    },
    Guard {
        key: "offset.store.method",
        accepts: |value| value.eq_ignore_ascii_case("broker"),
        advice: "only broker is supported; to keep offsets elsewhere, set \
                 enable.auto.commit=false, store them and seek in your own code, and remove this key",
    },
];

pub(super) fn check(properties: &Properties) -> Result<(), PropertyError> {
    let refuses =
        |guard: &&Guard| properties.value(guard.key).is_some_and(|value| !(guard.accepts)(value));
    GUARDS.iter().find(refuses).map_or(Ok(()), |it| Err(PropertyError::unusable(it.key, it.advice)))
}
