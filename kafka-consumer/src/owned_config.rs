//! A [`Config`] that borrows nothing.

use alloc::string::String;
use core::fmt;

use kafka_group::member;
use kafka_offsets::tracker;

use crate::config::{Config, Tuning};

/// A copy of a [`Config`] that can be stored, cloned and sent to another thread or task. It holds
/// every setting, with the group, its assignors, the login and TLS.
///
/// ```
/// use kafka_consumer::{Config, Consumer, Heap, OwnedConfig, member};
///
/// fn settings(servers: &str, team: &str) -> OwnedConfig {
///     let group = format!("{team}-billing");
///     Config::new(servers).with_group(member::Config::new(&group)).into()
/// }
///
/// let (owned, seed) = (settings("localhost:9092", "north"), getrandom::u64()?);
/// let thread = std::thread::spawn(move || Consumer::<Heap>::new(&owned.config(), seed));
/// let consumer = thread.join().unwrap()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// The drivers take `&owned.config()` too. To change a setting, change what
/// [`config`](Self::config) gives, and convert that again if it is to be kept.
///
/// As for `Config`, `Debug` shows no secret.
#[derive(Clone)]
pub struct OwnedConfig {
    cluster: kafka_cluster::OwnedConfig,
    rack: String,
    group: Option<member::OwnedConfig>,
    offsets: tracker::Config,
    tuning: Tuning,
}

impl OwnedConfig {
    /// The settings, in the form that a consumer takes.
    pub fn config(&self) -> Config<'_> {
        Config {
            cluster: self.cluster.config(),
            rack: &self.rack,
            group: self.group.as_ref().map(member::OwnedConfig::config),
            offsets: self.offsets,
            tuning: self.tuning,
        }
    }
}

impl From<Config<'_>> for OwnedConfig {
    fn from(Config { cluster, rack, group, offsets, tuning }: Config<'_>) -> Self {
        let (cluster, rack, group) = (cluster.into(), rack.into(), group.map(Into::into));
        Self { cluster, rack, group, offsets, tuning }
    }
}

impl fmt::Debug for OwnedConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config().fmt(f)
    }
}
