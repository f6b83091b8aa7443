//! Record batches: what the `records` field of a Fetch response or a Produce request holds.
//!
//! [`Batches`] walks the headers of a partition's bytes. A [`Decompressor`] checks one batch and
//! yields its [`Record`]s, whatever its format (magic 0, 1 or 2) and [`Compression`].
//! [`BatchBuilder`] writes a magic 2 batch, and a [`Compressor`] compresses it. [`MessageSetBuilder`]
//! writes the older format of Kafka 0.10.
//!
//! ```
//! use kafka_wire::records::{BatchBuilder, Batches, Decompressor, NewRecord};
//!
//! let mut buffer = [0; 256];
//! let mut builder = BatchBuilder::new(&mut buffer)?.with_base_offset(40);
//! builder.push(NewRecord::new(1_700_000_000_000).with_value(Some(b"hello")))?;
//! let fetched = builder.finish().bytes();
//!
//! let (mut decompressor, mut scratch) = (Decompressor::new(), [0; 1024]);
//! let mut position = 40;
//! for batch in Batches::new(fetched) {
//!     let batch = batch?;
//!     if !batch.header().is_control() {
//!         for record in decompressor.records(&batch, &mut scratch)? {
//!             let record = record?;
//!             // Batches arrive whole, so the first may start before the offset asked for.
//!             if record.offset() >= position {
//!                 assert_eq!(record.value(), Some(&b"hello"[..]));
//!             }
//!         }
//!     }
//!     // Not the last record's offset plus one: compaction may have removed the batch's end.
//!     position = batch.header().next_offset();
//! }
//! assert_eq!(position, 41);
//! # Ok::<(), kafka_wire::records::BatchError>(())
//! ```
//!
//! A reader that keeps no reference between calls stores a [`Cursor`] in place of the iterator.
//! For `read_committed`, skip the batches that [`is_aborted`] names.

mod aborted;
mod batch;
mod buffer;
mod builder;
mod checksum;
mod compression;
mod cursor;
mod error;
mod fetch_prefix;
mod header;
#[cfg(feature = "alloc")]
mod joined;
mod legacy;
mod message_set;
mod new_record;
mod open_batch;
#[cfg(feature = "bytes")]
mod owned;
mod record;
mod span;
mod varint;
mod wrapper;

#[cfg(feature = "alloc")]
pub use aborted::AbortedIndex;
pub use aborted::{Marker, is_aborted};
pub use batch::{Batch, Batches, CutOff};
pub use buffer::Buffer;
pub use builder::BatchBuilder;
pub use compression::{Compression, Compressor, Decompressor};
pub use cursor::{Cursor, Records};
pub use error::{BatchError, Fault};
pub use fetch_prefix::{FirstBatch, first_batch_in_fetch_prefix};
pub use header::{BatchHeader, TimestampType};
pub use message_set::{MessageSet, MessageSetBuilder};
pub use new_record::NewRecord;
pub use open_batch::OpenBatch;
#[cfg(feature = "bytes")]
pub use owned::{OwnedRecord, OwnedRecords};
pub use record::{Header, Headers, Record};
pub use span::RecordSpan;
