//! Requests that change offsets, and their replies.
//!
//! One table serves in turn as the request, the records to write and the reply, so that a commit
//! is copied once and allocates for each topic, not for each partition.

use alloc::boxed::Box;
use alloc::vec::Vec;
use core::mem;

use super::stored::Stored;
use crate::code;
use crate::log::record::{NO_TOPIC_ID, Offset, Producer, Record};

/// A topic as a request names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Topic<'a> {
    /// By name.
    Name(&'a str),
    /// By id.
    Id([u8; 16]),
}

impl<'a> Topic<'a> {
    /// A request has fields for both, and its version says which of them counts.
    #[cfg(feature = "wire")]
    pub(crate) fn new(name: &'a str, id: [u8; 16], by_id: bool) -> Self {
        if by_id { Self::Id(id) } else { Self::Name(name) }
    }
}

/// Offsets to commit for one group.
#[derive(Clone, Debug)]
#[must_use]
pub struct Commit {
    pub(super) changes: Changes,
    pub(super) producer: Option<Producer>,
    pub(super) retention_ms: Option<i64>,
}

impl Commit {
    /// A commit of nothing yet.
    pub fn new(group: &str) -> Self {
        Self { changes: Changes::new(group), producer: None, retention_ms: None }
    }

    /// Makes the commit part of this producer's open transaction.
    pub fn with_producer(self, producer: Producer) -> Self {
        Self { producer: Some(producer), ..self }
    }

    /// Expires the offsets this long after the commit, instead of after the store's retention.
    pub fn with_retention_ms(self, retention_ms: i64) -> Self {
        Self { retention_ms: Some(retention_ms), ..self }
    }

    /// Adds offsets by partition. The store sets each one's topic id, and its commit time if that
    /// is -1.
    pub fn add<'a>(
        &mut self,
        topic: Topic<'_>,
        offsets: impl IntoIterator<Item = (i32, Offset<'a>)>,
    ) {
        let rows = offsets.into_iter().map(|(p, o)| Row::new(p, Action::Put(Stored::new(o))));
        self.changes.add(topic, rows);
    }

    /// The group id.
    pub fn group(&self) -> &str {
        &self.changes.group
    }

    /// The topic name, topic id and partition of each offset that has not been refused: after
    /// [`Store::resolve`](super::Store::resolve), what the group coordinator is to validate.
    pub fn partitions(&self) -> impl Iterator<Item = (&str, [u8; 16], i32)> + Clone {
        self.changes.rows().map(|(topic, row)| (&*topic.name, topic.id, row.partition))
    }
}

/// Offsets to delete from one group.
#[derive(Clone, Debug)]
pub struct Deletion(pub(super) Changes);

impl Deletion {
    /// A deletion of nothing yet.
    pub fn new(group: &str) -> Self {
        Self(Changes::new(group))
    }

    /// Adds partitions of one topic.
    pub fn add(&mut self, topic: Topic<'_>, partitions: impl IntoIterator<Item = i32>) {
        self.0.add(topic, partitions.into_iter().map(|p| Row::new(p, Action::Delete)));
    }

    /// The group id.
    pub fn group(&self) -> &str {
        &self.0.group
    }
}

/// The answer to a commit, a deletion or the end of a transaction.
#[derive(Clone, Debug)]
pub struct Reply {
    error: i16,
    topics: Vec<TopicReply>,
}

impl Reply {
    pub(super) fn new(error: i16, changes: Changes) -> Self {
        let mut topics = changes.topics;
        if error != code::NONE {
            // As in Kafka, only "no such partition" outranks a failure of the whole request.
            for row in topics.iter_mut().flat_map(|topic| &mut topic.rows) {
                if !matches!(row.error, code::UNKNOWN_TOPIC_OR_PARTITION | code::UNKNOWN_TOPIC_ID) {
                    row.error = error;
                }
            }
        }
        Self { error, topics }
    }

    /// The error code if the request failed as a whole, else 0. Partitions can fail even then.
    pub fn error(&self) -> i16 {
        self.error
    }

    /// The request's topics, in its order.
    pub fn topics(&self) -> &[TopicReply] {
        &self.topics
    }
}

/// One topic of a [`Reply`].
#[derive(Clone, Debug)]
pub struct TopicReply {
    pub(super) name: Box<str>,
    pub(super) id: [u8; 16],
    pub(super) by_id: bool,
    pub(super) rows: Vec<Row>,
}

impl TopicReply {
    /// The name; empty if the request gave an unknown id.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The id; zeros if the request gave an unknown name.
    pub fn id(&self) -> [u8; 16] {
        self.id
    }

    /// Each partition with its error code, in the request's order.
    pub fn partitions(&self) -> impl ExactSizeIterator<Item = (i32, i16)> + Clone {
        self.rows.iter().map(|row| (row.partition, row.error))
    }
}

/// What one request does to one group.
#[derive(Clone, Debug, Default)]
pub(super) struct Changes {
    pub group: Box<str>,
    pub topics: Vec<TopicReply>,
}

impl Changes {
    pub fn new(group: &str) -> Self {
        Self { group: group.into(), topics: Vec::new() }
    }

    /// Tombstones for `keys`, which come topic by topic.
    pub fn tombstones<'a>(group: &str, keys: impl IntoIterator<Item = (&'a str, i32)>) -> Self {
        let mut changes = Self::new(group);
        for (topic, partition) in keys {
            let row = Row::new(partition, Action::Delete);
            match changes.topics.last_mut() {
                Some(last) if *last.name == *topic => last.rows.push(row),
                _ => changes.add(Topic::Name(topic), [row]),
            }
        }
        changes
    }

    fn add(&mut self, topic: Topic<'_>, rows: impl IntoIterator<Item = Row>) {
        let (name, id, by_id) = match topic {
            Topic::Name(name) => (name, NO_TOPIC_ID, false),
            Topic::Id(id) => ("", id, true),
        };
        let rows = rows.into_iter().collect();
        self.topics.push(TopicReply { name: name.into(), id, by_id, rows });
    }

    /// The rows that become records.
    pub fn rows(&self) -> impl Iterator<Item = (&TopicReply, &Row)> + Clone {
        self.topics.iter().flat_map(|topic| {
            let live = topic.rows.iter().filter(|row| !matches!(row.action, Action::Skip));
            live.map(move |row| (topic, row))
        })
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_>> + Clone {
        self.rows().map(|(topic, row)| {
            let value = match &row.action {
                Action::Put(stored) => Some(stored.offset()),
                Action::Delete | Action::Skip => None,
            };
            Record::new(&self.group, &topic.name, row.partition, value)
        })
    }
}

#[derive(Clone, Debug)]
pub(super) struct Row {
    pub partition: i32,
    pub error: i16,
    pub action: Action,
}

impl Row {
    fn new(partition: i32, action: Action) -> Self {
        Self { partition, error: code::NONE, action }
    }

    /// The first reason for a refusal stands.
    pub fn refuse(&mut self, error: i16) {
        if self.error == code::NONE {
            self.error = error;
            self.action = Action::Skip;
        }
    }

    pub fn take(&mut self) -> Action {
        mem::replace(&mut self.action, Action::Skip)
    }
}

#[derive(Clone, Debug)]
pub(super) enum Action {
    Skip,
    Put(Stored),
    Delete,
}
