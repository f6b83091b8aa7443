//! Jars from Maven Central, through the user's own `mvn` and its settings.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, bail, ensure};

use crate::{cache, process};

/// A folder of jars: `artifacts`, each `group:artifact:version`, and all that they need to run.
pub fn resolve(artifacts: &[impl AsRef<str>]) -> Result<PathBuf> {
    let artifacts: Vec<_> = artifacts.iter().map(AsRef::as_ref).collect();
    fetch(&artifacts, "")
}

/// The one jar `group:artifact:version`, without its dependencies.
pub fn jar(artifact: &str) -> Result<PathBuf> {
    let [_, name, version] = split(artifact)?;
    let none = "<exclusions><exclusion><groupId>*</groupId><artifactId>*</artifactId></exclusion></exclusions>";
    Ok(fetch(&[artifact], none)?.join(format!("{name}-{version}.jar")))
}

fn fetch(artifacts: &[&str], exclusions: &str) -> Result<PathBuf> {
    let Some(first) = artifacts.first() else { bail!("no artifact was named") };
    let [_, name, version] = split(first)?;
    let mut dependencies = String::new();
    for artifact in artifacts {
        let [group, name, version] = split(artifact)?;
        dependencies += &format!(
            "<dependency><groupId>{group}</groupId><artifactId>{name}</artifactId>\
             <version>{version}</version>{exclusions}</dependency>"
        );
    }
    let pom = format!(
        "<project><modelVersion>4.0.0</modelVersion><groupId>xtask</groupId>\
         <artifactId>jars</artifactId><version>0</version>\
         <dependencies>{dependencies}</dependencies></project>"
    );
    let entry = cache::entry(&format!("maven-{name}-{version}-{}", cache::key(&pom)), |dir| {
        fs::write(dir.join("pom.xml"), &pom)?;
        let mut mvn = Command::new("mvn");
        mvn.current_dir(dir).args(["--batch-mode", "--quiet", "dependency:copy-dependencies"]);
        process::output(mvn.args(["-DincludeScope=runtime", "-DoutputDirectory=lib"])).map(drop)
    })?;
    Ok(entry.join("lib"))
}

fn split(artifact: &str) -> Result<[&str; 3]> {
    let plain = |c: char| c.is_ascii_alphanumeric() || ":._-".contains(c);
    ensure!(artifact.chars().all(plain), "{artifact:?} has a character that Maven does not allow");
    match artifact.split(':').collect::<Vec<_>>()[..] {
        [group, name, version] => Ok([group, name, version]),
        _ => bail!("{artifact:?} is not of the form group:artifact:version"),
    }
}
