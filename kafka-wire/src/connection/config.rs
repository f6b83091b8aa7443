//! The settings of a connection. They are borrowed for each call, and never copied.

use core::time::Duration;

use super::{Sasl, frame};

/// The settings of a [`Client`](super::Client).
///
/// The client copies none of them: each call that needs them borrows this value. So any number of
/// connections share one client id and one set of credentials, and a refreshed token takes effect
/// at the next login by being in the `Config` that is passed then.
#[derive(Clone, Copy, Debug)]
pub struct Config<'a> {
    pub(super) client_id: &'a str,
    pub(super) software_name: &'a str,
    pub(super) software_version: &'a str,
    pub(super) expected_broker: Option<(&'a str, i32)>,
    pub(super) newest_api_versions: Option<i16>,
    pub(super) max_frame_len: usize,
    pub(super) handshake_timeout: Duration,
    pub(super) sasl: Option<Sasl<'a>>,
}

impl<'a> Config<'a> {
    /// Default settings. The broker uses `client_id` in its logs, metrics and quotas.
    pub const fn new(client_id: &'a str) -> Self {
        Self {
            client_id,
            software_name: env!("CARGO_PKG_NAME"),
            software_version: env!("CARGO_PKG_VERSION"),
            expected_broker: None,
            newest_api_versions: None,
            max_frame_len: frame::DEFAULT_MAX_LEN,
            handshake_timeout: Duration::from_secs(30),
            sasl: None,
        }
    }

    /// Names the client software to the broker (KIP-511). The default is this crate.
    ///
    /// Both take only ASCII letters, digits, `-` and `.`, and start and end with a letter or digit.
    #[must_use]
    pub const fn with_software(mut self, name: &'a str, version: &'a str) -> Self {
        self.software_name = name;
        self.software_version = version;
        self
    }

    /// Asks the broker to confirm that it is this node of this cluster (KIP-1242).
    ///
    /// Another broker at the same address then gives
    /// [`Error::RebootstrapRequired`](super::Error::RebootstrapRequired). Kafka checks it from 4.4.
    #[must_use]
    pub const fn with_expected_broker(mut self, cluster_id: &'a str, node_id: i32) -> Self {
        self.expected_broker = Some((cluster_id, node_id));
        self
    }

    /// Starts to negotiate with no higher version of ApiVersions than this. Kafka answers a version
    /// that it does not know, but some other brokers close the connection.
    #[must_use]
    pub const fn with_newest_api_versions(mut self, version: i16) -> Self {
        self.newest_api_versions = Some(version);
        self
    }

    /// Limits the length of a reply. The default is [`frame::DEFAULT_MAX_LEN`].
    ///
    /// A longer reply ends the connection. A host that wants to survive replies larger than its
    /// buffer leaves this high: see [`Reply::missing`](super::Reply::missing).
    #[must_use]
    pub const fn with_max_frame_len(mut self, len: usize) -> Self {
        self.max_frame_len = len;
        self
    }

    /// Limits the wait for each reply during negotiation and login. The default is 30 s.
    #[must_use]
    pub const fn with_handshake_timeout(mut self, timeout: Duration) -> Self {
        self.handshake_timeout = timeout;
        self
    }

    /// Logs in after negotiation, and again before the broker's session limit runs out (KIP-368).
    #[must_use]
    pub const fn with_sasl(mut self, sasl: Sasl<'a>) -> Self {
        self.sasl = Some(sasl);
        self
    }
}

/// Whether a broker accepts `text` as a software name or version.
pub(super) fn is_valid_software_text(text: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || c == '-' || c == '.')
}
