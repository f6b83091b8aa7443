//! The rule for a key that guards data or secrets, and that this client cannot act on.

use super::map::PropertyMap;

pub(super) struct Guard {
    /// With spaces between them.
    pub keys: &'static str,
    /// Other clients do not read a key either unless this is so.
    pub applies: fn(&PropertyMap) -> bool,
    /// It is not asked about an empty value, which is as good as none.
    pub accepts: fn(&PropertyMap, &str) -> bool,
    pub advice: &'static str,
}

pub(super) fn never(_: &PropertyMap, _: &str) -> bool {
    false
}

pub(super) fn is_one_of(value: &str, names: &[&str]) -> bool {
    names.iter().any(|name| name.eq_ignore_ascii_case(value))
}
