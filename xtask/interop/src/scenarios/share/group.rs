//! A share group and its topic, which have the same name.

use std::process::Command;

use anyhow::{Context as _, Result};
use interop::{Consumer, Context, Topic, WAIT_LIMIT, admin};
use kafka_consumer::kafka_cluster::{self, Admin, admin::NewTopic};
use kafka_consumer::{Config, member};
use xtask::kafka::{Cluster, Jvm, Tool, Version};
use xtask::process;

use super::member::{Driver, Member};

pub const EARLIEST: (&str, &str) = ("share.auto.offset.reset", "earliest");
pub const COMMITTED: (&str, &str) = ("share.isolation.level", "read_committed");
/// Members get their partitions sooner.
pub const BRISK: (&str, &str) = ("share.heartbeat.interval.ms", "500");
pub const LOCK: &str = "share.record.lock.duration.ms";
/// Kafka's default.
pub const DELIVERY_LIMIT: u32 = 5;

pub struct Group {
    pub topic: Topic,
    pub driver: Driver,
    admin: Admin,
}

impl Group {
    /// Only picks the name.
    pub fn new(cx: &Context<'_>, kafka: &Cluster) -> Result<Self> {
        let topic = Topic { bootstrap: kafka.bootstrap(), name: cx.unique_name(), partitions: 1 };
        let config = kafka_cluster::Config::new(&topic.bootstrap).with_api_timeout(WAIT_LIMIT);
        Ok(Self { admin: Admin::new(&config)?, topic, driver: Driver::Blocking })
    }

    pub fn on(self, driver: Driver) -> Self {
        Self { driver, ..self }
    }

    pub fn with_partitions(mut self, partitions: u32) -> Self {
        self.topic.partitions = partitions;
        self
    }

    /// Creates the topic, and sets the group up as the guide advises, with these further settings.
    pub fn create(&self, settings: &[(&str, &str)]) -> Result<()> {
        self.create_topic(&[])?;
        self.set(&[&[EARLIEST, COMMITTED, BRISK], settings].concat())
    }

    pub fn create_topic(&self, settings: &[(&str, &str)]) -> Result<()> {
        let topic = NewTopic::new(&self.topic.name);
        let topic = topic.with_partitions(self.topic.partitions.try_into()?);
        let topic = topic.with_replication_factor(self.brokers().try_into()?);
        let topic = settings.iter().fold(topic, |it, &(key, value)| it.with_setting(key, value));
        self.admin.create_topics([topic]).wait()?;
        Ok(())
    }

    pub fn set(&self, settings: &[(&str, &str)]) -> Result<()> {
        let changes = settings.iter().map(|&(key, value)| (key, Some(value)));
        Ok(self.admin.change_group_settings(&self.topic.name, changes).wait()?)
    }

    /// Appends one batch.
    pub fn append(&self, partition: i32, records: usize) -> Result<()> {
        admin::append(&self.topic, partition, &vec!["a value"; records]).map(drop)
    }

    /// Our default settings.
    pub fn config(&self) -> Config<'_> {
        let group = member::Config::new(&self.topic.name).with_protocol(member::Protocol::Share);
        Config::new(&self.topic.bootstrap).with_group(group)
    }

    pub fn join(&self) -> Result<Member> {
        self.join_with(&self.config())
    }

    pub fn join_with(&self, config: &Config<'_>) -> Result<Member> {
        Member::new(config, self.driver, &self.topic.name)
    }

    /// Starts our `verifiable_share`, with these space-separated flags.
    pub fn start_ours(&self, cx: &Context<'_>, flags: &str) -> Result<Consumer> {
        self.start(cx, "ours", Command::new(interop::example("verifiable_share")?), flags)
    }

    /// Starts Java's `VerifiableShareConsumer`.
    pub fn start_java(&self, cx: &Context<'_>, flags: &str) -> Result<Consumer> {
        let command = Jvm::new(Version::V4_4)?.command(Tool::VERIFIABLE_SHARE_CONSUMER)?;
        self.start(cx, "java", command, flags)
    }

    /// Waits until the broker counts every offset as finished, which includes the gaps.
    pub fn wait_until_finished(&self) -> Result<()> {
        let mut seen = None;
        process::wait_for("a lag of 0", WAIT_LIMIT, || {
            let offsets = seen.insert(self.admin.share_offsets(&self.topic.name).wait()?);
            let finished = offsets.values().filter(|it| it.lag == Some(0)).count();
            Ok((finished == self.topic.partitions as usize).then_some(()))
        })
        .with_context(|| format!("{seen:?}"))
    }

    fn brokers(&self) -> usize {
        self.topic.bootstrap.split(',').count()
    }

    fn start(
        &self,
        cx: &Context<'_>,
        label: &str,
        mut command: Command,
        flags: &str,
    ) -> Result<Consumer> {
        let Topic { bootstrap, name, .. } = &self.topic;
        command.args(["--bootstrap-server", bootstrap, "--topic", name, "--group-id", name]);
        cx.adopt(label, command.arg("--verbose").args(flags.split_whitespace()))
    }
}
