//! A consumer in a follower's rack reads from that follower (KIP-392), as its `tracing` events
//! show.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::time::Duration;

use anyhow::{Context as _, Result, anyhow, ensure};
use interop::{Context, WAIT_LIMIT};
use kafka_consumer::driver::Event;
use kafka_consumer::tracker::{self, ResetPolicy};
use kafka_consumer::{Config, blocking::Consumer};
use tracing_subscriber::filter::LevelFilter;
use xtask::kafka::Spec;

const RECORDS: usize = 30_000;

pub fn run(cx: &Context<'_>) -> Result<()> {
    let selector = "org.apache.kafka.common.replica.RackAwareReplicaSelector";
    let kafka = cx.cluster(
        Spec::default().with_brokers(3).with_property("replica.selector.class", selector),
    )?;
    let topic = cx.topic(&kafka, 3)?;
    cx.fill(&topic, RECORDS)?;

    let log = cx.dir().join("trace.log");
    let subscriber = tracing_subscriber::fmt().with_max_level(LevelFilter::TRACE);
    subscriber.with_writer(File::create(&log)?).try_init().map_err(|error| anyhow!(error))?;
    let offsets = tracker::Config::new().with_reset_policy(ResetPolicy::Earliest);
    let config = Config::new(&topic.bootstrap).with_rack("rack-2").with_offsets(offsets);
    let mut consumer = Consumer::new(&config.with_retry_backoff(Duration::from_millis(20)))?;
    (0..3).try_for_each(|partition| consumer.assign(&topic.name, partition))?;
    while consumer.statistics().records < RECORDS as u64 {
        if let Event::Problem(problem) =
            consumer.poll(WAIT_LIMIT)?.context("the records stopped")?
        {
            println!("{problem}");
        }
    }

    let mut fetched = BTreeMap::<String, u64>::new();
    for line in fs::read_to_string(log)?.lines() {
        if let [.., "port", port, "answers", "Fetch", "with", bytes, _] =
            line.split(' ').collect::<Vec<_>>()[..]
        {
            *fetched.entry(format!("127.0.0.1:{port}")).or_default() += bytes.parse::<u64>()?;
        }
    }
    println!("bytes fetched from each broker: {fetched:?}");
    let near = fetched.remove(&kafka.address(2)).unwrap_or(0);
    ensure!(near > 100 * fetched.values().sum::<u64>(), "it did not read from its own rack");
    Ok(())
}
