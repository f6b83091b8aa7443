//! `log-decoder FIRMWARE` decodes the `defmt` log on its standard input, with the words that are in
//! the firmware's ELF file. It prints each message as an event of Kafka's `VerifiableConsumer`,
//! with the decoded text as `text`.
//!
//! It is not part of the interop tests because `defmt-decoder` turns on a feature of `serde_json`
//! that changes how numbers compare.

use std::io::{self, Read};
use std::time::SystemTime;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use defmt_decoder::{DecodeError, Table};
use serde_json::{Value, json};

fn main() -> Result<()> {
    let firmware = fs::read(env::args_os().nth(1).context("usage: log-decoder FIRMWARE")?)?;
    let table = Table::parse(&firmware)?.context("the firmware does not use defmt")?;
    let (mut decoder, mut bytes) = (table.new_stream_decoder(), [0; 4096]);
    loop {
        match decoder.decode() {
            Ok(frame) => println!("{}", event(&frame.display_message().to_string())?),
            Err(DecodeError::UnexpectedEof) => match io::stdin().read(&mut bytes)? {
                0 => return Ok(()),
                len => decoder.received(&bytes[..len]),
            },
            Err(DecodeError::Malformed) => bail!("a message cannot be decoded"),
        }
    }
}

fn event(text: &str) -> Result<Value> {
    let number = |field| numbers(text, field).next().with_context(|| format!("{field} in {text}"));
    let partitions: Vec<_> =
        numbers(text, "partition").map(|partition| json!({ "partition": partition })).collect();
    let mut event = match text.split([' ', '(']).next() {
        Some("Assigned") => json!({ "name": "partitions_assigned", "partitions": partitions }),
        Some("Revoked" | "Lost") => {
            json!({ "name": "partitions_revoked", "partitions": partitions })
        }
        Some("Handled") => json!({
            "name": "record_data",
            "partition": number("partition")?,
            "offset": number("offset")?,
            "value": text.split_once("value: ").context("a record has a value")?.1,
        }),
        Some("Problem") if text.contains("kind: Batch {") => json!({
            "name": "unreadable_batch",
            "partition": batch_partition(text).with_context(|| format!("partition in {text}"))?,
            "first": number("first_offset")?,
            "size": number("size")?,
        }),
        Some("Used") => json!({
            "name": "shutdown_complete",
            "flash": number("flash")?,
            "statics": number("statics")?,
            "stack": number("stack")?,
        }),
        _ => json!({ "name": "log" }),
    };
    event["timestamp"] = json!(SystemTime::UNIX_EPOCH.elapsed()?.as_millis());
    event["text"] = json!(text);
    Ok(event)
}

/// The value of each `field: 123`.
fn numbers<'a>(text: &'a str, field: &'a str) -> impl Iterator<Item = i64> + 'a {
    text.split(field).skip(1).filter_map(|rest| {
        rest.strip_prefix(": ")?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
    })
}

/// The number in `subject: Partition("topic", 3)`.
fn batch_partition(text: &str) -> Option<i64> {
    text.split_once("subject: Partition(")?.1.split_once(')')?.0.rsplit_once(' ')?.1.parse().ok()
}
