//! The table of cases.

mod messages;
mod records;

use anyhow::Result;

use crate::contender::Contender;

pub struct Case {
    pub name: &'static str,
    pub unit: Unit,
    /// What the best peer's cost over ours should at least be.
    pub target: Option<f64>,
    /// Whether the run fails if ours allocates once it is warm.
    pub allocation_free: bool,
    /// Prepares the input, and everyone who works on it.
    pub contenders: fn() -> Result<Vec<Contender>>,
}

pub struct Unit {
    pub name: &'static str,
    /// How many of a sample's nanoseconds or bytes make one.
    pub scale: f64,
}

const NANOS: Unit = Unit { name: "ns", scale: 1.0 };
const MICROS: Unit = Unit { name: "us", scale: 1e3 };

#[rustfmt::skip]
pub const CASES: &[Case] = &[
    // Record batches
    Case { name: "decode_100b", unit: MICROS, target: Some(2.5), allocation_free: true, contenders: || records::decode(100) },
    Case { name: "decode_1k", unit: MICROS, target: Some(1.4), allocation_free: true, contenders: || records::decode(1024) },
    Case { name: "encode_100b", unit: MICROS, target: Some(1.4), allocation_free: true, contenders: || records::encode(100) },
    Case { name: "encode_1k", unit: MICROS, target: Some(1.2), allocation_free: true, contenders: || records::encode(1024) },
    Case { name: "decode_gzip", unit: MICROS, target: None, allocation_free: true, contenders: || records::decompress("gzip") },
    Case { name: "decode_snappy", unit: MICROS, target: None, allocation_free: true, contenders: || records::decompress("snappy") },
    Case { name: "decode_lz4", unit: MICROS, target: None, allocation_free: true, contenders: || records::decompress("lz4") },
    Case { name: "decode_zstd", unit: MICROS, target: None, allocation_free: true, contenders: || records::decompress("zstd") },

    // Messages
    Case { name: "metadata_decode", unit: MICROS, target: Some(4.0), allocation_free: true, contenders: messages::metadata_decode },
    Case { name: "offset_commit_encode", unit: NANOS, target: Some(1.3), allocation_free: true, contenders: messages::offset_commit_encode },
    Case { name: "heartbeat_codec", unit: NANOS, target: Some(2.0), allocation_free: true, contenders: messages::heartbeat_codec },

    // Assignors
];
