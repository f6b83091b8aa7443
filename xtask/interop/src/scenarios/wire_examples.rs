//! The `produce` example of `kafka-wire`, on real brokers.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, bail, ensure};
use interop::{Client, Connection, Context, Scenario, Topic, WAIT_LIMIT};
use kafka_wire::List;
use kafka_wire::messages::MetadataRequest;
use kafka_wire::messages::metadata_request::MetadataRequestTopic;
use xtask::kafka::{Cluster, Spec};
use xtask::process::{self, Child, Signal};

const CONSOLE_PRODUCER: &str = "org.apache.kafka.tools.ConsoleProducer";
pub(super) const LEADER_ELECTION: &str = "org.apache.kafka.tools.LeaderElectionCommand";

pub fn scenarios() -> Vec<Scenario> {
    vec![
        Scenario::new("wire/produce/keys", keys_go_where_java_puts_them),
        Scenario::new("wire/produce/leader-change", leader_changes_lose_nothing).long_only(),
    ]
}

pub(super) fn example(name: &str) -> Result<Command> {
    let build = ["build", "--quiet", "-p", "kafka-wire", "--example"];
    process::run(process::cargo().args(build).arg(name))?;
    Ok(Command::new(xtask::target_dir().join("debug/examples").join(name)))
}

fn keys_go_where_java_puts_them(cx: &Context<'_>) -> Result<()> {
    let mut ours = example("produce")?;
    let cluster = cx.kafka()?;
    let topic = cx.topic(&cluster, 7)?;
    let keys: BTreeSet<_> = (0..300).map(|n| format!("{n}{}", "é-ü".repeat(n % 5))).collect();
    let input = cx.dir().join("lines");
    fs::write(&input, keys.iter().map(|key| format!("{key}\tvalue\n")).collect::<String>())?;

    let mut java = cluster.tool(CONSOLE_PRODUCER)?;
    java.args(["--reader-property", "parse.key=true", "--topic"]);
    ours.arg(&topic.bootstrap);
    for mut producer in [java, ours] {
        process::output(producer.arg(&topic.name).stdin(File::open(&input)?))?;
    }

    let mut partitions = BTreeMap::<_, Vec<_>>::new();
    for record in cx.read(Client::Java, &topic, 2 * keys.len())? {
        ensure!(record.value.as_deref() == Some("value"), "{record:?}");
        partitions.entry(record.key.unwrap_or_default()).or_default().push(record.partition);
    }
    ensure!(partitions.keys().eq(&keys));
    for (key, partitions) in &partitions {
        ensure!(matches!(partitions[..], [java, ours] if java == ours), "{key}: {partitions:?}");
    }
    println!("  {} keys went to the partitions that Java chose", keys.len());
    Ok(())
}

fn leader_changes_lose_nothing(cx: &Context<'_>) -> Result<()> {
    let mut command = example("produce")?;
    let spec =
        Spec::default().with_brokers(3).with_property("auto.leader.rebalance.enable", "false");
    let cluster = Cluster::start(spec)?;
    let topic = cx.topic(&cluster, 3)?;
    command.args([&cluster.address(0), &topic.name, "--count-allocations"]);
    let mut producer = Child::spawn(command.stdin(Stdio::piped()).stdout(Stdio::piped()))?;
    let mut input = producer.take_stdin().context("no pipe")?;
    let mut output = BufReader::new(producer.take_stdout().context("no pipe")?).lines();

    let mut stored = BTreeMap::new();
    let mut send_round = |what: &str| {
        let mut retries = 0;
        for _ in 0..30 {
            let value = stored.len().to_string();
            writeln!(input, "{value}")?;
            let mut next_line = || output.next().with_context(|| format!("{what}: it has ended"));
            let (confirmation, allocations) = (next_line()??, next_line()??);
            ensure!(allocations == "0 allocations so far", "{what}: {allocations}");
            let words: Vec<_> = confirmation.split(' ').collect();
            let ["partition", partition, "offset", offset, "after", count, "retries"] = words[..]
            else {
                bail!("{what}: it printed {confirmation:?}")
            };
            stored.insert((partition.parse::<i32>()?, offset.parse::<i64>()?), Some(value));
            retries += count.parse::<usize>()?;
        }
        println!("  {what}: 30 records, {retries} retries, 0 allocations");
        anyhow::Ok(retries)
    };

    send_round("at first")?;
    cluster.signal_broker(0, Signal::Terminate)?;
    ensure!(send_round("the bootstrap broker is down")? > 0);
    cluster.restart_broker(0)?;
    // This time the old leader stays up, and answers that it no longer leads.
    let election = ["--election-type", "preferred", "--all-topic-partitions"];
    process::wait_for("broker 0 to lead again", WAIT_LIMIT, || {
        // The election fails until broker 0 has caught up.
        let elected = cluster.run_tool(LEADER_ELECTION, &election).is_ok();
        Ok((elected && leaders(&cluster.address(1), &topic)?.contains(&0)).then_some(()))
    })?;
    ensure!(send_round("leadership has moved back")? > 0);

    // A retry may have stored a record twice, so the logs can be longer than what was confirmed.
    let ends: BTreeMap<_, _> = stored.keys().copied().collect();
    let count = ends.values().map(|&last| last as usize + 1).sum();
    let read = cx.read(Client::Java, &topic, count)?.into_iter();
    let read: BTreeMap<_, _> = read.map(|r| ((r.partition, r.offset), r.value)).collect();
    ensure!(stored.len() == 90 && stored.iter().all(|(at, value)| read.get(at) == Some(value)));
    println!("  Java read all 90 where they were confirmed, and {} repeats", count - 90);
    Ok(())
}

pub(super) fn leaders(address: &str, topic: &Topic) -> Result<Vec<i32>> {
    let topics = [MetadataRequestTopic::new().with_name(Some(&topic.name))];
    let request = MetadataRequest::new().with_topics(Some(List::of(&topics)));
    let mut connection = Connection::open(address)?;
    let topics = connection.call(&request, 12)?.topics();
    Ok(topics.iter().flat_map(|t| t.partitions()).map(|p| p.leader_id()).collect())
}
