//! The `read_committed` filter on a real broker's markers and lists of aborted transactions.

use anyhow::{Context as _, Result};
use interop::{Client, Connection, Context, Record, TransactionalProducer, WAIT_LIMIT, now_ms};
use xtask::process::wait_for;

use super::partition::{self, Partition};
use super::{MODES, compare, sample};

pub fn run(cx: &Context<'_>) -> Result<()> {
    let topic = cx.topic(&*cx.kafka()?, 1)?;
    let mut connection = Connection::open(&topic.bootstrap)?;
    let partition = &mut Partition::new(&mut connection, &topic, 0);
    let producer = || TransactionalProducer::new(&topic, cx.unique_name());
    let mut producers = [producer()?, producer()?];

    // In each round the two transactions interleave, and end in each of the four ways in turn.
    let (rounds, mut committed) = (cx.pick(4, 40), Vec::new());
    let records = sample(0, rounds * 4 * 50, now_ms());
    let mut batches = records.chunks(50).zip(MODES.iter().cycle());
    for round in 0..rounds {
        let commits = [round & 1 == 1, round & 2 == 2];
        for which in [0, 1, 0, 1] {
            let (batch, &(_, mode)) = batches.next().context("too few records")?;
            producers[which].send(batch.len(), |set_up| partition::build(batch, mode, set_up))?;
            committed.extend(batch.iter().filter(|_| commits[which]).cloned());
        }
        for (producer, commit) in producers.iter_mut().zip(commits) {
            producer.end(commit)?;
        }
    }
    // Markers are written after the reply, so the offsets depend on timing.
    let markers = 2 * rounds;
    let everything = wait_for("the last markers", WAIT_LIMIT, || {
        let log = partition.read(12, false)?;
        Ok((log.headers.iter().filter(|h| h.is_control()).count() == markers).then_some(log))
    })?;
    compare(&unnumbered(everything.records), &unnumbered(records.clone()))?;
    let visible = unnumbered(partition.read(12, true)?.records);
    compare(&visible, &unnumbered(committed))?;

    let group = cx.unique_name();
    let ours = cx.consumer(Client::Ours, &topic, &group).switch("--enable-autocommit");
    let ours = ours.start()?;
    ours.wait_until("the committed records", |it| it.records.len() >= visible.len())?;
    ours.stop()?;
    compare(&unnumbered(ours.history().records.clone()), &visible)?;
    println!("{} of {} records committed, {markers} markers", visible.len(), records.len());
    Ok(())
}

fn unnumbered(records: Vec<Record>) -> Vec<Record> {
    records.into_iter().map(|record| Record { offset: 0, ..record }).collect()
}
