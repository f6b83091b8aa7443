//! Reading a list that was made with `from_fn`. All of it holds with debug assertions on and off.

use kafka_wire::messages::OffsetFetchRequest;
use kafka_wire::messages::offset_fetch_request::OffsetFetchRequestTopic as Topic;
use kafka_wire::{EncodeError, EncodeErrorKind, List, Message, Sink};

use crate::body;

/// Both the name and the inner list live only until the push.
fn first_pass(out: &mut Sink<Topic>) {
    for name in ["a", "b"].map(String::from) {
        let indexes = |out: &mut Sink<i32>| out.extend([1, 2]);
        out.push(Topic::new().with_name(&name).with_partition_indexes(List::from_fn(&indexes)));
    }
}

fn topics() -> List<'static, Topic<'static>> {
    List::from_fn(&first_pass)
}

fn request<'a>(topics: List<'a, Topic<'a>>) -> OffsetFetchRequest<'a> {
    OffsetFetchRequest::new().with_topics(Some(topics))
}

fn write<'a>(topics: List<'a, Topic<'a>>) -> Result<usize, EncodeError> {
    request(topics).encode_to_vec(5, &mut Vec::new())
}

#[track_caller]
fn assert_refused(written: Result<usize, EncodeError>) {
    assert_eq!(
        written.map_err(|error| error.to_string()),
        Err("cannot write OffsetFetchRequest v5: a from_fn list was iterated; use for_each".into())
    );
}

#[test]
fn iterating_while_a_message_is_written_refuses_it_each_time() {
    let copy = |out: &mut Sink<Topic>| out.extend(topics());
    let message = request(List::from_fn(&copy));
    assert_refused(message.encode(5, &mut [0; 64]));
    assert_refused(message.encode_to_vec(5, &mut Vec::new()));
    assert_refused(message.encoded_len(5));
    let error = message.encode(5, &mut []).unwrap_err();
    assert_eq!((error.kind(), error.needed()), (EncodeErrorKind::ListNotIterable, None));
}

#[test]
fn iterating_beforehand_refuses_the_message_that_is_made_of_it() {
    let kept: Vec<_> = topics().iter().filter(|topic| topic.name() == "a").collect();
    assert_refused(write(List::of(&kept)));
    assert_refused(write(List::from_iterator(&topics().into_iter())));
    assert_refused(write(List::from_iterator(&(&topics()).into_iter())));
    assert_refused(write(List::of(topics().first().as_slice())));
}

#[test]
fn iterating_an_inner_list_is_refused_too() {
    let copy = |out: &mut Sink<Topic>| {
        topics().for_each(|topic| {
            let indexes = Vec::from_iter(topic.partition_indexes());
            out.push(topic.with_partition_indexes(List::of(&indexes)));
        });
    };
    assert_refused(write(List::from_fn(&copy)));
}

#[test]
fn the_mistake_is_reported_once_and_to_its_own_thread() {
    let size = write(topics()).unwrap();
    _ = topics().first();
    assert_eq!(std::thread::spawn(|| write(topics())).join().unwrap(), Ok(size));
    assert_refused(write(topics()));
    assert_eq!(write(topics()), Ok(size));
}

#[test]
fn every_other_way_of_reading_sees_all_and_is_no_mistake() {
    let plain = ["a", "b"].map(|it| Topic::new().with_name(it));
    let plain = plain.map(|it| it.with_partition_indexes(List::of(&[1, 2])));
    let plain = List::of(&plain);
    assert_eq!((topics().len(), topics().is_empty()), (2, false));
    for (left, right) in [(topics(), plain), (plain, topics()), (topics(), topics())] {
        assert_eq!(left, right);
    }
    // `Debug` walks the message through `Inspect`.
    assert_eq!(format!("{:?}", request(topics())), format!("{:?}", request(plain)));
    let copy = |out: &mut Sink<Topic>| topics().for_each(|topic| out.push(topic));
    assert_eq!(body(&request(List::from_fn(&copy)), 5), body(&request(plain), 5));
}
