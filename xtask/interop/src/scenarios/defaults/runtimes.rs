//! Heartbeats and commits go on whatever a handler does to its runtime, and a network that is gone
//! is an error.

use std::collections::BTreeSet;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};
use std::{io, panic};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use futures_core::Stream;
use interop::{Scenario, Topic, WAIT_LIMIT, admin};
use kafka_consumer::assignor::{AssignError, Assignor, Plan, Range, Scratch, Size, View};
use kafka_consumer::driver::{Error, Handle};
use kafka_consumer::member::{self, CloseMode};
use kafka_consumer::{Config, blocking, tokio::Consumer};
use tokio::runtime::{Builder, Runtime};
use xtask::process::wait_for;

use super::each;
use crate::scenarios::stage::Variant::{Classic, Kip848, Old};
use crate::scenarios::stage::reader::close_at_deadline;
use crate::scenarios::stage::{SESSION, Stage};

pub fn scenarios() -> Vec<Scenario> {
    let busy = |runtime, ms| {
        move |stage: &Stage<'_>| busy_handler(stage, runtime, Duration::from_millis(ms))
    };
    let all = [
        each(
            "tokio/busy/multi-thread",
            &[Classic],
            &[Kip848, Old],
            busy(multi_thread as NewRuntime, 1),
        ),
        // A task yields after 128 records, so here they must take longer than a session.
        each("tokio/busy/current-thread", &[Kip848], &[Classic], busy(current_thread, 100)),
        each("tokio/dropped-runtime", &[Classic, Kip848], &[Old], dropped_runtime),
        // Under KIP-848 no code of the application runs on the network's thread.
        each("network-panic/tokio", &[Classic], &[Old], panic_under_tokio),
        each("network-panic/blocking", &[Classic], &[Old], panic_under_blocking),
    ];
    all.into_iter().flatten().collect()
}

type NewRuntime = fn() -> io::Result<Runtime>;

fn multi_thread() -> io::Result<Runtime> {
    Builder::new_multi_thread().enable_all().build()
}

fn current_thread() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

/// A busy member has a backlog of three sessions in each partition. A second one joins, is soon done
/// with its share, and would take the rest if the first missed its heartbeats.
fn busy_handler(stage: &Stage<'_>, runtime: NewRuntime, work: Duration) -> Result<()> {
    let backlog = (3 * SESSION).div_duration_f64(work) as usize;
    let mut topic = stage.brokers.topic_with(backlog)?;
    stage.brokers.grow(&mut topic)?;
    stage.brokers.append(&topic, 1, backlog)?;
    let properties = stage.consumer_with_short_session()?.properties()?;
    let (sender, handled) = mpsc::channel();
    let start =
        |work| Member::start(runtime()?, &properties.config()?, &topic, work, sender.clone());

    let busy = start(work)?;
    let mut records = vec![handled.recv_timeout(WAIT_LIMIT).context("no record came")?];
    let quick = start(Duration::ZERO)?;
    let mut commits = BTreeSet::new();
    wait_for("the backlog to be handled and committed", WAIT_LIMIT, || {
        let committed = admin::committed(&topic, &stage.group)?;
        let ended = committed.values().filter(|&&offset| offset == backlog as i64).count();
        if ended == 1 {
            commits.insert(committed);
        }
        Ok((ended == 2).then_some(()))
    })?;
    busy.stop().and(quick.stop())?;

    records.extend(handled.try_iter());
    let distinct = BTreeSet::from_iter(&records).len();
    ensure!(distinct == 2 * backlog, "{distinct} of {} records were handled", 2 * backlog);
    ensure!(records.len() == distinct, "{} records were handled twice", records.len() - distinct);
    ensure!(commits.len() > 1, "the busy member committed nothing on its way: {commits:?}");
    Ok(())
}

/// A `recv` loop in a spawned task, on a runtime of its own.
struct Member {
    consumer: Handle,
    thread: JoinHandle<Result<()>>,
}

impl Member {
    fn start(
        runtime: Runtime,
        config: &Config<'_>,
        topic: &Topic,
        work: Duration,
        handled: Sender<(i32, i64)>,
    ) -> Result<Self> {
        let mut consumer = runtime.block_on(async { Consumer::new(config) })?;
        consumer.subscribe([&topic.name])?;
        let handle = consumer.handle();
        let task = runtime.spawn(async move {
            loop {
                let record = match consumer.recv().await {
                    Err(error) if error.is_closed() => return Ok(()),
                    other => other?,
                };
                let start = Instant::now();
                while start.elapsed() < work {}
                handled.send((record.partition(), record.offset()))?;
            }
        });
        Ok(Self { consumer: handle, thread: thread::spawn(move || runtime.block_on(task)?) })
    }

    fn stop(self) -> Result<()> {
        self.consumer.start_close(CloseMode::Default, WAIT_LIMIT);
        self.thread.join().unwrap_or_else(|_| Err(anyhow!("its thread panicked")))
    }
}

fn dropped_runtime(stage: &Stage<'_>) -> Result<()> {
    let (topic, runtime) = (stage.brokers.topic_with(100)?, multi_thread()?);
    let consumer = read_ten(&runtime, &stage.consumer().properties()?.config()?, &topic)?;
    drop(runtime);
    current_thread()?.block_on(expect_broken(consumer))
}

fn panic_under_tokio(stage: &Stage<'_>) -> Result<()> {
    let (topic, runtime) = (stage.brokers.topic_with(10)?, multi_thread()?);
    let assignors = [PanicsWhenAskedAgain::leak()];
    let group = member::Config::new(&stage.group).with_assignors(&assignors);
    let consumer = read_ten(&runtime, &Config::new(&topic.bootstrap).with_group(group), &topic)?;
    consumer.rejoin();
    runtime.block_on(runtime.spawn(expect_broken(consumer)))?
}

fn panic_under_blocking(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.topic_with(1)?;
    let assignors = [PanicsWhenAskedAgain::leak()];
    let group = member::Config::new(&stage.group).with_assignors(&assignors);
    let mut consumer = blocking::Consumer::new(&Config::new(&topic.bootstrap).with_group(group))?;
    let _deadline = close_at_deadline(consumer.handle());
    consumer.subscribe([&topic.name])?;
    consumer.recv()?;
    consumer.rejoin();
    let (received, closed) = (consumer.recv().map(|record| record.offset()), consumer.close());
    ensure!(
        matches!((&received, &closed), (Err(Error::Io(_)), Err(Error::Io(_)))),
        "`recv` gave {received:?}, and `close` {closed:?}"
    );
    Ok(())
}

fn read_ten(runtime: &Runtime, config: &Config<'_>, topic: &Topic) -> Result<Consumer> {
    let mut consumer = runtime.block_on(async { Consumer::new(config) })?;
    let _deadline = close_at_deadline(consumer.handle());
    consumer.subscribe([&topic.name])?;
    runtime.block_on(runtime.spawn(async move {
        for _ in 0..10 {
            consumer.recv().await?;
        }
        Ok(consumer)
    }))?
}

/// The stream must give an error and then end, and `close` must fail.
async fn expect_broken(mut consumer: Consumer) -> Result<()> {
    let _deadline = close_at_deadline(consumer.handle());
    let mut items = Vec::new();
    for _ in 0..2 {
        let item = poll_fn(|cx| Pin::new(&mut consumer).poll_next(cx)).await;
        items.push(item.map(|item| item.map(|record| record.offset())));
    }
    match (&items[..], consumer.close().await) {
        ([Some(Err(Error::Io(_))), None], Err(Error::Io(_))) => Ok(()),
        (_, closed) => bail!("the stream gave {items:?}, and `close` {closed:?}"),
    }
}

/// The range assignor for one rebalance.
#[derive(Debug, Default)]
struct PanicsWhenAskedAgain(AtomicBool);

impl PanicsWhenAskedAgain {
    fn leak() -> &'static dyn Assignor {
        Box::leak(Box::<Self>::default())
    }
}

impl Assignor for PanicsWhenAskedAgain {
    fn name(&self) -> &str {
        "panics"
    }

    fn scratch_len(&self, size: &Size) -> usize {
        Range.scratch_len(size)
    }

    fn assign(
        &self,
        view: &View<'_>,
        plan: &mut Plan<'_>,
        scratch: &mut Scratch<'_>,
    ) -> Result<(), AssignError> {
        if self.0.swap(true, Ordering::Relaxed) {
            // Unlike `panic!`, this prints nothing among the results.
            panic::resume_unwind(Box::new("the assignor panics"));
        }
        Range.assign(view, plan, scratch)
    }
}
