//! Building messages from each kind of list.

use kafka_wire::messages::offset_commit_request::{
    OffsetCommitRequestPartition as Partition, OffsetCommitRequestTopic as Topic,
};
use kafka_wire::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_wire::messages::*;
use kafka_wire::{EncodeErrorKind, List, Message, Sink};

use crate::{body, full_or_terse, hex};

type Row = (&'static str, i32, i64);

fn partition(&(_, index, offset): &Row) -> Partition<'static> {
    Partition::new().with_partition_index(index).with_committed_offset(offset)
}

fn with_request<R>(table: &[Row], then: impl FnOnce(OffsetCommitRequest<'_>) -> R) -> R {
    let topics = |out: &mut Sink<Topic>| {
        for rows in table.chunk_by(|a, b| a.0 == b.0) {
            let partitions = rows.iter().map(partition);
            out.push(
                Topic::new().with_name(rows[0].0).with_partitions(List::from_iterator(&partitions)),
            );
        }
    };
    then(OffsetCommitRequest::new().with_group_id("g").with_topics(List::from_fn(&topics)))
}

#[test]
fn a_flat_table_gives_the_expected_bytes() {
    let written = with_request(&[("a", 0, 7), ("a", 1, 8), ("b", 2, 9)], |it| body(&it, 8));
    let expected = "0267 ffffffff 01 00 03 \
        0261 03 00000000 0000000000000007 ffffffff 01 00 00000001 0000000000000008 ffffffff 01 00 00 \
        0262 02 00000002 0000000000000009 ffffffff 01 00 00 00";
    assert_eq!(written, hex(expected));
}

#[test]
fn a_function_writes_what_a_slice_does_when_its_count_grows_a_byte() {
    for count in [0, 126, 127, 128, 16_382, 16_383] {
        let table: Vec<Row> = (0..count).map(|index| ("t", index, 1)).collect();
        let partitions: Vec<_> = table.iter().map(partition).collect();
        let topics = [Topic::new().with_name("t").with_partitions(List::of(&partitions))];
        let topics = List::of(&topics[..table.len().min(1)]);
        let from_slices = OffsetCommitRequest::new().with_group_id("g").with_topics(topics);
        for version in [7, 8] {
            assert_eq!(with_request(&table, |it| body(&it, version)), body(&from_slices, version));
        }
    }
}

#[test]
fn every_buffer_that_is_too_small_is_told_the_size_that_will_do() {
    let table: Vec<Row> = (0..130).map(|index| ("t", index, 1)).collect();
    with_request(&table, |request| {
        let whole = body(&request, 8);
        assert_eq!(request.encoded_len(8), Ok(whole.len()));
        let mut buffer = vec![0; whole.len()];
        for size in 0..whole.len() {
            let error = request.encode(8, &mut buffer[..size]).unwrap_err();
            assert_eq!(error.needed(), Some(whole.len()));
        }
        assert_eq!(request.encode(8, &mut buffer), Ok(whole.len()));
        assert_eq!(buffer, whole);
    });
}

#[test]
fn a_response_is_mapped_from_its_request_without_allocating() {
    let table = [("a", 0, 7), ("b", 2, -9)];
    let (mut sent, mut answer, mut size) = ([0; 128], [0; 128], 0);
    let heap = allocation_counter::measure(|| {
        size = with_request(&table, |request| request.encode(8, &mut sent)).unwrap();
        let request = OffsetCommitRequest::decode(&sent[..size], 8).unwrap();
        let topics = |out: &mut Sink<OffsetCommitResponseTopic>| {
            for topic in request.topics() {
                let partitions = topic.partitions().iter().map(|it| {
                    OffsetCommitResponsePartition::new()
                        .with_partition_index(it.partition_index())
                        .with_error_code((it.committed_offset() < 0).into())
                });
                let answer = OffsetCommitResponseTopic::new().with_name(topic.name());
                out.push(answer.with_partitions(List::from_iterator(&partitions)));
            }
        };
        let response = OffsetCommitResponse::new().with_topics(List::from_fn(&topics));
        size = response.encode(2, &mut answer).unwrap();
    });
    assert_eq!(heap.count_total, 0);
    let expected = "00000002 000161 00000001 00000000 0000 000162 00000001 00000002 0001";
    assert_eq!(answer[..size], hex(expected));
}

#[test]
fn every_kind_of_list_has_the_same_length_elements_and_text() {
    let (names, function) = (["a", "b"], |out: &mut Sink<&str>| {
        out.push("a");
        out.push(&String::from("b"));
    });
    let wire = body(&DeleteGroupsRequest::new().with_groups_names(List::of(&names)), 2);
    let decoded = DeleteGroupsRequest::decode(&wire, 2).unwrap().groups_names();
    let iterator = names.into_iter();
    let lists =
        [List::of(&names), decoded, List::from_iterator(&iterator), List::from_fn(&function)];
    for list in lists {
        assert_eq!((list.len(), format!("{list:?}")), (2, r#"["a", "b"]"#.into()));
        assert!(lists.iter().all(|other| list == *other));
        assert_ne!(list, List::of(&["a", "c"]));
        assert_ne!(list, List::from_fn(&|out| (0..2).for_each(|_| out.push("a"))));
        assert_ne!(list, List::of(&["a"]));
    }
    for list in &lists[..3] {
        assert_eq!((list.iter().len(), list.first()), (2, Some("a")));
        assert!(list.iter().eq(names));
    }
}

#[test]
fn a_refusal_inside_a_function_reaches_the_caller_and_leaves_the_vec_alone() {
    let long = "x".repeat(32_768);
    let topics = |out: &mut Sink<Topic>| out.push(Topic::new().with_name(&long));
    let request = OffsetCommitRequest::new().with_topics(List::from_fn(&topics));
    let mut buffer = vec![1, 2, 3];
    let error = request.encode_to_vec(8, &mut buffer).unwrap_err();
    assert_eq!((error.kind(), error.needed()), (EncodeErrorKind::StringTooLong, None));
    let field = error.field().unwrap();
    assert_eq!(field.to_string(), full_or_terse("OffsetCommitRequestTopic.name", "."));
    assert_eq!(buffer, [1, 2, 3]);
}

#[test]
fn a_message_beyond_two_gibibytes_is_refused() {
    use join_group_request::JoinGroupRequestProtocol as Protocol;
    let metadata = vec![0; 1 << 20];
    let protocols = std::iter::repeat_n(Protocol::new().with_metadata(&metadata), 2048);
    let request = JoinGroupRequest::new().with_protocols(List::from_iterator(&protocols));
    assert_eq!(request.encoded_len(5).unwrap_err().kind(), EncodeErrorKind::TooLarge);
}

#[test]
fn a_message_can_be_a_constant_and_can_cross_threads() {
    const TOPICS: &[Topic] = &[Topic::new().with_name("t")];
    static REQUEST: OffsetCommitRequest = OffsetCommitRequest::new().with_topics(List::of(TOPICS));
    let request = REQUEST;
    let name = std::thread::spawn(move || request.topics().first().map(|topic| topic.name()));
    assert_eq!(name.join().unwrap(), Some("t"));
}
