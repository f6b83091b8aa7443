//! One group in the storm: two of our consumers and one of Java's, and all that came before them.

use std::collections::HashMap;

use anyhow::{Context as _, Result, ensure};
use interop::{
    Client, Consumer, ConsumerSpec, Context, Produced, Protocol, Topic, WAIT_LIMIT, admin, checks,
};
use xtask::process::{self, Signal};

pub const SIZE: usize = 3;
const JAVA: usize = 2;

pub struct Group<'a> {
    topic: &'a Topic,
    name: String,
    protocol: Protocol,
    specs: [ConsumerSpec<'a>; SIZE],
    members: Vec<Consumer>,
    former: Vec<Consumer>,
}

impl<'a> Group<'a> {
    pub fn start(cx: &'a Context<'_>, topic: &'a Topic, protocol: Protocol) -> Result<Self> {
        let name = cx.unique_name();
        let spec = |client| match (cx.consumer(client, topic, &name).protocol(protocol), protocol) {
            (spec, Protocol::Consumer) => spec,
            (spec, _) => spec.flag("--session-timeout", 10_000),
        };
        let specs = [
            spec(Client::Ours).switch("--enable-autocommit"),
            spec(Client::Ours).flag("--driver", "tokio"),
            spec(Client::Java),
        ];
        let members = specs.iter().map(ConsumerSpec::start).collect::<Result<Vec<_>>>()?;
        checks::settled(&members, topic)?;
        Ok(Self { topic, name, protocol, specs, members, former: Vec::new() })
    }

    /// The one of ours that is never restarted.
    pub fn veteran(&self) -> &Consumer {
        &self.members[0]
    }

    pub fn ours(&self) -> &[Consumer] {
        &self.members[..JAVA]
    }

    /// Java's may have given up by itself.
    pub fn signal(&self, member: usize, signal: Signal) -> Result<()> {
        self.members[member]
            .signal(signal)
            .or_else(|error| (member == JAVA).then_some(()).ok_or(error))
    }

    pub fn replace(&mut self, member: usize, signal: Signal) -> Result<()> {
        self.signal(member, signal)?;
        self.former.push(std::mem::replace(&mut self.members[member], self.specs[member].start()?));
        Ok(())
    }

    /// Java's tool ends when a commit times out, and is started again. Ours must never end.
    pub fn supervise(&mut self) -> Result<()> {
        self.ours().iter().try_for_each(Consumer::ensure_running)?;
        self.members[JAVA].ensure_running().or_else(|_| self.replace(JAVA, Signal::Kill))
    }

    /// Compares what was produced, processed and committed.
    pub fn check(&mut self, produced: &Produced) -> Result<()> {
        let (protocol, ends) = (self.protocol, super::ends(self.topic, produced));
        // With Java's gone, ours finish whatever it had not committed.
        self.supervise()?;
        self.signal(JAVA, Signal::Terminate)?;
        process::wait_for("the last commits", WAIT_LIMIT, || {
            Ok(admin::committed(self.topic, &self.name)?.values().eq(&ends).then_some(()))
        })?;
        let all = || self.members.iter().chain(&self.former);
        let repeats = checks::nothing_lost(all(), produced).context(protocol)?;

        let mut first_processed = HashMap::new();
        for history in all().map(Consumer::history) {
            for (record, &time) in history.records.iter().zip(&history.record_times) {
                let first =
                    first_processed.entry((record.partition, record.offset)).or_insert(time);
                *first = time.min(*first);
            }
        }
        // When each record and all before it had been processed.
        let (mut done_by, mut last) = (HashMap::new(), (0, 0));
        for &(partition, offset) in produced.keys() {
            let before = if last.0 == partition { last.1 } else { 0 };
            last = (partition, first_processed[&(partition, offset)].max(before));
            done_by.insert((i64::from(partition), offset + 1), last.1);
        }
        let mut commits = 0;
        for history in all().filter(|it| it.client() == Client::Ours).map(Consumer::history) {
            for event in history.named("offsets_committed").filter(|it| it.json["success"] == true)
            {
                for entry in event.json["offsets"].as_array().into_iter().flatten() {
                    let place = entry["partition"].as_i64().zip(entry["offset"].as_i64());
                    let done = place.and_then(|place| done_by.get(&place));
                    ensure!(
                        done.is_some_and(|&it| it <= event.time),
                        "{entry} passed unprocessed work"
                    );
                    commits += 1;
                }
            }
        }
        let processes = all().count();
        println!(
            "{protocol}: {processes} processes, none lost, {repeats} repeats, {commits} commits of ours checked, lag 0"
        );
        Ok(())
    }
}
