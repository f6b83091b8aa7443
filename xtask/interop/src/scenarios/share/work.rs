//! The ways to take records and to finish them.

use std::future::ready;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use interop::{Context, WAIT_LIMIT};
use kafka_consumer::driver::{BatchLimit, OwnedRecord};
use kafka_consumer::embedded::Client;
use kafka_consumer::runner::{HandlerError, Order, Stopper};
use kafka_consumer::share::{AckType, Outcome};
use kafka_consumer::tracker::{Acked, Scope};
use tokio::time::{sleep, timeout};

use super::group::{DELIVERY_LIMIT, Group, LOCK};
use super::member::{Consumer, QUIET, fresh, same};
use crate::scenarios::producer::embedded::Tokio;

const SHORT_LOCK: Duration = Duration::from_secs(4);

fn create_with_short_lock(group: &Group) -> Result<()> {
    group.create(&[(LOCK, &SHORT_LOCK.as_millis().to_string())])
}

/// A released record comes back inside its batch, which must not repeat the others.
pub async fn verdicts(group: Group) -> Result<()> {
    const DELAY: Duration = Duration::from_secs(1);
    group.create(&[])?;
    group.append(0, 10)?;
    let (mut member, mut seen, mut given_back) = (group.join()?, Vec::new(), Instant::now());
    while seen.len() < 12 {
        let record = member.next_owned().await?;
        seen.push((record.offset(), record.delivery_count()));
        match (record.offset(), record.delivery_count()) {
            (3, 1) => same("a release", member.release(record.receipt())?, Acked::Processed)?,
            (5, _) => same("a rejection", member.reject(record.receipt())?, Acked::Processed)?,
            (7, 1) => {
                given_back = Instant::now();
                ensure!(member.give_back(&record, DELAY), "it was not given back");
            }
            (offset, _) => {
                ensure!(offset != 7 || given_back.elapsed() >= DELAY, "it came back early");
                same("an ack", member.ack(record.receipt()), Acked::Processed)?;
            }
        }
    }
    member.commit().await?;
    group.wait_until_finished()?;
    member.expect_nothing(QUIET).await?;

    let (mut deliveries, mut verdicts) = (Vec::new(), Vec::new());
    for offset in 0..10 {
        let types: &[_] = match offset {
            3 | 7 => &[AckType::Release, AckType::Accept],
            5 => &[AckType::Reject],
            _ => &[AckType::Accept],
        };
        deliveries.extend((1..).zip(types).map(|(count, _)| (offset, count)));
        verdicts.extend(types.iter().map(|&it| (offset, it, Outcome::Confirmed)));
    }
    seen.sort_unstable();
    same("the deliveries", seen, deliveries)?;
    member.acknowledged.sort_by_key(|it| it.0);
    same("the events", &member.acknowledged, &verdicts)?;
    member.close().await
}

pub async fn delivery_limit(group: Group) -> Result<()> {
    group.create(&[])?;
    group.append(0, 1)?;
    let mut member = group.join()?;
    for count in 1..=DELIVERY_LIMIT {
        let record = member.next_owned().await?;
        same("the delivery count", record.delivery_count(), count)?;
        member.release(record.receipt())?;
    }
    member.expect_nothing(QUIET).await?;
    group.wait_until_finished()?;
    member.close().await
}

/// The slow member makes no call while it works, and another asks for records all that time.
pub async fn slow_record(group: Group) -> Result<()> {
    create_with_short_lock(&group)?;
    group.append(0, 1)?;
    let mut slow = group.join()?;
    same("the record", slow.next().await?, (0, 0, 1))?;
    let mut rival = group.join()?;
    rival.expect_nothing(3 * SHORT_LOCK).await?;
    same("the rival's partitions", rival.partitions().len(), 1)?;
    slow.commit().await?;
    slow.expect_nothing(QUIET).await?;
    same("the events", &slow.acknowledged[..], &[(0, AckType::Accept, Outcome::Confirmed)])?;
    same("the lost locks", &slow.lost[..], &[])?;
    group.wait_until_finished()
}

pub async fn batches(group: Group) -> Result<()> {
    let group = group.with_partitions(2);
    group.create(&[])?;
    (0..2).try_for_each(|partition| group.append(partition, 160))?;
    let (mut member, mut seen, mut largest) = (group.join()?, Vec::new(), 0);
    let start = Instant::now();
    while seen.len() < 320 {
        ensure!(start.elapsed() < WAIT_LIMIT, "only {} records came", seen.len());
        let batch = member.next_batch(BatchLimit::new(64, QUIET)).await?;
        largest = largest.max(batch.len());
        seen.extend(batch.iter().map(|it| (it.partition(), it.offset(), it.delivery_count())));
        member.ack_batch(&batch);
    }
    member.commit().await?;
    seen.sort_unstable();
    same("the largest batch", largest, 64)?;
    same("the records", seen, [fresh(0, 0..160), fresh(1, 0..160)].concat())?;
    group.wait_until_finished()?;
    member.close().await
}

/// With the default number of retries, a record that always fails must reach the dead letter handler
/// before the broker drops it.
pub async fn runner(group: Group) -> Result<()> {
    group.create(&[])?;
    group.append(0, Service::RECORDS)?;
    let service = Arc::new(Service::default());
    let (handler, dead_letter) = (service.clone(), service.clone());
    match group.join()?.consumer {
        Consumer::Blocking(consumer) => {
            let runner = consumer
                .into_runner(Order::None, 4, move |record| handler.handle(record))
                .with_dead_letter(move |record, _| dead_letter.finish(record, "set aside"));
            service.stop_in_time(runner.stopper());
            runner.run()?;
        }
        Consumer::Tokio(consumer) => {
            let runner = consumer
                .into_runner(Order::None, 4, move |record| ready(handler.handle(&record)))
                .with_dead_letter(move |record, _| ready(dead_letter.finish(&record, "set aside")));
            service.stop_in_time(runner.stopper());
            runner.run().await?;
        }
    }
    let mut finished = service.finished.lock().unwrap().clone();
    finished.sort_unstable();
    let end = |offset| (offset, if offset == Service::HOPELESS { "set aside" } else { "handled" });
    same("the records", finished, (0..Service::RECORDS as i64).map(end).collect())?;
    group.wait_until_finished()
}

#[derive(Default)]
struct Service {
    finished: Mutex<Vec<(i64, &'static str)>>,
    has_failed: AtomicBool,
    stopper: OnceLock<Stopper>,
}

impl Service {
    const RECORDS: usize = 100;
    const HOPELESS: i64 = 10;
    const FLAKY: i64 = 20;

    fn handle(&self, record: &OwnedRecord) -> Result<(), HandlerError> {
        match record.offset() {
            Self::HOPELESS => Err("it always fails".into()),
            Self::FLAKY if !self.has_failed.swap(true, Ordering::Relaxed) => {
                Err("it failed".into())
            }
            _ => self.finish(record, "handled"),
        }
    }

    fn finish(&self, record: &OwnedRecord, how: &'static str) -> Result<(), HandlerError> {
        let mut finished = self.finished.lock().unwrap();
        finished.push((record.offset(), how));
        if finished.len() == Self::RECORDS {
            self.stopper.get().ok_or("there is no stopper")?.stop();
        }
        Ok(())
    }

    fn stop_in_time(&self, stopper: Stopper) {
        self.stopper.get_or_init(|| stopper.clone());
        thread::spawn(move || {
            thread::sleep(WAIT_LIMIT);
            stopper.stop();
        });
    }
}

/// To pause one partition of two, the member opens its session again. Delivery counts show what it
/// released and what it acquired.
pub async fn pause(group: Group, only_one: bool) -> Result<()> {
    let group = group.with_partitions(2);
    create_with_short_lock(&group)?;
    let name = &group.topic.name;
    let scope = if only_one { Scope::Partition(name, 0) } else { Scope::All };
    let (mut member, mut held) = (group.join()?, Vec::new());
    for partition in 0..2 {
        group.append(partition, 1)?;
        held.push(member.next_owned().await?);
    }

    member.pause(scope)?;
    // A fetch that was waiting at the broker has ended by then.
    member.expect_nothing(QUIET).await?;
    (0..2).try_for_each(|partition| group.append(partition, 5))?;
    if only_one {
        same("the other partition", member.accept(5).await?, fresh(1, 1..6))?;
    }
    member.expect_nothing(2 * SHORT_LOCK).await?;
    for record in held {
        same("the ack of a held record", member.ack(record.receipt()), Acked::Processed)?;
    }
    member.commit().await?;
    same("the lost locks", &member.lost[..], &[])?;

    // Had the paused member acquired these, no other would get them at their first delivery.
    let mut other = group.join()?;
    member.unsubscribe();
    let rest = if only_one { fresh(0, 1..6) } else { [fresh(0, 1..6), fresh(1, 1..6)].concat() };
    same("what was left", other.accept(rest.len()).await?, rest)?;
    other.close().await?;

    member.subscribe([name])?;
    group.append(0, 2)?;
    member.expect_nothing(QUIET).await?;
    member.resume(scope)?;
    same("after the pause", member.accept(2).await?, fresh(0, 6..8))?;
    group.wait_until_finished()
}

/// The driver for any async runtime, here on tokio's sockets.
pub fn embedded(cx: &Context<'_>) -> Result<()> {
    let group = Group::new(cx, &*cx.kafka()?)?;
    create_with_short_lock(&group)?;
    group.append(0, 10)?;
    let client = Arc::new(Client::new(&group.config(), Tokio::new())?);
    client.subscribe([group.topic.name.as_str()])?;
    let (runtime, network) = (tokio::runtime::Runtime::new()?, client.clone());
    let network = runtime.spawn(async move { network.run().await });
    let consume = async {
        let (mut reader, mut seen) = (client.reader(Vec::new())?, Vec::new());
        while seen.len() < 11 {
            let record = reader.recv().await?;
            let (delivery, receipt) =
                ((0, record.offset(), record.delivery_count()), record.receipt());
            seen.push(delivery);
            match delivery {
                (_, 0, _) => sleep(2 * SHORT_LOCK).await,
                (_, 3, 1) => _ = client.with(|it, now| it.release(now, receipt))?,
                (_, 5, _) => _ = client.with(|it, now| it.reject(now, receipt))?,
                _ => {}
            }
        }
        reader.commit().await?;
        reader.close().await?;
        anyhow::Ok(seen)
    };
    let mut seen = runtime.block_on(async { timeout(WAIT_LIMIT, consume).await })??;
    runtime.block_on(network)?;
    seen.sort_unstable();
    same("the records", seen, [fresh(0, 0..4), vec![(0, 3, 2)], fresh(0, 4..10)].concat())?;
    group.wait_until_finished()
}
