//! A class data sharing archive of what the broker and the usual tools load, found by running them.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::jvm::Classes;
use super::{Cluster, Jvm, Spec, Tool};
use crate::{TempDir, cache, process};

pub(super) fn get(jvm: &Jvm) -> Result<PathBuf> {
    // An archive suits only the build of Java that made it.
    let java = process::output(Command::new("java").arg("--full-version"))?;
    let name = format!("classes-{}-{}", jvm.version(), cache::key((java, jvm.jars())));
    let dir = cache::entry(&name, |dir| {
        let lists = TempDir::new("classes")?;
        rehearse(jvm.with_classes(Classes::Listed(lists.path().into())))?;
        let list = dir.join("classes.list");
        fs::write(&list, merge(lists.path())?)?;
        let mut dump = jvm.with_classes(Classes::Archived(dir.join("classes.jsa"))).java();
        dump.arg("-Xshare:dump").arg(format!("-XX:SharedClassListFile={}", list.display()));
        process::output(&mut dump).map(drop)
    })?;
    Ok(dir.join("classes.jsa"))
}

fn rehearse(jvm: Jvm) -> Result<()> {
    let cluster = Cluster::start_with(jvm, Spec::default())?;
    cluster.create_topic("t", 1)?;
    let one_record = ["--topic", "t", "--max-messages", "1"];
    cluster.run_tool(Tool::VERIFIABLE_PRODUCER, &one_record)?;
    for protocol in ["classic", "consumer"] {
        let group = ["--group-id", protocol, "--group-protocol", protocol];
        cluster.run_tool(Tool::VERIFIABLE_CONSUMER, &[one_record, group].concat())?;
    }
    cluster.run_tool(Tool::CONSUMER_GROUPS, &["--describe", "--all-groups"]).map(drop)
}

/// Joins the class lists in `dir`, without the ids that hold only within one of them.
fn merge(dir: &Path) -> Result<String> {
    let (mut seen, mut merged) = (HashSet::new(), String::new());
    for file in fs::read_dir(dir)? {
        let list = fs::read_to_string(file?.path())?;
        // The broker was killed, maybe in the middle of a line.
        let whole_lines = list.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'));
        for line in whole_lines.filter(|line| !line.contains(" source: ")) {
            let line = line.split_once(" id: ").map_or(line, |(class, _)| class);
            if seen.insert(line.to_owned()) {
                merged.extend([line, "\n"]);
            }
        }
    }
    Ok(merged)
}
