//! A [`Config`] that borrows nothing.

use alloc::string::String;
use core::fmt;

use crate::config::{Config, Tuning};

/// A copy of a [`Config`] that can be stored, cloned and sent to another thread or task.
///
/// As for `Config`, `Debug` shows no secret.
#[derive(Clone)]
pub struct OwnedConfig {
    cluster: kafka_cluster::OwnedConfig,
    transactional_id: Option<String>,
    tuning: Tuning,
}

impl OwnedConfig {
    /// The settings, in the form that a producer takes.
    pub fn config(&self) -> Config<'_> {
        Config {
            cluster: self.cluster.config(),
            transactional_id: self.transactional_id.as_deref(),
            tuning: self.tuning,
        }
    }
}

impl From<Config<'_>> for OwnedConfig {
    fn from(Config { cluster, transactional_id, tuning }: Config<'_>) -> Self {
        Self {
            cluster: cluster.into(),
            transactional_id: transactional_id.map(String::from),
            tuning,
        }
    }
}

impl fmt::Debug for OwnedConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config().fmt(f)
    }
}
