//! Where properties come from: a file, the environment, or pairs.

use std::{borrow::ToOwned, ffi::OsString, fmt, format, string::String, vec::Vec};

use super::{
    PropertyError, Syntax,
    error::{Cause, Origin},
    keys, spring, syntax, unknown,
};

/// Keys and values for [`load`](super::Properties::load). With the feature `serde`, any map deserializes to one.
///
/// ```
/// use kafka_cluster::properties::{Properties, Source};
///
/// let file = b"server.port=8080\nspring.kafka.bootstrap-servers=localhost:9092";
/// let mut properties = Properties::new();
/// properties.load(Source::file(file).with_prefix("spring.kafka."))?;
/// properties.load(Source::pairs([("client.id", "audit")]))?;
/// assert_eq!(properties.get("bootstrap.servers"), Some("localhost:9092"));
/// # Ok::<(), kafka_cluster::properties::PropertyError>(())
/// ```
#[derive(Clone)]
pub struct Source<'a> {
    content: Content<'a>,
    prefix: String,
    syntax: Option<Syntax>,
}

#[derive(Clone)]
enum Content<'a> {
    File(&'a [u8]),
    Pairs(Vec<(String, String)>),
    Variables(Vec<(OsString, OsString)>),
}

/// An entry of any source, without the prefix.
pub(super) struct Item {
    pub origin: Origin,
    pub key: String,
    pub value: Result<String, Cause>,
    pub may_be_stray: bool,
}

impl<'a> Source<'a> {
    /// A properties file as it was saved: in UTF-8, or in UTF-16 with its byte order mark. A key or
    /// value in any other encoding is refused, unless it is plain ASCII.
    pub fn file(bytes: &'a [u8]) -> Self {
        Self { content: Content::File(bytes), prefix: String::new(), syntax: None }
    }

    /// Keys and values, in order. A backslash in them is itself.
    pub fn pairs(pairs: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> Self {
        let pairs = pairs.into_iter().map(|(key, it)| (key.as_ref().into(), it.as_ref().into()));
        Self { content: Content::Pairs(pairs.collect()), prefix: String::new(), syntax: None }
    }

    /// This process's environment, in which `KAFKA_BOOTSTRAP_SERVERS` is `bootstrap.servers`.
    pub fn env() -> Self {
        Self::variables(std::env::vars_os())
    }

    /// As [`env`](Self::env), for variables that you have from elsewhere.
    pub fn variables(
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let mut list = Vec::from_iter(variables.into_iter().map(|it| (it.0.into(), it.1.into())));
        // An environment has no order of its own, and two names may mean one key.
        list.sort_by(|a, b| a.0.cmp(&b.0));
        Self { content: Content::Variables(list), prefix: "KAFKA_".into(), syntax: None }
    }

    /// Reads only the keys that start with `prefix`, such as `kafka.`, and takes it off them. For
    /// the environment it replaces `KAFKA_`.
    ///
    /// Under `spring.kafka.`, Spring Boot's names and its sections for each client are understood.
    #[must_use]
    pub fn with_prefix(mut self, prefix: &str) -> Self {
        let end = if let Content::Variables(_) = self.content { '_' } else { '.' };
        let is_whole = prefix.is_empty() || prefix.ends_with(|c: char| c.is_ascii_punctuation());
        self.prefix = if is_whole { prefix.into() } else { format!("{prefix}{end}") };
        self
    }

    /// Says what the backslashes of a file mean, where the file itself does not show it.
    #[must_use]
    pub fn with_syntax(mut self, syntax: Syntax) -> Self {
        self.syntax = Some(syntax);
        self
    }

    /// The entries for `client` under Kafka's names, up to a fault that leaves the rest in doubt.
    pub(super) fn items_for(
        self,
        client: &str,
    ) -> Result<impl Iterator<Item = Result<Item, PropertyError>> + use<>, PropertyError> {
        let (is_springs, has_springs_names) =
            (self.prefix.starts_with("spring."), self.prefix == spring::PREFIX);
        let mut items = self.into_items();
        // That is the better answer, even if an earlier line has a fault of its own.
        for item in items.iter().flatten() {
            spring::refuse_without_prefix(&item.key).map_err(|it| it.at(item.origin.clone()))?;
        }
        if has_springs_names {
            items = in_kafkas_names(items, client)?;
        }
        Ok(items.into_iter().map(move |item| {
            let item = item?;
            if let (true, Ok(value)) = (is_springs, &item.value) {
                spring::refuse_placeholder(&item.key, value)
                    .map_err(|it| it.at(item.origin.clone()))?;
            }
            Ok(item)
        }))
    }

    fn into_items(self) -> Vec<Result<Item, PropertyError>> {
        let prefix = &*self.prefix;
        let item = |origin, key: &str, value, may_be_stray| {
            let key = key.strip_prefix(prefix)?.to_owned();
            Some(Item { origin, key, value, may_be_stray })
        };
        let check = |origin, key: &str| match prefix.starts_with("spring.") {
            true => spring::refuse_profile(key).map_err(|it| it.at(origin)),
            false => Ok(()),
        };
        match self.content {
            Content::File(bytes) => {
                let entries = syntax::entries(bytes, prefix, self.syntax).into_iter();
                let read = |it: syntax::Entry| {
                    item(Origin::Line(it.line), &it.key, it.value, it.may_be_stray)
                };
                let checked =
                    |it: syntax::Entry| check(Origin::Line(it.line), &it.key).map(|()| it);
                entries.filter_map(|entry| entry.and_then(checked).map(read).transpose()).collect()
            }
            Content::Pairs(pairs) => {
                let read = |(key, value): (String, _)| item(Origin::Code, &key, Ok(value), false);
                let checked =
                    pairs.into_iter().map(|pair| check(Origin::Code, &pair.0).map(|()| pair));
                checked.filter_map(|pair| pair.map(read).transpose()).collect()
            }
            Content::Variables(variables) => {
                let read = |(name, value): (OsString, OsString)| {
                    let name = name.to_str()?;
                    let value = value.into_string().map_err(|_| Cause::NotUnicode);
                    let item = item(Origin::Variable(name.into()), name, value, false)?;
                    Some(Item { key: key_of_variable(&item.key), ..item })
                };
                variables.into_iter().filter_map(read).map(Ok).collect()
            }
        }
    }
}

/// Shows no key or value, since either may be a secret.
impl fmt::Debug for Source<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("prefix", &self.prefix).finish_non_exhaustive()
    }
}

/// An underscore stands for a dot, but for the few real keys that have one of their own.
fn key_of_variable(name: &str) -> String {
    let key = unknown::with_dots(name);
    let real = keys::names().find(|real| real.contains('_') && unknown::with_dots(real) == key);
    real.map_or(key, String::from)
}

/// Leaves out the sections of other clients, and puts the entries that count last.
fn in_kafkas_names(
    items: Vec<Result<Item, PropertyError>>,
    client: &str,
) -> Result<Vec<Result<Item, PropertyError>>, PropertyError> {
    let mut ranked = Vec::new();
    for item in items {
        let item = item?;
        let written = item.value.as_deref().unwrap_or_default();
        if let Some(new) = spring::translate(&item.key, written, client) {
            let value = item.value.as_ref().map(|_| new.value.into()).map_err(Cause::clone);
            ranked.push((new.rank, Item { key: new.key, value, origin: item.origin, ..item }));
        }
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    Ok(ranked.into_iter().map(|(_, item)| Ok(item)).collect())
}
