//! The act about a share group. Its members are threads, each with a consumer of its own.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use anyhow::{Context as _, Result, anyhow, ensure};
use interop::{Topic, WAIT_LIMIT};
use kafka_consumer::blocking::Consumer;
use kafka_consumer::driver::Event;
use kafka_consumer::kafka_cluster::admin::{ErrorKind, Reset};
use kafka_consumer::kafka_cluster::{self, Admin};
use kafka_consumer::{Config, member};
use kafka_wire::ErrorCode;
use xtask::process::wait_for;

use crate::stage::{self, Stage};

const MEMBERS: usize = 4;
const RECORDS: usize = 400;
const RECORD_TIME: Duration = Duration::from_millis(10);

/// The cluster cannot play this act.
#[derive(Debug)]
pub struct Unsupported;

impl fmt::Display for Unsupported {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("it needs Kafka 4.2 or later, with share groups turned on")
    }
}

#[derive(Default)]
struct Progress {
    /// The members that have got their first record.
    working: AtomicUsize,
    /// The records that all of them have handled.
    handled: AtomicUsize,
}

pub fn more_members_than_partitions(stage: &Stage<'_>) -> Result<()> {
    let topic = stage.second_topic("jobs")?;
    let admin = Admin::new(&kafka_cluster::Config::new(&topic.bootstrap))?;
    // The producer waits until the brokers know the new topic, which `Admin` does not.
    let produced = stage::produce(&topic, 0..1, RECORDS)?;
    create_group(&admin, &topic)?;
    stage.say(format_args!("one partition has {RECORDS} records, and each takes {RECORD_TIME:?}"));

    let progress = Progress::default();
    let shares = thread::scope(|scope| {
        let members = [(); MEMBERS].map(|()| scope.spawn(|| work(&topic, &progress)));
        if progress.await_all_working().is_ok() {
            stage.say(format_args!("{MEMBERS} members join, and all hold records of it at once"));
        }
        let ends = members.map(|it| it.join().map_err(|_| anyhow!("a member has panicked"))?);
        ends.into_iter().collect::<Result<Vec<_>>>()
    })?;
    let mut offsets = shares.concat();
    offsets.sort_unstable();
    let is_same = offsets.iter().eq(produced.keys().map(|(_, offset)| offset));
    ensure!(is_same, "the {} records that were handled are not each one once", offsets.len());
    let counts = Vec::from_iter(shares.iter().map(Vec::len));
    stage.say(format_args!("they handle {counts:?}: all {RECORDS}, each once"));

    wait_for("a lag of 0", WAIT_LIMIT, || Ok((lag(&admin, &topic)? == Some(0)).then_some(())))?;
    stage.say(format_args!("the broker has every one as accepted: lag 0"));
    Ok(())
}

/// The group has the topic's name. Setting its start offset creates it, and shows whether the
/// cluster has share groups.
fn create_group(admin: &Admin, topic: &Topic) -> Result<()> {
    if let Err(error) = admin.reset_share_offsets(&topic.name, [&topic.name], Reset::First).wait() {
        return Err(match error.kind() {
            ErrorKind::Protocol(_) | ErrorKind::Refused(ErrorCode::UNSUPPORTED_VERSION) => {
                anyhow!(error).context(Unsupported)
            }
            _ => error.into(),
        });
    }
    // The members would warn of Kafka's defaults.
    let settings = [
        ("share.auto.offset.reset", Some("earliest")),
        ("share.isolation.level", Some("read_committed")),
    ];
    admin.change_group_settings(&topic.name, settings).wait()?;
    // The lag came in the same release as the limit on what one fetch acquires.
    lag(admin, topic)?.map(drop).context(Unsupported)
}

fn lag(admin: &Admin, topic: &Topic) -> Result<Option<i64>> {
    Ok(admin.share_offsets(&topic.name).wait()?.values().next().and_then(|it| it.lag))
}

/// Runs one member until the group has handled every record, and gives the offsets that it got.
fn work(topic: &Topic, progress: &Progress) -> Result<Vec<i64>> {
    let group = member::Config::new(&topic.name).with_protocol(member::Protocol::Share);
    let mut consumer = Consumer::new(&Config::new(&topic.bootstrap).with_group(group))?;
    consumer.subscribe([&topic.name])?;
    let (mut offsets, deadline) = (Vec::new(), Instant::now() + WAIT_LIMIT);
    while progress.handled.load(Ordering::Relaxed) < RECORDS {
        ensure!(Instant::now() < deadline, "the group has not finished");
        let Some(Event::Record(record)) = consumer.poll(RECORD_TIME)? else { continue };
        // In a consumer group only one member would ever get this far.
        if offsets.is_empty() {
            progress.working.fetch_add(1, Ordering::Relaxed);
            progress.await_all_working()?;
        }
        thread::sleep(RECORD_TIME);
        offsets.push(record.offset());
        progress.handled.fetch_add(1, Ordering::Relaxed);
    }
    consumer.commit()?;
    consumer.close()?;
    Ok(offsets)
}

impl Progress {
    fn await_all_working(&self) -> Result<()> {
        wait_for("every member to hold a record", WAIT_LIMIT, || {
            Ok((self.working.load(Ordering::Relaxed) == MEMBERS).then_some(()))
        })
    }
}
