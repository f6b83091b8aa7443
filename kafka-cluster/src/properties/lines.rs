//! Splitting the text of a file into keys and values, with their backslashes still in them.

use std::{iter, string::String, vec::Vec};

/// A key and its value as they are written, with any continued lines joined.
pub(super) struct RawEntry<'a> {
    pub line: usize,
    pub key: String,
    /// `=`, `:` or a space. There is none if the line is a single word.
    pub separator: Option<char>,
    pub value: String,
    /// The lines that a last backslash has drawn in.
    pub continuations: Vec<&'a str>,
}

/// Each line with its number. Files that were joined have a byte order mark at each joint.
pub(super) fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let lines = text.split("\r\n").flat_map(|part| part.split(['\r', '\n']));
    lines.map(|line| line.trim_start_matches('\u{feff}').trim_start()).zip(1..)
}

pub(super) fn raw_entries(text: &str, can_continue: bool) -> impl Iterator<Item = RawEntry<'_>> {
    let mut lines = lines(text);
    iter::from_fn(move || {
        let (first, line) = lines.find(|(text, _)| !is_blank_or_comment(text))?;
        let (mut joined, mut part, mut continuations) = (String::new(), first, Vec::new());
        while can_continue && is_continued(part) {
            joined.push_str(&part[..part.len() - 1]);
            part = lines.next().map_or("", |(text, _)| text);
            continuations.push(part);
        }
        joined.push_str(part);
        let (key, separator, value) = split(&joined);
        Some(RawEntry { line, key: key.into(), separator, value: value.into(), continuations })
    })
}

pub(super) fn is_blank_or_comment(line: &str) -> bool {
    line.is_empty() || line.starts_with(['#', '!'])
}

/// A last backslash continues the line, unless it is itself escaped.
fn is_continued(line: &str) -> bool {
    line.bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1
}

/// The key ends at the first `=`, `:` or space that is not escaped.
pub(super) fn split(line: &str) -> (&str, Option<char>, &str) {
    let mut escaped = false;
    let end = line.find(|c: char| {
        let ends = !escaped && (c == '=' || c == ':' || c.is_whitespace());
        escaped = !escaped && c == '\\';
        ends
    });
    let (key, rest) = line.split_at(end.unwrap_or(line.len()));
    let rest = rest.trim_start();
    match rest.strip_prefix(['=', ':']) {
        Some(value) => (key, rest.chars().next(), value.trim_start()),
        None => (key, (!rest.is_empty()).then_some(' '), rest),
    }
}
