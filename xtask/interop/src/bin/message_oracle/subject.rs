//! Our side of the comparison: making and examining each kind of message.

use std::fmt;

use anyhow::{Result, ensure};
use arbitrary::Unstructured;
use kafka_wire::fuzzing::{self, RequestFrame, ResponseFrame};
use kafka_wire::messages::coordinator::*;
use kafka_wire::messages::{AnyRequest, AnyResponse};
use kafka_wire::{ApiKey, EncodeError, Message, RequestHeader, ResponseHeader, Versions};
use serde_json::Value as Json;

use super::json;

#[derive(Clone, Copy)]
pub enum Subject {
    Request(ApiKey),
    Response(ApiKey),
    Record(&'static Record),
}

/// A key or value of `__consumer_offsets`.
pub struct Record {
    name: &'static str,
    pub versions: Versions,
    arbitrary: fn(&mut Unstructured<'_>, i16) -> Result<Vec<u8>>,
    examine: fn(&[u8], i16, i16, &Json) -> Result<Findings>,
}

pub struct Findings {
    /// How many values were compared with Java's JSON.
    pub values: usize,
    pub transcoded: Result<Vec<u8>, EncodeError>,
}

/// Checks that a decoded message has the values of `json` and is written back as `body`.
macro_rules! findings {
    ($message:expr, $body:expr, $version:expr, $other:expr, $json:expr) => {{
        let written = fuzzing::rewrite($message, $version)?;
        ensure!(written == $body, "we wrote {} as {}", hex::encode($body), hex::encode(written));
        let values = json::compare($message, $json, $version)?;
        Ok(Findings { values, transcoded: fuzzing::rewrite($message, $other) })
    }};
}

macro_rules! records {
    ($($name:ident)*) => {
        &[$(Record {
            name: $name::NAME,
            versions: $name::VERSIONS,
            arbitrary: |source, version| {
                let raw = fuzzing::body::<$name>(source, version)?;
                Ok(fuzzing::rewrite(&$name::decode(&raw, version)?, version)?)
            },
            examine: |body, version, other, json| {
                let message = $name::decode(body, version)?;
                findings!(&message, body, version, other, json)
            },
        }),*]
    };
}

pub const RECORDS: &[Record] = records! {
    LegacyOffsetCommitKey LegacyOffsetCommitValue
    OffsetCommitKey OffsetCommitValue
    GroupMetadataKey GroupMetadataValue
    ConsumerGroupMetadataKey ConsumerGroupMetadataValue
    ConsumerGroupPartitionMetadataKey ConsumerGroupPartitionMetadataValue
    ConsumerGroupMemberMetadataKey ConsumerGroupMemberMetadataValue
    ConsumerGroupTargetAssignmentMetadataKey ConsumerGroupTargetAssignmentMetadataValue
    ConsumerGroupTargetAssignmentMemberKey ConsumerGroupTargetAssignmentMemberValue
    ConsumerGroupCurrentMemberAssignmentKey ConsumerGroupCurrentMemberAssignmentValue
    ConsumerGroupRegularExpressionKey ConsumerGroupRegularExpressionValue
    ShareGroupMemberMetadataKey ShareGroupMemberMetadataValue
    ShareGroupMetadataKey ShareGroupMetadataValue
    ShareGroupTargetAssignmentMetadataKey ShareGroupTargetAssignmentMetadataValue
    ShareGroupTargetAssignmentMemberKey ShareGroupTargetAssignmentMemberValue
    ShareGroupCurrentMemberAssignmentKey ShareGroupCurrentMemberAssignmentValue
    ShareGroupStatePartitionMetadataKey ShareGroupStatePartitionMetadataValue
    StreamsGroupMetadataKey StreamsGroupMetadataValue
    StreamsGroupMemberMetadataKey StreamsGroupMemberMetadataValue
    StreamsGroupTargetAssignmentMetadataKey StreamsGroupTargetAssignmentMetadataValue
    StreamsGroupTargetAssignmentMemberKey StreamsGroupTargetAssignmentMemberValue
    StreamsGroupCurrentMemberAssignmentKey StreamsGroupCurrentMemberAssignmentValue
    StreamsGroupTopologyKey StreamsGroupTopologyValue
};

impl Subject {
    /// A random header and body, written by us.
    pub fn arbitrary(self, source: &mut Unstructured<'_>, version: i16) -> Result<Vec<u8>> {
        match self {
            Self::Request(key) => Ok(RequestFrame::of(source, key, version)?.bytes()[4..].into()),
            Self::Response(key) => Ok(ResponseFrame::of(source, key, version)?.bytes()[4..].into()),
            Self::Record(record) => (record.arbitrary)(source, version),
        }
    }

    /// Reads a header and body that Java wrote, checks them, and transcodes the body to `other`.
    pub fn examine(self, frame: &[u8], version: i16, other: i16, json: &Json) -> Result<Findings> {
        let mut written = Vec::new();
        let findings: Result<_> = match self {
            Self::Request(key) => {
                let (header, body) = RequestHeader::decode(frame)?;
                let message = AnyRequest::decode(body, key, version)?;
                message.encode_frame_to_vec(&header, &mut written)?;
                findings!(&message, body, version, other, json)
            }
            Self::Response(key) => {
                let (header, body) = ResponseHeader::decode(frame, key, version)?;
                let message = AnyResponse::decode(body, key, version)?;
                message.encode_frame_to_vec(version, &header, &mut written)?;
                findings!(&message, body, version, other, json)
            }
            Self::Record(record) => return (record.examine)(frame, version, other, json),
        };
        let sized = [&u32::try_from(frame.len())?.to_be_bytes(), frame].concat();
        ensure!(written == sized, "we wrote the frame as {}", hex::encode(written));
        findings
    }
}

impl fmt::Display for Subject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(key) => write!(f, "request {}", key.code()),
            Self::Response(key) => write!(f, "response {}", key.code()),
            Self::Record(record) => write!(f, "record {}", record.name),
        }
    }
}
