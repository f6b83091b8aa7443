//! A process of Kafka's `TransactionalMessageCopier`, or of our `copier`, which has its flags and lines.

use std::fs::{self, File};
use std::io::Read;
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context as _, Result, bail};
use serde_json::Value;
use xtask::kafka::{Jvm, Version};
use xtask::process::{self, Child, Signal};

use crate::{Client, Context, Topic, WAIT_LIMIT, example};

/// How to start a copier. Its group has the name of its output topic.
#[derive(Clone)]
pub struct CopierSpec<'a> {
    cx: &'a Context<'a>,
    client: Client,
    name: String,
    args: Vec<String>,
    properties: Vec<String>,
}

impl Context<'_> {
    /// Describes a copier, whose `name` is part of its transactional id. Without the flag
    /// `--group-mode` it copies partition 0.
    pub fn copier(&self, client: Client, name: &str, from: &Topic, to: &Topic) -> CopierSpec<'_> {
        let (args, properties) = (Vec::new(), Vec::new());
        CopierSpec { cx: self, client, name: name.into(), args, properties }
            .flag("--broker-list", &from.bootstrap)
            .flag("--input-topic", &from.name)
            .flag("--input-partition", 0)
            .flag("--output-topic", &to.name)
            .flag("--consumer-group", &to.name)
            .flag("--transactional-id", format!("{}-{name}", to.name))
    }
}

impl CopierSpec<'_> {
    /// Whose program it is.
    pub fn client(&self) -> Client {
        self.client
    }

    /// Adds a flag that has a value.
    pub fn flag(self, name: &str, value: impl ToString) -> Self {
        self.switch(name).switch(&value.to_string())
    }

    /// Adds a flag that has no value.
    pub fn switch(mut self, name: &str) -> Self {
        self.args.push(name.into());
        self
    }

    /// Sets a Kafka property. Java's tool takes none.
    pub fn property(mut self, name: &str, value: impl ToString) -> Self {
        self.properties.push(format!("{name}={}", value.to_string()));
        self
    }

    /// Starts a process. A spec can start many, which have the same transactional id.
    pub fn start(&self) -> Result<Copier> {
        let name = format!("{}-{}-{}", self.client, self.name, self.cx.next_serial());
        let file = |extension| self.cx.dir().join(format!("{name}.{extension}"));
        let mut command = match self.client {
            Client::Ours => Command::new(example("copier")?),
            Client::Java => Jvm::new(Version::V4_4)?
                .command("org.apache.kafka.tools.TransactionalMessageCopier")?,
            other => bail!("{other} has no copier"),
        };
        if !self.properties.is_empty() {
            fs::write(file("properties"), self.properties.join("\n"))?;
            command.arg("--command-config").arg(file("properties"));
        }
        let (lines, log) = (file("jsonl"), file("log"));
        command.args(&self.args).stdin(Stdio::null());
        command.stdout(File::create(&lines)?).stderr(File::create(&log)?);
        let (child, output) = (Child::spawn(&mut command)?, File::open(lines)?);
        Ok(Copier { name, child, output, printed: String::new(), log })
    }
}

/// A copier's process. Dropping it kills the process.
pub struct Copier {
    name: String,
    child: Child,
    output: File,
    printed: String,
    log: PathBuf,
}

/// The counts in one of a copier's lines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// The records that this process has committed.
    pub total: i64,
    /// How many it has yet to copy before it ends.
    pub remaining: i64,
}

impl Copier {
    /// The name of its logs.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The whole lines that it has printed so far.
    pub fn lines(&mut self) -> Result<impl DoubleEndedIterator<Item = &str>> {
        self.output.read_to_string(&mut self.printed)?;
        Ok(self.printed[..self.printed.rfind('\n').unwrap_or(0)].lines())
    }

    /// What its last line says.
    pub fn progress(&mut self) -> Result<Progress> {
        let Some(line) = self.lines()?.next_back() else { return Ok(Progress::default()) };
        let json: Value = serde_json::from_str(line).with_context(|| format!("in {line:?}"))?;
        let count = |key| json[key].as_i64().with_context(|| format!("no {key} in {line:?}"));
        Ok(Progress { total: count("totalProcessed")?, remaining: count("remaining")? })
    }

    /// Its standard error so far.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    /// Sends a signal. It is an error if the process has ended.
    pub fn signal(&mut self, signal: Signal) -> Result<()> {
        self.child.signal(signal).with_context(|| process::tail(&self.log(), 5))
    }

    /// How it ended, or `None` while it runs.
    pub fn status(&mut self) -> Result<Option<ExitStatus>> {
        self.child.status()
    }

    /// Waits for it to end.
    pub fn wait(&mut self) -> Result<ExitStatus> {
        self.child.wait(WAIT_LIMIT)
    }
}
