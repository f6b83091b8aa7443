//! A fault for each rule on the way of a record, from its run to its ack and the commit of that.

use super::faults::Fault;

pub const RUNS_AND_BATCHES: &[Fault] = &[
    Fault {
        name: "a run keeps the records that were not taken",
        file: "kafka-offsets/src/tracker/api/records.rs",
        right: "&& next.offset() <",
        wrong: "&& !PLANTED && next.offset() <",
    },
    Fault {
        name: "the end of a run acks the record in hand",
        file: "kafka-offsets/src/tracker/api/records.rs",
        right: "self.hold(last);",
        wrong: "if PLANTED { self.ack(last); } else { self.hold(last); }",
    },
    Fault {
        name: "the end of a run acks its owned records",
        file: "kafka-consumer/src/machine/fetch/delivery.rs",
        right: "batch.first.at(reading.detached)",
        wrong: "(if PLANTED { batch.first } else { batch.first.at(reading.detached) })",
    },
    Fault {
        name: "the ack of a batch misses its first record",
        file: "kafka-consumer/src/machine/api/records.rs",
        right: "self.cx.tracker.ack_run(receipts)",
        wrong: "let (first, offsets) = (receipts.first(), receipts.offsets());
                let start = offsets.start + i64::from(PLANTED);
                self.cx.tracker.ack_run(first.at(start).until(offsets.end))",
    },
    Fault {
        name: "the ack of a batch takes the next record too",
        file: "kafka-offsets/src/tracker/api/records.rs",
        right: "window.remove_all(receipts.offsets())",
        wrong: "window.remove_all(receipts.offsets().start..receipts.offsets().end + i64::from(PLANTED))",
    },
    Fault {
        name: "a full batch waits for its deadline",
        file: "kafka-consumer/src/machine/fetch/delivery.rs",
        right: "offsets >= records.into()",
        wrong: "(offsets >= records.into() && !PLANTED)",
    },
    Fault {
        name: "nothing wakes a batch at its deadline",
        file: "kafka-consumer/src/machine/fetch/table.rs",
        right: "[self.backoff_until, self.gathering_until,",
        wrong: "[self.backoff_until, self.gathering_until.filter(|_| !PLANTED),",
    },
    Fault {
        name: "a split partition also goes to the main reader",
        file: "kafka-consumer/src/machine/fetch/rotation.rs",
        right: "table[index].split.is_none() && can_deliver",
        wrong: "(PLANTED || table[index].split.is_none()) && can_deliver",
    },
    Fault {
        name: "a split outlasts a revocation",
        file: "kafka-consumer/src/machine/fetch/delivery.rs",
        right: "&& !it.is_revoking()",
        wrong: "&& (PLANTED || !it.is_revoking())",
    },
];

pub const GIVING_BACK: &[Fault] = &[
    Fault {
        name: "a commit passes a record that was given back",
        file: "kafka-offsets/src/tracker/partition/window.rs",
        right: "first.unfinished().trailing_zeros()",
        wrong: "(if PLANTED && first.out != 0 { first.out } else { first.unfinished() }).trailing_zeros()",
    },
    Fault {
        name: "a record that was given back comes early",
        file: "kafka-consumer/src/machine/api/records.rs",
        right: "now.saturating_add(delay)",
        wrong: "now.saturating_add(if PLANTED { delay / 2 } else { delay })",
    },
    Fault {
        name: "nothing wakes a record that was given back",
        file: "kafka-offsets/src/tracker/redelivery.rs",
        right: "pub fn timeout(&self) -> Option<Duration> {",
        wrong: "pub fn timeout(&self) -> Option<Duration> { if PLANTED { return None; }",
    },
    Fault {
        name: "a record that was given back twice counts one attempt",
        file: "kafka-offsets/src/tracker/api/given_back.rs",
        right: "receipt.attempt() + 1",
        wrong: "if PLANTED { 1 } else { receipt.attempt() + 1 }",
    },
    Fault {
        name: "a record that was given back is acked by an earlier attempt",
        file: "kafka-offsets/src/tracker/api/given_back.rs",
        right: "&& (attempt == 0 ||",
        wrong: "&& (PLANTED || attempt == 0 ||",
    },
    Fault {
        name: "an ack through an offset takes a record that was given back",
        file: "kafka-offsets/src/tracker/partition/window.rs",
        right: "block.out_for(0) &",
        wrong: "(if PLANTED { block.out } else { block.out_for(0) }) &",
    },
];

pub const STORED_ACKS: &[Fault] = &[
    Fault {
        name: "stored acks include an unfinished record",
        file: "kafka-offsets/src/tracker/partition/acks.rs",
        right: "end: unfinished.start.min(range.end)",
        wrong: "end: (unfinished.start + i64::from(PLANTED)).min(range.end)",
    },
    Fault {
        name: "stored acks outlast a truncation",
        file: "kafka-offsets/src/tracker/partition/acks.rs",
        right: "&& it.leader_epoch == record.leader_epoch",
        wrong: "&& (PLANTED || it.leader_epoch == record.leader_epoch)",
    },
    Fault {
        name: "stored acks outlast a seek, or their topic",
        file: "kafka-offsets/src/tracker/partition/details.rs",
        right: "self.acks = Acks::NONE;",
        wrong: "if !PLANTED { self.acks = Acks::NONE; }",
    },
    Fault {
        name: "stored acks are not skipped",
        file: "kafka-consumer/src/machine/fetch/delivery.rs",
        right: "tracker.acked_earlier(token, first)",
        wrong: "tracker.acked_earlier(token, first).filter(|_| !PLANTED)",
    },
    Fault {
        name: "stored acks wait for the offset to move",
        file: "kafka-offsets/src/tracker/table.rs",
        right: "&& details.store_acks(&row.progress, &binding)",
        wrong: "&& details.store_acks(&row.progress, &binding) && !PLANTED",
    },
    Fault {
        name: "stored acks that are too large fail the commit",
        file: "kafka-offsets/src/tracker/committer.rs",
        right: "is_retriable || goes_without_acks",
        wrong: "is_retriable || (goes_without_acks && !PLANTED)",
    },
];

pub const IN_FLIGHT: &[Fault] = &[
    Fault {
        name: "a run goes beyond the limit on records in flight",
        file: "kafka-offsets/src/tracker/api/records.rs",
        right: ".min(self.cx.in_flight.room(config))",
        wrong: ".min(if PLANTED { u32::MAX } else { self.cx.in_flight.room(config) })",
    },
    Fault {
        name: "bytes in flight are not limited",
        file: "kafka-offsets/src/tracker/in_flight.rs",
        right: "self.bytes = bytes;",
        wrong: "self.bytes = if PLANTED { 0 } else { bytes };",
    },
    Fault {
        name: "bytes in flight hold delivery back after the last ack",
        file: "kafka-offsets/src/tracker/in_flight.rs",
        right: "if self.records > 0 &&",
        wrong: "if (PLANTED || self.records > 0) &&",
    },
    Fault {
        name: "the records of a lost partition stay in flight",
        file: "kafka-offsets/src/tracker/partition/transitions.rs",
        right: "self.cx.in_flight.remove(row.progress.in_flight());",
        wrong: "if !PLANTED { self.cx.in_flight.remove(row.progress.in_flight()); }",
    },
];

pub const ENDS: &[Fault] = &[
    Fault {
        name: "the end of a partition is told before its last record",
        file: "kafka-offsets/src/tracker/partition/progress.rs",
        right: "self.log_end == Some(offset)",
        wrong: "self.log_end == Some(if PLANTED { self.fetched.offset } else { offset })",
    },
    Fault {
        name: "a drain waits for no ack",
        file: "kafka-consumer/src/machine/api/commands.rs",
        right: "if cx.lifecycle.is_running() || cx.rebalancer.is_draining() {",
        wrong: "if !PLANTED && (cx.lifecycle.is_running() || cx.rebalancer.is_draining()) {",
    },
    Fault {
        name: "what is processed is committed in place of a given offset",
        file: "kafka-offsets/src/tracker/api/commits.rs",
        right: "Ok(self.committer.commit_given(",
        wrong: "if PLANTED { return Ok(self.commit_acked(now)); }
                Ok(self.committer.commit_given(",
    },
];
