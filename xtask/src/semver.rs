//! `cargo xtask semver`: whether programs written for one state of the crates compile on another.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use xtask::{Arguments, LIBRARIES, checkout, process, tools};

const VERSION: &str = "0.51.0";

/// A change to one file of a library, as pairs of old and new text.
struct Change {
    name: &'static str,
    package: &'static str,
    file: &'static str,
    edits: &'static [(&'static str, &'static str)],
    /// The lint that must refuse it, if it is a break.
    refused_by: Option<&'static str>,
}

const CHANGES: &[Change] = &[
    Change {
        name: "a field in a message",
        package: "kafka-wire",
        file: "src/messages/heartbeat.rs",
        edits: &[("= None;", "= None;\n added, with_added: i32 [4+] = -1, ignorable;")],
        refused_by: None,
    },
    Change {
        name: "a variant in an event",
        package: "kafka-group",
        file: "src/member/event.rs",
        edits: &[("pub enum Event<'a> {", "pub enum Event<'a> {\n /// New.\n Added(&'a str),")],
        refused_by: None,
    },
    Change {
        name: "a table in the fixed storage",
        package: "kafka-offsets",
        file: "src/storage.rs",
        edits: &[
            ("ACQUIRED: usize = 32,", "ACQUIRED: usize = 32, const ADDED: usize = 4,"),
            (
                "> Storage for Fixed<T, P, N, W, A, M, G, R>",
                "const X: usize> Storage for Fixed<T, P, N, W, A, M, G, R, X>",
            ),
            (
                "> sealed::Tables for Fixed<T, P, N, W, A, M, G, R>\n{",
                "const X: usize> sealed::Tables for Fixed<T, P, N, W, A, M, G, R, X> {
                    type Added = heapless::Vec<u8, X>;",
            ),
            ("sealed::Tables for Heap {", "sealed::Tables for Heap { type Added = Vec<u8>;"),
            ("pub trait Tables {", "pub trait Tables { type Added: List<u8>;"),
        ],
        refused_by: None,
    },
    Change {
        name: "a table with no default size",
        package: "kafka-offsets",
        file: "src/storage.rs",
        edits: &[("const PARTITIONS: usize = 8,", "const PARTITIONS: usize,")],
        refused_by: Some("type_requires_more_const_generic_params"),
    },
];

pub fn run(mut args: Arguments) -> Result<()> {
    if args.contains("--growth") {
        xtask::finish(args)?;
        return CHANGES.iter().try_for_each(|it| it.check().context(it.name));
    }
    let commit = xtask::finish_with_name(args)?.context("name a commit, or give --growth")?;
    let mut git = Command::new("git");
    let folders =
        process::output(git.current_dir(xtask::root()).args(["ls-tree", "--name-only", &commit]))?;
    let (old, new): (Vec<_>, Vec<_>) =
        LIBRARIES.into_iter().partition(|name| folders.lines().any(|folder| folder == *name));
    ensure!(!old.is_empty(), "{commit} has none of the libraries");
    new.iter().for_each(|name| println!("{name} is new since {commit}, so it can break nothing"));
    process::run(checker(xtask::root(), &old)?.args(["--baseline-rev", &commit]))
}

/// Holds the packages in `root` to the rules of a minor release, whatever their versions say.
fn checker(root: &Path, packages: &[&str]) -> Result<Command> {
    let mut checker = Command::new(tools::install("cargo-semver-checks", VERSION)?);
    checker.current_dir(root).args(["semver-checks", "--all-features", "--release-type=minor"]);
    checker.args(packages.iter().flat_map(|name| ["--package", name]));
    Ok(checker)
}

impl Change {
    fn check(&self) -> Result<()> {
        let copy = xtask::target_dir().join("semver");
        checkout::copy_to(&copy)?;
        fs::write(copy.join(self.package).join(self.file), self.changed()?)?;
        let mut compile = process::cargo();
        process::output(compile.current_dir(&copy).args(["check", "--package", self.package]))?;

        let baseline = xtask::root().join(self.package);
        let output =
            checker(&copy, &[self.package])?.arg("--baseline-root").arg(baseline).output()?;
        let said =
            String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
        let as_expected = match self.refused_by {
            Some(lint) => !output.status.success() && said.contains(lint),
            None => output.status.success(),
        };
        ensure!(as_expected, "cargo-semver-checks ended with {}:\n{said}", output.status);
        println!("{:<9}{}", if output.status.success() { "passes" } else { "refused" }, self.name);
        Ok(())
    }

    fn changed(&self) -> Result<String> {
        let source = fs::read_to_string(xtask::root().join(self.package).join(self.file))?;
        self.edits.iter().try_fold(source, |it, (old, new)| checkout::replace_once(&it, old, new))
    }
}

#[test]
fn every_change_still_has_its_place_in_the_code() {
    for change in CHANGES {
        assert_eq!(change.changed().err().map(|error| error.to_string()), None, "{}", change.name);
    }
}
