//! Properties from any format that `serde` reads.

use std::{
    fmt, format,
    string::{String, ToString},
    vec::Vec,
};

use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::{MAX_BYTES, Properties, PropertyError, Source, error::Cause};

/// Far more than any key has words, and few enough for the stack.
const MAX_DEPTH: usize = 32;

/// Reads a map. Numbers and booleans count as their text, null as an empty value, and a list as its
/// items with commas between them. The keys of nested maps are joined with dots, so that TOML's
/// `bootstrap.servers = "..."` needs no quotes around its key.
impl<'de> Deserialize<'de> for Source<'_> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut found = Found::default();
        Node { key: "", depth: 0, found: &mut found }.deserialize(deserializer)?;
        Ok(Self::pairs(found.pairs))
    }
}

/// Reads a map, as [`Source`] does.
impl<'de> Deserialize<'de> for Properties {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut properties = Self::new();
        properties.load(Source::deserialize(deserializer)?).map_err(de::Error::custom)?;
        Ok(properties)
    }
}

#[derive(Default)]
struct Found {
    pairs: Vec<(String, String)>,
    bytes: usize,
}

impl Found {
    fn count<E: de::Error>(&mut self, bytes: usize) -> Result<(), E> {
        self.bytes = self.bytes.saturating_add(bytes);
        if self.bytes > MAX_BYTES {
            return Err(E::custom(PropertyError::new("", Cause::TooLarge)));
        }
        Ok(())
    }
}

/// What stands under `key`. A plain value is given back as text, and a map's are added to `found`.
struct Node<'a> {
    key: &'a str,
    depth: usize,
    found: &'a mut Found,
}

impl Node<'_> {
    fn require_key<E: de::Error>(&self) -> Result<(), E> {
        // The error that serde would make quotes the text, which may be a whole file with its secrets.
        if self.depth == 0 { Err(E::custom("Kafka's properties must be a map")) } else { Ok(()) }
    }

    fn text<E: de::Error>(self, text: &str) -> Result<Option<String>, E> {
        self.require_key()?;
        self.found.count(text.len() + 1)?;
        Ok(Some(text.into()))
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        if self.depth > MAX_DEPTH {
            return Err(de::Error::custom("Kafka's properties are nested more than 32 deep"));
        }
        deserializer.deserialize_any(self)
    }
}

macro_rules! as_text {
    ($($visit:ident($type:ty))*) => {$(
        fn $visit<E: de::Error>(self, value: $type) -> Result<Self::Value, E> {
            self.text(&value.to_string())
        }
    )*};
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map of Kafka's properties, with text, numbers or booleans as values")
    }

    as_text!(visit_bool(bool) visit_i64(i64) visit_u64(u64) visit_f64(f64));

    fn visit_str<E: de::Error>(self, value: &str) -> Result<Self::Value, E> {
        self.text(value)
    }

    /// Null leaves a key as it is, where an empty text would unset it or, for one key, be a choice.
    fn visit_unit<E: de::Error>(self) -> Result<Self::Value, E> {
        self.text("").map(|_| None)
    }

    fn visit_none<E: de::Error>(self) -> Result<Self::Value, E> {
        self.visit_unit()
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Self::Value, D::Error> {
        self.deserialize(inner)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        self.require_key()?;
        let (key, depth, mut items) = (self.key, self.depth + 1, Vec::new());
        while let Some(item) = list.next_element_seed(Node { key, depth, found: self.found })? {
            items.extend(item);
        }
        Ok(Some(items.join(",")))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        while let Some(word) = map.next_key::<String>()? {
            self.found.count(self.key.len() + word.len() + 1)?;
            let key = if self.key.is_empty() { word } else { format!("{}.{word}", self.key) };
            let node = Node { key: &key, depth: self.depth + 1, found: self.found };
            if let Some(value) = map.next_value_seed(node)? {
                self.found.pairs.push((key, value));
            }
        }
        Ok(None)
    }
}
