//! Both drivers on a virtual clock, as a service's own tests use them.

use kafka_consumer::runner::Order;
use kafka_consumer::{Config as ConsumerConfig, member};
use kafka_producer::{Config, Record};

use crate::rig::ms;

fn brokers() -> kafka_sim::Config<'static> {
    kafka_sim::Config::new().with_topics(&[("t", 1), ("letters", 1)])
}

#[test]
fn a_record_is_acked_only_if_its_dead_letter_is_written() {
    for (letters, committed) in [("letters", Some(1)), ("missing", None)] {
        let sim = kafka_sim::blocking::Simulation::new(brokers(), 1).unwrap();
        let bootstrap = sim.bootstrap();
        let producer = sim.producer(&Config::new(&bootstrap)).unwrap();
        producer.send(&Record::new("t", "bad")).unwrap().wait().unwrap();

        let config = ConsumerConfig::new(&bootstrap).with_group(member::Config::new("g"));
        let consumer = sim.consumer(&config).unwrap();
        consumer.subscribe(["t"]).unwrap();
        let runner = consumer.into_runner(Order::Key, 1, |_| Err("it is bad".into()));
        let runner = runner.with_dead_letter(producer.dead_letter(letters));
        let (stopper, running) = (runner.stopper(), sim.spawn(|| runner.run()).unwrap());
        sim.sleep(ms(120_000));
        stopper.stop();
        assert_eq!(running.join().is_ok(), committed.is_some());
        let stored = sim.with(|cluster, _| cluster.committed("g", "t", 0));
        assert_eq!(stored.filter(|&offset| offset > 0), committed);
        assert_eq!(sim.with(|it, _| it.log("letters", 0).unwrap().end()), committed.unwrap_or(0));
    }
}

#[tokio::test(start_paused = true)]
async fn a_dropped_producer_outlasts_a_short_outage() {
    let sim = kafka_sim::tokio::Simulation::new(brokers(), 1).unwrap();
    let producer = sim.producer(&Config::new(&sim.bootstrap())).unwrap();
    assert_eq!(producer.partition_count("t").await.unwrap(), 1);
    sim.with(|cluster, now| cluster.stop_node(now, 0)).unwrap();
    let delivery = producer.send(&Record::new("t", "v")).await.unwrap();
    drop(producer);
    tokio::time::sleep(ms(3000)).await;
    sim.with(|cluster, now| cluster.start_node(now, 0)).unwrap();
    assert_eq!(delivery.await.unwrap().offset, Some(0));
}
