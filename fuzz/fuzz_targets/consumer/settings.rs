//! The consumer's settings, which the fuzzer chooses.

use std::time::Duration;

use arbitrary::Arbitrary;
use kafka_consumer::assignor::{Assignor, RoundRobin, Sticky};
use kafka_consumer::member::Protocol;
use kafka_consumer::tracker::{AckMode, CommitPolicy, ResetPolicy};
use kafka_consumer::{Config, Isolation};
use kafka_sim::fuzzing::{BOOTSTRAP, ScriptedBroker};

/// Each setting has some of these bits, and 0 means its default.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Settings(u32);

impl Settings {
    pub fn is_fixed(self) -> bool {
        self.pick(0, [false, true])
    }

    pub fn ack_mode(self) -> AckMode {
        self.pick(1, [AckMode::InOrder, AckMode::Explicit])
    }

    pub fn reset_policy(self) -> ResetPolicy {
        use ResetPolicy::{ByDuration, Earliest, Latest, None};
        let recent = ByDuration(Duration::from_secs(1));
        self.pick(2, [Earliest, Earliest, Earliest, Earliest, Earliest, Latest, recent, None])
    }

    pub fn has_group(self) -> bool {
        self.bits(5, 8) != 7
    }

    pub fn assigns_by_hand(self) -> bool {
        self.bits(5, 8) >= 6
    }

    pub fn receive_capacity(self) -> u32 {
        self.pick(8, [u32::MAX, 1024])
    }

    pub fn shares_batches(self) -> bool {
        self.pick(24, [false, true])
    }

    pub fn config(self, broker: &ScriptedBroker<'_>) -> Config<'static> {
        use CommitPolicy::{Automatic, Manual, OnHandOver};
        const OTHER_ASSIGNORS: [&[&dyn Assignor]; 2] = [&[&RoundRobin], &[&Sticky]];

        let mut group = broker.group_config();
        if self.pick(9, [false, true]) {
            group = group.with_instance_id("ours");
        }
        group = match (broker.protocol(), self.bits(10, 4)) {
            (_, 0 | 1) => group,
            (Protocol::Classic, choice) => group.with_assignors(OTHER_ASSIGNORS[choice - 2]),
            (_, _) => group.with_server_assignor("range"),
        };
        let usual = broker.consumer_config();
        let offsets = (usual.offsets().with_ack_mode(self.ack_mode()))
            .with_reset_policy(self.reset_policy())
            .with_commit_policy(self.pick(12, [Automatic, Automatic, OnHandOver, Manual]))
            .with_commit_acks(self.pick(14, [false, true]))
            .with_partition_eof(self.pick(15, [false, true]))
            .with_max_unfinished(self.pick(16, [1 << 16, 3]))
            .with_max_in_flight_records(self.pick(17, [u32::MAX, 4]))
            .with_max_in_flight_bytes(1000);
        let config = match self.has_group() {
            true => usual.with_group(group),
            false => Config::new(BOOTSTRAP).with_cluster(usual.cluster()),
        };
        (config.with_offsets(offsets))
            .with_receive_capacity(self.receive_capacity())
            .with_isolation(self.pick(18, [Isolation::ReadCommitted, Isolation::ReadUncommitted]))
            .with_rack(self.pick(19, ["", "west"]))
            .with_partition_fetch_bytes(self.pick(20, [1 << 20, 150]))
            .with_max_buffered_bytes(self.pick(21, [1 << 20, 1 << 20, 400, 1]))
            .with_max_decompressed_bytes(self.pick(23, [1 << 20, 200]))
    }

    fn bits(self, first: u32, choices: usize) -> usize {
        (self.0 >> first) as usize % choices
    }

    fn pick<T: Copy, const N: usize>(self, first: u32, choices: [T; N]) -> T {
        choices[self.bits(first, N)]
    }
}
