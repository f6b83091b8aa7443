//! The client that is built on the cluster.

use std::collections::BTreeMap;

use kafka_cluster::{KeyType, Link, Login, Mechanism, Route, Storage, Topics};
use kafka_wire::List;
use kafka_wire::connection::Error;
use kafka_wire::messages::HeartbeatRequest;

use crate::broker::NODES;
use crate::input::{Command, Destination, Peer};
use crate::world::{BUFFER_LEN, LOGIN, TIMEOUT, World};

#[derive(Default)]
pub struct Owner {
    /// The requests that it has yet to send.
    pub wanted: Vec<Destination>,
    /// By their tags, which start at 1.
    pub in_flight: BTreeMap<u32, (Link, Destination)>,
    last_tag: u32,
}

impl Owner {
    /// A request has its reply, or is lost.
    pub fn end(&mut self, tag: u32) -> (Link, Destination) {
        let ended = self.in_flight.remove(&tag).expect("only a request in flight can end");
        let overtaken = self.in_flight.range(..tag).find(|(_, (link, _))| *link == ended.0);
        assert!(overtaken.is_none(), "{tag} has ended before {overtaken:?}");
        ended
    }
}

impl<S: Storage> World<S> {
    pub fn command(&mut self, command: Command) {
        let now = self.now;
        match command {
            Command::GiveUpRequests => self.owner.wanted.clear(),
            Command::Reconnect(to) => {
                self.command(Command::Close(to));
                while self.poll_action() {}
                self.route(to).into_iter().for_each(|it| _ = self.cluster.poll_ready(now, it));
                while self.poll_action() {}
                self.host.links().into_iter().for_each(|link| _ = self.connect(link, Peer::Ours));
            }
            Command::Close(to) => self.route(to).into_iter().for_each(|it| self.cluster.close(it)),
            Command::Reject(to) => {
                let error = Error::NotReady;
                self.route(to).into_iter().for_each(|it| self.cluster.reject(now, it, error));
            }
            Command::CloseAll => self.cluster.close_all(),
            Command::RetryNow => self.cluster.retry_now(),
            Command::RefreshMetadata => self.cluster.refresh_metadata(),
            Command::AcceptMetadata => self.cluster.accept_metadata(),
            Command::EndMetadataBackoff => self.cluster.end_metadata_backoff(),
            Command::AskAnotherBroker => self.cluster.ask_another_broker(),
            Command::ListAllTopics => _ = self.request_metadata(Topics::All),
            Command::ConfirmTopicId(id) => _ = self.cluster.confirm_new_topic_id(now, [id; 16]),
            Command::ForgetController => self.cluster.forget_controller(),
            Command::ForgetCoordinator(to) => {
                self.route(to).into_iter().for_each(|it| self.cluster.forget_coordinator(it));
            }
            Command::RemoveCoordinator(to) => {
                self.route(to).into_iter().for_each(|it| self.cluster.remove_coordinator(it));
            }
            Command::AddBroker { node, needed } => {
                let is_needed = |node: i32| needed >> node.rem_euclid(NODES.into()) & 1 == 1;
                let address = self.shape.address(node % NODES);
                // A full table is a proper answer.
                _ = self.cluster.add_broker((node % NODES).into(), address, &is_needed);
            }
            Command::SetLogin { changes_mechanism } => {
                let other = Login::new(Mechanism::OAuthBearer, "", "token");
                // A cluster that was made with no login may refuse one.
                _ = self.cluster.set_login(if changes_mechanism { other } else { LOGIN });
            }
        }
    }

    /// Sends a request that is due, if a route takes one.
    pub fn send_next(&mut self) -> bool {
        (0..self.owner.wanted.len()).any(|index| self.send(index))
            || self.cluster.wants_metadata() && self.request_metadata(Topics::Named(List::of(&[])))
    }

    /// It is `None` while the broker is unknown, or fixed storage has no room for a coordinator.
    pub fn route(&mut self, to: Destination) -> Option<Route> {
        match to {
            Destination::AnyBroker => Some(Route::ANY_BROKER),
            Destination::Controller => self.cluster.route_to_controller(),
            Destination::Node(node) => self.cluster.route_to_node((node % NODES).into()),
            Destination::Group => self.cluster.route_to_coordinator(KeyType::GROUP, "g").ok(),
            Destination::Transaction => {
                self.cluster.route_to_coordinator(KeyType::TRANSACTION, "t").ok()
            }
        }
    }

    fn send(&mut self, index: usize) -> bool {
        let (now, to, tag) = (self.now, self.owner.wanted[index], self.owner.last_tag + 1);
        let Some(route) = self.route(to) else { return false };
        if !self.cluster.poll_ready(now, route) {
            return false;
        }
        let (request, mut buffer) = (HeartbeatRequest::new(), [0; BUFFER_LEN]);
        let action = match tag % 2 {
            0 => self.cluster.send_shared(now, route, |client, config| {
                let version = client.version::<HeartbeatRequest>(0..=4)?;
                client.send_shared(now, config, &request, version, TIMEOUT, tag, &[])
            }),
            _ => {
                let sent = self.cluster.send(now, route, |client, config| {
                    let version = client.version::<HeartbeatRequest>(0..=4)?;
                    client.send(now, config, &request, version, TIMEOUT, tag, &mut buffer).map(Some)
                });
                sent.expect("the buffer is large enough")
            }
        };
        // A corrupt list of versions may lack the API, and that fails the connection.
        let Some(action) = action else { return true };
        let link = self.host.obey(self.cluster.transmit(action), &buffer).expect("it is written");
        assert_eq!(link.index(), route.index());
        self.host.socket(link).expect("it is open").assert_is_ours(self.cluster.id());
        self.owner.wanted.remove(index);
        self.owner.in_flight.insert(tag, (link, to));
        self.owner.last_tag = tag;
        true
    }

    fn request_metadata(&mut self, topics: Topics<'_>) -> bool {
        let mut buffer = [0; BUFFER_LEN];
        let sent = self.cluster.request_metadata(self.now, topics, &mut buffer);
        let Some(action) = sent.expect("the buffer is large enough") else { return false };
        let link = self.host.obey(self.cluster.transmit(action), &buffer).expect("it is written");
        self.host.socket(link).expect("it is open").assert_is_ours(self.cluster.id());
        true
    }
}
