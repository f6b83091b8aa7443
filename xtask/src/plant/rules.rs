//! A fault for each default, and for each rule that keeps records from being skipped in silence or
//! read by two members.

use super::faults::Fault;

pub const DEFAULTS: &[Fault] = &[
    Fault {
        name: "the default reset policy is latest",
        file: "kafka-offsets/src/tracker/config.rs",
        right: "reset_policy: ResetPolicy::Earliest,",
        wrong: "reset_policy: ResetPolicy::Latest,",
    },
    Fault {
        name: "the default isolation is read_uncommitted",
        file: "kafka-consumer/src/config.rs",
        right: "isolation: Isolation::ReadCommitted,",
        wrong: "isolation: Isolation::ReadUncommitted,",
    },
    Fault {
        name: "by default a consumer creates missing topics",
        file: "kafka-cluster/src/config.rs",
        right: "auto_create_topics: false,",
        wrong: "auto_create_topics: true,",
    },
];

pub const RULES: &[Fault] = &[
    Fault {
        name: "after a truncation, a commit passes the records that were out",
        file: "kafka-offsets/src/tracker/partition/answers.rs",
        right: "unfinished.unwrap_or(end)",
        wrong: "unfinished.filter(|_| !PLANTED).unwrap_or(end)",
    },
    Fault {
        name: "a gap is passed with no report",
        file: "kafka-offsets/src/tracker/partition/transitions.rs",
        right: "if matches!(cause, ResetCause::OutOfRange { .. })",
        wrong: "if !PLANTED && matches!(cause, ResetCause::OutOfRange { .. })",
    },
    Fault {
        name: "a gap needs no attention",
        file: "kafka-consumer/src/machine/api/events.rs",
        right: "notice.skips_records()",
        wrong: "notice.skips_records() && !PLANTED",
    },
    Fault {
        name: "a deleted topic's unread records are not reported",
        file: "kafka-offsets/src/tracker/partition/metadata.rs",
        right: "&& let Some(log_end) = progress.log_end()",
        wrong: "&& !PLANTED && let Some(log_end) = progress.log_end()",
    },
    Fault {
        name: "the first record comes before its start is committed",
        file: "kafka-offsets/src/tracker/partition/transitions.rs",
        right: "set_blocks_delivery(self.cx.config().commits_on_timer())",
        wrong: "set_blocks_delivery(self.cx.config().commits_on_timer() && !PLANTED)",
    },
    Fault {
        name: "a start is committed while Assigned is being handled",
        file: "kafka-offsets/src/tracker/partition/mod.rs",
        right: "!self.ownership.is_handling_assigned()",
        wrong: "(PLANTED || !self.ownership.is_handling_assigned())",
    },
    Fault {
        name: "under latest, a partition that appears is read from its end",
        file: "kafka-consumer/src/machine/metadata/refresh.rs",
        right: "tracker.handle_new_partition(name, index);",
        wrong: "if !PLANTED { tracker.handle_new_partition(name, index); }",
    },
    Fault {
        name: "under latest, a topic that was made again is read from its end",
        file: "kafka-offsets/src/tracker/partition/transitions.rs",
        right: "_ if self.row.progress.is_new_partition() =>",
        wrong: "_ if self.row.progress.is_new_partition()
                && !(PLANTED && cause == ResetCause::TopicRecreated) =>",
    },
    Fault {
        name: "an unchanged offset is left to expire",
        file: "kafka-offsets/src/tracker/partition/commit.rs",
        right: "|| self.needs_renewal",
        wrong: "|| (self.needs_renewal && !PLANTED)",
    },
    Fault {
        name: "a commit after a seek to the start commits nothing",
        file: "kafka-offsets/src/tracker/partition/mod.rs",
        right: "if is_seeking &&",
        wrong: "if is_seeking && !PLANTED &&",
    },
    Fault {
        name: "a commit from before a seek is sent again after it",
        file: "kafka-offsets/src/tracker/api/requests.rs",
        right: "committer.refresh(now, table, cx);",
        wrong: "if !PLANTED { committer.refresh(now, table, cx); }",
    },
    Fault {
        name: "a stored position is used in a topic that was made again",
        file: "kafka-offsets/src/tracker/partition/transitions.rs",
        right: "position.topic_id() == NO_ID ||",
        wrong: "PLANTED || position.topic_id() == NO_ID ||",
    },
    Fault {
        name: "a commit by name does not check its topic",
        file: "kafka-offsets/src/tracker/api/requests.rs",
        right: "topic_check.before_commit(now, hand_over.is_under_way(), table, cx);",
        wrong: "if !PLANTED { topic_check.before_commit(now, hand_over.is_under_way(), table, cx); }",
    },
    Fault {
        name: "a record carries the latest generation, and not the one that granted it",
        file: "kafka-offsets/src/tracker/api/records.rs",
        right: "row.receipt(token.index(), first.offset)",
        wrong: "{ let it = row.receipt(token.index(), first.offset); \
                if PLANTED { Receipt { generation: self.reporter.generation(), ..it } } else { it } }",
    },
    Fault {
        name: "a new generation is shown before the loss is told",
        file: "kafka-group/src/rebalancer/machine.rs",
        right: "if tracker.is_application_up_to_date()",
        wrong: "if PLANTED || tracker.is_application_up_to_date()",
    },
    Fault {
        name: "a seek fails on a partition that was just lost",
        file: "kafka-offsets/src/tracker/api/assignment.rs",
        right: "= self.find_just_lost(topic, partition) {",
        wrong: "= self.find_just_lost(topic, partition).filter(|_| !PLANTED) {",
    },
    Fault {
        name: "an application that thaws first gets records after the session",
        file: "kafka-group/src/rebalancer/machine.rs",
        right: "if now >= self.session_deadline",
        wrong: "if !PLANTED && now >= self.session_deadline",
    },
    Fault {
        name: "a SyncGroup reply that lay unread is believed",
        file: "kafka-group/src/member/classic/machine.rs",
        right: "&& !*is_session_in_doubt",
        wrong: "&& (PLANTED || !*is_session_in_doubt)",
    },
    Fault {
        name: "passing trouble is an error",
        file: "kafka-consumer/src/machine/reports.rs",
        right: "self.add_after(now, timer, self.limit,",
        wrong: "self.add_after(now, timer, if PLANTED { self.limit / 8 } else { self.limit },",
    },
    Fault {
        name: "lasting trouble is no error",
        file: "kafka-consumer/src/machine/reports.rs",
        right: "needs_attention: true, ..problem",
        wrong: "needs_attention: !PLANTED, ..problem",
    },
    Fault {
        name: "only the first missing topic is named",
        file: "kafka-consumer/src/machine/metadata/refused.rs",
        right: "if index == self.topics.len() &&",
        wrong: "if index == self.topics.len() && !(PLANTED && index > 0) &&",
    },
    Fault {
        name: "refused commits go unreported",
        file: "kafka-consumer/src/machine/commit_monitor.rs",
        right: "for of in report.results() {",
        wrong: "for of in report.results().filter(|_| !PLANTED) {",
    },
    Fault {
        name: "a partition waits in silence for an open transaction",
        file: "kafka-consumer/src/machine/fetch/reply.rs",
        right: "self.cx.tracker.handle_stable_end(token, data.last_stable_offset());",
        wrong: "if !PLANTED { self.cx.tracker.handle_stable_end(token, data.last_stable_offset()); }",
    },
    Fault {
        name: "a static follower's new topic is never read",
        file: "kafka-group/src/member/classic/watch.rs",
        right: "} else if is_first_join &&",
        wrong: "} else if is_first_join && !PLANTED &&",
    },
    Fault {
        name: "a static member that was killed fails on its restart",
        file: "kafka-group/src/member/consumer.rs",
        right: "if sent_at > end =>",
        wrong: "if PLANTED || sent_at > end =>",
    },
    Fault {
        name: "a join goes before a commit that is due",
        file: "kafka-group/src/rebalancer/machine.rs",
        right: "&& member.let_commit_go_first()",
        wrong: "&& !PLANTED && member.let_commit_go_first()",
    },
];
