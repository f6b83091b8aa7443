use std::{format, string::ToString, time::Duration, vec::Vec};

use kafka_cluster::properties::canonical_name;

use super::*;
use crate::{Acks, Compression, Heap, Partitioner, Producer, config::Tuning};

fn parse(lines: &str) -> Properties {
    Properties::parse(&format!("bootstrap.servers=b\n{}", lines.replace(' ', "\n"))).unwrap()
}

fn tuning(lines: &str) -> Tuning {
    parse(lines).config().unwrap().tuning
}

#[test]
fn other_clients_accept_every_key_of_the_producer() {
    for key in keys::KEYS {
        assert_eq!(canonical_name(key.name), Some(key.name));
    }
}

#[test]
fn the_manual_names_every_key() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/guide/producing.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let names = keys::KEYS.iter().map(|key| key.name);
    assert_eq!(
        Vec::from_iter(names.filter(|name| !manual.contains(&format!("`{name}`")))),
        [""; 0]
    );
}

#[test]
fn both_dialects_give_the_same_settings() {
    let java = "acks=1 retries=3 max.in.flight.requests.per.connection=2 compression.type=lz4 linger.ms=20 \
                max.request.size=5000 buffer.memory=2048 delivery.timeout.ms=9000";
    let librdkafka = "request.required.acks=1 message.send.max.retries=3 max.in.flight=2 compression.codec=lz4 \
                      queue.buffering.max.ms=20.0 message.max.bytes=5000 queue.buffering.max.kbytes=2 \
                      message.timeout.ms=9000";
    for it in [tuning(java), tuning(librdkafka)] {
        assert_eq!(
            (it.acks, it.retries, it.max_in_flight, it.compression),
            (Acks::Leader, 3, 2, Compression::Lz4)
        );
        assert_eq!((it.max_request_size, it.buffer_memory), (5000, 2048));
        assert_eq!((it.linger.as_millis(), it.delivery_timeout.as_millis()), (20, 9000));
    }
    assert_eq!(tuning("message.timeout.ms=0").delivery_timeout, Duration::MAX);
    assert_eq!(tuning("linger.ms=0.5").linger, Duration::from_micros(500));
}

#[test]
fn a_librdkafka_file_gets_javas_defaults_and_is_told_where_its_keys_go() {
    for file in
        ["queue.buffering.max.ms=5", "metadata.broker.list=b", "socket.keepalive.enable=true"]
    {
        let it = tuning(file);
        assert!(it.is_idempotent() && matches!(it.partitioner, Partitioner::Java));
        assert_eq!(it.notice, Some(JAVA_PARTITIONER), "{file}");
    }
    assert_eq!(tuning("linger.ms=5").notice, None);
    let chosen = tuning("queue.buffering.max.ms=5 partitioner=consistent_random");
    assert!(chosen.notice.is_none() && matches!(chosen.partitioner, Partitioner::ConsistentRandom));
}

#[test]
fn other_acks_or_no_retries_turn_idempotence_off_unless_it_was_asked_for() {
    for line in ["acks=1", "acks=0", "retries=0"] {
        assert!(!tuning(line).is_idempotent());
        let asked = parse(&format!("{line} enable.idempotence=true"));
        let error = Producer::<Heap>::new(&asked.config().unwrap(), 1).unwrap_err();
        assert!(error.to_string().starts_with("enable.idempotence must be false"), "{error}");
    }
}

#[test]
fn a_transactional_id_needs_idempotence_unless_a_template_has_left_it_empty() {
    let start = |text| {
        Producer::<Heap>::new(&parse(text).config().unwrap(), 1).map(|it| it.is_transactional())
    };
    assert_eq!(start("transactional.id=t"), Ok(true));
    assert_eq!(start("transactional.id= acks=1"), Ok(false));
    let error = start("transactional.id=t acks=1").unwrap_err();
    assert!(error.to_string().contains("idempotent"), "{error}");
}

#[test]
fn what_cannot_be_honoured_is_refused_with_its_line() {
    for (line, words) in [
        ("partitioner.class=com.example.Own", "with_partitioner"),
        ("interceptor.classes=com.example.Own", "cannot run here"),
        ("linger.ms=-1", "milliseconds"),
        ("request.required.acks=2", "request.required.acks is \"2\""),
    ] {
        let error = Properties::parse(&format!("acks=all\n{line}")).unwrap_err().to_string();
        assert!(error.starts_with("line 2: ") && error.contains(words), "{error}");
    }
}
