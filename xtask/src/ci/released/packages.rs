//! What each of the release's programs depended on.
//!
//! Each package is checked alone, so that a feature which one turns on hides no break in another.

/// Programs that have the same dependencies.
pub struct Package {
    pub name: &'static str,
    /// How the paths of its programs begin. A program is in the first package that fits.
    pub paths: &'static [&'static str],
    /// The workspace of today's checkout whose lock file picks the versions of other crates.
    pub workspace: &'static str,
    /// `ROOT` stands for the checkout.
    pub dependencies: &'static str,
}

pub const PACKAGES: &[Package] = &[
    Package {
        name: "other-codec",
        paths: &["kafka-group/examples/other-codec/"],
        workspace: "xtask/interop",
        dependencies: r#"
            kafka-group.path = "ROOT/kafka-group"
            bytes = "1"
            fastrand = "2"
            kafka-protocol = { version = "0.18", default-features = false, features = ["broker", "client"] }"#,
    },
    Package {
        name: "monoio",
        paths: &["kafka-consumer/examples/monoio/"],
        workspace: "xtask/interop",
        dependencies: r#"
            kafka-consumer = { path = "ROOT/kafka-consumer", default-features = false, features = ["std"] }
            fastrand = "2"
            local-sync = "0.1"
            monoio = { version = "0.2", default-features = false, features = ["iouring"] }"#,
    },
    Package {
        name: "wire",
        paths: &["kafka-wire/", "docs/messages.md", "docs/records.md"],
        workspace: "",
        dependencies: r#"
            kafka-wire = { path = "ROOT/kafka-wire", features = ["admin", "share"] }
            heapless = "0.9""#,
    },
    Package {
        name: "group",
        paths: &["kafka-group/", "docs/assignors.md"],
        workspace: "",
        dependencies: r#"kafka-group.path = "ROOT/kafka-group""#,
    },
    Package {
        name: "offsets",
        paths: &["kafka-offsets/"],
        workspace: "",
        dependencies: r#"
            kafka-group = { path = "ROOT/kafka-group", default-features = false }
            kafka-offsets = { path = "ROOT/kafka-offsets", features = ["wire"] }
            kafka-wire = { path = "ROOT/kafka-wire", default-features = false }
            anyhow = "1""#,
    },
    Package {
        name: "consumer-on-tokio",
        paths: &[
            "kafka-consumer/examples/tokio_pool.rs",
            "kafka-consumer/examples/verifiable/",
            "docs/consumer.md",
        ],
        workspace: "",
        dependencies: r#"
            kafka-consumer = { path = "ROOT/kafka-consumer", features = ["cli"] }
            fastrand = "2"
            lexopt = "0.3"
            serde_json = "1"
            signal-hook = { version = "0.3", default-features = false, features = ["iterator"] }
            tokio = { version = "1.47", features = ["rt-multi-thread", "sync", "time"] }"#,
    },
    Package {
        name: "consumer",
        paths: &["kafka-consumer/", "README.md", "docs/configuration.md", "docs/embedding.md"],
        workspace: "",
        dependencies: r#"
            kafka-consumer.path = "ROOT/kafka-consumer"
            fastrand = "2"
            mio = { version = "1", default-features = false, features = ["net", "os-poll"] }"#,
    },
    Package {
        name: "sim",
        paths: &["fuzz/sim/", "docs/embedded-broker.md"],
        workspace: "",
        dependencies: r#"
            kafka-consumer = { path = "ROOT/kafka-consumer", default-features = false, features = ["std"] }
            kafka-group = { path = "ROOT/kafka-group", features = ["wire"] }
            kafka-offsets = { path = "ROOT/kafka-offsets", features = ["wire"] }
            kafka-sim.path = "ROOT/fuzz/sim"
            kafka-wire = { path = "ROOT/kafka-wire", features = ["admin", "transactions"] }"#,
    },
];
