//! Java with one Kafka release on its class path, set up to start quickly.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use anyhow::{Context, Result};

use super::{Version, class_archive};
use crate::{cache, maven, process};

/// Kafka's own command-line tools, by their class names in 3.9 and 4.4.
#[derive(Debug)]
pub struct Tool;

impl Tool {
    /// `kafka-topics.sh`
    pub const TOPICS: &str = "org.apache.kafka.tools.TopicCommand";
    /// `kafka-consumer-groups.sh`
    pub const CONSUMER_GROUPS: &str = "org.apache.kafka.tools.consumer.group.ConsumerGroupCommand";
    /// `kafka-share-groups.sh` (4.4 only)
    pub const SHARE_GROUPS: &str = "org.apache.kafka.tools.consumer.group.ShareGroupCommand";
    /// `kafka-configs.sh` (4.4 only)
    pub const CONFIGS: &str = "org.apache.kafka.tools.ConfigCommand";
    /// `kafka-features.sh`
    pub const FEATURES: &str = "org.apache.kafka.tools.FeatureCommand";
    /// `kafka-console-consumer.sh`
    pub const CONSOLE_CONSUMER: &str = "org.apache.kafka.tools.consumer.ConsoleConsumer";
    /// `kafka-verifiable-consumer.sh`
    pub const VERIFIABLE_CONSUMER: &str = "org.apache.kafka.tools.VerifiableConsumer";
    /// `kafka-verifiable-share-consumer.sh` (4.4 only)
    pub const VERIFIABLE_SHARE_CONSUMER: &str = "org.apache.kafka.tools.VerifiableShareConsumer";
    /// `kafka-verifiable-producer.sh`
    pub const VERIFIABLE_PRODUCER: &str = "org.apache.kafka.tools.VerifiableProducer";
}

/// Makes `java` commands for one Kafka release: its broker, clients and tools.
#[derive(Clone, Debug)]
pub struct Jvm {
    version: Version,
    jars: PathBuf,
    classes: Classes,
    own_jar: Option<PathBuf>,
}

/// Loading classes is most of what a short-lived JVM does, so they come from an archive.
#[derive(Clone, Debug)]
pub(super) enum Classes {
    FromJars,
    /// From the jars, listing them in a new file in this folder.
    Listed(PathBuf),
    Archived(PathBuf),
}

const LOG4J: &str = "log4j.rootLogger=${log.level}, stderr
log4j.appender.stderr=org.apache.log4j.ConsoleAppender
log4j.appender.stderr.target=System.err
log4j.appender.stderr.layout=org.apache.log4j.PatternLayout
log4j.appender.stderr.layout.ConversionPattern=%d{HH:mm:ss.SSS} %p %c{1} - %m%n
";

impl Jvm {
    /// Fetches the release if it is not in the cache.
    pub fn new(version: Version) -> Result<Self> {
        let scala = if version == Version::V0_10 { "2.11" } else { "2.13" };
        let mut artifacts = vec![
            format!("org.apache.kafka:kafka_{scala}:{version}"),
            format!("org.apache.kafka:kafka-tools:{version}"),
        ];
        if !version.needs_zookeeper() {
            // The older releases bring log4j.
            artifacts.push("org.slf4j:slf4j-simple:1.7.36".into());
        }
        let jars = maven::resolve(&artifacts)?;
        let jvm = Self { version, jars, classes: Classes::FromJars, own_jar: None };
        match version {
            Version::V4_4 => {
                let archive = class_archive::get(&jvm)?;
                Ok(jvm.with_classes(Classes::Archived(archive)))
            }
            // These start too seldom to be worth an archive.
            Version::V4_1 | Version::V3_9 | Version::V0_10 => Ok(jvm),
        }
    }

    /// The release.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The folder that holds the release's jars, Jackson's among them.
    pub fn jars(&self) -> &Path {
        &self.jars
    }

    /// Compiles the Java files `sources` against the release, with every warning an error, and
    /// adds them to the class path. The result is cached by their contents.
    pub fn compile(mut self, sources: &[impl AsRef<Path>]) -> Result<Self> {
        let sources: Vec<_> = sources.iter().map(AsRef::as_ref).collect();
        let read = |path: &&Path| fs::read(path).with_context(|| path.display().to_string());
        let contents = sources.iter().map(read).collect::<Result<Vec<_>>>()?;
        let key = cache::key((&self.jars, contents));
        let dir = cache::entry(&format!("java-{}-{key}", self.version), |dir| {
            let classes = dir.join("classes");
            let mut javac = Command::new("javac");
            // `path` and `classfile` would only find fault with Kafka's dependencies.
            javac.args(["-J-XX:TieredStopAtLevel=1", "-Xlint:all,-path,-classfile", "-Werror"]);
            javac.args(["--release", "17", "-proc:none", "-cp"]).arg(self.jars.join("*"));
            process::output(javac.arg("-d").arg(&classes).args(&sources))?;
            let mut jar = Command::new("jar");
            process::output(jar.current_dir(classes).args(["cf", "../own.jar", "."])).map(drop)
        })?;
        self.own_jar = Some(dir.join("own.jar"));
        Ok(self)
    }

    /// `java ... class`, tuned for a short life. It logs warnings to standard error.
    pub fn command(&self, class: &str) -> Result<Command> {
        self.command_logging(class, "warn")
    }

    /// Like [`command`](Self::command), logging at `level`, such as `info`.
    pub fn command_logging(&self, class: &str, level: &str) -> Result<Command> {
        let mut command = self.java();
        let log4j = cache::entry(&format!("log4j-{}", cache::key(LOG4J)), |dir| {
            Ok(fs::write(dir.join("log4j.properties"), LOG4J)?)
        })?;
        command.args([
            format!("-Dlog4j.configuration=file:{}/log4j.properties", log4j.display()),
            format!("-Dlog.level={level}"),
            format!("-Dorg.slf4j.simpleLogger.defaultLogLevel={level}"),
        ]);
        for setting in ["showDateTime=true", "dateTimeFormat=HH:mm:ss.SSS", "showShortLogName=true"]
        {
            command.arg(format!("-Dorg.slf4j.simpleLogger.{setting}"));
        }
        command.arg(class);
        Ok(command)
    }

    /// `-cp`'s value, for a JVM with other options, as in a benchmark.
    pub fn class_path(&self) -> OsString {
        let mut path = self.jars.join("*").into_os_string();
        if let Some(jar) = &self.own_jar {
            path.push(":");
            path.push(jar);
        }
        path
    }

    pub(super) fn with_classes(&self, classes: Classes) -> Self {
        Self { classes, ..self.clone() }
    }

    pub(super) fn java(&self) -> Command {
        static LISTS: AtomicU32 = AtomicU32::new(0);
        let mut java = Command::new("java");
        java.args(["-Xmx768m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"]);
        // The JVM's own warnings would otherwise land among a tool's output.
        java.args(["-Xlog:disable", "-Xlog:all=warning:stderr"]);
        match &self.classes {
            Classes::FromJars => {}
            Classes::Listed(dir) => {
                let list = dir.join(LISTS.fetch_add(1, Ordering::Relaxed).to_string());
                java.arg(format!("-XX:DumpLoadedClassList={}", list.display()));
            }
            Classes::Archived(file) => {
                java.arg(format!("-XX:SharedArchiveFile={}", file.display()));
            }
        }
        java.arg("-cp").arg(self.class_path());
        java
    }
}
