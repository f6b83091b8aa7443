//! The examples that read stored offsets, against Kafka's own tools.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Context, Protocol, checks};
use xtask::kafka::{Cluster, Tool};
use xtask::process::{self, Child};

/// Builds an example, and gives the command that runs it on `kafka`.
pub fn example(name: &str, kafka: &Cluster) -> Result<Command> {
    let (package, features) =
        if name == "lag" { ("kafka-cluster", "admin") } else { ("kafka-offsets", "wire") };
    let mut cargo = process::cargo();
    cargo.args(["build", "--quiet", "-p", package, "--features", features, "--example", name]);
    process::run(&mut cargo)?;
    let mut command = Command::new(xtask::target_dir().join("debug/examples").join(name));
    command.arg(kafka.bootstrap());
    Ok(command)
}

/// Checks that `offsets_log` prints each of `records` on a line, with no control character.
pub fn offsets_log(kafka: &Cluster, format: &str, records: &[String]) -> Result<()> {
    let flags = [format, "--exit-at-end"].into_iter().filter(|flag| !flag.is_empty());
    let output = process::output(example("offsets_log", kafka)?.args(flags))?;
    let escape = |c: char| match c.is_control() {
        true => format!("\\u{:04X}", u32::from(c)),
        false => c.into(),
    };
    let line = |record: &String| record.trim_end().chars().map(escape).collect::<String>();
    let mut expected: Vec<_> = records.iter().map(line).collect();
    let mut lines: Vec<_> = output.lines().collect();
    expected.sort_unstable();
    lines.sort_unstable();
    ensure!(lines == expected, "offsets_log printed {lines:#?}\nand not {expected:#?}");
    Ok(())
}

pub fn lag(cx: &Context<'_>) -> Result<()> {
    let kafka = cx.kafka()?;
    for protocol in [Protocol::Range, Protocol::Consumer] {
        let (topic, group) = (cx.topic(&kafka, 3)?, cx.unique_name());
        cx.fill(&topic, 30)?;
        let member = cx.consumer(Client::FranzGo, &topic, &group).protocol(protocol).start()?;
        checks::settled([&member], &topic)?;
        member.wait_until("the commits", |h| h.committed.values().sum::<i64>() == 30)?;
        let owned = compare_lag(&kafka, &group)?;
        ensure!(owned.iter().all(|row| row[4] == "0" && row[5] != "-"), "{owned:?}");

        member.stop()?;
        cx.fill(&topic, 6)?;
        let idle = compare_lag(&kafka, &group)?;
        ensure!(idle.iter().all(|row| row[4] == "2" && row[5] == "-"), "{idle:?}");

        // Of at most so many lines, the first show a lag of 2, and later ones of 3.
        let mut command = example("lag", &kafka)?;
        let mut watcher =
            Child::spawn(command.args([&group, "--every", "0.2"]).stdout(Stdio::piped()))?;
        let lines = BufReader::new(watcher.take_stdout().context("no output")?).lines();
        let mut lines = lines.map_while(Result::ok).take(3000);
        let mut shows = |lag| lines.any(|line| line.split_whitespace().nth(4) == Some(lag));
        ensure!(shows("2"), "lag shows no table");
        cx.fill(&topic, 3)?;
        ensure!(shows("3"), "lag does not refresh its table");
    }
    let unknown = example("lag", &kafka)?.arg("never-seen").output()?;
    ensure!(!unknown.status.success() && unknown.stdout.is_empty(), "{unknown:?}");
    Ok(())
}

fn compare_lag(kafka: &Cluster, group: &str) -> Result<Vec<Vec<String>>> {
    let cells = |line: &str| line.split_whitespace().map(String::from).collect::<Vec<_>>();
    let ours = process::output(example("lag", kafka)?.arg(group))?;
    let ours: Vec<_> = ours.lines().skip(1).map(cells).collect();
    let theirs = kafka.run_tool(Tool::CONSUMER_GROUPS, &["--describe", "--group", group])?;
    let theirs = theirs.lines().map(cells).filter(|row| row.len() > 6 && row[0] == group);
    let mut theirs: Vec<_> = theirs.map(|row| row[1..7].to_vec()).collect();
    theirs.sort_unstable();
    ensure!(ours == theirs && ours.len() == 3, "lag printed {ours:?}, and Kafka's tool {theirs:?}");
    Ok(ours)
}
