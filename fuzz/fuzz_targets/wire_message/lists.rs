//! A list is the same, and is written the same, whether it is a slice, an iterator, a function or
//! wire bytes, and whether its payloads are copied or shared.

use arbitrary::Unstructured;
use bytes::Bytes;
use kafka_fuzz::{check_debug, check_text, one_in, pick};
use kafka_wire::messages::FetchResponse;
use kafka_wire::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_wire::{EncodeErrorKind, List, Message, Response, Sink, UnknownTags};

/// The tagged fields of a partition that Kafka has named.
const KNOWN_TAGS: u32 = 3;
const FIRST_WITH_TAGS: i16 = 12;

pub fn run(input: &[u8]) {
    let input = &mut Unstructured::new(input);
    let version = input.int_in_range(0..=18).unwrap();
    let name = "t".repeat(if one_in(input, 16) { 32_768 } else { 1 });
    // Payloads from 1 KiB are shared, and a count from 127 takes a second byte.
    let owner = Bytes::from_iter((0..=250).cycle().take(3000));
    let payloads = [None, Some(&owner[..0]), Some(&owner[5..20]), Some(&owner[900..])];
    let mut partitions = vec![PartitionData::new(); pick(input, &[0, 1, 2, 3, 3, 3, 3, 130])];
    for (partition, index) in partitions.iter_mut().zip(0..3) {
        *partition = partition.with_partition_index(index).with_records(pick(input, &payloads));
    }
    let mut tags = UnknownTags::NONE;
    if let [first, ..] = &mut partitions[..] {
        match UnknownTags::decode(input.peek_bytes(input.len()).unwrap()) {
            Ok(decoded) => tags = decoded,
            Err(error) => _ = check_text(&error),
        }
        *first = first.with_unknown_tags(tags);
    }

    let iterator = partitions.iter().copied();
    let function = |out: &mut Sink<PartitionData<'_>>| out.extend(partitions.iter().copied());
    let lists = [List::of(&partitions), List::from_iterator(&iterator), List::from_fn(&function)];
    assert!(lists[1].iter().eq(&lists[0]));
    for (index, list) in lists.iter().enumerate() {
        assert!(list.len() == partitions.len() && lists.iter().all(|other| list == other));
        assert_eq!(*list == List::default(), partitions.is_empty(), "list {index}");
    }

    let expected_error = match tags.iter().next() {
        _ if name.len() > 32_767 && version < 13 => Some(EncodeErrorKind::StringTooLong),
        Some(_) if version < FIRST_WITH_TAGS => Some(EncodeErrorKind::TagsNotInVersion),
        Some((..KNOWN_TAGS, _)) => Some(EncodeErrorKind::TagIsKnown),
        _ => None,
    };
    for list in lists {
        let topics = [FetchableTopicResponse::new().with_topic(&name).with_partitions(list)];
        let (response, mut frame) =
            (FetchResponse::new().with_responses(List::of(&topics)), vec![]);
        let result = response.encode_frame_to_vec(version, 1, &mut frame);
        assert_eq!(result.err().map(|error| error.kind()), expected_error);
        if let Err(error) = result {
            assert!(check_text(&error).contains("FetchResponse") && frame.is_empty());
            continue;
        }
        let chunks = response.encode_frame_shared(version, 1, std::slice::from_ref(&owner));
        assert_eq!(chunks.unwrap().concat(), frame);
        let body = &frame[frame.len() - response.encoded_len(version).unwrap()..];
        let topic = FetchResponse::decode(body, version).unwrap().responses().first().unwrap();
        assert!(topic.partitions() == list);
        let first = topic.partitions().first();
        assert_eq!(first.map(|it| it.unknown_tags()).unwrap_or_default(), tags);
        if partitions.len() == 1 {
            assert_eq!(check_debug(&topic.partitions().iter()), check_debug(&list));
        }
    }
}
