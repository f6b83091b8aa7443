//! A tenant's view of a cluster.

use kafka_wire::messages::api_versions_response::ApiVersion;
use kafka_wire::messages::*;
use kafka_wire::proxy::{Mapping, Tenant};
use kafka_wire::{ApiKey, List, Owned, RequestHeader, ResponseHeader};

use crate::hex;

struct SameAddresses;

impl Mapping for SameAddresses {}

const TENANT: Tenant<'static> = Tenant::new("a.", &SameAddresses);

/// What the broker gets, as the type that `$request` has.
macro_rules! to_broker {
    ($api:ident($request:expr), $version:expr) => {{
        let (request, mut frame) = (AnyRequest::$api($request), Vec::new());
        let header = RequestHeader::new(request.key(), $version, 1);
        TENANT.request(request).encode_frame_to_vec(&header, &mut frame).unwrap();
        let body = RequestHeader::decode(&frame[4..]).unwrap().1;
        let Ok(AnyRequest::$api(sent)) = AnyRequest::decode(body, request.key(), $version) else {
            panic!("{frame:?}")
        };
        Owned::new(&sent, $version).unwrap()
    }};
}

macro_rules! to_client {
    ($api:ident($response:expr), $version:expr) => {{
        let (response, mut frame) = (AnyResponse::$api($response), Vec::new());
        let header = ResponseHeader::new(1);
        TENANT.response(response).encode_frame_to_vec($version, &header, &mut frame).unwrap();
        let body = ResponseHeader::decode(&frame[4..], response.key(), $version).unwrap().1;
        let Ok(AnyResponse::$api(sent)) = AnyResponse::decode(body, response.key(), $version)
        else {
            panic!("{frame:?}")
        };
        Owned::new(&sent, $version).unwrap()
    }};
}

#[test]
fn other_tenants_topics_are_left_out_and_one_that_was_asked_for_by_id_is_not() {
    let names = [Some("b.x"), Some("a.x"), Some("a."), Some("__consumer_offsets"), None, Some("")];
    let topics = names.map(|name| metadata_response::MetadataResponseTopic::new().with_name(name));
    let shown = to_client!(Metadata(MetadataResponse::new().with_topics(List::of(&topics))), 12);
    assert!(shown.get().topics().iter().map(|topic| topic.name()).eq([Some("x"), None, Some("")]));
}

#[test]
fn the_empty_group_id_is_a_tenants_own_too() {
    let sent = to_broker!(OffsetCommit(OffsetCommitRequest::new()), 8);
    assert_eq!(sent.get().group_id(), "a.");
}

fn pattern_for_broker(pattern: &str) -> String {
    let request = ConsumerGroupHeartbeatRequest::new().with_subscribed_topic_regex(Some(pattern));
    to_broker!(ConsumerGroupHeartbeat(request), 1).get().subscribed_topic_regex().unwrap().into()
}

#[test]
fn a_pattern_applies_to_what_follows_the_prefix_and_is_described_as_it_was_given() {
    use consumer_group_describe_response::{DescribedGroup, Member};
    for (given, sent) in [
        ("", ""),
        ("x|y.*", r"a\.(?:x|y.*)"),
        ("(^x.*)|(^y$)", r"a\.(?:((?:)x.*)|((?:)y$))"),
        (r"[^)^][]^(][[:^alpha:])]\)\^\p{^Greek}", r"a\.(?:[^)^][]^(][[:^alpha:])]\)\^\p{^Greek})"),
        (r"\Q^)\E(é)", r"a\.(?:\Q^)\E(é))"),
    ] {
        assert_eq!(pattern_for_broker(given), sent);
        let members =
            [sent, r"b\.(?:x)"].map(|it| Member::new().with_subscribed_topic_regex(Some(it)));
        let groups = [DescribedGroup::new().with_group_id("a.g").with_members(List::of(&members))];
        let response = ConsumerGroupDescribeResponse::new().with_groups(List::of(&groups));
        let shown = to_client!(ConsumerGroupDescribe(response), 0);
        let members = shown.get().groups().first().unwrap().members().iter();
        assert!(members.map(|it| it.subscribed_topic_regex()).eq([Some(given)]), "{given}");
    }
    assert_eq!(pattern_for_broker(r"\Ax\Q)"), r"a\.(?:(?:)x\Q)\E)");
}

#[test]
fn a_pattern_that_could_leave_its_group_becomes_an_invalid_one() {
    for pattern in
        ["x)|(.*", "x)|.*", "(x", "[x", r"x\", r"[(])|(.*", r"\()|(.*", "[+-[:a:][](])|.*|("]
    {
        assert_eq!(pattern_for_broker(pattern), "(", "{pattern}");
    }
}

#[test]
fn pages_of_all_topics_begin_and_end_with_the_tenants() {
    let sent = to_broker!(DescribeTopicPartitions(DescribeTopicPartitionsRequest::new()), 0);
    assert_eq!(sent.get().cursor().unwrap().topic_name(), "a.-");
    for (next, shown) in [("a.y", Some("y")), ("b.x", None)] {
        let cursor = describe_topic_partitions_response::Cursor::new().with_topic_name(next);
        let page = DescribeTopicPartitionsResponse::new().with_next_cursor(Some(cursor));
        let page = to_client!(DescribeTopicPartitions(page), 0);
        assert_eq!(page.get().next_cursor().map(|it| it.topic_name()), shown);
    }
}

/// Version 3: topic `x`, user data, an owned partition of `x`, a generation and a rack.
const SUBSCRIPTION: &str =
    "0003 00000001 000178 00000001ff 00000001 000178 0000000100000005 00000009 000172";
const PREFIXED: &str =
    "0003 00000001 0003612e78 00000001ff 00000001 0003612e78 0000000100000005 00000009 000172";

#[test]
fn the_topics_in_a_consumers_subscription_are_mapped_and_other_members_bytes_are_not() {
    let connect = "0000 0008 687474703a2f2f77 0000000000000001";
    for (protocol_type, given, sent) in [
        ("consumer", SUBSCRIPTION, PREFIXED),
        ("consumer", "0000 00000001 000178 ffffffff", "0000 00000001 0003612e78 ffffffff"),
        ("consumer", "0001 00000001 000178 ffffffff", "0001 00000001 0003612e78 ffffffff"),
        ("connect", connect, connect),
    ] {
        let (given, sent) = (hex(given), hex(sent));
        for version in [5, 9] {
            let protocols =
                [join_group_request::JoinGroupRequestProtocol::new().with_metadata(&given)];
            let join = JoinGroupRequest::new().with_protocol_type(protocol_type);
            let join = to_broker!(JoinGroup(join.with_protocols(List::of(&protocols))), version);
            assert_eq!(join.get().protocols().first().unwrap().metadata(), sent);

            // Version 5 of the response does not give the protocol type.
            let members =
                [join_group_response::JoinGroupResponseMember::new().with_metadata(&sent)];
            let joined = JoinGroupResponse::new().with_protocol_type(Some(protocol_type));
            let joined = to_client!(JoinGroup(joined.with_members(List::of(&members))), version);
            assert_eq!(joined.get().members().first().unwrap().metadata(), given);
        }
    }
    let blob = hex(SUBSCRIPTION);
    let protocols = [join_group_request::JoinGroupRequestProtocol::new().with_metadata(&blob)];
    let join =
        JoinGroupRequest::new().with_protocol_type("own").with_protocols(List::of(&protocols));
    assert_eq!(to_broker!(JoinGroup(join), 5).get().protocols(), join.protocols());
}

#[test]
fn an_assignment_keeps_only_the_tenants_topics() {
    let both = "0001 00000002 0003622e78 0000000100000004 0003612e78 0000000100000005 ffffffff";
    for (sent, shown) in [(both, "0001 00000001 000178 0000000100000005 ffffffff"), ("", "")] {
        for version in [3, 5] {
            let sent = hex(sent);
            let synced =
                to_client!(SyncGroup(SyncGroupResponse::new().with_assignment(&sent)), version);
            assert_eq!(synced.get().assignment(), hex(shown));
        }
    }
}

#[test]
fn a_client_is_offered_only_what_can_be_mapped() {
    let offer = |key: i16, min, max| {
        ApiVersion::new().with_api_key(key).with_min_version(min).with_max_version(max)
    };
    let newest = ApiKey::FETCH.versions().unwrap().max();
    let offers = [offer(0, 0, 3), offer(1, 4, 99), offer(2, 98, 99), offer(999, 0, 1)];
    let shown =
        to_client!(ApiVersions(ApiVersionsResponse::new().with_api_keys(List::of(&offers))), 3);
    assert_eq!(shown.get().api_keys(), List::of(&[offer(0, 0, 3), offer(1, 4, newest)]));
}

#[test]
fn a_proxy_knows_which_requests_get_a_reply_and_in_which_version() {
    let produce = |acks| AnyRequest::Produce(ProduceRequest::new().with_acks(acks));
    assert_eq!([-1, 0, 1].map(|acks| produce(acks).expects_reply()), [true, false, true]);
    assert_eq!(AnyResponse::version_of(&[0, 35], ApiKey::API_VERSIONS, 4), 0);
    assert_eq!(AnyResponse::version_of(&[0, 0], ApiKey::API_VERSIONS, 4), 4);
    assert_eq!(AnyResponse::version_of(&[0, 35], ApiKey::HEARTBEAT, 4), 4);
}

#[test]
fn an_acl_for_every_name_applies_to_all_of_the_tenants_and_to_no_others() {
    let [any, literal, prefixed] = [1, 3, 4];
    let given = [("*", literal), ("*", any), ("*", prefixed), ("x", literal)];
    for resource_type in [1, 2, 3, 5] {
        let filters = given.map(|(name, pattern_type)| {
            delete_acls_request::DeleteAclsFilter::new()
                .with_resource_type_filter(resource_type)
                .with_resource_name_filter(Some(name))
                .with_pattern_type_filter(pattern_type)
        });
        let request = DeleteAclsRequest::new().with_filters(List::of(&filters));
        let sent = to_broker!(DeleteAcls(request), 3);
        let sent = sent.get().filters().iter();
        let sent = sent.map(|it| (it.resource_name_filter().unwrap(), it.pattern_type_filter()));
        let expected = [("a.", prefixed), ("a.", prefixed), ("a.*", prefixed), ("a.x", literal)];
        assert_eq!(Vec::from_iter(sent), expected);
    }

    let stored = [("a.", prefixed), ("a.", literal), ("*", literal), ("a.x", prefixed)];
    let resources = stored.map(|(name, pattern_type)| {
        let resource = describe_acls_response::DescribeAclsResource::new().with_resource_type(2);
        resource.with_resource_name(name).with_pattern_type(pattern_type)
    });
    let response = DescribeAclsResponse::new().with_resources(List::of(&resources));
    let shown = to_client!(DescribeAcls(response), 3);
    let shown = shown.get().resources().iter().map(|it| (it.resource_name(), it.pattern_type()));
    assert_eq!(Vec::from_iter(shown), [("*", literal), ("x", prefixed)]);
}

#[test]
fn a_list_of_all_topics_from_an_empty_name_begins_at_the_tenants_first() {
    let cursor = describe_topic_partitions_request::Cursor::new();
    let request = DescribeTopicPartitionsRequest::new().with_cursor(Some(cursor));
    let sent = to_broker!(DescribeTopicPartitions(request), 0);
    assert_eq!(sent.get().cursor().unwrap().topic_name(), "a.-");
}
