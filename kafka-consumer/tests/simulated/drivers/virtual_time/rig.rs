//! Either driver behind one async interface. The blocking one's futures are always ready.

use std::ops::{Deref, Range};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use kafka_consumer::assignor::CooperativeSticky;
use kafka_consumer::driver::{
    Batch, BatchLimit, CommitReport, Error, Event, Handle, OwnedRecord, Record,
};
use kafka_consumer::{Config, blocking, member, tracker};
use kafka_sim::{Cluster, Process};
use kafka_wire::records::{BatchBuilder, Compression, Compressor, NewRecord};

pub const SECOND: Duration = Duration::from_secs(1);
/// The size of each value.
pub const VALUE: usize = 100;
pub const GROUP: member::Config<'_> =
    member::Config::new("g").with_session_timeout(secs(10)).with_assignors(&[&CooperativeSticky]);
pub const CONFIG: Config<'_> = Config::new("node-0:9092").with_group(GROUP);
pub const OFFSETS: tracker::Config = tracker::Config::new();

pub const fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// The topic `t` has two partitions.
pub fn cluster() -> kafka_sim::Config<'static> {
    kafka_sim::Config::new().with_topics(&[("t", 2)])
}

pub fn on_both_drivers(story: impl AsyncFn(Rig)) {
    on_both_drivers_with(cluster(), story);
}

pub fn on_both_drivers_with(cluster: kafka_sim::Config<'_>, story: impl AsyncFn(Rig)) {
    println!("on the blocking driver");
    let simulation = kafka_sim::blocking::Simulation::new(cluster, 1).unwrap();
    paused(story(Rig::Blocking(simulation)));
    on_tokio_with(cluster, story);
}

pub fn on_tokio(story: impl AsyncFn(Rig)) {
    on_tokio_with(cluster(), story);
}

fn on_tokio_with(cluster: kafka_sim::Config<'_>, story: impl AsyncFn(Rig)) {
    println!("on tokio");
    paused(async {
        story(Rig::Tokio(kafka_sim::tokio::Simulation::new(cluster, 1).unwrap())).await;
    });
}

fn paused(story: impl Future<Output = ()>) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.enable_time().start_paused(true).build().unwrap().block_on(story);
}

/// Calls the same method on either driver, and awaits it on tokio if asked to.
macro_rules! either {
    ($value:expr, $it:ident => await $call:expr) => {
        match $value {
            Self::Blocking($it) => $call,
            Self::Tokio($it) => $call.await,
        }
    };
    ($value:expr, $it:ident => $call:expr) => {
        match $value {
            Self::Blocking($it) => $call,
            Self::Tokio($it) => $call,
        }
    };
}

#[derive(Clone)]
pub enum Rig {
    Blocking(kafka_sim::blocking::Simulation),
    Tokio(kafka_sim::tokio::Simulation),
}

impl Rig {
    pub fn now(&self) -> Duration {
        either!(self, it => it.now())
    }

    pub fn with<T>(&self, action: impl FnOnce(&mut Cluster, Duration) -> T) -> T {
        either!(self, it => it.with(action))
    }

    pub async fn sleep(&self, time: Duration) {
        match self {
            Self::Blocking(simulation) => simulation.sleep(time),
            Self::Tokio(_) => tokio::time::sleep(time).await,
        }
    }

    /// Runs `work` on a thread or a task of its own.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        match self {
            Self::Blocking(simulation) => _ = simulation.spawn(|| paused(work)).unwrap(),
            Self::Tokio(_) => _ = tokio::spawn(work),
        }
    }

    /// Has another thread or task do something after `delay`.
    pub fn after(&self, delay: Duration, action: impl FnOnce(&Self) + Send + 'static) {
        let rig = self.clone();
        self.spawn(async move {
            rig.sleep(delay).await;
            action(&rig);
        });
    }

    pub fn subscribed(&self, config: Config<'_>) -> Consumer {
        self.with_process(config).0
    }

    pub fn with_process(&self, config: Config<'_>) -> (Consumer, Process) {
        let made = match self {
            Self::Blocking(it) => {
                it.consumer_with_process(&config).map(|(it, of)| (Consumer::Blocking(it), of))
            }
            Self::Tokio(it) => {
                it.consumer_with_process(&config).map(|(it, of)| (Consumer::Tokio(it), of))
            }
        };
        let (consumer, process) = made.unwrap();
        consumer.subscribe(["t"]).unwrap();
        (consumer, process)
    }

    /// Another member joins, and reads in order. Gives the partition and offset of what it has read.
    pub fn add_member(&self) -> Seen<(i32, i64)> {
        let (mut consumer, seen) = (self.subscribed(CONFIG), Seen::default());
        let own = seen.clone();
        self.spawn(async move {
            while let Ok(record) = consumer.recv().await {
                own.push((record.partition(), record.offset()));
            }
        });
        seen
    }

    /// Appends one batch. Each value starts with its record's offset.
    pub fn append(&self, partition: i32, count: i64) {
        self.append_as(Compression::None, partition, count);
    }

    pub fn append_as(&self, codec: Compression, partition: i32, count: i64) {
        self.with(|cluster, now| {
            let start = cluster.log("t", partition).unwrap().end();
            let (mut plain, mut packed) = (vec![0; 100 + count as usize * 2 * VALUE], Vec::new());
            let mut builder = BatchBuilder::new(&mut plain).unwrap();
            for offset in start..start + count {
                builder.push(NewRecord::new(0).with_value(Some(&value(offset)))).unwrap();
            }
            let batch = Compressor::new(codec).compress(&builder.finish(), &mut packed).unwrap();
            cluster.append_batch(now, "t", partition, batch.bytes()).unwrap();
        });
    }

    pub fn committed(&self, partition: i32) -> Option<i64> {
        self.with(|cluster, _| cluster.committed("g", "t", partition))
    }

    /// The committed offset, once an automatic commit has had its time.
    pub async fn committed_soon(&self, partition: i32) -> Option<i64> {
        self.sleep(secs(6)).await;
        self.committed(partition)
    }
}

pub enum Consumer {
    Blocking(blocking::Consumer),
    Tokio(kafka_consumer::tokio::Consumer),
}

impl Consumer {
    pub async fn recv(&mut self) -> Result<Record<'_>, Error> {
        either!(self, it => await it.recv())
    }

    pub async fn owned(&mut self) -> OwnedRecord {
        checked(either!(self, it => await it.recv_owned()).unwrap())
    }

    pub async fn take(&mut self, count: usize) -> Vec<OwnedRecord> {
        let mut records = Vec::new();
        while records.len() < count {
            records.push(self.owned().await);
        }
        records
    }

    pub async fn batch(&mut self, limit: BatchLimit) -> Batch {
        let batch = either!(self, it => await it.recv_batch(limit)).unwrap();
        assert!(batch.iter().all(|it| it.value() == Some(&value(it.offset()))));
        batch
    }

    pub async fn poll_batch(&mut self, limit: BatchLimit) -> Event<'static> {
        either!(self, it => await it.poll_batch(limit)).unwrap()
    }

    pub async fn poll(&mut self, timeout: Duration) -> Option<Event<'_>> {
        match self {
            Self::Blocking(it) => it.poll(timeout).unwrap(),
            Self::Tokio(it) => {
                tokio::time::timeout(timeout, it.recv_event()).await.ok().map(Result::unwrap)
            }
        }
    }

    /// Polls until `pick` takes an event. No record may come before it.
    pub async fn until<T>(&mut self, pick: impl Fn(Event<'_>) -> Option<T>) -> T {
        loop {
            let event = self.poll(secs(600)).await.expect("the event never came");
            assert!(!matches!(event, Event::Record(_)), "{event:?}");
            if let Some(picked) = pick(event) {
                return picked;
            }
        }
    }

    /// Waits for its partitions, and asks once more, which lets them start. It takes no record.
    pub async fn join(&mut self) {
        self.until(assigned).await;
        self.pause(tracker::Scope::All).unwrap();
        while self.poll(Duration::ZERO).await.is_some() {}
        self.resume(tracker::Scope::All).unwrap();
    }

    /// The records that come within `time`, none of them acked.
    pub async fn during(&mut self, rig: &Rig, time: Duration) -> Vec<OwnedRecord> {
        let (end, mut records) = (rig.now() + time, Vec::new());
        while rig.now() < end {
            if let Some(Event::Record(_)) = self.poll(end - rig.now()).await {
                records.push(checked(either!(&mut *self, it => it.take_record()).unwrap()));
            }
        }
        records
    }

    pub fn split(&self, partition: i32) -> Split {
        match self {
            Self::Blocking(it) => Split::Blocking(it.split("t", partition).unwrap()),
            Self::Tokio(it) => Split::Tokio(it.split("t", partition).unwrap()),
        }
    }

    pub async fn commit(&mut self) -> Result<CommitReport, Error> {
        either!(self, it => await it.commit())
    }

    pub async fn drain_and_close(self, timeout: Duration) -> Result<(), Error> {
        either!(self, it => await it.drain_and_close(timeout))
    }

    pub async fn close(self) {
        either!(self, it => await it.close()).unwrap();
    }

    pub fn ack_all<'a>(&self, records: impl IntoIterator<Item = &'a OwnedRecord>) {
        for record in records {
            assert_eq!(self.ack(record.receipt()), tracker::Acked::Processed, "{record:?}");
        }
    }
}

impl Deref for Consumer {
    type Target = Handle;

    fn deref(&self) -> &Handle {
        either!(self, it => it)
    }
}

pub enum Split {
    Blocking(blocking::PartitionRecords),
    Tokio(kafka_consumer::tokio::PartitionStream),
}

impl Split {
    pub async fn next(&mut self) -> Option<OwnedRecord> {
        match self {
            Self::Blocking(it) => it.next(),
            Self::Tokio(it) => it.recv().await,
        }
        .map(checked)
    }

    /// Reads it on a thread or a task of its own, and acks nothing. The last item is its end.
    pub fn read_apart(mut self, rig: &Rig) -> Seen<Option<OwnedRecord>> {
        let seen = Seen::default();
        let own = seen.clone();
        rig.spawn(async move {
            while let Some(record) = self.next().await {
                own.push(Some(record));
            }
            own.push(None);
        });
        seen
    }
}

/// What another thread or task has seen.
pub struct Seen<T>(Arc<Mutex<Vec<T>>>);

impl<T> Clone for Seen<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> Default for Seen<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T> Seen<T> {
    pub fn push(&self, item: T) {
        self.0.lock().unwrap().push(item);
    }

    /// What it has seen since the last call.
    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut self.0.lock().unwrap())
    }
}

pub fn assigned(event: Event<'_>) -> Option<()> {
    matches!(event, Event::Assigned { .. }).then_some(())
}

pub fn revoked(event: Event<'_>) -> Option<Vec<i32>> {
    let Event::Revoked { partitions, .. } = event else { return None };
    Some(partitions.iter().map(|it| it.partition).collect())
}

pub fn lost(event: Event<'_>) -> Option<()> {
    matches!(event, Event::Lost { .. }).then_some(())
}

pub fn offsets<'a>(records: impl IntoIterator<Item = &'a OwnedRecord>) -> Vec<i64> {
    records.into_iter().map(OwnedRecord::offset).collect()
}

pub fn list(range: Range<i64>) -> Vec<i64> {
    range.collect()
}

fn value(offset: i64) -> [u8; VALUE] {
    let mut value = [0; VALUE];
    value[..8].copy_from_slice(&offset.to_be_bytes());
    value
}

fn checked(record: OwnedRecord) -> OwnedRecord {
    assert_eq!(record.value(), Some(&value(record.offset())[..]));
    record
}
