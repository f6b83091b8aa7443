//! Spring Boot's names for Kafka's properties, which it keeps under `spring.kafka.`.

use std::string::String;

use super::{PropertyError, keys};

pub(super) const PREFIX: &str = "spring.kafka.";

/// Each of these holds the settings of one client, which replace the common ones.
const SECTIONS: [&str; 4] = ["admin.", "consumer.", "producer.", "streams."];

/// The names that are not Kafka's with hyphens for dots.
const RENAMED: &[(&str, &str)] = &[
    ("auto.commit.interval", "auto.commit.interval.ms"),
    ("fetch.max.wait", "fetch.max.wait.ms"),
    ("fetch.min.size", "fetch.min.bytes"),
    ("heartbeat.interval", "heartbeat.interval.ms"),
    ("max.poll.interval", "max.poll.interval.ms"),
];

/// One of Spring's entries, as Kafka would be given it.
pub(super) struct Translated<'a> {
    pub key: String,
    pub value: &'a str,
    /// Of two values for one key, that of the higher rank counts, wherever it stands in the file.
    pub rank: u8,
}

/// `key` has lost its prefix. `None` if it is in the section of another client.
pub(super) fn translate<'a>(key: &str, value: &'a str, client: &str) -> Option<Translated<'a>> {
    let (key, rank) = match SECTIONS.iter().find(|section| key.starts_with(**section)) {
        Some(section) if section.strip_suffix('.') == Some(client) => (&key[section.len()..], 2),
        Some(_) => return None,
        None => (key, 0),
    };
    let in_brackets = || {
        let rest = key.strip_prefix("properties")?;
        rest.strip_prefix('.').unwrap_or(rest).strip_prefix('[')?.strip_suffix(']')
    };
    if let Some(key) = in_brackets().or_else(|| key.strip_prefix("properties.")) {
        return Some(Translated { key: key.into(), value, rank: rank + 1 });
    }
    let dotted = key.replace("-store-", "store.").replace('-', ".");
    let name = RENAMED.iter().find(|(theirs, _)| *theirs == dotted).map_or(&*dotted, |it| it.1);
    // Spring's own keys, such as `listener.ack-mode`, are listed as they were written.
    let name = if keys::find(name).is_some() { name } else { key };
    // A store is named by a URL.
    let path = value.strip_prefix("file://").or_else(|| value.strip_prefix("file:"));
    let value = path.filter(|_| name.ends_with(".location")).unwrap_or(value);
    Some(Translated { key: name.into(), value, rank })
}

/// Without this check every key of a Spring file would count as another program's.
pub(super) fn refuse_without_prefix(key: &str) -> Result<(), PropertyError> {
    let reason = match key {
        "spring" => {
            "this is a Spring file in YAML; read it with serde into a Source, and load that with \
             the prefix \"spring.kafka.\""
        }
        _ if key.starts_with(PREFIX) => {
            "this is a Spring file; load it with Source::with_prefix(\"spring.kafka.\")"
        }
        _ => return Ok(()),
    };
    Err(PropertyError::unusable("spring.kafka", reason))
}

/// Only Spring knows which profiles are active, and all of them together would let the last win.
pub(super) fn refuse_profile(key: &str) -> Result<(), PropertyError> {
    if key.starts_with("spring.config.activate.") || key == "spring.profiles" {
        let reason = "a file with a section for each profile cannot be read here; put the active \
                      profile's keys in a file of their own, and load that after the common ones";
        return Err(PropertyError::unusable("spring.config.activate", reason));
    }
    Ok(())
}

/// Spring fills these in from sources that are not known here.
pub(super) fn refuse_placeholder(key: &str, value: &str) -> Result<(), PropertyError> {
    if keys::find(key).is_some() && value.contains("${") {
        let reason = "Spring's placeholders are not filled in here; write the value out, or remove \
                      the line and load the value from the environment";
        return Err(PropertyError::unusable(key, reason));
    }
    Ok(())
}
