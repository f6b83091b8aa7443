use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fmt;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};

use crate::client::Role;
use crate::peer::Peer;
use crate::{Client, Context, Record, Topic, now_ms};

/// A producer's `compression.type`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Compression {
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl Compression {
    /// Every one, in the order of their ids.
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];
}

impl fmt::Display for Compression {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// The value of each record that the brokers acknowledged, by partition and offset.
pub type Produced = BTreeMap<(i32, i64), Option<String>>;

/// A producer's process, with `acks=all`. Dropping it kills the process.
pub struct Producer {
    peer: Peer,
    partitions: u32,
    sent: usize,
}

impl Context<'_> {
    /// Starts a producer for `topic`.
    pub fn producer(&self, client: Client, topic: &Topic, codec: Compression) -> Result<Producer> {
        self.producer_with(client, topic, codec, &[])
    }

    /// The same, with more arguments for the client's program.
    pub fn producer_with(
        &self,
        client: Client,
        topic: &Topic,
        codec: Compression,
        args: &[&OsStr],
    ) -> Result<Producer> {
        let mut command = client.command(Role::Produce)?;
        command.args(["--bootstrap-server", &topic.bootstrap, "--topic", &topic.name]);
        command.args(["--compression", &codec.to_string()]).args(args);
        let name = format!("{client}-producer-{}", self.next_serial());
        let peer = Peer::start(self, name, &mut command)?;
        Ok(Producer { peer, partitions: topic.partitions, sent: 0 })
    }

    /// Produces `count` numbered records, spread evenly over the partitions.
    pub fn fill(&self, topic: &Topic, count: usize) -> Result<Produced> {
        let mut producer = self.producer(Client::FranzGo, topic, Compression::None)?;
        producer.send_numbered(count)?;
        producer.finish()
    }

    /// Produces numbered records in the background, `per_second` of them over all partitions.
    pub fn load(&self, topic: &Topic, per_second: u32) -> Result<Load> {
        let mut producer = self.producer(Client::FranzGo, topic, Compression::None)?;
        let (stop, stopped) = mpsc::channel();
        let thread = thread::spawn(move || {
            let start = Instant::now();
            while stopped.recv_timeout(Duration::from_millis(100)) == Err(RecvTimeoutError::Timeout)
            {
                let due = (start.elapsed() * per_second).as_secs() as usize;
                producer.send_numbered(due - producer.sent)?;
            }
            producer.finish()
        });
        Ok(Load { stop, thread })
    }
}

impl Producer {
    /// Hands over `records`, without waiting for the brokers.
    pub fn send(&mut self, records: &[Record]) -> Result<()> {
        let lines: String =
            records.iter().map(|record| format!("{}\n", record.to_json())).collect();
        self.sent += records.len();
        self.peer.write(&lines)
    }

    /// Hands over `count` records that take turns at the partitions, each with its number as value.
    pub fn send_numbered(&mut self, count: usize) -> Result<()> {
        let numbered = |number: usize| Record {
            partition: (number % self.partitions as usize) as i32,
            timestamp: now_ms(),
            value: Some(number.to_string()),
            ..Record::default()
        };
        let records: Vec<_> = (self.sent..self.sent + count).map(numbered).collect();
        self.send(&records)
    }

    /// Waits until every record has been acknowledged.
    pub fn finish(self) -> Result<Produced> {
        self.peer.close_input();
        self.peer.wait_for_success()?;
        let records = std::mem::take(&mut self.peer.history().records);
        let produced: Produced =
            records.into_iter().map(|each| ((each.partition, each.offset), each.value)).collect();
        let (acknowledged, sent) = (produced.len(), self.sent);
        ensure!(acknowledged == sent, "{acknowledged} of {sent} records were acknowledged");
        Ok(produced)
    }
}

/// A steady stream of records, which ends when this is finished or dropped.
pub struct Load {
    stop: Sender<()>,
    thread: JoinHandle<Result<Produced>>,
}

impl Load {
    /// Ends the stream, and waits until every record has been acknowledged.
    pub fn finish(self) -> Result<Produced> {
        drop(self.stop);
        self.thread.join().unwrap_or_else(|_| Err(anyhow!("the load's thread panicked")))
    }
}
