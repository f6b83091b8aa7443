//! What a consumer has only in a share group (KIP-932).
//!
//! There, many members read one partition, and the broker locks each record to one of them. It is the
//! same consumer, with the same records, batches and runner:
//!
//! ```no_run
//! # #[cfg(feature = "blocking")] {
//! use kafka_consumer::{Config, blocking::Consumer, member};
//!
//! let group = member::Config::new("billing").with_protocol(member::Protocol::Share);
//! let mut consumer = Consumer::new(&Config::new("localhost:9092").with_group(group))?;
//! consumer.subscribe(["orders"])?;
//! loop {
//!     let record = consumer.recv()?;
//!     if record.value().is_none() {
//!         record.reject()?;
//!     }
//! }
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

use core::fmt;

pub use kafka_offsets::share::{AckType, Cause, Outcome};

use crate::Isolation;

/// Where a share group starts in a partition that it has not read (`share.auto.offset.reset`).
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Start {
    /// At the start of the log.
    Earliest,
    /// At the end of the log. This is Kafka's default.
    Latest,
    /// At the first record of some age.
    ByDuration,
}

/// The settings that the broker keeps for a share group, in place of the consumer's own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub struct GroupSettings {
    /// `share.auto.offset.reset`.
    pub start: Start,
    /// `share.isolation.level`.
    pub isolation: Isolation,
    /// `share.renew.acknowledge.enable`.
    pub can_renew: bool,
    /// The group may skip records or show aborted ones, where the consumer's `auto.offset.reset` and
    /// `isolation.level` would not.
    pub is_laxer_than_configured: bool,
}

impl fmt::Display for GroupSettings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = match self.start {
            Start::Earliest => "earliest",
            Start::Latest => "latest, so a new group skips the records that are there already",
            Start::ByDuration => "by_duration, so a new group skips older records",
        };
        let isolation = match self.isolation {
            Isolation::ReadCommitted => "read_committed",
            Isolation::ReadUncommitted => "read_uncommitted, so it shows aborted records",
        };
        write!(
            f,
            "the share group has share.auto.offset.reset={start}; and share.isolation.level={isolation}"
        )?;
        if self.is_laxer_than_configured {
            f.write_str(
                "; change them with `Admin` or `kafka-configs --entity-type groups`, or agree to them \
                 with the consumer's auto.offset.reset and isolation.level",
            )?;
        }
        Ok(())
    }
}
