//! The table of cases.

mod assignors;
mod back_pressure;
mod consume;
mod coordinator;
mod copy;
mod growth;
mod live;
mod messages;
mod produce;
mod records;
mod runner;
mod share;

use anyhow::Result;

use self::Method::{Own, Race};
use self::consume::{Measure, Shape};
use self::copy::Protocol;
use self::runner::Driver;
use crate::contender::Contender;
use crate::race::Figure;

pub struct Case {
    pub name: &'static str,
    pub unit: Unit,
    /// What the best peer's cost over ours should at least be; or for growth, what ours over a
    /// tenth should at most be.
    pub target: Option<f64>,
    /// Whether the run fails if ours allocates once it is warm.
    pub allocation_free: bool,
    pub method: Method,
}

pub enum Method {
    /// Prepares the input, and everyone who works on it.
    Race(fn() -> Result<Vec<Contender>>),
    /// Takes its own turns and measurements.
    Own(fn() -> Result<Vec<Figure>>),
}

pub struct Unit {
    pub name: &'static str,
    /// How many of a sample's nanoseconds or bytes make one.
    pub scale: f64,
}

const NANOS: Unit = Unit { name: "ns", scale: 1.0 };
const MICROS: Unit = Unit { name: "us", scale: 1e3 };
const MILLIS: Unit = Unit { name: "ms", scale: 1e6 };
const MIB: Unit = Unit { name: "MiB", scale: 1_048_576.0 };

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    // Record batches
    Case { name: "decode_100b", unit: MICROS, target: Some(2.5), allocation_free: true, method: Race(|| records::decode(100)) },
    Case { name: "decode_1k", unit: MICROS, target: Some(1.4), allocation_free: true, method: Race(|| records::decode(1024)) },
    Case { name: "encode_100b", unit: MICROS, target: Some(1.4), allocation_free: true, method: Race(|| records::encode(100)) },
    Case { name: "encode_1k", unit: MICROS, target: Some(1.2), allocation_free: true, method: Race(|| records::encode(1024)) },
    Case { name: "decode_gzip", unit: MICROS, target: None, allocation_free: true, method: Race(|| records::decompress("gzip")) },
    Case { name: "decode_snappy", unit: MICROS, target: None, allocation_free: true, method: Race(|| records::decompress("snappy")) },
    Case { name: "decode_lz4", unit: MICROS, target: None, allocation_free: true, method: Race(|| records::decompress("lz4")) },
    Case { name: "decode_zstd", unit: MICROS, target: Some(1.0), allocation_free: true, method: Race(|| records::decompress("zstd")) },

    // Messages
    Case { name: "metadata_decode", unit: MICROS, target: Some(4.0), allocation_free: true, method: Race(messages::metadata_decode) },
    Case { name: "offset_commit_encode", unit: NANOS, target: Some(1.3), allocation_free: true, method: Race(messages::offset_commit_encode) },
    Case { name: "heartbeat_codec", unit: NANOS, target: Some(2.0), allocation_free: true, method: Race(messages::heartbeat_codec) },

    // A member of a group on real Kafka, for each record
    Case { name: "consume_cpu_100b", unit: NANOS, target: Some(4.0), allocation_free: false, method: Own(|| consume::figures(Shape::Small, Measure::Cpu)) },
    Case { name: "consume_cpu_1k", unit: NANOS, target: Some(1.7), allocation_free: false, method: Own(|| consume::figures(Shape::Large, Measure::Cpu)) },
    Case { name: "consume_cpu_lz4", unit: NANOS, target: Some(2.5), allocation_free: false, method: Own(|| consume::figures(Shape::Lz4, Measure::Cpu)) },
    Case { name: "consume_cpu_zstd", unit: NANOS, target: Some(1.3), allocation_free: false, method: Own(|| consume::figures(Shape::Zstd, Measure::Cpu)) },
    Case { name: "consume_cpu_tls", unit: NANOS, target: Some(2.5), allocation_free: false, method: Own(|| consume::figures(Shape::Tls, Measure::Cpu)) },
    Case { name: "consume_cpu_single", unit: NANOS, target: Some(3.0), allocation_free: false, method: Own(|| consume::figures(Shape::Single, Measure::Cpu)) },
    Case { name: "consume_owned", unit: NANOS, target: Some(2.0), allocation_free: false, method: Own(|| consume::service("owned")) },
    Case { name: "consume_stream", unit: NANOS, target: Some(2.0), allocation_free: false, method: Own(|| consume::service("stream")) },
    Case { name: "consume_workers", unit: NANOS, target: Some(1.5), allocation_free: false, method: Own(|| consume::service("workers")) },
    Case { name: "consume_batches", unit: NANOS, target: Some(3.0), allocation_free: false, method: Own(|| consume::service("batches")) },
    Case { name: "consume_smol", unit: NANOS, target: Some(2.0), allocation_free: false, method: Own(|| consume::service("smol")) },
    Case { name: "consume_time_100b", unit: NANOS, target: Some(2.5), allocation_free: false, method: Own(|| consume::figures(Shape::Small, Measure::Time)) },
    Case { name: "consume_memory", unit: MIB, target: Some(2.0), allocation_free: false, method: Own(|| consume::figures(Shape::Small, Measure::Memory)) },

    // The same, as the records are written
    Case { name: "consume_cpu_wide", unit: NANOS, target: Some(2.0), allocation_free: false, method: Own(live::wide) },
    Case { name: "consume_latency", unit: MICROS, target: Some(1.0), allocation_free: false, method: Own(live::latency) },
    Case { name: "consume_idle", unit: MILLIS, target: Some(2.0), allocation_free: false, method: Own(live::idle) },
    Case { name: "rebalance_pause", unit: MILLIS, target: Some(1.0), allocation_free: false, method: Own(live::rebalance::pause) },

    // A member of a share group on real Kafka, for each record
    Case { name: "share_cpu_100b", unit: NANOS, target: Some(2.0), allocation_free: false, method: Own(share::cpu) },

    // A producer on real Kafka, for each record
    Case { name: "produce_cpu_100b", unit: NANOS, target: Some(3.0), allocation_free: false, method: Own(|| produce::figures("blocking", Shape::Small, produce::Measure::Cpu)) },
    Case { name: "produce_cpu_tokio", unit: NANOS, target: Some(3.0), allocation_free: false, method: Own(|| produce::figures("tokio", Shape::Small, produce::Measure::Cpu)) },
    Case { name: "produce_cpu_1k", unit: NANOS, target: Some(1.5), allocation_free: false, method: Own(|| produce::figures("blocking", Shape::Large, produce::Measure::Cpu)) },
    Case { name: "produce_cpu_lz4", unit: NANOS, target: Some(1.5), allocation_free: false, method: Own(|| produce::figures("blocking", Shape::Lz4, produce::Measure::Cpu)) },
    Case { name: "produce_memory", unit: MIB, target: Some(2.0), allocation_free: false, method: Own(|| produce::figures("blocking", Shape::Small, produce::Measure::Memory)) },
    Case { name: "produce_latency", unit: MICROS, target: Some(1.0), allocation_free: false, method: Own(|| produce::figures("blocking", Shape::Small, produce::Measure::Latency)) },

    // Copying exactly once on real Kafka, for each record and for each small transaction
    Case { name: "copy_cpu_100b", unit: NANOS, target: Some(2.0), allocation_free: false, method: Own(|| copy::cpu("blocking")) },
    Case { name: "copy_cpu_tokio", unit: NANOS, target: Some(2.0), allocation_free: false, method: Own(|| copy::cpu("tokio")) },
    Case { name: "transaction_cpu_1", unit: MICROS, target: None, allocation_free: false, method: Own(copy::transaction_cpu) },
    Case { name: "transaction_time_1", unit: MICROS, target: None, allocation_free: false, method: Own(|| copy::transaction_time(Protocol::New, 1)) },
    Case { name: "transaction_time_10", unit: MICROS, target: None, allocation_free: false, method: Own(|| copy::transaction_time(Protocol::New, 10)) },
    Case { name: "transaction_time_1_old", unit: MICROS, target: None, allocation_free: false, method: Own(|| copy::transaction_time(Protocol::Old, 1)) },
    Case { name: "transaction_time_10_old", unit: MICROS, target: None, allocation_free: false, method: Own(|| copy::transaction_time(Protocol::Old, 10)) },

    // Back-pressure
    Case { name: "behind_partitions", unit: MILLIS, target: Some(1.5), allocation_free: false, method: Race(back_pressure::partitions) },
    Case { name: "behind_large_records", unit: MIB, target: None, allocation_free: false, method: Own(back_pressure::large_records) },

    // The runner on the embedded broker, for each record
    Case { name: "runner_scaling", unit: MICROS, target: Some(50.0), allocation_free: false, method: Own(|| runner::scaling(Driver::Blocking)) },
    Case { name: "runner_scaling_tokio", unit: MICROS, target: Some(50.0), allocation_free: false, method: Own(|| runner::scaling(Driver::Tokio)) },
    Case { name: "runner_overhead", unit: NANOS, target: None, allocation_free: false, method: Own(|| runner::overhead(Driver::Blocking)) },
    Case { name: "runner_overhead_tokio", unit: NANOS, target: None, allocation_free: false, method: Own(|| runner::overhead(Driver::Tokio)) },

    // Assignors
    Case { name: "assign_sticky", unit: MILLIS, target: Some(15.0), allocation_free: false, method: Race(assignors::sticky) },
    Case { name: "assign_sticky_mixed", unit: MILLIS, target: Some(3.0), allocation_free: false, method: Race(assignors::sticky_mixed) },
    Case { name: "assign_range", unit: MILLIS, target: Some(10.0), allocation_free: false, method: Race(assignors::range) },
    Case { name: "assign_uniform", unit: MILLIS, target: Some(2.0), allocation_free: false, method: Race(assignors::uniform) },

    // The coordinator
    Case { name: "coordinator_heartbeat", unit: MICROS, target: Some(2.0), allocation_free: false, method: Own(|| coordinator::figures(false)) },
    Case { name: "coordinator_commit", unit: MICROS, target: Some(3.0), allocation_free: false, method: Own(|| coordinator::figures(true)) },

    // Growth
    Case { name: "growth_members_time", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::time(growth::members)) },
    Case { name: "growth_members_memory", unit: MIB, target: Some(13.0), allocation_free: false, method: Own(|| growth::memory(growth::members)) },
    Case { name: "growth_members_beat", unit: NANOS, target: Some(1.5), allocation_free: false, method: Race(|| growth::step(growth::members)) },
    Case { name: "growth_subscriptions_time", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::time(growth::subscriptions)) },
    Case { name: "growth_groups_time", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::time(growth::groups)) },
    Case { name: "growth_groups_memory", unit: MIB, target: Some(13.0), allocation_free: false, method: Own(|| growth::memory(growth::groups)) },
    Case { name: "growth_groups_beat", unit: NANOS, target: Some(1.5), allocation_free: false, method: Race(|| growth::step(growth::groups)) },
    Case { name: "growth_partitions_time", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::time(growth::partitions)) },
    Case { name: "growth_partitions_memory", unit: MIB, target: Some(13.0), allocation_free: false, method: Own(|| growth::memory(growth::partitions)) },
    Case { name: "growth_partitions_poll", unit: NANOS, target: Some(1.5), allocation_free: false, method: Race(|| growth::step(growth::partitions)) },
    Case { name: "growth_topics_time", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::time(growth::topics)) },
    Case { name: "growth_topics_pause", unit: MICROS, target: Some(13.0), allocation_free: false, method: Race(|| growth::step(growth::pauses)) },
    Case { name: "growth_topics_join", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::step(growth::second_member)) },
    Case { name: "growth_named_topics_time", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::time(growth::named_topics)) },
    Case { name: "growth_leader_topics_time", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::time(growth::leader_topics)) },
    Case { name: "growth_opaque_members_time", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::time(growth::opaque_members)) },
    Case { name: "growth_producer_time", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::time(growth::producer)) },
    Case { name: "growth_producer_memory", unit: MIB, target: Some(13.0), allocation_free: false, method: Own(|| growth::memory(growth::producer)) },
    Case { name: "growth_producer_send", unit: NANOS, target: Some(1.5), allocation_free: false, method: Race(|| growth::step(growth::producer_sends)) },
    Case { name: "growth_acks_time", unit: MILLIS, target: Some(13.0), allocation_free: false, method: Race(|| growth::time(growth::acks)) },
    Case { name: "growth_acks_memory", unit: MIB, target: Some(13.0), allocation_free: false, method: Own(|| growth::memory(growth::acks)) },
    Case { name: "growth_acks_ack", unit: NANOS, target: Some(1.5), allocation_free: false, method: Race(|| growth::step(growth::acks)) },
];
