//! Why a batch could not be read or built.

use core::fmt;

use super::Compression;

/// Why a batch could not be read or built.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
// Word-sized tags overlay a record's fields in a `Result` without splitting them, which would cost
// a sixth of the time that reading takes.
#[repr(usize)]
pub enum BatchError {
    /// The peer's fault: the bytes are not a valid batch.
    #[non_exhaustive]
    Corrupt {
        /// The offset that the batch begins with on the wire.
        offset: i64,
        /// What is wrong.
        fault: Fault,
    },
    /// An incompatibility: this build lacks the codec. See [`Compression::feature`].
    CodecMissing(Compression),
    /// A limit: the batch decompresses to more than [`super::Decompressor::with_limit`] allows.
    #[non_exhaustive]
    TooLarge {
        /// The limit, in bytes.
        limit: usize,
    },
    /// A limit: the caller's buffer is too small.
    #[non_exhaustive]
    BufferTooSmall {
        /// The size needed: exact when building, and a lower bound for a codec.
        needed: usize,
        /// The size of the buffer.
        available: usize,
    },
    /// Misuse: the call takes only uncompressed batches.
    Compressed(Compression),
    /// Misuse: these are not the bytes that the cursor, batch or record came from.
    WrongBytes,
    /// A record's offset is not above the one before, or lies outside its batch. In building that
    /// is misuse, and in reading the peer's fault.
    OffsetOutOfOrder(i64),
    /// Misuse: a transaction marker must be the only record of its batch.
    MarkerNotAlone,
    /// Misuse: the call takes only magic 2, or the codec came after the older formats.
    LegacyFormat,
}

/// What is wrong with a corrupt batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[repr(usize)]
pub enum Fault {
    /// The declared length is too short for the batch's format.
    Length(i32),
    /// The format version is not 0, 1 or 2.
    Magic(i8),
    /// The attributes name a codec that the batch's format does not have.
    Codec(u8),
    /// The record count is negative.
    Count(i32),
    /// The CRC does not match.
    #[non_exhaustive]
    Checksum {
        /// What the batch says.
        stored: u32,
        /// What its bytes give.
        computed: u32,
    },
    /// A record is malformed, or fewer are present than the batch declares.
    #[non_exhaustive]
    Record {
        /// Where it starts in the batch or, if that is compressed, in the decompressed bytes.
        position: usize,
    },
    /// Bytes follow the last declared record.
    TrailingBytes,
    /// The compressed data is invalid, cut short or fails its own checksum.
    Stream(Compression),
    /// A compressed wrapper of magic 0 or 1 is empty, or holds a wrapper or another format.
    Wrapper,
}

impl Fault {
    pub(super) const fn at(self, offset: i64) -> BatchError {
        BatchError::Corrupt { offset, fault: self }
    }
}

impl fmt::Display for BatchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Corrupt { offset, fault } => {
                write!(f, "the record batch at offset {offset} is corrupt: {fault}")
            }
            Self::CodecMissing(compression) => write!(
                f,
                "{compression} is not compiled in: enable the `{}` feature of kafka-wire",
                compression.feature().unwrap_or_default()
            ),
            Self::TooLarge { limit } => write!(
                f,
                "the record batch decompresses to more than {limit} bytes: \
                 raise the decompressed size limit if that is expected"
            ),
            Self::BufferTooSmall { needed, available } => write!(
                f,
                "the record batch needs at least {needed} bytes, but the buffer has {available}"
            ),
            Self::Compressed(compression) => write!(
                f,
                "the record batch is compressed with {compression}: read it with a Decompressor"
            ),
            Self::WrongBytes => f.write_str("these are not the bytes that the records came from"),
            Self::OffsetOutOfOrder(offset) => write!(
                f,
                "offset {offset} must be above the previous record's, \
                 and within its batch, which spans at most 2^31"
            ),
            Self::MarkerNotAlone => {
                f.write_str("a transaction marker must be the only record of its batch")
            }
            Self::LegacyFormat => f.write_str("only batches of magic 2 can be written"),
        }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Length(length) => write!(f, "its length {length} is too short for a header"),
            Self::Magic(magic) => write!(f, "its magic {magic} is not 0, 1 or 2"),
            Self::Codec(id) => write!(f, "its format has no compression codec {id}"),
            Self::Count(count) => write!(f, "its record count is {count}"),
            Self::Checksum { stored, computed } => {
                write!(f, "its CRC is {stored:#010x}, but its bytes give {computed:#010x}")
            }
            Self::Record { position } => write!(f, "no valid record starts at byte {position}"),
            Self::TrailingBytes => f.write_str("bytes follow its last record"),
            Self::Stream(compression) => write!(f, "its {compression} data is invalid"),
            Self::Wrapper => f.write_str("it must wrap uncompressed messages of its own format"),
        }
    }
}

impl core::error::Error for BatchError {}
