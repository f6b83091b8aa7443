//! A record of everything that the members of one test send and report, in short words.

use std::cell::RefCell;
use std::time::Duration;

use kafka_group::assignor::{Assignment, Subscription};
use kafka_group::member::{Event, Partitions, Reason, Request};

thread_local!(static TRACE: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) });

pub fn of(story: impl FnOnce()) -> Vec<String> {
    story();
    TRACE.take()
}

pub fn note(now: Duration, what: &impl std::fmt::Debug) {
    TRACE.with_borrow_mut(|trace| trace.push(format!("{now:?} {what:?}")));
}

/// Test topics have one-letter names, and that letter for their id. `t0` is partition 0 of `t`.
pub fn id(topic: &str) -> [u8; 16] {
    [topic.as_bytes()[0]; 16]
}

pub fn parse(partitions: &str) -> impl Iterator<Item = (&str, i32)> + Clone {
    partitions.split_whitespace().map(|name| (&name[..1], name[1..].parse().unwrap()))
}

pub fn list<T: std::fmt::Display>(partitions: impl Iterator<Item = (T, i32)>) -> String {
    partitions.map(|(topic, index)| format!("{topic}{index}")).collect::<Vec<_>>().join(" ")
}

pub fn names(partitions: Partitions<'_>) -> String {
    list(partitions.map(|partition| (partition.topic, partition.partition)))
}

pub fn event(event: Event<'_>) -> String {
    let (verb, partitions, reason): (_, _, Reason) = match event {
        Event::Assigned { partitions, reason, .. } => ("assigned", partitions, reason),
        Event::Revoke { partitions, reason, .. } => ("revoke", partitions, reason),
        Event::Lost { partitions, reason, .. } => ("lost", partitions, reason),
        Event::Problem(error) => return format!("warning: {error}"),
        Event::Failed(error) => return format!("failed: {error}"),
        other => return format!("{other:?}").to_lowercase(),
    };
    let reason = format!("{reason:?}");
    format!("{verb} [{}] {}", names(partitions), reason.split(' ').next().unwrap())
}

pub fn request(request: Request<'_>) -> String {
    match request {
        Request::Join { identity, protocol_type: "consumer", mut protocols, .. } => {
            let subscription = Subscription::parse(protocols.next().unwrap().1).unwrap();
            let topics = subscription.topics().collect::<Vec<_>>().join(" ");
            let owned = list(subscription.owned());
            format!("join '{}' to [{topics}] owning [{owned}]", identity.member_id)
        }
        Request::Join { identity, protocols, .. } => {
            format!("join '{}' {protocols:?}", identity.member_id)
        }
        Request::Sync { identity, protocol_type, assignments, .. } => {
            let shares = assignments.map(|(member, bytes)| match protocol_type {
                "consumer" => {
                    format!(" {member}[{}]", list(Assignment::parse(bytes).unwrap().partitions()))
                }
                _ => format!(" {member}{bytes:?}"),
            });
            format!("sync {}{}", identity.generation, shares.collect::<String>())
        }
        Request::Heartbeat { identity, .. } => format!("heartbeat {}", identity.generation),
        Request::Describe { .. } => "describe".into(),
        Request::Leave { identity, .. } => format!("leave '{}'", identity.member_id),
        Request::ConsumerHeartbeat {
            identity, rebalance_timeout_ms, topics, regex, owned, ..
        } => {
            let mut text = format!("epoch {}", identity.generation);
            if rebalance_timeout_ms.is_some() {
                text += " full";
            }
            if let Some(topics) = topics {
                text +=
                    &format!(" to [{}{}]", topics.collect::<Vec<_>>().join(" "), regex.unwrap());
            }
            if let Some(owned) = owned {
                let owned = owned
                    .flat_map(|(id, indexes)| indexes.map(move |index| (char::from(id[0]), index)));
                text += &format!(" owning [{}]", list(owned));
            }
            text
        }
        other => panic!("unknown request {other:?}"),
    }
}
