//! Batches, acks through an offset, partition streams, giving back, the limit on work in flight, and
//! the runner's retries and dead letters, on each driver. Each reads the whole topic in a group of its
//! own, and must commit it all.

use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use interop::{Context, Topic, WAIT_LIMIT, admin};
use kafka_consumer::driver::{Batch, BatchLimit, Event, Handle, OwnedRecord};
use kafka_consumer::runner::{HandlerError, Order, Stopper};
use kafka_consumer::{Config, blocking, member};

use super::group::Place;

const PARTITIONS: i32 = 2;
const EACH: i64 = 100;
const RECORDS: usize = PARTITIONS as usize * EACH as usize;
const BATCH: u32 = 64;
/// The feature that is run with a limit on work in flight, and that limit, which divides `RECORDS`.
const IN_FLIGHT: &str = "in-flight";
const MOST_IN_FLIGHT: usize = 40;
/// The record that is given back, or whose handler always fails.
const AWKWARD: Place = (0, 10);
/// The record whose handler fails twice.
const FLAKY: Place = (1, 20);
const DELAY: Duration = Duration::from_secs(1);
const TICK: Duration = Duration::from_millis(50);

pub fn on_threads(cx: &Context<'_>) -> Result<()> {
    let setup = Setup::new(cx)?;
    let subscribed = |feature| setup.subscribed(feature, blocking::Consumer::new);

    let (mut consumer, mut places) = (subscribed("batches")?, Vec::new());
    while setup.wants_more(places.len())? {
        let batch = consumer.recv_batch(BatchLimit::new(BATCH, TICK))?;
        take_batch(&batch, &consumer, &mut places)?;
    }
    consumer.close()?;
    check_order(places)?;

    let (mut consumer, mut held) = (subscribed(IN_FLIGHT)?, Held::default());
    while setup.wants_more(held.acked.len())? {
        consumer.poll(TICK)?;
        held.take(consumer.take_record(), &consumer)?;
    }
    consumer.close()?;
    check_order(held.acked)?;

    let (mut consumer, mut readers) = (subscribed("streams")?, Vec::new());
    let places = Arc::new(Mutex::new(Vec::new()));
    while setup.wants_more(places.lock().unwrap().len())? {
        let Some(Event::Assigned { partitions, .. }) = consumer.poll(TICK)? else { continue };
        for it in partitions {
            let records = consumer.split(&it.topic, it.partition)?;
            let (handle, places) = (consumer.handle(), places.clone());
            readers.push(thread::spawn(move || {
                records.for_each(|record| take_streamed(&record, it.partition, &handle, &places));
            }));
        }
    }
    consumer.unsubscribe();
    while !readers.iter().all(|reader| reader.is_finished()) {
        setup.check_time()?;
        consumer.poll(TICK)?;
    }
    consumer.close()?;
    check_order(places.lock().unwrap().clone())?;

    let (mut consumer, mut returns) = (subscribed("give-back")?, Returns::default());
    while setup.wants_more(returns.acked.len())? {
        if let Some(Event::Record(_)) = consumer.poll(TICK)? {
            returns.take(&consumer.take_record().unwrap(), &consumer)?;
        }
    }
    consumer.close()?;
    returns.check()?;

    let service = Arc::new(Service::default());
    let (handler, dead_letter) = (service.clone(), service.clone());
    let runner = subscribed("runner")?
        .into_runner(Order::Partition, 4, move |record| handler.handle(record))
        .with_dead_letter(move |record, error| dead_letter.set_aside(record, &error));
    service.stop_in_time(runner.stopper());
    runner.run()?;
    service.check()?;
    setup.check_commits()
}

pub fn on_tokio(cx: &Context<'_>) -> Result<()> {
    let (setup, runtime) = (Setup::new(cx)?, tokio::runtime::Runtime::new()?);
    runtime.block_on(runtime.spawn(in_task(setup)))??.check_commits()
}

async fn in_task(setup: Setup) -> Result<Setup> {
    use tokio::time::timeout;
    let subscribed = |feature| setup.subscribed(feature, kafka_consumer::tokio::Consumer::new);

    let (mut consumer, mut places) = (subscribed("batches")?, Vec::new());
    while setup.wants_more(places.len())? {
        let batch = consumer.recv_batch(BatchLimit::new(BATCH, TICK)).await?;
        take_batch(&batch, &consumer, &mut places)?;
    }
    consumer.close().await?;
    check_order(places)?;

    let (mut consumer, mut held) = (subscribed(IN_FLIGHT)?, Held::default());
    while setup.wants_more(held.acked.len())? {
        let record = timeout(TICK, consumer.recv_owned()).await.ok().transpose()?;
        held.take(record, &consumer)?;
    }
    consumer.close().await?;
    check_order(held.acked)?;

    let (mut consumer, mut readers) = (subscribed("streams")?, Vec::new());
    let places = Arc::new(Mutex::new(Vec::new()));
    let count = || places.lock().unwrap().len();
    while setup.wants_more(count())? {
        let Ok(event) = timeout(TICK, consumer.recv_event()).await else { continue };
        let Event::Assigned { partitions, .. } = event? else { continue };
        for it in partitions {
            let mut records = consumer.split(&it.topic, it.partition)?;
            let (handle, places) = (consumer.handle(), places.clone());
            readers.push(tokio::spawn(async move {
                while let Some(record) = records.recv().await {
                    take_streamed(&record, it.partition, &handle, &places);
                }
            }));
        }
    }
    consumer.unsubscribe();
    while !readers.iter().all(|reader| reader.is_finished()) {
        setup.check_time()?;
        timeout(TICK, consumer.recv_event()).await.ok().transpose()?;
    }
    consumer.close().await?;
    check_order(places.lock().unwrap().clone())?;

    let (mut consumer, mut returns) = (subscribed("give-back")?, Returns::default());
    while returns.acked.len() < RECORDS {
        let record = timeout(WAIT_LIMIT, consumer.recv_owned()).await??;
        returns.take(&record, &consumer)?;
    }
    consumer.close().await?;
    returns.check()?;

    let service = Arc::new(Service::default());
    let (handler, dead_letter) = (service.clone(), service.clone());
    let runner = subscribed("runner")?
        .into_runner(Order::Partition, 4, move |record| std::future::ready(handler.handle(&record)))
        .with_dead_letter(move |record, error| {
            std::future::ready(dead_letter.set_aside(&record, &error))
        });
    service.stop_in_time(runner.stopper());
    runner.run().await?;
    service.check()?;
    Ok(setup)
}

struct Setup {
    topic: Topic,
    start: Instant,
}

impl Setup {
    fn new(cx: &Context<'_>) -> Result<Self> {
        let topic = cx.topic(&*cx.kafka()?, PARTITIONS as u32)?;
        for partition in 0..PARTITIONS {
            admin::append(&topic, partition, &["a value"; EACH as usize])?;
        }
        Ok(Self { topic, start: Instant::now() })
    }

    fn subscribed<C: std::ops::Deref<Target = Handle>>(
        &self,
        feature: &str,
        new: fn(&Config<'_>) -> Result<C, kafka_consumer::driver::Error>,
    ) -> Result<C> {
        let group = format!("{}-{feature}", self.topic.name);
        let mut config = Config::new(&self.topic.bootstrap).with_group(member::Config::new(&group));
        if feature == IN_FLIGHT {
            let offsets = config.offsets().with_max_in_flight_records(MOST_IN_FLIGHT as u32);
            config = config.with_offsets(offsets);
        }
        let consumer = new(&config)?;
        consumer.subscribe([&self.topic.name])?;
        Ok(consumer)
    }

    fn wants_more(&self, records: usize) -> Result<bool> {
        self.check_time().map(|()| records < RECORDS)
    }

    fn check_time(&self) -> Result<()> {
        ensure!(self.start.elapsed() < WAIT_LIMIT, "it did not finish in time");
        Ok(())
    }

    fn check_commits(&self) -> Result<()> {
        for feature in ["batches", IN_FLIGHT, "streams", "give-back", "runner"] {
            let offsets = admin::committed(&self.topic, &format!("{}-{feature}", self.topic.name))?;
            ensure!(offsets.values().eq(&[EACH; 2]), "with {feature} it committed {offsets:?}");
        }
        Ok(())
    }
}

fn place(record: &OwnedRecord) -> Place {
    (record.partition(), record.offset())
}

fn all_places() -> impl Iterator<Item = Place> {
    (0..PARTITIONS).flat_map(|partition| (0..EACH).map(move |offset| (partition, offset)))
}

/// Every record came once, and each partition in order.
fn check_order(mut places: Vec<Place>) -> Result<()> {
    places.sort_by_key(|&(partition, _)| partition);
    ensure!(places.iter().copied().eq(all_places()), "the records came as {places:?}");
    Ok(())
}

fn take_batch(batch: &Batch, consumer: &Handle, places: &mut Vec<Place>) -> Result<()> {
    ensure!(batch.len() <= BATCH as usize, "a batch has {} records", batch.len());
    places.extend(batch.iter().map(|record| (record.partition(), record.offset())));
    consumer.ack_batch(batch);
    Ok(())
}

/// It notes the stream's partition and not the record's, so that a stray record spoils the order.
fn take_streamed(
    record: &OwnedRecord,
    partition: i32,
    consumer: &Handle,
    places: &Mutex<Vec<Place>>,
) {
    consumer.ack(record.receipt());
    places.lock().unwrap().push((partition, record.offset()));
}

/// Keeps records until the limit has stopped delivery, and then acks through the last of each partition.
#[derive(Default)]
struct Held {
    records: Vec<OwnedRecord>,
    acked: Vec<Place>,
}

impl Held {
    /// There is no record if none came for a while.
    fn take(&mut self, record: Option<OwnedRecord>, consumer: &Handle) -> Result<()> {
        if let Some(record) = record {
            self.records.push(record);
            ensure!(self.records.len() <= MOST_IN_FLIGHT, "it delivered more than the limit");
        } else if self.records.len() == MOST_IN_FLIGHT {
            for partition in 0..PARTITIONS {
                if let Some(last) = self.records.iter().rfind(|it| it.partition() == partition) {
                    consumer.ack_through(last.receipt());
                }
            }
            self.acked.extend(self.records.drain(..).map(|record| place(&record)));
        }
        Ok(())
    }
}

/// Gives one record back twice, and acks the others.
#[derive(Default)]
struct Returns {
    acked: Vec<Place>,
    given_back: Vec<Instant>,
}

impl Returns {
    fn take(&mut self, record: &OwnedRecord, consumer: &Handle) -> Result<()> {
        if place(record) == AWKWARD {
            ensure!(record.attempt() as usize == self.given_back.len(), "its attempt is wrong");
            ensure!(self.given_back.iter().all(|at| at.elapsed() >= DELAY), "it came back early");
            if self.given_back.len() < 2 {
                self.given_back.push(Instant::now());
                consumer.give_back(record, DELAY);
                return Ok(());
            }
        }
        consumer.ack(record.receipt());
        self.acked.push(place(record));
        Ok(())
    }

    fn check(mut self) -> Result<()> {
        let position = |place| self.acked.iter().position(|&acked| acked == place);
        let went_on = position((AWKWARD.0, AWKWARD.1 + 1)) < position(AWKWARD);
        ensure!(went_on, "the partition waited for the record that was given back");
        self.acked.sort_unstable();
        check_order(self.acked)
    }
}

/// The handlers of a runner, which they stop after the last record.
#[derive(Default)]
struct Service {
    calls: Mutex<Vec<Place>>,
    dead_letters: Mutex<Vec<(Place, String)>>,
    stopper: OnceLock<Stopper>,
}

impl Service {
    fn stop_in_time(&self, stopper: Stopper) {
        self.stopper.get_or_init(|| stopper.clone());
        thread::spawn(move || {
            thread::sleep(WAIT_LIMIT);
            stopper.stop();
        });
    }

    fn handle(&self, record: &OwnedRecord) -> Result<(), HandlerError> {
        let mut calls = self.calls.lock().unwrap();
        calls.push(place(record));
        if calls.len() == Self::expected_calls().count() {
            self.stopper.wait().stop();
        }
        let attempts = calls.iter().filter(|&&call| call == place(record)).count();
        match (place(record), attempts) {
            (AWKWARD, _) | (FLAKY, ..=2) => Err(format!("failure {attempts}").into()),
            _ => Ok(()),
        }
    }

    fn set_aside(&self, record: &OwnedRecord, error: &HandlerError) -> Result<(), HandlerError> {
        self.dead_letters.lock().unwrap().push((place(record), error.to_string()));
        Ok(())
    }

    fn expected_calls() -> impl Iterator<Item = Place> {
        all_places().flat_map(|place| match place {
            AWKWARD => vec![place; 6],
            FLAKY => vec![place; 3],
            _ => vec![place],
        })
    }

    fn check(&self) -> Result<()> {
        let (mut calls, dead) = (self.calls.lock().unwrap(), self.dead_letters.lock().unwrap());
        calls.sort_by_key(|&(partition, _)| partition);
        ensure!(calls.iter().copied().eq(Self::expected_calls()), "the calls were {calls:?}");
        ensure!(*dead == [(AWKWARD, "failure 6".into())], "the dead letters are {dead:?}");
        Ok(())
    }
}
