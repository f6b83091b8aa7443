//! A request that the host is to send. It is a view of the partitions that carry its ticket, and
//! depends on no protocol version.

use core::{fmt, time::Duration};

use super::{
    message::{RequestKind, Ticket},
    partition::phase::{ListTarget, Phase},
    position::{OffsetAndEpoch, Position},
    view::{PartitionView, Rows},
};

/// A request to send. It borrows the tracker, so encode it and keep its ticket.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    ticket: Ticket,
    rows: Rows<'a>,
}

impl<'a> Request<'a> {
    pub(super) fn new(ticket: Ticket, rows: Rows<'a>) -> Self {
        Self { ticket, rows }
    }

    /// The ticket to hand back with the reply.
    pub const fn ticket(&self) -> Ticket {
        self.ticket
    }

    /// What it asks.
    pub const fn kind(&self) -> RequestKind {
        self.ticket.kind()
    }

    /// Its partitions, by topic.
    #[cfg(feature = "wire")]
    pub(crate) fn topics(&self) -> impl Iterator<Item = TopicEntries<'a>> + Clone + use<'a> {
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
            let row = view.row();
            let offset = match ticket.kind() {
                RequestKind::Commit => row.commit.in_flight()?,
                _ if row.lookup_in_flight() == Some(ticket) => row.progress.fetched(),
                _ => return None,
            };
            Some(Entry { view, offset })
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
#[cfg(feature = "wire")]
#[derive(Debug, Clone, Copy)]
pub(crate) struct TopicEntries<'a> {
    first: Entry<'a>,
    request: Request<'a>,
}

#[cfg(feature = "wire")]
impl<'a> TopicEntries<'a> {
    /// The topic's name.
    pub fn name(&self) -> &'a str {
        self.first.topic()
    }

    /// The topic's id, if metadata has given it.
    pub fn id(&self) -> Option<[u8; 16]> {
        self.first.topic_id()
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
    offset: OffsetAndEpoch,
}

impl<'a> Entry<'a> {
    /// The topic's name.
    pub fn topic(&self) -> &'a str {
        self.view.topic()
    }

    /// The topic's id, if metadata has given it.
    pub fn topic_id(&self) -> Option<[u8; 16]> {
        self.view.topic_id()
    }

    /// The partition.
    pub fn partition(&self) -> i32 {
        self.view.partition()
    }

    /// The position to commit or to validate.
    pub fn position(&self) -> Position {
        self.view.position_of(self.offset)
    }

    /// The text to store with a commit: any [acks](super::Config::with_commit_acks), and then the
    /// application's text.
    pub fn metadata(&self) -> &'a str {
        self.view.commit_metadata()
    }

    /// The leader's epoch as far as we know, or -1.
    pub fn current_leader_epoch(&self) -> i32 {
        self.view.leader_epoch()
    }

    /// The timestamp for ListOffsets: -2 for the start, -1 for the end, else milliseconds since
    /// 1970. `wall_clock` is the time since 1970, and matters only for
    /// [`Target::Ago`](super::Target::Ago).
    pub fn timestamp(&self, wall_clock: Duration) -> i64 {
        let Phase::Seeking { target, .. } = *self.view.row().phase() else { return -1 };
        match target {
            ListTarget::Start | ListTarget::StartOr(_) => -2,
            ListTarget::End | ListTarget::BeforeEnd(_) | ListTarget::EndFor(_) => -1,
            ListTarget::Time(moment) | ListTarget::TimeOr(moment, _) => {
                moment.timestamp(wall_clock)
            }
        }
    }
}

impl fmt::Debug for Entry<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}/{}@{}", self.topic(), self.partition(), self.offset.offset)
    }
}
