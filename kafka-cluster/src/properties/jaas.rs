//! Java's `sasl.jaas.config`: a login module, a flag, options, and a semicolon.

use std::{format, string::String, vec::Vec};

/// What `sasl.jaas.config` says. It is empty while that is not set.
#[derive(Default, Clone)]
pub(super) struct Jaas {
    module: String,
    options: Vec<(String, String)>,
    /// Kept as text, since a `Login` borrows it.
    extensions: String,
}

impl Jaas {
    /// `None` if the text has another form.
    pub fn parse(text: &str) -> Option<Self> {
        options(text).map(|options| Self {
            module: word(text.trim()).0.into(),
            extensions: extensions(&options),
            options,
        })
    }

    /// Of an option that is repeated, the last value counts. An empty one is as good as none.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.options
            .iter()
            .rfind(|(key, _)| key == name)
            .map(|(_, value)| &**value)
            .filter(|it| !it.is_empty())
    }

    /// The options that have values.
    #[cfg(feature = "oidc")]
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.options.iter().filter(|(_, value)| !value.is_empty()).map(|(name, _)| &**name)
    }

    pub fn module(&self) -> &str {
        &self.module
    }

    pub fn extensions(&self) -> &str {
        &self.extensions
    }
}

/// The SASL extensions among the options of `sasl.jaas.config`, as `sasl.extensions` lists them.
fn extensions(options: &[(String, String)]) -> String {
    let extension = |(key, value): &(String, String)| match key.strip_prefix("extension_") {
        Some(key) => Some(format!("{key}={value}")),
        None => (key == "tokenauth" && value.eq_ignore_ascii_case("true"))
            .then(|| "tokenauth=true".into()),
    };
    Vec::from_iter(options.iter().filter_map(extension)).join(",")
}

fn options(text: &str) -> Option<Vec<(String, String)>> {
    let (_module, rest) = text.trim().split_once(char::is_whitespace)?;
    let (flag, mut rest) = word(rest.trim_start());
    ["required", "requisite", "sufficient", "optional"]
        .iter()
        .find(|it| it.eq_ignore_ascii_case(flag))?;
    let mut options = Vec::new();
    while !matches!(rest.trim(), "" | ";") {
        let (key, after) = word(rest.trim_start());
        let value;
        (value, rest) = value_of(after.trim_start().strip_prefix('=')?.trim_start())?;
        options.push((key.into(), value));
    }
    Some(options)
}

fn word(text: &str) -> (&str, &str) {
    let ends = |c: char| c.is_whitespace() || c == '=' || c == ';';
    text.split_at(text.find(ends).unwrap_or(text.len()))
}

/// A word, or text in quotes in which a backslash keeps the next character.
fn value_of(text: &str) -> Option<(String, &str)> {
    let mut chars = text.chars();
    let Some(quote) = chars.next().filter(|c| matches!(c, '"' | '\'')) else {
        let (value, rest) = word(text);
        return (!value.is_empty()).then(|| (value.into(), rest));
    };
    let mut value = String::new();
    loop {
        match chars.next()? {
            c if c == quote => return Some((value, chars.as_str())),
            '\\' => value.push(chars.next()?),
            c => value.push(c),
        }
    }
}
