//! Our own words on what fields mean, from `field_docs.txt`.

use anyhow::{Result, ensure};

use super::merge::Protocol;

const TEXT: &str = include_str!("field_docs.txt");

struct Entry {
    /// The messages of its section, or `*` for all.
    messages: &'static str,
    /// Each is `field` or `Struct.field`.
    fields: &'static str,
    lines: Vec<&'static str>,
}

impl Entry {
    fn is_for(&self, message: &str) -> bool {
        self.messages.split(' ').any(|it| it == "*" || it == message)
    }
}

fn names(pattern: &str, owner: &str, field: &str) -> bool {
    pattern == field || pattern.split_once('.') == Some((owner, field))
}

pub struct FieldDocs(Vec<Entry>);

impl FieldDocs {
    pub fn load() -> Self {
        let (mut entries, mut messages) = (Vec::<Entry>::new(), "");
        for line in TEXT.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            match (line.strip_prefix('['), line.strip_prefix("  "), entries.last_mut()) {
                (Some(section), ..) => messages = section.trim_end_matches(']'),
                (_, Some(text), Some(entry)) => entry.lines.push(text),
                _ => entries.push(Entry { messages, fields: line, lines: Vec::new() }),
            }
        }
        Self(entries)
    }

    /// The lines of the first entry for this field.
    pub fn of(&self, message: &str, owner: &str, field: &str) -> &[&'static str] {
        let mut entries = self.0.iter().filter(|entry| entry.is_for(message));
        let entry = entries.find(|it| it.fields.split(' ').any(|it| names(it, owner, field)));
        entry.map_or(&[], |entry| &entry.lines)
    }

    /// Fails if an entry names no field, as happens when Kafka renames one.
    pub fn check(&self, protocol: &Protocol) -> Result<()> {
        for entry in &self.0 {
            for pattern in entry.fields.split(' ') {
                let messages = protocol.requests.values().chain(protocol.responses.values());
                let exists = (messages.filter(|message| entry.is_for(message.name())))
                    .flat_map(|message| &message.structs)
                    .any(|it| it.fields.iter().any(|field| names(pattern, &it.name, &field.name)));
                ensure!(exists, "field_docs.txt: {} has no field {pattern}", entry.messages);
            }
        }
        Ok(())
    }
}
