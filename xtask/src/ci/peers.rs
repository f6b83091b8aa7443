//! The usual linters, for the programs in other languages.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use xtask::kafka::{Jvm, Version};
use xtask::{cache, peers, process};

use super::sources;

pub fn go() -> Result<()> {
    let unformatted = process::output(Command::new("gofmt").arg("-l").args(sources(".go")?))?;
    ensure!(unformatted.is_empty(), "gofmt would change:\n{unformatted}");
    sources("go.mod")?.iter().try_for_each(|manifest| {
        let module = manifest.with_file_name("");
        process::run(Command::new("go").current_dir(module).args(["vet", "./..."]))
    })
}

pub fn python() -> Result<()> {
    let dir = peers::dir().join("python");
    let (libraries, linters) = (dir.join("requirements.txt"), dir.join("requirements-lint.txt"));
    let python = peers::python_environment(&libraries)?.join("python");
    let linters = peers::python_environment(&linters)?;
    let files = sources(".py")?;
    for task in [&["check"][..], &["format", "--check"]] {
        let mut ruff = Command::new(linters.join("ruff"));
        process::run(ruff.args(task).args(["--line-length", "100", "--no-cache"]).args(&files))?;
    }
    let mut mypy = Command::new(linters.join("mypy"));
    mypy.arg("--strict").arg("--python-executable").arg(python);
    process::run(mypy.arg("--cache-dir").arg(xtask::target_dir().join("mypy")).args(&files))
}

/// Compiling is the check: it has `-Xlint` and `-Werror`.
pub fn java() -> Result<()> {
    let mut folders = BTreeMap::<_, Vec<_>>::new();
    for file in sources(".java")? {
        folders.entry(file.with_file_name("")).or_default().push(file);
    }
    let jvm = Jvm::new(Version::default())?;
    folders.values().try_for_each(|files| jvm.clone().compile(files).map(drop))
}

pub fn javascript() -> Result<()> {
    const VERSION: &str = "9.39.1";
    let tools = cache::entry(&format!("eslint-{VERSION}"), |dir| {
        let config = "import js from '@eslint/js';\nexport default [js.configs.recommended];\n";
        fs::write(dir.join("eslint.config.mjs"), config)?;
        let mut npm = Command::new("npm");
        npm.args(["install", "--no-audit", "--no-fund", "--prefix"]).arg(dir);
        process::run(npm.args(["eslint", "@eslint/js"].map(|name| format!("{name}@{VERSION}"))))
    })?;
    let mut eslint = Command::new(tools.join("node_modules/.bin/eslint"));
    eslint.current_dir(xtask::root()).arg("--config").arg(tools.join("eslint.config.mjs"));
    process::run(eslint.arg("--max-warnings=0").args(sources(".mjs")?))
}
