//! The `durable` example is killed again and again, beside Java's consumer and a stream of commits.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Connection, Context, Protocol, Topic, WAIT_LIMIT, admin, checks};
use kafka_wire::List;
use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_wire::messages::{DescribeGroupsRequest, OffsetCommitRequest};
use xtask::kafka::Port;
use xtask::process::{self, Child, Signal};

const COMMITTER: &str = "committer";
const HEADER_LEN: usize = 8192;

pub fn run(cx: &Context<'_>) -> Result<()> {
    let build = ["build", "--quiet", "-p", "kafka-group", "--example", "durable"];
    process::run(process::cargo().args(build).args(["--features", "offsets,wire"]))?;
    let (port, file) = (Port::reserve()?, cx.dir().join("groups.log"));
    let bootstrap = format!("127.0.0.1:{}", port.number());
    let topic = Topic { bootstrap, name: "orders".into(), partitions: 4 };
    let mut server = start(&file, port.number())?;

    let classic = cx.consumer(Client::Java, &topic, "classic").start()?;
    let modern =
        cx.consumer(Client::Ours, &topic, "modern").protocol(Protocol::Consumer).start()?;
    checks::settled([&classic], &topic)?;
    checks::settled([&modern], &topic)?;
    let members = stable_members(&topic)?;

    let (kills, mut stored) = (cx.pick(3, 20), 0);
    for kill in 0..kills {
        let acknowledged = thread::scope(|scope| {
            let committer = scope.spawn(|| commit_until_cut_off(&topic, stored));
            thread::sleep(Duration::from_millis(fastrand::u64(300..700)));
            server.signal(Signal::Kill)?;
            committer.join().expect("the committer panicked")
        })?;
        server.wait(WAIT_LIMIT)?;
        let log = fs::read(&file)?;
        let append = |tail: &[u8]| File::options().append(true).open(&file)?.write_all(tail);
        match kill {
            // What a crash in the middle of a write leaves, and what a power cut does.
            0 => append(&log[HEADER_LEN..][..40])?,
            1 => append(&[0; 4096])?,
            2 => check_refusal(&cx.dir().join("damaged.log"), log)?,
            _ => {}
        }
        server = start(&file, port.number())?;
        stored = admin::committed(&topic, COMMITTER)?.get(&0).copied().unwrap_or(0);
        let possible = acknowledged..=acknowledged + 1;
        ensure!(possible.contains(&stored), "{acknowledged} was acknowledged, {stored} is stored");
        ensure!(stable_members(&topic)? == members, "the classic group has changed");
    }
    ensure!(stored > kills, "only {stored} commits were made");
    // Time for a heartbeat of each, which a forgotten member would not survive.
    thread::sleep(Duration::from_secs(7));
    for member in [&classic, &modern] {
        let revocations = member.history().named("partitions_revoked").count();
        ensure!(revocations == 0, "{} lost its partitions", member.name());
    }
    println!("{kills} kills, {stored} commits: none lost, and both groups kept their members");
    Ok(())
}

fn command(file: &Path, port: u16) -> Command {
    let mut command = Command::new(xtask::target_dir().join("debug/examples/durable"));
    command.arg(file).arg(port.to_string()).arg("orders:4");
    command
}

/// A copy of the log with a flipped bit in its first batch's length must not be served.
fn check_refusal(file: &Path, mut log: Vec<u8>) -> Result<()> {
    log[HEADER_LEN + 8] ^= 1;
    fs::write(file, &log)?;
    let output = file.with_extension("txt");
    let mut server = Child::spawn(process::log_to(&mut command(file, 0), &output)?)?;
    let (status, said) = (server.wait(WAIT_LIMIT)?, fs::read_to_string(output)?);
    ensure!(!status.success() && said.contains("byte 8192 (log offset 0)"), "{status}: {said}");
    ensure!(fs::read(file)? == log, "the damaged log was changed");
    Ok(())
}

fn start(file: &Path, port: u16) -> Result<Child> {
    let mut child = Child::spawn(command(file, port).stdout(Stdio::piped()))?;
    let stdout = child.take_stdout().context("standard output is piped")?;
    BufReader::new(stdout).lines().next().context("the server did not start")??;
    Ok(child)
}

fn stable_members(topic: &Topic) -> Result<Vec<String>> {
    let mut connection = Connection::open(&topic.bootstrap)?;
    let request = DescribeGroupsRequest::new().with_groups(List::of(&["classic"]));
    let group = connection.call(&request, 5)?.groups().first().context("an empty reply")?;
    ensure!(group.group_state() == "Stable", "the group is {}", group.group_state());
    Ok(group.members().iter().map(|member| member.member_id().into()).collect())
}

/// Commits ever higher offsets, and returns the last that was acknowledged.
fn commit_until_cut_off(topic: &Topic, mut acknowledged: i64) -> Result<i64> {
    let Ok(mut connection) = Connection::open(&topic.bootstrap) else { return Ok(acknowledged) };
    loop {
        let partitions =
            [OffsetCommitRequestPartition::new().with_committed_offset(acknowledged + 1)];
        let topics = OffsetCommitRequestTopic::new().with_name(&topic.name);
        let topics = [topics.with_partitions(List::of(&partitions))];
        let request = OffsetCommitRequest::new().with_group_id(COMMITTER);
        let Ok(reply) = connection.call(&request.with_topics(List::of(&topics)), 8) else {
            return Ok(acknowledged);
        };
        let row = reply.topics().first().and_then(|topic| topic.partitions().first());
        ensure!(row.is_some_and(|row| row.error_code() == 0), "a commit was refused: {row:?}");
        acknowledged += 1;
    }
}
