//! The member on a `kafka-wire` connection, to brokers old and new.

use std::time::Duration;

use kafka_group::Fixed;
use kafka_group::member::{CloseMode, Config, Member, Ticket};
use kafka_wire::connection::{self, Client, Incoming, Offer};
use kafka_wire::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_wire::messages::join_group_response::JoinGroupResponseMember;
use kafka_wire::messages::leave_group_response::MemberResponse;
use kafka_wire::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_wire::messages::{
    ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse, HeartbeatRequest,
    HeartbeatResponse, JoinGroupRequest, JoinGroupResponse, LeaveGroupRequest, LeaveGroupResponse,
    MetadataResponse, SyncGroupRequest, SyncGroupResponse,
};
use kafka_wire::{ApiKey, List, Response};

use crate::rig::{EAGER, KIP_848, secs};
use crate::trace::{self, id};

const CONNECTION: connection::Config<'static> = connection::Config::new("test");

struct Host {
    member: Member<Fixed>,
    client: Client<Ticket>,
    now: Duration,
    frame: Vec<u8>,
}

impl Host {
    /// Connected to a broker that offers no group API above version `newest`.
    fn new(config: Config<'_>, newest: i16, kip_848: Option<i16>) -> Self {
        let classic = [
            (ApiKey::JOIN_GROUP, 9),
            (ApiKey::SYNC_GROUP, 5),
            (ApiKey::HEARTBEAT, 4),
            (ApiKey::LEAVE_GROUP, 5),
        ];
        let mut apis = classic.map(|(api, max)| (api, 0, newest.min(max))).to_vec();
        apis.push((ApiKey::API_VERSIONS, 0, 5));
        apis.extend(kip_848.map(|max| (ApiKey::CONSUMER_GROUP_HEARTBEAT, 0, max)));
        let (mut client, now) = (Client::new(), Duration::ZERO);
        client.open(now, [0; 16]);
        let (mut request, mut reply) = ([0; 256], [0; 256]);
        while let Some(len) = client.poll_transmit(now, &CONNECTION, &mut request).unwrap() {
            let incoming = Incoming::parse(&request[..len]).unwrap();
            let len = incoming.answer_api_versions(&Offer::new(&apis), &mut reply).unwrap();
            client.handle_frame(now, &CONNECTION, &reply[..len]).unwrap();
        }
        let mut member = Member::new(config, 1).unwrap();
        member.subscribe(now, ["t"]).unwrap();
        member.set_coordinator(now, 1);
        Self { member, client, now, frame: Vec::new() }
    }

    fn transmit(&mut self, room: usize) -> Result<Option<Ticket>, connection::Error> {
        self.frame = vec![0; room];
        let sent = self.member.poll_transmit(
            self.now,
            &mut self.client,
            &CONNECTION,
            |ticket| ticket,
            &mut self.frame,
        )?;
        self.frame.truncate(sent.map_or(0, |(_, len)| len));
        Ok(sent.map(|(ticket, _)| ticket))
    }

    fn send(&mut self) -> Vec<u8> {
        self.transmit(1024).unwrap().expect("nothing is due");
        self.frame.clone()
    }

    fn answer<'a>(&mut self, response: impl Response<'a>) {
        self.answer_with(response, |_| {});
    }

    fn answer_with<'a>(&mut self, response: impl Response<'a>, damage: impl FnOnce(&mut Vec<u8>)) {
        let (request, mut frame) = (Incoming::parse(&self.frame).unwrap(), vec![0; 1024]);
        let len =
            response.encode_frame(request.version(), request.correlation_id(), &mut frame).unwrap();
        frame.truncate(len);
        damage(&mut frame);
        let reply = self.client.handle_frame(self.now, &CONNECTION, &frame).unwrap().unwrap();
        self.member.handle_response(self.now, reply.tag(), &reply);
    }

    fn describe_topic(&mut self, error: i16) {
        let brokers = [1, 2]
            .map(|node| MetadataResponseBroker::new().with_node_id(node).with_rack(Some("r")));
        let partitions = [0, 1].map(|index| {
            MetadataResponsePartition::new()
                .with_partition_index(index)
                .with_replica_nodes(List::of(&[2, 3]))
        });
        let topic = MetadataResponseTopic::new().with_name(Some("t")).with_topic_id(id("t"));
        let topics = [topic.with_error_code(error).with_partitions(List::of(&partitions))];
        let response =
            MetadataResponse::new().with_brokers(List::of(&brokers)).with_topics(List::of(&topics));
        self.member.handle_metadata_response(self.now, &response);
    }

    fn events(&mut self) -> Vec<String> {
        std::iter::from_fn(|| self.member.poll_event().map(trace::event)).collect()
    }
}

fn decode<'f, R: kafka_wire::Request<'f>>(frame: &'f [u8]) -> R {
    Incoming::parse(frame).unwrap().decode().unwrap()
}

fn joined<'a>() -> JoinGroupResponse<'a> {
    JoinGroupResponse::new()
        .with_generation_id(1)
        .with_member_id("m")
        .with_protocol_name(Some("range"))
}

#[test]
fn a_classic_member_leads_heartbeats_and_leaves_at_every_version() {
    for newest in 0..=9 {
        let instance = (newest >= 5).then_some("a");
        let mut host = Host::new(
            instance.map_or(EAGER, |id| EAGER.with_instance_id(id)).with_rack("r"),
            newest,
            None,
        );
        let frame = host.send();
        assert_eq!(Incoming::parse(&frame).unwrap().version(), newest);
        let join: JoinGroupRequest<'_> = decode(&frame);
        assert_eq!(join.group_instance_id(), instance);
        assert_eq!(join.reason(), (newest >= 8).then_some("the member subscribed"));
        let metadata = join.protocols().first().unwrap().metadata();
        let members = [JoinGroupResponseMember::new().with_member_id("m").with_metadata(metadata)];
        host.answer(joined().with_leader("m").with_members(List::of(&members)));

        // LEADER_NOT_AVAILABLE is no answer, but it starts the back-off.
        host.describe_topic(5);
        assert!(!host.member.request_due(host.now) && !host.member.metadata_due(host.now));
        host.describe_topic(0);
        let frame = host.send();
        let sync: SyncGroupRequest<'_> = decode(&frame);
        assert_eq!(
            (sync.group_instance_id(), sync.protocol_name()),
            (instance, (newest >= 5).then_some("range"))
        );
        host.answer(
            SyncGroupResponse::new()
                .with_assignment(sync.assignments().first().unwrap().assignment()),
        );
        assert_eq!(host.events(), ["assigned [t0 t1] Subscribed"]);

        host.now = secs(3);
        let frame = host.send();
        let beat: HeartbeatRequest<'_> = decode(&frame);
        assert_eq!(
            (beat.member_id(), beat.generation_id(), beat.group_instance_id()),
            ("m", 1, instance)
        );
        host.answer(HeartbeatResponse::new());
        // A broker that is starting up lists no brokers, and knows no topic yet.
        let unknown = [MetadataResponseTopic::new().with_name(Some("t")).with_error_code(3)];
        let early = MetadataResponse::new().with_topics(List::of(&unknown));
        host.member.handle_metadata_response(host.now, &early);
        assert!(host.events().is_empty());
        host.describe_topic(3);
        assert_eq!(host.events(), ["revoke [t0 t1] TopicsChanged"]);
        let allowed = host.member.revocation_deadline().unwrap() - host.now;
        assert_eq!(allowed < secs(10), newest == 0);

        host.member.release(host.now);
        host.member.close(host.now, CloseMode::Leave, secs(9));
        let frame = host.send();
        let leave: LeaveGroupRequest<'_> = decode(&frame);
        let who =
            leave.members().first().map(|member| (member.member_id(), member.group_instance_id()));
        assert_eq!(who.unwrap_or((leave.member_id(), None)), ("m", instance));
        let own = [MemberResponse::new().with_error_code(25)];
        host.answer(
            LeaveGroupResponse::new().with_members(List::of(&own[..usize::from(newest >= 3)])),
        );
        assert_eq!(host.events(), ["closed"]);
    }
}

#[test]
fn a_kip_848_member_joins_and_acknowledges_at_both_versions() {
    for version in 0..=1 {
        let mut host = Host::new(KIP_848, 9, Some(version));
        let frame = host.send();
        let join: ConsumerGroupHeartbeatRequest<'_> = decode(&frame);
        assert_eq!(
            (join.member_epoch(), join.member_id().len(), join.rebalance_timeout_ms()),
            (0, 22, 30_000)
        );
        assert_eq!(join.subscribed_topic_names().unwrap().first(), Some("t"));
        assert_eq!(join.topic_partitions().map(|owned| owned.len()), Some(0));
        let topics =
            [TopicPartitions::new().with_topic_id(id("t")).with_partitions(List::of(&[1, 0]))];
        let assignment = Assignment::new().with_topic_partitions(List::of(&topics));
        let response = ConsumerGroupHeartbeatResponse::new()
            .with_member_epoch(2)
            .with_heartbeat_interval_ms(500);
        host.answer(response.with_assignment(Some(assignment)));
        host.describe_topic(0);
        assert_eq!(host.events(), ["assigned [t0 t1] Subscribed"]);

        let frame = host.send();
        let ack: ConsumerGroupHeartbeatRequest<'_> = decode(&frame);
        assert_eq!((ack.rebalance_timeout_ms(), ack.subscribed_topic_names()), (-1, None));
        let owned = ack.topic_partitions().unwrap().first().unwrap();
        assert_eq!((owned.topic_id(), owned.partitions().iter().collect()), (id("t"), vec![0, 1]));
        host.answer(response.with_error_code(30).with_error_message(Some("no\nentry")));
        assert!(host.events()[0].ends_with(r"(no\nentry)"));
    }
}

#[test]
fn a_broker_too_old_for_a_setting_is_a_final_error_that_names_it() {
    let mut hosts = [
        (
            Host::new(EAGER.with_instance_id("a"), 4, None),
            "JoinGroup: group.instance.id needs Kafka 2.3",
        ),
        (Host::new(KIP_848, 9, None), "group.protocol=consumer needs Kafka 4.0"),
        (Host::new(KIP_848, 9, Some(0)), "a regex subscription needs Kafka 4.0"),
    ];
    hosts[2].0.member.subscribe_pattern(Duration::ZERO, "t.*").unwrap();
    for (mut host, words) in hosts {
        assert_eq!(host.transmit(1024), Ok(None));
        assert!(
            matches!(&host.events()[..], [error] if error.starts_with("failed") && error.contains(words))
        );
    }
}

#[test]
fn a_request_that_does_not_fit_stays_due() {
    for config in [EAGER, KIP_848] {
        let mut host = Host::new(config, 9, Some(1));
        let Err(connection::Error::BufferTooSmall { needed, .. }) = host.transmit(20) else {
            panic!()
        };
        assert!(host.transmit(needed).unwrap().is_some());
        assert_eq!(host.frame, Host::new(config, 9, Some(1)).send());
    }
}

#[test]
fn a_reply_that_does_not_fit_makes_the_member_leave() {
    let mut host = Host::new(EAGER.with_instance_id("a"), 9, None);
    let ticket = host.transmit(1024).unwrap().unwrap();
    host.answer_with(joined(), |frame| frame.truncate(20));
    assert!(!host.member.is_abandoned(ticket));
    host.send();
    host.answer(LeaveGroupResponse::new());
    assert!(host.events()[0].contains("bytes does not fit"));
}

#[test]
fn a_reply_that_cannot_be_read_is_a_failed_request() {
    let mut host = Host::new(EAGER, 0, None);
    let ticket = host.transmit(1024).unwrap().unwrap();
    host.answer_with(joined(), |frame| frame[14..].fill(0x7f));
    assert!(host.member.is_abandoned(ticket) && host.member.wants_coordinator());
    assert!(host.events()[0].starts_with("warning: bad reply to JoinGroup"));
}

#[test]
fn a_sync_for_another_protocol_is_refused() {
    let mut host = Host::new(EAGER, 9, None);
    host.send();
    host.answer(joined());
    host.send();
    host.answer(SyncGroupResponse::new().with_protocol_name(Some("sticky")));
    host.send();
    host.answer(LeaveGroupResponse::new());
    assert!(host.events()[0].contains("SyncGroup with error 23"));
}
