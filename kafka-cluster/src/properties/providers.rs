//! Kafka's `config.providers` for files and the environment, which fill placeholders in.

use std::{
    collections::BTreeMap,
    format,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    string::{String, ToString},
    vec::Vec,
};

use regex_lite::{Regex, RegexBuilder};

use super::{
    PropertyError, Syntax,
    error::{Cause, MAX_BYTES, start_of},
    placeholders::{self, Placeholder},
    syntax,
};

pub(super) const KEY: &str = "config.providers";

const PACKAGE: &str = "org.apache.kafka.common.config.provider.";

/// With the limit on each file, these bound the time that one set of properties can take.
const MAX_PROVIDERS: usize = 16;
const MAX_FILES: usize = 64;

/// The keys that no client has, with each value that could be read. The providers' are among them.
type Settings = BTreeMap<String, Option<String>>;

/// A provider with its allow-list. Without one, it may read anything.
enum Provider {
    File { allowed: Option<Vec<PathBuf>> },
    Env { allowed: Option<Regex> },
}

pub(super) struct Providers<'a> {
    by_name: BTreeMap<&'a str, Provider>,
    /// The keys and values of each file that has been read.
    files: BTreeMap<PathBuf, BTreeMap<String, Result<String, Cause>>>,
}

/// The names that `config.providers` lists.
fn names(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|name| !name.is_empty()).take(MAX_PROVIDERS + 1)
}

/// What follows `config.providers.NAME.` in a key.
fn setting<'a>(key: &'a str, name: &str) -> Option<&'a str> {
    key.strip_prefix("config.providers.")?.strip_prefix(name)?.strip_prefix('.')
}

/// Whether a key sets up a provider that is listed.
pub(super) fn is_setting(list: &str, key: &str) -> bool {
    key.starts_with(KEY) && names(list).any(|name| setting(key, name).is_some())
}

impl<'a> Providers<'a> {
    /// `list` is the value of `config.providers`.
    pub fn new(list: &'a str, settings: &Settings) -> Result<Self, PropertyError> {
        if names(list).count() > MAX_PROVIDERS {
            return Err(PropertyError::unusable(KEY, "it may list at most 16 providers"));
        }
        let providers = names(list).map(|name| Ok((name, Provider::new(settings, name)?)));
        Ok(Self { by_name: providers.collect::<Result<_, _>>()?, files: BTreeMap::new() })
    }

    /// The value with each placeholder filled in. `provided` gets what each has given, which is not
    /// searched for more placeholders.
    pub fn fill(&mut self, value: &str, provided: &mut Vec<String>) -> Result<String, Cause> {
        let (mut filled, mut rest) = (String::new(), value);
        for placeholder in placeholders::find(value) {
            let text = self.look_up(&placeholder).map_err(Cause::Unusable)?;
            filled.extend([placeholder.before, &text]);
            if filled.len() > MAX_BYTES {
                return Err(Cause::TooLarge);
            }
            provided.push(text);
            rest = placeholder.after;
        }
        Ok(filled + rest)
    }

    fn look_up(&mut self, placeholder: &Placeholder<'_>) -> Result<String, String> {
        let Some(provider) = self.by_name.get(placeholder.provider) else {
            return Err(not_listed(placeholder));
        };
        let found = match provider {
            Provider::Env { allowed } => variable(placeholder.argument, allowed.as_ref()),
            Provider::File { allowed } => locate(placeholder.argument, allowed.as_deref())
                .and_then(|(path, key)| self.read(path, key)),
        };
        let shown = &placeholder.text[..placeholder.text.floor_char_boundary(200)];
        found.map_err(|reason| format!("cannot fill {} in: {reason}", shown.escape_debug()))
    }

    fn read(&mut self, path: PathBuf, key: &str) -> Result<String, String> {
        if !self.files.contains_key(&path) {
            if self.files.len() == MAX_FILES {
                return Err("placeholders may name at most 64 files".into());
            }
            let bytes = read_file(&path).map_err(|error| error.to_string())?;
            let entries = syntax::entries(&bytes, "", Some(Syntax::Java)).into_iter();
            let entries = entries.map(|entry| entry.map(|it| (it.key, it.value)));
            let entries = entries.collect::<Result<_, _>>().map_err(|it| it.to_string())?;
            self.files.insert(path.clone(), entries);
        }
        let value = self.files[&path].get(key).ok_or("the file has no such key")?;
        value.clone().map_err(|cause| PropertyError::new("", cause).to_string())
    }
}

impl Provider {
    fn new(settings: &Settings, name: &str) -> Result<Self, PropertyError> {
        let class = settings.get(&format!("{KEY}.{name}.class")).and_then(Option::as_deref);
        let class = class.filter(|class| !class.is_empty());
        let mut provider = match (class.map(|it| it.strip_prefix(PACKAGE)), name) {
            (Some(Some("FileConfigProvider")), _) | (None, "file") => Self::File { allowed: None },
            (Some(Some("EnvVarConfigProvider")), _) | (None, "env") => Self::Env { allowed: None },
            _ => {
                let reason = format!(
                    "the provider {} cannot run here, where only Kafka's FileConfigProvider and \
                     EnvVarConfigProvider do; look its values up yourself, give them to \
                     Properties::set, and take it off the list",
                    start_of(name)
                );
                return Err(PropertyError::unusable(KEY, &reason));
            }
        };
        for (key, value) in settings {
            let refuse = |reason| PropertyError::unusable(key, reason);
            match (setting(key, name), &mut provider, value.as_deref()) {
                (None | Some("class"), _, Some(_)) | (None, _, None) => {}
                (Some("param.allowed.paths"), Self::File { allowed }, Some(list)) => {
                    let paths = list.split(',').map(|path| fs::canonicalize(path.trim()));
                    let paths = (!list.is_empty()).then(|| paths.collect::<io::Result<_>>());
                    *allowed = paths.transpose().map_err(|_| refuse("each path must exist"))?;
                }
                (Some("param.allowlist.pattern"), Self::Env { allowed }, Some(pattern)) => {
                    let reason = "it must be a short pattern in RE2 syntax";
                    *allowed = Some(whole_match(pattern).ok_or_else(|| refuse(reason))?);
                }
                (_, _, None) => return Err(PropertyError::new(key, Cause::EitherSyntax)),
                // It may be an allow-list that is misspelt.
                _ => {
                    return Err(refuse(
                        "a provider takes class, and param.allowed.paths for files or \
                         param.allowlist.pattern for the environment",
                    ));
                }
            }
        }
        Ok(provider)
    }
}

/// As in Java, the pattern must match a whole name.
fn whole_match(pattern: &str) -> Option<Regex> {
    let compile = |pattern: &str| RegexBuilder::new(pattern).size_limit(64 << 10).build().ok();
    // It is compiled alone first, or a stray bracket could get it past the anchors.
    compile(pattern).and_then(|_| compile(&format!("^(?:{pattern})$")))
}

fn not_listed(placeholder: &Placeholder<'_>) -> String {
    // In the middle of a word it is more likely a password that happens to have this form.
    let is_in_word = placeholder.before.ends_with(char::is_alphanumeric)
        || placeholder.after.starts_with(char::is_alphanumeric);
    let name = if is_in_word { "of a placeholder".into() } else { start_of(placeholder.provider) };
    format!(
        "the provider {name} is not listed in config.providers, which may have file and env; if \
         ${{...}} is part of the value itself, give the value through one of those"
    )
}

fn variable(name: &str, allowed: Option<&Regex>) -> Result<String, String> {
    let name = name.strip_prefix(':').unwrap_or(name);
    if name.len() > 256 || name.is_empty() || name.contains([':', '=', '\0']) {
        return Err("write it as ${env:NAME}".into());
    }
    if allowed.is_some_and(|pattern| !pattern.is_match(name)) {
        return Err("allowlist.pattern does not allow that variable".into());
    }
    let value = std::env::var_os(name).ok_or("the variable is not set")?;
    value.into_string().map_err(|_| "the variable is not UTF-8".into())
}

/// The file's real path, so that neither `..` nor a link leads out of what is allowed, and the key.
fn locate<'a>(
    argument: &'a str,
    allowed: Option<&[PathBuf]>,
) -> Result<(PathBuf, &'a str), String> {
    // A path on Windows has a colon of its own.
    let (path, key) = argument.rsplit_once(':').ok_or("write it as ${file:PATH:KEY}")?;
    let path = fs::canonicalize(path).map_err(|error| error.to_string())?;
    if allowed.is_some_and(|roots| !roots.iter().any(|root| path.starts_with(root))) {
        return Err("allowed.paths does not allow that file".into());
    }
    Ok((path, key))
}

/// Reads one byte beyond the limit, so that a longer file is refused and not cut short.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    // To open a pipe could wait for ever.
    if !path.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
