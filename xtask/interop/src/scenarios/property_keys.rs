//! Our table of keys beside Java's `ConfigDef` and librdkafka's own list. No broker is needed.

use std::collections::BTreeSet;
use std::process::Command;

use anyhow::{Result, ensure};
use interop::{Context, Scenario};
use kafka_producer::kafka_cluster::properties::{self, PropertyError, canonical_name};
use xtask::kafka::{Jvm, Version};
use xtask::{peers, process};

/// The defaults that are not tried, each with the reason.
const UNTRIED: [(&str, &str); 3] = [
    ("sasl.mechanism", "GSSAPI is not supported"),
    ("sasl.mechanisms", "GSSAPI is not supported"),
    ("partition.assignment.strategy", "Java prints each class with a word before it"),
];

/// Each key with its default, which is empty if there is none.
type Table = Vec<(String, String)>;

pub fn scenarios() -> Vec<Scenario> {
    vec![Scenario::new("properties/keys", compare)]
}

fn compare(_: &Context<'_>) -> Result<()> {
    let (java, librdkafka) = (javas_table()?, librdkafkas_table()?);
    for (client, table) in [("Java", &java), ("librdkafka", &librdkafka)] {
        let keys = BTreeSet::from_iter(table.iter().map(|(key, _)| &**key));
        ensure!(keys.len() > 100, "{client} has listed only {keys:?}");
        // Any name would be accepted as another program's, so the table itself is asked.
        let unknown = Vec::from_iter(keys.iter().filter(|key| canonical_name(key).is_none()));
        ensure!(unknown.is_empty(), "{client} has keys that are unknown here: {unknown:?}");

        let tried = table.iter().filter(|(key, _)| UNTRIED.iter().all(|(other, _)| key != other));
        let refused = Vec::from_iter(tried.filter_map(|(key, it)| configure(key, it).err()));
        ensure!(refused.is_empty(), "defaults of {client} are refused: {refused:#?}");
        println!("  {client}: all {} keys are known", keys.len());
    }
    // Such a key would change what the backslashes of a Java file mean.
    for (key, _) in &java {
        let properties = properties::Properties::from_pairs([(key, "")])?;
        ensure!(!properties.has_librdkafka_keys(), "{key} is taken for librdkafka's alone");
    }
    UNTRIED
        .iter()
        .for_each(|(key, reason)| println!("  the default of {key} is not tried: {reason}"));
    Ok(())
}

/// Makes the configuration of each of our clients.
fn configure(key: &str, value: &str) -> Result<(), PropertyError> {
    let pairs = [(key, value), ("bootstrap.servers", "a:1"), ("security.protocol", "PLAINTEXT")];
    properties::Properties::from_pairs(pairs)?.config()?;
    kafka_consumer::properties::Properties::from_pairs(pairs)?.config()?;
    kafka_producer::properties::Properties::from_pairs(pairs)?.config().map(drop)
}

fn javas_table() -> Result<Table> {
    let source = peers::dir().join("java/ConfigKeys.java");
    let mut java = Jvm::new(Version::V4_4)?.compile(&[source])?.command("ConfigKeys")?;
    let output = process::output(&mut java)?;
    let entries = output.lines().filter_map(|line| line.split_once('='));
    Ok(entries.map(|(key, default)| (key.into(), default.into())).collect())
}

fn librdkafkas_table() -> Result<Table> {
    let dir = peers::dir().join("python");
    let python = peers::python_environment(&dir.join("requirements.txt"))?.join("python");
    let output = process::output(Command::new(python).arg(dir.join("config_keys.py")))?;
    // The columns are the key, its clients, its range and its default.
    let entry = |line: &str| match Vec::from_iter(line.split('|').map(str::trim))[..] {
        [key, "*" | "C" | "P", _, default, ..] => Some((key.into(), default.into())),
        _ => None,
    };
    Ok(output.lines().filter_map(entry).collect())
}
