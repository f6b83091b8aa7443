//! What the lock guards, and how the network sees it.

use std::{
    borrow::Borrow,
    format, io,
    string::{String, ToString},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Wake, Waker},
    time::Duration,
    vec::Vec,
};

use kafka_cluster::{
    Disconnect, Link, Machine, Transmit,
    network::{self, Clock, Driver, Failures, Frame, Notifier},
};
use kafka_wire::records::Header;

use super::{
    delivery::{BatchOutcome, Delivery, Part},
    error::{DeliveryError, Error},
    failed::Failed,
    waiting::{CallId, Waiting},
};
use crate::{
    config::Tuning,
    error::SendError,
    event::Event,
    log,
    machine::Producer,
    outcome::{Cause, Obstacle},
    record::Record,
    storage::Heap,
};

/// Timestamps come from the machine's clock, which is set by the system's this often.
const WALL_CLOCK_INTERVAL: Duration = Duration::from_secs(1);

pub(super) struct Shared {
    state: Mutex<State>,
    pub clock: Clock,
    pub notifier: Notifier,
    pub max_block: Duration,
    pub batch_size: usize,
}

pub(super) struct State {
    pub machine: Producer<Heap>,
    pub waiting: Waiting,
    pub failed: Failed,
    /// By the machine's number for each batch.
    batches: Vec<Option<Arc<BatchOutcome>>>,
    failures: Failures,
    clock: Clock,
    /// The latest trouble with a connection, until a record is written.
    pub problem: Option<String>,
    /// When the network will next poll the machine if nobody notifies it.
    polls_at: Duration,
    wall_clock_due: Duration,
    pub network: Network,
    /// The last clone has been dropped.
    pub is_abandoned: bool,
}

pub(super) enum Network {
    Running,
    Ended,
    /// It has ended before the machine had stopped, for this reason.
    Failed(String),
}

impl Shared {
    pub fn new(machine: Producer<Heap>, notifier: Notifier, clock: Clock, tuning: &Tuning) -> Self {
        let state = State {
            machine,
            waiting: Waiting::default(),
            failed: Failed::default(),
            batches: Vec::new(),
            failures: Failures::default(),
            clock: clock.clone(),
            problem: None,
            polls_at: Duration::ZERO,
            wall_clock_due: Duration::ZERO,
            network: Network::Running,
            is_abandoned: false,
        };
        Self {
            state: Mutex::new(state),
            clock,
            notifier,
            max_block: tuning.max_block,
            batch_size: tuning.batch_size as usize,
        }
    }

    /// Frees the lock, and wakes the network if the machine is due before the network would look.
    pub fn unlock(&self, mut state: MutexGuard<'_, State>) {
        if state.poll_timeout().is_some_and(|due| due < state.polls_at) {
            state.polls_at = Duration::ZERO;
            drop(state);
            self.notifier.notify();
        }
    }
}

impl network::Shared for Shared {
    type Driver = State;

    #[inline]
    fn lock(&self) -> (MutexGuard<'_, State>, Duration) {
        // Only a partitioner or an iterator of headers can panic in here, before anything has changed.
        let state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        (state, self.clock.now())
    }
}

impl State {
    /// Also says whether the machine may have become due sooner.
    #[inline]
    pub fn send<'h, H>(
        &mut self,
        now: Duration,
        record: &Record<'_, H>,
        call: Option<CallId>,
    ) -> Result<(Delivery, bool), SendError>
    where
        H: IntoIterator<Item: Borrow<Header<'h>>> + Clone,
    {
        if now >= self.wall_clock_due {
            self.read_wall_clock(now);
        }
        if self.waiting.is_behind(now, call) {
            return Err(SendError::Full);
        }
        let due = self.machine.next_batch_due();
        let id = self.machine.send(now, record)?;
        if id.batch() >= self.batches.len() {
            self.batches.resize(id.batch() + 1, None);
        }
        let batch = self.batches[id.batch()]
            .get_or_insert_with(|| Arc::new(BatchOutcome::new(self.clock.clone())));
        Ok((
            Delivery::new(Arc::clone(batch), id.index()),
            id.index() == 0 || self.machine.next_batch_due() != due,
        ))
    }

    #[cold]
    fn read_wall_clock(&mut self, now: Duration) {
        self.machine.set_wall_clock(now, self.clock.wall());
        self.wall_clock_due = now + WALL_CLOCK_INTERVAL;
    }

    /// The error for a call that needed the network, if that has failed.
    pub fn check_network(&self) -> Result<(), Error> {
        match &self.network {
            Network::Failed(reason) => Err(io::Error::other(reason.clone()).into()),
            Network::Running | Network::Ended => Ok(()),
        }
    }

    pub fn check_transaction(&self) -> Result<(), Error> {
        let checked = self.machine.check_transaction(self.clock.now());
        checked.map_err(|error| Error::Transaction { error, problem: None })
    }

    pub fn log_unseen_failures(&mut self, wakers: &mut Vec<Waker>) {
        // Any other trouble with a transaction has been told to the call that it kept from committing.
        let aborted = self.check_transaction().err().filter(Error::is_closed_transaction);
        if let Some(error) = self.failed.take_since(self.failed.taken()).err().or(aborted) {
            let text = format!("a producer was dropped without being closed: {error}");
            wakers.push(Line::Alert(text).into_waker());
        }
    }

    /// Says whether part of a batch has been reported, so that its next part is due.
    fn take_events(&mut self, wakers: &mut Vec<Waker>) -> bool {
        let (mut has_more, is_transactional) = (false, self.machine.is_transactional());
        while let Some(event) = self.machine.poll_event() {
            let report = match event {
                Event::Ended(report) => report,
                Event::Problem(problem) => {
                    let detail = self.failures.detail((problem.host, problem.port), problem.cause);
                    let text =
                        detail.map_or_else(|| problem.to_string(), |it| format!("{problem}: {it}"));
                    #[cfg(feature = "tracing")]
                    wakers.push(Line::Problem(text.clone()).into_waker());
                    self.problem = Some(text);
                    continue;
                }
                // These concern fixed storage.
                Event::Full(_) | Event::ReplyTooLarge { .. } => continue,
            };
            let outcome = report.outcome.map_err(|failure| {
                let problem = self.problem.clone().filter(|_| may_be_connection(failure.cause()));
                DeliveryError::new(report.topic, report.partition, failure, problem)
            });
            // In a transaction, the commit tells of a failure.
            let unseen = if outcome.is_ok() || is_transactional { 0 } else { report.count };
            if outcome.is_ok() {
                self.problem = None;
            }
            let Some(slot) = self.batches.get_mut(report.first.batch()) else { continue };
            let part = Part { first: report.first.index(), count: report.count, outcome, unseen };
            if let Some(batch) = slot {
                batch.end(part, wakers);
            }
            has_more |= !report.is_last;
            if let Some(batch) = slot.take_if(|_| report.is_last)
                && batch.lock().ended.iter().any(|part| part.unseen > 0)
            {
                self.failed.push(batch);
            }
        }
        has_more
    }
}

/// A line for the log. It is written as a waker is woken, once the lock is free, since a logger may
/// use the producer.
enum Line {
    Alert(String),
    #[cfg(feature = "tracing")]
    Problem(String),
}

impl Line {
    fn into_waker(self) -> Waker {
        Arc::new(self).into()
    }
}

impl Wake for Line {
    fn wake(self: Arc<Self>) {
        match &*self {
            Self::Alert(text) => log::alert(text),
            #[cfg(feature = "tracing")]
            Self::Problem(text) => tracing::warn!("{text}"),
        }
    }
}

fn may_be_connection(cause: Cause) -> bool {
    match cause {
        Cause::TimedOut(obstacle) | Cause::OutOfRetries(obstacle) | Cause::Closed(obstacle) => {
            !matches!(obstacle, Obstacle::Answer(_))
        }
        _ => false,
    }
}

/// The producer's machine, with the deadlines of the calls that wait.
impl Machine for State {
    fn poll_transmit(
        &mut self,
        now: Duration,
        buffer: &mut [u8],
    ) -> Result<Option<Transmit<'_>>, kafka_cluster::Error> {
        self.machine.poll_transmit(now, buffer)
    }

    fn poll_timeout(&self) -> Option<Duration> {
        self.machine.poll_timeout().into_iter().chain(self.waiting.deadline()).min()
    }

    fn handle_connected(&mut self, now: Duration, link: Link, entropy: [u8; 16]) {
        self.machine.handle_connected(now, link, entropy);
    }

    fn handle_closed(&mut self, now: Duration, link: Link, cause: Disconnect) {
        self.machine.handle_closed(now, link, cause);
    }

    fn frame_len(&mut self, now: Duration, link: Link, received: &[u8]) -> Option<usize> {
        self.machine.frame_len(now, link, received)
    }

    #[cfg(feature = "sasl-oauthbearer")]
    fn handle_token(&mut self, now: Duration, answer: kafka_cluster::TokenAnswer<'_>) {
        self.machine.handle_token(now, answer);
    }

    fn is_stopped(&self) -> bool {
        self.machine.is_stopped()
    }
}

impl Driver for State {
    fn machine(&mut self) -> &mut dyn Machine {
        self
    }

    fn failures(&mut self) -> &mut Failures {
        &mut self.failures
    }

    fn handle_frame(&mut self, now: Duration, link: Link, frame: Frame<'_>) {
        self.machine.handle_frame(now, link, &frame);
        // The network polls the machine after this, so a sender need not wake it.
        self.polls_at = Duration::ZERO;
    }

    fn collect_wakers(&mut self, now: Duration, wakers: &mut Vec<Waker>) -> bool {
        let has_more = self.take_events(wakers);
        self.waiting.collect(
            now,
            self.machine.revision(),
            self.machine.is_ending_transaction(),
            |flush| self.machine.is_flushed(flush),
            wakers,
        );
        // This is the network's last call before it sleeps.
        self.polls_at = self.poll_timeout().unwrap_or(Duration::MAX);
        has_more
    }

    fn handle_end(&mut self, reason: &str, wakers: &mut Vec<Waker>) {
        self.network =
            if self.is_stopped() { Network::Ended } else { Network::Failed(reason.into()) };
        self.machine.stop();
        self.take_events(wakers);
        self.waiting.collect_all(wakers);
        if self.is_abandoned {
            self.log_unseen_failures(wakers);
        }
    }
}
