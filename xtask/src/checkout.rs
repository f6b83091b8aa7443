//! Copies of the checkout, for chores that change or publish the code.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::process;

/// Brings `copy` up to date with every file that git does not ignore. Unchanged files are left
/// alone, so that a build there stays fresh.
pub fn copy_to(copy: &Path) -> Result<()> {
    let mut git = Command::new("git");
    git.current_dir(crate::root()).args(["ls-files", "-z", "-co", "--exclude-standard"]);
    for name in process::output(&mut git)?.split_terminator('\0') {
        let (from, to) = (crate::root().join(name), copy.join(name));
        // Git lists a deleted file until the deletion is staged.
        let Ok(bytes) = fs::read(&from) else { continue };
        if fs::read(&to).ok().is_none_or(|old| old != bytes) {
            to.parent().into_iter().try_for_each(fs::create_dir_all)?;
            fs::write(to, bytes)?;
        }
    }
    Ok(())
}

/// `source` with `new` in place of `old`, which it must hold exactly once.
pub fn replace_once(source: &str, old: &str, new: &str) -> Result<String> {
    let count = source.matches(old).count();
    ensure!(count == 1, "{old:?} is there {count} times, and not once");
    Ok(source.replace(old, new))
}
