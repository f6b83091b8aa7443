//! Naming the batch that made a Fetch response too large to receive.

use super::BatchHeader;
use crate::Message;
use crate::codec::layout::Layout;
use crate::codec::read::{self, Parsed};
use crate::codec::tags::UnknownTags;
use crate::messages::FetchResponse;

/// The first batch of a Fetch response, and its partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FirstBatch<'a> {
    topic: &'a str,
    topic_id: [u8; 16],
    partition: i32,
    header: BatchHeader,
}

impl<'a> FirstBatch<'a> {
    /// The topic's name. It is empty from version 13 on.
    pub const fn topic(&self) -> &'a str {
        self.topic
    }

    /// The topic's id. It is zero before version 13.
    pub const fn topic_id(&self) -> [u8; 16] {
        self.topic_id
    }

    /// The partition's index.
    pub const fn partition(&self) -> i32 {
        self.partition
    }

    /// The batch's header, with its offsets and its size.
    pub const fn header(&self) -> BatchHeader {
        self.header
    }
}

/// Finds the first batch in the beginning of a Fetch response's body.
///
/// Kafka sends that batch whole, whatever size was asked for, so a host with a fixed buffer may
/// be able to keep only a prefix, which cannot be decoded. The result is `None` if no partition
/// has records, or the prefix is malformed or ends before the batch's header does.
pub fn first_batch_in_fetch_prefix(body_prefix: &[u8], version: i16) -> Option<FirstBatch<'_>> {
    if !FetchResponse::VERSIONS.contains(version) {
        return None;
    }
    let layout = Layout::new(version, FetchResponse::is_flexible(version));
    let mut reader = Reader { rest: body_prefix, layout };
    // The throttle time; the error code and the session id.
    reader.skip(&[(1, 4), (7, 6)])?;
    for _ in 0..reader.length()? {
        let (topic, topic_id) = reader.topic()?;
        for _ in 0..reader.length()? {
            let (partition, size) = reader.partition_up_to_records()?;
            if size > 0 {
                let header =
                    BatchHeader::parse(reader.rest.get(..size).unwrap_or(reader.rest)).ok()??;
                return Some(FirstBatch { topic, topic_id, partition, header });
            }
            reader.tags()?;
        }
        reader.tags()?;
    }
    None
}

struct Reader<'a> {
    rest: &'a [u8],
    layout: Layout,
}

impl<'a> Reader<'a> {
    fn topic(&mut self) -> Option<(&'a str, [u8; 16])> {
        let size = match self.layout.version {
            13.. => return Some(("", self.read(read::array)?)),
            _ if self.layout.flexible => self.length()?,
            _ => self.read(read::i16)?.try_into().ok()?,
        };
        Some((str::from_utf8(self.rest.split_off(..size)?).ok()?, [0; 16]))
    }

    /// The partition's index, and the size of its records.
    fn partition_up_to_records(&mut self) -> Option<(i32, usize)> {
        let partition = self.read(read::i32)?;
        // The error code and the high watermark; the last stable offset; the log start offset.
        self.skip(&[(0, 10), (4, 8), (5, 8)])?;
        let aborted_transactions = if self.layout.version >= 4 { self.length()? } else { 0 };
        for _ in 0..aborted_transactions {
            self.skip(&[(4, 16)])?;
            self.tags()?;
        }
        // The preferred read replica.
        self.skip(&[(11, 4)])?;
        Some((partition, self.length()?))
    }

    /// The length of a list or of bytes; 0 for null.
    fn length(&mut self) -> Option<usize> {
        match self.layout.flexible {
            true => Some(self.read(read::uvarint)?.saturating_sub(1) as usize),
            false => Some(self.read(read::i32)?.max(0) as usize),
        }
    }

    /// Passes over fields, each given as its first version and its size.
    fn skip(&mut self, fields: &[(i16, usize)]) -> Option<()> {
        let present = fields.iter().filter(|(since, _)| self.layout.version >= *since);
        self.rest.split_off(..present.map(|(_, size)| size).sum()).map(drop)
    }

    fn tags(&mut self) -> Option<()> {
        let layout = self.layout;
        self.read(|input| UnknownTags::read(input, layout)).map(drop)
    }

    fn read<T>(&mut self, parser: impl FnOnce(&'a [u8]) -> Parsed<'a, T>) -> Option<T> {
        let (rest, value) = parser(self.rest).ok()?;
        self.rest = rest;
        Some(value)
    }
}
