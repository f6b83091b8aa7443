//! A test of your own service on the simulated cluster: no broker to start, no real waiting, and the
//! same run every time. `cargo test -p kafka-sim --example own_test` runs it.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafka_consumer::{Config, blocking::Consumer, driver, member};
use kafka_sim::blocking::Simulation;

/// How often each order has been seen. It stands for a database that ignores repeats.
type Orders = Arc<Mutex<BTreeMap<Vec<u8>, usize>>>;

/// The service, as it runs in production.
fn bill(mut consumer: Consumer, orders: &Orders) -> Result<(), driver::Error> {
    consumer.subscribe(["orders"])?;
    loop {
        let order = consumer.recv()?.value().unwrap_or_default().to_vec();
        *orders.lock().unwrap().entry(order).or_default() += 1;
    }
}

/// One of two instances crashes after 23 seconds, in a minute of ten orders a second. Gives how many
/// orders were billed, and how many of them came twice.
fn a_minute_with_a_crash() -> Result<(usize, usize), Box<dyn std::error::Error>> {
    let simulation = Simulation::new(kafka_sim::Config::new().with_topics(&[("orders", 4)]), 1)?;
    let (servers, orders) = (simulation.bootstrap(), Orders::default());
    let config = Config::new(&servers).with_group(member::Config::new("billing"));

    let mut processes = Vec::new();
    for _ in 0..2 {
        let (consumer, process) = simulation.consumer_with_process(&config)?;
        let orders = orders.clone();
        simulation.spawn(move || bill(consumer, &orders))?;
        processes.push(process);
    }

    for order in 0..600 {
        let value = order.to_string();
        simulation.with(|cluster, now| cluster.append(now, "orders", order % 4, [value]))?;
        simulation.sleep(Duration::from_millis(100));
        if order == 230 {
            processes[0].kill();
        }
    }
    // The group learns of the crash only when the session of 45 s is over.
    simulation.sleep(Duration::from_secs(45));

    let orders = orders.lock().unwrap();
    Ok((orders.len(), orders.values().filter(|&&count| count > 1).count()))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (billed, repeated) = a_minute_with_a_crash()?;
    println!("{billed} orders billed, and {repeated} repeats ignored");
    Ok(())
}

#[test]
fn every_order_is_billed_though_an_instance_crashes() {
    let (billed, repeated) = a_minute_with_a_crash().unwrap();
    assert_eq!(billed, 600);
    assert!(repeated > 0, "the crash should have left work uncommitted");
}
