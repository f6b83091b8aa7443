//! Faults, as changes to our code.

pub struct Fault {
    pub name: &'static str,
    pub file: &'static str,
    /// Text that the file holds once.
    pub right: &'static str,
    /// Its replacement, in which `PLANTED` says whether this fault is switched on. A constant
    /// cannot ask that, so a fault in one has no `PLANTED`, and gets a build of its own.
    pub wrong: &'static str,
}

pub fn all() -> impl Iterator<Item = &'static Fault> {
    [
        OF_OTHER_CLIENTS,
        super::rules::DEFAULTS,
        super::rules::RULES,
        super::cluster::CONNECTIONS,
        super::cluster::EPOCHS,
        super::cluster::WAITS,
        super::records::RUNS_AND_BATCHES,
        super::records::GIVING_BACK,
        super::records::STORED_ACKS,
        super::records::IN_FLIGHT,
        super::records::ENDS,
        super::producer::FAULTS,
        super::transactions::OF_THE_PRODUCER,
        super::transactions::OF_THE_PIPELINE,
        super::broker::COORDINATOR,
        super::broker::LEADER,
        super::share::FAULTS,
        FOUND_BY_SEEDS,
    ]
    .into_iter()
    .flatten()
}

/// Users have reported these against other clients and brokers. The first four are those that this
/// project exists to remove.
const OF_OTHER_CLIENTS: &[Fault] = &[
    Fault {
        name: "a rebalance loses the pause",
        file: "kafka-offsets/src/tracker/partition/transitions.rs",
        right: "row.is_paused = is_paused;",
        wrong: "row.is_paused = is_paused && !PLANTED;",
    },
    Fault {
        name: "a slow handler loops, as late work is forgotten",
        file: "kafka-offsets/src/tracker/partition/answers.rs",
        right: ".filter(|_| row.progress.is_late())",
        wrong: ".filter(|_| !PLANTED && row.progress.is_late())",
    },
    Fault {
        name: "unfinished work is committed",
        file: "kafka-offsets/src/tracker/partition/mod.rs",
        right: "self.commit.approve(processed);",
        wrong: "self.commit.approve(if PLANTED { self.progress.delivered() } else { processed });",
    },
    Fault {
        name: "a static member leaves when it restarts",
        file: "kafka-group/src/member/classic/machine.rs",
        right: "Default if self.is_needed_for_second_round",
        wrong: "Default if PLANTED || self.is_needed_for_second_round",
    },
    Fault {
        name: "a member that is cut off goes on reading",
        file: "kafka-group/src/member/machine.rs",
        right: "(has_session && ",
        wrong: "(has_session && !PLANTED && ",
    },
    Fault {
        name: "a coordinator that has moved is not looked up again",
        file: "kafka-group/src/member/protocol.rs",
        right: "if code != code::COORDINATOR_LOAD_IN_PROGRESS {",
        wrong: "if !PLANTED && code != code::COORDINATOR_LOAD_IN_PROGRESS {",
    },
    Fault {
        name: "partitions are released without their last commit",
        file: "kafka-offsets/src/tracker/hand_over.rs",
        right: "committer.commit_unasked(now, table, cx);",
        wrong: "if !PLANTED { committer.commit_unasked(now, table, cx); }",
    },
    Fault {
        name: "a partition is assigned before its owner has released it",
        file: "kafka-group/src/coordinator/consumer/reconcile.rs",
        right: "if self.is_held(partition) &&",
        wrong: "if !PLANTED && self.is_held(partition) &&",
    },
    Fault {
        name: "a former generation's commit is accepted",
        file: "kafka-group/src/coordinator/offsets.rs",
        right: "if committer.generation < 0 && group.is_empty()",
        wrong: "if PLANTED || committer.generation < 0 && group.is_empty()",
    },
    Fault {
        name: "late work is committed over another member's",
        file: "kafka-offsets/src/tracker/partition/answers.rs",
        right: "row.commit.may_be_ours(committed) && is_ahead",
        wrong: "PLANTED || row.commit.may_be_ours(committed) && is_ahead",
    },
    Fault {
        name: "a failed offset lookup counts as no offset",
        file: "kafka-offsets/src/tracker/partition/answers.rs",
        right: "Phase::Validating(_) if error ==",
        wrong: "Phase::Resuming(_) if PLANTED && matches!(answer, LastAnswer::Error(_)) => {
                    resume_from(partition, None, Default::default());
                    Verdict::Done
                }
                Phase::Validating(_) if error ==",
    },
    Fault {
        name: "dropping buffered records moves the position",
        file: "kafka-offsets/src/tracker/partition/progress.rs",
        right: "(serial, self.delivered);",
        wrong: "(serial, if PLANTED { self.fetched } else { self.delivered });",
    },
    Fault {
        name: "a compaction gap holds the position back",
        file: "kafka-consumer/src/machine/fetch/table.rs",
        right: "tracker.skip_to(self.rows[index].token(), next);",
        wrong: "if !PLANTED { tracker.skip_to(self.rows[index].token(), next); }",
    },
    Fault {
        name: "aborted records are delivered",
        file: "kafka-consumer/src/machine/fetch/opener.rs",
        right: "span.aborted || header.is_control()",
        wrong: "(span.aborted && !PLANTED) || header.is_control()",
    },
    Fault {
        name: "a topic that was made again is read at the old position",
        file: "kafka-offsets/src/tracker/partition/metadata.rs",
        right: "if change.is_recreated {",
        wrong: "if change.is_recreated && !PLANTED {",
    },
    Fault {
        name: "a truncated log goes unnoticed",
        file: "kafka-offsets/src/tracker/partition/answers.rs",
        right: "if end.offset >= fetched {",
        wrong: "if PLANTED || end.offset >= fetched {",
    },
];

/// Our own, which the simulator found. Scripts guard those that took many thousands of seeds.
const FOUND_BY_SEEDS: &[Fault] = &[
    Fault {
        name: "a seek is committed to a topic that took the name of ours",
        file: "kafka-offsets/src/tracker/committer.rs",
        right: "} else if row.leader.is_topic_foreign() {",
        wrong: "} else if row.leader.is_topic_foreign() && !PLANTED {",
    },
    Fault {
        name: "an upgrade to KIP-848 gives away what is still being handed over",
        file: "kafka-group/src/coordinator/migration.rs",
        right: "claims.into_iter().for_each(",
        wrong: "claims.into_iter().filter(|_| !PLANTED).for_each(",
    },
    Fault {
        name: "a loss during a hand-over goes unreported",
        file: "kafka-offsets/src/tracker/hand_over.rs",
        right: "if counts_on_commit &&",
        wrong: "if counts_on_commit && !PLANTED &&",
    },
    Fault {
        name: "a slow record loops after a truncation",
        file: "kafka-offsets/src/tracker/partition/answers.rs",
        right: "row.commit.is_outdated() || Some(done.offset) > committed",
        wrong: "(row.commit.is_outdated() && !PLANTED) || Some(done.offset) > committed",
    },
    Fault {
        name: "a classic member that was dropped hands over what is another's",
        file: "kafka-group/src/member/classic/machine.rs",
        right: "if is_too_late {",
        wrong: "if is_too_late && !PLANTED {",
    },
    Fault {
        name: "an offset that was fetched before its topic's id is believed",
        file: "kafka-offsets/src/tracker/partition/metadata.rs",
        right: "if change.is_first &&",
        wrong: "if change.is_first && !PLANTED &&",
    },
    Fault {
        name: "the ack of a batch makes late work of a record that was given back",
        file: "kafka-offsets/src/tracker/api/given_back.rs",
        right: "if self.is_out(receipt) {",
        wrong: "if self.is_out(receipt) && (is_unfinished || !PLANTED) {",
    },
    Fault {
        name: "a split ends at once, in the slot of a partition that was never read",
        file: "kafka-offsets/src/tracker/partition/transitions.rs",
        right: "row.progress.drop_fetched(self.cx.next_serial());\n        // Another owner",
        wrong: "if !PLANTED { row.progress.drop_fetched(self.cx.next_serial()); }
                // Another owner",
    },
    Fault {
        name: "commits by name put off a pattern's search for new topics",
        file: "kafka-cluster/src/cluster/refresh.rs",
        right: "self.expires.get_or_insert(now.saturating_add(max_age));",
        wrong: "self.expires.take_if(|_| PLANTED);
                self.expires.get_or_insert(now.saturating_add(max_age));",
    },
];
