//! Faults in the producer's transactions and in its pipeline. The start of each name says which part of
//! the simulator is to catch it.

use super::faults::Fault;

const REPLY: &str = "kafka-producer/src/machine/api/coordinator_reply.rs";
const CALLS: &str = "kafka-producer/src/machine/api/transaction.rs";
const RULES: &str = "kafka-producer/src/pipeline/rules.rs";

pub const OF_THE_PRODUCER: &[Fault] = &[
    Fault {
        name: "transactions: no new epoch after an EndTxn that was sent again",
        file: REPLY,
        right: "self.transaction.needs_new_epoch = true;",
        wrong: "self.transaction.needs_new_epoch |= !(PLANTED && api == Api::End);",
    },
    Fault {
        name: "transactions: no new epoch after an abort",
        file: REPLY,
        right: "|= is_abort || is_switching",
        wrong: "|= is_abort && !PLANTED || is_switching",
    },
    Fault {
        name: "transactions: a commit goes on though a record has failed",
        file: "kafka-producer/src/machine/api/ending.rs",
        right: "self.transaction.fail(Reason::Record(failure));",
        wrong: "if !PLANTED { self.transaction.fail(Reason::Record(failure)); }",
    },
    Fault {
        name: "transactions: a commit does not wait for its records",
        file: "kafka-producer/src/machine/api/coordinator_request.rs",
        right: "Phase::Committing if is_drained =>",
        wrong: "Phase::Committing if is_drained || PLANTED =>",
    },
    Fault {
        name: "transactions: the doubt after a lost EndTxn is forgotten",
        file: REPLY,
        right: "*is_in_doubt = true;",
        wrong: "*is_in_doubt = !PLANTED;",
    },
    Fault {
        name: "transactions: a partition is added only to its first transaction",
        file: "kafka-producer/src/machine/transaction.rs",
        right: "&& added_to != self.number",
        wrong: "&& added_to != self.number && !(PLANTED && added_to > 0)",
    },
    Fault {
        name: "transactions: offsets follow others that may yet arrive",
        file: CALLS,
        right: "if self.offsets.lost_in == self.transaction.number {",
        wrong: "if self.offsets.lost_in == self.transaction.number && !PLANTED {",
    },
    Fault {
        name: "transactions: a topic is forgotten within its epoch",
        file: "kafka-producer/src/machine/api/metadata.rs",
        right: "    !transaction.is_on()\n",
        wrong: "    !transaction.is_on() || PLANTED\n",
    },
    Fault {
        name: "transactions: a fenced producer asks for a new epoch",
        file: REPLY,
        right: "ErrorCode::INVALID_TXN_STATE if is_abort => None,",
        wrong: "ErrorCode::INVALID_TXN_STATE if is_abort => None,
                ErrorCode::PRODUCER_FENCED if is_abort && PLANTED => None,",
    },
    Fault {
        name: "transactions: a close leaves the transaction open",
        file: CALLS,
        right: "Phase::Open | Phase::Failed(_) => self.enter(",
        wrong: "Phase::Open | Phase::Failed(_) if PLANTED => {
                    self.transaction.die(Remedy::Stop, Reason::Closed);
                }
                Phase::Open | Phase::Failed(_) => self.enter(",
    },
];

pub const OF_THE_PIPELINE: &[Fault] = &[
    Fault {
        name: "pipeline: no rewind after an abort",
        file: RULES,
        right: "if self.consumer.is_current(first.receipt()) {",
        wrong: "if self.consumer.is_current(first.receipt()) && !PLANTED {",
    },
    Fault {
        name: "pipeline: offsets are sent without the generation",
        file: RULES,
        right: "Some(it) => GroupMember::new(",
        wrong: "Some(it) if PLANTED => GroupMember::outside(&it.group_id),
                Some(it) => GroupMember::new(",
    },
    Fault {
        name: "pipeline: a new owner does not wait for pending offsets",
        file: "kafka-offsets/src/wire/client.rs",
        right: "with_require_stable(version >= 7)",
        wrong: "with_require_stable(version >= 7 && !PLANTED)",
    },
    Fault {
        name: "pipeline: a commit that was not waited for is taken for aborted",
        file: RULES,
        right: "let has_batch = batch.is_some();",
        wrong: "let has_batch = batch.is_some();
                if PLANTED && self.producer.commit().await.is_ok() {
                    return self.abort().await.map(|()| None);
                }",
    },
    Fault {
        name: "pipeline: a transaction that was dropped is committed",
        file: RULES,
        right: "if matches!(self.stage, Stage::Open(_)) {",
        wrong: "if let (true, Stage::Open(batch)) = (PLANTED, &self.stage) {
                    self.stage = Stage::Committing(Some(Arc::clone(batch)));
                } else if matches!(self.stage, Stage::Open(_)) {",
    },
];
