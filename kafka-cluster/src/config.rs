//! The settings that every client shares.

use core::time::Duration;

use kafka_wire::connection::frame;

use crate::{ConfigError, Login, address, backoff::Doubling};

/// The settings of a [`Cluster`](crate::Cluster). Defaults are those of Kafka's own client, except
/// that no topic is created.
///
/// The cluster copies what it needs, so this only has to outlive its construction.
#[derive(Debug, Clone, Copy)]
pub struct Config<'a> {
    pub(crate) bootstrap: &'a str,
    pub(crate) client_id: &'a str,
    pub(crate) cluster_id: Option<&'a str>,
    pub(crate) login: Option<Login<'a>>,
    #[cfg(feature = "rustls")]
    pub(crate) tls: Option<&'a crate::Tls>,
    pub(crate) api_timeout: Duration,
    pub(crate) tuning: Tuning,
}

/// The settings that borrow nothing.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Tuning {
    pub software: (&'static str, &'static str),
    pub auto_create_topics: bool,
    pub max_brokers: u16,
    pub max_reply_bytes: usize,
    pub metadata_max_age: Duration,
    pub request_timeout: Duration,
    pub connect_timeout: Doubling,
    pub retry_backoff: Doubling,
    pub reconnect_backoff: Doubling,
}

impl Tuning {
    pub const DEFAULT: Self = Self {
        software: (env!("CARGO_PKG_NAME"), env!("CARGO_PKG_VERSION")),
        auto_create_topics: false,
        max_brokers: 4096,
        max_reply_bytes: frame::DEFAULT_MAX_LEN,
        metadata_max_age: Duration::from_secs(300),
        request_timeout: Duration::from_secs(30),
        connect_timeout: Doubling { first: Duration::from_secs(10), most: Duration::from_secs(30) },
        retry_backoff: Doubling { first: Duration::from_millis(100), most: Duration::from_secs(1) },
        reconnect_backoff: Doubling {
            first: Duration::from_millis(50),
            most: Duration::from_secs(1),
        },
    };
}

/// A wait of 0 would never grow, and a broker that is down would be asked without a pause.
const fn wait_or(wait: Duration, millis: u64) -> Duration {
    if wait.as_millis() == 0 { Duration::from_millis(millis) } else { wait }
}

macro_rules! tuning_setters {
    ($($(#[$doc:meta])* $setter:ident($($field:ident).+: $type:ty $(, 0 => $least:literal)?);)*) => {$(
        $(#[$doc])*
        #[must_use]
        pub const fn $setter(mut self, value: $type) -> Self {
            $(let value = wait_or(value, $least);)?
            self.tuning.$($field).+ = value;
            self
        }
    )*};
}

impl<'a> Config<'a> {
    /// The defaults, for the cluster at `bootstrap`: `host:port` pairs with commas between them
    /// (`bootstrap.servers`). A host alone means port 9092.
    pub const fn new(bootstrap: &'a str) -> Self {
        Self {
            bootstrap,
            client_id: env!("CARGO_PKG_NAME"),
            cluster_id: None,
            login: None,
            #[cfg(feature = "rustls")]
            tls: None,
            api_timeout: Duration::from_secs(60),
            tuning: Tuning::DEFAULT,
        }
    }

    /// `client.id`, which brokers use in logs and quotas.
    #[must_use]
    pub const fn with_client_id(mut self, client_id: &'a str) -> Self {
        self.client_id = client_id;
        self
    }

    /// `cluster.id`: no broker of another cluster is used. By default it is the id of the first
    /// broker that answers.
    #[must_use]
    pub const fn with_cluster_id(mut self, cluster_id: &'a str) -> Self {
        self.cluster_id = Some(cluster_id);
        self
    }

    /// Logs in to every broker with SASL.
    #[must_use]
    pub const fn with_login(mut self, login: Login<'a>) -> Self {
        self.login = Some(login);
        self
    }

    /// Has the network speak TLS to every broker. The cluster itself never sees it.
    #[cfg(feature = "rustls")]
    #[must_use]
    pub const fn with_tls(mut self, tls: &'a crate::Tls) -> Self {
        self.tls = Some(tls);
        self
    }

    /// The TLS settings, for a network of your own.
    #[cfg(feature = "rustls")]
    pub const fn tls(&self) -> Option<&'a crate::Tls> {
        self.tls
    }

    /// `default.api.timeout.ms`: how long a call of `Admin` may take, with all its retries. The
    /// default is 60 s.
    #[must_use]
    pub const fn with_api_timeout(mut self, timeout: Duration) -> Self {
        self.api_timeout = timeout;
        self
    }

    /// `default.api.timeout.ms`.
    pub const fn api_timeout(&self) -> Duration {
        self.api_timeout
    }

    tuning_setters! {
        /// The name and the version of the client's software, as brokers are told (KIP-511).
        with_software(software: (&'static str, &'static str));
        /// `allow.auto.create.topics`. The default is false. The broker must allow it too.
        with_auto_create_topics(auto_create_topics: bool);
        /// The most brokers that growable storage remembers. The default is 4,096.
        with_max_brokers(max_brokers: u16);
        /// The longest reply that is read. A longer one ends its connection. The default is 256 MiB.
        with_max_reply_bytes(max_reply_bytes: usize);
        /// `metadata.max.age.ms`. The default is 5 minutes, and 0 counts as 100 ms.
        with_metadata_max_age(metadata_max_age: Duration, 0 => 100);
        /// `request.timeout.ms`. The default is 30 s.
        with_request_timeout(request_timeout: Duration);
        /// `socket.connection.setup.timeout.ms`, which covers the name lookup and TLS. The default
        /// is 10 s.
        with_connect_timeout(connect_timeout.first: Duration);
        /// `socket.connection.setup.timeout.max.ms`, up to which that time doubles after it has run
        /// out (KIP-601). The default is 30 s.
        with_connect_timeout_max(connect_timeout.most: Duration);
        /// `retry.backoff.ms`. The default is 100 ms, and 0 counts as 1 ms.
        with_retry_backoff(retry_backoff.first: Duration, 0 => 1);
        /// `retry.backoff.max.ms`, up to which that wait doubles. The default is 1 s, and 0
        /// counts as 50 ms.
        with_retry_backoff_max(retry_backoff.most: Duration, 0 => 50);
        /// `reconnect.backoff.ms`. The default is 50 ms, and 0 counts as 1 ms.
        with_reconnect_backoff(reconnect_backoff.first: Duration, 0 => 1);
        /// `reconnect.backoff.max.ms`, up to which that wait doubles. The default is 1 s, and 0
        /// counts as 50 ms.
        with_reconnect_backoff_max(reconnect_backoff.most: Duration, 0 => 50);
    }

    /// `client.id`.
    pub const fn client_id(&self) -> &'a str {
        self.client_id
    }

    /// `metadata.max.age.ms`.
    pub const fn metadata_max_age(&self) -> Duration {
        self.tuning.metadata_max_age
    }

    /// `request.timeout.ms`.
    pub const fn request_timeout(&self) -> Duration {
        self.tuning.request_timeout
    }

    /// `retry.backoff.ms`.
    pub const fn retry_backoff(&self) -> Duration {
        self.tuning.retry_backoff.first
    }

    /// `retry.backoff.max.ms`.
    pub const fn retry_backoff_max(&self) -> Duration {
        self.tuning.retry_backoff.most
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        address::check_list(self.bootstrap)?;
        let tuning = &self.tuning;
        let invalid = |setting, allowed| Err(ConfigError::Invalid { setting, allowed });
        if !(1..=60_000).contains(&tuning.max_brokers) {
            return invalid("with_max_brokers", "from 1 to 60000");
        }
        if self.cluster_id == Some("") {
            return invalid("cluster.id", "the id of a cluster, and not empty");
        }
        let times = [
            ("request.timeout.ms", tuning.request_timeout),
            ("socket.connection.setup.timeout.ms", tuning.connect_timeout.first),
        ];
        match times.into_iter().find(|&(_, time)| time < Duration::from_millis(1)) {
            Some((setting, _)) => invalid(setting, "at least 1"),
            None => Ok(()),
        }
    }
}
