//! The values that settings have been given, and how they change.

use std::collections::{BTreeMap, BTreeSet};

use kafka_wire::ErrorCode;

use super::fixed::FIXED;
use super::kind::{Kind, items};
use super::tables::{Definition, GROUP, TOPIC};
use crate::error::quoted;
use crate::{Config, Error, limits, share};

/// About what a map spends on a resource or a value, beside its text.
const ENTRY_OVERHEAD: usize = 500;

/// Where a value comes from, with its code in DescribeConfigs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Source {
    Topic = 1,
    Node = 2,
    AllNodes = 3,
    Startup = 4,
    Default = 5,
    Group = 8,
}

/// What can be given values. A node's name is its id.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resource<'a> {
    pub(crate) source: Source,
    pub(crate) name: &'a str,
}

impl<'a> Resource<'a> {
    pub(crate) const ALL_NODES: Self = Self { source: Source::AllNodes, name: "" };
    pub(super) const STARTUP: Self = Self { source: Source::Startup, name: "" };

    pub(crate) fn topic(name: &'a str) -> Self {
        Self { source: Source::Topic, name }
    }

    pub(crate) fn group(name: &'a str) -> Self {
        Self { source: Source::Group, name }
    }

    /// The setting that clients can change under this name. It gives the name as a static one.
    fn definition(self, name: &str) -> Option<(&'static str, &'static Definition)> {
        let table = if self.source == Source::Group { GROUP } else { TOPIC };
        let name_of = |it: &Definition| match self.source {
            Source::Topic | Source::Group => Some(it.name),
            _ => it.broker_name(),
        };
        table.iter().find_map(|it| name_of(it).filter(|&known| known == name).zip(Some(it)))
    }
}

pub(crate) type Values = BTreeMap<&'static str, String>;

/// What to do to one setting.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Change<'a> {
    Set(&'a str),
    Delete,
    Append(&'a str),
    Subtract(&'a str),
}

#[derive(Debug)]
pub(crate) struct Settings {
    values: BTreeMap<Source, BTreeMap<String, Values>>,
    /// The default of each setting in [`FIXED`].
    pub(super) fixed_defaults: Vec<String>,
    pub(crate) share: share::Config,
    bytes: usize,
    max_bytes: usize,
}

impl Settings {
    /// Applies the properties of `config` to the rest of it.
    pub(crate) fn new(config: &mut Config<'_>) -> Result<Self, Error> {
        let invalid = |reason| Error::new(ErrorCode::INVALID_CONFIG, reason);
        let mut startup = Values::new();
        for &(name, text) in config.properties {
            if let Some(fixed) = FIXED.iter().find(|it| it.name == name) {
                let text = fixed.kind.normalize(name, text).map_err(invalid)?;
                (fixed.set)(config, text.parse().unwrap_or((text == "true").into()));
            } else if let Some((name, definition)) = Resource::STARTUP.definition(name) {
                startup.insert(name, definition.kind.normalize(name, text).map_err(invalid)?);
            } else {
                return Err(invalid(unknown_property(name)));
            }
        }
        config.replication_factor = config.replication_factor.min(config.nodes);
        for fixed in FIXED {
            let value = (fixed.get)(config);
            if value != fixed.default || config.properties.iter().any(|it| it.0 == fixed.name) {
                startup.insert(fixed.name, fixed.text(value));
            }
        }
        Ok(Self {
            values: [(Source::Startup, [(String::new(), startup)].into())].into(),
            fixed_defaults: FIXED.iter().map(|it| it.text(it.default)).collect(),
            share: config.share,
            bytes: 0,
            max_bytes: config.limits.settings_bytes,
        })
    }

    pub(crate) fn of(&self, resource: Resource<'_>) -> &Values {
        static NONE: Values = Values::new();
        self.values.get(&resource.source).and_then(|it| it.get(resource.name)).unwrap_or(&NONE)
    }

    /// The resources of one source that have been given values.
    pub(crate) fn names(&self, source: Source) -> impl Iterator<Item = &str> {
        self.values.get(&source).into_iter().flat_map(BTreeMap::keys).map(String::as_str)
    }

    /// What `values` become by `changes`, if the resource could then be given them.
    pub(crate) fn check<'a>(
        &self,
        resource: Resource<'_>,
        mut values: Values,
        changes: impl IntoIterator<Item = (&'a str, Change<'a>)>,
    ) -> Result<Values, Error> {
        let code = match resource.source {
            Source::Topic | Source::Group => ErrorCode::INVALID_CONFIG,
            _ => ErrorCode::INVALID_REQUEST,
        };
        let changed = changes.into_iter().try_for_each(|it| apply(resource, &mut values, it));
        changed
            .and_then(|()| check_together(&values))
            .and_then(|()| self.share.check_bounds(&values))
            .map_err(|it| Error::new(code, it))?;
        let bytes = self.bytes - size(resource, self.of(resource)) + size(resource, &values);
        limits::check(bytes, "bytes of settings", self.max_bytes, "sim.max.settings.bytes")
            .map_err(|reason| Error::new(ErrorCode::POLICY_VIOLATION, reason))?;
        Ok(values)
    }

    /// Replaces all of a resource's values with some that have been checked.
    pub(crate) fn replace(&mut self, resource: Resource<'_>, values: Values) {
        self.bytes = self.bytes - size(resource, self.of(resource)) + size(resource, &values);
        let resources = self.values.entry(resource.source).or_default();
        if values.is_empty() {
            resources.remove(resource.name);
        } else {
            resources.insert(resource.name.into(), values);
        }
    }
}

fn apply(
    resource: Resource<'_>,
    values: &mut Values,
    (name, change): (&str, Change<'_>),
) -> Result<(), String> {
    let Some((name, Definition { kind, default, .. })) = resource.definition(name) else {
        return match change {
            Change::Delete if !FIXED.iter().any(|it| it.name == name) => Ok(()),
            _ => Err(format!("there is no setting {} that can be changed", quoted(name))),
        };
    };
    let present = values.get(name).map_or(*default, String::as_str);
    let text = match change {
        Change::Delete => {
            values.remove(name);
            return Ok(());
        }
        Change::Set(text) => text.into(),
        _ if !kind.is_list() => return Err(format!("`{name}` is not a list")),
        Change::Append(more) => {
            let (more, mut seen) = (Kind::List.normalize(name, more)?, BTreeSet::new());
            let all = items(present).chain(items(&more));
            Vec::from_iter(all.filter(|&item| seen.insert(item))).join(",")
        }
        Change::Subtract(unwanted) => {
            let unwanted = Kind::List.normalize(name, unwanted)?;
            let unwanted = BTreeSet::from_iter(items(&unwanted));
            Vec::from_iter(items(present).filter(|item| !unwanted.contains(item))).join(",")
        }
    };
    values.insert(name, kind.normalize(name, &text)?);
    Ok(())
}

fn check_together(values: &Values) -> Result<(), String> {
    let number = |name| values.get(name).and_then(|text: &String| text.parse::<i64>().ok());
    let lags = number("min.compaction.lag.ms").zip(number("max.compaction.lag.ms"));
    if lags.is_some_and(|(min, max)| min > max) {
        return Err("`min.compaction.lag.ms` must not be above `max.compaction.lag.ms`".into());
    }
    if values.get("remote.storage.enable").is_some_and(|it| it == "true") {
        return Err("`remote.storage.enable` must be false: there is no tiered storage".into());
    }
    Ok(())
}

fn size(resource: Resource<'_>, values: &Values) -> usize {
    let texts = values.values().map(String::len).reduce(|sum, len| sum + len + ENTRY_OVERHEAD);
    texts.map_or(0, |texts| texts + resource.name.len() + ENTRY_OVERHEAD)
}

fn unknown_property(name: &str) -> String {
    let known =
        FIXED.iter().map(|it| it.name).chain(TOPIC.iter().filter_map(Definition::broker_name));
    let known = Vec::from_iter(BTreeSet::from_iter(known)).join(", ");
    format!("there is no broker setting {}; there are only {known}", quoted(name))
}
