//! The JSON lines on standard output.

use std::{
    io::{self, Write},
    time::SystemTime,
};

use kafka_consumer::driver::Record;
use serde_json::{Value, json};

/// Prints one event. The keys keep their order, which `record_data` must.
pub fn emit(name: &str, fields: &[(&str, Value)]) -> io::Result<()> {
    let timestamp = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis();
    let mut line = format!(r#"{{"timestamp":{timestamp},"name":"{name}""#);
    for (key, value) in fields {
        line += &format!(r#","{key}":{value}"#);
    }
    line += "}\n";
    io::stdout().write_all(line.as_bytes())
}

pub fn record_fields(record: &Record<'_>) -> Vec<(&'static str, Value)> {
    let text = |bytes: Option<&[u8]>| json!(bytes.map(String::from_utf8_lossy));
    let headers =
        record.headers().map(|header| json!([text(Some(header.key())), text(header.value())]));
    vec![
        ("key", text(record.key())),
        ("value", text(record.value())),
        ("topic", json!(record.topic())),
        ("partition", json!(record.partition())),
        ("offset", json!(record.offset())),
        ("record_timestamp", json!(record.timestamp())),
        ("headers", headers.collect()),
    ]
}
