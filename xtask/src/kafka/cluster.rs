use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::spec::{Placement, Quorum, join};
use super::{Jvm, Listener, Port, SASL_PASSWORD, SASL_USER, Spec, Tool, Version, tls};
use crate::TempDir;
use crate::process::{self, Child, Signal};

const TIMEOUT: Duration = Duration::from_secs(180);

/// Running brokers, numbered from 0. They are stopped and their data removed on drop, and on
/// Ctrl-C.
#[derive(Debug)]
pub struct Cluster {
    // Fields drop in this order: the processes must be gone before their ports and folder.
    brokers: Vec<Broker>,
    zookeeper: Option<Child>,
    quorum: Quorum,
    dir: TempDir,
    jvm: Jvm,
    spec: Spec,
}

#[derive(Debug)]
struct Broker {
    process: Mutex<Option<Child>>,
    ports: Vec<Port>,
}

impl Cluster {
    /// Starts a cluster, and returns once every broker serves.
    pub fn start(spec: Spec) -> Result<Self> {
        ensure!((1..=9).contains(&spec.brokers), "a cluster has 1 to 9 brokers");
        ensure!(
            spec.listeners.len() == 1 || !spec.version.needs_zookeeper(),
            "further listeners need Kafka {}",
            Version::V4_4
        );
        Self::start_with(Jvm::new(spec.version)?, spec)
    }

    pub(super) fn start_with(jvm: Jvm, spec: Spec) -> Result<Self> {
        let reserve = |count| -> Result<Vec<Port>> {
            (0..count).map(|_| Port::reserve_from(spec.first_port)).collect()
        };
        let broker =
            |_| Ok(Broker { process: Mutex::new(None), ports: reserve(spec.listeners.len())? });
        let brokers = (0..spec.brokers).map(broker).collect::<Result<_>>()?;
        let quorum = if spec.version.needs_zookeeper() {
            Quorum::ZooKeeper(Port::reserve_from(spec.first_port)?)
        } else {
            Quorum::Kraft(reserve(spec.brokers)?)
        };
        let dir = TempDir::new("kafka")?;
        let mut cluster = Self { brokers, zookeeper: None, quorum, dir, jvm, spec };
        cluster.write_settings()?;
        match &cluster.quorum {
            Quorum::ZooKeeper(port) => cluster.zookeeper = Some(cluster.start_zookeeper(port)?),
            Quorum::Kraft(_) => cluster.ids().try_for_each(|id| cluster.format_storage(id))?,
        }
        // No broker serves before a majority of the controllers runs.
        cluster.ids().try_for_each(|id| cluster.launch(id))?;
        cluster.ids().try_for_each(|id| cluster.await_start(id, 0))?;
        Ok(cluster)
    }

    /// What was asked for.
    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Java with this cluster's release on its class path.
    pub fn jvm(&self) -> &Jvm {
        &self.jvm
    }

    /// Every broker's plaintext address, as `127.0.0.1:PORT` joined by commas.
    pub fn bootstrap(&self) -> String {
        join(self.ids(), |id| self.address(id))
    }

    /// One broker's plaintext address.
    pub fn address(&self, broker: usize) -> String {
        self.brokers[broker].ports[0].to_string()
    }

    /// Like [`bootstrap`](Self::bootstrap), for one of the spec's listeners.
    pub fn bootstrap_for(&self, listener: Listener) -> Result<String> {
        let index = self.spec.listeners.iter().position(|&other| other == listener);
        let index = index.with_context(|| format!("this cluster has no {listener:?} listener"))?;
        Ok(join(&self.brokers, |broker| listener.advertised(&broker.ports[index])))
    }

    /// ZooKeeper's address.
    pub fn zookeeper(&self) -> Result<String> {
        match &self.quorum {
            Quorum::ZooKeeper(port) => Ok(port.to_string()),
            Quorum::Kraft(_) => bail!("Kafka {} runs without ZooKeeper", self.spec.version),
        }
    }

    /// The cluster's folder: `broker-N.log`, `data-N/`, and with a TLS listener `ca.crt`,
    /// `client.crt`, `client.key` and the last two together as `client.pem`.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// All that the brokers have logged, one broker after the other.
    pub fn log(&self) -> Result<String> {
        self.ids().map(|id| self.log_of(id)).collect()
    }

    /// Creates a topic with a replica on each broker, up to three.
    pub fn create_topic(&self, name: &str, partitions: u32) -> Result<()> {
        self.create_topic_with(name, partitions, &[])
    }

    /// Creates a topic with `configs` such as `cleanup.policy=compact`.
    pub fn create_topic_with(&self, name: &str, partitions: u32, configs: &[&str]) -> Result<()> {
        let mut tool = if self.spec.version == Version::V0_10 {
            let mut tool = self.jvm.command("kafka.admin.TopicCommand")?;
            tool.args(["--zookeeper", &self.zookeeper()?]);
            tool
        } else {
            self.tool(Tool::TOPICS)?
        };
        tool.args(["--create", "--topic", name, "--partitions", &partitions.to_string()]);
        tool.args(["--replication-factor", &self.spec.replicas().to_string()]);
        process::output(tool.args(configs.iter().flat_map(|config| ["--config", config]))).map(drop)
    }

    /// The command for one of Kafka's [`Tool`]s, with `--bootstrap-server` given.
    pub fn tool(&self, class: &str) -> Result<Command> {
        let mut command = self.jvm.command(class)?;
        command.args(["--bootstrap-server", &self.bootstrap()]);
        Ok(command)
    }

    /// Runs a [`tool`](Self::tool) and returns its standard output.
    pub fn run_tool(&self, class: &str, args: &[&str]) -> Result<String> {
        process::output(self.tool(class)?.args(args))
    }

    /// A broker's process id, while it runs.
    pub fn process_id(&self, broker: usize) -> Option<u32> {
        self.process(broker).as_ref().map(Child::id)
    }

    /// Signals a broker. After `Kill` or `Terminate` this returns once it has ended.
    pub fn signal_broker(&self, broker: usize, signal: Signal) -> Result<()> {
        let mut slot = self.process(broker);
        let child = slot.as_mut().with_context(|| format!("broker {broker} is not running"))?;
        child.signal(signal)?;
        if matches!(signal, Signal::Kill | Signal::Terminate) {
            child.wait(TIMEOUT)?;
            *slot = None;
        }
        Ok(())
    }

    /// Starts a broker again on its old ports and data, killing it first if it runs, and waits
    /// until it serves. For that, most of the other brokers must be running.
    pub fn restart_broker(&self, broker: usize) -> Result<()> {
        *self.process(broker) = None;
        let earlier_starts = self.starts(broker)?;
        self.launch(broker)?;
        self.await_start(broker, earlier_starts)
    }

    fn ids(&self) -> Range<usize> {
        0..self.brokers.len()
    }

    fn process(&self, id: usize) -> MutexGuard<'_, Option<Child>> {
        self.brokers[id].process.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn file(&self, id: usize, extension: &str) -> PathBuf {
        self.dir().join(format!("broker-{id}.{extension}"))
    }

    fn log_of(&self, id: usize) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.file(id, "log"))?).into_owned())
    }

    fn write_settings(&self) -> Result<()> {
        if self.spec.listeners.iter().any(|listener| listener.has_tls()) {
            tls::make_certificates(self.dir())?;
        }
        for (id, Broker { ports, .. }) in self.brokers.iter().enumerate() {
            let place = Placement { id, dir: self.dir(), ports, quorum: &self.quorum };
            fs::write(self.file(id, "properties"), self.spec.broker_properties(&place))?;
        }
        Ok(())
    }

    fn start_zookeeper(&self, port: &Port) -> Result<Child> {
        let settings = self.dir().join("zookeeper.properties");
        let (dir, port) = (self.dir().display(), port.number());
        let text = format!(
            "dataDir={dir}/zookeeper\nclientPort={port}\nclientPortAddress=127.0.0.1\n\
             admin.enableServer=false\n"
        );
        fs::write(&settings, text)?;
        let mut java = self.jvm.command("org.apache.zookeeper.server.ZooKeeperServerMain")?;
        Child::spawn(process::log_to(java.arg(settings), &self.dir().join("zookeeper.log"))?)
    }

    fn format_storage(&self, id: usize) -> Result<()> {
        let mut java = self.jvm.command("kafka.tools.StorageTool")?;
        java.args(["format", "-t", self.spec.cluster_id, "-c"]).arg(self.file(id, "properties"));
        if self.spec.listeners.iter().any(|listener| listener.has_sasl()) {
            for bits in [256, 512] {
                let user = format!("SCRAM-SHA-{bits}=[name={SASL_USER},password={SASL_PASSWORD}]");
                java.args(["--add-scram", &user]);
            }
        }
        process::output(&mut java).map(drop)
    }

    fn launch(&self, id: usize) -> Result<()> {
        let mut java = self.jvm.command_logging("kafka.Kafka", "info")?;
        java.arg(self.file(id, "properties"));
        if !self.spec.java_options.is_empty() {
            java.env("JDK_JAVA_OPTIONS", self.spec.java_options.join(" "));
        }
        if self.spec.full_speed {
            // These override the command line's.
            java.env("_JAVA_OPTIONS", "-XX:TieredStopAtLevel=4 -Xms2g -Xmx2g");
        }
        *self.process(id) = Some(Child::spawn(process::log_to(&mut java, &self.file(id, "log"))?)?);
        Ok(())
    }

    /// How many times the broker has logged that it serves.
    fn starts(&self, id: usize) -> Result<usize> {
        let line = match self.spec.version {
            Version::V4_4 | Version::V4_1 => "Kafka Server started".into(),
            Version::V3_9 => format!("[KafkaServer id={id}] started"),
            Version::V0_10 => format!("[Kafka Server {id}], started"),
        };
        Ok(self.log_of(id)?.matches(&line).count())
    }

    fn await_start(&self, id: usize, earlier_starts: usize) -> Result<()> {
        let started = process::wait_for("it to serve", TIMEOUT, || {
            if let Some(status) = self.process(id).as_mut().context("it was stopped")?.status()? {
                bail!("it ended with {status}");
            }
            Ok((self.starts(id)? > earlier_starts).then_some(()))
        });
        started.with_context(|| {
            let log = process::tail(&self.log_of(id).unwrap_or_default(), 25);
            format!("broker {id} did not start; its log ends:\n{log}")
        })
    }
}
