//! When metadata is asked for, and what the cluster itself takes from it. Topics and partitions go
//! to the owner, and are not kept.

use core::time::Duration;

use kafka_wire::{
    ErrorCode, List,
    connection::{self, Reply},
    messages::{MetadataRequest, MetadataResponse, metadata_request::MetadataRequestTopic},
};

use super::{Action, Cluster, Route, connection::OwnRequest, identity::FIRST_WITH_CLUSTER_ID};
use crate::{Disconnect, Error, Storage, backoff::Backoff};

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

/// When the next refresh is due.
#[derive(Debug)]
pub(super) struct Refresh {
    is_outdated: bool,
    expires: Option<Duration>,
    backoff: Backoff,
}

impl Refresh {
    pub const NEW: Self = Self { is_outdated: false, expires: None, backoff: Backoff::NONE };

    pub fn timeout(&self) -> Option<Duration> {
        self.expires.into_iter().chain(self.backoff.timeout()).min()
    }

    /// Says whether a periodic refresh has become due.
    pub fn handle_timeout(&mut self, now: Duration) -> bool {
        self.backoff.handle_timeout(now);
        let has_expired = self.expires.take_if(|expires| now >= *expires).is_some();
        self.is_outdated |= has_expired;
        has_expired
    }
}

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// Marks metadata as out of date. The cluster does so itself when a broker is lost or unknown,
    /// and every `metadata.max.age.ms`.
    pub fn refresh_metadata(&mut self) {
        self.refresh.is_outdated = true;
    }

    /// Whether metadata is out of date, and no refresh has been sent since.
    pub fn is_metadata_outdated(&self) -> bool {
        self.refresh.is_outdated
    }

    /// Whether the wait after the last refresh is over.
    pub fn may_refresh_metadata(&self) -> bool {
        self.refresh.backoff.is_over()
    }

    /// Whether the owner should [request](Self::request_metadata) a refresh now.
    pub fn wants_metadata(&self) -> bool {
        self.is_metadata_outdated() && self.may_refresh_metadata()
    }

    /// The owner has new topics to ask about, so the next refresh need not wait.
    pub fn end_metadata_backoff(&mut self) {
        self.refresh.backoff = Backoff::NONE;
    }

    /// The last refresh gave the owner all that it wanted. Until then, each waits longer.
    pub fn accept_metadata(&mut self) {
        if !self.refresh.is_outdated {
            self.refresh.backoff.forget_attempts();
        }
    }

    /// The version at which metadata would be asked for, once a broker can be asked. Until then each
    /// call keeps the cluster connecting.
    pub fn poll_metadata_version(&mut self, now: Duration) -> Option<i16> {
        if !self.poll_idle(now, Route::ANY_BROKER) {
            return None;
        }
        let version = self.metadata_version(Route::ANY_BROKER);
        version.inspect_err(|&error| self.reject(now, Route::ANY_BROKER, error)).ok()
    }

    /// Asks for metadata, if a broker can be asked now, and otherwise starts to connect. The reply
    /// comes as [`Received::Metadata`](crate::Received). If a refresh is lost, it is wanted again.
    pub fn request_metadata(
        &mut self,
        now: Duration,
        topics: Topics<'_>,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        let Some(version) = self.poll_metadata_version(now) else { return Ok(None) };
        let tuning = self.settings.tuning;
        let may_create = tuning.auto_create_topics && matches!(topics, Topics::Named(_));
        let would_create = version < FIRST_THAT_CAN_FORBID_CREATION && !may_create;
        let (asked, list) = match topics {
            Topics::Named(_) | Topics::Existing(_) if would_create => {
                (Asked::AllInPlaceOfNamed, None)
            }
            Topics::Named(list) | Topics::Existing(list) => (Asked::Named, Some(list)),
            Topics::ById(list) => (Asked::ById, Some(list)),
            Topics::All => (Asked::All, None),
        };
        let own = OwnRequest::Metadata(asked);
        let sent = self.write_metadata(now, Route::ANY_BROKER, own, list, may_create, buffer);
        if sent.is_ok() && asked.is_refresh() {
            self.refresh.is_outdated = false;
            self.refresh.backoff.start(now, tuning.retry_backoff, &mut self.random);
        }
        self.finish_send(now, Route::ANY_BROKER, sent.map(Some))
    }

    /// The refresh in hand gives a topic another id than the one that the owner holds. Says whether
    /// to believe that the topic was made again. If not, the owner leaves the topic as it is, and
    /// another broker is asked.
    ///
    /// A broker that is cut off from its cluster may still give a topic's former id. So an id is
    /// believed once two brokers have given it, or one has for 3 s with no other saying otherwise.
    pub fn confirm_new_topic_id(&mut self, now: Duration, id: [u8; 16]) -> bool {
        let source = self.node(Route::ANY_BROKER);
        let is_confirmed =
            self.brokers().nth(1).is_none() || self.new_topic_ids.see(now, id, source);
        if !is_confirmed {
            self.ask_another_broker();
        }
        is_confirmed
    }

    /// Asks a new connection which cluster it leads to, with a request for no topics.
    pub(super) fn poll_cluster_id(
        &mut self,
        now: Duration,
        route: Route,
        buffer: &mut [u8],
    ) -> Result<Option<Action>, Error> {
        let sent = self.write_metadata(
            now,
            route,
            OwnRequest::ClusterId,
            Some(List::of(&[])),
            false,
            buffer,
        );
        self.finish_send(now, route, sent.map(Some))
    }

    /// A step of the handshake is done. A broker that is too old to have an id need not be asked.
    pub(super) fn identify_old_broker(&mut self, now: Duration, route: Route) {
        if self.connections[route.index()].is_ready_to_identify(now)
            && let version @ ..FIRST_WITH_CLUSTER_ID = self.metadata_version(route).unwrap_or(0)
        {
            self.identify(now, route, None, version);
        }
    }

    pub(super) fn handle_cluster_id(
        &mut self,
        now: Duration,
        route: Route,
        reply: &Reply<'_, T>,
    ) -> Result<(), connection::Error> {
        let response = decode(reply)?;
        self.identify(now, route, response.cluster_id(), reply.version());
        Ok(())
    }

    pub(super) fn handle_metadata<'f>(
        &mut self,
        now: Duration,
        asked: Asked,
        reply: &Reply<'f, T>,
    ) -> Result<Metadata<'f>, Disconnect> {
        let (response, version) = (decode(reply).map_err(Disconnect::Protocol)?, reply.version());
        // A proxy can change what lies behind a connection without closing it.
        self.identity.check(response.cluster_id(), version)?;
        if response.brokers().is_empty() {
            self.refresh_metadata();
        } else {
            self.learn_brokers(&response);
        }
        if asked.is_refresh() {
            self.new_topic_ids.start_reply();
            // A refresh in between does not put the periodic one off, as an owner may do more then:
            // a pattern lists all topics.
            let expires = now.saturating_add(self.settings.tuning.metadata_max_age);
            self.refresh.expires.get_or_insert(expires);
        }
        Ok(Metadata { response, version, asked, source: self.node(Route::ANY_BROKER) })
    }

    fn identify(&mut self, now: Duration, route: Route, id: Option<&str>, version: i16) {
        if let Err(cause) = self.identity.check(id, version) {
            return self.fail(now, route, cause);
        }
        let connection = &mut self.connections[route.index()];
        connection.establish();
        connection.attempts.succeed(&mut self.experience);
    }

    fn metadata_version(&self, route: Route) -> Result<i16, connection::Error> {
        self.connections[route.index()].client.version::<MetadataRequest>(1..=13)
    }

    fn write_metadata(
        &mut self,
        now: Duration,
        route: Route,
        own: OwnRequest,
        topics: Option<List<'_, MetadataRequestTopic<'_>>>,
        may_create: bool,
        buffer: &mut [u8],
    ) -> Result<usize, connection::Error> {
        let (version, tuning) = (self.metadata_version(route)?, &self.settings.tuning);
        // Older versions can only say yes.
        let may_create = may_create || version < FIRST_THAT_CAN_FORBID_CREATION;
        let request =
            MetadataRequest::new().with_topics(topics).with_allow_auto_topic_creation(may_create);
        let (connection, config) =
            (&mut self.connections[route.index()], self.settings.connection());
        let timeout = tuning.request_timeout;
        let len = connection.client.send(
            now,
            &config,
            &request,
            version,
            timeout,
            T::default(),
            buffer,
        )?;
        connection.start_own_request(own);
        Ok(len)
    }
}

fn decode<'f, T: Copy>(reply: &Reply<'f, T>) -> Result<MetadataResponse<'f>, connection::Error> {
    let response: MetadataResponse<'f> = reply.decode()?;
    match ErrorCode::new(response.error_code()) {
        ErrorCode::REBOOTSTRAP_REQUIRED => Err(connection::Error::RebootstrapRequired),
        _ => Ok(response),
    }
}
