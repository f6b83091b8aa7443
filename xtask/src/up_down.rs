//! `cargo xtask kafka up|down`: a cluster that outlives the command.
//!
//! `up` leaves a keeper process behind, which owns the cluster and holds a lock for as long as it
//! lives. The lock, not a process id that may have been reused, says whether a cluster is up.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use xtask::kafka::{Cluster, Jvm, Listener, SASL_PASSWORD, SASL_USER, Spec, Version};
use xtask::process::{self, Signal};
use xtask::{Arguments, cache};

pub fn run(mut args: Arguments) -> Result<()> {
    match args.subcommand()?.as_deref() {
        Some("up") => up(&Options::parse(args)?),
        Some("keep") => keep(Options::parse(args)?),
        Some("down") => xtask::finish(args).and_then(|()| down()),
        _ => bail!("say `kafka up` or `kafka down`"),
    }
}

struct Options {
    version: Version,
    brokers: usize,
    sasl: bool,
    topics: Vec<(String, u32)>,
}

impl Options {
    fn parse(mut args: Arguments) -> Result<Self> {
        let options = Self {
            version: args.opt_value_from_str("--version")?.unwrap_or_default(),
            brokers: args.opt_value_from_str("--brokers")?.unwrap_or(1),
            sasl: args.contains("--sasl"),
            topics: args.values_from_fn("--topic", |text| -> Result<_> {
                let (name, partitions) = text.split_once(':').context("write NAME:PARTITIONS")?;
                Ok((name.to_owned(), partitions.parse()?))
            })?,
        };
        xtask::finish(args)?;
        Ok(options)
    }
}

/// Each checkout has its own keeper.
fn keeper_file(extension: &str) -> Result<PathBuf> {
    Ok(cache::dir()?.join(format!("keeper-{}.{extension}", cache::key(xtask::root()))))
}

fn is_up() -> Result<bool> {
    Ok(File::create(keeper_file("lock")?)?.try_lock().is_err())
}

fn up(options: &Options) -> Result<()> {
    ensure!(!is_up()?, "a cluster is already up; stop it with `cargo xtask kafka down`");
    // Here rather than in the keeper, so that a download shows its progress.
    Jvm::new(options.version)?;
    eprintln!("starting Kafka {}", options.version);
    let log = keeper_file("log")?;
    File::create(&log)?;
    let mut keeper = Command::new(env::current_exe()?);
    keeper.args(["kafka", "keep"]).args(env::args_os().skip(3)).process_group(0);
    let mut keeper = process::log_to(&mut keeper, &log)?.spawn()?;
    let report = process::wait_for("Kafka to start", Duration::from_secs(600), || {
        let ended = keeper.try_wait()?.is_some();
        let report = fs::read_to_string(&log)?;
        ensure!(!ended, "{}", report.trim_start_matches("error: ").trim_end());
        Ok(report.ends_with(LAST_LINE).then_some(report))
    })?;
    print!("{report}");
    Ok(())
}

const LAST_LINE: &str = "stop with  cargo xtask kafka down\n";

fn keep(options: Options) -> Result<()> {
    let lock = File::create(keeper_file("lock")?)?;
    lock.try_lock().context("a cluster is already up")?;
    fs::write(keeper_file("pid")?, std::process::id().to_string())?;
    let mut spec = Spec::default().with_version(options.version).with_brokers(options.brokers);
    if options.sasl {
        spec = spec.with_listener(Listener::SaslPlaintext);
    }
    let cluster = Cluster::start(spec.with_first_port(9092))?;
    for (name, partitions) in &options.topics {
        cluster.create_topic(name, *partitions)?;
    }
    println!("bootstrap  {}", cluster.bootstrap());
    if let Ok(address) = cluster.bootstrap_for(Listener::SaslPlaintext) {
        println!("SASL       {address} (user {SASL_USER}, password {SASL_PASSWORD})");
    }
    if let Ok(address) = cluster.zookeeper() {
        println!("ZooKeeper  {address}");
    }
    print!("logs       {}\n{LAST_LINE}", cluster.dir().display());
    loop {
        thread::park();
    }
}

fn down() -> Result<()> {
    if !is_up()? {
        println!("no cluster is up");
        return Ok(());
    }
    process::send_signal(fs::read_to_string(keeper_file("pid")?)?.parse()?, Signal::Terminate)?;
    process::wait_for("Kafka to stop", Duration::from_secs(60), || Ok((!is_up()?).then_some(())))?;
    println!("stopped");
    Ok(())
}
