//! The manual's walk-through of fuzzing, run as it is written, outside the checkout.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use xtask::{TempDir, cache, checkout, process, tools};

const PAGE: &str = "docs/fuzzing.md";
const HEADING: &str = "\n## Fuzz a handler\n";
const LINE_LIMIT: usize = 30;
/// A stable group, a rebalance and a commit, under each protocol.
const MILESTONES: usize = 6;

pub fn check() -> Result<()> {
    let page = fs::read_to_string(xtask::root().join(PAGE))?;
    let walk = WalkThrough::parse(&page).context(PAGE)?;
    println!("the walk-through has {} lines", walk.lines);

    // The first command would build the same tool on every run.
    let tool = tools::install("cargo-fuzz", walk.tool_version)?;
    let path = env::var_os("PATH").unwrap_or_default();
    let path =
        env::join_paths([tool.with_file_name("")].into_iter().chain(env::split_paths(&path)))?;
    let shell = |dir: &Path, script: &str| {
        let mut shell = Command::new("sh");
        shell.current_dir(dir).args(["-ec", script]).env("PATH", &path).env("KAFKA", xtask::root());
        shell
    };

    let temp = TempDir::new("fuzzing-page")?;
    let printed = process::output(&mut shell(temp.path(), &format!("{}pwd", walk.setup)))?;
    let project = Path::new(printed.lines().last().context("`pwd` printed nothing")?);
    for (name, code) in &walk.files {
        fs::write(project.join(name), code).with_context(|| format!("cannot write {name}"))?;
    }
    let fuzz = |label: &str| {
        let (log, start) = (temp.path().join(format!("{label}.log")), Instant::now());
        cache::empty_dir(&project.join("fuzz/corpus"))?;
        println!("{label}: {}", walk.run);
        let mut run = shell(project, &format!("exec {}", walk.run));
        let status =
            process::Child::spawn(process::log_to(&mut run, &log)?)?.wait(Duration::MAX)?;
        let log = String::from_utf8_lossy(&fs::read(log)?).into_owned();
        let progress = log.lines().rfind(|line| line.contains(" cov: ")).unwrap_or_default();
        println!(
            "{label}: {status} after {} s with the build; {progress}",
            start.elapsed().as_secs()
        );
        anyhow::Ok((status.success(), log))
    };

    let (has_passed, log) = fuzz("with the bug")?;
    // The compiler could quote these words too.
    let is_finding = |line: &str| line.starts_with("assertion") && line.ends_with(walk.finding);
    let is_found = !has_passed && log.lines().any(is_finding);
    ensure!(is_found, "the planted bug was not found:\n{}", process::tail(&log, 60));

    let (old, new) = &walk.mend;
    let buggy = walk.files.iter().find(|(_, code)| code.contains(old));
    let (name, code) = buggy.context("the diff fits no file")?;
    fs::write(project.join(name), checkout::replace_once(code, old, new)?)?;
    let (has_passed, log) = fuzz("mended")?;
    ensure!(has_passed, "the mended project has a finding:\n{}", process::tail(&log, 60));
    for milestone in walk.milestones.lines() {
        let (before, _) =
            log.split_once(milestone).with_context(|| format!("never {milestone}"))?;
        let last_input = before.lines().rev().find_map(|line| line.strip_prefix('#'));
        let inputs = last_input.and_then(|line| line.split('\t').next()).unwrap_or("0");
        println!("{milestone}, after about {inputs} inputs");
    }
    Ok(())
}

/// The code blocks under [`HEADING`].
struct WalkThrough<'a> {
    tool_version: &'a str,
    /// The commands that make the project, and end in its folder.
    setup: &'a str,
    /// Each is named by the comment in its first line.
    files: Vec<(&'a str, &'a str)>,
    run: &'a str,
    /// How many lines all those have, blank ones too.
    lines: usize,
    /// The message of the assertion that the bug makes fail.
    finding: &'a str,
    /// The lines that have the bug, and those that replace them.
    mend: (String, String),
    milestones: &'a str,
}

impl<'a> WalkThrough<'a> {
    fn parse(page: &'a str) -> Result<Self> {
        let (_, section) =
            page.split_once(HEADING).context("the walk-through's heading is gone")?;
        let section = section.split("\n## ").next().unwrap_or_default();
        let blocks = section.split("```").skip(1).step_by(2);
        let blocks: Vec<_> = blocks.filter_map(|block| block.split_once('\n')).collect();
        let [
            ("sh", commands),
            ref files @ ..,
            ("sh", run),
            ("text", finding),
            ("diff", diff),
            ("text", milestones),
        ] = blocks[..]
        else {
            bail!(
                "its blocks must be commands, files, the run, the finding, a diff and the milestones"
            );
        };

        let typed = files.iter().map(|&(_, code)| code).chain([commands, run]);
        let lines = typed.flat_map(str::lines).count();
        ensure!(lines < LINE_LIMIT, "it has {lines} lines, and must have fewer than {LINE_LIMIT}");
        ensure!(run.lines().count() == 1, "the run must be one command");
        ensure!(milestones.lines().count() == MILESTONES, "it must list {MILESTONES} milestones");

        let (install, setup) = commands.split_once('\n').unwrap_or_default();
        let tool_version = (install.strip_prefix("cargo install cargo-fuzz --version "))
            .and_then(|rest| rest.strip_suffix(" --locked"))
            .context("the first command must install one version of cargo-fuzz")?;
        let named =
            |&(_, code): &(_, &'a str)| Some((code.lines().next()?.strip_prefix("// ")?, code));
        let files = files.iter().map(named).collect::<Option<_>>().context("a file has no name")?;
        let side =
            |sign| diff.split_inclusive('\n').filter_map(|it| it.strip_prefix(sign)).collect();
        let (run, finding, mend) = (run.trim(), finding.trim(), (side('-'), side('+')));
        Ok(Self { tool_version, setup, files, run, lines, finding, mend, milestones })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_walk_through_of_thirty_lines_is_refused() {
        let page = fs::read_to_string(xtask::root().join(PAGE)).unwrap();
        let room = LINE_LIMIT - WalkThrough::parse(&page).unwrap().lines;
        let longer = page.replacen("#![no_main]", &format!("#![no_main]{}", "\n".repeat(room)), 1);
        let error = WalkThrough::parse(&longer).err().unwrap().to_string();
        assert!(error.contains("it has 30 lines"), "{error}");
    }
}
