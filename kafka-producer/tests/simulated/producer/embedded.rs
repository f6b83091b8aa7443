//! The client for any async runtime.

use std::pin::pin;

use kafka_producer::embedded::{Buffers, Client, Error, Storage};
use kafka_producer::{Cause, Config, Failure, Fixed, Producer, Record, SendError};
use kafka_sim::embedded::Simulation;

use crate::rig::ms;

const CONFIG: Config<'_> = Config::new("node-0:9092").with_delivery_timeout(ms(5000));

fn simulation() -> Simulation {
    Simulation::new(kafka_sim::Config::new().with_topics(&[("t", 1)]), 1).unwrap()
}

fn write_then_fail(sim: &Simulation, client: &Client<'_, Simulation, impl Storage>) {
    let application = async {
        let record = Record::new("t", &[7; 100]);
        sim.set_burst(33);
        for _ in 0..200 {
            client.send(&record).await.unwrap();
        }
        assert_eq!(client.deliver(&record).await.unwrap().offset, Some(200));
        client.flush().await.unwrap();

        sim.with(|cluster, now| cluster.stop_node(now, 0)).unwrap();
        let Err(Error::Failed { records: 1, first, .. }) = client.deliver(&record).await else {
            panic!()
        };
        assert!(matches!(first.cause(), Cause::TimedOut(_)) && client.trouble().is_some());
        assert_eq!(client.flush().await, Ok(()), "that failure has been seen");

        // Nobody sees the outcome of a call that is given up, so the close must tell of it.
        assert_eq!(sim.within(ms(10), client.deliver(&record)).await, None);
        client.try_send(&record).unwrap();
        let closed = client.close(ms(100)).await;
        let Err(Error::Failed { records: 2, first, .. }) = closed else { panic!("{closed:?}") };
        assert!(matches!(first, Failure::NotWritten(Cause::Closed(_))));
        assert_eq!(client.send(&record).await, Err(Error::Refused(SendError::Closed)));
    };
    sim.run(ms(60_000), [pin!(client.run()), pin!(application)]);
    assert_eq!(sim.with(|cluster, _| cluster.log("t", 0).unwrap().end()), 201);
}

#[test]
fn every_failure_is_told_once_on_the_heap() {
    let sim = simulation();
    write_then_fail(&sim, &Client::new(&CONFIG, sim.clone()).unwrap());
}

#[test]
fn every_failure_is_told_once_on_fixed_storage() {
    let (sim, producer) = (simulation(), &mut Producer::<Fixed>::vacant());
    let buffers = &mut Buffers::<4, 0, 1024, 1536>::new();
    write_then_fail(&sim, &Client::with_buffers(&CONFIG, sim.clone(), producer, buffers).unwrap());
}
