//! Properties from pairs, variables, maps and keys under a prefix. None of this makes a
//! configuration, so no placeholder is filled in.

use kafka_cluster::properties::canonical_name;
use kafka_consumer::properties::{Properties, PropertyError, Source};
use kafka_fuzz::{check_debug, check_text};

use crate::configuration::check_error;

/// The bytes as a file under each prefix, as the lines of an environment, and as JSON.
pub fn check_any_bytes(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let mut sources = vec![
        Source::file(bytes).with_prefix("kafka."),
        Source::file(bytes).with_prefix("spring.kafka."),
        Source::variables(text.lines().filter_map(|line| line.split_once('='))).with_prefix(""),
    ];
    sources.extend(serde_json::from_slice::<Source<'_>>(bytes));
    for source in sources {
        match Properties::try_from(source) {
            Ok(properties) => _ = check_debug(&properties),
            Err(error) => _ = check_text(&error),
        }
    }
}

/// Kafka's keys give the same values from every source.
pub fn check_all_agree(entries: &[(String, String)]) {
    // Maps and environments have no order, so each key is given once.
    let mut known = Vec::from_iter(entries.iter().filter(|(key, _)| canonical_name(key).is_some()));
    known.sort_by_key(|(key, _)| canonical_name(key));
    known.dedup_by_key(|(key, _)| canonical_name(key));
    let values = |result: Result<Properties, PropertyError>| {
        let properties = result.inspect_err(|error| _ = check_error(error)).ok()?;
        Some(Vec::from_iter(known.iter().map(|(key, _)| properties.get(key).map(String::from))))
    };
    let renamed = |name: fn(&str) -> String| known.iter().map(move |(key, it)| (name(key), it));
    let expected = values(Properties::from_pairs(renamed(str::to_owned)));

    let map = serde_json::Value::from_iter(renamed(str::to_owned).map(|(key, it)| (key, &**it)));
    let variable = |key: &str| format!("KAFKA_{}", key.to_ascii_uppercase().replace('.', "_"));
    // An empty variable must not skip the check of host names.
    let is_refused = known.iter().any(|(key, value)| {
        key == "ssl.endpoint.identification.algorithm" && value.trim().is_empty()
    });
    let from_variables = values(Properties::try_from(Source::variables(renamed(variable))));
    assert_eq!(from_variables, expected.clone().filter(|_| !is_refused));
    let mut sources = vec![
        serde_json::from_value(map).unwrap(),
        Source::pairs(renamed(|key| format!("kafka.{key}"))).with_prefix("kafka"),
    ];
    if !known.iter().any(|(_, value)| value.contains("${")) {
        let pairs = renamed(|key| format!("spring.kafka.consumer.properties.{key}"));
        sources.push(Source::pairs(pairs).with_prefix("spring.kafka."));
    }
    for source in sources {
        assert_eq!(values(Properties::try_from(source)), expected);
    }
}
