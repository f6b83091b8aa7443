//! The runner on the virtual clock, where the time that it takes is exact.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafka_consumer::runner::{Error, Order, Stopper};
use kafka_sim::tokio::Simulation;
use kafka_wire::records::{BatchBuilder, NewRecord};
use tokio::task::JoinHandle;
use tokio::time::sleep;

use crate::config;

const KEYS: i64 = 1000;

/// With so many records in each partition of `t`, each with its offset modulo `keys` as its key.
fn filled(seed: u64, partitions: i32, records: i64, keys: i64) -> Simulation {
    let topics = [("t", partitions)];
    let simulation = Simulation::new(kafka_sim::Config::new().with_topics(&topics), seed).unwrap();
    let mut buffer = vec![0; 1 << 20];
    let mut builder = BatchBuilder::new(&mut buffer).unwrap();
    for offset in 0..records {
        builder.push(NewRecord::new(0).with_key(Some(&(offset % keys).to_be_bytes()))).unwrap();
    }
    let batch = builder.finish();
    for partition in 0..partitions {
        simulation.with(|it, now| it.append_batch(now, "t", partition, batch.bytes())).unwrap();
    }
    simulation
}

/// The partition and offset of each record that was handled, with the time at which it ended.
#[derive(Clone, Default)]
struct Handled(Arc<Mutex<Vec<(i32, i64, Duration)>>>);

impl Handled {
    /// Starts a member whose handler takes as long as `time` says for an offset.
    fn start(
        &self,
        simulation: &Simulation,
        workers: usize,
        time: fn(i64) -> Duration,
    ) -> (Stopper, JoinHandle<Result<(), Error>>) {
        let consumer = simulation.consumer(&config(&simulation.bootstrap())).unwrap();
        consumer.subscribe(["t"]).unwrap();
        let shared = (self.clone(), simulation.clone());
        let runner = consumer.into_runner(Order::Key, workers, move |record| {
            let (handled, simulation) = shared.clone();
            async move {
                sleep(time(record.offset())).await;
                let entry = (record.partition(), record.offset(), simulation.now());
                handled.0.lock().unwrap().push(entry);
                Ok(())
            }
        });
        (runner.stopper(), tokio::spawn(runner.run()))
    }

    async fn wait_for(&self, count: usize) -> Vec<(i32, i64, Duration)> {
        for _ in 0..6000 {
            if self.0.lock().unwrap().len() >= count {
                return self.0.lock().unwrap().clone();
            }
            sleep(Duration::from_millis(100)).await;
        }
        panic!("fewer than {count} records were handled in ten minutes");
    }
}

async fn stop((stopper, task): (Stopper, JoinHandle<Result<(), Error>>)) {
    stopper.stop();
    task.await.unwrap().unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_hundred_workers_are_all_kept_busy_by_one_partition() {
    let (simulation, handled) = (filled(0, 1, 10_000, KEYS), Handled::default());
    let member = handled.start(&simulation, 100, |_| Duration::from_millis(1));
    let ends = handled.wait_for(10_000).await;
    stop(member).await;
    // They end in a hundred rounds.
    assert_eq!(ends[9_999].2 - ends[0].2, Duration::from_millis(99));
}

#[tokio::test(start_paused = true)]
async fn members_that_come_and_go_repeat_nothing_and_keep_each_key_in_order() {
    let uneven = |offset: i64| Duration::from_millis(offset as u64 * 37 % 400);
    for seed in 0..3 {
        let (simulation, handled) = (filled(seed, 3, 2000, 20), Handled::default());
        let mut member = handled.start(&simulation, 8, uneven);
        for count in [500, 2500] {
            handled.wait_for(count).await;
            let next = handled.start(&simulation, 8, uneven);
            handled.wait_for(count + 1500).await;
            stop(std::mem::replace(&mut member, next)).await;
        }
        handled.wait_for(6000).await;
        stop(member).await;

        let mut last = BTreeMap::new();
        for (partition, offset, _) in handled.wait_for(6000).await {
            let previous = last.insert((partition, offset % 20), offset);
            assert_eq!(previous, Some(offset - 20).filter(|&it| it >= 0), "seed {seed}");
        }
        for partition in 0..3 {
            assert_eq!(simulation.with(|it, _| it.committed("g", "t", partition)), Some(2000));
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_consumer_that_fails_ends_the_run_once_the_handler_has_returned() {
    let (simulation, handled) = (filled(0, 1, 100, KEYS), Handled::default());
    let servers = simulation.bootstrap();
    let (consumer, process) = simulation.consumer_with_process(&config(&servers)).unwrap();
    consumer.subscribe(["t"]).unwrap();
    let shared = (handled.clone(), process);
    let runner = consumer.into_runner(Order::Partition, 4, move |record| {
        let (handled, process) = shared.clone();
        async move {
            process.kill();
            sleep(Duration::from_secs(10)).await;
            handled.0.lock().unwrap().push((0, record.offset(), Duration::ZERO));
            Ok(())
        }
    });
    assert!(matches!(runner.run().await, Err(Error::Consumer(_))));
    assert_eq!(*handled.0.lock().unwrap(), [(0, 0, Duration::ZERO)]);
}
