//! A quota holds fetches back for longer than `request.timeout.ms`, and the consumer waits.

use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use interop::{Context, WAIT_LIMIT, admin};
use kafka_consumer::driver::Event;
use kafka_consumer::tracker::{self, ResetPolicy};
use kafka_consumer::{Config, blocking::Consumer};

const TIMEOUT: Duration = Duration::from_secs(4);
/// Kafka measures over ten seconds. So it lets a megabyte through at once, and then holds the next
/// one back for about that long.
const QUOTA: &str = "consumer_byte_rate=100000";
const BATCH: [[u8; 1000]; 9] = [[b'x'; 1000]; 9];
const BATCHES: usize = 220;

pub fn run(cx: &Context<'_>) -> Result<()> {
    let (kafka, client_id) = (cx.kafka()?, cx.unique_name());
    kafka.run_tool(
        "org.apache.kafka.tools.ConfigCommand",
        &["--alter", "--client", &client_id, "--add-config", QUOTA],
    )?;
    let topic = cx.topic(&kafka, 1)?;
    for _ in 0..BATCHES {
        admin::append(&topic, 0, &BATCH)?;
    }

    let offsets = tracker::Config::new().with_reset_policy(ResetPolicy::Earliest);
    let config = Config::new(&topic.bootstrap).with_client_id(&client_id).with_offsets(offsets);
    let mut consumer = Consumer::new(&config.with_request_timeout(TIMEOUT))?;
    consumer.assign(&topic.name, 0)?;
    let mut next = 0;
    while next < (BATCHES * BATCH.len()) as i64 {
        match consumer.poll(WAIT_LIMIT)?.context("the records stopped")? {
            Event::Record(record) if record.offset() == next => next += 1,
            Event::Record(record) => bail!("offset {} came in place of {next}", record.offset()),
            Event::Problem(problem) => bail!("{problem}"),
            _ => {}
        }
    }
    let throttled = consumer.statistics().throttled;
    println!("throttled for {throttled:?}");
    ensure!(throttled > 2 * TIMEOUT, "the quota held nothing back for long enough");
    Ok(())
}
