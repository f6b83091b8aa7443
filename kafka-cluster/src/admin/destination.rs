//! Where a request is meant to go, and which error codes say that it went elsewhere.

use std::{format, string::String};

use kafka_wire::ErrorCode;

use crate::KeyType;

/// Where [`Admin::send`](super::Admin::send) sends a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Destination<'a> {
    /// Whichever broker answers. Lookups share this connection, so give it no request that a
    /// broker parks.
    AnyBroker,
    /// The broker with this node id.
    Node(i32),
    /// The broker that takes requests for the controller.
    Controller,
    /// The coordinator of a key.
    Coordinator(KeyType, &'a str),
    /// The leader of a topic's partition.
    Leader(&'a str, i32),
}

impl<'a> Destination<'a> {
    /// The coordinator of a group.
    pub const fn group(id: &'a str) -> Self {
        Self::Coordinator(KeyType::GROUP, id)
    }

    /// Whether an error code says that the request has reached another broker than this one, or
    /// this one too early.
    pub(super) fn is_misrouted(self, code: ErrorCode) -> bool {
        match self {
            Self::AnyBroker | Self::Node(_) => false,
            Self::Controller => code == ErrorCode::NOT_CONTROLLER,
            Self::Coordinator(..) => matches!(
                code,
                ErrorCode::NOT_COORDINATOR
                    | ErrorCode::COORDINATOR_NOT_AVAILABLE
                    | ErrorCode::COORDINATOR_LOAD_IN_PROGRESS
            ),
            Self::Leader(..) => matches!(
                code,
                ErrorCode::NOT_LEADER_OR_FOLLOWER
                    | ErrorCode::LEADER_NOT_AVAILABLE
                    | ErrorCode::UNKNOWN_TOPIC_OR_PARTITION
            ),
        }
    }

    pub(super) fn describe(self) -> String {
        match self {
            Self::AnyBroker => "any broker".into(),
            Self::Node(node) => format!("broker {node}"),
            Self::Controller => "a controller".into(),
            Self::Coordinator(_, key) => format!("the coordinator of {key:?}"),
            Self::Leader(topic, partition) => format!("the leader of {topic}-{partition}"),
        }
    }
}
