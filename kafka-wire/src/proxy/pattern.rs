//! Putting a prefix before an RE2 pattern, which a broker matches against whole names.
//!
//! The pattern goes into a group after the prefix. It must not be able to close that group, as
//! `a)|(.*` would, or it could match another tenant's names.

use crate::codec::mapping::rules::Text;

const OPEN: &str = "(?:";

/// What replaces an anchor at the start, which could never match after the prefix.
const NOTHING: &str = "(?:)";

/// Brokers refuse this as an invalid pattern, which is the answer that the client should get.
const INVALID: &str = "(";

pub(super) fn add_prefix(prefix: &str, pattern: &str, out: &mut Text<'_>) {
    if scan(pattern, &mut |_| {}).is_none() {
        return out.push(INVALID);
    }
    for letter in prefix.chars() {
        write!(out, "{}{letter}", escape(letter));
    }
    out.push(OPEN);
    scan(pattern, &mut |part| out.push(part));
    out.push(")");
}

/// Undoes [`add_prefix`], and hides a pattern that it did not make.
pub(super) fn strip_prefix(prefix: &str, pattern: &str, out: &mut Text<'_>) {
    let mut letters = prefix.chars();
    let group =
        letters.try_fold(pattern, |rest, it| rest.strip_prefix(escape(it))?.strip_prefix(it));
    let Some(own) = group.and_then(|it| it.strip_prefix(OPEN)?.strip_suffix(')')) else {
        return out.hide();
    };
    for (index, part) in own.split(NOTHING).enumerate() {
        out.push(if index == 0 { "" } else { "^" });
        out.push(part);
    }
}

fn escape(letter: char) -> &'static str {
    if letter.is_ascii_punctuation() { "\\" } else { "" }
}

/// Gives `write` the pattern without its anchors. Returns `None` unless its groups are balanced.
fn scan(mut pattern: &str, write: &mut dyn FnMut(&str)) -> Option<()> {
    let mut depth = 0_usize;
    while !pattern.is_empty() {
        let part;
        (part, pattern) = pattern.split_at_checked(first_part_len(pattern)?)?;
        match part {
            "(" => depth += 1,
            ")" => depth = depth.checked_sub(1)?,
            _ => {}
        }
        write(if matches!(part, "^" | r"\A") { NOTHING } else { part });
        // A quote may run to the end of the pattern.
        if part.starts_with(r"\Q") && !part.ends_with(r"\E") {
            write(r"\E");
        }
    }
    (depth == 0).then_some(())
}

/// The length of the quote, class, escape or letter that `pattern` starts with.
fn first_part_len(pattern: &str) -> Option<usize> {
    if pattern.starts_with(r"\Q") {
        return Some(pattern.find(r"\E").map_or(pattern.len(), |end| end + 2));
    }
    let Some(class) = pattern.strip_prefix('[') else { return letter_len(pattern) };
    let mut rest = class.strip_prefix('^').unwrap_or(class);
    let mut previous = "";
    // A `]` that comes first is a member.
    while previous.is_empty() || !rest.starts_with(']') {
        let len = match rest.strip_prefix("[:") {
            // Here `[` might end a range, and a wrong guess would misplace the end of the class.
            Some(_) if previous == "-" => return None,
            Some(name) => braced_len(name, ":]")? + 2,
            None => letter_len(rest)?,
        };
        (previous, rest) = rest.split_at_checked(len)?;
    }
    Some(pattern.len() - rest.len() + 1)
}

/// The length of the letter or the escape that `text` starts with.
fn letter_len(text: &str) -> Option<usize> {
    if let Some(name) = text.strip_prefix(r"\p{").or(text.strip_prefix(r"\P{")) {
        return Some(braced_len(name, "}")? + 3);
    }
    let escaped = text.strip_prefix('\\').unwrap_or(text);
    Some(text.len() - escaped.len() + escaped.chars().next()?.len_utf8())
}

/// The length of a class's name with the `end` that must follow it.
fn braced_len(text: &str, end: &str) -> Option<usize> {
    let rest = text.trim_start_matches(|it: char| it.is_ascii_alphabetic() || "^_".contains(it));
    Some(text.len() - rest.strip_prefix(end)?.len())
}
