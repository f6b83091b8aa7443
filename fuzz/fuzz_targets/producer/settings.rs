//! Properties are taken, or refused in words that name them. A producer that starts can take a record.

use std::time::Duration;

use arbitrary::Unstructured;
use kafka_fuzz::{check_debug, check_text, one_in, pick};
use kafka_producer::properties::Properties;
use kafka_producer::{Fixed, Heap, OwnedConfig, Producer, Record, Storage};

const NUMBERS: &[&str] = &["5000", "0", "1", "5", "0.5", "100", "2147483647", "-1", "1e300"];
const FLAGS: &[&str] = &["true", "false"];
const KEYS: &[(&str, &[&str])] = &[
    ("acks", &["all", "1", "0"]),
    ("request.required.acks", &["-1", "2"]),
    ("enable.idempotence", FLAGS),
    ("retries", NUMBERS),
    ("max.in.flight", NUMBERS),
    ("compression.type", &["none", "gzip", "snappy", "lz4", "zstd"]),
    ("batch.size", NUMBERS),
    ("linger.ms", NUMBERS),
    ("message.max.bytes", NUMBERS),
    ("max.request.size", NUMBERS),
    ("queue.buffering.max.kbytes", NUMBERS),
    ("buffer.memory", NUMBERS),
    ("message.timeout.ms", NUMBERS),
    ("max.block.ms", NUMBERS),
    ("metadata.max.idle.ms", NUMBERS),
    ("partitioner.class", &["", "RoundRobinPartitioner", "com.example.Own"]),
    ("partitioner.ignore.keys", FLAGS),
    ("partitioner", &["murmur2", "consistent_random", "fnv1a", "random"]),
    ("allow.auto.create.topics", FLAGS),
    ("transactional.id", &["", "id"]),
    ("group.id", &["g"]),
];

pub fn run(input: &mut Unstructured<'_>) {
    let mut properties = Properties::parse("bootstrap.servers=node-0:9092").unwrap();
    for _ in 0..pick(input, &[1, 2, 4, 8]) {
        let (key, values) = pick(input, KEYS);
        let value = if one_in(input, 8) { input.arbitrary().unwrap() } else { pick(input, values) };
        // A placeholder is checked only by `config`. The `properties` target has those.
        let value = if value.contains("${") { "" } else { value };
        match properties.set(key, value) {
            // These may leave an earlier value in place.
            Ok(_) if value.trim().is_empty() || value.trim().eq_ignore_ascii_case("inherit") => {}
            Ok(properties) => assert_eq!(properties.get(key), Some(value.trim())),
            Err(error) => assert!(check_text(&error).contains(key), "{error}"),
        }
        if one_in(input, 16) {
            properties.remove(key);
            assert_eq!(properties.get(key), None);
        }
    }
    assert!(properties.ignored().all(|key| key == "group.id"));
    check_debug(&properties);
    let config = OwnedConfig::from(properties.config().unwrap());
    check_debug(&config);
    start::<Heap>(&config);
    start::<Fixed>(&config);
}

fn start<S: Storage>(config: &OwnedConfig) {
    match Producer::<S>::new(&config.config(), 1) {
        Ok(mut producer) => {
            check_text(&producer.send(Duration::ZERO, &Record::new("t", "v")).unwrap_err());
            check_debug(&producer);
        }
        Err(error) => _ = check_text(&error),
    }
}
