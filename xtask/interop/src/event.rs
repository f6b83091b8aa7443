//! What a client prints: one JSON object a line.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use serde_json::{Value, json};

/// A record with text for its bytes, as given to a producer or reported by a consumer.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Record {
    /// Its partition. With -1, Java and librdkafka choose by its key.
    pub partition: i32,
    /// Its offset. A producer ignores it.
    pub offset: i64,
    /// Milliseconds since 1970, or 0 from Java's `VerifiableConsumer`, which does not print it.
    /// Brokers delete old records, so produce with [`now_ms`](crate::now_ms).
    pub timestamp: i64,
    /// Its key, or null.
    pub key: Option<String>,
    /// Its value, or null.
    pub value: Option<String>,
    /// Its headers, which Java's `VerifiableConsumer` does not print either.
    pub headers: Vec<(String, Option<String>)>,
}

impl Record {
    pub(crate) fn to_json(&self) -> Value {
        json!({
            "partition": self.partition,
            "record_timestamp": self.timestamp,
            "key": self.key,
            "value": self.value,
            "headers": self.headers,
        })
    }

    fn from_json(mut json: Value) -> Result<Self> {
        let headers: Option<_> = serde_json::from_value(json["headers"].take())?;
        Ok(Self {
            partition: partition(&json)?,
            offset: json["offset"].as_i64().context("no offset")?,
            timestamp: json["record_timestamp"].as_i64().unwrap_or_default(),
            key: serde_json::from_value(json["key"].take())?,
            value: serde_json::from_value(json["value"].take())?,
            headers: headers.unwrap_or_default(),
        })
    }
}

/// Any line but a record.
#[derive(Clone, Debug)]
pub struct Event {
    /// Such as `partitions_assigned`.
    pub name: String,
    /// When it was printed, on the clock of [`now_ms`](crate::now_ms).
    pub time: i64,
    /// How many records the client had reported before it.
    pub records_before: usize,
    /// The entries of its `partitions`, if it has that list.
    pub partitions: BTreeSet<i32>,
    /// The whole line.
    pub json: Value,
}

/// All that one client has printed. Partitions are bare numbers: a client has one topic.
#[derive(Clone, Debug, Default)]
pub struct History {
    /// The events, in order.
    pub events: Vec<Event>,
    /// The records that a consumer has handled, or that a producer has had acknowledged, in order.
    pub records: Vec<Record>,
    /// When each of `records` was printed.
    pub record_times: Vec<i64>,
    /// The partitions that it owns now.
    pub assignment: BTreeSet<i32>,
    /// The last offset that it has successfully committed for each partition.
    pub committed: BTreeMap<i32, i64>,
}

impl History {
    /// The events called `name`.
    pub fn named<'a>(&'a self, name: &'a str) -> impl DoubleEndedIterator<Item = &'a Event> {
        self.events.iter().filter(move |event| event.name == name)
    }

    /// Takes in one line. As in Kafka's own tests, one that is not JSON is ignored.
    pub(crate) fn add(&mut self, line: &str) -> Result<()> {
        let Ok(json @ Value::Object(_)) = serde_json::from_str(line) else { return Ok(()) };
        let name = json["name"].as_str().context("no name")?.to_owned();
        let time = json["timestamp"].as_i64().context("no timestamp")?;
        if name == "record_data" || name == "producer_send_success" {
            self.records.push(Record::from_json(json)?);
            self.record_times.push(time);
            return Ok(());
        }
        let list = |key: &str| json[key].as_array().into_iter().flatten();
        let partitions: BTreeSet<_> = list("partitions").map(partition).collect::<Result<_>>()?;
        match name.as_str() {
            "partitions_assigned" => self.assignment.extend(&partitions),
            "partitions_revoked" => self.assignment.retain(|kept| !partitions.contains(kept)),
            "shutdown_complete" => self.assignment.clear(),
            "offsets_committed" if json["success"] == true => {
                for entry in list("offsets") {
                    let offset = entry["offset"].as_i64().context("no offset")?;
                    self.committed.insert(partition(entry)?, offset);
                }
            }
            _ => {}
        }
        let records_before = self.records.len();
        self.events.push(Event { name, time, records_before, partitions, json });
        Ok(())
    }
}

fn partition(entry: &Value) -> Result<i32> {
    Ok(entry["partition"].as_i64().context("no partition")?.try_into()?)
}
