//! The fixed part of a batch, in all three formats.

use super::{BatchError, Compression, Fault};

/// The offset and the length, which the length does not count.
pub(super) const PREFIX: usize = 12;
/// Where every format keeps its version.
pub(super) const MAGIC_AT: usize = 16;
/// Where the bytes that a magic 2 CRC covers begin.
pub(super) const ATTRIBUTES_AT: usize = 21;
/// The shortest length of any format: a magic 0 message with neither key nor value.
const MIN_LENGTH: i32 = 14;

pub(super) const CODEC: u16 = 0b111;
pub(super) const LOG_APPEND_TIME: u16 = 1 << 3;
pub(super) const TRANSACTIONAL: u16 = 1 << 4;
pub(super) const CONTROL: u16 = 1 << 5;
const DELETE_HORIZON: u16 = 1 << 6;

/// Who stamped a batch's records.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TimestampType {
    /// Nobody: magic 0 has no timestamps, and they read as -1.
    None,
    /// The producer.
    CreateTime,
    /// The broker, with one time for the whole batch.
    LogAppendTime,
}

/// What a batch says of itself. Reading it checks no CRC.
///
/// A message of magic 0 or 1 counts as a batch; the fields that it lacks read as -1 or `false`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BatchHeader {
    pub(super) base_offset: i64,
    pub(super) size: u32,
    pub(super) leader_epoch: i32,
    pub(super) magic: i8,
    pub(super) crc: u32,
    pub(super) attributes: u16,
    pub(super) last_offset_delta: i32,
    pub(super) base_timestamp: i64,
    pub(super) max_timestamp: i64,
    pub(super) producer_id: i64,
    pub(super) producer_epoch: i16,
    pub(super) base_sequence: i32,
    pub(super) count: u32,
}

impl BatchHeader {
    /// The size of a magic 2 header, which is the largest.
    pub const SIZE: usize = 61;

    pub(super) const EMPTY: Self = Self {
        base_offset: 0,
        size: Self::SIZE as u32,
        leader_epoch: -1,
        magic: 2,
        crc: 0,
        attributes: 0,
        last_offset_delta: 0,
        base_timestamp: -1,
        max_timestamp: -1,
        producer_id: -1,
        producer_epoch: -1,
        base_sequence: -1,
        count: 0,
    };

    /// Reads the header at the start of `bytes`, or `None` if they end within it.
    ///
    /// The rest of the batch need not be there, so one that fits no buffer can still be named
    /// and skipped.
    #[inline]
    pub fn parse(bytes: &[u8]) -> Result<Option<Self>, BatchError> {
        let Some((base_offset, length)) = prefix(bytes) else { return Ok(None) };
        let corrupt = |fault: Fault| Err(fault.at(base_offset));
        let magic = bytes.get(MAGIC_AT).map(|&magic| magic as i8);
        let (min_length, last_codec) = match magic {
            None | Some(0) => (MIN_LENGTH, Compression::Lz4),
            Some(1) => (MIN_LENGTH + 8, Compression::Lz4),
            Some(2) => ((Self::SIZE - PREFIX) as i32, Compression::Zstd),
            Some(magic) => return corrupt(Fault::Magic(magic)),
        };
        if length < min_length {
            return corrupt(Fault::Length(length));
        }
        let start = Self { base_offset, size: length as u32 + PREFIX as u32, ..Self::EMPTY };
        let header = if magic == Some(2) { start.current(bytes) } else { start.legacy(bytes) };
        let Some(header) = header else { return Ok(None) };
        if header.attributes & CODEC > last_codec as u16 {
            return corrupt(Fault::Codec((header.attributes & CODEC) as u8));
        }
        if (header.count as i32) < 0 {
            return corrupt(Fault::Count(header.count as i32));
        }
        Ok(Some(header))
    }

    /// Reads a magic 2 header that [`parse`](Self::parse) has accepted before.
    #[cfg(feature = "alloc")]
    #[inline(always)]
    pub(super) fn parse_again(bytes: &[u8]) -> Option<Self> {
        let (base_offset, length) = prefix(bytes)?;
        let size = (length as u32).wrapping_add(PREFIX as u32);
        Self { base_offset, size, ..Self::EMPTY }.current(bytes)
    }

    #[inline]
    fn current(self, bytes: &[u8]) -> Option<Self> {
        let bytes = bytes.get(..Self::SIZE)?;
        Some(Self {
            leader_epoch: i32::from_be_bytes(field(bytes, PREFIX)?),
            crc: u32::from_be_bytes(field(bytes, MAGIC_AT + 1)?),
            attributes: u16::from_be_bytes(field(bytes, ATTRIBUTES_AT)?),
            last_offset_delta: i32::from_be_bytes(field(bytes, 23)?),
            base_timestamp: i64::from_be_bytes(field(bytes, 27)?),
            max_timestamp: i64::from_be_bytes(field(bytes, 35)?),
            producer_id: i64::from_be_bytes(field(bytes, 43)?),
            producer_epoch: i16::from_be_bytes(field(bytes, 51)?),
            base_sequence: i32::from_be_bytes(field(bytes, 53)?),
            count: u32::from_be_bytes(field(bytes, 57)?),
            ..self
        })
    }

    fn legacy(self, bytes: &[u8]) -> Option<Self> {
        let [magic, attributes] = field(bytes, MAGIC_AT)?;
        let (known, timestamp) = match magic {
            0 => (CODEC, -1),
            _ => (CODEC | LOG_APPEND_TIME, i64::from_be_bytes(field(bytes, MAGIC_AT + 2)?)),
        };
        Some(Self {
            magic: magic as i8,
            crc: u32::from_be_bytes(field(bytes, PREFIX)?),
            attributes: u16::from(attributes) & known,
            base_timestamp: timestamp,
            max_timestamp: timestamp,
            count: 1,
            ..self
        })
    }

    /// Writes this magic 2 header before the records in `batch`, with their size and CRC.
    pub(super) fn seal(&mut self, batch: &mut [u8]) {
        self.size = batch.len() as u32;
        let mut at = 0;
        let mut put = |field: &[u8]| {
            batch[at..at + field.len()].copy_from_slice(field);
            at += field.len();
        };
        put(&self.base_offset.to_be_bytes());
        put(&(self.size - PREFIX as u32).to_be_bytes());
        put(&self.leader_epoch.to_be_bytes());
        put(&[2, 0, 0, 0, 0]);
        put(&self.attributes.to_be_bytes());
        put(&self.last_offset_delta.to_be_bytes());
        put(&self.base_timestamp.to_be_bytes());
        put(&self.max_timestamp.to_be_bytes());
        put(&self.producer_id.to_be_bytes());
        put(&self.producer_epoch.to_be_bytes());
        put(&self.base_sequence.to_be_bytes());
        put(&self.count.to_be_bytes());
        self.crc = super::checksum::crc32c(&batch[ATTRIBUTES_AT..]);
        batch[MAGIC_AT + 1..ATTRIBUTES_AT].copy_from_slice(&self.crc.to_be_bytes());
    }

    /// The first offset that the batch spans; compaction may have removed that record.
    ///
    /// A compressed wrapper of magic 0 or 1 declares only its last offset, and gives that.
    pub const fn base_offset(&self) -> i64 {
        self.base_offset
    }

    /// The last offset that the batch spans; compaction may have removed that record.
    pub const fn last_offset(&self) -> i64 {
        self.base_offset.saturating_add(self.last_offset_delta as i64)
    }

    /// The offset to fetch after this batch.
    pub const fn next_offset(&self) -> i64 {
        self.last_offset().saturating_add(1)
    }

    /// The size of the whole batch in bytes, this header included.
    pub const fn size(&self) -> usize {
        self.size as usize
    }

    /// The epoch of the leader that appended the batch, or -1.
    pub const fn leader_epoch(&self) -> i32 {
        self.leader_epoch
    }

    /// The format: 0, 1 or 2.
    pub const fn magic(&self) -> i8 {
        self.magic
    }

    /// How the records are compressed.
    pub const fn compression(&self) -> Compression {
        match self.attributes & CODEC {
            0 => Compression::None,
            1 => Compression::Gzip,
            2 => Compression::Snappy,
            3 => Compression::Lz4,
            _ => Compression::Zstd,
        }
    }

    /// Whether the records are compressed.
    pub const fn is_compressed(&self) -> bool {
        self.attributes & CODEC != 0
    }

    /// Who stamped the records.
    pub const fn timestamp_type(&self) -> TimestampType {
        match (self.magic, self.attributes & LOG_APPEND_TIME) {
            (0, _) => TimestampType::None,
            (_, 0) => TimestampType::CreateTime,
            _ => TimestampType::LogAppendTime,
        }
    }

    /// Whether the batch belongs to a transaction.
    pub const fn is_transactional(&self) -> bool {
        self.attributes & TRANSACTIONAL != 0
    }

    /// Whether this is a control batch: it takes up offsets, but is not for the application.
    pub const fn is_control(&self) -> bool {
        self.attributes & CONTROL != 0
    }

    /// When compaction may remove the batch's tombstones or marker, once it has decided (KIP-534).
    pub const fn delete_horizon(&self) -> Option<i64> {
        if self.attributes & DELETE_HORIZON != 0 { Some(self.base_timestamp) } else { None }
    }

    /// The latest timestamp in the batch, in milliseconds since the Unix epoch, or -1.
    pub const fn max_timestamp(&self) -> i64 {
        self.max_timestamp
    }

    /// The id of an idempotent or transactional producer, or -1.
    pub const fn producer_id(&self) -> i64 {
        self.producer_id
    }

    /// The epoch of that producer, or -1.
    pub const fn producer_epoch(&self) -> i16 {
        self.producer_epoch
    }

    /// That producer's sequence number for the base offset, or -1.
    pub const fn base_sequence(&self) -> i32 {
        self.base_sequence
    }

    /// How many records the batch declares. A compressed wrapper of magic 0 or 1 does not say.
    pub const fn record_count(&self) -> Option<u32> {
        if self.magic < 2 && self.is_compressed() { None } else { Some(self.count) }
    }
}

/// The offset and the length that every format starts with.
#[inline]
pub(super) fn prefix(bytes: &[u8]) -> Option<(i64, i32)> {
    Some((i64::from_be_bytes(field(bytes, 0)?), i32::from_be_bytes(field(bytes, 8)?)))
}

#[cfg_attr(not(any(debug_assertions, kafka_terse)), inline(always))]
pub(super) fn field<const N: usize>(bytes: &[u8], at: usize) -> Option<[u8; N]> {
    bytes.get(at..)?.first_chunk().copied()
}
