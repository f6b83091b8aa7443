//! Share groups on the embedded broker: with Java's consumer and Kafka's tool, and beside Kafka.

mod conformance;

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use interop::{Context, Scenario, Topic, WAIT_LIMIT};
use kafka_sim::{Broker, Config};
use serde_json::Value;
use xtask::kafka::{Jvm, Tool, Version};
use xtask::process::{self, Child, Signal};

use super::embedded::{GROUP, NODES, expect_output, move_everything};

const TOPIC: &str = "jobs";
const PARTITIONS: i32 = 2;
const DELIVERY_LIMIT: usize = 5;

pub fn scenarios() -> Vec<Scenario> {
    vec![
        Scenario::new("coordinator/share/java", serve_java).long_only(),
        Scenario::new("coordinator/share/conformance", conformance::run).long_only(),
    ]
}

/// Three members share two partitions, and carry on when the leaders and the coordinator move.
fn serve_java(cx: &Context<'_>) -> Result<()> {
    let config = Config::new().with_nodes(NODES).with_topics(&[(TOPIC, PARTITIONS)]);
    let config = config.with_properties(&[("group.share.heartbeat.interval.ms", "500")]);
    let broker = Broker::serve(config, 0)?;
    let (bootstrap, partitions) = (broker.bootstrap(), PARTITIONS as u32);
    let topic = Topic { bootstrap, name: TOPIC.into(), partitions };
    let expect = |args: &str, text: &str| expect_output(&broker, Tool::SHARE_GROUPS, args, text);

    let start = |name| Member::start(cx, &broker, name);
    let mut members = [start("a")?, start("b")?, start("c")?];
    process::wait_for("partitions for every member", WAIT_LIMIT, || {
        let group = broker.with(|it, _| it.coordinator(GROUP)?.describe_share(GROUP).ok());
        let members = group.iter().flat_map(|group| &group.members);
        Ok((members.filter(|it| !it.current.assigned.is_empty()).count() == 3).then_some(()))
    })?;
    work_through(&broker, 40)?;
    move_everything(&broker, &topic)?;
    work_through(&broker, 80)?;

    expect("--list --state", "readers Stable")?;
    expect("--describe --group readers --state", "Stable 3")?;
    expect("--describe --group readers --members", "/127.0.0.1")?;
    expect("--describe --group readers", "readers jobs 1 80 0")?;
    let mut deliveries = BTreeMap::<_, usize>::new();
    for member in &mut members {
        member.stop()?.into_iter().for_each(|record| *deliveries.entry(record).or_default() += 1);
    }
    // The second offset of every four is always released. The fourth is renewed, which prints it
    // again, and is then accepted.
    let expected = (0..PARTITIONS.into()).flat_map(|partition| {
        (0..80).map(move |offset| {
            ((partition, offset), [1, DELIVERY_LIMIT, 1, 2][offset as usize % 4])
        })
    });
    ensure!(deliveries == expected.collect(), "each record was printed so often: {deliveries:?}");

    expect("--describe --group readers --state", "Empty 0")?;
    expect("--reset-offsets --group readers --topic jobs --to-earliest --execute", "jobs 1 0")?;
    expect("--describe --group readers", "readers jobs 1 0 80")?;
    expect("--delete-offsets --group readers --topic jobs", "jobs Successful")?;
    expect("--delete --group readers", "was successful")?;
    ensure!(broker.with(|it, _| it.group(GROUP)).is_none(), "the group is still there");
    Ok(())
}

/// Fills each partition up to `end`, and waits until all of it is finished.
fn work_through(broker: &Broker, end: i64) -> Result<()> {
    broker.with(|cluster, now| {
        for partition in 0..PARTITIONS {
            while cluster.log(TOPIC, partition)?.end() < end {
                cluster.append(now, TOPIC, partition, ["job"; 10])?;
            }
        }
        anyhow::Ok(())
    })?;
    let start = |index| broker.with(|it, _| Some(it.share_partition(GROUP, TOPIC, index)?.start()));
    let starts = || Vec::from_iter((0..PARTITIONS).map(start));
    let finished = || Ok(starts().iter().all(|start| *start == Some(end)).then_some(()));
    process::wait_for("every record to be finished", WAIT_LIMIT, finished)
        .with_context(|| format!("the start offsets are {:?}", starts()))
}

/// A `VerifiableShareConsumer`.
struct Member {
    child: Child,
    output: PathBuf,
}

impl Member {
    fn start(cx: &Context<'_>, broker: &Broker, name: &str) -> Result<Self> {
        let output = cx.dir().join(format!("{name}.jsonl"));
        let class = Tool::VERIFIABLE_SHARE_CONSUMER;
        let mut command = Jvm::new(Version::V4_4)?.command(class)?;
        command
            .args(["--bootstrap-server", &broker.bootstrap(), "--topic", TOPIC])
            .args(["--group-id", GROUP, "--offset-reset-strategy", "earliest", "--verbose"])
            .args([
                "--acknowledgement-mode",
                "sync",
                "--ack-pattern",
                "accept,release,reject,renew",
            ])
            .stdout(File::create(&output)?)
            .stderr(File::create(output.with_extension("log"))?);
        Ok(Self { child: Child::spawn(&mut command)?, output })
    }

    /// Returns the partition and the offset of each record that it printed.
    fn stop(&mut self) -> Result<Vec<(i64, i64)>> {
        self.child.signal(Signal::Terminate)?;
        self.child.wait(WAIT_LIMIT)?;
        let mut records = Vec::new();
        for line in fs::read_to_string(&self.output)?.lines() {
            let event: Value = serde_json::from_str(line)?;
            ensure!(event["success"] != false, "an acknowledgement failed: {line}");
            if event["name"] == "record_data" {
                let place = event["partition"].as_i64().zip(event["offset"].as_i64());
                records.push(place.with_context(|| format!("in {line}"))?);
            }
        }
        Ok(records)
    }
}
