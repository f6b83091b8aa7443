//! What a Metadata request asks for, and its reply. Topics and partitions go to the owner, and are
//! not kept.

use kafka_wire::{
    ErrorCode, List,
    connection::{self, Reply},
    messages::{MetadataResponse, metadata_request::MetadataRequestTopic},
};

/// Before this version, asking for a topic by name may create it.
pub(crate) const FIRST_THAT_CAN_FORBID_CREATION: i16 = 4;
/// Before this version a broker's leader epochs may be stale during a reassignment.
const FIRST_WITH_RELIABLE_EPOCHS: i16 = 9;

/// The topics of a Metadata request. One request cannot carry both names and ids.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub enum Topics<'a> {
    /// All that the owner cares for, which may be none. Only this counts as a refresh.
    Named(List<'a, MetadataRequestTopic<'a>>),
    /// As `Named`, but it creates no topic, whatever `allow.auto.create.topics` says.
    Existing(List<'a, MetadataRequestTopic<'a>>),
    /// Topics whose names are not known. It needs version 12.
    ById(List<'a, MetadataRequestTopic<'a>>),
    /// Every topic of the cluster.
    All,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Asked {
    Named,
    /// On an old broker, the only way to create no topic is to ask for all.
    AllInPlaceOfNamed,
    ById,
    All,
}

impl Asked {
    pub fn is_refresh(self) -> bool {
        matches!(self, Self::Named | Self::AllInPlaceOfNamed)
    }
}

/// A Metadata reply from a broker of our cluster. It borrows the frame.
#[derive(Debug, Clone, Copy)]
pub struct Metadata<'f> {
    response: MetadataResponse<'f>,
    version: i16,
    asked: Asked,
    source: Option<i32>,
}

impl<'f> Metadata<'f> {
    pub(super) fn new(
        response: MetadataResponse<'f>,
        version: i16,
        asked: Asked,
        source: Option<i32>,
    ) -> Self {
        Self { response, version, asked, source }
    }

    /// The reply.
    pub fn response(&self) -> &MetadataResponse<'f> {
        &self.response
    }

    /// Its version.
    pub fn version(&self) -> i16 {
        self.version
    }

    /// The broker that gave it, unless that is known only by an address of the bootstrap list.
    pub fn source(&self) -> Option<i32> {
        self.source
    }

    /// Whether it answers [`Topics::Named`].
    pub fn is_refresh(&self) -> bool {
        self.asked.is_refresh()
    }

    /// Whether it lists every topic, so that one which is missing has no entry. A broker before
    /// Kafka 0.11 answers [`Topics::Named`] so, unless it may create topics.
    pub fn lists_all_topics(&self) -> bool {
        matches!(self.asked, Asked::All | Asked::AllInPlaceOfNamed)
    }

    /// Whether the broker knows no brokers. Then it is starting up, and what it says of topics means
    /// nothing. Metadata is asked for again.
    pub fn is_from_starting_broker(&self) -> bool {
        self.response.brokers().is_empty()
    }

    /// Whether its leader epochs can be relied on, as from Kafka 2.4.
    pub fn has_leader_epochs(&self) -> bool {
        self.version >= FIRST_WITH_RELIABLE_EPOCHS
    }
}

/// A broker that tells us to start again from the bootstrap list (KIP-1102) fails its connection.
pub(super) fn decode<'f, T: Copy>(
    reply: &Reply<'f, T>,
) -> Result<MetadataResponse<'f>, connection::Error> {
    let response: MetadataResponse<'f> = reply.decode()?;
    match ErrorCode::new(response.error_code()) {
        ErrorCode::REBOOTSTRAP_REQUIRED => Err(connection::Error::RebootstrapRequired),
        _ => Ok(response),
    }
}
