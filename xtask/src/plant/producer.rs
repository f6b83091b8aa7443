//! Faults in the producer.

use super::faults::Fault;

pub const FAULTS: &[Fault] = &[
    Fault {
        name: "a batch whose reply was lost is called not written",
        file: "kafka-producer/src/machine/api/reply.rs",
        right: "Obstacle::NoReply, true);",
        wrong: "Obstacle::NoReply, !PLANTED);",
    },
    Fault {
        name: "a former leader's refusal is taken to prove that nothing was written",
        file: "kafka-producer/src/machine/api/reply.rs",
        right: "!has_written_nothing(code));",
        wrong: "!has_written_nothing(code) && !(PLANTED && verdict == Verdict::Reroute));",
    },
    Fault {
        name: "a refusal clears the doubt of an earlier attempt",
        file: "kafka-producer/src/machine/api/reply.rs",
        right: "part.may_be_written |= may_have_written",
        wrong: "part.may_be_written = may_have_written || part.may_be_written && !PLANTED",
    },
    Fault {
        name: "a second batch follows a first that has not landed",
        file: "kafka-producer/src/machine/sequences.rs",
        right: "&& self.landed_at.is_some_and(|at| now.saturating_sub(at) < REMEMBERED_FOR)",
        wrong: "&& (PLANTED || self.landed_at.is_some_and(|at| now.saturating_sub(at) < REMEMBERED_FOR))",
    },
    Fault {
        name: "the numbers of a batch of unknown outcome are used again",
        file: "kafka-producer/src/machine/api/ending.rs",
        right: "!batch.may_be_written() && partition",
        wrong: "(PLANTED || !batch.may_be_written()) && partition",
    },
    Fault {
        name: "a batch that may be written gets new numbers",
        file: "kafka-producer/src/machine/api/gaps.rs",
        right: "self.batches[slot].is_waiting() && self.batches[slot].may_be_written()",
        wrong: "!PLANTED && self.batches[slot].is_waiting() && self.batches[slot].may_be_written()",
    },
    Fault {
        name: "a batch that may be written is split",
        file: "kafka-producer/src/machine/api/gaps.rs",
        right: "if part.may_be_written {",
        wrong: "if part.may_be_written && !PLANTED {",
    },
    Fault {
        name: "a batch in flight at its timeout is called not written",
        file: "kafka-producer/src/machine/batch.rs",
        right: "self.is_in_flight() || self.part",
        wrong: "self.is_in_flight() && !PLANTED || self.part",
    },
    Fault {
        name: "numbers that the leader refuses are sent again and again",
        file: "kafka-producer/src/machine/api/reply.rs",
        right: "partition.sequences.open_gap(Gap::Unknown);",
        wrong: "if !PLANTED { partition.sequences.open_gap(Gap::Unknown); }",
    },
    Fault {
        name: "the parts of a split batch start from its first record",
        file: "kafka-producer/src/machine/batch.rs",
        right: "(0..count).for_each(|_| _ = cursor.next(",
        wrong: "(0..count).filter(|_| !PLANTED).for_each(|_| _ = cursor.next(",
    },
];
