//! Sixteen threads handle records at once, and the records of each key stay in order. A record that
//! keeps failing is set aside. Ctrl-C and SIGTERM stop it so that the next owner repeats nothing.
//!
//! Usage: `worker_pool TOPIC bootstrap.servers=HOST:PORT group.id=GROUP [PROPERTY=VALUE]...`

use std::thread;
use std::time::Duration;

use kafka_consumer::driver::{Event, OwnedRecord};
use kafka_consumer::runner::{HandlerError, Order};
use kafka_consumer::{blocking::Consumer, properties::Properties};
use signal_hook::consts::{SIGINT, SIGTERM};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let (topic, properties) = args.split_first().ok_or("usage: TOPIC PROPERTY=VALUE...")?;
    let consumer = Consumer::new(&Properties::parse(&properties.join("\n"))?.config()?)?;
    consumer.subscribe([topic])?;

    let runner = consumer
        .into_runner(Order::Key, 16, handle)
        .with_retries(3)
        .with_dead_letter(|record, error| {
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
    thread::spawn(move || signals.forever().for_each(|_| stopper.stop()));
    Ok(runner.run()?)
}

/// Stands for a call to another service, which takes a while and sometimes fails.
fn handle(record: &OwnedRecord) -> Result<(), HandlerError> {
    let value = str::from_utf8(record.value().unwrap_or_default())?;
    thread::sleep(Duration::from_millis(fastrand::u64(..20)));
    if fastrand::u32(..500) == 0 {
        return Err("the service is busy".into());
    }
    // A store can refuse the writes of a former owner by their lower generation.
    let generation = record.generation().unwrap_or_default();
    println!("{}@{} in generation {generation}: {value}", record.partition(), record.offset());
    Ok(())
}
