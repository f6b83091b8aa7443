//! What the manifests say, as `cargo metadata` reads them.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::process;

/// A member of a workspace.
#[derive(Debug)]
pub struct Package {
    /// Its name.
    pub name: String,
    /// Each feature, and what it switches on.
    pub features: BTreeMap<String, Vec<String>>,
    /// The names of its binaries.
    pub binaries: Vec<String>,
}

impl Package {
    /// The members of the workspace in the folder `workspace`.
    pub fn all_in(workspace: &Path) -> Result<Vec<Self>> {
        let mut cargo = process::cargo();
        cargo.current_dir(workspace).args(["metadata", "--no-deps", "--format-version", "1"]);
        let metadata: Value = serde_json::from_str(&process::output(&mut cargo)?)?;
        metadata["packages"].as_array().context("no packages")?.iter().map(Self::read).collect()
    }

    fn read(package: &Value) -> Result<Self> {
        let name = |item: &Value| Ok(item["name"].as_str().context("no name")?.to_owned());
        let targets = package["targets"].as_array().context("no targets")?;
        let binaries = targets.iter().filter(|target| target["kind"][0] == "bin");
        Ok(Self {
            name: name(package)?,
            features: serde_json::from_value(package["features"].clone())?,
            binaries: binaries.map(name).collect::<Result<_>>()?,
        })
    }
}
