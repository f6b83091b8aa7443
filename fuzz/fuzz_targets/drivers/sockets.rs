//! A short run on the system's clock, with the network's own thread and a broker on loopback. Only
//! such a consumer publishes metrics and can make an `Admin`. No check depends on timing.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Acquire};
use std::sync::{Arc, Mutex, Once};
use std::time::Duration;

use kafka_consumer::driver::{Error, Handle};
use kafka_consumer::{Config, blocking, member};
use kafka_sim::Broker;
use metrics::{Counter, Gauge, Histogram, Key, KeyName, Metadata, Recorder, SharedString, Unit};

use crate::records::{Content, NewBatch, Part, seen};
use crate::settings::{GROUP, Setup};
use crate::story::Choices;

/// The value of each metric, by name. A gauge's is in bits.
static METRICS: Mutex<BTreeMap<String, Arc<AtomicU64>>> = Mutex::new(BTreeMap::new());

pub fn play(it: &mut Choices<'_>) {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| metrics::set_global_recorder(ByName).unwrap());
    METRICS.lock().unwrap().clear();

    let broker = Broker::serve(Setup::cluster().with_nodes(1), 0).unwrap();
    let (part, mut contents) = (it.part(), Vec::new());
    for mut batch in it.list(4, NewBatch::new) {
        batch.part = part;
        contents.extend(broker.with(|cluster, now| batch.append(cluster, now)));
    }
    let mut offsets = Vec::from_iter((0..).zip(contents).filter(|it| it.1 != Content::Nothing));
    offsets.truncate(1 + it.below(64));
    let offsets = Vec::from_iter(offsets.into_iter().map(|it| it.0));

    // A close waits behind a fetch.
    let (bootstrap, wait) = (broker.bootstrap(), Duration::from_millis(2));
    let config = Config::new(&bootstrap).with_group(member::Config::new(GROUP));
    let config = config.with_fetch_max_wait(wait);
    let handle = match it.one_in(2) {
        false => on_threads(&config, part, &offsets, it.one_in(2)),
        true => on_tokio(&config, part, &offsets, it.one_in(2)),
    };

    // The last record was in hand, so it counts only if it was committed.
    let committed = broker.with(|cluster, _| cluster.committed(GROUP, part.topic(), part.index()));
    assert!(offsets.last().is_none_or(|&last| committed > Some(last)), "{committed:?}");
    let metric = |name: &str| METRICS.lock().unwrap()[name].load(Acquire);
    let statistics = handle.statistics();
    assert_eq!(metric("kafka_consumer_records_total"), offsets.len() as u64);
    assert_eq!(metric("kafka_consumer_received_bytes_total"), statistics.bytes_received);
    assert_eq!(f64::from_bits(metric("kafka_consumer_ready")), 0.0);
    if it.one_in(2) {
        let topics = handle.admin().unwrap().list_topics().wait().unwrap();
        assert!(topics.iter().any(|topic| topic.name == part.topic()), "{topics:?}");
    }
}

fn on_threads(config: &Config<'_>, part: Part, offsets: &[i64], closes: bool) -> Handle {
    let mut consumer = blocking::Consumer::new(config).unwrap();
    consumer.subscribe([part.topic()]).unwrap();
    for &offset in offsets {
        assert_eq!(seen!(consumer.recv().unwrap()).offset, offset);
    }
    consumer.commit().unwrap();
    let handle = consumer.handle();
    if closes {
        consumer.close().unwrap();
    }
    handle
}

fn on_tokio(config: &Config<'_>, part: Part, offsets: &[i64], closes: bool) -> Handle {
    use kafka_consumer::tokio::Consumer;
    assert!(matches!(Consumer::new(config), Err(Error::Io(_))), "there is no runtime yet");
    let runtime = || tokio::runtime::Builder::new_current_thread().build().unwrap();
    let (handle, left) = runtime().block_on(async {
        let mut consumer = Consumer::new(config).unwrap();
        consumer.subscribe([part.topic()]).unwrap();
        for &offset in offsets {
            assert_eq!(seen!(consumer.recv().await.unwrap()).offset, offset);
        }
        consumer.commit().await.unwrap();
        let handle = consumer.handle();
        if closes {
            consumer.close().await.unwrap();
            return (handle, None);
        }
        (handle, Some(consumer))
    });
    if let Some(mut consumer) = left {
        let outcome = runtime().block_on(consumer.recv_owned());
        assert!(matches!(outcome, Err(Error::Io(_))), "its runtime is gone: {outcome:?}");
    }
    handle
}

struct ByName;

impl ByName {
    fn value(key: &Key) -> Arc<AtomicU64> {
        Arc::clone(METRICS.lock().unwrap().entry(key.name().into()).or_default())
    }
}

impl Recorder for ByName {
    fn describe_counter(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_gauge(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}
    fn describe_histogram(&self, _: KeyName, _: Option<Unit>, _: SharedString) {}

    fn register_counter(&self, key: &Key, _: &Metadata<'_>) -> Counter {
        Counter::from_arc(Self::value(key))
    }

    fn register_gauge(&self, key: &Key, _: &Metadata<'_>) -> Gauge {
        Gauge::from_arc(Self::value(key))
    }

    fn register_histogram(&self, _: &Key, _: &Metadata<'_>) -> Histogram {
        Histogram::noop()
    }
}
