//! Keys that no Kafka client has. One may be another program's, a real key that is misspelt, or part
//! of a secret, which must not be shown.

use std::{string::String, vec::Vec};

use super::{PropertyError, error::Cause, keys, spring};

/// An unknown key in one of these may ask for protection that it would not get.
const PROTECTED: [&str; 3] = ["sasl.", "security.", "ssl."];

/// How keys start that are known to be other programs', however much they look like Kafka's.
const OTHER_PROGRAMS: [&str; 6] = [
    "bearer.auth.",
    "commit.interval.ms",
    "config.providers.",
    "poll.interval.ms",
    "schema.registry.",
    "zookeeper.",
];

const LONGEST_NAME: usize = 200;

/// Accepts a key of another program. With `may_be_stray`, its line does not look like an entry.
pub(super) fn check(key: &str, value: &str, may_be_stray: bool) -> Result<(), PropertyError> {
    if key.len() > LONGEST_NAME {
        return Err(PropertyError::new("", Cause::Stray));
    }
    spring::refuse_without_prefix(key)?;
    let is_name = !may_be_stray && is_name(key, value);
    if is_name && OTHER_PROGRAMS.iter().any(|start| key.starts_with(start)) {
        return Ok(());
    }
    let plain = with_dots(key);
    let nearest = nearest(&plain);
    // So few letters more than a real key give no secret away.
    if let Some((..=2, real)) = nearest {
        return Err(PropertyError::new(key, Cause::Unknown(Some(real))));
    }
    let is_protected = PROTECTED.iter().any(|start| plain.starts_with(start));
    // The separator may be missing, so that the value has become part of the key.
    let runs_on = |real: &&str| {
        let rest = key.strip_prefix(real).filter(|_| real.contains('.'));
        rest.is_some_and(|rest| is_protected || !rest.starts_with('.'))
    };
    if let Some(real) = keys::names().filter(runs_on).max_by_key(|real| real.len()) {
        return Err(PropertyError::new(real, Cause::RunsOn));
    }
    let nearest = nearest.map(|(_, real)| real).or_else(|| with_same_words(&plain));
    match (is_name, nearest) {
        (false, _) => Err(PropertyError::new("", Cause::Stray)),
        (true, None) if !is_protected => Ok(()),
        (true, _) => Err(PropertyError::new(key, Cause::Unknown(nearest))),
    }
}

/// A fault in an entry whose key has not been checked, and so may be part of a secret.
pub(super) fn fault_in_entry(key: &str, cause: Cause) -> PropertyError {
    PropertyError::new(if keys::find(key).is_some() { key } else { "" }, cause)
}

/// Whether this looks like a key that a person has chosen, and so can be shown.
fn is_name(key: &str, value: &str) -> bool {
    let has = |text: &str, test: fn(&u8) -> bool| text.as_bytes().iter().any(test);
    // Tokens and Base64 mix both letter cases with digits.
    let is_word = |word: &str| {
        let kinds = [u8::is_ascii_lowercase, u8::is_ascii_uppercase, u8::is_ascii_digit];
        word.len() <= 60 && !kinds.into_iter().all(|kind| has(word, kind))
    };
    let is_spelt_so = key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '%')
        && key.chars().all(|c| c.is_ascii_alphanumeric() || "._-[]%".contains(c))
        && key.split('.').all(is_word);
    // A single word may be an option of JAAS, or Base64 with its padding.
    let is_word_with_value =
        !has(key, u8::is_ascii_digit) && !value.is_empty() && !value.starts_with(['=', '"', '\'']);
    is_spelt_so && (key.contains('.') || is_word_with_value)
}

/// In lower case, and with a dot for each other mark that people put between words.
pub(super) fn with_dots(key: &str) -> String {
    key.to_ascii_lowercase().replace(['_', '-'], ".")
}

/// The real key that the fewest edits give, and their number. A short key allows fewer.
fn nearest(plain: &str) -> Option<(usize, &'static str)> {
    let names = keys::names().filter(|real| real.len().abs_diff(plain.len()) <= 3);
    let distances = names.map(|real| (strsim::osa_distance(plain, &with_dots(real)), real));
    distances.min().filter(|(edits, real)| *edits <= 3 && edits * 4 <= real.len())
}

/// A real key with these words in any order, with one more, or with another unit of time.
fn with_same_words(plain: &str) -> Option<&'static str> {
    let unit = |word| if ["millis", "s", "sec", "seconds"].contains(&word) { "ms" } else { word };
    let words = Vec::from_iter(plain.split('.').map(unit));
    let extra_words = |real: &'static str| {
        let has_all = words.iter().all(|word| real.split('.').any(|it| it == *word));
        let extra = real.split('.').count().checked_sub(words.len())?;
        (has_all && words.len() > 1 && extra <= 1).then_some((extra, real))
    };
    keys::names().filter_map(extra_words).min().map(|(_, real)| real)
}
