//! The message codec, used as a program would use it.

mod bad_input;
mod building;
mod frames;
mod java;
// A terse build has no names for its fields, and these tests go by them.
#[cfg(not(kafka_terse))]
mod json;
#[cfg(not(kafka_terse))]
mod mapping;
mod owned;
mod proxying;
mod random;
mod second_pass;
mod tenants;
mod versions;

use kafka_wire::Message;

/// The body of a message that must be writable.
fn body<'a>(message: &impl Message<'a>, version: i16) -> Vec<u8> {
    let mut body = Vec::new();
    message.encode_to_vec(version, &mut body).unwrap();
    body
}

/// The text to expect, which is `terse` in a build with `--cfg kafka_terse`.
fn full_or_terse<'a>(full: &'a str, terse: &'a str) -> &'a str {
    if cfg!(kafka_terse) { terse } else { full }
}

/// Bytes from hex digits, with spaces anywhere between pairs.
fn hex(text: &str) -> Vec<u8> {
    let digits = text.replace(' ', "");
    let byte = |at| u8::from_str_radix(&digits[at..at + 2], 16).unwrap();
    (0..digits.len()).step_by(2).map(byte).collect()
}
