//! Prints a topic's records as a member of a group.

use kafka_consumer::{Config, blocking::Consumer, member};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let servers = std::env::args().nth(1).unwrap_or("localhost:9092".into());
    let config = Config::new(&servers).with_group(member::Config::new("billing"));
    let mut consumer = Consumer::new(&config)?;
    consumer.subscribe(["orders"])?;
    loop {
        // Asking for the next record marks the one before as processed.
        let record = consumer.recv()?;
        let value = record.value().unwrap_or_default().escape_ascii();
        println!("{}@{}: {value}", record.partition(), record.offset());
    }
}
