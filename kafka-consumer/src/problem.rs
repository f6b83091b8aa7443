//! What goes wrong without stopping the consumer.

use core::{fmt, ops::Deref, time::Duration};

use kafka_cluster::{Disconnect, ProblemKind as Reach};
use kafka_group::member;
use kafka_offsets::tracker::{CommitError, Notice, PartitionView};
use kafka_wire::{ApiKey, ErrorCode, records::BatchError};

use crate::Wait;

/// Something went wrong, and the consumer goes on. `T` holds the name of the topic or host.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Problem<T> {
    pub(crate) subject: Subject<T>,
    pub(crate) kind: ProblemKind,
    pub(crate) needs_attention: bool,
}

impl<T> Problem<T> {
    pub(crate) const fn new(subject: Subject<T>, kind: ProblemKind) -> Self {
        Self { subject, kind, needs_attention: false }
    }
}

impl<'a> From<kafka_cluster::Problem<'a>> for Problem<&'a str> {
    fn from(problem: kafka_cluster::Problem<'a>) -> Self {
        #[cfg(feature = "sasl-oauthbearer")]
        if let (Reach::TokenRefresh, Disconnect::NoToken(error)) = (problem.kind, problem.cause) {
            return Self::new(Subject::Group, ProblemKind::TokenRefresh(error));
        }
        let kind = match problem.kind {
            Reach::ClusterUnreachable => ProblemKind::ClusterUnreachable(problem.cause),
            Reach::BrokerUnreachable => ProblemKind::BrokerUnreachable(problem.cause),
            _ => ProblemKind::Disconnected(problem.cause),
        };
        let needs_attention = problem.kind != Reach::Disconnected;
        Self { subject: Subject::Broker(problem.host, problem.port), kind, needs_attention }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub(crate) enum Subject<T> {
    Group,
    /// All partitions' commits, which go to the coordinator together.
    Commits,
    /// That of all partitions, which share the limit on work in flight.
    Delivery,
    Broker(T, u16),
    Topic(T),
    Partition(T, i32),
}

impl<'a> Subject<&'a str> {
    pub(crate) fn of(view: &PartitionView<'a>) -> Self {
        Self::Partition(view.topic(), view.partition())
    }
}

/// What went wrong.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ProblemKind {
    /// A connection could not be made, or broke. It is made again after a back-off.
    Disconnected(Disconnect),
    /// No broker has answered for `request.timeout.ms`. The subject and cause are the last
    /// attempt's.
    ClusterUnreachable(Disconnect),
    /// The cluster answers and names this broker, to which every connection has failed for
    /// `request.timeout.ms`.
    BrokerUnreachable(Disconnect),
    /// The next token could not be fetched, and the last one still works. It is asked for again after
    /// a back-off.
    #[cfg(feature = "sasl-oauthbearer")]
    TokenRefresh(kafka_cluster::TokenError),
    /// A broker refused a request. It is sent again after a back-off.
    #[non_exhaustive]
    Refused {
        /// The request.
        api: ApiKey,
        /// The broker's error.
        code: ErrorCode,
    },
    /// No commit of this partition has been accepted for `request.timeout.ms`, so a restart would
    /// repeat ever more. Each single failure is in an [`Event::Committed`](crate::Event).
    CommitRefused(CommitError),
    /// The coordinator refused or complained, and the member keeps trying.
    Group(member::Error),
    /// The application neither took nor acked a record for `max.poll.interval.ms`, so the member
    /// committed what was processed and left. It rejoins when the application asks for more.
    #[non_exhaustive]
    TooSlow {
        /// The oldest record that the application had not finished.
        offset: Option<i64>,
        /// How long it was until the application came back.
        elapsed: Duration,
        /// `max.poll.interval.ms`.
        limit: Duration,
    },
    /// A hand-over has waited for this record for five seconds, or half of its time if that is less, and
    /// the group waits with it. Near the rebalance timeout it goes ahead, and the next owner repeats
    /// the record and those after it.
    /// It also comes when [`drain_and_close`](crate::Consumer::drain_and_close) stops waiting.
    #[non_exhaustive]
    Unacked {
        /// The oldest record that the application has not finished.
        offset: i64,
    },
    /// A partition, a subscribed topic, a commit, delivery or the member has wanted something for
    /// `request.timeout.ms`, whatever the cause. It comes again each time that its age has doubled.
    ///
    /// It needs attention unless the member's join is rightly parked, the wait is for the
    /// application's acks, or another problem that needs attention tells of the same trouble.
    Waiting(Wait),
    /// A wait that was reported is over. That of a partition also ends, with no such report, when
    /// the partition is revoked or lost.
    WaitEnded(Wait),
    /// A partition did not simply read on.
    #[non_exhaustive]
    Position {
        /// What happened.
        notice: Notice,
        /// It waits for the application to seek, because the reset policy is none.
        stalled: bool,
    },
    /// A batch cannot be read. Its partition waits for [`skip_batch`](crate::Consumer::skip_batch),
    /// or for a seek, which may be to the same place to try again. Other partitions go on.
    #[non_exhaustive]
    Batch {
        /// The first offset that was not delivered.
        first_offset: i64,
        /// The last offset that skipping would pass over.
        last_offset: i64,
        /// The batch's size in bytes, as far as known.
        size: usize,
        /// Why it cannot be read, or `None` if it is larger than a fetch can bring.
        error: Option<BatchError>,
    },
    /// In a share group: the locks of these records have ended before the application had finished them.
    /// Any member may get them again, and their receipts are stale.
    #[cfg(feature = "share")]
    #[non_exhaustive]
    LockLost {
        /// The first offset.
        first_offset: i64,
        /// The last offset.
        last_offset: i64,
        /// Why.
        cause: crate::share::Cause,
    },
    /// In a share group, on fixed storage: the broker rounded a fetch up to whole batches, and acquired
    /// more ranges than `ACQUIRED` has room for. The rest come again when their locks end, which uses up
    /// one of their deliveries.
    #[cfg(feature = "share")]
    #[non_exhaustive]
    TooManyRanges {
        /// The first offset that did not fit.
        first_offset: i64,
    },
}

impl<T: Deref<Target = str>> Problem<T> {
    /// What went wrong.
    pub const fn kind(&self) -> &ProblemKind {
        &self.kind
    }

    /// The topic that it concerns, if any.
    pub fn topic(&self) -> Option<&str> {
        match &self.subject {
            Subject::Topic(topic) | Subject::Partition(topic, _) => Some(topic),
            Subject::Group | Subject::Commits | Subject::Delivery | Subject::Broker(..) => None,
        }
    }

    /// The partition that it concerns, if any.
    pub fn partition(&self) -> Option<i32> {
        if let Subject::Partition(_, partition) = self.subject { Some(partition) } else { None }
    }

    /// The host and port of the broker that it concerns, if any.
    pub fn broker(&self) -> Option<(&str, u16)> {
        if let Subject::Broker(host, port) = &self.subject { Some((host, *port)) } else { None }
    }

    /// Whether a person should know. A driver's `recv` returns these problems as errors, and passes
    /// over the others. There are two sorts:
    ///
    /// - Records are gone that were never delivered. That is reported once.
    /// - Trouble that stops reading or committing has lasted `request.timeout.ms`. Unless it is
    ///   routine, such as a change of leader, it was reported without this mark when it began. It
    ///   comes again each time that its age has doubled.
    pub const fn needs_attention(&self) -> bool {
        self.needs_attention
    }

    /// Whether it says that records are gone which were never delivered.
    #[cfg(any(feature = "blocking", feature = "embedded"))]
    pub(crate) fn skips_records(&self) -> bool {
        matches!(self.kind, ProblemKind::Position { notice, .. } if notice.skips_records())
    }

    /// The same problem with its name in another form, such as a `String` to keep it.
    pub fn map_name<'a, U>(&'a self, convert: impl FnOnce(&'a str) -> U) -> Problem<U> {
        let subject = match &self.subject {
            Subject::Group => Subject::Group,
            Subject::Commits => Subject::Commits,
            Subject::Delivery => Subject::Delivery,
            Subject::Broker(host, port) => Subject::Broker(convert(host), *port),
            Subject::Topic(topic) => Subject::Topic(convert(topic)),
            Subject::Partition(topic, partition) => Subject::Partition(convert(topic), *partition),
        };
        Problem { subject, kind: self.kind, needs_attention: self.needs_attention }
    }
}

impl<T: Deref<Target = str>> fmt::Display for Problem<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.subject {
            Subject::Group => match self.kind {
                ProblemKind::Waiting(_) | ProblemKind::WaitEnded(_) => f.write_str("the member "),
                _ => Ok(()),
            },
            Subject::Commits => f.write_str("a commit "),
            Subject::Delivery => f.write_str("delivery "),
            Subject::Broker(host, port) => write!(f, "broker {}:{port}: ", host.escape_debug()),
            Subject::Topic(topic) => write!(f, "topic {}: ", topic.escape_debug()),
            Subject::Partition(topic, index) => write!(f, "{}-{index}: ", topic.escape_debug()),
        }?;
        self.kind.fmt(f)
    }
}

impl<T: Deref<Target = str> + fmt::Debug> core::error::Error for Problem<T> {}

impl ProblemKind {
    /// Why a connection or a token failed, if that is the trouble.
    /// [`failure_reason`](crate::Consumer::failure_reason) may know more.
    pub const fn disconnect(&self) -> Option<Disconnect> {
        match *self {
            Self::Disconnected(cause)
            | Self::ClusterUnreachable(cause)
            | Self::BrokerUnreachable(cause) => Some(cause),
            #[cfg(feature = "sasl-oauthbearer")]
            Self::TokenRefresh(error) => Some(Disconnect::NoToken(error)),
            _ => None,
        }
    }
}

impl fmt::Display for ProblemKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disconnected(cause) => cause.fmt(f),
            Self::ClusterUnreachable(cause) => Reach::ClusterUnreachable.describe(*cause, f),
            Self::BrokerUnreachable(cause) => Reach::BrokerUnreachable.describe(*cause, f),
            #[cfg(feature = "sasl-oauthbearer")]
            Self::TokenRefresh(error) => {
                Reach::TokenRefresh.describe(Disconnect::NoToken(*error), f)
            }
            Self::Refused { code: code @ ErrorCode::UNKNOWN_TOPIC_OR_PARTITION, .. } => {
                write!(f, "it does not exist: {code}")
            }
            Self::Refused { api, code } => write!(f, "{api} was refused with {code}"),
            Self::CommitRefused(CommitError::Refused { code, .. }) => {
                write!(f, "commits keep being refused with {}", ErrorCode::new(*code))
            }
            Self::CommitRefused(error) => write!(f, "commits keep failing: {error}"),
            Self::Group(error) => error.fmt(f),
            Self::TooSlow { offset, elapsed, limit } => {
                match offset {
                    Some(offset) => write!(f, "the record at offset {offset} took"),
                    None => f.write_str("the application was away for"),
                }?;
                write!(
                    f,
                    " {} ms, and max.poll.interval.ms is {}, so the member left its group and will \
                     rejoin; raise the setting or take less time",
                    elapsed.as_millis() as u64,
                    limit.as_millis() as u64,
                )
            }
            Self::Unacked { offset } => {
                write!(f, "a rebalance or close waits for the ack of the record at offset {offset}")
            }
            Self::Waiting(wait) => wait.fmt(f),
            Self::WaitEnded(Wait { awaited, waited, .. }) => {
                write!(f, "no longer waits for {awaited}, after {} s", waited.as_secs())
            }
            Self::Position { notice, stalled: false } => notice.fmt(f),
            Self::Position { notice, stalled: true } => write!(f, "{notice}; seek to go on"),
            Self::Batch { first_offset, last_offset, size, error } => {
                write!(f, "the batch of {size} bytes at offsets {first_offset} to {last_offset} ")?;
                match error {
                    Some(error) => write!(f, "cannot be read: {error}"),
                    None => f.write_str("is larger than the receive buffer or the fetch size"),
                }?;
                f.write_str("; skip it or seek to go on")
            }
            #[cfg(feature = "share")]
            Self::TooManyRanges { first_offset } => write!(
                f,
                "the records acquired from offset {first_offset} on do not fit, and come again when \
                 their locks end: raise ACQUIRED in `Fixed`, or use share.acquire.mode=record_limit"
            ),
            #[cfg(feature = "share")]
            Self::LockLost { first_offset, last_offset, cause } => {
                write!(
                    f,
                    "offsets {first_offset} to {last_offset} may be delivered again: {cause}"
                )?;
                if *cause == crate::share::Cause::LockExpired {
                    f.write_str(
                        "; locks are renewed up to max.poll.interval.ms from Kafka 4.2, and otherwise \
                         last the group's share.record.lock.duration.ms",
                    )?;
                }
                Ok(())
            }
        }
    }
}
