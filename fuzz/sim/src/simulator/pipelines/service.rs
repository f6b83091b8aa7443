//! A service that copies records with a pipeline, and is started again whenever it ends.

use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use kafka_consumer::driver::{self as consumer, BatchLimit};
use kafka_consumer::member::ErrorKind;
use kafka_producer::pipeline::{Error, Outcome};
use kafka_producer::transaction::{Reason, Remedy};
use kafka_producer::{Config, Record};

use super::drivers::Driver;
use super::story::{Plot, TRANSACTION_TIMEOUT};
use super::{INPUT, OUTPUT};
use crate::Process;
use crate::simulator::Tally;
use crate::simulator::producing::ms;
use crate::simulator::random::Random;
use crate::simulator::setup::{BOOTSTRAP, Profile, Style};
use crate::simulator::timeline::Timeline;

/// What the services and the story share. A clone is the same.
#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<State>>);

#[derive(Default)]
pub(super) struct State {
    pub phase: Phase,
    /// Every start of a pipeline so far.
    pub starts: Vec<Start>,
    /// Every transaction that had records.
    pub attempts: Vec<Attempt>,
    /// The group's coordinator may have moved.
    pub has_group_moved: bool,
    pub tally: Tally,
    last_attempt: usize,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Phase {
    #[default]
    Faults,
    Recovery,
    Over,
}

pub(super) struct Start {
    pub member: usize,
    pub process: Process,
    pub is_running: bool,
    pub is_killed: bool,
    pub must_leave: bool,
    /// Another service has started with its ids, so it is not started again.
    pub is_replaced: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Ending {
    Commit,
    Abort,
    Drop,
}

/// One transaction: how it is to go, and then how it went.
#[derive(Debug)]
pub(super) struct Attempt {
    /// The key of its output.
    pub name: String,
    pub limit: BatchLimit,
    pub takes_events: bool,
    pub flushes: bool,
    pub work: Duration,
    pub ending: Ending,
    /// After so long its future is dropped.
    pub patience: Option<Duration>,
    pub records: usize,
    pub is_cancelled: bool,
    /// Its commit was called, and nothing has ruled out that it succeeds.
    pub may_commit: bool,
    pub is_committed: bool,
}

pub(super) struct Service {
    pub member: usize,
    pub plot: Plot,
    pub random: Random,
    pub shared: Shared,
    pub timeline: Timeline,
}

impl Shared {
    pub fn lock(&self) -> MutexGuard<'_, State> {
        // The story must still end its threads after one of them has failed a check.
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Attempt {
    pub fn copy_of<'a>(&'a self, input: &consumer::Record<'a>) -> Record<'a> {
        let copy = Record::nullable(OUTPUT, Some(self.name.as_bytes()), input.value());
        copy.with_partition(input.partition())
    }
}

impl Service {
    pub async fn run(mut self, driver: impl Driver) {
        while self.shared.lock().phase != Phase::Over {
            let start = self.run_pipeline(&driver).await;
            if self.shared.lock().starts[start].is_replaced {
                return;
            }
            driver.sleep(ms(self.random.pick(&[1, 300, 3000]))).await;
        }
    }

    /// Gives its place among the starts.
    async fn run_pipeline<D: Driver>(&mut self, driver: &D) -> usize {
        let (mut pipeline, start) = self.start(driver);
        loop {
            let (phase, must_leave) = {
                let state = self.shared.lock();
                (state.phase, state.starts[start].must_leave)
            };
            if must_leave || phase == Phase::Over {
                break;
            }
            let mut attempt = self.plan(phase);
            let mut result = driver.transact(&mut pipeline, &mut attempt).await;
            let must_retry = result.as_ref().is_err_and(|it| it.remedy() == Remedy::Retry);
            if attempt.may_commit && (attempt.is_cancelled || must_retry) && self.random.one_in(2) {
                result = D::settle(&mut pipeline).await;
            }
            if attempt.records > 0 || result.is_err() {
                let text = format_args!("start {start}: {result:?} of {attempt:?}");
                self.timeline.note(driver.now(), text);
            }
            if !self.conclude(start, attempt, result) {
                break;
            }
        }
        if self.random.one_in(2) {
            let closed = D::close(pipeline).await;
            self.timeline.note(driver.now(), format_args!("start {start} has closed: {closed:?}"));
        }
        self.shared.lock().starts[start].is_running = false;
        start
    }

    fn start<D: Driver>(&mut self, driver: &D) -> (D::Pipeline, usize) {
        let (Plot { setup, members, keeps_ids, .. }, member) = (self.plot, self.member);
        let start = self.shared.lock().starts.len();
        let profile = Profile { fixed: false, ..setup.profile(&mut self.random) };
        let input = setup.config(member, &profile);
        let id = format!("copier-{}", if keeps_ids { member } else { start });
        let output = Config::new(BOOTSTRAP).with_transactional_id(&id);
        let output = output
            .with_cluster(output.cluster().with_request_timeout(setup.timings().request_timeout))
            .with_transaction_timeout(TRANSACTION_TIMEOUT)
            .with_delivery_timeout(ms(self.random.pick(&[2000, 120_000])))
            .with_max_block(ms(self.random.pick(&[1000, 60_000])));
        let (pipeline, consumer, process) = driver.start(&input, &output);
        if setup.style == Style::ByHand {
            let own = (member as i32..setup.partitions[0]).step_by(members);
            own.for_each(|partition| consumer.assign(INPUT, partition).unwrap());
        } else {
            consumer.subscribe([INPUT]).unwrap();
        }
        self.timeline.note(driver.now(), format_args!("start {start} is of member {member}"));
        self.shared.lock().starts.push(Start {
            member,
            process,
            is_running: true,
            is_killed: false,
            must_leave: false,
            is_replaced: false,
        });
        (pipeline, start)
    }

    fn plan(&mut self, phase: Phase) -> Attempt {
        let (random, mut state) = (&mut self.random, self.shared.lock());
        state.last_attempt += 1;
        let has_faults = phase == Phase::Faults;
        let mut now_and_then = |count| has_faults && random.one_in(count);
        let (is_slow, gives_up, is_impatient) = (now_and_then(8), now_and_then(6), now_and_then(5));
        Attempt {
            name: state.last_attempt.to_string(),
            limit: BatchLimit::new(random.pick(&[2, 5, 100]), ms(random.pick(&[400, 1500]))),
            takes_events: random.one_in(4),
            flushes: random.one_in(3),
            // The slow ones outlast a heartbeat, `max.poll.interval.ms` and the transaction's timeout.
            work: ms(random.pick(if is_slow { &[1500, 7000, 14_000] } else { &[0, 20, 300] })),
            ending: match gives_up {
                true => random.pick(&[Ending::Abort, Ending::Drop]),
                false => Ending::Commit,
            },
            patience: is_impatient.then(|| ms(random.pick(&[1, 30, 450, 2000]))),
            records: 0,
            is_cancelled: false,
            may_commit: false,
            is_committed: false,
        }
    }

    /// Says whether the pipeline can go on.
    fn conclude(
        &self,
        start: usize,
        mut attempt: Attempt,
        result: Result<Option<Outcome>, Error>,
    ) -> bool {
        let mut state = self.shared.lock();
        let remedy = result.as_ref().err().map(Error::remedy);
        let has_twin = state.starts.iter().any(|it| it.member == self.member && it.is_replaced);
        let name = match &result {
            Ok(_) if attempt.records == 0 => return true,
            Ok(Some(Outcome::Committed)) => "committed",
            Ok(Some(Outcome::Aborted(Reason::StaleMember))) => "aborted by a rebalance",
            Ok(Some(Outcome::Aborted(_))) => "aborted by other trouble",
            Ok(None) if attempt.is_cancelled && attempt.may_commit => "cancelled in its commit",
            Ok(None) if attempt.is_cancelled => "cancelled before its commit",
            Ok(None) => "given up",
            Err(_) if state.starts[start].is_killed => "error: killed",
            Err(error) => match error.remedy() {
                Remedy::Retry if error.may_be_committed() => "error: a commit in doubt",
                Remedy::Retry | Remedy::Abort => "error: go on",
                Remedy::StartAfresh => "error: start afresh",
                Remedy::Stop if has_twin => "error: fenced",
                // A coordinator that moves starts a dead member's session again, so its successor
                // takes it for a process that is alive.
                Remedy::Stop if is_instance_id_in_use(error) && state.has_group_moved => {
                    "error: a static member's place is still taken"
                }
                Remedy::Stop => panic!("start {start} is told to stop, with no cause: {error}"),
            },
        };
        state.tally.add("pipelines: transaction", name, 1);
        match result {
            Ok(Some(Outcome::Committed)) => attempt.is_committed = true,
            Ok(Some(Outcome::Aborted(_))) => attempt.may_commit = false,
            Ok(None) => {}
            Err(error) => attempt.may_commit &= error.may_be_committed(),
        }
        state.attempts.push(attempt);
        !matches!(remedy, Some(Remedy::StartAfresh | Remedy::Stop))
    }
}

fn is_instance_id_in_use(error: &Error) -> bool {
    let Error::Consumer(consumer::Error::Consumer(error)) = error else { return false };
    matches!(&**error, kafka_consumer::Error::Group(it) if it.kind() == ErrorKind::InstanceIdInUse)
}
