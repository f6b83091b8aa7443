//! The journal's `File` in tests: a real file whose writes can fail, and whose syncs are only noted.

use std::cell::RefCell;
use std::fs;
use std::io::{self, ErrorKind, Read};
use std::ops::{Deref, Range};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

thread_local! {
    pub static DISK: RefCell<Disk> = RefCell::default();
}

#[derive(Default)]
pub struct Disk {
    /// No file can grow.
    pub is_full: bool,
    /// How many writes, cuts and syncs there have been, and which of them fail.
    pub steps: usize,
    pub failing: Range<usize>,
    /// Each sync: the name that the file was opened by, and its bytes.
    pub syncs: Option<Vec<(PathBuf, Vec<u8>)>>,
}

fn step() -> io::Result<()> {
    let fails = DISK.with_borrow_mut(|disk| {
        disk.steps += 1;
        disk.failing.contains(&(disk.steps - 1))
    });
    if fails { Err(io::Error::other("a planted fault")) } else { Ok(()) }
}

pub struct File(fs::File, PathBuf);

impl File {
    pub fn open(path: &Path) -> io::Result<Self> {
        Ok(Self(fs::File::open(path)?, path.into()))
    }

    pub fn options() -> Options {
        Options(fs::File::options())
    }

    pub fn set_len(&self, len: u64) -> io::Result<()> {
        step()?;
        self.0.set_len(len)
    }

    pub fn sync_all(&self) -> io::Result<()> {
        self.sync_data()
    }

    pub fn sync_data(&self) -> io::Result<()> {
        step()?;
        DISK.with_borrow_mut(|disk| {
            let Some(syncs) = &mut disk.syncs else { return Ok(()) };
            let metadata = self.0.metadata()?;
            let mut bytes = vec![0; if metadata.is_file() { metadata.len() as usize } else { 0 }];
            self.0.read_exact_at(&mut bytes, 0)?;
            syncs.push((self.1.clone(), bytes));
            Ok(())
        })
    }
}

impl FileExt for File {
    fn read_at(&self, buffer: &mut [u8], position: u64) -> io::Result<usize> {
        self.0.read_at(buffer, position)
    }

    /// A write that fails leaves most of its bytes behind.
    fn write_at(&self, bytes: &[u8], position: u64) -> io::Result<usize> {
        let grows = position + bytes.len() as u64 > self.0.metadata()?.len();
        let outcome = match grows && DISK.with_borrow(|disk| disk.is_full) {
            true => Err(ErrorKind::StorageFull.into()),
            false => step(),
        };
        let len = if outcome.is_ok() { bytes.len() } else { bytes.len() * 3 / 4 };
        self.0.write_all_at(&bytes[..len], position)?;
        outcome.map(|()| len)
    }
}

impl Read for File {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }

    fn read_to_end(&mut self, buffer: &mut Vec<u8>) -> io::Result<usize> {
        self.0.read_to_end(buffer)
    }
}

impl Deref for File {
    type Target = fs::File;

    fn deref(&self) -> &fs::File {
        &self.0
    }
}

pub struct Options(fs::OpenOptions);

macro_rules! flags {
    ($($name:ident),*) => {$(
        pub fn $name(mut self, on: bool) -> Self {
            self.0.$name(on);
            self
        }
    )*};
}

impl Options {
    flags!(read, write, create, truncate);

    pub fn open(self, path: &Path) -> io::Result<File> {
        Ok(File(self.0.open(path)?, path.into()))
    }
}
