//! Faults that users have reported against other clients and brokers, as changes to our code.
//! The first four are those that this project exists to remove.

pub struct Fault {
    pub name: &'static str,
    pub file: &'static str,
    /// Text that the file holds once.
    pub right: &'static str,
    pub wrong: &'static str,
}

pub const FAULTS: &[Fault] = &[
    Fault {
        name: "a rebalance loses the pause",
        file: "kafka-offsets/src/tracker/assignment.rs",
        right: "(Tenure::Owned, paused, None, 0)",
        wrong: "(Tenure::Owned, paused && false, None, 0)",
    },
    Fault {
        name: "a slow handler loops, as late work is forgotten",
        file: "kafka-offsets/src/tracker/lookup.rs",
        right: "row.late && unchanged &&",
        wrong: "false && unchanged &&",
    },
    Fault {
        name: "unfinished work is committed",
        file: "kafka-offsets/src/tracker/commit.rs",
        right: "let Some(processed) = row.processed else",
        wrong: "let Some(processed) = row.processed.map(|_| row.delivered) else",
    },
    Fault {
        name: "a static member leaves when it restarts",
        file: "kafka-group/src/member/exit.rs",
        right: "if self.state.owes_round => Farewell::ForGood",
        wrong: "if true => Farewell::ForGood",
    },
    Fault {
        name: "a member that is cut off goes on reading",
        file: "kafka-group/src/member/clocks.rs",
        right: "(in_session && !state.link.is_parked())",
        wrong: "(in_session && false)",
    },
    Fault {
        name: "a coordinator that has moved is not looked up again",
        file: "kafka-group/src/member/exchange.rs",
        right: "self.state.link.coordinator = None;\n                self.retry",
        wrong: "self.retry",
    },
    Fault {
        name: "partitions are released without their last commit",
        file: "kafka-offsets/src/tracker/assignment.rs",
        right: "self.commit_unasked(now);",
        wrong: "",
    },
    Fault {
        name: "a partition is assigned before its owner has released it",
        file: "kafka-group/src/coordinator/consumer/reconcile.rs",
        right: "if self.is_held(partition) &&",
        wrong: "if false &&",
    },
    Fault {
        name: "a former generation's commit is accepted",
        file: "kafka-group/src/coordinator/offsets.rs",
        right: "if committer.generation < 0 && group.is_empty()",
        wrong: "if true",
    },
    Fault {
        name: "late work is committed over another member's",
        file: "kafka-offsets/src/tracker/lookup.rs",
        right: "row.late && unchanged && is_ahead(done)",
        wrong: "row.late && (unchanged || is_ahead(done) || true)",
    },
    Fault {
        name: "a failed offset lookup counts as no offset",
        file: "kafka-offsets/src/tracker/lookup.rs",
        right: "(Phase::Resuming, code::NONE) =>",
        wrong: "(Phase::Resuming, _) =>",
    },
    Fault {
        name: "dropping buffered records moves the position",
        file: "kafka-offsets/src/tracker/position.rs",
        right: "(serial, partition.delivered);",
        wrong: "(serial, partition.fetched);",
    },
    Fault {
        name: "a compaction gap holds the position back",
        file: "kafka-consumer/src/machine/fetch/delivery.rs",
        right: "self.tracker.skip_to(feed.reading, next);",
        wrong: "",
    },
    Fault {
        name: "aborted records are delivered",
        file: "kafka-consumer/src/machine/fetch/delivery.rs",
        right: "span.aborted || header.is_control()",
        wrong: "header.is_control()",
    },
    Fault {
        name: "a topic that was made again is read at the old position",
        file: "kafka-offsets/src/tracker/position.rs",
        right: "if before == [0; 16] {",
        wrong: "if true {",
    },
    Fault {
        name: "a truncated log goes unnoticed",
        file: "kafka-offsets/src/tracker/lookup.rs",
        right: "if end.offset >= fetched {",
        wrong: "if fetched >= 0 {",
    },
];
