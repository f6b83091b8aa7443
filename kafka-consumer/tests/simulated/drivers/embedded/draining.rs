//! A close that waits for the acks of other tasks.

use std::cell::Cell;
use std::pin::pin;

use kafka_consumer::embedded::Runtime;
use kafka_consumer::tracker;

use super::{CONFIG, GROUP, LIMIT, committed, generation_and_members, on_heap, secs, simulation};

#[test]
fn a_drain_waits_for_the_ack_of_another_task() {
    let sim = simulation(1, 3);
    let offsets = tracker::Config::new().with_ack_mode(tracker::AckMode::Explicit);
    let (client, receipt) = (on_heap(&sim, CONFIG.with_offsets(offsets)), Cell::new(None));
    let reading = async {
        let mut reader = client.reader([]).unwrap();
        receipt.set(Some(reader.recv().await.unwrap().receipt()));
        reader.drain_and_close(secs(60)).await.unwrap();
        assert_eq!(sim.now(), secs(20));
    };
    let acking = async {
        sim.sleep(secs(20)).await;
        client.ack(receipt.get().unwrap());
    };
    client.subscribe(["t"]).unwrap();
    sim.run(LIMIT, [pin!(client.run()), pin!(reading), pin!(acking)]);
    assert_eq!(committed(&sim), Some(1));
}

#[test]
fn a_reader_is_alive_while_it_waits_for_its_drain() {
    let sim = simulation(1, 3);
    let offsets = tracker::Config::new().with_ack_mode(tracker::AckMode::Explicit);
    let config = CONFIG.with_group(GROUP.with_max_poll_interval(secs(1))).with_offsets(offsets);
    let (client, receipt) = (on_heap(&sim, config), Cell::new(None));
    let reading = async {
        let mut reader = client.reader([]).unwrap();
        receipt.set(Some(reader.recv().await.unwrap().receipt()));
        reader.drain_and_close(secs(60)).await.unwrap();
    };
    let acking = async {
        sim.sleep(secs(40)).await;
        assert_eq!(generation_and_members(&sim), (1, 1));
        client.ack(receipt.get().unwrap());
    };
    client.subscribe(["t"]).unwrap();
    sim.run(LIMIT, [pin!(client.run()), pin!(reading), pin!(acking)]);
    assert_eq!(committed(&sim), Some(1));
}
