//! Reading a list that was made with `from_fn`. All of it holds with debug assertions on and off.

use kafka_wire::messages::OffsetFetchRequest;
use kafka_wire::messages::offset_fetch_request::OffsetFetchRequestTopic as Topic;
use kafka_wire::{List, Message, Sink};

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

#[test]
fn every_way_of_iterating_panics_rather_than_yield_nothing() {
    let ways: [fn(); 5] = [
        || _ = topics().iter(),
        || _ = topics().first(),
        || _ = (&topics()).into_iter(),
        || topics().for_each(|topic| _ = topic.partition_indexes().into_iter()),
        || {
            let copy = |out: &mut Sink<Topic>| out.extend(topics());
            _ = request(List::from_fn(&copy)).encode(5, &mut [0; 64]);
        },
    ];
    for way in ways {
        let panic = std::panic::catch_unwind(way).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"use `for_each` on a list made with `from_fn`"));
    }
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
