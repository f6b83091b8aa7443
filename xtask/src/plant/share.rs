//! Faults in the members of share groups.

use super::faults::Fault;

pub const FAULTS: &[Fault] = &[
    Fault {
        name: "share: a close accepts the records that are not finished",
        file: "kafka-offsets/src/share/acquisitions.rs",
        right: "if !range.has_verdict() {\n                range.decide(AckType::Release);",
        wrong: "if !range.has_verdict() {\n                range.decide(if PLANTED { AckType::Accept } else { AckType::Release });",
    },
    Fault {
        name: "share: a lock is never renewed",
        file: "kafka-offsets/src/share/acquisitions.rs",
        right: "now >= range.lock.renew_at",
        wrong: "now >= range.lock.renew_at && !PLANTED",
    },
    Fault {
        name: "share: a record is delivered after its lock has run out",
        file: "kafka-offsets/src/share/acquisitions.rs",
        right: "_ if now >= range.lock.until => {",
        wrong: "State::Waiting if PLANTED && now >= range.lock.until => return Fate::Stays,\n_ if now >= range.lock.until => {",
    },
    Fault {
        name: "share: an acknowledgement whose reply was lost is called failed",
        file: "kafka-offsets/src/share/acquisitions.rs",
        right: "State::Sent(ack_type) => EventKind::",
        wrong: "State::Sent(ack_type) if PLANTED => failed(ack_type),\nState::Sent(ack_type) => EventKind::",
    },
    Fault {
        name: "share: a lost lock is not reported",
        file: "kafka-offsets/src/share/acquisitions.rs",
        right: "let kind = match range.state {",
        wrong: "if PLANTED && range.is_out() { return Fate::Goes; }\nlet kind = match range.state {",
    },
    Fault {
        name: "share: a reply confirms what was acknowledged during its request",
        file: "kafka-offsets/src/share/sending.rs",
        right: "let sent = if let State::Sent(ack_type) = range.state {",
        wrong: "if PLANTED && let State::Decided { ack_type, .. } = range.state { range.state = State::Sent(ack_type); }\nlet sent = if let State::Sent(ack_type) = range.state {",
    },
    Fault {
        name: "share: a commit does not wait for what is in flight",
        file: "kafka-offsets/src/share/sending.rs",
        right: "if range.has_verdict() {",
        wrong: "if range.has_verdict() && !(PLANTED && matches!(range.state, State::Sent(_))) {",
    },
    Fault {
        name: "share: a commit succeeds after an acknowledgement has failed",
        file: "kafka-offsets/src/share/reports.rs",
        right: "if outcome != Outcome::Confirmed {",
        wrong: "if outcome != Outcome::Confirmed && !PLANTED {",
    },
    Fault {
        name: "share: fetches in flight do not count against the limit",
        file: "kafka-offsets/src/share/demand.rs",
        right: "self.asked = records;",
        wrong: "self.asked = if PLANTED { 0 } else { records };",
    },
    Fault {
        name: "share: the records after a gap are taken for gaps too",
        file: "kafka-consumer/src/machine/share/delivery.rs",
        right: "found.unwrap_or(next.offset())",
        wrong: "found.filter(|_| !PLANTED).unwrap_or(next.offset())",
    },
    Fault {
        name: "share: a paused partition stays in its session",
        file: "kafka-consumer/src/machine/share/request.rs",
        right: "is_stale |= !is_wanted &&",
        wrong: "is_stale |= !PLANTED && !is_wanted &&",
    },
    Fault {
        name: "share: a fetch that opens a session carries acknowledgements",
        file: "kafka-consumer/src/machine/share/request.rs",
        right: "&& epoch != OPEN_EPOCH;",
        wrong: "&& (epoch != OPEN_EPOCH || PLANTED);",
    },
    Fault {
        name: "share: a reply with too many ranges stops the member",
        file: "kafka-consumer/src/machine/share/reply.rs",
        right: "let room = cx.acquisitions.room_for_ranges();",
        wrong: "let room = cx.acquisitions.room_for_ranges();\nif PLANTED && ranges.clone().count() > room { cx.fail(answer.now, crate::Error::Full { table: \"ACQUIRED\", capacity: 0 }); }",
    },
    Fault {
        name: "share: the fetch of an idle member does not wait at the broker",
        file: "kafka-consumer/src/machine/share/request.rs",
        right: "let wait = wait.min(tuning.fetch_max_wait);",
        wrong: "let wait = if PLANTED { Duration::ZERO } else { wait.min(tuning.fetch_max_wait) };",
    },
];
