//! Both drivers publish to the `metrics` crate with no call by the application.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::thread;
use std::time::{Duration, Instant};

use kafka_consumer::driver::Handle;
use kafka_consumer::tracker::Scope;
use kafka_consumer::{Config, OwnedConfig, blocking};
use kafka_sim::Broker;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};

use crate::{BATCH, TIMEOUT, append, broker, config};

/// By name and labels, as in `name client_id=a group=g`.
static VALUES: Mutex<BTreeMap<String, Arc<AtomicU64>>> = Mutex::new(BTreeMap::new());

struct InMemory;

impl InMemory {
    fn cell(key: &Key) -> Arc<AtomicU64> {
        let labels = key.labels().map(|label| format!(" {}={}", label.key(), label.value()));
        let name = String::from(key.name()) + &String::from_iter(labels);
        VALUES.lock().unwrap().entry(name).or_default().clone()
    }
}

impl Recorder for InMemory {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(Self::cell(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(Self::cell(key))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}

/// The metrics of the consumer with this client id.
struct Published(&'static str);

impl Published {
    fn config(&self, broker: &Broker) -> OwnedConfig {
        static INSTALL: Once = Once::new();
        INSTALL.call_once(|| metrics::set_global_recorder(InMemory).unwrap());
        Config::with_client_id(config(&broker.bootstrap()), self.0).into()
    }

    fn bits(&self, name: &str) -> Option<u64> {
        let partition = if name.starts_with("partition_") { " topic=t partition=0" } else { "" };
        let key = format!("kafka_consumer_{name} client_id={} group=g{partition}", self.0);
        Some(VALUES.lock().unwrap().get(&key)?.load(Ordering::Acquire))
    }

    fn gauge(&self, name: &str) -> Option<f64> {
        self.bits(name).map(f64::from_bits)
    }

    #[track_caller]
    fn await_gauge(&self, name: &str, value: i64) {
        self.await_value(name, |it| it == value as f64);
    }

    #[track_caller]
    fn await_value(&self, name: &str, is_wanted: impl Fn(f64) -> bool) {
        let deadline = Instant::now() + TIMEOUT;
        while !self.gauge(name).is_some_and(&is_wanted) {
            assert!(Instant::now() < deadline, "{name} is {:?}", self.gauge(name));
            thread::sleep(Duration::from_millis(20));
        }
    }

    /// The consumer has its first record in hand.
    fn see_lag_grow_behind_a_pause(&self, consumer: &Handle, broker: &Broker) {
        consumer.pause(Scope::All).unwrap();
        append(broker, 1);
        self.await_gauge("lag", 2 * BATCH);
        self.await_gauge("partition_lag", 2 * BATCH);
        self.await_gauge("ready", 1);
        assert_eq!(self.bits("records_total"), Some(1));
        assert!(self.gauge("partition_lag_age_seconds").unwrap().is_finite());
        assert!(consumer.partitions()[0].lag_age.is_some());
    }

    fn see_it_closed(&self) {
        self.await_gauge("ready", 0);
        self.await_gauge("partition_lag", 0);
        self.await_value("lag", f64::is_nan);
    }
}

#[test]
fn the_blocking_driver_publishes_and_clears_the_lag_of_a_partition_that_has_gone() {
    let (broker, published) = (broker(1), Published("blocking"));
    let mut consumer = blocking::Consumer::new(&published.config(&broker).config()).unwrap();
    consumer.subscribe(["t"]).unwrap();
    consumer.recv().unwrap();
    published.see_lag_grow_behind_a_pause(&consumer, &broker);

    consumer.unsubscribe();
    while !consumer.partitions().is_empty() {
        consumer.poll(Duration::from_millis(20)).unwrap();
    }
    published.await_gauge("partition_lag", 0);
    published.await_gauge("ready", 0);
    consumer.close().unwrap();
    published.see_it_closed();
}

#[tokio::test]
async fn the_tokio_driver_publishes_while_its_runtime_is_blocked() {
    let (broker, published) = (broker(1), Published("tokio"));
    let config = published.config(&broker);
    let task = tokio::spawn(async move { kafka_consumer::tokio::Consumer::new(&config.config()) });
    let mut consumer = task.await.unwrap().unwrap();
    consumer.subscribe(["t"]).unwrap();
    consumer.recv().await.unwrap();
    published.see_lag_grow_behind_a_pause(&consumer, &broker);
    consumer.close().await.unwrap();
    published.see_it_closed();
}
