//! A consumer that acks every record but one, for scenarios that kill it.
//!
//! `stuck_record PROPERTIES TOPIC STUCK_OFFSET COUNT`
//!
//! It prints each record as a JSON line. After `COUNT` of them it commits, prints `committed`, and
//! reads on.

use std::env;

use anyhow::{Result, bail};
use kafka_consumer::blocking::Consumer;
use kafka_consumer::properties::Properties;
use serde_json::json;

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [properties, topic, stuck, count] = &args[..] else { bail!("expected four arguments") };
    let (stuck, count): (i64, u64) = (stuck.parse()?, count.parse()?);
    let mut consumer = Consumer::new(&Properties::parse(properties)?.config()?)?;
    consumer.subscribe([topic])?;
    for received in 1.. {
        let record = consumer.recv_owned()?;
        let (partition, offset, timestamp) =
            (record.partition(), record.offset(), interop::now_ms());
        let line = json!({
            "name": "record_data", "timestamp": timestamp, "partition": partition, "offset": offset,
        });
        println!("{line}");
        if offset != stuck {
            consumer.ack(record.receipt());
        }
        if received == count {
            consumer.commit()?;
            println!("{}", json!({"name": "committed", "timestamp": interop::now_ms()}));
        }
    }
    Ok(())
}
