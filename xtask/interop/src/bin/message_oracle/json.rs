//! Comparing our field values with those in Java's JSON.

use anyhow::{Context, Result, bail, ensure};
use base64ct::{Base64, Base64UrlUnpadded, Encoding};
use kafka_wire::inspect::{Inspect, Value};
use serde_json::Value as Json;

/// How many values were compared. Every one that the JSON shows must be.
pub fn compare(ours: &dyn Inspect, json: &Json, version: i16) -> Result<usize> {
    let object = json.as_object().context("Java has no struct here")?;
    let (mut outcomes, mut seen) = (Vec::new(), 0);
    ours.for_each_field(&mut |field, value| {
        let name = field.name().replace('_', "");
        let find = |name: &str| object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        let outcome = match (find(&name), value) {
            (Some((_, theirs)), _) => compare_value(value, theirs, version),
            _ if !field.versions().contains(version) || field.tag().is_some() => return,
            (None, Value::Bytes(bytes)) => match find(&format!("{name}SizeInBytes")) {
                Some((_, size)) => compare_value(Value::Int(bytes.len() as i64), size, version),
                None => None.context("Java does not show the bytes"),
            },
            (None, _) => None.context("Java does not show it"),
        };
        seen += 1;
        outcomes.push(outcome.with_context(|| format!("in {field}")));
    });
    let values = outcomes.into_iter().sum::<Result<usize>>()?;
    ensure!(seen == object.len(), "we lack a field of {json}");
    Ok(values)
}

fn compare_value(ours: Value<'_>, theirs: &Json, version: i16) -> Result<usize> {
    let same = match ours {
        Value::Struct(fields) => return compare(fields, theirs, version),
        Value::List(elements) => {
            let mut theirs = theirs.as_array().context("Java has no list here")?.iter();
            let mut outcomes = Vec::new();
            elements.for_each_value(&mut |value| {
                let element = theirs.next().context("Java's list is shorter");
                outcomes.push(element.and_then(|element| compare_value(value, element, version)));
            });
            ensure!(theirs.next().is_none(), "Java's list is longer");
            return outcomes.into_iter().sum();
        }
        Value::Null => theirs.is_null(),
        Value::Bool(value) => *theirs == value,
        Value::Int(value) => *theirs == value,
        Value::Float(value) if value.is_finite() => *theirs == value,
        Value::Float(value) => *theirs == value.to_string().replace("inf", "Infinity"),
        Value::Uuid(value) => *theirs == Base64UrlUnpadded::encode_string(&value),
        Value::String(value) => *theirs == value,
        Value::Bytes(value) => *theirs == Base64::encode_string(value),
        _ => bail!("{ours:?} is of a new type"),
    };
    ensure!(same, "we have {ours:?} and Java has {theirs}");
    Ok(1)
}
