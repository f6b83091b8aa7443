//! `kafka-group` alone, on another crate's codec: a classic member on one blocking socket.
//!
//! Usage: `other-codec-example HOST:PORT TOPIC GROUP COUNT`, with the group's coordinator. It
//! prints its first COUNT assignments and leaves.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use kafka_group::Heap;
use kafka_group::member::{CloseMode, Config, Event, JoinReply, Member, Peer, Request};
use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::sync_group_request::SyncGroupRequestAssignment;
use kafka_protocol::messages::{self as api, RequestHeader, ResponseHeader};
use kafka_protocol::protocol::{self, Decodable, Encodable, HeaderVersion, StrBytes};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [address, topic, group, count] = &args[..] else {
        return Err("usage: other-codec-example HOST:PORT TOPIC GROUP COUNT".into());
    };
    let (mut broker, mut left) = (Broker(TcpStream::connect(address)?), count.parse::<u32>()?);
    let config = Config::new(group).with_heartbeat_interval(Duration::from_millis(500));
    let (mut member, start) = (Member::<Heap>::new(config, getrandom::u64()?)?, Instant::now());
    member.subscribe(start.elapsed(), [topic.as_str()])?;
    loop {
        let now = start.elapsed();
        member.want_more(now);
        while let Some(event) = member.poll_event() {
            match event {
                Event::Assigned { partitions, .. } => {
                    println!("{:?}", Vec::from_iter(partitions.map(|it| it.partition)));
                    left = left.saturating_sub(1);
                    if left == 0 {
                        member.close(now, CloseMode::Default, Duration::from_secs(10));
                    }
                }
                Event::Revoke { .. } => member.release(now),
                Event::Failed(error) => return Err(error.into()),
                Event::Closed => return Ok(()),
                _ => {}
            }
        }
        if member.wants_coordinator() {
            let found =
                broker.call(2, &api::FindCoordinatorRequest::default().with_key(text(group)))?;
            member.set_coordinator(now, found.node_id.0);
        }
        if member.metadata_due(now) {
            describe_topics(&mut member, &mut broker, now)?;
        }
        if !exchange(&mut member, &mut broker, start)? {
            thread::sleep(member.poll_timeout().unwrap_or(now).saturating_sub(start.elapsed()));
        }
    }
}

fn describe_topics(member: &mut Member<Heap>, broker: &mut Broker, now: Duration) -> Result {
    let ask = |name| MetadataRequestTopic::default().with_name(Some(text(name).into()));
    let topics = Some(member.metadata_topics().map(ask).collect());
    for topic in broker.call(4, &api::MetadataRequest::default().with_topics(topics))?.topics {
        let name = topic.name.unwrap_or_default();
        member.handle_topic(now, &name, [0; 16], topic.partitions.len() as u32, []);
    }
    Ok(())
}

/// Sends the request that is due and hands back its reply. Says whether there was one.
fn exchange(member: &mut Member<Heap>, broker: &mut Broker, start: Instant) -> Result<bool> {
    let Some((ticket, request)) = member.poll_request(start.elapsed()) else { return Ok(false) };
    let error = match request {
        Request::Join {
            identity,
            session_timeout_ms,
            rebalance_timeout_ms,
            protocol_type,
            protocols,
            ..
        } => {
            let offer = |(name, metadata)| {
                let offer = JoinGroupRequestProtocol::default().with_name(text(name));
                offer.with_metadata(Bytes::copy_from_slice(metadata))
            };
            let join = api::JoinGroupRequest::default()
                .with_group_id(text(identity.group_id).into())
                .with_member_id(text(identity.member_id))
                .with_session_timeout_ms(session_timeout_ms)
                .with_rebalance_timeout_ms(rebalance_timeout_ms)
                .with_protocol_type(text(protocol_type))
                .with_protocols(protocols.map(offer).collect());
            let it = broker.call(4, &join)?;
            let elected = it.protocol_name.unwrap_or_default();
            let reply = JoinReply::new(&it.member_id, it.generation_id, &it.leader, &elected);
            let peers =
                it.members.iter().map(|peer| Peer::new(&peer.member_id, None, &peer.metadata));
            member.handle_join(
                start.elapsed(),
                ticket,
                reply.with_error_code(it.error_code),
                peers,
            );
            0
        }
        Request::Sync { identity, assignments, .. } => {
            let share = |(id, bytes)| {
                let share = SyncGroupRequestAssignment::default().with_member_id(text(id));
                share.with_assignment(Bytes::copy_from_slice(bytes))
            };
            let sync = api::SyncGroupRequest::default()
                .with_group_id(text(identity.group_id).into())
                .with_member_id(text(identity.member_id))
                .with_generation_id(identity.generation)
                .with_assignments(assignments.map(share).collect());
            let reply = broker.call(2, &sync)?;
            if reply.error_code == 0 {
                member.handle_sync(start.elapsed(), ticket, &reply.assignment);
            }
            reply.error_code
        }
        Request::Heartbeat { identity, .. } => {
            let beat = api::HeartbeatRequest::default()
                .with_group_id(text(identity.group_id).into())
                .with_member_id(text(identity.member_id))
                .with_generation_id(identity.generation);
            let error = broker.call(2, &beat)?.error_code;
            if error == 0 {
                member.handle_heartbeat(start.elapsed(), ticket);
            }
            error
        }
        Request::Leave { identity, .. } => {
            let leave =
                api::LeaveGroupRequest::default().with_group_id(text(identity.group_id).into());
            broker.call(2, &leave.with_member_id(text(identity.member_id)))?;
            member.handle_leave(start.elapsed(), ticket);
            0
        }
        other => return Err(format!("a dynamic classic member does not send {other:?}").into()),
    };
    if error != 0 {
        member.handle_error(start.elapsed(), ticket, error, None);
    }
    Ok(true)
}

fn text(text: &str) -> StrBytes {
    StrBytes::from_string(text.into())
}

struct Broker(TcpStream);

impl Broker {
    fn call<R: protocol::Request>(&mut self, version: i16, request: &R) -> Result<R::Response> {
        let header = RequestHeader::default().with_request_api_key(R::KEY);
        let header =
            header.with_request_api_version(version).with_client_id(Some(text("other-codec")));
        let mut body = BytesMut::new();
        header.encode(&mut body, R::header_version(version))?;
        request.encode(&mut body, version)?;
        self.0.write_all(&[&(body.len() as u32).to_be_bytes(), &body[..]].concat())?;

        let (mut prefix, mut reply) = ([0; 4], Vec::new());
        self.0.read_exact(&mut prefix)?;
        (&self.0).take(u32::from_be_bytes(prefix).into()).read_to_end(&mut reply)?;
        let mut reply = Bytes::from(reply);
        ResponseHeader::decode(&mut reply, R::Response::header_version(version))?;
        Ok(R::Response::decode(&mut reply, version)?)
    }
}
