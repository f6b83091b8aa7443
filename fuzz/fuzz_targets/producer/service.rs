//! A service that sends records while brokers come and go, and then closes.
//!
//! No record is in the log twice. What is said of one is true, and none goes missing unannounced.

use std::collections::BTreeMap;
use std::time::Duration;

use arbitrary::Unstructured;
use kafka_fuzz::{check_debug, check_text, one_in, pick};
use kafka_producer::{Failure, Header, Record, Written};
use kafka_sim::Cluster;
use kafka_wire::records::Decompressor;

pub type Outcome = Result<Written, Failure>;
pub type Sent<'a> = Record<'a, &'a [Header<'a>]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Way {
    Try,
    Send,
    /// Sends it, and waits for its outcome.
    Deliver,
}

/// A producer in its simulation.
pub trait Driver {
    /// Gives `None` if the record is refused, and otherwise its outcome if that was waited for.
    async fn send(&self, record: &Sent<'_>, way: Way) -> Option<Option<Outcome>>;
    /// Gives how many records it says have failed.
    async fn flush(&self) -> u64;
    /// As `flush`.
    async fn close(&self, timeout: Duration) -> u64;
    async fn sleep(&self, time: Duration);
    fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T;
}

pub async fn run(driver: &impl Driver, input: &mut Unstructured<'_>) {
    let (mut accepted, mut failed) = (BTreeMap::new(), 0);
    for number in 0..60 {
        let (node, partition) = (pick(input, &[0, 1]), pick(input, &[0, 1]));
        match pick(input, &[0, 0, 0, 0, 0, 0, 1, 2, 3, 3, 4, 5]) {
            _ if input.is_empty() => break,
            0 => {
                let value = format!("{number:0size$}", size = pick(input, &[2, 2, 300, 900, 5000]));
                let headers = [Header::new("h", None)];
                let record =
                    choose_record(input, &value).with_headers(&headers[..partition as usize]);
                check_debug(&record);
                let way = pick(input, &[Way::Send, Way::Send, Way::Try, Way::Deliver]);
                accepted.extend(driver.send(&record, way).await.map(|it| (value.clone(), it)));
            }
            1 => failed += driver.flush().await,
            // The cluster refuses what cannot be done, such as a leader that is stopped.
            2 => _ = driver.with(|cluster, now| cluster.stop_node(now, node)),
            3 => _ = driver.with(|cluster, now| cluster.start_node(now, node)),
            4 => _ = driver.with(|cluster, now| cluster.move_leader(now, "t", partition, node)),
            _ => driver.sleep(Duration::from_millis(pick(input, &[1, 100, 12_000]))).await,
        }
    }
    failed += driver.close(Duration::from_millis(pick(input, &[60_000, 50, 0]))).await;
    assert!(
        driver.send(&Record::new("t", "late").with_headers(&[][..]), Way::Send).await.is_none()
    );

    let (mut places, mut missing) = (driver.with(|cluster, _| read_log(cluster)), 0);
    for (value, outcome) in accepted {
        outcome.and_then(Result::err).inspect(|failure| _ = check_text(failure));
        match (outcome, places.remove(value.as_bytes())) {
            (None, place) => missing += u64::from(place.is_none()),
            (Some(Ok(written)), Some(place)) => {
                assert_eq!((written.partition, written.offset), place)
            }
            (Some(Err(Failure::Unknown(_))), _) | (Some(Err(Failure::NotWritten(_))), None) => {}
            untrue => panic!("{untrue:?}"),
        }
    }
    assert!(places.is_empty(), "the log has a record that was refused");
    assert!(missing <= failed, "{missing} records are missing, and {failed} were announced");
}

fn choose_record<'a>(input: &mut Unstructured<'_>, value: &'a str) -> Record<'a> {
    let topic = if one_in(input, 8) { pick(input, &["missing", "", "a b", "wide"]) } else { "t" };
    let record = Record::new(topic, value);
    match pick(input, &[0, 0, 1, 1, 2, 3]) {
        0 => record,
        1 => record.with_key(&value[value.len() - 2..]),
        2 => record.with_partition(pick(input, &[0, 1, 2, -1])),
        _ => record.with_timestamp(pick(input, &[0, -1, -2, i64::MAX])),
    }
}

/// Each value's partition and offset.
fn read_log(cluster: &Cluster) -> BTreeMap<Vec<u8>, (i32, Option<i64>)> {
    let mut places = BTreeMap::new();
    for topic in ["t", "wide"] {
        for (partition, log) in (0..).map_while(|it| Some((it, cluster.log(topic, it).ok()?))) {
            for batch in log.batches() {
                for record in Decompressor::new().records(&batch, &mut Vec::new()).unwrap() {
                    let (record, place) = (record.unwrap(), partition);
                    let value = record.value().unwrap().to_vec();
                    assert_eq!(places.insert(value, (place, Some(record.offset()))), None);
                }
            }
        }
    }
    places
}
