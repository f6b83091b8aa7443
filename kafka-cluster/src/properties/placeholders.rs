//! Finding `${provider:...}` in a value (KIP-297).

use std::iter;

pub(super) struct Placeholder<'a> {
    /// The text between the placeholder before and this one.
    pub before: &'a str,
    /// All of it, from `${` to `}`.
    pub text: &'a str,
    pub provider: &'a str,
    /// `key`, or `path:key`.
    pub argument: &'a str,
    /// The rest of the value.
    pub after: &'a str,
}

/// As in Java, `${NAME}` without a colon is ordinary text.
pub(super) fn find(value: &str) -> impl Iterator<Item = Placeholder<'_>> {
    let (mut done, mut searched) = (0, 0);
    iter::from_fn(move || {
        loop {
            let start = searched + value[searched..].find("${")?;
            searched = start + 2;
            let is_in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-' | '.');
            let colon = searched + value[searched..].find(|c| !is_in_name(c))?;
            if colon == searched || !value[colon..].starts_with(':') {
                continue;
            }
            let end = colon + value[colon..].find('}')? + 1;
            let placeholder = Placeholder {
                before: &value[done..start],
                text: &value[start..end],
                provider: &value[searched..colon],
                argument: &value[colon + 1..end - 1],
                after: &value[end..],
            };
            (done, searched) = (end, end);
            return Some(placeholder);
        }
    })
}

pub(super) fn has_any(value: &str) -> bool {
    find(value).next().is_some()
}
