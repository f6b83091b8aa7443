//! Reads arbitrary bytes as what offsets are stored in. Whatever is accepted must write and read
//! back the same.

#![no_main]

use kafka_offsets::log::Format;
use kafka_offsets::wire::log::{read_record, write_record};
use kafka_offsets::zookeeper::{Path, Value};
use kafka_wire::offsets_log::Record;

// The first byte is the length of the key. An empty value is a tombstone.
libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    zookeeper(input);
    let Some((&length, rest)) = input.split_first() else { return };
    let Some((key, value)) = rest.split_at_checked(length.into()) else { return };
    let value = Some(value).filter(|value| !value.is_empty());
    any_record(key, value);
    offset_record(key, value);
});

fn any_record(key: &[u8], value: Option<&[u8]>) {
    let Ok(Some(record)) = Record::decode(key, value) else { return };
    let (mut new_key, mut new_value) = (Vec::new(), Vec::new());
    record.encode_key_to_vec(&mut new_key).unwrap();
    let has_value = record.encode_value_to_vec(&mut new_value).unwrap();
    assert!(key.starts_with(&new_key));
    assert_eq!(Record::decode(&new_key, has_value.then_some(&new_value)), Ok(Some(record)));
    for room in [0, 1, new_key.len() - 1] {
        let needed = record.encode_key(&mut vec![0; room]).unwrap_err().needed();
        assert_eq!(needed, Some(new_key.len()));
    }
}

fn offset_record(key: &[u8], value: Option<&[u8]>) {
    let Ok(Some(record)) = read_record(key, value) else { return };
    let (mut key, mut value) = (Vec::new(), Vec::new());
    let has_value = write_record(&record, &mut key, &mut value).unwrap();
    assert_eq!(read_record(&key, has_value.then_some(&value)), Ok(Some(record)));

    for format in [Format::LegacyText, Format::Text] {
        assert!(record.display(format).to_string().contains(record.group()));
    }
    let json: serde_json::Value =
        serde_json::from_str(&record.display(Format::Json).to_string()).unwrap();
    assert_eq!(json["key"]["data"]["group"], record.group());
    assert_eq!(json["value"]["data"]["metadata"].as_str(), record.value().map(|v| v.metadata()));
}

fn zookeeper(input: &[u8]) {
    if let Ok(value) = Value::parse(input) {
        assert_eq!(Value::parse(value.to_string().as_bytes()), Ok(value));
    }
    if let Ok(text) = str::from_utf8(input)
        && let Ok(path) = Path::parse(text)
    {
        assert_eq!(path.to_string(), text);
    }
}
