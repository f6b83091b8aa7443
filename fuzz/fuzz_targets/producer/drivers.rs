//! The three drivers, each in its simulation.

use std::pin::pin;
use std::task::{Context, Waker};
use std::time::Duration;

use arbitrary::Unstructured;
use kafka_fuzz::{check_debug, check_text, pick};
use kafka_producer::driver::{DeliveryError, Error};
use kafka_producer::embedded::{self, Buffers, Client, Runtime, Storage};
use kafka_producer::{Compression, Config, Fixed, Producer, Written, blocking};
use kafka_sim::Cluster;

use crate::service::{self, Driver, Outcome, Sent, Way};

pub fn run(input: &mut Unstructured<'_>) {
    let brokers = kafka_sim::Config::new().with_nodes(2).with_topics(&[("t", 2), ("wide", 9)]);
    let brokers = brokers.with_properties(&[("message.max.bytes", "1500")]);
    let config = Config::new("node-0:9092,node-1:9093")
        .with_buffer_memory(pick(input, &[1 << 20, 2000]))
        .with_compression(pick(input, &[Compression::None, Compression::Snappy]))
        .with_delivery_timeout(Duration::from_secs(5))
        .with_max_block(Duration::from_secs(2));
    match pick(input, &[0, 1, 2, 3, 4]) {
        0 => {
            let sim = kafka_sim::blocking::Simulation::new(brokers, 1).unwrap();
            let driver = (sim.producer(&config).unwrap(), sim);
            let story = pin!(service::run(&driver, input));
            assert!(story.poll(&mut Context::from_waker(Waker::noop())).is_ready());
        }
        1 => {
            let mut runtime = tokio::runtime::Builder::new_current_thread();
            runtime.enable_time().start_paused(true).build().unwrap().block_on(async {
                let sim = kafka_sim::tokio::Simulation::new(brokers, 1).unwrap();
                service::run(&(sim.producer(&config).unwrap(), sim), input).await;
            });
        }
        memory => {
            let sim = kafka_sim::embedded::Simulation::new(brokers, 1).unwrap();
            match memory {
                2 => run_client(&Client::new(&config, sim.clone()).unwrap(), &sim, input),
                3 => run_fixed::<1024, 1536>(&config, &sim, input),
                _ => run_fixed::<500, 400>(&config, &sim, input),
            }
        }
    }
}

type Embedded = kafka_sim::embedded::Simulation;

fn run_fixed<const RECEIVE: usize, const SEND: usize>(
    config: &Config<'_>,
    sim: &Embedded,
    input: &mut Unstructured<'_>,
) {
    let (producer, buffers) =
        (&mut Producer::<Fixed>::vacant(), &mut Buffers::<4, 0, RECEIVE, SEND>::new());
    run_client(&Client::with_buffers(config, sim.clone(), producer, buffers).unwrap(), sim, input);
}

fn run_client(
    client: &Client<'_, Embedded, impl Storage>,
    sim: &Embedded,
    input: &mut Unstructured<'_>,
) {
    let driver = (client, sim);
    sim.run(Duration::from_secs(3600), [pin!(client.run()), pin!(service::run(&driver, input))]);
}

fn outcome(outcome: Result<Written, DeliveryError>) -> Outcome {
    outcome.map_err(|error| {
        assert!(check_text(&error).contains(error.topic()) && error.partition() >= 0);
        error.failure()
    })
}

fn failed(result: Result<(), Error>) -> u64 {
    match result.inspect_err(|error| _ = check_text(error)) {
        Ok(()) => 0,
        Err(Error::Failed { records, .. }) => records,
        Err(error) => panic!("{error}"),
    }
}

impl Driver for (blocking::Producer, kafka_sim::blocking::Simulation) {
    async fn send(&self, record: &Sent<'_>, way: Way) -> Option<Option<Outcome>> {
        let delivery = match way {
            Way::Try => self.0.try_send(record).map_err(|error| check_text(&error)),
            _ => self.0.send(record).map_err(|error| check_text(&error)),
        };
        delivery.ok().map(|it| (way == Way::Deliver).then(|| outcome(it.wait())))
    }

    async fn flush(&self) -> u64 {
        assert!(self.0.partition_count("t").ok().is_none_or(|count| count == 2));
        failed(self.0.flush())
    }

    async fn close(&self, timeout: Duration) -> u64 {
        check_debug(&(&self.0, self.0.problem(), self.0.statistics()));
        failed(self.0.clone().close_within(timeout))
    }

    async fn sleep(&self, time: Duration) {
        self.1.sleep(time);
    }

    fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        self.1.with(action)
    }
}

impl Driver for (kafka_producer::tokio::Producer, kafka_sim::tokio::Simulation) {
    async fn send(&self, record: &Sent<'_>, way: Way) -> Option<Option<Outcome>> {
        let patience = if way == Way::Try { Duration::from_millis(1) } else { Duration::MAX };
        let sent = tokio::time::timeout(patience, self.0.send(record)).await.ok()?;
        let mut delivery = sent.map_err(|error| check_text(&error)).ok()?;
        Some(
            if way == Way::Deliver { Some((&mut delivery).await) } else { delivery.outcome() }
                .map(outcome),
        )
    }

    async fn flush(&self) -> u64 {
        assert!(self.0.partition_count("t").await.ok().is_none_or(|count| count == 2));
        failed(self.0.flush().await)
    }

    async fn close(&self, timeout: Duration) -> u64 {
        failed(self.0.clone().close_within(timeout).await)
    }

    async fn sleep(&self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        self.1.with(action)
    }
}

fn failed_on_client(result: Result<(), embedded::Error>) -> u64 {
    match result.inspect_err(|error| _ = check_text(error)) {
        Ok(()) => 0,
        Err(embedded::Error::Failed { records, .. }) => records,
        Err(error) => panic!("{error}"),
    }
}

impl<S: Storage> Driver for (&Client<'_, Embedded, S>, &Embedded) {
    async fn send(&self, record: &Sent<'_>, way: Way) -> Option<Option<Outcome>> {
        let sent = match way {
            Way::Try => self.0.try_send(record).map(|()| None).map_err(embedded::Error::Refused),
            Way::Send => self.0.send(record).await.map(|()| None),
            Way::Deliver => self.0.deliver(record).await.map(Some),
        };
        match sent.inspect_err(|error| _ = check_text(error)) {
            Ok(written) => Some(written.map(Ok)),
            Err(embedded::Error::Failed { first, .. }) => Some(Some(Err(first))),
            Err(_) => None,
        }
    }

    async fn flush(&self) -> u64 {
        failed_on_client(self.0.flush().await)
    }

    async fn close(&self, timeout: Duration) -> u64 {
        check_debug(&(self.0, self.0.trouble()));
        failed_on_client(self.0.close(timeout).await)
    }

    async fn sleep(&self, time: Duration) {
        self.1.sleep(time).await;
    }

    fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        self.1.with(action)
    }
}
