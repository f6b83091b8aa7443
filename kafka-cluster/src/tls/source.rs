//! Where certificates and keys come from, and reading them within limits.

use std::{
    format,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    string::String,
    vec,
    vec::Vec,
};

use super::{TlsError, error::Part};

/// Of a file, or of a directory's files together. All public authorities take about 250 KB.
const MAX_BYTES: u64 = 8 << 20;
const MAX_DIRECTORY_ENTRIES: usize = 4096;

/// Everything that a [`Tls`](super::Tls) is made from.
#[derive(Default)]
pub(crate) struct Sources {
    /// `None` stands for the operating system's.
    pub authorities: Option<Source>,
    /// It may hold the key too.
    pub certificate: Option<Source>,
    /// It may hold the certificate too.
    pub key: Option<Source>,
    pub trust_store_password: Option<String>,
    pub key_store_password: Option<String>,
    pub key_password: Option<String>,
}

pub(crate) enum Source {
    Bytes(Vec<u8>),
    /// A file, or for the authorities also a directory.
    Path(PathBuf),
}

/// What the sources held at one moment.
#[derive(Hash)]
pub(super) struct Snapshot {
    pub authorities: Option<Vec<Input>>,
    pub certificate: Option<Input>,
    pub key: Option<Input>,
}

#[derive(Hash)]
pub(super) struct Input {
    /// What an error calls it.
    pub name: String,
    pub bytes: Vec<u8>,
    pub is_in_directory: bool,
}

impl Sources {
    pub(super) fn has_files(&self) -> bool {
        [&self.authorities, &self.certificate, &self.key]
            .iter()
            .any(|source| matches!(source, Some(Source::Path(_))))
    }

    pub(super) fn read(&self) -> Result<Snapshot, TlsError> {
        let authorities = self.authorities.as_ref().map(|source| match source {
            Source::Path(path) if path.is_dir() => read_directory(path),
            _ => Ok(vec![source.read(Part::Authorities)?]),
        });
        let read = |source: &Option<Source>, part| source.as_ref().map(|it| it.read(part));
        Ok(Snapshot {
            authorities: authorities.transpose()?,
            certificate: read(&self.certificate, Part::Certificate).transpose()?,
            key: read(&self.key, Part::Key).transpose()?,
        })
    }
}

impl Source {
    fn read(&self, part: Part) -> Result<Input, TlsError> {
        let (name, bytes) = match self {
            Self::Path(path) => {
                let bytes = read_file(path, MAX_BYTES).map_err(|it| cannot_read(path, part, it))?;
                (quote(path), bytes)
            }
            Self::Bytes(bytes) => {
                let name = match part {
                    Part::Authorities => "the list of authorities",
                    Part::Certificate => "the client certificate",
                    Part::Key => "the client key",
                };
                (name.into(), bytes.clone())
            }
        };
        Ok(Input { name, bytes, is_in_directory: false })
    }
}

fn read_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // To open a pipe may block for ever, and it could not be read a second time.
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    let mut bytes = Vec::new();
    if File::open(path)?.take(limit + 1).read_to_end(&mut bytes)? as u64 > limit {
        return Err(io::Error::other(format!("it passes the limit of {} MiB", MAX_BYTES >> 20)));
    }
    Ok(bytes)
}

fn read_directory(directory: &Path) -> Result<Vec<Input>, TlsError> {
    let cannot = |path: &Path, error| cannot_read(path, Part::Authorities, error);
    let mut room = MAX_BYTES;
    let mut inputs = Vec::new();
    for path in list(directory).map_err(|error| cannot(directory, error))? {
        let bytes = read_file(&path, room).map_err(|error| cannot(&path, error))?;
        room -= bytes.len() as u64;
        inputs.push(Input { name: quote(&path), bytes, is_in_directory: true });
    }
    Ok(inputs)
}

/// The files of a directory that are to be trusted, in order.
fn list(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory)?.take(MAX_DIRECTORY_ENTRIES + 1);
    let mut paths = entries.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    if paths.len() > MAX_DIRECTORY_ENTRIES {
        return Err(io::Error::other(format!("it has more than {MAX_DIRECTORY_ENTRIES} entries")));
    }
    paths.retain(|path| path.is_file() && !file_name(path).starts_with('.'));
    // OpenSSL reads only what `openssl rehash` has linked, so the rest may be distrusted on purpose.
    if paths.iter().any(|path| is_hashed(path)) {
        paths.retain(|path| is_hashed(path));
    }
    paths.sort();
    Ok(paths)
}

/// Whether it has a name such as `5ad8a5d6.0`.
fn is_hashed(path: &Path) -> bool {
    file_name(path).split_once('.').is_some_and(|(hash, number)| {
        hash.len() == 8 && u32::from_str_radix(hash, 16).is_ok() && number.parse::<u32>().is_ok()
    })
}

fn file_name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn cannot_read(path: &Path, part: Part, error: io::Error) -> TlsError {
    TlsError::new(format!("cannot read {}: {error}", quote(path))).in_part(part)
}

/// A key that was put in place of its path must not reach a log, with or without its PEM lines.
fn quote(path: &Path) -> String {
    let text = path.to_string_lossy();
    let is_base64 = |c: char| c.is_ascii_alphanumeric() || c.is_whitespace() || "+/=".contains(c);
    let is_bare_key = text.len() >= 64 && !text.starts_with('/') && text.chars().all(is_base64);
    let may_be_key = text.contains("-----") || text.len() > 300 || is_bare_key;
    format!("{:?}", if may_be_key { "..." } else { &text })
}
