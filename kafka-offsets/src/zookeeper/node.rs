//! The path and the data of an offset's node. Both are read as strictly as ZooKeeper and the broker
//! read them.

use core::fmt;

/// `/consumers/<group>/offsets/<topic>/<partition>`, below the cluster's chroot. `Display` writes
/// it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Path<'a> {
    group: &'a str,
    topic: &'a str,
    partition: i32,
}

impl<'a> Path<'a> {
    /// Fails for names that ZooKeeper would refuse, as Kafka does not escape them. A group id may
    /// hold `/`, which nests its nodes deeper.
    pub fn new(group: &'a str, topic: &'a str, partition: i32) -> Result<Self, Error> {
        if !group.split('/').all(is_node_name) {
            Err(Error::Group)
        } else if !is_node_name(topic) {
            Err(Error::Topic)
        } else if partition < 0 {
            Err(Error::Partition)
        } else {
            Ok(Self { group, topic, partition })
        }
    }

    /// Reads a path. The nodes under `ids` and `owners` give [`Error::NotAnOffset`].
    pub fn parse(path: &'a str) -> Result<Self, Error> {
        let split = || {
            let (rest, partition) = path.strip_prefix("/consumers/")?.rsplit_once('/')?;
            let (rest, topic) = rest.rsplit_once('/')?;
            Some((rest.strip_suffix("/offsets")?, topic, partition))
        };
        let (group, topic, partition) = split().ok_or(Error::NotAnOffset)?;
        // `+1` and `01` would parse, but name nodes that no consumer reads.
        if partition != "0" && !partition.starts_with(|c| matches!(c, '1'..='9')) {
            return Err(Error::Partition);
        }
        Self::new(group, topic, partition.parse().map_err(|_| Error::Partition)?)
    }

    /// The group id.
    pub const fn group(&self) -> &'a str {
        self.group
    }

    /// The consumed topic.
    pub const fn topic(&self) -> &'a str {
        self.topic
    }

    /// The consumed partition.
    pub const fn partition(&self) -> i32 {
        self.partition
    }
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/consumers/{}/offsets/{}/{}", self.group, self.topic, self.partition)
    }
}

/// ZooKeeper checks UTF-16 units, so it refuses every character that needs a surrogate pair.
fn is_node_name(name: &str) -> bool {
    let is_refused =
        |c: char| c == '/' || c.is_control() || matches!(c, '\u{e000}'..='\u{f8ff}' | '\u{fff0}'..);
    !matches!(name, "" | "." | "..") && !name.contains(is_refused)
}

/// The data of a node: the offset in decimal, and nothing else. `Display` writes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Value(i64);

impl Value {
    /// `offset` is that of the next record to read.
    pub const fn new(offset: i64) -> Self {
        Self(offset)
    }

    /// Reads a node's data as strictly as the broker does.
    pub fn parse(data: &[u8]) -> Result<Self, Error> {
        str::from_utf8(data).ok().and_then(|text| text.parse().ok()).map(Self).ok_or(Error::Value)
    }

    /// The offset of the next record to read.
    pub const fn offset(&self) -> i64 {
        self.0
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0)
    }
}

/// A path or a value is not one of a stored offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum Error {
    /// The path has another shape.
    NotAnOffset,
    /// The group id cannot be part of a path.
    Group,
    /// The topic cannot be part of a path.
    Topic,
    /// The partition is not a plain number from 0 up.
    Partition,
    /// The data is not a decimal 64-bit number.
    Value,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotAnOffset => "the path is not /consumers/<group>/offsets/<topic>/<partition>",
            Self::Group => "the group id is not a valid ZooKeeper node name",
            Self::Topic => "the topic is not a valid ZooKeeper node name",
            Self::Partition => "the partition is not a plain number from 0 to 2147483647",
            Self::Value => "the node does not hold a decimal 64-bit offset",
        })
    }
}

impl core::error::Error for Error {}
