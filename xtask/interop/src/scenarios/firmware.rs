//! The consumer with no allocator, on an emulated Cortex-M4 and as WebAssembly.

use std::process::Command;

use anyhow::{Context as _, Result, ensure};
use interop::{Client, Consumer, Context, Protocol, Scenario, Topic, admin, checks, now_ms};
use xtask::firmware::{self, CORTEX_M4, WASM};

const RAM: u64 = 64 << 10;
const FLASH: u64 = 256 << 10;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for protocol in [Protocol::Range, Protocol::Consumer] {
        let chip =
            Scenario::new(format!("firmware/cortex-m4/{protocol}"), move |cx| chip(cx, protocol));
        let wasm = Scenario::new(format!("firmware/wasm/{protocol}"), move |cx| wasm(cx, protocol));
        let is_classic = protocol == Protocol::Range;
        all.extend([chip.short_if(is_classic), wasm.short_if(!is_classic)]);
    }
    all
}

fn chip(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let (program, kafka) = (firmware::build(CORTEX_M4)?, cx.kafka()?);
    let (topic, group, reports) = (cx.topic(&kafka, 8)?, cx.unique_name(), cx.topic(&kafka, 1)?);
    let mut qemu = firmware::emulator()?;
    qemu.args(["-M", "mps2-an386", "-display", "none", "-monitor", "none", "-nic", "none"]);
    let words = settings(&topic, &group, protocol)
        .into_iter()
        .chain([now_ms().to_string(), reports.name.clone()]);
    let words: String = words.map(|word| format!(",arg={word}")).collect();
    qemu.arg("-semihosting-config").arg(format!("enable=on,target=native{words}"));
    for _ in 0..4 {
        qemu.arg("-serial").arg(format!("tcp:{},nodelay=on", topic.bootstrap));
    }
    let board = cx.adopt("cortex-m4", qemu.arg("-kernel").arg(program))?;
    share_with_java(cx, &board, &topic, &group, protocol)?;

    let history = board.history();
    let published = cx.read(Client::Ours, &reports, 1)?.remove(0).value;
    ensure!(
        published == Some(format!("{:06}", history.records.len())),
        "it published {published:?}"
    );
    let last = &history.named("shutdown_complete").next().context("it has ended")?.json;
    let [flash, statics, stack] =
        ["flash", "statics", "stack"].map(|key| last[key].as_u64().unwrap_or(u64::MAX / 4));
    let ram = statics + stack;
    println!("RAM {ram} of {RAM} bytes: {statics} static, buffers included, and {stack} of stack");
    println!("flash {flash} of {FLASH} bytes");
    // A stack that has used all its room may have used more.
    ensure!(ram < RAM && flash <= FLASH, "it does not fit");
    Ok(())
}

fn wasm(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let (topic, group) = (cx.topic(&*cx.kafka()?, 8)?, cx.unique_name());
    let mut node = Command::new("node");
    node.arg(firmware::dir().join("wasm/host.mjs")).arg(firmware::build(WASM)?);
    let module = cx.adopt("wasm", node.args(settings(&topic, &group, protocol)))?;
    share_with_java(cx, &module, &topic, &group, protocol)
}

fn settings(topic: &Topic, group: &str, protocol: Protocol) -> [String; 4] {
    let protocol = if protocol == Protocol::Consumer { "consumer" } else { "classic" };
    [&*topic.bootstrap, &topic.name, group, protocol].map(String::from)
}

/// It reads alone, meets a batch larger than its RAM, shares the topic with Java, and stops.
fn share_with_java(
    cx: &Context<'_>,
    ours: &Consumer,
    topic: &Topic,
    group: &str,
    protocol: Protocol,
) -> Result<()> {
    checks::settled([ours], topic)?;
    let mut produced = cx.fill(topic, 80)?;
    let huge = admin::append(topic, 3, &[vec![b'x'; RAM as usize + 1024]])?;
    produced.extend(cx.fill(topic, 80)?);
    checks::nothing_lost([ours], &produced)?;
    let skipped: Vec<_> =
        ours.history().named("unreadable_batch").map(|it| it.json.clone()).collect();
    let is_huge = |it: &serde_json::Value| {
        it["partition"] == 3 && it["first"] == huge && it["size"].as_u64() > Some(RAM)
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
