//! What all of this crate's drivers need, whichever network they run on.

use core::{ops::Deref, time::Duration};

use kafka_cluster::Machine;
use kafka_group::member::CloseMode;

use super::consumer::Consumer;
use crate::{Disconnect, Error, Link, Problem, Storage, Transmit};

/// How long a close may take, unless the application says.
pub(crate) const CLOSE_TIMEOUT: Duration = Duration::from_secs(30);
/// A drop may be a panic's, which should not linger.
pub(crate) const DROP_TIMEOUT: Duration = Duration::from_secs(5);

/// Each method is the consumer's own of that name.
impl<S: Storage> Machine for Consumer<S> {
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Transmit<'_>>, kafka_cluster::Error> {
        match self.poll_transmit(now, buffer) {
            Err(Error::BufferTooSmall { needed }) => {
                Err(kafka_cluster::Error::BufferTooSmall { needed })
            }
            // There is no other error.
            other => Ok(other.unwrap_or_default()),
        }
    }

    fn poll_timeout(&self) -> Option<Duration> {
        self.poll_timeout()
    }

    fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        self.handle_connected(now, link, entropy);
    }

    fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect) {
        self.handle_closed(now, link, cause);
    }

    fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        self.frame_len(now, link, received)
    }

    #[cfg(feature = "sasl-oauthbearer")]
    fn handle_token(&mut self, now: Duration, answer: kafka_cluster::TokenAnswer<'_>) {
        self.handle_token(now, answer);
    }

    fn is_stopped(&self) -> bool {
        self.is_stopped()
    }
}

impl<S: Storage> Consumer<S> {
    /// Starts a driver's drain. It leaves the record in hand to the next owner, so that the drain
    /// neither acks it nor waits for it.
    pub(crate) fn start_drain(&mut self, now: Duration, timeout: Duration) {
        #[cfg(feature = "share")]
        if let Some(receipt) = self.cx.acquisitions.held() {
            self.cx.acquisitions.give_back(now, receipt, Duration::ZERO);
        }
        if let Some(receipt) = self.cx.tracker.held() {
            // If fixed storage has no room, the record stays unacked, and the drain waits its time.
            _ = self.cx.tracker.give_back(receipt, Duration::MAX);
        }
        self.drain_and_close(now, CloseMode::Default, timeout);
    }

    /// Whether `recv` must not return this problem as an error yet. A program may end on the error for
    /// a gap, without a close. Its restart must not meet the same gap, so the error waits for the
    /// commit of the new position, if one is under way.
    pub(crate) fn must_withhold(&self, problem: &Problem<impl Deref<Target = str>>) -> bool {
        let place = problem.topic().zip(problem.partition()).filter(|_| problem.skips_records());
        let view = place.and_then(|(topic, partition)| self.cx.tracker.partition(topic, partition));
        view.is_some_and(|view| view.is_committing_start())
    }

    /// Commits, leaves the group, and then stops with this error.
    #[cfg(feature = "embedded")]
    pub(crate) fn fail(&mut self, now: Duration, error: Error) {
        self.cx.fail(now, error);
        self.reconcile(now);
    }
}

/// What a driver's close returns, from the events on its way: the first gap, or else the outcome of the
/// last commit.
pub(crate) struct CloseOutcome<E> {
    gap: Option<E>,
    failed_commit: Option<E>,
}

impl<E> CloseOutcome<E> {
    pub const NEW: Self = Self { gap: None, failed_commit: None };

    pub fn note_commit(&mut self, result: Result<(), E>) {
        self.failed_commit = result.err();
    }

    /// Records that are gone are reported once, so a close must not pass over the report.
    pub fn note_problem(
        &mut self,
        problem: &Problem<impl Deref<Target = str>>,
        as_error: impl FnOnce() -> E,
    ) {
        if problem.skips_records() {
            self.gap.get_or_insert_with(as_error);
        }
    }

    pub fn take(&mut self) -> Result<(), E> {
        self.gap.take().or(self.failed_commit.take()).map_or(Ok(()), Err)
    }
}
