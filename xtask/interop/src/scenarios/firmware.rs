//! The consumer with no allocator, on an emulated Cortex-M4, bare and on Embassy, and as
//! WebAssembly. The producer runs on the bare board.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, ensure};
use interop::{
    Client, Consumer, Context, Event, History, Protocol, Scenario, Topic, WAIT_LIMIT, admin,
    checks, now_ms,
};
use xtask::firmware::{self, CORTEX_M4, EMBASSY, SENSOR, WASM};
use xtask::kafka::{Cluster, Listener, Spec};
use xtask::process::{Child, Signal};

/// The sizes in a firmware's `memory.x`.
struct Budget {
    flash: u64,
    ram: u64,
}

const BARE: Budget = Budget { flash: 256 << 10, ram: 64 << 10 };
const PRODUCING: Budget = Budget { flash: 128 << 10, ram: 32 << 10 };
const WITH_TCP: Budget = Budget { flash: 384 << 10, ram: 128 << 10 };

/// The broker's under KIP-848, and the Embassy firmware's under the classic protocol.
const SESSION_TIMEOUT_MS: i64 = 15_000;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for protocol in [Protocol::Range, Protocol::Consumer] {
        let chip =
            Scenario::new(format!("firmware/cortex-m4/{protocol}"), move |cx| chip(cx, protocol));
        let wasm = Scenario::new(format!("firmware/wasm/{protocol}"), move |cx| wasm(cx, protocol));
        let is_classic = protocol == Protocol::Range;
        all.extend([chip.short_if(is_classic), wasm.short_if(!is_classic)]);
    }
    all.push(Scenario::new("firmware/sensor", sensor));
    // These follow each other, to share a cluster.
    for protocol in [Protocol::Range, Protocol::Consumer] {
        let name = |case| format!("firmware/embassy/{protocol}/{case}");
        all.extend([
            Scenario::new(name("shared"), move |cx| embassy(cx, protocol))
                .short_if(protocol == Protocol::Consumer),
            Scenario::new(name("slow-handler"), move |cx| slow_handler(cx, protocol)).long_only(),
        ]);
    }
    all.push(Scenario::new("firmware/embassy/too-many-partitions", too_many_partitions));
    all.push(Scenario::new("firmware/embassy/broker-restart", broker_restart).long_only());
    all
}

fn chip(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let (program, kafka) = (firmware::build(CORTEX_M4)?, cx.kafka()?);
    let (topic, group, reports) = (cx.topic(&kafka, 8)?, cx.unique_name(), cx.topic(&kafka, 1)?);
    let words = settings(&topic.bootstrap, &topic, &group, protocol)
        .into_iter()
        .chain([now_ms().to_string(), reports.name.clone()]);
    let mut qemu = emulator(&program, words)?;
    for _ in 0..4 {
        qemu.arg("-serial").arg(format!("tcp:{},nodelay=on", topic.bootstrap));
    }
    let board = cx.adopt("cortex-m4", qemu.args(["-nic", "none"]))?;
    share_with_java(cx, &board, &topic, &group, protocol)?;

    let history = board.history();
    let published = cx.read(Client::Ours, &reports, 1)?.remove(0).value;
    ensure!(
        published == Some(format!("{:06}", history.records.len())),
        "it published {published:?}"
    );
    fits(&history, &BARE)
}

/// Its keys are the last digits of its values, which count from 0.
fn sensor(cx: &Context<'_>) -> Result<()> {
    let (program, topic) = (firmware::build(SENSOR)?, cx.topic(&*cx.kafka()?, 3)?);
    let count = cx.pick(1_000, 20_000);
    let words = [topic.bootstrap.clone(), topic.name.clone(), count.to_string()];
    let mut qemu = emulator(&program, words)?;
    for _ in 0..2 {
        qemu.arg("-serial").arg(format!("tcp:{},nodelay=on", topic.bootstrap));
    }
    let board = cx.adopt("sensor", qemu.args(["-nic", "none"]))?;
    let status = board.wait()?;
    ensure!(status.success(), "the firmware ended with {status}");

    let mut read = cx.read(Client::Java, &topic, count)?;
    read.sort_by_key(|record| record.key.clone());
    let in_order = (0..10).flat_map(|key| (key..count).step_by(10).map(|it| format!("{it:06}")));
    ensure!(read.iter().flat_map(|it| it.value.clone()).eq(in_order), "Java read other records");
    ensure!(read.iter().all(|record| record.timestamp == -1), "a record has a timestamp");
    fits(&board.history(), &PRODUCING)
}

fn emulator(program: &Path, words: impl IntoIterator<Item = String>) -> Result<Command> {
    let mut qemu = firmware::emulator()?;
    qemu.args(["-M", "mps2-an386", "-display", "none", "-monitor", "none"]);
    let words: String = words.into_iter().map(|word| format!(",arg={word}")).collect();
    qemu.arg("-semihosting-config").arg(format!("enable=on,target=native{words}"));
    qemu.arg("-kernel").arg(program);
    Ok(qemu)
}

/// Prints and checks the memory that a firmware said it had used.
fn fits(history: &History, budget: &Budget) -> Result<()> {
    let last = &history.named("shutdown_complete").next().context("it has ended")?.json;
    let [flash, statics, stack] =
        ["flash", "statics", "stack"].map(|key| last[key].as_u64().unwrap_or(u64::MAX / 4));
    let ram = statics + stack;
    println!(
        "RAM {ram} of {} bytes: {statics} static, buffers included, and {stack} of stack",
        budget.ram
    );
    println!("flash {flash} of {} bytes", budget.flash);
    // A stack that has used all its room may have used more.
    ensure!(ram < budget.ram && flash <= budget.flash, "it does not fit");
    Ok(())
}

fn reachable_from_qemu() -> Spec {
    Spec::default().with_listener(Listener::QemuGuest)
}

/// The Embassy firmware, as the first member of a new group that reads a new topic.
struct Embassy {
    topic: Topic,
    group: String,
    qemu: Child,
    /// What its `defmt` log says, once decoded.
    log: Consumer,
}

impl Embassy {
    fn start(
        cx: &Context<'_>,
        kafka: &Cluster,
        partitions: u32,
        protocol: Protocol,
    ) -> Result<Self> {
        let program = firmware::build(EMBASSY)?;
        let mut decoder = firmware::log_decoder(&program)?;
        let (topic, group) = (cx.topic(kafka, partitions)?, cx.unique_name());
        let servers = kafka.bootstrap_for(Listener::QemuGuest)?;
        let mut qemu = emulator(&program, settings(&servers, &topic, &group, protocol))?;
        qemu.args(["-nic", "user,ipv6=off", "-serial", "stdio"]);
        let mut qemu = Child::spawn(qemu.stdin(Stdio::null()).stdout(Stdio::piped()))?;
        let uart = qemu.take_stdout().context("standard output is piped")?;
        let log = cx.adopt_reading("embassy", &mut decoder, uart.into())?;
        Ok(Self { topic, group, qemu, log })
    }

    fn wait_for_success(&mut self) -> Result<()> {
        let status = self.qemu.wait(WAIT_LIMIT)?;
        ensure!(status.success(), "the firmware ended with {status}");
        Ok(())
    }
}

fn embassy(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let mut board = Embassy::start(cx, &*cx.cluster(reachable_from_qemu())?, 8, protocol)?;
    share_with_java(cx, &board.log, &board.topic, &board.group, protocol)?;
    board.wait_for_success()?;
    fits(&board.log.history(), &WITH_TCP)
}

/// One record takes the handler longer than the session timeout, and the group does not notice.
fn slow_handler(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let kafka = cx.cluster(reachable_from_qemu())?;
    let mut board = Embassy::start(cx, &kafka, 8, protocol)?;
    let Embassy { topic, group, log: ours, .. } = &board;
    let java = cx.consumer(Client::Java, topic, group).protocol(protocol).start()?;
    let shares = checks::settled([ours, &java], topic)?;
    let partition = *shares[0].first().context("it has a share")?;
    let state = || -> Result<_> {
        let revocations = [ours, &java].map(|it| it.history().named("partitions_revoked").count());
        Ok((checks::generation(&kafka, topic, group, protocol)?, revocations))
    };
    let before = state()?;

    let start = now_ms();
    let slow = admin::append(topic, partition, &["slow"])?;
    let mut produced = cx.fill(topic, 160)?;
    produced.insert((partition, slow), Some("slow".into()));
    let repeats = checks::nothing_lost([ours, &java], &produced)?;
    let took = {
        let history = ours.history();
        let index = history.records.iter().position(|it| it.value.as_deref() == Some("slow"));
        history.record_times[index.context("Java took the slow record over")?] - start
    };
    ensure!(took > SESSION_TIMEOUT_MS, "the slow record took only {took} ms");
    let after = state()?;
    ensure!(after == before, "the generation and revocations went from {before:?} to {after:?}");
    ensure!(repeats == 0, "{repeats} records were read twice");

    admin::append(topic, partition, &["stop"])?;
    ours.wait_closed()?;
    java.stop()?;
    checks::no_lag(topic, group)?;
    println!("one record took {took} ms, all in generation {}; none twice; lag 0", after.0);
    board.wait_for_success()
}

/// It stops, and its error arrives through `defmt` with the table and the numbers.
fn too_many_partitions(cx: &Context<'_>) -> Result<()> {
    let mut board = Embassy::start(cx, &*cx.cluster(reachable_from_qemu())?, 9, Protocol::Range)?;
    board.log.wait()?;
    let status = board.qemu.wait(WAIT_LIMIT)?;
    let last = board.log.history().events.last().context("it logged nothing")?.json["text"].clone();
    let expected = "Full { table: Partitions, needed: 9, capacity: 8 }";
    let says_why =
        last.as_str().is_some_and(|it| it.starts_with("Failed") && it.contains(expected));
    ensure!(status.code() == Some(1) && says_why, "it ended with {status} after {last}");
    println!("it logged {last}");
    Ok(())
}

/// Every socket is lost and made again, from a pool that has none to spare.
fn broker_restart(cx: &Context<'_>) -> Result<()> {
    let kafka = Cluster::start(reachable_from_qemu())?;
    let mut board = Embassy::start(cx, &kafka, 8, Protocol::Consumer)?;
    let Embassy { topic, group, log: ours, .. } = &board;
    let mut produced = cx.fill(topic, 80)?;
    checks::nothing_lost([ours], &produced)?;
    kafka.signal_broker(0, Signal::Terminate)?;
    let is_refused =
        |it: &Event| it.json["text"].as_str().is_some_and(|it| it.contains("(Refused)"));
    ours.wait_until("a refused connection", |history| history.events.iter().any(is_refused))?;
    kafka.restart_broker(0)?;
    produced.extend(cx.fill(topic, 80)?);
    let repeats = checks::nothing_lost([ours], &produced)?;
    admin::append(topic, 0, &["stop"])?;
    ours.wait_closed()?;
    checks::no_lag(topic, group)?;
    println!("none of {} records lost, {repeats} repeated; lag 0", produced.len());
    board.wait_for_success()
}

fn wasm(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let (topic, group) = (cx.topic(&*cx.kafka()?, 8)?, cx.unique_name());
    let mut node = Command::new("node");
    node.arg(firmware::dir().join("wasm/host.mjs")).arg(firmware::build(WASM)?);
    let module =
        cx.adopt("wasm", node.args(settings(&topic.bootstrap, &topic, &group, protocol)))?;
    share_with_java(cx, &module, &topic, &group, protocol)
}

fn settings(servers: &str, topic: &Topic, group: &str, protocol: Protocol) -> [String; 4] {
    let protocol = if protocol == Protocol::Consumer { "consumer" } else { "classic" };
    [servers, &topic.name, group, protocol].map(String::from)
}

/// It reads alone, meets a batch larger than 64 KiB, shares the topic with Java, and stops.
fn share_with_java(
    cx: &Context<'_>,
    ours: &Consumer,
    topic: &Topic,
    group: &str,
    protocol: Protocol,
) -> Result<()> {
    checks::settled([ours], topic)?;
    let mut produced = cx.fill(topic, 80)?;
    let huge = admin::append(topic, 3, &[vec![b'x'; BARE.ram as usize + 1024]])?;
    produced.extend(cx.fill(topic, 80)?);
    checks::nothing_lost([ours], &produced)?;
    let skipped: Vec<_> =
        ours.history().named("unreadable_batch").map(|it| it.json.clone()).collect();
    let is_huge = |it: &serde_json::Value| {
        it["partition"] == 3 && it["first"] == huge && it["size"].as_u64() > Some(BARE.ram)
    };
    ensure!(skipped.iter().any(is_huge), "it reported only {skipped:?}");

    let java = cx.consumer(Client::Java, topic, group).protocol(protocol).start()?;
    let shares = checks::settled([ours, &java], topic)?;
    produced.extend(cx.fill(topic, 160)?);
    let repeats = checks::nothing_lost([ours, &java], &produced)?;
    admin::append(topic, *shares[0].first().context("it has a share")?, &["stop"])?;
    ours.wait_closed()?;
    java.stop()?;
    checks::no_lag(topic, group)?;
    ensure!(repeats == 0, "{repeats} records were read twice");
    println!(
        "{} of {} records by ours, none twice; lag 0",
        ours.history().records.len() - 1,
        produced.len()
    );
    Ok(())
}
