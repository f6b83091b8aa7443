//! The Kafka error codes that this crate gives or acts on.

// Each feature set uses a part of them.
#![allow(dead_code)]

pub(crate) const UNKNOWN_SERVER_ERROR: i16 = -1;
pub(crate) const NONE: i16 = 0;
pub(crate) const UNKNOWN_TOPIC_OR_PARTITION: i16 = 3;
pub(crate) const OFFSET_METADATA_TOO_LARGE: i16 = 12;
pub(crate) const COORDINATOR_LOAD_IN_PROGRESS: i16 = 14;
pub(crate) const NOT_COORDINATOR: i16 = 16;
pub(crate) const INVALID_GROUP_ID: i16 = 24;
pub(crate) const GROUP_SUBSCRIBED_TO_TOPIC: i16 = 86;
pub(crate) const UNSTABLE_OFFSET_COMMIT: i16 = 88;
pub(crate) const UNKNOWN_TOPIC_ID: i16 = 100;
