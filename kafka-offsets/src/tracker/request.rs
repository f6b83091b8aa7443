//! The tracker's requests and their answers, free of protocol versions.

use core::{fmt, time::Duration};

use super::{
    Position, Target,
    partition::Phase,
    place::Place,
    view::{PartitionView, Rows},
};

/// Who answers a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[non_exhaustive]
pub enum Destination {
    /// The group's coordinator.
    Coordinator,
    /// The broker with this node id, as the leader of partitions.
    Broker(i32),
}

/// What a request asks.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RequestKind {
    /// OffsetCommit: store each entry's position and metadata.
    Commit,
    /// OffsetFetch: answer with the committed position and metadata.
    FetchCommitted,
    /// ListOffsets: answer with the offset for each entry's timestamp.
    ListOffsets,
    /// OffsetForLeaderEpoch: answer with the end of the epoch of each entry's position.
    Validate,
}

/// Pairs a reply with its request. A reply to a request that no longer matters does no harm.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ticket {
    pub(super) serial: u32,
    pub(super) kind: RequestKind,
}

impl Ticket {
    /// What the request asks.
    pub const fn kind(self) -> RequestKind {
        self.kind
    }
}

/// A request to send. It borrows the tracker, so encode it and keep its ticket.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub(super) ticket: Ticket,
    pub(super) rows: Rows<'a>,
}

impl<'a> Request<'a> {
    /// The ticket to hand back with the reply.
    pub const fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// What it asks.
    pub const fn kind(&self) -> RequestKind {
        self.ticket.kind
    }

    /// Its partitions, by topic.
    pub fn topics(&self) -> impl Iterator<Item = TopicEntries<'a>> + Clone + use<'a> {
        let ticket = self.ticket;
        self.rows.by_topic().filter_map(move |rows| {
            let first = Request { ticket, rows }.entries().next()?;
            Some(TopicEntries { first, request: Request { ticket, rows } })
        })
    }

    /// Its partitions, those of one topic together.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> + Clone + use<'a> {
        let ticket = self.ticket;
        self.rows.iter().filter_map(move |view| {
            let place = match ticket.kind {
                RequestKind::Commit => view.row.commit.sending?,
                _ if view.row.asked == Some(ticket) => view.row.fetched,
                _ => return None,
            };
            Some(Entry { view, place })
        })
    }
}

impl fmt::Debug for Request<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} ", self.kind())?;
        f.debug_list().entries(self.entries()).finish()
    }
}

/// One topic of a [`Request`].
#[derive(Debug, Clone, Copy)]
pub struct TopicEntries<'a> {
    first: Entry<'a>,
    request: Request<'a>,
}

impl<'a> TopicEntries<'a> {
    /// The topic's name.
    pub fn name(&self) -> &'a str {
        self.first.topic()
    }

    /// The topic's id, if metadata has given it.
    pub fn id(&self) -> Option<[u8; 16]> {
        self.first.view.topic_id()
    }

    /// Its partitions.
    pub fn entries(&self) -> impl Iterator<Item = Entry<'a>> + Clone + use<'a> {
        self.request.entries()
    }
}

/// One partition of a [`Request`].
#[derive(Clone, Copy)]
pub struct Entry<'a> {
    view: PartitionView<'a>,
    place: Place,
}

impl<'a> Entry<'a> {
    /// The topic's name.
    pub fn topic(&self) -> &'a str {
        self.view.topic()
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.view.partition()
    }

    /// The position to commit or to validate.
    pub fn position(&self) -> Position {
        self.view.position_of(self.place)
    }

    /// The text to store with a commit.
    pub fn metadata(&self) -> &'a str {
        self.view.texts.metadata(self.view.slot)
    }

    /// The leader's epoch as far as we know, or -1.
    pub fn current_leader_epoch(&self) -> i32 {
        self.view.leader_epoch()
    }

    /// The timestamp for ListOffsets: -2 for the start, -1 for the end, else milliseconds since
    /// 1970. `wall_clock` is the time since 1970, and matters only for [`Target::Ago`].
    pub fn timestamp(&self, wall_clock: Duration) -> i64 {
        match self.view.row.phase {
            Phase::Seeking(Target::Start) => -2,
            Phase::Seeking(Target::Time(millis)) => millis,
            Phase::Seeking(Target::Ago(age)) => {
                wall_clock.saturating_sub(age).as_millis().try_into().unwrap_or(i64::MAX)
            }
            _ => -1,
        }
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}/{}@{}", self.topic(), self.partition(), self.place.offset)
    }
}

/// What a reply says of one partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "arbitrary", derive(arbitrary::Arbitrary))]
#[must_use]
pub struct Answer<'a> {
    pub(super) topic: &'a str,
    pub(super) topic_id: [u8; 16],
    pub(super) partition: i32,
    pub(super) error: i16,
    pub(super) position: Position,
    pub(super) metadata: &'a str,
}

impl<'a> Answer<'a> {
    /// No error and no offset: a commit that was accepted, or a lookup that found nothing.
    pub const fn new(topic: &'a str, partition: i32) -> Self {
        Self {
            topic,
            topic_id: [0; 16],
            partition,
            error: 0,
            position: Position::at(-1),
            metadata: "",
        }
    }

    /// Names the topic by its id, for a reply in which the name is empty.
    pub const fn with_topic_id(mut self, id: [u8; 16]) -> Self {
        self.topic_id = id;
        self
    }

    /// The Kafka error code.
    pub const fn with_error_code(mut self, code: i16) -> Self {
        self.error = code;
        self
    }

    /// The offset that was found, which is negative when there is none.
    pub const fn with_position(mut self, position: Position) -> Self {
        self.position = position;
        self
    }

    /// The text that was stored with a committed offset.
    pub const fn with_metadata(mut self, metadata: &'a str) -> Self {
        self.metadata = metadata;
        self
    }
}
