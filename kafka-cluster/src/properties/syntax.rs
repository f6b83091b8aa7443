//! Splitting a file into keys and values. The syntax is Java's, of which librdkafka's is a part but
//! for its backslashes. `backslashes` decides what those mean.

use std::{iter, string::String, vec::Vec};

use super::{
    MAX_BYTES, PropertyError,
    backslashes::{Evidence, Syntax, unescape},
    error::Cause,
};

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

pub(super) struct Entry {
    pub line: usize,
    pub key: String,
    /// A value that cannot be read matters only if its key does.
    pub value: Result<String, Cause>,
    /// The line looks less like an entry than like the rest of a secret or of a list of addresses.
    pub may_be_stray: bool,
}

/// The entries up to the first fault that leaves the rest of the file in doubt, and then that fault.
/// Keys are Kafka's own once `prefix` is taken off.
pub(super) fn entries(
    file: &[u8],
    prefix: &str,
    syntax: Option<Syntax>,
) -> Vec<Result<Entry, PropertyError>> {
    if file.len() > MAX_BYTES {
        return std::vec![Err(PropertyError::new("", Cause::TooLarge))];
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(file);
    let syntax = syntax.or_else(|| lines(&text).find_map(|(line, _)| Syntax::stated_by(line)));
    let raw = Vec::from_iter(raw_entries(&text, syntax != Some(Syntax::Librdkafka)));
    let evidence = Evidence::gather(&raw, prefix, syntax);
    // Such bytes do no harm in a comment. In a name or a password they would be read wrongly.
    let is_garbled = |text: &str| is_malformed && text.contains('\u{fffd}');
    let read = |raw: &RawEntry<'_>| {
        let name = raw.key.strip_prefix(prefix).unwrap_or(&raw.key);
        let fault = |cause| PropertyError::in_entry(name, cause).on_line(raw.line);
        // UTF-32, and UTF-16 without its byte order mark, read as UTF-8 with NULs between letters.
        if is_garbled(&raw.key) || raw.key.contains('\0') {
            return Err(fault(Cause::NotUnicode));
        }
        evidence.check_continuations(name, raw).map_err(fault)?;
        let key = unescape(&raw.key).ok_or_else(|| fault(Cause::BadEscape))?;
        let value = match is_garbled(&raw.value) {
            true => Err(Cause::NotUnicode),
            false => evidence.read(name, &raw.value),
        };
        let is_address = raw.separator == Some(':') && starts_with_port(&raw.value);
        let may_be_stray = raw.separator.is_none() || is_address;
        Ok(Entry { line: raw.line, key, value, may_be_stray })
    };
    let mut is_sound = true;
    raw.iter().map(read).take_while(|it| std::mem::replace(&mut is_sound, it.is_ok())).collect()
}

/// Each line with its number. Files that were joined have a byte order mark at each joint.
fn lines(text: &str) -> impl Iterator<Item = (&str, usize)> {
    let lines = text.split("\r\n").flat_map(|part| part.split(['\r', '\n']));
    lines.map(|line| line.trim_start_matches('\u{feff}').trim_start()).zip(1..)
}

fn raw_entries(text: &str, can_continue: bool) -> impl Iterator<Item = RawEntry<'_>> {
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

/// A port that a broker may well have. Smaller numbers are more likely to be some key's value.
fn starts_with_port(value: &str) -> bool {
    let first = value.split(',').next().unwrap_or(value).trim_end();
    first.parse().is_ok_and(|port: u16| port >= 9000 || value.contains(':'))
}
