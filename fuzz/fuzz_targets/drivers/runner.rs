//! An application that gives its consumer to a runner, with a handler that is slow, fails and panics.

use std::panic;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafka_consumer::driver::{self, OwnedRecord};
use kafka_consumer::runner::{Error, Failure, HandlerError, Order, Runner};
use kafka_consumer::tracker::CommitPolicy;
use kafka_fuzz::{check_debug, check_text};

use crate::driver::{Consumer, Either, finish, within};
use crate::records::{Part, Seen, key, seen};
use crate::settings::{Outcome, RunnerSettings};
use crate::stage::{Busy, Stage};

struct Handler {
    stage: Arc<Stage>,
    member: usize,
    settings: RunnerSettings,
    calls: Mutex<Calls>,
}

#[derive(Default)]
struct Calls {
    count: usize,
    running: Vec<Seen>,
    /// Each call that has failed, and each that is so slow that it may time out.
    failed: Vec<Seen>,
    slow: Vec<Seen>,
    succeeded: Vec<Seen>,
}

/// A call of the handler, until it returns, unwinds or is cancelled.
struct Running<'a>(&'a Handler, Seen, #[expect(dead_code, reason = "it counts")] Busy);

pub fn start(stage: &Arc<Stage>, member: usize, consumer: Consumer, settings: RunnerSettings) {
    let (order, concurrency, patience) = (settings.order, settings.concurrency, settings.patience);
    let has_dead_letter = settings.dead_letter.is_some();
    let calls = Mutex::default();
    let handler = Arc::new(Handler { stage: Arc::clone(stage), member, settings, calls });
    let (own, last) = (Arc::clone(&handler), Arc::clone(&handler));
    match consumer {
        Either::Blocking(consumer) => {
            let runner = consumer.into_runner(order, concurrency, move |it| finish(own.handle(it)));
            let runner = match has_dead_letter {
                true => runner.with_dead_letter(move |it, error| last.set_aside(it, &error)),
                false => runner,
            };
            let runner = handler.configure(runner);
            stage.spawn(async move { handler.check_outcome(Some(runner.run())) });
        }
        Either::Tokio(consumer) => {
            let runner = consumer.into_runner(order, concurrency, move |record| {
                let own = Arc::clone(&own);
                async move { own.handle(&record).await }
            });
            let runner = match has_dead_letter {
                true => runner.with_dead_letter(move |it, error| {
                    std::future::ready(last.set_aside(&it, &error))
                }),
                false => runner,
            };
            let runner = handler.configure(runner);
            stage.spawn(async move { handler.check_outcome(within(patience, runner.run()).await) });
        }
    }
}

impl Handler {
    fn configure<C: std::ops::Deref<Target = driver::Handle>>(
        &self,
        runner: Runner<C>,
    ) -> Runner<C> {
        let (stage, member, it) = (Arc::clone(&self.stage), self.member, &self.settings);
        stage.ledger().members[member].stopper = Some(runner.stopper());
        let runner = runner
            .with_retries(it.retries)
            .with_backoff(it.backoff, 2 * it.backoff)
            .with_backlog(it.backlog)
            .with_handler_timeout(it.handler_timeout)
            .with_drain_timeout(it.drain_timeout);
        check_debug(&runner);
        match it.takes_events {
            true => runner.with_events(move |event| stage.hear(member, event)),
            false => runner,
        }
    }

    async fn handle(&self, record: &OwnedRecord) -> Result<(), HandlerError> {
        let record = seen!(record);
        let (time, outcome) = self.begin(record);
        let running = Running(self, record, Busy::new(&self.stage));
        note!(self.stage, "m{} handles {record:?}: {outcome:?} after {time:?}", self.member);
        self.stage.sleep(time).await;
        drop(running);
        let mut calls = self.calls.lock().unwrap();
        match outcome {
            Outcome::Success => {
                calls.succeeded.push(record);
                self.stage.ledger().process(record);
                return Ok(());
            }
            Outcome::Error | Outcome::Panic => calls.failed.push(record),
        }
        drop(calls);
        // Unlike `panic!`, this does not call the fuzzer's hook.
        if outcome == Outcome::Panic {
            panic::resume_unwind(Box::new("as planned"));
        }
        Err("as planned".into())
    }

    /// Checks that the record may start, and gives how its call goes.
    fn begin(&self, record: Seen) -> (Duration, Outcome) {
        let (ledger, calls) = (self.stage.ledger(), &mut *self.calls.lock().unwrap());
        let (log, settings) = (&ledger.logs[record.part.0], &self.settings);
        log.check_is_record(record.offset);
        let must_precede = |offset| match settings.order {
            Order::Partition => true,
            Order::Key => key(offset).is_some() && key(offset) == key(record.offset),
            _ => false,
        };
        let overtaken = log.unprocessed().find(|&it| it < record.offset && must_precede(it));
        assert_eq!(overtaken, None, "{record:?} has started before it");
        let beside =
            calls.running.iter().find(|it| it.part == record.part && must_precede(it.offset));
        assert!(beside.is_none(), "{record:?} has started beside {beside:?}");
        assert!(calls.running.len() < settings.concurrency, "{:?} are running", calls.running);
        assert!(count(&calls.failed, record) <= settings.retries, "{record:?} was tried too often");
        assert_eq!(count(&calls.succeeded, record), 0, "{record:?} was handled before");

        if ledger.repeats_nothing() {
            assert!(!log.is_processed(record.offset), "{record:?} is repeated");
        }

        calls.running.push(record);
        calls.count += 1;
        let (time, outcome) = match ledger.is_finishing {
            true => (Duration::ZERO, Outcome::Success),
            false => settings.calls[calls.count % settings.calls.len()],
        };
        calls.slow.extend((time >= settings.handler_timeout).then_some(record));
        (time, outcome)
    }

    fn set_aside(&self, record: &OwnedRecord, error: &HandlerError) -> Result<(), HandlerError> {
        let record = seen!(record);
        let failures = count(&self.calls.lock().unwrap().failed, record);
        assert_eq!((failures, &*error.to_string()), (self.settings.retries + 1, "as planned"));
        if self.settings.dead_letter != Some(Outcome::Success) {
            return Err("as planned".into());
        }
        self.stage.ledger().process(record);
        Ok(())
    }

    /// There is no outcome if the run was cancelled.
    fn check_outcome(&self, outcome: Option<Result<(), Error>>) {
        let (stage, member, settings) = (&self.stage, self.member, &self.settings);
        note!(stage, "m{member}'s run ends: {outcome:?}");
        let policy = stage.ledger().members[member].settings.offsets.commit_policy();
        let is_usable = settings.concurrency > 0
            && settings.backlog > 0
            && !settings.handler_timeout.is_zero()
            && policy != CommitPolicy::Manual;
        assert_eq!(matches!(outcome, Some(Err(Error::Config(_)))), !is_usable, "{outcome:?}");
        match &outcome {
            Some(Ok(())) => self.check_drained(),
            Some(Err(error)) => self.check_error(error),
            None => {}
        }
        let it = &mut stage.ledger().members[member];
        (it.is_closing, it.has_ended) = (true, true);
    }

    fn check_error(&self, error: &Error) {
        check_text(error);
        match error {
            Error::Record { topic, partition, offset, failure, .. } => {
                let (calls, part) = (self.calls.lock().unwrap(), Part::of(topic, *partition));
                let is_late = matches!(failure, Failure::Timeout(_));
                let mut causes = if is_late { &calls.slow } else { &calls.failed }.iter();
                assert!(causes.any(|it| (it.part, it.offset) == (part, *offset)), "{error}");
                assert!(is_late || error.to_string().ends_with("as planned"), "{error}");
            }
            Error::Consumer(driver::Error::Commit(report)) => assert!(!report.is_success()),
            Error::Consumer(error) => _ = self.stage.hear_error(self.member, error),
            _ => {}
        }
    }

    /// After a stop that nothing has disturbed, the commit covers every record that was handled.
    fn check_drained(&self) {
        let committed = self.stage.committed();
        let (ledger, calls) = (self.stage.ledger(), self.calls.lock().unwrap());
        assert!(calls.running.is_empty(), "{:?} outlast the run", calls.running);
        if ledger.repeats_nothing() {
            let is_committed = |it: &&Seen| committed[it.part.0].is_some_and(|at| at > it.offset);
            let repeated = calls.succeeded.iter().find(|it| !is_committed(it));
            assert!(repeated.is_none(), "{repeated:?} was handled, but {committed:?} is committed");
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        self.0.calls.lock().unwrap().running.retain(|it| it.receipt != self.1.receipt);
    }
}

/// How many of `calls` were for this very delivery of a record.
fn count(calls: &[Seen], record: Seen) -> u32 {
    calls.iter().filter(|it| it.receipt == record.receipt).count() as u32
}
