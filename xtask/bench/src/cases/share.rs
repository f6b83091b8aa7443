//! Each client, as the only member of a new share group, reads and accepts a whole topic of six
//! partitions on real Kafka. Each fetch acquires at most [`MAX_RECORDS`], in the mode
//! `record_limit`. The clock runs from its first record until its last acceptance is confirmed.
//!
//! A client is a process that takes `HOST:PORT TOPIC COUNT MAX_RECORDS`. For each line with a group
//! id it prints its CPU nanoseconds and its checksum.

use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kafka_consumer::kafka_cluster::admin::Reset;
use kafka_consumer::kafka_cluster::{Admin, Config};
use xtask::kafka::{Cluster, Spec};
use xtask::process;

use super::consume::{PARTITIONS, Shape, TOPIC, fill};
use crate::dialogue::Dialogue;
use crate::peers;
use crate::race::Figure;
use crate::rounds::Rounds;

/// The default of all three clients.
const MAX_RECORDS: u32 = 500;
/// In each partition. The broker stores the group's state for every fetch, so a share group is much
/// slower than a consumer group.
const MIB: usize = 20;
/// The cores to run on, in two rounds each. Each client's best round counts.
const SETTINGS: [&str; 2] = ["0", "0,1"];
/// These warm both the Java client and the broker.
const WARM_UP_ROUNDS: usize = 4;

pub fn cpu() -> Result<Vec<Figure>> {
    let kafka = Cluster::start(Spec::default().with_full_speed())?;
    kafka.create_topic(TOPIC, PARTITIONS as u32)?;
    let count = fill(&kafka, Shape::Small, MIB)?;
    let admin = Admin::new(&Config::new(&kafka.bootstrap()))?;
    let mut clients = Vec::new();
    for (name, mut command) in commands()? {
        command.args([&kafka.bootstrap(), TOPIC, &count.to_string(), &MAX_RECORDS.to_string()]);
        clients.push((name, Dialogue::start(&mut command)?, Rounds::default()));
    }
    for round in 0..WARM_UP_ROUNDS {
        read_topic(&admin, &mut clients[0].1, &format!("warm-{round}"))?;
    }
    let mut expected = None;
    for round in 0..2 * SETTINGS.len() {
        let setting = round % SETTINGS.len();
        for (name, client, costs) in &mut clients {
            client.pin_to(SETTINGS[setting])?;
            let [cpu, checksum] =
                read_topic(&admin, client, &format!("{name}-{round}")).context(*name)?;
            ensure!(*expected.get_or_insert(checksum) == checksum, "{name} read other records");
            costs.push_with(setting, cpu as f64 / count as f64);
        }
    }
    let costs = clients.iter().map(|(name, _, costs)| (*name, costs));
    Ok(Figure::one_of_ours(costs, "ours", &[]))
}

fn commands() -> Result<[(&'static str, Command); 4]> {
    // In this mode franz-go fetches only during a poll, unless it is told to fetch ahead.
    let mut ahead = peers::go_command("share")?;
    ahead.arg("-ahead");
    Ok([
        ("java", peers::java_command("ShareBench", &["-Xmx256m"])?),
        ("franz-go", peers::go_command("share")?),
        ("franz-go-ahead", ahead),
        ("ours", peers::own("share")),
    ])
}

/// The client's answer, once the broker has shown that it left no record unfinished.
fn read_topic(admin: &Admin, client: &mut Dialogue, group: &str) -> Result<[u64; 2]> {
    admin.reset_share_offsets(group, [TOPIC], Reset::First).wait()?;
    let answer = client.ask(group)?;
    process::wait_for("a lag of 0", Duration::from_secs(20), || {
        let offsets = admin.share_offsets(group).wait()?;
        Ok(offsets.values().map(|it| it.lag).eq([Some(0); PARTITIONS as usize]).then_some(answer))
    })
}
