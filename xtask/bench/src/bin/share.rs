//! Our blocking driver as a client of the share group's case.

use std::{env, io};

use anyhow::{Result, bail};
use kafka_consumer::blocking::Consumer;
use kafka_consumer::{AcquireMode, Config, member};

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    let [servers, topic, count, max_records] = &args[..] else {
        bail!("give HOST:PORT TOPIC COUNT MAX_RECORDS")
    };
    let count: u64 = count.parse()?;
    for group in io::stdin().lines() {
        let group = group?;
        let config = Config::new(servers)
            .with_group(member::Config::new(&group).with_protocol(member::Protocol::Share))
            .with_acquire_mode(AcquireMode::RecordLimit)
            .with_max_poll_records(max_records.parse()?);
        let mut consumer = Consumer::new(&config)?;
        consumer.subscribe([topic])?;
        let (mut sum, mut start) = (0_u64, None);
        // Asking for a record accepts the one before it, and the commit accepts the last.
        for _ in 0..count {
            let it = consumer.recv()?;
            start.get_or_insert_with(|| bench::cpu_time(None));
            let (offset, time, headers) = (it.offset(), it.timestamp(), it.headers().len());
            sum = sum.wrapping_add(bench::touch(offset, time, it.key(), it.value(), headers));
        }
        consumer.commit()?;
        let cpu = bench::cpu_time(None) - start.unwrap_or_default();
        consumer.close()?;
        println!("{} {sum}", cpu.as_nanos());
    }
    Ok(())
}
