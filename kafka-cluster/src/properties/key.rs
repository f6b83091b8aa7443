//! A known key, and what setting it does.

use super::values::Parsed;
use crate::Config;

#[derive(Clone, Copy)]
pub(super) enum Effect {
    Sets(for<'a> fn(Config<'a>, &'a str) -> Parsed<Config<'a>>),
    /// Any text, which is read by name when the configuration is made.
    ReadByName,
    Jaas,
    None,
}

#[derive(Clone, Copy)]
pub(super) struct Key {
    pub name: &'static str,
    pub effect: Effect,
}
