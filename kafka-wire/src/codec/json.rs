//! Printing any message as JSON.

use alloc::collections::BTreeMap;
use alloc::string::ToString;

use base64ct::{Base64, Base64UrlUnpadded, Encoding};
use serde::ser::{Serialize, SerializeMap, SerializeSeq, Serializer};

use super::inspect::{Elements, Inspect, Value};

/// Any message as JSON, for `serde_json` or another serializer.
///
/// A struct shows the fields of the given version under their getters' names, and then its unknown
/// tagged fields. A UUID is written as Kafka's tools write it.
///
/// ```
/// use kafka_wire::{Json, UnknownTags, messages::SaslAuthenticateRequest};
///
/// let tags = UnknownTags::decode(&[1, 7, 2, 0xab, 0xcd])?;
/// let request = SaslAuthenticateRequest::new().with_auth_bytes(b"secret").with_unknown_tags(tags);
/// let json = Json::new(&request, 2);
/// let text = serde_json::to_string(&json)?;
/// assert_eq!(text, r#"{"auth_bytes":{"size":6},"unknown_tags":{"7":"q80="}}"#);
/// assert!(serde_json::to_string(&json.with_bytes())?.contains(r#""auth_bytes":"c2VjcmV0""#));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Json<'a> {
    value: Value<'a>,
    version: i16,
    shows_bytes: bool,
}

impl<'a> Json<'a> {
    /// Shows only the size of a bytes field, since those hold passwords, tokens and records.
    pub fn new(message: &'a dyn Inspect, version: i16) -> Self {
        Self { value: Value::Struct(message), version, shows_bytes: false }
    }

    /// Shows bytes fields whole, in Base64.
    #[must_use]
    pub fn with_bytes(self) -> Self {
        Self { shows_bytes: true, ..self }
    }

    fn of<'v>(&self, value: Value<'v>) -> Json<'v> {
        Json { value, version: self.version, shows_bytes: self.shows_bytes }
    }

    fn list<S: Serializer>(&self, elements: &dyn Elements, out: S) -> Result<S::Ok, S::Error> {
        let (mut list, mut outcome) = (out.serialize_seq(None)?, Ok(()));
        elements.for_each_value(&mut |value| {
            if outcome.is_ok() {
                outcome = list.serialize_element(&self.of(value));
            }
        });
        outcome.and_then(|()| list.end())
    }

    fn fields<S: Serializer>(&self, fields: &dyn Inspect, out: S) -> Result<S::Ok, S::Error> {
        let (mut map, mut outcome) = (out.serialize_map(None)?, Ok(()));
        fields.for_each_field(&mut |field, value| {
            if outcome.is_ok() && field.versions().contains(self.version) {
                outcome = map.serialize_entry(field.name(), &self.of(value));
            }
        });
        outcome?;
        let mut tags = BTreeMap::new();
        fields.for_each_unknown_tag(&mut |tag, data| {
            tags.insert(tag.to_string(), Base64::encode_string(data));
        });
        if !tags.is_empty() {
            map.serialize_entry("unknown_tags", &tags)?;
        }
        map.end()
    }
}

impl Serialize for Json<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::Null => out.serialize_none(),
            Value::Bool(value) => out.serialize_bool(value),
            Value::Int(value) => out.serialize_i64(value),
            Value::Float(value) if value.is_finite() => out.serialize_f64(value),
            // JSON has no such numbers, and null would not say which it was.
            Value::Float(value) => out.serialize_str(&value.to_string().replace("inf", "Infinity")),
            Value::Uuid(id) => out.serialize_str(&Base64UrlUnpadded::encode_string(&id)),
            Value::String(text) => out.serialize_str(text),
            Value::Bytes(all) if self.shows_bytes => out.serialize_str(&Base64::encode_string(all)),
            Value::Bytes(all) => out.collect_map([("size", all.len())]),
            Value::List(elements) => self.list(elements, out),
            Value::Struct(fields) => self.fields(fields, out),
        }
    }
}
