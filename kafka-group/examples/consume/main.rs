//! A whole consumer group of `kafka-group` and `kafka-offsets`, and no other crate of ours.
//!
//! `cargo run -p kafka-group --features offsets --example consume` prints how two consumers share a
//! topic while the second joins and the first leaves. It fails unless each record is handled once.
//!
//! `consumer.rs` is what you would write over your own connections and codec. `broker.rs` stands in
//! for Kafka, in the same process and on a virtual clock.

mod broker;
mod consumer;

use std::time::Duration;

use self::{broker::Broker, consumer::Consumer};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const GROUP: &str = "billing";
const TOPIC: &str = "orders";
const PARTITIONS: i32 = 4;
const RECORDS: i64 = 200;

fn main() -> Result {
    let mut broker = Broker::new()?;
    let mut consumers = [Consumer::new(0)?, Consumer::new(1)?];
    let mut handled = vec![Vec::new(); PARTITIONS as usize];
    for tick in 0..1000 {
        let now = Duration::from_millis(100) * tick;
        match tick {
            0 => consumers[0].subscribe(now)?,
            100 => consumers[1].subscribe(now)?,
            300 => consumers[0].close(now),
            _ => {}
        }
        for consumer in &mut consumers {
            consumer.send(now, &mut broker)?;
            consumer.take_events(now)?;
            consumer
                .take_records(now, |partition, offset| handled[partition as usize].push(offset));
        }
        while let Some((connection, reply)) = broker.poll_reply(now) {
            consumers[connection as usize].handle_reply(now, reply);
        }
    }
    for (partition, offsets) in (0..).zip(handled) {
        assert_eq!(offsets, Vec::from_iter(0..RECORDS));
        assert_eq!(broker.committed(partition)?, Some(RECORDS));
    }
    println!("every record was handled once and in order, and is committed");
    Ok(())
}
