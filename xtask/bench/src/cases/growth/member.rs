//! A group's member alone, as a host with its own codec drives it.

use anyhow::{Context, Result, ensure};
use kafka_group::Heap;
use kafka_group::assignor::SubscriptionWriter;
use kafka_group::member::{
    Config, ConsumerHeartbeatReply, Event, JoinReply, Member, Peer, Protocol, Request, Ticket,
};

use super::{NOW, Step, topic_names};

const CLASSIC: Config<'_> = Config::new("g").with_protocol(Protocol::Classic);

/// A KIP-848 member whose pattern gets it 10,000 topics, which it is then told of one by one.
pub fn named_topics(tenths: usize) -> Result<Step> {
    let names = topic_names(tenths * 1000);
    let mut random = fastrand::Rng::with_seed(1);
    let ids = Vec::from_iter(names.iter().map(|_| random.u128(1..).to_be_bytes()));
    let mut member = Member::<Heap>::new(Config::new("g").with_protocol(Protocol::Consumer), 1)?;
    member.subscribe_pattern(NOW, "orders-.*")?;
    let (ticket, reply) = (next_ticket(&mut member)?, ConsumerHeartbeatReply::new(1, 5000));
    member.handle_consumer_heartbeat(NOW, ticket, reply, Some(ids.iter().map(|id| (*id, 0))));
    for (name, id) in names.iter().zip(ids) {
        member.handle_topic(NOW, name, id, 1, []);
    }
    while member.poll_event().is_some() {}
    ensure!(member.assignment().count() == names.len(), "a topic is missing");
    Ok(idle(member))
}

/// A classic leader that assigns the 10,000 topics of another member, and forgets them when that
/// member has gone.
pub fn leader_topics(tenths: usize) -> Result<Step> {
    let names = topic_names(tenths * 1000);
    let mut member = Member::<Heap>::new(CLASSIC, 1)?;
    member.subscribe(NOW, ["own"])?;
    let own = subscription(&["own".into()])?;
    let other = subscription(&names)?;
    let peers = [Peer::new("leader", None, &own), Peer::new("other", None, &other)];
    for (generation, peers, topics) in [(1, &peers[..], names.len() + 1), (2, &peers[..1], 1)] {
        let reply = JoinReply::new("leader", generation, "leader", "range");
        let ticket = next_ticket(&mut member)?;
        member.handle_join(NOW, ticket, reply, peers.iter().copied());
        let wanted = Vec::from_iter(member.metadata_topics().map(String::from));
        ensure!(wanted.len() == topics, "it asks for {} topics", wanted.len());
        wanted.iter().for_each(|name| member.handle_topic(NOW, name, [0; 16], 1, []));
        let ticket = sync_ticket(&mut member, peers.len())?;
        member.handle_sync(NOW, ticket, &[]);
        member.rejoin(NOW);
        while member.poll_event().is_some() {}
    }
    Ok(idle(member))
}

/// The leader of 10,000 members of another protocol type, whose host gives each an assignment.
pub fn opaque_members(tenths: usize) -> Result<Step> {
    let ids = Vec::from_iter((0..tenths * 1000).map(|index| format!("member-{index}")));
    let mut member = Member::<Heap>::new(CLASSIC.with_protocol_type("connect"), 1)?;
    member.offer(NOW, &[("v1", &[])])?;
    let (ticket, reply) = (next_ticket(&mut member)?, JoinReply::new(&ids[0], 1, &ids[0], "v1"));
    member.handle_join(NOW, ticket, reply, ids.iter().map(|id| Peer::new(id, None, &[])));
    ensure!(matches!(member.poll_event(), Some(Event::Lead)), "it does not lead");
    member.assign(NOW, ids.iter().rev().map(|id| (&**id, id.as_bytes())))?;
    sync_ticket(&mut member, ids.len())?;
    Ok(idle(member))
}

fn subscription(names: &[String]) -> Result<Vec<u8>> {
    let mut bytes = vec![0; 32 * (names.len() + 1)];
    let len = SubscriptionWriter::new().write(names.iter().map(|it| &**it), [], &mut bytes)?;
    bytes.truncate(len);
    Ok(bytes)
}

fn next_ticket(member: &mut Member<Heap>) -> Result<Ticket> {
    member.set_coordinator(NOW, 0);
    Ok(member.poll_request(NOW).context("it has no request")?.0)
}

fn sync_ticket(member: &mut Member<Heap>, members: usize) -> Result<Ticket> {
    let Some((ticket, Request::Sync { assignments, .. })) = member.poll_request(NOW) else {
        anyhow::bail!("it does not sync");
    };
    ensure!(assignments.filter(|(_, it)| !it.is_empty()).count() == members, "one gets nothing");
    Ok(ticket)
}

fn idle(member: Member<Heap>) -> Step {
    Box::new(move || Ok(member.poll_timeout().is_some().into()))
}
