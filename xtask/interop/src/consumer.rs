use std::collections::BTreeSet;
use std::fs;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::MutexGuard;

use anyhow::{Result, ensure};
use xtask::kafka::{Cluster, Listener, SASL_PASSWORD, SASL_USER};
use xtask::process::{self, Signal};

use crate::client::Role;
use crate::peer::Peer;
use crate::{Client, Context, History, Protocol, Record, Topic, WAIT_LIMIT};

/// How to start a consumer. The default is the range assignor, from the earliest offset, with a
/// commit after every poll.
#[derive(Clone)]
pub struct ConsumerSpec<'a> {
    cx: &'a Context<'a>,
    client: Client,
    protocol: Protocol,
    args: Vec<String>,
    properties: Vec<String>,
    environment: Vec<(String, String)>,
}

impl Context<'_> {
    /// Describes a member of `group` that reads `topic`.
    pub fn consumer(&self, client: Client, topic: &Topic, group: &str) -> ConsumerSpec<'_> {
        let args =
            ["--bootstrap-server", &topic.bootstrap, "--topic", &topic.name, "--group-id", group];
        let args = args.map(String::from).into();
        let spec = ConsumerSpec {
            cx: self,
            client,
            protocol: Protocol::Range,
            args,
            properties: Vec::new(),
            environment: Vec::new(),
        };
        if client != Client::Ours {
            return spec;
        }
        let spec = if self.clusters.1.tokio { spec.flag("--driver", "tokio") } else { spec };
        match self.clusters.to_secure(&topic.bootstrap) {
            Some(cluster) => spec.through(&cluster, Listener::SaslSsl),
            None => spec,
        }
    }

    /// Starts a program of ours that prints the same events as `verifiable`.
    pub fn adopt(&self, name: &str, command: &mut Command) -> Result<Consumer> {
        self.adopt_reading(name, command, Stdio::piped())
    }

    /// Like [`adopt`](Self::adopt), with `input` as its standard input.
    pub fn adopt_reading(
        &self,
        name: &str,
        command: &mut Command,
        input: Stdio,
    ) -> Result<Consumer> {
        let name = format!("{name}-{}", self.next_serial());
        let peer = Peer::start_reading(self, name, command, input)?;
        Ok(Consumer { client: Client::Ours, peer })
    }

    /// The first `count` records of `topic` as `client` reads them, with headers and timestamps,
    /// sorted by partition and offset.
    pub fn read(&self, client: Client, topic: &Topic, count: usize) -> Result<Vec<Record>> {
        let spec = self.consumer(client, topic, &self.unique_name());
        spec.flag("--max-messages", count).read_as(Role::Read)
    }

    /// All the committed records of `topic` as Java reads them, in the same order. It waits for the
    /// end of any transaction that is open.
    pub fn read_committed(&self, topic: &Topic) -> Result<Vec<Record>> {
        self.consumer(Client::Java, topic, "unused").read_as(Role::ReadCommitted)
    }
}

impl ConsumerSpec<'_> {
    /// Sets the group protocol and the assignor.
    pub fn protocol(self, protocol: Protocol) -> Self {
        Self { protocol, ..self }
    }

    /// Makes it a static member.
    pub fn instance_id(self, id: &str) -> Self {
        self.flag("--group-instance-id", id)
    }

    /// Adds a flag that has a value, such as `--process-ms`.
    pub fn flag(self, name: &str, value: impl ToString) -> Self {
        self.switch(name).switch(&value.to_string())
    }

    /// Adds a flag that has no value.
    pub fn switch(mut self, name: &str) -> Self {
        self.args.push(name.into());
        self
    }

    /// Sets a Kafka property. The Go clients know only a few, and refuse the others.
    pub fn property(mut self, name: &str, value: impl ToString) -> Self {
        self.properties.push(format!("{name}={}", value.to_string()));
        self
    }

    /// Sets a variable in its environment.
    pub fn variable(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Connects to another of the cluster's listeners, with the credentials that it takes.
    pub fn through(self, cluster: &Cluster, listener: Listener) -> Self {
        let file = |name| cluster.dir().join(name).display().to_string();
        let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
        let jaas =
            format!(r#"{module} required username="{SASL_USER}" password="{SASL_PASSWORD}";"#);
        let servers = cluster.bootstrap_for(listener).expect("the cluster has that listener");
        let mut spec = self.flag("--bootstrap-server", servers);
        spec = spec.property("security.protocol", listener.protocol());
        if matches!(listener, Listener::SaslPlaintext | Listener::SaslSsl) {
            spec =
                spec.property("sasl.mechanism", "SCRAM-SHA-256").property("sasl.jaas.config", jaas);
        }
        if matches!(listener, Listener::Ssl | Listener::SaslSsl) {
            spec = spec.property("ssl.truststore.location", file("ca.crt"));
            spec = spec.property("ssl.keystore.location", file("client.pem"));
        }
        spec
    }

    /// Starts a process. A spec can start many.
    pub fn start(&self) -> Result<Consumer> {
        self.start_as(Role::Consume)
    }

    fn read_as(&self, role: Role) -> Result<Vec<Record>> {
        let reader = self.start_as(role)?;
        reader.peer.wait_for_success()?;
        let mut records = reader.history().records.clone();
        records.sort_by_key(|record| (record.partition, record.offset));
        Ok(records)
    }

    fn start_as(&self, role: Role) -> Result<Consumer> {
        let Self { cx, client, protocol, .. } = *self;
        ensure!(client.supports(protocol), "{client} has no {protocol}");
        let name = format!("{client}-{}", cx.next_serial());
        let mut properties = vec![format!("client.id={name}")];
        if protocol != Protocol::Consumer {
            // Members learn of a rebalance from a heartbeat.
            properties.push("heartbeat.interval.ms=300".into());
        }
        properties.extend_from_slice(&self.properties);
        let file = cx.dir().join(format!("{name}.properties"));
        fs::write(&file, properties.join("\n"))?;
        let mut command = client.command(role)?;
        command.args(&self.args).args(protocol.flags()).envs(self.environment.clone());
        command.arg(if client == Client::Java39 {
            "--consumer.config"
        } else {
            "--command-config"
        });
        Ok(Consumer { client, peer: Peer::start(cx, name, command.arg(file))? })
    }
}

/// A consumer's process. Dropping it kills the process.
pub struct Consumer {
    client: Client,
    pub(crate) peer: Peer,
}

impl Consumer {
    /// Which library it is.
    pub fn client(&self) -> Client {
        self.client
    }

    /// Its client id, with which its classic member id begins, and the name of its logs.
    pub fn name(&self) -> &str {
        &self.peer.name
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.peer.id()
    }

    /// What it has printed so far. Holding the guard holds up the process, and asking for a
    /// second one deadlocks.
    pub fn history(&self) -> MutexGuard<'_, History> {
        self.peer.history()
    }

    /// The partitions that it owns now.
    pub fn assignment(&self) -> BTreeSet<i32> {
        self.history().assignment.clone()
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        self.peer.log()
    }

    /// Waits until `done`, which `what` describes. It is an error if the process ends first.
    pub fn wait_until(&self, what: &str, mut done: impl FnMut(&History) -> bool) -> Result<()> {
        let waited = process::wait_for(what, WAIT_LIMIT, || {
            let status = self.peer.status()?;
            let done = done(&self.history());
            ensure!(done || status.is_none(), "ended before {what}");
            Ok(done.then_some(()))
        });
        waited.map_err(|error| self.peer.failure(&format!("{error:#}")))
    }

    /// Writes `line`, such as `pause`, to its standard input.
    pub fn send_line(&self, line: &str) -> Result<()> {
        self.peer.write(&format!("{line}\n"))
    }

    /// Sends a signal.
    pub fn signal(&self, signal: Signal) -> Result<()> {
        self.peer.signal(signal)
    }

    /// An error, with its last words, if it has ended.
    pub fn ensure_running(&self) -> Result<()> {
        self.peer.ensure_running()
    }

    /// Waits for it to end by itself. The history is then complete.
    pub fn wait(&self) -> Result<ExitStatus> {
        self.peer.wait()
    }

    /// Asks it to close, and checks that it did so cleanly.
    pub fn stop(&self) -> Result<()> {
        self.signal(Signal::Terminate)?;
        self.wait_closed()
    }

    /// Waits for the end that it was asked for, and checks that it closed cleanly.
    pub fn wait_closed(&self) -> Result<()> {
        let status = self.wait()?;
        let completed = self.history().named("shutdown_complete").next().is_some();
        let clean = completed && matches!(status.code(), Some(0 | 143));
        ensure!(clean, self.peer.failure(&format!("did not close cleanly ({status})")));
        Ok(())
    }

    /// Crashes it.
    pub fn kill(&self) -> Result<()> {
        self.signal(Signal::Kill)?;
        self.wait()?;
        self.history().assignment.clear();
        Ok(())
    }
}
