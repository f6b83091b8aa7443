use std::path::{Path, PathBuf};
use std::{env, fs, io, process};

use anyhow::{Context, Result};

use crate::cleanup::leftovers;

/// A new folder that is removed on drop, and on Ctrl-C.
#[derive(Debug)]
pub struct TempDir(PathBuf);

impl TempDir {
    /// Makes an empty folder with `label` in its name.
    pub fn new(label: &str) -> Result<Self> {
        let mut leftovers = leftovers();
        let mut serial = 0;
        loop {
            let path = env::temp_dir().join(format!("xtask-{label}-{}-{serial}", process::id()));
            match fs::create_dir(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => serial += 1,
                result => {
                    result.with_context(|| format!("cannot create {}", path.display()))?;
                    leftovers.folders.push(path.clone());
                    return Ok(Self(path));
                }
            }
        }
    }

    /// Where the folder is.
    pub fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TempDir {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
        leftovers().folders.retain(|folder| *folder != self.0);
    }
}
