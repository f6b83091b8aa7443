//! Partitions that stay put keep delivering through a rebalance.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use interop::{Client, Context, History, Protocol, Scenario, checks, now_ms};
use xtask::process::Signal;

/// How long the rebalance is kept from ending. A real one is so brief that a stop in it could not
/// be told from a busy machine.
const HOLD: Duration = Duration::from_secs(8);

pub fn scenarios() -> Vec<Scenario> {
    let scenario = |protocol| {
        Scenario::new(format!("member/stay-put/{protocol}"), move |cx| join(cx, protocol))
            .short_if(protocol != Protocol::Range)
    };
    Protocol::KINDS.map(scenario).into()
}

/// A third member joins while Java's is frozen. The eager run shows that a stop is noticed.
fn join(cx: &Context<'_>, protocol: Protocol) -> Result<()> {
    let (topic, group) = (cx.topic(&*cx.kafka()?, 6)?, cx.unique_name());
    let start = |client| cx.consumer(client, &topic, &group).protocol(protocol).start();
    let load = cx.load(&topic, 300)?;
    let (ours, java) = (start(Client::Ours)?, start(Client::Java)?);
    let before = checks::settled([&ours, &java], &topic)?.remove(0);

    let from = now_ms();
    java.signal(Signal::Stop)?;
    let newcomer = start(Client::Ours)?;
    newcomer.wait_until("its start", |history| !history.events.is_empty())?;
    thread::sleep(HOLD);
    ensure!(newcomer.assignment().len() < 2, "the rebalance ended without the frozen member");
    java.signal(Signal::Continue)?;
    let members = [&ours, &java, &newcomer];
    let after = checks::settled(members, &topic)?.remove(0);
    let until = now_ms();
    checks::nothing_lost(members, &load.finish()?)?;

    let history = ours.history().clone();
    let silence = after.iter().map(|&partition| longest_silence(&history, partition, from, until));
    let silence = silence.max().unwrap_or_default();
    println!(
        "ours went from {before:?} to {after:?}; longest silence {silence:?} in a rebalance of over {HOLD:?}"
    );
    if protocol == Protocol::Range {
        ensure!(silence > HOLD / 2, "an eager rebalance should have stopped every partition");
    } else {
        ensure!(
            after.len() == 2 && after.is_subset(&before),
            "it should have kept two of its three"
        );
        let mut revoked = history.named("partitions_revoked").filter(|event| event.time >= from);
        ensure!(
            revoked.all(|event| event.partitions.is_disjoint(&after)),
            "a kept one was revoked"
        );
        ensure!(silence < HOLD / 2, "a partition that stayed put stopped delivering");
    }
    members.iter().try_for_each(|member| member.stop())
}

fn longest_silence(history: &History, partition: i32, from: i64, until: i64) -> Duration {
    let records = history.records.iter().zip(&history.record_times);
    let times = records.filter(|(record, _)| record.partition == partition).map(|(_, &time)| time);
    let mut marks: Vec<_> = times.filter(|time| (from..until).contains(time)).collect();
    marks.insert(0, from);
    marks.push(until);
    let gaps = marks.array_windows().map(|[earlier, later]| later.abs_diff(*earlier));
    Duration::from_millis(gaps.max().unwrap_or_default())
}
