//! Which feature of `kafka-wire` builds which API.

use anyhow::{Result, bail};

/// The feature for an API key, or `None` if the API is always built.
///
/// An API may move out of its feature in a later release, but never into one.
pub fn feature(key: i16) -> Result<Option<&'static str>> {
    Ok(Some(match key {
        // What consumers and their coordinator speak, Produce, CreateTopics and SASL.
        0..=3 | 8..=19 | 23 | 36 | 42 | 47 | 68 | 69 => return Ok(None),
        22 | 24..=28 => "transactions",
        32 => "configs",
        20 | 21 | 29..=31 | 33..=35 | 37..=41 | 43..=46 | 48..=51 | 55 | 57 | 60 | 61 => "admin",
        64..=66 | 71 | 72 | 74 | 75 | 80 | 81 | 94 => "admin",
        76..=79 | 90..=92 => "share",
        88 | 89 | 93 => "streams",
        4..=7 | 52..=54 | 56 | 58 | 59 | 62 | 63 | 67 | 70 | 73 | 82..=87 => "broker",
        _ => bail!("API key {key} is new: give it a feature in xtask/src/codegen/family.rs"),
    }))
}
