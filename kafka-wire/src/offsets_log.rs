//! The records of `__consumer_offsets`: committed offsets, and classic, KIP-848 and share groups.
//!
//! A key opens with its record type and a value with its version. [`Record`] reads and writes those
//! prefixes and pairs each key with its kind of value. Control batches hold no such records.
//!
//! ```
//! use kafka_wire::offsets_log::Record;
//!
//! let key = b"\0\x01\0\x07billing\0\x06orders\0\0\0\x03";
//! let Some(Record::OffsetCommit(entry)) = Record::decode(key, None)? else { unreachable!() };
//! assert_eq!((entry.key().group(), entry.key().partition()), ("billing", 3));
//! assert!(entry.value().is_none(), "a tombstone");
//! # Ok::<(), kafka_wire::DecodeError>(())
//! ```

#[cfg(feature = "alloc")]
use alloc::vec::Vec;

use crate::messages::coordinator::*;
use crate::{DecodeError, DecodeErrorKind, EncodeError, EncodeErrorKind, Message};

/// Keys have a type in place of a version.
const KEY_VERSION: i16 = 0;
const PREFIX: usize = size_of::<i16>();

/// A key, and its value unless the record is a tombstone.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry<K, V> {
    key: K,
    value: Option<(i16, V)>,
}

impl<K: Copy, V: Copy> Entry<K, V> {
    /// A value, to be written in `version`.
    pub const fn new(key: K, version: i16, value: V) -> Self {
        Self { key, value: Some((version, value)) }
    }

    /// The record that deletes `key`.
    pub const fn tombstone(key: K) -> Self {
        Self { key, value: None }
    }

    /// The key.
    pub const fn key(&self) -> K {
        self.key
    }

    /// The value, or `None` for a tombstone.
    pub fn value(&self) -> Option<V> {
        self.value.map(|(_, value)| value)
    }

    /// The version of the value, or `None` for a tombstone.
    pub fn version(&self) -> Option<i16> {
        self.value.map(|(version, _)| version)
    }
}

impl<'a, K: Message<'a>, V: Message<'a>> Entry<K, V> {
    /// Like the broker, this ignores bytes after the key or the value.
    fn decode(key: &'a [u8], value: Option<&'a [u8]>) -> Result<Self, DecodeError> {
        let value = value.map(|bytes| {
            let (version, body) = split_prefix(bytes, V::NAME)?;
            Ok((version, V::decode_prefix(body, version)?.0))
        });
        Ok(Self { key: K::decode_prefix(key, KEY_VERSION)?.0, value: value.transpose()? })
    }

    fn encode_value(&self, buffer: &mut [u8]) -> Result<Option<usize>, EncodeError> {
        self.value.as_ref().map(|(v, value)| encode_prefixed(*v, value, *v, buffer)).transpose()
    }
}

macro_rules! records {
    ($($(#[$doc:meta])* $variant:ident($key:ident, $value:ident),)*) => {
        /// One record. Type 15 (the partitions that a share group has state for) and those from 17
        /// up (streams groups) are not among them.
        #[derive(Clone, Copy, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Record<'a> {
            $($(#[$doc])* $variant(Entry<$key<'a>, $value<'a>>),)*
        }

        impl<'a> Record<'a> {
            /// Reads a record. One of an unknown type gives `None` and is to be skipped, as
            /// brokers do. A known type with an unknown value version is an error, since skipping
            /// it would lose state.
            pub fn decode(
                key: &'a [u8],
                value: Option<&'a [u8]>,
            ) -> Result<Option<Self>, DecodeError> {
                let (record_type, key) = split_prefix(key, "CoordinatorRecordKey")?;
                Ok(Some(match record_type {
                    $($key::RECORD_TYPE => Self::$variant(Entry::decode(key, value)?),)*
                    _ => return Ok(None),
                }))
            }

            /// The number that opens the key.
            pub const fn record_type(&self) -> i16 {
                match self {
                    $(Self::$variant(_) => $key::RECORD_TYPE,)*
                }
            }

            /// Writes the key at the start of `buffer` and returns its size.
            pub fn encode_key(&self, buffer: &mut [u8]) -> Result<usize, EncodeError> {
                match self {
                    $(Self::$variant(entry) => {
                        encode_prefixed($key::RECORD_TYPE, &entry.key, KEY_VERSION, buffer)
                    })*
                }
            }

            /// Writes the value at the start of `buffer` and returns its size, or `None` for a
            /// tombstone.
            pub fn encode_value(&self, buffer: &mut [u8]) -> Result<Option<usize>, EncodeError> {
                match self {
                    $(Self::$variant(entry) => entry.encode_value(buffer),)*
                }
            }
        }
    };
}

records! {
    /// Type 0: a committed offset, as the oldest brokers keyed it.
    LegacyOffsetCommit(LegacyOffsetCommitKey, OffsetCommitValue),
    /// Type 1: a committed offset.
    OffsetCommit(OffsetCommitKey, OffsetCommitValue),
    /// Type 2: a whole classic group.
    GroupMetadata(GroupMetadataKey, GroupMetadataValue),
    /// Type 3: the epoch of a KIP-848 group.
    ConsumerGroupMetadata(ConsumerGroupMetadataKey, ConsumerGroupMetadataValue),
    /// Type 4: its subscribed topics. From Kafka 4.1, type 3 has a hash of them instead.
    ConsumerGroupPartitionMetadata(ConsumerGroupPartitionMetadataKey, ConsumerGroupPartitionMetadataValue),
    /// Type 5: one member and its subscription.
    ConsumerGroupMemberMetadata(ConsumerGroupMemberMetadataKey, ConsumerGroupMemberMetadataValue),
    /// Type 6: the epoch of the target assignment.
    ConsumerGroupTargetAssignmentMetadata(ConsumerGroupTargetAssignmentMetadataKey, ConsumerGroupTargetAssignmentMetadataValue),
    /// Type 7: one member's part of the target assignment.
    ConsumerGroupTargetAssignmentMember(ConsumerGroupTargetAssignmentMemberKey, ConsumerGroupTargetAssignmentMemberValue),
    /// Type 8: what one member holds now.
    ConsumerGroupCurrentMemberAssignment(ConsumerGroupCurrentMemberAssignmentKey, ConsumerGroupCurrentMemberAssignmentValue),
    /// Type 10: one member of a share group and its subscription.
    ShareGroupMemberMetadata(ShareGroupMemberMetadataKey, ShareGroupMemberMetadataValue),
    /// Type 11: the epoch of a share group.
    ShareGroupMetadata(ShareGroupMetadataKey, ShareGroupMetadataValue),
    /// Type 12: the epoch of its target assignment.
    ShareGroupTargetAssignmentMetadata(ShareGroupTargetAssignmentMetadataKey, ShareGroupTargetAssignmentMetadataValue),
    /// Type 13: one member's part of that assignment.
    ShareGroupTargetAssignmentMember(ShareGroupTargetAssignmentMemberKey, ShareGroupTargetAssignmentMemberValue),
    /// Type 14: what one member of a share group was last told.
    ShareGroupCurrentMemberAssignment(ShareGroupCurrentMemberAssignmentKey, ShareGroupCurrentMemberAssignmentValue),
    /// Type 16: the topics that a regular expression matched.
    ConsumerGroupRegularExpression(ConsumerGroupRegularExpressionKey, ConsumerGroupRegularExpressionValue),
}

#[cfg(feature = "alloc")]
impl Record<'_> {
    /// Appends the key to `buffer`. An error leaves `buffer` as it was.
    pub fn encode_key_to_vec(&self, buffer: &mut Vec<u8>) -> Result<(), EncodeError> {
        crate::codec::envelope::append(buffer, |room| self.encode_key(room)).map(drop)
    }

    /// Appends the value to `buffer`, and returns whether there is one: a tombstone has none. An
    /// error leaves `buffer` as it was.
    pub fn encode_value_to_vec(&self, buffer: &mut Vec<u8>) -> Result<bool, EncodeError> {
        let encode = |room: &mut [u8]| Ok(self.encode_value(room)?.unwrap_or(0));
        Ok(crate::codec::envelope::append(buffer, encode)? > 0)
    }
}

fn split_prefix<'a>(bytes: &'a [u8], name: &'static str) -> Result<(i16, &'a [u8]), DecodeError> {
    let (prefix, rest) =
        bytes.split_first_chunk().ok_or(DecodeError::new(DecodeErrorKind::Truncated, name, 0))?;
    Ok((i16::from_be_bytes(*prefix), rest))
}

fn encode_prefixed<'a, M: Message<'a>>(
    prefix: i16,
    message: &M,
    version: i16,
    buffer: &mut [u8],
) -> Result<usize, EncodeError> {
    let size = match buffer.split_first_chunk_mut() {
        Some((head, body)) => {
            *head = prefix.to_be_bytes();
            match message.encode(version, body) {
                Ok(size) => return Ok(PREFIX + size),
                Err(error) => error.needed().ok_or(error)?,
            }
        }
        None => message.encoded_len(version)?,
    };
    Err(EncodeError::new(EncodeErrorKind::BufferTooSmall, M::NAME, version, None, PREFIX + size))
}
