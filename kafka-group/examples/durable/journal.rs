//! The log's file. [`LogFile`] knows its format, and this does the I/O.

#[cfg(not(test))]
use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{fs, mem};

use kafka_offsets::log::file::LogFile;
use kafka_wire::records::{Batch, BatchBuilder, BatchHeader, NewRecord};

#[cfg(test)]
use crate::tests::disk::File;
use crate::{Result, warn};

/// A key, and a value unless it is a tombstone.
pub type Entry = (Vec<u8>, Option<Vec<u8>>);

pub struct Journal {
    path: PathBuf,
    file: File,
    log: LogFile,
    /// The file's bytes, until it has been prepared for writes. That needs room on the disk.
    unprepared: Option<Vec<u8>>,
    unflushed: Vec<u8>,
    next_offset: i64,
}

impl Journal {
    /// Opens or creates the file, and passes every batch in it to `replay`. A damaged file is
    /// refused and left as it is, unless `salvage` is the position of the damage.
    pub fn open(
        path: &Path,
        salvage: Option<u64>,
        mut replay: impl FnMut(Batch<'_>) -> Result,
    ) -> Result<Self> {
        let is_new = !path.try_exists()?;
        let mut file = open_locked(path)?;
        let path = path.canonicalize()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        // A log that is cut to nothing looks new, so an empty file beside it says that it is not.
        let used = path.with_added_extension("used");
        if is_new && used.try_exists()? {
            fs::remove_file(used)?;
        } else if bytes.is_empty() && used.try_exists()? {
            return Err("the log is damaged at byte 0 (log offset 0): the file has been emptied. \
                        Restore it from a copy, or delete it to start with no groups"
                .into());
        }

        let log = LogFile::recover(&bytes).or_else(|damage| {
            let (position, intact) = (damage.place().position, damage.salvage());
            (salvage == Some(position)).then_some(intact).ok_or(format!(
                "{damage}. Restore the file from a copy, or start with --salvage={position} to \
                 keep only its first {} records",
                intact.end().offset
            ))
        })?;
        for (place, batch) in log.batches(&bytes) {
            replay(batch).map_err(|error| {
                format!("the batch at {place} is whole, but {error}. Run the program that wrote it")
            })?;
        }
        // After `kill -9`, the last write may be only in the kernel's cache.
        file.sync_data()?;

        let (unprepared, next_offset) = (Some(bytes), log.end().offset);
        let mut journal = Self { path, file, log, unprepared, unflushed: Vec::new(), next_offset };
        if let Err(error) = journal.prepare() {
            warn(format_args!("serving reads, but cannot yet write {:?}: {error}", journal.path));
        }
        Ok(journal)
    }

    /// Appends one batch, which is all or nothing, and returns the offset after it.
    pub fn append(&mut self, timestamp: i64, entries: &[Entry]) -> Result<i64> {
        if entries.is_empty() {
            return Ok(self.next_offset);
        }
        let size = |(key, value): &Entry| key.len() + value.as_ref().map_or(0, Vec::len) + 32;
        let mut buffer = vec![0; BatchHeader::SIZE + entries.iter().map(size).sum::<usize>()];
        let mut builder = BatchBuilder::new(&mut buffer)?.with_base_offset(self.next_offset);
        for (key, value) in entries {
            builder
                .push(NewRecord::new(timestamp).with_key(Some(key)).with_value(value.as_deref()))?;
        }
        let batch = builder.finish();
        self.unflushed.extend_from_slice(batch.bytes());
        self.next_offset = batch.header().next_offset();
        Ok(self.next_offset)
    }

    /// Makes everything durable, and returns the offset up to which it is. After an error, call
    /// [`Self::roll_back`].
    pub fn flush(&mut self) -> io::Result<i64> {
        let batches = mem::take(&mut self.unflushed);
        if !batches.is_empty() {
            self.prepare()?;
            self.write_mark()?;
            self.file.write_all_at(&batches, self.log.end().position)?;
            self.file.sync_data()?;
            self.log.handle_synced(&batches);
            // The batches are durable whether or not this works, and the next write repeats it.
            _ = self.write_mark();
        }
        Ok(self.next_offset)
    }

    /// Removes all that a failed flush may have left in the file.
    pub fn roll_back(&mut self) -> io::Result<()> {
        self.next_offset = self.log.end().offset;
        if self.unprepared.is_none() {
            self.file.set_len(self.log.end().position)?;
            self.file.sync_data()?;
        }
        Ok(())
    }

    fn write_mark(&self) -> io::Result<()> {
        let (position, mark) = self.log.mark().expect("a prepared file has a header");
        self.file.write_all_at(&mark, position)
    }

    /// Leaves a file with a header and whole batches. If a step fails, it can be called again.
    fn prepare(&mut self) -> io::Result<()> {
        let Some(bytes) = &mut self.unprepared else { return Ok(()) };
        let folder = File::open(self.path.parent().unwrap_or(&self.path))?;

        let tail = &bytes[self.log.end().position as usize..];
        if !tail.is_empty() {
            let path = self.path.with_added_extension("cut");
            append_whole(&self.file, &path, tail)?;
            folder.sync_all()?;
            warn(format_args!("moved {} bytes from {} to {path:?}", tail.len(), self.log.end()));
            bytes.truncate(self.log.end().position as usize);
        }
        if self.log.mark().is_none() {
            let (log, rewritten) = self.log.rewrite(bytes);
            let path = self.path.with_added_extension("new");
            // A crash may have left one.
            _ = fs::remove_file(&path);
            let file = append_whole(&self.file, &path, &rewritten)?;
            fs::rename(path, &self.path)?;
            (self.file, self.log, *bytes) = (file, log, rewritten);
        }
        self.write_mark()?;
        self.file.set_len(self.log.end().position)?;
        self.file.sync_data()?;
        self.log.handle_synced(&[]);
        // The log's name must be on the disk before that of the file which vouches for it.
        folder.sync_all()?;
        open_locked(&self.path.with_added_extension("used"))?;
        folder.sync_all()?;
        self.unprepared = None;
        Ok(())
    }
}

fn open_locked(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
    if !file.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    // Another server may have replaced the file since it was opened here.
    match file.try_lock() {
        Ok(()) if file.metadata()?.ino() == fs::metadata(path)?.ino() => Ok(file),
        Err(fs::TryLockError::Error(error)) => Err(error),
        _ => Err(io::Error::other("another server has it open")),
    }
}

/// Appends all of `bytes` or none to a file, which gets the permissions of `log`, and syncs it.
fn append_whole(log: &File, path: &Path, bytes: &[u8]) -> io::Result<File> {
    let file = open_locked(path)?;
    file.set_permissions(log.metadata()?.permissions())?;
    let len = file.metadata()?.len();
    let written = file.write_all_at(bytes, len).and_then(|()| file.sync_all());
    written.inspect_err(|_| _ = file.set_len(len))?;
    Ok(file)
}
