//! The runner. Its workers and its dispatcher are the same on both drivers, so most tests use threads.

use std::collections::BTreeMap;
use std::future::pending;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Barrier, Mutex};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use kafka_consumer::blocking::Consumer;
use kafka_consumer::driver::{Event, OwnedRecord};
use kafka_consumer::member::CloseMode;
use kafka_consumer::runner::{Error, Failure, HandlerError, Order, Runner, Stopper};
use kafka_consumer::tracker::{self, CommitPolicy, Scope, Target};
use kafka_sim::Broker;
use kafka_wire::records::{BatchBuilder, NewRecord};

use crate::{TIMEOUT, broker, committed, config};

const KEYS: i64 = 4;
const MILLISECOND: Duration = Duration::from_millis(1);

/// With so many records, each with its offset modulo `KEYS` as its key.
fn keyed(records: i64) -> Broker {
    let (broker, mut buffer) = (broker(0), vec![0; 1 << 20]);
    let mut builder = BatchBuilder::new(&mut buffer).unwrap();
    for offset in 0..records {
        builder.push(NewRecord::new(0).with_key(Some(&(offset % KEYS).to_be_bytes()))).unwrap();
    }
    let batch = builder.finish();
    broker.with(|cluster, now| cluster.append_batch(now, "t", 0, batch.bytes())).unwrap();
    broker
}

fn subscribed(broker: &Broker) -> Consumer {
    let consumer = Consumer::new(&config(&broker.bootstrap())).unwrap();
    consumer.subscribe(["t"]).unwrap();
    consumer
}

fn subscribed_on_tokio(broker: &Broker) -> kafka_consumer::tokio::Consumer {
    let consumer = kafka_consumer::tokio::Consumer::new(&config(&broker.bootstrap())).unwrap();
    consumer.subscribe(["t"]).unwrap();
    consumer
}

#[track_caller]
fn wait_until(check: impl Fn() -> bool) {
    let start = Instant::now();
    while !check() {
        assert!(start.elapsed() < TIMEOUT);
        thread::sleep(MILLISECOND);
    }
}

/// The offsets for which a handler was called, and a gate at which it can be kept waiting.
#[derive(Clone, Default)]
struct Calls {
    offsets: Arc<Mutex<Vec<i64>>>,
    is_open: Arc<AtomicBool>,
}

impl Calls {
    /// A handler that notes each call, and then does as `act` says.
    fn handler(
        &self,
        act: impl Fn(i64, &Self) -> Result<(), HandlerError> + Send + Sync + 'static,
    ) -> impl Fn(&OwnedRecord) -> Result<(), HandlerError> + Send + Sync + 'static {
        let calls = self.clone();
        move |record| {
            calls.offsets.lock().unwrap().push(record.offset());
            act(record.offset(), &calls)
        }
    }

    /// A handler that waits at the gate with this record.
    fn stalling_at(
        &self,
        stalled: i64,
    ) -> impl Fn(&OwnedRecord) -> Result<(), HandlerError> + Send + Sync + 'static {
        self.handler(move |offset, calls| {
            wait_until(|| offset != stalled || calls.is_open.load(Ordering::Relaxed));
            Ok(())
        })
    }

    fn open(&self) {
        self.is_open.store(true, Ordering::Relaxed);
    }

    fn get(&self) -> Vec<i64> {
        self.offsets.lock().unwrap().clone()
    }

    fn sorted(&self) -> Vec<i64> {
        let mut offsets = self.get();
        offsets.sort_unstable();
        offsets
    }

    #[track_caller]
    fn wait_for(&self, count: usize) {
        wait_until(|| self.get().len() >= count);
    }
}

struct Running(Stopper, JoinHandle<Result<(), Error>>);

impl Running {
    fn start(runner: Runner<Consumer>) -> Self {
        Self(runner.stopper(), thread::spawn(|| runner.run()))
    }

    fn stop(self) {
        self.0.stop();
        self.1.join().unwrap().unwrap();
    }
}

#[track_caller]
fn failure(result: Result<(), Error>) -> (i64, Failure) {
    match result {
        Err(Error::Record { offset, failure, .. }) => (offset, failure),
        other => panic!("{other:?}"),
    }
}

#[test]
fn keys_run_at_once_and_each_stays_in_order_through_retries() {
    let (broker, calls, together) = (keyed(3000), Calls::default(), Barrier::new(KEYS as usize));
    let handler = calls.handler(move |offset, calls| {
        if offset < KEYS {
            together.wait();
        }
        let fails =
            offset % 100 == 50 && calls.get().iter().filter(|&&it| it == offset).count() < 3;
        if fails { Err("not yet".into()) } else { Ok(()) }
    });
    let runner = subscribed(&broker).into_runner(Order::Key, 8, handler);
    let running = Running::start(runner.with_backoff(MILLISECOND, MILLISECOND));
    calls.wait_for(3000 + 30 * 2);
    running.stop();
    let mut last = BTreeMap::new();
    assert!(calls.get().iter().all(|&offset| last.insert(offset % KEYS, offset) <= Some(offset)));
    assert_eq!(committed(&broker), Some(3000));
}

#[test]
fn records_without_a_key_wait_for_no_other() {
    let (broker, calls) = (broker(1), Calls::default());
    let running =
        Running::start(subscribed(&broker).into_runner(Order::Key, 2, calls.stalling_at(0)));
    calls.wait_for(100);
    calls.open();
    running.stop();
    assert_eq!(committed(&broker), Some(100));
}

#[test]
fn a_stalled_partition_fills_only_its_own_backlog_and_a_pause_stays() {
    let (broker, calls) = (keyed(1000), Calls::default());
    broker.with(|cluster, now| {
        cluster.grow_topic(now, "t", 3).unwrap();
        for partition in [1, 2] {
            cluster.append(now, "t", partition, [[0]; 500]).unwrap();
        }
    });
    let (consumer, stalling) = (subscribed(&broker), calls.stalling_at(0));
    consumer.pause(Scope::Partition("t", 2)).unwrap();
    let handle = consumer.handle();
    let handler = move |record: &OwnedRecord| match record.partition() {
        0 => stalling(record),
        _ => Ok(()),
    };
    let running =
        Running::start(consumer.into_runner(Order::Partition, 2, handler).with_backlog(10));
    let processed = |partition| {
        let all = handle.partitions();
        all.iter().find(|it| it.partition == partition)?.processed.map(|it| it.offset())
    };
    wait_until(|| processed(1) == Some(500));
    assert!(handle.statistics().records <= 510);
    calls.open();
    wait_until(|| processed(0) == Some(1000));
    assert_eq!(handle.statistics().records, 1500);
    running.stop();
}

#[test]
fn a_limit_below_the_backlog_still_holds() {
    let (broker, calls) = (keyed(100), Calls::default());
    let (servers, limit) = (broker.bootstrap(), tracker::Config::new().with_max_unfinished(3));
    let consumer = Consumer::new(&config(&servers).with_offsets(limit)).unwrap();
    consumer.subscribe(["t"]).unwrap();
    let handle = consumer.handle();
    let running = Running::start(consumer.into_runner(Order::Key, 4, calls.stalling_at(0)));
    // The records 0, 4 and 8 have the stalled key.
    wait_until(|| handle.statistics().records == 9 && calls.get().len() == 7);
    handle.commit_blocking().unwrap();
    assert_eq!(handle.statistics().records, 9);
    calls.open();
    calls.wait_for(100);
    running.stop();
}

#[test]
fn a_hand_over_finishes_what_lies_below_the_highest_record_started_and_no_more() {
    let (broker, calls, second) = (keyed(1000), Calls::default(), Calls::default());
    let consumer = subscribed(&broker);
    let (handle, gate) = (consumer.handle(), calls.clone());
    let runner = consumer.into_runner(Order::Key, 4, calls.stalling_at(0)).with_backlog(10);
    let running = Running::start(runner.with_events(move |event| {
        if matches!(event, Event::Revoked { .. }) {
            gate.open();
        }
    }));
    // The backlog fills with the ten records from 0 to 36 that have the stalled key.
    wait_until(|| handle.statistics().records == 37 && calls.get().len() == 28);
    handle.unsubscribe();
    wait_until(|| handle.partitions().is_empty());
    assert_eq!((calls.sorted(), committed(&broker)), (Vec::from_iter(0..36), Some(36)));
    running.stop();

    let next =
        Running::start(subscribed(&broker).into_runner(Order::None, 4, second.stalling_at(-1)));
    second.wait_for(1000 - 36);
    next.stop();
    assert_eq!(second.sorted(), Vec::from_iter(36..1000));
}

#[test]
fn records_that_were_queued_before_a_seek_are_not_started() {
    let (broker, calls) = (keyed(100), Calls::default());
    let consumer = subscribed(&broker);
    let handle = consumer.handle();
    let running = Running::start(consumer.into_runner(Order::Partition, 4, calls.stalling_at(0)));
    wait_until(|| handle.statistics().records == 100 && calls.get() == [0]);
    handle.seek("t", 0, Target::offset(98)).unwrap();
    wait_until(|| handle.statistics().records == 102);
    assert_eq!(calls.get(), [0]);
    calls.open();
    calls.wait_for(3);
    running.stop();
    assert_eq!((calls.get(), committed(&broker)), (vec![0, 98, 99], Some(100)));
}

#[test]
fn a_record_that_cannot_be_handled_ends_the_run_and_is_not_committed() {
    let run = |set_up: fn(Runner<Consumer>) -> Runner<Consumer>| {
        let (broker, calls) = (keyed(100), Calls::default());
        let handler =
            calls.handler(|offset, _| if offset == 7 { Err("bad".into()) } else { Ok(()) });
        let runner = subscribed(&broker).into_runner(Order::Partition, 4, handler).with_retries(1);
        let error = set_up(runner).run().unwrap_err().to_string();
        assert_eq!((calls.get(), committed(&broker)), (vec![0, 1, 2, 3, 4, 5, 6, 7, 7], Some(7)));
        error
    };
    assert!(run(|runner| runner).ends_with("no dead-letter handler: bad"));
    assert_eq!(
        run(|runner| runner.with_dead_letter(|_, error| Err(format!("no room for {error}").into()))),
        "the runner stopped at offset 7 of t-0: the dead-letter handler failed: no room for bad"
    );
    assert!(run(|runner| runner.with_dead_letter(|_, _| panic!("oh"))).ends_with("panicked: oh"));
}

#[test]
fn a_panic_acks_nothing_and_the_other_handlers_finish() {
    let (broker, calls) = (keyed(100), Calls::default());
    let consumer = subscribed(&broker);
    let handle = consumer.handle();
    let handler = calls.handler(move |offset, _| {
        assert_ne!(offset, 9);
        // The runner pauses the consumer when it starts to stop.
        wait_until(|| offset != 0 || handle.partitions()[0].paused);
        Ok(())
    });
    let (offset, failure) = failure(consumer.into_runner(Order::Key, 4, handler).run());
    assert!(matches!((offset, failure), (9, Failure::Panic(_))));
    assert_eq!(committed(&broker), Some(9));
    assert!(calls.get().iter().all(|&offset| offset % KEYS != 1 || offset <= 9));
}

#[test]
fn a_thread_that_hangs_ends_the_run() {
    let (broker, calls) = (keyed(100), Calls::default());
    let runner = subscribed(&broker).into_runner(Order::Partition, 2, calls.stalling_at(3));
    let (offset, failure) = failure(runner.with_handler_timeout(Duration::from_secs(1)).run());
    assert!(matches!((offset, failure), (3, Failure::Timeout(_))));
    assert_eq!(committed(&broker), Some(3));
    calls.open();
}

#[test]
fn closing_the_consumer_ends_the_run_once_the_handlers_have_returned() {
    let (broker, calls) = (keyed(100), Calls::default());
    let consumer = subscribed(&broker);
    let (handle, gate) = (consumer.handle(), calls.clone());
    let runner = consumer.into_runner(Order::Partition, 2, calls.stalling_at(3));
    let running = Running::start(runner.with_events(move |event| {
        if matches!(event, Event::Closed) {
            gate.open();
        }
    }));
    calls.wait_for(4);
    handle.start_close(CloseMode::Default, TIMEOUT);
    running.1.join().unwrap().unwrap();
    assert_eq!((calls.get(), committed(&broker)), (vec![0, 1, 2, 3], Some(3)));
}

#[test]
fn records_that_are_gone_end_the_run_unless_the_application_takes_events() {
    let with_gap = || {
        let broker = broker(2);
        broker.with(|cluster, now| {
            cluster.set_committed(now, "g", "t", 0, 10).unwrap();
            cluster.delete_records(now, "t", 0, 100).unwrap();
        });
        broker
    };
    let broker = with_gap();
    let error = subscribed(&broker).into_runner(Order::None, 1, |_| Ok(())).run().unwrap_err();
    assert!(matches!(error, Error::Consumer(kafka_consumer::driver::Error::Problem(_))));

    let (broker, calls) = (with_gap(), Calls::default());
    let runner = subscribed(&broker).into_runner(Order::None, 1, calls.stalling_at(100));
    let gate = calls.clone();
    let running = Running::start(runner.with_events(move |event| {
        if matches!(event, Event::Problem(problem) if problem.needs_attention()) {
            gate.open();
        }
    }));
    calls.wait_for(100);
    running.stop();
    assert_eq!(committed(&broker), Some(200));
}

#[test]
fn settings_that_would_never_commit_are_refused() {
    let (broker, manual) =
        (broker(1), tracker::Config::new().with_commit_policy(CommitPolicy::Manual));
    let manual = Consumer::new(&config(&broker.bootstrap()).with_offsets(manual)).unwrap();
    let runner =
        |consumer: Consumer, workers| consumer.into_runner(Order::Key, workers, |_| Ok(()));
    for (runner, word) in [
        (runner(manual, 1), "enable.auto.commit"),
        (runner(subscribed(&broker), 0), "concurrency"),
        (runner(subscribed(&broker), 1).with_backlog(0), "backlog"),
    ] {
        assert!(matches!(runner.run(), Err(Error::Config(reason)) if reason.contains(word)));
    }
}

#[tokio::test]
async fn tasks_run_at_once_and_a_dead_letter_is_committed() {
    let (broker, calls) = (keyed(1000), Calls::default());
    let (note, together) = (calls.stalling_at(-1), Arc::new(tokio::sync::Barrier::new(4)));
    let runner = subscribed_on_tokio(&broker).into_runner(Order::Key, 4, move |record| {
        let (noted, together) = (note(&record), together.clone());
        async move {
            if record.offset() < KEYS {
                together.wait().await;
            }
            if record.offset() == 999 { Err("bad".into()) } else { noted }
        }
    });
    let stopper = runner.stopper();
    let runner = runner.with_retries(0).with_dead_letter(move |record, error| {
        assert_eq!((record.offset(), &*error.to_string()), (999, "bad"));
        stopper.stop();
        async { Ok(()) }
    });
    tokio::spawn(runner.run()).await.unwrap().unwrap();
    assert_eq!((calls.sorted(), committed(&broker)), (Vec::from_iter(0..1000), Some(1000)));
}

#[tokio::test]
async fn a_task_that_panics_or_hangs_ends_the_run() {
    for panics in [true, false] {
        let broker = keyed(100);
        let handler = move |record: OwnedRecord| async move {
            tokio::task::yield_now().await;
            assert!(!panics || record.offset() != 5);
            if record.offset() == 5 { pending().await } else { Ok(()) }
        };
        let runner = subscribed_on_tokio(&broker).into_runner(Order::Partition, 2, handler);
        let ending = failure(runner.with_handler_timeout(Duration::from_secs(1)).run().await);
        assert!(matches!(
            (panics, ending),
            (true, (5, Failure::Panic(_))) | (false, (5, Failure::Timeout(_)))
        ));
        assert_eq!(committed(&broker), Some(5));
    }
}
