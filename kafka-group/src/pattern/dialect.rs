//! Rewrites a pattern from RE2's syntax into that of `regex-syntax`, for matching ASCII names.
//!
//! The two are close. Only RE2 has `\Q...\E` and octal escapes, and takes a stray `{` as itself.
//! Only `regex-syntax` gives a meaning to `\<`, and to `[`, `&&`, `--` and `~~` inside a class. So
//! every literal is written out as a letter, a digit or a hexadecimal escape.

use alloc::{format, string::String};
use core::fmt::Write as _;

use regex_syntax::ast::ClassAsciiKind;
use regex_syntax::hir::{Class, HirKind};

use super::error::PatternError;

/// RE2's limit on a counted repetition.
const MOST_REPEATS: u32 = 1000;
/// Stands for every character outside ASCII. No UTF-8 text has this byte.
const NOT_ASCII: u32 = 0xFF;

pub(super) fn translate(pattern: &str) -> Result<String, PatternError> {
    let mut translator = Translator { rest: pattern, out: String::with_capacity(pattern.len()) };
    let mut follows_repetition = false;
    while !translator.rest.is_empty() {
        let is_repetition = translator.repetition()?;
        // To Java `a*+` is possessive, and to `regex-syntax` it is `(a*)+`. RE2 refuses it.
        if core::mem::replace(&mut follows_repetition, is_repetition) && is_repetition {
            return Err(PatternError::Repetition);
        }
        if !is_repetition {
            translator.item()?;
        }
    }
    Ok(translator.out)
}

struct Translator<'a> {
    rest: &'a str,
    out: String,
}

impl<'a> Translator<'a> {
    /// Copies a repetition operator, if one comes next.
    fn repetition(&mut self) -> Result<bool, PatternError> {
        let length = match self.rest.as_bytes().first() {
            Some(b'*' | b'+' | b'?') => 1,
            Some(b'{') => counted_repetition(self.rest)?,
            _ => 0,
        };
        if length > 0 {
            let operator = self.take(length);
            self.out.push_str(operator);
            // Being lazy makes no difference to whether a whole name matches.
            self.skip("?");
        }
        Ok(length > 0)
    }

    fn item(&mut self) -> Result<(), PatternError> {
        if self.skip(r"\Q") {
            let (quoted, rest) = self.rest.split_once(r"\E").unwrap_or((self.rest, ""));
            quoted.chars().for_each(|it| self.write_literal(it.into()));
            self.rest = rest;
        } else if self.skip("(?") {
            self.group_options()?;
        } else if self.skip("[") {
            self.class()?;
        } else if let Some(same) = ["(", ")", "|", ".", "^", "$", r"\A", r"\z", r"\b", r"\B"]
            .into_iter()
            .find(|same| self.skip(same))
        {
            self.out.push_str(if same == "(" { "(?:" } else { same });
        } else if !self.named_class()? {
            let literal = self.character()?;
            self.write_literal(literal);
        }
        Ok(())
    }

    /// What follows `(?`: a name, which is dropped, or flags.
    fn group_options(&mut self) -> Result<(), PatternError> {
        if self.skip("P<") || self.skip("<") {
            let name = self.take_while(|it| it.is_ascii_alphanumeric() || it == '_');
            self.out.push_str("(?:");
            return (!name.is_empty() && self.skip(">")).then_some(()).ok_or(PatternError::Group);
        }
        let flags = self.take_while(|it| "imsU-".contains(it));
        let end = [":", ")"].into_iter().find(|end| self.skip(end)).ok_or(PatternError::Group)?;
        if (flags, end) != ("", ")") {
            self.out.extend(["(?", flags, end]);
        }
        Ok(())
    }

    /// What follows `[`. A `]` that comes first stands for itself.
    fn class(&mut self) -> Result<(), PatternError> {
        let start = if self.skip("^") { "[^" } else { "[" };
        self.out.push_str(start);
        loop {
            if self.rest.is_empty() {
                return Err(PatternError::Class);
            }
            if !self.posix_class()? && !self.named_class()? {
                self.range()?;
            }
            if self.skip("]") {
                self.out.push(']');
                return Ok(());
            }
        }
    }

    fn range(&mut self) -> Result<(), PatternError> {
        let first = self.character()?;
        self.write_literal(first);
        if self.rest.len() > 1 && !self.rest.starts_with("-]") && self.skip("-") {
            let last = self.character()?;
            if last < first {
                return Err(PatternError::Class);
            }
            self.out.push('-');
            self.write_literal(last);
        }
        Ok(())
    }

    /// Copies the likes of `[:alpha:]`, if one comes next.
    fn posix_class(&mut self) -> Result<bool, PatternError> {
        let Some(inside) = self.rest.strip_prefix("[:") else { return Ok(false) };
        let inside = inside.strip_prefix('^').unwrap_or(inside);
        let after = inside.trim_start_matches(|it: char| it.is_ascii_alphabetic());
        if !after.starts_with(":]") {
            return Ok(false);
        }
        ClassAsciiKind::from_name(&inside[..inside.len() - after.len()])
            .ok_or(PatternError::Class)?;
        let class = self.take(self.rest.len() - after.len() + ":]".len());
        self.out.push_str(class);
        Ok(true)
    }

    /// Writes the likes of `\d` and `\p{Lu}`, if one comes next.
    fn named_class(&mut self) -> Result<bool, PatternError> {
        match self.rest.as_bytes() {
            [b'\\', b'd' | b'D' | b's' | b'S' | b'w' | b'W', ..] => {
                let class = self.take(2);
                self.out.push_str(class);
            }
            [b'\\', letter @ (b'p' | b'P'), ..] => {
                self.take(2);
                let name = if self.skip("{") {
                    let (name, rest) = self.rest.split_once('}').ok_or(PatternError::Class)?;
                    self.rest = rest;
                    name
                } else {
                    self.take(self.rest.chars().next().ok_or(PatternError::Class)?.len_utf8())
                };
                let is_negated = (*letter == b'P') != name.starts_with('^');
                self.write_unicode_class(name.strip_prefix('^').unwrap_or(name), is_negated)?;
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Writes only its ASCII members. In full, one class can take kilobytes.
    fn write_unicode_class(&mut self, name: &str, is_negated: bool) -> Result<(), PatternError> {
        if !name.chars().all(|it| it.is_ascii_alphabetic() || it == '_') {
            return Err(PatternError::Class);
        }
        let class = regex_syntax::parse(&format!(r"\p{{{name}}}"));
        let class = class.map_err(|_| PatternError::Class)?;
        self.out.push_str(if is_negated { "[^" } else { "[" });
        // So that the class is not empty.
        self.write_literal(NOT_ASCII);
        if let HirKind::Class(Class::Unicode(class)) = class.kind() {
            for range in class.ranges().iter().take_while(|range| range.start().is_ascii()) {
                self.write_literal(range.start().into());
                self.out.push('-');
                self.write_literal(range.end().into());
            }
        }
        self.out.push(']');
        Ok(())
    }

    /// The code of the next character, which may be escaped.
    fn character(&mut self) -> Result<u32, PatternError> {
        let is_escaped = self.skip("\\");
        let next = self.rest.chars().next().ok_or(PatternError::Escape)?;
        if is_escaped && next.is_digit(8) {
            let digits = self.rest.bytes().take(3).take_while(|it| matches!(it, b'0'..=b'7'));
            let digits = self.take(digits.count());
            // A single digit would be a back-reference.
            let code =
                u32::from_str_radix(digits, 8).ok().filter(|_| digits.len() > 1 || next == '0');
            return code.ok_or(PatternError::Escape);
        }
        self.take(next.len_utf8());
        match next {
            _ if !is_escaped || !next.is_ascii_alphanumeric() => Ok(next.into()),
            'x' => self.hexadecimal().ok_or(PatternError::Escape),
            'a' => Ok(0x07),
            't' => Ok(0x09),
            'n' => Ok(0x0A),
            'v' => Ok(0x0B),
            'f' => Ok(0x0C),
            'r' => Ok(0x0D),
            _ => Err(PatternError::Escape),
        }
    }

    /// What follows `\x`: two digits, or any number of them in braces.
    fn hexadecimal(&mut self) -> Option<u32> {
        let digits = if self.skip("{") {
            let digits = self.take_while(|it| it.is_ascii_hexdigit());
            self.skip("}").then_some(digits)?
        } else {
            self.rest.get(..2).filter(|two| two.bytes().all(|it| it.is_ascii_hexdigit()))?;
            self.take(2)
        };
        u32::from_str_radix(digits, 16).ok().filter(|&code| code <= char::MAX.into())
    }

    fn write_literal(&mut self, code: u32) {
        match char::from_u32(code).filter(char::is_ascii) {
            Some(plain) if plain.is_ascii_alphanumeric() => self.out.push(plain),
            // Writing to a string cannot fail.
            ascii => _ = write!(self.out, r"\x{:02X}", ascii.map_or(NOT_ASCII, u32::from)),
        }
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn take(&mut self, bytes: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at(bytes);
        taken
    }

    fn take_while(&mut self, is_wanted: impl Fn(char) -> bool) -> &'a str {
        self.take(self.rest.len() - self.rest.trim_start_matches(is_wanted).len())
    }
}

/// The length of the `{n}`, `{n,}` or `{n,m}` that `text` starts with. It is 0 for any other `{`,
/// which stands for itself.
fn counted_repetition(text: &str) -> Result<usize, PatternError> {
    let after = text[1..].trim_start_matches(|it: char| it.is_ascii_digit() || it == ',');
    let inside = &text[1..text.len() - after.len()];
    let (least, most) = inside.split_once(',').unwrap_or((inside, ""));
    let is_number =
        |it: &str| it == "0" || !(it.is_empty() || it.starts_with('0') || it.contains(','));
    if !(after.starts_with('}') && is_number(least) && (most.is_empty() || is_number(most))) {
        return Ok(0);
    }
    let is_allowed = |it: &str| it.is_empty() || it.parse().is_ok_and(|it: u32| it <= MOST_REPEATS);
    let length = inside.len() + "{}".len();
    (is_allowed(least) && is_allowed(most)).then_some(length).ok_or(PatternError::Repetition)
}
