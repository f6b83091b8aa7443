//! Transactions as each driver's caller sees them, under both protocols.

use std::pin::pin;

use kafka_producer::driver::Error;
use kafka_producer::embedded::{self, Buffers, Client};
use kafka_producer::transaction::{GroupMember, Offset, Reason, Remedy};
use kafka_producer::{Cause, Config, Failure, Fixed, Producer, Record};
use kafka_sim::Cluster;
use kafka_sim::blocking::Simulation;
use kafka_wire::ApiKey;

use crate::rig::ms;

pub const SERVERS: &str = "node-0:9092";
const CONFIG: Config<'_> = Config::new(SERVERS).with_transactional_id("t");

pub fn brokers(transaction_version: i16) -> kafka_sim::Config<'static> {
    kafka_sim::Config::new()
        .with_topics(&[("in", 2), ("out", 1)])
        .with_transaction_version(transaction_version)
}

/// What a reader of committed records sees in `out`.
pub fn committed_values(cluster: &Cluster) -> Vec<String> {
    let records = cluster.log("out", 0).unwrap().committed_records().unwrap();
    records.into_iter().map(|it| String::from_utf8(it.value.unwrap()).unwrap()).collect()
}

fn simulations() -> [Simulation; 2] {
    [1, 2].map(|version| Simulation::new(brokers(version), 1).unwrap())
}

/// Once the markers are written, with no transaction left open.
fn settled_output(sim: &Simulation) -> Vec<String> {
    sim.sleep(ms(1000));
    sim.with(|cluster, _| {
        let log = cluster.log("out", 0).unwrap();
        assert_eq!(log.stable_end(), log.end());
        committed_values(cluster)
    })
}

#[test]
fn a_drop_and_a_close_abort_an_open_transaction_and_the_close_says_so() {
    for sim in simulations() {
        let start = |value| {
            let producer = sim.producer(&CONFIG).unwrap();
            producer.begin_transaction().unwrap();
            producer.send(&Record::new("out", value)).unwrap().wait().unwrap();
            producer
        };
        drop(start("dropped"));
        assert_eq!(settled_output(&sim), [""; 0]);

        let error = start("closed").close().unwrap_err();
        assert!(
            matches!(error, Error::Transaction { error, .. } if error.reason == Reason::Closed)
        );
        assert!(!error.may_be_committed());
        assert_eq!(settled_output(&sim), [""; 0]);

        let producer = start("committed");
        producer.commit_transaction().unwrap();
        producer.begin_transaction().unwrap();
        producer.close().unwrap();
        assert_eq!(settled_output(&sim), ["committed"]);
    }
}

#[test]
fn an_abort_settles_the_failures_of_its_records() {
    for sim in simulations() {
        let producer = sim.producer(&CONFIG.with_linger(ms(1000))).unwrap();
        let outside = producer.send(&Record::new("out", "outside")).unwrap_err();
        assert!(
            outside.remedy() == Remedy::Stop && outside.to_string().contains("begin_transaction")
        );

        producer.begin_transaction().unwrap();
        let unsent = producer.send(&Record::new("out", "unsent")).unwrap();
        producer.send(&Record::new("out", "unseen")).unwrap();
        producer.abort_transaction().unwrap();
        assert_eq!(unsent.wait().unwrap_err().failure(), Failure::NotWritten(Cause::Aborted));

        producer.begin_transaction().unwrap();
        producer.send(&Record::new("out", "next")).unwrap();
        producer.flush().unwrap();
        producer.commit_transaction().unwrap();
        producer.close().unwrap();
        assert_eq!(settled_output(&sim), ["next"]);
    }
}

#[test]
fn a_call_that_finds_no_broker_says_which_and_can_be_made_again() {
    for sim in simulations() {
        let producer = sim.producer(&CONFIG).unwrap();
        sim.with(|cluster, now| cluster.stop_node(now, 0)).unwrap();
        let error = producer.begin_transaction().unwrap_err();
        assert!(error.remedy() == Remedy::Retry && error.to_string().contains(SERVERS), "{error}");
        assert_eq!(sim.now().as_secs(), 60);
        sim.with(|cluster, now| cluster.start_node(now, 0)).unwrap();
        producer.begin_transaction().unwrap();
    }
}

#[test]
fn a_close_that_cannot_reach_the_coordinator_ends_with_the_transaction_timeout() {
    for sim in simulations() {
        let producer = sim.producer(&CONFIG).unwrap();
        producer.begin_transaction().unwrap();
        producer.send(&Record::new("out", "v")).unwrap().wait().unwrap();
        sim.with(|cluster, now| cluster.stop_node(now, 0)).unwrap();
        assert!(!producer.close().unwrap_err().may_be_committed());
        assert_eq!(sim.now().as_secs(), 60);
    }
}

#[test]
fn under_kip_890_a_successor_is_told_from_a_timeout() {
    let [_, sim] = simulations();
    let [former, successor] = [(); 2].map(|()| sim.producer(&CONFIG).unwrap());
    former.begin_transaction().unwrap();
    former.send(&Record::new("out", "v")).unwrap().wait().unwrap();
    successor.begin_transaction().unwrap();
    sim.sleep(ms(100_000));
    assert_eq!(former.commit_transaction().unwrap_err().remedy(), Remedy::Stop);
}

#[test]
fn the_async_client_commits_and_aborts_with_no_heap() {
    for version in [1, 2] {
        let sim = kafka_sim::embedded::Simulation::new(brokers(version), 1).unwrap();
        let (producer, buffers) =
            (&mut Producer::<Fixed>::vacant(), &mut Buffers::<4, 0, 1024, 1536>::new());
        let client = Client::with_buffers(&CONFIG, sim.clone(), producer, buffers).unwrap();
        let write = async |value, next| {
            client.begin_transaction().await.unwrap();
            client.deliver(&Record::new("out", value)).await.unwrap();
            client
                .send_offsets(&GroupMember::outside("g"), &[Offset::new("in", 0, next)])
                .await
                .unwrap();
        };
        let application = async {
            write("aborted", 1).await;
            client.abort_transaction().await.unwrap();
            write("committed", 2).await;
            client.commit_transaction().await.unwrap();
            write("closed", 3).await;
            let closed = client.close(ms(5000)).await;
            assert!(
                matches!(closed, Err(embedded::Error::Transaction(it)) if it.reason == Reason::Closed)
            );
        };
        sim.run(ms(60_000), [pin!(client.run()), pin!(application)]);
        assert_eq!(sim.with(|cluster, _| committed_values(cluster)), ["committed"]);
        assert_eq!(sim.with(|cluster, _| cluster.committed("g", "in", 0)), Some(2));
    }
}

#[test]
fn a_broker_that_is_too_old_is_named_at_once() {
    // These are Kafka 0.10 and 2.4.
    for limit in [(ApiKey::FIND_COORDINATOR, 0), (ApiKey::INIT_PRODUCER_ID, 2)] {
        let sim = Simulation::new(brokers(0).with_max_versions(&[limit]), 1).unwrap();
        let error = sim.producer(&CONFIG).unwrap().begin_transaction().unwrap_err();
        assert_eq!(error.remedy(), Remedy::Stop, "{error}");
        assert!(
            matches!(error, Error::Transaction { error, .. } if error.reason == Reason::OldBroker)
        );
    }
}
