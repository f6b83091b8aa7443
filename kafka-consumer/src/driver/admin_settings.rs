//! What a consumer keeps in order to make an `Admin` like itself.

use std::time::Duration;

use crate::Config;

/// The settings that an `Admin` takes over, and that the machine does not keep.
pub(super) struct HostSettings {
    pub api_timeout: Duration,
    #[cfg(feature = "rustls")]
    pub tls: Option<crate::Tls>,
}

impl HostSettings {
    pub fn new(config: &Config<'_>) -> Self {
        Self {
            api_timeout: config.cluster.api_timeout(),
            #[cfg(feature = "rustls")]
            tls: config.tls().cloned(),
        }
    }
}
