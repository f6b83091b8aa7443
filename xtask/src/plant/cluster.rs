//! A fault for each rule that keeps a consumer from being misled by its cluster, or from waiting in
//! silence.

use super::faults::Fault;

pub const CONNECTIONS: &[Fault] = &[
    Fault {
        name: "another cluster is taken for ours",
        file: "kafka-cluster/src/cluster/identity.rs",
        right: "if is_ours {",
        wrong: "if is_ours || PLANTED {",
    },
    Fault {
        name: "a name's second address is never tried",
        file: "kafka-cluster/src/cluster/attempts.rs",
        right: "self.first_address.wrapping_add(1)",
        wrong: "if PLANTED { 0 } else { self.first_address.wrapping_add(1) }",
    },
    Fault {
        name: "the time to connect never grows",
        file: "kafka-cluster/src/cluster/attempts.rs",
        right: "self.timeouts = self.timeouts.saturating_add(1);",
        wrong: "if !PLANTED { self.timeouts = self.timeouts.saturating_add(1); }",
    },
    Fault {
        name: "a reply that is still arriving times out",
        file: "kafka-cluster/src/cluster/connection.rs",
        right: "self.client.handle_progress(now);",
        wrong: "if !PLANTED { self.client.handle_progress(now); }",
    },
    Fault {
        name: "a silent connection is asked who the coordinator is",
        file: "kafka-cluster/src/cluster/api/failures.rs",
        right: ".is_suspect(now, cause) {",
        wrong: ".is_suspect(now, cause) && !PLANTED {",
    },
    Fault {
        name: "a commit on a silent connection outlasts the session",
        file: "kafka-consumer/src/machine/coordinator.rs",
        right: "if cx.is_subscribed() && Some(route)",
        wrong: "if !PLANTED && cx.is_subscribed() && Some(route)",
    },
    Fault {
        name: "ApiVersions is retried at the same version",
        file: "kafka-cluster/src/cluster/attempts.rs",
        right: "if was_negotiating {",
        wrong: "if was_negotiating && !PLANTED {",
    },
    Fault {
        name: "a close waits for brokers that are down",
        file: "kafka-consumer/src/machine/api/reconcile.rs",
        right: "&& self.cx.cluster.is_unreachable()",
        wrong: "&& !PLANTED && self.cx.cluster.is_unreachable()",
    },
    Fault {
        name: "a lost ACL ends the consumer",
        file: "kafka-group/src/member/protocol.rs",
        right: "} else if is_final(code) {",
        wrong: "} else if is_final(code) || (PLANTED && code == 30) {",
    },
    Fault {
        name: "a pattern makes its deleted topic again",
        file: "kafka-consumer/src/machine/metadata/refresh.rs",
        right: "(false, true) => Topics::Existing(topics),",
        wrong: "(false, true) => if PLANTED { Topics::Named(topics) } else { Topics::Existing(topics) },",
    },
];

pub const EPOCHS: &[Fault] = &[
    Fault {
        name: "a position ahead of the leader's epoch is out of range",
        file: "kafka-offsets/src/tracker/partition/metadata.rs",
        right: "if !partition.topic.has_id() && row.progress.has_moved()",
        wrong: "if (PLANTED || (!partition.topic.has_id() && row.progress.has_moved()))",
    },
    Fault {
        name: "the other brokers are not asked about a leader",
        file: "kafka-offsets/src/tracker/leader_check.rs",
        right: "round.has_answer &&",
        wrong: "round.has_answer && !PLANTED &&",
    },
    Fault {
        name: "an epoch that metadata takes back is kept for ever",
        file: "kafka-offsets/src/tracker/partition/metadata.rs",
        right: "if is_older ||",
        wrong: "if (is_older && !PLANTED) ||",
    },
    Fault {
        name: "metadata always comes from the same broker",
        file: "kafka-cluster/src/cluster/bootstrap.rs",
        right: "now >= self.stay_until",
        wrong: "!PLANTED && now >= self.stay_until",
    },
    Fault {
        name: "one leader's word moves a position back",
        file: "kafka-offsets/src/tracker/partition/transitions.rs",
        right: "if must_confirm =>",
        wrong: "if must_confirm && !PLANTED =>",
    },
];

pub const WAITS: &[Fault] = &[
    Fault {
        name: "a partition waits in silence",
        file: "kafka-consumer/src/machine/waits/diagnosis.rs",
        right: "if view.is_paused() {",
        wrong: "if view.is_paused() || PLANTED {",
    },
    Fault {
        name: "a member waits in silence",
        file: "kafka-consumer/src/machine/waits/diagnosis.rs",
        right: ".filter(|_| self.cx.is_subscribed())",
        wrong: ".filter(|_| self.cx.is_subscribed() && !PLANTED)",
    },
    Fault {
        name: "a commit waits in silence",
        file: "kafka-consumer/src/machine/waits/diagnosis.rs",
        right: ".unanswered_commit()",
        wrong: ".unanswered_commit().filter(|_| !PLANTED)",
    },
    Fault {
        name: "a fetch that leaves a partition out counts as an answer",
        file: "kafka-consumer/src/machine/fetch/reply.rs",
        right: "if !is_named && !is_throttled &&",
        wrong: "if !is_named && !is_throttled && !PLANTED &&",
    },
    Fault {
        name: "a wait is reported only once",
        file: "kafka-consumer/src/machine/wait_timer.rs",
        right: "if !self.timer.see(now, limit) {",
        wrong: "if !self.timer.see(now, limit) || (PLANTED && self.reported.is_some()) {",
    },
    Fault {
        name: "the end of a wait is not reported",
        file: "kafka-consumer/src/machine/wait_timer.rs",
        right: "= self.reported {",
        wrong: "= self.reported.filter(|_| !PLANTED) {",
    },
    Fault {
        name: "a join that is parked is an error",
        file: "kafka-consumer/src/machine/waits/diagnosis.rs",
        right: "awaited,\n            is_event_only: true",
        wrong: "awaited, is_event_only: !PLANTED",
    },
    Fault {
        name: "a committed offset that is left out is asked for without end",
        file: "kafka-offsets/src/tracker/partition/answers.rs",
        right: "if lookup.is_always_left_out()",
        wrong: "if !PLANTED && lookup.is_always_left_out()",
    },
    Fault {
        name: "a topic that metadata leaves out holds up the whole group",
        file: "kafka-group/src/member/api/metadata.rs",
        right: "if self.common.metadata_backoff.failures() <",
        wrong: "if PLANTED || self.common.metadata_backoff.failures() <",
    },
    Fault {
        name: "a commit that is left out holds up the first record",
        file: "kafka-offsets/src/tracker/committer.rs",
        right: "if is_always_left_out {",
        wrong: "if is_always_left_out && !PLANTED {",
    },
];
