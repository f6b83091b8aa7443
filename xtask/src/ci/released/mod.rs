//! The examples of release 0.2, and the samples in its manual, compile against today's crates.

mod packages;
mod programs;

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use xtask::{cache, checkout, process};

use self::packages::{PACKAGES, Package};
use self::programs::Sources;

/// Release 0.2.
const COMMIT: &str = "b3682d5d7e19726c8129f24dda9ecdf15e839760";

/// A break that the changelog announces. Its upgrade step is applied to the file, so that the rest
/// of the program is still checked.
struct Break {
    /// Its path among the [`Sources`].
    file: &'static str,
    /// The words of `CHANGELOG.md` that give the reason.
    reason: &'static str,
    old: &'static str,
    new: &'static str,
}

const BREAKS: &[Break] = &[];

pub fn check() -> Result<()> {
    let sources = programs::read(COMMIT)?;
    let changelog = fs::read_to_string(xtask::root().join("CHANGELOG.md"))?;
    let upgraded = upgrade(&sources, BREAKS.iter())?;
    for (path, _) in upgraded.iter().filter(|(_, source)| programs::is_program(source)) {
        package_of(path)?;
    }

    let mut failed = Vec::new();
    for package in PACKAGES {
        match compile(package, &upgraded)? {
            Outcome::Compiled { programs } => println!("{}: {programs} compile", package.name),
            Outcome::Refused { errors } => {
                eprint!("{errors}");
                failed.push(package.name);
            }
        }
    }
    ensure!(failed.is_empty(), "programs of release 0.2 no longer compile: {}", failed.join(", "));

    for (index, Break { file, reason, .. }) in BREAKS.iter().enumerate() {
        ensure!(changelog.contains(reason), "{file}: CHANGELOG.md does not say {reason:?}");
        let others = BREAKS[..index].iter().chain(&BREAKS[index + 1..]);
        if let Outcome::Compiled { .. } = compile(package_of(file)?, &upgrade(&sources, others)?)? {
            bail!("{file} compiles without its exception for {reason:?}; remove that");
        }
        println!("{file} needs an upgrade step: {reason}");
    }
    Ok(())
}

fn upgrade<'a>(sources: &Sources, breaks: impl Iterator<Item = &'a Break>) -> Result<Sources> {
    let mut sources = sources.clone();
    for Break { file, old, new, .. } in breaks {
        let source = sources.get_mut(*file).with_context(|| format!("there is no {file}"))?;
        *source = checkout::replace_once(source, old, new).context(*file)?;
    }
    Ok(sources)
}

fn package_of(path: &str) -> Result<&'static Package> {
    let fits = |package: &&Package| package.paths.iter().any(|start| path.starts_with(start));
    PACKAGES.iter().find(fits).with_context(|| format!("{path} is in no package"))
}

enum Outcome {
    Compiled { programs: usize },
    Refused { errors: String },
}

fn compile(package: &Package, sources: &Sources) -> Result<Outcome> {
    let dir = xtask::target_dir().join("released").join(package.name);
    cache::empty_dir(&dir)?;
    let root = serde_json::to_string(xtask::root())?;
    // The profile is the root workspace's, so that what it has built of other crates serves here.
    let mut manifest = format!(
        "[workspace]\n[package]\nname = 'released-{}'\nedition = '2024'\n\
         [profile.dev]\nincremental = false\n[profile.dev.package.'*']\ndebug = false\n\
         [lints.rust]\nwarnings = 'allow'\n[dependencies]\n{}\n",
        package.name,
        package.dependencies.replace("ROOT", &root[1..root.len() - 1]),
    );
    let mut programs = 0;
    for (path, source) in sources {
        if !package_of(path).is_ok_and(|owner| owner.name == package.name) {
            continue;
        }
        let file = dir.join(path);
        file.parent().into_iter().try_for_each(fs::create_dir_all)?;
        fs::write(file, source)?;
        if programs::is_program(source) {
            let name = path.replace(['/', '.'], "-").to_lowercase();
            manifest += &format!("[[bin]]\nname = '{name}'\npath = '{path}'\n");
            programs += 1;
        }
    }
    ensure!(programs > 0, "the release has no program for the package {}", package.name);
    fs::write(dir.join("Cargo.toml"), manifest)?;
    fs::copy(xtask::root().join(package.workspace).join("Cargo.lock"), dir.join("Cargo.lock"))?;

    let mut cargo = process::cargo();
    cargo.args(["check", "--quiet", "--bins", "--keep-going", "--manifest-path"]);
    let output = cargo.arg(dir.join("Cargo.toml")).output()?;
    Ok(match output.status.success() {
        true => Outcome::Compiled { programs },
        false => Outcome::Refused { errors: String::from_utf8_lossy(&output.stderr).into_owned() },
    })
}
