//! Routing a request: to the service, or to a few lines that describe this server.

use kafka_group::wire::{coordinator as group_wire, service as service_wire};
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
                let fetch = request.decode()?;
                ticket.frame_with(|out| {
                    service_wire::write_fetch_reply(&self.service, &fetch, version, out)
                })?
            }
            ApiKey::OFFSET_COMMIT => {
                let request = request.decode()?;
                let commit = store_wire::read_commit(&request, version);
                let committer = group_wire::committer(&request, version);
                let token = self.park(ticket, reply_to);
                // The reply tells of a refusal too.
                _ = self.service.handle_commit(now, wall_clock(), token, &committer, commit);
                return Ok(());
            }
            ApiKey::OFFSET_DELETE => {
                let deletion = store_wire::read_deletion(&request.decode()?);
                let token = self.park(ticket, reply_to);
                self.service.handle_delete(token, deletion);
                return Ok(());
            }
            _ => {
                let (body, client) = (request.body(), request.client_id());
                let request = group_wire::read_request(api, version, body, client, "/127.0.0.1")?;
                let token = self.park(ticket, reply_to);
                self.service.handle_request(now, token, request);
                return Ok(());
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
