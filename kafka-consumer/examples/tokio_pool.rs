//! The `worker_pool` example on tokio: sixteen tasks, with the records of each key in order.
//!
//! Usage: `tokio_pool TOPIC bootstrap.servers=HOST:PORT group.id=GROUP [PROPERTY=VALUE]...`

use std::error::Error;
use std::time::Duration;

use kafka_consumer::driver::{Event, OwnedRecord};
use kafka_consumer::runner::{HandlerError, Order};
use kafka_consumer::{properties::Properties, tokio::Consumer};
use signal_hook::consts::{SIGINT, SIGTERM};

fn main() -> Result<(), Box<dyn Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (topic, properties) = args.split_first().ok_or("usage: TOPIC PROPERTY=VALUE...")?;
    let properties = Properties::parse(&properties.join("\n"))?;
    tokio::runtime::Runtime::new()?.block_on(serve(topic, &properties))
}

async fn serve(topic: &str, properties: &Properties) -> Result<(), Box<dyn Error>> {
    let consumer = Consumer::new(&properties.config()?)?;
    consumer.subscribe([topic])?;

    let runner = consumer
        .into_runner(Order::Key, 16, handle)
        .with_retries(3)
        .with_dead_letter(|record, error| async move {
            // A real service would store the record here, since `Ok` acks it.
            eprintln!("gave up on {}@{}: {error}", record.partition(), record.offset());
            Ok(())
        })
        .with_events(|event| match event {
            Event::Assigned { partitions, .. } => eprintln!("assigned {}", partitions.len()),
            Event::Lost { partitions, reason, .. } => {
                eprintln!("lost {}: {reason}", partitions.len());
            }
            Event::Problem(problem) => eprintln!("{problem}"),
            _ => {}
        });

    let stopper = runner.stopper();
    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || signals.forever().for_each(|_| stopper.stop()));
    Ok(runner.run().await?)
}

/// Stands for a call to another service, which takes a while and sometimes fails.
async fn handle(record: OwnedRecord) -> Result<(), HandlerError> {
    let value = str::from_utf8(record.value().unwrap_or_default())?;
    tokio::time::sleep(Duration::from_millis(fastrand::u64(..20))).await;
    if fastrand::u32(..500) == 0 {
        return Err("the service is busy".into());
    }
    // A store can refuse the writes of a former owner by their lower generation.
    let generation = record.generation().unwrap_or_default();
    println!("{}@{} in generation {generation}: {value}", record.partition(), record.offset());
    Ok(())
}
