//! Reading one of Kafka's JSON message schemas. Only facts are kept: no `about` text.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::version_set::VersionSet;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Request,
    Response,
    RecordKey,
    RecordValue,
}

#[derive(Clone, Debug)]
pub struct Message {
    pub kind: Kind,
    /// The API key, or the record type.
    pub key: i16,
    pub versions: VersionSet,
    /// Those of the versions that Kafka may still change. Only a request's schema tells.
    pub unstable: VersionSet,
    pub flexible: VersionSet,
    /// The message's own struct comes first.
    pub structs: Vec<Struct>,
}

#[derive(Clone, Debug)]
pub struct Struct {
    pub name: String,
    pub fields: Vec<Field>,
}

#[derive(Clone, Debug)]
pub struct Field {
    /// In Rust's case.
    pub name: String,
    pub base: Base,
    pub is_list: bool,
    pub versions: VersionSet,
    pub nullable: VersionSet,
    pub tag: Option<u64>,
    /// A Rust expression, unless the default is zero, false or empty.
    pub default: Option<String>,
    pub ignorable: bool,
    /// What the schema says that it names, by its name in the `structs!` macro.
    pub entity: Option<&'static str>,
}

/// A field's type, or that of its elements.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Base {
    /// By its name in the `structs!` macro.
    Primitive(&'static str),
    Struct(String),
}

impl Message {
    pub fn name(&self) -> &str {
        &self.structs[0].name
    }

    pub fn position(&self, name: &str) -> Result<usize> {
        let position = self.structs.iter().position(|item| item.name == name);
        position.with_context(|| format!("{} has no struct {name}", self.name()))
    }
}

impl Field {
    /// Whether it may be null in some version, so that its accessors deal in `Option`.
    pub fn is_nullable(&self) -> bool {
        !self.nullable.is_empty()
    }
}

/// `None` for a schema that is no API or coordinator record, or that has no version left.
pub fn parse(text: &str) -> Result<Option<Message>> {
    let lines: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let json: Value = serde_json::from_str(&lines.join("\n"))?;
    let kind = match string(&json, "type")? {
        "request" => Kind::Request,
        "response" => Kind::Response,
        "coordinator-key" => Kind::RecordKey,
        "coordinator-value" => Kind::RecordValue,
        _ => return Ok(None),
    };
    let versions = version_set(&json, "validVersions")?;
    let Some(latest) = versions.iter().next_back() else { return Ok(None) };
    let is_unstable = json["latestVersionUnstable"] == true;
    let unstable = if is_unstable { VersionSet::only(latest) } else { VersionSet::default() };
    let key = json["apiKey"].as_i64().context("there is no apiKey")?.try_into()?;
    let flexible = version_set(&json, "flexibleVersions")?;
    let mut message = Message { kind, key, versions, unstable, flexible, structs: Vec::new() };
    for item in [&json].into_iter().chain(array(&json, "commonStructs")) {
        add_struct(&mut message.structs, string(item, "name")?, item)?;
    }
    message.restrict(versions)?;
    Ok(Some(message))
}

impl Message {
    /// Cuts every field down to the versions, of these, in which it can occur, and drops the
    /// fields and structs that never do.
    pub fn restrict(&mut self, versions: VersionSet) -> Result<()> {
        self.versions = self.versions & versions;
        let mut reach = vec![VersionSet::default(); self.structs.len()];
        let mut pending = vec![(0, self.versions)];
        while let Some((index, versions)) = pending.pop() {
            reach[index] = reach[index] | versions;
            for field in &self.structs[index].fields {
                if let Base::Struct(name) = &field.base {
                    pending.push((self.position(name)?, versions & field.versions));
                }
            }
        }
        let mut reach = reach.into_iter();
        self.structs.retain_mut(|item| {
            let reach = reach.next().unwrap_or_default();
            item.fields.retain_mut(|field| {
                field.versions = field.versions & reach;
                field.nullable = field.nullable & field.versions;
                !field.versions.is_empty()
            });
            !reach.is_empty()
        });
        Ok(())
    }
}

fn add_struct(structs: &mut Vec<Struct>, name: &str, json: &Value) -> Result<()> {
    ensure!(structs.iter().all(|item| item.name != name), "{name} is defined twice");
    let index = structs.len();
    structs.push(Struct { name: name.into(), fields: Vec::new() });
    for json in array(json, "fields") {
        let field = field(json).with_context(|| format!("in {name}.{}", json["name"]))?;
        if let (Base::Struct(name), true) = (&field.base, json["fields"].is_array()) {
            add_struct(structs, name, json)?;
        }
        structs[index].fields.push(field);
    }
    Ok(())
}

fn field(json: &Value) -> Result<Field> {
    let type_name = string(json, "type")?;
    let element = type_name.strip_prefix("[]");
    let base = base(element.unwrap_or(type_name))?;
    let tag = scalar(&json["tag"]).map(|tag| tag.parse()).transpose()?;
    let tagged = version_set(json, "taggedVersions")?;
    let versions = if json["versions"].is_null() { tagged } else { version_set(json, "versions")? };
    ensure!(tag.is_none() || tagged == versions, "it is tagged in only some of its versions");
    ensure!(json["flexibleVersions"].is_null(), "it has flexible versions of its own");
    // A bare JSON null names no default. Only the string "null" makes the default null.
    let default = match (scalar(&json["default"]), &base) {
        (None, _) if type_name == "records" => Some("None".into()),
        (None, _) => None,
        (Some(text), _) if text == "null" => Some("None".into()),
        (Some(text), _) if ["", "0", "false"].contains(&text.as_str()) => None,
        (Some(text), Base::Primitive("bool")) => Some(text.parse::<bool>()?.to_string()),
        (Some(text), Base::Primitive(number @ ("i8" | "i16" | "u16" | "i32" | "i64"))) => {
            Some(integer(&text, number)?)
        }
        (Some(text), _) => bail!("the default {text:?} is not supported for this type"),
    };
    Ok(Field {
        name: snake_case(string(json, "name")?),
        base,
        is_list: element.is_some(),
        versions,
        nullable: version_set(json, "nullableVersions")?,
        tag,
        default,
        ignorable: json["ignorable"].as_bool().unwrap_or(false),
        entity: json["entityType"].as_str().map(entity).transpose()?,
    })
}

fn entity(name: &str) -> Result<&'static str> {
    Ok(match name {
        "topicName" => "topic_name",
        "groupId" => "group_id",
        "transactionalId" => "transactional_id",
        "brokerId" => "broker_id",
        "producerId" => "producer_id",
        _ => bail!("the entity type {name:?} is new: add it to `Entity` in kafka-wire"),
    })
}

fn base(name: &str) -> Result<Base> {
    Ok(Base::Primitive(match name {
        "bool" => "bool",
        "int8" => "i8",
        "int16" => "i16",
        "uint16" => "u16",
        "int32" => "i32",
        "int64" => "i64",
        "float64" => "f64",
        "uuid" => "uuid",
        "string" => "str",
        "bytes" | "records" => "bytes",
        _ if name.starts_with(char::is_uppercase) => return Ok(Base::Struct(name.into())),
        _ => bail!("the type {name:?} is not supported"),
    }))
}

fn integer(text: &str, rust_type: &str) -> Result<String> {
    let value = match text.strip_prefix("0x") {
        Some(digits) => i64::from_str_radix(digits, 16)?,
        None => text.parse()?,
    };
    Ok(match (rust_type, value) {
        ("i32", 0x7fff_ffff) | ("i64", i64::MAX) => format!("{rust_type}::MAX"),
        ("i32", -0x8000_0000) => "i32::MIN".into(),
        _ => value.to_string(),
    })
}

pub fn snake_case(name: &str) -> String {
    let letters: Vec<char> = name.replace("KRaft", "Kraft").chars().collect();
    let mut snake = String::new();
    for (index, letter) in letters.iter().enumerate() {
        let ends_acronym = letters.get(index + 1).is_some_and(char::is_ascii_lowercase);
        if index > 0
            && letter.is_uppercase()
            && (!letters[index - 1].is_uppercase() || ends_acronym)
        {
            snake.push('_');
        }
        snake.push(letter.to_ascii_lowercase());
    }
    snake
}

/// The schemas write numbers and booleans with or without quotes.
fn scalar(json: &Value) -> Option<String> {
    match json {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(other.to_string()),
    }
}

fn string<'a>(json: &'a Value, key: &str) -> Result<&'a str> {
    json[key].as_str().with_context(|| format!("there is no string {key:?}"))
}

fn array<'a>(json: &'a Value, key: &str) -> &'a [Value] {
    json[key].as_array().map_or(&[], Vec::as_slice)
}

fn version_set(json: &Value, key: &str) -> Result<VersionSet> {
    json[key].as_str().unwrap_or("none").parse().with_context(|| format!("in {key:?}"))
}
