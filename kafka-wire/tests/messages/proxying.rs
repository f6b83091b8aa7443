//! Passing messages on: changed, transcoded, and without copying their payloads.

use bytes::Bytes;
use kafka_wire::messages::metadata_response::*;
use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_wire::messages::*;
use kafka_wire::{EncodeErrorKind, List, Message, Request, RequestHeader, Sink, UnknownTags};

use crate::{body, hex};

fn metadata(host: &str, tags: UnknownTags<'_>, version: i16) -> Vec<u8> {
    let brokers = [MetadataResponseBroker::new().with_host(host).with_unknown_tags(tags)];
    let partition = MetadataResponsePartition::new().with_leader_epoch(5).with_unknown_tags(tags);
    let partitions = [partition.with_isr_nodes(List::of(&[1, 2]))];
    let topics = [MetadataResponseTopic::new().with_partitions(List::of(&partitions))];
    let response = MetadataResponse::new().with_unknown_tags(tags);
    body(&response.with_brokers(List::of(&brokers)).with_topics(List::of(&topics)), version)
}

const TAGS: &[u8] = &[2, 9, 1, 0xaa, 0x80, 1, 0];

#[test]
fn one_field_changes_and_all_else_stays_with_unknown_tags_at_every_depth() {
    let tags = UnknownTags::decode(TAGS).unwrap();
    let received = metadata("broker", tags, 12);
    let response = MetadataResponse::decode(&received, 12).unwrap();
    assert!(response.unknown_tags().iter().eq([(9, &[0xaa][..]), (128, &[][..])]));

    let host = String::from("proxy");
    let brokers = response.brokers().iter().map(|broker| broker.with_host(&host));
    let changed = response.with_brokers(List::from_iterator(&brokers));
    assert_eq!(body(&changed, 12), metadata("proxy", tags, 12));
}

#[test]
fn decoded_lists_are_transcoded_to_any_version() {
    let received = metadata("broker", UnknownTags::NONE, 12);
    let response = MetadataResponse::decode(&received, 12).unwrap();
    for version in 0..=MetadataResponse::VERSIONS.max() {
        assert_eq!(body(&response, version), metadata("broker", UnknownTags::NONE, version));
    }
}

#[test]
fn unknown_tags_are_never_dropped_silently() {
    let tags = UnknownTags::decode(TAGS).unwrap();
    let received = metadata("broker", tags, 12);
    let response = MetadataResponse::decode(&received, 12).unwrap();
    assert_eq!(body(&response, 9), metadata("broker", tags, 9));
    assert_eq!(response.encoded_len(8).unwrap_err().kind(), EncodeErrorKind::TagsNotInVersion);
}

#[test]
fn unknown_tags_follow_the_known_ones_and_cannot_pose_as_them() {
    let request = FetchRequest::new().with_cluster_id(Some("c"));
    let tagged = request.with_unknown_tags(UnknownTags::decode(TAGS).unwrap());
    assert!(body(&tagged, 12).ends_with(&hex("03 00020263 0901aa 800100")));
    let posing = request.with_unknown_tags(UnknownTags::decode(&[1, 1, 0]).unwrap());
    assert_eq!(posing.encoded_len(12).unwrap_err().kind(), EncodeErrorKind::TagIsKnown);
}

#[test]
fn what_getters_return_outlives_the_message() {
    fn host(frame: &[u8]) -> &str {
        MetadataResponse::decode(frame, 1).unwrap().brokers().first().unwrap().host()
    }
    assert_eq!(host(&metadata("broker", UnknownTags::NONE, 1)), "broker");
}

fn shares(chunk: &Bytes, owner: &Bytes) -> bool {
    owner.as_ptr_range().contains(&chunk.as_ptr())
}

#[test]
fn large_payloads_are_shared_and_the_frame_stays_the_same() {
    // Enough partitions for their count to grow a byte after the payloads are placed.
    let batches: Vec<Bytes> = (0..130).map(|index| vec![index; 2000].into()).collect();
    let (small, unowned) = (batches[0].slice(..10), vec![9; 2000]);
    let topics = |out: &mut Sink<TopicProduceData>| {
        let payloads = batches.iter().map(|batch| &batch[..]).chain([&small[..], &unowned]);
        let partitions = payloads.map(|it| PartitionProduceData::new().with_records(Some(it)));
        out.push(TopicProduceData::new().with_partition_data(List::from_iterator(&partitions)));
    };
    let request = ProduceRequest::new().with_topic_data(List::from_fn(&topics));
    for version in [8, 9] {
        let mut copied = Vec::new();
        request.encode_frame_to_vec(version, 1, None, &mut copied).unwrap();
        let chunks = request.encode_frame_shared(version, 1, None, &batches).unwrap();
        assert_eq!(chunks.concat(), copied);
        let shared = chunks.iter().filter(|chunk| batches.iter().any(|it| shares(chunk, it)));
        assert_eq!(shared.count(), batches.len());
    }
}

#[test]
fn a_proxy_changes_a_request_without_copying_its_records() {
    let records = vec![1; 100_000];
    let partitions = [PartitionProduceData::new().with_records(Some(&records))];
    let topics = [TopicProduceData::new().with_partition_data(List::of(&partitions))];
    let sent = ProduceRequest::new().with_topic_data(List::of(&topics));
    let frame = |request: ProduceRequest<'_>, version| {
        let mut frame = Vec::new();
        request.encode_frame_to_vec(version, 1, Some("c"), &mut frame).unwrap();
        Bytes::from(frame)
    };
    let received = [frame(sent, 9)];

    let (header, body) = RequestHeader::decode(&received[0][4..]).unwrap();
    let request = AnyRequest::decode(body, header.api_key(), header.api_version()).unwrap();
    let AnyRequest::Produce(produce) = request else { panic!("{request:?}") };
    let changed = AnyRequest::Produce(produce.with_acks(-1));
    for version in [9, 3] {
        let chunks =
            changed.encode_frame_shared(&header.with_api_version(version), &received).unwrap();
        assert_eq!(chunks.concat(), frame(sent.with_acks(-1), version));
        let copied = chunks.iter().filter(|chunk| !shares(chunk, &received[0]));
        assert!(copied.map(Bytes::len).sum::<usize>() < 100);
    }
}
