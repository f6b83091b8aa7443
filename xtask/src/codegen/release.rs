//! The facts of one Kafka release, taken from its jars.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};
use xtask::{cache, maven, process};

use super::schema::{self, Kind, Message};

const ERROR_CODES: &str = include_str!("ErrorCodes.java");

pub struct Release {
    pub messages: Vec<Message>,
    pub errors: Vec<ErrorCode>,
}

pub struct ErrorCode {
    pub code: i16,
    pub name: String,
    pub retriable: bool,
}

impl Release {
    /// Drops the versions that Kafka may still change, and the APIs that have no others.
    pub fn keep_stable(&mut self) -> Result<()> {
        let requests = self.messages.iter().filter(|message| message.kind == Kind::Request);
        let unstable: BTreeMap<_, _> = requests.map(|it| (it.key, it.unstable)).collect();
        for message in &mut self.messages {
            if let (Kind::Request | Kind::Response, Some(&unstable)) =
                (message.kind, unstable.get(&message.key))
            {
                message.restrict(message.versions - unstable)?;
            }
        }
        self.messages.retain(|message| !message.versions.is_empty());
        Ok(())
    }
}

pub fn load(version: &str) -> Result<Release> {
    let clients = maven::resolve(&[format!("org.apache.kafka:kafka-clients:{version}")])?;
    let coordinator = maven::jar(&format!("org.apache.kafka:kafka-group-coordinator:{version}"))?;
    let dir = cache::entry(&format!("schemas-{version}-{}", cache::key(ERROR_CODES)), |dir| {
        for jar in [clients.join(format!("kafka-clients-{version}.jar")), coordinator] {
            let mut unpack = Command::new("jar");
            process::output(unpack.current_dir(dir).arg("xf").arg(jar).arg("common/message"))?;
        }
        fs::write(dir.join("ErrorCodes.java"), ERROR_CODES)?;
        let mut java = Command::new("java");
        java.current_dir(dir).arg("-cp").arg(clients.join("*")).arg("ErrorCodes.java");
        Ok(fs::write(dir.join("errors.txt"), process::output(&mut java)?)?)
    })?;
    let errors = fs::read_to_string(dir.join("errors.txt"))?;
    Ok(Release {
        messages: messages(&dir.join("common/message"))?,
        errors: errors.lines().map(error_code).collect::<Result<_>>()?,
    })
}

fn messages(dir: &Path) -> Result<Vec<Message>> {
    let mut messages = Vec::new();
    for entry in fs::read_dir(dir)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == "json") {
            let message = schema::parse(&fs::read_to_string(&path)?);
            messages.extend(message.with_context(|| format!("in {}", path.display()))?);
        }
    }
    Ok(messages)
}

fn error_code(line: &str) -> Result<ErrorCode> {
    let [code, name, retriable] = line.split(' ').collect::<Vec<_>>()[..] else {
        bail!("{line:?} is not an error's code, name and retriable flag");
    };
    let (code, retriable) = (code.parse()?, retriable.parse()?);
    Ok(ErrorCode { code, name: name.into(), retriable })
}
