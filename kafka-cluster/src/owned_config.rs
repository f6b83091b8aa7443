//! A [`Config`] that borrows nothing.

use alloc::string::String;
use core::{fmt, time::Duration};

use crate::{Config, config::Tuning, login::OwnedLogin};

/// A copy of a [`Config`] that can be stored, cloned and sent to another thread.
///
/// ```
/// use kafka_cluster::{Config, OwnedConfig};
///
/// fn settings(port: u16) -> OwnedConfig {
///     Config::new(&format!("localhost:{port}")).with_client_id("audit").into()
/// }
///
/// let owned = settings(9092);
/// let config: Config<'_> = owned.config();
/// ```
///
/// As for `Config`, `Debug` shows no secret.
#[derive(Clone)]
pub struct OwnedConfig {
    bootstrap: String,
    client_id: String,
    cluster_id: Option<String>,
    login: Option<OwnedLogin>,
    #[cfg(feature = "rustls")]
    tls: Option<crate::Tls>,
    api_timeout: Duration,
    tuning: Tuning,
}

impl OwnedConfig {
    /// The settings, in the form that clients take.
    pub fn config(&self) -> Config<'_> {
        Config {
            bootstrap: &self.bootstrap,
            client_id: &self.client_id,
            cluster_id: self.cluster_id.as_deref(),
            login: self.login.as_ref().map(OwnedLogin::get),
            #[cfg(feature = "rustls")]
            tls: self.tls.as_ref(),
            api_timeout: self.api_timeout,
            tuning: self.tuning,
        }
    }
}

impl From<Config<'_>> for OwnedConfig {
    fn from(config: Config<'_>) -> Self {
        Self {
            bootstrap: config.bootstrap.into(),
            client_id: config.client_id.into(),
            cluster_id: config.cluster_id.map(String::from),
            login: config.login.map(OwnedLogin::new),
            #[cfg(feature = "rustls")]
            tls: config.tls.cloned(),
            api_timeout: config.api_timeout,
            tuning: config.tuning,
        }
    }
}

impl fmt::Debug for OwnedConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.config().fmt(f)
    }
}
