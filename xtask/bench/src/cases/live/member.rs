//! A client that reads records as they are written.
//!
//! It is a process that takes `HOST:PORT TOPIC`. The line `GROUP PROTOCOL` makes it join a group and
//! read, until the line `leave`. In between, `take` only asks for an answer. It answers each line with
//! four numbers for every record that it has handled since its last answer: the partition, the offset,
//! the wall clock's nanoseconds in the handler, and the checksum.
//!
//! The protocol is `default`, `consumer` for KIP-848, or the name of a classic assignor, which comes with
//! a heartbeat each 100 ms and a session of 6 s. Every client lets a fetch wait for 500 ms.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use xtask::process;

use super::feed::Feed;
use crate::cases::consume::TOPIC;
use crate::dialogue::Dialogue;
use crate::peers;

#[derive(Clone, Copy, Debug)]
pub struct Arrival {
    pub partition: usize,
    pub offset: usize,
    pub nanos: u64,
    pub checksum: u64,
}

pub struct Member {
    pub name: &'static str,
    /// Those that it has reported.
    pub arrivals: Vec<Arrival>,
    client: Dialogue,
}

impl Member {
    /// One of each client. Java's is the first.
    pub fn start_all(servers: &str) -> Result<Vec<Self>> {
        let mut commands = peers::consumers("follow", "FollowBench")?;
        commands.push(("ours", peers::own("follow")));
        let members = commands.into_iter().map(|(name, mut command)| {
            let client = Dialogue::start(command.args([servers, TOPIC]))?;
            Ok(Self { name, arrivals: Vec::new(), client })
        });
        members.collect()
    }

    pub fn cpu_time(&self) -> Duration {
        bench::cpu_time(Some(self.client.child.id()))
    }

    pub fn join(&mut self, group: &str, protocol: &str) -> Result<()> {
        self.tell(&format!("{}-{group} {protocol}", self.name))
    }

    pub fn leave(&mut self) -> Result<()> {
        self.tell("leave")
    }

    /// Waits until it has reached what is now the end of every partition.
    pub fn catch_up(&mut self, feed: &Feed) -> Result<()> {
        let mut behind: HashMap<_, _> = feed.ends().into_iter().enumerate().collect();
        let mut seen = 0;
        self.wait_for("read to the end", |arrivals| {
            for it in &arrivals[seen..] {
                if behind.get(&it.partition).is_some_and(|&end| it.offset + 1 >= end) {
                    behind.remove(&it.partition);
                }
            }
            seen = arrivals.len();
            behind.is_empty()
        })
    }

    pub fn wait_for(
        &mut self,
        what: &str,
        mut is_so: impl FnMut(&[Arrival]) -> bool,
    ) -> Result<()> {
        process::wait_for(&format!("{} to {what}", self.name), Duration::from_secs(120), || {
            self.tell("take")?;
            Ok(is_so(&self.arrivals).then_some(()))
        })
    }

    fn tell(&mut self, line: &str) -> Result<()> {
        let numbers = self.client.ask_for_list(line).context(self.name)?;
        self.arrivals.extend(numbers.as_chunks().0.iter().map(
            |&[partition, offset, nanos, checksum]| Arrival {
                partition: partition as usize,
                offset: offset as usize,
                nanos,
                checksum,
            },
        ));
        Ok(())
    }
}
