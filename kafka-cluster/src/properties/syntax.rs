//! The syntax of Java's properties files, of which librdkafka's is a part.

use std::{iter, string::String, vec::Vec};

use super::{PropertyError, error::Cause};

pub(super) struct Entry {
    pub line: usize,
    pub key: String,
    pub value: String,
}

pub(super) fn entries(text: &str) -> impl Iterator<Item = Result<Entry, PropertyError>> {
    let text = text.trim_start_matches('\u{feff}');
    let mut lines =
        text.split("\r\n").flat_map(|part| part.split(['\r', '\n'])).map(str::trim_start).zip(1..);
    iter::from_fn(move || {
        let (first, line) =
            lines.find(|(text, _)| !text.is_empty() && !text.starts_with(['#', '!']))?;
        let (mut joined, mut part) = (String::new(), first);
        while is_continued(part) {
            joined.push_str(&part[..part.len() - 1]);
            part = lines.next().map_or("", |(text, _)| text);
        }
        joined.push_str(part);
        let (key, value) = split(&joined);
        let entry =
            unescape(key).zip(unescape(value)).map(|(key, value)| Entry { line, key, value });
        Some(entry.ok_or_else(|| PropertyError::new(key, Cause::BadEscape).on_line(line)))
    })
}

/// A last backslash continues the line, unless it is itself escaped.
fn is_continued(line: &str) -> bool {
    line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// The key ends at the first `=`, `:` or space that is not escaped.
fn split(line: &str) -> (&str, &str) {
    let mut escaped = false;
    let end = line.find(|c: char| {
        let ends = !escaped && (c == '=' || c == ':' || c.is_whitespace());
        escaped = !escaped && c == '\\';
        ends
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start();
    (key, rest.strip_prefix(['=', ':']).unwrap_or(rest).trim_start())
}

fn unescape(text: &str) -> Option<String> {
    // As UTF-16, since a character beyond the basic plane is written as two escapes.
    let mut units = Vec::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let c = match (c == '\\').then(|| chars.next()).flatten() {
            Some('u') => {
                let unit =
                    (0..4).try_fold(0, |unit, _| Some(unit * 16 + chars.next()?.to_digit(16)?))?;
                units.push(unit as u16);
                continue;
            }
            Some('t') => '\t',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('f') => '\x0c',
            other => other.unwrap_or(c),
        };
        units.extend_from_slice(c.encode_utf16(&mut [0; 2]));
    }
    Some(String::from_utf16_lossy(&units))
}
