//! Reading the entries of a file. The syntax is Java's, of which librdkafka's is a part but
//! for its backslashes. `backslashes` decides what those mean.

use std::{string::String, vec::Vec};

use super::{
    PropertyError,
    backslashes::{Evidence, Syntax, unescape},
    error::{Cause, MAX_BYTES},
    lines::{RawEntry, lines, raw_entries},
    unknown,
};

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
        let fault = |cause| unknown::fault_in_entry(name, cause).on_line(raw.line);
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

/// A port that a broker may well have. Smaller numbers are more likely to be some key's value.
fn starts_with_port(value: &str) -> bool {
    let first = value.split(',').next().unwrap_or(value).trim_end();
    first.parse().is_ok_and(|port: u16| port >= 9000 || value.contains(':'))
}
