//! What an offset record holds, whichever layout it was written in. These are plain values.

/// What Kafka writes where a topic id is not known.
pub(crate) const NO_TOPIC_ID: [u8; 16] = [0; 16];

/// A committed offset with all that is stored beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[must_use]
pub struct Offset<'a> {
    offset: i64,
    leader_epoch: i32,
    metadata: &'a str,
    commit_time: i64,
    expire_time: i64,
    topic_id: [u8; 16],
}

impl<'a> Offset<'a> {
    /// `offset` is that of the next record to read.
    pub const fn new(offset: i64) -> Self {
        Self {
            offset,
            leader_epoch: -1,
            metadata: "",
            commit_time: -1,
            expire_time: -1,
            topic_id: NO_TOPIC_ID,
        }
    }

    /// Sets [`leader_epoch`](Self::leader_epoch).
    pub const fn with_leader_epoch(self, leader_epoch: i32) -> Self {
        Self { leader_epoch, ..self }
    }

    /// Sets [`metadata`](Self::metadata).
    pub const fn with_metadata<'b>(self, metadata: &'b str) -> Offset<'b> {
        let Self { offset, leader_epoch, metadata: _, commit_time, expire_time, topic_id } = self;
        Offset { offset, leader_epoch, metadata, commit_time, expire_time, topic_id }
    }

    /// Sets [`commit_time`](Self::commit_time).
    pub const fn with_commit_time(self, commit_time: i64) -> Self {
        Self { commit_time, ..self }
    }

    /// Sets [`expire_time`](Self::expire_time).
    pub const fn with_expire_time(self, expire_time: i64) -> Self {
        Self { expire_time, ..self }
    }

    /// Sets [`topic_id`](Self::topic_id).
    pub const fn with_topic_id(self, topic_id: [u8; 16]) -> Self {
        Self { topic_id, ..self }
    }

    /// The offset of the next record to read.
    pub const fn offset(&self) -> i64 {
        self.offset
    }

    /// The leader epoch of the last record read (KIP-320), or -1.
    pub const fn leader_epoch(&self) -> i32 {
        self.leader_epoch
    }

    /// The committer's own text.
    pub const fn metadata(&self) -> &'a str {
        self.metadata
    }

    /// When it was committed, in milliseconds since 1970, or -1.
    pub const fn commit_time(&self) -> i64 {
        self.commit_time
    }

    /// When it expires, in milliseconds since 1970, or -1 if the broker's retention applies.
    pub const fn expire_time(&self) -> i64 {
        self.expire_time
    }

    /// The id that the topic had at the commit, or zeros.
    pub const fn topic_id(&self) -> [u8; 16] {
        self.topic_id
    }
}

/// One offset record: a key, and a value unless it is a tombstone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[must_use]
pub struct Record<'a> {
    group: &'a str,
    topic: &'a str,
    partition: i32,
    value: Option<Offset<'a>>,
    key_type: i16,
    value_version: i16,
}

impl<'a> Record<'a> {
    /// A record in the layout that Kafka 4.4 writes: key type 1 and value version 4, or version 1
    /// if the offset has an expiry time, which no later version can hold.
    pub const fn new(
        group: &'a str,
        topic: &'a str,
        partition: i32,
        value: Option<Offset<'a>>,
    ) -> Self {
        let value_version = match value {
            Some(offset) if offset.expire_time != -1 => 1,
            _ => 4,
        };
        Self { group, topic, partition, value, key_type: 1, value_version }
    }

    /// Sets [`key_type`](Self::key_type).
    pub const fn with_key_type(self, key_type: i16) -> Self {
        Self { key_type, ..self }
    }

    /// Sets [`value_version`](Self::value_version).
    pub const fn with_value_version(self, value_version: i16) -> Self {
        Self { value_version, ..self }
    }

    /// The group id.
    pub const fn group(&self) -> &'a str {
        self.group
    }

    /// The consumed topic.
    pub const fn topic(&self) -> &'a str {
        self.topic
    }

    /// The consumed partition.
    pub const fn partition(&self) -> i32 {
        self.partition
    }

    /// The offset, or `None` for a tombstone.
    pub const fn value(&self) -> Option<Offset<'a>> {
        self.value
    }

    /// The number that opens the key: 1, or 0 in the oldest logs.
    pub const fn key_type(&self) -> i16 {
        self.key_type
    }

    /// The number that opens the value, from 0 to 4. It decides which fields are kept.
    pub const fn value_version(&self) -> i16 {
        self.value_version
    }
}

/// The transactional producer that wrote a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub struct Producer {
    id: i64,
    epoch: i16,
}

impl Producer {
    /// The values of a request or of a batch header.
    pub const fn new(id: i64, epoch: i16) -> Self {
        Self { id, epoch }
    }

    /// The producer id.
    pub const fn id(&self) -> i64 {
        self.id
    }

    /// The producer epoch.
    pub const fn epoch(&self) -> i16 {
        self.epoch
    }
}

/// How a transaction ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
pub enum Marker {
    /// Its offsets are dropped.
    Abort,
    /// Its offsets take effect.
    Commit,
}
