//! The consumer on a simulated cluster, and its tracker alone.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use kafka_consumer::tracker::{self, Position, ResetPolicy, Scope, Target, Tracker};
use kafka_consumer::{Config, Heap, member};
use kafka_sim::{Client, Cluster};

use super::{NOW, Step, topic_names};

/// A consumer that joins for 10,000 partitions and reads a record from each. Its time includes the
/// simulated cluster's. A step is a whole idle turn of a host's loop.
pub fn partitions(tenths: usize) -> Result<Step> {
    consumer(member::Protocol::Classic, 1, tenths as i32 * 1000)
}

/// The same with 10,000 topics of one partition, under KIP-848.
pub fn topics(tenths: usize) -> Result<Step> {
    consumer(member::Protocol::Consumer, tenths * 1000, 1)
}

fn consumer(protocol: member::Protocol, topics: usize, partitions: i32) -> Result<Step> {
    let Group { mut client, now, .. } = Group::of_one(protocol, topics, partitions)?;
    Ok(Box::new(move || {
        let is_idle = client.poll_batch(now).is_none() && client.poll_event(now).is_none();
        ensure!(is_idle && client.poll_transmit(now, &mut [])?.is_none(), "it has work");
        client.poll_timeout().context("it must wake").map(|_| 0)
    }))
}

/// A consumer of 10,000 topics. A step pauses the partition of each, and then resumes each topic.
pub fn pauses(tenths: usize) -> Result<Step> {
    let Group { mut client, names, .. } =
        Group::of_one(member::Protocol::Consumer, tenths * 1000, 1)?;
    Ok(Box::new(move || {
        names.iter().try_for_each(|name| client.pause(Scope::Partition(name, 0)))?;
        ensure!(client.partitions().iter().all(|it| it.is_paused()), "one is not paused");
        names.iter().try_for_each(|name| client.resume(Scope::Topic(name)))?;
        Ok(0)
    }))
}

/// A KIP-848 group that reads 10,000 topics. In a step a second member joins, takes half of them
/// over, and leaves.
pub fn second_member(tenths: usize) -> Result<Step> {
    let count = tenths * 1000;
    let mut group = Group::of_one(member::Protocol::Consumer, count, 1)?;
    Ok(Box::new(move || {
        let mut second = subscriber(member::Protocol::Consumer, group.now, &group.names)?;
        group.run_until_held(&mut second, [count / 2; 2])?;
        second.unsubscribe(group.now);
        group.run_until_held(&mut second, [count, 0]).map(|()| 0)
    }))
}

struct Group {
    cluster: Cluster,
    client: Client<Heap>,
    names: Vec<String>,
    now: Duration,
}

impl Group {
    /// Its member has read a record from each partition.
    fn of_one(protocol: member::Protocol, topics: usize, partitions: i32) -> Result<Self> {
        let count = topics * partitions as usize;
        let names = topic_names(topics);
        let topics = Vec::from_iter(names.iter().map(|name| (&**name, partitions)));
        let shape = kafka_sim::Config::new().with_nodes(3);
        let mut cluster = Cluster::new(shape.with_topics(&topics), 1)?;
        for name in &names {
            (0..partitions)
                .try_for_each(|at| cluster.append(NOW, name, at, ["a value"]).map(drop))?;
        }
        let mut client = subscriber(protocol, NOW, &names)?;
        let (mut now, mut read) = (NOW, 0);
        while read < count {
            ensure!(now.as_secs() < 60, "{read} of {count} records came");
            now += Duration::from_millis(100);
            client.exchange(now, &mut cluster);
            read += std::iter::from_fn(|| client.recv(now)).count();
        }
        client.exchange(now, &mut cluster);
        Ok(Self { cluster, client, names, now })
    }

    /// Lets time pass until the first member and the second hold so many partitions.
    fn run_until_held(&mut self, second: &mut Client<Heap>, counts: [usize; 2]) -> Result<()> {
        for _ in 0..60 {
            self.now += Duration::from_secs(1);
            let held = [&mut self.client, &mut *second].map(|client| {
                client.exchange(self.now, &mut self.cluster);
                while client.recv(self.now).is_some() {}
                client.partitions().iter().count()
            });
            if held == counts {
                return Ok(());
            }
        }
        bail!("the members never held {counts:?} partitions")
    }
}

fn subscriber(protocol: member::Protocol, now: Duration, names: &[String]) -> Result<Client<Heap>> {
    let offsets = tracker::Config::new().with_reset_policy(ResetPolicy::Earliest);
    let config = Config::new("node-0:9092")
        .with_group(member::Config::new("g").with_protocol(protocol))
        .with_offsets(offsets);
    // The member id comes from the seed, so that must differ between members.
    let mut client = Client::<Heap>::new(&config, now.as_millis() as u64 + 1)?;
    client.subscribe(now, names)?;
    Ok(client)
}

/// 60,000 records of one partition that await their acks. A step acks one and delivers another.
pub fn acks(tenths: usize) -> Result<Step> {
    let config = tracker::Config::new().with_stored_in_group(false);
    let mut tracker = Tracker::<kafka_offsets::Heap>::new(config, 1)?;
    tracker.assign("orders", 0)?;
    tracker.poll_event();
    tracker.seek("orders", 0, Target::offset(0))?;
    let reading = tracker.partition("orders", 0).context("it is assigned")?.reading();
    // Each is detached from the next, as an owned record is, and so needs an ack of its own.
    let deliver = move |tracker: &mut Tracker<_>, offset| {
        tracker.detach();
        tracker.deliver(reading, Position::at(offset)).context("the window is full")
    };
    let count = tenths as i64 * 6000;
    let first = deliver(&mut tracker, 0)?;
    (1..count).try_for_each(|offset| deliver(&mut tracker, offset).map(drop))?;
    let mut turn = 0;
    Ok(Box::new(move || {
        // Within each 1,024, in a scrambled order.
        let acked = tracker.ack(first.at(turn / 1024 * 1024 + turn * 421 % 1024));
        ensure!(acked == tracker::Acked::Processed, "it was stale");
        turn += 1;
        deliver(&mut tracker, count + turn - 1).map(|_| 0)
    }))
}
