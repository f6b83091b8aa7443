//! A [`Config`] that borrows nothing.

use alloc::{string::String, vec::Vec};
use core::fmt;

use super::config::Config;
use crate::assignor::Assignor;

/// A copy of a [`Config`] that can be stored, cloned and sent to another thread. Make one with
/// `From`.
#[derive(Clone)]
pub struct OwnedConfig {
    group_id: String,
    instance_id: Option<String>,
    rack: Option<String>,
    protocol_type: String,
    server_assignor: Option<String>,
    assignors: Option<Vec<&'static dyn Assignor>>,
    /// The other settings. Its counterparts of the fields above are empty.
    rest: Config<'static>,
}

impl OwnedConfig {
    /// The settings, in the form that a member takes.
    pub fn config(&self) -> Config<'_> {
        Config {
            group_id: &self.group_id,
            instance_id: self.instance_id.as_deref(),
            rack: self.rack.as_deref(),
            protocol_type: &self.protocol_type,
            server_assignor: self.server_assignor.as_deref(),
            assignors: self.assignors.as_deref(),
            ..self.rest
        }
    }
}

impl From<Config<'_>> for OwnedConfig {
    fn from(config: Config<'_>) -> Self {
        Self {
            group_id: config.group_id.into(),
            instance_id: config.instance_id.map(String::from),
            rack: config.rack.map(String::from),
            protocol_type: config.protocol_type.into(),
            server_assignor: config.server_assignor.map(String::from),
            assignors: config.assignors.map(Vec::from),
            rest: Config {
                group_id: "",
                instance_id: None,
                rack: None,
                protocol_type: "",
                server_assignor: None,
                assignors: None,
                ..config
            },
        }
    }
}

impl fmt::Debug for OwnedConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config().fmt(f)
    }
}
