//! Topics, leaders, and where records go.

use kafka_producer::{Heap, Partitioner, Record, SendError};
use kafka_wire::{ApiKey, ErrorCode};

use crate::rig::{Rig, config, ms};

fn three_brokers(config: kafka_producer::Config<'_>, replicas: u16) -> Rig {
    let brokers = kafka_sim::Config::new().with_nodes(3).with_topics(&[("t", 6)]);
    Rig::<Heap>::on(brokers.with_replication_factor(replicas), config, 1)
}

fn bytes_by_node(rig: &Rig) -> [usize; 3] {
    let of = |node| rig.sent.iter().filter(|it| it.node == node).map(|it| it.header.size()).sum();
    [0, 1, 2].map(of)
}

#[test]
fn records_without_keys_fill_a_batch_and_then_move_on() {
    let mut rig = three_brokers(config(), 3);
    rig.send(9000, 100);
    rig.assert_all_written();
    let small = rig.sent.iter().filter(|it| it.header.size() < 16_000).count();
    let partitions = std::collections::BTreeSet::from_iter(rig.sent.iter().map(|it| it.partition));
    assert_eq!((small, partitions.len()), (1, 6));
}

#[test]
fn p11_a_slow_broker_gets_no_more_than_its_share() {
    let mut rig = three_brokers(config().with_linger(ms(0)), 3);
    rig.latency.insert(1, ms(200));
    for _ in 0..2000 {
        rig.send(20, 100);
        rig.run_for(ms(1));
    }
    rig.assert_all_written();
    let [first, slow, last] = bytes_by_node(&rig);
    assert!(slow <= first.min(last), "{:?}", [first, slow, last]);
}

#[test]
fn records_without_keys_avoid_a_partition_with_no_leader() {
    let mut rig = three_brokers(config(), 1);
    rig.cluster.stop_node(rig.now, 2).unwrap();
    rig.send(3000, 100);
    rig.assert_all_written();
    assert_eq!(bytes_by_node(&rig).map(|bytes| bytes > 0), [true, true, false]);
}

#[test]
fn p12_with_no_leaders_records_wait_and_keys_keep_their_partitions() {
    let mut rig = three_brokers(config(), 3);
    let send_keys = |rig: &mut Rig| {
        for key in 0..50_u8 {
            let value = rig.value(1);
            rig.send_record(&Record::new("t", &value).with_key(&[key]), &value).unwrap();
        }
        rig.send(5, 1);
    };
    send_keys(&mut rig);
    rig.finish();
    (0..3).for_each(|node| rig.cluster.stop_node(rig.now, node).unwrap());
    rig.run_for(ms(500));
    send_keys(&mut rig);
    rig.run_for(ms(5000));
    (0..3).for_each(|node| rig.cluster.start_node(rig.now, node).unwrap());
    rig.assert_all_written();
    let partitions = Vec::from_iter(rig.outcomes().iter().map(|it| it.unwrap().partition));
    assert_eq!(partitions[..50], partitions[55..105]);
}

#[test]
fn a_partitioner_of_ones_own_chooses_or_leaves_the_choice() {
    let own = Partitioner::Custom(|_, key, _, count| key.map(|key| count - u32::from(key[0])));
    let mut rig = three_brokers(config().with_partitioner(own), 3);
    rig.send_record(&Record::new("t", "0").with_key(&[2]), "0").unwrap();
    rig.send(1, 1);
    rig.assert_all_written();
    assert_eq!(rig.outcomes()[0].unwrap().partition, 4);
    let beyond = rig.send_record(&Record::new("t", "").with_key(&[0]), "");
    assert!(matches!(beyond, Err(SendError::NoSuchPartition { partition: 6, count: 6, .. })));
}

#[test]
fn a_missing_topic_is_asked_for_only_while_records_wait_for_it() {
    let mut rig = Rig::new(config());
    let error = rig.send_record(&Record::new("later", "0"), "0").unwrap_err();
    let code = Some(ErrorCode::UNKNOWN_TOPIC_OR_PARTITION);
    assert!(matches!(error, SendError::NoMetadata { last_answer, .. } if last_answer == code));
    rig.run_for(ms(2000));
    let asked = rig.cluster.request_count(ApiKey::METADATA);
    rig.run_for(ms(100_000));
    assert!(asked < 90 && rig.cluster.request_count(ApiKey::METADATA) == asked, "{asked}");

    rig.cluster.create_topic(rig.now, "later", 1).unwrap();
    rig.send_record(&Record::new("later", "0"), "0").unwrap();
    rig.finish();
    rig.check_log(&["later"]);
    assert!(rig.outcomes()[0].is_ok());
}

#[test]
fn a_record_waits_for_a_partition_that_has_just_been_added() {
    let mut rig = Rig::new(config());
    rig.send(1, 1);
    rig.run_for(ms(1000));
    rig.cluster.grow_topic(rig.now, "t", 2).unwrap();
    rig.send_record(&Record::new("t", "new").with_partition(1), "new").unwrap();
    rig.assert_all_written();
    rig.run_for(ms(1000));
    let beyond = rig.send_record(&Record::new("t", "").with_partition(9), "");
    assert!(matches!(beyond, Err(SendError::NoSuchPartition { partition: 9, .. })));
}
