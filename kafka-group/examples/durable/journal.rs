//! The log: a file of Kafka record batches, one for each write, so that a write is all or nothing.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use kafka_wire::records::{BatchBuilder, BatchHeader, Batches, NewRecord};

use crate::Result;

/// A key, and a value unless it is a tombstone.
pub type Entry = (Vec<u8>, Option<Vec<u8>>);

pub struct Journal {
    file: File,
    unflushed: Vec<u8>,
    /// How many batches have been appended since it was opened.
    end: i64,
}

impl Journal {
    /// Opens or creates the file, and passes every record in it to `replay`.
    pub fn open(
        path: &Path,
        mut replay: impl FnMut(&[u8], Option<&[u8]>) -> Result,
    ) -> Result<Self> {
        let mut file = File::options().read(true).append(true).create(true).open(path)?;
        file.try_lock().map_err(|error| format!("cannot have {path:?} to itself: {error}"))?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        let mut batches = Batches::new(&bytes);
        for batch in batches.by_ref() {
            for record in batch?.records()? {
                let record = record?;
                replay(record.key().unwrap_or_default(), record.value())?;
            }
        }
        // A crash may have cut the last batch short, and then no reply rested on it. A damaged
        // length looks the same, so the bytes are put aside and not destroyed.
        let tail = &bytes[batches.position()..];
        if !tail.is_empty() {
            let aside = path.with_added_extension("cut");
            eprintln!("moving an unfinished write of {} bytes to {aside:?}", tail.len());
            let mut aside = File::options().append(true).create(true).open(aside)?;
            aside.write_all(tail)?;
            aside.sync_all()?;
            file.set_len(batches.position() as u64)?;
        }
        file.sync_all()?;
        File::open(path.canonicalize()?.parent().ok_or("the file has no folder")?)?.sync_all()?;
        Ok(Self { file, unflushed: Vec::new(), end: 0 })
    }

    /// Appends one batch, and returns the position after it.
    pub fn append(&mut self, timestamp: i64, entries: &[Entry]) -> Result<i64> {
        if entries.is_empty() {
            return Ok(self.end);
        }
        let size = |(key, value): &Entry| key.len() + value.as_ref().map_or(0, Vec::len) + 32;
        let mut buffer = vec![0; BatchHeader::SIZE + entries.iter().map(size).sum::<usize>()];
        let mut builder = BatchBuilder::new(&mut buffer)?;
        for (key, value) in entries {
            builder
                .push(NewRecord::new(timestamp).with_key(Some(key)).with_value(value.as_deref()))?;
        }
        self.unflushed.extend_from_slice(builder.finish().bytes());
        self.end += 1;
        Ok(self.end)
    }

    /// Makes everything durable, and returns the position up to which it is.
    pub fn flush(&mut self) -> Result<i64> {
        if !self.unflushed.is_empty() {
            self.file.write_all(&self.unflushed)?;
            self.file.sync_data()?;
            self.unflushed.clear();
        }
        Ok(self.end)
    }
}
