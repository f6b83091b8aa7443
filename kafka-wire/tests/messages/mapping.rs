//! Names and addresses that change as a message is written.

use arbitrary::Unstructured;
use bytes::Bytes;
use kafka_wire::fuzzing::{RequestFrame, ResponseFrame};
use kafka_wire::inspect::{Entity, Field, Inspect, Value};
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::*;
use kafka_wire::proxy::{Mapping, Text};
use kafka_wire::{ApiKey, EncodeErrorKind, List, RequestHeader, ResponseHeader, Sink};

use crate::java::vectors;

struct Unchanged;

impl Mapping for Unchanged {}

/// Says what it was told of each name, and hides those that start with `!`.
struct Marking;

impl Mapping for Marking {
    fn name(&self, entity: Entity, name: &str, out: &mut Text<'_>) {
        if name.starts_with('!') { out.hide() } else { write!(out, "{entity:?}:{name}") }
    }

    fn address(&self, broker_id: i32, host: &str, port: i32, out: &mut Text<'_>) -> i32 {
        write!(out, "{broker_id}@{host}:{port}");
        7
    }

    fn broker_id(&self, id: i32) -> i32 {
        id ^ 1
    }
}

/// A frame, without its size, written again through `mapping`. That must not allocate, and must
/// give the exact size for a buffer that is too small.
fn map(
    is_request: bool,
    key: ApiKey,
    version: i16,
    frame: &[u8],
    mapping: &dyn Mapping,
) -> Vec<u8> {
    let encode = |buffer: &mut [u8]| {
        if is_request {
            let (header, body) = RequestHeader::decode(frame).unwrap();
            let request = AnyRequest::decode(body, key, version).unwrap();
            request.mapped(mapping).encode_frame(&header, buffer)
        } else {
            let (header, body) = ResponseHeader::decode(frame, key, version).unwrap();
            let response = AnyResponse::decode(body, key, version).unwrap();
            response.mapped(mapping).encode_frame(version, &header, buffer)
        }
    };
    let mut buffer = vec![0; encode(&mut [0; 7]).unwrap_err().needed().unwrap()];
    let counts = allocation_counter::measure(|| assert_eq!(encode(&mut buffer), Ok(buffer.len())));
    assert_eq!(counts.count_total, 0);
    buffer.split_off(4)
}

/// Every number, string and null that the version has, in order.
fn leaves(
    is_request: bool,
    key: ApiKey,
    version: i16,
    frame: &[u8],
) -> Vec<(&'static Field, String)> {
    fn walk(
        field: &'static Field,
        value: Value<'_>,
        version: i16,
        out: &mut Vec<(&'static Field, String)>,
    ) {
        match value {
            _ if !field.versions().contains(version) => {}
            Value::List(list) => list.for_each_value(&mut |it| walk(field, it, version, out)),
            Value::Struct(it) => it.for_each_field(&mut |field, it| walk(field, it, version, out)),
            Value::String(text) => out.push((field, text.into())),
            Value::Null => {}
            _ => out.push((field, format!("{value:?}"))),
        }
    }
    let mut out = Vec::new();
    let visit = &mut |field, value: Value<'_>| walk(field, value, version, &mut out);
    if is_request {
        let body = RequestHeader::decode(frame).unwrap().1;
        AnyRequest::decode(body, key, version).unwrap().for_each_field(visit);
    } else {
        let body = ResponseHeader::decode(frame, key, version).unwrap().1;
        AnyResponse::decode(body, key, version).unwrap().for_each_field(visit);
    }
    out
}

#[test]
fn a_mapping_that_changes_nothing_gives_javas_bytes() {
    // A mapped ApiVersions response also loses the APIs that this build cannot read.
    for it in vectors().filter(|it| it.is_request || it.key != ApiKey::API_VERSIONS) {
        let mapped = map(it.is_request, it.key, it.version, &it.frame, &Unchanged);
        assert_eq!(mapped, it.frame, "{} v{}", it.key, it.version);
    }
}

#[test]
fn every_name_in_every_version_of_every_api_is_mapped_and_nothing_else_changes() {
    let (mut rng, mut entropy, mut names) = (fastrand::Rng::with_seed(2), [0; 400], 0);
    let all = vectors().filter(|it| it.is_request || it.key != ApiKey::API_VERSIONS);
    for (is_request, key, version) in all.flat_map(|it| [(it.is_request, it.key, it.version); 6]) {
        rng.fill(&mut entropy);
        let source = &mut Unstructured::new(&entropy);
        let frame = match is_request {
            true => RequestFrame::of(source, key, version).unwrap().bytes()[4..].to_vec(),
            false => ResponseFrame::of(source, key, version).unwrap().bytes()[4..].to_vec(),
        };
        let before = leaves(is_request, key, version, &frame);
        let after =
            leaves(is_request, key, version, &map(is_request, key, version, &frame, &Marking));
        assert_eq!(before.len(), after.len(), "{key} v{version}");
        for ((field, old), (_, new)) in before.into_iter().zip(after) {
            let expected = match field.entity() {
                // These depend on the fields beside them, and have tests of their own.
                Some(Entity::CoordinatorKey) => continue,
                None if ["host", "port"].contains(&field.name()) => continue,
                None if field.name().starts_with("resource_name") => continue,
                None | Some(Entity::ProducerId) => old,
                Some(Entity::BrokerId) if old.starts_with('-') => old,
                // Its tagged `current_leader` reads as broker 0 when it is absent, and stays absent.
                Some(Entity::BrokerId) if key == ApiKey::FETCH_SNAPSHOT && old == "0" => continue,
                Some(Entity::BrokerId) => (old.parse::<i32>().unwrap() ^ 1).to_string(),
                Some(entity) if !old.is_empty() => {
                    names += 1;
                    format!("{entity:?}:{old}")
                }
                Some(entity @ (Entity::GroupId | Entity::TransactionalId)) => {
                    format!("{entity:?}:")
                }
                Some(_) => old,
            };
            assert_eq!(new, expected, "{key} v{version}, {field}");
        }
    }
    assert!(names > 3000, "{names}");
}

/// The values of the fields called `name`, after `Marking`.
fn request_values(request: AnyRequest<'_>, version: i16, name: &str) -> Vec<String> {
    let (header, mut frame) = (RequestHeader::new(request.key(), version, 1), Vec::new());
    request.mapped(&Marking).encode_frame_to_vec(&header, &mut frame).unwrap();
    named(leaves(true, request.key(), version, &frame[4..]), name)
}

fn response_values(response: AnyResponse<'_>, version: i16, name: &str) -> Vec<String> {
    let (header, mut frame) = (ResponseHeader::new(1), Vec::new());
    response.mapped(&Marking).encode_frame_to_vec(version, &header, &mut frame).unwrap();
    named(leaves(false, response.key(), version, &frame[4..]), name)
}

fn named(leaves: Vec<(&Field, String)>, name: &str) -> Vec<String> {
    leaves.into_iter().filter(|(field, _)| field.name() == name).map(|(_, value)| value).collect()
}

#[test]
fn a_coordinators_key_is_what_the_type_after_it_says() {
    for (key_type, expected) in
        [(0, "GroupId:k"), (1, "TransactionalId:k"), (2, "CoordinatorKey:k")]
    {
        let request = FindCoordinatorRequest::new().with_key_type(key_type);
        let old = AnyRequest::FindCoordinator(request.with_key("k"));
        assert_eq!(request_values(old, 3, "key"), [expected]);
        let new = AnyRequest::FindCoordinator(request.with_coordinator_keys(List::of(&["k"])));
        assert_eq!(request_values(new, 4, "coordinator_keys"), [expected]);
    }
}

#[test]
fn a_resources_name_is_what_its_type_says() {
    let resources = [(2, "t"), (32, "g"), (4, "6"), (4, ""), (16, "m")].map(|(kind, name)| {
        let resource = list_config_resources_response::ConfigResource::new();
        resource.with_resource_type(kind).with_resource_name(name)
    });
    let response = ListConfigResourcesResponse::new().with_config_resources(List::of(&resources));
    let names = response_values(AnyResponse::ListConfigResources(response), 1, "resource_name");
    assert_eq!(names, ["TopicName:t", "GroupId:g", "7", "", "m"]);

    let acls = [1, 2, 3, 4, 5].map(|kind| {
        create_acls_request::AclCreation::new().with_resource_type(kind).with_resource_name("n")
    });
    let request = AnyRequest::CreateAcls(CreateAclsRequest::new().with_creations(List::of(&acls)));
    let names = request_values(request, 3, "resource_name");
    assert_eq!(names, ["AnyResource:n", "TopicName:n", "GroupId:n", "n", "TransactionalId:n"]);
}

#[test]
fn every_address_that_leads_a_client_to_a_broker_is_mapped() {
    macro_rules! check {
        ($api:ident $response:ident $set:ident $node:path, $id:ident, $version:literal) => {{
            use $node as Node;
            let node = Node::new().$id(4).with_host("h");
            let nodes = [node.with_port(9092), node.$id(-1).with_host("").with_port(-1)];
            let response = AnyResponse::$api($response::new().$set(List::of(&nodes)));
            assert_eq!(response_values(response, $version, "host"), ["4@h:9092", ""]);
            assert_eq!(response_values(response, $version, "port"), ["7", "-1"]);
        }};
    }
    check!(Metadata MetadataResponse with_brokers metadata_response::MetadataResponseBroker, with_node_id, 0);
    check!(DescribeCluster DescribeClusterResponse with_brokers describe_cluster_response::DescribeClusterBroker, with_broker_id, 1);
    check!(FindCoordinator FindCoordinatorResponse with_coordinators find_coordinator_response::Coordinator, with_node_id, 4);
    check!(Produce ProduceResponse with_node_endpoints produce_response::NodeEndpoint, with_node_id, 10);
    check!(Fetch FetchResponse with_node_endpoints fetch_response::NodeEndpoint, with_node_id, 16);
    check!(ShareFetch ShareFetchResponse with_node_endpoints share_fetch_response::NodeEndpoint, with_node_id, 1);
    check!(ShareAcknowledge ShareAcknowledgeResponse with_node_endpoints share_acknowledge_response::NodeEndpoint, with_node_id, 1);

    let old = FindCoordinatorResponse::new().with_node_id(4).with_host("h").with_port(9092);
    let values = |name| response_values(AnyResponse::FindCoordinator(old), 3, name);
    assert_eq!(["node_id", "host", "port"].map(values), [["5"], ["4@h:9092"], ["7"]]);
}

#[test]
fn a_hidden_name_takes_its_element_with_it_and_large_payloads_are_still_shared() {
    let records = Bytes::from(vec![1; 2000]);
    let partitions = [PartitionProduceData::new().with_records(Some(&records))];
    // Enough that the count needs a second byte.
    let names = || (0..400).map(|index| format!("{}t{index}", ["!", "", "!"][index % 3]));
    let topics_of = |out: &mut Sink<TopicProduceData>, names: &mut dyn Iterator<Item = String>| {
        let topic = TopicProduceData::new().with_partition_data(List::of(&partitions));
        names.for_each(|name| out.push(topic.with_name(&name)));
    };
    let all = |out: &mut Sink<TopicProduceData>| topics_of(out, &mut names());
    let shown = |out: &mut Sink<TopicProduceData>| {
        let shown = names().filter(|name| !name.starts_with('!'));
        topics_of(out, &mut shown.map(|name| format!("TopicName:{name}")));
    };
    let request = |topics| AnyRequest::Produce(ProduceRequest::new().with_topic_data(topics));
    for version in [8, 9] {
        let (header, mut expected) = (RequestHeader::new(ApiKey::PRODUCE, version, 1), Vec::new());
        request(List::from_fn(&shown)).encode_frame_to_vec(&header, &mut expected).unwrap();
        let mapped = request(List::from_fn(&all)).mapped(&Marking);
        let chunks = mapped.encode_frame_shared(&header, std::slice::from_ref(&records)).unwrap();
        assert_eq!(chunks.concat(), expected);
        assert_eq!(chunks.iter().filter(|it| it.as_ptr() == records.as_ptr()).count(), 133);
    }
}

#[test]
fn a_name_that_cannot_be_left_out_or_grows_too_long_is_an_error_that_names_its_field() {
    let header = RequestHeader::new(ApiKey::HEARTBEAT, 4, 1);
    let longest = "g".repeat(i16::MAX as usize);
    for (group, kind) in
        [("!g", EncodeErrorKind::Hidden), (&longest, EncodeErrorKind::StringTooLong)]
    {
        let request = AnyRequest::Heartbeat(HeartbeatRequest::new().with_group_id(group));
        let error = request.mapped(&Marking).encode_frame(&header, &mut [0; 64]).unwrap_err();
        assert_eq!(error.kind(), kind);
        assert!(error.to_string().contains("HeartbeatRequest.group_id"), "{error}");
    }
}
