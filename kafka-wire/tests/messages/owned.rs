//! Messages that own their bytes.

use std::thread;

use kafka_wire::messages::offset_fetch_request::OffsetFetchRequestTopic as Topic;
use kafka_wire::messages::{AnyRequest, HeartbeatRequest, OffsetFetchRequest};
use kafka_wire::{EncodeErrorKind, List, Owned, Sink};

#[test]
fn it_outlives_what_it_was_made_of_and_its_lists_can_be_iterated() {
    let mut owned = {
        let names = ["a", "b"].map(String::from);
        let topics = |out: &mut Sink<Topic>| {
            for name in &names {
                out.push(Topic::new().with_name(name).with_partition_indexes(List::of(&[1, 2])));
            }
        };
        Owned::new(&OffsetFetchRequest::new().with_topics(Some(List::from_fn(&topics))), 7).unwrap()
    };
    for suffix in ["-x", "-y"] {
        let renaming = owned.edit(|request, keep| {
            let topics = |out: &mut Sink<Topic>| {
                for topic in request.topics().unwrap() {
                    out.push(topic.with_name(&format!("{}{suffix}", topic.name())));
                }
            };
            keep(request.with_topics(Some(List::from_fn(&topics))));
        });
        renaming.unwrap();
    }
    let reader = thread::spawn(move || {
        let topics = owned.get().topics().unwrap().iter();
        topics.map(|it| (it.name().to_owned(), it.partition_indexes().len())).collect::<Vec<_>>()
    });
    assert_eq!(reader.join().unwrap(), [("a-x-y".into(), 2), ("b-x-y".into(), 2)]);
}

#[test]
fn an_edit_that_fails_or_keeps_nothing_changes_nothing() {
    let request = HeartbeatRequest::new().with_group_id("g");
    let mut owned = Owned::new(&request, 2).unwrap();
    let failed = owned.edit(|request, keep| keep(request.with_group_instance_id(Some("static"))));
    assert_eq!(failed.unwrap_err().kind(), EncodeErrorKind::FieldNotInVersion);
    assert_eq!(owned.edit(|_, _| {}), Ok(()));
    assert_eq!((owned.get(), owned.version()), (request, 2));
    assert_eq!(format!("{owned:?}"), format!("{request:?}"));
}

#[test]
fn a_message_of_any_api_can_be_owned_and_replaced_by_one_of_another() {
    let heartbeat = AnyRequest::Heartbeat(HeartbeatRequest::new().with_group_id("g"));
    let mut owned = Owned::new(&heartbeat, 4).unwrap();
    assert_eq!(owned.get(), heartbeat);
    let fetch = AnyRequest::OffsetFetch(OffsetFetchRequest::new().with_group_id("g"));
    owned.edit(|_, keep| keep(fetch)).unwrap();
    assert_eq!(owned.clone().get(), fetch);
}
