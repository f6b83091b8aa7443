//! The runner, in order by key, on one partition with 1,000 keys. The embedded broker serves them,
//! and the clock runs from the first record's handler to the last one's.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use kafka_consumer::runner::{Order, Stopper};
use kafka_consumer::{Config, blocking};
use kafka_sim::Broker;
use kafka_wire::records::{BatchBuilder, NewRecord};

use crate::contender::Role;
use crate::race::Figure;
use crate::rounds::Rounds;

const KEYS: usize = 1000;
const ROUNDS: usize = 3;

#[derive(Clone, Copy)]
pub enum Driver {
    Blocking,
    Tokio,
}

/// The time for each record with handlers that sleep for 1 ms: 100 workers beside one.
pub fn scaling(driver: Driver) -> Result<Vec<Figure>> {
    let sleep = Some(Duration::from_millis(1));
    Ok(vec![
        figure("ours", Role::Ours, driver, 100, 100_000, sleep)?,
        figure("one worker", Role::Peer, driver, 1, 1000, sleep)?,
    ])
}

/// The time for each record with 16 workers whose handler does nothing.
pub fn overhead(driver: Driver) -> Result<Vec<Figure>> {
    Ok(vec![figure("ours", Role::Ours, driver, 16, 1_000_000, None)?])
}

fn figure(
    name: &'static str,
    role: Role,
    driver: Driver,
    workers: usize,
    records: usize,
    sleep: Option<Duration>,
) -> Result<Figure> {
    let (broker, mut costs) = (filled(records)?, Rounds::default());
    for _ in 0..ROUNDS {
        let watch = Arc::new(Stopwatch { records, ..Stopwatch::default() });
        let (servers, run) = (broker.bootstrap(), Run { workers, sleep, watch: watch.clone() });
        match driver {
            Driver::Blocking => run.on_threads(&Config::new(&servers))?,
            Driver::Tokio => {
                tokio::runtime::Runtime::new()?.block_on(run.on_tasks(&Config::new(&servers)))?;
            }
        }
        costs.push(watch.elapsed.wait().as_nanos() as f64 / records as f64);
    }
    Ok(Figure::best_of(name, role, &costs))
}

fn filled(records: usize) -> Result<Broker> {
    let broker = Broker::serve(kafka_sim::Config::new().with_topics(&[("t", 1)]), 0)?;
    let mut buffer = vec![0; 256 * KEYS];
    let mut builder = BatchBuilder::new(&mut buffer)?;
    for key in (0..KEYS).map(usize::to_be_bytes) {
        builder.push(NewRecord::new(0).with_key(Some(&key)).with_value(Some(&[0; 100])))?;
    }
    let batch = builder.finish();
    for _ in 0..records / KEYS {
        broker.with(|cluster, now| cluster.append_batch(now, "t", 0, batch.bytes()))?;
    }
    Ok(broker)
}

struct Run {
    workers: usize,
    sleep: Option<Duration>,
    watch: Arc<Stopwatch>,
}

impl Run {
    fn on_threads(self, config: &Config<'_>) -> Result<()> {
        let (consumer, watch) = (blocking::Consumer::new(config)?, self.watch.clone());
        consumer.assign("t", 0)?;
        let runner = consumer.into_runner(Order::Key, self.workers, move |_| {
            watch.count();
            self.sleep.into_iter().for_each(thread::sleep);
            Ok(())
        });
        self.watch.stopper.get_or_init(|| runner.stopper());
        Ok(runner.run()?)
    }

    async fn on_tasks(self, config: &Config<'_>) -> Result<()> {
        let (consumer, watch) = (kafka_consumer::tokio::Consumer::new(config)?, self.watch.clone());
        consumer.assign("t", 0)?;
        let runner = consumer.into_runner(Order::Key, self.workers, move |_| {
            watch.count();
            async move {
                if let Some(time) = self.sleep {
                    tokio::time::sleep(time).await;
                }
                Ok(())
            }
        });
        self.watch.stopper.get_or_init(|| runner.stopper());
        Ok(tokio::spawn(runner.run()).await??)
    }
}

/// Times so many records, and then stops the runner.
#[derive(Default)]
struct Stopwatch {
    records: usize,
    counted: AtomicUsize,
    start: OnceLock<Instant>,
    elapsed: OnceLock<Duration>,
    stopper: OnceLock<Stopper>,
}

impl Stopwatch {
    fn count(&self) {
        let start = self.start.get_or_init(Instant::now);
        if self.counted.fetch_add(1, Ordering::Relaxed) + 1 == self.records {
            self.elapsed.get_or_init(|| start.elapsed());
            self.stopper.wait().stop();
        }
    }
}
