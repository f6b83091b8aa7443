//! The coordinator's requests, replies and records as Kafka's bytes.
//!
//! ```
//! use core::time::Duration;
//! use kafka_group::coordinator::{Config, Coordinator};
//! use kafka_group::wire::coordinator::{read_request, write_reply};
//! use kafka_wire::messages::{HeartbeatRequest, HeartbeatResponse};
//! use kafka_wire::{ApiKey, ErrorCode, Message};
//!
//! let mut body = Vec::new();
//! HeartbeatRequest::new().with_group_id("billing").encode_to_vec(4, &mut body)?;
//!
//! let mut coordinator = Coordinator::new(Config::new(), getrandom::u64()?)?;
//! let request = read_request(ApiKey::HEARTBEAT, 4, &body, "app", "/127.0.0.1")?;
//! coordinator.handle_request(Duration::ZERO, 1, request);
//! let (_, reply) = coordinator.poll_reply().expect("no partition is loaded, so nothing waits");
//!
//! body.clear();
//! write_reply(&reply, 4, &mut body)?;
//! let response = HeartbeatResponse::decode(&body, 4)?;
//! assert_eq!(response.error_code(), ErrorCode::NOT_COORDINATOR.code());
//! # Ok::<(), Box<dyn core::error::Error>>(())
//! ```

mod read_record;
mod reply;
mod request;
#[cfg(feature = "share")]
mod share;
mod stored;
mod write_record;

use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use kafka_wire::{ApiKey, DecodeError, List};

pub use read_record::read_record;
pub use reply::write_reply;
pub use request::{committer, read_request, txn_committer};
pub use write_record::write_record;

use crate::coordinator::Partition;

/// What [`read_request`] understands: each API key, with its lowest and highest version.
pub const APIS: &[(ApiKey, i16, i16)] = &[
    (ApiKey::JOIN_GROUP, 0, 9),
    (ApiKey::HEARTBEAT, 0, 4),
    (ApiKey::LEAVE_GROUP, 0, 5),
    (ApiKey::SYNC_GROUP, 0, 5),
    (ApiKey::DESCRIBE_GROUPS, 0, 6),
    (ApiKey::LIST_GROUPS, 0, 5),
    (ApiKey::DELETE_GROUPS, 0, 3),
    (ApiKey::CONSUMER_GROUP_HEARTBEAT, 0, 1),
    (ApiKey::CONSUMER_GROUP_DESCRIBE, 0, 1),
];

/// What [`read_request`] also understands, for a host that serves
/// [share groups](crate::coordinator::Config::with_share_groups).
#[cfg(feature = "share")]
pub const SHARE_APIS: &[(ApiKey, i16, i16)] =
    &[(ApiKey::SHARE_GROUP_HEARTBEAT, 1, 1), (ApiKey::SHARE_GROUP_DESCRIBE, 1, 1)];

/// Why bytes are not a request or a record of the coordinator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
pub enum ReadError {
    /// The API, or this version of it, is not in [`APIS`].
    #[non_exhaustive]
    Unsupported {
        /// The API key.
        api_key: ApiKey,
        /// The version.
        version: i16,
    },
    /// The bytes are malformed.
    Malformed(DecodeError),
}

impl From<DecodeError> for ReadError {
    fn from(error: DecodeError) -> Self {
        Self::Malformed(error)
    }
}

impl fmt::Display for ReadError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported { api_key, version } => {
                write!(f, "the group coordinator does not serve version {version} of {api_key}")
            }
            Self::Malformed(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for ReadError {}

/// Groups sorted partitions by topic, as messages list them.
pub(crate) fn by_topic<'a>(
    partitions: impl IntoIterator<Item = &'a Partition>,
) -> Vec<([u8; 16], Vec<i32>)> {
    let mut topics: Vec<([u8; 16], Vec<i32>)> = Vec::new();
    for (id, index) in partitions {
        match topics.last_mut() {
            Some((last, indexes)) if last == id => indexes.push(*index),
            _ => topics.push((*id, alloc::vec![*index])),
        }
    }
    topics
}

fn strings<'a>(list: List<'a, &'a str>) -> Vec<String> {
    list.iter().map(String::from).collect()
}
