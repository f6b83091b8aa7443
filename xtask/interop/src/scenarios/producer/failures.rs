//! With default settings, no failure makes a record go missing, come twice or change its place.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use interop::{Client, Context, Topic, WAIT_LIMIT};
use kafka_producer::Config;
use kafka_wire::ApiKey;
use xtask::kafka::{Cluster, Spec, Tool};
use xtask::process::{Signal, wait_for};

use super::{ensure_log, numbered, produce};
use crate::scenarios::faults::proxy::{Proxy, Reply};
use crate::scenarios::stage::Driver;

pub fn lost_replies(cx: &Context<'_>, driver: Driver) -> Result<()> {
    let topic = cx.topic(&*cx.kafka()?, 3)?;
    let (proxy, lost) = (Proxy::start(&topic.bootstrap)?, Arc::new(AtomicUsize::new(0)));
    let (requests, counter) = (AtomicUsize::new(0), lost.clone());
    proxy.intercept(move |call| {
        let reply = call.forward()?;
        let is_lost = call.request.api == ApiKey::PRODUCE
            && requests.fetch_add(1, Ordering::Relaxed).is_multiple_of(7);
        counter.fetch_add(is_lost.into(), Ordering::Relaxed);
        Ok(if is_lost { Reply::Reset } else { reply })
    });
    let count = cx.pick(50_000, 1_000_000);
    let written = produce(driver, &Config::new(&proxy.address()), &topic, numbered(count))?;
    let lost = lost.load(Ordering::Relaxed);
    ensure!(lost >= 2, "only {lost} replies were lost");
    ensure_log(cx, Client::Java, &topic, &written)?;
    println!("  {count} records once and in order, with {lost} replies lost");
    Ok(())
}

pub fn killed_brokers(cx: &Context<'_>) -> Result<()> {
    const COUNT: usize = 1_000_000;
    let cluster = Cluster::start(Spec::default().with_brokers(3))?;
    let topic = Topic { bootstrap: cluster.bootstrap(), name: cx.unique_name(), partitions: 6 };
    cluster.create_topic_with(&topic.name, topic.partitions, &["min.insync.replicas=2"])?;

    // Each kill comes in the midst of a quarter, which starts once the last victim has caught up.
    let (next_victim, victims) = mpsc::sync_channel(0);
    let records = numbered(COUNT).enumerate().map(move |(number, record)| {
        if number > 0 && number.is_multiple_of(COUNT / 4) {
            _ = next_victim.send(number / (COUNT / 4) - 1);
        }
        record
    });
    let kill_each = || -> Result<()> {
        for broker in victims {
            thread::sleep(Duration::from_millis(200));
            cluster.signal_broker(broker, Signal::Kill)?;
            // Until the controller has noticed, and others lead.
            thread::sleep(Duration::from_secs(12));
            cluster.restart_broker(broker)?;
            wait_for("the replicas to catch up", WAIT_LIMIT, || {
                let args = ["--describe", "--under-replicated-partitions"];
                Ok(cluster.run_tool(Tool::TOPICS, &args)?.trim().is_empty().then_some(()))
            })?;
        }
        Ok(())
    };
    let written = thread::scope(|scope| {
        let operator = scope.spawn(kill_each);
        let written = produce(Driver::Tokio, &Config::new(&topic.bootstrap), &topic, records);
        operator.join().unwrap_or_else(|_| Err(anyhow!("the operator panicked"))).and(written)
    })?;
    ensure_log(cx, Client::Java, &topic, &written)?;
    println!("  {COUNT} records once and in order, with each of three brokers killed");
    Ok(())
}
