//! `Admin` against Kafka's own tools, on three brokers.

mod groups;
mod share_groups;
mod topics;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use interop::{Context, Scenario, WAIT_LIMIT};
use kafka_consumer::kafka_cluster::admin::{Error, NewTopic};
use kafka_consumer::kafka_cluster::{Admin, Config};
use tokio::runtime::{Builder, Runtime};
use xtask::kafka::{Cluster, Spec, Version};
use xtask::process::Signal;

pub fn scenarios() -> Vec<Scenario> {
    let mut all = Vec::new();
    for version in [Version::V4_4, Version::V3_9] {
        for driver in [Driver::Blocking, Driver::Tokio] {
            // The short form has each driver once.
            let is_new = version == Version::V4_4;
            let name = |part| format!("admin/{part}/{}/{}", version.number(), driver.name());
            let topics = move |cx: &Context<'_>| topics::run(cx, &Stage::new(cx, version, driver)?);
            let groups = move |cx: &Context<'_>| groups::run(cx, &Stage::new(cx, version, driver)?);
            all.push(
                Scenario::new(name("topics"), topics)
                    .short_if(is_new && driver == Driver::Blocking),
            );
            all.push(
                Scenario::new(name("groups"), groups).short_if(is_new && driver == Driver::Tokio),
            );
        }
    }
    let share_groups =
        |cx: &Context<'_>| share_groups::run(cx, &Stage::new(cx, Version::V4_4, Driver::Blocking)?);
    all.extend([
        Scenario::new("admin/share-groups/too-old", share_groups::too_old).long_only(),
        Scenario::new("admin/share-groups/tools", share_groups),
        Scenario::new("admin/share-groups/turned-off", share_groups::turned_off).long_only(),
        Scenario::new("admin/share-groups/leader-stops", share_groups::leader_stops).long_only(),
        Scenario::new("admin/broker-stops", broker_stops).long_only(),
    ]);
    all
}

#[derive(Clone, Copy, PartialEq)]
enum Driver {
    Blocking,
    Tokio,
}

impl Driver {
    fn name(self) -> &'static str {
        if self == Self::Tokio { "tokio" } else { "blocking" }
    }
}

struct Stage {
    kafka: Arc<Cluster>,
    admin: Admin,
    /// With one, each call is a spawned task.
    runtime: Option<Runtime>,
}

impl Stage {
    fn new(cx: &Context<'_>, version: Version, driver: Driver) -> Result<Self> {
        Self::on(cx.cluster(Spec::default().with_version(version).with_brokers(3))?, driver)
    }

    fn on(kafka: Arc<Cluster>, driver: Driver) -> Result<Self> {
        let admin = Admin::new(&Config::new(&kafka.address(0)).with_api_timeout(WAIT_LIMIT))?;
        let runtime = (driver == Driver::Tokio).then(|| Builder::new_multi_thread().build());
        Ok(Self { kafka, admin, runtime: runtime.transpose()? })
    }

    fn is_on_zookeeper(&self) -> bool {
        self.kafka.spec().version() == Version::V3_9
    }

    /// What a tool prints, as the words of each line.
    fn tool(&self, class: &str, args: &[&str]) -> Result<Vec<Vec<String>>> {
        let output = self.kafka.run_tool(class, args)?;
        Ok(output.lines().map(|line| line.split_whitespace().map(String::from).collect()).collect())
    }

    /// `wait` is the call's own method of that name.
    fn finish<T: Send + 'static, C>(
        &self,
        call: C,
        wait: fn(C) -> Result<T, Error>,
    ) -> Result<T, Error>
    where
        C: Future<Output = Result<T, Error>> + Send + 'static,
    {
        match &self.runtime {
            Some(runtime) => runtime.block_on(runtime.spawn(call)).expect("the task has panicked"),
            None => wait(call),
        }
    }
}

/// Makes a call of `Admin` on the stage's driver.
macro_rules! call {
    ($stage:ident.$method:ident($($argument:expr),*)) => {
        $stage.finish($stage.admin.$method($($argument),*), |call| call.wait())
    };
}
use call;

/// Both have the same lines, and some.
fn agree(
    what: &str,
    ours: impl IntoIterator<Item = String>,
    theirs: impl IntoIterator<Item = String>,
) -> Result<()> {
    let [mut ours, mut theirs] = [Vec::from_iter(ours), Vec::from_iter(theirs)];
    ours.sort_unstable();
    theirs.sort_unstable();
    ensure!(
        ours == theirs && !ours.is_empty(),
        "{what}: we have {ours:#?}\nand Kafka's tool has {theirs:#?}"
    );
    println!("{what}: {} lines agree", ours.len());
    Ok(())
}

/// Each broker in turn is stopped, with whatever it led and coordinated.
fn broker_stops(cx: &Context<'_>) -> Result<()> {
    let kafka = Cluster::start(Spec::default().with_brokers(3))?;
    let config = kafka.address(0);
    let admin = Admin::new(&Config::new(&config).with_request_timeout(Duration::from_secs(20)))?
        .with_timeout(WAIT_LIMIT);
    let name = cx.unique_name();
    admin
        .create_topics([NewTopic::new(&name).with_partitions(6).with_replication_factor(3)])
        .wait()?;
    for broker in 0..3 {
        admin
            .set_offsets(&name, (0..6).map(|partition| ((&name, partition), broker as i64)))
            .wait()?;
        kafka.signal_broker(broker, Signal::Terminate)?;
        let lag = admin.lag(&name).wait()?;
        let is_right =
            lag.values().all(|row| row.committed == Some(broker as i64) && row.end == Ok(0));
        ensure!(lag.len() == 6 && is_right, "without broker {broker}: {lag:?}");
        ensure!(
            admin.list_groups().wait()?.iter().any(|group| group.id == name),
            "the group is not listed"
        );
        kafka.restart_broker(broker)?;
    }
    Ok(())
}
