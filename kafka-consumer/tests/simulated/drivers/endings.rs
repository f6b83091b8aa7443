//! However a driver ends, what was finished is committed, and no failure passes for success.

use std::future::poll_fn;
use std::pin::Pin;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use futures_core::Stream;
use kafka_consumer::assignor::{AssignError, Assignor, Plan, Scratch, View};
use kafka_consumer::driver::Error;
use kafka_consumer::{blocking, member, tokio::Consumer};
use kafka_sim::Broker;
use tokio::runtime::{Builder, Runtime};

use crate::{broker, committed, config};

#[derive(Debug)]
struct Panicking;

impl Assignor for Panicking {
    fn name(&self) -> &str {
        "panicking"
    }

    fn assign(
        &self,
        _: &View<'_>,
        _: &mut Plan<'_>,
        _: &mut Scratch<'_>,
    ) -> Result<(), AssignError> {
        panic!("the test's assignor")
    }
}

fn runtime() -> Runtime {
    Builder::new_current_thread().build().unwrap()
}

/// The stream gives the error once and ends, and `close` gives it too.
async fn expect_failure(mut consumer: Consumer, words: &str) {
    let mut next = async || poll_fn(|cx| Pin::new(&mut consumer).poll_next(cx)).await;
    assert!(next().await.unwrap().unwrap_err().to_string().ends_with(words));
    assert!(next().await.is_none());
    assert!(consumer.close().await.unwrap_err().to_string().ends_with(words));
}

#[test]
fn with_no_runtime_there_is_no_tokio_consumer() {
    assert!(matches!(Consumer::new(&config("127.0.0.1:1")), Err(Error::Io(_))));
}

#[test]
fn a_runtime_that_shuts_down_commits_first_and_is_an_error_afterwards() {
    let broker = broker(1);
    let read_two = async || {
        let mut consumer = Consumer::new(&config(&broker.bootstrap())).unwrap();
        consumer.subscribe(["t"]).unwrap();
        consumer.recv().await.unwrap();
        consumer.recv().await.unwrap();
        consumer
    };
    // As at the end of `main`.
    runtime().block_on(async { drop(read_two().await) });
    assert_eq!(committed(&broker), Some(1));
    let survivor = runtime().block_on(read_two());
    assert_eq!(committed(&broker), Some(2));
    runtime().block_on(expect_failure(survivor, "the tokio runtime has been shut down"));
}

#[test]
fn a_panic_on_the_network_is_an_error() {
    let broker = broker(1);
    let servers = broker.bootstrap();
    let config = |group| {
        config(&servers).with_group(member::Config::new(group).with_assignors(&[&Panicking]))
    };
    let mut consumer = blocking::Consumer::new(&config("threads")).unwrap();
    consumer.subscribe(["t"]).unwrap();
    assert!(consumer.recv().unwrap_err().to_string().ends_with("its thread has panicked"));
    assert!(consumer.commit().is_err() && consumer.close().is_err());
    runtime().block_on(async {
        let consumer = Consumer::new(&config("tasks")).unwrap();
        consumer.subscribe(["t"]).unwrap();
        expect_failure(consumer, "its thread has panicked").await;
    });
}

#[test]
fn the_error_for_a_gap_comes_once_the_position_after_it_is_committed() {
    let broker = broker(2);
    broker.with(|cluster, now| cluster.set_committed(now, "g", "t", 0, 99)).unwrap();
    broker.with(|cluster, now| cluster.delete_records(now, "t", 0, 100)).unwrap();
    let mut consumer = blocking::Consumer::new(&config(&broker.bootstrap())).unwrap();
    consumer.subscribe(["t"]).unwrap();
    let error = consumer.recv().unwrap_err().to_string();
    assert_eq!(committed(&broker), Some(100));
    assert!(error.contains("offsets 99 to 99 will never be read"), "{error}");
    let topic_id = broker.with(|cluster, _| cluster.topic_id("t")).unwrap();
    for offset in 100..200 {
        let record = consumer.recv().unwrap();
        let next = record.next_position();
        assert_eq!(
            (next.offset(), next.topic_id(), record.generation()),
            (offset + 1, topic_id, Some(1))
        );
    }
}

/// The broker is silent for as long as it is lent out. A close that waited for its answer, or for
/// the 30 s of a plain `close`, would outlast the test's timeout.
fn close_while_silent(broker: &Broker, close: impl FnOnce() -> Result<(), Error> + Send + 'static) {
    let (sender, outcome) = mpsc::channel();
    let outcome = broker.with(|_, _| {
        thread::spawn(move || sender.send(close()));
        outcome.recv_timeout(Duration::from_secs(20))
    });
    let error = outcome.expect("the close has outlasted its limit").unwrap_err();
    assert!(matches!(&error, Error::Commit(report) if report.results()[0].offset == 1), "{error}");
}

#[test]
fn a_close_ends_within_its_limit_though_the_broker_is_silent() {
    const LIMIT: Duration = Duration::from_millis(200);
    let broker = broker(1);
    let servers = broker.bootstrap();
    let config = |group| config(&servers).with_group(member::Config::new(group));

    let mut consumer = blocking::Consumer::new(&config("threads")).unwrap();
    consumer.subscribe(["t"]).unwrap();
    (0..2).for_each(|_| _ = consumer.recv().unwrap());
    close_while_silent(&broker, move || consumer.close_within(LIMIT));

    let runtime = runtime();
    let consumer = runtime.block_on(async {
        let mut consumer = Consumer::new(&config("tasks")).unwrap();
        consumer.subscribe(["t"]).unwrap();
        consumer.recv().await.unwrap();
        consumer.recv().await.unwrap();
        consumer
    });
    close_while_silent(&broker, move || runtime.block_on(consumer.close_within(LIMIT)));
}
