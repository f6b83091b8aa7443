//! A tenant's prefix on any message, and on any pattern.

use kafka_fuzz::check_text;
use kafka_group::pattern::TopicPattern;
use kafka_wire::inspect::{Entity, Field, Inspect, Value};
use kafka_wire::messages::{AnyRequest, AnyResponse, ConsumerGroupHeartbeatRequest};
use kafka_wire::proxy::{Mapping, Tenant, Text};
use kafka_wire::{ApiKey, EncodeErrorKind, Message, RequestHeader, ResponseHeader};

/// The fuzzer's strings often start with it.
const PREFIX: &str = "a";

struct Unchanged;

impl Mapping for Unchanged {}

/// What a broker does for a tenant: it answers with the names that it was given.
struct Prefixing;

impl Mapping for Prefixing {
    fn name(&self, _: Entity, name: &str, out: &mut Text<'_>) {
        write!(out, "{PREFIX}{name}");
    }
}

const TENANT: Tenant<'static> = Tenant::new(PREFIX, &Unchanged);

/// The topics, groups and transactional ids that are on the wire, with their entities.
fn names(message: &dyn Inspect, version: i16) -> Vec<(Entity, String)> {
    use Entity::{GroupId, TopicName, TransactionalId};
    fn walk(field: &Field, value: Value<'_>, version: i16, out: &mut Vec<(Entity, String)>) {
        match (value, field.entity()) {
            _ if !field.versions().contains(version) => {}
            (Value::List(it), _) => it.for_each_value(&mut |it| walk(field, it, version, out)),
            (Value::Struct(it), _) => it.for_each_field(&mut |of, it| walk(of, it, version, out)),
            (Value::String(""), Some(TopicName)) => {}
            (Value::String(name), Some(entity @ (TopicName | GroupId | TransactionalId))) => {
                out.push((entity, name.into()));
            }
            _ => {}
        }
    }
    let mut out = Vec::new();
    message.for_each_field(&mut |field, value| walk(field, value, version, &mut out));
    out
}

/// Every name reaches the broker with the prefix.
pub fn request(header: &RequestHeader<'_>, request: AnyRequest<'_>) {
    let (version, mut frame) = (header.api_version(), Vec::new());
    let mapped = TENANT.request(request);
    if let Err(error) = mapped.encode_frame_to_vec(header, &mut frame) {
        return assert_eq!(error.kind(), EncodeErrorKind::StringTooLong);
    }
    assert_eq!(mapped.encode_frame_shared(header, &[]).unwrap().concat(), frame);
    let body = RequestHeader::decode(&frame[4..]).unwrap().1;
    let sent = names(&AnyRequest::decode(body, request.key(), version).unwrap(), version);
    let given = names(&request, version).into_iter();
    let expected: Vec<_> =
        given.map(|(entity, name)| (entity, format!("{PREFIX}{name}"))).collect();
    // A request for all topics gains a cursor.
    let gained = [(Entity::TopicName, format!("{PREFIX}-"))];
    assert!(
        sent == expected || request.key() == ApiKey::DESCRIBE_TOPIC_PARTITIONS && sent == gained
    );
}

/// The client sees only names that had the prefix. If all had it, it sees them all.
pub fn response(version: i16, header: &ResponseHeader<'_>, response: AnyResponse<'_>) {
    let key = response.key();
    fn read(frame: &[u8], key: ApiKey, version: i16) -> AnyResponse<'_> {
        let body = ResponseHeader::decode(&frame[4..], key, version).unwrap().1;
        AnyResponse::decode(body, key, version).unwrap()
    }
    let (sent, mut frame) = (names(&response, version), Vec::new());
    match TENANT.response(response).encode_frame_to_vec(version, header, &mut frame) {
        Ok(_) => {
            let mut sent = sent.iter();
            for (entity, name) in names(&read(&frame, key, version), version) {
                let original = (entity, format!("{PREFIX}{name}"));
                assert!(sent.any(|it| *it == original), "{original:?}");
            }
        }
        Err(error) => assert_eq!(error.kind(), EncodeErrorKind::Hidden, "{}", check_text(&error)),
    }

    // `Prefixing` does not write patterns as a tenant does, so a member with one would be hidden.
    let has_patterns =
        [ApiKey::CONSUMER_GROUP_DESCRIBE, ApiKey::STREAMS_GROUP_DESCRIBE].contains(&key);
    let (mut prefixed, mut frame) = (Vec::new(), Vec::new());
    let written = response.mapped(&Prefixing).encode_frame_to_vec(version, header, &mut prefixed);
    if written.is_ok() && !has_patterns {
        let mapped = TENANT.response(read(&prefixed, key, version));
        mapped.encode_frame_to_vec(version, header, &mut frame).unwrap();
        assert_eq!(names(&read(&frame, key, version), version), sent);
    }
}

/// A pattern never matches a name without the prefix, and otherwise matches what it did.
pub fn pattern(given: &str) {
    if given.is_empty() || given.len() > 40 {
        return;
    }
    let request = ConsumerGroupHeartbeatRequest::new().with_subscribed_topic_regex(Some(given));
    let (header, mut frame) =
        (RequestHeader::new(ApiKey::CONSUMER_GROUP_HEARTBEAT, 1, 1), Vec::new());
    let mapped = TENANT.request(AnyRequest::ConsumerGroupHeartbeat(request));
    mapped.encode_frame_to_vec(&header, &mut frame).unwrap();
    let body = RequestHeader::decode(&frame[4..]).unwrap().1;
    let sent = ConsumerGroupHeartbeatRequest::decode(body, 1).unwrap().subscribed_topic_regex();
    let Ok(mut sent) = TopicPattern::new(sent.unwrap()) else { return };

    // What looks at the text before it means something else after a prefix.
    let rest = given.strip_prefix('^').unwrap_or(given);
    let looks_back = ["^", r"\A", r"\b", r"\B"].iter().any(|it| rest.contains(it));
    let mut original = TopicPattern::new(given).ok().filter(|_| !looks_back);
    for name in ["x", "y", "xy", "x.y", "X", "7", "x-7", "_"] {
        assert!(!sent.matches(name), "{given:?} matches {name}");
        if let Some(original) = &mut original {
            assert_eq!(
                sent.matches(&format!("{PREFIX}{name}")),
                original.matches(name),
                "{given:?}"
            );
        }
    }
}
