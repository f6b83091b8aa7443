//! Offsets as `__consumer_offsets` holds them: which partition, the records, and how Kafka prints
//! them. None of this needs an allocator. With `alloc` and `wire`, `file` keeps such a log in a file.
//!
//! ```
//! use core::num::NonZeroU32;
//! use kafka_offsets::log::{Format, Offset, Record, partition_for};
//!
//! assert_eq!(partition_for("consumer", NonZeroU32::new(50).unwrap()), 22);
//!
//! let offset = Offset::new(332).with_leader_epoch(5).with_commit_time(1_537_347_025_096);
//! let record = Record::new("consumer", "test", 0, Some(offset));
//! assert_eq!(
//!     record.display(Format::Text).to_string(),
//!     "[consumer,test,0]::OffsetAndMetadata(offset=332, leaderEpoch=Optional[5], metadata=, \
//!      commitTimestamp=1537347025096, expireTimestamp=None)\n"
//! );
//! ```

#[cfg(all(feature = "alloc", feature = "wire"))]
pub mod file;
mod format;
pub(crate) mod record;

use core::num::NonZeroU32;

pub use format::Format;
pub use record::{Marker, Offset, Producer, Record};

/// The topic in which brokers keep offsets and groups.
pub const TOPIC: &str = "__consumer_offsets";

/// The partition of [`TOPIC`] that holds `group`, and whose leader coordinates it.
pub fn partition_for(group: &str, partitions: NonZeroU32) -> i32 {
    // Java's `String.hashCode`. Unlike the producer's partitioner, the coordinator takes a true
    // absolute value rather than masking the sign.
    let hash =
        group.encode_utf16().fold(0_i32, |h, unit| h.wrapping_mul(31).wrapping_add(unit.into()));
    (hash.checked_abs().unwrap_or(0).cast_unsigned() % partitions).cast_signed()
}
