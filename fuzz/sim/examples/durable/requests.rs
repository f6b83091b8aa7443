//! Routing a request: to the coordinator, to the store, or to a few lines that describe this
//! server.

use kafka_group::wire::coordinator as group_wire;
use kafka_offsets::wire::server as store_wire;
use kafka_wire::connection::{Incoming, Offer, Ticket};
use kafka_wire::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_wire::messages::{FindCoordinatorResponse, MetadataResponse};
use kafka_wire::{ApiKey, ErrorCode, List, Sink};

use crate::server::{Server, topic_id, wall_clock};
use crate::{Arrival, Result};

const HOST: &str = "127.0.0.1";

/// With their lowest and highest versions. The coordinator adds its own.
const APIS: [(ApiKey, i16, i16); 6] = [
    (ApiKey::API_VERSIONS, 0, 4),
    (ApiKey::METADATA, 1, 12),
    (ApiKey::FIND_COORDINATOR, 0, 3),
    (ApiKey::OFFSET_COMMIT, 1, 10),
    (ApiKey::OFFSET_FETCH, 1, 10),
    (ApiKey::OFFSET_DELETE, 0, 0),
];

impl Server {
    pub fn handle_request(&mut self, (frame, reply_to): Arrival) -> Result {
        let request = Incoming::parse(&frame)?;
        let (api, version, now) = (request.api_key(), request.version(), self.now());
        let groups = group_wire::APIS.iter().copied();
        let apis: Vec<_> = APIS.into_iter().chain(groups).collect();
        let offer = Offer::new(&apis);
        if api != ApiKey::API_VERSIONS && !offer.includes(api, version) {
            return Err(format!("version {version} of {api} is not on offer").into());
        }
        let ticket = request.ticket();

        let reply = match api {
            ApiKey::API_VERSIONS => {
                let mut reply = vec![0; 32 + 7 * apis.len()];
                let len = request.answer_api_versions(&offer, &mut reply)?;
                reply[..len].to_vec()
            }
            ApiKey::METADATA => self.metadata(ticket)?,
            ApiKey::FIND_COORDINATOR => {
                let here = FindCoordinatorResponse::new().with_host(HOST);
                ticket.to_vec(&here.with_port(self.port.into()))?
            }
            ApiKey::OFFSET_FETCH => {
                let verdict = |group: &str, member: Option<&str>, epoch| {
                    self.coordinator.validate_fetch(group, member, epoch)
                };
                let fetch = request.decode()?;
                ticket.frame_with(|out| {
                    store_wire::write_fetch_reply(&self.store, &fetch, version, verdict, out)
                })?
            }
            ApiKey::OFFSET_COMMIT => {
                let request = request.decode()?;
                let mut commit = store_wire::read_commit(&request, version);
                self.store.resolve(&mut commit);
                let committer = group_wire::committer(&request, version);
                let verdict =
                    self.coordinator.validate_commit(now, &committer, commit.partitions());
                self.append_writes()?;
                let token = self.park(ticket, reply_to);
                self.store.handle_commit(wall_clock(), token, commit, verdict);
                return self.append_writes();
            }
            ApiKey::OFFSET_DELETE => {
                let request = request.decode()?;
                let (deletion, group) = (store_wire::read_deletion(&request), request.group_id());
                let token = self.park(ticket, reply_to);
                let verdict = self.coordinator.validate_offset_delete(group);
                let is_subscribed = |topic: &str| self.coordinator.is_subscribed(group, topic);
                self.store.handle_delete(token, deletion, verdict, is_subscribed);
                return self.append_writes();
            }
            _ => {
                let (body, client) = (request.body(), request.client_id());
                let request = group_wire::read_request(api, version, body, client, "/127.0.0.1")?;
                let token = self.park(ticket, reply_to);
                self.coordinator.handle_request(now, token, request);
                return self.append_writes();
            }
        };
        Ok(reply_to.send(reply)?)
    }

    /// Names every topic, so that a group's leader can assign. No partition has a leader.
    fn metadata(&self, ticket: Ticket) -> Result<Vec<u8>> {
        let leaderless = MetadataResponsePartition::new()
            .with_error_code(ErrorCode::LEADER_NOT_AVAILABLE.code())
            .with_leader_id(-1);
        let topics = |out: &mut Sink<MetadataResponseTopic<'_>>| {
            for (name, &count) in &self.topics {
                let partitions = (0..count).map(|index| leaderless.with_partition_index(index));
                let topic = MetadataResponseTopic::new().with_name(Some(name));
                let topic = topic.with_topic_id(topic_id(name));
                out.push(topic.with_partitions(List::from_iterator(&partitions)));
            }
        };
        let brokers = [MetadataResponseBroker::new().with_host(HOST).with_port(self.port.into())];
        let response = MetadataResponse::new().with_brokers(List::of(&brokers));
        Ok(ticket.to_vec(&response.with_controller_id(0).with_topics(List::from_fn(&topics)))?)
    }
}
