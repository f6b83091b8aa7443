//! Real Apache Kafka on loopback, from the jars on Maven Central.

mod class_archive;
mod cluster;
mod jvm;
mod port;
mod spec;
mod tls;

use std::fmt;
use std::str::FromStr;

use anyhow::{Error, Result, anyhow};
pub use cluster::Cluster;
pub use jvm::{Jvm, Tool};
pub use port::Port;
pub use spec::{Listener, SASL_PASSWORD, SASL_USER, Spec};

/// A release of Apache Kafka.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Version {
    /// 4.4.0, on KRaft.
    #[default]
    V4_4,
    /// 4.1.2, on KRaft. Its share groups are a preview, and cannot renew a lock.
    V4_1,
    /// 3.9.2, on ZooKeeper.
    V3_9,
    /// 0.10.0.1, on ZooKeeper.
    V0_10,
}

impl Version {
    /// The release's full number.
    pub fn number(self) -> &'static str {
        match self {
            Self::V4_4 => "4.4.0",
            Self::V4_1 => "4.1.2",
            Self::V3_9 => "3.9.2",
            Self::V0_10 => "0.10.0.1",
        }
    }

    fn needs_zookeeper(self) -> bool {
        matches!(self, Self::V3_9 | Self::V0_10)
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.number())
    }
}

impl FromStr for Version {
    type Err = Error;

    /// Takes the full number or its first parts, such as `3.9`.
    fn from_str(text: &str) -> Result<Self> {
        let all = [Self::V4_4, Self::V4_1, Self::V3_9, Self::V0_10];
        all.into_iter()
            .find(|version| format!("{version}.").starts_with(&format!("{text}.")))
            .ok_or_else(|| anyhow!("the versions are {}", all.map(Self::number).join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_is_named_by_whole_parts_of_its_number() {
        assert_eq!("3.9".parse::<Version>().unwrap(), Version::V3_9);
        assert_eq!("0.10.0.1".parse::<Version>().unwrap(), Version::V0_10);
        for wrong in ["", "0.1", "4.4.1"] {
            assert!(wrong.parse::<Version>().is_err(), "{wrong}");
        }
    }
}
