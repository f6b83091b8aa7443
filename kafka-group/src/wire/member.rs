//! A [`Member`] on a `kafka-wire` connection. All that it knows of request versions is here.

use core::ops::RangeInclusive;
use core::time::Duration;

use kafka_wire::connection::{self, Client, Reply};
use kafka_wire::messages::consumer_group_heartbeat_request::TopicPartitions;
use kafka_wire::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_wire::messages::leave_group_request::MemberIdentity;
use kafka_wire::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_wire::messages::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, DescribeGroupsRequest,
    DescribeGroupsResponse, HeartbeatRequest, HeartbeatResponse, JoinGroupRequest,
    JoinGroupResponse, LeaveGroupRequest, LeaveGroupResponse, MetadataResponse, SyncGroupRequest,
    SyncGroupResponse,
};
#[cfg(feature = "share")]
use kafka_wire::messages::{ShareGroupHeartbeatRequest, ShareGroupHeartbeatResponse};
use kafka_wire::{ErrorCode, List, Sink};

use crate::member::{
    Api, ConsumerHeartbeatReply, Error, ErrorKind, JoinReply, Member, Peer, Phase, Request, Ticket,
};
use crate::{Storage, code};

impl<S: Storage> Member<S> {
    /// Writes the frame of the request that is due, if any, into `buf`, and registers it with the
    /// connection to the coordinator under `tag(ticket)`. Returns the ticket and the frame's
    /// length.
    ///
    /// It picks the version. If the broker has none that can carry the member's settings, the
    /// member fails with [`ErrorKind::Unsupported`].
    ///
    /// # Errors
    ///
    /// Those of [`Client::send`]; the request then stays due. After `BufferTooSmall`, call again
    /// with a larger buffer, or else call [`handle_oversize`](Self::handle_oversize).
    pub fn poll_transmit<T: Copy, const N: usize>(
        &mut self,
        now: Duration,
        client: &mut Client<T, N>,
        config: &connection::Config<'_>,
        tag: impl FnOnce(Ticket) -> T,
        buf: &mut [u8],
    ) -> Result<Option<(Ticket, usize)>, connection::Error> {
        if !client.is_ready(now) {
            return Ok(None);
        }
        let Some((ticket, request)) = self.poll_request(now) else { return Ok(None) };
        let mut out = Outlet { now, client, config, ticket, tag: tag(ticket), buf, need: None };
        let result = out.send(request);
        match (result, out.need) {
            (Ok(len), _) => return Ok(Some((ticket, len))),
            (Err(connection::Error::NoCommonVersion { .. }), _)
                if ticket.api() == Api::DescribeGroups =>
            {
                self.handle_error(now, ticket, code::UNSUPPORTED_VERSION, None);
            }
            (Err(connection::Error::NoCommonVersion { .. }), need) => {
                let kind = ErrorKind::Unsupported { api: ticket.api() };
                self.handle_unsendable(Error::new(
                    kind,
                    need.unwrap_or("it has none that we know"),
                ));
            }
            (Err(error), _) => {
                self.take_back();
                return Err(error);
            }
        }
        Ok(None)
    }

    /// Gives the reply to a request of [`poll_transmit`](Self::poll_transmit).
    ///
    /// One that did not fit the host's buffer is a final error. One that cannot be read counts as
    /// a failed request, with a warning.
    pub fn handle_response<T: Copy>(
        &mut self,
        now: Duration,
        ticket: Ticket,
        reply: &Reply<'_, T>,
    ) {
        match self.read_response(now, ticket, reply) {
            Ok(()) => {}
            Err(_) if !self.awaits(ticket) => {}
            Err(_) if ticket.api() == Api::DescribeGroups => {
                self.handle_error(now, ticket, code::UNKNOWN_SERVER_ERROR, None);
            }
            Err(connection::Error::Truncated { needed, .. }) => {
                self.take_back();
                self.handle_oversize(now, needed);
            }
            Err(error) => {
                self.warn(Error::caused_by(ErrorKind::BadReply { api: ticket.api() }, error));
                self.handle_failure(now, ticket);
            }
        }
    }

    fn read_response<T: Copy>(
        &mut self,
        now: Duration,
        ticket: Ticket,
        reply: &Reply<'_, T>,
    ) -> Result<(), connection::Error> {
        match ticket.api() {
            Api::JoinGroup => {
                let response: JoinGroupResponse<'_> = reply.decode()?;
                let protocol = response.protocol_name().unwrap_or_default();
                let joined = JoinReply::new(
                    response.member_id(),
                    response.generation_id(),
                    response.leader(),
                    protocol,
                )
                .with_error_code(response.error_code())
                .with_skip_assignment(response.skip_assignment())
                .with_rebalance_timeout_support(reply.version() >= 1);
                let members = response.members().iter();
                let peers = members.map(|peer| {
                    Peer::new(peer.member_id(), peer.group_instance_id(), peer.metadata())
                });
                self.handle_join(now, ticket, joined, peers);
            }
            Api::SyncGroup => {
                let response: SyncGroupResponse<'_> = reply.decode()?;
                let elected = self.elected_protocol();
                match response.error_code() {
                    code::NONE
                        if response.protocol_name().is_some_and(|name| Some(name) != elected) =>
                    {
                        self.handle_error(now, ticket, code::INCONSISTENT_GROUP_PROTOCOL, None);
                    }
                    code::NONE => self.handle_sync(now, ticket, response.assignment()),
                    code => self.handle_error(now, ticket, code, None),
                }
            }
            Api::Heartbeat => match reply.decode::<HeartbeatResponse<'_>>()?.error_code() {
                code::NONE => self.handle_heartbeat(now, ticket),
                code => self.handle_error(now, ticket, code, None),
            },
            Api::DescribeGroups => {
                let groups = reply.decode::<DescribeGroupsResponse<'_>>()?.groups();
                match groups.first() {
                    Some(group) if group.error_code() == code::NONE => {
                        let members = group.members().iter();
                        let blobs =
                            members.map(|it| (it.member_metadata(), it.member_assignment()));
                        self.handle_describe(now, ticket, blobs);
                    }
                    other => {
                        let code = other.map_or(code::UNKNOWN_SERVER_ERROR, |it| it.error_code());
                        self.handle_error(now, ticket, code, None);
                    }
                }
            }
            Api::LeaveGroup => {
                let response: LeaveGroupResponse<'_> = reply.decode()?;
                let own = response.members().first().map(|member| member.error_code());
                match (response.error_code(), own.unwrap_or(code::NONE)) {
                    (code::NONE, code::NONE) => self.handle_leave(now, ticket),
                    (code::NONE, code) | (code, _) => self.handle_error(now, ticket, code, None),
                }
            }
            Api::ConsumerGroupHeartbeat => {
                self.read_consumer_heartbeat(now, ticket, reply.decode()?)
            }
            #[cfg(feature = "share")]
            Api::ShareGroupHeartbeat => self.read_share_heartbeat(now, ticket, reply.decode()?),
            // No ticket is ever for the host's own request.
            Api::FindCoordinator => {}
        }
        Ok(())
    }

    fn read_consumer_heartbeat(
        &mut self,
        now: Duration,
        ticket: Ticket,
        response: ConsumerGroupHeartbeatResponse<'_>,
    ) {
        if response.error_code() != code::NONE {
            return self.handle_error(now, ticket, response.error_code(), response.error_message());
        }
        let reply =
            ConsumerHeartbeatReply::new(response.member_epoch(), response.heartbeat_interval_ms())
                .with_member_id(response.member_id());
        let assignment = response.assignment().map(|assignment| {
            assignment.topic_partitions().iter().flat_map(|topic| {
                let id = topic.topic_id();
                topic.partitions().iter().map(move |index| (id, index))
            })
        });
        self.handle_consumer_heartbeat(now, ticket, reply, assignment);
    }

    #[cfg(feature = "share")]
    fn read_share_heartbeat(
        &mut self,
        now: Duration,
        ticket: Ticket,
        response: ShareGroupHeartbeatResponse<'_>,
    ) {
        if response.error_code() != code::NONE {
            return self.handle_error(now, ticket, response.error_code(), response.error_message());
        }
        let reply =
            ConsumerHeartbeatReply::new(response.member_epoch(), response.heartbeat_interval_ms());
        let assignment = response.assignment().map(|assignment| {
            assignment.topic_partitions().iter().flat_map(|topic| {
                let id = topic.topic_id();
                topic.partitions().iter().map(move |index| (id, index))
            })
        });
        self.handle_share_heartbeat(now, ticket, reply, assignment);
    }

    /// Gives any Metadata response, whether or not the member asked for it.
    pub fn handle_metadata_response(&mut self, now: Duration, response: &MetadataResponse<'_>) {
        self.begin_metadata(now);
        // A broker that knows no others is starting up, and what it says of topics means nothing.
        if response.brokers().is_empty() {
            return;
        }
        let assigning = self.phase() == Phase::Assigning;
        let rack_of =
            |node| response.brokers().iter().find(|broker| broker.node_id() == node)?.rack();
        for topic in response.topics() {
            let name = topic.name().unwrap_or_default();
            match ErrorCode::new(topic.error_code()) {
                ErrorCode::NONE => {
                    let (partitions, mut is_whole) = (topic.partitions(), None);
                    let none_offline =
                        || partitions.iter().all(|it| it.offline_replicas().is_empty());
                    let wanted = |_: &_| assigning || *is_whole.get_or_insert_with(none_offline);
                    let mut racks = partitions.iter().take_while(wanted).flat_map(|partition| {
                        let index = partition.partition_index();
                        partition
                            .replica_nodes()
                            .iter()
                            .filter_map(rack_of)
                            .map(move |rack| (index, rack))
                    });
                    self.note_topic(name, topic.topic_id(), partitions.len() as u32, &mut racks);
                }
                ErrorCode::UNKNOWN_TOPIC_OR_PARTITION => {
                    self.note_topic(name, [0; 16], 0, &mut core::iter::empty());
                }
                error if error.is_retriable() => {}
                _ => self.note_hidden_topic(name),
            }
        }
        if assigning {
            self.give_up_on_unanswered_topics();
        }
        self.finish_metadata();
    }
}

/// Where one request goes.
struct Outlet<'a, T: Copy, const N: usize> {
    now: Duration,
    client: &'a mut Client<T, N>,
    config: &'a connection::Config<'a>,
    ticket: Ticket,
    tag: T,
    buf: &'a mut [u8],
    /// The setting that rules out old versions, in words for the user.
    need: Option<&'static str>,
}

impl<T: Copy, const N: usize> Outlet<'_, T, N> {
    fn send(&mut self, request: Request<'_>) -> Result<usize, connection::Error> {
        match request {
            Request::Join {
                identity,
                session_timeout_ms,
                rebalance_timeout_ms,
                protocol_type,
                protocols,
                reason,
            } => {
                let protocols = protocols.map(|(name, metadata)| {
                    JoinGroupRequestProtocol::new().with_name(name).with_metadata(metadata)
                });
                let request = JoinGroupRequest::new()
                    .with_group_id(identity.group_id)
                    .with_member_id(identity.member_id)
                    .with_group_instance_id(identity.instance_id)
                    .with_session_timeout_ms(session_timeout_ms)
                    .with_rebalance_timeout_ms(rebalance_timeout_ms)
                    .with_protocol_type(protocol_type)
                    .with_protocols(List::from_iterator(&protocols))
                    .with_reason(Some(reason.as_str()));
                let oldest = self.oldest(identity.instance_id, 5);
                self.encode(&request, oldest..=9)
            }
            Request::Sync { identity, protocol_type, protocol_name, assignments } => {
                let assignments = assignments.map(|(member_id, assignment)| {
                    SyncGroupRequestAssignment::new()
                        .with_member_id(member_id)
                        .with_assignment(assignment)
                });
                let request = SyncGroupRequest::new()
                    .with_group_id(identity.group_id)
                    .with_generation_id(identity.generation)
                    .with_member_id(identity.member_id)
                    .with_group_instance_id(identity.instance_id)
                    .with_protocol_type(Some(protocol_type))
                    .with_protocol_name(Some(protocol_name))
                    .with_assignments(List::from_iterator(&assignments));
                let oldest = self.oldest(identity.instance_id, 3);
                self.encode(&request, oldest..=5)
            }
            Request::Heartbeat { identity } => {
                let request = HeartbeatRequest::new()
                    .with_group_id(identity.group_id)
                    .with_generation_id(identity.generation)
                    .with_member_id(identity.member_id)
                    .with_group_instance_id(identity.instance_id);
                let oldest = self.oldest(identity.instance_id, 3);
                self.encode(&request, oldest..=4)
            }
            Request::Describe { group_id } => {
                self.encode(&DescribeGroupsRequest::new().with_groups(List::of(&[group_id])), 0..=6)
            }
            Request::Leave { identity, reason } => {
                let members = [MemberIdentity::new()
                    .with_member_id(identity.member_id)
                    .with_group_instance_id(identity.instance_id)
                    .with_reason(Some(reason.as_str()))];
                let oldest = self.oldest(identity.instance_id, 3);
                let version = self.client.version::<LeaveGroupRequest<'_>>(oldest..=5)?;
                let request = LeaveGroupRequest::new().with_group_id(identity.group_id);
                let request = match version {
                    3.. => request.with_members(List::of(&members)),
                    _ => request.with_member_id(identity.member_id),
                };
                self.encode(&request, version..=version)
            }
            Request::ConsumerHeartbeat {
                identity,
                rack,
                rebalance_timeout_ms,
                topics,
                regex,
                server_assignor,
                owned,
            } => {
                let has_regex = regex.is_some_and(|regex| !regex.is_empty());
                self.need = Some(match has_regex {
                    true => "a regex subscription needs Kafka 4.0",
                    false => "group.protocol=consumer needs Kafka 4.0",
                });
                let version = self
                    .client
                    .version::<ConsumerGroupHeartbeatRequest<'_>>(has_regex.into()..=1)?;
                let owned_topics =
                    |out: &mut Sink<'_, TopicPartitions<'_>>| {
                        for (id, partitions) in owned.clone().into_iter().flatten() {
                            out.push(TopicPartitions::new().with_topic_id(id).with_partitions(
                                List::from_fn(&|out| out.extend(partitions.clone())),
                            ));
                        }
                    };
                let request = ConsumerGroupHeartbeatRequest::new()
                    .with_group_id(identity.group_id)
                    .with_member_id(identity.member_id)
                    .with_member_epoch(identity.generation)
                    .with_instance_id(identity.instance_id)
                    .with_rack_id(rack)
                    .with_rebalance_timeout_ms(rebalance_timeout_ms.unwrap_or(-1))
                    .with_subscribed_topic_names(topics.as_ref().map(List::from_iterator))
                    .with_subscribed_topic_regex(regex.filter(|_| version >= 1))
                    .with_server_assignor(server_assignor)
                    .with_topic_partitions(owned.is_some().then_some(List::from_fn(&owned_topics)));
                self.encode(&request, version..=version)
            }
            #[cfg(feature = "share")]
            Request::ShareHeartbeat { identity, rack, topics } => {
                self.need = Some("share groups need Kafka 4.2, or 4.1 with share.version=1");
                let request = ShareGroupHeartbeatRequest::new()
                    .with_group_id(identity.group_id)
                    .with_member_id(identity.member_id)
                    .with_member_epoch(identity.generation)
                    .with_rack_id(rack)
                    .with_subscribed_topic_names(topics.as_ref().map(List::from_iterator));
                self.encode(&request, 1..=1)
            }
        }
    }

    /// The oldest version that will do, given the first that has an instance id.
    fn oldest(&mut self, instance_id: Option<&str>, since: i16) -> i16 {
        self.need = instance_id.map(|_| "group.instance.id needs Kafka 2.3, and 2.4 to leave");
        instance_id.map_or(0, |_| since)
    }

    fn encode<'r, R: kafka_wire::Request<'r>>(
        &mut self,
        request: &R,
        versions: RangeInclusive<i16>,
    ) -> Result<usize, connection::Error> {
        let version = self.client.version::<R>(versions)?;
        self.client.send(
            self.now,
            self.config,
            request,
            version,
            self.ticket.timeout(),
            self.tag,
            self.buf,
        )
    }
}
