//! Every request ends once, and none times out while its broker is at work.

use kafka_cluster::{Received, Route};

use crate::rig::*;

const ANY: Route = Route::ANY_BROKER;

#[test]
fn several_requests_are_in_flight_and_are_answered_or_lost_in_order() {
    let mut rig: Rig = Rig::new(CONFIG);
    let route = rig.node(1);
    rig.send(route, 1);
    rig.socket(route).is_silent = true;
    (2..=4).for_each(|tag| rig.send(route, tag));
    assert!(!rig.send_within(secs(1), route, 5));

    let socket = rig.socket(route);
    socket.replies.truncate(1);
    socket.is_silent = false;
    rig.exchange();
    rig.hang_up();
    rig.run(secs(1));
    assert_eq!((rig.answered, rig.lost), (vec![1, 2], vec![3, 4]));
}

#[test]
fn the_clusters_own_requests_are_never_told_as_lost_and_are_made_again() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.send(ANY, 1);
    rig.socket(ANY).is_silent = true;
    rig.cluster.refresh_metadata();
    rig.run(secs(31));
    assert_eq!((rig.lost.len(), rig.metadata_sources.len()), (0, 1));
}

#[test]
fn a_reply_that_keeps_arriving_does_not_time_out_and_one_that_stops_does() {
    for stops in [false, true] {
        let mut rig: Rig = Rig::new(CONFIG);
        rig.send(ANY, 1);
        rig.socket(ANY).is_silent = true;
        rig.send(ANY, 2);
        let (link, frame) = (rig.socket(ANY).link, rig.socket(ANY).replies.remove(0));
        for len in 1..=5 {
            rig.cluster.frame_len(rig.now, link, &frame[..if stops { 1 } else { len }]);
            rig.run(secs(20));
        }
        let transfer_time = match rig.cluster.handle_frame(rig.now, link, &frame) {
            Some(Received::Reply { transfer_time, .. }) => Some(transfer_time),
            _ => None,
        };
        assert_eq!(
            (transfer_time, rig.lost),
            if stops { (None, vec![2]) } else { (Some(secs(100)), vec![]) }
        );
    }
}

#[test]
fn a_throttle_on_any_api_is_counted_and_puts_the_next_timeout_off() {
    let mut rig: Rig = Rig::new(CONFIG);
    rig.listeners[0].throttle_ms = 50_000;
    rig.send(ANY, 1);
    assert_eq!(rig.cluster.statistics().throttled, secs(50));
    rig.socket(ANY).is_silent = true;
    rig.send(ANY, 2);
    rig.run(secs(79));
    assert_eq!(rig.lost, []);
    rig.run(secs(2));
    assert_eq!(rig.lost, [2]);
}

#[test]
fn a_reply_may_be_as_long_as_the_setting_says() {
    let prefix = (300_u32 << 20).to_be_bytes();
    for (config, len) in
        [(CONFIG, None), (CONFIG.with_max_reply_bytes(1 << 30), Some((300 << 20) + 4))]
    {
        let mut rig: Rig = Rig::new(config);
        rig.send(ANY, 1);
        let link = rig.socket(ANY).link;
        assert_eq!(rig.cluster.frame_len(rig.now, link, &prefix), len);
    }
}

#[cfg(feature = "bytes")]
#[test]
fn a_payload_reaches_the_host_without_a_copy() {
    use kafka_cluster::Transmit;
    use kafka_wire::List;
    use kafka_wire::connection::Incoming;
    use kafka_wire::messages::ProduceRequest;
    use kafka_wire::messages::produce_request::{PartitionProduceData, TopicProduceData};

    let mut rig: Rig = Rig::new(CONFIG);
    rig.send(ANY, 1);
    let (now, owners) = (rig.now, [bytes::Bytes::from(vec![7; 4096])]);
    let partitions = [PartitionProduceData::new().with_records(Some(&owners[0]))];
    let topics = [TopicProduceData::new().with_partition_data(List::of(&partitions))];
    let request = ProduceRequest::new().with_topic_data(List::of(&topics));
    let action = rig.cluster.send_shared(now, ANY, |client, config| {
        client.send_shared(now, config, &request, 12, TIMEOUT, 2, &owners)
    });
    let Transmit::SendShared { chunks, .. } = rig.cluster.transmit(action.unwrap()) else {
        panic!()
    };
    assert!(chunks.iter().any(|chunk| chunk.as_ptr() == owners[0].as_ptr()));
    assert_eq!(Incoming::parse(&chunks.concat()).unwrap().decode::<ProduceRequest>(), Ok(request));
    rig.hang_up();
    rig.exchange();
    assert_eq!(rig.lost, [2]);
}
