//! Our pipeline as a client of the copying cases. The first argument is `blocking` or `tokio`.

use std::time::{Duration, Instant};
use std::{env, io};

use anyhow::{Result, bail, ensure};
use kafka_consumer::{driver::BatchLimit, member};
use kafka_producer::{Record, blocking, pipeline::Outcome};

/// Gives the CPU and wall time of all but the first transaction.
macro_rules! copy {
    ($pipeline:ident, $output:ident, $count:ident, $size:ident $(, $await:tt)?) => {{
        let (mut start, mut left) = (None, $count + $size);
        while left > 0 {
            let limit = BatchLimit::new($size, Duration::from_secs(30));
            let transaction = $pipeline.begin(limit)$(.$await)??;
            for record in transaction.records() {
                let copy = Record::nullable(&$output, record.key(), record.value());
                transaction.send(&copy.with_partition(record.partition()))$(.$await)??;
            }
            left = left.saturating_sub(transaction.records().len() as u32);
            let outcome = transaction.commit()$(.$await)??;
            ensure!(outcome == Outcome::Committed, "{outcome:?}");
            start.get_or_insert_with(|| (bench::cpu_time(None), Instant::now()));
        }
        let costs = start.map(|(cpu, wall)| (bench::cpu_time(None) - cpu, wall.elapsed()));
        $pipeline.close()$(.$await)??;
        costs.unwrap_or_default()
    }};
}

fn main() -> Result<()> {
    let [driver, servers, input] = &Vec::from_iter(env::args().skip(1))[..] else {
        bail!("give DRIVER HOST:PORT INPUT")
    };
    for line in io::stdin().lines() {
        let line = line?;
        let [output, count, size, fetch, batch] = Vec::from_iter(line.split(' '))[..] else {
            bail!("give OUTPUT COUNT SIZE FETCH_BYTES BATCH_BYTES")
        };
        let (count, size): (u32, u32) = (count.parse()?, size.parse()?);
        let from = kafka_consumer::Config::new(servers)
            .with_group(member::Config::new(output))
            .with_partition_fetch_bytes(fetch.parse()?);
        let to = kafka_producer::Config::new(servers)
            .with_transactional_id(output)
            .with_batch_size(batch.parse()?);
        let (cpu, wall) = if driver == "tokio" {
            // The runtime is the one that `#[tokio::main]` makes.
            let (runtime, output) = (tokio::runtime::Runtime::new()?, output.to_owned());
            let _context = runtime.enter();
            let mut pipeline = kafka_producer::tokio::Pipeline::new(&from, &to)?;
            pipeline.consumer().subscribe([input])?;
            let task =
                runtime.spawn(async move { Ok(copy!(pipeline, output, count, size, await)) });
            runtime.block_on(task)??
        } else {
            let mut pipeline = blocking::Pipeline::new(&from, &to)?;
            pipeline.consumer().subscribe([input])?;
            copy!(pipeline, output, count, size)
        };
        println!("{} {}", cpu.as_nanos(), wall.as_nanos());
    }
    Ok(())
}
