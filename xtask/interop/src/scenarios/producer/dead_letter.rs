//! The runner sets a failing record aside through the producer, and commits past it.

use std::thread;

use anyhow::{Result, anyhow, ensure};
use interop::{Client, Context, WAIT_LIMIT, admin};
use kafka_consumer::driver::OwnedRecord;
use kafka_consumer::runner::{HandlerError, Order, Stopper};
use kafka_consumer::{Config, member};
use xtask::process::wait_for;

use crate::scenarios::stage::Driver;

fn handle(record: &OwnedRecord) -> Result<(), HandlerError> {
    if record.value() == Some(b"bad") { Err("it is bad".into()) } else { Ok(()) }
}

pub fn run(cx: &Context<'_>, driver: Driver) -> Result<()> {
    let kafka = cx.kafka()?;
    let (topic, letters, group) = (cx.topic(&kafka, 1)?, cx.topic(&kafka, 1)?, cx.unique_name());
    admin::append(&topic, 0, &["good", "bad", "good"])?;
    let config = Config::new(&topic.bootstrap).with_group(member::Config::new(&group));
    let producing = kafka_producer::Config::new(&topic.bootstrap);
    let (stopper, running): (Stopper, thread::JoinHandle<Result<()>>) = match driver {
        Driver::Blocking => {
            let consumer = kafka_consumer::blocking::Consumer::new(&config)?;
            consumer.subscribe([&topic.name])?;
            let producer = kafka_producer::blocking::Producer::new(&producing)?;
            let runner = consumer.into_runner(Order::Partition, 1, handle).with_retries(0);
            let runner = runner.with_dead_letter(producer.dead_letter(&letters.name));
            (runner.stopper(), thread::spawn(|| Ok(runner.run()?)))
        }
        Driver::Tokio => {
            let runtime = tokio::runtime::Runtime::new()?;
            let consumer =
                runtime.block_on(async { kafka_consumer::tokio::Consumer::new(&config) })?;
            consumer.subscribe([&topic.name])?;
            let producer = kafka_producer::tokio::Producer::new(&producing)?;
            let runner = consumer.into_runner(Order::Partition, 1, |it| async move { handle(&it) });
            let runner =
                runner.with_retries(0).with_dead_letter(producer.dead_letter(&letters.name));
            let (stopper, task) = (runner.stopper(), runtime.spawn(runner.run()));
            (stopper, thread::spawn(move || Ok(runtime.block_on(task)??)))
        }
    };
    let is_done = || Ok((admin::committed(&topic, &group)?.get(&0) == Some(&3)).then_some(()));
    let committed = wait_for("a commit of all three", WAIT_LIMIT, is_done);
    stopper.stop();
    running.join().unwrap_or_else(|_| Err(anyhow!("the runner panicked")))?;

    committed?;
    let letter = cx.read(Client::Java, &letters, 1)?.remove(0);
    let header = |name: &str| letter.headers.iter().find(|it| it.0 == name)?.1.as_deref();
    let origin = ["topic", "offset", "error"].map(|name| header(&format!("dead-letter.{name}")));
    ensure!(origin == [&topic.name, "1", "it is bad"].map(Some), "{letter:?}");
    ensure!(letter.value.as_deref() == Some("bad") && admin::log_end(&letters, 0)? == 1);
    Ok(())
}
