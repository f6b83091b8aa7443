//! What a backslash in a file means. For Java it starts an escape, and for librdkafka it is itself.
//!
//! The rest of the file mostly tells which of the two it was written for. Where it does not, the
//! value is refused, because a password that is read wrongly is hard to find.

use std::{string::String, vec::Vec};

use super::{
    error::Cause,
    keys,
    lines::{RawEntry, is_blank_or_comment, split},
    values::choice,
};

/// The client for which a file was written. A comment in the file can say so too: `# syntax=java`
/// or `# syntax=librdkafka`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Syntax {
    /// A backslash starts an escape, or continues the line.
    Java,
    /// A backslash is itself.
    Librdkafka,
}

impl Syntax {
    pub(super) fn stated_by(line: &str) -> Option<Self> {
        let (key, _, value) = split(line.strip_prefix(['#', '!'])?.trim());
        let syntax = choice(value, &[("java", Self::Java), ("librdkafka", Self::Librdkafka)]);
        syntax.filter(|_| key.eq_ignore_ascii_case("syntax"))
    }
}

/// The backslashes of a value, from those that only Java's users write to those that they never do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Backslashes {
    None,
    /// `\u00e9`
    Unicode,
    /// `\\`, `\:` or `\=`
    Punctuation,
    /// `\t` or `\n`, which `DOMAIN\team` has too.
    Control,
    /// `\b`, which Java would read as `b`, or `C:\temp`.
    NoEscape,
}

impl Backslashes {
    fn of(value: &str) -> Self {
        if matches!(value.as_bytes(), [b'A'..=b'Z' | b'a'..=b'z', b':', b'\\', next, ..] if *next != b'\\')
        {
            return Self::NoEscape;
        }
        let (mut found, mut chars) = (Self::None, value.chars());
        while chars.any(|c| c == '\\') {
            found = found.max(match chars.next() {
                Some('u') if code_unit(&mut chars).is_some() => Self::Unicode,
                Some('t' | 'n' | 'r' | 'f') => Self::Control,
                Some(c) if c.is_whitespace() || "\\:=#!\"'".contains(c) => Self::Punctuation,
                _ => Self::NoEscape,
            });
        }
        found
    }
}

/// What a whole file shows of the client that it was written for.
#[derive(Default)]
pub(super) struct Evidence {
    stated: Option<Syntax>,
    has_java_key: bool,
    /// It has something that librdkafka's tools could not read.
    has_java_syntax: bool,
    has_librdkafka_key: bool,
    has_literal_backslash: bool,
}

impl Evidence {
    pub fn gather(entries: &[RawEntry<'_>], prefix: &str, stated: Option<Syntax>) -> Self {
        // Spring reads its files as Java does, whichever keys they have.
        let stated = stated.or(prefix.starts_with("spring.").then_some(Syntax::Java));
        let mut evidence = Self { stated, ..Self::default() };
        for entry in entries {
            // Java writes every colon as `\:`, and no address or path has that otherwise.
            evidence.has_java_syntax |= entry.value.contains(r"\://")
                || entry.value.contains(r"\:\\")
                || entry.continuations.iter().any(|line| !stands_alone(line));
            let key = entry.key.strip_prefix(prefix).unwrap_or(&entry.key);
            let Some(known) = keys::find(key).filter(|_| !entry.value.is_empty()) else { continue };
            evidence.has_java_syntax |= matches!(entry.separator, Some(':' | ' '))
                || (known.name == "bootstrap.servers" && entry.value.contains(r"\:"));
            evidence.has_java_key |= keys::is_only_javas(key);
            evidence.has_librdkafka_key |= keys::is_only_librdkafkas(key);
            evidence.has_literal_backslash |=
                Backslashes::of(&entry.value) == Backslashes::NoEscape;
        }
        evidence
    }

    /// Refuses a last backslash that may belong to its value, or that hides the next property.
    pub fn check_continuations(&self, key: &str, entry: &RawEntry<'_>) -> Result<(), Cause> {
        // The options of JAAS look like properties, and a line of PEM is often followed by none.
        if self.stated.is_some() || key == "sasl.jaas.config" {
            return Ok(());
        }
        let is_javas = self.is_plainly_javas() || keys::is_only_javas(key) || is_pem(&entry.value);
        let is_doubtful = |line: &&str| {
            keys::find(split(line).0).is_some_and(|known| known.name.contains('.'))
                || (!is_javas && stands_alone(line))
        };
        if entry.continuations.iter().any(is_doubtful) { Err(Cause::LastBackslash) } else { Ok(()) }
    }

    pub fn read(&self, key: &str, value: &str) -> Result<String, Cause> {
        match self.syntax_of(key, value).ok_or(Cause::EitherSyntax)? {
            Syntax::Java => unescape(value).ok_or(Cause::BadEscape),
            Syntax::Librdkafka => Ok(value.into()),
        }
    }

    fn syntax_of(&self, key: &str, value: &str) -> Option<Syntax> {
        let backslashes = Backslashes::of(value);
        if self.stated.is_some() || backslashes == Backslashes::None {
            return self.stated.or(Some(Syntax::Java));
        }
        if self.is_plainly_javas() || keys::is_only_javas(key) || is_pem(value) {
            // Java would drop them and then find no such file.
            let is_windows_path = key.ends_with(".location") && backslashes >= Backslashes::Control;
            return (!is_windows_path).then_some(Syntax::Java);
        }
        if self.has_java_syntax {
            return (backslashes != Backslashes::NoEscape).then_some(Syntax::Java);
        }
        if self.has_librdkafka_key && !self.has_java_key && self.has_literal_backslash {
            return Some(Syntax::Librdkafka);
        }
        let is_javas = match backslashes {
            Backslashes::Unicode => !self.has_librdkafka_key,
            // Both clients have keys for the passwords of stores, and a password may hold anything.
            Backslashes::Punctuation => {
                !self.has_librdkafka_key && !key.contains("password") && !key.contains("secret")
            }
            _ => false,
        };
        is_javas.then_some(Syntax::Java)
    }

    fn is_plainly_javas(&self) -> bool {
        !self.has_librdkafka_key && (self.has_java_key || self.has_java_syntax)
    }
}

/// Whether a line would make sense if the one before did not continue.
fn stands_alone(line: &str) -> bool {
    let (key, separator, _) = split(line);
    let is_key = keys::find(key).is_some() || (key.contains('.') && !key.contains(['/', ',']));
    is_blank_or_comment(line) || (is_key && separator == Some('='))
}

/// PEM has no backslashes of its own.
fn is_pem(value: &str) -> bool {
    value.starts_with("-----BEGIN")
}

/// Reads Java's escapes. `None` if a `\u` lacks its four digits.
pub(super) fn unescape(text: &str) -> Option<String> {
    if !text.contains('\\') {
        return Some(text.into());
    }
    // As UTF-16, since a character beyond the basic plane is written as two escapes.
    let mut units = Vec::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        let c = match (c == '\\').then(|| chars.next()).flatten() {
            Some('u') => {
                units.push(code_unit(&mut chars)?);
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

fn code_unit(chars: &mut impl Iterator<Item = char>) -> Option<u16> {
    (0..4).try_fold(0, |unit, _| Some(unit * 16 + chars.next()?.to_digit(16)? as u16))
}
