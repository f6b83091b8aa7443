//! The output of Kafka's `OffsetsMessageFormatter`s.

use core::fmt::{self, Display, Formatter, Write};

use base64ct::{Base64UrlUnpadded, Encoding};

use super::record::{NO_TOPIC_ID, Offset, Record};

/// Which of Kafka's formatters to imitate.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Kafka 0.10 to 2.0: `[g,t,0]::[OffsetMetadata[..],CommitTime ..]` and a newline.
    LegacyText,
    /// Kafka 2.1 to 3.9: `[g,t,0]::OffsetAndMetadata(..)` and a newline.
    Text,
    /// Kafka 4.4: one JSON object, with no newline.
    Json,
}

#[derive(Clone, Copy, Debug)]
struct Formatted<'a> {
    record: Record<'a>,
    format: Format,
}

impl<'a> Record<'a> {
    /// The record exactly as one of Kafka's formatters prints it.
    ///
    /// Like those, the text forms escape nothing: escape the result before a terminal sees it.
    pub const fn display(&self, format: Format) -> impl Display + Copy + fmt::Debug + use<'a> {
        Formatted { record: *self, format }
    }
}

impl Display for Formatted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let record = &self.record;
        let text = match self.format {
            Format::LegacyText => legacy_text,
            Format::Text => text,
            Format::Json => return json(f, record),
        };
        write!(f, "[{},{},{}]::", record.group(), record.topic(), record.partition())?;
        match record.value() {
            Some(offset) => text(f, &offset)?,
            None => f.write_str("NULL")?,
        }
        f.write_char('\n')
    }
}

fn legacy_text(f: &mut Formatter<'_>, value: &Offset<'_>) -> fmt::Result {
    let metadata = if value.metadata().is_empty() { "NO_METADATA" } else { value.metadata() };
    write!(f, "[OffsetMetadata[{},{metadata}],", value.offset())?;
    write!(f, "CommitTime {},ExpirationTime {}]", value.commit_time(), value.expire_time())
}

fn text(f: &mut Formatter<'_>, value: &Offset<'_>) -> fmt::Result {
    write!(f, "OffsetAndMetadata(offset={}, leaderEpoch=", value.offset())?;
    match value.leader_epoch() {
        -1 => f.write_str("Optional.empty")?,
        epoch => write!(f, "Optional[{epoch}]")?,
    }
    write!(f, ", metadata={}, commitTimestamp={}, ", value.metadata(), value.commit_time())?;
    match value.expire_time() {
        -1 => f.write_str("expireTimestamp=None)"),
        time => write!(f, "expireTimestamp=Some({time}))"),
    }
}

fn json(f: &mut Formatter<'_>, record: &Record<'_>) -> fmt::Result {
    let (group, topic, partition) = (record.group(), record.topic(), record.partition());
    let (key_type, value_version) = (record.key_type(), record.value_version());
    write!(f, r#"{{"key":{{"type":{key_type},"data":{{"group":{},"#, Quoted(group))?;
    write!(f, r#""topic":{},"partition":{partition}}}}},"value":"#, Quoted(topic))?;
    let Some(value) = record.value() else { return f.write_str("null}") };
    write!(f, r#"{{"version":{value_version},"data":{{"offset":{}"#, value.offset())?;
    if value_version >= 3 {
        write!(f, r#","leaderEpoch":{}"#, value.leader_epoch())?;
    }
    write!(
        f,
        r#","metadata":{},"commitTimestamp":{}"#,
        Quoted(value.metadata()),
        value.commit_time()
    )?;
    if value_version == 1 {
        write!(f, r#","expireTimestamp":{}"#, value.expire_time())?;
    }
    if value_version >= 4 && value.topic_id() != NO_TOPIC_ID {
        write!(f, r#","topicId":"{}""#, Base64(value.topic_id()))?;
    }
    f.write_str("}}}")
}

/// A JSON string with Jackson's choice of escapes.
struct Quoted<'a>(&'a str);

impl Display for Quoted<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_char('"')?;
        for c in self.0.chars() {
            match c {
                '"' | '\\' => write!(f, "\\{c}")?,
                '\u{8}' => f.write_str("\\b")?,
                '\t' => f.write_str("\\t")?,
                '\n' => f.write_str("\\n")?,
                '\u{c}' => f.write_str("\\f")?,
                '\r' => f.write_str("\\r")?,
                ..' ' => write!(f, "\\u{:04X}", u32::from(c))?,
                _ => f.write_char(c)?,
            }
        }
        f.write_char('"')
    }
}

/// A topic id as Kafka prints it: URL-safe base64 without padding.
struct Base64([u8; 16]);

impl Display for Base64 {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let mut text = [0; 22];
        f.write_str(Base64UrlUnpadded::encode(&self.0, &mut text).map_err(|_| fmt::Error)?)
    }
}
