//! A task for each record, a pause while too many are out, and a shutdown that repeats nothing.
//!
//! Usage: `tokio_pool HOST:PORT TOPIC GROUP`. It stops after a few seconds without records.

use std::error::Error;
use std::time::{Duration, Instant};

use kafka_consumer::driver::{Event, Handle, OwnedRecord};
use kafka_consumer::{properties::Properties, tokio::Consumer, tracker::Scope};
use tokio::{runtime, task::JoinSet, time};

const PAUSE_AT: usize = 64;
const RESUME_AT: usize = 16;

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [servers, topic, group] = &args[..] else {
        return Err("usage: tokio_pool HOST:PORT TOPIC GROUP".into());
    };
    let mut properties = Properties::new();
    properties.set("bootstrap.servers", servers)?.set("group.id", group)?;
    runtime::Builder::new_current_thread().enable_all().build()?.block_on(serve(&properties, topic))
}

async fn serve(properties: &Properties, topic: &str) -> Result<(), Box<dyn Error>> {
    let mut consumer = Consumer::new(&properties.config()?)?;
    consumer.subscribe([topic])?;
    let (mut tasks, mut paused, mut last_record) = (JoinSet::new(), false, None::<Instant>);
    while paused || last_record.is_none_or(|time| time.elapsed().as_secs() < 2) {
        // Asking goes on while paused, so that rebalances do. A call that is cancelled loses
        // nothing.
        if let Ok(event) = time::timeout(Duration::from_millis(10), consumer.recv_event()).await {
            match event? {
                Event::Record(_) => {
                    let record = consumer.take_record().ok_or("a record was just received")?;
                    tasks.spawn(work(record, consumer.handle()));
                    last_record = Some(Instant::now());
                }
                Event::Problem(problem) => eprintln!("{problem}"),
                _ => {}
            }
        }
        // A task that panicked has acked nothing. Ending here leaves its record to the next owner.
        std::iter::from_fn(|| tasks.try_join_next()).try_for_each(|outcome| outcome)?;
        if !paused && tasks.len() >= PAUSE_AT {
            consumer.pause(Scope::All)?;
            eprintln!("paused with {} records out", tasks.len());
            paused = true;
        } else if paused && tasks.len() <= RESUME_AT {
            consumer.resume(Scope::All)?;
            (paused, last_record) = (false, Some(Instant::now()));
        }
    }
    // Closing waits for no record, so the tasks end first.
    tasks.join_all().await;
    Ok(consumer.close().await?)
}

async fn work(record: OwnedRecord, consumer: Handle) {
    time::sleep(Duration::from_millis(fastrand::u64(..100))).await;
    let value = record.value().unwrap_or_default().escape_ascii();
    println!("{}@{}: {value}", record.partition(), record.offset());
    consumer.ack(record.receipt());
}
