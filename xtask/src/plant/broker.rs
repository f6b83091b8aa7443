//! Faults in the embedded broker's transactions.

use super::faults::Fault;

pub const COORDINATOR: &[Fault] = &[
    Fault {
        name: "broker's coordinator: a fenced epoch is let through",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "producer.epoch() != self.producer.epoch() ||",
        wrong: "!PLANTED && producer.epoch() != self.producer.epoch() ||",
    },
    Fault {
        name: "broker's coordinator: a new producer starts over an open transaction",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "State::Ongoing(_) => {\n                self.fence",
        wrong: "State::Ongoing(_) if PLANTED => {}\n            State::Ongoing(_) => {\n                self.fence",
    },
    Fault {
        name: "broker's coordinator: a new producer does not wait for the markers",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "State::Preparing(_) => return Err(",
        wrong: "State::Preparing(_) if PLANTED => {}\n            State::Preparing(_) => return Err(",
    },
    Fault {
        name: "broker's coordinator: a fenced producer gets a new epoch",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "epoch.is_none_or(|it| it == self.producer.epoch())",
        wrong: "epoch.is_none_or(|it| PLANTED || it == self.producer.epoch())",
    },
    Fault {
        name: "broker's coordinator: the next transaction does not wait for the markers",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "State::Preparing(_) => Err(",
        wrong: "State::Preparing(_) if !PLANTED => Err(",
    },
    Fault {
        name: "broker's coordinator: a later partition replaces the earlier ones",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "added.extend(partitions);",
        wrong: "if PLANTED { added.clear(); } added.extend(partitions);",
    },
    Fault {
        name: "broker's coordinator: each partition restarts the timeout",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "if let State::Ongoing(added) = &mut self.state {",
        wrong: "if PLANTED { self.started = Some(now); } if let State::Ongoing(added) = &mut self.state {",
    },
    Fault {
        name: "broker's coordinator: the opposite EndTxn is taken for a repeat",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "if outcome == marker => {}",
        wrong: "if outcome == marker || PLANTED => {}",
    },
    Fault {
        name: "broker's coordinator: the opposite EndTxn is taken for a repeat under KIP-890",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "let is_repeat = outcome == marker;",
        wrong: "let is_repeat = outcome == marker || PLANTED;",
    },
    Fault {
        name: "broker's coordinator: an abort by the coordinator keeps the epoch",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "= (self.raised(), None);",
        wrong: "= (if PLANTED { self.producer } else { self.raised() }, None);",
    },
    Fault {
        name: "broker's coordinator: a transaction that times out is committed",
        file: "fuzz/sim/src/transactions/coordinator.rs",
        right: "entry.fence(config.protocol(), ids);",
        wrong: "if PLANTED { _ = entry.end_in_same_epoch(entry.producer, Marker::Commit); } else { entry.fence(config.protocol(), ids); }",
    },
    Fault {
        name: "broker's coordinator: a transaction times out late",
        file: "fuzz/sim/src/transactions/coordinator.rs",
        right: ".saturating_add(entry.timeout);",
        wrong: ".saturating_add(entry.timeout * if PLANTED { 3 } else { 1 });",
    },
    Fault {
        name: "broker's coordinator: a new leader forgets the markers that are owed",
        file: "fuzz/sim/src/transactions/coordinator.rs",
        right: "ending.unmarked.append(&mut ending.marked);",
        wrong: "if PLANTED { ending.unmarked.clear(); } ending.unmarked.append(&mut ending.marked);",
    },
    Fault {
        name: "broker's coordinator: a partition without a leader gets no marker",
        file: "fuzz/sim/src/transactions/hosting.rs",
        right: "if log.leader().is_none() {\n            return false;",
        wrong: "if log.leader().is_none() {\n            return PLANTED;",
    },
    Fault {
        name: "broker's coordinator: a group that is loading gets no marker",
        file: "fuzz/sim/src/groups.rs",
        right: "            return false;\n        };\n        self.nodes[leader as usize].groups.handle_marker",
        wrong: "            return PLANTED;\n        };\n        self.nodes[leader as usize].groups.handle_marker",
    },
];

pub const LEADER: &[Fault] = &[
    Fault {
        name: "broker's leader: a write to a partition that was not added is taken",
        file: "fuzz/sim/src/transactions/entry.rs",
        right: "if self.has_added(partition) {",
        wrong: "if PLANTED || self.has_added(partition) {",
    },
    Fault {
        name: "broker's leader: a write after the marker is taken",
        file: "fuzz/sim/src/log/producers.rs",
        right: "&& self.transaction_start.is_some()",
        wrong: "&& (PLANTED || self.transaction_start.is_some())",
    },
    Fault {
        name: "broker's leader: a write in a higher epoch joins the open transaction",
        file: "fuzz/sim/src/log/producers.rs",
        right: "epoch == self.epoch &&",
        wrong: "(PLANTED || epoch == self.epoch) &&",
    },
    Fault {
        name: "broker's leader: a first batch may have any sequence under KIP-890",
        file: "fuzz/sim/src/log/producers.rs",
        right: "None if attempt.is_some_and(",
        wrong: "None if !PLANTED && attempt.is_some_and(",
    },
    Fault {
        name: "broker's leader: the last stable offset follows the newest transaction",
        file: "fuzz/sim/src/log/producers.rs",
        right: "self.open.first().copied()",
        wrong: "if PLANTED { self.open.last().copied() } else { self.open.first().copied() }",
    },
    Fault {
        name: "broker's leader: the list of aborted transactions ends early",
        file: "fuzz/sim/src/log/producers.rs",
        right: "take(last + 1)",
        wrong: "take(last + usize::from(!PLANTED))",
    },
    Fault {
        name: "broker's leader: a transaction that began before the fetch is not listed as aborted",
        file: "fuzz/sim/src/log/producers.rs",
        right: "|it| it.marker_offset < start)",
        wrong: "|it| (if PLANTED { it.first_offset } else { it.marker_offset }) < start)",
    },
    Fault {
        name: "broker's leader: a group that moves takes open offsets for committed",
        file: "fuzz/sim/src/offsets_log.rs",
        right: "shard, read_producer(header), key",
        wrong: "shard, read_producer(header).filter(|_| !PLANTED), key",
    },
];
