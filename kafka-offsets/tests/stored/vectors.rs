//! Logs that real brokers wrote, with what their own formatters printed for them.
//!
//! `cargo xtask interop offsets/stored` leaves such a pair in each scenario's folder. A line of a
//! log is its partition, the producer id or `-`, and then either a marker or the key and the value
//! in hex, with `-` for a tombstone.

use kafka_offsets::log::{Format, Marker, Producer};
use kafka_offsets::store::{Config, Stability, Store, Topic};
use kafka_offsets::wire::log::{read_record, write_record};
use kafka_wire::offsets_log::Record;
use kafka_wire::{DecodeErrorKind, EncodeErrorKind};

macro_rules! vector {
    ($release:literal, $format:ident) => {
        (
            include_str!(concat!("vectors/", $release, "/records.txt")),
            include_str!(concat!("vectors/", $release, "/printed.txt")),
            Format::$format,
        )
    };
}

const NEWEST: (&str, &str, Format) = vector!("4.4", Json);
const ALL: [(&str, &str, Format); 3] = [vector!("0.10", LegacyText), vector!("3.9", Text), NEWEST];

/// A key and its value.
type Pair = (Vec<u8>, Option<Vec<u8>>);

fn hex(text: &str) -> Vec<u8> {
    (0..text.len())
        .step_by(2)
        .map(|at| u8::from_str_radix(&text[at..at + 2], 16).unwrap())
        .collect()
}

fn pair(line: &str) -> Option<Pair> {
    let [_, _, key, value] = line.split(' ').collect::<Vec<_>>()[..] else { return None };
    Some((hex(key), (value != "-").then(|| hex(value))))
}

fn pairs(log: &str) -> impl Iterator<Item = Pair> {
    log.lines().filter_map(pair)
}

pub fn replay(store: &mut Store, log: &str) {
    for line in log.lines() {
        let words: Vec<_> = line.split(' ').collect();
        let (partition, id) = (words[0].parse().unwrap(), words[1].parse().ok());
        let Some((key, value)) = pair(line) else {
            let marker = if words[2] == "Commit" { Marker::Commit } else { Marker::Abort };
            assert!(store.replay_marker(partition, id.unwrap(), marker));
            continue;
        };
        if let Some(record) = read_record(&key, value.as_deref()).unwrap() {
            assert_eq!(store.partition_of(record.group()), partition);
            assert!(store.replay(partition, id.map(|id| Producer::new(id, 0)), &record));
        }
    }
}

fn encode(record: Record<'_>) -> Pair {
    let (mut key, mut value) = (Vec::new(), Vec::new());
    record.encode_key_to_vec(&mut key).unwrap();
    (key, record.encode_value_to_vec(&mut value).unwrap().then_some(value))
}

#[test]
fn every_record_encodes_to_the_bytes_it_came_from() {
    let mut types = Vec::new();
    for stored in ALL.iter().flat_map(|vector| pairs(vector.0)) {
        let record = Record::decode(&stored.0, stored.1.as_deref()).unwrap().unwrap();
        assert_eq!(encode(record), stored, "{record:?}");
        types.push(record.record_type());
        if let Some(offset) = read_record(&stored.0, stored.1.as_deref()).unwrap() {
            let (mut key, mut value) = (Vec::new(), Vec::new());
            let has_value = write_record(&offset, &mut key, &mut value).unwrap();
            assert_eq!((key, has_value.then_some(value)), stored, "{offset:?}");
        }
    }
    types.sort_unstable();
    types.dedup();
    assert_eq!(types, [1, 2, 3, 4, 5, 6, 7, 8, 16]);
}

#[test]
fn offsets_print_as_each_release_printed_them() {
    for (log, printed, format) in ALL {
        let print = |(key, value): Pair| {
            Some(read_record(&key, value.as_deref()).unwrap()?.display(format).to_string())
        };
        assert_eq!(pairs(log).filter_map(print).collect::<String>(), printed);
    }
}

#[test]
fn a_store_loaded_from_a_real_log_answers_as_its_broker_did() {
    let mut store = Store::new(Config::new().with_partitions(4)).unwrap();
    (0..4).for_each(|partition| store.load(partition));
    replay(&mut store, NEWEST.0);
    (0..4).for_each(|partition| store.finish_load(partition));

    let offsets = |group| {
        let offsets = store.fetch(group, Stability::Required).unwrap();
        [0, 1, 2, 3].map(|p| Ok(offsets.get(Topic::Name("orders"), p)?.map(|o| o.offset())))
    };
    // Committed; aborted since; overtaken by a plain commit; and still open.
    assert_eq!(offsets("transactional"), [Ok(Some(40)), Ok(Some(40)), Ok(Some(43)), Err(88)]);
    assert_eq!(offsets("static"), [10, 11, 12, 13].map(|offset| Ok(Some(offset))));
    assert_eq!(offsets("kip848"), [Ok(None); 4], "the group was deleted");
}

#[test]
fn a_record_cut_short_anywhere_is_an_error() {
    for (key, value) in ALL.iter().flat_map(|vector| pairs(vector.0)) {
        assert!((0..key.len()).all(|end| Record::decode(&key[..end], None).is_err()));
        let value = value.unwrap_or_default();
        assert!((0..value.len()).all(|end| Record::decode(&key, Some(&value[..end])).is_err()));
    }
}

#[test]
fn an_unknown_type_is_skipped_and_an_unknown_version_is_not() {
    for unknown in [9_i16, 15, 17, 1000, -1] {
        assert_eq!(Record::decode(&unknown.to_be_bytes(), Some(b"?")), Ok(None));
    }
    let error = read_record(b"\0\x01\0\x01g\0\x01t\0\0\0\0", Some(b"\0\x05")).unwrap_err();
    assert_eq!(error.kind(), DecodeErrorKind::UnsupportedVersion);
    assert_eq!(read_record(b"\0\x02\0\x01g", Some(b"\0\x63")), Ok(None), "it is no offset");
}

/// No broker that still runs writes these, so the bytes are made from the schemas.
#[test]
fn the_oldest_key_and_the_plainest_values_read_and_write() {
    for (key_type, version) in [(0, 0), (1, 0), (1, 2)] {
        let key = hex(&format!("000{key_type}00016700017400000003"));
        let value = hex(&format!("000{version}000000000000002a00016d0000000000000063"));
        let record = read_record(&key, Some(&value)).unwrap().unwrap();
        assert_eq!(
            record.display(Format::LegacyText).to_string(),
            "[g,t,3]::[OffsetMetadata[42,m],CommitTime 99,ExpirationTime -1]\n"
        );
        assert_eq!(encode(record.into()), (key, Some(value)));
    }
}

#[test]
fn an_unknown_tagged_field_survives() {
    let stored = (hex("0003000167"), Some(hex("000000000007016302abcd")));
    assert_eq!(encode(Record::decode(&stored.0, stored.1.as_deref()).unwrap().unwrap()), stored);
}

#[test]
fn a_record_that_cannot_be_written_leaves_no_key_behind() {
    let metadata = "m".repeat(40_000);
    let offset = kafka_offsets::log::Offset::new(1).with_metadata(&metadata);
    let record = kafka_offsets::log::Record::new("g", "t", 0, Some(offset));
    let (mut key, mut value) = (vec![1], vec![2]);
    let error = write_record(&record, &mut key, &mut value).unwrap_err();
    assert_eq!((error.kind(), key, value), (EncodeErrorKind::StringTooLong, vec![1], vec![2]));
}
