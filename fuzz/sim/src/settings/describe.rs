//! Which value of a setting counts, and where it comes from.

use super::fixed::FIXED;
use super::kind::Kind;
use super::store::{Resource, Settings, Source, Values};
use super::tables::{Definition, GROUP, Inherits, TOPIC};

/// A value, with the name that it was given under.
type Synonym<'a> = (&'static str, &'a str, Source);

/// A setting of one resource, as one node sees it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Setting<'a> {
    pub(crate) name: &'static str,
    pub(crate) kind: Kind,
    pub(crate) is_read_only: bool,
    /// The resource's own, this node's, all nodes', that from the start, and the broker's default.
    synonyms: [Option<Synonym<'a>>; 5],
    default: Option<&'a str>,
}

impl<'a> Setting<'a> {
    /// One that follows from the shape of the cluster.
    pub(crate) fn fact(name: &'static str, kind: Kind, value: Option<&'a str>) -> Self {
        let synonyms = [None, None, None, value.map(|it| (name, it, Source::Startup)), None];
        Self { name, kind, is_read_only: true, synonyms, default: None }
    }

    /// The first one counts.
    pub(crate) fn synonyms(self) -> impl Iterator<Item = Synonym<'a>> + Clone {
        self.synonyms.into_iter().flatten()
    }

    pub(crate) fn value(self) -> Option<&'a str> {
        self.synonyms().next().map(|(_, value, _)| value).or(self.default)
    }

    pub(crate) fn source(self) -> Source {
        self.synonyms().next().map_or(Source::Default, |(.., source)| source)
    }
}

/// The broker settings of one node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct View<'a> {
    layers: [(&'a Values, Source); 3],
    fixed_defaults: &'a [String],
}

impl Settings {
    pub(crate) fn on_node(&self, node: i32) -> View<'_> {
        let node = Resource { source: Source::Node, name: &node.to_string() };
        let layers = [node, Resource::ALL_NODES, Resource::STARTUP];
        let layers = layers.map(|resource| (self.of(resource), resource.source));
        View { layers, fixed_defaults: &self.fixed_defaults }
    }
}

impl<'a> View<'a> {
    /// Every setting of a topic that has been given these values.
    pub(crate) fn topic(self, own: &'a Values) -> impl Iterator<Item = Setting<'a>> + Clone {
        TOPIC.iter().map(move |definition| self.inherited(definition, own, Source::Topic))
    }

    /// The value of one of them.
    pub(crate) fn topic_value(self, own: &'a Values, name: &str) -> &'a str {
        let definition = TOPIC.iter().find(|it| it.name == name).expect("it is in the table");
        self.inherited(definition, own, Source::Topic).value().unwrap_or_default()
    }

    pub(crate) fn group(self, own: &'a Values) -> impl Iterator<Item = Setting<'a>> {
        GROUP.iter().map(move |definition| self.inherited(definition, own, Source::Group))
    }

    pub(crate) fn broker(self) -> impl Iterator<Item = Setting<'a>> {
        let fixed = FIXED.iter().zip(self.fixed_defaults).map(move |(fixed, default)| Setting {
            is_read_only: true,
            ..self.on_broker(fixed.name, fixed.kind, Some(default))
        });
        fixed.chain(TOPIC.iter().filter_map(move |definition| self.parent_of(definition)))
    }

    /// Only what has been set for all nodes while they ran.
    pub(crate) fn all_nodes(self) -> impl Iterator<Item = Setting<'a>> {
        self.broker().filter_map(|setting| {
            let value = setting.synonyms().find(|&(.., source)| source == Source::AllNodes)?;
            Some(Setting { synonyms: [None, None, Some(value), None, None], ..setting })
        })
    }

    fn inherited(self, definition: &Definition, own: &'a Values, source: Source) -> Setting<'a> {
        let &Definition { name, kind, default, .. } = definition;
        let mut synonyms = self.parent_of(definition).map_or([None; 5], |it| it.synonyms);
        synonyms[0] = own.get(name).map(|value| (name, value.as_str(), source));
        Setting { name, kind, is_read_only: false, synonyms, default: Some(default) }
    }

    fn parent_of(self, definition: &Definition) -> Option<Setting<'a>> {
        let default =
            matches!(definition.inherits, Inherits::Broker(_)).then_some(definition.default);
        Some(self.on_broker(definition.broker_name()?, definition.kind, default))
    }

    fn on_broker(self, name: &'static str, kind: Kind, default: Option<&'a str>) -> Setting<'a> {
        let [node, all_nodes, startup] =
            self.layers.map(|(values, source)| Some((name, values.get(name)?.as_str(), source)));
        let default = default.map(|value| (name, value, Source::Default));
        let synonyms = [None, node, all_nodes, startup, default];
        Setting { name, kind, is_read_only: false, synonyms, default: None }
    }
}
