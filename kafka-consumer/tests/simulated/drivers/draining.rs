//! Closing after the last ack, and committing offsets of one's own.

use std::thread;
use std::time::Duration;

use kafka_consumer::driver::{Error, Event};
use kafka_consumer::member::CloseMode;
use kafka_consumer::tracker::{self, Position};
use kafka_consumer::{blocking, tokio::Consumer};
use kafka_sim::Broker;
use tokio::runtime::Builder;

use crate::{TIMEOUT, broker, committed, config};

/// A close that waited so long would never let its test end.
const FOR_EVER: Duration = Duration::from_secs(1 << 30);

fn subscribed(broker: &Broker) -> blocking::Consumer {
    let consumer = blocking::Consumer::new(&config(&broker.bootstrap())).unwrap();
    consumer.subscribe(["t"]).unwrap();
    consumer
}

#[test]
fn a_drain_delivers_nothing_more_and_closes_with_the_last_ack() {
    let broker = broker(1);
    let mut consumer = subscribed(&broker);
    let owned = consumer.recv_owned().unwrap();
    assert_eq!(consumer.recv().unwrap().offset(), 1);
    consumer.start_drain_and_close(CloseMode::Default, FOR_EVER);
    // Asking for more acks the record in hand, as it always does.
    while let Some(event) = consumer.poll(Duration::from_millis(100)).unwrap() {
        assert!(matches!(event, Event::Committed(_)), "{event:?}");
    }
    consumer.ack(owned.receipt());
    assert!(consumer.recv().unwrap_err().is_closed());
    assert_eq!(committed(&broker), Some(2));
}

#[test]
fn the_consumer_neither_acks_nor_awaits_the_record_in_hand() {
    let broker = broker(1);
    let mut consumer = subscribed(&broker);
    let (owned, handle) = (consumer.recv_owned().unwrap(), consumer.handle());
    assert_eq!(consumer.recv().unwrap().offset(), 1);
    let closing = thread::spawn(|| consumer.drain_and_close(FOR_EVER));
    thread::sleep(Duration::from_millis(100));
    handle.ack(owned.receipt());
    closing.join().unwrap().unwrap();
    assert_eq!(committed(&broker), Some(1));
}

#[test]
fn a_plain_close_ends_the_wait() {
    let broker = broker(1);
    let mut consumer = subscribed(&broker);
    consumer.recv().unwrap();
    let _never_acked = consumer.recv_owned().unwrap();
    consumer.start_drain_and_close(CloseMode::Default, FOR_EVER);
    consumer.close_within(FOR_EVER * 2).unwrap();
    assert_eq!(committed(&broker), Some(1));
}

#[test]
fn on_tokio_given_offsets_are_committed_and_a_drain_waits() {
    let broker = broker(1);
    Builder::new_current_thread().build().unwrap().block_on(async {
        let mut consumer = Consumer::new(&config(&broker.bootstrap())).unwrap();
        consumer.subscribe(["t"]).unwrap();
        let records = [consumer.recv_owned().await.unwrap(), consumer.recv_owned().await.unwrap()];
        consumer.commit_offsets_async(&[("t", 0, records[0].next_position())]).await.unwrap();
        assert_eq!(committed(&broker), Some(1));
        let error = consumer.commit_offsets_async(&[("t", 1, Position::at(1))]).await.unwrap_err();
        let not_ours = kafka_consumer::Error::from(tracker::Error::NotAssigned);
        assert!(matches!(error, Error::Consumer(it) if *it == not_ours));

        // It runs only once the close has begun to wait.
        let handle = consumer.handle();
        tokio::spawn(async move { records.map(|record| handle.ack(record.receipt())) });
        consumer.drain_and_close(TIMEOUT).await.unwrap();
    });
    assert_eq!(committed(&broker), Some(2));
}
