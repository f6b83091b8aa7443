//! Both drivers on a virtual clock, as a service's own tests use them.

use kafka_consumer::runner::Order;
use kafka_consumer::{Config as ConsumerConfig, member};
use kafka_producer::{Config, Record, SendError};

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

#[tokio::test(start_paused = true)]
async fn no_flush_takes_a_failure_away_from_another() {
    let sim = kafka_sim::tokio::Simulation::new(brokers(), 1).unwrap();
    let producer = sim.producer(&Config::new(&sim.bootstrap())).unwrap();
    let other = producer.clone();
    producer.partition_count("t").await.unwrap();
    sim.with(|cluster, now| cluster.stop_node(now, 0)).unwrap();
    producer.send(&Record::new("t", "v")).await.unwrap();

    let (first, overlapping) = tokio::join!(other.flush(), other.flush());
    assert!(first.is_err() && overlapping.is_err() && other.flush().await.is_ok());
    assert!(producer.clone().flush().await.is_ok(), "it is newer than the failure");
    assert!(producer.flush().await.is_err() && producer.flush().await.is_ok());
    // Its drop must not wait for a runtime that is ending.
    producer.send(&Record::new("t", "v")).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn small_records_let_a_large_one_go_first_until_it_is_given_up() {
    let sim = kafka_sim::tokio::Simulation::new(brokers(), 1).unwrap();
    let producer =
        sim.producer(&Config::new(&sim.bootstrap()).with_buffer_memory(100_000)).unwrap();
    let (small, large) = (Record::new("t", &[0; 100]), Record::new("t", &[0; 99_500]));
    producer.partition_count("t").await.unwrap();
    sim.with(|cluster, now| cluster.stop_node(now, 0)).unwrap();
    producer.send(&small).await.unwrap();

    let given_up = tokio::time::timeout(ms(1000), producer.send(&large));
    let behind = async {
        assert_eq!(producer.try_send(&small).unwrap_err(), SendError::Full);
        producer.send(&small).await.map(|_| sim.now())
    };
    let start = sim.now();
    let (given_up, accepted_at) = tokio::join!(biased; given_up, behind);
    assert!(
        given_up.is_err() && (1000..1010).contains(&(accepted_at.unwrap() - start).as_millis())
    );
}

#[tokio::test(start_paused = true)]
async fn a_loop_of_sends_lets_other_tasks_run() {
    let sim = kafka_sim::tokio::Simulation::new(brokers(), 1).unwrap();
    let producer = sim.producer(&Config::new(&sim.bootstrap())).unwrap();
    producer.partition_count("t").await.unwrap();
    let other = tokio::spawn(async {});
    for _ in 0..1000 {
        producer.send(&Record::new("t", "v")).await.unwrap();
    }
    assert!(other.is_finished());
}

#[test]
fn a_send_that_waits_out_a_long_outage_goes_on_after_it() {
    let sim = kafka_sim::blocking::Simulation::new(brokers(), 1).unwrap();
    let bootstrap = sim.bootstrap();
    let producer = sim.producer(&Config::new(&bootstrap).with_metadata_max_idle(ms(5000))).unwrap();
    sim.with(|cluster, now| cluster.stop_node(now, 0)).unwrap();
    let sending = sim.spawn(move || producer.send(&Record::new("t", "v")).map(drop)).unwrap();
    sim.sleep(ms(20_000));
    sim.with(|cluster, now| cluster.start_node(now, 0)).unwrap();
    sending.join().unwrap();
    assert!(sim.now() < ms(25_000), "{:?}", sim.now());
}
