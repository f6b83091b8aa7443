//! A test of your own application on the simulated cluster: no broker to start, no sleeping, and
//! the same run every time. `cargo test -p kafka-sim --example own_test` runs it.

use std::collections::BTreeSet;
use std::time::Duration;

use kafka_consumer::{Config, Heap, member};
use kafka_sim::{Client, Cluster};

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The application: it must bill each order once, though it may be given one twice.
#[derive(Debug, Default)]
struct Billing {
    billed: BTreeSet<Vec<u8>>,
    repeats: usize,
}

impl Billing {
    fn handle(&mut self, order: Vec<u8>) {
        self.repeats += usize::from(!self.billed.insert(order));
    }
}

/// One of two instances crashes after 20 seconds, in a minute of ten orders a second.
fn a_minute_with_a_crash() -> Result<Billing> {
    let mut cluster = Cluster::new(kafka_sim::Config::new().with_topics(&[("orders", 4)]), 1)?;
    let config = Config::new("node-0:9092")
        .with_group(member::Config::new("billing").with_session_timeout(Duration::from_secs(10)));
    let mut instances = vec![Client::<Heap>::new(&config, 1)?, Client::new(&config, 2)?];
    instances.iter_mut().try_for_each(|it| it.subscribe(Duration::ZERO, ["orders"]))?;

    let mut billing = Billing::default();
    for tick in 0..600 {
        let now = Duration::from_millis(100) * tick;
        cluster.append(now, "orders", tick as i32 % 4, [tick.to_string()])?;
        if tick == 200 {
            instances.pop();
        }
        for instance in &mut instances {
            instance.exchange(now, &mut cluster);
            while let Some(record) = instance.recv(now) {
                billing.handle(record.value);
            }
        }
    }
    Ok(billing)
}

fn main() -> Result<()> {
    let billing = a_minute_with_a_crash()?;
    println!("{} orders billed, and {} repeats ignored", billing.billed.len(), billing.repeats);
    Ok(())
}

#[test]
fn every_order_is_billed_though_an_instance_crashes() {
    let billing = a_minute_with_a_crash().unwrap();
    assert_eq!(billing.billed.len(), 600);
    assert!(billing.repeats > 0, "the crash should have left work uncommitted");
}
