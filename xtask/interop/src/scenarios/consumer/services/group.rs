//! Several processes of one example program in a group, and a producer that keeps them busy.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail};
use interop::{
    Client, Compression, Context, Produced, Producer, Protocol, Record, Topic, WAIT_LIMIT, now_ms,
};
use xtask::process::{self, Child, Signal};

pub const PARTITIONS: i32 = 6;
/// A record's key is its offset modulo this.
pub const KEYS: i64 = 20;

/// A record's partition and offset.
pub type Place = (i32, i64);

pub struct Group<'a> {
    cx: &'a Context<'a>,
    program: PathBuf,
    args: Vec<String>,
    producer: Producer,
    /// How many records each partition has been sent.
    sent: i64,
    /// The processes that run, oldest first.
    pub members: Vec<Member>,
    pub topic: Topic,
    pub id: String,
    /// All members append their standard output to this, so it shows the order of their work.
    pub output: PathBuf,
}

pub struct Member {
    pub child: Child,
    remarks: PathBuf,
}

impl Member {
    /// Whether a line of its standard error passes `test`.
    pub fn has_said(&self, test: impl Fn(&str) -> bool) -> Result<bool> {
        Ok(fs::read_to_string(&self.remarks)?.lines().any(test))
    }
}

impl<'a> Group<'a> {
    /// Members are started as `program ARGS... TOPIC PROPERTY=VALUE...`.
    pub fn new(
        cx: &'a Context<'a>,
        program: PathBuf,
        mut args: Vec<String>,
        protocol: Protocol,
    ) -> Result<Self> {
        let (topic, id) = (cx.topic(&*cx.kafka()?, PARTITIONS as u32)?, cx.unique_name());
        args.push(topic.name.clone());
        args.extend([format!("bootstrap.servers={}", topic.bootstrap), format!("group.id={id}")]);
        args.extend(match protocol {
            Protocol::Consumer => {
                ["group.protocol=consumer", "group.consumer.session.timeout.ms=15000"]
                    .map(Into::into)
            }
            _ => [
                format!("partition.assignment.strategy={protocol}"),
                "session.timeout.ms=10000".into(),
            ],
        });
        let producer = cx.producer(Client::FranzGo, &topic, Compression::Lz4)?;
        let output = cx.dir().join("output.log");
        Ok(Self { cx, program, args, producer, sent: 0, members: Vec::new(), topic, id, output })
    }

    /// Starts a member while the others have a backlog, and waits until it has partitions.
    pub fn join(&mut self) -> Result<()> {
        self.send(200)?;
        let remarks = self.cx.dir().join(format!("{}.err", self.cx.unique_name()));
        let mut command = Command::new(&self.program);
        process::log_to(command.args(&self.args), &self.output)?.stderr(File::create(&remarks)?);
        self.members.push(Member { child: Child::spawn(&mut command)?, remarks });
        let is_assigned = |line: &str| line.starts_with("assigned ") && line != "assigned 0";
        self.wait_under_load("the new member's partitions", |group| {
            group.members[group.members.len() - 1].has_said(is_assigned)
        })
    }

    /// Kills the second oldest member in the middle of a backlog.
    pub fn crash(&mut self) -> Result<()> {
        let mut crashed = self.members.remove(1);
        crashed.child.signal(Signal::Kill)?;
        crashed.child.wait(WAIT_LIMIT).map(drop)
    }

    /// Waits until every partition's work has reached a record that is sent only now. `done` gives
    /// the records that have been handled.
    pub fn wait_for_progress(&mut self, done: impl Fn() -> Result<Vec<Place>>) -> Result<()> {
        let offset = self.sent;
        self.wait_under_load("every partition to be read", |_| {
            let done = done()?;
            Ok((0..PARTITIONS).all(|partition| done.contains(&(partition, offset))))
        })
    }

    /// Sends records until `check` passes. It fails if a member ends meanwhile.
    pub fn wait_under_load(
        &mut self,
        what: &str,
        check: impl Fn(&Self) -> Result<bool>,
    ) -> Result<()> {
        process::wait_for(what, WAIT_LIMIT, || {
            for member in &mut self.members {
                if let Some(status) = member.child.status()? {
                    let remarks = fs::read_to_string(&member.remarks)?;
                    bail!("a member ended with {status}:\n{}", process::tail(&remarks, 5));
                }
            }
            self.send(10)?;
            Ok(check(self)?.then_some(()))
        })
    }

    /// Sends so many records to each partition.
    pub fn send(&mut self, count: i64) -> Result<()> {
        let record = |partition, offset: i64| Record {
            partition,
            timestamp: now_ms(),
            key: Some(format!("key {}", offset % KEYS)),
            value: Some(format!("record {offset} of {partition}")),
            ..Record::default()
        };
        let records: Vec<_> = (self.sent..self.sent + count)
            .flat_map(|offset| (0..PARTITIONS).map(move |partition| record(partition, offset)))
            .collect();
        self.sent += count;
        self.producer.send(&records)
    }

    /// Ends the load, and gives all that was produced, with the members that still run.
    pub fn finish(self) -> Result<(Produced, Vec<Member>)> {
        Ok((self.producer.finish()?, self.members))
    }
}
