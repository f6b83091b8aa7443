//! Prints the offset commits in a cluster's `__consumer_offsets`, one a line, and then follows it.
//!
//! ```text
//! cargo run -p kafka-offsets --features wire --example offsets_log -- 127.0.0.1:9092 --json
//! ```
//!
//! Like Kafka's formatters, it also prints the commits of transactions that were aborted.

mod common;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use common::printable;
use kafka_cluster::admin::{Destination, TopicPartition};
use kafka_cluster::{Admin, Config};
use kafka_offsets::log::{self, Format};
use kafka_offsets::wire::log::read_record;
use kafka_wire::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_wire::messages::{FetchRequest, FetchResponse};
use kafka_wire::records::{BatchHeader, Batches, Decompressor, Record};
use kafka_wire::{ErrorCode, List};

const USAGE: &str = "usage: offsets_log HOST:PORT [--json | --legacy-text] [--exit-at-end]";
const MAX_WAIT_MS: i32 = 200;
const MAX_BYTES: i32 = 8 << 20;

fn main() -> ExitCode {
    common::run(offsets_log)
}

fn offsets_log(arguments: &[&str]) -> Result<()> {
    let Some((bootstrap, flags)) = arguments.split_first().filter(|(a, _)| !a.starts_with('-'))
    else {
        bail!(USAGE)
    };
    let (mut format, mut follow) = (Format::Text, true);
    for &flag in flags {
        match flag {
            "--json" => format = Format::Json,
            "--legacy-text" => format = Format::LegacyText,
            "--exit-at-end" => follow = false,
            _ => bail!("unknown argument {flag}; {USAGE}"),
        }
    }

    let mut out = io::stdout().lock();
    let mut tail = Tail::new(bootstrap, log::TOPIC)?;
    while follow || !tail.is_caught_up() {
        tail.poll(|partition, batch, record| {
            if batch.is_control() {
                return Ok(());
            }
            match read_record(record.key().unwrap_or_default(), record.value()) {
                Ok(Some(commit)) => {
                    let text = commit.display(format).to_string();
                    writeln!(out, "{}", printable(text.strip_suffix('\n').unwrap_or(&text)))?;
                }
                Ok(None) => {}
                Err(error) => eprintln!("skipped {partition}@{}: {error}", record.offset()),
            }
            Ok(())
        })?;
    }
    Ok(())
}

/// Reads every partition of a topic from its start.
struct Tail<'a> {
    admin: Admin,
    topic: &'a str,
    positions: BTreeMap<i32, i64>,
    ends: BTreeMap<i32, i64>,
}

impl<'a> Tail<'a> {
    fn new(bootstrap: &str, topic: &'a str) -> Result<Self> {
        let admin = Admin::new(&Config::new(bootstrap))?;
        let by_number = |offsets: BTreeMap<TopicPartition, i64>| {
            offsets.into_iter().map(|((_, partition), offset)| (partition, offset)).collect()
        };
        let positions = by_number(admin.first_offsets([topic]).wait()?);
        let ends = by_number(admin.end_offsets([topic]).wait()?);
        Ok(Self { admin, topic, positions, ends })
    }

    /// Whether all that was there at the start has been read.
    fn is_caught_up(&self) -> bool {
        self.ends.iter().all(|(partition, end)| self.positions.get(partition) >= Some(end))
    }

    /// Fetches once from each leader, and shows `visit` each new record with its partition and its
    /// batch. Markers and aborted records are among them.
    fn poll(
        &mut self,
        mut visit: impl FnMut(i32, &BatchHeader, Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let mut by_leader = BTreeMap::<_, Vec<_>>::new();
        for topic in self.admin.describe_topics([self.topic]).wait()?.into_values() {
            for partition in topic.partitions {
                by_leader.entry(partition.leader).or_default().push(partition.partition);
            }
        }
        by_leader.values().try_for_each(|partitions| self.fetch(partitions, &mut visit))
    }

    fn fetch(
        &mut self,
        partitions: &[i32],
        visit: &mut impl FnMut(i32, &BatchHeader, Record<'_>) -> Result<()>,
    ) -> Result<()> {
        let rows = partitions.iter().map(|&partition| {
            let position = self.positions.get(&partition).copied().unwrap_or(0);
            let row = FetchPartition::new().with_partition(partition);
            row.with_fetch_offset(position).with_partition_max_bytes(MAX_BYTES)
        });
        let asked = FetchTopic::new().with_topic(self.topic);
        let topics = [asked.with_partitions(List::from_iterator(&rows))];
        let request = FetchRequest::new().with_max_wait_ms(MAX_WAIT_MS).with_min_bytes(1);
        let request = request.with_max_bytes(MAX_BYTES).with_topics(List::of(&topics));
        let reply = self
            .admin
            .send(Destination::Leader(self.topic, partitions[0]), &request, 2..=12)
            .wait()?;
        let response: FetchResponse<'_> = reply.decode()?;
        let code = ErrorCode::new(response.error_code());
        anyhow::ensure!(code == ErrorCode::NONE, "the broker answered a fetch with {code}");

        let (mut decompressor, mut scratch) = (Decompressor::new(), Vec::new());
        for data in response.responses().iter().flat_map(|topic| topic.partitions()) {
            let partition = data.partition_index();
            let place = || format!("in {}-{partition}", self.topic);
            match ErrorCode::new(data.error_code()) {
                ErrorCode::NONE => {}
                // Its leader has changed, and the next poll asks the new one.
                ErrorCode::NOT_LEADER_OR_FOLLOWER => continue,
                code => return Err(code).with_context(place),
            }
            let position = self.positions.entry(partition).or_default();
            for batch in Batches::new(data.records().unwrap_or_default()) {
                let batch = batch.with_context(place)?;
                for record in decompressor.records(&batch, &mut scratch).with_context(place)? {
                    let record = record.with_context(place)?;
                    if record.offset() >= *position {
                        visit(partition, batch.header(), record)?;
                    }
                }
                *position = batch.header().next_offset().max(*position);
            }
        }
        Ok(())
    }
}
