//! The crates as a user gets them: packaged, and from a git URL. So too the `kafka-sim` command.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use interop::{Context, Scenario};
use xtask::{LIBRARIES, TempDir, checkout, process};

use super::consumer::examples::reads_and_commits;

const PROGRAM: &str = r#"
use kafka_consumer::tracker::{self, ResetPolicy};
use kafka_consumer::{Config, blocking::Consumer, member};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let args: Vec<String> = std::env::args().collect();
    let offsets = tracker::Config::new().with_reset_policy(ResetPolicy::Earliest);
    let config = Config::new(&args[1]).with_group(member::Config::new(&args[3]));
    let mut consumer = Consumer::new(&config.with_offsets(offsets))?;
    consumer.subscribe([args[2].as_str()])?;
    for _ in 0..args[4].parse()? {
        let record = consumer.recv()?;
        let value = record.value().unwrap_or_default().escape_ascii();
        println!("{}@{}: {value}", record.partition(), record.offset());
    }
    consumer.commit()?;
    Ok(consumer.close()?)
}
"#;

pub fn scenarios() -> Vec<Scenario> {
    vec![Scenario::new("package", run).long_only()]
}

fn run(cx: &Context<'_>) -> Result<()> {
    let scratch = TempDir::new("package")?;
    let (scratch, source) = (scratch.path(), scratch.path().join("source"));
    checkout::copy_to(&source)?;
    let identity = ["-c", "user.name=package", "-c", "user.email=package@localhost"];
    for step in
        [&["init", "--quiet"][..], &["add", "."], &["commit", "--quiet", "-m", "Everything"]]
    {
        process::output(Command::new("git").current_dir(&source).args(identity).args(step))?;
    }

    let mut package = process::cargo();
    package.current_dir(&source).args(["package", "--no-verify"]);
    process::output(package.args(LIBRARIES.iter().flat_map(|name| ["--package", name])))?;
    // The patches keep the stranger's `kafka-wire` out.
    let version = kafka_consumer_version(&source)?;
    let mut packaged = format!("kafka-consumer = '{version}'\n[patch.crates-io]\n");
    for name in LIBRARIES {
        let archive = source.join(format!("target/package/{name}-{version}.crate"));
        println!("{name}: {} KiB", fs::metadata(&archive)?.len() >> 10);
        process::output(Command::new("tar").current_dir(scratch).arg("xzf").arg(archive))?;
        packaged += &format!("{name} = {{ path = '../{name}-{version}' }}\n");
    }

    let from_git = format!("kafka-consumer = {{ git = 'file://{}' }}", source.display());
    let program = scratch.join("program");
    fs::create_dir_all(program.join("src"))?;
    fs::write(program.join("src/main.rs"), PROGRAM)?;
    for (origin, dependency) in [("the packaged crates", packaged), ("a git URL", from_git)] {
        let manifest = "[package]\nname = 'program'\nedition = '2024'\n[dependencies]\n";
        fs::write(program.join("Cargo.toml"), format!("{manifest}{dependency}"))?;
        process::output(process::cargo().current_dir(&program).args([
            "build",
            "--target-dir",
            "target",
        ]))?;
        print!("built on {origin}: ");
        reads_and_commits(cx, &program.join("target/debug/program"))?;
    }
    install_broker(&source, &program.join("target"), &scratch.join("installed"))
}

/// A debug build, since what is checked is what gets installed.
fn install_broker(source: &Path, target: &Path, root: &Path) -> Result<()> {
    let mut install = process::cargo();
    install.args([
        "install",
        "--locked",
        "--debug",
        "--git",
        &format!("file://{}", source.display()),
    ]);
    process::output(
        install.arg("--root").arg(root).arg("--target-dir").arg(target).arg("kafka-sim"),
    )?;
    let commands = fs::read_dir(root.join("bin"))?.map(|entry| Ok(entry?.file_name()));
    let commands = commands.collect::<Result<Vec<_>>>()?;
    ensure!(commands == ["kafka-sim"], "cargo installed {commands:?}");
    let version = process::output(Command::new(root.join("bin/kafka-sim")).arg("--version"))?;
    println!("installed from a git URL: {}", version.trim());
    Ok(())
}

fn kafka_consumer_version(source: &Path) -> Result<String> {
    let id =
        process::output(process::cargo().current_dir(source).args(["pkgid", "kafka-consumer"]))?;
    Ok(id.trim().rsplit(['#', '@']).next().unwrap_or_default().into())
}
