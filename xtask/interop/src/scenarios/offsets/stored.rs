//! The log that Java clients leave on a real broker, read by us.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use interop::{Connection, Context};
use kafka_offsets::log::Format;
use kafka_offsets::store::{Config, Store};
use xtask::kafka::{Cluster, Jvm, Spec, Version};
use xtask::{peers, process};

use super::log::{self, Log};
use super::{examples, requests};

pub fn read_what_java_wrote(cx: &Context<'_>) -> Result<()> {
    let kafka = Cluster::start(Spec::default())?;
    kafka.create_topic("orders", 4)?;
    kafka.create_topic("doomed", 1)?;
    let source = peers::dir().join("java/OffsetsTraffic.java");
    let mut traffic = Jvm::new(Version::V4_4)?.compile(&[source])?.command("OffsetsTraffic")?;
    process::output(traffic.args([&kafka.bootstrap(), "orders", "doomed"]))?;

    let broker = &mut Connection::open(&kafka.bootstrap())?;
    let log = Log::read(broker)?;
    let counts = log.reencode()?;
    println!("{} records re-encode to the same bytes", counts.values().sum::<usize>());
    println!("by (type, value version): {counts:?}");
    let values = [(1, 4), (2, 3), (3, 0), (5, 0), (6, 0), (7, 0), (8, 0), (16, 0)];
    let values = values.into_iter().map(|(kind, version)| (kind, Some(version)));
    for kind in values.chain([1, 2, 3, 4, 5, 6, 7, 8, 16].map(|kind| (kind, None))) {
        ensure!(counts.contains_key(&kind), "the traffic left no record like {kind:?}");
    }

    let printed = log.print(cx, &kafka, Format::Json)?;
    println!("{} offset records print as Kafka's JSON formatter prints them", printed.len());
    examples::offsets_log(&kafka, "--json", &printed)?;

    let mut store = Store::new(Config::new().with_partitions(log::PARTITIONS.try_into()?))?;
    let topic = ("orders", log::copy_topics(broker, &mut store, "orders")?);
    log.replay(&mut store)?;
    let mut groups = BTreeSet::from(["never-seen"]);
    for entry in log.0.values().flatten() {
        groups.extend(entry.offset_record()?.map(|record| record.group()));
    }
    let mut answers = Vec::new();
    for group in &groups {
        answers.extend(requests::compare_fetches(broker, &store, group, topic)?);
    }
    let rows = || answers.iter().flatten();
    ensure!(rows().any(|row| row.error == 88), "no transaction was open");
    ensure!(rows().any(|row| row.offset == 43), "no commit overtook a transaction");
    println!("{} fetches for {} groups are answered as by the broker", answers.len(), groups.len());
    Ok(())
}
