//! A group shared with Java's members on three brokers, in which members and brokers are killed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use interop::{Consumer, Context, Produced};
use xtask::kafka::{Cluster, Spec};
use xtask::process::Signal;

use super::group::{DELIVERY_LIMIT, Group};
use super::member::same;
use super::processes::{acknowledgements, places};

/// Four kills, each of which can cost a record one of its five deliveries.
pub fn run(cx: &Context<'_>) -> Result<()> {
    let kafka = Cluster::start(Spec::default().with_brokers(3))?;
    let group = Group::new(cx, &kafka)?.with_partitions(3);
    group.create(&[("share.session.timeout.ms", "10000")])?;
    let start = |index| match index {
        0 => group.start_ours(cx, "--process-ms 10"),
        1 => group.start_java(cx, "--acknowledgement-mode sync"),
        2 => group.start_ours(cx, "--process-ms 10 --driver tokio --acknowledgement-mode sync"),
        _ => group.start_java(cx, ""),
    };
    let load = cx.load(&group.topic, 100)?;
    let (mut members, mut killed) = ((0..4).map(start).collect::<Result<Vec<_>>>()?, Vec::new());
    all_work(&members)?;
    for index in 0..2 {
        members[index].kill()?;
        killed.push(std::mem::replace(&mut members[index], start(index)?));
        all_work(&members)?;
        kafka.signal_broker(index, Signal::Kill)?;
        all_work(&members)?;
        kafka.restart_broker(index)?;
        all_work(&members)?;
    }
    let produced = load.finish()?;
    group.wait_until_finished()?;
    members.iter().try_for_each(Consumer::stop)?;
    check(&produced, &members, &killed)
}

/// Waits until each member has had more acknowledgements confirmed.
fn all_work(members: &[Consumer]) -> Result<()> {
    members.iter().try_for_each(|member| {
        let before = acknowledgements(&member.history(), true).count();
        member
            .wait_until("more confirmations", |it| acknowledgements(it, true).count() > before + 3)
    })
}

fn check(produced: &Produced, survivors: &[Consumer], killed: &[Consumer]) -> Result<()> {
    let (mut handled, mut confirmed) = (BTreeMap::<_, Vec<i64>>::new(), BTreeMap::new());
    // A kill can lose the answer to an acceptance that the broker has stored.
    let mut unanswered = BTreeSet::new();
    for (index, member) in killed.iter().chain(survivors).enumerate() {
        let history = member.history();
        for (record, &time) in history.records.iter().zip(&history.record_times) {
            let place = (record.partition, record.offset);
            same("a value", Some(&record.value), produced.get(&place))?;
            handled.entry(place).or_default().push(time);
            unanswered.extend((index < killed.len()).then_some(place));
        }
        for event in acknowledgements(&history, true) {
            for place in places(event) {
                let first = confirmed.entry(place).or_insert(event.time);
                *first = event.time.min(*first);
            }
        }
        unanswered.extend(acknowledgements(&history, false).flat_map(places));
    }
    for place in produced.keys() {
        let times = handled.get(place).map_or(&[][..], Vec::as_slice);
        ensure!(!times.is_empty(), "{place:?} was never handled");
        match confirmed.get(place) {
            Some(first) => ensure!(
                times.iter().all(|time| time <= first),
                "{place:?} was confirmed at {first}, and handled at {times:?}"
            ),
            // The lag is 0 and nobody rejects, so it was accepted unless it reached the limit.
            None => ensure!(
                unanswered.contains(place) && times.len() < DELIVERY_LIMIT as usize,
                "{place:?} was handled at {times:?}, and never accepted"
            ),
        }
    }
    let repeated = handled.values().filter(|times| times.len() > 1).count();
    let (all, confirmed) = (produced.len(), confirmed.len());
    println!("  {all} records, {confirmed} confirmed, {repeated} repeated before that");
    Ok(())
}
