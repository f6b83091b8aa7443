//! One consumer meets the end of a partition, reads its last records, commits offsets of its own, and
//! closes after its last ack.

use std::thread;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use interop::{Scenario, TransactionalProducer, WAIT_LIMIT, admin};
use kafka_consumer::blocking::Consumer;
use kafka_consumer::driver::Event;
use kafka_consumer::tracker::{Notice, Position, Target};
use xtask::process;

use crate::scenarios::stage::brokers::VALUE;
use crate::scenarios::stage::reader::close_at_deadline;
use crate::scenarios::stage::{Stage, Variant};

pub fn scenarios() -> Vec<Scenario> {
    let scenario = |variant: Variant| {
        Scenario::new(format!("offsets/ends/{variant}"), move |cx| run(&Stage::new(cx, variant)?))
            .concurrent()
    };
    vec![scenario(Variant::Classic), scenario(Variant::Kip848)]
}

fn run(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.brokers.name_topic();
    stage.brokers.create(&topic)?;
    let settings = stage.consumer().set("enable.partition.eof", true);
    let mut reader = settings.set("auto.offset.reset", "none").read([&topic])?;
    reader.await_assignment()?;
    let (mut consumer, name) = (reader.consumer, &*topic.name);

    // The notice that there is no offset is due, and the seek overtakes it.
    process::wait_for("a stall", WAIT_LIMIT, || {
        Ok(consumer.partitions().pop().filter(|it| it.held_up_by == Some(Notice::NoOffset)))
    })?;
    consumer.seek(name, 0, Target::Start)?;
    expect_until_end(&mut consumer, 0..0, 0)?;
    expect_until_end(&mut consumer, stage.brokers.append(&topic, 0, 100)?, 100)?;

    stage.brokers.delete_records_before(&topic, 40)?;
    for (count, first) in [(10, 90), (1000, 40), (0, 100)] {
        consumer.seek(name, 0, Target::Last(count))?;
        expect_until_end(&mut consumer, first..100, 100)?;
    }

    let mut producer = TransactionalProducer::new(&topic, stage.cx.unique_name())?;
    producer.send(5, |set_up| admin::batch(&[VALUE; 5], set_up))?;
    consumer.seek(name, 0, Target::Last(2))?;
    expect_until_end(&mut consumer, 98..100, 100)?;
    producer.end(true)?;
    expect_until_end(&mut consumer, 100..105, 106)?;

    for offset in [50, 108] {
        consumer.commit_offsets_blocking(&[(name, 0, Position::at(offset))])?;
        ensure!(stage.committed(&topic)? == Some(offset), "offset {offset} was not committed");
    }
    consumer.commit()?;
    ensure!(stage.committed(&topic)? == Some(108), "a commit went back on the given offset");

    let written = stage.brokers.append(&topic, 0, 10)?;
    let (handle, _deadline) = (consumer.handle(), close_at_deadline(consumer.handle()));
    let records = (0..5).map(|_| consumer.recv_owned()).collect::<Result<Vec<_>, _>>()?;
    let worker = thread::spawn(move || {
        for record in records {
            thread::sleep(Duration::from_millis(200));
            handle.ack(record.receipt());
        }
    });
    consumer.drain_and_close(WAIT_LIMIT)?;
    ensure!(worker.join().is_ok(), "the worker panicked");
    let committed = stage.committed(&topic)?;
    ensure!(committed == Some(written.start + 5), "the close committed {committed:?}");
    Ok(())
}

/// Polls for these records and then for the end at `end`. A problem is a failure.
fn expect_until_end(
    consumer: &mut Consumer,
    offsets: std::ops::Range<i64>,
    end: i64,
) -> Result<()> {
    let mut found = Vec::new();
    loop {
        match consumer.poll(WAIT_LIMIT)? {
            Some(Event::Record(record)) => found.push(record.offset()),
            Some(Event::PartitionEof { offset, .. }) => {
                let is_right = offset == end && found.iter().copied().eq(offsets.clone());
                ensure!(is_right, "{found:?} and the end at {offset} came for {offsets:?}");
                return Ok(());
            }
            Some(Event::Problem(problem)) => bail!("{problem}"),
            Some(_) => {}
            None => bail!("no end came after {found:?}"),
        }
    }
}
