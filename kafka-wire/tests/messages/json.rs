//! Any message as JSON.

use kafka_wire::inspect::Inspect;
use kafka_wire::messages::alter_client_quotas_request::OpData;
use kafka_wire::messages::metadata_response::MetadataResponseTopic;
use kafka_wire::messages::*;
use kafka_wire::{Json, List, RequestHeader, ResponseHeader, UnknownTags};
use serde_json::{Value, json};

use crate::java::vectors;

fn parsed(json: Json<'_>) -> Value {
    serde_json::from_str(&serde_json::to_string(&json).unwrap()).unwrap()
}

#[test]
fn a_message_shows_the_fields_of_its_version_and_unknown_tags_at_every_depth() {
    let tags = UnknownTags::decode(&[2, 9, 1, 0xaa, 0x80, 1, 0]).unwrap();
    let topic = MetadataResponseTopic::new().with_name(None).with_topic_id([0xfb; 16]);
    let topics = [topic.with_unknown_tags(tags)];
    let response = MetadataResponse::new().with_topics(List::of(&topics)).with_unknown_tags(tags);
    let tags = json!({ "9": "qg==", "128": "" });
    let expected = json!({
        "throttle_time_ms": 0, "brokers": [], "cluster_id": null, "controller_id": -1,
        "topics": [{
            "error_code": 0, "name": null, "topic_id": "-_v7-_v7-_v7-_v7-_v7-w",
            "is_internal": false, "partitions": [], "topic_authorized_operations": i32::MIN,
            "unknown_tags": tags,
        }],
        "unknown_tags": tags,
    });
    assert_eq!(parsed(Json::new(&response, 12)), expected);
}

#[test]
fn a_peers_text_stays_text_on_one_line() {
    let name = "\"},\n\x1b[2J\\é";
    let text =
        serde_json::to_string(&Json::new(&HeartbeatRequest::new().with_group_id(name), 0)).unwrap();
    assert!(!text.contains(['\n', '\x1b']), "{text}");
    assert_eq!(serde_json::from_str::<Value>(&text).unwrap()["group_id"], name);
}

#[test]
fn bytes_are_shown_only_when_asked_for() {
    let request = SaslAuthenticateRequest::new().with_auth_bytes(b"\0me\0secret");
    assert_eq!(parsed(Json::new(&request, 2)), json!({ "auth_bytes": { "size": 10 } }));
    let whole = Json::new(&request, 2).with_bytes();
    assert_eq!(parsed(whole), json!({ "auth_bytes": "AG1lAHNlY3JldA==" }));
}

#[test]
fn a_number_that_json_lacks_is_named() {
    for (value, shown) in
        [(0.5, json!(0.5)), (f64::NAN, json!("NaN")), (f64::NEG_INFINITY, json!("-Infinity"))]
    {
        assert_eq!(parsed(Json::new(&OpData::new().with_value(value), 0))["value"], shown);
    }
}

#[test]
fn every_message_of_every_version_prints_each_of_its_fields() {
    for vector in vectors() {
        let (key, version) = (vector.key, vector.version);
        let check = |message: &dyn Inspect| {
            let json = parsed(Json::new(message, version).with_bytes());
            message.for_each_field(&mut |field, _| {
                let is_shown = json.get(field.name()).is_some();
                assert_eq!(is_shown, field.versions().contains(version), "{field} v{version}");
            });
        };
        if vector.is_request {
            let body = RequestHeader::decode(&vector.frame).unwrap().1;
            check(&AnyRequest::decode(body, key, version).unwrap());
        } else {
            let body = ResponseHeader::decode(&vector.frame, key, version).unwrap().1;
            check(&AnyResponse::decode(body, key, version).unwrap());
        }
    }
}
