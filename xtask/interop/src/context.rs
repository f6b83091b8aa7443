use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use xtask::cache;
use xtask::kafka::{Cluster, Listener, Spec, Version};

/// How long to wait for what should happen at once. It only bounds a failure, so it allows for a
/// very busy machine.
pub const WAIT_LIMIT: Duration = Duration::from_secs(120);

/// How our consumers are run in every scenario.
#[derive(Clone, Copy, Default)]
pub(crate) struct Variant {
    pub(crate) tokio: bool,
    /// Over SASL_SSL, on the shared clusters of the newest release.
    pub(crate) secure: bool,
}

/// The clusters kept between scenarios: the default one, the last other one, and any in use.
#[derive(Default)]
pub(crate) struct Clusters(Mutex<Vec<Arc<Cluster>>>, pub(crate) Variant);

impl Clusters {
    pub(crate) fn new(variant: Variant) -> Self {
        Self(Mutex::default(), variant)
    }

    fn get(&self, spec: Spec) -> Result<Arc<Cluster>> {
        let vary = |spec: Spec| match self.1.secure && spec.version() == Version::default() {
            true => spec.with_listener(Listener::SaslSsl),
            false => spec,
        };
        let spec = vary(spec);
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cluster) = running.iter().find(|cluster| *cluster.spec() == spec) {
            return Ok(cluster.clone());
        }
        running.retain(|it| *it.spec() == vary(Spec::default()) || Arc::strong_count(it) > 1);
        let cluster = Arc::new(Cluster::start(spec)?);
        running.push(cluster.clone());
        Ok(cluster)
    }

    /// The cluster at `bootstrap`, if our consumers should reach it over SASL_SSL.
    pub(crate) fn to_secure(&self, bootstrap: &str) -> Option<Arc<Cluster>> {
        let running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let cluster = running.iter().find(|cluster| cluster.bootstrap() == bootstrap)?;
        (self.1.secure && cluster.spec().version() == Version::default()).then(|| cluster.clone())
    }

    /// Stops them all, and keeps their logs in each of `dirs`.
    pub(crate) fn abandon(&self, dirs: &[PathBuf]) -> Result<()> {
        let mut running = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        for (index, cluster) in running.drain(..).enumerate() {
            let log = cluster.log()?;
            for dir in dirs {
                fs::write(dir.join(format!("cluster-{index}.log")), &log)?;
            }
        }
        Ok(())
    }
}

/// A topic, and the brokers that have it.
#[derive(Clone, Debug)]
pub struct Topic {
    /// The brokers' addresses, joined by commas.
    pub bootstrap: String,
    /// Its name.
    pub name: String,
    /// How many partitions it has.
    pub partitions: u32,
}

/// What one scenario works with.
pub struct Context<'run> {
    name: String,
    short: bool,
    dir: PathBuf,
    pub(crate) clusters: &'run Clusters,
    serial: AtomicU32,
}

impl<'run> Context<'run> {
    pub(crate) fn new(name: &str, short: bool, clusters: &'run Clusters) -> Result<Self> {
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let dir = xtask::target_dir().join("interop").join(&name);
        cache::empty_dir(&dir)?;
        Ok(Self { name, short, dir, clusters, serial: AtomicU32::new(0) })
    }

    /// Runs `body` outside a test run, with its folder named `name`.
    pub fn standalone(name: &str, body: impl FnOnce(&Context<'_>) -> Result<()>) -> Result<()> {
        body(&Context::new(name, false, &Clusters::default())?)
    }

    /// `short` under `--short`, and otherwise `long`.
    pub fn pick<T>(&self, short: T, long: T) -> T {
        if self.short { short } else { long }
    }

    /// An empty folder that is kept after the run. The clients' output goes here.
    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// The shared single broker of the newest release.
    pub fn kafka(&self) -> Result<Arc<Cluster>> {
        self.cluster(Spec::default())
    }

    /// A cluster shared with the scenarios that ask for the same. Leave its brokers running; for
    /// one that nobody else has written to, call [`Cluster::start`].
    pub fn cluster(&self, spec: Spec) -> Result<Arc<Cluster>> {
        self.clusters.get(spec)
    }

    /// A name for a topic or a group that has not been used before.
    pub fn unique_name(&self) -> String {
        format!("{}-{}-{}", self.name, std::process::id(), self.next_serial())
    }

    /// Creates a topic with a unique name.
    pub fn topic(&self, cluster: &Cluster, partitions: u32) -> Result<Topic> {
        let topic = Topic { bootstrap: cluster.bootstrap(), name: self.unique_name(), partitions };
        cluster.create_topic(&topic.name, partitions)?;
        Ok(topic)
    }

    pub(crate) fn next_serial(&self) -> u32 {
        self.serial.fetch_add(1, Ordering::Relaxed)
    }
}

/// The clock that events are stamped with: milliseconds since 1970.
pub fn now_ms() -> i64 {
    let elapsed = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    elapsed.as_millis().try_into().unwrap_or(i64::MAX)
}
