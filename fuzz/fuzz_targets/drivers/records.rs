//! The partitions and their records. All of a record follows from its partition and offset.

use std::fmt;
use std::time::Duration;

use kafka_consumer::tracker::Receipt;
use kafka_sim::Cluster;
use kafka_wire::records::{
    BatchBuilder, BatchHeader, Compression, Compressor, Header, Marker, NewRecord,
};

use crate::story::Choices;

pub const TOPICS: &[(&str, i32)] = &[("a", 2), ("b", 1)];
pub const FIRST_TIMESTAMP: i64 = 1_700_000_000_000;
/// A compressed batch whose records take more bytes than this is too large for some consumers.
pub const LARGE_BATCH: usize = 1000;

/// A partition, as a number that indexes tables.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Part(pub usize);

impl Part {
    pub const ALL: [Self; 3] = [Self(0), Self(1), Self(2)];

    pub fn of(topic: &str, index: i32) -> Self {
        let part = Self::ALL.into_iter().find(|it| (it.topic(), it.index()) == (topic, index));
        part.unwrap_or_else(|| panic!("there is no {topic}-{index}"))
    }

    pub fn topic(self) -> &'static str {
        TOPICS[self.0 / 2].0
    }

    pub fn index(self) -> i32 {
        self.0 as i32 % 2
    }
}

impl fmt::Debug for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.topic(), self.index())
    }
}

pub fn key(offset: i64) -> Option<&'static [u8]> {
    [Some(&b"x"[..]), Some(b"y"), Some(b"x"), None, Some(b"z")][offset as usize % 5]
}

pub fn value(part: Part, offset: i64) -> Option<Vec<u8>> {
    let length = 8 + offset as usize % 4 * 30;
    (offset % 11 != 10).then(|| vec![offset as u8 ^ (part.0 as u8) << 6; length])
}

pub fn header(offset: i64) -> Option<Header<'static>> {
    (offset % 3 == 0).then(|| Header::new("h", key(offset)))
}

/// What counts towards a batch's limit on bytes.
pub fn size(part: Part, offset: i64) -> usize {
    let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
    let header = header(offset).map_or(0, |it| it.key().len() + length(it.value()));
    length(key(offset)) + length(value(part, offset).as_deref()) + header
}

/// A record that was delivered.
#[derive(Debug, Clone, Copy)]
pub struct Seen {
    pub part: Part,
    pub offset: i64,
    pub receipt: Receipt,
}

/// Checks that a borrowed or an owned record is what was produced, and gives its [`Seen`].
macro_rules! seen {
    ($record:expr) => {{
        use $crate::records::{FIRST_TIMESTAMP, Part, Seen, header, key, value};
        let it = &$record;
        let (part, offset, receipt) =
            (Part::of(it.topic(), it.partition()), it.offset(), it.receipt());
        assert_eq!((it.key(), it.value()), (key(offset), value(part, offset).as_deref()), "{it:?}");
        assert!(it.headers().eq(header(offset)), "{it:?}");
        let stamp = (FIRST_TIMESTAMP + offset, kafka_wire::records::TimestampType::CreateTime);
        assert_eq!((it.timestamp(), it.timestamp_type()), stamp, "{it:?}");
        let next = it.next_position();
        assert_eq!((next.offset(), next.leader_epoch()), (offset + 1, it.leader_epoch()));
        assert_eq!((it.attempt(), it.generation()), (receipt.attempt(), receipt.generation()));
        Seen { part, offset, receipt }
    }};
}
pub(crate) use seen;

#[derive(Debug, Clone, Copy)]
pub struct NewBatch {
    pub part: Part,
    offsets: i64,
    compression: Compression,
    /// Every third record is missing.
    is_compacted: bool,
    transaction: Option<Marker>,
}

/// What an offset holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    /// No record, a marker, or a record that was aborted.
    Nothing,
    Record,
    RecordOfLargeBatch,
}

impl NewBatch {
    pub fn new(it: &mut Choices<'_>) -> Self {
        use Compression::*;
        Self {
            part: it.part(),
            offsets: it.pick(&[6, 1, 3, 12, 30]),
            compression: it.pick(&[None, None, None, Lz4, Snappy]),
            is_compacted: it.one_in(5),
            transaction: it.one_in(5).then(|| it.pick(&[Marker::Abort, Marker::Commit])),
        }
    }

    /// Gives what each new offset holds.
    pub fn append(self, cluster: &mut Cluster, now: Duration) -> Vec<Content> {
        let (topic, index) = (self.part.topic(), self.part.index());
        let start = cluster.log(topic, index).unwrap().end();
        let (mut plain, mut packed) = ([0; 8192], Vec::new());
        let mut builder = BatchBuilder::new(&mut plain).unwrap();
        if self.transaction.is_some() {
            builder = builder.with_producer(start, 0, 0).with_transactional(true);
        }
        let is_kept = |delta| !self.is_compacted || delta % 3 != 1;
        for delta in (0..self.offsets).filter(|&delta| is_kept(delta)) {
            let (offset, value) = (start + delta, value(self.part, start + delta));
            let record = NewRecord::new(FIRST_TIMESTAMP + offset).with_offset(delta);
            let record = record.with_key(key(offset)).with_value(value.as_deref());
            builder.push(record.with_headers(header(offset))).unwrap();
        }
        let batch = builder.with_last_offset_delta(self.offsets as i32 - 1).finish();
        let is_large = self.compression != Compression::None
            && batch.bytes().len() - BatchHeader::SIZE > LARGE_BATCH;
        let batch = Compressor::new(self.compression).compress(&batch, &mut packed).unwrap();
        cluster.append_batch(now, topic, index, batch.bytes()).unwrap();

        let mut contents = Vec::from_iter((0..self.offsets).map(|delta| match is_large {
            _ if !is_kept(delta) || self.transaction == Some(Marker::Abort) => Content::Nothing,
            true => Content::RecordOfLargeBatch,
            false => Content::Record,
        }));
        if let Some(marker) = self.transaction {
            let mut builder = BatchBuilder::new(&mut plain).unwrap().with_producer(start, 0, -1);
            builder.push_marker(0, marker, 0).unwrap();
            cluster.append_batch(now, topic, index, builder.finish().bytes()).unwrap();
            contents.push(Content::Nothing);
        }
        contents
    }
}
