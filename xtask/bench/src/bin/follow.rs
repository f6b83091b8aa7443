//! Our blocking driver as a client of the cases with live traffic.

use std::env;

use anyhow::Result;
use bench::following::{self, HEARTBEAT, POLL, SESSION};
use kafka_consumer::driver::Event;
use kafka_consumer::{Config, blocking, member};
use kafka_group::assignor::{CooperativeSticky, Range};

fn main() -> Result<()> {
    let args: Vec<_> = env::args().skip(1).collect();
    following::serve(&args, |stay| {
        let group = member::Config::new(stay.group);
        let classic = group.with_heartbeat_interval(HEARTBEAT).with_session_timeout(SESSION);
        let group = match stay.protocol {
            "range" => classic.with_assignors(&[&Range]),
            "cooperative-sticky" => classic.with_assignors(&[&CooperativeSticky]),
            "consumer" => group.with_protocol(member::Protocol::Consumer),
            _ => group,
        };
        let mut consumer = blocking::Consumer::new(&Config::new(stay.servers).with_group(group))?;
        consumer.subscribe([stay.topic])?;
        while !stay.is_over() {
            if let Some(Event::Record(it)) = consumer.poll(POLL)? {
                let checksum = bench::touch(it.offset(), it.timestamp(), it.key(), it.value(), 0);
                stay.note(it.partition(), it.offset(), checksum);
            }
        }
        Ok(consumer.close()?)
    })
}
