//! Two members and a coordinator in one process, on a virtual clock, with no other crate.
//!
//! `cargo run -p kafka-group --example rebalance` prints a KIP-848 group as one member joins and
//! the other leaves. A real host would encode each request where this one calls the coordinator.

use std::error::Error;
use std::time::Duration;

use kafka_group::Fixed;
use kafka_group::coordinator::{self, ConsumerHeartbeatRequest, Coordinator, Identity, Reply};
use kafka_group::member::{
    CloseMode, Config, ConsumerHeartbeatReply, Event, Member, Partitions, Protocol, Request,
};

const TOPIC: &str = "orders";
const TOPIC_ID: [u8; 16] = [7; 16];
const PARTITIONS: u16 = 4;

fn main() -> Result<(), Box<dyn Error>> {
    let config = coordinator::Config::new().with_partitions(1);
    let mut coordinator = Coordinator::new(config, getrandom::u64()?)?;
    coordinator.load(0);
    coordinator.finish_load(Duration::ZERO, 0);
    coordinator.set_topic(TOPIC, TOPIC_ID, PARTITIONS.into());

    let config = Config::new("billing").with_protocol(Protocol::Consumer);
    let mut members = [
        ("a", Member::<Fixed>::new(config, getrandom::u64()?)?),
        ("b", Member::new(config, getrandom::u64()?)?),
    ];
    for second in 0..60 {
        let now = Duration::from_secs(second);
        match second {
            0 => members[0].1.subscribe(now, [TOPIC])?,
            10 => members[1].1.subscribe(now, [TOPIC])?,
            40 => members[0].1.close(now, CloseMode::Default, Duration::from_secs(5)),
            _ => {}
        }
        coordinator.handle_timeout(now);
        for (name, member) in &mut members {
            member.want_more(now);
            if member.wants_coordinator() {
                member.set_coordinator(now, 1);
            }
            exchange(now, member, &mut coordinator);
            if member.metadata_due(now) {
                member.handle_topic(now, TOPIC, TOPIC_ID, PARTITIONS.into(), []);
            }
            handle_events(now, name, member)?;
        }
    }
    assert_eq!(members[1].1.assignment().count(), usize::from(PARTITIONS));
    Ok(())
}

/// Carries one heartbeat, if one is due, to the coordinator, and its reply back.
fn exchange(now: Duration, member: &mut Member<Fixed>, coordinator: &mut Coordinator) {
    let Some((
        ticket,
        Request::ConsumerHeartbeat { identity, rebalance_timeout_ms, topics, owned, .. },
    )) = member.poll_request(now)
    else {
        return;
    };
    let sender = Identity::new(identity.member_id, identity.instance_id);
    let mut request = ConsumerHeartbeatRequest::new(identity.group_id, sender, identity.generation);
    request.rebalance_timeout_ms = rebalance_timeout_ms;
    request.topics = topics.map(|topics| topics.map(String::from).collect());
    request.owned = owned.map(|owned| {
        owned.flat_map(|(id, partitions)| partitions.map(move |index| (id, index))).collect()
    });
    coordinator.handle_request(now, 0, coordinator::Request::ConsumerHeartbeat(request));

    // The coordinator answers once its records are durable, which here they are at once.
    while let Some(write) = coordinator.poll_write() {
        coordinator.handle_appended(write.id(), 0);
        coordinator.handle_durable(0, 0);
    }
    match coordinator.poll_reply() {
        Some((_, Reply::ConsumerHeartbeat(reply))) if reply.error == 0 => {
            let header = ConsumerHeartbeatReply::new(reply.epoch, reply.heartbeat_interval_ms);
            member.handle_consumer_heartbeat(now, ticket, header, reply.assignment);
        }
        Some((_, Reply::ConsumerHeartbeat(reply))) => {
            member.handle_error(now, ticket, reply.error, reply.error_message.as_deref());
        }
        _ => member.handle_failure(now, ticket),
    }
}

fn handle_events(
    now: Duration,
    name: &str,
    member: &mut Member<Fixed>,
) -> Result<(), Box<dyn Error>> {
    let say = |verb: &str, partitions: Partitions<'_>, reason| {
        let indexes: Vec<_> = partitions.map(|partition| partition.partition).collect();
        println!("{:>2} s  {name} {verb} {indexes:?}: {reason}", now.as_secs());
    };
    while let Some(event) = member.poll_event() {
        match event {
            Event::Assigned { partitions, reason, .. } => say("gains", partitions, reason),
            Event::Revoke { partitions, reason, .. } => {
                // This is the moment to finish the work in hand and commit it.
                say("hands over", partitions, reason);
                member.release(now);
            }
            Event::Lost { partitions, reason, .. } => say("has lost", partitions, reason),
            Event::Failed(error) => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}
