//! Publishes a consumer's figures to the `metrics` crate.
//!
//! This has a thread of its own. A recorder is the application's code, so it must not run under the
//! machine's lock or hold heartbeats up.

use std::{
    collections::BTreeSet,
    io, mem,
    string::{String, ToString},
    sync::mpsc::{self, RecvTimeoutError, Sender},
    thread::{self, JoinHandle},
    time::Duration,
    vec::Vec,
};

use metrics::{Label, counter, gauge};

use super::Handle;
use crate::{Config, Statistics};

const INTERVAL: Duration = Duration::from_secs(1);
/// A gauge cannot be removed, and 0 would say that all is well.
const UNKNOWN: f64 = f64::NAN;

/// A counter's name, and where its total is.
type Counter = (&'static str, fn(&Statistics) -> u64);

const COUNTERS: [Counter; 8] = [
    ("kafka_consumer_records_total", |it| it.records),
    ("kafka_consumer_fetches_total", |it| it.fetches),
    ("kafka_consumer_sent_bytes_total", |it| it.bytes_sent),
    ("kafka_consumer_received_bytes_total", |it| it.bytes_received),
    ("kafka_consumer_commits_total", |it| it.commits),
    ("kafka_consumer_failed_commits_total", |it| it.failed_commits),
    ("kafka_consumer_rebalances_total", |it| it.group.rebalances),
    ("kafka_consumer_disconnects_total", |it| it.disconnects),
];

/// Dropping it publishes for the last time, and waits for that.
pub(super) struct MetricsThread {
    stop: Sender<()>,
    thread: Option<JoinHandle<()>>,
}

impl MetricsThread {
    pub fn start(config: &Config<'_>, handle: Handle) -> io::Result<Self> {
        let group = config.group.map_or("", |group| group.group_id());
        let labels = [("client_id", config.cluster.client_id()), ("group", group)];
        let mut publisher = Publisher {
            handle,
            labels: labels.map(|(key, value)| Label::new(key, String::from(value))).into(),
            totals: [0; COUNTERS.len()],
            partitions: BTreeSet::new(),
        };
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().name("kafka-metrics".into()).spawn(move || {
            publisher.publish();
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                publisher.publish();
            }
            publisher.finish();
        })?;
        Ok(Self { stop, thread: Some(thread) })
    }
}

impl Drop for MetricsThread {
    fn drop(&mut self) {
        // Both fail only if the recorder has panicked, which is no reason for the consumer to.
        _ = self.stop.send(());
        _ = self.thread.take().map(JoinHandle::join);
    }
}

/// It keeps no handle of a gauge or a counter, since the application may install its recorder later.
struct Publisher {
    handle: Handle,
    labels: Vec<Label>,
    /// What each of [`COUNTERS`] has been told so far.
    totals: [u64; COUNTERS.len()],
    /// The partitions whose lag was published last time.
    partitions: BTreeSet<(String, i32)>,
}

impl Publisher {
    fn publish(&mut self) {
        let statistics = self.handle.statistics();
        self.count(&statistics);
        let gauges = [
            ("kafka_consumer_ready", u8::from(self.handle.readiness().is_ready()).into()),
            ("kafka_consumer_lag", statistics.lag_age.map_or(UNKNOWN, |_| statistics.lag as f64)),
            ("kafka_consumer_lag_age_seconds", seconds(statistics.lag_age)),
            ("kafka_consumer_since_heartbeat_seconds", seconds(statistics.since_heartbeat)),
            ("kafka_consumer_since_fetch_seconds", seconds(statistics.since_fetch)),
            ("kafka_consumer_since_commit_seconds", seconds(statistics.since_commit)),
            ("kafka_consumer_commit_latency_seconds", seconds(statistics.commit_latency)),
            ("kafka_consumer_partitions", statistics.partitions as f64),
            ("kafka_consumer_buffered_bytes", statistics.bytes_buffered as f64),
        ];
        for (name, value) in gauges {
            gauge!(name, self.labels.iter()).set(value);
        }

        let mut gone = mem::take(&mut self.partitions);
        for it in self.handle.partitions() {
            let (name, lag) = ((it.topic, it.partition), it.lag_age.and(it.lag));
            self.set_lag(&name, lag.map_or(UNKNOWN, |lag| lag as f64), seconds(it.lag_age));
            gone.remove(&name);
            self.partitions.insert(name);
        }
        self.clear_lags(&gone);
    }

    /// Leaves no gauge to speak for a consumer that is gone.
    fn finish(mut self) {
        self.publish();
        self.clear_lags(&self.partitions);
    }

    /// Counters go up by the difference, so they run on when a consumer replaces another.
    fn count(&mut self, statistics: &Statistics) {
        for ((name, read), told) in COUNTERS.into_iter().zip(&mut self.totals) {
            let total = read(statistics);
            counter!(name, self.labels.iter()).increment(total.saturating_sub(*told));
            *told = total;
        }
    }

    /// The lag of these partitions is now their next owner's to publish. With 0 here, a sum over
    /// the group's members counts it once.
    fn clear_lags(&self, partitions: &BTreeSet<(String, i32)>) {
        partitions.iter().for_each(|name| self.set_lag(name, 0.0, 0.0));
    }

    fn set_lag(&self, (topic, partition): &(String, i32), lag: f64, age: f64) {
        let mut labels = self.labels.clone();
        labels.push(Label::new("topic", topic.clone()));
        labels.push(Label::new("partition", partition.to_string()));
        gauge!("kafka_consumer_partition_lag", labels.iter()).set(lag);
        gauge!("kafka_consumer_partition_lag_age_seconds", labels).set(age);
    }
}

fn seconds(time: Option<Duration>) -> f64 {
    time.map_or(UNKNOWN, |time| time.as_secs_f64())
}
