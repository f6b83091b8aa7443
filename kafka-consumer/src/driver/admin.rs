//! An [`Admin`] with a consumer's settings.

use kafka_cluster::{Admin, admin::Error};

use super::Handle;

impl Handle {
    /// Makes an [`Admin`] with the consumer's addresses, TLS and present login or token provider.
    /// If the consumer has
    /// reached its cluster, the `Admin` uses no other.
    ///
    /// It has a thread and connections of its own, so it never waits behind a fetch or a join, and
    /// it outlasts the consumer. Keep it for the next call, and give it any new login too.
    pub fn admin(&self) -> Result<Admin, Error> {
        let settings = &self.shared.host_settings;
        let (state, _) = self.shared.lock();
        let config = state.machine.cluster_config().with_api_timeout(settings.api_timeout);
        #[cfg(feature = "rustls")]
        let config = settings.tls.as_ref().map_or(config, |tls| config.with_tls(tls));
        Admin::new(&config)
    }
}
