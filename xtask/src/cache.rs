//! Fetched tools and jars, kept outside the checkout so that a fresh clone finds them.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{self, Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result};

/// The cache's folder: `$KAFKA_XTASK_CACHE`, or `kafka-xtask` in the user's cache folder.
pub fn dir() -> Result<PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let dir = variable("KAFKA_XTASK_CACHE")
        .or_else(|| Some(variable("XDG_CACHE_HOME")?.join("kafka-xtask")))
        .or_else(|| Some(env::home_dir()?.join(".cache/kafka-xtask")))
        .context("there is no home folder: set KAFKA_XTASK_CACHE")?;
    fs::create_dir_all(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    Ok(path::absolute(dir)?)
}

/// The folder `name` in the cache, which `fill` makes the first time.
///
/// Other threads and processes wait meanwhile, and a `fill` that failed or was interrupted starts
/// again on an empty folder. Put whatever the contents depend on into `name`; see [`key`].
pub fn entry(name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    entry_in(&dir()?, name, fill)
}

fn entry_in(cache: &Path, name: &str, fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let folder = cache.join(name);
    // Filled in place and then marked, not renamed: virtual environments and class archives
    // remember their own paths.
    let marker = folder.join(".complete");
    if marker.exists() {
        return Ok(folder);
    }
    let lock = File::create(cache.join(format!("{name}.lock")))?;
    lock.lock()?;
    if !marker.exists() {
        eprintln!("preparing {name} (once, in {})", cache.display());
        empty_dir(&folder)?;
        fill(&folder).with_context(|| format!("cannot prepare {name}"))?;
        File::create(marker)?;
    }
    Ok(folder)
}

/// A short digest of `inputs`, for an entry's name.
pub fn key(inputs: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    inputs.hash(&mut hasher);
    format!("{:012x}", hasher.finish() >> 16)
}

/// Leaves an empty folder at `path`.
pub fn empty_dir(path: &Path) -> Result<()> {
    match fs::remove_dir_all(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => fs::create_dir_all(path),
    }
    .with_context(|| format!("cannot empty {}", path.display()))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};
    use std::thread;

    use anyhow::bail;

    use super::*;
    use crate::TempDir;

    #[test]
    fn concurrent_callers_fill_an_entry_once() {
        let cache = TempDir::new("test").unwrap();
        let fills = AtomicU32::new(0);
        let fill = |dir: &Path| {
            fills.fetch_add(1, Ordering::Relaxed);
            Ok(fs::write(dir.join("tool"), "")?)
        };
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    assert!(entry_in(cache.path(), "a", fill).unwrap().join("tool").exists());
                });
            }
        });
        assert_eq!(fills.into_inner(), 1);
    }

    #[test]
    fn a_failed_fill_starts_again_from_nothing() {
        let cache = TempDir::new("test").unwrap();
        let failed = entry_in(cache.path(), "a", |dir| {
            fs::write(dir.join("half"), "")?;
            bail!("interrupted")
        });
        assert!(failed.is_err());
        assert!(!entry_in(cache.path(), "a", |_| Ok(())).unwrap().join("half").exists());
    }
}
