//! The longest reply that is read follows the fetch size.

use std::time::Duration;

use kafka_consumer::{Config, Consumer, Heap, Transmit};
use kafka_sim::Cluster;
use kafka_wire::ApiKey;
use kafka_wire::connection::Incoming;

use crate::rig::ALONE;

/// Whether the consumer would read a reply of this length to its first fetch.
fn reads_a_reply_of(len: u32, config: Config<'_>) -> bool {
    let mut cluster = Cluster::new(kafka_sim::Config::new().with_topics(&[("t", 1)]), 1).unwrap();
    let mut consumer = Consumer::<Heap>::new(&config, 1).unwrap();
    consumer.assign("t", 0).unwrap();
    let (now, buffer, connection) = (Duration::ZERO, &mut [0; 1024], cluster.connect(0).unwrap());
    loop {
        while consumer.poll_event(now).is_some() {}
        match consumer.poll_transmit(now, buffer).unwrap().unwrap() {
            Transmit::Connect { link, .. } => consumer.handle_connected(now, link, [0; 16]),
            Transmit::Send { link, len: sent, .. } => {
                if Incoming::parse(&buffer[..sent]).unwrap().api_key() == ApiKey::FETCH {
                    return consumer.frame_len(now, link, &len.to_be_bytes()).is_some();
                }
                cluster.handle_bytes(now, connection, &buffer[..sent]);
                let reply = cluster.poll_transmit(connection).unwrap();
                assert_eq!(consumer.handle_frame(now, link, &reply), None);
            }
            other => panic!("{other:?}"),
        }
    }
}

#[test]
fn a_reply_as_long_as_the_settings_ask_for_is_read() {
    const LARGE: u32 = 400 << 20;
    assert!(!reads_a_reply_of(LARGE, ALONE));
    assert!(reads_a_reply_of(LARGE + 1000, ALONE.with_fetch_max_bytes(LARGE)));
    assert!(reads_a_reply_of(LARGE + 1000, ALONE.with_partition_fetch_bytes(LARGE)));
    assert!(reads_a_reply_of(i32::MAX as u32, ALONE.with_fetch_max_bytes(i32::MAX as u32)));
}
