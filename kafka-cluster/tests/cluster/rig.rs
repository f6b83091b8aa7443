//! A cluster, its host, and the brokers that it can reach.

use std::time::Duration;

use kafka_cluster::{
    Action, Cluster, Config, Disconnect, Event, Fixed, Link, Received, Route, Storage, Topics,
    Transmit,
};
use kafka_wire::connection::{Incoming, Offer};
use kafka_wire::messages::find_coordinator_response::Coordinator;
use kafka_wire::messages::metadata_response::MetadataResponseBroker;
use kafka_wire::messages::{
    FindCoordinatorRequest, FindCoordinatorResponse, HeartbeatRequest, HeartbeatResponse,
    MetadataResponse, SaslAuthenticateRequest, SaslAuthenticateResponse, SaslHandshakeResponse,
};
use kafka_wire::{ApiKey, List, Response};

pub const CONFIG: Config = Config::new("b0:9092");
pub const TIMEOUT: Duration = Duration::from_secs(30);
const TICK: Duration = Duration::from_millis(10);

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

/// What listens at one address of a host name.
#[derive(Debug, Clone, Copy)]
pub struct Listener {
    pub host: &'static str,
    pub node: i32,
    pub cluster_id: Option<&'static str>,
    pub time_to_connect: Duration,
    /// It closes the connection at a higher version of ApiVersions.
    pub newest_api_versions: i16,
    pub newest_metadata: i16,
    pub throttle_ms: i32,
}

impl Listener {
    pub const fn new(host: &'static str, node: i32) -> Self {
        Self {
            host,
            node,
            cluster_id: Some("ours"),
            time_to_connect: Duration::ZERO,
            newest_api_versions: i16::MAX,
            newest_metadata: 13,
            throttle_ms: 0,
        }
    }
}

pub struct Socket {
    pub link: Link,
    listener: Listener,
    connects_at: Option<Duration>,
    /// Replies stay here while it is silent.
    pub replies: Vec<Vec<u8>>,
    pub is_silent: bool,
}

pub struct Rig<S: Storage = Fixed<6, 64, 128, 2>> {
    pub now: Duration,
    pub cluster: Cluster<S, u8, 3>,
    pub listeners: Vec<Listener>,
    pub sockets: Vec<Socket>,
    /// The node that coordinates each type of key.
    pub coordinators: [i32; 2],
    /// Each of the owner's requests that a broker got, by the broker's cluster and node.
    pub served: Vec<(Option<&'static str>, i32)>,
    pub answered: Vec<u8>,
    pub lost: Vec<u8>,
    pub problems: Vec<String>,
    pub metadata_sources: Vec<Option<i32>>,
    pub connects: usize,
    /// The message of each login, and when it came.
    pub logins: Vec<(Duration, String)>,
    pub login_answer: SaslAuthenticateResponse<'static>,
    /// When the host was asked for tokens.
    #[cfg(feature = "sasl-oauthbearer")]
    pub token_requests: Vec<Duration>,
    #[cfg(all(feature = "sasl-oauthbearer", feature = "std"))]
    pub provider: Option<kafka_cluster::TokenProvider>,
}

impl<S: Storage> Rig<S> {
    /// With three brokers, of which node 1 is the controller.
    pub fn new(config: Config<'_>) -> Self {
        Self {
            now: Duration::ZERO,
            cluster: Cluster::new(&config, 1).unwrap(),
            listeners: vec![Listener::new("b0", 0), Listener::new("b1", 1), Listener::new("b2", 2)],
            sockets: Vec::new(),
            coordinators: [2, 1],
            served: Vec::new(),
            answered: Vec::new(),
            lost: Vec::new(),
            problems: Vec::new(),
            metadata_sources: Vec::new(),
            connects: 0,
            logins: Vec::new(),
            login_answer: SaslAuthenticateResponse::new(),
            #[cfg(feature = "sasl-oauthbearer")]
            token_requests: Vec::new(),
            #[cfg(all(feature = "sasl-oauthbearer", feature = "std"))]
            provider: None,
        }
    }

    /// Sends a request as soon as the route takes it, and says whether it did within `limit`.
    pub fn send_within(&mut self, limit: Duration, route: Route, tag: u8) -> bool {
        let end = self.now + limit;
        while self.now <= end {
            let (now, buffer) = (self.now, &mut [0; 256]);
            let sent = self.cluster.send(now, route, |client, config| {
                client
                    .send(now, config, &HeartbeatRequest::new(), 4, TIMEOUT, tag, buffer)
                    .map(Some)
            });
            if let Some(action) = sent.unwrap() {
                self.act(action, buffer);
                self.exchange();
                return true;
            }
            self.exchange();
            self.now += TICK;
        }
        false
    }

    #[track_caller]
    pub fn send(&mut self, route: Route, tag: u8) {
        assert!(self.send_within(secs(1), route, tag), "{:?}", self.problems);
    }

    /// The route to a node, once metadata has named it.
    #[track_caller]
    pub fn node(&mut self, node: i32) -> Route {
        if self.cluster.route_to_node(node).is_none() {
            self.run(secs(1));
        }
        self.cluster.route_to_node(node).unwrap()
    }

    pub fn run(&mut self, time: Duration) {
        let end = self.now + time;
        while self.now < end {
            self.now += TICK;
            self.exchange();
        }
    }

    pub fn socket(&mut self, route: Route) -> &mut Socket {
        self.sockets.iter_mut().find(|socket| socket.link.index() == route.index()).unwrap()
    }

    /// Ends every connection, as the peer would.
    pub fn hang_up(&mut self) {
        for socket in std::mem::take(&mut self.sockets) {
            self.cluster.handle_closed(self.now, socket.link, Disconnect::Closed);
        }
    }

    pub fn exchange(&mut self) {
        let (now, buffer) = (self.now, &mut [0; 256]);
        self.cluster.handle_timeout(now);
        loop {
            self.receive();
            while let Some(event) = self.cluster.poll_event() {
                if let Event::Lost(tag) = event {
                    self.lost.push(tag);
                }
            }
            while let Some(problem) = self.cluster.poll_problem() {
                self.problems.push(format!("{:?}: {problem}", problem.kind));
            }
            let mut action = None;
            if self.cluster.wants_metadata() {
                action = self
                    .cluster
                    .request_metadata(now, Topics::Named(List::of(&[])), buffer)
                    .unwrap();
            }
            match action.or_else(|| self.cluster.poll_action(now, buffer).unwrap()) {
                Some(action) => self.act(action, buffer),
                None => return,
            }
        }
    }

    pub fn act(&mut self, action: Action, buffer: &[u8]) {
        match self.cluster.transmit(action) {
            Transmit::Connect { link, host, first_address, .. } => {
                self.connects += 1;
                let addresses = Vec::from_iter(self.listeners.iter().filter(|it| it.host == host));
                let Some(&&listener) = addresses.get(first_address % addresses.len().max(1)) else {
                    return self.cluster.handle_closed(self.now, link, Disconnect::Refused);
                };
                let connects_at = Some(self.now + listener.time_to_connect);
                self.sockets.push(Socket {
                    link,
                    listener,
                    connects_at,
                    replies: Vec::new(),
                    is_silent: false,
                });
            }
            Transmit::Send { link, len, .. } => self.serve(link, &buffer[..len]),
            Transmit::Close { link, .. } => self.sockets.retain(|socket| socket.link != link),
            #[cfg(feature = "sasl-oauthbearer")]
            Transmit::FetchToken { source: _source, .. } => {
                self.token_requests.push(self.now);
                #[cfg(feature = "std")]
                {
                    self.provider = _source.provider().cloned();
                }
            }
            other => panic!("{other:?}"),
        }
    }

    fn receive(&mut self) {
        for socket in self.sockets.iter_mut().filter(|socket| !socket.is_silent) {
            if socket.connects_at.take_if(|at| self.now >= *at).is_some() {
                self.cluster.handle_connected(self.now, socket.link, [0; 16]);
            }
            for frame in socket.replies.drain(..) {
                match self.cluster.handle_frame(self.now, socket.link, &frame) {
                    Some(Received::Reply { reply, .. }) => self.answered.push(reply.tag()),
                    Some(Received::Metadata(metadata)) => {
                        self.metadata_sources.push(metadata.source())
                    }
                    _ => {}
                }
            }
        }
    }

    fn serve(&mut self, link: Link, frame: &[u8]) {
        let index = self.sockets.iter().position(|socket| socket.link == link).unwrap();
        let (listener, request) = (self.sockets[index].listener, Incoming::parse(frame).unwrap());
        let peers = self.listeners.iter().filter(|other| other.cluster_id == listener.cluster_id);
        let reply = match request.api_key() {
            ApiKey::API_VERSIONS if request.version() > listener.newest_api_versions => {
                self.sockets.remove(index);
                return self.cluster.handle_closed(self.now, link, Disconnect::Closed);
            }
            ApiKey::API_VERSIONS => {
                let apis = [
                    (ApiKey::PRODUCE, 3, 12),
                    (ApiKey::METADATA, 0, listener.newest_metadata),
                    (ApiKey::FIND_COORDINATOR, 0, 6),
                    (ApiKey::HEARTBEAT, 0, 4),
                    (ApiKey::API_VERSIONS, 0, 4),
                    (ApiKey::SASL_HANDSHAKE, 0, 1),
                    (ApiKey::SASL_AUTHENTICATE, 0, 2),
                ];
                let buffer = &mut [0; 256];
                let len = request.answer_api_versions(&Offer::new(&apis), buffer).unwrap();
                buffer[..len].to_vec()
            }
            ApiKey::SASL_HANDSHAKE => answer(&request, &SaslHandshakeResponse::new()),
            ApiKey::SASL_AUTHENTICATE => {
                let message = request.decode::<SaslAuthenticateRequest>().unwrap().auth_bytes();
                self.logins.push((self.now, String::from_utf8_lossy(message).into()));
                answer(&request, &self.login_answer)
            }
            ApiKey::METADATA => {
                let broker = MetadataResponseBroker::new().with_port(9092);
                let brokers =
                    Vec::from_iter(peers.map(|it| broker.with_node_id(it.node).with_host(it.host)));
                let response = MetadataResponse::new().with_cluster_id(listener.cluster_id);
                answer(&request, &response.with_brokers(List::of(&brokers)).with_controller_id(1))
            }
            ApiKey::FIND_COORDINATOR => {
                let key_type = request.decode::<FindCoordinatorRequest>().unwrap().key_type();
                let node = self.coordinators[key_type as usize];
                let found = peers.filter(|it| it.node == node).take(1).map(|it| {
                    Coordinator::new().with_node_id(node).with_host(it.host).with_port(9092)
                });
                let found = Vec::from_iter(found);
                answer(
                    &request,
                    &FindCoordinatorResponse::new().with_coordinators(List::of(&found)),
                )
            }
            _ => {
                self.served.push((listener.cluster_id, listener.node));
                answer(
                    &request,
                    &HeartbeatResponse::new().with_throttle_time_ms(listener.throttle_ms),
                )
            }
        };
        self.sockets[index].replies.push(reply);
    }
}

fn answer<'a>(request: &Incoming<'_>, response: &impl Response<'a>) -> Vec<u8> {
    let buffer = &mut [0; 1024];
    let len = response.encode_frame(request.version(), request.correlation_id(), buffer).unwrap();
    buffer[..len].to_vec()
}
