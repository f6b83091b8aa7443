//! Asking for metadata, and what the cluster itself takes from it. Only what a broker of our
//! cluster says reaches the owner.

use core::time::Duration;

use kafka_wire::{
    List,
    connection::{self, Reply},
    messages::{MetadataRequest, metadata_request::MetadataRequestTopic},
};

use crate::{
    Disconnect, Error, Storage,
    cluster::{
        Action, Cluster, Metadata, Route, Topics,
        connection::OwnRequest,
        identity::FIRST_WITH_CLUSTER_ID,
        metadata::{Asked, FIRST_THAT_CAN_FORBID_CREATION, decode},
    },
};

impl<S: Storage, T: Copy + Default, const N: usize> Cluster<S, T, N> {
    /// Marks metadata as out of date. The cluster does so itself when a broker is lost or unknown,
    /// and every `metadata.max.age.ms`.
    pub fn refresh_metadata(&mut self) {
        self.refresh.mark_outdated();
    }

    /// Whether metadata is out of date, and no refresh has been sent since.
    pub fn is_metadata_outdated(&self) -> bool {
        self.refresh.is_outdated()
    }

    /// Whether the wait after the last refresh is over.
    pub fn may_refresh_metadata(&self) -> bool {
        self.refresh.is_backoff_over()
    }

    /// Whether the owner should [request](Self::request_metadata) a refresh now.
    pub fn wants_metadata(&self) -> bool {
        self.is_metadata_outdated() && self.may_refresh_metadata()
    }

    /// The owner has new topics to ask about, so the next refresh need not wait.
    pub fn end_metadata_backoff(&mut self) {
        self.refresh.end_backoff();
    }

    /// The last refresh gave the owner all that it wanted. Until then, each waits longer.
    pub fn accept_metadata(&mut self) {
        self.refresh.accept();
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
            self.refresh.start(now, tuning.retry_backoff, &mut self.random);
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
        if self.connections[route].is_ready_to_identify(now)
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
            self.refresh.finish(now, self.settings.tuning.metadata_max_age);
        }
        Ok(Metadata::new(response, version, asked, self.node(Route::ANY_BROKER)))
    }

    fn identify(&mut self, now: Duration, route: Route, id: Option<&str>, version: i16) {
        if let Err(cause) = self.identity.check(id, version) {
            return self.fail(now, route, cause);
        }
        let connection = &mut self.connections[route];
        connection.establish();
        connection.attempts.succeed(&mut self.last_success);
    }

    fn metadata_version(&self, route: Route) -> Result<i16, connection::Error> {
        self.connections[route].client.version::<MetadataRequest>(1..=13)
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
        let version = self.metadata_version(route)?;
        // Older versions can only say yes.
        let may_create = may_create || version < FIRST_THAT_CAN_FORBID_CREATION;
        let request =
            MetadataRequest::new().with_topics(topics).with_allow_auto_topic_creation(may_create);
        self.connections[route].send_own(now, &self.settings, own, (&request, version), buffer)
    }
}
