//! Which cluster to start, and the broker properties that follow from it.

use std::path::Path;

use super::{Port, Version};

/// The user that every SASL mechanism knows.
pub const SASL_USER: &str = "alice";
/// That user's password, for PLAIN and SCRAM. OAUTHBEARER takes an unsigned JWT with `sub` and
/// `exp`.
pub const SASL_PASSWORD: &str = "alice-secret";

/// The address at which a guest on QEMU's user network finds the host's 127.0.0.1.
const HOST_FROM_QEMU: &str = "10.0.2.2";

/// A way in to a broker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Listener {
    /// Always there.
    Plaintext,
    /// PLAIN, SCRAM-SHA-256, SCRAM-SHA-512 and OAUTHBEARER.
    SaslPlaintext,
    /// The same over TLS.
    SaslSsl,
    /// TLS, with a client certificate required.
    Ssl,
    /// Plaintext, and advertised at the address that the host has on QEMU's user network. It
    /// listens on loopback like the others.
    QemuGuest,
    /// One that the caller sets up, with properties under `listener.name.NAME.`.
    Custom {
        /// In upper case.
        name: &'static str,
        /// A value of `security.protocol`.
        protocol: &'static str,
    },
}

impl Listener {
    /// The value of a client's `security.protocol`.
    pub fn protocol(self) -> &'static str {
        match self {
            Self::Plaintext | Self::QemuGuest => "PLAINTEXT",
            Self::SaslPlaintext => "SASL_PLAINTEXT",
            Self::SaslSsl => "SASL_SSL",
            Self::Ssl => "SSL",
            Self::Custom { protocol, .. } => protocol,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::QemuGuest => "QEMU_GUEST",
            Self::Custom { name, .. } => name,
            _ => self.protocol(),
        }
    }

    /// The address that clients are given, if it listens at `port`.
    pub(super) fn advertised(self, port: &Port) -> String {
        match self {
            Self::QemuGuest => format!("{HOST_FROM_QEMU}:{}", port.number()),
            _ => port.to_string(),
        }
    }

    pub(super) fn has_sasl(self) -> bool {
        matches!(self, Self::SaslPlaintext | Self::SaslSsl)
    }

    pub(super) fn has_tls(self) -> bool {
        matches!(self, Self::SaslSsl | Self::Ssl)
    }
}

/// Describes a cluster. The default is one broker of the newest release, with a plaintext listener.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub struct Spec {
    pub(super) version: Version,
    pub(super) brokers: usize,
    pub(super) listeners: Vec<Listener>,
    pub(super) first_port: u16,
    properties: Vec<String>,
    pub(super) java_options: Vec<String>,
    pub(super) full_speed: bool,
    pub(super) cluster_id: &'static str,
    relayed_controller: Option<RelayedController>,
}

/// See [`Spec::with_relayed_controller`].
#[derive(Clone, Debug, PartialEq, Eq)]
struct RelayedController {
    address: String,
    relay: String,
}

impl Default for Spec {
    fn default() -> Self {
        Self {
            version: Version::default(),
            brokers: 1,
            listeners: vec![Listener::Plaintext],
            first_port: Port::FIRST,
            properties: Vec::new(),
            java_options: Vec::new(),
            full_speed: false,
            cluster_id: "eHRhc2stdGVzdC1rYWZrYQ",
            relayed_controller: None,
        }
    }
}

/// Where one broker is, and how it finds the others.
pub(super) struct Placement<'a> {
    pub(super) id: usize,
    pub(super) dir: &'a Path,
    /// One for each of the spec's listeners.
    pub(super) ports: &'a [Port],
    pub(super) quorum: &'a Quorum,
}

#[derive(Debug)]
pub(super) enum Quorum {
    /// Each broker's controller listener.
    Kraft(Vec<Port>),
    ZooKeeper(Port),
}

/// Small, and quick to rebalance.
const COMMON: &str = "auto.create.topics.enable=false
offsets.topic.num.partitions=4
transaction.state.log.num.partitions=2
transaction.state.log.min.isr=1
log.cleaner.dedupe.buffer.size=4194304
num.network.threads=2
num.io.threads=4
group.initial.rebalance.delay.ms=0
group.min.session.timeout.ms=1000";

/// The long quorum timeouts keep a busy machine from electing controllers over and over. With no
/// assignment interval, group epochs are repeatable. A share group keeps Kafka's defaults, but may
/// set itself a shorter lock, heartbeat or session than Kafka would allow.
const KRAFT: &str = "process.roles=broker,controller
controller.listener.names=CONTROLLER
controller.quorum.fetch.timeout.ms=8000
controller.quorum.request.timeout.ms=8000
broker.session.timeout.ms=12000
group.consumer.heartbeat.interval.ms=500
group.consumer.min.heartbeat.interval.ms=500
group.consumer.session.timeout.ms=15000
group.consumer.min.session.timeout.ms=1000
group.consumer.assignment.interval.ms=0
share.coordinator.state.topic.num.partitions=2
share.coordinator.state.topic.min.isr=1
group.share.min.record.lock.duration.ms=1000
group.share.min.heartbeat.interval.ms=100
group.share.min.session.timeout.ms=1000";

impl Spec {
    /// The release.
    pub fn version(&self) -> Version {
        self.version
    }

    /// Sets the release.
    pub fn with_version(self, version: Version) -> Self {
        Self { version, ..self }
    }

    /// For benchmarks: the JVM's optimising compiler, the system's socket buffers, and no record
    /// too old to keep.
    pub fn with_full_speed(self) -> Self {
        let spec = Self { full_speed: true, ..self };
        spec.with_property("socket.send.buffer.bytes", "-1").with_property("log.retention.ms", "-1")
    }

    /// Sets the number of brokers. Topics get that many replicas, up to three.
    pub fn with_brokers(self, brokers: usize) -> Self {
        Self { brokers, ..self }
    }

    /// Adds a listener to each broker (4.4 only).
    pub fn with_listener(mut self, listener: Listener) -> Self {
        if !self.listeners.contains(&listener) {
            self.listeners.push(listener);
        }
        self
    }

    /// The id of a cluster on KRaft.
    pub fn cluster_id(&self) -> &'static str {
        self.cluster_id
    }

    /// Sets that id: 16 bytes in URL-safe base64.
    pub fn with_cluster_id(self, cluster_id: &'static str) -> Self {
        Self { cluster_id, ..self }
    }

    /// Makes the last broker the only controller, which listens at `address`. The others reach it
    /// through the caller's `relay`, which can therefore cut them off (4.4 only).
    pub fn with_relayed_controller(self, address: &str, relay: &str) -> Self {
        let controller = RelayedController { address: address.into(), relay: relay.into() };
        Self { relayed_controller: Some(controller), ..self }
    }

    /// Looks for free ports from `first_port` up.
    pub fn with_first_port(self, first_port: u16) -> Self {
        Self { first_port, ..self }
    }

    /// Sets a broker property, over any value given here.
    pub fn with_property(mut self, name: &str, value: &str) -> Self {
        self.properties.push(format!("{name}={value}"));
        self
    }

    /// Gives each broker's JVM an option, which must have no space in it.
    pub fn with_java_option(mut self, option: &str) -> Self {
        self.java_options.push(option.into());
        self
    }

    pub(super) fn replicas(&self) -> usize {
        self.brokers.min(3)
    }

    pub(super) fn broker_properties(&self, place: &Placement<'_>) -> String {
        let Placement { id, dir, ports, quorum } = *place;
        let dir = dir.display();
        let mut lines = vec![
            COMMON.into(),
            format!("log.dirs={dir}/data-{id}"),
            format!("offsets.topic.replication.factor={}", self.replicas()),
            format!("transaction.state.log.replication.factor={}", self.replicas()),
        ];
        let bound = self.listeners.iter().zip(ports);
        let listeners = join(bound.clone(), |(it, port)| format!("{}://{port}", it.name()));
        if self.listeners.contains(&Listener::QemuGuest) {
            let all = join(bound, |(it, port)| format!("{}://{}", it.name(), it.advertised(port)));
            lines.push(format!("advertised.listeners={all}"));
        }
        match quorum {
            Quorum::Kraft(controllers) => lines.extend([
                KRAFT.into(),
                format!("node.id={id}"),
                format!("share.coordinator.state.topic.replication.factor={}", self.replicas()),
                format!("broker.rack=rack-{id}"),
                format!("listeners={listeners},CONTROLLER://{}", controllers[id]),
                format!(
                    "listener.security.protocol.map=CONTROLLER:PLAINTEXT,{}",
                    join(&self.listeners, |it| format!("{}:{}", it.name(), it.protocol()))
                ),
                format!(
                    "controller.quorum.voters={}",
                    join(controllers.iter().enumerate(), |(id, port)| format!("{id}@{port}"))
                ),
            ]),
            Quorum::ZooKeeper(port) => lines.extend([
                format!("broker.id={id}"),
                format!("listeners={listeners}"),
                format!("zookeeper.connect={port}"),
                "zookeeper.connection.timeout.ms=60000".into(),
            ]),
        }
        // Of two lines with one key, the later counts.
        if let Some(RelayedController { address, relay }) = &self.relayed_controller {
            let last = self.brokers - 1;
            lines.push(if id == last {
                format!(
                    "listeners={listeners},CONTROLLER://{address}\n\
                     controller.quorum.voters={last}@{address}"
                )
            } else {
                format!(
                    "process.roles=broker\nlisteners={listeners}\n\
                     controller.quorum.voters={last}@{relay}"
                )
            });
        }
        for &listener in &self.listeners {
            if listener.has_sasl() {
                lines.extend(sasl_properties(listener));
            }
            if listener.has_tls() {
                lines.push(format!(
                    "ssl.keystore.type=PEM\nssl.keystore.location={dir}/server.pem\n\
                     ssl.truststore.type=PEM\nssl.truststore.location={dir}/ca.crt\n\
                     ssl.client.auth=required"
                ));
            }
        }
        lines.extend_from_slice(&self.properties);
        lines.join("\n")
    }
}

fn sasl_properties(listener: Listener) -> Vec<String> {
    let plain = format!("plain.PlainLoginModule required user_{SASL_USER}=\"{SASL_PASSWORD}\"");
    let scram = "scram.ScramLoginModule required";
    let oauth =
        "oauthbearer.OAuthBearerLoginModule required unsecuredLoginStringClaim_sub=\"broker\"";
    let mechanisms = [
        ("PLAIN", &*plain),
        ("SCRAM-SHA-256", scram),
        ("SCRAM-SHA-512", scram),
        ("OAUTHBEARER", oauth),
    ];
    let enabled = format!("sasl.enabled.mechanisms={}", join(mechanisms, |(name, _)| name.into()));
    let logins = mechanisms.map(|(name, module)| {
        let key = format!("listener.name.{}.{name}.sasl.jaas.config", listener.protocol());
        format!("{}=org.apache.kafka.common.security.{module};", key.to_lowercase())
    });
    [enabled].into_iter().chain(logins).collect()
}

pub(super) fn join<T>(items: impl IntoIterator<Item = T>, text: impl Fn(T) -> String) -> String {
    items.into_iter().map(text).collect::<Vec<_>>().join(",")
}
