//! The release's programs, read from git's history.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::Command;

use anyhow::{Context, Result};
use xtask::process;

/// The text of files by their paths in the release. The nth sample of a page is `PAGE.md.N.rs`.
pub type Sources = BTreeMap<String, String>;

/// The Rust files of every example in `commit`, and each sample of its manual as a program.
pub fn read(commit: &str) -> Result<Sources> {
    let paths = git(&["ls-tree", "-r", "--name-only", commit]).with_context(|| {
        format!(
            "commit {commit} is not in this checkout's history; \
             if the clone is shallow, run `git fetch --unshallow`"
        )
    })?;
    let mut sources = Sources::new();
    for path in paths.lines() {
        let text = || git(&["show", &format!("{commit}:{path}")]);
        if path.contains("/examples/") && path.ends_with(".rs") {
            sources.insert(path.into(), text()?);
        } else if path == "README.md" || path.starts_with("docs/") && path.ends_with(".md") {
            let numbered = (1..).zip(samples(&text()?));
            sources.extend(numbered.map(|(number, code)| (format!("{path}.{number}.rs"), code)));
        }
    }
    Ok(sources)
}

/// Whether a file is the root of a program, and not one of its modules.
pub fn is_program(source: &str) -> bool {
    source.lines().any(|line| line.starts_with("fn main("))
}

fn git(args: &[&str]) -> Result<String> {
    process::output(Command::new("git").current_dir(xtask::root()).args(args))
}

/// The page's blocks of Rust, completed as rustdoc does: hidden lines count, and a block with no
/// `main` is the body of one.
fn samples(page: &str) -> Vec<String> {
    let mut lines = page.lines();
    let mut samples = Vec::new();
    while lines.any(|line| line.starts_with("```rust")) {
        let mut code = String::new();
        for line in lines.by_ref().take_while(|&line| line != "```") {
            let _ = writeln!(code, "{}", line.strip_prefix("# ").unwrap_or(line));
        }
        if !is_program(&code) {
            code = format!("fn main() {{\nlet _ = || {{\n{code}}};\n}}\n");
        }
        samples.push(code);
    }
    samples
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_block_of_rust_becomes_a_program() {
        let page = "```sh\nls\n```\n```rust,no_run\nfn main() {}\n```\n```rust\n# a();\nb()\n```";
        assert_eq!(
            samples(page),
            ["fn main() {}\n", "fn main() {\nlet _ = || {\na();\nb()\n};\n}\n"]
        );
    }

    #[test]
    fn a_missing_commit_is_an_error() {
        let error = read(&"1".repeat(40)).unwrap_err().to_string();
        assert!(error.contains("is not in this checkout's history"), "{error}");
    }
}
