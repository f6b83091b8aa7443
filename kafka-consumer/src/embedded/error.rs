//! What a reader's calls can fail with.

use core::{fmt, ops::Deref};

use kafka_offsets::tracker::CommitError;

use crate::Problem;

/// What a call can fail with. `T` holds the name of a topic or host, and on `Heap` is a `String`.
#[derive(Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error<T> {
    /// A command was refused, or the consumer has stopped.
    Consumer(crate::Error),
    /// Records are gone, or trouble has lasted: see [`Problem::needs_attention`]. The consumer goes
    /// on, and may be asked again.
    Problem(Problem<T>),
    /// Some partition of a commit was not committed. This is the first of them.
    #[non_exhaustive]
    Commit {
        /// Its topic.
        topic: T,
        /// The partition.
        partition: i32,
        /// Why not.
        error: CommitError,
    },
    /// The client has given out its reader already.
    SecondReader,
    /// The future of [`Client::run`](super::Client::run) was dropped before the consumer had closed.
    NetworkDropped,
}

impl<T> Error<T> {
    /// Whether it only says that the consumer has closed.
    pub const fn is_closed(&self) -> bool {
        matches!(self, Self::Consumer(crate::Error::Closed))
    }
}

impl<T: Deref<Target = str>> fmt::Display for Error<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Consumer(error) => error.fmt(f),
            Self::Problem(problem) => problem.fmt(f),
            Self::Commit { topic, partition, error } => {
                write!(f, "{}-{partition} was not committed: {error}", topic.escape_debug())
            }
            Self::SecondReader => f.write_str("a client has only one reader"),
            Self::NetworkDropped => {
                f.write_str("the consumer's network cannot run: the future of `run` was dropped")
            }
        }
    }
}

/// The same words, since this is what `main` and `unwrap` print.
impl<T: Deref<Target = str>> fmt::Debug for Error<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

// A derive would ask for `T: Format`, which generic code and a `String` cannot count on.
#[cfg(feature = "defmt")]
impl<T: Deref<Target = str>> defmt::Format for Error<T> {
    fn format(&self, f: defmt::Formatter<'_>) {
        match self {
            Self::Consumer(error) => defmt::write!(f, "Consumer({})", error),
            Self::Problem(problem) => defmt::write!(f, "Problem({})", problem.map_name(|it| it)),
            Self::Commit { topic, partition, error } => defmt::write!(
                f,
                "Commit {{ topic: {=str:?}, partition: {=i32}, error: {} }}",
                &**topic,
                partition,
                error,
            ),
            Self::SecondReader => defmt::write!(f, "SecondReader"),
            Self::NetworkDropped => defmt::write!(f, "NetworkDropped"),
        }
    }
}

impl<T: Deref<Target = str>> core::error::Error for Error<T> {}

impl<T> From<crate::Error> for Error<T> {
    fn from(error: crate::Error) -> Self {
        Self::Consumer(error)
    }
}
